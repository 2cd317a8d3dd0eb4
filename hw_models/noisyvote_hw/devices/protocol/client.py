"""The protocol's commands as methods, with long transfers cut to the size of the device's buffer."""

from collections.abc import Sequence
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyvote_hw.base import Bits
from noisyvote_hw.devices.protocol import messages
from noisyvote_hw.devices.protocol.link import Link
from noisyvote_hw.devices.protocol.messages import ADDRESS, REQUEST_HEAD, WORD, Command, Limits, Status
from noisyvote_hw.errors import DeviceError, InputError
from noisyvote_hw.memory import Image
from noisyvote_hw.memory.capacity import Capacity, Demand, check_device
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.trees.program import TreeProgram

Results = NDArray[np.void]  # (rows, the sums of all nodes) of `messages.result_type`

_BATCH_BYTES = 4096  # of a request or a reply: enough to hide a round trip, and little to repeat
_BATCH_STEPS = 50_000  # words read and products for one request, so that a large program answers within the time-out


class RestartedError(DeviceError):
    """The device answers as it does after power-up."""


class _Placed(NamedTuple):
    """An installed node: its place among them all, its image, and the addresses of what it uses."""

    place: int
    image: Image
    address: int
    description_at: int
    scratch_at: int

    def definition(self, slot: int) -> tuple[Command, bytes]:
        if isinstance(self.image.program, TreeProgram):
            return Command.DEFINE, messages.DEFINE.pack(self.address, slot, *self.image.program.definition())
        codes = map(messages.PROTECTIONS.index, self.image.protections)
        arguments = self.address, slot, *codes, self.description_at, self.scratch_at
        return Command.DEFINE_NETWORK, messages.DEFINE_NETWORK.pack(*arguments)


