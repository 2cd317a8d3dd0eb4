"""A verdict is the sum of its entries: what is not covered is undecided, and what cannot fail passes."""

import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import beta

import noisyvote
from noisyvote.analysis.intervals import clopper_pearson
from noisyvote.analysis.verdicts.entries import SAMPLING, Entry, UncertaintyBudget
from noisyvote.analysis.verdicts.requirements import Judgement, among
from noisyvote.scenario.loading.study import parse_overrides
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.wording import Message
from noisyvote_hw.faults.stuck_at import StuckAt
from noisyvote_hw.signal import Exposure, Reach
from support.scenarios import perfect, recorded, trees
from support.verdicts import analyse, judge

BYTE = {"kind": "fixed", "bits": 8, "fraction_bits": 5}
TEN_YEARS = 3.156e8


def only(scenario, metric, run=(), **limit):
    (judgement,) = judge(scenario | {"run": scenario["run"] | dict(run), "requirements": [{"metric": metric, **limit}]})
    return judgement


def margins(judgement):
    return {entry.source: entry.above for entry in judgement.budget.entries}


def test_a_source_without_an_entry_makes_the_verdict_undecided(tmp_path):
    finding = analyse(perfect(tmp_path, 3, inferences=80, channels=[{"kind": "erasure", "rate": 0.1}]))
    requirement = Requirement(metric="error", at_most=0.5)
    sources = ["sampling", "rows", "trainings", "channels.erasure", "age"]
    entries = [Entry(source, Message.of("basis.steady")) for source in sources]
    for left_out in [None, *entries]:
        budget = UncertaintyBudget.of(finding.plan, 0.1, [entry for entry in entries if entry is not left_out])
        assert Judgement(requirement, "native", budget).verdict == ("undecided" if left_out else "passes")


@pytest.mark.parametrize("combiner", ["majority", "median"])
@pytest.mark.parametrize(("struck", "verdict"), [(2, "passes"), (3, "undecided")])
def test_faults_on_a_minority_of_voters_turn_no_vote(combiner, struck, verdict, tmp_path):
    faults = [{"kind": "bit_flip", "rate": 1e-3, "nodes": list(range(struck))}]
    scenario = perfect(tmp_path, 5, inferences=80, format=BYTE, faults=faults, combiners=[combiner])
    assert only(scenario, "silent", at_most=1e-15, over="rows").verdict == verdict


@pytest.mark.parametrize("combiner", ["unweighted", "majority", "median", "trimmed_mean"])
def test_the_ceiling_holds_the_worst_of_every_pattern_of_crashes(combiner, tmp_path):
    """Three of five nodes can crash. A row counts if any of the eight patterns, each run for good, makes it wrong."""
    rng = np.random.default_rng(0)
    labels = rng.choice([-1, 1], 200)
    outputs = labels[:, None] + 0.7 * rng.normal(size=(200, 5))
    scenario = recorded(tmp_path, outputs, labels, "classification", 200, combiners=[combiner])
    can_be_wrong = np.zeros(200, bool)
    for pattern in product([False, True], repeat=3):
        faults = [{"kind": "crash", "nodes": np.flatnonzero(pattern).tolist()}] if any(pattern) else []
        table = noisyvote.run(scenario | {"faults": faults}, workers=1).predictions()
        can_be_wrong |= (table.prediction != table.target).to_numpy()
    crash = {"kind": "crash", "nodes": [0, 1, 2], "mean_up_s": 1e9}
    judgement = only(scenario | {"faults": [crash]}, "error", at_most=0.9, over="rows")
    assert judgement.verdict == "passes"
    assert 0 < can_be_wrong.mean() <= judgement.estimate.high < 0.5


def test_a_kind_that_misstates_its_reach_is_a_bug(tmp_path, monkeypatch):
    monkeypatch.setattr(StuckAt, "exposure", lambda *_: Exposure(0, 1, Reach(0.1)))
    scenario = perfect(tmp_path, 1, inferences=80, faults=[{"kind": "stuck_at", "value": 1}])
    with pytest.raises(AssertionError, match="misstates its reach"):
        only(scenario, "error", at_most=0.1, over="rows")


def test_a_combiner_in_fixed_point_is_not_taken_to_decide_exactly():
    scenario = {"data": {"name": "breast_cancer"}, "ensemble": {"kind": "real_adaboost", "size": 30}}
    scenario |= {"combiners": [{"kind": "native", "fixed_point": {"input_bits": 4}}]}
    judgement = only(scenario | {"run": {"trials": 5, "inferences": 200}}, "mismatch", at_most=1e-9)
    assert judgement.estimate.high > judgement.estimate.value > 0.001


def test_a_drift_counts_at_its_reach_even_where_no_trial_met_it(tmp_path):
    """It acts for the last 2% of the mission and reaches 60, so the MSE is 0.02 × 60² / 3 = 24."""
    targets = np.linspace(-1, 1, 40)
    scenario = recorded(tmp_path, targets[:, None], targets, "regression", 40, trials=5)
    drift = {"kind": "drift", "offset_per_s": 1e-5, "onset_s": 2.94e8}
    judgement = only(scenario | {"faults": [drift]}, "mse", {"mission_s": 3e8}, at_most=1, over="rows")
    assert judgement.estimate.value == 0
    assert judgement.estimate.high == pytest.approx(0.02 * 60**2, rel=0.05)


def test_a_drift_too_small_to_matter_passes_within_a_mission_only(tmp_path):
    scenario = perfect(tmp_path, 5, inferences=80, faults=[{"kind": "drift", "offset_per_s": 1e-12}])
    assert only(scenario, "mismatch", {"mission_s": TEN_YEARS}, at_most=0, over="rows").verdict == "passes"
    assert only(scenario, "availability", at_least=1).verdict == "passes"
    for_ever = only(scenario, "mismatch", at_most=0.5, over="rows")
    assert math.isinf(margins(for_ever)["age"])
    assert "run.mission_s" in str(for_ever.reason)


