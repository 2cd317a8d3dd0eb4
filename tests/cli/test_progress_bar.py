"""The phases that a run reports, and how the terminal shows them."""

import re
import time

import pytest

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.cli.progress_bar import showing_progress
from noisyvote.report.files import publish
from noisyvote.scenario.loading.study import load
from noisyvote.store.folder import ResultsFolder
from noisyvote_hw import progress
from support.campaigns import noisy, plug_in
from support.scenarios import trees


def shares_by_title(work):
    heard = {}

    def hear(phases):
        for title, share in phases:
            if share not in (None, *heard.setdefault(title, [])):
                heard[title].append(share)

    with progress.listening(hear):
        work()
    return heard


def test_every_long_phase_of_a_run_reports(tmp_path):
    folder, ensemble = ResultsFolder(tmp_path), {"kind": "bagging", "size": 4}
    links = [{"kind": "awgn", "snr_db": 0, "profile": [1, 2, 3, 4]}]
    scenario = trees(ensemble=ensemble, memory={}, channels=links, allocation={"links": "best"})

    def work():
        run_study(load(scenario, {"run.trials": 1}), folder, ExecutionOptions(workers=1))
        publish(StoredRun.read(folder))

    heard = shares_by_title(work)
    for title in ("Training", "Loading the memories", "Choosing links", "Writing the tables", "Writing the report"):
        assert len(heard[title]) >= 4, title
    assert heard["Analysing"] == [1]


def test_workers_report_their_phases_and_the_part_of_a_trial_that_is_done(tmp_path, monkeypatch):
    lines = "from noisyvote_hw import progress", "with progress.phase('Dozing'): progress.report(0.5); time.sleep(0.5)"
    scenario, shares = noisy(2, [0], faults=[plug_in(tmp_path, monkeypatch, *lines)]), []
    study = load(scenario, {"run.inferences": 3000, "run.window": 1024, "run.paired_inferences": 0})
    options = ExecutionOptions(workers=2, progress=shares.append)
    heard = shares_by_title(lambda: run_study(study, ResultsFolder(tmp_path), options))
    assert heard["Dozing"] == [0.5]
    assert any(0 < share < 0.49 for share in shares)
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_shows_the_whole_and_the_phase_under_way(monkeypatch, capsys, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(is_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    shown, deadline = "", time.monotonic() + (30 if is_terminal else 0.5)
    with showing_progress(), progress.phase("Simulating") as report, progress.phase("[bold]Fitting"):
        report(0.25)
        progress.report(0.5)
        while "Fitting" not in shown and time.monotonic() < deadline:
            time.sleep(0.05)
            shown += capsys.readouterr().err
    assert re.search(r"Simulating .* 25% .*\[bold\]Fitting  50%", shown) if is_terminal else not shown
