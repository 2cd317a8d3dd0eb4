"""The integer constants of TensorFlow Lite Micro's reference kernels, from the real scales of a model.

Its exponential, logistic and tanh are the fixed-point ones of gemmlowp. They have 256 possible inputs, so they become
tables. A fixed-point number here is a Python integer with 31 - `integer_bits` bits after the point.
"""

import math

import numpy as np

from noisyvote_hw.base import Ints

ADD_HEADROOM = 20  # the bits by which an addition shifts its inputs up

_ONE = 2**31 - 1  # as near as a number with no integer bits comes to 1
_SOFTMAX_INTEGER_BITS = 5
_SIGMOID_INTEGER_BITS = 4


def fixed_scale(real: float) -> tuple[int, int]:
    """The multiplier m below 2^31 and the shift s for which m × 2^(s - 31) is nearest to this number.

    >>> fixed_scale(0.375)
    (1610612736, -1)
    """
    fraction, shift = math.frexp(real)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if multiplier == 2**31:
        multiplier, shift = 2**30, shift + 1
    return (0, 0) if shift < -31 else (multiplier, shift)


def scaled(value: int, multiplier: int, shift: int) -> int:
    """The value times a `fixed_scale`, with the two roundings of the reference kernels."""
    return _rounded_shift(_product(value << max(shift, 0), multiplier), max(-shift, 0))


def exponentials(unit: float) -> Ints:
    """exp(-d × unit) in units of 2^-31, for d from 0 to 255."""
    scale = fixed_scale(min(math.ldexp(unit, 31 - _SOFTMAX_INTEGER_BITS), _ONE))
    radius = _radius(_SOFTMAX_INTEGER_BITS, scale[1])
    return np.array([_exp(scaled(-d, *scale), _SOFTMAX_INTEGER_BITS) if d <= radius else 0 for d in range(256)])


def sigmoid_table(unit: float, zero_point: int, is_tanh: bool) -> Ints:
    """The int8 output for each int8 input. The logistic's unit is 1/256 from -128, and that of tanh 1/128 from 0."""
    scale = fixed_scale(math.ldexp(unit, 31 - _SIGMOID_INTEGER_BITS))
    radius = max(_radius(_SIGMOID_INTEGER_BITS, scale[1]), 1)

    def output(value: int) -> int:
        if abs(value) >= radius:
            return 127 if value > 0 else -128
        x = scaled(value, *scale)
        if x == 0:
            return 0
        if is_tanh:  # which takes exp(-2|x|), and so reads x with one more integer bit
            size = min((_twice_reciprocal(_exp(-abs(x), _SIGMOID_INTEGER_BITS + 1)) - 2**29) << 2, _ONE)
            return _rounded_shift(size if x > 0 else -size, 24)
        upper = min(_twice_reciprocal(_exp(-abs(x), _SIGMOID_INTEGER_BITS)) << 1, _ONE)
        return _rounded_shift(upper if x > 0 else _ONE - upper, 23) - 128

    return np.clip([output(value - zero_point) for value in range(-128, 128)], -128, 127)


def _radius(integer_bits: int, shift: int) -> int:
    """The largest input that the fixed-point form holds once it is shifted."""
    return math.floor(math.ldexp(2**integer_bits - 1, 31 - integer_bits - shift))


def _product(a: int, b: int) -> int:
    return a * b + 2**30 >> 31


def _rounded_shift(value: int, places: int) -> int:
    size = abs(value) + (1 << places >> 1) >> places
    return size if value >= 0 else -size


def _exp(x: int, integer_bits: int) -> int:
    """exp(x) for x ≤ 0: a Taylor series about -1/8 for the last quarter, times a constant for each higher bit."""
    if x == 0:
        return _ONE
    quarter = 1 << 29 - integer_bits
    last = x % quarter - quarter
    t = (last << integer_bits) + 2**28
    square = _product(t, t)
    cube_and_more = _product(square, t) + _rounded_shift(_product(square, square), 2)
    series = t + _rounded_shift(_product(cube_and_more, round(2**31 / 3)) + square, 1)
    centre = round(math.exp(-1 / 8) * 2**31)
    result = centre + _product(centre, series)
    for bit in range(integer_bits + 2):
        if last - x & quarter << bit:
            result = _product(result, round(math.exp(-(2**bit) / 4) * 2**31))
    return result


def _twice_reciprocal(x: int) -> int:
    """2 / (1 + x) with two integer bits, for x from 0 to 1, by three steps of Newton's method."""
    half = (x + 2**31) // 2
    estimate = round(48 / 17 * 2**29) + _product(half, round(-32 / 17 * 2**29))
    for _ in range(3):
        estimate += _product(estimate, 2**29 - _product(half, estimate)) << 2
    return estimate
