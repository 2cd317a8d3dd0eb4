"""Running the compiled netlist on a list of requests, with a fault in each lane but the first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from noisyvote_hw.devices.protocol import framing
from noisyvote_hw.devices.protocol.link import ATTEMPTS
from noisyvote_hw.devices.toolchain import tools
from noisyvote_hw.netlist.lanes import LANES

FAULTS_AT_ONCE = LANES - 1
PATIENCE = 2  # the host's watchdog waits this many times as long as a request takes without a fault


class Target(IntEnum):
    """What an upset can strike."""

    LUT = 0  # a bit of a table, which stays flipped
    REGISTER = 1  # a flip-flop or a block RAM's output, until it is next written
    RAM = 2  # a bit of block RAM, likewise


class Bit(NamedTuple):
    """A bit of a netlist. `cell` is an index into its `luts`, `registers` or `rams`."""

    target: Target
    cell: int
    bit: int = 0


class Strike(NamedTuple):
    """An upset, at a clock counted from the start of a request."""

    bit: Bit
    request: int
    clock: int = 0


@dataclass
class Lane:
    """What one copy of the node did."""

    replies: dict[int, bytes] = field(default_factory=dict)  # by request; with a fault, only those that it changed
    hung_at: int | None = None  # the last of `ATTEMPTS` requests in a row that timed out; it was sent no more
    is_changed: bool = False  # whether its state differs from the fault-free one at the end


class Simulation(NamedTuple):
    """The fault-free lane, with the clocks that it took and the RAM that it read, and a lane for each strike."""

    fault_free: Lane
    clocks: list[int]  # for each request
    ram_reads: list[tuple[Bit, int]]  # without strikes: each bit that was read after the set-up, and its data pin
    struck: list[Lane]


def simulate(program: Path, requests: Sequence[bytes], set_up: int, strikes: Sequence[Strike] = ()) -> Simulation:
    """Frame these requests and send them in turn to a node that has just been reset. The first `set_up` load it."""
    assert len(strikes) <= FAULTS_AT_ONCE
    numbers = [len(requests), set_up, PATIENCE, ATTEMPTS, len(strikes)]
    numbers += [int(number) for bit, request, clock in strikes for number in (*bit, request, clock)]
    job = [b"%d " % number for number in numbers]
    job += [b"%d %s" % (len(frame), frame) for frame in map(framing.frame, requests)]
    with TemporaryDirectory() as scratch:
        Path(scratch, "job").write_bytes(b"".join(job))
        printed = tools.run([program], Path(scratch))
    lanes = [Lane() for _ in range(1 + len(strikes))]
    found = Simulation(lanes[0], [], [], lanes[1:])
    for line in printed.splitlines():
        match line.split():
            case "reply", request, lane, *digits:
                lanes[int(lane)].replies[int(request)] = bytes.fromhex("".join(digits))
            case "clocks", clocks:
                found.clocks.append(int(clocks))
            case "hung", lane, request:
                lanes[int(lane)].hung_at = int(request)
            case "changed", lane:
                lanes[int(lane)].is_changed = True
            case "read", ram, bit, pin:
                found.ram_reads.append((Bit(Target.RAM, int(ram), int(bit)), int(pin)))
    return found
