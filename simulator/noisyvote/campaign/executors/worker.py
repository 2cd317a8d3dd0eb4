"""Doing units of work, in this process or another."""

import gc
import pickle
import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from time import perf_counter
from types import ModuleType
from typing import NamedTuple

import cloudpickle
from threadpoolctl import threadpool_limits

from noisyvote.campaign.backlog import BATCH_S, WorkBatch, WorkUnit
from noisyvote.campaign.injections import Job
from noisyvote.design import PreparedTrial
from noisyvote.design.model import TrainedModel
from noisyvote.injection.cases import in_conditions_of, with_rows_of
from noisyvote.injection.logic.injector import LogicInjector
from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.injection.memory.work import injection_parts
from noisyvote.injection.nodes.injector import NodeFaultInjector
from noisyvote.injection.rates.nodes import node_faults
from noisyvote.planning.preparation import at_power, prepare, train
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.simulation.power_scan import power_scan
from noisyvote.simulation.trial import Progress, run_trial
from noisyvote.store.database import INJECTION, packed
from noisyvote.store.keys import installation
from noisyvote.store.records.plan import PART
from noisyvote.store.records.trial import Record
from noisyvote_hw.base import Kind
from noisyvote_hw.base.kinds import modules_of
from noisyvote_hw.devices.beam.log import Logbook
from noisyvote_hw.errors import DeviceError, InputError

BatchWatcher = Callable[[float], None]  # is given the units of a batch that are done, with the share of the next
LogbooksOfTrial = Callable[[int, int], Mapping[str, Logbook]]  # by label, given the point and the trial

Injector = BitFlipInjector | NodeFaultInjector | LogicInjector

_LONGEST_BATCH_S = 2 * BATCH_S
_WORK_PER_TRAINING = 5  # the multiple of a model's training time after which another process may as well train it too
_INJECTORS: dict[str, Callable[[PreparedTrial], Injector]] = {
    "memory": BitFlipInjector,
    "nodes": NodeFaultInjector,
    "logic": LogicInjector,
}


def single_threaded() -> AbstractContextManager[object]:
    """Hold linear algebra to one thread, from this call to the end of its block.

    The cores are taken already, and sums must not depend on the number of threads.
    """
    import scipy.linalg  # noqa: F401  # SciPy has a BLAS of its own, and only a loaded library can be limited

    limits: AbstractContextManager[object] = threadpool_limits(1)
    return limits


class BatchResult(NamedTuple):
    """What became of a batch."""

    results: list[tuple[WorkUnit, bytes]]  # the finished units, with their compressed records
    took_s: float
    unfinished: WorkBatch  # the units that are handed back
    failure: tuple[WorkUnit, InputError | DeviceError] | None = None


class GarbageCollector:
    """Frees a trial's buffers when it is called, after each unit of work.

    SimPy's processes refer to each other, so a finished trial would wait for Python's next full collection, and dozens
    would pile up. The first call freezes all that is loaded by then, so that later collections skip it and are quick.
    """

    def __init__(self) -> None:
        self._has_frozen = False

    def __call__(self) -> None:
        if self._has_frozen:
            gc.collect()
        else:
            gc.freeze()
            self._has_frozen = True

    def close(self) -> None:
        if self._has_frozen:
            gc.unfreeze()


class _Kept(threading.local):
    """The last trained model and injector of one thread, as the units that share them arrive one after another."""

    model_key: tuple[str, int] | None = None
    model: TrainedModel | None = None
    training_s = 0.0
    injector_key: Job | None = None
    injector: Injector | None = None


