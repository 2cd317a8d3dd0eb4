"""Tiles: blocks of words, (nodes, inferences), on their way from the nodes to the combiner."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Bits, Flags, Floats, Ints, Singles, kernel, slabs, wide_vectors
from noisyvote_hw.random import draws

MAX_WIDTH = 2**14


def repeated(table: np.ndarray, width: int = MAX_WIDTH) -> Singles:
    """Extend a table cyclically along its last axis (the rows), in float32, so that a tile this wide is one slice."""
    once = table.astype(np.float32, order="C")
    passes = -(-width // once.shape[-1])
    return np.concatenate([once, np.tile(once[..., :width], passes)[..., :width]], axis=-1)


@dataclass(frozen=True, eq=False)
class NominalWords:
    """The words that fault-free hardware sends for each evaluation row. Inference i runs on row i mod rows."""

    words: Floats  # (nodes, rows)
    centre: float  # a typical word, subtracted before anything is held in float32
    _centred: list[Singles] = field(default_factory=list, init=False, repr=False)  # the longest so far

    @property
    def rows(self) -> int:
        return self.words.shape[1]

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of each node's words."""
        variances = [np.ascontiguousarray(self.words[some]).var(axis=1) for some in slabs(*self.words.shape)]
        return self.words.mean(axis=1), np.concatenate(variances)

    def centred(self, width: int) -> Singles:
        """The words minus the centre, extended cyclically so that a tile of this width is one slice of them."""
        if not self._centred or self._centred[0].shape[1] < self.rows + width:
            width += -width % draws.BLOCK
            centred = np.empty((len(self.words), self.rows + width), np.float32)
            for some in slabs(*centred.shape):
                centred[some] = repeated(self.words[some] - self.centre, width)
            self._centred[:] = [centred]
        return self._centred[0]


class DrawnWords(NominalWords):
    """The nominal words of the rows that importance sampling drew for one tile, with a column for each inference."""

    def centred(self, width: int) -> Singles:
        if not self._centred:
            self._centred.append((self.words - self.centre).astype(np.float32))
        return self._centred[0]


class KnownFades(NamedTuple):
    """The amplitudes of some words' fades, as the receiver knows them, (nodes, inferences)."""

    amplitudes: Singles
    raw: Singles | None = None  # the factor in them that has not been equalised; None if all has

    def of(self, columns: Ints) -> "KnownFades":
        """The fades of these inferences only."""
        return KnownFades(self.amplitudes[:, columns], None if self.raw is None else self.raw[:, columns])

    @classmethod
    def joined(cls, parts: list["KnownFades | None"], shapes: list[tuple[int, ...]]) -> "KnownFades | None":
        """Concatenate the fades of consecutive tiles of these shapes. A part that is None counts as fades of 1."""
        if not any(parts):
            return None
        ones = [np.ones(shape, np.float32) for shape in shapes]
        whole = [part or cls(own) for part, own in zip(parts, ones, strict=True)]
        raw = np.hstack([own if part.raw is None else part.raw for part, own in zip(whole, ones, strict=True)])
        return cls(np.hstack([part.amplitudes for part in whole]), None if (raw == 1).all() else raw)


class ListedWords(NamedTuple):
    """Some words of a tile and their deviations, which are not NaN. Each word occurs once."""

    nodes: Ints
    columns: Ints
    deviations: Singles


ALL_NOMINAL = ListedWords(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))


