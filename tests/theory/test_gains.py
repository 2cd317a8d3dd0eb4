import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize

from noisyvote.theory.gains import Budget

LIMITS = [(0, np.inf), (0.8, np.inf), (0, 1.1), (0.7, 1.2), (0, 0.5)]


def problem(seed, lowest, highest):
    deviations, costs, weights = np.random.default_rng(seed).uniform(0.1, 3, (3, 5))
    return Budget(deviations, costs, costs.sum(), np.full(5, lowest), np.full(5, highest)), weights


def test_theorem_1():
    deviations, ones = np.array([0.5, 1, 2]), np.ones(3)
    budget = Budget(deviations, ones, 3, 0 * ones, np.inf * ones)
    assert budget.gains(ones) == pytest.approx([0.654654, 0.925820, 1.309307], abs=1e-6)
    assert budget.variance(ones)[0] == pytest.approx(deviations.sum() ** 2 / 3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("lowest", "highest"), LIMITS)
def test_gains_equal_a_general_solver(seed, lowest, highest):
    budget, weights = problem(seed, lowest, highest)
    general = minimize(
        lambda gains: np.log(np.square(weights * budget.deviations / gains).sum()),
        np.full(5, min(1, highest)),
        method="SLSQP",
        bounds=[(max(lowest, 1e-3), highest)] * 5,
        constraints={"type": "ineq", "fun": lambda gains: budget.total - budget.costs @ gains**2},
        options={"ftol": 1e-13},
    )
    assert budget.gains(weights) == pytest.approx(general.x, abs=1e-4)


@pytest.mark.parametrize(("lowest", "highest"), LIMITS)
def test_the_gradient_of_the_variance_matches_finite_differences(lowest, highest):
    budget, weights = problem(0, lowest, highest)
    numeric = approx_fprime(weights, lambda sizes: budget.variance(sizes)[0], 1e-6)
    assert budget.variance(weights)[1] == pytest.approx(numeric, rel=1e-4)


def test_some_nodes_spend_all_that_the_others_leave_at_their_lowest_gains():
    budget, weights = problem(0, 0.5, np.inf)
    nodes, gains = np.array([0, 3]), budget.lowest.copy()
    gains[nodes] = budget.of(nodes).gains(weights[nodes])
    assert budget.costs @ gains**2 == pytest.approx(budget.total)
