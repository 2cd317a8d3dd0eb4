"""Running scenarios from Python."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import pandas as pd

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.api.results import Results
from noisyvote.campaign.exposures import holds_exposure
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.report import summary
from noisyvote.report.files import publish
from noisyvote.report.focus import detailed_point
from noisyvote.report.tables import tables
from noisyvote.report.topics.cautions import warnings
from noisyvote.scenario.loading.source import ScenarioInput
from noisyvote.scenario.loading.study import Study, load
from noisyvote.store.folder import ResultsFolder
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.interpreter import with_room_for_frames
from noisyvote_hw.interrupts import interruptible


def run(
    scenario: ScenarioInput,
    *,
    out: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> Results:
    """Run or resume a scenario: simulate every trial at every point of its sweep.

    Parameters
    ----------
    scenario : str, path-like or dict
        A YAML file, the name of a bundled scenario such as ``"quickstart"``, or a dict with a scenario's keys, which
        may hold NumPy values.
    out : str or path-like, optional
        The folder for the tables, the report and the stored work, as the command writes it. Work that it already
        holds is not done again. By default nothing is kept on disk.
    overrides : mapping of str to object, optional
        Values by dotted path, as `--set` takes them, such as ``{"run.trials": 5}``.
    workers : int, optional
        The number of processes. By default one is used, or all cores once that saves time. No result depends on it.
    dask : str, optional
        The address of a Dask scheduler to run on, such as ``"tcp://127.0.0.1:8786"``. Not together with `workers`.

    Returns
    -------
    Results
        The result tables and the summary. A requirement that is not met sets `passed` to False, and raises nothing.

    Raises
    ------
    InputError
        If the scenario, a file that it names or an argument is invalid, or if `out` cannot be used.
    DeviceError
        If a device, a worker process or the Dask cluster fails. Finished work is kept in `out`.
    OSError
        If the results cannot be written, as on a full disk.

    Examples
    --------
    >>> import noisyvote
    >>> scenario = {
    ...     "data": {"name": "breast_cancer"},
    ...     "ensemble": {"kind": "real_adaboost", "size": 5},
    ...     "channels": [{"kind": "awgn"}],
    ...     "combiners": ["unweighted"],
    ...     "sweep": {"channels.awgn.snr_db": [-10, 10]},
    ... }
    >>> table = noisyvote.run(scenario, overrides={"run.trials": 2, "run.inferences": 500}).results
    >>> error = table[table.metric == "error"].set_index("channels.awgn.snr_db").value
    >>> bool(error.loc[10] < 0.15 < error.loc[-10])
    True
    """
    with interruptible():
        return _perform(ExecutionOptions(workers, dask), load(scenario, overrides), out, injecting=False)


def inject(
    scenario: ScenarioInput,
    *,
    out: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    dask: str | None = None,
) -> Results:
    """Flip every bit of node memory in turn, and measure the effect of each flip on the combiners' results.

    Parameters
    ----------
    scenario : str, path-like or dict
        A YAML file, the name of a bundled scenario, or a dict with a scenario's keys. It needs a `memory` section
        and an ensemble of trees or networks.
    out : str or path-like, optional
        The folder for the tables, the report and the stored work, as the command writes it. Work that it already
        holds is not done again. By default nothing is kept on disk.
    overrides : mapping of str to object, optional
        Values by dotted path, as `--set` takes them, such as ``{"run.trials": 5}``.
    workers : int, optional
        The number of processes. By default one is used, or all cores once that saves time. No result depends on it.
    dask : str, optional
        The address of a Dask scheduler to run on, such as ``"tcp://127.0.0.1:8786"``. Not together with `workers`.

    Returns
    -------
    Results
        The table `bits`, and `fit` if the scenario has an `upset` fault to give the rate of flips. The trials' results
        are included only if `out` holds a `run` of the same scenario.

    Raises
    ------
    InputError
        If the scenario has no `memory` to inject, if it or an argument is invalid, or if `out` cannot be used.
    DeviceError
        If a worker process or the Dask cluster fails. Finished work is kept in `out`.
    OSError
        If the results cannot be written, as on a full disk.

    Examples
    --------
    >>> import noisyvote
    >>> scenario = {
    ...     "data": {"name": "breast_cancer"},
    ...     "ensemble": {"kind": "real_adaboost", "size": 3},
    ...     "memory": {"bits": 8},
    ...     "combiners": ["unweighted"],
    ... }
    >>> bits = noisyvote.inject(scenario).bits
    >>> bits.node.unique().tolist()
    [0, 1, 2]
    >>> bool(bits.silent.max() > 0)  # some flips change a decision without being detected
    True
    """
    with interruptible():
        return _perform(ExecutionOptions(workers, dask), load(scenario, overrides), out, injecting=True)


def _frame(header: Sequence[str], rows: Iterable[Sequence[object]]) -> pd.DataFrame:
    """A table in which a column without any value holds NaN, as it does when its CSV file is read."""
    frame = pd.DataFrame(list(rows), columns=list(header))
    if frame.empty:
        return frame
    return frame.astype({name: float for name, column in frame.items() if column.isna().all()})


@with_room_for_frames
def _perform(options: ExecutionOptions, study: Study, out: str | PathLike[str] | None, injecting: bool) -> Results:
    with ExitStack() as stack:
        folder = ResultsFolder(Path(out or stack.enter_context(TemporaryDirectory(prefix="noisyvote-"))))
        stack.enter_context(folder.locked())
        try:
            run_study(study, folder, options, injecting)
        except BaseException as error:
            # The log of a real board's exposure cannot be measured again, so it must outlive a temporary folder.
            if not out and holds_exposure(folder):
                kept = shutil.copytree(folder.path, mkdtemp(prefix="noisyvote-exposure-"), dirs_exist_ok=True)
                error.add_note(f"The board's exposure is in {kept}; give that folder as `out`.")
            elif isinstance(error, DeviceError) and holds_exposure(folder):
                publish(StoredRun.read(folder))
            raise
        stored = StoredRun.read(folder)
        frames = {name: _frame(table.header, table.rows()) for name, table in tables(stored).items()}
        return Results(
            **frames,
            passed=stored.passes,
            summary=summary.sentences(stored, detailed_point(stored)),
            report=publish(stored) if out else None,
            warnings=[*warnings(stored), *folder.notices],
            _stored=stored,
            _study=study,
        )
