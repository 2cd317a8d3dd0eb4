"""Flipping the stored bits of one trial's programs in turn, and counting the results that change."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.injection.baseline import Baseline, where_unequal
from noisyvote.injection.memory.spans import Spans
from noisyvote.injection.memory.strikes import Strikes
from noisyvote.injection.memory.tallies import InjectionPart, NodeTally, Sample, Tally, WordCounts, Zone
from noisyvote.injection.propagation import reach
from noisyvote.scenario.schema.injected import strike_heights, upsets_of, widest_strike
from noisyvote.simulation.trial import Progress
from noisyvote_hw.base import Flags, Floats, Ints, kernel
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.programs.base import ChangedSums, Counts, FlipBounds, Program
from noisyvote_hw.system.hardware import HardwareSystem

_GROUPS = 20  # random groups of rows, whose spread gives the confidence intervals
_MOST_FLIPS = 2**16  # whose counts are held at once, unless one block has more


class _Source(NamedTuple):
    """The node and class from which one of the received words comes."""

    system: HardwareSystem  # that of its class
    node: int
    place: int  # among the received words

    @property
    def program(self) -> Program:
        return self.system.images[self.node].program


class BitFlipInjector:
    """Injects into one trial. A flip moves one node's word on the rows that read the bit; all other words stay."""

    def __init__(self, prepared: PreparedTrial) -> None:
        scenario = prepared.scenario
        self._hardware = prepared.hardware
        rows = prepared.truth.rows
        baseline = Baseline(prepared, self._hardware)
        self._baseline = baseline
        self._passes = baseline.passes
        self._responses = baseline.responses
        self._groups = self._hardware.stream.child("row groups").generator().permutation(rows) % _GROUPS
        self._struck = [set(upset.placed(prepared.design.size)) for upset in upsets_of(scenario)]
        self._coder_bits = prepared.design.coder_bits
        self._widest = widest_strike(scenario)
        self._heights = strike_heights(scenario)
        independent = baseline.independent_rows, baseline.independent_draws
        self._sample = Sample(np.bincount(self._groups) * self._passes, rows, *independent)

    def part(self, index: int, parts: int, progress: Progress | None = None) -> InjectionPart:
        """Inject into one of `parts` equal shares of the blocks of the live nodes' programs."""
        live = self._hardware.live.tolist()
        sources = [
            _Source(system, node, system.class_index * len(live) + at)
            for at, node in enumerate(live)
            for system in self._hardware.by_class
        ]
        found = InjectionPart(self._sample, self._coder_bits, sources[0].program.field_names)
        starts = np.cumsum([0, *(source.program.block_count for source in sources)]).tolist()
        first, stop = (starts[-1] * at // parts for at in (index, index + 1))
        for source, (begin, end) in zip(sources, pairwise(starts), strict=True):
            blocks = range(max(first, begin) - begin, min(stop, end) - begin)
            if not blocks:
                continue
            for done in self._inject(source, blocks, found):
                if progress:
                    progress((begin + done - first) / (stop - first))
        return found

    def _inject(self, source: _Source, blocks: range, found: InjectionPart) -> Iterator[float]:
        """Add these blocks of one program to `found`, and keep yielding how many of its blocks lie behind."""
        system, node, _ = source
        program = source.program
        zones = self._zones(node, program)
        sent = self._baseline.sent(node, quantise(system.codec, system.outputs[node], node)[0])
        for run in _runs(program.block_starts, blocks, _MOST_FLIPS // len(zones[0].strikes.patterns)):
            for at, zone in enumerate(zones):
                for done in self._inject_zone(source, run, zone, sent, found):
                    yield run.start + len(run) * (at + done) / len(zones)

    def _zones(self, node: int, program: Program) -> list[Zone]:
        """A zone for each height of strike, and another for each that reaches two of TMR's copies."""
        words = len(program.words)
        faults = sum(1 << at for at, nodes in enumerate(self._struck) if node in nodes)
        zone = Zone(Strikes.of(program.positions, self._widest), faults, min(words, self._heights[-1]))
        within_copy = [zone._replace(height=height) for height in self._heights]
        return within_copy + [each._replace(across_copies=True) for each in within_copy if each.height > words]

    def _inject_zone(
        self, source: _Source, run: range, zone: Zone, sent: Floats, found: InjectionPart
    ) -> Iterator[float]:
        """Add one zone's strikes that begin in this run of blocks to `found`, and keep yielding the share done."""
        system, node, place = source
        program = source.program
        assert system.inputs is not None
        inputs, groups = system.inputs[system.accepted], self._groups[system.accepted]  # a refused row reads no word
        patterns = zone.strikes.patterns
        spans = Spans.of(len(program.words), zone.height, zone.across_copies, program.addresses(run))
        shape = len(self._responses) + 1, len(spans.words), len(patterns) + 1
        counts = np.zeros((*shape, len(self._sample.group_columns)), np.int32)
        moved = np.zeros(shape, bool)
        if zone.height == 1:
            effects = program.flip_effects(run, patterns, inputs, groups, counts[-1])
            bounds = program.flip_bounds(run, patterns)
        else:
            effects = program.joint_flip_effects(spans.words, patterns, inputs, groups, counts[-1])
            bounds = program.joint_flip_bounds(spans.words, patterns)

        for changed, done in effects:
            if system.refused is not None:
                changed = changed._replace(rows=system.accepted[changed.rows])
            self._count_silent(source, changed, sent, counts, moved)
            yield done
        counts[-1] *= self._passes  # a detected error does not depend on the links' noise
        counts[:, :, -1] = counts[-1, :, -1]  # the last pattern harms every read, under every outcome
        moved[1:-1] = moved[0]

        is_unmasked = self._unmasked(place, node, program, bounds)
        shows = self._possible_outcomes(node)
        counts[~shows] = 0
        is_unmasked[~shows] = False
        most_reads = spans.most_read(len(run) * program.reads_per_block)
        tally = Tally.of(counts, is_unmasked, moved, spans.origins, self._sample.columns, most_reads)
        found.tallies.append(NodeTally.of(node, zone, tally))
        if zone.height == 1:
            singles = np.einsum("kvpg->kvp", counts)[:, :, [*range(zone.strikes.data_bits), -1]]
            fields = program.fields[program.addresses(run)]
            found.words.append(WordCounts(system.class_index * system.size + node, zone.strikes, fields, singles))

    def _possible_outcomes(self, node: int) -> Flags:
        """Which outcomes an upset of this node can have. A stuck node can still raise a flag, and a dead one cannot."""
        sends_its_output = not any(fault.overrides_word for fault in self._baseline.present_on(node))
        return np.array([*[sends_its_output] * len(self._responses), not self._baseline.is_dead(node)])

    def _count_silent(self, source: _Source, changed: ChangedSums, sent: Floats, counts: Counts, moved: Flags) -> None:
        """Add the results that these sums change to `counts`, and mark in `moved[0]` the flips that move the word."""
        hardware, node, place = source
        flips, rows, sums = changed
        words: Floats = np.multiply(sums, source.program.step, dtype=float)
        if hardware.codec or self._baseline.present_on(node):
            words = self._baseline.sent(node, quantise(hardware.codec, words, node)[0])
            differs = where_unequal(sent[rows], words)
            flips = flips[differs]
            rows = rows[differs]
            words = words[differs]
        if self._sample.independent_draws < math.inf:
            moved[0].ravel()[flips] = True
        for first in range(0, self._sample.columns, self._sample.rows):  # each draw of the noise
            columns = rows + first if first else rows
            changes = self._baseline.changes(place, node, columns, sent[rows], words)
            for silent, differs in zip(counts, changes, strict=False):
                _add_up(silent.reshape(-1, silent.shape[-1]), flips, rows, self._groups, differs)

    def _unmasked(self, place: int, node: int, program: Program, bounds: FlipBounds) -> Flags:
        """The flips that are not shown to be masked, (outcomes, words, patterns + 1)."""
        move, keeps_sign = reach(bounds, program.step, self._hardware.codec, node)
        if not self._baseline.keeps_moves(node):
            move = np.where(move > 0, np.inf, 0)
        harms = [~response.masks(place, move, keeps_sign) for response in self._responses]
        return np.array([np.column_stack([harm, bounds.is_read]) for harm in (*harms, bounds.can_flag)])


def _runs(block_starts: Ints, blocks: range, most_words: int) -> Iterator[range]:
    """Cut these blocks into runs of at most so many words, or of one block."""
    first = blocks.start
    while first < blocks.stop:
        fitting = np.searchsorted(block_starts, block_starts[first] + most_words, "right") - 1
        stop = int(np.clip(fitting, first + 1, blocks.stop))
        yield range(first, stop)
        first = stop


@kernel
def _add_up(counts: Counts, flips: Ints, rows: Ints, groups: Ints, is_counted: Flags) -> None:
    """Count each marked inference under its flip and its row's group."""
    for i in range(len(flips)):
        if is_counted[i]:
            counts[flips[i], groups[rows[i]]] += 1
