"""Estimates from importance sampling, and whether they can be trusted."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from noisyvote.analysis.intervals.confidence import Dependence, Estimate, Z, gamma_interval, mean
from noisyvote.store.records.trial import Sum
from noisyvote.wording import Message

ENOUGH_SAMPLES = 100  # the least effective sample size to trust; with less, the largest terms may not have come up yet
# A way to fail that is easy to find can give many effective samples while a harder and larger one goes unseen, such as
# an upset of one bit together with a lost word. So many terms meet any that the proposal draws once in 800.
ENOUGH_TERMS = 3000
_SOME_SAMPLES = 20  # from which the upper limit is only raised, by the factor by which the samples are too few
_ENOUGH_ROW_DRAWS = 100  # of one row, among which a proposal that was not adapted to it has a few that make it fail
_ENOUGH_TRIALS = 3  # the least effective number of trials to trust, where trials differ in their design or their age


class WeightedMean(NamedTuple):
    """An importance-sampling estimate of a mean. Its *terms* are independent sums of weight × loss."""

    estimate: Estimate  # the interval from the terms that were seen
    error: float  # the standard error, given the trials' designs and ages
    samples: float  # the effective sample size (Σ|t|)² / Σt² of the terms t
    terms: int  # the number of terms
    doubt: Message | None  # why the interval cannot be trusted, if that is so
    allowance: float = math.inf  # what to add to a doubtful upper limit; infinite if the terms cannot tell


def weighted_mean(
    sums: Sequence[Sum], designs_differ: bool, ages_differ: bool, row_draws: float = math.inf
) -> WeightedMean:
    """Estimate a mean from each trial's weighted sums.

    If the trials differ in their designs or their ages, the interval also covers the spread between them.
    `row_draws` is how often a row is sure to have been drawn, if its margin could not tell that it is hard.
    """
    terms = reduce(add, (trial.terms for trial in sums if trial.terms))
    n = sum(trial.n for trial in sums)
    value = sum(trial.total for trial in sums) / n
    error = math.sqrt(max(terms.squares - terms.total**2 / terms.count, 0)) / n
    samples = _effective_size([terms.absolute], terms.squares)
    estimate = gamma_interval(value, Z * error) if value > 0 else Estimate(0, 0, Z * error)
    doubt = Message.of("doubt.unranked_rows", draws=row_draws) if row_draws < _ENOUGH_ROW_DRAWS else None
    if terms.count < ENOUGH_TERMS:
        doubt = Message.of("doubt.few_draws", draws=terms.count)
    trials_differ = designs_differ or ages_differ
    if trials_differ and len(sums) > 1:
        between = mean(sums, Dependence(math.inf, design_varies=True)) if value > 0 else estimate
        estimate = Estimate(value, min(estimate.low, between.low), max(estimate.high, between.high))
    if trials_differ and value > 0:
        shares = np.array([trial.total for trial in sums]) / n / value
        enough_trials = _ENOUGH_TRIALS if ages_differ else min(_ENOUGH_TRIALS, len(sums) / 2)
        if _effective_size(shares, shares @ shares) < enough_trials:
            doubt = doubt or Message.of("doubt.few_trials")
    found = WeightedMean(estimate, error, samples, terms.count, doubt)
    if samples >= ENOUGH_SAMPLES:
        return found
    allowance = estimate.high * (ENOUGH_SAMPLES / samples - 1) if samples >= _SOME_SAMPLES and not doubt else math.inf
    return found._replace(doubt=Message.of("doubt.few_samples", samples=samples), allowance=allowance)


def _effective_size(sizes: Sequence[float] | np.ndarray, squares: float) -> float:
    """Kish's effective sample size, (Σ sizes)² / `squares`, where `squares` is the sum of the squared terms."""
    return float(np.sum(sizes) ** 2 / squares) if squares > 0 else 0
