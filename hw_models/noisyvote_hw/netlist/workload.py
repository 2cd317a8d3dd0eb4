"""The work that a netlist does while it is upset: a model's images, and its rows, through the node's protocol."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, starmap
from typing import NamedTuple, Self

import numpy as np

from noisyvote_hw.base import Bits, Flags, Ints
from noisyvote_hw.devices.protocol import framing, messages
from noisyvote_hw.devices.protocol.messages import REPLY, REPLY_HEAD, REQUEST_HEAD, Command, Limits, Status
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.memory import Image
from noisyvote_hw.netlist.build import Build
from noisyvote_hw.netlist.simulator import Bit, Lane, Simulation, Strike, Target, simulate
from noisyvote_hw.programs.base import Inputs

_Request = tuple[Command, bytes]


class Injection(NamedTuple):
    """An upset, which strikes at this clock of this load's first pass. With no load it is there from the start."""

    bit: Bit
    load: int | None = None
    clock: int = 0


class Observation(NamedTuple):
    """What the host saw of one upset."""

    sums: Ints  # (passes, images, rows); the fault-free ones where the host got none
    flagged: Flags  # (passes, rows): whether a result came with a flag, or a valid reply did not come in time
    scrub_failed: bool
    has_hung: bool
    is_changed: bool  # whether the node's state differs from the fault-free one at the end


class _Script(NamedTuple):
    """Numbered requests, of which the first load the node, and the places of each pass over the rows among them."""

    requests: list[bytes]
    passes: list[range]

    @classmethod
    def of(cls, set_up: Sequence[_Request], a_pass: Sequence[_Request], between: Sequence[_Request] | None) -> Self:
        """The set-up and one pass. Unless `between` is None, its requests and a second pass follow."""
        requests = [*set_up, *a_pass, *(() if between is None else (*between, *a_pass))]
        starts = dict.fromkeys([len(set_up), len(requests) - len(a_pass)])
        numbered = [REQUEST_HEAD.pack(at % 256, command) + data for at, (command, data) in enumerate(requests)]
        return cls(numbered, [range(start, start + len(a_pass)) for start in starts])


class Load:
    """Images that the node holds at once, with the requests that load and run them.

    An upset of a LUT meets one pass over the rows, and if memory is scrubbed, a scrub and another pass. Any other upset
    strikes within a first pass, and a whole one follows.
    """

    def __init__(self, build: Build, limits: Limits, images: dict[int, Image], inputs: Inputs, scrubs: bool) -> None:
        self._places = list(images)
        self._program = build.program
        held = list(images.values())
        self._result = messages.result_type(held[0].program.value_bits, limits.counts_cycles)
        self._sums = np.array([image.run(inputs)[0] for image in held])
        words = np.concatenate([image.words for image in held])
        set_up = [*_defining(held), *_writing(words, limits)]
        scrub = [*_writing(words, limits), (Command.SCRUB, messages.SCRUB.pack(0, len(words), 0))]
        a_pass = [
            (Command.INFER, row.tobytes()) for row in inputs.astype(messages.code_type(held[0].program.value_bits))
        ]
        self._scripts = dict.fromkeys(Target, _Script.of(set_up, a_pass, ()))
        self._scripts[Target.LUT] = _Script.of(set_up, a_pass, scrub if scrubs else None)
        fault_free = self._simulate(_Script.of(set_up, a_pass, None), ())
        self._starts = np.cumsum([0, *fault_free.clocks[len(set_up) :]])  # the clock of each row's request, and the end
        self.clocks = int(self._starts[-1])
        self.ram_reads = fault_free.ram_reads

    def passes(self, target: Target) -> int:
        return len(self._scripts[target].passes)

    def run(self, target: Target, injections: Sequence[Injection]) -> list[Lane]:
        """Simulate these upsets side by side, and return a lane for each."""
        script = self._scripts[target]
        strikes = []
        for bit, _, clock in injections:
            row = int(np.searchsorted(self._starts, clock, "right")) - 1
            strikes.append(Strike(bit, script.passes[0][row], clock - int(self._starts[row])))
        return self._simulate(script, strikes).struck

    def read(self, target: Target, lane: Lane, sums: Ints, flagged: Flags) -> bool:
        """Enter what a lane's replies change into `sums` and `flagged`. Returns whether a scrub failed."""
        requests, passes = self._scripts[target]
        for index, places in enumerate(passes):
            if lane.hung_at is not None:
                flagged[index, max(lane.hung_at - places.start, 0) :] = True
            for at in filter(places.__contains__, lane.replies):
                found = self._sums_in(requests[at], lane.replies[at])
                if found is None:
                    flagged[index, at - places.start] = True
                else:
                    sums[index, self._places, at - places.start] = found
        scrub = filter(lane.replies.__contains__, range(passes[0].stop, passes[-1].start))
        return any(_accepted(requests[at], lane.replies[at]) is None for at in scrub)

    def _sums_in(self, request: bytes, heard: bytes) -> Ints | None:
        """The sums that a host would take from a reply; None if it is invalid, or holds a flag."""
        data = _accepted(request, heard)
        if data is None or len(data) != len(self._places) * self._result.itemsize:
            return None
        results = np.frombuffer(data, self._result)
        return None if results["detected"].any() else results["sum"]

    def _simulate(self, script: _Script, strikes: Sequence[Strike]) -> Simulation:
        """Run a script. Raises DeviceError unless the fault-free lane obeys it and gives the software's sums."""
        simulation = simulate(self._program, script.requests, script.passes[0].start, strikes)
        pairs = list(zip(script.requests, simulation.fault_free.replies.values(), strict=True))
        rows = ((pairs[at], due) for places in script.passes for at, due in zip(places, self._sums.T, strict=True))
        if None in starmap(_accepted, pairs) or not all(np.all(due == self._sums_in(*pair)) for pair, due in rows):
            raise DeviceError("the netlist differs from the software node without any fault; check the tools")
        return simulation


