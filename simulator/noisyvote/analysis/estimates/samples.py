"""One point's trials, as samples of each metric."""

import math
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.states import State, States
from noisyvote.analysis.intervals import ENOUGH_TRIALS, Dependence, Estimate
from noisyvote.analysis.intervals.weighted import WeightedMean, weighted_mean
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.store.database import Store
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.trial import AT_DEEPEST_FADE, FROM_DEEP_FADES, CombinerResult, RowLosses, Sum, TrialResult
from noisyvote.wording import Message
from noisyvote_hw.base import Floats

# Scales a guard's persistence. That is the whole length of its memory, so it needs less spacing than a mean duration.
_GUARD_SCALE = 0.2
_STRUCK_SHARE = 0.01  # about the least share of importance sampling's draws that any one raised component keeps


class Series(NamedTuple):
    """One combiner's sums of one metric, with an entry for each trial."""

    k: int  # the combiner's index
    sums: Sequence[Sum]
    is_noiseless: bool = False  # whether they come from a run in which nothing is random

    @property
    def mean(self) -> float:
        return sum(trial.total for trial in self.sums) / sum(trial.n for trial in self.sums)

    def without_empty(self) -> "Series":
        """The series without the trials that counted nothing, as when a class was not among their rows."""
        return self._replace(sums=[trial for trial in self.sums if trial.n])


