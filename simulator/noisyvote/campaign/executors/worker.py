"""Doing units of work, in this process or another."""

import pickle
import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from time import perf_counter
from types import ModuleType
from typing import NamedTuple

import cloudpickle
from threadpoolctl import threadpool_limits

from noisyvote.campaign.backlog import WorkBatch, WorkUnit
from noisyvote.campaign.executors.garbage import GarbageCollector
from noisyvote.campaign.storage.keys import installation
from noisyvote.campaign.storage.store import INJECTION, packed
from noisyvote.design.model import TrainedModel
from noisyvote.injection.logic.injector import LogicInjector
from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.injection.memory.work import injection_parts
from noisyvote.planning.preparation import at_power, prepare, train
from noisyvote.results.plan import PART
from noisyvote.results.trial import Record
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.simulation.power_scan import power_scan
from noisyvote.simulation.trial import Progress, run_trial
from noisyvote_hw.base import Kind
from noisyvote_hw.base.kinds import modules_of
from noisyvote_hw.devices.beam.log import Logbook
from noisyvote_hw.errors import DeviceError, InputError

UnitProgress = Callable[[WorkUnit, float], None]  # is given the unit under way, and the fraction of it that is done
LogbooksOfTrial = Callable[[int, int], Mapping[str, Logbook]]  # by label, given the point and the trial


class BatchResult(NamedTuple):
    """A batch's finished units with their compressed records, its duration, and the error that stopped it, if any."""

    results: list[tuple[WorkUnit, bytes]]
    took_s: float
    failure: tuple[WorkUnit, InputError | DeviceError] | None = None


class Worker:
    """Trains, fits and simulates units of work.

    Each thread keeps its last trained model and injector, because the units that share them arrive consecutively.
    The first trial of each `scanned` point is also run at other powers.
    """

    def __init__(self, scenarios: Sequence[Scenario], parts: Sequence[int], scanned: Container[int] = ()) -> None:
        self._scenarios, self._parts, self._scanned = scenarios, parts, scanned
        self._last = threading.local()
        self.logbooks: LogbooksOfTrial = lambda point, trial: {}  # not sent to other processes, which use no board

    def perform(
        self, batch: WorkBatch, progress: UnitProgress | None = None, collect_garbage: GarbageCollector | None = None
    ) -> BatchResult:
        """Run the batch's units in order, and stop at the first InputError or DeviceError."""
        results: list[tuple[WorkUnit, bytes]] = []
        began = perf_counter()
        for unit in batch:
            try:
                results.append((unit, packed(self._record(unit, partial(progress, unit) if progress else None))))
            except (InputError, DeviceError) as error:
                return BatchResult(results, perf_counter() - began, (unit, error))
            if collect_garbage:
                collect_garbage()
        return BatchResult(results, perf_counter() - began)

    def _record(self, unit: WorkUnit, progress: Progress | None) -> Record | bytes:
        """Simulate one unit, and return the record to be stored."""
        scenario = self._scenarios[unit.point]
        if unit.part <= INJECTION:
            injector, number = self._injector(unit), INJECTION - unit.part
            if isinstance(injector, LogicInjector):
                return injector.part(number)
            return injector.part(number, injection_parts(scenario), progress).packed()
        vars(self._last).pop("injector", None)
        prepared = prepare(scenario, self._model(unit), unit.trial)
        stop = None if unit.part == self._parts[unit.point] - 1 else (unit.part + 1) * PART
        logbooks = self.logbooks(unit.point, unit.trial)
        result = run_trial(prepared, unit.trial == 0, unit.part * PART, stop, progress, logbooks)
        if unit.trial == unit.part == 0 and unit.point in self._scanned:
            result.power_scan = power_scan(prepared, at_power)
        return result

    def _injector(self, unit: WorkUnit) -> BitFlipInjector | LogicInjector:
        model, last = self._model(unit), vars(self._last)
        if "injector" not in last or last["injected"] != (unit.point, unit.is_logic):
            last.pop("injector", None)
            prepared = prepare(self._scenarios[unit.point], model, unit.trial)
            injector = LogicInjector(prepared) if unit.is_logic else BitFlipInjector(prepared)
            last.update(injector=injector, injected=(unit.point, unit.is_logic))
        return last["injector"]

    def _model(self, unit: WorkUnit) -> TrainedModel:
        last = vars(self._last)
        if last.get("key") != unit.model:
            last.clear()  # so that two models are never held at once
            last.update(model=train(self._scenarios[unit.point], unit.trial), key=unit.model)
        return last["model"]

    def payload(self) -> bytes:
        """Pickle this worker for another process, with the data that its scenarios have read and any plug-in's code."""
        modules = {
            module for plug_in in set(self._plug_ins()) for module in modules_of(plug_in) if _is_user_module(module)
        }
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return pickle.dumps((installation(), cloudpickle.dumps((self._scenarios, self._parts, self._scanned))))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"a model or plug-in cannot be sent to workers ({error}); use --workers 1") from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def _plug_ins(self) -> Iterator[type]:
        for scenario in self._scenarios:
            for _, value in scenario:
                items = value if isinstance(value, tuple) else (value,)
                yield from (type(item) for item in items if isinstance(item, Kind) and item.is_plug_in)


def _is_user_module(module: ModuleType) -> bool:
    """Return whether the module is the user's own file, and not part of an installed package."""
    return not any(folder in str(module.__file__) for folder in ("site-packages", "dist-packages"))


def perform_remotely(
    payload: bytes,
    batch: WorkBatch,
    collect_garbage: GarbageCollector | None = None,
    progress: UnitProgress | None = None,
) -> BatchResult:
    """Run a batch in another process, on the worker that `Worker.payload` pickled."""
    return _unpacked(payload).perform(batch, progress, collect_garbage)


@lru_cache(maxsize=1)
def _unpacked(payload: bytes) -> Worker:
    """Unpickle a worker once per process, and refuse it if it comes from different code or library versions."""
    origin, content = pickle.loads(payload)
    if origin != installation():
        packages = "noisyvote, NumPy, SciPy, scikit-learn or Numba"
        raise DeviceError(f"a worker has another version of {packages}; install the same everywhere")
    worker = Worker(*pickle.loads(content))
    threadpool_limits(1)  # the cores are taken already, and sums must not depend on the number of threads
    return worker
