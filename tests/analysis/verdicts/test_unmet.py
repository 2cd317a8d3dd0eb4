"""What a short run does not meet: a late drift, the end of an outage, a long walk, or a fault that a guard misses.

Each design has a true value in closed form. A limit just inside it must not pass, and one with room must.
"""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from support.scenarios import perfect
from support.verdicts import judge

SEEDS = range(12)
MICROJOULE = {"compute_j": 1e-6}
ONE_SLOW_NODE = {"rate_hz": 10, "compute": {"kind": "constant", "mean_s": [0.001, 0.001, 0.05]}}


def only(scenario, metric, seed=1, run=(), **limit):
    keys = {"seed": seed, "run": scenario["run"] | dict(run), "requirements": [{"metric": metric, **limit}]}
    (judgement,) = judge(scenario | keys)
    return judgement


def passes(scenario, metric, **limit):
    """In how many of the seeds it does."""
    return sum(only(scenario, metric, seed, **limit).verdict == "passes" for seed in SEEDS)


def votes(folder, *faults, nodes=3, inferences=800, **keys):
    return perfect(folder, nodes, inferences=inferences, faults=list(faults), **keys)


def crash(up, down, **keys):
    return {"kind": "crash", "mean_up_s": up, "mean_down_s": down, **keys}


@pytest.mark.parametrize(
    ("drift", "verdict"),
    [
        ({"offset_per_s": 1e-6}, "undecided"),
        ({"offset_per_s": 1, "end_s": 1010}, "undecided"),
        ({"offset_per_s": 0.01, "end_s": 1010}, "passes"),
    ],
)
def test_a_drift_that_begins_after_the_trials_passes_only_if_it_can_never_turn_a_vote(tmp_path, drift, verdict):
    scenario = votes(tmp_path, {"kind": "drift", "onset_s": 1000, **drift})
    assert only(scenario, "error", at_most=0.1, over="rows").verdict == verdict


def test_an_outage_that_lasts_through_a_trial_saves_no_energy(tmp_path):
    scenario = votes(tmp_path, crash(1e5, 1e5, together=True), energy=MICROJOULE)
    assert passes(scenario, "energy_j", at_most=1.4e-6) == 0  # three nodes, half of the time
    assert passes(scenario, "energy_j", at_most=3.01e-6) == len(SEEDS)


def test_an_outage_that_the_trials_follow_does_save_energy(tmp_path):
    scenario = votes(tmp_path, crash(0.01, 0.01), inferences=8000, trials=10, energy=MICROJOULE)
    assert only(scenario, "energy_j", at_most=1.4e-6).verdict == "fails"
    assert only(scenario, "energy_j", at_most=1.7e-6).verdict == "passes"


@pytest.mark.parametrize(("metric", "truth"), [("energy_j", 3e-6), ("latency_p99_s", 0.05)])
def test_a_node_that_is_dead_only_at_first_counts_as_alive(tmp_path, metric, truth):
    dead = crash(1e-6, 1e9, nodes=[2], end_s=1000)
    scenario = votes(tmp_path, dead, trials=5, energy=MICROJOULE, timing=ONE_SLOW_NODE)
    judgement = only(scenario, metric, at_most=0.9 * truth)
    assert judgement.estimate.value < 0.9 * truth
    assert judgement.verdict == "undecided"


def test_a_slow_node_that_is_down_throughout_a_trial_still_holds_up_decisions(tmp_path):
    scenario = votes(tmp_path, crash(1e6, 1e6, nodes=[2]), timing=ONE_SLOW_NODE)
    assert passes(scenario, "latency_p99_s", at_most=0.04) == 0


def test_a_lower_limit_does_not_rest_on_a_fault_that_ends(tmp_path):
    scenario = votes(tmp_path, crash(1e-6, 1e9, end_s=1000), trials=10)
    assert only(scenario, "unanswered", at_least=0.6).verdict == "undecided"


