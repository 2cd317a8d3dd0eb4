"""Verdicts under `crash: {worst: K}`, against brute force over named `nodes`."""

from itertools import combinations, product

import numpy as np
import pytest

import noisyvote
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.findings import find
from noisyvote.scenario.loading.source import ScenarioError
from noisyvote.scenario.loading.study import load
from noisyvote.scenario.schema.deaths import count_death_sets, death_sets
from noisyvote.store.keys import CacheKeys
from noisyvote.store.records.plan import PointPlan
from support.scenarios import figure, perfect, recorded, trees
from support.trials import run_one_trial

RNG = np.random.default_rng(0)
LEVEL = RNG.normal(0, 2, 200)
READINGS = LEVEL[:, None] + RNG.normal(size=(200, 5)) * [1.5, 0.3, 1, 0.5, 2] + [0, 0, 1, -1, 0.5]
NOISE = {"kind": "awgn", "variance": [1, 16, 0.3, 1, 4]}
STUCK = {"kind": "stuck_at", "nodes": [3], "value": 4}
MISSION = {"trials": 5, "inferences": 2000, "mission_s": 2}


def sensors(folder, task="regression", **keys):
    targets = LEVEL if task == "regression" else np.sign(LEVEL)
    return recorded(folder, READINGS, targets, task, 2000, **{"channels": [NOISE]} | keys)


def crash(**keys):
    return {"kind": "crash", **keys}


def with_faults(scenario, *faults):
    return scenario | {"faults": [*scenario.get("faults", ()), *faults]}


def required(scenario, metric, **keys):
    return scenario | {"requirements": [{"metric": metric, "over": "rows", **keys}]}


def simulated(scenario):
    (point,) = load(scenario).points
    results = [run_one_trial(scenario, trial) for trial in range(point.scenario.run.trials)]
    return TrialSamples(PointPlan.of(point, ""), results)


def with_limit(trials, **limit):
    """The one judgement on the same trials, at another limit."""
    (requirement,) = trials.plan.requirements
    plan = trials.plan.model_copy(update={"requirements": [requirement.model_copy(update=limit)]})
    (judgement,) = find(TrialSamples(plan, trials.trial_results)).judgements
    return judgement


@pytest.mark.parametrize(
    ("task", "metric", "keys", "of_crash"),
    [
        ("regression", "mse", {"combiners": ["robust_lr", "median"]}, {}),
        ("regression", "mae", {"combiners": ["median", "lmmse"], "faults": [STUCK], "run": MISSION}, {"onset_s": 1}),
        ("regression", "abs_error_p99", {"combiners": ["robust_lr", "bem"]}, {}),
        ("classification", "false_negative_rate", {"combiners": ["lmmse", "majority"]}, {}),
        ("classification", "balanced_error", {"combiners": ["majority", "unweighted"]}, {}),
        ("classification", "silent", {"combiners": ["lmmse", "median"]}, {}),
    ],
)
def test_the_verdict_is_that_of_the_worst_pair_for_the_second_combiner(tmp_path, task, metric, keys, of_crash):
    label = keys["combiners"][1]
    scenario = required(sensors(tmp_path, task, **keys), metric, combiner=label, at_most=1)
    each = {}
    for pair in combinations(range(5), 2):
        each[pair] = with_limit(simulated(with_faults(scenario, crash(nodes=pair, **of_crash)))).estimate
    pair = max(each, key=lambda pair: each[pair].value)
    trials = simulated(with_faults(scenario, crash(worst=2, **of_crash)))
    finding = find(trials)
    assert finding.estimate(label, metric).value == pytest.approx(each[pair].value, rel=0.02)
    highest = max(estimate.high for estimate in each.values())
    assert with_limit(trials, at_most=1.000001 * highest).verdict == "passes"
    assert with_limit(trials, at_most=0.999 * highest).verdict == "undecided"
    assert with_limit(trials, at_most=0.6 * each[pair].value).verdict == "fails"


