"""`run.freeze`: many trials of one design."""

import numpy as np
import pytest

import noisyvote
from noisyvote.analysis.intervals import clopper_pearson
from noisyvote.scenario.loading.study import load
from noisyvote.store.keys import CacheKeys
from noisyvote.store.records.plan import PointPlan
from support.scenarios import figure, stumps, trees
from support.trials import prepare_trial, simulated
from support.verdicts import judge

PILOTED = {
    "format": {"kind": "fixed", "bits": 8},
    "faults": [{"kind": "bit_flip", "rate": 0.01}, {"kind": "crash", "worst": 1}],
    "channels": [{"kind": "awgn", "snr_db": 10}],
    "gains": {"kind": "optimal", "calibrate": True},
    "combiners": [{"kind": "robust_lr", "calibrate": True}],
}


def frozen(scenario, trial, **keys):
    return scenario | {"run": scenario["run"] | {"freeze": trial, **keys}}


def test_every_trial_has_the_frozen_design_and_draws_of_its_own():
    scenario = trees(inferences=500, **PILOTED)
    alone = prepare_trial(scenario, 3)
    same, other = (prepare_trial(frozen(scenario, 3), trial) for trial in (3, 0))
    for prepared in (same, other):
        assert np.array_equal(prepared.hardware.outputs, alone.hardware.outputs)
        assert np.array_equal(prepared.design.gains, alone.design.gains)
        assert np.array_equal(prepared.design.rules[0].weights, alone.design.rules[0].weights)
        assert prepared.worst_deaths == alone.worst_deaths
    assert np.array_equal(simulated(same)[1], simulated(alone)[1])
    assert not np.array_equal(simulated(other)[1], simulated(alone)[1])


def test_a_campaign_runs_the_frozen_design_at_each_point():
    scenario = trees(inferences=1, trials=3, sweep={"run.freeze": [1, 2]})
    results = noisyvote.run(scenario, workers=1).results.query("metric == 'mse'")
    truths = [prepare_trial(trees(), trial).truth for trial in (1, 2)]
    assert results.value.tolist() == pytest.approx([np.mean((each.exact - each.targets) ** 2) for each in truths])


@pytest.mark.parametrize("key", ["of_point", "of_model", "of_injection"])
def test_the_cache_keys_tell_frozen_designs_apart(key):
    scenario = trees(memory={"bits": 8}, faults=[{"kind": "upset", "fit_per_mbit": 1}])
    points = load(scenario | {"sweep": {"run.freeze": [None, 0, 1]}}).points
    assert len({getattr(CacheKeys(), key)(point.scenario) for point in points}) == 3


def test_more_trials_of_one_design_bring_no_more_rows():
    scenario = stumps(inferences=1, trials=12, data={"name": "breast_cancer"})
    requirements = [{"metric": "error", "at_most": 0.5, "over": over} for over in ("field", "rows")]
    in_field, on_rows = judge(frozen(scenario, 2) | {"requirements": requirements})
    truth = prepare_trial(scenario, 2).truth
    error = np.mean(truth.exact != truth.targets)
    assert in_field.budget.interval.high == pytest.approx(clopper_pearson(error, truth.rows).high, rel=0.01)
    assert on_rows.budget.interval.high == pytest.approx(error)
    assert "basis.one_training" in [entry.basis.code for entry in in_field.budget.entries]


def test_a_frozen_design_passes_nothing_for_new_rows_on_its_training_rows():
    (judged,) = judge(frozen(stumps(trials=2), 1) | {"requirements": [{"metric": "error", "at_most": 0.5}]})
    assert judged.verdict == "undecided"


def test_fit_is_that_of_the_frozen_design():
    upsets = {"memory": {"bits": 8, "scrub_every_s": 1}, "faults": [{"kind": "upset", "fit_per_mbit": 1000}]}
    scenario = trees(inferences=1, trials=8, **upsets, requirements=[{"metric": "fit_silent", "at_most": 1}])
    cases = PointPlan.of(load(frozen(scenario, 2)).points[0], "").fit_cases
    assert (cases.is_retrained, cases.trainings) == (False, 1)
    bits = noisyvote.inject(frozen(scenario, 2), workers=1).bits
    images = prepare_trial(scenario, 2).design.images
    assert bits.groupby("node").size().tolist() == [image.size_bits for image in images]
    assert figure(frozen(scenario, 2), "mse").value != figure(frozen(scenario, 0), "mse").value
