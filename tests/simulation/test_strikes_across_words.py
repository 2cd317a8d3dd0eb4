"""Strikes across words in trials, against injection, which test_spans.py holds to every strike tried whole."""

import numpy as np
import pytest
from scipy.special import perm

from noisyvote_hw.importance.strikes import StrikeProposal
from noisyvote_hw.memory.layout import WordLayout
from noisyvote_hw.memory.strike import StrikeShapes
from support.injections import injected, on_rows
from support.scenarios import stumps
from support.trials import prepare_trial, run_one_trial
from support.verdicts import analyse


def struck(protection, rate, across_words, scrub_s=0.01, **run):
    upset = {"kind": "upset", "rate_per_bit_s": rate, "across_words": across_words}
    scenario = stumps(1, memory={"bits": 4, "protection": protection, "scrub_every_s": scrub_s}, faults=[upset])
    return scenario | {"run": {"trials": 1, **run}}


def foreseen(scenario):
    ((_, injection),) = injected(scenario)
    return injection.protections[injection.protection].rates.silent_share[0][0]


def test_a_strike_is_a_rectangle_that_is_shifted_to_fit():
    shapes, layout = StrikeShapes((0, 1), (0, 0, 1)), WordLayout.of((0, 1, 5), "none")
    rng = np.random.default_rng(0)
    assert shapes.draw(rng, layout, 5, address=4, bit=2) == (range(2, 5), 0b100010)
    assert shapes.draw_many(rng, layout, 5, np.array([0, 4]), np.array([0, 2])).tolist() == [3, 3, 33, 34, 34]
    assert shapes.draw_many(rng, layout, 2, np.array([1]), np.array([0])).tolist() == [3, 3]


@pytest.mark.parametrize("protection", ["none", "tmr"])
def test_trials_spoil_the_share_that_injection_foresees(protection):
    scenario = struck(protection, 0.05, [0.2, 0, 0, 0, 0.8], inferences=1_000_000)
    (score,) = run_one_trial(scenario).scores
    assert 0 < score.sums["silent"].mean == pytest.approx(foreseen(scenario), rel=0.25)


def test_upsets_from_before_a_trial_lie_at_the_same_addresses():
    """No strike comes during so short a trial, and TMR fails only if one reaches past a stump's three words."""

    def silent(across_words):
        scenario = struck("tmr", 1e-9, across_words, scrub_s=4e6, inferences=20)
        return sum(run_one_trial(scenario | {"seed": seed}).scores[0].sums["silent"].total for seed in range(60))

    assert silent([0, 0, 1]) == 0 < silent([0] * 8 + [1])


@pytest.mark.parametrize(
    ("protection", "across_words"),
    [("none", [0.5, 0.5]), ("tmr", [0.9, 0.1]), ("tmr", [1 - 1e-7, 0, 0, 1e-7])],
    ids=["alone", "in pairs", "a rare shape"],
)
def test_importance_sampling_finds_that_share_at_a_field_rate(protection, across_words):
    scenario = struck(
        protection,
        1e-12,
        across_words,
        inferences=150_000 if protection == "none" else 1_000_000,
        sampling="importance",
    )
    value, low, high = analyse(scenario).estimate("unweighted", "silent")
    assert value == pytest.approx(foreseen(scenario), abs=high - low)
    assert high - low < 0.8 * value


@pytest.mark.parametrize("protection", ["none", "tmr"])
@pytest.mark.parametrize(("per_word", "order"), [(0.05, 1), (1e-9, 2)])
def test_weighted_states_have_the_true_number_of_strikes_at_each_address(protection, per_word, order):
    """The factorial moments of a Poisson count are the powers of its mean."""
    hardware, states = prepare_trial(struck(protection, 1, [1])).hardware, 8000
    (image,), shapes = hardware.images, StrikeShapes((1,), (0.7, 0.2, 0, 0.1))
    size = len(image.words)
    proposal = StrikeProposal([image], hardware.inputs, np.ones(1), shapes)
    per_bit = np.full(states, per_word / len(image.stored_bits))
    drawn, found = proposal.draw(np.random.default_rng(0), per_bit, np.ones(states, int), is_pilot=False)
    hits = np.array([np.bincount([at for each in own for at in each.addresses], minlength=size) for own in drawn])
    truth = np.zeros(size)
    for height, share in enumerate(shapes.across_words, 1):
        for address in range(size):
            truth[np.arange(size)[: address + height][-height:]] += share * per_word
    weighted = found.weights[:, None] * perm(hits, order)
    assert (np.abs(weighted.mean(axis=0) - truth**order) < 4 * weighted.std(axis=0) / states**0.5).all()
    assert weighted.mean(axis=0) == pytest.approx(truth**order, rel=0.35, abs=0)


def test_with_many_classes_a_strike_stays_within_one_class_image():
    scenario = struck("tmr", 0.05, [0.5, 0, 0, 0, 0, 0.5], inferences=600_000)
    features = np.random.default_rng(0).normal(size=(300, 3))
    scenario |= on_rows(features, features.argmax(axis=1), "classification")
    scenario |= {"ensemble": {"kind": "gradient_boosting", "size": 1, "max_depth": 1}, "combiners": ["native"]}
    (score,) = run_one_trial(scenario).scores
    assert 0 < score.sums["silent"].mean == pytest.approx(foreseen(scenario), rel=0.25)
