"""Where a recorded device is: how it is reached, and by which clock it is exposed."""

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
    """The real world, in which things befall a device by the wall clock. An emulated beam overrides this."""

    def __init__(self, open_link: Callable[[], AbstractContextManager[Link]]) -> None:
        self.open = open_link

    def exposure_s(self, inference: int) -> float:
        """The clock of the exposure, now that this inference is next."""
        return time.monotonic()

    def unix_s(self) -> float | None:
        return time.time()

    def reach(self, inference: int) -> float:
        """Let happen what is due before this inference, and return the first inference before which more is."""
        return math.inf

    def pass_over(self, inference: int) -> None:
        """Drop what is due before this inference, as the device was down."""
