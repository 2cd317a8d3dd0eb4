"""Joint design for a regressor: the gains and weights that together give the least expected squared error.

Let A hold the nodes' outputs in its columns, y the targets, and x each node's share of the budget. Scale the columns so
that a link's noise has variance 1/x. With the best weights α for those shares, the error is

    J(x) = min |Aα - y|² + Σ α²/x = yᵀ(I + A diag(x) Aᵀ)⁻¹y.

J is convex and smooth, at x = 0 too. Its gradient is -r², where r = Aᵀ(y - Aα) = α/x is each node's correlation with
the residual. So the shares are optimal when r² is equal for all nodes between their limits, no greater at a lower limit
and no less at an upper one. A primal-dual interior-point method solves that for a working set of nodes, which grows
until no other node breaks the condition.

In the code, `system` is the matrix [A, y], `correlations` are r, and `worth` is r². The `price` is the r² that the
nodes between their limits have in common, which is the budget's Lagrange multiplier. `room` is each node's largest
share.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.theory import Floats, Progress, unreported
from noisyvote.theory.gains import Budget

_TOLERANCE = 1e-10  # the duality gap at which to stop, as a share of the links' noise in the result
_ROUGH_TOLERANCE = 1e-3  # the same, while the working set still changes
_MOST_STEPS = 200  # of the interior-point method; about 20 are usual
_FIRST_NODES = 32  # the smallest working set
_MOST_OFFSET = 1e4  # the most by which the row of means may outweigh the rest of the system
_MOST_CONDITION = 1e5  # the largest condition number at which Cholesky's method is used in place of QR


class _Fit(NamedTuple):
    """The best weights' fit at given shares x. R is the triangular factor of M = I + A diag(x) Aᵀ = RᵀR."""

    columns: Floats  # the whitened columns, R⁻ᵀA
    correlations: Floats  # r, (nodes,)


def least_squares_weights(
    outputs: Floats,
    targets: Floats,
    floor: Floats,
    budget: Budget,
    intercept: bool = False,
    progress: Progress = unreported,
) -> Floats:
    """The weights α of least expected squared error, the regression paper's (9), when the gains are the best for them.

    `floor` is the covariance of the noise that gains cannot lower. A node that is best switched off gets exactly 0.
    """
    noise = budget.deviations * np.sqrt(budget.costs / budget.total)  # each link's σ, if it had the whole budget
    lowest, highest = (budget.costs * np.square(limit) / budget.total for limit in (budget.lowest, budget.highest))
    system = _system(outputs, targets, floor, intercept, float(np.median(noise)))
    system[:, :-1] /= noise
    if lowest.any():  # the power that must be sent goes into the system, which leaves a problem with no lower limits
        system = _qr_triangle(system)
        system = scipy.linalg.solve_triangular(_cholesky_factor(system[:, :-1], lowest), system, trans="T")
    spare = 1 - lowest.sum()
    room = np.minimum(highest - lowest, 2)  # shares add up to at most 1, so 2 is a finite stand-in for no limit
    shares, correlations = _by_working_set(system, spare, room, progress)
    return (lowest + shares) * correlations / noise


def _system(outputs: Floats, targets: Floats, floor: Floats, intercept: bool, noise: float) -> Floats:
    """A matrix [A, y] for which |Aα - y|² is the expected squared error without the links' noise.

    Its first row is the error of the mean. A large offset only pins the weighted mean of the outputs, so that row is
    scaled down to where it pins the error to 1 part in 10⁸, and leaves the other rows their precision.
    """
    size, rows = outputs.shape
    means = np.append(outputs.mean(axis=1), targets.mean())
    root = _square_root(floor)
    system = np.zeros((1 + rows + len(root), size + 1))
    system[1 + rows :, :-1] = root
    centred = system[1 : 1 + rows]  # a view, which is filled in place
    centred[:, :-1] = outputs.T
    centred[:, -1] = targets
    centred -= means
    centred /= np.sqrt(rows)
    if not intercept:  # an intercept cancels the error of the mean
        squared_lengths = np.einsum("ij,ij->j", system, system)[:-1]
        largest_mean = _MOST_OFFSET * np.sqrt(squared_lengths.max() + noise**2)
        system[0] = means * largest_mean / max(largest_mean, np.abs(means[:-1]).max())
    return system


