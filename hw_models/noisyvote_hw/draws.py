"""Per-sample random numbers, each a pure function of a key and the sample's index.

The bits are SplitMix64's (Steele, Lea and Flood, 2014), used as a counter. Gaussians are Box-Muller pairs in float32,
with polynomials for the logarithm, sine and cosine so that the loop vectorises. The radius takes 40 bits, so the tail
ends at sqrt(82 ln 2) = 7.54 standard deviations.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy import float32, int32, uint32, uint64

from noisyvote_hw.arrays import Bits, Floats, Ints, Singles
from noisyvote_hw.jit import inlined, kernel, wide_vectors

BLOCK = 1024  # samples; draws, sums and decisions that span samples do so within these fixed blocks
_PAIRS = 256
_STRIDE = uint64(0x9E3779B97F4A7C15)

# Chebyshev interpolants, highest power first: -2 ln(1 + x) / x for 1 + x within a factor of sqrt 2 of 1,
# and sin(x pi / 2) / x and cos(x pi / 2) in powers of x squared for |x| <= 1.
_LOG = tuple(map(float32, (0.197907015, -0.322524958, 0.345564121, -0.398266958, 0.499378139, -0.66669212, 1.0000075,
                           -1.99999994)))  # fmt: skip
_SIN = tuple(map(float32, (-0.00437058594, 0.0795000068, -0.645925721, 1.57079513)))
_COS = tuple(map(float32, (0.000858134467, -0.0208105152, 0.253650674, -1.2336982, 0.999999953)))
_ROOT_HALF = int32(float32(0.5**0.5).view(int32))


def normals(keys: Bits, start: int, stop: int) -> Singles:
    """Standard normal draws for samples `start` to `stop`, (keys, samples)."""
    out = np.zeros((len(keys), stop - start), float32)
    add_normals(keys, np.arange(len(keys)), np.ones(len(keys), float32), start, out)
    return out


@kernel
def uniforms(keys: Bits, start: int, stop: int) -> Floats:
    """Draws strictly between 0 and 1 for samples `start` to `stop`, (keys, samples)."""
    wide_vectors()
    out = np.empty((len(keys), stop - start))
    for k in range(len(keys)):
        row, state = out[k], keys[k] + uint64(start) * _STRIDE
        for i in range(len(row)):
            row[i] = _uniform(state + uint64(i) * _STRIDE)
    return out


@kernel
def add_normals(keys: Bits, rows: Ints, scales: Singles, start: int, out: Singles) -> None:
    """Add scaled standard normal draws to some rows of `out`, whose first column is sample `start`."""
    wide_vectors()
    high, low = np.empty(_PAIRS, uint32), np.empty(_PAIRS, uint32)
    radius, spare = np.empty(_PAIRS, float32), np.empty(2 * _PAIRS, float32)
    stop = start + out.shape[1]
    for k in range(len(rows)):
        for first in range(start - start % (2 * _PAIRS), stop, 2 * _PAIRS):
            _split_bits(keys[k] + uint64(first // 2) * _STRIDE, high, low)
            _radii(high, low, scales[k], radius)
            begin, end = max(first, start), min(first + 2 * _PAIRS, stop)
            target = out[rows[k], begin - start : end - start]
            if end - begin == 2 * _PAIRS:
                _add_pairs(low, radius, target)
            else:
                spare[begin - first : end - first] = target
                _add_pairs(low, radius, spare)
                target[:] = spare[begin - first : end - first]


@kernel
def rare_hits(keys: Bits, rows: Ints, bits: Ints, rate: float, start: int, stop: int, found: Ints) -> tuple[int, int]:
    """Hit each bit of each word with probability `rate`, by skipping geometric gaps.

    Fills the columns of `found` with (row, sample - start, mask) and returns how many words and bits were hit.
    """
    words = flips = 0
    if rate == 0:
        return words, flips
    per_log = 1 / np.log1p(-rate)
    for k in range(len(rows)):
        width, last = bits[k], -1
        per_width = 1 / width
        for block in range(start // BLOCK, (stop - 1) // BLOCK + 1):
            state, at = _mix(keys[k] + uint64(block) * _STRIDE), -1.0
            while True:
                state += _STRIDE
                at += 1 + np.floor(np.log(_uniform(state)) * per_log)
                if at >= BLOCK * width:
                    break
                word = int((at + 0.5) * per_width)
                column = block * BLOCK + word - start
                if 0 <= column < stop - start:
                    if column != last:
                        found[0, words], found[1, words], found[2, words] = rows[k], column, 0
                        words, last = words + 1, column
                    found[2, words - 1] |= 1 << (int(at) - word * width)
                    flips += 1
    return words, flips


@inlined
def _mix(state: Any) -> Any:
    state = (state ^ state >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> uint64(27)) * uint64(0x94D049BB133111EB)
    return state ^ state >> uint64(31)


@inlined
def _uniform(state: Any) -> Any:
    return (np.int64(_mix(state) >> uint64(12)) + 0.5) * 2.0**-52


@inlined
def _split_bits(state: Any, high: Any, low: Any) -> None:
    for i in range(_PAIRS):
        bits = _mix(state)
        high[i], low[i] = uint32(bits >> uint64(32)), uint32(bits)
        state += _STRIDE


@inlined
def _radii(high: Any, low: Any, scale: Any, radius: Any) -> None:
    """±scale sqrt(-2 ln u), with u from 31 high and 9 low bits, and the sign from the other high bit."""
    for i in range(_PAIRS):
        fine = float32(int32(low[i] & uint32(511))) * float32(2.0**-40) + float32(2.0**-41)
        u = float32(int32(high[i] >> uint32(1))) * float32(2.0**-31) + fine
        shifted = int32(_as_int(u) - _ROOT_HALF)
        x = _as_float(int32((shifted & int32(0x7FFFFF)) + _ROOT_HALF)) - float32(1)
        square = _polynomial(_LOG, x) * x + float32(int32(shifted >> int32(23))) * float32(-2 * np.log(2))
        radius[i] = _as_float(int32(_as_int(np.sqrt(square) * scale) ^ int32(high[i] << uint32(31))))


@inlined
def _add_pairs(low: Any, radius: Any, target: Any) -> None:
    """The angle covers half a circle, from the top 23 low bits; the radius's sign gives the other half."""
    for i in range(_PAIRS):
        x = float32(int32(int32(low[i]) >> int32(9))) * float32(2.0**-22) + float32(2.0**-23)
        target[i] += radius[i] * _polynomial(_COS, x * x)
        target[i + _PAIRS] += radius[i] * x * _polynomial(_SIN, x * x)


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda _context, _value: (target(source), generate))


_as_int = _reinterpret(numba.float32, numba.int32)
_as_float = _reinterpret(numba.int32, numba.float32)
