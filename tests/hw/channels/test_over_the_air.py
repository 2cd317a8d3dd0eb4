"""Summation over the air, against a published policy, a general solver and draws that are made here."""

import numpy as np
import pytest
from scipy.linalg import hadamard

import noisyvote
from audit.oracle.air import least_squares
from noisyvote_hw.channels.air.programme import solve
from noisyvote_hw.errors import InputError
from support.scenarios import figure, one_hot, rate, recorded, symbol_error, trees
from support.trials import run_one_trial

WORDS = 5 + 2 * hadamard(8)[:, 1:5]  # uncorrelated, with a variance of 4
AIR = {"kind": "over_the_air", "variance": 0.1, "power": 1}


def averaging(folder, channels, **keys):
    return noisyvote.run(
        recorded(folder, WORDS, WORDS.mean(axis=1), "regression", channels=channels, **keys), workers=1
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_programme_agrees_with_a_general_solver(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 13)
    results = rng.normal(size=60)
    words = results[:, None] * rng.normal(0.5, 1, size) + rng.normal(size=(60, size)) * 10 ** rng.uniform(-2, 0.5)
    words[:, -1] = words[:, 0]
    limits = rng.rayleigh(size=(3, size)) * 10 ** rng.uniform(-2, 3, (3, 1))
    found = solve(words.T @ words / 60 + 1e-8 * np.eye(size), words.T @ results / 60, limits, 0 * limits)
    for own, (*weights, scale) in zip(limits, found, strict=True):
        best, best_scale = least_squares(words, results, np.full(60, 1 / 60), own, 1)
        assert (np.abs(weights) <= scale * own * (1 + 1e-9)).all()
        least = np.mean((words @ best - results) ** 2) + best_scale**2
        assert np.mean((words @ weights - results) ** 2) + scale**2 == pytest.approx(least, rel=1e-4)


def test_the_documented_gains_follow_from_the_table_of_weights(tmp_path):
    losses_db = np.array([0, 3, 6, 20])
    done = averaging(tmp_path, [{"kind": "path_loss", "loss_db": losses_db.tolist()}, AIR])
    assert done.weights.gain.isna().all()
    weights = done.weights.weight.to_numpy()
    unscaled = weights * 2 * 10 ** (losses_db / 20)
    scale = unscaled.max()
    assert figure(done, "power").value == pytest.approx(np.square(unscaled / scale).sum(), rel=1e-3)
    assert figure(done, "mse").theory == pytest.approx(4 * np.square(weights - 1 / 4).sum() + 0.1 * scale**2, rel=1e-3)


def test_under_fading_independent_words_follow_the_threshold_policy(tmp_path):
    """That of Cao, Zhu, Xu and Huang (2020)."""
    fades = np.sort(np.random.default_rng(1).rayleigh(0.5**0.5, (400_000, 4)), axis=1)
    level = np.min((0.1 + np.cumsum(fades**2, axis=1)) / np.cumsum(fades, axis=1), axis=1, keepdims=True)
    gains = np.minimum(1, level / fades)
    mse = 4 * np.mean(np.sum((fades * gains / level - 1) ** 2, axis=1) + 0.1 / level[:, 0] ** 2) / 16
    done = averaging(tmp_path, ["fading", AIR], energy={"symbol_s": 2})
    assert figure(done, "mse").value == pytest.approx(mse, rel=0.03)
    power = np.sum(gains**2, axis=1).mean()
    found = [figure(done, metric).value for metric in ("power", "energy_j", "channel_uses")]
    assert found == pytest.approx([power, 2 * power, 1], rel=0.01)
    assert figure(done, "power").high > found[0]


def test_a_dead_node_adds_nothing_and_a_faulty_one_its_word(tmp_path):
    faults = [{"kind": "crash", "nodes": [0]}, {"kind": "stuck_at", "nodes": [1], "value": 11}]
    done = averaging(tmp_path, [AIR | {"policy": "inversion", "threshold": 0.5}], faults=faults)
    mse = (4 + 4 + 36 + 4 * 0.1 / 0.5) / 16
    assert figure(done, "mse").theory == pytest.approx(mse)
    assert figure(done, "mse").value == pytest.approx(mse, rel=0.02)
    assert figure(done, "power").value == pytest.approx(0.5 * (9 + 2))


def test_an_error_in_the_estimate_misaligns_the_words(tmp_path):
    estimates = np.random.default_rng(1).exponential(0.8, 10**6)
    each = np.mean(np.where(estimates < 0.3, 1, 0.1 / estimates))
    channels = [{"kind": "fading", "estimation_error": 0.2}, AIR | {"policy": "inversion", "threshold": 0.3}]
    assert figure(averaging(tmp_path, channels), "mse").value == pytest.approx((4 * each + 0.1 / 0.3) / 4, rel=0.03)


def test_many_classes_take_one_sum_each(tmp_path):
    """Equal words all go at full power. Standardised, the true class leads by 3 / √2."""
    done = noisyvote.run(one_hot(tmp_path, 4, 3, channels=[AIR | {"variance": 16}]), workers=1)
    assert figure(done, "error").value == rate(symbol_error(3, lead=3 / 2**0.5))
    assert [figure(done, metric).value for metric in ("power", "channel_uses")] == pytest.approx([12, 3])


def test_a_mission_under_block_fading_repeats_whatever_the_window():
    channels = [{"kind": "fading", "block": 7, "estimation_error": 0.1}, AIR]
    scenario = trees(channels=channels, combiners=["native"], faults=[{"kind": "crash", "mean_up_s": 100}])
    scenario["run"]["mission_s"] = 100
    assert run_one_trial(scenario) == run_one_trial(scenario | {"run": scenario["run"] | {"window": 1024}})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"combiners": ["lmmse"]}, "leaves lmmse nothing to combine"),
        ({"channels": [AIR, {"kind": "awgn", "variance": 1}]}, "only path_loss and fading"),
        ({"channels": [AIR, {"kind": "fading", "outage_db": -9}]}, "policy decides which stay silent"),
        ({"channels": [AIR | {"policy": "inversion"}]}, "needed by inversion"),
        ({"energy": {"link_j_per_bit": 1}}, "amplitudes and no bits"),
        ({"run": {"sampling": "importance"}}, "importance sampling needs each node's word"),
    ],
)
def test_what_it_does_not_model_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        noisyvote.run(trees(channels=[AIR], combiners=["native"]) | keys, workers=1)
