"""The interfaces of number formats, and quantisation with them."""

from typing import Protocol

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, Kind, slabs


class Codec(Protocol):
    """Converts between values and bit patterns, for a number format whose range has been chosen.

    All arrays are one-dimensional, and `nodes` gives the node that each entry belongs to.
    """

    @property
    def bits(self) -> Ints:
        """Each node's word length."""

    @property
    def weighs_bits(self) -> bool:
        """Whether a word's value is a weighted sum of its bits, so that the errors of bit flips are additive."""

    @property
    def span(self) -> float:
        """The distance from the lowest to the highest finite value of any node's word."""

    def encode(self, values: Floats, nodes: Ints) -> tuple[Ints, Flags]:
        """The words as unsigned bit patterns, and which values were out of range."""

    def decode(self, codes: Ints, nodes: Ints) -> Floats:
        """The values of these bit patterns, with NaN for a pattern that is not a finite number."""


class Format(Kind):
    """The number format of the words that the nodes send."""

    package = "noisyvote_hw.formats"

    def codec(self, training: Floats, bits: Ints | None = None) -> Codec:
        """Build the codec for nodes with these training outputs, (nodes, rows), and optional per-node word lengths."""
        raise NotImplementedError

    def codec_within(self, extremes: Floats | None, training: Floats, bits: Ints | None = None) -> Codec:
        """The `codec` of nodes whose lowest and highest outputs on any input, (nodes, 2), may be known."""
        return self.codec(training, bits)


def quantise(codec: Codec | None, outputs: Floats, node: int | None = None) -> tuple[Floats, Flags]:
    """Round outputs to the format, and return the rounded values and flags for those that overflowed.

    `outputs` is (nodes, rows), or (rows,) for the single node `node`. Without a codec they are returned unchanged.
    """
    if codec is None:
        return outputs, np.zeros(outputs.shape, bool)
    if node is not None:
        nodes = np.full(len(outputs), node)
        codes, overflowed = codec.encode(np.ascontiguousarray(outputs), nodes)
        return codec.decode(codes, nodes), overflowed
    words = np.empty(outputs.shape)
    overflowed = np.empty(outputs.shape, bool)
    for some in slabs(*outputs.shape):
        nodes = np.repeat(np.arange(some.start, some.stop), outputs.shape[1])
        codes, overflowed[some].ravel()[:] = codec.encode(outputs[some].ravel(), nodes)
        words[some].ravel()[:] = codec.decode(codes, nodes)
    return words, overflowed
