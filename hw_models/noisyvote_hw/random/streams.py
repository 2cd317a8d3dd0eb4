"""Keyed random streams: a draw depends only on its purpose, and not on what else the run draws."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from noisyvote_hw.base import Bits


@dataclass(frozen=True)
class Stream:
    """A source of random numbers, named by a path such as (seed, trial, "channels", label).

    >>> Stream((1, 0)).child("split").key() == Stream((1, 0, "split")).key()
    True
    """

    path: tuple[int | str, ...]

    def child(self, *path: int | str) -> "Stream":
        """An independent stream, whose path extends this one's."""
        return Stream(self.path + path)

    def key(self) -> int:
        """A 64-bit hash of the path."""
        return int.from_bytes(hashlib.blake2b(json.dumps(self.path).encode(), digest_size=8).digest())

    def keys(self, nodes: Iterable[int]) -> Bits:
        """One key for each node, for the kernels in `draws`."""
        return np.array([self.child(int(node)).key() for node in nodes], np.uint64)

    def generator(self) -> np.random.Generator:
        """A NumPy generator for sequential draws, such as a data split or the times of crashes."""
        return np.random.default_rng(self.key())
