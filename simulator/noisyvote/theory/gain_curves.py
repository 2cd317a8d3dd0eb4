"""The best gains for given weights, when each link's noise is any function of its gain."""

from dataclasses import dataclass

import numpy as np

from noisyvote.theory import Floats
from noisyvote.theory.gains import Budget

_POINTS = 64  # the number of gains at which each link's noise is evaluated
_REFINED = 4  # interpolation then cuts each gap between those gains into this many steps
_WEAKEST = 0.01  # the lowest gain on the grid, as a fraction of the gain that an equal share of the budget buys
_BISECTIONS = 32


def gain_grid(budget: Budget) -> Floats:
    """Geometrically spaced gains from each node's lowest to the highest that it can afford, (nodes, points)."""
    highest = np.minimum(budget.highest, np.sqrt(budget.total / budget.costs))
    weakest = _WEAKEST * np.minimum(np.sqrt(budget.total / (len(highest) * budget.costs)), highest)
    return np.geomspace(np.clip(budget.lowest, weakest, highest), highest, _POINTS, axis=1)


@dataclass(frozen=True, eq=False)
class NoiseCurves:
    """Each link's noise variance, `noise`, tabulated at the ascending gains of `grid`. Both are (nodes, points)."""

    grid: Floats
    noise: Floats

    @classmethod
    def through(cls, grid: Floats, noise: Floats) -> "NoiseCurves":
        """The curves through these points, interpolated onto a finer grid by straight lines on log-log axes."""
        places = np.arange(_REFINED * (grid.shape[1] - 1) + 1) / _REFINED
        left = np.minimum(places.astype(int), grid.shape[1] - 2)
        logs = np.log(np.maximum([grid, noise], 1e-280))
        return cls(*np.exp(logs[..., left] + (places - left) * np.diff(logs)[..., left]))

    def of(self, nodes: np.ndarray) -> "NoiseCurves":
        """The curves of these nodes alone."""
        return NoiseCurves(self.grid[nodes], self.noise[nodes])

    def gains(self, weights: Floats, budget: Budget) -> Floats:
        """The gains that minimise Σ α² × noise within the budget, by bisection on the budget's Lagrange multiplier.

        The multiplier is a price on power. Where a curve is not convex, a node's demand jumps as the price falls, and
        no price spends the budget exactly. What is left then goes to the nodes that are about to jump.
        """
        harm = np.square(weights)[:, None] * self.noise
        harm = harm / (harm.max() or 1)
        spent = budget.costs[:, None] * np.square(self.grid) / budget.total
        nodes = np.arange(len(harm))

        def shares_at(log_price: float) -> Floats:
            """The share of the budget that each node takes at this price."""
            best_points = (harm + np.exp(log_price) * spent).argmin(axis=1)
            return np.asarray(spent[nodes, best_points])

        cheap = -600.0
        dear = 40.0
        for _ in range(_BISECTIONS):
            middle = (cheap + dear) / 2
            if shares_at(middle).sum() > 1:
                cheap = middle
            else:
                dear = middle
        shares = shares_at(dear)
        wanted = shares_at(cheap) - shares
        wanted_by_earlier_nodes = np.cumsum(wanted) - wanted
        shares += np.clip(1 - shares.sum() - wanted_by_earlier_nodes, 0, wanted)
        return budget.scaled(np.sqrt(shares / budget.costs))
