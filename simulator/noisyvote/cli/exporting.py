"""The `export` command."""

import shlex
from pathlib import Path

from noisyvote.cli.progress_bar import showing_progress
from noisyvote.cli.terminal import say
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.folder import make_room, write
from noisyvote.scenario.loading.study import load, parse_overrides
from noisyvote.wording.formats import counted
from noisyvote_hw import progress


def export(
    scenario: str, out: Path | None, combiner: str | None, trial: int, overrides: list[str], table_rows: bool
) -> None:
    """Write one design into a folder, and say what it is and how to check it."""
    with showing_progress(), progress.phase("Exporting"):
        study = load(scenario, parse_overrides(overrides))
        folder = out or Path("exports", study.name)
        make_room(folder)
        design = ExportedDesign.of(study, combiner, trial)
        cautions = write(design, folder, table_rows)
    bits = sum(image.size_bits for images in design.node_images for image in images)
    say(f"{design.name}: {counted(len(design.live), 'node')} with {bits:,} bits of images, and {design.combiner.name}")
    say(f"The scenario's hash is {design.key}.")
    for caution in cautions:
        say(f"Warning: {caution}")
    say(f"\nRead {folder / 'README.md'}. To run the test vectors: make -C {shlex.quote(str(folder))} check")
