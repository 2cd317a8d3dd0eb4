"""From a regressor's integer score to its prediction, through any link function, with no floating-point arithmetic."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from noisyvote.tasks.link_functions import LinkFunction
from noisyvote_hw.base import Ints, Singles, kernel, wide_vectors

POINT = 30  # the fraction bits of a link function's numbers
POWER_SERIES = [round(math.log(2) ** k / math.factorial(k) * 2**POINT) for k in range(11)]  # Taylor's, of 2^x
HIGHEST_POWER = 100  # the limit on x, at which 2^x is about 1e30

_KEPT_BITS = 36  # the top bits of a score that are kept, so that its product with a 26-bit factor fits in 64
_LARGEST = float(np.finfo(np.float32).max)


class Scaling(NamedTuple):
    """An integer multiplication and shifts that turn a score into a prediction.

    It computes value = ((score >> before) × factor >> after) + addend, which stands for value × 2^exponent. Without a
    link function that is the prediction. With one it is x in 2^x (log), or in 1/(1 + 2^x) (logistic).
    """

    before: int
    factor: int
    after: int
    addend: int
    exponent: int
    link: str | None = None

    @classmethod
    def of(cls, unit: float, offset: float, score_bits: int, link: LinkFunction | None = None) -> "Scaling":
        """The scaling that gives offset + unit × score, for scores of this width, and then the link function."""
        if link:
            to_power = math.log2(math.e) * (1 if link.name == "log" else -link.slope)
            unit, offset = unit * to_power, offset * to_power
        before = max(score_bits - _KEPT_BITS, 0)
        exponent = math.frexp(unit)[1] + before - (62 - (score_bits - before))
        after = max(math.frexp(offset)[1] - exponent - 61, 0) if offset else 0
        factor = round(Fraction(unit) * Fraction(2) ** (before - exponent))
        addend = round(Fraction(offset) / Fraction(2) ** (exponent + after))
        return cls(before, factor, min(after, 63), addend, exponent + after, link.name if link else None)

    def predictions(self, scores: Ints) -> Singles:
        """The float32 nearest to each prediction."""
        values = _values(scores.ravel(), self.before, self.factor, self.after, self.addend)
        if not self.link:
            return in_single_precision(values, math.ldexp(1, self.exponent)).reshape(scores.shape)
        most = HIGHEST_POWER << POINT
        values, exponents = _through(self.link, np.clip(values >> min(-self.exponent - POINT, 63), -most, most))
        return np.ldexp(values.astype(np.float32), exponents.astype(np.int32)).reshape(scores.shape)


@kernel
def _values(scores: Ints, before: int, factor: int, after: int, addend: int) -> Ints:
    wide_vectors()
    values = np.empty(len(scores), np.int64)
    for i in range(len(scores)):
        values[i] = ((scores[i] >> before) * factor >> after) + addend
    return values


@kernel
def in_single_precision(values: Ints, unit: float) -> Singles:
    """The float32 nearest to each value, times the unit, and limited to the finite ones."""
    wide_vectors()
    singles = np.empty(len(values), np.float32)
    for i in range(len(values)):
        singles[i] = min(max(np.float64(np.float32(values[i])) * unit, -_LARGEST), _LARGEST)
    return singles


def _through(link: str, powers: Ints) -> tuple[Ints, Ints]:
    """Apply a link function to each x in `powers`, which have `POINT` fraction bits.

    Returns integers m and e, where the result is m × 2^e.
    """
    whole = powers >> POINT
    fraction = powers & ((1 << POINT) - 1)
    raised = np.zeros_like(powers)
    for coefficient in reversed(POWER_SERIES):
        raised = (raised * fraction >> POINT) + coefficient
    if link == "log":
        return raised, whole - POINT
    above = np.maximum(whole, 0)
    below = np.maximum(-whole, 0)
    denominators = (raised >> np.minimum(below, 63)) + ((1 << POINT) >> np.minimum(above, 63))
    return (1 << 62) // denominators, POINT - 62 - above
