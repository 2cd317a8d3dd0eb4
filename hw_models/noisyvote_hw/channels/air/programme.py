"""The convex quadratic programme behind the optimal power control, solved exactly by a primal active-set method.

    minimise wᵀCw - 2cᵀw + a²   subject to |wₖ| ≤ a·uₖ

wₖ is the weight with which node k's word enters the estimate, a the standard deviation of the noise in it, and uₖ the
largest amplitude at which the node can arrive, over that of the noise.
"""

import numpy as np

from noisyvote_hw.base import Floats, kernel

_SLACK = 1e-11  # a smaller gradient, as a share of the largest of c, is rounding
_STEPS_PER_NODE = 50


@kernel
def solve(covariance: Floats, cross: Floats, limits: Floats, own_variances: Floats) -> Floats:
    """A row of (w, a) for each row of `limits`, the u of one block of fades. It is NaN if the method does not end.

    `own_variances`, (blocks, nodes), are added to the diagonal of C. Equal neighbouring blocks share a solve.
    """
    size = len(cross)
    found = np.zeros((len(limits), size + 1))
    matrix, factor = covariance.copy(), np.empty((size + 2, size + 1))
    signs, free, vectors = np.empty(size), np.empty(size, np.int64), np.empty((2, size))
    for block in range(len(limits)):
        is_new = block == 0
        for k in range(size if block else 0):
            is_new |= limits[block, k] != limits[block - 1, k] or own_variances[block, k] != own_variances[block - 1, k]
        if is_new:
            for k in range(size):
                matrix[k, k] = covariance[k, k] + own_variances[block, k]
            _solve_one(matrix, cross, limits[block], found[block], signs, free, vectors, factor)
        else:
            for k in range(size + 1):
                found[block, k] = found[block - 1, k]
    return found


@kernel
def _solve_one(
    matrix: Floats,
    cross: Floats,
    limits: Floats,
    point: Floats,
    signs: Floats,
    free: np.ndarray,
    vectors: Floats,
    factor: Floats,
) -> None:
    """Move `point`, (w, a), from 0 to the optimum. `signs` is ±1 for a node at full power, and 0 for a free one."""
    size, largest = len(cross), 0.0
    for k in range(size):
        signs[k], largest = 1.0 if cross[k] >= 0 else -1.0, max(largest, abs(cross[k]))
    aim = vectors[0]
    for _ in range(_STEPS_PER_NODE * size):
        scale = _optimum_of_face(matrix, cross, limits, signs, free, vectors, factor)

        # Go toward that optimum, until a free node reaches its full power.
        share, blocking, side = 1.0, -1, 0.0
        for k in range(size):
            for sign in (-1.0, 1.0):
                excess = sign * aim[k] - scale * limits[k]
                if signs[k] == 0 and excess > 0:
                    room = max(point[size] * limits[k] - sign * point[k], 0.0)
                    if room / (room + excess) <= share:
                        share, blocking, side = room / (room + excess), k, sign
        for k in range(size):
            point[k] += share * (aim[k] - point[k])
        point[size] += share * (scale - point[size])
        if blocking >= 0:
            signs[blocking] = side
            continue

        # Free the node that would gain most by sending less.
        steepest, chosen = _SLACK * largest, -1
        for k in range(size):
            if signs[k] != 0 and limits[k] > 0:
                slope = -cross[k]
                for j in range(size):
                    slope += matrix[k, j] * point[j]
                if signs[k] * slope > steepest:
                    steepest, chosen = signs[k] * slope, k
        if chosen < 0:
            return
        signs[chosen] = 0
    point[size] = np.nan


@kernel
def _optimum_of_face(
    matrix: Floats, cross: Floats, limits: Floats, signs: Floats, free: np.ndarray, vectors: Floats, factor: Floats
) -> float:
    """The best a, with the best w in `vectors[0]`, if signed nodes stay at full power and no other limit holds.

    The unknowns are the free weights and then a. Their normal equations go into `factor`, with the right-hand side as
    its last row, and are solved by Cholesky's method.
    """
    size, count = len(cross), 0
    aim, pull = vectors[0], vectors[1]
    for k in range(size):
        aim[k] = signs[k] * limits[k]
        if signs[k] == 0:
            free[count], count = k, count + 1
    square, product = 1.0, 0.0
    for k in range(size):
        total = 0.0
        for j in range(size):
            total += matrix[k, j] * aim[j]
        pull[k], square, product = total, square + total * aim[k], product + cross[k] * aim[k]
    for i in range(count):
        for j in range(i + 1):
            factor[i, j] = matrix[free[i], free[j]]
        factor[count, i], factor[count + 1, i] = pull[free[i]], cross[free[i]]
    factor[count, count], factor[count + 1, count] = square, product

    for j in range(count + 1):
        for i in range(j, count + 2):
            total = factor[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(max(total, 1e-15 * factor[j, j])) if i == j else total / factor[j, j]
    solution = factor[count + 1]
    for i in range(count, -1, -1):
        for k in range(i + 1, count + 1):
            solution[i] -= factor[k, i] * solution[k]
        solution[i] /= factor[i, i]

    for k in range(size):
        aim[k] *= solution[count]
    for i in range(count):
        aim[free[i]] = solution[i]
    return float(solution[count])
