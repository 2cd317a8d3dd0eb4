"""Keeping a board's exposure, which is a measurement that cannot be repeated.

| What happens | What follows |
|---|---|
| The board does not come back, or Ctrl-C is pressed | The report is written, with all that was read back. After a kill,
  `noisyvote report` writes it |
| The same command is given again | The trial that broke off is run again, and then the rest. Both attempts count in the
  rates, but only a finished trial is scored |
| The fluence or the flux is added or changed | The exposure is over, and the figure is taken to be that of all that was
  recorded. Leave it out to resume |
| The fluence was given beforehand | There is no cross-section until all trials are done, or the fluence that did arrive
  is given |
| More trials are asked for with the same fluence | The run is refused |
| The port changes, or noisyvote is upgraded | The exposure is kept, and goes on |
| Another part of the scenario changes | The run is refused. Only `description`, `requirements`, `prices` and `sites`
  may change, and a sweep may grow |

Stop the beam while no run is recording, or leave that time out of the fluence. Release 1.1 stored only finished trials,
so where it broke off, give the flux.

In the code:
Other results are stored under a key that changes with the port and with the installation, and are then made again.
An exposure keeps the key under which it began. A later run into its folder takes that key over if it has the same
scenario, and is refused if it has another.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from noisyvote.store.database import Store
from noisyvote.store.folder import ResultsFolder
from noisyvote.store.manifest import Manifest
from noisyvote.store.records.plan import PointPlan
from noisyvote_hw.devices.base import WITHOUT_EFFECT
from noisyvote_hw.devices.beam.log import DeviceLog, Logbook, LogUpdate
from noisyvote_hw.errors import InputError

# What may change between the runs of one exposure.
_FREE_SECTIONS = ("description", "requirements", "prices", "sites")
_FREE_RUN_KEYS = ("trials", "precision", "max_trials", "window", "show_rows")
_FREE_DEVICE_KEYS = (*WITHOUT_EFFECT, "url", "baud", "words")

Json = dict[str, Any]


class Logbooks:
    """Gives each trial on a recorded board a logbook that writes to the store."""

    def __init__(self, plans: list[PointPlan], store: Store) -> None:
        self._plans = plans
        self._store = store
        self._latest: dict[str, tuple[str | None, DeviceLog]] = {}  # by label: the board's address and last update

    def of_trial(self, point: int, trial: int) -> dict[str, Logbook]:
        """The logbooks of this trial, by the devices' labels."""
        plan = self._plans[point]
        logbooks = {}
        for board in plan.boards:
            address, previous = self._latest.get(board.label, (None, None))
            store = partial(self._put, plan, trial, board.label, board.address)
            logbooks[board.label] = Logbook(store, previous if address == board.address else None)
        return logbooks

    def _put(self, plan: PointPlan, trial: int, label: str, address: str | None, update: LogUpdate) -> None:
        self._store.put_log_update(plan, label, trial, update)
        self._latest[label] = address, update.log


def holds_exposure(folder: ResultsFolder) -> bool:
    """Whether the folder's run has measured anything on a board."""
    manifest = folder.earlier()
    if manifest is None:
        return False
    with folder.store() as store:
        return any(map(store.has_exposure, manifest.points))


def carry_over(earlier: Manifest, manifest: Manifest, store: Store, folder: ResultsFolder) -> None:
    """Give the new manifest's points the exposures that the folder holds.

    Raises InputError if the new scenario is not the one that was exposed, so that no measurement is set aside.
    """
    if not any(store.has_exposure(plan) for plan in earlier.points):
        return
    plans = {str(plan.values): plan for plan in manifest.points}
    if differing := next(_differences(earlier, manifest), None):
        raise InputError(
            f"{folder.path} holds a board's exposure, and this scenario differs from the one that was exposed "
            f"in {differing}; undo that change to keep working on it, or choose another --out for a new exposure"
        )
    for before in earlier.points:
        if before.exposure:
            _continue_exposure(before, plans[str(before.values)], store)
            if manifest.scenario["run"]["precision"]:
                _keep_trials_if_closed(before, plans[str(before.values)])


