import numpy as np
import pytest

from noisyvote.datasets.tables.reader import read_numbers
from noisyvote_hw.channels.measured import Measured
from noisyvote_hw.errors import InputError
from noisyvote_hw.signal.effect import HardwareSummary
from support.chance import assert_mean, assert_share
from support.hardware import hardware, send

ZEROS = np.zeros((2, 1))


@pytest.fixture
def measured(tmp_path):
    def channel(text, **keys):
        (tmp_path / "errors.csv").write_text(text)
        return Measured.model_validate(
            {"file": tmp_path / "errors.csv", **keys}, context={"read_numbers": read_numbers}
        )

    return channel


def test_a_replay_loops_over_the_rows_from_each_nodes_own_start(measured):
    channel = measured("error\n" + "".join(f"{i}.5\n" for i in range(5)), scale=4)
    words, _ = send(hardware(np.zeros((500, 1)), gains=[2] * 500, channels=[channel]), 23, width=4)
    rows = words / 2 - 0.5
    np.testing.assert_array_equal(rows, (rows[:, :1] + np.arange(23)) % 5)
    assert_share(rows[:, 0] == np.arange(5)[:, None], 1 / 5)


@pytest.mark.parametrize("order", ["replay", "resample"])
def test_columns_stay_in_step_on_their_nodes(measured, order):
    system = hardware(ZEROS, channels=[measured("a,b\n1.5,-3\n-0.5,1\n4,-8\n", order=order, nodes=[1, 0])])
    words, _ = send(system, 3000)
    np.testing.assert_array_equal(words[0], -2 * words[1])
    assert_mean(words[:, None] * words, system.link_model().mean_covariance)
    assert system.distribution().values_intractable


def test_resampled_rows_are_independent_and_meet_the_closed_form(measured):
    system = hardware(ZEROS, gains=[1, 2], channels=[measured("error\n1.5\nNA\n-0.5\n5\n", order="resample")])
    (words, _), distribution = send(system, 40_000), system.distribution()
    assert [chance for _, chance in distribution.erasures] == [0.25, 0.25]
    assert_share(np.isnan(words), 0.25)
    assert_share(np.isnan(words).all(axis=0), 0.25**2)
    assert_share(np.isnan(words[0, ::2] + words[0, 1::2]), 1 - 0.75**2)
    for node, arrived in enumerate(row[~np.isnan(row)] for row in words):
        assert_mean(arrived, distribution.mean[node, 0])
        assert_mean((arrived - distribution.mean[node, 0]) ** 2, distribution.variance[node, 0])


def test_files_that_cannot_serve_are_refused(measured):
    with pytest.raises(InputError, match="has 2 columns; give one, or one for each of the 3 nodes"):
        measured("a,b\n1.5,2\n3,4\n").check(HardwareSummary(3, None, False, None, True, 1000, 1, None))
    with pytest.raises(InputError, match="none above 1e30"):
        measured("error\n1.5\n1e20\n", scale=1e20).load()