class TrialSamples:
    """The finished trials of one point, from which metrics are estimated. `k` is always a combiner's index."""

    def __init__(self, plan: PointPlan, trial_results: Iterable[TrialResult]) -> None:
        self.plan = plan
        self.trial_results = list(trial_results)
        self.allows_for_fades = True  # for those that are too deep for the trials to have met

    @classmethod
    def stored(cls, store: Store, plan: PointPlan) -> "TrialSamples":
        return cls(plan, store.results_for_analysis(plan))

    def __len__(self) -> int:
        return len(self.trial_results)

    def as_seen(self, ignored: Collection[str]) -> "TrialSamples":
        """The same trials, whose estimates allow for no state that was not met, and take no notice of the `ignored`."""
        seen = TrialSamples(self.plan, self.trial_results)
        seen.allows_for_fades = False
        seen.states = copy(self.states)
        seen.states.all = [state._replace(is_rare=False) for state in self.states.all if state.name not in ignored]
        return seen

    @property
    def headline(self) -> str:
        """The name of the metric by which combiners are ranked."""
        return "mse" if self.has(0, "mse") else "error"

    def has(self, k: int, metric: str) -> bool:
        """Whether the trials hold sums of this metric for combiner k."""
        return metric in self.trial_results[0].scores[k].sums

    def scores(self, k: int) -> list[CombinerResult]:
        """Combiner k's results in each trial."""
        return [result.scores[k] for result in self.trial_results]

    def series(self, k: int, metric: str) -> Series:
        """Combiner k's sums of this metric in each trial."""
        return Series(k, [score.sums[metric] for score in self.scores(k)])

    def share_of(self, k: int, metric: str) -> float:
        """The share of the inferences that this metric counts, which for the error on one class is that class's."""
        return float(sum(sums.n for sums in self.series(k, metric).sums) / self.inferences.sum())

    def row_losses(self, k: int, metric: str) -> RowLosses | None:
        """How a loss differs between the rows, over all trials; None if the trials did not record that."""
        found = [score.by_row[metric] for score in self.scores(k) if metric in score.by_row]
        if not found:
            return None
        rows = [losses.rows for losses in found]
        mean, square = np.average([(losses.mean, losses.mean_square) for losses in found], axis=0, weights=rows)
        return RowLosses(rows=sum(rows), mean=mean, mean_square=square, largest=max(losses.largest for losses in found))

    def paired_run(self, k: int, name: str) -> Series:
        """Combiner k's headline metric in one of the paired runs that make up the error budget."""
        return Series(k, [score.budget[name] for score in self.scores(k)], name in ("exact", "sound"))

    def forecast(self, k: int, metric: str, scales: list[float] | None = None) -> float | None:
        """The closed form, averaged over the trials with each times its scale; None unless all have one."""
        values = [score.forecast.values.get(metric) for score in self.scores(k)]
        if None in values:
            return None
        return float(np.average(np.array(values, float) * (scales or 1), weights=self.inferences))

    def rounding(self, k: int) -> float:
        """The share by which the rounding of combiner k, if it is in fixed point, may move its closed forms."""
        return max(score.forecast.rounding for score in self.scores(k))

    @cached_property
    def inferences(self) -> Floats:
        """The number of inferences in each trial."""
        return np.array([result.inferences for result in self.trial_results], float)

    @cached_property
    def rows(self) -> float:
        """The evaluation rows of a trial, on average."""
        return float(np.mean([result.rows for result in self.trial_results]))

    @cached_property
    def target_variance(self) -> float:
        return float(np.mean([result.target_variance for result in self.trial_results]))

    @cached_property
    def states(self) -> States:
        return States(self.plan, self.trial_results)

    @cached_property
    def persistence(self) -> float:
        """The longest correlation time of the hardware, in inferences."""
        return self.states.persistence

    def unbounded(self, k: int) -> Message | None:
        """Why combiner k's MSE has no upper limit; None if it has one."""
        return next((score.forecast.unbounded for score in self.scores(k) if score.forecast.unbounded), None)

    def harm(self, k: int, metric: str, state: State) -> float:
        """The most that a metric can be, on average over the rows, while the hardware is in this state.

        Where the state's reach or the combiner's sensitivity is unknown, the worst inference seen stands in for it.
        """
        if METRICS[metric].is_rate:
            return 1 if state.persistence > 0 else 0  # the interval of a rate already allows for independent events
        scores = self.scores(k)
        spread = max(result.word_spread for result in self.trial_results)
        sensitivities = [score.sensitivity for score in scores if score.sensitivity is not None]
        moved = max(sensitivities, default=0) * (spread + (state.reach or 0) + self.states.steady_reach)
        error = max(math.sqrt(self.paired_run(k, "sound").mean) + moved, math.sqrt(self.target_variance))
        if state.reach is None or not sensitivities:
            error = max([error, *(score.worst.size for score in scores if score.worst)])
        if metric == "mae":
            return error
        return error**2 / self.target_variance if metric == "nmse" else error**2

    def allow_for(self, states: Iterable[State], k: int, metric: str, estimate: Estimate) -> Estimate:
        """Raise the upper limit by the harm that these states may do in the share of the time that was not seen."""
        high = estimate.high
        if harms := [(state, state.unseen * self.harm(k, metric, state)) for state in states]:
            # The share of a state that never fired is its true probability, and is added in full.
            # That of any other is a confidence limit, and combines with the interval's own margin.
            certain = sum(harm for state, harm in harms if state.never_fired)
            possible = sum(harm for state, harm in harms if not state.never_fired)
            high = estimate.widened(0, possible).high + certain
        return estimate._replace(high=min(high, 1) if METRICS[metric].is_rate else high)

    def from_unmet_fades(self, k: int, metric: str, more_trials: float = 1) -> float:
        """The most that fades too deep for so many times the trials to meet can add to a squared error."""
        if metric not in ("mse", "nmse", "mse_noise") or not self.allows_for_fades:
            return 0
        unseen = max((state.unseen_after(more_trials) for state in self.states.all if state.reach is None), default=0)
        each = (score.forecast.bounds for score in self.scores(k))
        added = np.mean([min(unseen * own.get(AT_DEEPEST_FADE, 0), own.get(FROM_DEEP_FADES, 0)) for own in each])
        return float(added / self.target_variance if added and metric == "nmse" else added)

    def dependence(self, k: int | None = None, by_row: bool = False) -> Dependence:
        """The dependence between inferences in combiner k's results, or in the hardware's if k is None.

        `by_row` says that the metric depends on the input row.
        """
        memory = 0 if k is None else _GUARD_SCALE * self.plan.combiners[k].persistence
        rows = self.rows if by_row and self.plan.design_varies else math.inf
        return Dependence(max(self.persistence, memory), self.plan.design_varies, rows)

    def estimate(self, metric: str, series: Series) -> Estimate:
        """Estimate the mean of a series, with the kind of interval that suits this metric."""
        is_loss = metric not in ("unanswered", "detected")  # those two depend on the hardware alone
        by_row = is_loss or (metric == "unanswered" and self.plan.rows.has_ranges)  # unless rows are refused
        dependence = self.dependence(series.k if is_loss else None, by_row)
        interval_of = intervals.rate if METRICS[metric].is_rate else intervals.mean
        if series.is_noiseless:
            if not self.plan.design_varies:
                return Estimate.exact(series.mean)
            return interval_of(series.sums, dependence._replace(persistence=0))
        if weighted := self.weighted(series):
            return self._from_weights(metric, series, weighted)

        has_batches = dependence.persistence and not self.plan.design_varies
        batches = self._batch_means(series, dependence) if has_batches else None
        sums = series.sums if batches is None else _as_sums(batches, series.sums[0])
        interval = interval_of(sums, dependence)
        value = series.mean
        low, high = min(interval.low, value), max(interval.high, value)
        if metric in ("mse", "nmse") and self.unbounded(series.k):
            high = math.inf
        high += self.from_unmet_fades(series.k, metric)
        return self.allow_for(self.states.rare, series.k, metric, Estimate(value, low, high))

    def weighted(self, series: Series) -> WeightedMean | None:
        """The series' mean with its diagnostics, if it comes from importance sampling."""
        if series.sums[0].terms is None:
            return None
        even_share = self.trial_results[0].scores[series.k].even_share
        row_draws = math.inf if even_share is None else even_share * self.inferences.sum() / self.rows
        return weighted_mean(series.sums, self.plan.design_varies, self.persistence > 0, row_draws)

    @cached_property
    def _largest_weight(self) -> float:
        return max(result.largest_weight for result in self.trial_results)

    def missed(self, metric: str, series: Series) -> float:
        """How much of a series' mean importance sampling may have missed; 0 unless it is doubtful.

        That is at most the limit of plain sampling, as the true distribution is part of every proposal.
        """
        weighted = None if series.is_noiseless else self.weighted(series)
        if not (weighted and weighted.doubt):
            return 0
        if metric == "unanswered" and self.forecast(series.k, metric) == 0:
            return 0
        is_rate = METRICS[metric].is_rate
        inferences_per_case = self.inferences.sum() / sum(trial.n for trial in series.sums) if is_rate else 1
        tail = intervals.clopper_pearson(0, weighted.terms).high
        unseen = min(self._largest_weight * tail * inferences_per_case, self.states.strike_chance())
        state = State("", persistence=0, chance=1, unmet=unseen, reach=self.states.reach)
        return float(min(unseen if is_rate else unseen * self.harm(series.k, metric, state), weighted.allowance))

    def _from_weights(self, metric: str, series: Series, weighted: WeightedMean) -> Estimate:
        """The estimate under importance sampling, with an upper limit that allows for what it may have missed."""
        estimate = weighted.estimate
        if metric == "silent" and self.headline == "mse" and self.states.has_link_noise:
            # A regressor's noise is drawn as it is, so a fault that passes the tolerance only in its tail goes unseen.
            tail = intervals.clopper_pearson(0, weighted.terms).high
            unseen = min(
                tail * self._largest_weight, self.states.strike_chance("faults.") * min(tail / _STRUCK_SHARE, 1)
            )
            estimate = estimate._replace(high=estimate.high + unseen)
        estimate = estimate.extended(self.missed(metric, series))
        if metric in ("mse", "nmse") and self.unbounded(series.k):
            estimate = estimate._replace(high=math.inf)
        highest = 1 if METRICS[metric].is_rate else math.inf
        return self.allow_for(self.states.rare, series.k, metric, estimate.clipped(0, highest))

    def replicates(self, series: Series) -> Floats | None:
        """Independent replicates of a series' mean, in the same order for every series.

        They are the trials' means, or the batch means of a single trial. None if neither is available.
        """
        if len(self) > 1:
            return np.array([trial.mean for trial in series.sums if trial.n])
        if self.plan.design_varies and not self.plan.is_weighted:  # a weighted trial's intervals are for its own rows
            return None
        return self._over_time(series)

    def _over_time(self, series: Series) -> Floats | None:
        """The replicates of a single trial's mean, given its rows and its design."""
        if series.is_noiseless:
            return np.array([series.mean])
        slowest = max(range(len(self.plan.combiners)), key=lambda k: self.plan.combiners[k].persistence)
        return self._batch_means(series, self.dependence(slowest))

    def _batch_means(self, series: Series, dependence: Dependence) -> Floats | None:
        """The means of equal stretches of a single trial; None if too few stretches would be independent."""
        if len(self) > 1:
            return None
        (only,) = series.sums
        count = min(len(only.slices), int(dependence.effective_samples(np.array([float(only.n)]))))
        if count < ENOUGH_TRIALS:
            return None
        each = len(only.slices) // count
        return np.reshape(only.slices[: count * each], (count, each)).mean(axis=1)

    def contrast(self, metric: str, *terms: tuple[float, Series]) -> Estimate:
        """Estimate a linear combination of paired means, given as (factor, series) terms.

        Without replicates they are paired over groups of rows, and failing that their own intervals are added.
        Pairing does not cancel what a doubtful term missed.
        """
        value = sum(factor * series.mean for factor, series in terms)
        repeats = [factor * means for factor, series in terms if (means := self.replicates(series)) is not None]
        if len(repeats) == len(terms):
            paired = np.sum(np.broadcast_arrays(*repeats), axis=0)
            seen = intervals.of_replicates(value, paired) if len(paired) > 1 else Estimate.exact(value)
            return seen.extended(sum(abs(factor) * self.missed(metric, series) for factor, series in terms))
        if over_rows := self._paired_over_rows(value, terms):
            return over_rows
        ends = [sorted(factor * end for end in self.estimate(metric, series)[1:]) for factor, series in terms]
        return Estimate(value, *np.sum(ends, axis=0).tolist())

    def _paired_over_rows(self, value: float, terms: Sequence[tuple[float, Series]]) -> Estimate | None:
        """A single trial's contrast from its groups of rows, whose spread also holds that of independent draws.

        A state that lasts acts on all rows alike, so then the spread over time is added. None if either is unknown.
        """
        if any(len(series.sums[0].row_groups) < ENOUGH_TRIALS for _, series in terms):
            return None
        by_group = np.sum([factor * np.array(series.sums[0].row_groups) for factor, series in terms], axis=0)
        estimate = intervals.of_replicates(value, by_group)
        if all(series.is_noiseless or not self.dependence(series.k).persistence for _, series in terms):
            return estimate
        repeats = [factor * means for factor, series in terms if (means := self._over_time(series)) is not None]
        if len(repeats) < len(terms):
            return None
        margin = intervals.of_replicates(0, np.sum(np.broadcast_arrays(*repeats), axis=0)).high
        return estimate.widened(margin, margin)


def _as_sums(means: Floats, whole: Sum) -> list[Sum]:
    """Turn batch means into sums like those of trials, rescaled to the whole trial's mean as they may omit its end."""
    if not means.any():
        return [whole]
    n = whole.n // len(means)
    shares = means / means.mean()
    return [Sum(n=n, total=n * whole.mean * share, squares=whole.squares / len(means)) for share in shares]
