"""A memory image: a program's words as they are stored, with their check bits or copies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from noisyvote_hw.base import Bits, Flags, Floats, Ints
from noisyvote_hw.memory.layout import WordLayout
from noisyvote_hw.memory.protection import Protection, addresses, copies, protect, read
from noisyvote_hw.programs.base import Inputs, Program

CHECK_FIELD = "check"  # the name of the check bits, beside the program's own fields


@dataclass(frozen=True, eq=False)
class Image:
    """One program in a node's memory. A method that takes `stored` reads those words in place of the intact ones."""

    words: Bits  # in logical order: under TMR, at 3 × word + copy
    protection: Protection
    program: Program

    @classmethod
    def of(cls, program: Program, protection: Protection = "none") -> Self:
        return cls(protect(program.words, protection), protection, program)

    @cached_property
    def layout(self) -> WordLayout:
        return WordLayout.of(self.program.positions, self.protection)

    @cached_property
    def addresses(self) -> Ints:
        """The physical address of each of `words`: under TMR copy × data words + word, and otherwise its index."""
        return addresses(len(self.program.words), self.protection)

    @cached_property
    def by_address(self) -> Ints:
        """The index into `words` of what each physical address holds, so `words[by_address]` is the memory as built."""
        return np.argsort(self.addresses)

    @property
    def stored_bits(self) -> list[int]:
        """The bit positions of a word that are physically stored, in their physical order."""
        return self.layout.stored_bits

    @property
    def size_bits(self) -> int:
        return len(self.words) * len(self.stored_bits)

    def packed(self, stored: Bits | None = None) -> Bits:
        """The words with the unused bits squeezed out: bit i is the one at `stored_bits[i]`."""
        words = self.words if stored is None else stored
        positions = np.array(self.stored_bits, np.uint64)
        bits = words[:, None] >> positions & 1
        return np.bitwise_or.reduce(bits << np.arange(len(positions), dtype=np.uint64), 1)

    def field(self, word: int, position: int) -> str:
        """The name of the field to which this bit position of a stored word belongs."""
        if position not in self.layout.positions:
            return CHECK_FIELD
        index = self.program.fields[word // copies(self.protection), self.layout.positions.index(position)]
        return self.program.field_names[index]

    def run(self, inputs: Inputs, stored: Bits | None = None) -> tuple[Ints, Flags]:
        """Each row's integer sum, and whether the row met a detected error, in which case its sum is 0."""
        sums = self.program.run(inputs, *self._data(stored))
        detected = np.isnan(sums)
        return np.where(detected, 0, sums).astype(np.int64), detected

    def outputs(self, inputs: Inputs, stored: Bits | None = None) -> Floats:
        """The model's output on each row; NaN where an error was detected."""
        outputs = self.program.run(inputs, *self._data(stored))
        outputs *= self.program.step
        return outputs

    def reads(self, inputs: Inputs, stored: Bits | None = None) -> Flags:
        """Which rows read each data word, (data words, rows)."""
        return self.program.reads(inputs, *self._data(stored))

    def _data(self, stored: Bits | None) -> tuple[Bits, Flags]:
        """The data words after correction, and which hold an error that the code cannot correct.

        Bits that are not stored are masked off before a word is checked, and again after it is corrected.
        """
        if stored is None:
            return read(self.words, self.protection)
        used = np.uint64(self.layout.used_mask)
        data, broken = read(stored & used, self.protection)
        if self.protection == "secded":  # a wrong correction can set a bit that is not stored
            data &= used
        return data, broken
