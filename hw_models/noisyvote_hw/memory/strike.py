"""The shape of a particle strike: a rectangle, whose *width* is in neighbouring bits and *height* in addresses."""

import math
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Bits, Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory.layout import WordLayout

LONGEST_SIDE = 16


def struck_addresses(address: int, height: int, size: int) -> range:
    """`height` addresses from this one up, shifted down if needed to fit in an image of `size` words.

    >>> struck_addresses(1, 2, 5), struck_addresses(4, 2, 5), struck_addresses(4, 9, 5)
    (range(1, 3), range(3, 5), range(0, 5))
    """
    first = max(min(address, size - height), 0)
    return range(first, min(first + height, size))


class StrikeShapes(NamedTuple):
    """The shares of strikes of each width and of each height, from 1 up. The two are independent."""

    adjacent: tuple[float, ...]
    across_words: tuple[float, ...]

    def check(self) -> None:
        for key, shares in self._asdict().items():
            if not math.isclose(sum(shares), 1, abs_tol=1e-6):
                raise InputError(f"the shares add up to {sum(shares):g}; make them add up to 1", key)

    def draw(
        self, rng: np.random.Generator, layout: WordLayout, size: int, address: int, bit: int
    ) -> tuple[range, int]:
        """The addresses that a strike at this place flips, in an image of `size` words, and the mask at each."""
        width = _side(self.adjacent, rng.random())
        height = _side(self.across_words, rng.random()) if len(self.across_words) > 1 else 1
        return struck_addresses(address, height, size), layout.mask(bit, width)

    def draw_many(self, rng: np.random.Generator, layout: WordLayout, size: int, addresses: Ints, bits: Ints) -> Bits:
        """The bits that strikes at all these places leave flipped, at each address of an image of `size` words."""
        every_bit = range(len(layout.stored_bits))
        by_width = [[layout.mask(bit, width) for bit in every_bit] for width in range(1, len(self.adjacent) + 1)]
        masks = np.array(by_width, np.uint64)[_sides(self.adjacent, rng.random(len(bits))) - 1, bits]
        heights = np.minimum(_sides(self.across_words, rng.random(len(bits))), size)
        firsts = np.minimum(addresses, size - heights)

        damage = np.zeros(size, np.uint64)
        for offset in range(len(self.across_words)):
            reaches = offset < heights
            np.bitwise_xor.at(damage, firsts[reaches] + offset, masks[reaches])
        return damage


def _side(shares: tuple[float, ...], uniform: float) -> int:
    """The width or height that a uniform draw picks."""
    return 1 + bisect_right(list(accumulate(shares[:-1])), uniform)


def _sides(shares: tuple[float, ...], uniforms: Floats) -> Ints:
    return 1 + np.searchsorted(np.cumsum(shares)[:-1], uniforms, "right")
