"""A regressor whose hidden units are all dead gives a constant, and goes into memory as that."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPRegressor

from support.trials import prepare_trial


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_its_constant_is_stored():
    table = pd.DataFrame({"x": np.arange(100) / 100, "y": np.arange(100) % 7 / 7})
    model = MLPRegressor(hidden_layer_sizes=(2,), max_iter=1, random_state=0).fit(table[["x"]], table.y)
    model.intercepts_[0][:] = -10
    model.intercepts_[1][:] = 0.1  # the mean of a hundred of these is not 0.1
    data = {"table": table, "target": "y", "task": "regression", "train_fraction": 1, "evaluate_on": "train"}
    ensemble = {"kind": "imported", "model": model}
    prepared = prepare_trial({"data": data, "ensemble": ensemble, "memory": {"bits": 8}, "combiners": ["native"]})
    assert prepared.hardware.outputs == pytest.approx(0.1, abs=1e-4)
