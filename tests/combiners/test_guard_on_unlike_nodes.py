"""The guard under fading, among nodes that differ in their distance or their polarity."""

import numpy as np
import pytest

import noisyvote
from support.scenarios import figure, recorded

RNG = np.random.default_rng(1)
LEVEL = RNG.normal(0, 2, 500)
READINGS = LEVEL[:, None] + RNG.normal(size=(500, 12)) * np.linspace(0.3, 1.5, 12)
LIAR = [{"kind": "lying", "nodes": [0]}]


def over_the_oracle(folder, readings, loss_db, faults):
    channels = [{"kind": "path_loss", "loss_db": loss_db}, "fading", {"kind": "awgn", "variance": 0.1}]
    keys = {"channels": channels, "faults": faults, "combiners": ["guarded", "oracle"]}
    done = noisyvote.run(recorded(folder, readings, LEVEL, "regression", 5000, **keys), workers=1)
    return figure(done, "mse", "guarded").value / figure(done, "mse", "oracle").value


@pytest.mark.parametrize("near", [1, 3])
def test_far_nodes_do_not_outvote_honest_near_ones(tmp_path, near):
    assert over_the_oracle(tmp_path, READINGS, [0] * near + [40] * (12 - near), []) < 1.05


def test_a_liar_is_found_among_a_few_near_nodes(tmp_path):
    assert over_the_oracle(tmp_path, READINGS, [0] * 5 + [40] * 7, LIAR) < 1.1


@pytest.mark.parametrize("faults", [[], LIAR])
def test_half_the_sensors_may_read_the_other_way_round(tmp_path, faults):
    assert over_the_oracle(tmp_path, READINGS * np.resize([-1, 1], 12), 1, faults) < 1.05
