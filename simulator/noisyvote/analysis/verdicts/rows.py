"""How far a figure that was measured on some rows can be from that for new rows from the same source."""

import math

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.metrics import class_metrics
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.intervals import Estimate
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.store.records.trial import RowLosses


def effective_rows(trials: TrialSamples) -> float:
    """The independent rows that the trials amount to.

    Splits of one table overlap, so T trials with n test rows each have the variance of 1 / (1/(Tn) + 1/training rows)
    rows (Nadeau and Bengio, 2003), and never of more rows than the table has. Rows of one subject count as one.
    """
    plan = trials.plan
    rows = trials.rows
    if plan.training_rows is None:
        return rows * len(trials)
    over_splits = 1 / (1 / (rows * len(trials)) + 1 / plan.training_rows) if plan.training_rows else 0
    return max(max(rows, over_splits) * plan.subjects_per_row, 1)


def row_interval(trials: TrialSamples, k: int, metric: str, value: float, rows: float, ceiling: float = 1) -> Estimate:
    """The interval for new rows, if a metric is exactly `value` on this many. No row's rate exceeds `ceiling`."""
    names = class_metrics(trials)
    if metric == "balanced_error":
        each = [trials.series(k, name).mean for name in names]
        parts = [row_interval(trials, k, name, mean, rows) for name, mean in zip(names, each, strict=True)]
        margins = [(part.value - part.low, part.high - part.value) for part in parts]
        below, above = np.linalg.norm(margins, axis=0) / len(parts)
        return Estimate(value, value - below, value + above)
    seen = _row_losses(trials, k, metric)
    if metric in names:
        inferences_of_class = sum(sums.n for sums in trials.series(k, metric).sums)
        rows = rows * inferences_of_class / trials.inferences.sum()
        metric = "error"
    if not METRICS[metric].is_rate:
        ceiling = _largest_loss(trials, k, metric, seen, value, rows)
    typical = seen.mean_square / seen.mean if seen and seen.mean else ceiling
    found = intervals.bounded_mean(value, value * typical, rows, ceiling)
    return found._replace(high=found.high + _optimism(trials, k, metric, value, rows, ceiling))


def _row_losses(trials: TrialSamples, k: int, metric: str) -> RowLosses | None:
    """How a loss differs between the rows, over all trials; None if the trials did not record that."""
    if not (found := [score.by_row[metric] for score in trials.scores(k) if metric in score.by_row]):
        return None
    rows = [losses.rows for losses in found]
    mean, square = np.average([(losses.mean, losses.mean_square) for losses in found], axis=0, weights=rows)
    return RowLosses(rows=sum(rows), mean=mean, mean_square=square, largest=max(losses.largest for losses in found))


def _largest_loss(
    trials: TrialSamples, k: int, metric: str, seen: RowLosses | None, value: float, rows: float
) -> float:
    """What a row that was not seen is assumed to cost at most, as an error has no ceiling of its own.

    It is a multiple of the worst row seen, the larger the fewer the rows, and at least the cost of predicting the mean.
    """
    power = 1 if metric == "mae" else 2
    worst_error = max(score.worst.size if score.worst else 0 for score in trials.scores(k))
    worst = seen.largest if seen else worst_error**power
    return max(max(worst, value) * (1.5 + 30 / rows), trials.target_variance ** (power / 2))


def _optimism(trials: TrialSamples, k: int, metric: str, value: float, rows: float, ceiling: float) -> float:
    """By how much weights that were fitted to the evaluation rows lower a metric on those rows.

    For errors it is Akaike's final prediction error. For rates, each weight is taken to have saved one row.
    """
    if not (trials.plan.on_training_rows and trials.plan.combiners[k].is_fitted):
        return 0
    weights = trials.plan.nodes + 1
    if trials.plan.training_rows is None:  # each trial fits its own weights, to rows of its own
        weights *= len(trials)
    if METRICS[metric].is_rate:
        return ceiling * weights / rows
    return value * 2 * weights / (rows - weights) if rows > weights else math.inf
