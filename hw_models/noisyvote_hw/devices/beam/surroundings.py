"""The test environment of a recorded device: how its link is opened, and which clock times its exposure.

A recorded device has `on_mismatch: record`: its errors are logged, as in a radiation test, and do not end the run.
"""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from noisyvote_hw.devices.beam.log import Logbook
from noisyvote_hw.devices.protocol.link import Link
from noisyvote_hw.random.streams import Stream


class TrialSetting(NamedTuple):
    """What recording needs to know of the trial."""

    size: int = 4096  # the number of nodes
    rate_hz: float = 1000
    scrub_every_s: float | None = None
    stream: Stream = Stream((0,))
    logbook: Logbook = Logbook()


class Surroundings:
    """A real test, which is timed by the wall clock and in which the host injects nothing.

    So `reach` and `pass_over` do nothing here. They are hooks for the subclass `emulated_beam.Irradiation`, which
    injects events (upsets, hangs and restarts) into an emulator, in simulated time.
    """

    def __init__(self, open_link: Callable[[], AbstractContextManager[Link]]) -> None:
        self.open = open_link

    def exposure_s(self, inference: int) -> float:
        """The present time on the clock of the exposure, given the inference that comes next."""
        return time.monotonic()

    def unix_s(self) -> float | None:
        return time.time()

    def reach(self, inference: int) -> float:
        """Advance to this inference, and inject the events that are due before it.

        Returns the first inference after the next event, or infinity if there will be none.
        """
        return math.inf

    def pass_over(self, inference: int) -> None:
        """Drop the events that are due before this inference, as the device was down."""
