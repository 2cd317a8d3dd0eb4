"""The budget that the nodes' gains share, and the best gains for given weights over independent Gaussian links."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from noisyvote.theory import Floats


@dataclass(frozen=True, eq=False)
class Budget:
    """The constraint Σ c g² ≤ total on the gains g, with each gain between its own `lowest` and `highest` value.

    All arrays are (nodes,). `costs` are the c: 1 to limit the gains, or the words' mean squares to limit the power.
    `deviations` are the standard deviations σ of the links' noise, which reaches the combiner as σ/g.
    """

    deviations: Floats
    costs: Floats
    total: float
    lowest: Floats
    highest: Floats

    @property
    def is_spent(self) -> bool:
        """Whether the lowest gains already use the whole budget, so that there is nothing to choose."""
        return bool(self.costs @ np.square(self.lowest) >= self.total * (1 - 1e-9))

    def gains(self, weights: Floats) -> Floats:
        """The gains that minimise the noise Σ α²σ²/g² for the weights α: g² ∝ |α|σ/√c, clipped to the limits.

        For α = c = 1 this is the classification paper's Theorem 1.
        """
        return self.scaled(np.sqrt(np.abs(weights) * self.deviations / np.sqrt(self.costs)))

    def scaled(self, shape: Floats) -> Floats:
        """The gains, level × `shape` clipped to their limits, at the level that spends the budget (water-filling)."""
        unclipped = shape * np.sqrt(self.total / (self.costs @ np.square(shape)))
        if (self.lowest <= unclipped).all() and (unclipped <= self.highest).all():
            return unclipped

        def gains_at(level: float) -> Floats:
            return np.minimum(np.maximum(level * shape, self.lowest), self.highest)

        def used(level: float) -> float:
            return float(self.costs @ np.square(gains_at(level)))

        # A breakpoint is a level at which some gain meets a limit. Find the last one that is within the budget.
        is_on = shape > 0
        leaves_lowest = self.lowest[is_on] / shape[is_on]
        meets_highest = self.highest[is_on] / shape[is_on]
        breakpoints = np.concatenate([[0], leaves_lowest, meets_highest])
        breakpoints = np.sort(breakpoints[breakpoints < np.inf])
        level = breakpoints[max(bisect_left(breakpoints, self.total, key=used) - 1, 0)]

        # From there to the next breakpoint, the budget used is linear in the square of the level.
        is_rising = is_on.copy()
        is_rising[is_on] = (leaves_lowest <= level) & (level < meets_highest)
        rate = self.costs[is_rising] @ np.square(shape[is_rising])
        if rate:
            level = np.sqrt(level**2 + max(self.total - used(level), 0) / rate)
        return gains_at(level)

    def of(self, nodes: np.ndarray) -> "Budget":
        """The budget that is left for these nodes when all others have their lowest gains."""
        others = self.costs * np.square(self.lowest)
        others[nodes] = 0
        total = self.total - float(others.sum())
        return Budget(self.deviations[nodes], self.costs[nodes], total, self.lowest[nodes], self.highest[nodes])

    def variance(self, sizes: Floats) -> tuple[float, Floats]:
        """The noise variance Σ α²σ²/g² at the best gains for weights of these sizes |α|, and its gradient by |α|.

        If no gain is at a limit, the variance is (Σ|α|σ√c)² / total.
        """
        sizes = np.maximum(sizes, 1e-14 * sizes.max() + 1e-100)  # the gradient at 0 exists only as a limit
        per_size = sizes * np.square(self.deviations / self.gains(sizes))
        return float(sizes @ per_size), 2 * per_size