def test_a_declared_site_spoils_its_share_of_the_mission(tmp_path):
    """At 1,000 FIT, the mean chance of a fault over ten years is 1e-6 × 87,667 h / 2."""
    scenario = perfect(tmp_path, 3, inferences=80, sites=[{"kind": "declared", "label": "clock", "fit": 1000}])
    scenario["requirements"] = [{"metric": "error", "at_most": 0.01, "over": "rows"}]
    (judged,) = noisyvote.run(scenario, overrides={"run.mission_s": TEN_YEARS}, workers=1).requirements.itertuples()
    assert (judged.verdict, judged.high) == ("undecided", pytest.approx(0.04383, rel=1e-3))
    assert "run.mission_s" in noisyvote.run(scenario, workers=1).requirements.reason[0]


def test_a_capture_is_a_sample_of_its_link(tmp_path):
    np.savetxt(tmp_path / "capture.csv", np.random.default_rng(0).normal(0, 0.1, 200), header="error", comments="")
    channels = [{"kind": "measured", "file": str(tmp_path / "capture.csv"), "order": "resample"}]
    judgement = only(perfect(tmp_path, 1, channels=channels), "unanswered", at_most=1e-3)
    assert beta.ppf(0.975, 1, 200) <= judgement.estimate.high < 2 * beta.ppf(0.975, 1, 200)
    assert "longer capture" in str(judgement.reason)


def test_an_upset_that_is_all_but_impossible_is_not_blamed():
    scenario = trees(trials=5, memory={"scrub_every_s": 1}, faults=[{"kind": "upset", "fit_per_mbit": 500}])
    value = only(scenario, "mse", at_most=1e9).estimate.value
    reason = str(only(scenario, "mse", at_most=1.05 * value).reason)
    assert "rows" in reason
    assert "upset" not in reason


@pytest.mark.parametrize("seed", range(3))
def test_the_advised_run_decides_five_nodes_that_are_often_down(seed, tmp_path):
    """Each is down 30% of the time, so 0.3⁵ = 0.0024 of the inferences go unanswered, an eighth of the limit."""
    crash = {"kind": "crash", "mean_up_s": 70, "mean_down_s": 30}
    scenario = perfect(tmp_path, 5, inferences=80, trials=20, faults=[crash], seed=seed)
    scenario["requirements"] = [{"metric": "unanswered", "at_most": 8 * 0.3**5}]
    (first,) = noisyvote.run(scenario, workers=1).requirements.itertuples()
    assert first.verdict == "undecided"
    assert noisyvote.run(scenario, overrides=parse_overrides(first.remedy.split()), workers=1).passed


@pytest.mark.parametrize(("side", "luckiest_of"), [("at_most", np.min), ("at_least", np.max)])
def test_the_cheapest_of_thirty_bad_designs_is_named_in_at_most_one_sweep_of_twenty(side, luckiest_of):
    """Each design's true rate is its limit. Judged alone, one of the thirty passes in over a third of the sweeps."""
    requirement, basis = Requirement(metric="error", **{side: 0.01}), Message.of("basis.steady")

    def judgement(errors):
        value, low, high = clopper_pearson(errors / 5000, 5000)
        entry = Entry(SAMPLING, basis, high - value, value - low, is_statistical=True)
        return Judgement(requirement, "native", UncertaintyBudget(value, (entry,)))

    sweeps = np.random.default_rng(0).binomial(5000, 0.01, (1000, 30))
    luckiest = [judgement(errors) for errors in luckiest_of(sweeps, axis=1)]
    assert np.mean([each.verdict == "passes" for each in luckiest]) > 1 / 3
    assert np.mean([among(each, 30, trials=1).verdict == "passes" for each in luckiest]) <= 1 / 20


def test_the_table_of_uncertainty_adds_up_to_each_verdict(tmp_path):
    faults = [{"kind": "crash", "mean_up_s": 5, "mean_down_s": 1}]
    scenario = perfect(tmp_path, 2, inferences=800, trials=6, faults=faults, format=BYTE)
    scenario |= {"requirements": [{"metric": "error", "at_most": 0.5, "over": "rows"}]}
    results = noisyvote.run(scenario | {"sweep": {"format.bits": [7, 8, 9]}}, workers=1)
    for bits, entries in results.uncertainty.groupby("format.bits"):
        (judged,) = results.requirements[results.requirements["format.bits"] == bits].itertuples()
        margin = math.hypot(*entries.above[entries.is_statistical]) + entries.above[~entries.is_statistical].sum()
        assert min(judged.value + margin, 1) == pytest.approx(judged.high)
        assert {"faults.crash", "cheapest_design"} <= set(entries.source)


def test_removing_a_fault_raises_no_upper_limit(tmp_path):
    faults = [
        {"kind": "crash", "mean_up_s": 1e4, "mean_down_s": 10},
        {"kind": "bit_flip", "rate": 1e-4},
        {"kind": "stuck_at", "nodes": [0], "value": 0.5},
    ]
    scenario = perfect(tmp_path, 3, inferences=800, trials=3, format=BYTE)
    for metric in ("error", "unanswered", "silent"):
        whole = only(scenario | {"faults": faults}, metric, at_most=1, over="rows").estimate.high
        for fault in faults:
            fewer = scenario | {"faults": [other for other in faults if other is not fault]}
            assert only(fewer, metric, at_most=1, over="rows").estimate.high <= whole
