from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

from noisyvote.allocation.given import Given
from noisyvote.allocation.joint import Joint
from noisyvote.allocation.optimal import Optimal
from noisyvote.allocation.uniform import Uniform
from noisyvote.combiners.base import robust_rule
from noisyvote.combiners.evidence import Evidence
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.errors import InputError
from support.receiver import AWKWARD, trained

ESTIMATES = Evidence(
    "regression", np.array([[1.0, 2, 3, 4], [2, 1, 4, 2]]), np.diag([1.0, 4]), np.array([1.0, 2, 4, 3])
)


def allocate(policy, evidence, floor=0):
    """The gains, when the evidence's noise is that of the links."""
    return policy.allocate(replace(evidence, noise=floor * np.eye(evidence.size)), LinkModel.gaussian(evidence.noise))


def cost(evidence, gains, floor=0, intercept=False):
    """The robust rule's mismatch or MSE under these gains."""
    live = np.flatnonzero(gains)
    evidence = Evidence.of(evidence, live)
    evidence = replace(evidence, noise=np.diag(floor + np.diag(evidence.noise) / gains[live] ** 2))
    rule = robust_rule(evidence, intercept)
    results, variance = rule.weights @ evidence.words + rule.intercept, rule.weights @ evidence.noise @ rule.weights
    if evidence.task == "regression":
        return np.square(results - evidence.targets).mean() + variance
    return norm.sf(evidence.targets * results / np.sqrt(variance)).mean()


def test_uniform_gains():
    assert allocate(Uniform(constraint="power"), ESTIMATES).tolist() == [1, 1]
    assert allocate(Uniform(budget=8), ESTIMATES) == pytest.approx([2, 2])
    assert allocate(Uniform(budget=4 * (7.5 + 6.25), constraint="power"), ESTIMATES) == pytest.approx([2, 2])
    assert allocate(Uniform(max_gain=(0.5, 9)), ESTIMATES) == pytest.approx([0.5, np.sqrt(1.75)])


def test_optimal_gains():
    assert allocate(Optimal(budget=3), ESTIMATES) ** 2 == pytest.approx([1, 2])
    powers = allocate(Optimal(constraint="power"), ESTIMATES) ** 2 * [7.5, 6.25]
    assert powers.sum() == pytest.approx(13.75)
    assert powers[1] / powers[0] == pytest.approx(2 * np.sqrt(6.25 / 7.5))


def test_joint_gains_on_a_worked_example():
    gains = allocate(Joint(budget=2), ESTIMATES)
    assert gains == pytest.approx([1.304838, 0.545342], abs=1e-5)
    assert cost(ESTIMATES, gains) == pytest.approx(0.918199, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "constraint", "mismatch", "live"),
    [
        ("parkinsons", "gain", 0.171423, 7),
        ("parkinsons", "power", 0.187367, 2),
        ("heart", "gain", 0.101104, 4),
        ("heart", "power", 0.182950, 6),
        ("breast_cancer", "gain", 0.058719, 9),
        ("breast_cancer", "power", 0.080262, 9),
    ],
)
def test_joint_reference_values_at_minus_10_db(name, constraint, mismatch, live):
    evidence = trained(name, on_all_rows=True).evidence(-10)
    gains = allocate(Joint(constraint=constraint), evidence)
    assert cost(evidence, gains) == pytest.approx(mismatch, abs=1e-6)
    assert np.count_nonzero(gains) == live
    costs = np.square(evidence.words).mean(axis=1) if constraint == "power" else np.ones(evidence.size)
    assert costs @ gains**2 == pytest.approx(costs.sum())


@pytest.mark.parametrize(
    ("task", "keys", "offset", "unit", "floor"),
    [
        ("classification", {}, 0, 1, 0),
        ("classification", {"min_gain": 0.7, "max_gain": 1.3}, 0, 1, 0.3),
        ("regression", {}, 0, 1, 0.3),
        ("regression", {"min_gain": 0.7}, 0, 1, 0),
        ("regression", {"max_gain": 1.1}, 0, 1, 0),
        ("regression", {"intercept": True}, 3, 1, 0),
        ("regression", {}, 1e7, 1, 0),
        ("regression", {}, 0, 1e10, 0),
    ],
)
def test_joint_gains_are_as_good_as_a_general_solver(task, keys, offset, unit, floor):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=50)
    words = offset + signal + rng.normal(size=(4, 50)) * [[0.3], [0.6], [1], [2]]
    targets = unit * (offset + signal) if task == "regression" else np.sign(words.sum(axis=0))
    evidence, policy = Evidence(task, words, np.diag([2, 0.5, 1, 3]), targets), Joint(**keys)
    general = minimize(
        lambda gains: np.log(cost(evidence, gains, floor, policy.intercept)),
        np.ones(4),
        method="SLSQP",
        bounds=[(policy.min_gain or 1e-3, policy.max_gain)] * 4,
        constraints={"type": "eq", "fun": lambda gains: 4 - gains @ gains},
        options={"ftol": 1e-9, "eps": 1e-4},
    )
    gains = allocate(policy, evidence, floor)
    assert np.log(cost(evidence, gains, floor, policy.intercept)) == pytest.approx(general.fun, abs=1e-5)
    assert gains @ gains == pytest.approx(4)
    assert policy.min_gain <= gains.min() <= gains.max() <= (policy.max_gain or np.inf)


@pytest.mark.parametrize("snr_db", [-60, -20, 10, 40, 100])
@pytest.mark.parametrize("name", ["breast_cancer", "diabetes"])
def test_joint_gains_are_no_worse_than_uniform_at_any_snr(name, snr_db):
    evidence = trained(name).evidence(snr_db)
    assert cost(evidence, allocate(Joint(), evidence)) <= cost(evidence, np.ones(evidence.size)) * (1 + 1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("policy", [Uniform, Optimal, Joint])
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_inputs_keep_to_the_budget(case, task, policy):
    evidence = AWKWARD[case](task)
    gains = allocate(policy(budget=5), evidence)
    assert gains @ gains == pytest.approx(5)
    powers = np.square(evidence.words).mean(axis=1)
    gains = allocate(policy(budget=5, constraint="power"), evidence)
    assert gains.any()
    assert powers @ gains**2 <= 5 * (1 + 1e-9)


def test_a_noiseless_link_keeps_its_node_on():
    evidence = replace(ESTIMATES, noise=np.diag([0.0, 4]))
    assert allocate(Optimal(), evidence).all()
    assert allocate(Joint(), evidence).all()


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Joint(min_gain=2, max_gain=1), "above max_gain"),
        (Joint(min_gain=2), "uses 8 of a budget of 2"),
        (Optimal(max_gain=(1, 2, 3)), "3 entries for 2 nodes"),
        (Given(values=(1,)), "1 entries for 2 nodes"),
    ],
)
def test_impossible_gains_are_refused(policy, message):
    with pytest.raises(InputError, match=message):
        policy.check(2)


def test_correlated_links_are_refused():
    with pytest.raises(InputError, match="correlated"):
        allocate(Optimal(), replace(ESTIMATES, noise=np.array([[1, 0.5], [0.5, 1]])))
