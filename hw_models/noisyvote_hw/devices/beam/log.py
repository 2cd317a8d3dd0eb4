"""What the host records of a device in one trial. These tuples are stored: add fields at the end, with defaults."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

Outcome = Literal["silent", "detected", "masked", "corrected", "unused"]
EventKind = Literal["hang", "restart", "unexplained"]


class FoundUpset(NamedTuple):
    """A word that a read-back found changed, though the host had not asked for that."""

    time_s: float  # of the read-back, from the trial's start
    unix_s: float | None  # the same by the wall clock; None under an emulated beam
    node: int
    word: int  # numbered through the node's images, of which each class has one
    address: int  # in the device
    mask: int  # the bits that were inverted
    widths: tuple[int, ...]  # of the strikes that count towards the rate: runs of neighbouring inverted bits
    outcome: Outcome  # at the node's output
    wrong: int = 0  # outputs that it changed without a flag
    flagged: int = 0  # outputs on which the node flagged an error
    stuck: int = 0  # the bits that rewriting did not restore


class DeviceEvent(NamedTuple):
    """A hang, a restart, or wrong outputs that no upset in memory explains."""

    time_s: float  # of the first inference that it affected
    unix_s: float | None  # when the host noticed it
    kind: EventKind
    inferences: int  # that were lost or wrong
    detail: str


class DeviceLog(NamedTuple):
    """One device's trial, or as much of it as was run.

    Its seconds are the wall clock's, or simulated ones under an emulated beam.
    """

    words: int
    bits: int  # in use
    elapsed_s: float  # for a board, since the end of the run's previous trial
    running_s: float  # in which a hang or a restart could begin
    watched_s: float  # between read-backs that both succeeded, so that an upset would have been found
    read_backs: int
    upsets: list[FoundUpset]
    events: list[DeviceEvent]
    began_unix_s: float | None = None  # tells the attempts at one trial apart; None under an emulated beam
    ends_down: bool = False  # whether the device was not working when the log ended
    broke_off: bool = False  # whether the log ends before the trial's last inference

    @property
    def entries(self) -> int:
        return len(self.upsets) + len(self.events)


class LogUpdate(NamedTuple):
    """What is new in a log. Its upsets and events replace those that are already known, from the given indices on."""

    log: DeviceLog
    first_upset: int
    first_event: int


class Logbook(NamedTuple):
    """Where a device's log is stored while its trial runs. The default stores nothing."""

    store: Callable[[LogUpdate], None] = lambda update: None
    previous: DeviceLog | None = None  # the last update of this run's previous trial on the same board


def replayed(updates: Iterable[LogUpdate]) -> DeviceLog:
    """The log that results from applying these updates in order. There must be at least one."""
    upsets: list[FoundUpset] = []
    events: list[DeviceEvent] = []
    for update in updates:
        upsets[update.first_upset :] = update.log.upsets
        events[update.first_event :] = update.log.events
    return update.log._replace(upsets=upsets, events=sorted(events, key=lambda event: event.time_s))
