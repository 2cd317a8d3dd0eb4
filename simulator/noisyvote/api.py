"""Running scenarios from Python."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from noisyvote.campaign.folder import Folder
from noisyvote.campaign.runner import Means, run_study
from noisyvote.campaign.stored import Stored
from noisyvote.report import summary
from noisyvote.report.files import publish
from noisyvote.report.tables import tables
from noisyvote.scenario.source import Given
from noisyvote.scenario.study import load
from noisyvote_hw.errors import InputError


@dataclass(frozen=True, eq=False)
class Results:
    """Each table has the columns of the CSV file of its name."""

    results: pd.DataFrame
    weights: pd.DataFrame
    comparisons: pd.DataFrame
    budget: pd.DataFrame
    requirements: pd.DataFrame
    theory: pd.DataFrame
    bits: pd.DataFrame
    fit: pd.DataFrame
    passed: bool  # whether every requirement is shown to be met
    summary: list[str]
    warnings: list[str]
    report: Path | None

    def __repr__(self) -> str:
        return "\n".join([*self.summary, *(f"Note: {warning}" for warning in self.warnings)])


def run(
    scenario: Given,
    *,
    out: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> Results:
    """Run or resume a scenario: a file, a bundled name or a dict.

    With `out` the files and the report are written there, as by the command; without it nothing is kept.
    `overrides` maps paths to values, as `--set` does. Raises InputError for bad input, and DeviceError when a device
    or a worker fails.
    """
    return _perform(scenario, out, overrides, Means(workers, dask), injecting=False)


def inject(
    scenario: Given,
    *,
    out: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> Results:
    """Flip every bit of node memory in turn, which fills the tables `bits` and `fit`. The arguments are `run`'s."""
    return _perform(scenario, out, overrides, Means(workers, dask), injecting=True)


def _perform(
    scenario: Given, out: str | PathLike[str] | None, overrides: Mapping[str, Any] | None, means: Means, injecting: bool
) -> Results:
    if means.workers is not None and not (isinstance(means.workers, Integral) and means.workers >= 1):
        raise InputError(f"workers must be a whole number from 1 up, or None for all cores; it is {means.workers!r}")
    study = load(scenario, overrides)
    with ExitStack() as stack:
        folder = Folder(Path(out or stack.enter_context(TemporaryDirectory(prefix="noisyvote-"))))
        stack.enter_context(folder.locked())
        run_study(study, folder, means, injecting)
        stored = Stored.read(folder)
        frames = {name: pd.DataFrame(list(rows), columns=header) for name, (header, rows) in tables(stored).items()}
        return Results(
            **frames,
            passed=stored.passes,
            summary=summary.sentences(stored, summary.focus(stored)),
            warnings=summary.warnings(stored),
            report=publish(stored) if out else None,
        )
