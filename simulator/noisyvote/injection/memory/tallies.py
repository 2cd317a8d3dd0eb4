"""The counts that an injection keeps. They are the same for every protection, scrub period, upset rate and mission.

The *outcomes* are a silent change of each combiner's result, then a detected error. A tally has one more for each
combiner, which is either of the two. A *column* is a row with one draw of the links' noise. After the error patterns
comes one more, which stands for an error that does harm whenever its word is read.
"""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from noisyvote.injection.memory.strikes import Strikes
from noisyvote_hw.base import Flags, Floats, Ints, kernel
from noisyvote_hw.memory import Protection
from noisyvote_hw.programs.base import Counts, FieldIndices

_BINS_PER_OCTAVE = 16  # pooling counts so finely moves a rate by less than 1e-4 of it


class Sample(NamedTuple):
    """The rows and the noise on which every flip was tried."""

    group_columns: Ints  # the columns in each random group of rows; the spread between groups gives the intervals
    rows: int
    independent_rows: float  # the effective sample size, for statements about new rows
    independent_draws: float  # the effective sample size of the links' noise; infinite if there is none

    @property
    def columns(self) -> int:
        return int(self.group_columns.sum())


class Tally(NamedTuple):
    """The flips of some words, pooled in bins by the number of columns that each harms.

    For strikes on several words, the span that a strike at each address gives takes the place of a word.
    """

    flips: Ints  # (outcomes, patterns + 1, bins); bin 0 has those that harm no column and are not shown to be masked
    harmed: Ints  # (outcomes, patterns + 1, bins, groups): the columns that they harm
    moving: Ints  # (outcomes, patterns + 1): those of bin 0 that other noise could make harmful on these rows
    words: int
    most_reads: int  # the most of these words that one input reads

    @classmethod
    def of(cls, counts: Counts, is_unmasked: Flags, moves: Flags, origins: Ints, columns: int, most_reads: int) -> Self:
        """Pool counts of shape (outcomes, words, patterns + 1, groups), each word as often as `origins` says.

        `is_unmasked` marks the flips that are not shown to be masked. `moves` marks those whose harm depends on the
        links' noise.
        """
        edges = np.unique(np.ceil(np.exp2(np.arange(_BINS_PER_OCTAVE * columns.bit_length()) / _BINS_PER_OCTAVE)))
        bins = np.searchsorted(edges, np.arange(columns + 1), "right")
        apart = _pooled(counts, is_unmasked, moves, origins, bins)
        summed = counts[:-1] + counts[-1]  # no column is both silent and flagged, except under the last pattern
        summed[:, :, -1] = counts[-1, :, -1]
        either = _pooled(summed, is_unmasked[:-1] | is_unmasked[-1], moves[:-1], origins, bins)
        flips, harmed, moving = map(np.concatenate, zip(apart, either, strict=True))
        return cls(flips, harmed, moving, int(origins.sum()), most_reads)

    @property
    def detected(self) -> int:
        """The index of the detected errors among the outcomes, which is also the number of combiners."""
        return len(self.flips) // 2

    def weighted(self, outcome: int, weights: Floats) -> "Harm":
        """One outcome, with each error pattern counted by its weight."""
        flips = weights @ self.flips[outcome]
        harmed = np.tensordot(weights, self.harmed[outcome], 1)
        return Harm(flips, harmed, float(weights @ self.moving[outcome]), float(weights.sum() * self.most_reads))


class Harm(NamedTuple):
    """One outcome of a tally, with each flip weighted by how often it happens."""

    flips: Floats  # (bins,)
    harmed: Floats  # (bins, groups)
    moving: float  # the flips that harmed no column, and might under other noise
    on_one_row: float  # the most flips that can harm any one input

    def plus(self, other: "Harm") -> "Harm":
        return Harm._make(mine + theirs for mine, theirs in zip(self, other, strict=True))  # type: ignore[operator]


class Zone(NamedTuple):
    """Nodes whose flips can be pooled: their words are alike, and the same upset faults strike them.

    Each height of strike has a zone of its own. Those of height 1 hold each stored bit once.
    """

    strikes: Strikes
    faults: int  # bit i is set if the scenario's i-th upset fault strikes these nodes
    image_words: int  # the data words of each image, or the height of the tallest strike if that is less
    height: int = 1
    across_copies: bool = False  # whether it holds the spans of which TMR loses two copies
    code: Protection = "none"

    @property
    def word_bits(self) -> int:
        return self.strikes.word_bits(self.code)


