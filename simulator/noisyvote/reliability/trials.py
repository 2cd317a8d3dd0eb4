"""One point's trials, as samples of each metric."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from noisyvote.engine.tally import Score, Sum, Tally
from noisyvote.reliability import intervals
from noisyvote.reliability.intervals import Dependence, Estimate
from noisyvote.reliability.plan import Plan
from noisyvote.scenario.metrics import METRICS
from noisyvote_hw.arrays import Floats

_LEAST_SLICES = 8


class Trials:
    def __init__(self, plan: Plan, tallies: Iterable[Tally]) -> None:
        self.plan, self.tallies = plan, list(tallies)

    def __len__(self) -> int:
        return len(self.tallies)

    @property
    def headline(self) -> str:
        return "mse" if "mse" in self.tallies[0].scores[0].sums else "error"

    def scores(self, k: int) -> list[Score]:
        return [tally.scores[k] for tally in self.tallies]

    def sums(self, k: int, metric: str) -> list[Sum]:
        return [score.sums[metric] for score in self.scores(k)]

    def forecast(self, k: int, metric: str, scales: list[float] | None = None) -> float | None:
        """The closed form over the same trials and rows; None unless each trial has one."""
        values = [score.forecast.values.get(metric) for score in self.scores(k)]
        if None in values:
            return None
        weights = [tally.inferences for tally in self.tallies]
        return float(np.average(np.array(values, float) * (scales or 1), weights=weights))

    @cached_property
    def _rows(self) -> float:
        return float(np.mean([tally.rows for tally in self.tallies]))

    def dependence(self, k: int | None = None, by_row: bool = False) -> Dependence:
        """For combiner k's results, or for the hardware's."""
        plan = self.plan
        persistence = math.inf if plan.persistence is None else plan.persistence
        persistence = persistence if k is None else max(persistence, plan.combiners[k].persistence)
        return Dependence(persistence, plan.design_varies, self._rows if by_row and plan.design_varies else math.inf)

    def estimate(self, k: int, metric: str, sums: Sequence[Sum]) -> Estimate:
        """Of sums like those of this metric."""
        is_loss = metric not in ("unanswered", "detected")
        dependence = self.dependence(k if is_loss else None, by_row=is_loss)
        return (intervals.rate if METRICS[metric].is_rate else intervals.mean)(sums, dependence)

    def replicates(self, k: int, sums: Sequence[Sum], is_still: bool = False) -> Floats | None:
        """Independent repeats of a mean, in the same order for all sums: over trials, or else slices of the one.

        A still sum comes from a run in which nothing is random.
        """
        if len(sums) > 1:
            return np.array([one.mean for one in sums])
        if is_still:
            return np.array([sums[0].mean])
        looks, slices = self.dependence(k).looks(np.array([float(sums[0].n)])), sums[0].slices
        return np.array(slices) if looks >= len(slices) >= _LEAST_SLICES and not self.plan.design_varies else None

    def contrast(self, metric: str, terms: Sequence[tuple[int, float, Sequence[Sum], bool]]) -> Estimate:
        """A paired sum of means, each given as (combiner, sign, sums, is still).

        Without replicates the terms' own intervals are added, which is wider.
        """
        value = sum(sign * pooled(sums) for _, sign, sums, _ in terms)
        repeats = [self.replicates(k, sums, is_still) for k, _, sums, is_still in terms]
        if all(one is not None for one in repeats):
            paired = np.asarray(
                sum(sign * one for (_, sign, _, _), one in zip(terms, repeats, strict=True) if one is not None)
            )
            if len(paired) > 1:
                return intervals.of_replicates(value, paired)
            if not self.plan.design_varies:
                return Estimate(value, value, value)
        ends = np.array(
            [sorted(sign * end for end in self.estimate(k, metric, sums)[1:]) for k, sign, sums, _ in terms]
        )
        return Estimate(value, *ends.sum(axis=0).tolist())


def pooled(sums: Sequence[Sum]) -> float:
    return sum(one.total for one in sums) / sum(one.n for one in sums)
