"""The host's side of a device that may differ from the software, hang or restart, without ending the run."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from noisyvote_hw.devices.beam.attribution import WrongOutputs
from noisyvote_hw.devices.beam.connection import Connection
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
    the next read-back, which loads it again.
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
        self._connection, self._surroundings, self._images = connection, surroundings, images
        self._setting, self._period = setting, period
        self._now, self._due = 0, period  # the next inference, and that before which the memory is next read
        self._upsets, self._events = list[FoundUpset](), list[DeviceEvent]()
        self._failure: DeviceEvent | None = None  # while the device is down
        self._failed_at = self._read_backs = 0
        self._unexplained: dict[int, int] = {}  # by image, the event that the last read-back left open
        self._watched_s = self._down_s = self._down_since_s = 0.0
        self._began_s = self._read_s = self._ended_s = self._clock_s()
        self._recorded: dict[int, RecordedCore] = {}
        connection.insist(partial(super().__init__, images=images, inputs=inputs, clock_hz=clock_hz, named=named))

    def _new_core(self, node: int, image: Image, address: int) -> DeviceCore:
        self._recorded[node] = RecordedCore(self, node, image, address, self._changing)
        return self._recorded[node]

    @property
    def retries(self) -> int:
        return self._connection.retries

    @property
    def log(self) -> DeviceLog:
        images, elapsed_s = self._images.values(), self._ended_s - self._began_s
        size = sum(len(image.words) for image in images), sum(image.size_bits for image in images)
        times_s = elapsed_s, elapsed_s - self._down_s, self._watched_s
        return DeviceLog(*size, *times_s, self._read_backs, self._upsets, sorted(self._events, key=lambda e: e.time_s))

    def run(self, start: int, stop: int) -> None:
        """Have the device compute up to inference `stop`. It computes none twice, as its memory changes unasked."""
        while self._now < stop:
            if self._now >= self._due:
                self._due += self._period
                self._read_back()
            first, end = self._now, min(stop, self._due)
            if self._failure is None:
                try:
                    self._compute(first, int(min(end, first + _AT_ONCE, self._surroundings.reach(first))))
                    continue
                except DeviceError as error:
                    self._fail(error)
            lost = np.zeros(end - first, messages.result_type(self._value_bits, self.client.limits.counts_cycles))
            lost["detected"], self._now = 1, end
            for core in self._cores:
                core.keep(first, lost)

    def verify(self) -> None:
        """Read back what was just loaded."""
        self._examine()

    def finish(self) -> None:
        self._read_back(is_last=True)
        self._ended_s = self._clock_s()

    @property
    def _value_bits(self) -> int:
        return next(iter(self._images.values())).program.value_bits

    def _clock_s(self) -> float:
        return self._surroundings.exposure_s(self._now)

    def _compute(self, first: int, stop: int) -> None:
        super().run(first, stop)
        self._now = stop

    def _changing(self, change: Callable[[], None]) -> None:
        with self.named():
            self._read_back()
            try:
                change()
            except DeviceError as error:
                self._fail(error)

    def _read_back(self, is_last: bool = False) -> None:
        if self._failure is None:
            try:
                self._surroundings.reach(self._now)
                self._examine()
                if self._unexplained and not is_last:  # the registers that describe the images may have been hit
                    self._load(self.client)
            except DeviceError as error:
                self._fail(error)
        if self._failure is not None:
            self._recover(self._failure, is_last)

    def _examine(self) -> None:
        """Read all the memory, and log and repair what has changed."""
        read_s, found = self._clock_s(), [core.read() for core in self._recorded.values()]
        self._watched_s, self._read_backs = (
            self._watched_s + read_s - self._read_s,
            self._read_backs + (read_s > self._read_s),
        )
        when, first_words, logged = (self._now / self._setting.rate_hz, self._surroundings.unix_s()), Counter[int](), []
        self._read_s = read_s
        for (at, core), words in zip(self._recorded.items(), found, strict=True):
            node = at % self._setting.size
            blank = FoundUpset(*when, node, first_words[node], 0, 0, (), "masked")
            upsets, unexplained = core.examine(words, self._inputs, blank)
            first_words[node] += len(words)
            logged.append(slice(len(self._upsets), len(self._upsets) + len(upsets)))
            self._upsets += upsets
            self._note_unexplained(at, unexplained)
        for core, words, own in zip(self._recorded.values(), found, logged, strict=True):
            core.repair(words)
            self._upsets[own] = core.with_stuck_bits(self._upsets[own])

    def _note_unexplained(self, image: int, wrong: WrongOutputs) -> None:
        """Wrong outputs that go on over several read-backs are one event."""
        if not (count := len(wrong.inferences)):
            self._unexplained.pop(image, None)
            return
        if (at := self._unexplained.setdefault(image, len(self._events))) < len(self._events):
            self._events[at] = self._events[at]._replace(inferences=self._events[at].inferences + count)
            return
        time_s, node = int(wrong.inferences[0]) / self._setting.rate_hz, image % self._setting.size
        detail = f"node {node} gave outputs that its memory does not explain"
        self._events.append(DeviceEvent(time_s, self._surroundings.unix_s(), "unexplained", count, detail))

    def _load(self, client: Client) -> None:
        self.client, self._read_s = client, self._clock_s()
        client.install([replace(image, words=self._recorded[at].stored) for at, image in self._images.items()])

    def _fail(self, error: DeviceError) -> None:
        kind: EventKind = "restart" if isinstance(error, RestartedError) else "hang"
        time_s, cause = self._now / self._setting.rate_hz, str(error).partition(";")[0]
        self._failure = DeviceEvent(time_s, self._surroundings.unix_s(), kind, 0, cause)
        self._failed_at, self._down_since_s = self._now, self._clock_s()

    def _recover(self, failure: DeviceEvent, is_last: bool) -> None:
        """Upsets since the last read-back are lost with the memory, unless a board has come back by itself."""
        self._surroundings.pass_over(self._now)
        is_back = failure.kind == "restart"
        if not is_back and self._connection.patience > 1:
            with suppress(DeviceError):
                self._examine()
                is_back = True
        for core in self._recorded.values():
            core.take_wrong()
        self._events.append(failure._replace(inferences=self._now - self._failed_at))
        if not is_last:
            self._connection.insist(self._load, has_failed=not is_back)
        self._failure, self._down_s = None, self._down_s + self._clock_s() - self._down_since_s
