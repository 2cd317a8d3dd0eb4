"""The `run`, `inject` and `report` commands."""

from pathlib import Path

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.cli.progress_bar import showing_progress
from noisyvote.cli.terminal import note_if_stopped, say, table
from noisyvote.report import summary
from noisyvote.report.files import publish
from noisyvote.report.focus import detailed_point
from noisyvote.report.phrases import interval, metric_name, reported, run_size
from noisyvote.report.topics.cautions import warnings
from noisyvote.report.topics.designs import sweep_table
from noisyvote.scenario.loading.study import load, parse_overrides
from noisyvote.store.folder import ResultsFolder
from noisyvote.wording.formats import number
from noisyvote_hw import progress
from noisyvote_hw.errors import DeviceError

_MOST_ROWS = 40
_MOST_TABLES = 3


def perform(
    scenario: str, out: Path | None, overrides: list[str], workers: int | None, dask: str | None, injecting: bool
) -> int:
    """Run a scenario's trials or its bit injection, write and print the results, and return the exit status."""
    with showing_progress(), progress.phase("Reading the scenario"):
        study = load(scenario, parse_overrides(overrides))
    # Imported after the scenario is loaded, so that a typo is refused at once.
    from noisyvote.campaign.exposures import holds_exposure
    from noisyvote.campaign.runner import ExecutionOptions, run_study

    folder = ResultsFolder(out or Path("results", study.name))
    with folder.locked():
        note_if_stopped(f"The finished work is kept in {folder.path}; the same command resumes.")
        try:
            with showing_progress(), progress.phase("Injecting" if injecting else "Simulating") as report:
                run_study(study, folder, ExecutionOptions(workers, dask, report, say), injecting)
        except (DeviceError, KeyboardInterrupt):
            if holds_exposure(folder):  # what a board met is reported, however its exposure ends
                stored = _published(folder, None)
                _print(stored, None, stored.headline)
            raise
        stored = _published(folder, None)
        _print(stored, None, "fit_silent" if injecting else stored.headline)
    return 0 if stored.passes else 1


def rebuild(path: Path, point: int | None) -> None:
    """Write a folder's tables and report again from its store, with this point of the sweep in detail."""
    folder = ResultsFolder(path)
    folder.manifest()  # refuses a folder that is no run's, before the lock would make it
    with folder.locked():
        stored = _published(folder, point)
        _print(stored, point, stored.headline if stored.simulated else "fit_silent")


def _published(folder: ResultsFolder, point: int | None) -> StoredRun:
    """Analyse a folder, and write its result files."""
    with showing_progress():
        stored = StoredRun.read(folder)
        detailed_point(stored, point)  # refuses a point that does not exist, before any file is written
        publish(stored, point)
    for notice in folder.notices:
        say(notice)
    return stored


def _print(stored: StoredRun, point: int | None, metric: str) -> None:
    """Print the designs, the required metrics or else this one; then the summary, warnings and the report's path."""
    finding = detailed_point(stored, point)
    say(f"{stored.manifest.name}: {run_size(stored.findings)}\n")
    if stored.swept_paths:
        _print_designs(stored, finding)
    else:
        measured = {name for _, name in finding.figures}
        required = dict.fromkeys(each.metric for each in finding.plan.requirements if each.metric in measured)
        for shown in list(required)[:_MOST_TABLES] or [metric]:
            _print_figures(finding, shown)
    for sentence in summary.sentences(stored, finding):
        say(sentence)
    if finding.plan.stopped:
        say(f"The run {finding.plan.stopped}.")
    for warning in warnings(stored):
        say(f"Warning: {warning}")
    say(f"\nReport: {stored.folder.path / 'report.html'}")


def _print_designs(stored: StoredRun, finding: Finding) -> None:
    designs = sweep_table(stored, finding, _MOST_ROWS)
    table(designs.header, ([cell.text for cell in row] for row in designs.rows.values()))
    if designs.omitted:
        say(f"  ... and {designs.omitted:,} more designs, in the report and its tables")
    say(f"{designs.caption}\n")


def _print_figures(finding: Finding, metric: str) -> None:
    """Print each combiner's metric, beside its closed form and the trivial rule where there are any."""
    header = ["combiner", f"{metric_name(metric)} (95% interval)", "theory", "trivial rule"]
    trivial = number(finding.trivial_error if metric == "error" else None)
    rows = [
        [label, interval(reported(finding, label, metric)), number(figure.theory, 4), trivial]
        for label in (*finding.plan.labels, "")  # the hardware's own figures have an empty label
        if (figure := finding.figures.get((label, metric)))
    ]
    blank = number(None)
    shown = [at for at in range(len(header)) if any(row[at] != blank for row in rows)]
    if shown:
        table([header[at] for at in shown], ([row[at] for at in shown] for row in rows))
        say()
