"""Sharing out links and bits, and calibrating."""

from itertools import permutations, product

import numpy as np
import pytest

from support.scenarios import recorded, stumps, trees
from support.trials import prepare_trial, received, run_one_trial


@pytest.fixture
def graded(tmp_path):
    """Three nodes that estimate the target less and less well."""
    rng = np.random.default_rng(1)
    targets = rng.normal(size=400)
    outputs = targets[:, None] + rng.normal(size=(400, 3)) * [0.5, 0.1, 1.5]
    return recorded(tmp_path, outputs, targets, "regression", 1, combiners=["robust_lr"])


def expected(scenario, metric):
    return run_one_trial(scenario).scores[0].forecast.values[metric]


@pytest.mark.parametrize("gains", ["uniform", "optimal", "joint"])
@pytest.mark.parametrize("metric", ["mse", "mismatch"])
def test_the_best_links_are_those_of_brute_force(gains, metric, graded):
    scenario = (graded if metric == "mse" else stumps(3, 1, combiners=["reweighted"])) | {"gains": gains}
    tried = [scenario | {"channels": [{"kind": "awgn", "variance": list(one)}]} for one in permutations([4, 1, 0.1])]
    costs = [expected(one, metric) for one in tried]
    assert expected(tried[0] | {"allocation": {"links": "best"}}, metric) == pytest.approx(min(costs), rel=1e-6)
    assert min(costs) < 0.99 * costs[0]


def test_a_link_brings_its_losses_and_its_delay_along(graded):
    channels = [{"kind": "awgn", "variance": [0.01, 100, 1]}, {"kind": "erasure", "nodes": [0], "rate": 1}]
    timing = {"link": {"kind": "constant", "mean_s": [0, 2, 0]}, "deadline_s": 1}
    scenario = graded | {"channels": channels, "timing": timing, "allocation": {"links": "best"}}
    served = run_one_trial(scenario).design.links.index(2)  # the only link that delivers anything
    assert np.isnan(received(scenario)).mean(axis=1).tolist() == [node != served for node in range(3)]
    noisy = graded | {"channels": [{"kind": "awgn", "variance": 1}]}
    alone = [expected(noisy | {"gains": {"kind": "given", "values": own}}, "mse") for own in np.eye(3).tolist()]
    assert served == np.argmin(alone)


def test_the_bits_are_those_of_brute_force(graded):
    graded |= {"format": {"kind": "fixed", "bits": 8, "fraction_bits": 4}}
    prepared = prepare_trial(graded | {"allocation": {"total_bits": 15}})
    outputs, targets = prepared.model.exact.training.outputs, prepared.truth.targets
    weights = np.linalg.lstsq(outputs.T, targets, rcond=None)[0]

    def harm(bits):
        steps = 2.0 ** (4 - np.array(bits))[:, None]
        return weights**2 @ np.square(np.clip(np.rint(outputs / steps) * steps, -8, 8 - steps) - outputs).mean(axis=1)

    best = min((bits for bits in product(range(2, 12), repeat=3) if sum(bits) == 15), key=harm)
    assert prepared.record.word_bits == list(best)
    shared, equal = ({"allocation": {"total_bits": 15, "bits": rule}} for rule in ("importance", "equal"))
    assert expected(graded | shared, "mse") < expected(graded | equal, "mse")


def test_calibrating_finds_the_noise_that_was_declared():
    combiners = ["robust_lr", {"kind": "robust_lr", "label": "measured", "calibrate": True}]
    keys = {"channels": [{"kind": "awgn", "snr_db": -5, "profile": [1, 2, 3, 4]}], "combiners": combiners}
    declared, measured = run_one_trial(
        trees(inferences=200_000, gains={"kind": "given", "values": [1, 0, 2, 1]}, **keys)
    ).scores
    assert measured.weights == pytest.approx(declared.weights, abs=0.01)
    assert measured.weights != declared.weights
    assert measured.weights[1] == 0


def test_calibrating_learns_a_fault_that_was_not(graded):
    outputs = prepare_trial(graded).model.exact.training.outputs * [[1], [0], [1]] + [[0], [7], [0]]
    graded |= {
        "faults": [{"kind": "stuck_at", "nodes": [1], "value": 7}],
        "combiners": [{"kind": "lr", "calibrate": True}],
    }
    weights = np.linalg.lstsq(outputs.T, prepare_trial(graded).truth.targets, rcond=None)[0]
    assert run_one_trial(graded).scores[0].weights == pytest.approx(weights, abs=1e-5)


def test_calibrated_gains_switch_a_stuck_node_off(graded):
    graded |= {
        "faults": [{"kind": "stuck_at", "nodes": [1], "value": 0}],
        "channels": [{"kind": "awgn", "variance": 1}],
    }
    blind, warned = (
        run_one_trial(graded | {"gains": {"kind": "joint", "calibrate": one}}).design for one in (False, True)
    )
    assert blind.gains[1] > 0
    assert warned.gains[1] == 0


def test_calibrating_finds_no_signal_in_stuck_nodes(graded):
    graded |= {"faults": [{"kind": "stuck_at", "value": 1}], "combiners": [{"kind": "lr", "calibrate": True}]}
    assert run_one_trial(graded).scores[0].weights == pytest.approx(
        [prepare_trial(graded).truth.targets.mean() / 3] * 3, rel=1e-5
    )
