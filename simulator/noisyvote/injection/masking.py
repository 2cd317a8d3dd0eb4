"""What a flip can do to the word that a node sends, on any input at all. What it cannot do is shown to be masked.

A program bounds what the flip does to its sum, and this module takes those bounds through the word format.
Each statement here errs on one side only: it may allow a harm that no input brings about, and never denies a real one.
"""

from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Floats
from noisyvote_hw.formats.base import Codec, quantise
from noisyvote_hw.programs.base import FlipBounds

_HUGE = 2.0**600  # past the range of every format


class Reach(NamedTuple):
    """The most that each error pattern in each word of memory can do to the sent word, (words, patterns)."""

    move: Floats  # the farthest that the sent word can move unflagged
    keeps_sign: Flags  # whether the sent word, when unflagged, is sure to keep its sign


def reach(bounds: FlipBounds, step: float, codec: Codec | None, node: int) -> Reach:
    """The reach of flips with these bounds, for a node that sends its sum times `step` in this format."""
    ends = step * np.concatenate([bounds.before, bounds.after])
    words, overflows = quantise(codec, ends.ravel(), node)
    words, overflows = words.reshape(ends.shape), overflows.reshape(ends.shape)
    move = step * bounds.move
    is_ordered = np.ones(move.shape, bool)
    if codec:
        bottom, top = quantise(codec, np.array([-_HUGE, _HUGE]), node)[0]
        is_ordered = ~overflows.any(axis=0) | (bottom < top)  # saturation keeps the order of values; wrapping does not
        low, high, new_low, new_high = words
        move = np.minimum(move + _coarsest_step(codec, words, node), np.maximum(new_high - low, high - new_low))
    move = np.where(is_ordered, move, np.inf)
    keeps_sign = is_ordered & (np.sign(words) == np.sign(words[0])).all(axis=0)
    is_still = bounds.move == 0
    return Reach(np.where(is_still, 0, move), keeps_sign | is_still)


def _coarsest_step(codec: Codec, words: Floats, node: int) -> Floats:
    """The spacing of the format's values at the largest of these words, which bounds what rounding adds to a move."""
    largest, nodes = np.array([np.abs(np.nan_to_num(words)).max()]), np.array([node])
    code = codec.encode(largest, nodes)[0]
    return abs(codec.decode(code ^ 1, nodes) - codec.decode(code, nodes))
