"""Sparing Python two chores that slow a short run. Neither changes a result."""

import atexit
import gc
import sys
from collections.abc import Callable
from functools import wraps
from traceback import walk_stack
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_FRAME_SLOTS = 2**15  # CPython rounds a chunk up to a power of two, which leaves as many again: over 1,000 frames


def collect_less_garbage() -> None:
    """Keep the collector from searching the libraries' objects, which stay to the end. It holds for the process."""

    def spare_imports(phase: str, _details: object) -> None:
        callers = (frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe()))
        if phase == "start" and "importlib._bootstrap" in callers:
            gc.freeze()

    gc.set_threshold(10_000)
    gc.callbacks.append(spare_imports)
    atexit.register(gc.freeze)


def with_room_for_frames(function: Callable[P, R]) -> Callable[P, R]:
    """Run a function, and all that it calls, in one chunk of the interpreter's stack.

    CPython keeps frames in chunks of 16 KiB. It maps a new one from the system whenever a call does not fit, and unmaps
    it on return, so a loop that happens to sit at the end of a chunk runs many times slower. A frame that claims to be
    large gets a large chunk.
    """

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        return function(*arguments, **keywords)

    call.__code__ = call.__code__.replace(co_stacksize=_FRAME_SLOTS)  # type: ignore[attr-defined]
    return call
