"""Strikes across words, against striking the stored images at every address and running them whole."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest

import noisyvote
from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.injection.memory.tallies import InjectionPart
from noisyvote.injection.rates.protections import injection_result
from noisyvote.injection.rates.timing import exposure
from support.injections import FIT_S, injected, judged_fit
from support.scenarios import stumps, trees
from support.trials import prepare_trial

RATE = 1e-12
TOLERANCE = 3.1
TALL = {"adjacent": [0.6, 0.3, 0.1], "across_words": [0.4, 0.3, 0, 0.1, 0, 0, 0, 0, 0.2]}


def struck(protection, depth=2, scrub_s=0.02, size=2, **shapes):
    """Boosted trees, two to a node, so that a strike can reach from one into the next. Stumps stand alone."""
    ensemble = {"kind": "gradient_boosting", "size": size * depth, "nodes": size, "max_depth": depth}
    memory = {"bits": 5, "protection": protection, "scrub_every_s": scrub_s}
    scenario = trees(ensemble=ensemble, memory=memory, faults=[{"kind": "upset", "rate_per_bit_s": RATE, **shapes}])
    scenario["run"]["tolerance"] = TOLERANCE
    return scenario | {"combiners": ["native"]}


def every_strike(image, adjacent=(1,), across_words=(1,)):
    """Each strike's share of the rate per bit, and what it flips in `image.words`."""
    size, bits = len(image.words), image.stored_bits
    data_words = len(image.program.words)
    word_at = [address % data_words * (size // data_words) + address // data_words for address in range(size)]
    for (width, one), (height, other) in product(enumerate(adjacent, 1), enumerate(across_words, 1)):
        for address, bit in product(range(size if other else 0), range(len(bits))):
            flips = np.zeros(size, np.uint64)
            flips[word_at[: address + height][-height:]] = sum(1 << at for at in bits[: bit + width][-width:])
            yield one * other, flips


def harm(hardware, node, image, flips):
    """The shares of rows that these flips silently change, and that they flag."""
    outputs = image.outputs(hardware.inputs, image.words ^ flips)
    return np.mean(np.abs(outputs - hardware.outputs[node]) > TOLERANCE), np.isnan(outputs).mean()


@pytest.mark.parametrize(
    ("protection", "depth"), [("none", 2), ("parity", 2), ("secded", 2), ("tmr", 1), (["tmr", "none"], 1)]
)
def test_the_rates_equal_those_of_every_strike_tried_whole(protection, depth):
    scenario = struck(protection, depth, **TALL)
    ((_, injection),), hardware = injected(scenario), prepare_trial(scenario).hardware
    strikes = [
        (node, image, *each) for node, image in enumerate(hardware.images) for each in every_strike(image, **TALL)
    ]
    rates = RATE * np.array([share for _, _, share, _ in strikes])
    shares = np.array([harm(hardware, node, image, flips) for node, image, _, flips in strikes])
    silent, detected = FIT_S * rates @ exposure(shares, 20)

    found = injection.protections[injection.protection].rates
    assert silent > 0
    assert found.fit_silent[0][0] == pytest.approx(silent, rel=2e-4)
    assert found.fit_detected[0] == pytest.approx(detected, rel=2e-4)
    assert found.silent_share[0][0] == pytest.approx(rates @ shares[:, 0] * 0.01, rel=1e-6, abs=0)
    assert found.limits[0].on_rows == pytest.approx([silent] * 3, rel=2e-4)
    assert injection.fit_per_mbit == pytest.approx(RATE * FIT_S * 1e6)
    assert injection.protections[injection.protection].bits == sum(image.size_bits for image in hardware.images)
    if isinstance(protection, str):
        assert sum(injection.protections[protection].by_node.fit_silent[0]) == pytest.approx(silent, rel=2e-4)


@pytest.mark.parametrize(("protection", "outcome"), [("tmr", 0), ("parity", 0), ("secded", 1)])
@pytest.mark.parametrize(("across_words", "error"), [([0.9, 0.1], 0.1), ([0, 1], 0.7)])
def test_the_limits_hold_every_pair_of_strikes_tried_whole(protection, outcome, across_words, error):
    """The value takes every word to be struck as often as the mean word, which is roughest in a stump."""
    scenario = struck(protection, depth=1, scrub_s=1e4, size=1, across_words=across_words)
    ((_, injection),), hardware = injected(scenario), prepare_trial(scenario).hardware
    (image,) = hardware.images
    strikes = [(share, flips) for share, flips in every_strike(image, across_words=across_words) if share]
    pairs = 0
    for (one, first), (other, second) in combinations_with_replacement(strikes, 2):
        pairs += one * other * (harm(hardware, 0, image, first ^ second)[outcome] > 0)
    truth = FIT_S * pairs * RATE**2 * 1e4
    value, low, high = injection.protections[protection].rates.limits[outcome].on_rows
    assert low < truth < high
    if protection != "parity":  # whose double errors are not injected, and only estimated from single flips
        assert value == pytest.approx(truth, rel=error, abs=0)
        assert high < (1.6 if across_words[0] else 10) * truth


def test_tmr_and_secded_correct_strikes_on_two_words_until_they_pile_up():
    def silent(rate, **shapes):
        scenario = struck("none", **shapes)
        scenario["faults"][0]["rate_per_bit_s"] = rate
        ((_, injection),) = injected(scenario)
        return {name: np.array(own.rates.fit_silent[0]) for name, own in injection.protections.items()}

    flat, tall, faster = (
        silent(RATE),
        silent(RATE, across_words=[0.98, 0.02]),
        silent(10 * RATE, across_words=[0.98, 0.02]),
    )
    assert 1 < tall["none"][0] / flat["none"][0] < 1.02
    for code, strikes in (("tmr", 2), ("secded", 3)):
        assert 1 < tall[code][0] / flat[code][0] < 1.05**strikes
        assert faster[code][2] / tall[code][2] == pytest.approx(10**strikes, rel=0.01)


def test_tmr_does_not_pass_on_images_that_are_shorter_than_a_strike():
    """A stump has three words, so a strike on four reaches two copies of one."""

    def verdict(across_words):
        ((plan, injection),) = injected(struck("tmr", depth=1, across_words=across_words))
        return judged_fit(plan, injection, at_most=1e-3, over="rows").verdict

    assert [verdict([0.98, 0, 0.02]), verdict([0.98, 0, 0, 0.02])] == ["passes", "fails"]


def test_the_cheapest_mix_allows_for_them():
    def cheapest(**shapes):
        upset = {"kind": "upset", "fit_per_mbit": 1000, "adjacent": [0.8, 0.1, 0.1], **shapes}
        scenario = stumps(1, 10, memory={"bits": 4, "scrub_every_s": 1}, faults=[upset])
        table = noisyvote.run(
            scenario | {"requirements": [{"metric": "fit_silent", "at_most": 1e-6}]}, workers=1
        ).protection
        return table.protection[table.in_cheapest_mix.eq(True)].tolist()

    assert cheapest(across_words=[0.9, 0.1]) == ["tmr"]
    assert cheapest(across_words=[0.9, 0, 0, 0.1]) == []


def test_stored_parts_add_up_to_the_whole():
    prepared = prepare_trial(struck("none", **TALL))
    injector = BitFlipInjector(prepared)
    parts = InjectionPart.joined(InjectionPart.unpacked(injector.part(at, 4).packed()) for at in range(4))
    assert injection_result(prepared.scenario, parts) == injection_result(prepared.scenario, injector.part(0, 1))


@pytest.mark.parametrize("protection", ["secded", "tmr", ["none", "tmr"]])
def test_a_corrected_strike_counts_if_it_would_do_harm_without_the_code(protection):
    shapes = {"adjacent": [0.8, 0.2], "across_words": [0.7, 0.3]}
    ((_, injection),) = injected(struck(protection, **shapes))
    plain = prepare_trial(struck("none")).hardware
    truth = 0
    for node, code in enumerate(np.broadcast_to(protection, 2)):
        copies, adjacent = {"none": (0, []), "secded": (1, [0.8]), "tmr": (3, [0.8, 0.2])}[code]
        for share, flips in every_strike(plain.images[node], adjacent, shapes["across_words"]):
            truth += copies * share * exposure(np.sum(harm(plain, node, plain.images[node], flips)), 20)
    corrected = injection.protections[injection.protection].rates.fit_corrected[0]
    assert corrected[0] == pytest.approx(FIT_S * RATE * truth, rel=2e-4)


@pytest.mark.parametrize("shares", [[0.5, 0.4], [], [1] + [0] * 16])
def test_bad_shares_are_refused(shares):
    with pytest.raises(noisyvote.InputError, match="across_words"):
        noisyvote.inject(struck("none", across_words=shares))
