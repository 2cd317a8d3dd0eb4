"""The `export` command."""

import shlex
from pathlib import Path

from noisyvote.campaign.runner import ExecutionOptions
from noisyvote.cli.progress_bar import showing_progress
from noisyvote.cli.terminal import say, table
from noisyvote.exporting.folder import ExportOptions, export_design
from noisyvote.scenario.loading.study import parse_overrides
from noisyvote.wording.formats import counted
from noisyvote_hw import progress


def export(scenario: str, overrides: list[str], options: ExportOptions, workers: int | None) -> int:
    """Judge one design and write it into a folder, say what it is and how to check it, and return the exit status."""
    with showing_progress(), progress.phase("Exporting") as report:
        written = export_design(
            scenario, parse_overrides(overrides), options, ExecutionOptions(workers, None, report, say)
        )
    design, verdicts = written.design, written.verdicts
    bits = sum(image.size_bits for images in design.node_images for image in images)
    say(f"{design.name}: {counted(len(design.live), 'node')} with {bits:,} bits of images, and {design.combiner.name}")
    say(f"The scenario's hash is {design.key}.")
    if records := verdicts.records:
        say()
        columns = ["requirement", "figure", "verdict"]
        table(columns, ([record[column] for column in columns] for record in records))
        say()
    for record in records:
        if record["reason"]:
            say(f"{record['requirement']}: {record['reason']}.")
    if not verdicts.passed:
        say("The design is written, but it is not shown to meet its requirements.")
    for warning in written.warnings:
        say(f"Warning: {warning}")
    _say_where(written.folder)
    return 0 if verdicts.passed else 1


def _say_where(folder: Path) -> None:
    say(f"\nRead {folder / 'README.md'}. To run the test vectors: make -C {shlex.quote(str(folder))} check")
