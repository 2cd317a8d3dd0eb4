"""Hypothesis tests of the simulation against theory. Both use the same rows and weights, so only the draws differ."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import scipy

from noisyvote.analysis.estimates.metrics import bound
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.intervals import Dependence
from noisyvote.analysis.intervals.weighted import ENOUGH_SAMPLES, WeightedMean
from noisyvote.scenario.schema.metrics import BOUNDS
from noisyvote.wording import Message

FALSE_ALARM = 0.01  # the chance that a correct simulator is said to disagree anywhere in a run
_ROUNDING = 2e-5  # the relative error that float32's rounding may cause

Verdict = Literal["agrees", "disagrees", "assumptions not met"]


class AgreementTest(NamedTuple):
    """A two-sided test of one combiner's simulated metric against its closed form."""

    combiner: str
    metric: str
    p_value: float | None  # None without a closed form
    reason: Message | None = None  # why there is none

    def verdict(self, tests: int) -> Verdict:
        """The outcome after Bonferroni's correction for this many tests in the run."""
        if self.p_value is None:
            return "assumptions not met"
        return "agrees" if self.p_value * tests >= FALSE_ALARM else "disagrees"


def tests(trials: TrialSamples) -> Iterator[AgreementTest]:
    """Test each metric of each combiner at one point against its closed form, and the mismatch against its bounds."""
    persistence = max((state.persistence for state in trials.states.all), default=0)
    size = Dependence(persistence).effective_samples(trials.inferences)
    for k in range(len(trials.plan.labels)):
        for metric in ("mismatch", "error", "mse", "mae", "unanswered"):
            if trials.has(k, metric):
                yield from _against_closed_form(trials, k, metric, size)
        for name in BOUNDS:
            yield from _against_bound(trials, k, name, size)


def _against_closed_form(trials: TrialSamples, k: int, metric: str, size: float) -> Iterator[AgreementTest]:
    """Test one metric, whose trials amount to `size` independent inferences, unless there is nothing to test."""
    label = trials.plan.labels[k]
    series = trials.series(k, metric)
    theory = trials.forecast(k, metric)
    if metric == "unanswered" and not (theory or series.mean):
        return
    if theory and metric != "unanswered" and (rounding := trials.rounding(k)):
        theory = min(max(series.mean, theory * (1 - rounding)), theory * (1 + rounding))  # the nearest that it may be
    if theory is None:
        reasons = (score.forecast.missing for score in trials.scores(k) if score.forecast.missing)
        yield AgreementTest(label, metric, None, next(reasons, Message.of("theory.may_decline")))
    elif math.isinf(theory):
        yield AgreementTest(label, metric, None, trials.unbounded(k) or Message.of("theory.may_decline"))
    elif weighted := trials.weighted(series):
        yield _weighted_test(label, metric, weighted, theory)
    elif metric in ("mse", "mae"):
        yield AgreementTest(label, metric, _normal_p(series.mean, theory, _variance(trials, k, metric) / size))
    else:
        yield AgreementTest(label, metric, _binomial_p(series.mean, min(theory, 1), size))


def _against_bound(trials: TrialSamples, k: int, name: str, size: float) -> Iterator[AgreementTest]:
    """Test the mismatch against one of its bounds, on one side, if that bound applies to combiner k."""
    if (limit := bound(trials, k, name)) is None:
        return
    label = trials.plan.labels[k]
    series = trials.series(k, "mismatch")
    limit *= 1 + trials.rounding(k) * (-1 if name == "bound_lower" else 1)
    is_within = series.mean >= limit if name == "bound_lower" else series.mean <= limit
    if is_within:
        yield AgreementTest(label, name, 1)
    elif weighted := trials.weighted(series):
        yield _weighted_test(label, name, weighted, limit)
    else:
        yield AgreementTest(label, name, _binomial_p(series.mean, min(limit, 1), size) / 2)


def _weighted_test(label: str, metric: str, weighted: WeightedMean, theory: float) -> AgreementTest:
    if weighted.samples < ENOUGH_SAMPLES:
        return AgreementTest(label, metric, None, Message.of("theory.few_effective_samples"))
    return AgreementTest(label, metric, _normal_p(weighted.estimate.value, theory, weighted.error**2))


def _binomial_p(share: float, theory: float, size: float) -> float:
    """The two-sided p-value of a proportion seen in `size` draws.

    Rows that differ in their probabilities only narrow the count's spread, so this errs towards agreeing.
    """
    hits, misses = share * size, (1 - share) * size
    as_many = scipy.special.betainc(hits, misses + 1, theory) if hits > 0 else 1
    as_few = scipy.special.betainc(misses, hits + 1, 1 - theory) if misses > 0 else 1
    return float(min(2 * as_many, 2 * as_few, 1))


def _normal_p(value: float, theory: float, variance: float) -> float:
    """The two-sided p-value of a mean with this variance, after allowing for rounding."""
    gap = max(abs(value - theory) - _ROUNDING * theory - 1e-30, 0)
    if gap == 0:
        return 1
    return float(2 * scipy.special.ndtr(-gap / math.sqrt(variance))) if variance > 0 else 0


def _variance(trials: TrialSamples, k: int, metric: str) -> float:
    """The variance of one inference's loss, given its row.

    It is the larger of the predicted and the observed variance, because rare large losses skew either.
    """
    seen, expected = [], []
    for score in trials.scores(k):
        losses = score.sums[metric]
        forecast = score.forecast
        spread = losses.squares / losses.n - losses.mean**2
        if metric == "mse":
            seen.append(spread - forecast.variance_between)
            expected.append(forecast.variance_within)
        else:
            seen.append(spread)
            expected.append(forecast.values["mse"] - forecast.values["mae"] ** 2)
    return max(float(np.mean(seen)), float(np.mean(expected)))
