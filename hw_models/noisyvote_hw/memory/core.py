"""Cores, which compute a node's outputs from its memory image: the interface, and the software implementation."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from noisyvote_hw.base import Bits, Floats, Ints
from noisyvote_hw.memory.image import Image
from noisyvote_hw.programs.base import Inputs


class Outputs(NamedTuple):
    """A node's outputs over a run of inferences. Either array repeats if the run is longer than it."""

    values: Floats  # NaN where the node detected an error. Of several words, all those of the first come first
    compute_ticks: Ints | None = None  # from a device that counts cycles at a known clock


class Core(Protocol):
    """Computes one node's outputs from its memory image, in software or on a device.

    Inference i runs on input row i mod rows. Calls come in order of simulated time.
    """

    def outputs(self, start: int, stop: int) -> Outputs | None:
        """The outputs for inferences `start` to `stop`; None stands for those of the intact image."""

    def flip(self, word: int, mask: int) -> None:
        """Invert these bits of one stored word."""

    def scrub(self) -> None:
        """Restore the intact image."""


class SoftwareCore:
    """A core that evaluates the memory image in this process.

    After the memory changes it evaluates only the requested rows, until it is cheaper to tabulate all rows once. To
    stand in for a device that counts cycles, it is given that device's compute time on each row, in ticks.
    """

    def __init__(self, image: Image, inputs: Inputs, compute_ticks: Ints | None = None) -> None:
        self._image = image
        self._inputs = inputs
        self._compute_ticks = compute_ticks
        self._stored: Bits | None = None  # None while intact
        self._table: Floats | None = None  # the damaged image's output on every row, once it is worth having
        self._masked = False  # whether the damage changes no output
        self._asked = 0  # outputs requested since the memory last changed

    @cached_property
    def _intact(self) -> Floats:
        return self._image.outputs(self._inputs)

    @property
    def damage(self) -> Bits:
        """The inverted bits of each stored word."""
        return self._image.words ^ (self._image.words if self._stored is None else self._stored)

    def outputs(self, start: int, stop: int) -> Outputs | None:
        values = self._damaged_outputs(start, stop)
        if self._compute_ticks is None:
            return None if values is None else Outputs(values)
        values = self._part_of(self._intact, start, stop) if values is None else values
        return Outputs(values, _cyclic_slice(self._compute_ticks, start, stop))

    def _damaged_outputs(self, start: int, stop: int) -> Floats | None:
        """The outputs of the damaged image; None if the image is intact or the damage is known to be masked."""
        if self._stored is None:
            return None
        if self._table is None:
            self._asked += stop - start
            if 2 * self._asked < len(self._inputs):
                return self._image.outputs(_cyclic_slice(self._inputs, start, stop), self._stored)
            self._table = self._image.outputs(self._inputs, self._stored)
            self._masked = bool((self._table == self._intact).all())
        return None if self._masked else self._part_of(self._table, start, stop)

    def _part_of(self, table: Floats, start: int, stop: int) -> Floats:
        """From the outputs on all rows, those of the inferences `start` to `stop`."""
        return _cyclic_slice(table.reshape(-1, len(self._inputs)).T, start, stop).T.ravel()

    def flip(self, word: int, mask: int) -> None:
        if self._stored is None:
            self._stored = self._image.words.copy()
        self._stored[word] ^= np.uint64(mask)
        self._table = None
        self._asked = 0

    def scrub(self) -> None:
        self._stored = None


def _cyclic_slice(table: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The table's rows for the inferences `start` to `stop`, wrapping round, up to one pass over the table."""
    first = start % len(table)
    count = min(stop - start, len(table))
    return np.concatenate((table[first : first + count], table[: max(first + count - len(table), 0)]))
