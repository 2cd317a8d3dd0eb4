"""Samples: the received words as signed integers, on one grid for all nodes."""

import math
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints, kernel, wide_vectors
from noisyvote_hw.formats.fixed import finest_step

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


@kernel
def _samples(words: Floats, per_step: float, limit: int) -> Ints:
    wide_vectors()
    samples, lowest, highest = np.empty(len(words), np.int64), float(-limit), float(limit - 1)
    for i in range(len(words)):
        steps = words[i] * per_step
        steps = lowest if steps < lowest else highest if steps > highest else steps if steps == steps else 0.0
        below = np.floor(steps)
        samples[i] = np.int32(below + (1.0 if steps - below >= 0.5 else 0.0))
    return samples
