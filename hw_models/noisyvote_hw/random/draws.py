"""Per-sample random numbers, each a pure function of a key and the sample's index.

Uniform draws and geometric gaps come from SplitMix64, used as a counter-based generator. Gaussian, exponential and
Bernoulli draws take their bits from 16 lanes of xoshiro128++, which needs no multiplication; SplitMix64 seeds the lanes
afresh for each fixed block of samples.

Gaussians are Box-Muller pairs in float32, with polynomials for the logarithm, sine and cosine so that the loops
vectorise. The radius takes 40 bits, so the tail ends at sqrt(82 ln 2) = 7.54 standard deviations.
"""

from typing import Any

import numpy as np
from numpy import float32, int32, uint32, uint64

from noisyvote_hw.base import Bits, Flags, Floats, Ints, Singles, inlined, kernel, wide_vectors
from noisyvote_hw.base.jit import cgutils, intrinsic, ir, numba

BLOCK = 1024  # samples; draws, sums and decisions that span samples do so within these fixed blocks
_PAIRS = BLOCK // 2
_LANES = 16
_MOST_GAPS = 64  # gaps drawn in one batch; the batch size affects no result
_COARSE = uint32(2**16)  # below this, 32 random bits give a uniform draw too few digits
_STRIDE = uint64(0x9E3779B97F4A7C15)  # SplitMix64's increment

# Chebyshev interpolants, highest power first: -2 ln(1 + x) / x for 1 + x within a factor of sqrt 2 of 1,
# and sin(x pi / 2) / x and cos(x pi / 2) in powers of x squared for |x| <= 1.
_LOG = tuple(map(float32, (0.197907015, -0.322524958, 0.345564121, -0.398266958, 0.499378139, -0.66669212, 1.0000075,
                           -1.99999994)))  # fmt: skip