class Workload:
    """Runs images on one node's logic, one row to a request.

    Images that do not fit its memory together, or that differ in their protection, are run as several loads.
    """

    def __init__(self, build: Build, images: Sequence[Image], inputs: Inputs, scrubs: bool) -> None:
        hello = REQUEST_HEAD.pack(0, Command.HELLO)
        data = _accepted(hello, simulate(build.program, [hello], 1).fault_free.replies[0]) or b""
        if len(data) != messages.LIMITS.size:
            raise DeviceError("the netlist does not answer HELLO; check the tools")
        limits = Limits(*messages.LIMITS.unpack(data))
        self.loads = [Load(build, limits, share, inputs, scrubs) for share in _shares(images, limits)]
        self.sums = np.array([image.run(inputs)[0] for image in images])  # without a fault, (images, rows)

    def observe(self, target: Target, injections: Sequence[Injection]) -> Iterator[Observation]:
        """Simulate at most `FAULTS_AT_ONCE` upsets of one kind of bit, each by itself."""
        passes = self.loads[0].passes(target)
        lanes: list[list[tuple[Load, Lane]]] = [[] for _ in injections]
        for index, load in enumerate(self.loads):
            own = [at for at, injection in enumerate(injections) if injection.load in (None, index)]
            if own:
                for at, lane in zip(own, load.run(target, [injections[at] for at in own]), strict=True):
                    lanes[at].append((load, lane))
        for runs in lanes:
            sums = np.repeat(self.sums[None], passes, axis=0)
            flagged = np.zeros((passes, self.sums.shape[1]), bool)
            failed = [load.read(target, lane, sums, flagged) for load, lane in runs]
            has_hung = any(lane.hung_at is not None for _, lane in runs)
            yield Observation(sums, flagged, any(failed), has_hung, any(lane.is_changed for _, lane in runs))


def _shares(images: Sequence[Image], limits: Limits) -> list[dict[int, Image]]:
    """Put each image, by its index, into the first load that has room and its protection. Each must fit by itself."""
    shares: list[dict[int, Image]] = []

    def fits(share: Sequence[Image]) -> bool:
        is_uniform = len({image.protection for image in share}) == 1
        return is_uniform and len(share) <= limits.nodes and sum(len(image.words) for image in share) <= limits.words

    for index, image in enumerate(images):
        share = next((share for share in shares if fits([*share.values(), image])), None)
        if share is None:
            share = {}
            shares.append(share)
        share[index] = image
    return shares


def _defining(images: Sequence[Image]) -> Iterator[_Request]:
    """The requests that reset the node and tell it of these images, which lie end to end."""
    program = images[0].program
    code = messages.PROTECTIONS.index(images[0].protection)
    yield Command.RESET, messages.RESET.pack(program.features, program.value_bits, code)
    addresses = accumulate((len(image.words) for image in images), initial=0)
    for slot, (image, address) in enumerate(zip(images, addresses, strict=False)):
        yield Command.DEFINE, messages.DEFINE.pack(address, slot, *image.program.definition())


def _writing(words: Bits, limits: Limits) -> Iterator[_Request]:
    """The requests that write these words from address 0 on."""
    most = (limits.request_bytes - REQUEST_HEAD.size - messages.ADDRESS.size) // messages.WORD.itemsize
    for at in range(0, len(words), most):
        yield Command.LOAD, messages.ADDRESS.pack(at) + words[at : at + most].astype(messages.WORD).tobytes()


def _accepted(request: bytes, heard: bytes) -> bytes | None:
    """The data of the reply that a host would take from these bytes; None if there is none, or it is a refusal."""
    for body in filter(None, map(framing.unframe, filter(None, heard.split(framing.END)[:-1]))):
        if len(body) >= REPLY_HEAD.size and body[:2] == bytes([request[0], request[1] | REPLY]):
            return body[REPLY_HEAD.size :] if body[2] == Status.OK else None
    return None
