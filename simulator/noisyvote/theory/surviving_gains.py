"""The gains at which the LMMSE receiver's loss is least after the worst K deaths.

The variables are the nodes' shares of the budget. Sequential quadratic programming lowers the largest cost among a
working set of deaths, to which the worst deaths at the new shares are then added, until none is worse. On links of
fixed Gaussian noise each set's squared error is convex in the shares, and so is the largest: the optimum is global.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar, Protocol

import numpy as np
import scipy

from noisyvote.theory import Floats, Progress, unreported
from noisyvote.theory.gains import Budget
from noisyvote.theory.lmmse import Loss, Receiver
from noisyvote.theory.worst_case import Ranking, Sets, rank_sets

Precisions = Callable[[Floats], Floats]  # from the gains to each link's precision in each state, (states, nodes)

NO_DEATHS: Sets = np.zeros((1, 0), np.int64)
NUDGE = 1e-6  # the fraction by which powers are raised for a finite difference
_MOST_SETS = 5000  # every set of deaths is tried if there are no more than this,
_MOST_CASES = 50_000  # or if the sets times the links' states are no more than this
_ALIVE_WEIGHT = 1e-3  # the weight of the cost with all nodes alive, which breaks ties between equal worst cases
_MOST_ROUNDS = 30  # of renewing the working set
_STEPS = 60  # iterations of the solver in one round
_LEAST_SHARE = 1e-7  # the smallest share that the solver tries, as a fraction of an equal share
_OFF_SHARE = 1e-5  # a node is switched off if its share is below this,
_OFF_SNR = 1e-2  # and its link's SNR is below this


class NetworkAtGains(Protocol):
    """A `Network` whose gains are chosen, so that the cost of any deaths can be evaluated."""

    def costs(self, sets: Sets) -> Floats:
        """The cost with each of these sets of nodes dead."""

    def ranked(self, nodes: Sets, count: int) -> Ranking:
        """The costs of `count` deaths among these nodes: of all sets if that is cheap, or else of the worst found."""

    def slopes(self, sets: Sets) -> Floats:
        """The derivatives of those costs by the logarithm of each node's power, (sets, nodes)."""


@dataclass(frozen=True, eq=False)
class Network:
    """All that gains are judged by: the receiver's loss, the noise that gains cannot lower, and the links."""

    loss: Loss
    floor: Floats
    precisions: Precisions
    tolerance: ClassVar[float] = 1e-4  # a difference of costs that is not worth seeking

    def at(self, gains: Floats) -> NetworkAtGains:
        """The network at these gains."""
        return _GaussianAtGains(self, gains)

    def worst(self, gains: Floats, deaths: int, among: Sets | None = None) -> Ranking:
        """Rank the sets of this many deaths by their cost. The dead are taken from `among`, or else the nodes that are
        on.
        """
        nodes = np.flatnonzero(gains) if among is None else among
        return self.at(gains).ranked(nodes, min(deaths, len(nodes)))

    def cost(self, gains: Floats) -> float:
        """The cost with all nodes alive."""
        return float(self.at(gains).costs(NO_DEATHS)[0])


