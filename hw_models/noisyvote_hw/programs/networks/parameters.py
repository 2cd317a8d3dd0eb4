"""How a network's weights, biases and scales lie in words of 32 bits.

Each of the three fields has a bank of its own. In it each layer's numbers follow one another from the lowest bit up,
across the ends of words, and the next layer starts a new word. A scale is a multiplier of 31 bits and a shift of 6.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyvote_hw.base import Bits, Flags, Ints, kernel
from noisyvote_hw.programs.networks.graph import Graph

Numbers = NDArray[np.int32]

FIELDS = "weight", "bias", "scale"
WORD_BITS = 32
MULTIPLIER_BITS, SHIFT_BITS = 31, 6


class Changes(NamedTuple):
    """The numbers that some flips change. Those of flip i are the entries from `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    indices: Ints
    values: Numbers  # what each becomes


class Packing:
    """Where each number lies. The numbers are listed in the order of their bits: all weights, biases, and scales."""

    def __init__(self, graph: Graph) -> None:
        count = len(graph.steps)
        self.first_numbers = np.zeros((count, len(FIELDS)), np.int64)  # of each step and field
        self.first_words = np.zeros((count, len(FIELDS)), np.int64)
        widths, first_bits = [], []
        word_steps: list[int] = []
        numbers = 0
        for field in range(len(FIELDS)):
            for at, step in enumerate(graph.steps):
                channels = step.shape.channels if step.taps else 0
                pattern = [graph.weight_bits], [step.bias_bits], [MULTIPLIER_BITS, SHIFT_BITS]
                own = np.tile(pattern[field], (channels * step.taps, channels, step.scales)[field])
                self.first_numbers[at, field] = numbers
                self.first_words[at, field] = len(word_steps)
                widths.append(own)
                first_bits.append(WORD_BITS * len(word_steps) + np.cumsum(own) - own)
                numbers += len(own)
                word_steps += [at] * -(-int(own.sum()) // WORD_BITS)
        self.word_steps = np.array(word_steps)  # the step to which each word belongs
        self.bank_starts = np.append(self.first_words[0], len(word_steps))
        self._widths = np.concatenate(widths)
        self._first_bits = np.concatenate(first_bits)
        self._is_signed = np.ones(numbers, bool)
        self._is_signed[self.first_numbers[0, -1] :: 2] = False  # the multipliers

    def words(self, numbers: Sequence[Ints]) -> Bits:
        """The words that hold these numbers."""
        codes = (np.concatenate(numbers) & (1 << self._widths) - 1).astype(np.uint64)
        at, place = np.divmod(self._first_bits, WORD_BITS)
        shifted = codes << place.astype(np.uint64)
        words = np.zeros(len(self.word_steps) + 1, np.uint64)
        np.bitwise_or.at(words, at, shifted & np.uint64(2**WORD_BITS - 1))
        np.bitwise_or.at(words, at + 1, shifted >> np.uint64(WORD_BITS))
        return words[:-1]

    def numbers(self, words: Bits) -> Numbers:
        return _unpacked(words, self._first_bits, self._widths, self._is_signed)

    @cached_property
    def is_used(self) -> Flags:
        """Which bits belong to a number, (words, 32). The others fill up a layer's last word."""
        everything = self.words([np.full(len(self._widths), -1)])
        return (everything[:, None] >> np.arange(WORD_BITS, dtype=np.uint64) & np.uint64(1)).astype(bool)

    def changes(self, intact: Numbers, spans: Ints, patterns: Ints) -> Changes:
        """What XORing each pattern into all the words of each span changes. A span's flips follow one another."""
        pattern_of, position = np.nonzero(patterns[:, None] >> np.arange(WORD_BITS) & 1)
        bits = WORD_BITS * spans[:, :, None] + position
        flips = np.broadcast_to(len(patterns) * np.arange(len(spans))[:, None, None] + pattern_of, bits.shape)
        indices = np.searchsorted(self._first_bits, bits, "right") - 1
        places = bits - self._first_bits[indices]
        is_used = places < self._widths[indices]

        pairs, pair_of = np.unique((flips * len(intact) + indices)[is_used], return_inverse=True)
        masks = np.bincount(pair_of, 1 << places[is_used], len(pairs)).astype(np.int64)
        flips, indices = np.divmod(pairs, len(intact))
        widths = self._widths[indices]
        signs = self._is_signed[indices] * (1 << widths - 1)
        codes = (intact[indices] & (1 << widths) - 1) ^ masks
        starts = np.searchsorted(flips, np.arange(len(spans) * len(patterns) + 1))
        return Changes(starts, indices, ((codes ^ signs) - signs).astype(np.int32))


@kernel
def _unpacked(words: Bits, first_bits: Ints, widths: Ints, is_signed: Flags) -> Numbers:
    numbers = np.empty(len(widths), np.int32)
    for i in range(len(numbers)):
        at = first_bits[i] >> 5
        both = np.int64(words[at]) | np.int64(words[min(at + 1, len(words) - 1)]) << 32
        code = both >> (first_bits[i] & 31) & (1 << widths[i]) - 1
        sign = 1 << widths[i] - 1 if is_signed[i] else 0
        numbers[i] = (code ^ sign) - sign
    return numbers
