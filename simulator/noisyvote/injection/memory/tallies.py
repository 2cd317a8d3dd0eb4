"""The counts that an injection keeps. They are the same for every protection, scrub period, upset rate and mission.

The *outcomes* are a silent change of each combiner's result, then a detected error. A tally has one more for each
combiner, which is either of the two. A *column* is a row with one draw of the links' noise. After the error patterns
comes one more, which stands for an error that does harm whenever its word is read. The *banks* of all nodes' memories
are numbered as `Specification.protections` lists them, so a node with one bank shares its number with it.
"""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from noisyvote.injection.memory.sampling import REPLICATES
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
    sampled: Ints  # (outcomes, patterns + 1, bins, replicates): the `flips` that stem from a sample of words
    stride: int  # the most words for which a word of that sample stands; 0 if there is none

    @classmethod
    def of(
        cls,
        counts: Counts,
        is_unmasked: Flags,
        moves: Flags,
        origins: Ints,
        columns: int,
        most_reads: int,
        replicates: Ints | None = None,
    ) -> Self:
        """Pool counts of shape (outcomes, words, patterns + 1, groups), each word as often as `origins` says.

        `is_unmasked` marks the flips that are not shown to be masked. `moves` marks those whose harm depends on the
        links' noise. If the words are a sample, each has one of the `replicates`.
        """
        edges = np.unique(np.ceil(np.exp2(np.arange(_BINS_PER_OCTAVE * columns.bit_length()) / _BINS_PER_OCTAVE)))
        bins = np.searchsorted(edges, np.arange(columns + 1), "right")
        summed = counts[:-1] + counts[-1]  # no column is both silent and flagged, except under the last pattern
        summed[:, :, -1] = counts[-1, :, -1]

        def pooled(weights: Ints) -> Iterable[Ints]:
            apart = _pooled(counts, is_unmasked, moves, weights, bins)
            either = _pooled(summed, is_unmasked[:-1] | is_unmasked[-1], moves[:-1], weights, bins)
            return map(np.concatenate, zip(apart, either, strict=True))

        flips, harmed, moving = pooled(origins)
        whole = cls(flips, harmed, moving, int(origins.sum()), most_reads, np.zeros((*flips.shape, 1), np.int64), 0)
        if replicates is None:
            return whole
        each = [next(iter(pooled(origins * (replicates == own)))) for own in range(REPLICATES)]
        return whole._replace(sampled=np.stack(each, axis=-1), stride=int(origins.max()))

    @property
    def detected(self) -> int:
        """The index of the detected errors among the outcomes, which is also the number of combiners."""
        return len(self.flips) // 2

    def weighted(self, outcome: int, weights: Floats) -> "Harm":
        """One outcome, with each error pattern counted by its weight."""
        flips = weights @ self.flips[outcome]
        harmed = np.tensordot(weights, self.harmed[outcome], 1)
        moving, in_one_word = float(weights @ self.moving[outcome]), float(weights.sum())
        sampled = np.tensordot(weights, self.sampled[outcome], 1)
        can_harm = float(weights @ self.flips[outcome].any(axis=1))
        return Harm(flips, harmed, moving, in_one_word * self.most_reads, sampled, can_harm * self.stride)


class Harm(NamedTuple):
    """One outcome of a tally, with each flip weighted by how often it happens."""

    flips: Floats  # (bins,)
    harmed: Floats  # (bins, groups)
    moving: float  # the flips that harmed no column, and might under other noise
    on_one_row: float  # the most flips that can harm any one input
    sampled: Floats  # (bins, replicates)
    in_one_stratum: float  # the most flips for which one sampled word stands

    def plus(self, other: "Harm") -> "Harm":
        added = Harm._make(mine + theirs for mine, theirs in zip(self, other, strict=True))  # type: ignore[operator]
        return added._replace(in_one_stratum=max(self.in_one_stratum, other.in_one_stratum))


class Zone(NamedTuple):
    """Banks whose flips can be pooled: their words are alike, and the same upset faults strike them.

    Each height of strike has a zone of its own. Those of height 1 hold each stored bit once.
    """

    strikes: Strikes
    faults: int  # bit i is set if the scenario's i-th upset fault strikes these nodes
    image_words: int  # the data words of each bank, or the height of the tallest strike if that is less
    height: int = 1
    across_copies: bool = False  # whether it holds the spans of which TMR loses two copies
    code: Protection = "none"

    @property
    def word_bits(self) -> int:
        return self.strikes.word_bits(self.code)


class BankTally(NamedTuple):
    """The tally of some of one bank's words, without its empty bins."""

    bank: int
    zone: Zone  # without a protection
    bins: int
    cells: Ints  # flat indices into (outcomes, patterns + 1, bins)
    flips: Ints  # (cells,)
    harmed: Ints  # (cells, groups)
    moving: Ints
    words: int
    most_reads: int
    sampled: Ints  # (cells, replicates)
    stride: int

    @classmethod
    def of(cls, bank: int, zone: Zone, tally: Tally) -> Self:
        cells = np.flatnonzero(tally.flips)

        def kept(table: Ints) -> Ints:
            own = table.reshape(tally.flips.size, -1)[cells]
            return own.astype(np.min_scalar_type(-1 - int(own.max(initial=0))))

        counts = tally.flips.ravel()[cells], kept(tally.harmed), tally.moving, tally.words, tally.most_reads
        return cls(bank, zone, tally.flips.shape[-1], cells, *counts, kept(tally.sampled), tally.stride)

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.moving.shape, self.bins


