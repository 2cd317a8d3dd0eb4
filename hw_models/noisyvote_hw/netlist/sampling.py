"""The bits of a netlist that an upset can strike, and random samples of them."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from noisyvote_hw.netlist.build import Build
from noisyvote_hw.netlist.cells import TABLE_BITS, Cell
from noisyvote_hw.netlist.simulator import FAULTS_AT_ONCE, Bit, Target
from noisyvote_hw.netlist.workload import Injection, Workload
from noisyvote_hw.random.streams import Stream

_MODEL_MEMORY = "images"  # the block RAM whose upsets belong to the site `memory`


class Candidate(NamedTuple):
    """A bit that may do harm, its module, and for a bit of RAM the load that reads it."""

    bit: Bit
    module: str
    load: int | None = None


class Population:
    """The bits that are sampled: the LUTs' tables, the registers, and the working RAM that the inferences read.

    A table bit that no input can select is masked whatever the node does. It counts among the `bits` of its module,
    but not among the `open_bits`, and is never injected.
    """

    def __init__(self, build: Build, workload: Workload, stream: Stream) -> None:
        netlist = build.netlist
        self._workload = workload
        self._stream = stream

        def module(cell: Cell) -> str:
            return build.modules[cell.name]

        def is_working_ram(ram: Cell, pin: int) -> bool:
            return module(ram) != _MODEL_MEMORY and ram.outputs[pin] in netlist.used

        self.candidates = {
            Target.LUT: [
                Candidate(Bit(Target.LUT, at, entry), module(cell))
                for at, cell in enumerate(netlist.luts)
                for entry in cell.reachable_entries()
            ],
            Target.REGISTER: [
                Candidate(Bit(Target.REGISTER, at), module(cell))
                for at, (cell, net) in enumerate(netlist.registers)
                if net in netlist.used
            ],
            Target.RAM: [
                Candidate(bit, module(netlist.rams[bit.cell]), index)
                for index, load in enumerate(workload.loads)
                for bit, pin in load.ram_reads
                if is_working_ram(netlist.rams[bit.cell], pin)
            ],
        }
        self.open_bits = Counter((each.bit.target, each.module) for some in self.candidates.values() for each in some)
        tables = Counter((Target.LUT, module(cell)) for cell in netlist.luts for _ in range(TABLE_BITS))
        self.bits = tables | self.open_bits

    def batch(self, target: Target, index: int) -> list[tuple[Injection, str]]:
        """One batch of random upsets, with their modules. No LUT bit is drawn twice, so those batches run out."""
        candidates = self.candidates[target]
        loads = self._workload.loads
        if target == Target.LUT:
            order = self._stream.child(target.name).generator().permutation(len(candidates))
            chosen = [candidates[at] for at in order[index * FAULTS_AT_ONCE :][:FAULTS_AT_ONCE]]
            return [(Injection(bit), module) for bit, module, _ in chosen]
        generator = self._stream.child(target.name, index).generator()
        clocks = np.array([load.clocks for load in loads])
        if not candidates:
            return []
        found = []
        for at in generator.integers(len(candidates), size=FAULTS_AT_ONCE):
            bit, module, load = candidates[at]
            if load is None:  # a register is struck at any time, so a load is chosen by its length
                load = int(generator.choice(len(loads), p=clocks / clocks.sum()))
            found.append((Injection(bit, load, int(generator.integers(clocks[load]))), module))
        return found
