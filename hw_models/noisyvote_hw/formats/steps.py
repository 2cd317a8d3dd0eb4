"""Choosing a fixed-point step, for sent words and for leaf values in memory."""

import numpy as np

from noisyvote_hw.arrays import Floats


def finest_step(values: Floats, bits: int) -> float:
    """The smallest power of two at which a two's complement word of `bits` bits spans all the values."""
    half = 2.0 ** (bits - 1)
    needed = max(values.max() / max(half - 1, 1), -values.min() / half)
    return float(2.0 ** np.ceil(np.log2(needed))) if needed > 0 else 1 / half
