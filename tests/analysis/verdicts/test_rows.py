"""What a verdict allows for where the evaluation rows are not simply a sample of new ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import noisyvote
from noisyvote.analysis.intervals import bounded_mean
from noisyvote.analysis.verdicts.rows import unseen_multiple
from support.scenarios import recorded
from support.verdicts import judge

WHOLE = {"train_fraction": 1, "evaluate_on": "train"}


def on(frame, task="classification", **data):
    data = {"table": frame, "target": "y", "task": task, **data}
    return {"data": data, "ensemble": "recorded", "combiners": ["native"], "run": {"trials": 1, "inferences": 2000}}


def only(scenario, metric, **limit):
    (judgement,) = judge(scenario | {"requirements": [{"metric": metric, **(limit or {"at_most": 1})}]})
    return judgement


def readings(rows, seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    labels = rng.choice([-1, 1], rows)
    return pd.DataFrame(labels[:, None] + noise * rng.normal(size=(rows, 3))).add_prefix("x").assign(y=labels)


def bases(judgement):
    return " ".join(str(entry.basis) for entry in judgement.budget.entries)


def test_unequal_subjects_count_by_their_sizes_in_each_class():
    """The 300 positives are of subjects with 100 and 200 rows. Each of 700 negatives is a subject."""
    labels = np.repeat([1, -1], [300, 700])
    frame = pd.DataFrame({"x": labels, "y": labels, "who": np.r_[[0] * 100, [1] * 200, 2:702]})
    counts = {"error": 1000**2 / 50_700, "false_negative_rate": 1.8, "false_positive_rate": 700}
    for metric, count in counts.items():
        high = only(on(frame, group="who", **WHOLE), metric).estimate.high
        assert high == pytest.approx(1 - 0.025 ** (1 / count), rel=0.01)


def test_copies_count_once_where_nothing_is_trained():
    frame = pd.concat([readings(50)] * 20).sample(frac=1, random_state=0)
    assert only(on(frame, **WHOLE), "error").estimate.high == pytest.approx(1 - 0.025 ** (1 / 50), rel=0.01)
    told = only(on(frame, independent=True, **WHOLE), "error")
    assert told.estimate.high == pytest.approx(1 - 0.025 ** (1 / 1000), rel=0.01)
    assert "assuming that the rows are independent" in bases(told)


@pytest.mark.parametrize("shared", [0, 100, 400])
def test_rows_in_both_files_are_not_new(shared, tmp_path):
    training = readings(500)
    pd.concat([training[:shared], readings(400 - shared, 1)]).to_csv(file := tmp_path / "test.csv", index=False)
    high = only(on(training, test_file=file), "error").estimate.high
    assert high == pytest.approx(1 - 0.025 ** (1 / (400 - shared)) if shared < 400 else 1, rel=0.01)


def test_a_test_file_goes_through_a_run_an_injection_and_an_export(tmp_path):
    readings(150, 1).to_csv(file := tmp_path / "test.csv", index=False)
    scenario = on(readings(100), test_file=str(file)) | {"ensemble": {"kind": "bagging", "size": 2, "max_depth": 1}}
    scenario |= {"memory": {"bits": 8, "scrub_every_s": 1}, "faults": [{"kind": "upset", "fit_per_mbit": 100}]}
    results = noisyvote.run(scenario, out=tmp_path / "out", workers=1)
    assert results.predictions().row.tolist() == list(range(100, 250))
    stored = (tmp_path / "out" / "run.json").read_text()
    assert "test.csv" in stored
    assert str(tmp_path) not in stored
    assert len(noisyvote.inject(scenario, workers=1).fit)
    noisyvote.export(scenario, out=tmp_path / "built")
    assert not any(str(tmp_path).encode() in each.read_bytes() for each in (tmp_path / "built").glob("*.*"))


def test_rows_that_were_dropped_unasked_are_unanswered():
    frame = readings(1000)
    frame.loc[np.flatnonzero(frame.y > 0)[:100], "x0"] = np.nan
    unasked = only(on(frame, **WHOLE), "availability", at_least=0.99)
    assert unasked.verdict == "undecided"
    assert 0.87 < unasked.estimate.low < 0.9
    assert "data.gaps" in str(unasked.reason)
    assert only(on(frame, **WHOLE), "false_negative_rate").estimate.high > 100 / (frame.y > 0).sum()
    assert only(on(frame, **WHOLE), "false_positive_rate", at_most=0.02).verdict == "passes"
    assert only(on(frame, **WHOLE), "availability", at_least=0.99, over="rows").verdict == "passes"
    asked = only(on(frame, gaps="drop", **WHOLE), "availability", at_least=0.99)
    assert asked.verdict == "passes"
    assert "no new row lacks a feature" in bases(asked)


def test_dropped_rows_cost_a_regressor_what_predicting_the_mean_does():
    targets = np.random.default_rng(0).normal(size=1000)
    frame = pd.DataFrame({"x": np.where(abs(targets) > 2, np.nan, targets), "y": targets})
    assert only(on(frame, "regression", **WHOLE), "mse").estimate.high > np.mean(targets**2 * (abs(targets) > 2))


@pytest.mark.parametrize(("seed", "verdict"), [(0, "undecided"), (1, "passes")], ids=["seen", "new"])
def test_an_imported_model_is_not_passed_on_rows_that_it_has_seen(seed, verdict):
    training = readings(600, noise=1)
    model = RandomForestClassifier(20, random_state=0).fit(training.drop(columns="y"), training.y)
    scenario = on(readings(600, seed, noise=1), **WHOLE) | {"ensemble": {"kind": "imported", "model": model}}
    judgement = only(scenario, "error", at_most=0.2)
    assert judgement.verdict == verdict
    assert "trained on the evaluation rows" in bases(judgement)


RESIDUALS = {
    "gaussian": (lambda rng, size: rng.normal(size=size), 1),
    "t5": (lambda rng, size: rng.standard_t(5, size), 5 / 3),
    "t3": (lambda rng, size: rng.standard_t(3, size), 3),
    "lognormal": (lambda rng, size: rng.lognormal(size=size) - np.e**0.5, np.e * (np.e - 1)),
}


def upper_limit(errors):
    rows, mse, fourth = len(errors), np.mean(errors**2), np.mean(errors**4)
    return bounded_mean(mse, fourth, rows, np.max(errors**2) * unseen_multiple(rows, fourth / mse**2)).high


@pytest.mark.parametrize("rows", [100, 300, 2000])
@pytest.mark.parametrize("name", RESIDUALS)
def test_a_limit_a_tenth_below_the_true_mse_seldom_passes(name, rows):
    """The bound is one in 40, and three standard errors of these 600 samples."""
    draw, truth = RESIDUALS[name]
    limits = np.array([upper_limit(errors) for errors in draw(np.random.default_rng(0), (600, rows))])
    assert np.mean(limits <= 0.9 * truth) <= 0.025 + 3 * (0.025 / 600) ** 0.5
    if name == "gaussian":
        assert np.median(limits) < 1 + 2 * 1.96 * (2 / rows) ** 0.5


def test_a_verdict_allows_for_the_tail_that_shows(tmp_path):
    rng = np.random.default_rng(0)
    targets, errors = rng.normal(size=200), rng.standard_t(3, 200)
    scenario = recorded(tmp_path, (targets + errors)[:, None], targets, "regression", 200)
    assert only(scenario, "mse").estimate.high == pytest.approx(upper_limit(errors), rel=0.02)


def test_a_word_that_can_wrap_may_err_by_its_whole_span(tmp_path):
    """One target in 330 lies beyond ±4 and errs by 8, so the true MSE is 0.195. None of these 300 does."""
    targets = np.random.default_rng(0).normal(0, 1.35, 400)
    targets = targets[abs(targets) < 3.5][:300]
    word = {"kind": "fixed", "bits": 8, "fraction_bits": 5, "overflow": "wrap"}
    judgement = only(recorded(tmp_path, targets[:, None], targets, "regression", 300, format=word), "mse", at_most=0.04)
    assert judgement.estimate.value < 0.001
    assert judgement.estimate.high > 0.195


@pytest.mark.parametrize("rows", [1e12, 1e15, 1e18])
def test_the_margins_of_very_many_rows_are_the_normal_ones(rows):
    """The forecast of a remedy asks for so many."""
    value, low, high = bounded_mean(0.3, 0.3**2 + 0.01**2, rows, 1)
    assert (value - low, high - value) == pytest.approx([1.96 * 0.01 / rows**0.5] * 2, rel=0.001, abs=0)
