"""Which figures differ between two runs by more than chance.

`noisyvote compare` matches designs by their swept values, and combiners and recorded devices by their labels. Each
figure is tested by its two intervals. With five trials or more it is also tested trial by trial, by a paired t-test, in
which the split and the noise of one seed cancel. Two exposures' cross-sections get the exact test of two Poisson
counts. The level allows for the number of figures, so two runs of one design show any as moved at most 5% of the time.
A change that is not resolved may still be real.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.failure_rates.beam import poisson_rate
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import ENOUGH_TRIALS, TAIL, Estimate, Z

FALSE_ALARM = 0.05  # the most often that two runs of one design show any figure as moved
_ROUNDING = 1e-6  # a smaller relative difference is float32's


class Run(NamedTuple):
    """One design's findings in one of the two runs, and the trials behind them."""

    finding: Finding
    trials: TrialSamples


class Change(NamedTuple):
    """One figure in both runs, and the chance of so large a difference if nothing had changed."""

    combiner: str
    metric: str
    before: Estimate
    after: Estimate
    p_value: float

    def has_moved(self, figures: int) -> bool:
        """Whether the difference is more than chance, allowing for the number of figures compared (Bonferroni)."""
        return self.p_value < FALSE_ALARM / figures


def changes(before: Run, after: Run) -> Iterator[Change]:
    """Test each figure that both runs measured: by their intervals, and trial by trial where that is possible."""
    for label, metric in before.finding.figures:
        first, second = before.finding.estimate(label, metric), after.finding.estimate(label, metric)
        if not (first and second) or metric == "trivial_error":  # it describes the splits, and has no interval
            continue
        if math.isclose(first.value, second.value, rel_tol=_ROUNDING):
            p_value = 1.0
        else:
            by_trial = _paired(_means(before, label, metric), _means(after, label, metric))
            freedom = min(_freedom(before.finding), _freedom(after.finding))
            by_intervals = _unpaired(first, second, freedom)
            p_value = by_intervals if by_trial is None else 2 * min(by_intervals, by_trial)
        yield Change(label, metric, first, second, p_value)


def device_changes(before: Finding, after: Finding) -> Iterator[Change]:
    """Test each rate of each device that both runs recorded. The device's label takes the combiner's place."""
    later = {found.label: found.rates() for found in after.measurements}
    for found in before.measurements:
        for quantity, first in found.rates().items():
            if second := later.get(found.label, {}).get(quantity):
                is_share = quantity.startswith("share_")
                p_value = _unpaired(first[1], second[1], math.inf) if is_share else _of_counts(first, second)
                yield Change(found.label, quantity, first[1], second[1], p_value)


def _of_counts(first: tuple[int, Estimate], second: tuple[int, Estimate]) -> float:
    """The exact test of two Poisson rates: if they are equal, the counts divide binomially as the exposures do.

    >>> round(_of_counts((0, poisson_rate(0, 3)), (4, poisson_rate(4, 1))), 5)  # 2 (1/4)^4
    0.00781
    """
    one, other = (poisson_rate(count, 1).high / rate.high for count, rate in (first, second))
    total = first[0] + second[0]
    tails = (
        scipy.special.bdtr(first[0], total, one / (one + other)),
        scipy.special.bdtr(second[0], total, other / (one + other)),
    )
    return min(2 * float(min(tails)), 1)


def _freedom(finding: Finding) -> float:
    """The degrees of freedom of an interval: few where it rests on the spread between trials."""
    is_over_trials = finding.trials > 1 and (finding.persists or finding.plan.design_varies)
    return finding.trials - 1 if is_over_trials else math.inf


def _unpaired(first: Estimate, second: Estimate, freedom: float) -> float:
    """The two-sided p-value of a difference, from those margins of the two 95% intervals that face each other."""
    lower, upper = sorted((first, second))
    gap = upper.value - lower.value
    margin = math.hypot(lower.high - lower.value, upper.value - upper.low)
    if margin == 0:
        return 0
    if not math.isfinite(margin):
        return 1
    if math.isinf(freedom):
        return float(2 * scipy.special.ndtr(-Z * gap / margin))
    return float(2 * scipy.special.stdtr(freedom, scipy.special.stdtrit(freedom, TAIL) * gap / margin))


def _means(run: Run, label: str, metric: str) -> list[float]:
    """Each trial's mean of a metric; none where that is not a plain sum over the inferences."""
    plan = run.finding.plan
    if not (run.trials and label) or plan.is_weighted:
        return []
    k = plan.labels.index(label)
    if not run.trials.has(k, metric):
        return []
    return [sums.total / sums.n if sums.n else math.nan for sums in run.trials.series(k, metric).sums]


def _paired(first: Sequence[float], second: Sequence[float]) -> float | None:
    """The p-value of a paired t-test over the trials; None if too few of them differ.

    Under the same seed, the trials of the same number share their split and their draws, which then cancel.
    """
    differences = np.array([after - before for before, after in zip(first, second, strict=False)])
    differences = differences[np.isfinite(differences)]
    if np.count_nonzero(differences) < ENOUGH_TRIALS:
        return None
    if np.ptp(differences) == 0:  # counts can tie by chance, so only the signs are evidence
        return 2 * 0.5 ** len(differences)
    error = differences.std(ddof=1) / math.sqrt(len(differences))
    return float(2 * scipy.special.stdtr(len(differences) - 1, -abs(differences.mean()) / error))
