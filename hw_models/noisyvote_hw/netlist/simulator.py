"""Running rows through the netlist of an exported `ensemble`, with an upset in each lane but the first.

inject.cpp does the work. It knows one kind of gate, a table with four inputs, so carries and the logic of flip-flops
are given to it as such gates too.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum, IntFlag
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Ints, Singles
from noisyvote_hw.devices.toolchain import tools
from noisyvote_hw.netlist.build import simulator
from noisyvote_hw.netlist.cells import Cell, Net, Netlist

FAULTS_AT_ONCE = 255

_CARRY = 0xE8E8  # the majority of the first three inputs
# For the inputs data, enable, set or reset, and present value. A set or a reset acts only while it is enabled.
_SET_FLIP_FLOP = 0xFBC8
_RESET_FLIP_FLOP = 0x3B08
_SINGLE_PORTS = ("reset", "ready", "feature_write", "start", "score_valid", "done")
_WIDE_PORTS = ("feature_at", "feature", "score_class", "score", "decision")
_FLAG_PORTS = ("answered", "degraded", "refused", "scrub_failed", "failed")


class Target(IntEnum):
    """What an upset can strike."""

    LUT = 0  # a bit of a table, which stays flipped
    REGISTER = 1  # a flip-flop or a block RAM's output, until it is next written
    RAM = 2  # a bit of block RAM, likewise


class Flag(IntFlag):
    """The outputs of these names, as they are when a result is given."""

    ANSWERED = 1
    DEGRADED = 2
    REFUSED = 4
    SCRUB_FAILED = 8


class Bit(NamedTuple):
    """A bit of a netlist. `cell` is an index into its `luts`, `registers` or `rams`."""

    target: Target
    cell: int
    bit: int = 0


class Strike(NamedTuple):
    """An upset, so many clocks after configuration."""

    bit: Bit
    clock: int = 0


class Board(NamedTuple):
    """What surrounds the circuit."""

    flash_at: int
    flash: bytes  # its contents from that address on
    muted: Sequence[bool]  # for each node
    classes: int  # the scores of one inference
    patience: int  # the clocks for which the host waits for `ready` or for `done`


class Results(NamedTuple):
    """Results of inferences. Each array has an entry for each."""

    inference: Ints
    lane: Ints
    clock: Ints  # at which the fault-free lane was ready for the next row
    flags: Ints
    decision: Ints
    scores: Ints  # (results, classes)

    def where(self, chosen: Flags) -> "Results":
        return Results(*(values[chosen] for values in self))


class Run(NamedTuple):
    """One simulation. Lane 0 is fault-free, and lane i has the strike i - 1. A lane that fails or times out stops."""

    fault_free: Results
    deviating: Results  # those of the other lanes that differ from it
    # For each lane
    failed: Flags
    timed_out: Flags
    is_changed: Flags  # whether its state differs from the fault-free one at the end
    strayed: Flags  # whether a watched net ever did


class Simulator:
    """One netlist on its board. It notes in which lanes any of the `watched` nets differs from the fault-free one."""

    def __init__(self, netlist: Netlist, board: Board, watched: Iterable[Net] = ()) -> None:
        self._netlist = netlist
        self._classes = board.classes
        unused = 1 + max(netlist.used.union(*(cell.outputs for cell in netlist.cells)))
        next_nets = range(unused, unused + len(netlist.flip_flops))
        gates = {cell.net("O"): [*cell.selectors, cell.parameters["LUT_INIT"]] for cell in netlist.luts}
        gates |= {cell.net("CO"): [*map(cell.net, ("I0", "I1", "CI")), 0, _CARRY] for cell in netlist.carries}
        gates |= dict(zip(next_nets, map(_next_value, netlist.flip_flops), strict=True))
        order = TopologicalSorter({net: gate[:4] for net, gate in gates.items()}).static_order()
        self._place_of = {net: at for at, net in enumerate(net for net in order if net in gates)}

        ports = netlist.ports
        muted = [net for net, is_muted in zip(ports["muted"], board.muted, strict=True) if is_muted]
        self._head = _job(
            [next_nets.stop],
            [[net, *gates[net]] for net in self._place_of],
            [[cell.net("Q"), net] for cell, net in zip(netlist.flip_flops, next_nets, strict=True)],
            [_ram_pins(cell) for cell in netlist.rams],
            [cell.contents for cell in netlist.rams],
            [ports[f"flash_{pin}"] for pin in ("cs_n", "sck", "mosi", "miso")],
            [board.flash_at],
            list(board.flash),
            *(ports[name] for name in (*_SINGLE_PORTS, *_WIDE_PORTS)),
            [ports[name] for name in _FLAG_PORTS],
            [*ports["may_scrub"], *muted],
            sorted(watched),
        )
        self._patience = board.patience

    def run(self, rows: Singles, strikes: Sequence[Strike] = ()) -> Run:
        """Configure and reset the circuit, and give it these rows of raw features, one straight after another."""
        assert len(strikes) <= FAULTS_AT_ONCE
        upsets = [[bit.target, self._place(bit), bit.bit, clock] for bit, clock in strikes]
        bits = np.ascontiguousarray(rows, np.float32).view(np.int32)
        job = self._head + _job([rows.shape[1]], [self._classes], [self._patience], bits, upsets)
        with TemporaryDirectory() as scratch:
            Path(scratch, "job").write_bytes(job)
            tools.run([simulator()], Path(scratch))
            records = np.fromfile(Path(scratch, "results"), np.int64).reshape(-1, 5 + self._classes)
            lanes = np.fromfile(Path(scratch, "lanes"), bool).reshape(4, -1)
        unused_bits = 64 - len(self._netlist.ports["score"])
        inference, lane, clock, flags, decision = records[:, :5].T
        results = Results(inference, lane, clock, flags, decision, records[:, 5:] << unused_bits >> unused_bits)
        return Run(results.where(lane == 0), results.where(lane > 0), *lanes)

    def _place(self, bit: Bit) -> int:
        if bit.target == Target.LUT:
            return self._place_of[self._netlist.luts[bit.cell].net("O")]
        return self._netlist.registers[bit.cell][1] if bit.target == Target.REGISTER else bit.cell


def _next_value(cell: Cell) -> list[int]:
    """The gate that gives a flip-flop's value after the clock."""
    control, table = (cell.net("S"), _SET_FLIP_FLOP) if "S" in cell.pins else (cell.net("R"), _RESET_FLIP_FLOP)
    return [cell.net("D"), cell.net("E", 1), control, cell.net("Q"), table]


def _ram_pins(cell: Cell) -> list[int]:
    modes = cell.parameters["READ_MODE"], cell.parameters["WRITE_MODE"]
    enables = cell.net("RE"), cell.net("RCLKE", 1), cell.net("WE"), cell.net("WCLKE", 1)
    return [*modes, *enables, *(net for pin in ("RADDR", "WADDR", "MASK", "WDATA", "RDATA") for net in cell.pins[pin])]


def _job(*lists: Sequence[object] | np.ndarray) -> bytes:
    """Lists of 32-bit numbers, each after its length."""
    flat = [np.ravel(np.array(numbers, np.int32)) for numbers in lists]
    return b"".join(np.int32(len(numbers)).tobytes() + numbers.tobytes() for numbers in flat)
