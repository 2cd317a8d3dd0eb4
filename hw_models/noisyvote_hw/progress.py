"""Progress reports from long work.

Any layer may call `phase`, `report` and `steps`. They do nothing outside a `listening` block.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Phase(NamedTuple):
    """A piece of work that is under way. `share` is the fraction that is done, or None until that is reported."""

    title: str
    share: float | None = None


Listener = Callable[[tuple[Phase, ...]], None]  # is given the open phases, outermost first, whenever they change

_listening: ContextVar[tuple[Listener, list[Phase]] | None] = ContextVar("listening", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress that this thread reports in the block to `listener`, which must be quick to call."""
    token = _listening.set((listener, []))
    try:
        yield
    finally:
        _listening.reset(token)


@contextmanager
def phase(title: str) -> Iterator[Callable[[float], None]]:
    """Name the work that is done inside, as in "Fitting gains".

    Phases nest. This yields a function that reports on this phase even from within another.
    """
    if (current := _listening.get()) is None:
        yield lambda share: None
        return
    listener, phases = current
    depth = len(phases)
    phases.append(Phase(title))
    try:
        listener(tuple(phases))
        yield partial(_move, listener, phases, depth)
    finally:
        del phases[depth:]
    listener(tuple(phases))


def report(share: float) -> None:
    """Say what fraction of the innermost phase is done."""
    if (current := _listening.get()) is None:
        return
    listener, phases = current
    if phases:
        _move(listener, phases, -1, share)


def _move(listener: Listener, phases: list[Phase], depth: int, share: float) -> None:
    phases[depth] = Phase(phases[depth].title, min(max(float(share), 0.0), 1.0))
    listener(tuple(phases))


def steps(items: Collection[T]) -> Iterator[T]:
    """Yield the items, and report each as an equal share of the innermost phase once it has been dealt with."""
    for done, item in enumerate(items, 1):
        yield item
        report(done / len(items))
