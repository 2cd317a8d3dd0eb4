"""Plots against any axis, and the moments from which a reader can rebuild `lmmse`."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import noisyvote
from noisyvote_hw.errors import InputError
from support.scenarios import trees

SWEEP = {"gains.budget": [1, 4, 16], "channels.awgn.variance": [100, 400]}


@pytest.fixture(scope="module")
def done():
    keys = {"channels": ["awgn"], "gains": {"kind": "uniform"}, "energy": {"symbol_s": 1e-3}, "sweep": SWEEP}
    return noisyvote.run(trees(inferences=500, combiners=["lmmse"], **keys), workers=1)


def marked(axes):
    """The measured points that are drawn."""
    return sorted(tuple(xy) for line in axes.lines if line.get_linestyle() == "None" for xy in line.get_xydata())


def test_a_metric_is_plotted_against_another(done):
    axes = done.plot("mse", Figure().subplots(), x="energy_j")
    energies, errors = (done.results[done.results.metric == metric].value for metric in ("energy_j", "mse"))
    assert marked(axes) == sorted(zip(energies, errors, strict=True))
    assert len(axes.get_legend().get_texts()) == 2


def test_any_swept_number_can_be_the_axis(done):
    axes = done.plot("mse", Figure().subplots(), x="channels.awgn.variance")
    assert [x for x, _ in marked(axes)] == [100] * 3 + [400] * 3
    with pytest.raises(InputError, match="energy_j"):
        done.plot("mse", Figure().subplots(), x="energy")


def test_the_moments_give_the_weights_of_lmmse(done):
    table = done.moments()
    loaded = done.weights.head(4)
    weights = np.linalg.solve(table.filter(like="with_") + np.diag(100 / loaded.gain**2), table.cross)
    assert weights == pytest.approx(loaded.weight.to_numpy())
    assert table.level[0] - weights @ table.origin == pytest.approx(loaded.intercept.iloc[0])