class _GaussianAtGains:
    """A `NetworkAtGains` whose costs follow from second moments alone, as they do under Gaussian noise."""

    def __init__(self, network: Network, gains: Floats) -> None:
        self._network = network
        self._gains = gains
        self._precisions = network.precisions(gains)
        self._receiver = Receiver(network.loss, network.floor, self._precisions)

    def costs(self, sets: Sets) -> Floats:
        return self._receiver.costs(sets)

    def ranked(self, nodes: Sets, count: int) -> Ranking:
        return rank_sets(self.costs, nodes, count, max(_MOST_SETS, _MOST_CASES // len(self._precisions)))

    def slopes(self, sets: Sets) -> Floats:
        return self._receiver.gradients(sets, self._changes)[1]

    @cached_property
    def _changes(self) -> Floats:
        """The derivatives of the precisions by the logarithm of each node's power, (states, nodes)."""
        return (self._network.precisions(self._gains * np.sqrt(1 + NUDGE)) - self._precisions) / NUDGE


def surviving_gains(
    network: Network, budget: Budget, deaths: int, starts: Sequence[Floats], progress: Progress = unreported
) -> Floats:
    """The gains with the least cost after the worst deaths, searched for from each of `starts`.

    The result is never worse than a start. A node that is of no use gets 0.
    """
    found: list[tuple[float, Floats]] = []
    for start in starts:
        search = _Search(network, budget, deaths)
        found.append(search.descend(start, lambda share: progress((len(found) + share) / len(starts))))
    return min(found, key=lambda pair: pair[0])[1]


class _Search:
    """The search from one start. Shares are in units of an equal share, so that they add up to the number of nodes."""

    def __init__(self, network: Network, budget: Budget, deaths: int) -> None:
        self._network = network
        self._deaths = deaths
        self._size = len(budget.costs)
        self._units = budget.total / (self._size * budget.costs)  # the squared gain that an equal share buys
        self._lowest = budget.lowest**2 / self._units
        self._highest = budget.highest**2 / self._units
        self._least_tried = np.minimum(np.maximum(self._lowest, _LEAST_SHARE), self._highest)

    def descend(self, gains: Floats, progress: Progress) -> tuple[float, Floats]:
        """The least objective that is found from these gains, and the gains that reach it."""
        shares = gains**2 / self._units
        sets = np.zeros((0, self._deaths), np.int64)  # the working set
        worst_in_sets = -np.inf
        least_objective = np.inf
        best_gains = gains
        for done in range(_MOST_ROUNDS):
            gains = self._gains(self._cleaned(shares))
            ranking = self._network.worst(gains, self._deaths, np.arange(self._size))
            objective = ranking.harms[0] + _ALIVE_WEIGHT * self._network.cost(gains)
            if objective < least_objective:
                least_objective = objective
                best_gains = gains
            if ranking.harms[0] <= worst_in_sets + self._network.tolerance:
                break
            progress(done / (done + 3))
            sets = np.unique(np.vstack([sets, ranking.sets[: self._size + 16]]), axis=0)
            shares, worst_in_sets = self._improve(np.maximum(shares, self._least_tried), sets)
        return least_objective, best_gains

    def _gains(self, shares: Floats) -> Floats:
        return np.sqrt(shares * self._units)

    def _cleaned(self, shares: Floats) -> Floats:
        """The solver's shares, put strictly within the limits and the budget, with 0 for each node that is not heard.

        A small share alone does not switch a node off, because a noiseless link is heard at any power.
        """
        precisions = self._network.precisions(self._gains(shares))
        snrs = precisions.max(axis=0) * np.diag(self._network.loss.moments.words)
        is_unheard = (shares < _OFF_SHARE) & (snrs < _OFF_SNR)
        shares = np.clip(np.where(is_unheard, 0, shares), self._lowest, self._highest)
        above_lowest = shares - self._lowest
        affordable = (self._size - self._lowest.sum()) / (above_lowest.sum() or 1)
        return self._lowest + above_lowest * min(1, affordable)

    def _improve(self, shares: Floats, sets: Sets) -> tuple[Floats, float]:
        """The shares that minimise the largest cost among these sets of deaths, and that cost.

        The minimax problem is put in epigraph form. The solver's `point` is the shares followed by a bound, which it
        minimises while no set's cost may exceed it.
        """
        network = self._network
        size = self._size

        @lru_cache(1)
        def design(key: bytes) -> NetworkAtGains:
            return network.at(self._gains(np.maximum(np.frombuffer(key), self._least_tried)))

        def costs(point: Floats, of: Sets) -> Floats:
            return design(point[:-1].tobytes()).costs(of)

        def slopes(point: Floats, of: Sets) -> Floats:
            return design(point[:-1].tobytes()).slopes(of) / np.maximum(point[:-1], self._least_tried)

        point = np.append(shares, 0)
        level = costs(point, sets).max()
        scale = 1 / max(float(np.abs(slopes(point, sets)).max(axis=1).mean()), 1e-9)  # makes the first step about 1
        below_bound = {
            "type": "ineq",
            "fun": lambda point: point[-1] - scale * (costs(point, sets) - level),
            "jac": lambda point: np.column_stack([-scale * slopes(point, sets), np.ones(len(sets))]),
        }
        within_budget = {
            "type": "ineq",
            "fun": lambda point: size - point[:-1].sum(),
            "jac": lambda _: np.append(np.full(size, -1.0), 0),
        }
        found = scipy.optimize.minimize(
            lambda point: point[-1] + _ALIVE_WEIGHT * scale * costs(point, NO_DEATHS)[0],
            point,
            jac=lambda point: np.append(_ALIVE_WEIGHT * scale * slopes(point, NO_DEATHS)[0], 1),
            method="SLSQP",
            bounds=scipy.optimize.Bounds(
                np.append(self._least_tried, -np.inf), np.append(np.minimum(self._highest, size), np.inf)
            ),
            constraints=[below_bound, within_budget],
            options={"maxiter": _STEPS, "ftol": network.tolerance * min(scale / 100, 10)},
        )
        return found.x[:-1], float(costs(found.x, sets).max())
