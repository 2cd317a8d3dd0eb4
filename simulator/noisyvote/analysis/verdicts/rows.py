"""How far a figure that was measured on some rows can be from that for new rows from the same source.

Each row's mean loss is one observation. The interval is Gaffke's, which allows for one more row at the worst possible
loss, the *ceiling*. A beta distribution with the same two moments stands in for its exact one. It equals
Clopper-Pearson where each row is right or wrong.

| Matter | Treatment |
|---|---|
| Many splits of one table | T trials of n test rows count as 1 / (1/(Tn) + 1/training rows) rows, and at least n
  (Nadeau and Bengio) |
| One frozen design | Its n evaluation rows count once, however many trials replay them |
| Rows that belong together | Units of sizes n count as (Σn)² / Σn², also within a class |
| Rows that were dropped for a gap, unasked | They count as unanswered, at the upper limit of their share |
| Test rows that repeat a training row | A share s of them raises the figure by s / (1 - s). Above a half there is no
  pass |
| Walks that queue | A long walk delays the rows after it. At a load ρ with a deviation σ between rows, and r at the
  longest possible walk, (r - ρ) / (1 - ρ) + σ² / (1 - ρ)² further rows count as one with it |
| The ceiling of the energy | That of the longest possible walks |
| The ceiling of a rate | 1. For `silent` and `detected` it is the chance that a fault strikes at all |
| The ceiling of an error | The worst row's times 1.5 + 30/rows, times a power of kurtosis/3 that rises from 1 at 300
  rows to 3 at 100. It is at least that of predicting the mean, and of a word that wraps around |
| A model that is evaluated on its training rows, or whose thresholds line up with the evaluation rows | There is no
  pass for new rows |
| Weights that are fitted to the evaluation rows | Akaike's final prediction error, or for a rate one more wrong row for
  each weight |
"""

import math

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.metrics import class_metrics
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.verdicts.entries import DROPPED_ROWS, LEARNT_ROWS, ROWS, Entry, UncertaintyBudget
from noisyvote.analysis.verdicts.reach import Loss
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.store.records.trial import LOAD, RowLosses
from noisyvote.wording import Message

_GAUSSIAN_KURTOSIS = 3
_ROWS_THAT_SHOW_A_TAIL = 300


def effective_rows(loss: Loss, more_trials: float = 1) -> float:
    """The independent rows that the trials amount to, or that `more_trials` times as many would.

    Splits of one table overlap, so T trials with n test rows each have the variance of 1 / (1/(Tn) + 1/training rows)
    rows (Nadeau and Bengio, 2003), and never of more rows than the table has. Rows that belong together count as
    fewer, and those that repeat a training row not at all. For the error on one class, the whole table is counted as
    that class's rows are.
    """
    trials, plan = loss.trials, loss.trials.plan
    rows = trials.rows
    tested = rows * len(trials) * more_trials
    if plan.training_rows is None:
        return max(tested / rows_per_queue(loss), 1)
    over_splits = 1 / (1 / tested + 1 / plan.training_rows) if plan.training_rows else 0
    per_row = min(_by_class(loss, plan.subjects_per_row, plan.rows.subjects_per_row))
    return max(max(rows, over_splits) * per_row * (1 - _learnt_share(loss)) / rows_per_queue(loss), 1)


def rows_per_queue(loss: Loss) -> float:
    """How many rows count as one, because the lengths of their walks add up in a queue.

    Replaying the rows never shows a load above their own mean. The nearer that is to 1, the more rows it takes to know
    the queue: one long walk holds up many rows, and a small error in the load changes the wait by much.
    """
    load = loss.trials.row_losses(loss.k, LOAD)
    if load is None or load.mean >= 1 or not (loss.is_latency or loss.depends_on_queues):
        return 1
    spare = 1 - load.mean
    return 1 + (load.largest - load.mean) / spare + max(load.mean_square - load.mean**2, 0) / spare**2


def _by_class(loss: Loss, overall: float, by_class: dict[str, float]) -> list[float]:
    """A value for each class that the loss is the error on, or else the one for all rows."""
    names = class_metrics(loss.trials)
    counted = names if loss.metric == "balanced_error" else [name for name in names if name == loss.metric]
    return [by_class.get(name, overall) for name in counted] or [overall]


def _learnt_share(loss: Loss) -> float:
    """The share of the test rows on which the loss may be too low, as they repeat a training row."""
    rows = loss.trials.plan.rows
    if not (loss.is_lower_on_learnt_rows and loss.row_ceiling):
        return 0
    return max(_by_class(loss, rows.learnt_share, rows.learnt_shares))


