"""With memory a combiner runs in fixed point, and keeps the closed forms, ceilings and proofs of floating point."""

from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from scipy.stats import norm

import noisyvote
from noisyvote.analysis.estimates import agreement
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.scenario.loading.study import load
from noisyvote.simulation.closed_forms.model import AnalyticModel
from noisyvote.store.keys import CacheKeys
from noisyvote.store.records.plan import PointPlan
from support.scenarios import figure, recorded, stumps, trees
from support.trials import prepare_trial, run_one_trial, simulated
from support.verdicts import judge

MEMORY = {"memory": {"bits": 16}}
NOISE = {"kind": "awgn", "snr_db": 3}
LOSSES = {"kind": "erasure", "rate": 0.2}
FLIPS = {"format": {"kind": "fixed", "bits": 8}, "faults": [{"kind": "bit_flip", "rate": 0.01}]}


def both(kind):
    return [{"kind": kind, "label": "default"}, {"kind": kind, "label": "floating", "fixed_point": False}]


def forest(name, size=5, **keys):
    scenario = trees(size, **MEMORY, **keys) | {"data": {"name": name}}
    scenario["ensemble"]["max_depth"] = 2
    return scenario


def test_fixed_point_is_the_default_of_what_can_be_exported():
    combiners = [*both("bem"), "median", "guarded", "lmmse"]
    for memory, expected in ((MEMORY, [True, False, True, False, False]), ({}, [False] * 5)):
        prepared = prepare_trial(trees(combiners=combiners, **memory))
        assert [isinstance(rule, FixedRule) for rule in prepared.design.rules] == expected
        assert list(map(prepared.scenario.in_fixed_point, prepared.scenario.combiners)) == expected


def test_the_default_is_told_from_both_choices():
    points = load(trees(**MEMORY, sweep={"combiners.bem.fixed_point": [None, True, False]})).points
    assert len({CacheKeys().of_point(point.scenario) for point in points}) == 3
    with pytest.raises(noisyvote.InputError, match=r"fixed_point\.weight_bits"):
        load(trees(combiners=[{"kind": "bem", "fixed_point": {"weight_bits": 1}}]))


@pytest.mark.parametrize("asked", [None, True])
def test_floating_point_is_run_beside_it_only_if_fixed_point_was_asked_for(asked, tmp_path):
    scenario = trees(inferences=100, combiners=[{"kind": "bem", "fixed_point": asked}], **MEMORY)
    assert bool(run_one_trial(scenario).scores[0].floating) == bool(asked)
    page = noisyvote.run(scenario, out=tmp_path, workers=1).report.read_text()
    assert ("Combining in fixed point" in page) == bool(asked)
    assert "ran in floating point" not in page


@pytest.mark.parametrize("kind", ["gem", "median", "trimmed_mean"])
def test_the_engine_gives_the_scores_of_whole_numbers(kind):
    prepared = prepare_trial(forest("diabetes", inferences=300, channels=[NOISE, LOSSES], combiners=[kind]))
    (rule,), (words, (results,)) = prepared.design.rules, simulated(prepared)

    def nearest(value):
        return int(abs(value) + Fraction(1, 2)) * (1 if value > 0 else -1)

    for column, result, target in zip(words.T, results, np.resize(prepared.truth.targets, len(results)), strict=True):
        samples = {at: int(np.floor(word / rule.grid.step + 0.5)) for at, word in enumerate(column) if word == word}
        if kind == "gem":
            trust = {at: int(rule.trust[at]) for at in samples}
            mean = nearest(Fraction(sum(trust[at] * samples[at] for at in samples), sum(trust.values())))
            score = sum(int(factor) * samples.get(at, mean) for at, factor in enumerate(rule.factors))
        else:
            cut = (len(samples) - 1) // 2 if kind == "median" else len(samples) // 5
            kept = sorted(samples.values())[cut : len(samples) - cut]
            score = nearest(Fraction(8 * sum(kept), len(kept)))
        assert result + target == pytest.approx(rule.offset + rule.unit * score, rel=4e-7, abs=2e-5)


