"""Rounding to whole steps, shared by the number formats and node memory."""

from typing import Literal

import numpy as np

from noisyvote_hw.arrays import Floats

Rounding = Literal["nearest_even", "nearest_away", "nearest_up", "floor", "ceiling", "toward_zero"]


def round_steps(steps: Floats, rounding: Rounding) -> Floats:
    if rounding == "nearest_up":
        return np.floor(steps) + (steps - np.floor(steps) >= 0.5)
    if rounding == "nearest_away":
        return np.copysign(round_steps(np.abs(steps), "nearest_up"), steps)
    whole: np.ufunc = {"nearest_even": np.rint, "floor": np.floor, "ceiling": np.ceil}.get(rounding, np.trunc)
    return whole(steps)


def finest_step(values: Floats, bits: int) -> float:
    """The smallest power of two at which a two's complement word of `bits` bits spans all the values."""
    half = 2.0 ** (bits - 1)
    needed = max(values.max() / max(half - 1, 1), -values.min() / half)
    return float(2.0 ** np.ceil(np.log2(needed))) if needed > 0 else 1 / half
