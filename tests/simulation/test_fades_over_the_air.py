"""The closed form of the sum over the air under fading."""

import numpy as np
import pytest

import noisyvote
from support.scenarios import figure, recorded

WORDS = 1 - 2.0 * (np.arange(16)[:, None] >> np.arange(4) & 1)  # independent, with a variance of 1


def faded(folder, air, **keys):
    channels = [{"kind": "fading"}, {"kind": "over_the_air", "variance": 0.1, "power": 1, **air}]
    given = recorded(folder, WORDS, WORDS.mean(axis=1), "regression", channels=channels, combiners=["native"], **keys)
    return noisyvote.run(given, workers=1)


def test_inversion_has_the_error_of_its_silent_nodes_and_its_noise(tmp_path):
    done = faded(tmp_path, {"policy": "inversion", "threshold": 0.3})
    silent_nodes = 4 * (1 - np.exp(-0.3))
    assert figure(done, "mse").theory == pytest.approx((silent_nodes + 0.1 / 0.3) / 16, rel=0.04)  # 4 standard errors


@pytest.mark.parametrize("faults", [[], [{"kind": "crash", "nodes": [0], "mean_up_s": 0.004, "mean_down_s": 0.002}]])
def test_the_optimal_policy_agrees_with_its_closed_form(tmp_path, faults):
    done = faded(tmp_path, {}, faults=faults)
    mse = figure(done, "mse")
    assert mse.theory == pytest.approx(mse.value, rel=0.05)
    assert set(done.theory.query("metric == 'mse'").verdict) == {"agrees"}