@pytest.mark.parametrize(
    ("name", "kind", "keys"),
    [
        ("diabetes", "bem", {}),
        ("diabetes", "median", {"channels": [LOSSES]}),
        ("diabetes", "robust_lr", {"channels": [NOISE, LOSSES]}),
        ("diabetes", "bem", {**FLIPS, "channels": [NOISE]}),
        ("diabetes", "gem", {"faults": [{"kind": "stuck_at", "nodes": [0], "value": 100.3}]}),
        ("diabetes", "bem", {"format": {"kind": "fixed", "bits": 8}, "channels": [{"kind": "digital", "ebn0_db": 3}]}),
        ("breast_cancer", "native", {"channels": [LOSSES]}),
        ("breast_cancer", "median", {"channels": [LOSSES]}),
        ("breast_cancer", "unweighted", {"channels": [NOISE]}),
        ("breast_cancer", "reweighted", {"channels": [NOISE, LOSSES]}),
        ("breast_cancer", "majority", {"channels": [NOISE]}),
        ("breast_cancer", "native", {**FLIPS, "format": "sign"}),
        ("digits", "native", {"channels": [NOISE]}),
    ],
)
def test_the_default_keeps_every_closed_form_and_agrees_with_it(name, kind, keys):
    scenario = forest(name, inferences=30_000, combiners=both(kind), **keys)
    result = run_one_trial(scenario)
    fixed, floating = (score.forecast for score in result.scores)
    assert len(floating.values) > 1
    assert fixed.values == pytest.approx(floating.values, rel=2e-3, abs=1e-4)
    assert fixed.bounds.keys() == floating.bounds.keys()
    tests = list(agreement.tests(TrialSamples(PointPlan.of(load(scenario).points[0], ""), [result])))
    assert "disagrees" not in [test.verdict(len(tests)) for test in tests]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_closed_form_is_within_its_rounding_of_the_truth_or_is_absent(tmp_path, task):
    """The truth is the convolution of the samples' exact distributions."""
    words, deviation, target = np.array([0.83, 0.41]), 0.5, 1
    outputs = [words, -words] if task == "classification" else [words, words]
    kept = []
    for bits in range(3, 15):
        combiner = {"kind": "given", "weights": [1, 1], "fixed_point": {"input_bits": bits}}
        keys = {"channels": [{"kind": "awgn", "variance": deviation**2}], "combiners": [combiner]}
        targets = [1, -1] if task == "classification" else [target, target]
        prepared = prepare_trial(recorded(tmp_path, outputs, targets, task, **keys))
        (rule,), losses = prepared.design.rules, []
        edges = np.array([-np.inf, *(np.arange(-rule.grid.limit, rule.grid.limit - 1) + 0.5), np.inf]) * rule.grid.step
        for row, own in zip(outputs, targets, strict=True):
            chances = reduce(np.convolve, [np.diff(norm.cdf(edges, word, deviation)) for word in row])
            sums = (np.arange(len(chances)) - 2 * rule.grid.limit) * rule.grid.step
            losses.append(chances @ ((sums >= 0) != (own > 0) if task == "classification" else (sums - own) ** 2))
        form = AnalyticModel(prepared).of(prepared.design.combiners[0], rule)
        truths = {"false_negative_rate": losses[0], "false_positive_rate": losses[1], "mse": losses[0]}
        for metric in truths.keys() & form.values.keys():
            assert form.values[metric] == pytest.approx(truths[metric], rel=form.rounding)
            kept.append(bits)
    assert 14 in kept
    assert min(kept) > 6


