"""Joint design for a classifier: the weights of least mismatch, when the gains are always the best for the weights.

The mismatch is not convex, so this finds a local minimum from each of a few starts. With the best gains the noise
depends on |α|, which has a corner at α = 0, where a node is switched off. So this is an active-set method: L-BFGS-B
works on a set of nodes whose weights keep their signs and may come to rest at exactly 0. The set is renewed until the
gradient shows that no weight, in it or not, should move.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from noisyvote.theory import Floats, Progress, unreported
from noisyvote.theory.gains import Budget
from noisyvote.theory.reweighting import compact, log_mismatch, times

_TOLERANCE = 1e-5  # the gradient of log mismatch at which to stop, relative to its part through the links' noise
_MOST_ROUNDS = 60
_STEPS = 100  # iterations of L-BFGS-B in one round
_NEW_NODES = 16  # a round may add this many nodes to the active set, or double it
_WIDEST_MARGIN = 6  # in standard deviations of the noise; see `least_mismatch_weights`
_NEGLIGIBLE = 1e-15  # below this mismatch, the search ends with the first round that gains under 5%


@dataclass(frozen=True, eq=False)
class _Problem:
    """The minimisation over some of the nodes. `floor` may be `compact`, and `noise_factor` scales all variances."""

    margins: Floats
    floor: Floats
    budget: Budget
    noise_factor: float = 1

    def on(self, nodes: np.ndarray) -> "_Problem":
        """The same problem on these nodes alone."""
        floor = self.floor[nodes] if self.floor.ndim == 1 else self.floor[np.ix_(nodes, nodes)]
        return _Problem(self.margins[nodes], floor, self.budget.of(nodes), self.noise_factor)

    def variance(self, weights: Floats) -> float:
        """The variance of the noise in the weighted sum at the best gains, before `noise_factor`."""
        return self.budget.variance(np.abs(weights))[0] + float(weights @ times(self.floor, weights))

    def cost(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """The logarithm of the mismatch, and its gradient in two parts: by α, and by |α| through the links' noise."""
        link_variance, by_size = self.budget.variance(np.abs(weights))
        floor_times_weights = times(self.floor, weights)
        variance = self.noise_factor * (link_variance + float(weights @ floor_times_weights))
        value, by_weights, by_variance = log_mismatch(self.margins, weights, variance)
        by_variance *= self.noise_factor
        return value, by_weights + 2 * by_variance * floor_times_weights, by_variance * by_size


def least_mismatch_weights(
    margins: Floats, floor: Floats, budget: Budget, starts: list[Floats], progress: Progress = unreported
) -> Floats:
    """The weights at the best local minimum that is reached from `starts`. A node that is best switched off gets 0.

    `floor` is the covariance of the noise that gains cannot lower. Where the first start already puts every row over 6
    standard deviations from a wrong decision, the noise is scaled up to that point. The mismatch is below 1e-9 either
    way, and with less noise the problem has corners on which the solver crawls.
    """
    problem = _Problem(margins, compact(floor), budget)
    least_z_squared = max((starts[0] @ margins).min(), 0) ** 2 / problem.variance(starts[0])
    problem = _Problem(margins, problem.floor, budget, max(1, least_z_squared / _WIDEST_MARGIN**2))
    found: list[Floats] = []
    for start in starts:
        found.append(_descend(problem, start, lambda share: progress((len(found) + share) / len(starts))))
    return min(found, key=lambda weights: problem.cost(weights)[0])


def _descend(problem: _Problem, weights: Floats, progress: Progress) -> Floats:
    """Lower the mismatch from these weights until they meet the optimality conditions, or it no longer falls."""
    budget = problem.budget
    link_deviations = budget.deviations * np.sqrt(budget.costs / budget.total)  # if each had the whole budget
    margin_sizes = np.sqrt(np.square(problem.margins).mean(axis=1))
    scales = np.hypot(link_deviations, 0.3 * margin_sizes / np.sqrt(problem.noise_factor))  # even out the curvature
    previous = np.inf
    for done in range(_MOST_ROUNDS):
        weights = weights / np.sqrt(problem.variance(weights))
        value, by_weights, by_size = problem.cost(weights)

        # The slope as each weight grows in size. A weight of 0 would grow with the sign that lowers the cost.
        downhill_signs = np.where(by_weights > 0, -1, 1)
        signs = np.where(weights == 0, downhill_signs, np.sign(weights))
        slopes = (signs * by_weights + by_size) / scales
        steepest = max(np.abs(slopes[weights != 0]).max(), -slopes.min())
        is_optimal = steepest <= _TOLERANCE * abs(by_size @ np.abs(weights))
        least_fall = 1e-12 if value > np.log(_NEGLIGIBLE) else 0.05
        if is_optimal or previous - value <= least_fall:
            break
        previous = value
        progress(done / (done + 4))

        # The next active set: the nodes that are on, and those that it would help most to switch on.
        active = np.flatnonzero(weights)
        candidates = np.flatnonzero((weights == 0) & (slopes < 0))
        candidates = candidates[np.argsort(slopes[candidates], kind="stable")]
        nodes = np.union1d(active, candidates[: max(_NEW_NODES, len(active))])
        weights = weights.copy()
        weights[nodes] = _improve(problem.on(nodes), weights[nodes], signs[nodes] / scales[nodes])
    return weights


def _improve(problem: _Problem, weights: Floats, units: Floats) -> Floats:
    """The best weights that one round of L-BFGS-B meets, so never worse than those given.

    Each weight stays a non-negative multiple of its entry in `units`, and so keeps that entry's sign.
    """
    norm = np.linalg.norm(weights / units)
    least = np.inf
    best = weights

    def objective(sizes: Floats) -> tuple[float, Floats]:
        nonlocal least, best
        tried = sizes * units * norm
        value, by_weights, by_size = problem.cost(tried)
        if value < least:
            least = value
            best = tried
        return value, norm * (by_weights * units + by_size * np.abs(units))

    options = {"maxiter": _STEPS, "ftol": 1e-14, "gtol": 1e-8}
    scipy.optimize.minimize(
        objective,
        weights / units / norm,
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(0, np.inf),
        options=options,
    )
    return best
