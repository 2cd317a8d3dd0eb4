"""What runs a node's image: this process, or a device."""

from typing import NamedTuple, Protocol

import numpy as np

from noisyvote_hw.arrays import Floats, Ints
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
    """Tabulates the outputs on all rows, and again only after the memory has changed."""

    def __init__(self, image: Image, inputs: Inputs) -> None:
        self._image, self._inputs = image, inputs
        self._stored = image.words
        self._table: Floats | None = None

    def outputs(self, start: int, stop: int) -> Outputs | None:
        if self._stored is self._image.words:
            return None
        rows = np.arange(start, min(stop, start + len(self._inputs))) % len(self._inputs)
        if self._table is None:
            if 2 * len(rows) < len(self._inputs):
                return Outputs(self._image.outputs(self._inputs[rows], self._stored))
            self._table = self._image.outputs(self._inputs, self._stored)
        return Outputs(self._table[rows])

    def flip(self, word: int, mask: int) -> None:
        if self._stored is self._image.words:
            self._stored = self._stored.copy()
        self._stored[word] ^= np.uint64(mask)
        self._table = None

    def scrub(self) -> None:
        self._stored, self._table = self._image.words, None
