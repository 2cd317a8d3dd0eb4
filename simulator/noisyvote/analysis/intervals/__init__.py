"""Confidence intervals: of rates, means and percentiles, under importance sampling, and for where a curve crosses."""

from noisyvote.analysis.intervals.confidence import (
    ENOUGH_TRIALS,
    TAIL,
    Dependence,
    Estimate,
    Z,
    bounded_mean,
    clopper_pearson,
    equivalent_size,
    gamma_interval,
    jackknife,
    mean,
    mean_of_estimates,
    of_replicates,
    percentile,
    rate,
    t_quantile,
)