class NodeTally(NamedTuple):
    """The tally of some of one node's words, without its empty bins."""

    node: int
    zone: Zone  # without a protection
    bins: int
    cells: Ints  # flat indices into (outcomes, patterns + 1, bins)
    flips: Ints  # (cells,)
    harmed: Ints  # (cells, groups)
    moving: Ints
    words: int
    most_reads: int

    @classmethod
    def of(cls, node: int, zone: Zone, tally: Tally) -> Self:
        cells = np.flatnonzero(tally.flips)
        harmed = tally.harmed.reshape(tally.flips.size, -1)[cells]
        narrow = harmed.astype(np.min_scalar_type(-1 - int(harmed.max(initial=0))))
        return cls(node, zone, tally.flips.shape[-1], cells, tally.flips.ravel()[cells], narrow, *tally[2:])

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.moving.shape, self.bins


def _added_up(tallies: Sequence[NodeTally]) -> Tally:
    shape = tallies[0].shape
    groups = tallies[0].harmed.shape[1]
    flips = np.zeros(shape, np.int64)
    harmed = np.zeros((*shape, groups), np.int64)
    for tally in tallies:
        flips.ravel()[tally.cells] += tally.flips
        harmed.reshape(-1, groups)[tally.cells] += tally.harmed
    moving = np.sum([tally.moving for tally in tallies], axis=0)
    return Tally(flips, harmed, moving, sum(each.words for each in tallies), sum(each.most_reads for each in tallies))


class NodeFlips(NamedTuple):
    """The bins of one zone that hold flips, node by node. Each array has an entry for each such bin."""

    node: Ints
    outcome: Ints
    pattern: Ints
    bin: Ints
    flips: Ints

    @classmethod
    def of(cls, tallies: Sequence[NodeTally]) -> "NodeFlips":
        """Each bin's flips are added up as whole numbers, so that no rounding depends on how the work was parted."""
        shape = tallies[0].shape
        listed = np.concatenate([tally.node * math.prod(shape) + tally.cells.astype(np.int64) for tally in tallies])
        cells, places = np.unique(listed, return_inverse=True)
        flips = np.bincount(places, np.concatenate([tally.flips for tally in tallies]), len(cells)).astype(np.int64)
        nodes, within = np.divmod(cells, math.prod(shape))
        outcome, pattern, bin_ = np.unravel_index(within, shape)
        return cls(nodes, outcome, pattern, bin_, flips)

    def summed(self, outcome: int, by_pattern: Floats, by_bin: Floats, size: int) -> Floats:
        """Each node's flips of this outcome, weighted by their patterns and their bins."""
        weights = (self.outcome == outcome) * by_pattern[self.pattern] * by_bin[self.bin] * self.flips
        return np.bincount(self.node, weights, size).astype(float)


class PooledFlips(NamedTuple):
    """All the flips of an injection, once each node has its protection."""

    sample: Sample
    tallies: dict[Zone, Tally]

    def under(self, code: Protection) -> "PooledFlips":
        """The same flips with every node under this protection. They must all be under one already."""
        return PooledFlips(self.sample, {zone._replace(code=code): tally for zone, tally in self.tallies.items()})


class WordCounts(NamedTuple):
    """The columns that each single flip harms, in consecutive words of one image."""

    image: int  # its index, which is the node's unless there are many classes
    strikes: Strikes
    fields: FieldIndices  # (words, data bits)
    harmed: Counts  # (outcomes, words, data bits + 1); the last place counts the reads


