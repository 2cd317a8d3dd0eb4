import math

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from noisyvote_hw.channels.awgn import Awgn
from noisyvote_hw.errors import InputError
from support.chance import assert_follows, assert_mean, assert_share
from support.hardware import hardware, send
from support.scenarios import figure, perfect, rate, recorded
from support.trials import prepare_trial

ZEROS = np.zeros((3, 1))
COVARIANCE = np.array([[1, 0.8, -0.5], [0.8, 4, 0], [-0.5, 0, 2]])


def test_one_node_at_0_db_errs_with_probability_q_of_one():
    words, _ = send(hardware([[1, -1]], channels=[Awgn(snr_db=0)]), 200_000)
    assert_share(words * np.tile([1, -1], 100_000) < 0, stats.norm.sf(1))


@pytest.mark.parametrize(
    ("keys", "covariance"),
    [
        ({"variance": 2}, 2 * np.eye(3)),
        ({"variance": (3, 1), "nodes": (2, 0)}, np.diag([1, 0, 3])),
        ({"snr_db": 10}, 0.2 * np.eye(3)),
        ({"snr_db": -10, "profile": (1, 2, 3)}, np.diag([10, 20, 30])),
        ({"covariance": COVARIANCE.tolist()}, COVARIANCE),
        ({"covariance": COVARIANCE.tolist(), "nodes": (2, 1, 0)}, COVARIANCE[::-1, ::-1]),
        ({"covariance": [[1] * 3] * 3}, np.ones((3, 3))),
    ],
)
def test_the_received_covariance_is_the_links_over_the_gains(keys, covariance):
    gains = [0.5, 1, 2]
    system, expected = (
        hardware(ZEROS, gains=gains, signal_power=6, channels=[Awgn(**keys)]),
        covariance / np.outer(gains, gains),
    )
    words, _ = send(system, 100_000)
    assert_mean(words[:, None] * words, expected)
    assert_follows(words.sum(axis=0), stats.norm(0, np.sqrt(expected.sum())))
    np.testing.assert_allclose(system.link_model().mean_covariance, covariance)
    np.testing.assert_allclose(system.distribution().gaussian, expected)


def test_a_silent_node_leaves_the_others_their_covariance():
    words, _ = send(hardware(ZEROS, gains=[1, 0, 1], channels=[Awgn(covariance=COVARIANCE.tolist())]), 100_000)
    assert_mean(words[::2, None] * words[::2], COVARIANCE[::2, ::2])


def test_a_sweep_scales_the_same_noise():
    weak, strong = (send(hardware(ZEROS, channels=[Awgn(variance=variance)]), 2000)[0] for variance in (1, 16))
    np.testing.assert_array_equal(4 * weak, strong)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "exactly one of"),
        ({"snr_db": 0, "variance": 1}, "exactly one of"),
        ({"variance": 1, "profile": [1]}, "goes with snr_db"),
        ({"snr_db": 0, "profile": [0, 0]}, "an entry above 0"),
        ({"covariance": [[1, 0]]}, "must be square"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"covariance": [[1, 2], [2, 1]]}, "positive semi-definite"),
    ],
)
def test_impossible_noise_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Awgn(**keys)


def test_an_snr_needs_a_signal():
    with pytest.raises(InputError, match="no signal"):
        hardware(ZEROS, signal_power=0, channels=[Awgn(snr_db=0)]).link_model()


@pytest.mark.parametrize("nodes", [1, 5])
def test_the_classifiers_snr_is_the_total_signal_over_the_total_noise(nodes, tmp_path):
    row = figure(perfect(tmp_path, nodes, channels=[{"kind": "awgn", "snr_db": 0}]), "mismatch")
    assert row.theory == pytest.approx(math.erfc(math.sqrt(nodes / 2)) / 2)  # 0.1587 for one node
    assert row.value == rate(row.theory)


def test_the_regressors_snr_is_the_targets_variance_over_the_total_noise(tmp_path):
    scenario = recorded(tmp_path, [[8] * 4, [12] * 4], [8, 12], "regression", channels=[{"kind": "awgn", "snr_db": 10}])
    np.testing.assert_allclose(prepare_trial(scenario).evidence.noise, np.eye(4) * 4 / 10 / 4)
