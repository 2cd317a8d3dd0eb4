"""The guard's test within one inference, which drops outlying words and imputes those that are missing.

The received words, standardised, are modelled as Gaussian. The weighted sum is one more variable, the last, which is
never observed. All that follows comes from one matrix A: their covariance, swept on the trusted nodes and negated.
With z the trusted words, and zeros elsewhere:

- for a trusted node, (Az)ₜ / √Aₜₜ is its word's residual against the other trusted words;
- for any other variable, -(Az)ₜ is its conditional mean and -Aₜₜ its conditional variance.

Starting or ceasing to trust a word is a rank-one change of A.
"""

from typing import Any

import numpy as np

from noisyvote_hw.base import Flags, Floats, Singles, inlined, kernel, wide_vectors
from noisyvote_hw.base.jit import cgutils, intrinsic, ir, numba

LANES = 64  # inferences in a block
_ROWS, _VECTOR = 6, 16  # the shape of the block of sums that `_multiply` holds in registers
_FARTHEST = np.float32(1e4)  # standard deviations; a wilder word is as surely wrong, and would swamp float32


def trusting_all(covariance: Floats, weights: Floats) -> Floats:
    """The matrix A while every node is trusted."""
    matrix = np.pad(np.linalg.inv(covariance), (0, 1))
    matrix[-1, :-1] = matrix[:-1, -1] = -weights
    return (matrix + matrix.T) / 2


def sweep(matrix: Floats, node: int) -> None:
    """Update A in place with the sweep operator, so as to start or cease to trust a node."""
    pivot, column = matrix[node, node], matrix[node].copy()
    matrix -= np.outer(column, column) / pivot
    matrix[node] = matrix[:, node] = column / abs(pivot)
    matrix[node, node] = -1 / pivot


