from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.combiners.base import robust_rule
from noisyvote.combiners.evidence import Evidence
from noisyvote.combiners.guard.guarded import Guarded, Oracle
from noisyvote.tasks.base import Centres
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.fixed import Fixed
from support.receiver import combine, trained

SETS = ["sine", "diabetes", "white_wine", "breast_cancer"]


class Trial:
    """8-bit words from the test rows, over noisy links."""

    def __init__(self, name, seed=0, snr_db=0, inferences=50_000):
        ensemble, self.rng = trained(name, seed), np.random.default_rng(seed)
        codec, rows = Fixed(bits=8).codec(ensemble.words), np.arange(inferences) % len(ensemble.test_targets)
        self.evidence = replace(ensemble.evidence(snr_db), words=quantise(codec, ensemble.words)[0])
        self.step, self.targets = codec.steps[0], ensemble.test_targets[rows]
        self.words = quantise(codec, ensemble.test_words)[0][:, rows]
        self.noise = np.sqrt(self.evidence.noise[0, 0]) * self.rng.standard_normal(self.words.shape, np.float32)

    def faulty(self, fault):
        """The words as sent, and which of them are bad."""
        if fault == "flips":
            masks = self.rng.random((8, *self.words.shape), np.float32) < 0.01
            masks = sum(mask.view(np.uint8) << bit for bit, mask in enumerate(masks))
            return ((self.words / self.step).astype(np.int8).view(np.uint8) ^ masks).view(
                np.int8
            ) * self.step, masks > 0
        value = {"large": 127 * self.step, "typical": self.words.mean() + 0.5 * self.words.std(), "zero": 0}[fault]
        stuck = np.arange(len(self.words))[:, None] % 5 == 2
        return np.where(stuck, value, self.words), stuck

    def loss(self, rule, words):
        results = combine(rule, words + self.noise)
        if self.evidence.task == "regression":
            return np.square(results - self.targets).mean()
        return (np.where(results >= 0, 1, -1) != self.targets).mean()


def run(guard, words, cuts=()):
    """A fresh guard's results and dropped words, over calls that are cut at these inferences."""
    guard, results, dropped = guard.fresh(), [], []
    for first, last in pairwise([0, *sorted(cuts), words.shape[1]]):
        results.append(guard.combine(np.ascontiguousarray(words[:, first:last], np.float32), first, Centres()))
        dropped.append(guard.dropped)
    return np.concatenate(results), np.hstack(dropped)


@cache
def eventful():
    """A guard, and words with flips, losses, a node stuck for a while and one that is down for a while."""
    trial = Trial("sine", inferences=3000)
    words = trial.faulty("flips")[0]
    words[1, 300:1100], words[4, 500:901], words[:, 2000:2200] = 3, np.nan, np.nan
    words[trial.rng.random(words.shape) < 0.03] = np.nan
    return Guarded().fit(trial.evidence), words + trial.noise


@pytest.mark.parametrize("name", SETS)
def test_it_is_within_5_percent_of_the_oracle_and_costs_under_2_percent_without_faults(name):
    losses = {fault: np.zeros(2) for fault in ("none", "large", "typical", "zero", "flips")}
    for seed in range(3):
        trial = Trial(name, seed)
        guard, oracle = Guarded().fit(trial.evidence), Oracle().fit(trial.evidence)
        losses["none"] += trial.loss(guard, trial.words), trial.loss(robust_rule(trial.evidence), trial.words)
        for fault in list(losses)[1:]:
            words, bad = trial.faulty(fault)
            losses[fault] += trial.loss(guard, words), trial.loss(oracle, np.where(bad, np.nan, words))
    for fault, (guarded, yardstick) in losses.items():
        assert guarded / yardstick == pytest.approx(1, abs=0.02 if fault == "none" else 0.05), fault


@pytest.mark.parametrize("snr_db", [-30, 30, np.inf])
@pytest.mark.parametrize("name", ["sine", "diabetes", "breast_cancer"])
def test_it_costs_little_at_any_snr(name, snr_db):
    trial = Trial(name, snr_db=snr_db, inferences=10_000)
    guarded, linear = (trial.loss(fit(trial.evidence), trial.words) for fit in (Guarded().fit, robust_rule))
    assert guarded <= 1.02 * linear


