"""The `table` command."""

import io

import numpy as np
import pandas as pd
import pytest
import yaml

from support.commands import command
from support.scenarios import recorded

OUTPUTS = np.array([[1.0, 2], [2, 1], [3, 4.5], [4, 2]])


@pytest.fixture
def scenario(tmp_path):
    given = recorded(tmp_path, OUTPUTS, [1, 2, 4, 3], "regression", combiners=["lmmse"])
    (path := tmp_path / "two.yaml").write_text(yaml.safe_dump(given))
    return path


def test_the_outputs_of_recorded_nodes_are_their_columns(scenario):
    found = pd.read_csv(io.StringIO(command("table", scenario, "outputs").out))
    assert found.pivot(index="row", columns="node", values="value").to_numpy().tolist() == OUTPUTS.tolist()


def test_the_moments_are_those_of_the_columns(scenario):
    found = pd.read_csv(io.StringIO(command("table", scenario, "moments").out))
    centred = OUTPUTS - found.origin.to_numpy()
    assert found[["with_0", "with_1"]].to_numpy() == pytest.approx(centred.T @ centred / 4, rel=1e-3)


def test_a_point_that_the_sweep_lacks_is_refused(scenario):
    done = command("table", scenario, "outputs", "--point", "1")
    assert done.status == 2
    assert "the points are 0 to 0" in done.err