def _continue_exposure(before: PointPlan, plan: PointPlan, store: Store) -> None:
    """Take over one point's exposure, and close it if its fluence or flux has been given since it was run."""
    assert before.exposure
    finished = len(store.finished_trials(before))
    most_trials = max(before.exposure.most_trials, finished)
    asks_for_more = plan.trials > most_trials
    fluences, fluxes = _beam_figures(plan)
    if asks_for_more and fluences and fluences == _beam_figures(before)[0]:
        raise InputError(
            f"fluence_per_cm2 was given for {most_trials:,} trials, and {plan.trials:,} are now asked for; "
            "leave it out, and give that of all the trials afterwards"
        )
    is_new = (fluences, fluxes) != _beam_figures(before)
    has_figure = bool(fluences or fluxes)
    lost_a_log = 0 < finished < before.trials and not store.has_log_updates(before)
    plan.exposure = before.exposure.model_copy(
        update={
            "most_trials": max(most_trials, plan.trials),
            "is_closed": has_figure and not asks_for_more and (is_new or before.exposure.is_closed),
            "lacks_a_log": before.exposure.lacks_a_log or lost_a_log,
        }
    )


def _keep_trials_if_closed(before: PointPlan, plan: PointPlan) -> None:
    """A run to a precision finds its number of trials by running them, which a closed exposure does not."""
    if plan.is_closed:
        plan.trials = before.trials
        plan.stopped = before.stopped


def _beam_figures(plan: PointPlan) -> tuple[dict[str, float], dict[str, float]]:
    """The fluences and the fluxes that are given, by the boards' labels."""
    recordings = {board.label: board.recording for board in plan.boards if board.recording}
    fluences = {label: own.fluence_per_cm2 for label, own in recordings.items() if own.fluence_per_cm2}
    fluxes = {label: own.flux_per_cm2_s for label, own in recordings.items() if own.flux_per_cm2_s}
    return fluences, fluxes


def _differences(earlier: Manifest, manifest: Manifest) -> Iterator[str]:
    """Name what the two runs differ in, among the things that decide what a board computes and how it is scored.

    A section is the same if it was written in the same way, as an upgrade may have added keys with defaults. It is
    also the same if it comes to the same values.
    """
    old, new = _deciding(earlier.scenario), _deciding(manifest.scenario)
    for name in new:
        if earlier.written is None or manifest.written is None:
            is_same = _agree_in_common_keys(old.get(name), new[name])
        else:
            is_written_alike = _deciding(earlier.written).get(name) == _deciding(manifest.written).get(name)
            is_same = is_written_alike or old.get(name) == new[name]
        if not is_same:
            yield f"`{name}`"
    if not _extends(earlier.scenario["sweep"], manifest.scenario["sweep"]):
        yield "`sweep`, to which values can only be appended"
    if {str(plan.values) for plan in earlier.points} - {str(plan.values) for plan in manifest.points}:
        yield "`sweep`"
    for digest in earlier.digests:
        if digest.is_of_users_input and digest.sha256 not in {other.sha256 for other in manifest.digests}:
            yield f"the content of its {digest.subject} ({digest.source})"


def _deciding(scenario: Json) -> Json:
    """A scenario's sections without its sweep, and without what may change between the runs of one exposure."""
    sections = {name: value for name, value in scenario.items() if name not in (*_FREE_SECTIONS, "sweep")}
    sections["run"] = _without(_FREE_RUN_KEYS, scenario.get("run") or {})
    sections["devices"] = _without(_FREE_DEVICE_KEYS, scenario.get("devices"))
    return sections


def _extends(old: Json, new: Json) -> bool:
    """Whether the new sweep has the old one's paths, and begins each with the old one's values."""
    if list(old) != list(new):
        return False
    for path in old:
        old_choices, new_choices = _choices(path, old[path]), _choices(path, new[path])
        if new_choices[: len(old_choices)] != old_choices:
            return False
    return True


def _choices(path: str, values: Json | list[Any]) -> list[Any]:
    """The values of a swept path, with their names if they have any. A named value of a free key may change."""
    if path.startswith("devices"):
        if isinstance(values, dict) and path.rpartition(".")[2] in _FREE_DEVICE_KEYS:
            return list(values)
        values = _without(_FREE_DEVICE_KEYS, values)
    return list(values.items()) if isinstance(values, dict) else values


def _without(keys: tuple[str, ...], value: Any) -> Any:
    """A copy of some JSON values without these keys, at any depth."""
    if isinstance(value, dict):
        return {key: _without(keys, item) for key, item in value.items() if key not in keys}
    if isinstance(value, list):
        return [_without(keys, item) for item in value]
    return value


def _agree_in_common_keys(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_agree_in_common_keys(old[key], new[key]) for key in old.keys() & new.keys())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_agree_in_common_keys, old, new))
    return bool(old == new)
