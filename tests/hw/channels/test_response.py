import numpy as np

from noisyvote_hw.channels.response import LinkResponse
from support.chance import assert_mean, assert_share


def test_two_links_in_a_row_respond_as_words_that_are_sent_through_both():
    first, second = LinkResponse(0.8, 0.5, 0.3, 0.2), LinkResponse(0.5, -1, 0.1, 0.4)
    rng = np.random.default_rng(0)
    sent = rng.normal(size=50_000)
    words = sent
    for link in (first, second):
        words = link.slope * words + rng.normal(link.offset, link.variance**0.5, len(words))
        words[rng.random(len(words)) < link.loss] = np.nan

    both = first.then(second)
    is_lost = np.isnan(words)
    noise = (words - both.slope * sent - both.offset)[~is_lost]
    assert_share(is_lost, both.loss)
    assert_mean(noise, 0)
    assert_mean(np.square(noise), both.variance)
