"""95% confidence intervals that allow for dependence between inferences. The package's docstring lists the methods."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.store.records.trial import Histogram, Sum
from noisyvote_hw.base import Floats

TAIL = 0.025  # the probability beyond each limit
Z = 1.959963984540054  # the standard normal quantile at 1 - TAIL
_SPACING = 10  # inferences this many persistences apart count as independent
_NEARLY_NORMAL = 1e9  # a beta distribution whose parameters both pass this is normal, and its own quantiles can fail
ENOUGH_TRIALS = 5  # trials that must see a failure before the spread between trials is trusted


class Estimate(NamedTuple):
    """A point estimate with the lower and upper limits of its 95% confidence interval."""

    value: float
    low: float
    high: float

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        """A value that has no uncertainty."""
        return cls(value, value, value)

    def negated(self) -> "Estimate":
        """The estimate of minus the quantity."""
        return Estimate(-self.value, -self.high, -self.low)

    def complement(self) -> "Estimate":
        """The estimate of 1 minus the quantity."""
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)

    def minus(self, other: "Estimate") -> "Estimate":
        """The unpaired difference of two estimates, with the widest interval that their own intervals allow."""
        return Estimate(self.value - other.value, self.low - other.high, self.high - other.low)

    def widened(self, below: float, above: float) -> "Estimate":
        """The estimate with the margins of an independent source of error added in quadrature (the MOVER method)."""
        margin_below = math.hypot(self.value - self.low, below)
        margin_above = math.hypot(self.high - self.value, above)
        return Estimate(self.value, self.value - margin_below, self.value + margin_above)

    def extended(self, by: float) -> "Estimate":
        """The estimate with both limits moved out by this much, for an error that is bounded and not random."""
        return Estimate(self.value, self.low - by, self.high + by)

    def clipped(self, lowest: float, highest: float) -> "Estimate":
        """The estimate with its value and both limits clipped to this range."""
        return Estimate(*(min(max(end, lowest), highest) for end in self))

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


class Dependence(NamedTuple):
    """How the inferences of one trial depend on each other, which lowers their effective sample size."""

    persistence: float = 0  # the correlation length: for about how many inferences a random state lasts
    design_varies: bool = False  # whether trials have rows, models or weights of their own
    rows: float = math.inf  # if so, and the metric depends on the row: how many rows a trial has

    @property
    def is_independent(self) -> bool:
        return self.persistence == 0 and not self.design_varies

    def effective_samples(self, counts: Floats, per_inference: float = 1) -> float:
        """A conservative count of the independent observations in some trials.

        `counts` holds each trial's observations, of which there are `per_inference` in one inference.
        """
        spaced = counts / max(_SPACING * self.persistence * per_inference, 1)
        return float(np.minimum(np.clip(spaced, 1, self.rows), counts).sum())


def t_quantile(replicates: float) -> float:
    """The 97.5% quantile of Student's t, for a mean of this many replicates."""
    return float(scipy.special.stdtrit(replicates - 1, 1 - TAIL))


def clopper_pearson(share: float, size: float) -> Estimate:
    """The exact binomial interval for a proportion seen in `size` draws, which need not be a whole number.

    >>> round(clopper_pearson(0, 1000).high, 5)
    0.00368
    """
    hits = share * size
    misses = (1 - share) * size
    low = scipy.special.betaincinv(hits, misses + 1, TAIL) if hits > 0 else 0
    high = scipy.special.betaincinv(hits + 1, misses, 1 - TAIL) if misses > 0 else 1
    return Estimate(share, min(float(low), share), max(float(high), share))


def equivalent_size(rate: Estimate) -> float:
    """The number of independent draws at which Clopper and Pearson's interval has this upper limit.

    >>> round(equivalent_size(clopper_pearson(0.1, 250)))
    250
    """
    fewest, most = 1.0, 1e15
    while most > 1.001 * fewest:
        middle = math.sqrt(fewest * most)
        fewest, most = (middle, most) if clopper_pearson(rate.value, middle).high > rate.high else (fewest, middle)
    return fewest


