"""Flipping the stored bits of one trial's programs in turn, and counting the results that change."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.injection.baseline import Baseline, where_unequal
from noisyvote.injection.memory.sampling import WORK_OF_EFFORT, WordSample, sample_sizes
from noisyvote.injection.memory.spans import Spans
from noisyvote.injection.memory.strikes import Strikes
from noisyvote.injection.memory.tallies import BankTally, InjectionPart, Sample, Tally, WordCounts, Zone
from noisyvote.injection.propagation import reach
from noisyvote.scenario.schema.injected import strike_heights, upsets_of, widest_strike
from noisyvote.simulation.trial import Progress
from noisyvote_hw.base import Flags, Floats, Ints, kernel
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.programs.base import ChangedSums, Counts, FlipBounds, Program
from noisyvote_hw.system.hardware import HardwareSystem

_GROUPS = 20  # random groups of rows, whose spread gives the confidence intervals
_FEWEST_ROWS = 32  # fewer take as long, as they go through the kernels together
_MOST_FLIPS = 2**16  # whose counts are held at once, unless one block has more


class _Source(NamedTuple):
    """One image of a live node, and the received words that come from it."""

    systems: list[HardwareSystem]  # those of its words' classes
    node: int
    places: list[int]  # among the received words

    @property
    def program(self) -> Program:
        return self.systems[0].images[self.node].program

    @property
    def image(self) -> int:
        return self.systems[0].class_index // len(self.systems) * self.systems[0].size + self.node


class _Bank(NamedTuple):
    number: int  # among the program's
    words: range
    sample: WordSample | None  # None if all its words are injected


class BitFlipInjector:
    """Injects into one trial. A flip moves one image's outputs on the rows that read the bit; all others stay."""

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
        self._effort = scenario.run.injection_effort
        independent = baseline.independent_rows, baseline.independent_draws
        self._sample = Sample(np.bincount(self._groups) * self._passes, rows, *independent)

    def part(self, index: int, parts: int, progress: Progress | None = None) -> InjectionPart:
        """Inject into one of `parts` equal shares of the blocks of the live nodes' programs."""
        live = self._hardware.live.tolist()
        together = self._hardware.words_per_image
        by_image = [
            self._hardware.by_class[first : first + together] for first in range(0, self._hardware.words, together)
        ]
        sources = [
            _Source(systems, node, [system.class_index * len(live) + at for system in systems])
            for at, node in enumerate(live)
            for systems in by_image
        ]
        found = InjectionPart(self._sample, self._coder_bits, sources[0].program.field_names)
        starts = np.cumsum([0, *(source.program.block_count for source in sources)]).tolist()
        first, stop = (starts[-1] * at // parts for at in (index, index + 1))
        for source, sizes, (begin, end) in zip(sources, self._sample_sizes(sources), pairwise(starts), strict=True):
            blocks = range(max(first, begin) - begin, min(stop, end) - begin)
            if not blocks:
                continue
            for done in self._inject(source, sizes, blocks, found):
                if progress:
                    progress((begin + done - first) / (stop - first))
        return found

    def _sample_sizes(self, sources: list[_Source]) -> list[list[int | None]]:
        """For each source, how many words to draw from each of its banks; None for all of them."""
        program = sources[0].program
        banks = len(program.bank_starts) - 1
        if program.flip_work is None:
            return [[None] * banks] * len(sources)
        patterns = len(Strikes.of(program.positions, self._widest).patterns) / len(program.positions)
        rows = max(len(self._hardware.accepted), _FEWEST_ROWS)
        programs = [source.program for source in sources]
        work = [own for each in programs for own in np.split(np.asarray(each.flip_work), each.bank_starts[1:-1])]
        sizes = sample_sizes(work, self._effort * WORK_OF_EFFORT / (rows * patterns * len(self._heights)))
        return [sizes[first : first + banks] for first in range(0, len(sizes), banks)]

    def _inject(self, source: _Source, sizes: list[int | None], blocks: range, found: InjectionPart) -> Iterator[float]:
        """Add these blocks of one program to `found`, and keep yielding how many of its blocks lie behind."""
        node, program = source.node, source.program
        formatted = (quantise(system.codec, system.outputs[node], node)[0] for system in source.systems)
        sent = np.array([self._baseline.sent(node, words) for words in formatted])
        for index, (size, ends) in enumerate(zip(sizes, pairwise(program.bank_starts.tolist()), strict=True)):
            rng = self._hardware.stream.child("injected words", source.image, index).generator()
            bank = _Bank(index, range(*ends), WordSample.drawn(ends[1] - ends[0], size, rng) if size else None)
            first, stop = np.searchsorted(program.block_starts, ends).tolist()
            own = range(max(first, blocks.start), min(stop, blocks.stop))
            zones = self._zones(node, program, len(bank.words))
            most_words = _MOST_FLIPS // len(zones[0].strikes.patterns) * (len(bank.words) // size if size else 1)
            for run in _runs(program.block_starts, own, most_words):
                for at, zone in enumerate(zones):
                    for done in self._inject_zone(source, bank, run, zone, sent, found):
                        yield run.start + len(run) * (at + done) / len(zones)

    def _zones(self, node: int, program: Program, words: int) -> list[Zone]:
        """For a bank of so many words: a zone for each height of strike, and each that reaches two of TMR's copies."""
        faults = sum(1 << at for at, nodes in enumerate(self._struck) if node in nodes)
        zone = Zone(Strikes.of(program.positions, self._widest), faults, min(words, self._heights[-1]))
        within_copy = [zone._replace(height=height) for height in self._heights]
        return within_copy + [each._replace(across_copies=True) for each in within_copy if each.height > words]

    def _inject_zone(
        self, source: _Source, bank: _Bank, run: range, zone: Zone, sent: Floats, found: InjectionPart
    ) -> Iterator[float]:
        """Add one zone's strikes that begin in this run of blocks to `found`, and keep yielding the share done."""
        system, node, program = source.systems[0], source.node, source.program
        assert system.inputs is not None
        inputs, groups = system.inputs[system.accepted], self._groups[system.accepted]  # a refused row reads no word
        patterns = zone.strikes.patterns
        addresses = program.addresses(run)
        in_bank = slice(addresses.start - bank.words.start, addresses.stop - bank.words.start)
        spans = Spans.of(len(bank.words), zone.height, zone.across_copies, in_bank)
        most_reads, replicates = spans.most_read(len(run) * program.reads_per_block), None
        if bank.sample:
            spans = spans.weighted(bank.sample.weights)
            most_reads, replicates = int(spans.origins.sum()), bank.sample.replicates[spans.words[:, 0]]
        if not len(spans.words):
            return
        words = bank.words.start + spans.words
        shape = len(self._responses) + 1, len(words), len(patterns) + 1
        counts = np.zeros((*shape, len(self._sample.group_columns)), np.int32)
        moved = np.zeros(shape, bool)
        if zone.height == 1 and not bank.sample:
            effects = program.flip_effects(run, patterns, inputs, groups, counts[-1])
            bounds = program.flip_bounds(run, patterns)
        else:
            effects = program.joint_flip_effects(words, patterns, inputs, groups, counts[-1])
            bounds = program.joint_flip_bounds(words, patterns)

        for changed, done in effects:
            if system.refused is not None:
                changed = changed._replace(rows=system.accepted[changed.rows])
            self._count_silent(source, changed, sent, counts, moved)
            yield done
        counts[-1] *= self._passes  # a detected error does not depend on the links' noise
        counts[:, :, -1] = counts[-1, :, -1]  # the last pattern harms every read, under every outcome
        moved[1:-1] = moved[0]

        is_unmasked = self._unmasked(source.places[0], node, program, bounds)
        shows = self._possible_outcomes(node)
        counts[~shows] = 0
        is_unmasked[~shows] = False
        tally = Tally.of(counts, is_unmasked, moved, spans.origins, self._sample.columns, most_reads, replicates)
        number = bank.number * system.size + node
        found.tallies.append(BankTally.of(number, zone, tally))
        if zone.height == 1:
            singles = np.einsum("kvpg->kvp", counts)[:, :, [*range(zone.strikes.data_bits), -1]]
            layers = words[:0, 0] if program.layers is None else program.layers[words[:, 0]]
            listed = program.fields[words[:, 0]], singles, spans.words[:, 0], spans.origins, layers
            found.words.append(WordCounts(source.image, number, zone.strikes, *listed))

    def _possible_outcomes(self, node: int) -> Flags:
        """Which outcomes an upset of this node can have. A stuck node can still raise a flag, and a dead one cannot."""
        sends_its_output = not any(fault.overrides_word for fault in self._baseline.present_on(node))
        return np.array([*[sends_its_output] * len(self._responses), not self._baseline.is_dead(node)])

    def _count_silent(self, source: _Source, changed: ChangedSums, sent: Floats, counts: Counts, moved: Flags) -> None:
        """Add the results that these sums change to `counts`, and mark in `moved[0]` the flips that move the word."""
        codec, node = source.systems[0].codec, source.node
        flips, rows, sums, outcomes = changed
        words: Floats = np.multiply(sums, source.program.step, dtype=float).reshape(len(sent), -1)
        if codec or self._baseline.present_on(node):
            words = self._baseline.sent(node, quantise(codec, words.ravel(), node)[0]).reshape(words.shape)
            differs = np.asarray(where_unequal(sent.take(rows, axis=1), words).any(axis=0))
            rows, words = rows[differs], words.compress(differs, axis=1)
            flips = flips[differs if outcomes is None else differs[outcomes]]
            if outcomes is not None:
                outcomes = (np.cumsum(differs, dtype=np.int32) - 1)[outcomes[differs[outcomes]]]
        if self._sample.independent_draws < math.inf:
            moved[0].ravel()[flips] = True
        before = sent.take(rows, axis=1)
        for first in range(0, self._sample.columns, self._sample.rows):  # each draw of the noise
            columns = rows + first if first else rows
            if len(sent) == 1:
                changes = self._baseline.changes(source.places[0], node, columns, before[0], words[0])
            else:
                changes = self._baseline.joint_changes(source.places, node, columns, before, words)
            for silent, differs in zip(counts, changes, strict=False):
                _add_up(silent.reshape(-1, silent.shape[-1]), flips, outcomes, rows, self._groups, differs)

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
def _add_up(counts: Counts, flips: Ints, outcomes: Counts | None, rows: Ints, groups: Ints, is_counted: Flags) -> None:
    """Count each inference whose outcome is marked, under its flip and its row's group."""
    for i in range(len(flips)):
        at = i if outcomes is None else outcomes[i]
        if is_counted[at]:
            counts[flips[i], groups[rows[at]]] += 1
