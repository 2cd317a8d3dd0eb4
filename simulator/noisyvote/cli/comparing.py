"""The `compare` command, which sets two stored runs side by side."""

from collections.abc import Callable, Sequence
from pathlib import Path

from noisyvote.analysis.changes import FALSE_ALARM, Change, Run, changes, device_changes
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.cli.progress_bar import showing_progress
from noisyvote.cli.terminal import say, table
from noisyvote.report.differences import ABSENT, differences, matched
from noisyvote.report.phrases import interval, metric_name, requirement_name, run_size
from noisyvote.report.topics.beam import quantity_name
from noisyvote.store.folder import ResultsFolder
from noisyvote.wording.formats import counted, listed

_MOST_ROWS = 60
_Pair = tuple[Finding, Finding]


def compare(first: Path, second: Path) -> None:
    """Print what differs between two runs' scenarios, their verdicts and their figures."""
    with showing_progress():
        runs = [StoredRun.read(ResultsFolder(path)) for path in (first, second)]
    for letter, run in zip("AB", runs, strict=True):
        say(f"{letter}: {run.folder.path}, {run.manifest.date}, {run_size(run.findings)}")
    rows = list(differences(runs[0].manifest, runs[1].manifest))
    _print("What differs:" if rows else "The scenarios, inputs and versions are the same.", ["key", "A", "B"], rows)
    pairs = matched(*runs)
    if len(pairs) < max(len(run.findings) for run in runs):
        sizes = f"of A's {len(runs[0].findings):,} and B's {len(runs[1].findings):,}"
        say(f"\n{counted(len(pairs), 'design')} {sizes} can be compared, by the swept values.")
    only_in_a = [label for label in runs[0].labels if label not in runs[1].labels]
    only_in_b = [label for label in runs[1].labels if label not in runs[0].labels]
    if lone := only_in_a + only_in_b:
        say(f"\nCombiners are compared by their labels, and only one run has {listed(lone)}.")
    _print_verdicts(pairs)
    _print_figures(runs, pairs)


def _print(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a title and a table, without its empty columns."""
    say(f"\n{title}")
    if used := [at for at in range(len(header)) if any(row[at] for row in rows)]:
        table([header[at] for at in used], ([row[at] for at in used] for row in rows[:_MOST_ROWS]))
    if len(rows) > _MOST_ROWS:
        say(f"  ... and {len(rows) - _MOST_ROWS:,} more")


def _title(pair: _Pair) -> str:
    return max((finding.plan.title for finding in pair), key=len)


def _print_verdicts(pairs: list[_Pair]) -> None:
    rows = []
    for pair in pairs:
        before, after = (
            {(requirement_name(check.requirement), check.combiner): check.verdict for check in finding.judgements}
            for finding in pair
        )
        verdicts = ((key, before.get(key, ABSENT), after.get(key, ABSENT)) for key in before | after)
        rows += [[_title(pair), *key, was, now] for key, was, now in verdicts if was != now]
    if any(finding.judgements for pair in pairs for finding in pair):
        title = "Verdicts that differ:" if rows else "The verdicts are the same."
        _print(title, ["design", "requirement", "combiner", "A", "B"], rows)


def _print_figures(runs: list[StoredRun], pairs: list[_Pair]) -> None:
    """List the figures that moved, and then the headline and required ones that did not."""
    found = [(pair, change) for pair in pairs for change in changes(*map(_with_trials, runs, pair))]
    measured = [(pair, change) for pair in pairs for change in device_changes(*pair)]
    tests = len(found) + len(measured)  # for the Bonferroni correction
    if not tests:
        say("\nThe runs have no figure in common.")
        return
    # The leading metrics come first, and are listed even if they did not move.
    leading = {runs[0].headline, "cross_section_cm2_per_bit", "rate_per_bit_s"}
    for pair in pairs:
        for finding in pair:
            leading.update(requirement.metric for requirement in finding.plan.requirements)
    for own, noun, whose, name in (
        (measured, "measured rate", "device", quantity_name),
        (found, "figure", "combiner", metric_name),
    ):
        moved = [(pair, change) for pair, change in own if change.has_moved(tests)]
        still = [(pair, change) for pair, change in own if change.metric in leading and not change.has_moved(tests)]
        moved.sort(key=lambda each: each[1].metric not in leading)
        rows = [_row(pair, change, name, has_moved=True) for pair, change in moved]
        rows += [_row(pair, change, name, has_moved=False) for pair, change in still]
        how_many = f"{len(moved):,}" if moved else "none"
        title = f"Of {counted(len(own), noun)}, {how_many} moved by more than chance:"
        if own:
            _print(title, ["design", whose, "metric", "A", "B", "change"], rows)
    say(
        f"Brackets hold 95% intervals, as in results.csv. Two runs of one design show any figure as moved at most "
        f"{FALSE_ALARM:.0%} of the time. A change that is not resolved may still be real."
    )


def _with_trials(run: StoredRun, finding: Finding) -> Run:
    with run.folder.store() as store:
        return Run(finding, TrialSamples.stored(store, finding.plan))


def _row(pair: _Pair, change: Change, name: Callable[[str], str], has_moved: bool) -> list[str]:
    before, after = change.before, change.after
    if has_moved:
        said = "higher in B" if after.value > before.value else "lower in B"
    else:
        said = "none" if before.value == after.value else "not resolved"
    return [_title(pair), change.combiner, name(change.metric), interval(before), interval(after), said]
