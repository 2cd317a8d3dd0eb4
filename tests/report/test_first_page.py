"""What the first page and the summary say of a design that is judged on FIT."""

import pytest

import noisyvote
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.first_page import FirstPage
from noisyvote.report.focus import detailed_point
from noisyvote.report.topics.protection import smaller_elsewhere
from noisyvote.store.folder import ResultsFolder
from support.scenarios import stumps

ERROR = {"metric": "error", "at_most": 0.5}
SILENT = {"metric": "fit_silent", "at_most": 1}
BOARD = {"kind": "declared", "label": "board", "covers": ["supply"], "fit": 0.1}


def upset(**keys):
    """One trial of three stumps, on held-out rows, with upsets at a rate of the field."""
    given = stumps(3, 100, data={"name": "breast_cancer"}, combiners=["native"])
    memory = {"bits": 16, "protection": "secded", "scrub_every_s": 60}
    return given | {"memory": memory, "faults": [{"kind": "upset", "fit_per_mbit": 10_000}]} | keys


def shown(scenario, folder):
    """The summary as one text, and the first page."""
    summary = " ".join(noisyvote.run(scenario, out=folder, workers=1).summary)
    stored = StoredRun.read(ResultsFolder(folder))
    return summary, FirstPage.of(stored, detailed_point(stored))


def test_a_verdict_on_one_design_and_its_fit_has_a_scope_and_no_warning(tmp_path):
    summary, page = shown(upset(requirements=[ERROR, SILENT]), tmp_path)
    assert page.warnings == []
    assert "This one design, as trial 0 trained it" in page.covered[1]
    assert "Only the FIT measures its harm, though the other verdicts allow for its chance." in summary


def test_figures_without_a_verdict_keep_their_warnings(tmp_path):
    _, page = shown(upset(sites=[BOARD]), tmp_path)
    assert [warning.split()[:4] for warning in page.warnings] == [
        ["The", "fault", "'upset'", "never"],
        ["One", "trial", "cannot", "give"],
    ]
    assert page.system["faults"][-1] == "declared: board 0.1 FIT"


def test_a_figure_that_is_not_required_does_not_seem_to_hold_for_new_rows(tmp_path):
    _, page = shown(upset(requirements=[SILENT]), tmp_path)
    assert [figure.remark for figure in page.figures[:2]] == ["required ≤ 1", "not required; for these rows only"]


@pytest.mark.parametrize(("most_flags", "is_spare"), [(1000, True), (1e-3, False)])
def test_a_cheaper_mix_is_not_taken_for_the_design_that_passed(most_flags, is_spare, tmp_path):
    limits = [SILENT | {"at_most": 1e-3}, {"metric": "fit_detected", "at_most": most_flags}]
    summary, _ = shown(upset(requirements=limits), tmp_path)
    assert summary.startswith("Every requirement is met")
    assert ("is parity on every node" in summary) == is_spare
    assert ("FIT of detected failures in the memory" in summary) == is_spare
    assert ("the verdict is not for it" in summary) == is_spare


@pytest.mark.parametrize(("most_mismatches", "is_named"), [(1, True), (0.001, False)])
def test_a_smaller_mix_is_named_only_where_the_other_requirements_pass(most_mismatches, is_named, tmp_path):
    limits = [SILENT, {"metric": "mismatch", "at_most": most_mismatches, "over": "rows"}]
    scenario = upset(requirements=limits, sweep={"memory.bits": [2, 16]}, run={"trials": 1, "inferences": 10_000})
    scenario["ensemble"]["size"] = 9
    noisyvote.run(scenario, out=tmp_path, workers=1)
    stored = StoredRun.read(ResultsFolder(tmp_path))
    assert bool(list(smaller_elsewhere(stored, stored.findings[1]))) == is_named


def test_of_designs_that_fall_equally_short_the_cheapest_is_shown(tmp_path):
    _, page = shown(upset(requirements=[ERROR | {"at_most": 0}], sweep={"memory.scrub_every_s": [1, 60]}), tmp_path)
    assert page.chosen.plan.scrub_every_s == 60