_SIN = tuple(map(float32, (-0.00437058594, 0.0795000068, -0.645925721, 1.57079513)))
_COS = tuple(map(float32, (0.000858134467, -0.0208105152, 0.253650674, -1.2336982, 0.999999953)))
_ARTANH = tuple(2 / power for power in range(17, 0, -2))  # the series of 2 artanh(x) / x, in powers of x squared
_ROOT_HALF = int32(float32(0.5**0.5).view(int32))
_ROOT_HALF_64 = int(np.float64(0.5**0.5).view(np.int64))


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
def exponentials(keys: Bits, start: int, stop: int) -> Singles:
    """Exponential draws of mean 1 for samples `start` to `stop`, (keys, samples).

    Each is -ln u, with u from 31 random bits. Where u is tiny it gets 52 more, so the tail ends at 58.
    """
    wide_vectors()
    out = np.empty((len(keys), stop - start), float32)
    seeds, bits = np.empty(2 * _LANES, uint64), _aligned(BLOCK)
    for k in range(len(keys)):
        for first in range(start - start % BLOCK, stop, BLOCK):
            _block_bits(keys[k], first // BLOCK, seeds, bits)
            begin, end = max(first, start), min(first + BLOCK, stop)
            row, drawn, coarse = out[k, begin - start : end - start], bits[begin - first :], False
            for i in range(len(row)):
                row[i] = float32(int32(drawn[i] >> uint32(1))) * float32(2.0**-31) + float32(2.0**-32)
                coarse |= drawn[i] < _COARSE
            for i in range(len(row) if coarse else 0):
                if drawn[i] < _COARSE:
                    row[i] = ((drawn[i] >> uint32(1)) + _uniform(~keys[k] + uint64(begin + i) * _STRIDE)) * 2.0**-31
            for i in range(len(row)):
                row[i] = _squared_radius(row[i]) * float32(0.5)
    return out


@kernel
def add_normals(keys: Bits, rows: Ints, scales: Singles, start: int, out: Singles) -> None:
    """Add scaled standard normal draws to some rows of `out`, whose first column is sample `start`."""
    wide_vectors()
    seeds, bits = np.empty(2 * _LANES, uint64), _aligned(BLOCK)
    squares, spare = _aligned(_PAIRS).view(float32), np.zeros(BLOCK, float32)
    high, low, stop = bits[:_PAIRS], bits[_PAIRS:], start + out.shape[1]
    for k in range(len(rows)):
        for first in range(start - start % BLOCK, stop, BLOCK):
            _block_bits(keys[k], first // BLOCK, seeds, bits)
            _squared_radii(high, low, squares)
            begin, end = max(first, start), min(first + BLOCK, stop)
            wanted = out[rows[k], begin - start : end - start]
            if len(wanted) < BLOCK:
                _copy(wanted, spare[begin - first :], len(wanted))
            _add_pairs(high, low, squares, scales[k], wanted if len(wanted) == BLOCK else spare)
            if len(wanted) < BLOCK:
                _copy(spare[begin - first :], wanted, len(wanted))


def bernoulli(keys: Bits, rates: Floats | float, start: int, stop: int) -> Flags:
    """Bernoulli draws for samples `start` to `stop`, (keys, samples), with one probability or one for each key."""
    return _bernoulli(keys, np.zeros(len(keys)) + rates, start, stop)


@kernel
def _bernoulli(keys: Bits, rates: Floats, start: int, stop: int) -> Flags:
    """A draw is true when its random bits are below the rate. More than 32 bits are drawn only when those tie."""
    wide_vectors()
    out = np.empty((len(keys), stop - start), np.bool_)
    seeds, bits = np.empty(2 * _LANES, uint64), _aligned(BLOCK)
    for k in range(len(keys)):
        if rates[k] == 1:
            out[k] = True
            continue
        limit, rest = uint32(rates[k] * 2.0**32), rates[k] * 2.0**32 % 1
        for first in range(start - start % BLOCK, stop, BLOCK):
            _block_bits(keys[k], first // BLOCK, seeds, bits)
            begin, end = max(first, start), min(first + BLOCK, stop)
            row, drawn, tied = out[k, begin - start : end - start], bits[begin - first :], False
            for i in range(len(row)):
                row[i] = drawn[i] < limit
                tied |= drawn[i] == limit
            for i in range(len(row) if tied else 0):
                row[i] |= drawn[i] == limit and _uniform(~keys[k] + uint64(begin + i) * _STRIDE) < rest
    return out


def rare_hits(
    keys: Bits, rows: Ints, bits: Ints, rates: Floats | float, start: int, stop: int, found: Ints
) -> tuple[int, int]:
    """Select each bit of each word with its row's probability, by drawing the geometric gaps between selected bits.

    `bits` holds the word length for each of `rows`. Each word that is hit fills one column of `found` with (row, sample
    - start, bit mask). Returns the numbers of words and of bits that were hit.
    """
    return _rare_hits(keys, rows, bits, np.zeros(len(keys)) + rates, start, stop, found)


@kernel
def _rare_hits(
    keys: Bits, rows: Ints, bits: Ints, rates: Floats, start: int, stop: int, found: Ints
) -> tuple[int, int]:
    """The kernel of `rare_hits`. Each block of samples is one string of bits, along which the gaps are laid."""
    wide_vectors()
    words = flips = 0
    gaps = np.empty(_MOST_GAPS, np.int32)
    hit_rows, hit_columns, hit_masks = found[0], found[1], found[2]
    for k in range(len(rows)):
        rate = rates[k]
        if rate == 0:
            continue
        per_log = 1 / np.log1p(-rate)
        width, last, mask = bits[k], -1, 0
        size, per_width = BLOCK * width, (1 << 32) // width + 1  # the reciprocal, with 32 fraction bits
        batch = gaps[: min(int(1.25 * rate * size) // 8 * 8 + 8, _MOST_GAPS)]
        for block in range(start // BLOCK, (stop - 1) // BLOCK + 1):
            state, at = _mix(keys[k] + uint64(block) * _STRIDE), -1
            while at < size:
                _geometric(state, per_log, batch)
                state += uint64(len(batch)) * _STRIDE
                for i in range(len(batch)):
                    at += batch[i]
                    if at >= size:
                        break
                    word = at * per_width >> 32
                    column = block * BLOCK + word - start
                    if 0 <= column < stop - start:
                        mask = (mask if column == last else 0) | 1 << (at - word * width)
                        words, flips, last = words + (column != last), flips + 1, column
                        slot = uint64(words - 1)
                        hit_rows[slot], hit_columns[slot], hit_masks[slot] = rows[k], column, mask
    return words, flips


@inlined
def _geometric(state: Any, per_log: Any, gaps: Any) -> None:
    """Fill `gaps` with geometric draws, where `per_log` is 1 / ln(1 - rate).

    The logarithm of the mantissa m is computed as 2 artanh((m - 1) / (m + 1)), good to 14 digits.
    """
    for i in range(len(gaps)):
        state += _STRIDE
        shifted = _as_int64(_uniform(state)) - _ROOT_HALF_64
        m = _as_float64((shifted & (2**52 - 1)) + _ROOT_HALF_64)
        s = (m - 1) / (m + 1)
        log = s * _polynomial(_ARTANH, s * s) + np.float64(int32(shifted >> 32) >> int32(20)) * np.log(2)
        gaps[i] = int32(min(log * per_log, 2.0**30) + 1)


@inlined
def _mix(state: Any) -> Any:
    """The output function of SplitMix64."""
    state = (state ^ state >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> uint64(27)) * uint64(0x94D049BB133111EB)
    return state ^ state >> uint64(31)


@inlined
def _uniform(state: Any) -> Any:
    """A uniform draw strictly between 0 and 1: the midpoint of one of 2^52 equal intervals.

    52 random bits form the mantissa of a number from 1 to 2, which is then shifted down.
    """
    return _as_float64(np.int64(_mix(state) >> uint64(12)) | 1023 << 52) - (1 - 2.0**-53)


@inlined
def _block_bits(key: Any, block: Any, seeds: Any, bits: Any) -> None:
    """Fill `bits` with 32 random bits for each sample of one block."""
    state = key + uint64(block * len(seeds)) * _STRIDE
    for i in range(len(seeds)):
        seeds[i] = _mix(state)
        state += _STRIDE
    _xoshiro(seeds, bits)


@inlined
def _aligned(size: int) -> Any:
    """An uninitialised uint32 array that starts on a cache line."""
    spare = np.empty(size + 16, uint32)
    return spare[-np.int64(spare.ctypes.data) // 4 % 16 :][:size]


@inlined
def _copy(source: Any, target: Any, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@inlined
def _squared_radii(high: Any, low: Any, squares: Any) -> None:
    """Fill `squares` with the squared Box-Muller radii -2 ln u, taking u from 31 high and 9 low bits.

    Two short loops overlap in the processor better than one long loop.
    """
    for i in range(_PAIRS):
        fine = float32(int32(low[i] & uint32(511))) * float32(2.0**-40) + float32(2.0**-41)
        squares[i] = float32(int32(high[i] >> uint32(1))) * float32(2.0**-31) + fine
    for i in range(_PAIRS):
        squares[i] = _squared_radius(squares[i])


@inlined
def _squared_radius(u: Any) -> Any:
    """-2 ln u in float32, good to 6 digits."""
    shifted = int32(_as_int(u) - _ROOT_HALF)
    x = _as_float(int32((shifted & int32(0x7FFFFF)) + _ROOT_HALF)) - float32(1)
    return _polynomial(_LOG, x) * x + float32(int32(shifted >> int32(23))) * float32(-2 * np.log(2))


@inlined
def _add_pairs(high: Any, low: Any, squares: Any, scale: Any, target: Any) -> None:
    """Add one block of Box-Muller pairs, times `scale`, to `target`.

    The top 23 low bits give an angle on half a circle; the last high bit, as a sign, gives the other half.
    """
    for i in range(_PAIRS):
        x = float32(int32(int32(low[i]) >> int32(9))) * float32(2.0**-22) + float32(2.0**-23)
        radius = np.sqrt(squares[i]) * _as_float(int32(_as_int(scale) ^ int32(high[i] << uint32(31))))
        target[i] += radius * _polynomial(_COS, x * x)
        target[i + _PAIRS] += radius * x * _polynomial(_SIN, x * x)


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    """Evaluate a polynomial by Horner's rule, with the highest power first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@intrinsic
def _xoshiro(_context: Any, seeds: Any, bits: Any) -> Any:
    """Fill a block from lanes of xoshiro128++. It is written in LLVM's vectors, so the states stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), _LANES)
        source, target = (
            builder.bitcast(context.make_array(kind)(context, builder, array).data, vector.as_pointer())
            for kind, array in zip(signature.args, arguments, strict=True)
        )

        def rotated(x: Any, by: int) -> Any:
            return builder.or_(builder.shl(x, vector(by)), builder.lshr(x, vector(32 - by)))

        words = (builder.load(cgutils.gep(builder, source, i), align=4) for i in range(4))
        states = [cgutils.alloca_once_value(builder, word) for word in words]
        with cgutils.for_range(builder, cgutils.intp_t(BLOCK // _LANES)) as loop:
            a, b, c, d = map(builder.load, states)
            builder.store(builder.add(rotated(builder.add(a, d), 7), a), builder.gep(target, [loop.index]), align=4)
            c, d = builder.xor(c, a), builder.xor(d, b)
            after = builder.xor(a, d), builder.xor(b, c), builder.xor(c, builder.shl(b, vector(9))), rotated(d, 11)
            for word, state in zip(after, states, strict=True):
                builder.store(word, state)
        return context.get_dummy_value()

    return numba.types.none(seeds, bits), generate


def _reinterpret(source: Any, target: Any) -> Any:
    """Make a kernel function that reads the bits of a `source` value as the type `target`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return intrinsic(lambda _context, _value: (numba.from_dtype(target)(numba.from_dtype(source)), generate))


_as_int = _reinterpret(np.float32, np.int32)
_as_float = _reinterpret(np.int32, np.float32)
_as_int64 = _reinterpret(np.float64, np.int64)
_as_float64 = _reinterpret(np.int64, np.float64)