def _square_root(covariance: Floats) -> Floats:
    """A matrix whose Gram matrix is this covariance, with as many rows as its rank."""
    if not covariance.any():
        return covariance[:0]
    scales = np.sqrt(np.where(np.diag(covariance) > 0, np.diag(covariance), 1))
    factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(covariance / np.outer(scales, scales))
    return np.triu(factor)[:rank, np.argsort(pivots)] * scales


def _qr_triangle(matrix: Floats) -> Floats:
    """The R of a QR factorisation: the same Gram matrix, in no more rows than columns."""
    return np.asarray(np.linalg.qr(matrix, "r"))


def _cholesky_factor(columns: Floats, shares: Floats) -> Floats:
    """The triangular R with RᵀR = I + A diag(x) Aᵀ. At high SNR the I would be lost in rounding, so QR is used."""
    scaled = columns * np.sqrt(shares)
    identity = np.eye(len(columns))
    if np.square(scaled[1:]).sum() < _MOST_CONDITION:  # the first row may hold an offset, which does Cholesky no harm
        return scipy.linalg.cholesky(scaled @ scaled.T + identity, check_finite=False)
    return _qr_triangle(np.vstack([scaled.T, identity]))


def _fit(system: Floats, shares: Floats) -> _Fit:
    """The fit of the best weights at these shares of the budget."""
    whitened = scipy.linalg.solve_triangular(
        _cholesky_factor(system[:, :-1], shares), system, trans="T", check_finite=False
    )
    return _Fit(whitened[:, :-1], whitened[:, -1] @ whitened[:, :-1])


def _by_working_set(system: Floats, total: float, room: Floats, progress: Progress) -> tuple[Floats, Floats]:
    """The best shares, which add up to `total` and lie between 0 and `room`; and r at those shares."""
    columns = system[:, :-1]
    targets = system[:, -1]
    shares = np.zeros(len(room))
    correlations = targets @ columns
    if total <= 0 or not correlations[room > 0].any():
        return shares, correlations
    if room.sum() <= total * (1 + 1e-9):
        return room, _fit(_qr_triangle(system), room).correlations

    nodes = _leading_nodes(correlations, 0, total, room)
    tolerance = _ROUGH_TOLERANCE
    least_error = np.inf
    done = 0.0
    while True:
        # 1. Solve the problem on the working set.
        subsystem = _qr_triangle(system[:, np.append(nodes, -1)])[: len(nodes)]
        if len(nodes) == np.count_nonzero(room):
            tolerance = _TOLERANCE
        for found, fit, gap in _interior_point(subsystem, total, room[nodes]):  # noqa: B007
            done += (1 - done) / 100
            progress(done)
            if gap <= tolerance:
                break

        # 2. Find the nodes outside it that are worth more than the price.
        residuals = targets - columns[:, nodes] @ (found * fit.correlations)
        correlations = residuals @ columns
        correlations[nodes] = fit.correlations
        _, price = _best_vertex(np.square(fit.correlations), total, room[nodes])
        is_on = _is_on(subsystem, found, fit, price)
        is_worth_more = (np.square(correlations) > price * (1 + 1e-8)) & (room > 0)
        candidates = np.setdiff1d(np.flatnonzero(is_worth_more), nodes)
        if not len(candidates):
            if tolerance == _TOLERANCE:
                shares[nodes] = found * is_on
                return shares, correlations
            tolerance = _TOLERANCE
            continue

        # 3. Renew the set. Nodes are dropped only when the error has fallen, so that the search cannot cycle.
        error = float(residuals @ residuals + found @ np.square(fit.correlations))
        if error < least_error * (1 - 1e-9):
            least_error = error
            nodes = nodes[is_on]
        best_candidate = candidates[np.abs(correlations[candidates]).argmax()]
        leading = _leading_nodes(correlations, 2 * len(nodes), total, room)
        nodes = np.union1d(np.append(nodes, best_candidate), leading)


def _leading_nodes(correlations: Floats, count: int, total: float, room: Floats) -> np.ndarray:
    """The nodes with the largest |r|: at least `count` of them, and enough to take `total` with room to spare."""
    order = np.argsort(-np.abs(correlations), kind="stable")
    order = order[room[order] > 0]
    needed = int(np.searchsorted(np.cumsum(room[order]), 1.1 * total))
    return np.sort(order[: max(count, _FIRST_NODES + needed)])


