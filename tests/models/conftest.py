import numpy as np
import pandas as pd
import pytest

from noisyvote.datasets.section import Data


@pytest.fixture
def as_data(tmp_path):
    """Rows as a `data` section that trains and evaluates on all of them."""

    def write(features, targets, task, header=True, **keys):
        path = tmp_path / f"rows{len(list(tmp_path.iterdir()))}.csv"
        table = pd.DataFrame(features).rename(columns=lambda name: name if isinstance(name, str) else f"c{name}")
        table.assign(y=np.asarray(targets)).to_csv(path, index=False, header=header)
        keys = {"train_fraction": 1, "evaluate_on": "train", "header": header, "decimal": "."} | keys
        return Data(file=path, target=-1, task=task, **keys)

    return write


@pytest.fixture
def own_rule():
    """What an ensemble section predicts by its own rule, on these features or on its training rows."""

    def predict(section, data, features=None):
        section.load()
        section.check(data := data.read_for(section.needs))
        rng = np.random.default_rng(0)
        rows = data.split(rng).training
        ensemble = section.train(data, rows, rng)
        outputs = ensemble.outputs(rows.features if features is None else np.asarray(features, float))
        assert len(outputs) == section.node_count(data)
        return ensemble.results(outputs)

    return predict