def test_for_a_lower_limit_the_worst_is_the_lowest(tmp_path):
    """Only node 0's link is sound. Without it, both other words are lost in 0.5 × 0.4 of the inferences."""
    scenario = perfect(tmp_path, 3, channels=[{"kind": "erasure", "rate": [0, 0.5, 0.4]}], faults=[crash(worst=1)])
    trials = simulated(required(scenario, "availability", at_least=0.9))
    finding = find(trials)
    assert finding.verdict == "fails"
    assert finding.figures["native", "availability"].theory == pytest.approx(0.8)
    assert finding.figures["native", "unanswered"].theory == pytest.approx(0.2)
    assert with_limit(trials, at_least=0.79).verdict == "passes"


def test_several_crashes_are_chosen_together_among_the_nodes_that_are_on(tmp_path):
    gains = {"kind": "given", "values": [1, 1, 1, 1, 0]}
    scenario = required(sensors(tmp_path, combiners=["median"], gains=gains), "mse", at_most=1)
    flapping = {"label": "flapping", "mean_down_s": 0.01}
    up_s = {2: 0.01, 3: 0.002}

    def mse(*faults):
        return find(simulated(with_faults(scenario, *faults))).estimate("median", "mse").value

    each = [
        mse(crash(nodes=[dead]), crash(nodes=[other], mean_up_s=up_s[other], **flapping))
        for dead, other in product([0, 2], up_s)
    ]
    crashes = crash(worst=1, nodes=[4, 2, 0]), crash(worst=1, nodes=[3, 2], mean_up_s=[0.002, 0.01], **flapping)
    assert mse(*crashes) == max(each)
    (point,) = load(with_faults(scenario, *crashes)).points
    assert count_death_sets(point.scenario) == 6
    assert list(death_sets(point.scenario, live=[0, 3])) == [{"faults.crash": [0], "faults.flapping": [3]}]


def test_where_each_trial_has_its_own_model_each_takes_its_own_worst_node():
    scenario = required(trees(3, 400, trials=4, combiners=["median", "bem"]), "mse", combiner="bem", at_most=1)
    each = [simulated(with_faults(scenario, crash(nodes=[node]))).series(1, "mse").sums for node in range(3)]
    means = np.array([[sums.mean for sums in by_trial] for by_trial in each])
    assert len(set(means.argmax(axis=0))) > 1
    (judgement,) = find(simulated(with_faults(scenario, crash(worst=1)))).judgements
    assert judgement.estimate.value == pytest.approx(means.max(axis=0).mean())


def test_the_noise_of_choosing_in_each_trial_fails_no_good_design(tmp_path):
    """All nodes are alike, so that the worst of a short trial is the worst by chance."""
    scenario = perfect(tmp_path, 6, channels=[{"kind": "awgn", "variance": 2}], combiners=["median"])
    truth = find(simulated(with_faults(scenario, crash(nodes=[0])))).estimate("median", "error").value
    scenario["data"] |= {"train_fraction": 0.5, "evaluate_on": "test"}
    scenario = required(scenario | {"run": {"trials": 12, "inferences": 60}}, "error", at_most=1.02 * truth)
    (judgement,) = find(simulated(with_faults(scenario, crash(worst=1)))).judgements
    assert judgement.estimate.value > 1.2 * truth
    assert judgement.estimate.low < truth


def test_importance_sampling_judges_each_set(tmp_path):
    """With a sound node dead, one sign flip of node 0 ties the vote, which is wrong on half the rows."""
    faults = [{"kind": "bit_flip", "rate": [1e-7, 1e-13, 1e-13]}, crash(worst=1)]
    keys = {"format": {"kind": "fixed", "bits": 8, "fraction_bits": 5}, "combiners": ["majority"], "faults": faults}
    scenario = perfect(tmp_path, 3, **keys) | {"run": {"trials": 1, "inferences": 20_000, "sampling": "importance"}}
    (judgement,) = find(simulated(required(scenario, "mismatch", at_most=1e-9))).judgements
    assert judgement.verdict == "fails"
    assert judgement.estimate.value == pytest.approx(5e-8, rel=0.2)


def test_many_sets_are_ranked_by_the_closed_form(tmp_path):
    scenario = sensors(tmp_path, "classification", combiners=["lmmse", "unweighted"])
    scenario = required(scenario, "false_positive_rate", combiner="unweighted", at_most=0.9)
    scenario = with_faults(scenario, crash(worst=2), crash(worst=1, label="third"))
    every = simulated(scenario)
    leading = simulated(scenario | {"run": scenario["run"] | {"max_death_sets": 10}})
    assert len(every.trial_results[0].other_deaths.results) == 49
    assert len(leading.trial_results[0].other_deaths.results) <= 8
    assert find(leading).verdict == "passes"
    assert find(leading).judgements[0].estimate.value == find(every).judgements[0].estimate.value


