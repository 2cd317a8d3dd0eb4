import numpy as np

from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.sign import Sign

OUTPUTS = np.array([[-3, 0, 1, 4], [0.5, -0.5, 0.25, -0.75]])


def test_a_word_is_its_sign_times_the_nodes_mean_size():
    words, overflowed = quantise(Sign().codec(OUTPUTS), OUTPUTS)
    assert words.tolist() == [[-2, 2, 2, 2], [0.5, -0.5, 0.5, -0.5]]
    assert not overflowed.any()


def test_a_shared_level_is_the_mean_over_all_nodes():
    outputs = np.vstack([OUTPUTS, [8, -8, 8, 8]])
    assert Sign(range="shared").codec(outputs).levels.tolist() == [(2 + 0.5 + 8) / 3] * 3


def test_no_other_level_has_a_smaller_squared_error():
    outputs = np.random.default_rng(0).lognormal(size=(1, 500)) - 1
    words, _ = quantise(Sign().codec(outputs), outputs)
    assert np.argmin([np.square(factor * words - outputs).mean() for factor in (0.99, 1, 1.01)]) == 1
