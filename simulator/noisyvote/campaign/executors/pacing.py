"""Timing the work in this process, to tell whether a pool of processes would finish it sooner."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

from noisyvote.campaign.backlog import Backlog, WorkBatch
from noisyvote.campaign.executors.worker import Worker

_POOL_START_S = 2.5  # for its processes to import the libraries and load the kernels
_SAMPLE_EVERY_S = 0.02
_TRUSTED_S = 0.2  # of timed work, before the pace is extrapolated
_SETTLED_S = 1.0  # until then only a share of the saving counts, as the first units are much the slowest
_LOADERS = ("importlib._bootstrap", "numba.core.dispatcher")  # the modules that import and compile


class PaceMonitor:
    """Samples the working thread from a thread of its own, and calls `start_pool` once if a pool would save time.

    A thread is needed because training and fitting can take minutes without reporting any progress. Time that goes
    into importing and compiling is left out, as it is spent only once.
    """

    def __init__(self, worker: Worker, backlog: Backlog, workers: int, start_pool: Callable[[], None]) -> None:
        self.wants_pool = False
        self._worker = worker
        self._backlog = backlog
        self._workers = workers
        self._start_pool = start_pool
        self._earlier_trainings = worker.trainings

        self._training_s = 0.0
        self._working_s = 0.0  # all the rest
        self._batch: WorkBatch = []  # under way
        self._done_in_batch = 0.0  # units
        self._first_progress: tuple[float, float] | None = None  # the working time and the units done by then

        self._lock = threading.Lock()  # held while the monitor's thread may use the backlog
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._sample, args=(threading.get_ident(),), daemon=True)
        if workers > 1:
            self._thread.start()

    @contextmanager
    def watching(self, batch: WorkBatch) -> Iterator[None]:
        """Surround the work on a batch. Only inside may `start_pool` be called, and take from the backlog."""
        self._done_in_batch = 0
        self._batch = batch
        try:
            yield
        finally:
            with self._lock:
                self._batch = []

    def note_progress(self, units_done: float) -> None:
        """Take note of how many units of the batch are done, with the share of the one under way."""
        self._done_in_batch = units_done
        if self._first_progress is None:
            self._first_progress = self._working_s, units_done

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def _sample(self, working_thread: int) -> None:
        now = perf_counter()
        while not self.wants_pool and not self._closed.wait(_SAMPLE_EVERY_S):
            before, now = now, perf_counter()
            if _is_loading(working_thread):
                continue
            if self._worker.is_training:
                self._training_s += now - before
            else:
                self._working_s += now - before
            with self._lock:
                if self._batch and self._pool_saves_time():
                    self.wants_pool = True
                    self._start_pool()

    def _pool_saves_time(self) -> bool:
        backlog = self._backlog
        timed_s = self._training_s + self._working_s
        if timed_s < _TRUSTED_S:
            return False
        trained = self._worker.trainings - self._earlier_trainings
        training_s = self._training_s / max(trained, 1)
        trainings_left = max(backlog.trainings - trained, 0)
        unit_s = self._unit_s()

        batch_s = (len(self._batch) - self._done_in_batch) * unit_s
        queued_s = (backlog.units - len(self._batch)) * unit_s + trainings_left * training_s
        workers = min(self._workers, backlog.units)
        saved_s = min(queued_s, (batch_s + queued_s) * (1 - 1 / workers))
        saved_s *= min(timed_s / _SETTLED_S, 1)
        if trainings_left:
            return saved_s > _POOL_START_S
        return saved_s > _POOL_START_S + training_s  # the pool's processes must train the same model again

    def _unit_s(self) -> float:
        """The mean time of a unit. During the first, its time so far and what its progress shows of the rest."""
        done = self._backlog.finished + self._done_in_batch
        if done >= 1:
            return self._working_s / done
        if self._first_progress:
            first_s, first_done = self._first_progress
            timed_s = self._working_s - first_s
            if timed_s >= _TRUSTED_S and done > first_done:
                return self._working_s + (1 - done) * timed_s / (done - first_done)
        return self._working_s


def _is_loading(thread: int) -> bool:
    """Whether the campaign's work in this thread is importing a module, or compiling or loading a kernel."""
    frame = sys._current_frames().get(thread)
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module in _LOADERS:
            return True
        if module.startswith("noisyvote.campaign."):
            break
        frame = frame.f_back
    return False
