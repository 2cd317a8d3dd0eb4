"""What runs a node's image: this process, or a device."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from noisyvote_hw.arrays import Bits, Floats, Ints
from noisyvote_hw.memory.image import Image, Inputs


class Outputs(NamedTuple):
    """A node's outputs over a run of inferences. Either array repeats if the run is longer than it."""

    values: Floats  # NaN where the node detected an error
    compute_ticks: Ints | None = None  # from a device that counts cycles at a known clock


class Core(Protocol):
    """Inference i runs on input row i mod rows. Calls come in order of simulated time."""

    def outputs(self, start: int, stop: int) -> Outputs | None:
        """The outputs for inferences `start` to `stop`; None stands for those of the intact image."""

    def flip(self, word: int, mask: int) -> None:
        """Invert these bits of one stored word."""

    def scrub(self) -> None:
        """Restore the intact image."""


class SoftwareCore:
    """Walks the rows that are asked for, until it is cheaper to tabulate them all; then again only after a change."""

    def __init__(self, image: Image, inputs: Inputs) -> None:
        self._image, self._inputs = image, inputs
        self._stored: Bits | None = None  # None while intact
        self._table: Floats | None = None
        self._masked = False  # whether the damage changes no output
        self._asked = 0  # how many outputs since the last change

    @cached_property
    def _intact(self) -> Floats:
        return self._image.outputs(self._inputs)

    def outputs(self, start: int, stop: int) -> Outputs | None:
        if self._stored is None:
            return None
        if self._table is None:
            self._asked += stop - start
            if 2 * self._asked < len(self._inputs):
                return Outputs(self._image.outputs(_stretch(self._inputs, start, stop), self._stored))
            self._table = self._image.outputs(self._inputs, self._stored)
            self._masked = bool((self._table == self._intact).all())
        return None if self._masked else Outputs(_stretch(self._table, start, stop))

    def flip(self, word: int, mask: int) -> None:
        if self._stored is None:
            self._stored = self._image.words.copy()
        self._stored[word] ^= np.uint64(mask)
        self._table, self._asked = None, 0

    def scrub(self) -> None:
        self._stored = None


def _stretch(table: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The table's rows for these inferences, up to one pass."""
    first, count = start % len(table), min(stop - start, len(table))
    return np.concatenate((table[first : first + count], table[: max(first + count - len(table), 0)]))
