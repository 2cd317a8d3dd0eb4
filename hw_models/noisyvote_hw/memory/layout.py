"""Which bits of a 64-bit word are physically stored, and so which of them are neighbours under a strike."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from noisyvote_hw.base import Bits
from noisyvote_hw.memory.protection import DATA_BITS, Protection, check_bits, copies


@dataclass(frozen=True)
class WordLayout:
    """The bit positions that a program uses, and the code that guards them. Other bits are zero, and are not stored."""

    positions: tuple[int, ...]
    protection: Protection

    @classmethod
    @cache
    def of(cls, positions: tuple[int, ...], protection: Protection) -> Self:
        """The one instance for these positions and this code, so that its tables are made once."""
        if positions[-1] >= DATA_BITS:
            raise ValueError(f"a data word has {DATA_BITS} bits, and a program uses bit {positions[-1]}")
        return cls(positions, protection)

    @cached_property
    def stored_bits(self) -> list[int]:
        """The positions of the data bits and the check bits, in their physical order."""
        return [*self.positions, *check_bits(self.protection)]

    @cached_property
    def used_mask(self) -> int:
        """The mask of the stored bits. A device may hold others, and ignores them."""
        return self.mask(0, len(self.stored_bits))

    @property
    def bits_per_data_word(self) -> int:
        """How many bits are stored for one data word, with its check bits and its copies."""
        return copies(self.protection) * len(self.stored_bits)

    def mask(self, bit: int, width: int = 1) -> int:
        """The mask of `width` adjacent stored bits from the `bit`-th up, shifted down if needed to fit in the word."""
        first = max(min(bit, len(self.stored_bits) - width), 0)
        return sum(1 << position for position in self.stored_bits[first : first + width])

    def strikes(self, width: int) -> Bits:
        """The flip masks of all possible strikes of `width` adjacent bits on one data word.

        The shape is (copies × stored bits, copies): a row for each bit struck, and a column for each stored copy.
        """
        masks = np.array([self.mask(bit, width) for bit in range(len(self.stored_bits))], np.uint64)
        return np.kron(np.eye(copies(self.protection), dtype=np.uint64), masks[:, None])