def test_a_trial_that_outlasts_its_mission_does_not_dilute_an_early_fault(tmp_path):
    """The mission is 5 inferences and a pass is 8. Three of them are unanswered."""
    scenario = votes(tmp_path, crash(1e-6, 1e9, end_s=2.5), trials=200, timing={"rate_hz": 1})
    judgement = only(scenario, "unanswered", run={"mission_s": 5}, at_most=0.45)
    assert judgement.estimate.value < 0.45
    assert judgement.estimate.high >= 0.5
    assert "run.mission_s: 8" in str(judgement.remedy.reason)


GUARDED = {"nodes": 9, "inferences": 4000, "trials": 10, "combiners": ["guarded"], "timing": {"rate_hz": 100}}
GLARING = {"kind": "stuck_at", "nodes": [0], "value": -50, "onset_s": 10}


@pytest.mark.parametrize(("metric", "limit"), [("caught", {"at_least": 0.8}), ("faults_missed", {"at_most": 0.4})])
def test_a_guard_is_not_credited_with_a_fault_that_begins_after_the_trials(tmp_path, metric, limit):
    """No guard finds four nodes that drift so slowly, and they are most of the faulty ones."""
    slight = {"kind": "drift", "nodes": [1, 2, 3, 4], "offset_per_s": 1e-6, "onset_s": 1000}
    noise = [{"kind": "awgn", "variance": 0.1}]
    scenario = votes(tmp_path, GLARING, slight, channels=noise, **GUARDED)
    met = only(scenario, metric, run={"mission_s": 2000, "trials": 20}, over="rows", **limit)
    assert met.verdict == "fails"
    assert only(scenario, metric, over="rows", **limit).verdict == "undecided"


DEPTH = 12
RARE = 0.05  # the share of the rows that go beyond the first branch


def walked(rng, rows):
    """A tree in which a few rows walk far, a scenario on so many rows, and the mean branches of a new row."""

    def drawn(count):
        return pd.DataFrame({"x": np.where(rng.random(count) < RARE, rng.random(count), -1)})

    training = drawn(20_000)
    tree = DecisionTreeRegressor(max_depth=DEPTH, random_state=0).fit(training, np.sign(training.x) * 9 + training.x)
    branches = np.asarray(tree.decision_path(drawn(200_000)).sum(axis=1)).mean() - 1
    table = drawn(rows).assign(y=rng.normal(size=rows))
    scenario = {
        "data": {"table": table, "target": "y", "task": "regression", "train_fraction": 1, "evaluate_on": "train"},
        "ensemble": {"kind": "imported", "model": tree},
        "processor": {"branch_cycles": 1},
        "combiners": ["native"],
        "run": {"trials": 1, "inferences": 4000},
    }
    return scenario, branches


def test_the_energy_allows_for_new_rows_with_longer_walks():
    def verdict(seed, rows, share_of_truth):
        scenario, branches = walked(np.random.default_rng(seed), rows)
        return only(scenario | {"energy": {"cycle_j": 1}}, "energy_j", at_most=branches * share_of_truth).verdict

    assert "passes" not in [verdict(seed, 30, 0.97) for seed in SEEDS]
    assert verdict(0, 2000, 1.3) == "passes"


def test_a_queue_that_new_rows_would_overload_does_not_pass():
    def verdict(seed, rows, load):
        scenario, branches = walked(np.random.default_rng(seed), rows)
        timing, run = {"rate_hz": 1, "clock_hz": branches / load}, {"trials": 8, "inferences": 20_000}
        return only(scenario | {"timing": timing}, "latency_p50_s", run=run, at_most=1000).verdict

    assert "passes" not in [verdict(seed, 30, 1.03) for seed in range(4)]
    assert verdict(0, 2000, 0.3) == "passes"


def test_a_deadline_does_not_hide_a_queue_that_is_still_filling(tmp_path):
    timing = {"arrivals": "poisson", "compute": {"kind": "exponential", "mean_s": 9.99e-4}, "deadline_s": 100}
    scenario = votes(tmp_path, nodes=1, inferences=400, trials=40, timing=timing)
    judgement = only(scenario, "latency_p50_s", at_most=0.97 * math.log(2))
    assert judgement.verdict == "undecided"
    assert "before their queues have settled" in str(judgement.remedy.reason)
