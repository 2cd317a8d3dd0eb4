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
from noisyvote_hw.base.jit import intrinsic, numba
from noisyvote_hw.base.vectors import Array, Emitter, Variable, Vector, vector_code

BLOCK = 1024  # samples; draws, sums and decisions that span samples do so within these fixed blocks
_PAIRS = BLOCK // 2
_LANES = 16
_SEED_WORDS = 2 * _LANES  # of 64 bits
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
    out = np.empty((len(keys), stop - start), float32)
    write_normals(keys, np.arange(len(keys)), np.ones(len(keys), float32), start, out)
    return out


def write_normals(keys: Bits, rows: Ints, scales: Singles, start: int, out: Singles) -> None:
    """Write scaled standard normal draws over some rows of `out`, whose first column is sample `start`."""
    _normals(keys, rows, scales, start, out, False)


def add_normals(keys: Bits, rows: Ints, scales: Singles, start: int, out: Singles) -> None:
    """Add to some rows of `out` what `write_normals` would write there. Adding that afterwards gives the same bits."""
    _normals(keys, rows, scales, start, out, True)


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
    seeds, bits, values = np.empty(_SEED_WORDS, uint64), _aligned(BLOCK), _aligned(BLOCK).view(float32)
    for k in range(len(keys)):
        _seed(keys[k], start // BLOCK, seeds)
        for first in range(start - start % BLOCK, stop, BLOCK):
            _block_bits(keys[k], first // BLOCK, seeds, bits)
            coarse = False
            for i in range(BLOCK):
                values[i] = float32(int32(bits[i] >> uint32(1))) * float32(2.0**-31) + float32(2.0**-32)
                coarse |= bits[i] < _COARSE
            for i in range(BLOCK if coarse else 0):
                if bits[i] < _COARSE:
                    values[i] = ((bits[i] >> uint32(1)) + _uniform(~keys[k] + uint64(first + i) * _STRIDE)) * 2.0**-31
            _to_squared_radii(values, BLOCK)
            begin, end = max(first, start), min(first + BLOCK, stop)
            row, drawn = out[k, begin - start : end - start], values[begin - first :]
            for i in range(len(row)):
                row[i] = drawn[i] * float32(0.5)
    return out


@kernel
def _normals(keys: Bits, rows: Ints, scales: Singles, start: int, out: Singles, adds: bool) -> None:
    wide_vectors()
    seeds, bits = np.empty(_SEED_WORDS, uint64), _aligned(BLOCK)
    squares, spare = _aligned(_PAIRS).view(float32), _aligned(BLOCK).view(float32)
    stop = start + out.shape[1]
    for k in range(len(rows)):
        row = out[rows[k]]
        _seed(keys[k], start // BLOCK, seeds)
        for first in range(start - start % BLOCK, stop, BLOCK):
            _block_bits(keys[k], first // BLOCK, seeds, bits)
            _radial_uniforms(bits, squares)
            _to_squared_radii(squares, _PAIRS)
            if not adds and start <= first and first + BLOCK <= stop:
                target, at, begin, end = row, first - start, 0, 0
            else:  # the block goes to `spare`, and from there its wanted part goes to the row
                target, at, begin, end = spare, 0, max(first, start), min(first + BLOCK, stop)
            _write_pairs(bits, squares, scales[k], target, at)
            for i in range(begin, end):
                column, drawn = uint64(i - start), spare[uint64(i - first)]
                row[column] = row[column] + drawn if adds else drawn


def bernoulli(keys: Bits, rates: Floats | float, start: int, stop: int) -> Flags:
    """Bernoulli draws for samples `start` to `stop`, (keys, samples), with one probability or one for each key."""
    return _bernoulli(keys, np.zeros(len(keys)) + rates, start, stop)


@kernel
def _bernoulli(keys: Bits, rates: Floats, start: int, stop: int) -> Flags:
    """A draw is true when its random bits are below the rate. More than 32 bits are drawn only when those tie."""
    wide_vectors()
    out = np.empty((len(keys), stop - start), np.bool_)
    seeds, bits = np.empty(_SEED_WORDS, uint64), _aligned(BLOCK)
    for k in range(len(keys)):
        if rates[k] == 1:
            out[k] = True
            continue
        limit, rest = uint32(rates[k] * 2.0**32), rates[k] * 2.0**32 % 1
        _seed(keys[k], start // BLOCK, seeds)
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
    each = rates if isinstance(rates, np.ndarray) else np.full(len(keys), rates, float)
    return _rare_hits(keys, rows, bits, each, start, stop, found)


@kernel
def _rare_hits(
    keys: Bits, rows: Ints, bits: Ints, rates: Floats, start: int, stop: int, found: Ints
) -> tuple[int, int]:
    """The kernel of `rare_hits`. Each block of samples is one string of bits, along which the gaps are laid.

    A first batch of gaps is drawn for all of a row's blocks at once, as the processor is slow on one short batch.
    """
    wide_vectors()
    words = flips = 0
    first_block = start // BLOCK
    blocks = (stop - 1) // BLOCK + 1 - first_block
    states, gaps = np.empty(blocks * _MOST_GAPS, uint64), np.empty(blocks * _MOST_GAPS, np.int32)
    hit_rows, hit_columns, hit_masks = found[0], found[1], found[2]
    for k in range(len(rows)):
        rate = rates[k]
        if rate == 0:
            continue
        per_log = 1 / np.log1p(-rate)
        width, last, mask = bits[k], -1, 0
        size, per_width = BLOCK * width, (1 << 32) // width + 1  # the reciprocal, with 32 fraction bits
        batch = min(int(1.5 * rate * size) + 2, _MOST_GAPS)
        for block in range(blocks):
            state = _mix(keys[k] + uint64(first_block + block) * _STRIDE)
            for i in range(block * batch, (block + 1) * batch):
                state += _STRIDE
                states[uint64(i)] = state
        _geometric(states, per_log, gaps, 0, blocks * batch)
        row = rows[k]
        for block in range(blocks):
            begin, end = block * batch, (block + 1) * batch
            at, first_column = -1, (first_block + block) * BLOCK - start
            while True:
                for i in range(begin, end):
                    at += gaps[uint64(i)]
                    if at >= size:
                        break
                    word = at * per_width >> 32
                    column = first_column + word
                    if uint64(column) < uint64(stop - start):
                        mask = (mask if column == last else 0) | 1 << (at - word * width)
                        words, flips, last = words + (column != last), flips + 1, column
                        slot = uint64(words - 1)
                        hit_rows[slot], hit_columns[slot], hit_masks[slot] = row, column, mask
                if at >= size:
                    break
                for i in range(begin, end):  # the block needs another batch
                    states[uint64(i)] += uint64(batch) * _STRIDE
                _geometric(states, per_log, gaps, begin, end)
    return words, flips


@kernel
def _geometric(states: Bits, per_log: float, gaps: Any, begin: int, end: int) -> None:
    """Write a geometric draw for each of the `states` from `begin` to `end`, where `per_log` is 1 / ln(1 - rate).

    The logarithm of the mantissa m is computed as 2 artanh((m - 1) / (m + 1)), good to 14 digits.
    """
    wide_vectors()
    for i in range(begin, end):
        shifted = _as_int64(_uniform(states[uint64(i)])) - _ROOT_HALF_64
        m = _as_float64((shifted & (2**52 - 1)) + _ROOT_HALF_64)
        s = (m - 1) / (m + 1)
        log = s * _polynomial(_ARTANH, s * s) + np.float64(int32(shifted >> 32) >> int32(20)) * np.log(2)
        gaps[uint64(i)] = int32(min(log * per_log, 2.0**30) + 1)


def _splitmix(state: Any) -> Any:
    """The output function of SplitMix64. Kernels call it as `_mix`."""
    state = (state ^ state >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> uint64(27)) * uint64(0x94D049BB133111EB)
    return state ^ state >> uint64(31)


_mix = inlined(_splitmix)


@inlined
def _uniform(state: Any) -> Any:
    """A uniform draw strictly between 0 and 1: the midpoint of one of 2^52 equal intervals.

    52 random bits form the mantissa of a number from 1 to 2, which is then shifted down.
    """
    return _as_float64(np.int64(_mix(state) >> uint64(12)) | 1023 << 52) - (1 - 2.0**-53)


@inlined
def _aligned(size: int) -> Any:
    """An uninitialised uint32 array that starts on a cache line."""
    spare = np.empty(size + 16, uint32)
    return spare[-np.int64(spare.ctypes.data) // 4 % 16 :][:size]


@vector_code
def _radial_uniforms(code: Emitter, bits: Array, uniforms: Array) -> None:
    """The uniform draw that gives each Box-Muller pair its radius.

    A pair has a high word in the first half of `bits`, and a low word in the second. The draw takes 31 bits of the one
    and 9 of the other.
    """
    lanes = code.register_lanes
    for i in code.range(0, _PAIRS, lanes):
        fine = (bits.load(i + _PAIRS, lanes) & 511).as_float() * 2.0**-40 + 2.0**-41
        uniforms.store(i, (bits.load(i, lanes) >> 1).as_float() * 2.0**-31 + fine)


@vector_code
def _to_squared_radii(code: Emitter, uniforms: Array, count: Vector) -> None:
    """Replace each u by -2 ln u, good to 6 digits. As a loop by itself, its long chains overlap in the processor."""
    lanes = code.register_lanes
    for i in code.range(0, count, lanes):
        shifted = uniforms.load(i, lanes).view(int32) - _ROOT_HALF
        x = ((shifted & 0x7FFFFF) + _ROOT_HALF).view(float32) - 1
        uniforms.store(i, x.polynomial(_LOG) * x + (shifted >> 23).as_float() * (-2 * np.log(2)))


@vector_code
def _write_pairs(code: Emitter, bits: Array, squares: Array, scale: Vector, out: Array, first: Vector) -> None:
    """Write one block of Box-Muller pairs, times `scale`, to `out` from the index `first` on.

    The top 23 low bits give an angle on half a circle; the last high bit, as a sign, gives the other half.
    """
    lanes = code.register_lanes
    for i in code.range(0, _PAIRS, lanes):
        high, low = bits.load(i, lanes), bits.load(i + _PAIRS, lanes)
        x = (low.view(int32) >> 9).as_float() * 2.0**-22 + 2.0**-23
        radius = squares.load(i, lanes).sqrt() * (scale.view(uint32) ^ high << 31).view(float32)
        out.store(first + i, radius * (x * x).polynomial(_COS))
        out.store(first + i + _PAIRS, radius * x * (x * x).polynomial(_SIN))


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    """Evaluate a polynomial by Horner's rule, with the highest power first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _seed_word(key: Vector, block: Vector, i: Vector) -> Any:
    """One of the 64-bit words that make up the first states of a block's lanes."""
    return _splitmix(key + (block * _SEED_WORDS + i).view(uint64) * _STRIDE)


@vector_code
def _seed(code: Emitter, key: Vector, block: Vector, seeds: Array) -> None:
    for i in code.range(0, _SEED_WORDS):
        seeds.store(i, _seed_word(key, block, i))


@vector_code
def _block_bits(code: Emitter, key: Vector, block: Vector, seeds: Array, bits: Array) -> None:
    """Fill `bits` with 32 bits of xoshiro128++ for each sample of the block whose `seeds` these are.

    The seeds become those of the next block. That is scalar work, which the processor does beside the vectors'.
    """
    states = [Variable(seeds.view(uint32).load(i * _LANES, _LANES)) for i in range(4)]
    each = BLOCK // _SEED_WORDS
    for i in code.range(0, _SEED_WORDS):
        seeds.store(i, _seed_word(key, block + 1, i))
        for offset in range(0, each, _LANES):
            a, b, c, d = (state.get() for state in states)
            bits.store(i * each + offset, (a + d).rotated(7) + a)
            c, d = c ^ a, d ^ b
            for state, after in zip(states, (a ^ d, b ^ c, c ^ b << 9, d.rotated(11)), strict=True):
                state.set(after)


def _reinterpret(source: Any, target: Any) -> Any:
    """Make a kernel function that reads the bits of a `source` value as the type `target`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return intrinsic(lambda _context, _value: (numba.from_dtype(target)(numba.from_dtype(source)), generate))


_as_int64 = _reinterpret(np.float64, np.int64)
_as_float64 = _reinterpret(np.int64, np.float64)
