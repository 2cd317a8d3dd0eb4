from itertools import pairwise

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from noisyvote_hw.random import draws
from noisyvote_hw.random.streams import Stream
from support.chance import LEVEL, assert_binomial, assert_follows, assert_mean, assert_share

KEYS = Stream((1, 0)).keys(range(8))
STRIDE = 0x9E3779B97F4A7C15
RADIAL_UNIFORMS, TO_SQUARED_RADII = draws._radial_uniforms.made, draws._to_squared_radii.made


def hits(keys, bits, rate, start, stop):
    """The mask of each word, (keys, samples)."""
    found, masks = np.empty((3, len(keys) * (stop - start)), np.int64), np.zeros((len(keys), stop - start), np.int64)
    words, flips = draws.rare_hits(keys, np.arange(len(keys)), np.full(len(keys), bits), rate, start, stop, found)
    masks[found[0, :words], found[1, :words]] = found[2, :words]
    assert (words, flips) == (np.count_nonzero(masks), np.bitwise_count(masks).sum())
    return masks


def splitmix(state):
    state %= 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def block_bits(key, block):
    """xoshiro128++ as published, in 16 lanes."""
    seeds = np.array([splitmix(int(key) + (32 * block + i) * STRIDE) for i in range(32)], np.uint64)
    s, out = seeds.view(np.uint32).reshape(4, 16), []
    for _ in range(draws.BLOCK // 16):
        total, shifted = s[0] + s[3], s[1] << 9
        out.append((total << 7 | total >> 25) + s[0])
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= shifted
        s[3] = s[3] << 11 | s[3] >> 21
    return np.concatenate(out)


def test_normals_are_box_muller_pairs_of_xoshiro_bits():
    high, low = block_bits(KEYS[0], 5).reshape(2, -1)
    radius = np.sqrt(-2 * np.log(((high >> 1) * 512.0 + (low & 511) + 0.5) / 2**40)) * np.where(high & 1, -1, 1)
    angle = ((low.view(np.int32) >> 9) + 0.5) / 2**23 * np.pi
    expected = np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])
    np.testing.assert_allclose(draws.normals(KEYS[:1], 5 * draws.BLOCK, 6 * draws.BLOCK)[0], expected, atol=1e-5)


@numba.njit
def squared_radii(bits, squares):
    RADIAL_UNIFORMS(bits, squares)
    TO_SQUARED_RADII(squares, len(squares))


