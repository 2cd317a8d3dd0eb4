"""One point's trials, as samples of each metric."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote.engine.tally import Score, Sum, Tally
from noisyvote.reliability import intervals
from noisyvote.reliability.intervals import ENOUGH_TRIALS, Dependence, Estimate
from noisyvote.reliability.plan import Plan
from noisyvote.scenario.metrics import METRICS
from noisyvote_hw.arrays import Floats

_MEMORY = 0.2  # a guard's persistence is how far back it looks, which needs less spacing than a mean duration does
_NEGLIGIBLE = 1e-4  # a chance that a trial meets any upset at all


class Series(NamedTuple):
    """One combiner's sums in each trial."""

    k: int
    sums: Sequence[Sum]
    is_still: bool = False  # whether they come from a run in which nothing is random

    @property
    def mean(self) -> float:
        return sum(one.total for one in self.sums) / sum(one.n for one in self.sums)


class Lasting(NamedTuple):
    """What the hardware's lasting faults mean for an interval."""

    persistence: float
    unseen: float  # the most of the time that can lie in states of faults which the trials rarely or never met
    is_blind: bool  # whether such a fault never fired, though it well might have


class Trials:
    def __init__(self, plan: Plan, tallies: Iterable[Tally]) -> None:
        self.plan, self.tallies = plan, list(tallies)

    def __len__(self) -> int:
        return len(self.tallies)

    @property
    def headline(self) -> str:
        return "mse" if self.has(0, "mse") else "error"

    def has(self, k: int, metric: str) -> bool:
        return metric in self.tallies[0].scores[k].sums

    def scores(self, k: int) -> list[Score]:
        return [tally.scores[k] for tally in self.tallies]

    def series(self, k: int, metric: str) -> Series:
        return Series(k, [score.sums[metric] for score in self.scores(k)])

    def paired_run(self, k: int, name: str) -> Series:
        """The headline metric in one of the error budget's runs."""
        return Series(k, [score.budget[name] for score in self.scores(k)], name in ("exact", "sound"))

    def forecast(self, k: int, metric: str, scales: list[float] | None = None) -> float | None:
        """The closed form over the same trials and rows; None unless each trial has one."""
        values = [score.forecast.values.get(metric) for score in self.scores(k)]
        if None in values:
            return None
        return float(np.average(np.array(values, float) * (scales or 1), weights=self.inferences))

    @cached_property
    def inferences(self) -> Floats:
        return np.array([tally.inferences for tally in self.tallies], float)

    @cached_property
    def _rows(self) -> float:
        return float(np.mean([tally.rows for tally in self.tallies]))

    @cached_property
    def lasting(self) -> Lasting:
        """Upsets at a field rate would make every interval as wide as the trials are few. Their known chance of
        striking at all is allowed for instead."""
        persistence, unseen, is_blind = _span(self.plan.persistence), 0.0, False
        for name, source in self.plan.effects.items():
            if source.persistence == 0:
                continue
            hit = sum(tally.counts.get(f"{name}.injected", 0) > 0 for tally in self.tallies)
            if not hit and source.strikes_per_bit is not None:
                chance = source.strikes_per_bit * max(tally.design.memory_bits or 0 for tally in self.tallies)
                if chance < _NEGLIGIBLE:
                    unseen = max(unseen, chance)
                    continue
            persistence, is_blind = max(persistence, _span(source.persistence)), is_blind or not hit
            if hit < min(ENOUGH_TRIALS, len(self)):
                looks = Dependence(_span(source.persistence)).looks(self.inferences)
                unseen = max(unseen, intervals.clopper_pearson(0, looks).high)
        return Lasting(persistence, unseen, is_blind)

    def dependence(self, k: int | None = None, by_row: bool = False) -> Dependence:
        """For combiner k's results, or for the hardware's."""
        persistence = max(self.lasting.persistence, 0 if k is None else _MEMORY * self.plan.combiners[k].persistence)
        rows = self._rows if by_row and self.plan.design_varies else math.inf
        return Dependence(persistence, self.plan.design_varies, rows)

    def estimate(self, metric: str, series: Series) -> Estimate:
        """Of sums like those of this metric."""
        is_rate, is_loss = METRICS[metric].is_rate, metric not in ("unanswered", "detected")
        dependence = self.dependence(series.k if is_loss else None, by_row=is_loss)
        over = intervals.rate if is_rate else intervals.mean
        if series.is_still:
            is_fixed = not self.plan.design_varies
            return Estimate.exact(series.mean) if is_fixed else over(series.sums, dependence._replace(persistence=0))
        batches = self._batches(series, dependence) if dependence.persistence else None
        _, low, high = over(series.sums if batches is None else _as_sums(batches, series.sums[0]), dependence)
        value, low, high = series.mean, min(low, series.mean), max(high, series.mean)
        if is_rate:
            return Estimate(value, low, max(high, value + (1 - value) * self.lasting.unseen))
        return Estimate(value, low, math.inf if self.lasting.is_blind else high)

    def replicates(self, series: Series) -> Floats | None:
        """Independent repeats of a mean, in the same order for every series: trials, or else slices of the one."""
        if len(self) > 1:
            return np.array([one.mean for one in series.sums])
        if self.plan.design_varies:
            return None
        if series.is_still:
            return np.array([series.mean])
        slowest = max(range(len(self.plan.combiners)), key=lambda k: self.plan.combiners[k].persistence)
        return self._batches(series, self.dependence(slowest))

    def _batches(self, series: Series, dependence: Dependence) -> Floats | None:
        """The means of equal stretches of a lone trial, if enough of them outlast whatever persists."""
        if len(self) > 1 or self.plan.design_varies:
            return None
        (only,) = series.sums
        count = min(len(only.slices), int(dependence.looks(np.array([float(only.n)]))))
        if count < ENOUGH_TRIALS:
            return None
        each = len(only.slices) // count
        return np.reshape(only.slices[: count * each], (count, each)).mean(axis=1)

    def contrast(self, metric: str, *terms: tuple[float, Series]) -> Estimate:
        """A paired sum of means, each with its factor. Without replicates their own intervals are added."""
        value = sum(factor * series.mean for factor, series in terms)
        repeats = [factor * one for factor, series in terms if (one := self.replicates(series)) is not None]
        if len(repeats) == len(terms):
            paired = np.sum(np.broadcast_arrays(*repeats), axis=0)
            return intervals.of_replicates(value, paired) if len(paired) > 1 else Estimate.exact(value)
        ends = [sorted(factor * end for end in self.estimate(metric, series)[1:]) for factor, series in terms]
        return Estimate(value, *np.sum(ends, axis=0).tolist())


def _as_sums(means: Floats, whole: Sum) -> list[Sum]:
    """Stretches as if they were trials, scaled to the whole's mean, as they may leave its end out."""
    if not means.any():
        return [whole]
    n, shares = whole.n // len(means), means / means.mean()
    return [Sum(n=n, total=n * whole.mean * share, squares=whole.squares / len(means)) for share in shares]


def _span(persistence: float | None) -> float:
    return math.inf if persistence is None else persistence
