"""The judged interval for new rows is Gaffke's, with one more row at the ceiling that the reference states."""

import numpy as np
import pytest
from scipy.stats import beta, norm

from support.scenarios import recorded
from support.verdicts import judge


def judged(scenario, metric):
    (judgement,) = judge(scenario | {"requirements": [{"metric": metric, "at_most": 1}]})
    return judgement.estimate


def gaffke_upper_limit(losses, ceiling):
    """The 97.5% quantile of the mean of the losses and the ceiling, under weights from a flat Dirichlet."""
    weights = np.random.default_rng(0).dirichlet(np.ones(len(losses) + 1), 100_000)
    return np.quantile(weights @ np.append(losses, ceiling), 0.975)


def margins(metric, rows, deviation, folder):
    """The judged and Gaffke's upper margin, for Gaussian residuals of 1 on targets of this deviation."""
    residuals = norm.ppf((np.random.default_rng(0).permutation(rows) + 0.5) / rows)
    targets = np.resize([-deviation, deviation], rows)
    power = {"mse": 2, "mae": 1}[metric]
    losses = np.abs(residuals) ** power
    ceiling = max(losses.max() * (1.5 + 30 / rows), deviation**power)

    inferences = 120_000  # so many that their own margin is nothing beside that of the rows
    scenario = recorded(folder, (targets + residuals)[:, None], targets, "regression", inferences)
    value, _, high = judged(scenario, metric)
    assert value == pytest.approx(losses.mean(), rel=1e-5)
    return high - value, gaffke_upper_limit(losses, ceiling) - value


@pytest.mark.parametrize("metric", ["mse", "mae"])
@pytest.mark.parametrize(("rows", "deviation"), [(12, 1), (60, 12)], ids=["the worst row", "the mean"])
def test_an_errors_ceiling_is_a_multiple_of_the_worst_row_or_the_cost_of_the_mean(metric, rows, deviation, tmp_path):
    """The ceiling is so high here that it all but sets the margin."""
    found, gaffke = margins(metric, rows, deviation, tmp_path)
    assert found == pytest.approx(gaffke, rel=0.04)


@pytest.mark.parametrize("metric", ["mse", "mae"])
def test_the_beta_distribution_that_stands_in_for_gaffkes_is_within_a_tenth(metric, tmp_path):
    """Where the rows' spread weighs as much as the ceiling, two moments give a margin that is about 7% narrower."""
    found, gaffke = margins(metric, 60, 1, tmp_path)
    assert found == pytest.approx(gaffke, rel=0.1)


@pytest.mark.parametrize("exposed", [0, 10])
def test_the_ceiling_of_silent_results_is_the_chance_that_a_fault_strikes(exposed, tmp_path):
    """Node 0 of three sends the wrong sign one time in ten, which tips the vote on the rows where node 1 is wrong.

    So a row's loss is 0 or the ceiling, and Gaffke's limit is the ceiling times Clopper and Pearson's.
    """
    labels = np.resize([1.0, -1.0], 40)
    outputs = np.tile(labels[:, None], 3)
    outputs[:exposed, 1] *= -1
    flips = {"kind": "bit_flip", "nodes": [0], "rate": 0.1}
    scenario = recorded(tmp_path, outputs, labels, "classification", 400_000, format="sign", faults=[flips])
    assert judged(scenario, "silent").high == pytest.approx(0.1 * beta.ppf(0.975, exposed + 1, 40 - exposed), rel=0.03)
