"""Worker processes on this machine. They never import the user's script, so that needs no main guard."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager

from joblib.externals.loky import ProcessPoolExecutor

from noisyvote.campaign import child
from noisyvote.campaign.work import Backlog, Task
from noisyvote.campaign.worker import Done
from noisyvote_hw.errors import DeviceError

_ATTEMPTS = 3  # pools in a row that break before they finish a task
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Pool:
    """When a process dies the pool is started afresh, and given the tasks that were under way."""

    def __init__(self, parcel: bytes, workers: int) -> None:
        self.workers, self._parcel = workers, parcel
        self._executor: ProcessPoolExecutor | None = None
        self._running: dict[Future[Done | None], Task] = {}

    def work_off(self, backlog: Backlog) -> Iterator[Done]:
        failures = 0
        while backlog.units:
            try:
                for done in self._until_broken(backlog):
                    failures = 0
                    yield done
            except BrokenExecutor as error:
                if (failures := failures + 1) == _ATTEMPTS:
                    mend = "it may have run out of memory, so try fewer --workers"
                    raise DeviceError(f"a worker process died {_ATTEMPTS} times in a row; {mend}") from error
                for task in self._running.values():
                    backlog.put_back(task)
                self.close()

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=bool(self._running))
        self._executor, self._running = None, {}

    def _until_broken(self, backlog: Backlog) -> Iterator[Done]:
        while backlog.units:
            while len(self._running) < 2 * self.workers and (task := backlog.take(self.workers)):
                self._submit(task, backlog)
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                done, task = future.result(), self._running.pop(future)
                if done is None:
                    self._submit(task, backlog, self._parcel)
                else:
                    yield done

    def _submit(self, task: Task, backlog: Backlog, parcel: bytes = b"") -> None:
        executor = self._executor or self._start()
        try:
            self._running[executor.submit(child.perform, task, parcel)] = task
        except BrokenExecutor:
            backlog.put_back(task)
            raise

    def _start(self) -> ProcessPoolExecutor:
        with _deaf_to_ctrl_c():
            self._executor = ProcessPoolExecutor(
                self.workers, initializer=child.join, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            self._executor.submit(int)  # the processes start with the first task
        return self._executor


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes started inside ignore Ctrl-C from their first instruction on. It is for this one to stop them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