@kernel
def screen(
    words: Singles,
    start: int,
    stop: int,
    scaling: Singles,
    matrix: Floats,
    trusted: Flags,
    limits: Singles,
    dropped: Flags,
) -> tuple[Singles, Flags, Singles, Singles]:
    """Screen the columns `start` to `stop`, and mark in `dropped` the words that arrived and were not used.

    `scaling` holds the nodes' means and standard deviations. A word is an outlier when its residual is past its node's
    limit. No column depends on another.

    Returns each inference's result about its mean, and whether a word was imputed for it; then the standardised words
    and their residuals, in blocks: (blocks, at least nodes, LANES).
    """
    wide_vectors()
    size, blocks, mixing = len(words), -((start - stop) // LANES), _mixing(matrix, trusted)
    results, imputed = np.empty(stop - start, np.float32), np.empty(stop - start, np.bool_)
    scaled, residuals = np.empty((blocks, size, LANES), np.float32), np.empty((blocks, len(mixing), LANES), np.float32)
    filled, scratch = np.zeros((size, LANES), np.float32), np.empty((size + 3, size + 1))
    heard, used = np.empty(LANES, np.int32), np.empty(LANES, np.int32)
    trusted_count = trusted.sum()
    for block in range(blocks):
        first, z, mixed = np.uint64(start + block * LANES), scaled[block], residuals[block]
        count = np.uint64(min(LANES, stop - start - block * LANES))
        heard[:], used[:] = 0, 0
        for k in range(size):
            mean, scale = scaling[0, k], scaling[1, k]
            for i in range(count):
                word = (words[k, first + i] - mean) / scale
                word = -_FARTHEST if word < -_FARTHEST else word
                word = _FARTHEST if word > _FARTHEST else word
                z[k, i], filled[k, i] = word, word if word == word else np.float32(0)
        _multiply(mixing, filled, mixed)
        for k in range(size):
            limit = limits[k] if trusted[k] else np.float32(-1)
            for i in range(count):
                arrived = z[k, i] == z[k, i]
                heard[i] += np.int32(arrived)
                used[i] += np.int32(arrived & (abs(mixed[k, i]) <= limit))
            for i in range(np.uint64(0) if trusted[k] else count):
                dropped[k, first + i] = z[k, i] == z[k, i]
        out, is_imputed = results[block * LANES :], imputed[block * LANES :]
        for i in range(count):
            out[i], is_imputed[i] = -mixed[size, i] if heard[i] else np.float32(np.nan), used[i] < size
        for i in range(count):
            if heard[i] and used[i] < trusted_count:
                out[i], removed = _reconsider(z, i, matrix, trusted, limits, scratch, mixed, dropped[:, first + i])
                is_imputed[i] = removed > 0 or trusted_count < size
    return results, imputed, scaled, residuals


@kernel
def _mixing(matrix: Floats, trusted: Flags) -> Singles:
    """The matrix that `screen` multiplies the words by.

    It has a row for each node's standardised residual, then one for minus the result, then rows of zeros as padding.
    """
    size = len(trusted)
    mixing = np.zeros(((size // _ROWS + 1) * _ROWS, size), np.float32)
    for k in range(size + 1):
        scale = 1 / np.sqrt(abs(matrix[k, k])) if k < size else 1.0
        for j in range(size):
            mixing[k, j] = scale * (matrix[k, j] if trusted[j] else j == k)
    return mixing


@intrinsic
def _multiply(_context: Any, mixing: Any, block: Any, product: Any) -> Any:
    """Multiply a block of words by a matrix. It is written in LLVM's vectors, so the sums stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip(signature.args, arguments, strict=True)
        left, right, out = (context.make_array(kind)(context, builder, array) for kind, array in arrays)
        vector, index, contract = ir.VectorType(ir.FloatType(), _VECTOR), cgutils.intp_t, ("contract",)
        rows, size = cgutils.unpack_tuple(builder, left.shape)
        sums = [cgutils.alloca_once(builder, vector) for _ in range(_ROWS)]

        def at(array: Any, row: Any, width: Any, column: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(row, width), column)])

        def lanes(array: Any, row: Any, column: Any) -> Any:
            return builder.bitcast(at(array, row, index(LANES), column), vector.as_pointer())

        def broadcast(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, index(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _VECTOR)(None))

        with (
            cgutils.for_range_slice(builder, index(0), rows, index(_ROWS)) as (top, _),
            cgutils.for_range_slice(builder, index(0), index(LANES), index(_VECTOR)) as (column, _),
        ):
            totals = [(builder.add(top, index(k)), total) for k, total in enumerate(sums)]
            for total in sums:
                builder.store(vector(None), total)
            with cgutils.for_range(builder, size) as node:
                words = builder.load(lanes(right, node.index, column), align=4)
                for row, total in totals:
                    term = builder.fmul(broadcast(builder.load(at(left, row, size, node.index))), words, flags=contract)
                    builder.store(builder.fadd(builder.load(total), term, flags=contract), total)
            for row, total in totals:
                builder.store(builder.load(total), lanes(out, row, column), align=4)
        return context.get_dummy_value()

    return numba.types.none(mixing, block, product), generate


@kernel
def _reconsider(
    words: Singles,
    i: int,
    matrix: Floats,
    trusted: Flags,
    limits: Singles,
    scratch: Floats,
    residuals: Singles,
    dropped: Flags,
) -> tuple[float, int]:
    """Recompute inference i without its lost words and outliers. Returns the result, and how many were removed.

    Outliers are removed worst first, up to half of the words. `scratch` holds Az, the diagonal of A, which nodes are
    kept, and a row for each removal.
    """
    wide_vectors()
    size = len(trusted)
    sums, diagonal, kept = scratch[0], scratch[1], scratch[2]
    sums[:], present, removed = 0, 0, 0
    for k in range(size):
        word, kept[k], diagonal[k] = words[k, i], trusted[k], matrix[k, k]
        if not trusted[k]:
            sums[k] += word
        elif word == word:
            present += 1
            for j in range(size + 1):
                sums[j] += matrix[k, j] * word
    for k in range(size):
        if trusted[k] and words[k, i] != words[k, i]:
            _remove(k, removed, matrix, scratch)
            removed += 1
    for _ in range(present // 2):
        worst, most = -1, 0.0
        for k in range(size):
            square = kept[k] * sums[k] * sums[k]
            if kept[k] and square > max(most, limits[k] * limits[k]) * diagonal[k]:
                worst, most = k, square / diagonal[k]
        if worst < 0:
            break
        dropped[worst], residuals[worst, i] = True, np.copysign(np.sqrt(most), sums[worst])
        _remove(worst, removed, matrix, scratch)
        removed += 1
    for k in range(size):
        if kept[k] or not trusted[k]:
            residuals[k, i] = np.float32(sums[k]) / np.sqrt(np.float32(abs(diagonal[k])))
    return -sums[size], removed


@inlined
def _remove(node: int, removed: int, matrix: Floats, scratch: Floats) -> None:
    """`sweep` for one inference: it updates Az and the diagonal, and keeps the change as a column, leaving A alone."""
    sums, diagonal, kept, column = scratch[0], scratch[1], scratch[2], scratch[3 + removed]
    for j in range(len(column)):
        column[j] = matrix[node, j]
    for earlier in scratch[3 : 3 + removed]:
        share = earlier[node]
        for j in range(len(column)):
            column[j] -= share * earlier[j]
    scale = 1 / np.sqrt(column[node])
    residual = sums[node] * scale
    for j in range(len(column)):
        column[j] *= scale
        sums[j] -= residual * column[j]
        diagonal[j] -= column[j] * column[j]
    kept[node] = 0