class Worker:
    """Trains, fits and simulates units of work. The first trial of each `scanned` point is also run at other powers."""

    def __init__(self, scenarios: Sequence[Scenario], parts: Sequence[int], scanned: Container[int] = ()) -> None:
        self._scenarios = scenarios
        self._parts = parts
        self._scanned = scanned
        self._kept = _Kept()
        self.logbooks: LogbooksOfTrial = lambda point, trial: {}  # not sent to other processes, which use no board
        self.trainings = 0  # that have begun
        self.is_training = False

    def perform(
        self, batch: WorkBatch, watch: BatchWatcher | None = None, collect_garbage: GarbageCollector | None = None
    ) -> BatchResult:
        """Run the batch's units in order. Stop at the first InputError or DeviceError, or once it has run too long."""
        results: list[tuple[WorkUnit, bytes]] = []
        began = perf_counter()

        def progress(share: float) -> None:
            if watch:
                watch(len(results) + share)

        for unit in batch:
            if results and perf_counter() - began > self._longest_s(unit):
                break
            try:
                results.append((unit, packed(self._record(unit, progress))))
            except (InputError, DeviceError) as error:
                return BatchResult(results, perf_counter() - began, batch[len(results) :], (unit, error))
            progress(0)
            if collect_garbage:
                collect_garbage()
        return BatchResult(results, perf_counter() - began, batch[len(results) :])

    def _longest_s(self, unit: WorkUnit) -> float:
        """How long a batch may have run for this unit still to be begun: longer if that saves training its model."""
        if unit.is_tied:
            return max(_LONGEST_BATCH_S, _WORK_PER_TRAINING * self._kept.training_s)
        return _LONGEST_BATCH_S

    def _record(self, unit: WorkUnit, progress: Progress) -> Record | bytes:
        """Simulate one unit, and return the record to be stored."""
        scenario = self._scenarios[unit.point]
        if unit.job:
            injector, number = self._injector(unit, unit.job), INJECTION - unit.part
            if isinstance(injector, NodeFaultInjector):
                return node_faults(scenario, injector.inject())
            if isinstance(injector, LogicInjector):
                return injector.part(number)
            return injector.part(number, injection_parts(scenario), progress).packed()
        self._kept.injector = None
        prepared = prepare(scenario, self._model(unit), unit.trial)
        stop = None if unit.part == self._parts[unit.point] - 1 else (unit.part + 1) * PART
        logbooks = self.logbooks(unit.point, unit.trial)
        result = run_trial(prepared, unit.trial == 0, unit.part * PART, stop, progress, logbooks)
        if unit.trial == unit.part == 0 and unit.point in self._scanned:
            result.power_scan = power_scan(prepared, at_power)
        return result

    def _injector(self, unit: WorkUnit, job: Job) -> Injector:
        model = self._model(unit)
        kept = self._kept
        if kept.injector is None or kept.injector_key != job:
            kept.injector = None  # so that two are never held at once
            prepared = prepare(self._scenarios[unit.point], with_rows_of(job.case, model), unit.training)
            kept.injector = _INJECTORS[job.target](in_conditions_of(job.case, prepared))
            kept.injector_key = job
        return kept.injector

    def _model(self, unit: WorkUnit) -> TrainedModel:
        kept = self._kept
        if kept.model is None or kept.model_key != unit.model:
            kept.model = kept.injector = None  # so that two are never held at once
            began = perf_counter()
            self.trainings += 1
            self.is_training = True
            try:
                kept.model = train(self._scenarios[unit.point], unit.training)
            finally:
                self.is_training = False
            kept.model_key = unit.model
            kept.training_s = perf_counter() - began
        return kept.model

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
    watch: BatchWatcher | None = None,
) -> BatchResult:
    """Run a batch in another process, on the worker that `Worker.payload` pickled."""
    return _unpacked(payload).perform(batch, watch, collect_garbage)


@lru_cache(maxsize=1)
def _unpacked(payload: bytes) -> Worker:
    """Unpickle a worker once per process, and refuse it if it comes from different code or library versions."""
    origin, content = pickle.loads(payload)
    if origin != installation():
        packages = "noisyvote, NumPy, SciPy, scikit-learn or Numba"
        raise DeviceError(f"a worker has another version of {packages}; install the same everywhere")
    worker = Worker(*pickle.loads(content))
    single_threaded()  # for good
    return worker
