"""Intervals from whole runs, against known truths."""

import math

import pytest

import noisyvote
from support.scenarios import figure, perfect, recorded, stumps

SEEDS = 120


def coverage(scenario, metric, truth):
    table = noisyvote.run(scenario | {"sweep": {"seed": range(SEEDS)}}, workers=1).results
    rows = table[table.metric == metric]
    assert len(rows) == SEEDS
    return ((rows.low <= truth) & (truth <= rows.high)).mean(), (rows.high - rows.low).mean() / rows.value.std()


@pytest.mark.parametrize(
    ("effects", "trials", "truth"),
    [
        ({"channels": [{"kind": "erasure", "rate": 0.1}]}, 1, 0.1),
        ({"channels": [{"kind": "burst", "enter": 0.005, "leave": 0.02}]}, 10, 0.2),
        ({"channels": [{"kind": "burst", "enter": 0.05, "leave": 0.2}]}, 1, 0.2),
        ({"faults": [{"kind": "crash", "mean_up_s": 3, "mean_down_s": 1}]}, 15, 0.25),
    ],
    ids=["independent", "bursty", "bursty in one trial", "persistent"],
)
def test_intervals_cover_the_truth_and_are_no_wider_than_that_needs(tmp_path, effects, trials, truth):
    scenario = perfect(tmp_path, 1, **effects) | {"run": {"trials": trials, "inferences": 2000, "paired_inferences": 0}}
    covered, width_in_deviations = coverage(scenario, "unanswered", truth)
    assert covered >= 0.95 - 3 * math.sqrt(0.95 * 0.05 / SEEDS)
    assert width_in_deviations == pytest.approx(2 * 1.96, rel=0.35)


def test_no_failure_in_a_thousand_has_an_upper_limit(tmp_path):
    row = figure(perfect(tmp_path, 3, inferences=1000, channels=[{"kind": "awgn", "variance": 1e-4}]), "mismatch")
    assert (row.value, row.low, row.high) == (0, 0, pytest.approx(0.00368, abs=1e-5))


RARE_AND_LONG = {"kind": "crash", "mean_up_s": 1e6, "mean_down_s": 1e3}


def test_a_lasting_fault_that_was_not_seen_counts_at_its_true_probability(tmp_path):
    results = noisyvote.run(perfect(tmp_path, 1, trials=20, inferences=1000, faults=[RARE_AND_LONG]))
    assert figure(results, "unanswered").high == pytest.approx(1 / 1001 + 1 - 0.025 ** (1 / 20_000))
    assert any("never fired" in warning for warning in results.warnings)


def test_other_failures_do_not_hide_an_unseen_lasting_fault(tmp_path):
    noisy = perfect(tmp_path, 1, trials=20, inferences=1000, channels=[{"kind": "awgn", "snr_db": 0}])
    with_crash = figure(noisy | {"faults": [RARE_AND_LONG]}, "mismatch")
    assert with_crash.high == pytest.approx(figure(noisy, "mismatch").high + 1 / 1001)


def test_an_unseen_lasting_fault_raises_the_upper_limit_of_a_mean_by_its_harm(tmp_path):
    scenario = recorded(tmp_path, [[1], [2]], [1, 3], "regression", 100, trials=5)
    added = figure(scenario | {"faults": [RARE_AND_LONG]}, "mse").high - figure(scenario, "mse").high
    assert added == pytest.approx(1 / 1001)  # with no word, the training mean errs by 1


def test_upsets_at_a_field_rate_do_not_widen_the_interval():
    scenario = stumps(trials=2, memory={"bits": 16}, faults=[{"kind": "upset", "fit_per_mbit": 1000}])
    results = noisyvote.run(scenario)
    assert figure(results, "mismatch").high == pytest.approx(3.689 / (2 * 9 * 569), rel=1e-3)
    assert any("acceleration" in warning for warning in results.warnings)


def test_one_trial_says_that_it_cannot_give_an_interval(tmp_path):
    crash = {"kind": "crash", "mean_up_s": 1, "mean_down_s": 1}
    results = noisyvote.run(perfect(tmp_path, 1, inferences=5000, faults=[crash]))
    row = figure(results, "unanswered")
    assert row.high - row.low > 0.9
    assert any("One trial cannot" in warning for warning in results.warnings)


def test_paired_comparisons_resolve_what_the_two_intervals_do_not():
    scenario = stumps(30, trials=12, channels=[{"kind": "awgn", "snr_db": 1}], combiners=["unweighted", "reweighted"])
    results = noisyvote.run(scenario | {"data": {"name": "breast_cancer"}})
    plain, robust = (figure(results, "error", combiner) for combiner in ("unweighted", "reweighted"))
    (paired,) = results.comparisons[results.comparisons.metric == "error"].itertuples()
    assert paired.difference == pytest.approx(robust.value - plain.value)
    assert robust.high > plain.low
    assert paired.low < robust.theory - plain.theory < paired.high < 0
