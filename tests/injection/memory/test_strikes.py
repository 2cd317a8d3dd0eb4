"""Strikes under each code, against counting by hand and against striking a real word."""

from itertools import product
from math import comb

import numpy as np
import pytest

import noisyvote
from noisyvote.injection.memory.strikes import Strikes
from noisyvote_hw.memory import protection
from noisyvote_hw.memory.image import Image
from noisyvote_hw.programs.trees.program import TreeProgram
from support.scenarios import stumps


def image_with(code):
    words = np.full(8, 0x5A | 1 << 32 | 3 << 42, np.uint64)
    return Image.of(TreeProgram(words, value_bits=8, features=4, step=1.0, trees=1, depth=3), code)


def test_single_flips_give_the_counts_in_the_manual():
    strikes = Strikes.of(image_with("none").program.positions, 1)
    parity, secded, tmr = (strikes.in_pairs(code, 1, 1).scaled(1 / 2) for code in ("parity", "secded", "tmr"))
    assert (parity.unflagged, parity.flagged) == (comb(15, 2), 0)
    assert (secded.unflagged, secded.flagged) == (0, comb(21, 2))
    assert strikes.in_threes("secded").unflagged / 6 == comb(21, 3)
    assert (tmr.injected.tolist(), tmr.others) == ([3] * 14, 0)


@pytest.mark.parametrize("code", ["parity", "secded", "tmr"])
def test_wide_strikes_agree_with_random_pairs_on_a_real_word(code):
    image, rates, pairs = image_with(code), {1: 0.5, 2: 0.3, 3: 0.2}, 20_000
    copies, bits, rng = protection.copies(code), len(image.stored_bits), np.random.default_rng(0)
    errors = np.zeros((2, pairs, copies), np.uint64)
    for error in errors.reshape(-1, copies):
        error[rng.integers(copies)] = image.layout.mask(
            rng.integers(bits), rng.choice(list(rates), p=list(rates.values()))
        )

    def is_silent(error):
        data, flagged = protection.read((image.words[:copies] ^ error).ravel(), code)
        moved = (data ^ protection.read(image.words, code)[0][0]) & np.uint64(image.layout.mask(0, bits))
        return (moved != 0) & ~flagged

    strikes = Strikes.of(image_with("none").program.positions, 3)
    share = np.mean(is_silent(errors[0] ^ errors[1]) & ~is_silent(errors[0]) & ~is_silent(errors[1]))
    weight = sum(rates[a] * rates[b] * strikes.in_pairs(code, a, b).unflagged for a, b in product(rates, repeat=2))
    expected = weight / (copies * bits) ** 2
    assert share == pytest.approx(expected, abs=4 * np.sqrt(expected / pairs))
    alone = strikes.weighted(code, np.array(list(rates.values())))
    assert alone.others == 0
    assert is_silent(errors[0]).mean() == pytest.approx(alone.unflagged / (copies * bits), abs=0.015)


@pytest.mark.parametrize(("adjacent", "power"), [([1], 3), ([0.98, 0.02], 2)])
def test_two_strikes_get_past_secded_when_one_is_double(adjacent, power):
    def silent(rate):
        upset = {"kind": "upset", "fit_per_mbit": rate, "adjacent": adjacent}
        table = noisyvote.inject(stumps(3, memory={"scrub_every_s": 60}, faults=[upset])).fit
        return table.query("protection == 'secded' and metric == 'fit_silent'").value.item()

    assert silent(1e4) / silent(1e3) == pytest.approx(10**power)
