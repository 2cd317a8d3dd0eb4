"""Doing units of work, in this process or another."""

import os
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import cloudpickle
from threadpoolctl import threadpool_limits

from noisyvote.campaign.keys import installation
from noisyvote.campaign.store import INJECTION, packed
from noisyvote.campaign.work import Unit
from noisyvote.engine.design import prepare
from noisyvote.engine.tally import Record
from noisyvote.engine.training import Model, train
from noisyvote.engine.trial import Progress, run_trial
from noisyvote.reliability.injection import inject
from noisyvote.reliability.plan import PART
from noisyvote.scenario.model import Scenario
from noisyvote_hw.errors import DeviceError, InputError
from noisyvote_hw.kinds import Kind, modules_of


class Done(NamedTuple):
    """A task's finished units, and what stopped it, if anything did."""

    results: list[tuple[Unit, bytes]]
    failure: tuple[Unit, InputError | DeviceError] | None = None


class Worker:
    """It keeps the last trained model, as the units that share one come together."""

    def __init__(self, scenarios: Sequence[Scenario], parts: Sequence[int]) -> None:
        self._scenarios, self._parts = scenarios, parts
        self._last: tuple[tuple[str, int], Model] | None = None

    def perform(self, task: Sequence[Unit], progress: Callable[[Unit, float], None] | None = None) -> Done:
        results = []
        for unit in task:
            try:
                results.append((unit, packed(self._record(unit, partial(progress, unit) if progress else None))))
            except (InputError, DeviceError) as error:
                return Done(results, (unit, error))
        return Done(results)

    def _record(self, unit: Unit, progress: Progress | None) -> Record:
        scenario = self._scenarios[unit.point]
        bench = prepare(scenario, self._model(scenario, unit), unit.trial)
        if unit.part == INJECTION:
            return inject(bench, progress)
        stop = None if unit.part == self._parts[unit.point] - 1 else (unit.part + 1) * PART
        return run_trial(bench, unit.trial == 0, unit.part * PART, stop, progress)

    def _model(self, scenario: Scenario, unit: Unit) -> Model:
        key = unit.model, unit.trial if scenario.data.varies or scenario.ensemble.is_random else 0
        if (last := self._last) is None or last[0] != key:
            last = self._last = key, train(scenario, unit.trial)
        return last[1]

    def parcel(self) -> bytes:
        """This worker for another process, with the data that its sections have read and any plug-in's own code."""
        items = (item for scenario in self._scenarios for _, value in scenario for item in _items(value))
        plug_ins = {type(item) for item in items if isinstance(item, Kind) and item.is_plug_in}
        modules = {
            module for one in plug_ins for module in modules_of(one) if "site-packages" not in str(module.__file__)
        }
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return pickle.dumps((installation(), cloudpickle.dumps(Worker(self._scenarios, self._parts))))
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def _items(value: object) -> tuple[object, ...]:
    return value if isinstance(value, tuple) else (value,)


@lru_cache(maxsize=1)
def _unpacked(parcel: bytes) -> Worker:
    sender, content = pickle.loads(parcel)
    if sender != installation():
        raise DeviceError(
            "a worker has other versions of noisyvote, NumPy, SciPy, scikit-learn or Numba; install the same"
        )
    threadpool_limits(1)  # the cores are taken already, and sums must not depend on the number of threads
    worker: Worker = pickle.loads(content)
    return worker


def perform_remotely(parcel: bytes, task: Sequence[Unit]) -> Done:
    return _unpacked(parcel).perform(task)


_parcel = b""  # in a pool's process, which is sent it once


def join_pool(parcel: bytes, parent: int) -> None:
    global _parcel
    _parcel = parcel
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def perform_in_pool(task: Sequence[Unit]) -> Done:
    return perform_remotely(_parcel, task)


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
