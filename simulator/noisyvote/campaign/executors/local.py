"""Running on this machine: in this process, or in a pool of processes if that is faster. The results are the same."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial

from noisyvote.campaign.backlog import Backlog
from noisyvote.campaign.executors.pacing import PaceMonitor
from noisyvote.campaign.executors.pool import ProcessPool
from noisyvote.campaign.executors.worker import BatchResult, GarbageCollector, Worker, single_threaded
from noisyvote_hw.errors import InputError


def cpu_count() -> int:
    """The cores that this process may use. Only a run that may start a pool needs joblib, which is slow to import."""
    import joblib

    return int(joblib.cpu_count())


class LocalExecutor:
    """Runs batches on this machine.

    Without a number of workers it starts in this process, and moves to a pool on all cores as soon as the measured
    pace shows that a pool would finish sooner. It never uses more than `most` processes.
    """

    def __init__(self, worker: Worker, workers: int | None, progress: Callable[[float], None], most: int) -> None:
        self._worker = worker
        self._progress = progress
        self._workers = min(workers or cpu_count(), most)
        self._is_asked = workers is not None
        self._pool: ProcessPool | None = None
        self._monitor: PaceMonitor | None = None

    def execute(self, backlog: Backlog) -> Iterator[BatchResult]:
        """Yield each batch's result as it finishes, until the backlog is empty."""
        is_pool_asked = self._is_asked and self._usable_workers(backlog) > 1
        if not (self._pool or is_pool_asked):
            yield from self._in_this_process(backlog)
        if backlog.units:
            yield from self._sized_pool(backlog).execute(backlog)

    def close(self) -> None:
        if self._monitor:
            self._monitor.close()
        if self._pool:
            self._pool.close()

    def _usable_workers(self, backlog: Backlog) -> int:
        return min(self._workers, backlog.units)

    def _sized_pool(self, backlog: Backlog) -> ProcessPool:
        """Return the pool, started afresh if it has fewer processes than the backlog can use."""
        workers = self._usable_workers(backlog)
        if self._pool is None or self._pool.workers < workers:
            if self._pool:
                self._pool.close()
            self._pool = ProcessPool(self._worker.payload(), workers, self._progress)
        return self._pool

    def _in_this_process(self, backlog: Backlog) -> Iterator[BatchResult]:
        """Run batches in this process until all are done, or until a pool would finish sooner."""
        self._monitor = monitor = PaceMonitor(self._worker, backlog, self._workers, partial(self._start_pool, backlog))

        def watch(units_done: float) -> None:
            monitor.note_progress(units_done)
            self._progress(backlog.share_done(units_done))

        with single_threaded(), closing(GarbageCollector()) as collect_garbage, closing(monitor):
            while not monitor.wants_pool and (batch := backlog.take(1)):
                with monitor.watching(batch):
                    done = self._worker.perform(batch, watch, collect_garbage)
                yield done

    def _start_pool(self, backlog: Backlog) -> None:
        """Put the other cores to work while this process finishes its batch, which may take long.

        This runs in the monitor's thread. If it fails, `execute` tries again in the caller's and reports the cause.
        """
        with suppress(InputError, RuntimeError, OSError):
            pool = self._sized_pool(backlog)
            pool.begin(backlog, batches=pool.workers - 1)
