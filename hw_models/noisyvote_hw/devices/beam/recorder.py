"""The host's side of a device that may differ from the software, hang or restart, without ending the run."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from noisyvote_hw.base import Bits
from noisyvote_hw.devices.beam.attribution import WrongOutputs
from noisyvote_hw.devices.beam.connection import Connection
from noisyvote_hw.devices.beam.journal import Journal
from noisyvote_hw.devices.beam.log import DeviceEvent, DeviceLog, EventKind, FoundUpset
from noisyvote_hw.devices.beam.recorded_core import RecordedCore
from noisyvote_hw.devices.beam.surroundings import Surroundings, TrialSetting
from noisyvote_hw.devices.host import DeviceCore, ErrorContext, Host
from noisyvote_hw.devices.protocol import messages
from noisyvote_hw.devices.protocol.client import Client, RestartedError
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.base import Inputs

_AT_ONCE = 64  # inferences, all of which are lost if the device fails during one of them


class Recorder(Host):
    """Passes on the device's own outputs, and reads its memory back every `period` inferences.

    A read-back logs and repairs the words that changed unasked. A device that hangs or restarts sends no word until
    the next read-back, which loads it again. Whatever is logged goes to the setting's logbook at once.
    """

    def __init__(
        self,
        connection: Connection,
        surroundings: Surroundings,
        images: dict[int, Image],
        inputs: Inputs,
        clock_hz: float | None,
        named: ErrorContext,
        setting: TrialSetting,
        period: int,
    ) -> None:
        self._connection = connection
        self._surroundings = surroundings
        self._images = images
        self._setting = setting
        self._period = period

        self._now = 0  # the next inference
        self._due = period  # the inference before which the memory is next read back
        self._recorded: dict[int, RecordedCore] = {}
        self._failure: int | None = None  # while the device is down, the index of its hang or restart in the log
        self._unexplained: dict[int, int] = {}  # by image, the index of the event that the last read-back left open
        self._settled_upsets = 0  # later ones are from a read-back that broke off, and may be found again
        self._is_writing = False  # while set, the memory may differ from the host's copy without any upset

        words = sum(len(image.words) for image in images.values())
        bits = sum(image.size_bits for image in images.values())
        self._journal = Journal(words, bits, self._clock_s, surroundings.unix_s, setting.logbook)
        self._start(lambda client: Host.__init__(self, client, images, inputs, clock_hz, named))

    def _start(self, install: Callable[[Client], None]) -> None:
        """Load the device. If it cannot be loaded, though it was last known to work, that is logged as a hang."""
        previous = self._setting.logbook.previous
        was_working = previous is not None and not previous.ends_down

        def load(client: Client) -> None:
            nonlocal was_working
            was_working = True
            self._settled_upsets = len(self._journal.upsets)
            self._journal.begin()
            self._journal.memory_is_loaded()
            install(client)

        def note_failure(error: DeviceError) -> None:
            if was_working and self._failure is None:
                self._fail(error)
            self._journal.store_if_due()

        if previous is None:
            self._connection.open()  # a port that is not there is refused at once
        try:
            self._connection.insist(load, note_failure)
            self._is_working_again()
        finally:
            self._journal.store()

    def _new_core(self, node: int, image: Image, address: int) -> DeviceCore:
        self._recorded[node] = RecordedCore(self, node, image, address, self._changing)
        return self._recorded[node]

    @property
    def retries(self) -> int:
        return self._connection.retries

    @property
    def log(self) -> DeviceLog:
        return self._journal.log

    def run(self, start: int, stop: int) -> None:
        """Have the device compute up to inference `stop`. It computes none twice, as its memory changes unasked."""
        while self._now < stop:
            if self._now >= self._due:
                self._due += self._period
                self._read_back()
            self._journal.store_if_due()
            end = min(stop, self._due)
            if self._failure is None:
                self._compute(end)
            else:
                self._lose(end, self._failure)

    def verify(self) -> None:
        """Read back what was just loaded."""
        self._examine()

    def finish(self) -> None:
        self._read_back(is_last=True)
        self._journal.is_finished = True

    def close(self) -> None:
        self._journal.store()

    def _clock_s(self) -> float:
        return self._surroundings.exposure_s(self._now)

    def _compute(self, end: int) -> None:
        """Have the device compute the next few inferences before `end`, or else log its failure."""
        try:
            stop = int(min(end, self._now + _AT_ONCE, self._surroundings.reach(self._now)))
            super().run(self._now, stop)
        except DeviceError as error:
            self._fail(error)
        else:
            self._now = stop

    def _lose(self, end: int, failure: int) -> None:
        """Give the inferences up to `end` no result, as the device is down."""
        value_bits = next(iter(self._images.values())).program.value_bits
        lost = np.zeros((end - self._now, 1), messages.result_type(value_bits, self.client.limits.counts_cycles))
        lost["detected"] = 1
        for core in self._cores:
            core.keep(self._now, lost)
        self._journal.lengthen_event(failure, len(lost))
        self._now = end

    def _changing(self, change: Callable[[], None]) -> None:
        """Make a change to the memory that the run asks for, after reading back the changes that it did not."""
        with self.in_use():
            self._read_back()
            try:
                self._write(change)
            except DeviceError as error:
                self._fail(error)

    def _write(self, change: Callable[[], None]) -> None:
        """Change the memory. If the device fails meanwhile, what it holds is unknown until it is loaded again."""
        self._is_writing = True
        change()
        self._is_writing = False

    def _read_back(self, is_last: bool = False) -> None:
        if self._failure is None:
            try:
                self._surroundings.reach(self._now)
                self._examine()
                if self._unexplained and not is_last:  # the registers that describe the images may have been hit
                    self._write(partial(self._load, self.client))
            except DeviceError as error:
                self._fail(error)
        if self._failure is not None:
            self._recover(self._journal.events[self._failure].kind, is_last)

    def _examine(self) -> None:
        """Read all the memory, and log and repair what has changed.

        Each image's upsets are stored as soon as it has been read. They count towards the rate only once all the
        images have been, as the time before a read-back that breaks off does not count as watched.
        """
        journal = self._journal
        first = self._settled_upsets
        began_s = self._clock_s()
        blank = FoundUpset(self._now / self._setting.rate_hz, self._surroundings.unix_s(), 0, 0, 0, 0, (), "masked")
        words: dict[int, Bits] = {}
        unexplained: dict[int, WrongOutputs] = {}
        found: list[tuple[RecordedCore, FoundUpset]] = []
        words_before = Counter[int]()  # by node, the words of its earlier images
        for image, core in self._recorded.items():
            node = image % self._setting.size
            words[image] = core.read()
            place = blank._replace(node=node, word=words_before[node])
            upsets, unexplained[image] = core.examine(words[image], self._inputs, place)
            words_before[node] += len(words[image])
            found += [(core, upset) for upset in upsets]
            if len(found) > len(journal.upsets) - first:
                journal.put_upsets(first, [upset._replace(widths=()) for _, upset in found])
                journal.store()

        journal.put_upsets(first, [upset for _, upset in found])
        journal.memory_was_read(began_s)
        self._settled_upsets = len(journal.upsets)
        for image, core in self._recorded.items():
            self._note_unexplained(image, unexplained[image])
            core.forget_wrong_outputs()
        journal.store_if_due()

        for image, core in self._recorded.items():
            self._write(partial(core.repair, words[image]))
        journal.put_upsets(first, [core.with_stuck_bits(upset) for core, upset in found])
        journal.store_if_due()

    def _note_unexplained(self, image: int, wrong: WrongOutputs) -> None:
        """Log wrong outputs that no upset explains. Those that go on over several read-backs are one event."""
        count = len(wrong.inferences)
        if not count:
            self._unexplained.pop(image, None)
        elif image in self._unexplained:
            self._journal.lengthen_event(self._unexplained[image], count)
        else:
            time_s = int(wrong.inferences[0]) / self._setting.rate_hz
            detail = f"node {image % self._setting.size} gave outputs that its memory does not explain"
            event = DeviceEvent(time_s, self._surroundings.unix_s(), "unexplained", count, detail)
            self._unexplained[image] = self._journal.add_event(event)

    def _load(self, client: Client) -> None:
        self.client = client
        self._settled_upsets = len(self._journal.upsets)
        self._journal.memory_is_loaded()
        client.install([replace(image, words=self._recorded[at].stored) for at, image in self._images.items()])

    def _fail(self, error: DeviceError) -> None:
        """Log a hang or a restart."""
        kind: EventKind = "restart" if isinstance(error, RestartedError) else "hang"
        cause = re.split(r";| \(", str(error))[0]  # without the remedy, or the system's words, which may name the port
        event = DeviceEvent(self._now / self._setting.rate_hz, self._surroundings.unix_s(), kind, 0, cause)
        self._failure = self._journal.add_event(event)
        self._journal.device_is_down()
        self._journal.store()

    def _recover(self, kind: EventKind, is_last: bool) -> None:
        """Revive the device and load it again, unless the trial is over.

        Upsets since the last read-back are lost with the memory, unless a board has come back by itself.
        """
        self._surroundings.pass_over(self._now)
        answers = kind == "restart"
        may_hold_its_memory = kind == "hang" and not self._is_writing and self._connection.patience > 1
        if may_hold_its_memory:
            with suppress(DeviceError):
                self._examine()
                answers = True
        for core in self._recorded.values():
            core.forget_wrong_outputs()
        if not is_last:
            self._journal.store()
            self._connection.insist(self._load, lambda _: self._journal.store_if_due(), has_failed=not answers)
        if answers or not is_last:
            self._is_working_again()

    def _is_working_again(self) -> None:
        self._failure = None
        self._is_writing = False
        self._journal.device_is_up()
