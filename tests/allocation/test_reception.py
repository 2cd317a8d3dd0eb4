import numpy as np

from noisyvote.allocation.reception import steady_noise
from noisyvote_hw.channels.model import LinkModel
from support.chance import assert_mean


def test_the_steady_noise_is_the_error_of_lossy_words_once_their_shrinking_is_undone():
    """The words have a variance of 4, and their mean of 0 stands in for the three in ten that are lost."""
    links = LinkModel.gaussian(np.array([[2.0]]))
    links.lose(np.array([0]), np.array([0.3]))
    (noise,) = steady_noise(links, gains=np.array([2.0]), spreads=np.array([4.0]))

    rng = np.random.default_rng(0)
    sent, added = rng.normal(0, [[2], [2**0.5]], (2, 50_000))
    received = np.where(rng.random(len(sent)) < 0.3, 0, (2 * sent + added) / 2)
    assert_mean(np.square(received / 0.7 - sent), noise)
