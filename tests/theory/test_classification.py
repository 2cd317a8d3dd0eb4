import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.stats import norm

from noisyvote.theory.classification import bounds, disagreement, q
from noisyvote.theory.reweighting import by_lbfgs, by_momentum, log_mismatch
from support.receiver import trained

VOTES = np.array([(1, 0.5, -0.25), (-0.5, 1, 0.25), (-1, -0.5, 0.75), (0.25, -1, -0.5)]).T
DECISIONS, NOISE = np.sign(VOTES.sum(axis=0)), np.diag([0.25, 1, 4])
SOLVERS = {"lbfgs": by_lbfgs, "momentum": lambda margins, noise: by_momentum(margins, noise, 100, 0.1, 0.9, 1e-9)}


def mismatch(weights, margins, noise):
    return norm.sf(weights @ margins / np.sqrt(weights @ noise @ weights)).mean()


def problem(seed, size=4):
    """Margins, and correlated noise."""
    rng = np.random.default_rng(seed)
    outputs, root = rng.choice([-1, 1], 30) + rng.normal(size=(size, 30)), rng.normal(size=(size, 2 * size))
    return outputs * np.sign(outputs.sum(axis=0)), root @ root.T / size


def test_the_tail_is_accurate_far_out():
    assert q(9.0) == pytest.approx(1.1285884e-19, rel=1e-6, abs=0)


def test_disagreement_agrees_with_sampling():
    sums, labels, draws = np.array([1.0, -0.3, 0.0]), np.array([1, 1, -1]), 200_000
    sampled = (np.sign(sums + 0.7 * np.random.default_rng(0).normal(size=(draws, 1))) != labels).mean(axis=0)
    assert disagreement(sums, 0.7, labels) == pytest.approx(sampled, abs=4.5 * 0.5 / np.sqrt(draws))


def test_without_noise_a_sum_of_zero_follows_the_tie_rule():
    sums, labels = np.array([0.0, 2.0, -2.0]), np.ones(3)
    assert disagreement(sums, 0, labels).tolist() == [0, 0, 1]
    assert disagreement(sums, 0, labels, tie=-1).tolist() == [1, 0, 1]


def test_bounds_on_a_worked_example():
    assert bounds(VOTES, NOISE, DECISIONS) == pytest.approx((0.060332, 0.3322, 0.452393), abs=1e-5)


def test_a_noiseless_link_leaves_no_lower_bound():
    found = bounds(VOTES, np.diag([5.25, 0, 0]), DECISIONS)
    assert np.isnan(found.lower)
    assert found.upper == pytest.approx(0.3322, abs=1e-5)  # Problem 1: only the total noise matters
    assert bounds(VOTES, np.zeros((3, 3)), DECISIONS)[1:] == (0, 0)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.integers(1, 6), st.floats(-2, 4))
def test_the_bounds_enclose_the_optimum(seed, size, exponent):
    margins, noise = problem(seed, size)
    noise = noise * 10**exponent
    lower, upper, chernoff = bounds(margins, noise, np.ones(30))
    assert lower * (1 - 1e-9) <= mismatch(by_lbfgs(margins, noise), margins, noise) <= upper * (1 + 1e-9)
    assert upper <= chernoff


@pytest.mark.parametrize("variance", [100, 1, 1e-4, 1e-10])
def test_derivatives_match_finite_differences(variance):
    margins, weights = problem(1)[0], np.array([1, 1.01, 0.99, 1])
    _, by_weights, by_variance = log_mismatch(margins, weights, variance)
    numeric = approx_fprime(np.append(weights, 1), lambda x: log_mismatch(margins, x[:-1], x[-1] * variance)[0])
    assert np.append(by_weights, by_variance * variance) == pytest.approx(numeric, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_both_solvers_on_a_worked_example(solver):
    weights = SOLVERS[solver](VOTES * DECISIONS, NOISE)
    assert mismatch(weights, VOTES * DECISIONS, NOISE) == pytest.approx(0.186071, abs=2e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("links", [(1, 1, 1, 1), (0, 1, 1, 1), (0, 0, 1, 1), (1e-3, 1, 1e3, 1e6)])
def test_lbfgs_is_as_good_as_a_general_solver(seed, links):
    margins, noise = problem(seed)
    noise = noise * np.outer(links, links)
    start = 1 / np.maximum(np.square(links), 1)
    general = minimize(mismatch, start, (margins, noise), "Nelder-Mead", options={"xatol": 1e-6, "fatol": 1e-9})
    assert mismatch(by_lbfgs(margins, noise), margins, noise + 1e-30 * np.eye(4)) <= general.fun * (1 + 1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("name", "unweighted", "reweighted"),
    [("parkinsons", 0.308612, 0.250574), ("heart", 0.354778, 0.225149), ("breast_cancer", 0.190579, 0.129354)],
)
def test_reference_values_at_minus_10_db(name, unweighted, reweighted, solver):
    evidence = trained(name, on_all_rows=True).evidence(-10)
    assert bounds(evidence.words, evidence.noise, evidence.targets).upper == pytest.approx(unweighted, abs=1e-6)
    weights = SOLVERS[solver](evidence.margins, evidence.noise)
    assert mismatch(weights, evidence.margins, evidence.noise) == pytest.approx(reweighted, abs=3e-6)


@pytest.mark.parametrize("snr_db", [-60, 20, 60, 100])
def test_lbfgs_does_not_stall_at_any_snr(snr_db):
    evidence = trained("breast_cancer").evidence(snr_db)

    def log_p(weights):
        return log_mismatch(evidence.margins, weights, weights @ evidence.noise @ weights)[0] - np.log(0.5)

    assert log_p(by_lbfgs(evidence.margins, evidence.noise)) < 1.2 * log_p(np.ones(60))
