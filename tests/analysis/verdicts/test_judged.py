"""What a verdict allows for, and what an undecided one advises."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, norm

import noisyvote
from support.commands import command
from support.scenarios import perfect, recorded, stumps, trees
from support.verdicts import analyse, judge


def only(scenario, metric, **limit):
    (judgement,) = judge(scenario | {"requirements": [{"metric": metric, **limit}]})
    return judgement


def labelled(folder, rows, wrong=0, **keys):
    labels = np.resize([1.0, -1.0], rows)
    outputs = np.where(np.arange(rows) < wrong, -labels, labels)
    return recorded(folder, outputs[:, None], labels, "classification", **keys)


@pytest.mark.parametrize("wrong", [0, 3, 40])
def test_rows_without_noise_are_binomial_draws(wrong, tmp_path):
    _, low, high = only(labelled(tmp_path, 114, wrong, inferences=10**6), "error", at_most=0.5).estimate
    assert high == pytest.approx(beta.ppf(0.975, wrong + 1, 114 - wrong), rel=1e-3)
    assert low == pytest.approx(beta.ppf(0.025, wrong, 115 - wrong) if wrong else 0, rel=1e-2)


def test_the_rows_that_are_asked_for_are_enough(tmp_path):
    reason = str(only(labelled(tmp_path, 114), "error", at_most=1e-3).reason)
    rows = int(re.search(r"more rows would decide it: about ([\d,]+) rows", reason)[1].replace(",", ""))
    assert only(labelled(tmp_path, rows, wrong=rows // 5000), "error", at_most=1e-3).verdict == "passes"
    assert only(labelled(tmp_path, rows // 6), "error", at_most=1e-3).verdict == "undecided"


@pytest.mark.parametrize("subjects", [5, 1000])
def test_the_advice_on_rows_says_when_they_count_for_less(subjects, tmp_path):
    labels = np.resize([1, -1], 1000)
    table = pd.DataFrame({"node": labels, "who": np.arange(1000) % subjects, "y": labels})
    table.to_csv(tmp_path / "who.csv", index=False)
    data = {"file": str(tmp_path / "who.csv"), "target": "y", "task": "classification", "group": "who"}
    reason = str(only(perfect(tmp_path, 1, inferences=1000) | {"data": data}, "error", at_most=1e-3).reason)
    assert ("amounts to 1 independent row from" in reason) == (subjects == 5)
    assert ("bring more subjects" in reason) == (subjects == 5)


def test_splits_of_one_table_add_no_rows(tmp_path):
    scenario = labelled(tmp_path, 200, inferences=40, trials=300)
    scenario["data"] |= {"train_fraction": 0.8, "evaluate_on": "test"}
    assert only(scenario, "error", at_most=1).estimate.high > 1 - 0.025 ** (1 / 200)


def test_rows_of_one_subject_count_as_one(tmp_path):
    (file := tmp_path / "t.csv").write_text(
        "x,who,y\n" + "".join(f"{(-1) ** i},s{i % 10},{(-1) ** i}\n" for i in range(1000))
    )
    scenario = labelled(tmp_path, 2)
    scenario["data"] |= {"file": str(file), "group": "who"}
    assert only(scenario, "error", at_most=1).estimate.high == pytest.approx(1 - 0.025**0.1, rel=1e-3)


def test_a_model_is_not_passed_on_its_own_training_rows():
    assert "held-out rows" in str(only(stumps(60), "error", at_most=0.02).reason)
    assert only(stumps(60), "error", at_most=0.02, over="rows").verdict == "passes"


def test_weights_are_not_passed_on_the_rows_that_they_memorised(tmp_path):
    """Forty columns of noise fit 45 targets well, and new ones not at all."""
    rng = np.random.default_rng(0)
    scenario = recorded(tmp_path, rng.normal(size=(45, 40)), rng.normal(size=45), "regression", 450, combiners=["lr"])
    judgement = only(scenario, "mse", at_most=1)
    assert judgement.estimate.value < 0.3
    assert judgement.verdict == "undecided"


@pytest.mark.parametrize("metric", ["silent", "mismatch"])
def test_a_fault_harms_no_more_than_it_strikes(metric, tmp_path):
    scenario = perfect(tmp_path, 3, faults=[{"kind": "crash", "mean_up_s": 1e9, "mean_down_s": 1}])
    judgement = only(scenario, metric, at_most=1e-8)
    assert (judgement.verdict, judgement.estimate.high) == ("passes", pytest.approx(3e-9))


def test_upsets_at_a_field_rate_do_not_block_a_pass():
    scenario = trees(trials=10, memory={"scrub_every_s": 1}, faults=[{"kind": "upset", "fit_per_mbit": 500}])
    requirements = [{"metric": "mse", "at_most": 7000}, {"metric": "availability", "at_least": 0.999}]
    assert [judgement.verdict for judgement in judge(scenario | {"requirements": requirements})] == ["passes"] * 2


def test_no_verdict_contradicts_a_closed_form(tmp_path):
    """Seeds at which the measured interval misses the truth, on either side, must not be decided by it."""
    scenario, truth = perfect(tmp_path, 1, inferences=400, channels=[{"kind": "awgn", "variance": 1}]), norm.sf(1)
    requirements = [{"metric": "error", "at_most": truth * factor, "over": "rows"} for factor in (0.999, 1.001)]
    findings = [analyse(scenario | {"seed": seed, "requirements": requirements}) for seed in range(80)]
    assert any(not low < truth < high for _, low, high in (found.estimate("native", "error") for found in findings))
    assert all(found.judgements[0].verdict != "passes" and found.judgements[1].verdict != "fails" for found in findings)


FADED = [{"kind": "awgn", "variance": 1}, {"kind": "fading"}]


@pytest.mark.parametrize(
    ("combiner", "channels", "verdict"),
    [
        ("bem", FADED, "fails"),
        ("median", FADED, "passes"),
        ("median", [*FADED, {"kind": "erasure", "rate": 0.1}], "undecided"),
        ("bem", [FADED[0], {"kind": "fading", "outage_db": -20}], "passes"),
        ("bem", [{"kind": "awgn", "variance": 1, "nodes": [0]}, {"kind": "fading", "nodes": [1]}], "passes"),
    ],
)
def test_a_mean_that_does_not_exist_has_no_upper_limit(combiner, channels, verdict):
    requirements = [{"metric": "mse", "at_most": 1e5}, {"metric": "mae", "at_most": 1e3}]
    finding = analyse(trees(trials=5, channels=channels, combiners=[combiner], requirements=requirements))
    squared, absolute = finding.judgements
    assert (squared.verdict, absolute.verdict) == (verdict, "passes")
    assert (
        math.isinf(finding.estimate(combiner, "mse").high)
        == ("outage_db" in str(squared.reason))
        == (verdict != "passes")
    )


@pytest.mark.parametrize(
    ("deadline_s", "metric", "verdict"), [(None, "latency_p50_s", "fails"), (1, "unanswered", "undecided")]
)
def test_an_overloaded_queue_passes_nothing_that_it_will_spoil(deadline_s, metric, verdict, tmp_path):
    timing = {"compute": {"kind": "constant", "mean_s": 1.001e-3}, "deadline_s": deadline_s}
    judgement = only(perfect(tmp_path, 1, trials=30, inferences=800, timing=timing), metric, at_most=0.5)
    assert (judgement.verdict, "grows without end" in str(judgement.reason)) == (verdict, True)


def test_faults_that_the_guard_misses_count_against_its_delay():
    faults = [
        {"kind": "stuck_at", "nodes": [0], "value": 2000},
        {"kind": "drift", "nodes": [1], "offset_per_s": 1e-3},
    ]
    scenario = trees(8, 2000, 3, faults=faults, combiners=["guarded"])
    finding = analyse(scenario | {"requirements": [{"metric": "detection_delay", "at_most": 1000}]})
    assert finding.estimate("guarded", "faults_missed").value == 0.5
    assert "never found" in str(finding.judgements[0].reason)


def test_each_class_has_its_own_error_and_closed_form(tmp_path):
    labels = np.where(np.arange(10) < 2, 1, -1)
    scenario = recorded(
        tmp_path, labels[:, None] - 0.5, labels, "classification", channels=[{"kind": "awgn", "variance": 1}]
    )
    finding, missed, alarms = analyse(scenario), norm.sf(0.5), norm.sf(1.5)
    for metric, truth in {
        "false_negative_rate": missed,
        "false_positive_rate": alarms,
        "balanced_error": (missed + alarms) / 2,
    }.items():
        figure = finding.figures["native", metric]
        assert figure.theory == pytest.approx(truth)
        assert figure.estimate.value == pytest.approx(truth, abs=figure.estimate.high - figure.estimate.low)
    assert finding.trivial_error == 0.2


def test_bounds_hold_on_the_simulated_rows_for_their_own_combiners():
    scenario = stumps(60, 20_000, 3, data={"name": "breast_cancer"}, channels=[{"kind": "awgn", "snr_db": 10}])
    finding = analyse(scenario | {"combiners": ["unweighted", "reweighted", "median"]})
    tested = {(test.combiner, test.metric): test.verdict(20) for test in finding.tests if "bound" in test.metric}
    expected = [("unweighted", f"bound_{name}") for name in ("lower", "upper", "chernoff")] + [
        ("reweighted", "bound_lower")
    ]
    assert tested == dict.fromkeys(expected, "agrees")
    assert finding.figures["unweighted", "bound_upper"].theory == pytest.approx(
        finding.figures["unweighted", "mismatch"].theory
    )
    assert finding.figures["", "bound_upper"].theory < finding.estimate("unweighted", "mismatch").value / 10


def test_a_requirement_that_was_not_judged_is_not_met():
    scenario = trees(2, memory={"bits": 4, "scrub_every_s": 1}, faults=[{"kind": "upset", "fit_per_mbit": 1}])
    results = noisyvote.inject(scenario | {"requirements": [{"metric": "mse", "at_most": 1e9}]}, workers=1)
    assert not results.passed
    assert results.requirements[["verdict", "reason"]].values.tolist() == [
        ["undecided", "it was not judged; use `noisyvote run`"]
    ]


def test_the_summary_names_the_largest_term_however_uncertain(tmp_path):
    scenario = trees(trials=5, format={"kind": "float", "exponent_bits": 8, "mantissa_bits": 7}, channels=[FADED[0]])
    results = noisyvote.run(scenario | {"faults": [{"kind": "bit_flip", "rate": 2e-5}]}, workers=1)
    assert any("largest addition" in sentence and "bit_flip" in sentence for sentence in results.summary)


@pytest.mark.parametrize(("combiner", "subject"), [("bem", "bem"), ("gem", "gem, as fitted for this design,")])
def test_the_summary_says_when_the_error_on_perfect_hardware_depends_on_the_design(combiner, subject):
    results = noisyvote.run(trees(combiners=[combiner], channels=[{"kind": "awgn", "variance": 1000}]), workers=1)
    assert any(f"of {subject} would be" in sentence for sentence in results.summary)


def test_run_gives_every_caution_that_check_gives(tmp_path):
    (tmp_path / "t.csv").write_text("A title\n\na,y\n" + "1,1\n,0\n2,0\n" * 20)
    (file := tmp_path / "s.yaml").write_text(
        "data: {file: t.csv, target: y, task: regression}\nensemble: recorded\ncombiners: [bem]\n"
        "faults: [{kind: crash, onset_s: 99}]\ntiming: {compute: {kind: constant, mean_s: 1}}\n"
        "run: {trials: 2, inferences: 50}\n"
    )
    cautions = [line for line in command("check", file).out.splitlines() if line.startswith("Warning")]
    said = command("run", file, "--out", tmp_path / "out").out
    assert len(cautions) == 4
    assert all(caution in said for caution in cautions)
    assert "20 of the table's 60 rows lack a value" in said