def with_other_rows(budget: UncertaintyBudget, loss: Loss) -> UncertaintyBudget:
    """The budget with entries for the ways in which new rows differ from the evaluation rows, and its assumptions."""
    assumptions = loss.trials.plan.rows.assumptions
    entries = [
        entry._replace(basis=Message.of("basis.assuming", basis=entry.basis, assumptions=assumptions))
        if entry.source == ROWS and assumptions and math.isfinite(entry.above)
        else entry
        for entry in budget.entries
    ]
    entries += filter(None, (_learnt_rows(loss, budget), _dropped_rows(loss, budget.value)))
    return budget._replace(entries=tuple(entries))


def _learnt_rows(loss: Loss, budget: UncertaintyBudget) -> Entry | None:
    """At worst the rows that repeat a training row have no loss, and all that was measured belongs to the others."""
    share = _learnt_share(loss)
    if not share or loss.trials.plan.evaluates_on_learnt_rows:
        return None
    is_bounded = share < 1 and not METRICS[loss.metric].percentile
    margin = budget.value * share / (1 - share) if is_bounded else math.inf
    return Entry(
        LEARNT_ROWS, Message.of("basis.learnt_rows", share=share), margin, remedy=Message.of("remedy.new_rows")
    )


def _dropped_rows(loss: Loss, value: float) -> Entry | None:
    """The design answers no row that lacks a feature. That is an error, or costs as much as predicting the mean."""
    trials, rows = loss.trials, loss.trials.plan.rows
    share = float(np.mean(_by_class(loss, rows.dropped_share, rows.dropped_shares)))
    is_of_targets = METRICS[loss.metric].needs in ("classification", "regression")
    if not share or not (is_of_targets or loss.metric == "unanswered") or loss.metric in ("mismatch", "mse_noise"):
        return None
    mse = max(rows.dropped_mse, trials.target_variance)
    if loss.is_rate:
        cost = 1.0
    elif METRICS[loss.metric].percentile:
        cost = math.inf
    elif loss.metric == "nmse":
        cost = mse / trials.target_variance
    else:
        cost = math.sqrt(mse) if loss.metric == "mae" else mse
    size = (trials.rows + (trials.plan.training_rows or 0)) / (1 - rows.dropped_share) * trials.plan.subjects_per_row
    if loss.metric in class_metrics(trials):
        size *= trials.share_of(loss.k, loss.metric)
    margin = intervals.clopper_pearson(share, max(size, 1)).high * max(cost - value, 0)
    return Entry(DROPPED_ROWS, Message.of("basis.dropped_rows", share=share), margin, remedy=Message.of("remedy.gaps"))


def row_margins(loss: Loss, value: float, rows: float, ceiling: float | None = None) -> tuple[float, float]:
    """How far below and above its value on this many rows a loss may lie for new rows.

    The normalised MSE and the parts of the MSE take the margins of the MSE itself. By default a rate's `ceiling` is
    the most that it can be on one row.
    """
    trials, metric, unit = loss.trials, loss.metric, 1.0
    if METRICS[metric].percentile:
        return 0, 0
    if metric == "energy_j" and (seen := trials.row_losses(loss.k, metric)):
        mean, low, high = intervals.bounded_mean(seen.mean, seen.mean_square, rows, seen.largest)
        return mean - low, high - mean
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
    seen = trials.row_losses(k, metric)
    if metric in names:
        rows *= trials.share_of(k, metric)
        metric = "error"
    if not METRICS[metric].is_rate:
        ceiling = _largest_loss(trials, k, metric, seen, value, rows)
    typical = seen.mean_square / seen.mean if seen and seen.mean else ceiling
    found = intervals.bounded_mean(value, value * typical, rows, ceiling)
    return found._replace(high=found.high + _optimism(trials, k, metric, value, rows, ceiling))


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
    candidates = [max(worst, value) * unseen_multiple(rows), trials.target_variance ** (power / 2)]

    noiseless = [sums for sums in trials.paired_run(k, "sound").sums if sums.total]
    if metric == "mse" and noiseless:
        kurtosis = np.mean([sums.squares * sums.n / sums.total**2 for sums in noiseless])
        worst_noiseless = min(worst, max(sums.squares / sums.n * trials.rows for sums in noiseless) ** 0.5)
        candidates.append(worst_noiseless * unseen_multiple(rows, float(kurtosis)))
    if spans := [result.word_span or 0 for result in trials.trial_results if result.can_wrap]:
        sensitivity = max(score.sensitivity or trials.plan.nodes for score in trials.scores(k))
        candidates.append((sensitivity * max(spans)) ** power)
    return max(candidates)


def unseen_multiple(rows: float, kurtosis: float = _GAUSSIAN_KURTOSIS) -> float:
    """How many times the worst of so many rows a new one may cost, if the errors have this kurtosis.

    A small sample shows little of a heavy tail, so what it does show counts for more.
    """
    heaviness = max(kurtosis / _GAUSSIAN_KURTOSIS, 1)
    return (1.5 + 30 / rows) * heaviness ** min(max(_ROWS_THAT_SHOW_A_TAIL / rows, 1), 3)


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
