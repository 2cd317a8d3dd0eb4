"""Two-sided checks of an estimate against theory, with the tolerance that its standard error gives."""

import numpy as np
from scipy import stats

LEVEL = 1e-5  # the chance that one comparison fails for a correct model, over the choice of seed
REACH = stats.norm.isf(LEVEL / 2)


def assert_binomial(count, trials, chance):
    low, high = stats.binom.interval(1 - LEVEL, trials, chance)
    assert np.all((low <= count) & (count <= high)), f"{count} lies outside {low} to {high}"


def assert_share(flags, chance):
    """Independent flags, along the last axis."""
    assert_binomial(np.count_nonzero(flags, axis=-1), flags.shape[-1], chance)


def assert_mean(samples, expected):
    """Independent samples, along the last axis."""
    samples = np.asarray(samples, float)
    mean, error = samples.mean(axis=-1), samples.std(axis=-1) / np.sqrt(samples.shape[-1])
    assert np.all(np.abs(mean - expected) <= REACH * error), f"{mean} ± {error} is not {expected}"


def assert_follows(samples, distribution):
    assert LEVEL < stats.kstest(np.ravel(samples).astype(float), distribution.cdf).pvalue < 1 - LEVEL