@dataclass(eq=False)
class InjectionPart:
    """The flips of some of the words. Parts are stored as they finish, and added up in order."""

    sample: Sample
    coder_bits: int  # the size of the input coder's tables, into which nothing is injected
    field_names: tuple[str, ...]  # the programs' own
    tallies: list[NodeTally] = field(default_factory=list)
    words: list[WordCounts] = field(default_factory=list)

    def pooled(self, codes: Sequence[Protection]) -> PooledFlips:
        """Add up the tallies of the nodes that are alike, given each node's protection."""
        return PooledFlips(self.sample, {zone: _added_up(tallies) for zone, tallies in self._zones(codes).items()})

    def by_node(self, size: int) -> dict[Zone, NodeFlips]:
        """The flips of each zone, without a protection."""
        return {zone: NodeFlips.of(tallies) for zone, tallies in self._zones(["none"] * size).items()}

    def totals(self, size: int, of_tally: Callable[[NodeTally], float]) -> Floats:
        """Each node's sum of some figure over its tallies of single words."""
        tallies = [tally for tally in self.tallies if tally.zone.height == 1]
        return np.bincount([tally.node for tally in tallies], list(map(of_tally, tallies)), size).astype(float)

    def bits(self, size: int, code: Protection) -> Ints:
        """Each node's stored bits under this protection."""
        return self.totals(size, lambda tally: tally.words * tally.zone.strikes.word_bits(code)).astype(np.int64)

    def _zones(self, codes: Sequence[Protection]) -> dict[Zone, list[NodeTally]]:
        zones: dict[Zone, list[NodeTally]] = {}
        for tally in self.tallies:
            zones.setdefault(tally.zone._replace(code=codes[tally.node]), []).append(tally)
        return zones

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        parts = iter(parts)
        whole = next(parts)
        for part in parts:
            whole.words += part.words
            whole.tallies += part.tallies
        return whole

    def packed(self) -> bytes:
        """As consecutive NumPy arrays. Only the installation that wrote a part reads it, so this may change freely."""
        items = [*self.sample, self.coder_bits, self.field_names, len(self.tallies), len(self.words)]
        for node, zone, *counts in self.tallies:
            items += [node, zone.strikes.positions, zone.strikes.widest, str(zone.faults)]
            items += [zone.image_words, zone.height, zone.across_copies, *counts]
        for image, strikes, *arrays in self.words:
            items += [image, strikes.positions, strikes.widest, *arrays]
        with io.BytesIO() as file:
            for item in items:
                np.save(file, np.asarray(item), allow_pickle=False)
            return file.getvalue()

    @classmethod
    def unpacked(cls, content: bytes) -> Self:
        with io.BytesIO(content) as file:

            def read(count: int) -> list:
                return [array if array.ndim else array.item() for array in (np.load(file) for _ in range(count))]

            def read_strikes() -> Strikes:
                positions, widest = read(2)
                return Strikes.of(tuple(positions.tolist()), widest)

            sample = Sample(*read(len(Sample._fields)))
            coder_bits, field_names, tally_count, run_count = read(4)
            part = cls(sample, coder_bits, tuple(field_names.tolist()))
            for _ in range(tally_count):
                (node,) = read(1)
                zone = Zone(read_strikes(), int(*read(1)), *read(3))
                part.tallies.append(NodeTally(node, zone, *read(len(NodeTally._fields) - 2)))
            for _ in range(run_count):
                (image,) = read(1)
                part.words.append(WordCounts(image, read_strikes(), *read(2)))
            return part


@kernel
def _pooled(counts: Counts, is_unmasked: Flags, moves: Flags, origins: Ints, bins: Ints) -> tuple[Ints, Ints, Ints]:
    """The `flips`, `harmed` and `moving` of a Tally. `bins` gives the bin for each number of harmed columns."""
    outcomes, words, patterns, groups = counts.shape
    flips = np.zeros((outcomes, patterns, bins[-1] + 1), np.int64)
    harmed = np.zeros((outcomes, patterns, bins[-1] + 1, groups), np.int64)
    moving = np.zeros((outcomes, patterns), np.int64)
    for k in range(outcomes):
        for word in range(words):
            for p in range(patterns):
                at = bins[counts[k, word, p].sum()]
                if at > 0:
                    flips[k, p, at] += origins[word]
                    for group in range(groups):
                        harmed[k, p, at, group] += origins[word] * counts[k, word, p, group]
                elif is_unmasked[k, word, p]:
                    flips[k, p, 0] += origins[word]
                    moving[k, p] += origins[word] * moves[k, word, p]
    return flips, harmed, moving