def test_the_radius_is_accurate_from_zero_to_the_end_of_the_tail():
    numbers = np.concatenate([[0], np.geomspace(1, 2**40 - 1, draws.BLOCK // 2 - 1)]).astype(np.int64)
    squares = np.empty(len(numbers), np.float32)
    squared_radii(np.concatenate([numbers >> 9 << 1, numbers & 511]).astype(np.uint32), squares)
    np.testing.assert_allclose(squares, -2 * np.log((numbers + 0.5) / 2**40), rtol=1e-6, atol=2e-7)
    assert np.sqrt(squares[0]) == pytest.approx(7.54, abs=0.005)
    assert squares.min() >= 0


def test_gaussian_moments_and_shape():
    z = draws.normals(KEYS, 0, 2**19).ravel().astype(float)
    power = np.ones_like(z)
    for moment in (0, 1, 0, 3, 0, 15):
        assert_mean(power := power * z, moment)
    assert_follows(z[: 2**20], stats.norm)


def test_both_gaussian_tails_agree_with_theory_to_five_sigma():
    count, width = 2**29, 2**14
    tiles = (draws.normals(KEYS, start, start + width) for start in range(0, count // len(KEYS), width))
    far = np.concatenate([z[np.abs(z) > 3] for z in tiles])
    for level in (3, 3.5, 4, 4.5, 5, 5.5):
        assert_binomial(np.array([(far > level).sum(), (far < -level).sum()]), count, stats.norm.sf(level))


SAMPLERS = {
    "normals": draws.normals,
    "squared normals": lambda *span: draws.normals(*span) ** 2,
    "uniforms": draws.uniforms,
    "exponentials": draws.exponentials,
    "marks": lambda keys, *span: draws.bernoulli(keys, 0.3, *span),
    "hits": lambda keys, *span: hits(keys, 5, 0.04, *span),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_no_correlation_between_nodes_trials_or_lags(name):
    keys = np.concatenate([Stream((1, trial, "awgn")).keys(range(3)) for trial in range(2)])
    count, lags = 2**17, 2 * draws.BLOCK + 1
    spectra = np.fft.rfft(stats.zscore(SAMPLERS[name](keys, 0, count).astype(float), axis=1))
    scores = np.fft.irfft(spectra[:, None] * spectra.conj())[..., :lags] / np.sqrt(count)
    first, second, lag = np.indices(scores.shape)
    scores = scores[(lag > 0) | (first < second)]
    assert np.abs(scores).max() < stats.norm.isf(LEVEL / 2 / len(scores))
    assert_mean(scores**2, 1)


def test_every_place_in_a_block_is_standard_normal():
    z = draws.normals(KEYS, 0, 512 * draws.BLOCK).reshape(-1, draws.BLOCK).astype(float)
    assert_follows(z.sum(axis=0) / np.sqrt(len(z)), stats.norm)
    assert_follows(np.square(z).sum(axis=0), stats.chi2(len(z)))
    assert_follows(np.square(z).sum(axis=1), stats.chi2(draws.BLOCK))


@pytest.mark.parametrize("name", SAMPLERS)
@settings(derandomize=True, deadline=None, max_examples=30)
@given(offset=st.sampled_from([0, 1023, 2**32 - 700, 10**15]), cuts=st.sets(st.integers(0, 4000), min_size=2))
def test_a_draw_depends_only_on_its_key_and_index(name, offset, cuts):
    edges = sorted(offset + cut for cut in cuts)
    whole = SAMPLERS[name](KEYS, offset, offset + 4000)[2:4, min(cuts) : max(cuts)]
    np.testing.assert_array_equal(np.hstack([SAMPLERS[name](KEYS[2:4], *span) for span in pairwise(edges)]), whole)


def test_normals_are_scaled_and_added_to_the_named_rows_only():
    out = np.ones((3, 1500), np.float32)
    draws.add_normals(KEYS[:2], np.array([2, 0]), np.float32([0.5, 3]), 100, out)
    z = draws.normals(KEYS[:2], 100, 1600)
    np.testing.assert_allclose(out, 1 + np.array([3 * z[1], 0 * z[0], 0.5 * z[0]]), atol=3e-6)


def test_adding_normals_gives_the_bits_of_writing_them_and_then_adding():
    before = np.random.default_rng(0).normal(size=(2, 3000)).astype(np.float32)
    added, written = before.copy(), np.full_like(before, np.nan)
    for draw, out in ((draws.add_normals, added), (draws.write_normals, written)):
        draw(KEYS[:2], np.array([1, 0]), np.float32([0.3, 7]), 100, out)
    np.testing.assert_array_equal(added, written + before)


def test_exponentials_are_logarithms_of_xoshiro_bits_with_more_bits_in_the_tail():
    drawn = draws.exponentials(KEYS[:1], 0, 2**20)[0]
    for block in (0, drawn.argmax() // draws.BLOCK):
        bits, span = block_bits(KEYS[0], int(block)), (block * draws.BLOCK, (block + 1) * draws.BLOCK)
        fine = np.where(bits < 2**16, draws.uniforms(~KEYS[:1], *span)[0], 0.5)
        np.testing.assert_allclose(drawn[slice(*span)], -np.log(((bits >> 1) + fine) / 2**31), rtol=5e-7, atol=1e-7)
    assert bits.min() < 2**16
    assert drawn.min() >= 0


def test_the_exponential_tail_agrees_with_theory():
    count, width = 2**27, 2**14
    tiles = (draws.exponentials(KEYS, start, start + width) for start in range(0, count // len(KEYS), width))
    far = np.concatenate([x[x > 8] for x in tiles])
    for level in (8, 10, 12, 14, 16):
        assert_binomial((far > level).sum(), count, np.exp(-level))


def test_uniforms_are_splitmix_midpoints():
    expected = [((splitmix(int(KEYS[0]) + i * STRIDE) >> 12) + 0.5) / 2**52 for i in range(7, 40)]
    assert draws.uniforms(KEYS[:1], 7, 40)[0].tolist() == expected
    assert draws.uniforms(np.zeros(1, np.uint64), 0, 1)[0, 0] == 2.0**-53
    assert_follows(draws.uniforms(KEYS, 0, 2**15), stats.uniform)


@pytest.mark.parametrize("rate", [0, 1e-6, 1e-3, 0.3, 1 - 1e-4, 1])
def test_marks_have_their_rate(rate):
    assert_share(draws.bernoulli(KEYS, rate, 0, 2**22).ravel(), rate)


def test_marks_resolve_rates_finer_than_32_bits():
    tied = block_bits(KEYS[0], 0)
    marked = [draws.bernoulli(KEYS[:1], (int(bits) + 0.25) / 2**32, 0, len(tied))[0, i] for i, bits in enumerate(tied)]
    assert_share(np.array(marked), 0.25)


@pytest.mark.parametrize("bits", [1, 7, 8, 32])
@pytest.mark.parametrize("rate", [1e-6, 1e-4, 1e-2, 0.5, 0.99, 1])
def test_hits_have_their_rate_in_each_bit_and_word(rate, bits):
    width = draws.BLOCK * int(np.ceil(0.25 / rate))
    found, words = np.empty((3, 10**5), np.int64), len(KEYS) * width
    count, _ = draws.rare_hits(KEYS, np.arange(len(KEYS)), np.full(len(KEYS), bits), rate, 0, width, found)
    masks = found[2, :count]
    assert_binomial(np.array([np.count_nonzero(masks >> bit & 1) for bit in range(bits)]), words, rate)
    assert_binomial(count, words, 1 - (1 - rate) ** bits)
    assert_binomial(np.count_nonzero(np.bitwise_count(masks) == 2), words, stats.binom.pmf(2, bits, rate))
    assert masks.max() < 2**bits


def test_hits_fall_evenly_over_a_block():
    counts = hits(KEYS, 1, 0.05, 0, 256 * draws.BLOCK).reshape(-1, draws.BLOCK).sum(axis=0)
    assert LEVEL < stats.chi2.cdf(np.sum((counts - 2048 * 0.05) ** 2) / (2048 * 0.05 * 0.95), len(counts)) < 1 - LEVEL
    assert_binomial(counts[[0, -1]], 2048, 0.05)


@pytest.mark.parametrize("rate", [1e-7, 1e-3, 0.5])
def test_gaps_are_those_of_the_exact_logarithm(rate):
    gaps = np.empty(10_000, np.int32)
    states = KEYS[0] + np.arange(1, len(gaps) + 1, dtype=np.uint64) * draws._STRIDE
    draws._geometric(states, 1 / np.log1p(-rate), gaps, 0, len(gaps))
    np.testing.assert_array_equal(gaps, stats.geom.isf(draws.uniforms(KEYS[:1], 1, len(gaps) + 1)[0], rate))


@pytest.mark.parametrize("rate", [0.0, 5e-324, 1e-30])
def test_a_vanishing_rate_hits_nothing(rate):
    assert not hits(KEYS, 32, rate, 0, 5000).any()