def bounded_mean(value: float, mean_square: float, size: float, ceiling: float) -> Estimate:
    """The interval for the mean of a quantity from 0 to `ceiling`, given its mean and mean square in `size` draws.

    It is Gaffke's bound. That adds one observation at an end of the range, and weights all observations by a flat
    Dirichlet distribution. Here a beta distribution with the same two moments stands in for that of the weighted mean.
    For a quantity that is 0 or 1, the result is Clopper and Pearson's interval.

    >>> round(bounded_mean(0, 0, 1000, 1).high, 5), round(bounded_mean(0.2, 0.04, 1000, 1).high, 3)
    (0.00368, 0.203)
    """
    if ceiling <= value:
        return Estimate(value, value * TAIL ** (1 / size), value)
    share = value / ceiling
    square = min(max(mean_square / ceiling**2, share**2), share)

    def limit(extra: float, level: float) -> float:
        """The quantile `level` of the weighted mean, when the added observation is `extra`."""
        centre = (size * share + extra) / (size + 1)
        variance = ((size * square + extra) / (size + 1) - centre**2) / (size + 2)
        if variance <= 0:
            return centre
        concentration = centre * (1 - centre) / variance - 1
        if min(centre, 1 - centre) * concentration > _NEARLY_NORMAL:
            return centre + float(scipy.special.ndtri(level)) * math.sqrt(variance)
        return float(scipy.special.betaincinv(centre * concentration, (1 - centre) * concentration, level))

    unseen = 1 - TAIL ** (1 / size)  # the share of the population that the sample may have missed altogether
    low = min(limit(0, TAIL), share * (1 - unseen))
    high = max(limit(1, 1 - TAIL), share + (1 - share) * unseen)
    return Estimate(value, ceiling * low, ceiling * high)


def rate(sums: Sequence[Sum], dependence: Dependence, per_inference: float = 1) -> Estimate:
    """Estimate a probability from each trial's count of events, with `per_inference` observations in an inference.

    The interval is Clopper and Pearson's at the effective sample size. If inferences depend on each other and enough
    trials saw both outcomes, it is Jeffreys's, with the upper limit raised for skewed trials.
    """
    hits, counts = np.array([(trial.total, trial.n) for trial in sums if trial.n]).T
    share = float(hits.sum() / counts.sum())
    size = _effective_size(hits, counts, dependence, per_inference)
    if dependence.is_independent or not _has_enough_trials(hits, counts):
        return clopper_pearson(share, size)
    # Clopper and Pearson widen their interval because counts are whole numbers. This share is no count of `size` draws.
    low, high = scipy.special.betaincinv(share * size + 0.5, (1 - share) * size + 0.5, [TAIL, 1 - TAIL]).tolist()
    margin = _hall_upper_factor(hits, counts) * math.sqrt(_variance_of_ratio(hits, counts))
    return Estimate(share, min(low, share), min(max(high, share + margin), 1))


def _has_enough_trials(hits: Floats, counts: Floats) -> bool:
    """Whether enough trials saw each of the two outcomes for the variance between trials to be trusted."""
    return int(min(np.count_nonzero(hits > 0), np.count_nonzero(hits < counts))) >= ENOUGH_TRIALS


def _effective_size(hits: Floats, counts: Floats, dependence: Dependence, per_inference: float = 1) -> float:
    """The number of independent draws that would be as precise as these trials (Korn and Graubard, 1998)."""
    trials = len(hits)
    share = hits.sum() / counts.sum()
    effective_samples = dependence.effective_samples(counts, per_inference)
    if dependence.is_independent or trials == 1 or share in (0, 1):
        return effective_samples
    variance = _variance_of_ratio(hits, counts)
    from_variance = share * (1 - share) / variance if variance else math.inf
    from_variance = min(from_variance, counts.sum())
    discounted = from_variance * (Z / t_quantile(trials)) ** 2  # as few trials give an uncertain variance
    size = max(discounted, min(from_variance, effective_samples), trials)
    return float(size if _has_enough_trials(hits, counts) else min(size, effective_samples))


def _residuals(totals: Floats, counts: Floats) -> Floats:
    """Each trial's residual in the ratio estimator R = Σ totals / Σ counts, which is (total - R × count) / Σ counts."""
    return (totals - totals.sum() / counts.sum() * counts) / counts.sum()


def _variance_of_ratio(totals: Floats, counts: Floats) -> float:
    """The variance of Σ totals / Σ counts, estimated from the spread between the trials."""
    residuals = _residuals(totals, counts)
    return float(residuals @ residuals * len(totals) / (len(totals) - 1))


def mean(sums: Sequence[Sum], dependence: Dependence) -> Estimate:
    """Estimate the mean of a quantity that is never negative, from each trial's sums."""
    totals, squares, counts = np.array([(trial.total, trial.squares, trial.n) for trial in sums if trial.n]).T
    trials = len(totals)
    value = float(totals.sum() / counts.sum())

    # The margin from the spread between inferences, if a trial holds several independent ones.
    effective_samples = dependence.effective_samples(counts)
    margin = math.inf
    if effective_samples >= 2 * trials:
        variance = max(squares.sum() / counts.sum() - value**2, 0)
        margin = t_quantile(effective_samples) * math.sqrt(variance / (effective_samples - 1))
    if trials == 1 or (dependence.is_independent and margin < math.inf):
        return gamma_interval(value, margin)

    # The margin from the spread between trials. With very few, Student's t is so wide that the margin above caps it.
    error = math.sqrt(_variance_of_ratio(totals, counts))
    cap = max(margin, Z * error) if trials < ENOUGH_TRIALS else math.inf
    estimate = gamma_interval(value, min(t_quantile(trials) * error, cap))
    return estimate._replace(high=max(estimate.high, value + _hall_upper_factor(totals, counts) * error))


