"""Exporting a design from Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.folder import make_room, write
from noisyvote.scenario.loading.source import ScenarioInput
from noisyvote.scenario.loading.study import load
from noisyvote_hw.interrupts import interruptible


@dataclass(frozen=True)
class Export:
    """Where a design was written, and what its page warns of. It can stand for its folder's path."""

    folder: Path
    scenario_hash: str
    warnings: list[str]

    def __fspath__(self) -> str:
        return str(self.folder)


def export(
    scenario: ScenarioInput,
    out: str | PathLike[str],
    *,
    combiner: str | None = None,
    trial: int = 0,
    overrides: Mapping[str, Any] | None = None,
    table_rows: bool = False,
) -> Export:
    """Write one design as C and as memory files for the RTL, with test vectors, a Makefile and a page on its use.

    Parameters
    ----------
    scenario : str, path-like or dict
        A YAML file, the name of a bundled scenario, or a dict with a scenario's keys. It needs a `memory` section
        and an ensemble of trees. A sweep must be held at one point by `overrides`.
    out : str or path-like
        The folder. An earlier export in it is replaced, unless one of its files was edited.
    combiner : str, optional
        The label of a linear combiner, `majority`, `median` or `trimmed_mean`. Default: the scenario's first.
    trial : int, default=0
        The trial whose model and weights are written.
    overrides : mapping of str to object, optional
        Values by dotted path, as `--set` takes them, such as ``{"memory.bits": 8}``.
    table_rows : bool, default=False
        Whether to add evaluation rows to the test vectors. Whoever is given the export can then read those rows.

    Returns
    -------
    Export
        The `folder`, the `scenario_hash` that a report of this design gives too, and `warnings` on where the export
        differs from what a run judges.

    Raises
    ------
    InputError
        If the scenario is invalid or cannot be built, or if writing to `out` would lose a file.
    OSError
        If the files cannot be written, as on a full disk.

    Examples
    --------
    >>> import tempfile
    >>> import noisyvote
    >>> scenario = {
    ...     "data": {"name": "breast_cancer"},
    ...     "ensemble": {"kind": "real_adaboost", "size": 3},
    ...     "memory": {"bits": 8, "protection": "secded"},
    ...     "combiners": [{"kind": "unweighted", "fixed_point": True}],
    ... }
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     done = noisyvote.export(scenario, folder)
    ...     sorted(file.name for file in done.folder.glob("c/node_*.c"))
    ['node_0.c', 'node_1.c', 'node_2.c']
    """
    with interruptible():
        study, folder = load(scenario, overrides), Path(out)
        make_room(folder)
        design = ExportedDesign.of(study, combiner, trial)
        return Export(folder, design.key, write(design, folder, table_rows))
