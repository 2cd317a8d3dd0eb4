"""The combiners in fixed point, against exact fractions, against floating point and against closed forms."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import noisyvote
from noisyvote.combiners.fixed_point.samples import SampleGrid
from noisyvote.combiners.fixed_point.scaling import Scaling
from noisyvote.tasks.link_functions import LOG, LinkFunction
from support.scenarios import figure, one_hot, perfect, rate, recorded, stumps, symbol_error, trees
from support.trials import prepare_trial, run_one_trial, simulated

LOSSY = [{"kind": "awgn", "snr_db": 10}, {"kind": "erasure", "rate": 0.4}]
quick = settings(max_examples=60, derandomize=True, deadline=None)


def both(kind, widths=True, **keys):
    return [
        {"kind": kind, "label": "fixed", "fixed_point": widths, **keys},
        {"kind": kind, "label": "floating", "fixed_point": False, **keys},
    ]


def test_a_sample_is_rounded_with_halves_up_and_saturates():
    words = np.array([-9, -0.75, -0.25, 0.24, 0.25, 3.4, 9, np.inf, np.nan])
    assert SampleGrid(0.5, 4).samples(words).tolist() == [-8, -1, 0, 0, 1, 7, 7, 7, 0]


@quick
@given(st.floats(1e-12, 1e3), st.floats(-1e6, 1e6), st.integers(8, 62), st.floats(-1, 1))
def test_a_prediction_is_the_exact_one_in_single_precision(unit, offset, bits, share):
    score = int(share * (2 ** (bits - 1) - 1) * 0.999)
    exact = float(Fraction(offset) + Fraction(unit) * score)
    (found,) = Scaling.of(unit, offset, bits).predictions(np.array([score]))
    assert abs(found - exact) <= 2**-24 * abs(exact) + 2**-25 * abs(unit * score) + unit * 2 ** (bits - 36)


@pytest.mark.parametrize("link", [LOG, LinkFunction("logistic"), LinkFunction("logistic", 2.5)])
def test_a_link_function_is_right_to_single_precision(link):
    scores = np.arange(-(2**19), 2**19, 997)
    found = Scaling.of(2**-15, 3.3, 20, link).predictions(scores)
    assert found == pytest.approx(link.predictions(3.3 + scores * 2**-15), rel=1e-7, abs=0)


@pytest.mark.parametrize("kind", ["native", "robust_gem", "robust_lr", "median", "trimmed_mean"])
@pytest.mark.parametrize("ensemble", ["bagging", "gradient_boosting"])
def test_predictions_follow_floating_point_with_noise_and_lost_words(kind, ensemble):
    scenario = trees(channels=LOSSY, combiners=both(kind), inferences=2000)
    _, (fixed, floating) = simulated(prepare_trial(scenario | {"ensemble": {"kind": ensemble, "size": 5}}))
    assert 0 < np.isnan(floating).sum() < 100
    assert fixed == pytest.approx(floating, abs=0.03, nan_ok=True)  # of targets that spread by 77


@pytest.mark.parametrize("kind", ["native", "reweighted", "majority", "median", "trimmed_mean"])
@pytest.mark.parametrize("classes", [2, 4])
def test_decisions_and_ties_are_those_of_floating_point(tmp_path, kind, classes):
    rng = np.random.default_rng(0)
    outputs = rng.integers(-2, 3, (200, 6 * (classes if classes > 2 else 1))) / 4
    keys = {"channels": LOSSY[kind != "reweighted" :], "combiners": both(kind)}
    scenario = recorded(tmp_path, outputs, np.arange(200) % classes, "classification", 2000, **keys)
    prepared = prepare_trial(scenario)
    _, (fixed, floating) = simulated(prepared)
    assert not prepared.task.differ(fixed, floating, 0).any()


def test_a_large_offset_costs_no_precision(tmp_path):
    outputs = 101_325 + np.random.default_rng(0).normal(size=(50, 3))
    combiners = both("given", {"weight_bits": 12}, weights=[0.21, 0.3337, 0.4563])
    scenario = recorded(tmp_path, outputs, outputs.mean(axis=1), "regression", 50, combiners=combiners)
    _, (fixed, floating) = simulated(prepare_trial(scenario))
    assert fixed == pytest.approx(floating, abs=0.006)  # float32 has steps of 0.0078 there


@pytest.mark.parametrize("sampling", ["plain", "importance"])
def test_the_cost_of_a_coarse_converter_is_that_of_the_closed_form(tmp_path, sampling):
    """Words of ±1 with noise of deviation 1 are rounded to steps of 2, so that -1 is decided only below -1."""
    keys = {"channels": [{"kind": "awgn", "variance": 1}], "combiners": both("unweighted", {"input_bits": 5})[:1]}
    scenario = perfect(tmp_path, 1, **keys)
    scenario["run"]["sampling"] = sampling
    assert prepare_trial(scenario).design.rules[0].grid.step == 2
    (score,) = run_one_trial(scenario).scores
    assert score.sums["error"].mean == rate((norm.sf(2) + 0.5) / 2, 50_000)
    assert score.floating["headline"].mean == rate(norm.sf(1), 50_000)
    if sampling == "plain":
        assert score.floating["gap"].mean == rate((norm.sf(1) - norm.sf(2) + 0.5 - norm.sf(1)) / 2)


def test_rare_errors_among_many_classes_are_found_by_importance_sampling(tmp_path):
    keys = {"channels": [{"kind": "awgn", "variance": 0.04}], "combiners": both("native")[:1]}
    scenario = one_hot(tmp_path, 2, 3, **keys)
    scenario["run"] |= {"sampling": "importance", "inferences": 20_000}
    assert figure(scenario, "error").value == pytest.approx(symbol_error(3, math.sqrt(2) / 0.2), rel=0.1)


def test_a_design_that_fixed_point_spoils_fails_and_the_report_says_by_how_much(tmp_path):
    scenario = stumps(combiners=both("unweighted", {"input_bits": 2}), inferences=569)
    scenario["requirements"] = [{"metric": "mismatch", "at_most": 0.02, "over": "rows"}]
    done = noisyvote.run(scenario, out=tmp_path, workers=1)
    assert dict(zip(done.requirements.combiner, done.requirements.verdict, strict=True)) == {
        "fixed": "fails",
        "floating": "passes",
    }
    budget = done.budget.set_index(["combiner", "source"]).value
    added = figure(done, "error", "fixed").value - figure(done, "error", "floating").value
    assert budget["fixed", "quantisation"] == pytest.approx(added)
    assert f"{added:.3g}" in done.report.read_text().partition("added by fixed point")[2][:1000]


@pytest.mark.parametrize(
    ("name", "kind"), [("diabetes", "median"), ("breast_cancer", "native"), ("digits", "majority")]
)
def test_each_flipped_bit_does_what_it_does_in_floating_point(name, kind):
    scenario = trees(3, memory={"bits": 6}, combiners=both(kind)) | {"data": {"name": name}}
    scenario["ensemble"]["max_depth"] = 2
    scenario["run"]["tolerance"] = 0.3 if name == "diabetes" else 0
    bits = noisyvote.inject(scenario, workers=1).bits
    fixed, floating = (bits.silent[bits.combiner == label].tolist() for label in ("fixed", "floating"))
    assert fixed == floating
    assert max(fixed) > 0


@pytest.mark.parametrize("kind", ["guarded", "oracle"])
def test_other_combiners_are_refused_by_name(kind):
    with pytest.raises(noisyvote.InputError, match=f"fixed_point: {kind} has no form in fixed point"):
        prepare_trial(trees(combiners=[{"kind": kind, "fixed_point": True}]))