def _hall_upper_factor(totals: Floats, counts: Floats) -> float:
    """How many standard errors the upper limit lies above the value, allowing for skewed trials (Hall, 1992).

    It is 0 if the trials are too few, or too alike, to show their skewness.
    """
    residuals = _residuals(totals, counts)
    trials = len(totals)
    if trials < ENOUGH_TRIALS or np.ptp(residuals) == 0:
        return 0
    residuals /= np.abs(residuals).max()
    skewness = np.sum(residuals**3) / residuals.std(ddof=1) ** 3 * trials / (trials - 1) / (trials - 2)
    skew_term = max(float(skewness) / (6 * math.sqrt(trials)), 1e-6)
    return float(1 - np.cbrt(1 - 6 * skew_term * (t_quantile(trials) + skew_term))) / (2 * skew_term)


def gamma_interval(value: float, margin: float) -> Estimate:
    """Turn value ± margin into a gamma interval, which stays above 0 and reaches farther up than down."""
    if margin == math.inf:
        return Estimate(value, 0, math.inf)
    if margin <= 1e-7 * value:
        return Estimate(value, value - margin, value + margin)
    shape = (Z * value / margin) ** 2
    low = scipy.special.gammaincinv(shape, TAIL) / shape
    high = scipy.special.gammaincinv(shape + 1, 1 - TAIL) / shape
    return Estimate(value, value * float(low), value * float(high))


def of_replicates(value: float, replicates: Floats) -> Estimate:
    """Student's interval about `value`, for a mean of independent replicates such as paired differences."""
    margin = t_quantile(len(replicates)) * float(replicates.std(ddof=1)) / math.sqrt(len(replicates))
    return Estimate(value, value - margin, value + margin)


def mean_of_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of estimates that may depend on each other in any way. Its limits are the means of their limits."""
    return Estimate(*np.mean(estimates, axis=0).tolist())


def jackknife(value: float, left_out: Floats) -> Estimate:
    """The jackknife interval about `value`, from the estimates made with each of some equal groups left out."""
    return of_replicates(value, (len(left_out) - 1) * left_out)


def percentile(
    histograms: Sequence[Histogram],
    share: float,
    dependence: Dependence,
    rows: float = math.inf,
    more_trials: float = 1,
) -> Estimate:
    """Estimate the value below which `share` of all observations lie, from each trial's histogram.

    The limits come from inverting the interval for the share of observations beyond that value (Woodruff's method).
    `rows` is the size of the sample of data rows, if its error is to be included. `more_trials` scales the sample.
    """
    # A bin's number is the leading bits of a float32, so shifting it back gives the bin's edges.
    pooled = Histogram.pooled(histograms)
    bins = np.array(sorted(pooled.counts))
    counts = np.array([pooled.counts[number] for number in bins], float)
    cumulative = np.cumsum(counts) / counts.sum()
    edge_bits = (np.array([bins, bins + 1]) << pooled.shift).astype(np.int32)
    lower, upper = np.clip(edge_bits.view(np.float32).astype(float), pooled.least, pooled.most)

    def bin_of(level: float) -> int:
        return min(int(np.searchsorted(cumulative, level)), len(bins) - 1)

    # The value, interpolated within its bin.
    at = bin_of(share)
    fraction_of_bin = 1 - (cumulative[at] - share) * counts.sum() / counts[at]
    value = lower[at] + fraction_of_bin * (upper[at] - lower[at])

    # The effective sample size, from how many observations each trial has beyond that value.
    fractions_beyond = np.clip(np.arange(len(bins)) - at + 1 - fraction_of_bin, 0, 1)
    beyond_by_bin = dict(zip(bins.tolist(), fractions_beyond.tolist(), strict=True))
    beyond = [sum(beyond_by_bin[number] * n for number, n in trial.counts.items()) for trial in histograms]
    observations = [sum(trial.counts.values()) for trial in histograms]
    size = _effective_size(np.array(beyond), np.array(observations, float), dependence)
    size = min(1 / (1 / (size * more_trials) + 1 / rows), 1e12)

    _, least_beyond, most_beyond = clopper_pearson(1 - share, size)
    low = lower[bin_of(1 - most_beyond)]
    # In a small sample, even the largest observation may well lie below the percentile.
    high = upper[bin_of(1 - least_beyond)] if share**size < TAIL else math.inf
    return Estimate(*(float(f"{number:.6g}") for number in (value, low, high)))  # float32 holds no more digits
