"""Exporting a design from Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from noisyvote.campaign.runner import ExecutionOptions
from noisyvote.exporting.folder import ExportOptions, export_design
from noisyvote.scenario.loading.source import ScenarioInput
from noisyvote_hw.interrupts import interruptible


@dataclass(frozen=True)
class Export:
    """Where a design was written, and how it was judged. It can stand for its folder's path."""

    folder: Path
    scenario_hash: str
    warnings: list[str]
    passed: bool  # whether it is shown to meet every requirement, which is so if there are none
    verdicts: list[dict[str, str]]  # each with its requirement, verdict, figure and reason

    def __fspath__(self) -> str:
        return str(self.folder)


def export(
    scenario: ScenarioInput,
    out: str | PathLike[str],
    *,
    combiner: str | None = None,
    trial: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    prefix: str | None = None,
    results: str | PathLike[str] | None = None,
    workers: int | None = None,
    table_rows: bool = False,
) -> Export:
    """Judge one design, and write it as C and Verilog, with test vectors, a Makefile and a page on its use.

    Parameters
    ----------
    scenario : str, path-like or dict
        A YAML file, the name of a bundled scenario, or a dict with a scenario's keys. It needs a `memory` section
        and an ensemble of trees or networks. A sweep must be held at one point by `overrides`.
    out : str or path-like
        The folder. An earlier export in it is replaced, unless one of its files was edited.
    combiner : str, optional
        The label of a linear combiner, `majority`, `median` or `trimmed_mean`. Default: the scenario's first.
    trial : int, optional
        The trial whose model and weights are written. Default: the first, or that of `run.freeze`.
    overrides : mapping of str to object, optional
        Values by dotted path, as `--set` takes them, such as ``{"memory.bits": 8}``.
    prefix : str, optional
        Replaces `noisyvote` in the names of the C, and goes before those of the Verilog's modules.
    results : str or path-like, optional
        A folder in which to keep the run that judges the design, with its report. Work that it holds is reused.
    workers : int, optional
        The number of processes for that run, as for `run`.
    table_rows : bool, default=False
        Whether to add evaluation rows to the test vectors. Whoever is given the export can then read those rows.

    Returns
    -------
    Export
        The `folder`, the `scenario_hash` that a report of this design gives too, the `verdicts` and `warnings`, and
        whether it `passed`. A requirement that is not met raises nothing, and the files are written either way.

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
    options = ExportOptions(Path(out), combiner, trial, prefix, Path(results) if results else None, table_rows)
    with interruptible():
        written = export_design(scenario, overrides or {}, options, ExecutionOptions(workers))
    verdicts = written.verdicts
    return Export(written.folder, written.design.key, written.warnings, verdicts.passed, verdicts.records)
