"""Planners against searches by brute force, and against designs that are blind to what the links do."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import minimize

import noisyvote
from noisyvote.scenario.loading.study import load
from noisyvote.scenario.schema.cautions import cautions
from noisyvote_hw.errors import InputError
from support.scenarios import perfect, recorded
from support.trials import prepare_trial, run_one_trial

VARIANCES = [1.0, 2, 4, 8]
AWGN, BYTE = {"kind": "awgn", "variance": VARIANCES}, {"format": {"kind": "fixed", "bits": 8}}


@pytest.fixture
def sensors(tmp_path):
    """Four sensors of one level, of which the first is the best."""
    rng = np.random.default_rng(0)
    level = rng.normal(0, 2, 200)
    readings = level[:, None] + rng.normal(size=(200, 4)) * [0.3, 0.5, 0.7, 0.9]
    return recorded(tmp_path, readings, level, "regression", 1, combiners=["robust_lr"])


def digital(ebn0_db, **keys):
    return {"kind": "digital", "ebn0_db": ebn0_db, **keys}


def gains_of(scenario):
    return prepare_trial(scenario).hardware.gains


def given(values):
    return {"gains": {"kind": "given", "values": list(map(float, values))}}


def expected(scenario, metric="mse"):
    scenario = scenario | {"run": {"trials": 1, "inferences": 1, "paired_inferences": 0}}
    return run_one_trial(scenario).scores[0].forecast.values[metric]


@pytest.mark.parametrize(
    "links",
    [
        {"channels": [AWGN, {"kind": "erasure", "rate": [0.8, 0.1, 0, 0]}]},
        {"channels": [AWGN, {"kind": "burst", "enter": 0.1, "leave": [0.02, 0.5, 0.5, 0.5]}]},
        {"channels": [digital([-2, 3, 5, 0], code="parity")], **BYTE},
        {"channels": [digital([0, 12, 9, 15]), "fading"], **BYTE},
    ],
    ids=["erasure", "burst", "digital", "faded"],
)
def test_joint_gains_are_as_good_as_any_on_a_grid(links, sensors):
    shares = [own for own in product(range(5), repeat=4) if sum(own) == 4]
    least = min(expected(sensors | links | given(np.sqrt(own))) for own in shares)
    planned = sensors | links | {"gains": "joint"}
    assert np.square(gains_of(planned)).sum() == pytest.approx(4)
    assert expected(planned) < 1.02 * least < 0.97 * expected(sensors | links)


def test_optimal_gains_on_digital_links_are_those_of_a_general_optimiser(sensors):
    scenario = sensors | BYTE | {"channels": [digital([3, 5, 8, 11])], "combiners": ["bem"]}

    def cost(logs):
        return expected(scenario | given(2 * np.exp(logs) / np.linalg.norm(np.exp(logs))))

    best = minimize(cost, [0.3, 0.1, -0.2, -0.5], method="SLSQP", options={"maxiter": 6, "eps": 1e-4}).fun
    assert expected(scenario | {"gains": "optimal"}) < 1.01 * best < 0.9 * expected(scenario)


def test_optimal_gains_spend_less_on_words_that_are_lost(sensors):
    lossy = {"kind": "erasure", "rate": [0, 0.75, 0, 1]}
    squares = np.square(gains_of(sensors | {"channels": [{"kind": "awgn", "variance": 1}, lossy], "gains": "optimal"}))
    np.testing.assert_allclose(squares, np.array([1, 0.5, 1, 0]) * 4 / 2.5)


def test_a_vote_over_fading_digital_links_keeps_its_diversity(tmp_path):
    """By variances alone, one link with all the energy would do as well as nine."""
    scenario = perfect(tmp_path, 9, format="sign", channels=[digital(10), "fading"], combiners=["reweighted"])
    assert expected(scenario | {"gains": "joint"}, "mismatch") < 1.01 * expected(scenario, "mismatch") < 1e-5


@pytest.mark.parametrize("kind", ["optimal", "joint"])
@pytest.mark.parametrize("crash", [{}, {"mean_up_s": 1e-9}], ids=["known", "measured"])
def test_calibrated_gains_give_nothing_to_a_dead_node(kind, crash, sensors):
    dead = sensors | {"channels": [AWGN], "faults": [{"kind": "crash", "nodes": [0], **crash}]}
    blind, calibrated = (gains_of(dead | {"gains": {"kind": kind, "calibrate": own}}) for own in (False, True))
    assert blind[0] > 0.5
    assert calibrated[0] < 0.1
    assert np.square(calibrated).sum() == pytest.approx(4)


@pytest.mark.parametrize(
    "channel",
    [
        lambda order: {"kind": "erasure", "rate": [[0.9, 0.5, 0.2, 0][at] for at in order]},
        lambda order: digital([[-3, 2, 5, 9][at] for at in order]),
    ],
    ids=["erasure", "digital"],
)
def test_the_best_links_are_those_of_brute_force(channel, sensors):
    costs = [expected(sensors | BYTE | {"channels": [channel(order)]}) for order in permutations(range(4))]
    best = sensors | BYTE | {"channels": [channel(range(4))], "allocation": {"links": "best"}}
    assert expected(best) < 1.01 * min(costs) < 0.9 * costs[0]


@pytest.mark.parametrize("channel", [{"kind": "erasure", "rate": [0.999, 0, 0, 0]}, digital([-10, 20, 20, 20])])
def test_bits_are_not_spent_on_a_link_that_carries_nothing(channel, sensors):
    shared = sensors | BYTE | {"allocation": {"total_bits": 20}}
    blind, planned = (prepare_trial(shared | {"channels": own}).record.word_bits for own in ([], [channel]))
    assert blind[0] == max(blind)
    assert planned[0] <= 3 < min(planned[1:])


class Hiss(noisyvote.Channel):
    def apply(self, words):
        return words.values + np.sqrt(VARIANCES)[words.nodes, None] * words.normal()


class Squelch(noisyvote.Channel):
    """Loses the words of a node whose gain is below 1.3."""

    def apply(self, words):
        return np.where(words.gains[:, None] < 1.3, np.nan, words.values + 0.1 * words.normal())


def test_a_plug_in_is_measured_and_planned_for_as_its_built_in_twin(sensors):
    own, twin = (prepare_trial(sensors | {"gains": "joint", "channels": [each]}) for each in (Hiss(kind="hiss"), AWGN))
    assert expected(sensors | {"channels": [AWGN]} | given(own.hardware.gains)) < 1.01 * expected(
        sensors | {"channels": [AWGN], "gains": "joint"}
    )
    np.testing.assert_allclose(own.design.rules[0].weights[0], twin.design.rules[0].weights[0], rtol=0.1)


def test_a_plug_in_with_a_threshold_gets_gains_above_it(sensors):
    gains = gains_of(sensors | {"gains": "joint", "channels": [Squelch(kind="squelch")]})
    assert gains[0] >= 1.3
    assert ((gains == 0) | (gains >= 1.3)).all()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"faults": [{"kind": "crash", "nodes": [0]}]}, "does not allow for the faults (crash)"),
        ({"channels": [Hiss(kind="hiss")]}, "knows hiss from a short pilot"),
        ({"channels": [AWGN | {"onset_s": 0.1}]}, "its noise as always present"),
        ({"channels": [digital(5)], "format": "float"}, "rough for floating-point"),
        ({"timing": {"compute": {"kind": "exponential", "mean_s": 5e-4}, "deadline_s": 1e-3}}, "miss the deadline"),
    ],
)
def test_a_planner_says_what_it_does_not_allow_for(keys, said, sensors):
    planned, plain = (load(sensors | keys | {"gains": kind}).points[0].scenario for kind in ("joint", "uniform"))
    assert any(said in str(caution) for caution in cautions(planned))
    assert not any("allocation" in str(caution) for caution in cautions(plain))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"channels": [digital(5)]}, "add a format"),
        ({"channels": [digital(5), {"kind": "fading", "equalise": False}], **BYTE}, "detects coherently"),
        ({"channels": [digital([5, 6])], **BYTE}, "has 2 entries for 4 nodes"),
        ({"channels": [{"kind": "burst", "enter": [0.1] * 4, "leave": [0.1] * 3}]}, "has 3 entries, and enter has 4"),
        ({"faults": [{"kind": "crash", "mean_up_s": [1] * 4, "together": True}]}, "takes one number"),
    ],
)
def test_links_that_cannot_be_are_refused(keys, said, sensors):
    with pytest.raises(InputError, match=said):
        load(sensors | keys)
