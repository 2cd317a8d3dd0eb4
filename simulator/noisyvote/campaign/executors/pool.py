"""Worker processes on this machine. They never import the user's script, so that needs no main guard."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack
from itertools import count
from multiprocessing import Pipe, resource_tracker
from typing import TYPE_CHECKING

from noisyvote.campaign.backlog import Backlog, WorkBatch
from noisyvote.campaign.executors import pool_process
from noisyvote.campaign.executors.pool_process import REPORT_EVERY_S, BatchProgress
from noisyvote.campaign.executors.worker import BatchResult
from noisyvote_hw import progress
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.interrupts import held_back

if TYPE_CHECKING:
    from joblib.externals.loky import ProcessPoolExecutor

_ATTEMPTS = 3  # pools in a row that break before they finish a batch
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class ProcessPool:
    """Runs batches in worker processes. If one dies, the pool is restarted and redoes the batches under way."""

    def __init__(self, payload: bytes, workers: int, report: Callable[[float], None]) -> None:
        self.workers = workers
        self._payload = payload
        self._report = report
        self._executor: ProcessPoolExecutor | None = None
        self._running: dict[Future[BatchResult | None], tuple[int, WorkBatch]] = {}
        self._numbers = count()  # of the batches
        self._progress: dict[int, BatchProgress] = {}  # of the batches under way, by number

    def begin(self, backlog: Backlog, batches: int) -> None:
        """Start the processes on this many batches, whose results `execute` will yield."""
        while len(self._running) < batches and (batch := backlog.take(self.workers)):
            self._submit(batch, backlog, self._payload)

    def execute(self, backlog: Backlog) -> Iterator[BatchResult]:
        """Yield each batch's result as it finishes, until the backlog is empty."""
        failures = 0
        while backlog.units:
            try:
                for done in self._until_broken(backlog):
                    failures = 0
                    yield done
            except BrokenExecutor as error:
                failures += 1
                if failures == _ATTEMPTS:
                    remedy = "it may have run out of memory, so try fewer --workers"
                    raise DeviceError(f"a worker process died {_ATTEMPTS} times in a row; {remedy}") from error
                for _, batch in self._running.values():
                    backlog.put_back(batch)
                self.close()

    def close(self) -> None:
        if self._executor:
            with held_back(), self._inbox, self._outbox:
                self._executor.shutdown(kill_workers=bool(self._running))
        self._executor = None
        self._running = {}

    def _until_broken(self, backlog: Backlog) -> Iterator[BatchResult]:
        """Keep the processes busy and yield their results. Raises BrokenExecutor if a process dies."""
        while backlog.units:
            while len(self._running) < 2 * self.workers and (batch := backlog.take(self.workers)):
                self._submit(batch, backlog)
            for future in self._finished(backlog):
                done = future.result()
                _, batch = self._running.pop(future)
                if done is None:
                    self._submit(batch, backlog, self._payload)
                else:
                    yield done

    def _finished(self, backlog: Backlog) -> set[Future[BatchResult | None]]:
        """Report the progress of the batches under way, with the phase of the oldest, and wait a little for one."""
        while self._inbox.poll():
            heard = self._inbox.recv()
            self._progress[heard.batch] = heard
        numbers = [number for number, _ in self._running.values()]
        self._progress = {number: self._progress[number] for number in numbers if number in self._progress}
        self._report(backlog.share_done(sum(each.units_done for each in self._progress.values())))
        with ExitStack() as stack:
            if phase := next((each.phase for each in self._progress.values() if each.phase), None):
                report = stack.enter_context(progress.phase(phase.title))
                if phase.share is not None:
                    report(phase.share)
            return wait(self._running, REPORT_EVERY_S, FIRST_COMPLETED).done

    def _submit(self, batch: WorkBatch, backlog: Backlog, payload: bytes = b"") -> None:
        executor = self._executor or self._start()
        number = next(self._numbers)
        try:
            with held_back():  # the processes start with the first task
                self._running[executor.submit(pool_process.perform, number, batch, payload)] = number, batch
        except BrokenExecutor:
            backlog.put_back(batch)
            raise

    def _start(self) -> "ProcessPoolExecutor":
        from joblib.externals.loky import ProcessPoolExecutor

        with held_back():
            resource_tracker.ensure_running()  # starting it later would let Ctrl-C through to the workers
            self._inbox, self._outbox = Pipe(duplex=False)
            self._executor = ProcessPoolExecutor(
                self.workers, initializer=pool_process.initialise, initargs=(os.getpid(), self._outbox), env=_ONE_THREAD
            )
        return self._executor
