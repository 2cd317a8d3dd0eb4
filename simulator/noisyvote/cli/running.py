"""`run`, `inject` and `report`."""

from pathlib import Path

from noisyvote.campaign.folder import Folder
from noisyvote.campaign.stored import Stored
from noisyvote.cli.terminal import progress_bar, say, table
from noisyvote.report import summary
from noisyvote.report.files import publish
from noisyvote.report.wording import effort, interval, metric_name, number
from noisyvote.scenario.study import load, parse_override

_MOST_ROWS = 40
_INTERRUPTED = 130


def perform(
    scenario: str, out: Path | None, overrides: list[str], workers: int | None, dask: str | None, injecting: bool
) -> int:
    """Returns the exit status."""
    study = load(scenario, dict(map(parse_override, overrides)))
    from noisyvote.campaign.runner import Means, run_study  # after the scenario, so that a typo is refused at once

    folder = Folder(out or Path("results", study.name))
    with folder.locked():
        try:
            with progress_bar("Injecting" if injecting else "Simulating") as progress:
                run_study(study, folder, Means(workers, dask, progress, say), injecting)
        except KeyboardInterrupt:
            say(f"Stopped. The finished work is kept in {folder.path}; the same command resumes.")
            return _INTERRUPTED
        stored = _published(folder, None)
    return int(not stored.passes)


def rebuild(path: Path, point: int | None) -> None:
    folder = Folder(path)
    folder.manifest()
    with folder.locked():
        _published(folder, point)


def _published(folder: Folder, point: int | None) -> Stored:
    stored = Stored.read(folder)
    finding, report = summary.focus(stored, point), publish(stored, point)
    say(f"{stored.manifest.name}: {effort(stored.findings)}\n")
    metric = stored.headline if stored.simulated else "fit_silent"
    rows = [
        [*one.plan.values.values(), label, interval(figure.estimate), number(figure.theory, 4)]
        for one in stored.findings
        for label in one.plan.labels
        if (figure := one.figures.get((label, metric)))
    ]
    if rows:
        table([*stored.paths, "combiner", f"{metric_name(metric)} (95% interval)", "theory"], rows[:_MOST_ROWS])
        say(f"  ... and {len(rows) - _MOST_ROWS:,} more rows in results.csv\n" if len(rows) > _MOST_ROWS else "")
    stops = dict.fromkeys(one.plan.stopped for one in [finding] if one.plan.stopped)
    for sentence in (*summary.sentences(stored, finding), *(f"The run {stop}." for stop in stops)):
        say(sentence)
    for warning in summary.warnings(stored):
        say(f"Warning: {warning}")
    say(f"\nReport: {report}")
    return stored
