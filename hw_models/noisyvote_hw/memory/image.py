"""A memory image: a program's words as they are stored, with their check bits or copies."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from noisyvote_hw.base import Bits, Flags, Floats, Ints
from noisyvote_hw.memory.layout import WordLayout
from noisyvote_hw.memory.protection import Protection, addresses, copies, protect, read
from noisyvote_hw.programs.base import Inputs, Program

CHECK_FIELD = "check"  # the name of the check bits, beside the program's own fields


@dataclass(frozen=True, eq=False)
class Bank:
    """Consecutive words of an image that share a protection. It has addresses of its own, and no strike leaves it."""

    layout: WordLayout
    data: range  # its indices into the program's words
    first: int  # the index of its first word among the image's

    @property
    def protection(self) -> Protection:
        return self.layout.protection

    @property
    def size(self) -> int:
        """The number of stored words."""
        return copies(self.protection) * len(self.data)

    @property
    def stored(self) -> slice:
        """Its part of the image's words."""
        return slice(self.first, self.first + self.size)

    @property
    def stored_bits(self) -> list[int]:
        """The bit positions of a word that are physically stored, in their physical order."""
        return self.layout.stored_bits

    @property
    def size_bits(self) -> int:
        return self.size * len(self.stored_bits)

    @cached_property
    def addresses(self) -> Ints:
        """The physical address of each stored word: under TMR copy × data words + word, and otherwise its index."""
        return addresses(len(self.data), self.protection)

    @cached_property
    def by_address(self) -> Ints:
        """The index into the image's words of what each physical address holds."""
        return self.first + np.argsort(self.addresses)

    def read(self, words: Bits) -> tuple[Bits, Flags]:
        """From all the image's words, its data words after correction, and which hold an error beyond correction.

        Bits that are not stored are masked off before a word is checked, and again after it is corrected.
        """
        used = np.uint64(self.layout.used_mask)
        data, broken = read(words[self.stored] & used, self.protection)
        if self.protection == "secded":  # a wrong correction can set a bit that is not stored
            data &= used
        return data, broken


@dataclass(frozen=True, eq=False)
class Image:
    """One program in a node's memory. A method that takes `stored` reads those words in place of the intact ones."""

    words: Bits  # bank by bank, in logical order: under TMR, at 3 × word + copy
    protections: tuple[Protection, ...]  # of each bank
    program: Program

    @classmethod
    def of(cls, program: Program, *protections: Protection) -> Self:
        """The program under a protection for each bank, or one for them all. Default: none."""
        parts = np.split(program.words, program.bank_starts[1:-1])
        each = protections if len(protections) == len(parts) else (protections or ("none",)) * len(parts)
        return cls(np.concatenate([protect(*own) for own in zip(parts, each, strict=True)]), each, program)

    @cached_property
    def banks(self) -> list[Bank]:
        banks: list[Bank] = []
        for ends, protection in zip(pairwise(self.program.bank_starts.tolist()), self.protections, strict=True):
            layout = WordLayout.of(self.program.positions, protection)
            banks.append(Bank(layout, range(*ends), banks[-1].stored.stop if banks else 0))
        return banks

    def bank_of(self, word: int) -> Bank:
        return next(bank for bank in self.banks if word < bank.stored.stop)

    @property
    def size_bits(self) -> int:
        return sum(bank.size_bits for bank in self.banks)

    # Of an image with one bank, which is all that the Verilog and a beam's analysis take

    @property
    def only_bank(self) -> Bank:
        (bank,) = self.banks
        return bank

    @property
    def protection(self) -> Protection:
        return self.only_bank.protection

    @property
    def layout(self) -> WordLayout:
        return self.only_bank.layout

    @property
    def addresses(self) -> Ints:
        return self.only_bank.addresses

    @property
    def by_address(self) -> Ints:
        return self.only_bank.by_address

    @property
    def stored_bits(self) -> list[int]:
        return self.only_bank.stored_bits

    def packed(self, stored: Bits | None = None) -> Bits:
        """The words with the unused bits squeezed out: bit i is the one at `stored_bits[i]`."""
        words = self.words if stored is None else stored
        positions = np.array(self.stored_bits, np.uint64)
        bits = words[:, None] >> positions & 1
        return np.bitwise_or.reduce(bits << np.arange(len(positions), dtype=np.uint64), 1)

    # Of any image

    def field(self, word: int, position: int) -> str:
        """The name of the field to which this bit position of a stored word belongs."""
        bank, positions = self.bank_of(word), self.program.positions
        if position not in positions:
            return CHECK_FIELD
        data_word = bank.data[(word - bank.first) // copies(bank.protection)]
        return self.program.field_names[self.program.fields[data_word, positions.index(position)]]

    def run(self, inputs: Inputs, stored: Bits | None = None) -> tuple[Ints, Flags]:
        """The integer sums, as `Program.run` lists them, and which met a detected error. Those are 0."""
        sums = self.program.run(inputs, *self._data(stored))
        detected = np.isnan(sums)
        return np.where(detected, 0, sums).astype(np.int64), detected

    def outputs(self, inputs: Inputs, stored: Bits | None = None) -> Floats:
        """The model's outputs, as `Program.run` lists them; NaN where an error was detected."""
        outputs = self.program.run(inputs, *self._data(stored))
        outputs *= self.program.step
        return outputs

    def reads(self, inputs: Inputs, stored: Bits | None = None) -> Flags:
        """Which rows read each data word, (data words, rows)."""
        return self.program.reads(inputs, *self._data(stored))

    def _data(self, stored: Bits | None) -> tuple[Bits, Flags]:
        """The data words after correction, and which hold an error that the code cannot correct."""
        found = [bank.read(self.words if stored is None else stored) for bank in self.banks]
        if len(found) == 1:
            return found[0]
        data, broken = zip(*found, strict=True)
        return np.concatenate(data), np.concatenate(broken)
