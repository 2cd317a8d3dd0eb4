"""How far a figure that was measured on some rows can be from that for new rows from the same source."""

import math

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.metrics import class_metrics
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.verdicts.reach import Loss
from noisyvote.results.trial import RowLosses
from noisyvote.scenario.schema.metrics import METRICS

_GAUSSIAN_KURTOSIS = 3


def effective_rows(trials: TrialSamples, more_trials: float = 1) -> float:
    """The independent rows that the trials amount to, or that `more_trials` times as many would.

    Splits of one table overlap, so T trials with n test rows each have the variance of 1 / (1/(Tn) + 1/training rows)
    rows (Nadeau and Bengio, 2003), and never of more rows than the table has. Rows of one subject count as one.
    """
    plan = trials.plan
    rows = trials.rows
    tested = rows * len(trials) * more_trials
    if plan.training_rows is None:
        return tested
    over_splits = 1 / (1 / tested + 1 / plan.training_rows) if plan.training_rows else 0
    return max(max(rows, over_splits) * plan.subjects_per_row, 1)


def row_margins(loss: Loss, value: float, rows: float, ceiling: float | None = None) -> tuple[float, float]:
    """How far below and above its value on this many rows a loss may lie for new rows.

    The normalised MSE and the parts of the MSE take the margins of the MSE itself. By default a rate's `ceiling` is
    the most that it can be on one row.
    """
    trials, metric, unit = loss.trials, loss.metric, 1.0
    if METRICS[metric].percentile or not METRICS[metric].per_combiner:
        return 0, 0
    if metric == "nmse":
        metric, unit = "mse", trials.target_variance
        value *= unit
    elif metric in ("mse_noise", "mse_generalisation"):
        metric = "mse"
        value = max(value, trials.series(loss.k, "mse").mean)
    _, low, high = _interval(trials, loss.k, metric, value, rows, loss.row_ceiling if ceiling is None else ceiling)
    return (value - low) / unit, (high - value) / unit


def _interval(trials: TrialSamples, k: int, metric: str, value: float, rows: float, ceiling: float = 1) -> Estimate:
    """The interval for new rows, if a metric is exactly `value` on this many. No row's rate exceeds `ceiling`."""
    names = class_metrics(trials)
    if metric == "balanced_error":
        each = [trials.series(k, name).mean for name in names]
        parts = [_interval(trials, k, name, mean, rows) for name, mean in zip(names, each, strict=True)]
        margins = [(part.value - part.low, part.high - part.value) for part in parts]
        below, above = np.linalg.norm(margins, axis=0) / len(parts)
        return Estimate(value, value - below, value + above)
    seen = _row_losses(trials, k, metric)
    if metric in names:
        rows *= trials.share_of(k, metric)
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

    It is a multiple of the worst row seen, the larger the fewer the rows and the heavier the tail of the model's own
    errors. It is at least the cost of predicting the mean, and that of a word that wraps around.
    """
    power = 1 if metric == "mae" else 2
    worst_error = max(score.worst.size if score.worst else 0 for score in trials.scores(k))
    worst = seen.largest if seen else worst_error**power
    multiple = 1.5 + 30 / rows
    candidates = [max(worst, value) * multiple, trials.target_variance ** (power / 2)]

    noiseless = [sums for sums in trials.paired_run(k, "sound").sums if sums.total]
    if metric == "mse" and noiseless:
        kurtosis = np.mean([sums.squares * sums.n / sums.total**2 for sums in noiseless])
        worst_noiseless = min(worst, max(sums.squares / sums.n * trials.rows for sums in noiseless) ** 0.5)
        candidates.append(worst_noiseless * multiple * float(kurtosis) / _GAUSSIAN_KURTOSIS)
    if spans := [result.word_span or 0 for result in trials.trial_results if result.can_wrap]:
        sensitivity = max(score.sensitivity or trials.plan.nodes for score in trials.scores(k))
        candidates.append((sensitivity * max(spans)) ** power)
    return max(candidates)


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