def test_it_expels_a_stuck_node_and_lets_it_back_in():
    trial = Trial("sine", inferences=4000)
    trial.words[3, 1000:2500] = 0.2
    dropped = run(Guarded().fit(trial.evidence), trial.words + trial.noise)[1]
    assert dropped[3, 1200:2500].all()
    assert dropped[3, :1000].mean() < 0.01
    assert dropped[3, 3000:].mean() < 0.01
    assert np.delete(dropped, 3, axis=0).mean() < 0.01


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 3000), max_size=40))
def test_cutting_the_inferences_changes_no_bit(cuts):
    for whole, pieces in zip(run(*eventful()), run(*eventful(), cuts), strict=True):
        np.testing.assert_array_equal(pieces, whole)


def test_one_inference_at_a_time_gives_the_same_so_it_sees_no_future():
    for whole, pieces in zip(run(*eventful()), run(*eventful(), range(3000)), strict=True):
        np.testing.assert_array_equal(pieces, whole)


def test_only_words_that_arrived_count_as_dropped_and_no_word_is_no_answer():
    (results, dropped), lost = run(*eventful()), np.isnan(eventful()[1])
    assert not dropped[lost].any()
    assert np.isnan(results).tolist() == lost.all(axis=0).tolist()


def test_a_node_that_was_down_counts_from_its_first_word():
    trial = Trial("sine", inferences=1000)
    words, guard = trial.words + trial.noise, Guarded(threshold=100).fit(trial.evidence)
    words[2, 100:411], words[:, 600:803] = np.nan, np.nan
    np.testing.assert_allclose(run(guard, words)[0], combine(Oracle().fit(trial.evidence), words), atol=1e-5)


def test_a_guard_that_does_not_remember_takes_each_inference_by_itself():
    guard, words = eventful()
    forgetful = guard.fresh(remembers=False)
    np.testing.assert_array_equal(run(forgetful, words[:, ::-1])[0][::-1], run(forgetful, words)[0])


def test_noiseless_ties_stay_ties():
    words = np.where(np.random.default_rng(0).random((6, 500)) < 0.6, 1.0, -1.0)
    evidence = Evidence("classification", words, np.zeros((6, 6)), np.where(words.sum(axis=0) >= 0, 1.0, -1.0))
    assert run(Guarded().fit(evidence), words)[0].tolist() == words.sum(axis=0).tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wild", [1e6, -3e38, np.inf])
def test_a_wild_word_is_as_good_as_lost(wild):
    trial = Trial("sine", inferences=50)
    guard, spot = Guarded().fit(trial.evidence), np.arange(500).reshape(10, 50) == 170
    expected = run(guard, np.where(spot, np.nan, trial.words))[0]
    assert run(guard, np.where(spot, wild, trial.words))[0] == pytest.approx(expected, abs=1e-5)


def test_a_lone_node_is_never_dropped():
    trial = Trial("sine", inferences=1000)
    evidence, words = Evidence.of(trial.evidence, np.array([0])), trial.words[:1] + 100
    results, dropped = run(Guarded().fit(evidence), words)
    assert not dropped.any()
    assert results.tolist() == combine(robust_rule(evidence), words).tolist()


@pytest.mark.parametrize("value", [4, 0.3])
def test_of_two_nodes_it_keeps_the_sound_one(value):
    trial = Trial("sine", inferences=5000)
    trial.words[0] = value
    guard = Guarded().fit(Evidence.of(trial.evidence, np.array([0, 1])))
    dropped = run(guard, (trial.words + trial.noise)[:2])[1][:, 1000:]
    assert dropped.mean(axis=1) == pytest.approx([1, 0], abs=0.02)


def test_noise_that_all_links_share_raises_no_alarms():
    trial = Trial("sine", inferences=5000)
    evidence = replace(trial.evidence, noise=np.full((10, 10), trial.evidence.noise[0, 0]))
    assert run(Guarded().fit(evidence), trial.words + trial.noise[0])[1].mean() < 0.005


@pytest.mark.parametrize("snr_db", [0, 30])
def test_an_input_that_moves_slowly_raises_no_alarms(snr_db):
    trial = Trial("sine", snr_db=snr_db, inferences=20_000)
    words = trial.words[:, np.argsort(trial.targets)] + trial.noise
    guard = Guarded().fit(trial.evidence)
    assert run(guard, words)[1].mean() < 0.005
    words[3] = 4
    assert run(guard, words)[1][3].mean() > 0.99
