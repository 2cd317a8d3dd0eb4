"""Choosing the words to inject, where all of them would take too long.

Each bank is cut into *strata* of consecutive words, and one word is drawn from each. All its bits are flipped, so
every field, layer and bit position has its share. The strata are dealt out to 20 *replicates*, whose spread gives the
margin.

Only networks are sampled. A bank has at least 20 strata, and their number grows with the root of its size. The upper
limit also allows for one more stratum in which every flip does harm. `run.injection_effort` buys a larger sample.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints

REPLICATES = 20
WORK_OF_EFFORT = 4e12  # the multiplications that `run.injection_effort: 1` allows


class WordSample(NamedTuple):
    """For each word of one bank: for how many words it stands, which is 0 unless it is drawn, and its replicate."""

    weights: Ints
    replicates: Ints

    @classmethod
    def drawn(cls, words: int, strata: int, rng: np.random.Generator) -> "WordSample":
        edges = np.arange(strata + 1) * words // strata
        chosen = rng.integers(edges[:-1], edges[1:])
        weights, replicates = np.zeros((2, words), np.int64)
        weights[chosen] = np.diff(edges)
        replicates[chosen] = rng.permuted(np.tile(np.arange(REPLICATES), (strata // REPLICATES, 1)), axis=1).ravel()
        return cls(weights, replicates)


def sample_sizes(work: Sequence[Floats], allowed: float) -> list[int | None]:
    """How many words to draw from each bank, given the work of each of its words; None to take them all.

    A sample grows with the root of its bank's size, as the few biases and scales do much of the harm.

    >>> sample_sizes([np.ones(10_000), np.ones(400), np.ones(30)], allowed=700)
    [560, 100, None]
    """
    sizes = np.array([len(own) for own in work])
    each = np.array([own.mean() for own in work])

    def counts(factor: float) -> Ints:
        strata = REPLICATES * np.maximum(factor * np.sqrt(sizes) // REPLICATES, 1).astype(np.int64)
        return np.where(2 * strata > sizes, sizes, strata)

    low, high = 0.0, float(np.sqrt(sizes.max())) + REPLICATES
    if sizes @ each <= allowed:
        low = high
    while high - low > 1e-3:
        middle = (low + high) / 2
        low, high = (middle, high) if counts(middle) @ each <= allowed else (low, middle)
    return [None if count == size else count for count, size in zip(counts(low).tolist(), sizes, strict=True)]
