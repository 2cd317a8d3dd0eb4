"""Paired comparisons: between combiners, which see the same words, and between a trial and its paired runs."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.samples import Series, TrialSamples
from noisyvote.analysis.intervals import Estimate
from noisyvote.store.records.trial import UNDISTURBED

_MOST_FOR_ALL_PAIRS = 16  # with more combiners, each is compared with the first
_DB = 10 / math.log(10)  # decibels for each unit of a ratio's natural logarithm


class Comparison(NamedTuple):
    """The paired difference in one metric between two combiners."""

    combiner: str
    baseline: str
    metric: str
    difference: Estimate  # the combiner's less the baseline's


class FixedPointCost(NamedTuple):
    """One combiner in fixed and in floating point. The estimates are None if there were no paired runs."""

    widths: dict[str, int]  # the widest over the trials
    floating: Estimate | None = None  # the headline metric in floating point
    fixed: Estimate | None = None  # the headline metric in fixed point
    added: Estimate | None = None  # `fixed` less `floating`, as a paired difference
    gap: Estimate | None = None  # the share of decisions that differ, or the mean distance between predictions


def comparisons(trials: TrialSamples) -> Iterator[Comparison]:
    """Compare every pair of combiners, or each with the first if there are many."""
    labels = trials.plan.labels
    pairs = [pair for pair in combinations(range(len(labels)), 2) if len(labels) <= _MOST_FOR_ALL_PAIRS or 0 in pair]
    metrics = ["error", "mismatch"] if trials.headline == "error" else ["mse"]
    for metric in metrics:
        series = [trials.series(k, metric) for k in range(len(labels))]
        for first, second in pairs:
            difference = trials.contrast(metric, (1, series[second]), (-1, series[first]))
            yield Comparison(labels[second], labels[first], metric, difference)


def gain_db(trials: TrialSamples, k: int) -> tuple[Estimate, float | None] | None:
    """Combiner k's gain in dB over its non-robust twin: the estimate, by the delta method, and its closed form.

    None if it has no twin, or if either has a loss of 0.
    """
    if (twin_label := trials.plan.combiners[k].twin) is None:
        return None
    metric = trials.headline
    own = trials.series(k, metric)
    twin = trials.series(trials.plan.labels.index(twin_label), metric)
    if not (own.mean > 0 and twin.mean > 0):
        return None

    def missed_db(series: Series) -> Estimate:
        """What importance sampling may have missed of a series, as an interval about 0 dB."""
        return _in_db(Estimate.exact(1).extended(trials.missed(metric, series) / series.mean))

    own_replicates, twin_replicates = trials.replicates(own), trials.replicates(twin)
    if own_replicates is None or twin_replicates is None:
        estimate = _in_db(trials.estimate(metric, twin)).minus(_in_db(trials.estimate(metric, own)))
    else:
        value = _DB * math.log(twin.mean / own.mean)
        seen = intervals.of_replicates(value, _DB * (twin_replicates / twin.mean - own_replicates / own.mean))
        missed = missed_db(twin).minus(missed_db(own))
        estimate = Estimate(value, seen.low + missed.low, seen.high + missed.high)

    own_theory, twin_theory = trials.forecast(k, metric), trials.forecast(twin.k, metric)
    theory = _DB * math.log(twin_theory / own_theory) if own_theory and twin_theory else None
    return estimate, theory


def _in_db(estimate: Estimate) -> Estimate:
    return Estimate(*(_DB * math.log(end) if end > 0 else -math.inf for end in estimate))


def budget(trials: TrialSamples, k: int) -> dict[str, Estimate]:
    """Combiner k's error budget: the terms of its headline metric, which add up to `total`.

    An effect's term is what that effect adds when it acts alone.
    """
    metric = trials.headline
    runs = {name: trials.paired_run(k, name) for name in trials.trial_results[0].scores[k].budget}
    if "total" not in runs:
        return {}
    total = runs.pop("total")
    fault_free = runs.pop("sound")
    exact = runs.pop("exact", None)
    undisturbed = runs.pop(UNDISTURBED, None)

    terms = {"model": trials.estimate(metric, exact or fault_free)}
    if exact:
        terms["quantisation"] = trials.contrast(metric, (1, fault_free), (-1, exact))
    for name, run in runs.items():  # those that are left have one effect each
        rare = [state for state in trials.states.rare if state.budget_term == name]
        never_fired = rare and all(state.never_fired for state in rare) and not trials.plan.is_weighted
        if never_fired and run.mean == fault_free.mean:
            term = Estimate.exact(0)  # the two runs are the same, so the spread of their rows is no part of the term
        else:
            term = trials.contrast(metric, (1, run), (-1, fault_free))
        terms[name] = trials.allow_for(rare, k, metric, term)
    if "links" in terms and trials.unbounded(k):
        terms["links"] = terms["links"]._replace(high=math.inf)
    if len(runs) > 1:
        alone = [(-1, run) for run in runs.values()]
        terms["interaction"] = trials.contrast(metric, (1, undisturbed or total), (len(runs) - 1, fault_free), *alone)
    if undisturbed:  # a device cannot be run again alone, so its term is what it adds to all the rest
        rare = [state for state in trials.states.rare if state.budget_term == "devices"]
        terms["devices"] = trials.allow_for(rare, k, metric, trials.contrast(metric, (1, total), (-1, undisturbed)))
    return terms | {"total": trials.estimate(metric, total)}


def fixed_point_cost(trials: TrialSamples, k: int) -> FixedPointCost | None:
    """What fixed point costs combiner k, against floating point on the same words; None if it uses floating point."""
    metric = trials.headline
    scores = trials.scores(k)
    widths = {name: max(score.widths[name] for score in scores) for name in scores[0].widths}
    if not scores[0].floating:
        return FixedPointCost(widths) if widths else None
    series = {name: Series(k, [score.floating[name] for score in scores]) for name in scores[0].floating}
    floating = series["headline"]
    fixed = trials.paired_run(k, "total")
    added = trials.contrast(metric, (1, fixed), (-1, floating))
    gap = None
    if "gap" in series:
        gap = trials.estimate("mae" if metric == "mse" else "mismatch", series["gap"])
        if metric == "error" and added.low < -gap.high and gap.high < added.high:
            added = added._replace(low=-gap.high, high=gap.high)  # only a decision that differs can change the error
    return FixedPointCost(widths, trials.estimate(metric, floating), trials.estimate(metric, fixed), added, gap)