def test_many_sets_without_a_closed_form_are_undecided_until_the_remedy_runs_them(tmp_path):
    scenario = required(sensors(tmp_path, combiners=["median"], faults=[crash(worst=2)]), "mse", at_most=100)
    trials = simulated(scenario | {"run": scenario["run"] | {"max_death_sets": 9}})
    judgement = with_limit(trials)
    assert judgement.verdict == "undecided"
    assert judgement.remedy.settings == ("run.max_death_sets=10",)
    assert with_limit(trials, at_most=0.1).verdict == "fails"
    assert find(simulated(scenario | {"run": scenario["run"] | {"max_death_sets": 10}})).verdict == "passes"


def test_the_advised_run_decides_for_all_sets(tmp_path):
    """Five equal nodes, of which four add up to 4 ± 2: the error is 0.0228."""
    scenario = perfect(tmp_path, 5, inferences=400, channels=[{"kind": "awgn", "variance": 1}], faults=[crash(worst=1)])
    for at_most, verdict in (0.03, "passes"), (0.016, "fails"):
        own = required(scenario, "error", at_most=at_most)
        (setting,) = with_limit(simulated(own)).remedy.settings
        key, value = setting.removeprefix("run.").split("=")
        assert find(simulated(own | {"run": own["run"] | {key: int(value)}})).verdict == verdict


def test_stored_trials_that_ran_one_set_pass_nothing(tmp_path):
    trials = simulated(required(sensors(tmp_path, faults=[crash(worst=1)]), "mse", at_most=100))
    trials.trial_results[0].other_deaths = None
    assert find(trials).verdict == "undecided"


def test_results_are_reused_only_if_the_same_sets_were_run(tmp_path):
    scenario = sensors(tmp_path, faults=[crash(worst=2)])

    def key(metric=None, most=300, **limit):
        own = required(scenario, metric, **limit) if metric else scenario
        return CacheKeys().of_point(load(own, {"run.max_death_sets": most}).points[0].scenario)

    assert key() != key("mse", at_most=1) == key("mae", at_least=2, most=10)
    assert key("mse", 9, at_most=1) == key("mse", 9, at_most=2)
    ranked = key("mse", 9, at_most=1), key("mae", 9, at_most=1), key("mse", 9, at_least=1), key("mse", at_most=1)
    assert len(set(ranked)) == 4


def test_the_results_and_the_report_give_each_requirement_its_own_set(tmp_path):
    """Without node 0, half the positives are missed. Without node 1, more decisions change, but none is missed."""
    labels = np.repeat([1, 1, -1, -1], [100, 100, 300, 500])
    words = np.repeat([[1, -0.2, -0.2], [1, 1, 1], [0.2, -1, 0.2], [-1, -1, -1]], [100, 100, 300, 500], axis=0)
    scenario = recorded(tmp_path, words, labels, "classification", 1000, faults=[crash(worst=1)])
    results = noisyvote.run(required(scenario, "false_negative_rate", at_most=0.1), out=tmp_path / "out", workers=1)
    assert figure(results, "false_negative_rate").value == results.requirements.value[0] == 0.5
    assert figure(results, "error").value == 0.3
    assert "worst for each requirement" in results.report.read_text(encoding="utf-8")


def test_no_warning_of_a_better_search_stands_beside_a_pass(tmp_path):
    keys = {"channels": [{"kind": "awgn", "variance": 0.01}], "combiners": ["median"], "faults": [crash(worst=1)]}
    results = noisyvote.run(required(perfect(tmp_path, 3, inferences=1000, **keys), "error", at_most=0.1), workers=1)
    assert results.passed
    assert not any("worst found" in text for text in results.warnings)


def test_a_recorded_device_is_refused():
    keys = {"memory": {"bits": 16}, "devices": [{"kind": "qemu", "on_mismatch": "record"}]}
    with pytest.raises(ScenarioError, match=r"faults.crash.worst.*cannot be repeated"):
        load(required(trees(faults=[crash(worst=1)], **keys), "mse", at_most=1))
