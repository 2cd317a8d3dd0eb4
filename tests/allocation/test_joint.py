"""`joint` is held to its optimality conditions, and compared with solvers that share nothing with it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime, linprog, minimize, nnls
from scipy.stats import norm

from noisyvote.allocation.joint import Joint
from noisyvote.allocation.reception import after_links
from noisyvote.combiners.base import robust_rule
from noisyvote.combiners.evidence import Evidence
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.progress import listening, phase
from support.receiver import trained

LIMITS = [{}, {}, {"min_gain": 0.5}, {"max_gain": 1.3}, {"min_gain": 0.7, "max_gain": 1.2}]


def drawn(seed):
    """Evidence, a policy and the links' variances, with every feature in some seeds."""
    rng = np.random.default_rng(seed)
    size, rows, offset = rng.choice([2, 5, 10, 30, 90]), rng.choice([8, 60, 300]), rng.choice([0, 3, 100])
    targets = offset + rng.normal(size=rows)
    words = targets + rng.normal(size=(size, rows)) * rng.lognormal(-1, 1, (size, 1))
    if rng.random() < 0.2:
        words[size // 2 :] = words[0]
    shared = rng.normal(size=(3, size)) * rng.choice([0, 0, 0.2])
    keys = {"constraint": str(rng.choice(["gain", "power"])), "intercept": bool(rng.random() < 0.3)}
    variances = rng.lognormal(0, 2, size) * 10.0 ** rng.integers(-4, 7)
    return Evidence("regression", words, shared.T @ shared, targets), Joint(**keys, **rng.choice(LIMITS)), variances


def costs_of(evidence, policy):
    return np.square(evidence.words).mean(axis=1) if policy.constraint == "power" else np.ones(evidence.size)


def fitted(evidence, policy, variances):
    """The policy's gains, and the robust rule's weights and errors on the rows under them."""
    gains, weights = policy.allocate(evidence, LinkModel.gaussian(np.diag(variances))), np.zeros(evidence.size)
    rule = robust_rule(after_links(evidence, LinkModel.gaussian(np.diag(variances)), gains), policy.intercept)
    weights[gains > 0] = rule.weights
    return gains, weights, evidence.targets - weights @ evidence.words - rule.intercept


def mse(evidence, variances, gains, weights, errors):
    on = gains > 0
    return np.mean(errors**2) + weights @ evidence.noise @ weights + variances[on] @ (weights[on] / gains[on]) ** 2


@pytest.mark.parametrize("seed", range(120))
def test_no_other_gains_can_lower_the_mse(seed):
    """The MSE is convex in g², so a linear programme on its gradient bounds what any other gains could save."""
    evidence, policy, variances = drawn(seed)
    (gains, weights, errors), costs = fitted(evidence, policy, variances), costs_of(evidence, policy)
    on, correlations = gains > 0, evidence.words @ errors / len(errors) - evidence.noise @ weights
    correlations[on] = weights[on] * variances[on] / gains[on] ** 2  # the same, without the cancellation
    worth = correlations**2 / variances / mse(evidence, variances, gains, weights, errors)
    limits = (policy.min_gain**2, policy.max_gain and policy.max_gain**2)
    best = linprog(-worth / worth.max(), [costs / costs.sum()], [1], bounds=limits)
    assert worth @ (best.x - gains**2) < 1e-6
    assert costs @ gains**2 == pytest.approx(costs.sum())
    assert policy.min_gain <= gains.min() <= gains.max() <= (policy.max_gain or np.inf)


def by_nnls(words, targets, prices):
    """Without limits the problem is non-negative least squares in the weights' positive and negative parts."""
    columns = words.T / np.sqrt(len(targets))
    system = np.block([[columns, -columns], [prices, prices]])
    parts, distance = nnls(system, np.append(targets / np.sqrt(len(targets)), 0), maxiter=10_000)
    return parts.reshape(2, -1).sum(axis=0) > 0, distance**2


@pytest.mark.parametrize(("constraint", "offset"), [("gain", 0), ("power", 0), ("gain", 1e3), ("gain", 1e7)])
@pytest.mark.parametrize("seed", range(10))
def test_trees_on_unequal_links_match_an_active_set_solver(seed, constraint, offset):
    evidence, policy = trained("diabetes", seed % 3).evidence(-20), Joint(constraint=constraint)
    variances = np.diag(evidence.noise) * np.random.default_rng(seed).lognormal(0, 1, evidence.size)
    evidence = Evidence("regression", evidence.words + offset, 0 * evidence.noise, evidence.targets + offset)
    costs, found = costs_of(evidence, policy), fitted(evidence, policy, variances)
    on, least = by_nnls(evidence.words, evidence.targets, np.sqrt(variances * costs / costs.sum()))
    assert mse(evidence, variances, *found) == pytest.approx(least, rel=1e-7)
    assert list(found[0] > 0) == list(on)


def test_a_working_set_finds_the_same_few_nodes_among_many():
    rng = np.random.default_rng(0)
    targets, variances = rng.normal(size=80), rng.lognormal(1, 1, 600)
    evidence = Evidence("regression", targets + rng.normal(size=(600, 80)), np.zeros((600, 600)), targets)
    on, least = by_nnls(evidence.words, targets, np.sqrt(variances / 600))
    found = fitted(evidence, Joint(), variances)
    assert mse(evidence, variances, *found) == pytest.approx(least, rel=1e-9)
    assert list(found[0] > 0) == list(on)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_lowest_gains_that_use_the_whole_budget_are_the_answer(task):
    evidence = Evidence(task, np.array([[1.0, -2], [2, -1]]), np.zeros((2, 2)), np.array([1.0, -1]))
    assert Joint(min_gain=(0, 2), budget=4).allocate(evidence, LinkModel.gaussian(np.eye(2))).tolist() == [0, 2]


def log_mismatch(margins, weights, variance):
    return np.log(norm.sf(weights @ margins / np.sqrt(variance)).mean())


def unequal_stumps(seed, snr_db):
    evidence = trained("breast_cancer").evidence(snr_db)
    variances = np.diag(evidence.noise) * np.random.default_rng(seed).lognormal(0, 1, evidence.size)
    return replace(evidence, noise=0 * evidence.noise), variances


@pytest.mark.parametrize(("seed", "snr_db"), [(0, -20), (1, -10), (2, 0), (3, 5)])
def test_reweighted_stops_where_the_gradient_vanishes(seed, snr_db):
    evidence, variances = unequal_stumps(seed, snr_db)
    weights = robust_rule(replace(evidence, noise=np.diag(variances))).weights
    gradient = approx_fprime(weights, lambda moved: log_mismatch(evidence.margins, moved, variances @ moved**2), 1e-7)
    assert np.abs(gradient).max() < 1e-5


@pytest.mark.parametrize(("constraint", "snr_db"), list(product(["gain", "power"], [-20, -10, 0])))
def test_a_general_solver_cannot_improve_on_joint_for_classification(constraint, snr_db):
    evidence, variances = unequal_stumps(snr_db + 20, snr_db)
    policy = Joint(constraint=constraint)
    (gains, weights, _), costs = fitted(evidence, policy, variances), costs_of(evidence, policy)
    prices, on = np.sqrt(variances * costs / costs.sum()), gains > 0

    def cost(parts):
        positive, negative = parts.reshape(2, -1)
        return log_mismatch(evidence.margins, positive - negative, (prices @ (positive + negative)) ** 2)

    start = np.maximum(np.concatenate([weights, -weights]), 0) / np.abs(weights).max()
    general = minimize(cost, start, method="SLSQP", bounds=[(0, None)] * len(start), options={"ftol": 1e-10})
    assert log_mismatch(evidence.margins, weights, variances[on] @ (weights[on] / gains[on]) ** 2) < general.fun + 1e-6


@pytest.mark.parametrize("name", ["diabetes", "breast_cancer"])
def test_a_fit_reports_its_progress(name):
    evidence, shares = trained(name).evidence(-10), []
    with listening(lambda phases: shares.extend(each.share for each in phases if each.share)), phase("Fitting"):
        Joint().allocate(replace(evidence, noise=0 * evidence.noise), LinkModel.gaussian(evidence.noise))
    assert len(shares) > 3
    assert shares == sorted(shares)
