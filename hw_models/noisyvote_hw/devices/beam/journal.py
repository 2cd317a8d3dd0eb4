"""A device's log while it is being written: its entries, its clocks, and what of it is not stored yet."""

from collections.abc import Callable
from time import monotonic

from noisyvote_hw.devices.beam.log import DeviceEvent, DeviceLog, FoundUpset, Logbook, LogUpdate, replayed

_STORE_EVERY_S = 1.0  # of the wall clock: the most time of exposure that a killed run fails to record


class Journal:
    """Collects one trial's log, and hands each change to the logbook.

    The exposure begins when the device first answers. After an earlier trial of the same run it goes on from that
    trial's end, as the beam stays on between trials. The device counts as down until it has been loaded.
    """

    def __init__(
        self, words: int, bits: int, clock_s: Callable[[], float], unix_s: Callable[[], float | None], logbook: Logbook
    ) -> None:
        self._size = words, bits
        self._clock_s = clock_s
        self._unix_s = unix_s
        self._logbook = logbook

        self.upsets: list[FoundUpset] = []
        self.events: list[DeviceEvent] = []
        self.is_finished = False
        self._stored_upsets = 0  # how many of the first entries the logbook has in their present form
        self._stored_events = 0
        self._has_news = False
        self._stored_at_s = monotonic()

        self._has_begun = False
        self._began_unix_s: float | None = None
        self._began_s = self._ended_s = self._watched_since_s = clock_s()
        self._down_since_s: float | None = self._began_s  # None while the device works
        self._down_s = 0.0
        self._watched_s = 0.0
        self._read_backs = 0
        if logbook.previous:
            self._continue_from(logbook.previous)

    def _continue_from(self, previous: DeviceLog) -> None:
        self.begin()
        if self._began_unix_s is not None and previous.began_unix_s is not None:
            between_trials_s = max(self._began_unix_s - previous.began_unix_s - previous.elapsed_s, 0)
            self._began_s -= between_trials_s
            self._down_since_s = self._began_s
            self._began_unix_s -= between_trials_s

    def begin(self) -> None:
        """Start the exposure, unless it has begun already."""
        if not self._has_begun:
            self._has_begun = True
            self._began_s = self._down_since_s = self._clock_s()
            self._began_unix_s = self._unix_s()

    def device_is_up(self) -> None:
        if self._down_since_s is not None:
            self._down_s += self._clock_s() - self._down_since_s
            self._down_since_s = None

    def device_is_down(self) -> None:
        if self._down_since_s is None:
            self._down_since_s = self._clock_s()

    def memory_is_loaded(self) -> None:
        """Note that the memory is being written afresh, so that no read-back will find an upset from before now."""
        self._watched_since_s = self._clock_s()

    def memory_was_read(self, at_s: float) -> None:
        """Note a whole read-back that began at this time."""
        if at_s > self._watched_since_s:
            self._read_backs += 1
            self._watched_s += at_s - self._watched_since_s
        self._watched_since_s = at_s

    def put_upsets(self, index: int, upsets: list[FoundUpset]) -> None:
        """Replace the upsets from this index on."""
        if self.upsets[index:] != upsets:
            self._stored_upsets = min(self._stored_upsets, index)
            self._has_news = True
            self.upsets[index:] = upsets

    def add_event(self, event: DeviceEvent) -> int:
        """Log an event, and return its index."""
        self._has_news = True
        self.events.append(event)
        return len(self.events) - 1

    def lengthen_event(self, index: int, inferences: int) -> None:
        """Add to the inferences that an event has affected."""
        event = self.events[index]
        self._stored_events = min(self._stored_events, index)
        self.events[index] = event._replace(inferences=event.inferences + inferences)

    def store_if_due(self) -> None:
        """Store new entries at once, and the passing of time every second."""
        if self._has_news or monotonic() > self._stored_at_s + _STORE_EVERY_S:
            self.store()

    def store(self) -> None:
        """Bring the log up to the present, and hand the logbook what it lacks."""
        if not self._has_begun:
            return
        self._ended_s = self._clock_s()
        self._logbook.store(self._update(self._stored_upsets, self._stored_events))
        self._stored_upsets = len(self.upsets)
        self._stored_events = len(self.events)
        self._has_news = False
        self._stored_at_s = monotonic()

    @property
    def log(self) -> DeviceLog:
        """The whole log, with its times as they were when it was last stored."""
        return replayed([self._update(0, 0)])

    def _update(self, first_upset: int, first_event: int) -> LogUpdate:
        elapsed_s = self._ended_s - self._began_s
        down_s = self._down_s
        if self._down_since_s is not None:
            down_s += self._ended_s - self._down_since_s
        log = DeviceLog(
            *self._size,
            elapsed_s=elapsed_s,
            running_s=max(elapsed_s - down_s, 0),
            watched_s=self._watched_s,
            read_backs=self._read_backs,
            upsets=self.upsets[first_upset:],
            events=self.events[first_event:],
            began_unix_s=self._began_unix_s,
            ends_down=self._down_since_s is not None,
            broke_off=not self.is_finished,
        )
        return LogUpdate(log, first_upset, first_event)
