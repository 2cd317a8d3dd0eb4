"""The base of the effects' proposals: a defensive mixture of the true distribution and several biased ones.

An inference's weight is its true density divided by the whole mixture's, so a failure mode is found if any component
covers it. A pilot run shifts the mixture toward the components that find failures, but never empties one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints, kernel

TRUE_SHARE = 0.15  # the least share of the true distribution, which bounds each weight by its inverse
TARGETS = 4  # groups of combiners, for each of which a proposal may learn a component of its own
_MOST_FAILURES = 1500  # a component is fitted to at most this many of the pilot's inferences
_NEGLIGIBLE_LOG = -20.0  # a component is left out of a weight if its log density is this far below the largest
_SPREAD_SHARE = 0.25  # what stays spread evenly over the components, whatever the pilot finds


class Draw(NamedTuple):
    """A proposal's weights for one tile, and what the pilot learns from."""

    weights: Floats  # (inferences,)
    shares: Floats  # (inferences, components): the posterior of each component; empty outside the pilot
    details: tuple[np.ndarray, ...] = ()  # what was drawn, in the proposal's own terms


class Mixture:
    """The mixing proportions (`shares`) of a proposal's components. Component 0 is the true distribution."""

    rounds = 4  # how many rounds of the pilot the proposal needs to adapt

    def __init__(self, components: int) -> None:
        self.shares = self._defensive(np.full(components, 1 / components))

    @staticmethod
    def _defensive(learned: Floats) -> Floats:
        """Blend learned shares with fixed minimum shares for the true distribution and for every component."""
        shares = (1 - TRUE_SHARE - _SPREAD_SHARE) * learned + _SPREAD_SHARE / len(learned)
        shares[0] += TRUE_SHARE
        return shares

    def learn(self, draws: list[tuple[Draw, Floats]]) -> None:
        """Update the shares by one step of the cross-entropy method.

        Each of the pilot's draws comes with its `importance`, (TARGETS + 1, inferences): how much each inference
        contributed to the failures of each group of combiners, and in the last row to those that all combiners share.
        """
        found = np.sum([importance.sum(axis=0) @ draw.shares for draw, importance in draws], axis=0)
        if found.sum() > 0:
            self.shares = self._defensive(found / found.sum())

    def try_out(self, components: list[int]) -> None:
        """Move 40% of the biased components' share to these ones, whatever their record."""
        if not components:
            return
        moved = 0.4 * self.shares[1:].sum()
        self.shares[1:] *= 0.6
        self.shares[components] += moved / len(components)

    def choose(self, rng: np.random.Generator, count: int) -> Ints:
        """Choose a component at random for each of `count` draws."""
        return _choose(rng.random(count), np.cumsum(self.shares)[:-1])

    def weigh(self, logs: Floats, is_pilot: bool, *details: np.ndarray) -> Draw:
        """Compute the weights from `logs`, (components, inferences): log(component's density / true density)."""
        weights, shares = _weigh(np.ascontiguousarray(logs), self.shares, is_pilot)
        return Draw(weights, shares, details)


class Failures(NamedTuple):
    """The inferences of a pilot in which one target, a group of combiners, failed."""

    details: list[np.ndarray]  # their `Draw.details`, with the inferences along the last axis
    weights: Floats  # (inferences,), scaled to sum to the effective sample size


def pilot_failures(draws: list[tuple[Draw, Floats]]) -> Iterator[tuple[int, Failures]]:
    """Yield the index and the failures of each target that had any.

    The failures are thinned to at most `_MOST_FAILURES` by systematic resampling, in proportion to their importance.
    """
    details = [np.concatenate(parts, axis=-1) for parts in zip(*(draw.details for draw, _ in draws), strict=True)]
    for target, importance in enumerate(np.hstack([importance for _, importance in draws])):
        if importance.any():
            marks = (np.arange(_MOST_FAILURES) + 0.5) / _MOST_FAILURES * importance.sum()
            columns, counts = np.unique(np.searchsorted(np.cumsum(importance), marks), return_counts=True)
            weights = counts * counts.sum() / (counts @ counts)
            yield target, Failures([detail[..., columns] for detail in details], weights)


@kernel
def _choose(uniforms: Floats, edges: Floats) -> Ints:
    """For each uniform draw, the number of cumulative shares (`edges`) that it reaches."""
    components = np.zeros(len(uniforms), np.int64)
    for edge in edges:
        for i in range(len(uniforms)):
            components[i] += uniforms[i] >= edge
    return components


@kernel
def _weigh(logs: Floats, shares: Floats, is_pilot: bool) -> tuple[Floats, Floats]:
    """Each inference's weight, 1 / Σ share × exp(log), and in a pilot the posterior of each component."""
    count, width = logs.shape
    largest, totals, parts = np.zeros(width), np.zeros(width), np.zeros((width * is_pilot, count))
    for k in range(count):
        for i in range(width):
            largest[i] = max(largest[i], min(logs[k, i], 700.0))
    for k in range(count):
        for i in range(width):
            if logs[k, i] - largest[i] > _NEGLIGIBLE_LOG:
                part = shares[k] * np.exp(np.float32(min(logs[k, i] - largest[i], 0.0)))
                totals[i] += part
                if is_pilot:
                    parts[i, k] = part
    for i in range(len(parts)):
        for k in range(count):
            parts[i, k] /= totals[i]
    return np.exp(-largest) / totals, parts
