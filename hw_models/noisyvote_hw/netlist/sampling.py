"""The bits of a netlist that an upset can strike, and a stratified sample of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from noisyvote_hw.netlist.cells import TABLE_BITS, Cell, Netlist
from noisyvote_hw.netlist.simulator import Bit, Target
from noisyvote_hw.random.streams import Stream

_MODEL_MEMORY = "images"  # the block RAM whose upsets belong to the site `memory`
# The strata's weights in the sample. Registers and RAM have few bits, but many that matter.
_WEIGHTS = {Target.LUT: 14, Target.REGISTER: 3, Target.RAM: 3}


class Stratum(NamedTuple):
    target: Target
    is_guarded: bool  # whether the netlist's structure shows that no upset of its bits is silent


class Candidate(NamedTuple):
    """A bit whose upset may have an effect."""

    bit: Bit
    cell: Cell
    stratum: Stratum


class Population:
    """The bits that are sampled: the LUTs' tables, the registers, and all block RAM in use but the model's images.

    A table bit that no input can select is masked whatever the circuit does. It counts among the `bits` of its module,
    but not among the `open_bits`, and is never injected. Both count by stratum and module.
    """

    def __init__(self, netlist: Netlist, guarded: Set[str], stream: Stream) -> None:
        self._stream = stream
        self._candidates: dict[Stratum, list[Candidate]] = defaultdict(list)
        self.open_bits: Counter[tuple[Stratum, str]] = Counter()
        for bit, cell in _open_bits(netlist):
            stratum = Stratum(bit.target, cell.name in guarded)
            self._candidates[stratum].append(Candidate(bit, cell, stratum))
            self.open_bits[stratum, netlist.modules[cell.name]] += 1
        tables: Counter[tuple[Stratum, str]] = Counter()
        for cell in netlist.luts:
            tables[Stratum(Target.LUT, cell.name in guarded), netlist.modules[cell.name]] += TABLE_BITS
        self.bits = tables | self.open_bits

    def sample(self, start: int, stop: int) -> list[Candidate]:
        """These places of one endless sample, of which every beginning is stratified. No table bit is drawn twice."""
        strata = sorted(self._candidates)
        picks = []
        turns = []  # at which each draw falls due
        for stratum in strata:
            count = len(self._candidates[stratum])
            generator = self._stream.child(stratum.target.name, int(stratum.is_guarded)).generator()
            is_table = stratum.target == Target.LUT
            drawn = generator.permutation(count)[:stop] if is_table else (generator.random(stop) * count).astype(int)
            picks.append(drawn)
            turns.append(np.arange(len(drawn)) / _WEIGHTS[stratum.target])
        owners = np.repeat(np.arange(len(strata)), list(map(len, picks)))
        order = np.argsort(np.concatenate(turns), kind="stable")[start:stop]
        chosen = zip(owners[order], np.concatenate(picks)[order], strict=True)
        return [self._candidates[strata[owner]][at] for owner, at in chosen]


def _open_bits(netlist: Netlist) -> Iterator[tuple[Bit, Cell]]:
    for at, cell in enumerate(netlist.luts):
        yield from ((Bit(Target.LUT, at, entry), cell) for entry in cell.reachable_entries())
    for at, (cell, net) in enumerate(netlist.registers):
        if net in netlist.used:
            yield Bit(Target.REGISTER, at), cell
    for at, cell in enumerate(netlist.rams):
        if netlist.modules[cell.name] != _MODEL_MEMORY:
            yield from ((Bit(Target.RAM, at, bit), cell) for bit in cell.readable_bits(netlist.used))