def test_a_stuck_node_favours_no_class_on_a_fine_grid():
    """Floats get samples of 32 bits."""

    def decisions(fault):
        return simulated(
            prepare_trial(forest("digits", 3, inferences=1, format="float", faults=[fault], combiners=["majority"]))
        )[1]

    stuck = decisions({"kind": "stuck_at", "nodes": [0], "value": 0.3})
    assert np.array_equal(stuck, decisions({"kind": "crash", "nodes": [0]}))


def test_impulses_that_the_samples_cut_off_have_no_closed_form():
    impulses = [{"kind": "impulsive", "rate": 0.002, "variance": 1e8}]
    fixed, floating = run_one_trial(
        forest("diabetes", inferences=50_000, channels=impulses, combiners=both("bem"))
    ).scores
    assert fixed.sums["mse"].mean < floating.sums["mse"].mean / 2
    assert ("mse" in fixed.forecast.values, "mse" in floating.forecast.values) == (False, True)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("diabetes", "gem"), ("diabetes", "median"), ("breast_cancer", "native"), ("digits", "majority")],
)
def test_the_ceilings_are_those_of_floating_point(name, kind):
    faults = [
        {"kind": "bit_flip", "nodes": [0], "rate": 0.3},
        {"kind": "stuck_bit", "nodes": [1], "bit": 2, "level": 1},
    ]
    keys = {"format": {"kind": "fixed", "bits": 6}, "faults": faults, "combiners": both(kind)}
    fixed, floating = run_one_trial(forest(name, inferences=2000, **keys)).scores
    assert fixed.ceilings.keys() == floating.ceilings.keys() >= {"silent"}
    for metric in fixed.ceilings.keys() & fixed.sums.keys():
        assert fixed.sums[metric].mean <= fixed.ceilings[metric].worst <= 1.001 * floating.ceilings[metric].worst


@pytest.mark.parametrize(("name", "kind"), [("diabetes", "bem"), ("diabetes", "median"), ("breast_cancer", "majority")])
def test_the_same_flips_are_shown_to_be_masked(name, kind):
    scenario = forest(name, combiners=both(kind))
    scenario["run"]["tolerance"] = 1.3
    tallies = BitFlipInjector(prepare_trial(scenario)).part(0, 1).pooled(["none"] * 5).tallies.values()
    fixed, floating, *_ = sum(tally.flips[:, :-1].sum(axis=(1, 2)) for tally in tallies)
    assert fixed == floating < 0.9 * sum(tally.words * tally.flips[0, :-1].shape[0] for tally in tallies)


def test_importance_sampling_finds_a_rare_error_as_surely():
    scenario = stumps(5, 20_000, **MEMORY, channels=[{"kind": "awgn", "variance": 3e-4}], combiners=both("native"))
    scenario["run"]["sampling"] = "importance"
    fixed, floating = (figure(scenario | {"combiners": [own]}, "mismatch") for own in scenario["combiners"])
    assert fixed.high - fixed.low < 1.3 * (floating.high - floating.low) < floating.theory
    assert fixed.value == pytest.approx(floating.theory, rel=0.2)


def test_a_drift_that_saturates_a_sample_is_not_bounded_by_its_extremes(tmp_path):
    """The sum is right at first, and so is the vote that it ends as. In between, the last two words prevail."""
    words = np.array([3, 0.001, 0.001, 0.001, -1, -1])
    drift = {"kind": "drift", "gain_per_s": 1e-3}
    scenario = recorded(tmp_path, [words, -words] * 2, [1, -1] * 2, "classification", 100, faults=[drift])
    scenario["run"] |= {"mission_s": 1e8, "trials": 6}
    scenario["requirements"] = [{"metric": "error", "at_most": 0.05, "over": "rows"}]
    for fixed_point, is_bounded in ((False, True), (True, False)):
        (judged,) = judge(scenario | {"combiners": [{"kind": "native", "fixed_point": fixed_point}]})
        assert ("basis.extremes" in [entry.basis.code for entry in judged.budget.entries]) == is_bounded
        assert (judged.verdict == "passes") == is_bounded
