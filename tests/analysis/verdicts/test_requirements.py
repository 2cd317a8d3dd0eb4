"""Requirements, and agreement with theory."""

from types import SimpleNamespace

import pytest

import noisyvote
from noisyvote.analysis.estimates import agreement
from noisyvote.analysis.verdicts.entries import SAMPLING, Entry, UncertaintyBudget
from noisyvote.analysis.verdicts.requirements import Judgement, allowing_for_dead_boards
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.wording import Message
from noisyvote_hw.channels.awgn import Awgn
from support.scenarios import perfect, recorded

Q1 = 0.158655


def judged(tmp_path, snr_db, requirement, **keys):
    requirement = requirement | {"over": "rows"}
    scenario = perfect(tmp_path, 1, channels=[{"kind": "awgn", "snr_db": snr_db}], requirements=[requirement], **keys)
    results = noisyvote.run(scenario)
    (row,) = results.requirements.itertuples()
    assert results.passed == (row.verdict == "passes")
    return row


@pytest.mark.parametrize(
    ("snr_db", "requirement", "verdict"),
    [
        (0, {"metric": "error", "at_most": 0.17}, "passes"),
        (0, {"metric": "error", "at_most": 0.15}, "fails"),
        (0, {"metric": "error", "at_most": Q1}, "undecided"),
        (0, {"metric": "error", "at_least": 0.17}, "fails"),
        (40, {"metric": "error", "at_most": 1e-9}, "undecided"),
        (40, {"metric": "availability", "at_least": 1}, "passes"),  # noise loses no word
        (40, {"metric": "silent", "at_most": 1e-3}, "passes"),
    ],
)
def test_a_requirement_goes_by_its_interval(tmp_path, snr_db, requirement, verdict):
    assert judged(tmp_path, snr_db, requirement).verdict == verdict


def test_the_further_running_that_is_asked_for_is_enough_and_not_far_more(tmp_path):
    requirement = {"metric": "error", "at_most": 1e-4}
    row = judged(tmp_path, 40, requirement, inferences=1000)
    trials = int(1 + row.more_trials)
    assert row.remedy == f"run.trials={trials}"
    assert judged(tmp_path, 40, requirement, inferences=1000, trials=trials).verdict == "passes"
    assert judged(tmp_path, 40, requirement, inferences=1000, trials=trials // 3).verdict == "undecided"


def test_every_point_of_a_sweep_must_pass(tmp_path):
    scenario = perfect(tmp_path, 1, channels=["awgn"], sweep={"channels.awgn.snr_db": [0, 6]})
    results = noisyvote.run(scenario | {"requirements": [{"metric": "error", "at_most": 0.1, "over": "rows"}]})
    assert list(results.requirements.verdict) == ["fails", "passes"]
    assert not results.passed


def test_the_verdict_allows_for_the_number_of_comparisons():
    test = agreement.AgreementTest("bem", "mse", 1e-3)
    assert (test.verdict(1), test.verdict(100)) == ("disagrees", "agrees")


def test_rare_large_errors_are_no_disagreement(tmp_path):
    """Most of the MSE comes from flips of the top bit, which most of these runs never see."""
    scenario = recorded(tmp_path, [[1.0], [2.0]], [1, 2], "regression", 2000, sweep={"seed": range(40)})
    scenario |= {
        "format": {"kind": "fixed", "bits": 16, "fraction_bits": 4},
        "faults": [{"kind": "bit_flip", "rate": 1e-4}],
    }
    table = noisyvote.run(scenario).theory
    assert set(table[table.metric == "mse"].verdict) == {"agrees"}
    assert set(table[table.metric == "mae"].verdict) == {"assumptions not met"}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_noise_that_is_five_percent_off_is_caught(tmp_path, monkeypatch, task):
    scenario = recorded(tmp_path, [[1], [-1]], [1, -1], task, 200_000, channels=[{"kind": "awgn", "variance": 1}])
    assert set(noisyvote.run(scenario, workers=1).theory.verdict) == {"agrees"}
    stage = Awgn.stage
    monkeypatch.setattr(Awgn, "stage", lambda self, site: stage(self.model_copy(update={"variance": 1.05}), site))
    results = noisyvote.run(scenario, workers=1)
    assert set(results.theory[~results.theory.metric.str.startswith("bound")].verdict) == {"disagrees"}
    assert "disagrees with theory" in results.summary[-1]


@pytest.mark.parametrize(
    ("metric", "limit", "when_run_again"),
    [
        ("unanswered", {"at_most": 0.9}, "undecided"),
        ("availability", {"at_least": 0.1}, "undecided"),
        ("detected", {"at_most": 0.9}, "undecided"),
        ("masked", {"at_least": 0.1}, "undecided"),
        ("silent", {"at_most": 0.9}, "passes"),
    ],
)
def test_the_trials_that_a_board_survived_show_no_pass_on_lost_words(metric, limit, when_run_again):
    budget = UncertaintyBudget(0.5, (Entry(SAMPLING, Message.of("basis.not_assessed"), 0.1, 0.1),))
    passing = Judgement(Requirement(metric=metric, **limit), "native", budget, is_complement="at_least" in limit)
    boards = [SimpleNamespace(label="board", fatal_trials=[2])]
    assert allowing_for_dead_boards(passing, boards, is_finished=False).verdict == "undecided"
    assert allowing_for_dead_boards(passing, boards, is_finished=True).verdict == when_run_again
