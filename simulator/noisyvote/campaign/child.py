"""What runs in a pool's process. It imports little at first, to be tied to its parent before the slow imports."""

import gc
import os
import signal
import threading
import time
from typing import TYPE_CHECKING

from noisyvote.campaign.garbage import Sweeper

if TYPE_CHECKING:
    from noisyvote.campaign.work import Task
    from noisyvote.campaign.worker import Done

_WATCH_S = 0.2

_parcel, _sweep = b"", Sweeper()


def join(parent: int) -> None:
    """Leave Ctrl-C to the parent, die with it, and load the libraries."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    gc.disable()  # importing leaves no garbage worth a search
    import noisyvote.campaign.worker  # noqa: F401

    gc.freeze()
    gc.enable()


def perform(task: "Task", parcel: bytes) -> "Done | None":
    """None asks for the parcel. Sent at the start instead, a large one would make the processes start in turn."""
    from noisyvote.campaign.worker import perform_remotely

    global _parcel
    _parcel = _parcel or parcel
    return perform_remotely(_parcel, task, _sweep) if _parcel else None


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_WATCH_S)
    os._exit(1)