class Client:
    """Sends protocol commands to one device. On creation it reads the device's limits with HELLO."""

    def __init__(self, link: Link) -> None:
        self.link = link
        status, data = link.ask(Command.HELLO, reply_bytes=messages.LIMITS.size)
        if status != Status.OK or len(data) != messages.LIMITS.size or data[0] not in messages.VERSIONS:
            raise DeviceError("it does not speak version 1 or 2 of the protocol; build it anew")
        self.limits = Limits(*messages.LIMITS.unpack(data))
        self._room_bytes = min(self.limits.request_bytes - REQUEST_HEAD.size, _BATCH_BYTES)
        if self._room_bytes < messages.DEFINE.size:
            raise DeviceError(f"it takes requests of only {self.limits.request_bytes} bytes; give it a longer buffer")
        self._groups: list[list[_Placed]] = []  # the installed nodes, by protection
        self._defined: list[_Placed] = []  # the group that the device is set up for

    def install(self, images: Sequence[Image]) -> list[int]:
        """Replace the device's nodes by these, which share their inputs and value width. Returns each one's address.

        A device has one protection at a time, so nodes that differ in theirs share its memory and take turns.
        """
        assert len({(image.program.features, image.program.value_bits) for image in images}) == 1
        descriptions = [_in_words(image.program.description) for image in images]
        parts = [*(image.words for image in images), *descriptions]
        *starts, scratch_at = accumulate(map(len, parts), initial=0)
        scratch_words = -(-max(image.program.scratch_bytes for image in images) // WORD.itemsize)
        self._check_capacity(images, scratch_at + scratch_words)
        addresses, described = starts[: len(images)], starts[len(images) :]
        placed = list(map(_Placed, range(len(images)), images, addresses, described, repeat(scratch_at)))
        protections = dict.fromkeys(image.protections for image in images)
        self._groups = [[node for node in placed if node.image.protections == own] for own in protections]
        self._define(self._groups[0])
        words = np.concatenate(parts)
        self.load(0, words)
        if len(self._groups) > 1:
            # Taking turns needs the memory to survive a RESET. Only most words need match, as some may be upset.
            self._define(self._groups[1])
            if np.mean(self.read(0, len(words)) == words) < 0.5:
                remedy = "give its nodes one protection, and the others to another device"
                raise InputError(f"clears its memory when the protection changes; {remedy}", "nodes")
        return addresses

    def _define(self, group: list[_Placed]) -> None:
        """Set the device up for these nodes, which share a protection. Its memory stays as it is."""
        self._defined = []
        first = group[0].image
        code = messages.PROTECTIONS.index(first.protections[0])
        self._call(Command.RESET, messages.RESET.pack(first.program.features, first.program.value_bits, code))
        if count := first.program.category_inputs:
            self._call(Command.CATEGORIES, messages.CATEGORIES.pack(first.program.features - count))
        for slot, node in enumerate(group):
            self._call(*node.definition(slot))
        self._defined = group

    def load(self, address: int, words: Bits) -> None:
        most = (self._room_bytes - ADDRESS.size) // WORD.itemsize
        for at in range(0, len(words), most):
            self._call(Command.LOAD, ADDRESS.pack(address + at) + words[at : at + most].astype(WORD).tobytes())

    def read(self, address: int, count: int) -> Bits:
        most = _BATCH_BYTES // WORD.itemsize
        data = bytearray()
        for at in range(0, count, most):
            words = min(most, count - at)
            data += self._call(Command.READ, messages.READ.pack(address + at, words), words * WORD.itemsize)
        return np.frombuffer(data, WORD)

    def flip(self, address: int, mask: int) -> None:
        self._call(Command.FLIP, messages.FLIP.pack(address, mask))

    def knows(self, command: Command) -> bool:
        """Whether the device has an optional command. It is asked without arguments, which has no effect."""
        if command > Command.SCRUB and self.limits.version == 1:
            return False
        return self.link.ask(command)[0] != Status.UNKNOWN_COMMAND

    @property
    def has_scrubber(self) -> bool:
        return self.knows(Command.SCRUB)

    def scrub(self, address: int, count: int, period_us: int = 0) -> tuple[int, bool]:
        """Have the device scrub these words now, and then at this period unless it is 0.

        Returns its repairs since the last RESET, and whether it has an intact copy or else only corrects.
        """
        data = self._call(Command.SCRUB, messages.SCRUB.pack(address, count, period_us), messages.SCRUBBED.size)
        return messages.SCRUBBED.unpack(data)

    def infer(self, inputs: Inputs) -> Results:
        """Run every installed node on every row of the inputs, and return the results, node by node."""
        # The group that the device is already set up for goes first, which saves one change of protection.
        groups = sorted(self._groups, key=lambda group: group is not self._defined)
        results = np.hstack([self._infer(group, inputs) for group in groups])
        places = [node.place for group in groups for node in group for _ in range(node.image.program.sum_count)]
        return results[:, np.argsort(places, kind="stable")]

    def _infer(self, group: list[_Placed], inputs: Inputs) -> Results:
        if group is not self._defined:
            self.read(0, 1)  # a device that has restarted refuses this, and the RESET below would hide that
            self._define(group)
        value_bits = group[0].image.program.value_bits
        programs = [node.image.program for node in group]
        steps = sum(program.most_reads + program.operations(inputs[:1]).products for program in programs)
        sums = sum(program.sum_count for program in programs)
        codes = inputs.astype(messages.code_type(value_bits))
        result = messages.result_type(value_bits, self.limits.counts_cycles)
        row_bytes = sums * result.itemsize
        rows_that_fit = min(self._room_bytes // codes[0].nbytes, _BATCH_BYTES // row_bytes, _BATCH_STEPS // steps)
        batch_rows = max(1, rows_that_fit)
        data = bytearray()
        for at in range(0, len(codes), batch_rows):
            batch = codes[at : at + batch_rows]
            data += self._call(Command.INFER, batch.tobytes(), len(batch) * row_bytes)
        return np.frombuffer(data, result).reshape(len(codes), sums)

    def most_features(self, value_bits: int) -> int:
        """The most features that the device accepts, given that one row must also fit in one request."""
        return min(self.limits.features, self._room_bytes // messages.code_type(value_bits).itemsize)

    def _call(self, command: Command, arguments: bytes, reply_bytes: int = 0) -> bytes:
        """Send one command and return the reply's data. Raises DeviceError for a refusal or a wrong length."""
        status, data = self.link.ask(command, arguments, reply_bytes)
        if status == Status.NOT_RESET:
            raise RestartedError("it restarted and lost its nodes; check its power supply and watchdog")
        if status != Status.OK:
            raise DeviceError(f"it refused {command.name} with status {status}; try `noisyvote device check` on it")
        if len(data) != reply_bytes:
            remedy = "try `noisyvote device check` on it"
            raise DeviceError(f"it answered {command.name} with {len(data):,} bytes, not {reply_bytes:,}; {remedy}")
        return data

    def _check_capacity(self, images: Sequence[Image], words: int) -> None:
        """Raise InputError if the device cannot run these images, which take so many words with all that they use."""
        limits, program = self.limits, images[0].program
        if not isinstance(program, TreeProgram):
            self._require(Command.DEFINE_NETWORK, program.family)
        if program.category_inputs:
            self._require(Command.CATEGORIES, "sets of categories in memory")
        demand = Demand.of(images)._replace(words=words)
        if lacking := [code for image in images for code in image.protections if code not in limits.protections]:
            remedy = f"set memory.protection to one of: {', '.join(limits.protections)}"
            raise InputError(f"lacks the protection '{lacking[0]}'; {remedy}")
        capacity = Capacity(limits.words, self.most_features(demand.value_bits), limits.value_bits, limits.nodes)
        check_device(capacity, demand)

    def _require(self, command: Command, needy: str) -> None:
        if self.knows(command):
            return
        cause = f"lacks the protocol's command {command.name}, which {needy} need"
        if self.limits.version == 1:
            cause = f"speaks version 1 of the protocol, and {needy} need version 2"
        raise InputError(f"{cause}; load the firmware of `noisyvote device build firmware`")


def _in_words(numbers: NDArray[np.int32]) -> Bits:
    """Two numbers to a word, the first in the low half."""
    return np.pad(numbers, (0, len(numbers) % 2)).astype("<i4").view(WORD)
