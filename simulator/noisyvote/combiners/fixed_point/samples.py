"""Samples: the received words as signed integers, on one grid for all nodes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyvote_hw.base import Floats, Ints, Singles, inlined, kernel, wide_vectors
from noisyvote_hw.formats.fixed import finest_step
from noisyvote_hw.signal import Tile

Samples = NDArray[np.int32]

_FEWEST_BITS, _MOST_BITS = 16, 32  # unless the scenario gives a width
_HEADROOM = 16  # the factor by which the grid exceeds the usual words, if no format limits them


class WordRange(NamedTuple):
    """What is known of the words that can arrive."""

    usual: float  # the largest magnitude on the training rows, with room for the links' noise
    reach: float | None = None  # the largest magnitude that a node can send, whatever its faults
    step: float | None = None  # a power of two of which every word that is sent is a multiple
    intact: tuple[float, float] | None = None  # the lowest and the highest word of an intact node, on any input
    noise: float = 0  # the room that the links' noise needs beyond a word


class SampleGrid(NamedTuple):
    """A sample is a word divided by `step`, rounded to the nearest with halves up, and limited to `bits` bits."""

    step: float  # a power of two
    bits: int

    @classmethod
    def fit(cls, words: WordRange, bits: int | None = None) -> "SampleGrid":
        """The grid that holds every word. If `bits` are too few for that, it spans the intact and twice the usual ones.

        >>> SampleGrid.fit(WordRange(usual=3.0, reach=4.0, step=2**-5))
        SampleGrid(step=0.0001220703125, bits=16)
        """
        widest = max(words.usual, words.reach + words.noise) if words.reach else _HEADROOM * words.usual
        if bits is None:
            needed = math.ceil(math.log2(widest / words.step)) + 1 if words.step else _MOST_BITS
            return cls._spanning(widest, words, min(max(needed, _FEWEST_BITS), _MOST_BITS))
        whole = cls._spanning(widest, words, bits)
        narrow = cls._spanning(min(widest, 2 * words.usual or widest), words, bits)
        return cls(min(whole.step, max(narrow.step, words.step or 0)), bits)

    @classmethod
    def _spanning(cls, size: float, words: WordRange, bits: int) -> "SampleGrid":
        """The finest grid of this width that spans ±`size`, and the intact words with their noise.

        Two's complement words end one step short of +`size`, so for them the grid may do so too.
        """
        ends = [-size, 0 if words.step else size]
        if words.intact:
            ends += [words.intact[0] - words.noise, words.intact[1] + words.noise]
        return cls(finest_step(np.array(ends), bits), bits)

    @property
    def limit(self) -> int:
        """Samples run from -limit to limit - 1."""
        return 1 << self.bits - 1

    def samples(self, words: Floats) -> Ints:
        """The sample of each word, and 0 for a lost one."""
        return _samples(np.ascontiguousarray(words, float).ravel(), 1 / self.step, self.limit).reshape(words.shape)

    @property
    def is_coarse(self) -> bool:
        """Whether it has fewer bits than any grid has by default."""
        return self.bits < _FEWEST_BITS

    def rounded(self, words: Floats) -> Floats:
        """The word that each sample stands for. A lost word stays lost."""
        return np.where(np.isnan(words), np.nan, self.samples(words) * self.step)

    def read(self, tile: Tile, nodes: Ints, samples: Samples) -> None:
        """Write the `samples` of these nodes' words in a tile, (nodes, inferences)."""
        _read(tile.nominal.words, tile.deviation, nodes, tile.first_row, 1 / self.step, self.limit, samples)

    def moves(self, centred: Singles, centre: float, columns: Ints, moves: Floats) -> Floats:
        """By how much the rounded words in these columns move when the words move by so much; 0 for a lost word."""
        return _moves(centred, float(centre), columns, moves, self.step, self.limit)


@inlined
def _sample(steps: float, limit: int) -> np.int32:
    lowest, highest = float(-limit), float(limit - 1)
    steps = steps if steps == steps else 0.0
    steps = steps if steps > lowest else lowest
    steps = steps if steps < highest else highest
    return np.int32(np.floor(steps + 0.5))


@kernel
def _samples(words: Floats, per_step: float, limit: int) -> Ints:
    wide_vectors()
    samples = np.empty(len(words), np.int64)
    for i in range(len(words)):
        samples[i] = _sample(words[i] * per_step, limit)
    return samples


@kernel
def _read(
    nominal: Floats, deviation: Singles, nodes: Ints, first_row: int, per_step: float, limit: int, samples: Samples
) -> None:
    """Each word is added up in float64, so that it is rounded once, as in the exported code."""
    wide_vectors()
    for k, node in enumerate(nodes):
        done, row = 0, first_row
        while done < deviation.shape[1]:
            words, changes, out = nominal[node, row:], deviation[node, done:], samples[k, done:]
            for i in range(min(len(words), len(changes))):
                out[i] = _sample((words[i] + np.float64(changes[i])) * per_step, limit)
            done, row = done + len(words), 0


@kernel
def _moves(centred: Singles, centre: float, columns: Ints, moves: Floats, step: float, limit: int) -> Floats:
    wide_vectors()
    rounded, per_step = np.empty(len(columns)), 1 / step
    for i in range(len(columns)):
        rounded[i] = np.float64(centred[np.uint64(columns[i])]) + centre
    for i in range(len(columns)):
        before, after = _sample(rounded[i] * per_step, limit), _sample((rounded[i] + moves[i]) * per_step, limit)
        rounded[i] = (np.float64(after) - np.float64(before)) * step
    return rounded
