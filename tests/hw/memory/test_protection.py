from itertools import combinations

import numpy as np
import pytest

from noisyvote_hw.memory.protection import DATA_BITS, DATA_MASK, check_bits, protect, read

WORDS = [0, DATA_MASK, *np.random.default_rng(1).integers(DATA_MASK, size=3).tolist()]
pytestmark = pytest.mark.parametrize("word", WORDS)


def read_after(flips, word, protection):
    """What is read after each choice of so many flips among the word's stored bits."""
    intact = protect(np.array([word], np.uint64), protection)
    places = [(copy, bit) for copy in range(len(intact)) for bit in [*range(DATA_BITS), *check_bits(protection)]]
    choices = list(combinations(places, flips))
    stored = np.tile(intact, (len(choices), 1))
    for row, choice in zip(stored, choices, strict=True):
        for copy, bit in choice:
            row[copy] ^= np.uint64(1 << bit)
    return *read(stored.ravel(), protection), choices


@pytest.mark.parametrize("protection", ["none", "parity", "secded", "tmr"])
def test_an_intact_word_is_read_back(word, protection):
    data, broken, _ = read_after(0, word, protection)
    assert (data.tolist(), broken.tolist()) == ([word], [False])


def test_without_protection_every_flip_is_silent(word):
    data, broken, _ = read_after(1, word, "none")
    assert data.tolist() == [word ^ 1 << bit for bit in range(DATA_BITS)]
    assert not broken.any()


def test_parity_sees_every_single_flip_and_no_double(word):
    assert read_after(1, word, "parity")[1].all()
    assert not read_after(2, word, "parity")[1].any()


def test_secded_corrects_every_single_flip_and_sees_every_double(word):
    data, broken, _ = read_after(1, word, "secded")
    assert (data.tolist(), broken.any()) == ([word] * 64, False)
    assert read_after(2, word, "secded")[1].all()


@pytest.mark.parametrize("flips", [1, 2])
def test_tmr_fails_only_when_two_copies_lose_the_same_bit(word, flips):
    data, broken, choices = read_after(flips, word, "tmr")
    outvoted = [1 << choice[0][1] if len({bit for _, bit in choice}) < flips else 0 for choice in choices]
    assert data.tolist() == [word ^ mask for mask in outvoted]
    assert not broken.any()
