"""Making Ctrl-C end in a KeyboardInterrupt, wherever it strikes.

Python raises that in whichever Python code runs next, and some of that cannot pass it on. A compiled kernel calls
Python to build the arrays that it returns, and then fails with a SystemError or crashes. A library that is being
imported reports an ImportError. A destructor or a callback from the compiler prints the exception and drops it. In
those places the interrupt is put off until the code that called them takes its next step.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

# The modules whose code cannot pass on a KeyboardInterrupt.
_CALLED_BY_KERNELS = "numba.core.serialize"
_IMPORTING = "importlib._bootstrap"


class _Handler:
    """The handler of SIGINT. It looks only at calls that are made after its own creation."""

    def __init__(self) -> None:
        self.count = 0  # how often Ctrl-C was pressed
        self._outer = set(_callers(sys._getframe(1)))

    def __call__(self, _signal: int, frame: FrameType | None) -> None:
        self.count += 1
        safe = self._first_safe(frame)
        if safe is None or safe is frame:
            raise KeyboardInterrupt
        _interrupt_next_step(safe)

    def recover(self, unraisable: Any) -> None:
        """Raise again an interrupt that Python had to drop, and keep quiet about objects that it left half made."""
        if isinstance(unraisable.exc_value, KeyboardInterrupt) and (safe := self._first_safe(sys._getframe(1).f_back)):
            _interrupt_next_step(safe)

    def _first_safe(self, frame: FrameType | None) -> FrameType | None:
        """The innermost frame in which an interrupt can be raised. A second Ctrl-C does not wait for an import."""
        fragile = {_CALLED_BY_KERNELS, _IMPORTING} if self.count == 1 else {_CALLED_BY_KERNELS}
        safe = frame
        for caller in _callers(frame):
            if caller in self._outer:
                break
            if caller.f_globals.get("__name__") in fragile:
                safe = caller.f_back
        return safe


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _interrupt_next_step(frame: FrameType) -> None:
    """Raise KeyboardInterrupt when this frame next runs, from a trace function. Raising it also ends the tracing."""

    def interrupt(*_: object) -> NoReturn:
        raise KeyboardInterrupt

    frame.f_trace = interrupt
    sys.settrace(lambda *_: None)


@contextmanager
def interruptible() -> Iterator[None]:
    """Make the block end with KeyboardInterrupt if Ctrl-C is pressed in it, whatever other error that causes.

    A program that ignores Ctrl-C, or has a handler of its own, is left as it is.
    """
    outer = signal.getsignal(signal.SIGINT)
    outer_hook = sys.unraisablehook
    is_usual = outer is signal.default_int_handler or isinstance(outer, _Handler)
    if not is_usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = _Handler()
    try:
        sys.unraisablehook = lambda dropped: handler.recover(dropped) if handler.count else outer_hook(dropped)
        signal.signal(signal.SIGINT, handler)
        yield
    finally:
        signal.signal(signal.SIGINT, outer)
        sys.unraisablehook = outer_hook
        if handler.count:
            raise KeyboardInterrupt from None


@contextmanager
def held_back() -> Iterator[None]:
    """Defer Ctrl-C until the block ends.

    Processes started in the block never get it, so their parent must stop them.
    """
    is_main = threading.current_thread() is threading.main_thread()  # no other thread is interrupted
    pressed = []
    if is_main:
        handler = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if is_main:
            signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)
