"""Figures over a mission, against closed forms."""

import math

import numpy as np
import pytest

import noisyvote
from support.chance import assert_mean
from support.scenarios import perfect, recorded, trees
from support.trials import prepare_trial, run_one_trial
from support.verdicts import analyse

YEARS = 3.15e8


def over(scenario, mission_s, trials=100, inferences=16):
    return scenario | {"run": {"trials": trials, "inferences": inferences, "mission_s": mission_s}}


@pytest.mark.parametrize(
    ("crash", "unanswered"),
    [
        ({"mean_up_s": YEARS}, math.exp(-1)),
        ({"mean_up_s": YEARS / 2, "onset_s": YEARS / 2}, math.exp(-1) / 2),
        ({"onset_s": 0.2 * YEARS, "end_s": 0.5 * YEARS}, 0.3),
        ({"mean_up_s": 3, "mean_down_s": 1, "end_s": 0.8 * YEARS}, 0.2),
    ],
)
def test_crashes_are_averaged_over_the_mission(crash, unanswered, tmp_path):
    finding = analyse(over(perfect(tmp_path, 1, faults=[{"kind": "crash", **crash}]), YEARS, 300))
    value, low, high = finding.estimate("native", "unanswered")
    assert low < unanswered < high < value + 0.08


@pytest.mark.parametrize("mission_s", [0.8, 2, 2.4, 16])
def test_a_mission_of_few_trials_is_covered_evenly(mission_s, tmp_path):
    """A trial is 1 s at most, so the ends of the mission would be missed by a trial that may start anywhere."""
    scenario = perfect(tmp_path, 1, faults=[{"kind": "crash", "onset_s": 0.75 * mission_s}])
    assert analyse(over(scenario, mission_s, 96, 1000)).estimate("native", "unanswered").value == pytest.approx(
        0.25, abs=0.015
    )


def test_a_random_walk_has_run_since_its_onset(tmp_path):
    drift = {"kind": "drift", "walk_per_root_s": 1e-3, "onset_s": 1e6}
    scenario = over(recorded(tmp_path, [[0.0], [1.0]], [0, 1], "regression", faults=[drift]), 3e6)
    assert_mean([run_one_trial(scenario, trial).scores[0].sums["mse"].mean for trial in range(150)], 2 / 3)


def test_a_plug_in_is_told_the_age_and_a_pilot_runs_on_new_hardware(tmp_path):
    times = []

    class Clock(noisyvote.Fault):
        def apply(self, words):
            times.append(words.times_s[0])
            return words.values

    scenario = over(
        perfect(tmp_path, 2, faults=[Clock(kind="clock")], combiners=[{"kind": "reweighted", "calibrate": True}]), 1e6
    )
    age_s = run_one_trial(scenario).age_s
    assert times[0] == 0
    assert times[-1] == age_s > 0


@pytest.mark.parametrize(
    ("scrub_every_s", "mission_s", "timing", "exposed_s"),
    [
        (1e4, None, {}, 5e3),
        (None, 1e4, {}, 5e3),
        (1e4, 1e8, {}, 5e3),
        (None, 1e4, {"end_s": 5e3}, 3750),
        (1e9, 1e4, {}, 5e3),
    ],
)
def test_a_trial_starts_with_the_upsets_that_have_piled_up(scrub_every_s, mission_s, timing, exposed_s):
    scenario = trees(
        1, memory={"bits": 8, "scrub_every_s": scrub_every_s}, data={"name": "diabetes", "train_fraction": 0.98}
    )
    scenario = over(scenario | {"faults": [{"kind": "upset", "rate_per_bit_s": 1e-5, **timing}]}, mission_s)
    results = [run_one_trial(scenario, trial) for trial in range(60)]
    assert_mean(
        [result.counts.get("faults.upset.injected", 0) / result.design.memory_bits for result in results],
        1e-5 * exposed_s,
    )


def test_a_scrub_in_step_with_the_arrivals_hides_no_upset():
    """At one inference a period, the time since the last scrub must be uniform, even within one trial."""
    scenario = trees(memory={"scrub_every_s": 1}, timing={"rate_hz": 1})
    scrubs = prepare_trial(scenario).hardware.scrubs
    assert_mean([scrubs.ticks_since_last(second * 10**9) / 1e9 for second in range(0, 64_000, 64)], 0.5)
    phases = [
        prepare_trial(scenario | {"memory": {"scrub_every_s": 1e7}}, trial).hardware.scrubs for trial in range(30)
    ]
    assert_mean([scrubs.ticks_since_last(0) / 1e16 for scrubs in phases], 0.5)


def test_the_report_plots_failure_against_age(tmp_path):
    scenario = over(perfect(tmp_path, 1, faults=[{"kind": "crash", "onset_s": 0.6 * YEARS}]), YEARS, 40)
    curve = analyse(scenario).by_age["native", "unanswered"]
    assert [estimate.value for estimate in curve.values()] == [0] * 3 + [1] * 2
    assert np.allclose(list(curve), (np.arange(5) + 0.5) * YEARS / 5)
    results = noisyvote.run(
        scenario | {"requirements": [{"metric": "unanswered", "at_most": 0.9}]}, out=tmp_path / "out", workers=1
    )
    assert (tmp_path / "out/figures/age.svg").exists()
    assert results.summary[0] == "Every requirement is met, on average over a mission of 9.98 years."


def test_each_age_has_enough_trials_for_a_useful_interval(tmp_path):
    scenario = perfect(tmp_path, 1, channels=[{"kind": "erasure", "rate": 0.1, "onset_s": 1}])
    run = {"mission_s": YEARS, "trials": 40, "inferences": 800}
    curve = analyse(scenario | {"run": run}).by_age["native", "unanswered"]
    assert all(0.02 < low < 0.1 < high < 0.3 for _, low, high in curve.values())


def test_a_late_fault_leaves_the_verdict_undecided_without_a_mission(tmp_path):
    scenario = perfect(
        tmp_path, 1, faults=[{"kind": "crash", "onset_s": 500}], requirements=[{"metric": "unanswered", "at_most": 0.1}]
    )
    results = noisyvote.run(scenario, workers=1)
    assert results.requirements.verdict.item() == "undecided"
    assert "run.mission_s" in results.requirements.reason.item()
    assert any("begins after each trial has ended" in warning for warning in results.warnings)


@pytest.mark.parametrize(("final_offset", "deviation", "verdict"), [(0.3, 0.2, "passes"), (1.004, 1e-4, "undecided")])
def test_a_drift_is_bounded_by_its_extremes(tmp_path, final_offset, deviation, verdict):
    """The first errs under Q(3.5) / 2 = 1.2e-4 at any age. The second errs on half the rows in the last 0.4% only."""
    scenario = perfect(
        tmp_path,
        1,
        faults=[{"kind": "drift", "offset_per_s": final_offset / YEARS}],
        channels=[{"kind": "awgn", "variance": deviation**2}],
        requirements=[{"metric": "error", "at_most": 0.0019, "over": "rows"}],
    )
    results = noisyvote.run(scenario | {"run": {"mission_s": YEARS, "trials": 20, "inferences": 40_000}}, workers=1)
    assert results.requirements.verdict.item() == verdict
