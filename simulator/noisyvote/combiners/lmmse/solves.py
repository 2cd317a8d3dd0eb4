"""Kernels that solve (C + N) α = c for each inference, with the words' moments C and c and the noise covariance N.

N depends on the fades and losses, so inferences that agree in those share one solve. Solves run one to a lane of the
vector registers, by a Cholesky factorisation in float64.
"""

from typing import Any

import numpy as np

from noisyvote_hw.base import Floats, Ints, Singles, inlined, kernel, wide_vectors
from noisyvote_hw.base.jit import cgutils, intrinsic, ir, numba

_LANES = 16
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def distinct(states: Singles) -> tuple[Ints, Ints]:
    """Group the equal columns of `states`, (nodes, inferences), with a hash table.

    Returns the index of each group's first column, and each column's group.
    """
    wide_vectors()
    bits, width = states.view(np.uint32), states.shape[1]
    hashes = np.zeros(width, np.uint64)
    for row in bits:
        for i in range(width):
            mixed = (hashes[i] ^ np.uint64(row[i])) * _MIXER
            hashes[i] = mixed ^ (mixed >> np.uint64(29))
    slots = np.full(1 << int(np.log2(width + 1) + 2), -1, np.int64)
    firsts, groups, count = np.empty(width, np.int64), np.empty(width, np.int64), 0
    for i in range(width):
        slot = np.int64(hashes[i] >> np.uint64(8)) & (len(slots) - 1)
        while slots[slot] >= 0 and not _are_equal(bits, hashes, firsts[slots[slot]], i):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], firsts[count], count = count, i, count + 1
        groups[i] = slots[slot]
    return firsts[:count], groups


@inlined
def _are_equal(bits: np.ndarray, hashes: np.ndarray, first: int, second: int) -> bool:
    is_equal = hashes[first] == hashes[second]
    for node in range(len(bits) if is_equal else 0):
        is_equal &= bits[node, first] == bits[node, second]
    return bool(is_equal)


@kernel
def solve(fixed: Floats, shared: Floats, cross: Floats, variances: Floats, scales: Floats) -> Floats:
    """The weights, (nodes, cases), for the matrices `fixed` + diag(variances) + diag(scales) `shared` diag(scales).

    `variances` and `scales` are (nodes, cases). A word of infinite variance is left out, and gets the weight 0.
    `shared` has no rows if the links are independent.
    """
    wide_vectors()
    size, cases = variances.shape
    weights, factor = np.empty((size, cases)), np.empty(((size + 1) * (size + 2) // 2, _LANES))
    used, own, spread = np.zeros((size + 1, _LANES)), np.zeros((size, _LANES)), np.zeros((size, _LANES))
    for start in range(0, cases, _LANES):
        count = min(_LANES, cases - start)
        for t in range(size):
            given, scaled = variances[t, start:], scales[t, start:]
            for lane in range(count):
                is_used = given[lane] < np.inf
                used[t, lane], own[t, lane] = is_used, given[lane] if is_used else 0.0
                spread[t, lane] = scaled[lane] if is_used else 0.0
        _fill(factor, fixed, shared, cross, own, spread)
        _factorise(factor, used, size)
        _substitute(factor, size)
        for t in range(size):
            found, out = factor[_row(size) + t], weights[t, start:]
            for lane in range(count):
                out[lane] = found[lane]
    return weights


@inlined
def _row(i: int) -> int:
    """Where row i of a packed lower triangle begins."""
    return i * (i + 1) // 2


@kernel
def _fill(factor: Floats, fixed: Floats, shared: Floats, cross: Floats, own: Floats, spread: Floats) -> None:
    """Lay out each lane's matrix as a lower triangle, with the right-hand side as a last row."""
    wide_vectors()
    lanes = factor.shape[1]
    for i in range(len(cross)):
        for j in range(i + 1):
            out, first, second = factor[_row(i) + j], spread[i], spread[j]
            value, part = fixed[i, j], shared[i, j] if len(shared) else 0.0
            for lane in range(lanes):
                out[lane] = value + part * first[lane] * second[lane]
        diagonal, added, side = factor[_row(i) + i], own[i], factor[_row(len(cross)) + i]
        for lane in range(lanes):
            diagonal[lane] += added[lane]
            side[lane] = cross[i]


@intrinsic
def _eliminate(_context: Any, factor: Any, _mine: Any, _theirs: Any, _count: Any, _is_diagonal: Any) -> Any:
    """With j = count, in all lanes: factor[mine + j] -= Σ factor[mine + k] × factor[theirs + k] over k < j.

    Off the diagonal, that is then multiplied by factor[theirs + j]. LLVM vectorises only innermost loops, and so would
    keep the sums in memory; here they stay in registers, which is several times quicker.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, mine, theirs, count, is_diagonal = arguments
        vector = ir.VectorType(ir.DoubleType(), _LANES)
        data = builder.bitcast(context.make_array(signature.args[0])(context, builder, array).data, vector.as_pointer())

        def entry(row: Any, k: Any) -> Any:
            return builder.load(builder.gep(data, [builder.add(row, k)]), align=8)

        total = cgutils.alloca_once_value(builder, entry(mine, count))
        with cgutils.for_range(builder, count) as loop:
            product = builder.fmul(entry(mine, loop.index), entry(theirs, loop.index), flags=["contract"])
            builder.store(builder.fsub(builder.load(total), product, flags=["contract"]), total)
        found = builder.select(
            is_diagonal, builder.load(total), builder.fmul(builder.load(total), entry(theirs, count))
        )
        builder.store(found, builder.gep(data, [builder.add(mine, count)]), align=8)
        return context.get_dummy_value()

    return numba.types.none(factor, numba.int64, numba.int64, numba.int64, numba.boolean), generate


@kernel
def _factorise(factor: Floats, used: Floats, size: int) -> None:
    """Cholesky in place, with each diagonal entry inverted. For a lost word that is 0, which clears its column."""
    wide_vectors()
    for j in range(size):
        _eliminate(factor, _row(j), _row(j), j, True)
        pivots, is_used = factor[_row(j) + j], used[j]
        for lane in range(len(pivots)):
            pivots[lane] = is_used[lane] / np.sqrt(pivots[lane]) if pivots[lane] > 0 else 0.0
        for i in range(j + 1, size + 1):
            _eliminate(factor, _row(i), _row(j), j, False)


@kernel
def _substitute(factor: Floats, size: int) -> None:
    """Back substitution, which turns the last row into the weights."""
    wide_vectors()
    lanes = factor.shape[1]
    for i in range(size - 1, -1, -1):
        known, inverse = factor[_row(size) + i], factor[_row(i) + i]
        for lane in range(lanes):
            known[lane] *= inverse[lane]
        for j in range(i):
            out, entry = factor[_row(size) + j], factor[_row(i) + j]
            for lane in range(lanes):
                out[lane] -= entry[lane] * known[lane]