def _added_up(tallies: Sequence[BankTally]) -> Tally:
    shape = tallies[0].shape
    groups = tallies[0].harmed.shape[1]
    flips = np.zeros(shape, np.int64)
    harmed = np.zeros((*shape, groups), np.int64)
    sampled = np.zeros((*shape, max(tally.sampled.shape[1] for tally in tallies)), np.int64)
    for tally in tallies:
        sampled.reshape(flips.size, -1)[tally.cells] += tally.sampled
        flips.ravel()[tally.cells] += tally.flips
        harmed.reshape(-1, groups)[tally.cells] += tally.harmed
    moving = np.sum([tally.moving for tally in tallies], axis=0)
    words, most_reads = sum(each.words for each in tallies), sum(each.most_reads for each in tallies)
    return Tally(flips, harmed, moving, words, most_reads, sampled, max(each.stride for each in tallies))


class BankFlips(NamedTuple):
    """The bins of one zone that hold flips, bank by bank. Each array has an entry for each such bin."""

    bank: Ints
    outcome: Ints
    pattern: Ints
    bin: Ints
    flips: Ints

    @classmethod
    def of(cls, tallies: Sequence[BankTally]) -> "BankFlips":
        """Each bin's flips are added up as whole numbers, so that no rounding depends on how the work was parted."""
        shape = tallies[0].shape
        listed = np.concatenate([tally.bank * math.prod(shape) + tally.cells.astype(np.int64) for tally in tallies])
        cells, places = np.unique(listed, return_inverse=True)
        flips = np.bincount(places, np.concatenate([tally.flips for tally in tallies]), len(cells)).astype(np.int64)
        banks, within = np.divmod(cells, math.prod(shape))
        outcome, pattern, bin_ = np.unravel_index(within, shape)
        return cls(banks, outcome, pattern, bin_, flips)

    def summed(self, outcome: int, by_pattern: Floats, by_bin: Floats, size: int) -> Floats:
        """Each bank's flips of this outcome, weighted by their patterns and their bins."""
        weights = (self.outcome == outcome) * by_pattern[self.pattern] * by_bin[self.bin] * self.flips
        return np.bincount(self.bank, weights, size).astype(float)


class PooledFlips(NamedTuple):
    """All the flips of an injection, once each bank has its protection."""

    sample: Sample
    tallies: dict[Zone, Tally]

    @property
    def is_sampled(self) -> bool:
        """Whether only a sample of some bank's words was injected."""
        return any(tally.stride for tally in self.tallies.values())

    def under(self, code: Protection) -> "PooledFlips":
        """The same flips with every bank under this protection. They must all be under one already."""
        return PooledFlips(self.sample, {zone._replace(code=code): tally for zone, tally in self.tallies.items()})


class WordCounts(NamedTuple):
    """The columns that each single flip harms, in some words of one bank of one image."""

    image: int  # its index, which is the node's unless each class has an image
    bank: int
    strikes: Strikes
    fields: FieldIndices  # (words, data bits)
    harmed: Counts  # (outcomes, words, data bits + 1); the last place counts the reads
    indices: Ints  # of the words, within the bank
    weights: Ints  # for how many words each stands
    layers: Ints  # of each word; empty if the model has none


@dataclass(eq=False)
class InjectionPart:
    """The flips of some of the words. Parts are stored as they finish, and added up in order."""

    sample: Sample
    coder_bits: int  # the size of the input coder's tables, into which nothing is injected
    field_names: tuple[str, ...]  # the programs' own
    tallies: list[BankTally] = field(default_factory=list)
    words: list[WordCounts] = field(default_factory=list)

    def pooled(self, codes: Sequence[Protection]) -> PooledFlips:
        """Add up the tallies of the banks that are alike, given each bank's protection."""
        return PooledFlips(self.sample, {zone: _added_up(tallies) for zone, tallies in self._zones(codes).items()})

    def by_bank(self, size: int) -> dict[Zone, BankFlips]:
        """The flips of each zone, without a protection."""
        return {zone: BankFlips.of(tallies) for zone, tallies in self._zones(["none"] * size).items()}

    def totals(self, size: int, of_tally: Callable[[BankTally], float]) -> Floats:
        """Each bank's sum of some figure over its tallies of single words."""
        tallies = [tally for tally in self.tallies if tally.zone.height == 1]
        return np.bincount([tally.bank for tally in tallies], list(map(of_tally, tallies)), size).astype(float)

    def bits(self, size: int, code: Protection) -> Ints:
        """Each bank's stored bits under this protection."""
        return self.totals(size, lambda tally: tally.words * tally.zone.strikes.word_bits(code)).astype(np.int64)

    def _zones(self, codes: Sequence[Protection]) -> dict[Zone, list[BankTally]]:
        zones: dict[Zone, list[BankTally]] = {}
        for tally in self.tallies:
            zones.setdefault(tally.zone._replace(code=codes[tally.bank]), []).append(tally)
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
        for bank, zone, *counts in self.tallies:
            items += [bank, zone.strikes.positions, zone.strikes.widest, str(zone.faults)]
            items += [zone.image_words, zone.height, zone.across_copies, *counts]
        for image, bank, strikes, *arrays in self.words:
            items += [image, bank, strikes.positions, strikes.widest, *arrays]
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
                (bank,) = read(1)
                zone = Zone(read_strikes(), int(*read(1)), *read(3))
                part.tallies.append(BankTally(bank, zone, *read(len(BankTally._fields) - 2)))
            for _ in range(run_count):
                image, bank = read(2)
                part.words.append(WordCounts(image, bank, read_strikes(), *read(5)))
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
