"""`data.ranges`: rows outside them are refused."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import noisyvote
from noisyvote.analysis.intervals import clopper_pearson
from noisyvote.datasets import Data
from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.injection.nodes.injector import NodeFaultInjector
from noisyvote.simulation.trial import run_trial
from support.injections import on_rows
from support.scenarios import figure, one_hot, recorded
from support.trials import prepare_trial, simulated
from support.verdicts import analyse, judge

RNG = np.random.default_rng(0)
ROWS = RNG.uniform(0, 1, (200, 2))
OUTSIDE = ROWS[:, 0] > 0.8
TARGETS = {
    "regression": ROWS.sum(axis=1),
    "classification": ROWS.sum(axis=1) > 1,
    "many": (1.5 * ROWS.sum(axis=1)) // 1,
}


def ranged(scenario, **ranges):
    return scenario | {"data": scenario["data"] | {"ranges": ranges}}


def forest(task, **keys):
    keys = {"ensemble": {"kind": "bagging", "size": 3, "max_depth": 3}, "combiners": ["native"], **keys}
    keys.setdefault("run", {"trials": 1, "inferences": 2000})
    return on_rows(ROWS, TARGETS[task], "regression" if task == "regression" else "classification", **keys)


def table(**keys):
    frame = pd.DataFrame({"volts": [0.1, None, 3.0], "mode": ["a", "b", "a"], "y": [1.0, 2, 3]})
    data = Data(table=frame, target="y", task="regression", categorical=["mode"], gaps="keep", **keys)
    data.load()
    return data


@pytest.mark.parametrize("column", ["volts", 0, "0"])
def test_a_range_is_on_its_feature_and_a_gap_is_within_it(column):
    data = table(ranges={column: [0.1, 2]})
    assert [feature.range for feature in data.features] == [(0.1, 2), None]
    assert data.rows_outside_ranges(in_float32=False) == 1
    assert data.digest() == table().digest()
    assert data.fingerprint() != table().fingerprint()


@pytest.mark.parametrize(
    ("ranges", "words"),
    [
        ({"volt": [0, 1]}, "no column 'volt'"),
        ({"y": [0, 1]}, "not a feature"),
        ({"mode": [0, 1]}, "categories"),
        ({"volts": [2, 1]}, "above its high end"),
        ({"volts": [0, 1], 0: [0, 2]}, "has a range already"),
        ({"volts": 3}, "two numbers"),
        ([0, 1], "each column its ends"),
    ],
)
def test_bad_ranges_are_refused(ranges, words):
    with pytest.raises(ValueError, match=words):
        table(ranges=ranges)


def test_ranges_that_no_row_meets_are_refused():
    with pytest.raises(noisyvote.InputError, match=r"data\.ranges.*every row"):
        prepare_trial(ranged(forest("regression"), x0=[2, 3]))


@pytest.mark.parametrize(("memory", "refused"), [(None, [1, 2]), ({"bits": 8}, [2])])
def test_with_memory_the_ends_are_compared_in_float32(memory, refused):
    above = float(np.float32(0.1))
    column = np.array([0.1, above, np.nextafter(np.float32(above), 1), 0])[:, None]
    keys = {"ensemble": {"kind": "bagging", "size": 1}, "combiners": ["native"], "memory": memory}
    prepared = prepare_trial(ranged(on_rows(column, np.arange(4.0), "regression", **keys), x0=[0, 0.1]))
    assert np.flatnonzero(prepared.hardware.refused).tolist() == refused
    assert prepared.scenario.data_notes[-1].values["outside"] == len(refused)


@pytest.mark.parametrize("task", TARGETS)
def test_no_combiner_answers_a_refused_row_and_the_others_are_as_before(task):
    combiners = ["native", "median", "lmmse", "oracle", {"kind": "native", "label": "fixed", "fixed_point": True}]
    scenario = forest(task, combiners=combiners, channels=[{"kind": "awgn", "snr_db": 10}])
    before, after = (simulated(prepare_trial(each))[1] for each in (scenario, ranged(scenario, x0=[0, 0.8])))
    refused = np.tile(OUTSIDE, 10)
    assert np.isnan(after[:, refused]).all()
    assert after[:, ~refused] == pytest.approx(before[:, ~refused], abs=1e-6)


def test_the_predictions_have_no_answer_on_a_refused_row():
    done = noisyvote.run(ranged(forest("classification", combiners=["guarded"]), x0=[0, 0.8]), workers=1)
    assert done.predictions().prediction.isna().tolist() == OUTSIDE.tolist()


@pytest.mark.parametrize("sampling", ["plain", "importance"])
def test_a_refused_row_is_neither_silent_nor_detected(sampling):
    crash = {"kind": "crash", "mean_up_s": 1e-9, "mean_down_s": 1e9}
    run = {"trials": 1, "inferences": 20_000, "sampling": sampling}
    for coverage, outcome in enumerate(("silent", "detected")):
        scenario = ranged(
            forest("regression", faults=[crash | {"diagnostic_coverage": coverage}], run=run), x0=[0, 0.8]
        )
        assert figure(scenario, outcome).value == pytest.approx(1 - OUTSIDE.mean(), abs=0.01)


@pytest.mark.parametrize("sampling", ["plain", "importance"])
def test_the_closed_form_counts_a_refused_row_as_wrong(tmp_path, sampling):
    """Only one of the two positive rows is accepted."""
    scenario = recorded(tmp_path, [[1], [5], [-2], [-1]], [1, 1, -1, -1], "classification")
    scenario |= {"channels": [{"kind": "awgn", "variance": 1}], "run": scenario["run"] | {"sampling": sampling}}
    done = noisyvote.run(ranged(scenario, node0=[-2, 2]), workers=1)
    wrong = np.array([norm.sf(1), 1, norm.sf(2), norm.sf(1)])
    for metric, truth in {"error": wrong.mean(), "false_negative_rate": wrong[:2].mean(), "unanswered": 0.25}.items():
        found = figure(done, metric)
        assert found.theory == pytest.approx(truth)
        assert found.value == pytest.approx(truth, abs=0.006)


def test_the_closed_form_of_a_regressor_predicts_the_mean_on_a_refused_row(tmp_path):
    scenario = recorded(tmp_path, [[1], [2], [9]], [1, 3, 8], "regression", channels=[{"kind": "awgn", "variance": 3}])
    done = noisyvote.run(ranged(scenario, node0=[0, 5]), workers=1)
    for metric, truth in {"mse": (3 + 4 + 16) / 3, "mse_generalisation": 17 / 3, "mse_noise": 2}.items():
        assert figure(done, metric).theory == pytest.approx(truth)
        assert figure(done, metric).value == pytest.approx(truth, rel=0.03)


def test_a_class_whose_rows_are_all_refused_is_always_wrong(tmp_path):
    scenario = ranged(one_hot(tmp_path, 1, 3, inferences=6), node0=[0, 0.5])
    found = figure(scenario, "balanced_error")
    assert (found.value, found.theory) == pytest.approx((1 / 3, 1 / 3))


@pytest.mark.parametrize("task", TARGETS)
def test_the_ceilings_leave_a_refused_row_unanswered(task):
    stuck = [{"kind": "stuck_at", "nodes": [0], "value": 0.3}]
    (score,) = run_trial(prepare_trial(ranged(forest(task, faults=stuck), x0=[0, 0.8])), True).scores
    assert (score.ceilings["unanswered"].sound, score.ceilings["unanswered"].worst) == (OUTSIDE.mean(),) * 2
    assert score.sums["silent"].mean <= score.ceilings["silent"].worst <= 1 - OUTSIDE.mean()
    headline = "mse" if task == "regression" else "error"
    assert score.sums[headline].mean <= score.ceilings[headline].worst


@pytest.mark.parametrize("metric", ["unanswered", "mismatch"])
def test_no_refusal_among_the_rows_is_no_promise_for_new_ones(tmp_path, metric):
    scenario = recorded(tmp_path, ROWS, TARGETS["classification"], "classification")
    scenario["requirements"] = [{"metric": metric, "at_most": 1e-3, "over": over} for over in ("field", "rows")]
    assert [judged.verdict for judged in judge(scenario)] == ["passes", "passes"]
    in_field, on_rows = judge(ranged(scenario, node0=[0, 1]))
    assert (in_field.verdict, on_rows.verdict) == ("undecided", "passes")
    assert in_field.budget.interval.high == pytest.approx(clopper_pearson(0, len(ROWS)).high, rel=0.01)


def test_replaying_one_split_does_not_narrow_the_interval_of_the_refusals():
    scenario = ranged(forest("regression"), x0=[0, 0.8])
    scenario["data"] |= {"train_fraction": 0.5, "evaluate_on": "test"}
    found = analyse(scenario).figures["native", "unanswered"].estimate
    assert found.high == pytest.approx(clopper_pearson(found.value, 100).high)


@pytest.mark.parametrize("task", TARGETS)
def test_no_flip_harms_a_refused_row(task, tmp_path):
    """The flips harm just the rows that they harm when the others are left out of the test file."""

    def harmed(rows, **ranges):
        scenario = forest(task, memory={"bits": 6}, faults=[{"kind": "upset", "fit_per_mbit": 1}])
        scenario["data"]["table"][rows].to_csv(file := tmp_path / f"{rows.sum()}.csv", index=False)
        scenario["data"] |= {"test_file": str(file), "evaluate_on": "test"}
        part = BitFlipInjector(prepare_trial(ranged(scenario, **ranges))).part(0, 1)
        return np.concatenate([words.harmed.ravel() for words in part.words])

    assert np.array_equal(harmed(np.ones(len(ROWS), bool), x0=[0, 0.8]), harmed(~OUTSIDE))


@pytest.mark.parametrize("task", TARGETS)
def test_the_crash_of_all_nodes_harms_every_row_that_is_accepted(task):
    crash = {"kind": "crash", "mean_up_s": 1e6, "mean_down_s": 1, "together": True}
    injection = NodeFaultInjector(prepare_trial(ranged(forest(task, faults=[crash]), x0=[0, 0.8]))).inject()
    assert injection.of_crashes[0].shares.item() == pytest.approx(1 - OUTSIDE.mean())
