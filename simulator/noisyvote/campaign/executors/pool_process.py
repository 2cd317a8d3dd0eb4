"""The code that runs in a pool's process. It imports little, so as to watch its parent before the slow imports."""

import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NamedTuple

import psutil

from noisyvote_hw.interpreter import collect_less_garbage, with_room_for_frames
from noisyvote_hw.progress import Phase, listening

if TYPE_CHECKING:
    from noisyvote.campaign.backlog import WorkBatch
    from noisyvote.campaign.executors.worker import BatchResult, GarbageCollector

REPORT_EVERY_S = 0.2
_PARENT_POLL_S = 0.2


class BatchProgress(NamedTuple):
    """How far a process has come with a batch. It is short enough for a pipe to carry it in one piece."""

    batch: int  # the number that the parent gave it
    units_done: float = 0
    phase: Phase | None = None  # the innermost that is open


class _Reporter:
    """Keeps this process's latest progress, which a thread sends to the parent whenever it has changed."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._latest = BatchProgress(-1)
        threading.Thread(target=self._send, args=(self._latest,), daemon=True).start()

    def begin(self, batch: int) -> None:
        self._latest = BatchProgress(batch)

    def note_progress(self, units_done: float) -> None:
        self._latest = self._latest._replace(units_done=units_done)

    def note_phases(self, phases: tuple[Phase, ...]) -> None:
        self._latest = self._latest._replace(phase=phases[-1] if phases else None)

    def _send(self, sent: BatchProgress) -> None:
        with suppress(OSError):  # the parent has gone
            while True:
                time.sleep(REPORT_EVERY_S)
                if self._latest != sent:
                    sent = self._latest
                    self._pipe.send(sent)


_payload = b""
_reporter: _Reporter
_collect_garbage: "GarbageCollector"


@with_room_for_frames
def initialise(parent: int, pipe: Connection) -> None:
    """Set up a new process: ignore Ctrl-C, exit when the parent does, and load the libraries."""
    global _reporter, _collect_garbage
    _reporter = _Reporter(pipe)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    collect_less_garbage()
    from noisyvote.campaign.executors.worker import GarbageCollector

    _collect_garbage = GarbageCollector()


@with_room_for_frames
def perform(number: int, batch: "WorkBatch", payload: bytes) -> "BatchResult | None":
    """Run a batch, or return None to ask for the pickled worker if this process has not been sent it yet.

    The payload is sent on request because a large one, sent at start-up, would make the processes start one by one.
    """
    from noisyvote.campaign.executors.worker import perform_remotely

    global _payload
    _payload = _payload or payload
    if not _payload:
        return None
    _reporter.begin(number)
    with listening(_reporter.note_phases):
        return perform_remotely(_payload, batch, _collect_garbage, _reporter.note_progress)


def _die_with(parent: int) -> None:
    """Exit when the parent does. It is watched itself, as on Windows `os.getppid` outlives it."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_PARENT_POLL_S)
    os._exit(1)
