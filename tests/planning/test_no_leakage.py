"""Everything that is chosen before a trial runs depends on the training rows alone."""

import numpy as np
import pandas as pd
import pytest

from support.probes import tapped
from support.scenarios import recorded

ROWS, HELD_OUT, NODES = 200, 40, 4
UNCHANGED = 10  # evaluation rows that are left as they were
each_task = pytest.mark.parametrize("task", ["regression", "classification"])


def with_split(folder, columns, targets, task, **keys):
    scenario = recorded(folder, columns, targets, task, **keys)
    return scenario | {"data": scenario["data"] | {"train_fraction": 1 - HELD_OUT / ROWS, "evaluate_on": "test"}}


def make_rows(task):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(ROWS, NODES))
    level = features @ [2, -1, 0.5, 0.2] + rng.normal(0, 0.5, ROWS)
    return features, level if task == "regression" else np.sign(level)


def evaluation_rows(folder, task):
    """The held-out rows in the order of their inferences, as sent by a node that outputs its row's number."""
    _, words = tapped(with_split(folder, np.arange(ROWS)[:, None], make_rows(task)[1], task), HELD_OUT)
    rows = words[0].round().astype(int)
    assert len(set(rows)) == HELD_OUT
    return rows


@each_task
def test_the_snr_is_measured_on_the_training_rows(task, tmp_path):
    (outputs, targets), held_out = make_rows(task), evaluation_rows(tmp_path, task)
    training = np.setdiff1d(np.arange(ROWS), held_out)
    outputs[held_out] *= 10
    targets[held_out] *= 10 if task == "regression" else 1
    power = targets[training].var() if task == "regression" else np.square(outputs[training]).sum(axis=1).mean()

    scenario = with_split(tmp_path, outputs, targets, task, channels=[{"kind": "awgn", "snr_db": 10}])
    _, words = tapped(scenario, 500 * HELD_OUT)
    noise = words - np.tile(outputs[held_out].T, 500)
    assert np.square(noise).mean() == pytest.approx(power / 10 / NODES, rel=4.5 * np.sqrt(2 / noise.size))


def design(task, inputs):
    """The keys of a scenario that fits all that can be fitted. With `inputs` None, the columns are the outputs."""
    robust = "robust_lr" if task == "regression" else "reweighted"
    keys = {
        "format": {"kind": "fixed", "range": "per_node"},
        "faults": [{"kind": "bit_flip", "rate": 0.01}],
        "channels": [{"kind": "awgn", "snr_db": 5, "profile": [8, 1, 4, 2]}],
        "gains": {"kind": "joint", "constraint": "power", "calibrate": True},
        "allocation": {"links": "best", "total_bits": 6 * NODES},
        "combiners": [robust, {"kind": robust, "label": "calibrated", "calibrate": True}, "guarded"],
    }
    if inputs is None:
        return keys
    ensemble = {"kind": "bagging", "max_depth": 3} if task == "regression" else {"kind": "real_adaboost"}
    return keys | {"ensemble": ensemble | {"size": NODES}, "memory": {"bits": 6, "inputs": inputs}}


@each_task
@pytest.mark.parametrize("inputs", [None, "rank", "fixed"], ids=["recorded", "rank coding", "fixed coding"])
def test_changing_the_evaluation_rows_changes_no_weight_gain_range_or_noise_level(task, inputs, tmp_path):
    """The words received on the rows that stay the same show the memory's coding, the ranges and the noise levels."""
    (features, targets), changed = make_rows(task), evaluation_rows(tmp_path, task)[UNCHANGED:]
    before, words_before = tapped(with_split(tmp_path, features, targets, task, **design(task, inputs)), HELD_OUT)
    features[changed] = 3 - 7 * features[changed]
    targets[changed] = 20 + 5 * targets[changed] if task == "regression" else 1
    after, words_after = tapped(with_split(tmp_path, features, targets, task, **design(task, inputs)), HELD_OUT)

    pd.testing.assert_frame_equal(after.weights, before.weights, check_exact=True)
    np.testing.assert_allclose(words_after[:, :UNCHANGED], words_before[:, :UNCHANGED], rtol=1e-6)
    assert not np.allclose(words_after[:, UNCHANGED:], words_before[:, UNCHANGED:])
    assert before.weights.gain.nunique() > 1
