import numpy as np
import pytest

from noisyvote_hw.signal.tile import MAX_WIDTH, NominalWords, Tile

WORDS = 1e8 + np.arange(15.0).reshape(3, 5) / 64
NODES = np.array([2, 0])


def blank(start=3, width=12):
    return Tile(NominalWords(WORDS, 1e8), start, np.zeros((3, width), np.float32))


@pytest.mark.parametrize(("start", "width"), [(0, 1), (3, 12), (10**12 + 4, MAX_WIDTH)])
def test_an_inference_runs_on_its_index_modulo_the_rows(start, width):
    tile, expected = blank(start, width), WORDS[NODES][:, np.arange(start, start + width) % 5]
    np.testing.assert_array_equal(tile.words(NODES), expected)
    np.testing.assert_array_equal(tile.received(NODES), expected - 1e8)
    np.testing.assert_array_equal(tile.words_at(NODES, np.array([0, width - 1])), expected[[0, 1], [0, -1]])


def test_a_small_change_to_a_large_word_is_kept_and_counted():
    tile = blank()
    words = tile.words(NODES)
    words[0, :4] += 2.0**-20
    assert tile.set_words(NODES, words) == 4
    np.testing.assert_array_equal(tile.words(NODES), words)
    assert not tile.lossy


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_word_that_is_not_finite_is_lost_and_stays_lost(value):
    tile = blank()
    tile.set_words(NODES, np.full((2, 12), value))
    assert tile.set_words(NODES, np.ones((2, 12))) == 0
    assert tile.lossy
    assert np.isnan(tile.deviation).all(axis=1).tolist() == [True, False, True]


def test_a_word_is_lost_only_once():
    tile, column = blank(), np.tile(np.arange(12), (2, 1))
    assert (tile.lose(NODES, column < 0), tile.lossy) == (0, False)
    assert (tile.lose(NODES, column < 4), tile.lose(NODES, column < 5), tile.lossy) == (8, 2, True)
    np.testing.assert_array_equal(np.isnan(tile.deviation[NODES]), column < 5)


def test_the_centred_words_grow_with_the_widest_tile():
    nominal = NominalWords(WORDS, 1e8)
    for width in (2, 1024, 1025, 7, 5000):
        tile = Tile(nominal, 4, np.zeros((3, width), np.float32))
        np.testing.assert_array_equal(tile.received(NODES), WORDS[NODES][:, np.arange(4, 4 + width) % 5] - 1e8)
