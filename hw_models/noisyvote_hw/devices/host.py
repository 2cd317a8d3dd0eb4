"""The host's side of a device during one trial.

The host keeps a copy of what the device's memory should hold, and checks every result against the reference walk over
that copy. A device that is disturbed or wrongly built therefore ends the run, instead of changing its results.
`beam.recorder` lets the run go on.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from noisyvote_hw.base import Bits, Ints
from noisyvote_hw.devices.beam.log import DeviceLog
from noisyvote_hw.devices.protocol.client import Client, Results
from noisyvote_hw.errors import DeviceError, InputError
from noisyvote_hw.memory import Image
from noisyvote_hw.memory.core import Core, Outputs
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.signal import TICKS_PER_S

ErrorContext = Callable[[], AbstractContextManager[None]]  # adds the device's name to a DeviceError raised inside

_CHECKED_AT_ONCE = 2048  # rows


class Host:
    """Loads nodes into a device and runs their inferences.

    One request computes all the nodes, so each node's core buffers its results until they are asked for.
    """

    def __init__(
        self, client: Client, images: dict[int, Image], inputs: Inputs, clock_hz: float | None, named: ErrorContext
    ) -> None:
        if clock_hz is not None and not client.limits.counts_cycles:
            remedy = "remove clock_hz, and set timing.compute"
            raise InputError(f"counts no cycles for a clock to time; {remedy}", "clock_hz")
        self.client = client
        self.clock_hz = clock_hz
        self._named = named
        self._ended_by: BaseException | None = None
        self.served = 0  # inferences that the device has computed
        self._inputs = inputs
        addresses = client.install(list(images.values()))
        self._cores = [self._new_core(node, images[node], at) for node, at in zip(images, addresses, strict=True)]
        self.cores: dict[int, Core] = {core.node: core for core in self._cores}
        self.verify()

    def _new_core(self, node: int, image: Image, address: int) -> "DeviceCore":
        return DeviceCore(self, node, image, address)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Surround each use of the device. An error gains the device's name, and ends every later use at once.

        SimPy lets the other nodes take their turn before it passes on one node's exception. Each of them would wait
        for a dead device again, or go on after Ctrl-C.
        """
        if self._ended_by:
            raise self._ended_by
        try:
            with self._named():
                yield
        except BaseException as error:
            self._ended_by = error
            raise

    @property
    def log(self) -> DeviceLog | None:
        """The device's own upsets, hangs and restarts, if they are recorded."""
        return None

    @property
    def retries(self) -> int:
        return self.client.link.retries

    def verify(self) -> None:
        """Read back every node's memory, and raise DeviceError if it differs from the host's copy."""
        for core in self._cores:
            core.confirm(0, len(core.stored))

    def finish(self) -> None:
        """End the trial."""
        self.verify()

    def close(self) -> None:
        """Leave the trial, whether it was finished or broke off. The device is not asked for anything."""

    def compute_ticks(self) -> dict[int, Ints]:
        """Measure each node's compute time on each row, in ticks, with its memory as it is now.

        The result is empty without a clock. These inferences are not counted in `served`.
        """
        if self.clock_hz is None:
            return {}
        with self.in_use():
            results = self._infer(self._inputs)
        return {core.node: _ticks(own, self.clock_hz) for core, own in zip(self._cores, results, strict=True)}

    def _infer(self, rows: Inputs) -> list[Results]:
        """Each node's results, (rows, its sums)."""
        return np.hsplit(self.client.infer(rows), len(self._cores))

    def run(self, start: int, stop: int) -> None:
        """Have the device compute these inferences for all its nodes."""
        for first in range(start, stop, _CHECKED_AT_ONCE):
            rows = self._inputs[np.arange(first, min(first + _CHECKED_AT_ONCE, stop)) % len(self._inputs)]
            for core, results in zip(self._cores, self._infer(rows), strict=True):
                core.receive(first, rows, results)
            self.served += len(rows)


class DeviceCore:
    """The core of one node on a device. `stored` is the host's copy of what its memory should hold."""

    def __init__(self, host: Host, node: int, image: Image, address: int) -> None:
        self.node = node
        self.stored: Bits = image.words.copy()
        self._host = host
        self._image = image
        self._address = address
        self._taken = self._ready = 0  # results for the inferences from `_taken` up to `_ready` are buffered
        self._waiting: list[Results] = []

    def outputs(self, start: int, stop: int) -> Outputs:
        assert self._taken == start < stop, "a node's inferences are asked for once each, in order"
        with self._host.in_use():
            self._host.run(self._ready, stop)
        waiting = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        results = waiting[: stop - start]
        self._taken = stop
        self._waiting = [waiting[stop - start :]] if stop < self._ready else []
        values = np.where(results["detected"], np.nan, results["sum"] * self._image.program.step).T.ravel()
        if self._host.clock_hz is None:
            return Outputs(values)
        return Outputs(values, _ticks(results, self._host.clock_hz))

    def flip(self, word: int, mask: int) -> None:
        with self._host.in_use():
            self._host.client.flip(self._address + word, mask)
            self._changed(word, self.stored[word] ^ np.uint64(mask))

    def scrub(self) -> None:
        """Rewrite only the words that upsets hit: rewriting the rest would hide a change that nobody asked for."""
        with self._host.in_use():
            for word in np.flatnonzero(self.stored != self._image.words).tolist():
                self._host.client.load(self._address + word, self._image.words[word : word + 1])
                self._changed(word, self._image.words[word])

    def receive(self, first: int, rows: Inputs, results: Results) -> None:
        """Check the results of inferences from `first` on, and keep those that this node still needs."""
        sums, detected = (own.reshape(-1, len(rows)).T for own in self._image.run(rows, self.stored))
        if len(wrong := np.argwhere((results["sum"] != sums) | (results["detected"] != detected))):
            self.confirm(0, len(self.stored))
            at, word = wrong[0]
            given = _as_text(results["sum"][at, word], results["detected"][at, word])
            due = _as_text(sums[at, word], detected[at, word])
            cause = f"node {self.node} gave {given} on inference {first + at:,}, where its image gives {due}"
            raise DeviceError(f"{cause}; try `noisyvote device check` on it")
        self.keep(first, results)

    def keep(self, first: int, results: Results) -> None:
        """Buffer those of the results, of inferences from `first` on, that follow the ones already buffered."""
        if first <= self._ready < first + len(results):
            self._waiting.append(results[self._ready - first :])
            self._ready = first + len(results)

    def confirm(self, word: int, count: int) -> None:
        """Read back `count` words from `word` on, and raise DeviceError if they differ from the host's copy."""
        found = self._host.client.read(self._address + word, count)
        if len(wrong := np.flatnonzero(found != self.stored[word : word + count])):
            at = word + wrong[0]
            cause = f"word {at} of node {self.node} reads {found[wrong[0]]:#018x}, not {self.stored[at]:#018x}"
            raise DeviceError(f"{cause}; its memory is faulty, or was changed unasked")

    def _changed(self, word: int, value: np.uint64) -> None:
        """Record a word's new value, confirm it on the device, and discard the buffered results."""
        self.stored[word] = value
        self.confirm(word, 1)
        self._ready = self._taken  # whatever was computed ahead is out of date
        self._waiting = []


def _ticks(results: Results, clock_hz: float) -> Ints:
    return np.rint(results["cycles"][:, 0] * (TICKS_PER_S / clock_hz)).astype(np.int64)


def _as_text(total: int, detected: int) -> str:
    return "a detected error" if detected else f"the sum {total}"
