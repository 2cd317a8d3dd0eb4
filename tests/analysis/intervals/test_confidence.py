import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from noisyvote.analysis import intervals
from noisyvote.analysis.intervals import Dependence
from noisyvote.simulation.scoring.histogram import LogHistogram
from noisyvote.store.records.trial import Sum


def sums_of(values):
    return [Sum(n=len(trial), total=trial.sum(), squares=trial @ trial) for trial in values]


@pytest.mark.parametrize(("hits", "draws"), [(0, 1000), (1, 10), (37, 5000), (20, 20), (3, 10**9)])
def test_independent_draws_get_the_exact_binomial_interval(hits, draws):
    exact = stats.binomtest(hits, draws).proportion_ci()
    found = intervals.rate([Sum.count(hits, draws)], Dependence())
    assert found == pytest.approx((hits / draws, exact.low, exact.high), rel=1e-3)


def test_independent_trials_are_pooled():
    apart = intervals.rate([Sum.count(3, 400), Sum.count(9, 600)], Dependence())
    assert apart == intervals.rate([Sum.count(12, 1000)], Dependence())


@pytest.mark.parametrize("trials", [1, 20, 300])
def test_with_no_lasting_fault_seen_the_limit_is_set_by_the_number_of_trials(trials):
    found = intervals.rate([Sum.count(0, 10**6)] * trials, Dependence(math.inf))
    assert found.high == pytest.approx(1 - 0.025 ** (1 / trials))


def test_many_trials_give_about_students_interval():
    hits = np.random.default_rng(1).integers(2000, 4000, 60)
    found = intervals.rate([Sum.count(count, 10_000) for count in hits], Dependence(math.inf))
    assert found[1:] == pytest.approx(stats.ttest_1samp(hits / 10_000, 0).confidence_interval(), abs=5e-4)


def test_one_trial_of_a_lasting_fault_gives_no_interval_for_a_mean():
    (trial,) = sums_of([np.arange(100.0)])
    assert intervals.mean([trial], Dependence(math.inf)) == (49.5, 0, math.inf)


@pytest.mark.parametrize(("trials", "spread"), [(1, 0), (3, 0), (10, 0.3), (40, 0.6)])
def test_means_cover(trials, spread):
    """Squared Gaussian errors, whose scale is lognormal from trial to trial."""
    rng, covered, repeats = np.random.default_rng(trials), 0, 600
    for _ in range(repeats):
        scales = rng.lognormal(-(spread**2) / 2, spread, (trials, 1))
        found = intervals.mean(
            sums_of(scales * rng.normal(size=(trials, 200)) ** 2), Dependence(math.inf if spread else 0)
        )
        covered += found.low <= 1 <= found.high
    assert covered / repeats == pytest.approx(0.95, abs=4 * math.sqrt(0.95 * 0.05 / repeats))


def test_when_a_few_trials_are_far_the_worst_the_upper_limit_fails_less_often_than_students():
    trials = np.random.default_rng(0).lognormal(-0.5, 1, (2000, 20))
    ours = [intervals.mean(sums_of(trial[:, None]), Dependence(math.inf)).high for trial in trials]
    students = stats.ttest_1samp(trials, 0, axis=1).confidence_interval().high
    assert np.mean(np.less(ours, 1)) < 0.6 * np.mean(students < 1)


def histogram(values, per_octave=64):
    bins = LogHistogram(per_octave)
    bins.add(np.asarray(values, np.float32))
    return bins.histogram()


@pytest.mark.parametrize("share", [0.5, 0.99, 0.999])
def test_percentiles_match_numpy_and_hold_the_truth(share):
    values = np.random.default_rng(2).exponential(size=(4, 50_000))
    found = intervals.percentile([histogram(trial) for trial in values], share, Dependence())
    assert found.value == pytest.approx(np.quantile(values, share), rel=2e-3)
    assert 0.9 * found.value < found.low <= stats.expon.ppf(share) <= found.high < 1.1 * found.value


def test_a_constant_is_its_own_percentile_and_too_few_values_give_no_upper_limit():
    assert intervals.percentile([histogram([0.3] * 5000)], 0.999, Dependence()) == (0.3, 0.3, 0.3)
    assert intervals.percentile([histogram([0.3] * 3000)], 0.999, Dependence()).high == math.inf


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(1, 10**9)), min_size=1, max_size=12),
    st.builds(Dependence, st.sampled_from([0, 3, 1e4, math.inf]), st.booleans(), st.sampled_from([1, 50, math.inf])),
)
def test_any_interval_holds_its_value(trials, dependence):
    sums = [Sum.count(round(share * draws), draws) for share, draws in trials]
    share, mean = intervals.rate(sums, dependence), intervals.mean(sums, dependence)
    assert 0 <= share.low <= share.value <= share.high <= 1
    assert 0 <= mean.low <= mean.value <= mean.high
    assert share.high > 0
