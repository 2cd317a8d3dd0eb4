"""Simulated time, in whole nanoseconds (ticks): when each inference arrives, and when memory is scrubbed."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from noisyvote_hw.base import Bits, Ints
from noisyvote_hw.random import draws
from noisyvote_hw.random.streams import Stream

TICKS_PER_S = 10**9
NEVER = 2**61  # 73 years; later than any trial ends, with room to add delays in 64 bits
_LOCKED_PERIODS = 64  # after this many scrubs, their phase against the arrivals is drawn again


def ticks(seconds: float) -> int:
    """Convert seconds to clock ticks (nanoseconds), saturating at NEVER."""
    return round(min(seconds * TICKS_PER_S, NEVER))


class Window(NamedTuple):
    """The consecutive inferences `start` to `stop`, which the nodes hand to the fusion process as one batch."""

    start: int
    stop: int
    period: float  # mean ticks between arrivals
    drawn: Ints | None  # the arrival ticks, unless they are periodic

    def arrivals(self, start: int, stop: int) -> Ints:
        """The arrival times, in ticks, of the inferences `start` to `stop` of this window."""
        if self.drawn is None:
            return np.rint(np.arange(start, stop) * self.period).astype(np.int64)
        return self.drawn[start - self.start : stop - self.start]

    def index_at(self, tick: int) -> int:
        """The first inference of the window that arrives at or after this tick."""
        if self.drawn is not None:
            return self.start + int(np.searchsorted(self.drawn, tick))
        index = max(self.start, math.ceil(tick / self.period) - 1)
        while index < self.stop and round(index * self.period) < tick:
            index += 1
        return min(index, self.stop)


class Clock:
    """The SimPy process that generates arrivals, periodic or Poisson, and steps through a trial window by window.

    It triggers `window_ends` one tick after a window's last arrival, when every event that affects the window is past.
    """

    def __init__(self, env: simpy.Environment, rate_hz: float, poisson_key: Bits | None) -> None:
        self.env = env
        self.window_ends = env.event()
        self._poisson_key = poisson_key
        self._window = Window(0, 0, TICKS_PER_S / rate_hz, None)

    @property
    def index(self) -> int:
        """The index of the next inference to arrive, which is the first that a state change made now affects."""
        return self._window.index_at(int(self.env.now))

    def run(self, windows: Iterable[tuple[int, int]]) -> ProcessGenerator:
        """Step through these windows, each given as its first inference and the one after its last."""
        for start, stop in windows:
            self._window = Window(start, stop, self._window.period, self._draw(start, stop))
            yield self.env.timeout(int(self._window.arrivals(stop - 1, stop)[0]) + 1 - self.env.now)
            ended, self.window_ends = self.window_ends, self.env.event()
            ended.succeed(self._window)

    def _draw(self, start: int, stop: int) -> Ints | None:
        """Draw the Poisson arrival times, in ticks, of the next window; None if arrivals are periodic."""
        if self._poisson_key is None:
            return None
        gaps = np.rint(-np.log(draws.uniforms(self._poisson_key, start, stop)[0]) * self._window.period)
        last = 0 if self._window.drawn is None else self._window.drawn[-1]
        return last + np.cumsum(np.maximum(gaps, 1).astype(np.int64))


class ScrubSchedule:
    """Periodic scrubs of all nodes, at a random phase.

    The scrubber's clock is not locked to the arrivals: now and then it slips by up to one inference. Otherwise a period
    that is a multiple of the arrivals' would hide the same share of all upsets throughout a trial.
    """

    def __init__(self, period_s: float, rate_hz: float, stream: Stream) -> None:
        self.period_s = period_s
        self._period = round(period_s * TICKS_PER_S)
        self._phase = int(stream.child("phase").generator().random() * self._period)
        self._slip = min(self._period, TICKS_PER_S / rate_hz)  # the largest slip, in ticks
        self._slip_key = stream.child("slip").keys([0])

    def ticks_since_last(self, now: int) -> int:
        epoch = now // (_LOCKED_PERIODS * self._period)
        slip = int(self._slip * draws.uniforms(self._slip_key, epoch, epoch + 1)[0, 0])
        return (now + self._phase + slip) % self._period

    def ticks_until_next(self, now: int) -> int:
        return min(self._period - self.ticks_since_last(now), NEVER)