def _is_on(system: Floats, shares: Floats, fit: _Fit, price: float) -> np.ndarray:
    """Flag the nodes that stay on: those whose removal would cost more than their share is worth to the others.

    An interior-point method leaves no share at exactly 0, so this decides which are. Nodes that stand in for each other
    may each be dispensable alone. If together they are not, all stay on.
    """
    leverage = shares * np.square(fit.columns).sum(axis=0)
    is_on = np.square(fit.correlations) >= price * (1 - leverage) * (1 - 1e-6)
    loss = (shares * ~is_on) @ (fit.correlations * _fit(system, shares * is_on).correlations)
    return is_on | (loss > price * shares[~is_on].sum() * (1 + 1e-6))


def _best_vertex(worth: Floats, total: float, room: Floats) -> tuple[float, float]:
    """Maximise `worth @ shares` within the limits, by giving the total to the nodes of highest worth first.

    Returns that maximum, and the price: the worth of the last node that gets a share.
    """
    order = np.argsort(-worth)
    last = min(int(np.searchsorted(np.cumsum(room[order]), total)), len(order) - 1)
    price = worth[order[last]]
    return price * total + room @ np.maximum(worth - price, 0), price


def _interior_point(system: Floats, total: float, room: Floats) -> Iterator[tuple[Floats, _Fit, float]]:
    """Yield ever better shares, each with its fit and relative duality gap, until rounding hides any further gain."""
    shares = room * total / room.sum()
    fit = _fit(system, shares)
    barrier = np.inf  # the weight of the logarithmic barrier, which falls with the gap
    slack = np.array([shares, room - shares])  # the distances to the lower and the upper limits
    duals = None  # the Lagrange multipliers of those limits
    for _ in range(_MOST_STEPS):
        worth = np.square(fit.correlations)
        most, price = _best_vertex(worth, total, room)
        gap = most - worth @ shares
        yield shares, fit, gap / most if most else 0
        barrier = min(barrier, gap / (10 * len(shares)))
        if duals is None:
            duals = barrier / slack
        downhill = worth - price + barrier / slack[0] - barrier / slack[1]
        step = _newton_step(fit, (duals / slack).sum(axis=0), downhill)
        moves = np.array([step, -step])
        dual_moves = (barrier - duals * moves) / slack - duals

        # Halve the step until the objective falls by enough (Armijo's rule).
        for length in _step_length(slack, moves) * 0.5 ** np.arange(30):
            tried = _fit(system, shares + length * step)
            # J falls by exactly Σ Δx r r', which keeps its precision where a difference of two values would not.
            error_fall = length * step @ (fit.correlations * tried.correlations - price)
            barrier_fall = barrier * np.log1p(length * moves / slack).sum()
            if error_fall + barrier_fall > 1e-4 * length * (downhill @ step):
                break
        else:
            return
        fit = tried
        slack = slack + length * moves
        shares = slack[0]
        duals = duals + _step_length(duals, dual_moves) * dual_moves


def _newton_step(fit: _Fit, curvature: Floats, downhill: Floats) -> Floats:
    """Newton's step in the shares, constrained to add up to 0 so that the budget stays spent.

    J's Hessian is 2 (rrᵀ) ∘ (AᵀM⁻¹A), `curvature` is the diagonal Hessian of the barrier, and `downhill` is minus the
    gradient.
    """
    weighted = fit.columns * (np.sqrt(2) * fit.correlations)
    curvature = curvature + 1e-12 * np.square(weighted).sum(axis=0)  # invertible even with identical nodes
    sides = np.column_stack([downhill, np.ones(len(downhill))])
    if len(curvature) <= 2 * len(weighted):
        unconstrained, per_price = scipy.linalg.cho_solve(
            scipy.linalg.cho_factor(weighted.T @ weighted + np.diag(curvature)), sides
        ).T
    else:  # far more nodes than rows: Woodbury's identity
        scales = 1 / np.sqrt(curvature)
        weighted = weighted * scales
        sides = sides * scales[:, None]
        inner = scipy.linalg.cho_factor(weighted @ weighted.T + np.eye(len(weighted)))
        unconstrained, per_price = (sides - weighted.T @ scipy.linalg.cho_solve(inner, weighted @ sides)).T * scales
    return unconstrained - per_price * unconstrained.sum() / per_price.sum()


def _step_length(values: Floats, moves: Floats) -> float:
    """The longest fraction of `moves`, at most 1, that leaves each value at least a hundredth of itself."""
    return 0.99 / max(float((-moves / values).max()), 0.99)