@dataclass(eq=False)
class Tile:
    """The words of all nodes for consecutive inferences from `start` on, which effects alter in place.

    Each word is held as its deviation from the nominal word, so that float32 resolves a small error on a large value.
    After a shared medium, a tile has a row for each observation where it had one for each node.

    While few words deviate, a tile may hold just a list of them, which spares whole passes over memory. Whoever does
    not know of that reads `deviation`, and so has the list written out.
    """

    nominal: NominalWords
    start: int
    buffer: Singles  # for the `deviation`
    listed: ListedWords | None = None  # if set, no other word deviates, and the buffer has not been written yet
    lossy: bool = False  # whether any word may be NaN
    flagged: Flags | None = None  # inferences in which a node flagged an error
    down: Flags | None = None  # (nodes, inferences) where the node had crashed
    altered: Flags | None = None  # (nodes, inferences) where a fault changed or lost the word, if that was asked for
    compute_ticks: Ints | None = None  # (nodes, inferences) as devices measured them; -1 elsewhere
    noise_scale: Singles | None = None  # (nodes, inferences) by which equalising a fade multiplies the link's noise
    raw_fades: Singles | None = None  # (nodes, inferences): the amplitudes of the fades that are not divided out
    fade_errors: np.ndarray | None = None  # (nodes, inferences), complex: a fade minus its estimate, whose phase is 0
    powers: Floats | None = None  # on a medium that sets the nodes' gains: what they all sent for each inference
    latency_ticks: Ints | None = None  # per inference; -1 where the combiner never decides
    class_index: int = 0  # with many classes, the one whose scores these words are
    source: "Tile | None" = None  # after a shared medium: the tile of words from which these observations come
    rows: Ints | None = None  # each inference's row, if rows are drawn and not taken in turn; `nominal` has just those

    @property
    def deviation(self) -> Singles:
        """Each word minus the nominal word, (nodes, inferences); NaN for a word that does not arrive."""
        if self.listed is not None:
            self.buffer.view(np.uint8).fill(0)
            self._add_listed(self.listed)
        return self.buffer

    def _add_listed(self, listed: ListedWords) -> None:
        self.listed = None
        if len(listed.nodes):
            _add_at(self.buffer, *listed)

    def add_normals(self, keys: Bits, nodes: Ints, scales: Singles) -> None:
        """Add Gaussian noise to these nodes' words, with a key and a standard deviation for each node."""
        if self.listed is None or len(nodes) < len(self.buffer):
            draws.add_normals(keys, nodes, scales, self.start, self.deviation)
        else:
            draws.write_normals(keys, nodes, scales, self.start, self.buffer)
            self._add_listed(self.listed)

    @property
    def sent(self) -> "Tile":
        """The tile that has a row for each node. On separate links it is this tile."""
        return self.source or self

    @property
    def width(self) -> int:
        return self.buffer.shape[1]

    @property
    def stop(self) -> int:
        return self.start + self.width

    @property
    def first_row(self) -> int:
        """The column of `nominal`, and of any `aligned` table, that belongs to the tile's first inference."""
        return self.start % self.nominal.rows if self.rows is None else 0

    @property
    def centred(self) -> Singles:
        """The nominal words minus their centre, which the tile reads from `first_row` on."""
        return self.nominal.centred(self.width)

    @property
    def evaluation_rows(self) -> Ints:
        """Each inference's row."""
        return np.arange(self.start, self.stop) % self.nominal.rows if self.rows is None else self.rows

    def aligned(self, table: np.ndarray) -> np.ndarray:
        """A table with the evaluation rows along its last axis, arranged so that the tile reads it from `first_row`."""
        return table if self.rows is None else table.take(self.rows, axis=-1)

    @property
    def fades(self) -> Singles | None:
        """The amplitude of each word's fade, equalised or not, (nodes, inferences); None if no link fades."""
        if self.noise_scale is None:
            return self.raw_fades
        return (np.float32(1) if self.raw_fades is None else self.raw_fades) / self.noise_scale

    def known_fades(self, nodes: Ints) -> KnownFades | None:
        """What the receiver knows of these nodes' fades; None if no link fades."""
        if (fades := self.fades) is None:
            return None
        return KnownFades(fades[nodes], None if self.raw_fades is None else self.raw_fades[nodes])

    def words(self, nodes: Ints) -> Floats:
        """The current values of these nodes' words, (nodes, inferences), with NaN for a lost word."""
        return _words(self.nominal.words, self.deviation, nodes, self.first_row)

    def set_words(self, nodes: Ints, words: Floats) -> int:
        """Replace these nodes' words and count those that change. A word that is lost stays lost."""
        changed, lost = _set_words(self.nominal.words, self.deviation, nodes, self.first_row, words)
        self.lossy |= lost
        return changed

    def words_at(self, nodes: Ints, columns: Ints) -> Floats:
        """The current values of single words, one for each pair of node and column."""
        return _words_at(self.nominal.words, self.deviation, nodes, columns, self.first_row)

    def lose(self, nodes: Ints, lost: Flags) -> int:
        """Erase these nodes' words where `lost` is true, and count those that were not lost already."""
        count = _lose(self.deviation, nodes, lost)
        self.lossy |= count > 0
        return count

    def received(self, nodes: Ints) -> Singles:
        """These nodes' words minus the centre, (nodes, inferences). A combiner sees only these and the fades."""
        return _received(self.centred, self.deviation, nodes, self.first_row)


@kernel
def _add_at(deviation: Singles, nodes: Ints, columns: Ints, changes: Singles) -> None:
    for i in range(len(nodes)):
        deviation[np.uint64(nodes[i]), np.uint64(columns[i])] += changes[i]


@kernel
def _words(nominal: Floats, deviation: Singles, nodes: Ints, first_row: int) -> Floats:
    words = np.empty((len(nodes), deviation.shape[1]))
    for k, node in enumerate(nodes):
        row = first_row
        for i in range(deviation.shape[1]):
            words[k, i] = nominal[node, row] + deviation[node, i]
            row = row + 1 if row + 1 < nominal.shape[1] else 0
    return words


@kernel
def _set_words(nominal: Floats, deviation: Singles, nodes: Ints, first_row: int, words: Floats) -> tuple[int, bool]:
    changed, lost = 0, False
    for k, node in enumerate(nodes):
        row = first_row
        for i in range(deviation.shape[1]):
            old = deviation[node, i]
            if not np.isnan(old) and words[k, i] != nominal[node, row] + old:
                new = np.float32(words[k, i] - nominal[node, row])
                deviation[node, i] = new if np.isfinite(new) else np.nan
                changed, lost = changed + 1, lost or not np.isfinite(new)
            row = row + 1 if row + 1 < nominal.shape[1] else 0
    return changed, lost


@kernel
def _words_at(nominal: Floats, deviation: Singles, nodes: Ints, columns: Ints, first_row: int) -> Floats:
    words, rows = np.empty(len(nodes)), np.uint32(nominal.shape[1])
    for i in range(len(nodes)):
        row = np.uint32(np.uint32(first_row + columns[i]) % rows)
        words[i] = nominal[nodes[i], row] + deviation[nodes[i], columns[i]]
    return words


@kernel
def _lose(deviation: Singles, nodes: Ints, lost: Flags) -> int:
    wide_vectors()
    total = 0
    for k, node in enumerate(nodes):
        row, marks, count = deviation[node], lost[k], np.int32(0)
        for i in range(len(row)):
            word = row[i]
            count = np.int32(count + (marks[i] & (word == word)))
            row[i] = word + np.float32(np.nan if marks[i] else 0)  # a choice would compile to a slow masked store
        total += int(count)
    return total


@kernel
def _received(centred: Singles, deviation: Singles, nodes: Ints, first_row: int) -> Singles:
    wide_vectors()
    words = np.empty((len(nodes), deviation.shape[1]), np.float32)
    for k, node in enumerate(nodes):
        out, nominal, change = words[k], centred[node, first_row:], deviation[node]
        for i in range(len(out)):
            out[i] = nominal[i] + change[i]
    return words
