"""How a change in a node's sum reaches the receiver: through the word format, and then through the links.

`reach` bounds the change on any input at all, so what it rules out is shown to be masked. It errs on one side only:
it may allow a harm that no input brings about, and never denies a real one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyvote.simulation.engine import received_words
from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.channels.fading import Fading
from noisyvote_hw.formats.base import Codec, quantise
from noisyvote_hw.formats.fixed import Fixed
from noisyvote_hw.programs.base import FlipBounds
from noisyvote_hw.system.hardware import HardwareSystem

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
    largest = np.array([np.abs(np.nan_to_num(words)).max(initial=0)])
    nodes = np.array([node])
    code = codec.encode(largest, nodes)[0]
    return abs(codec.decode(code ^ 1, nodes) - codec.decode(code, nodes))


class LinkMoves:
    """How a change in a sent word shows in the received one, under the same draws of the links.

    A digital link flips the same bits whatever the word. Other links can scale a change, as an unequalised fade does.
    """

    def __init__(self, links: HardwareSystem, received: Singles) -> None:
        self._codec = links.codec
        self._masks = _bit_errors(links, received.shape[1])
        if self._masks is not None:
            links = _after_decoding(links)
            received = received_words(links, received.shape[1])
        self._factors = _factors(links, received)

    @property
    def are_exact(self) -> bool:
        """Whether every received word moves just as the sent one does."""
        return self._masks is None and self._factors is None

    def decoded(self, place: int, node: int, columns: Ints, words: Floats) -> Floats:
        """These sent words as they are decoded, after the bit errors of their columns."""
        if self._masks is None or self._codec is None:
            return words
        owner = np.full(len(words), node)
        flipped = self._codec.decode(self._codec.encode(words, owner)[0] ^ self._masks[place, columns], owner)
        return np.where(np.isnan(words), np.nan, flipped)

    def scaled(self, place: int, columns: Ints, moves: Floats) -> Floats:
        """By how much the received words move when the decoded ones move by so much."""
        return moves if self._factors is None else moves * self._factors[place, columns]


def _after_decoding(links: HardwareSystem) -> HardwareSystem:
    """The links without their bit errors. On a digital link, those are all that a wrong estimate of the fade causes."""
    digital = [link for own in links.channels if isinstance(own, Digital) for link in own.placed(links.size)]
    channels = [own for own in links.channels if not isinstance(own, Digital)]
    for at, own in enumerate(channels):
        if isinstance(own, Fading):
            left = np.where(np.isin(own.placed(links.size), digital), 0, own.estimation_error)
            channels[at] = own.model_copy(update={"estimation_error": tuple(left.tolist())})
    return replace(links, channels=channels)


def _bit_errors(links: HardwareSystem, inferences: int) -> Ints | None:
    """The mask of each word's wrong bits, read from what becomes of a word of zeros; None without a digital link.

    A tile holds 24 bits of a word, so in a longer one an error is dropped if another lies 24 places above it.
    """
    if links.codec is None or not any(isinstance(channel, Digital) for channel in links.channels):
        return None
    bits = links.codec.bits
    zeros = np.zeros(links.outputs.shape)
    codec = replace(Fixed().codec(zeros, bits), steps=np.ones(links.size))
    channels = [channel for channel in links.channels if channel.rank <= Digital.rank]
    words = received_words(replace(links, outputs=zeros, centre=0, codec=codec, channels=channels), inferences)
    return np.nan_to_num(words).astype(np.int64) & np.tile((1 << bits[links.live]) - 1, links.words)[:, None]


def _factors(links: HardwareSystem, received: Singles) -> Singles | None:
    """By how much each received word moves when the sent one moves by 1; None if always by 1."""
    shift = float(np.nanmax(np.abs(received), initial=0)) or 1.0
    shifted = replace(links, outputs=links.nominal.words + shift, codec=None)
    gains = np.nan_to_num((received_words(shifted, received.shape[1]) - received) / np.float32(shift), nan=1)
    return None if np.allclose(gains, 1, atol=1e-3) else gains
