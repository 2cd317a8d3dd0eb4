"""An input that is coded in equal steps, in the terms of the built coders."""

from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from noisyvote.circuit.design import exponent
from noisyvote.circuit.raw_features import single_below
from noisyvote_hw.base import Singles
from noisyvote_hw.programs.coder import DerivedInput, FixedCoding


class Steps(NamedTuple):
    """A number strictly between the `ends` has the code round(number / 2^`exponent`) - `origin`, modulo 2^32."""

    low: int  # the code of a number at or below the lower end
    high: int
    ends: Singles
    origin: int
    exponent: int

    @classmethod
    def of(cls, coding: FixedCoding, at: int, derived: DerivedInput) -> Self:
        if not derived.is_of_numbers:  # it has no steps
            return cls(0, 0, np.full(2, np.inf, np.float32), 0, 0)
        reserved = int(np.broadcast_to(coding.reserved, coding.step.shape)[at])
        low, high = reserved, coding.top - reserved
        step = Fraction(coding.step[at])
        origin = int(Fraction(coding.origin[at]) / step)
        lowest, highest = (origin + low) * step, (origin + high) * step
        ends = single_below(np.array([_double_below(lowest), _double_below(-highest)])) * np.array([1, -1], np.float32)
        return cls(low, high, ends, origin % 2**32, exponent(coding.step[at]))


def _double_below(value: Fraction) -> float:
    return float(value) if float(value) <= value else float(np.nextafter(float(value), -np.inf))
