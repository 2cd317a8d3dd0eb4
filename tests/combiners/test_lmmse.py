"""`lmmse`, against direct solves in NumPy and the textbook's error rates for maximal-ratio combining."""

from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import binom, gamma

import noisyvote
from noisyvote.combiners.lmmse.solves import distinct, solve
from noisyvote.simulation.engine import record
from support.receiver import AWKWARD, combine, combiner
from support.scenarios import figure, one_hot, perfect, rate, recorded, stumps, symbol_error
from support.trials import prepare_trial, simulated

RNG = np.random.default_rng(0)
LEVEL = RNG.normal(0, 2, 200)
READINGS = LEVEL[:, None] + RNG.normal(size=(200, 5)) * np.linspace(0.3, 1.5, 5)
WEIGHTED = {"trials": 1, "inferences": 20_000, "sampling": "importance", "paired_inferences": 0}


def maximal_ratio(branches, mu):
    """The error of BPSK over Rayleigh branches. μ² is γ / (1 + γ) if the fades are known."""
    return ((1 - mu) / 2) ** branches * sum(comb(branches - 1 + k, k) * ((1 + mu) / 2) ** k for k in range(branches))


def faded(variance, **keys):
    return [{"kind": "awgn", "variance": variance}, {"kind": "fading", **keys}]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(size=st.integers(1, 20), cases=st.integers(1, 40), is_correlated=st.booleans(), seed=st.integers(0, 999))
def test_the_kernel_solves_each_case(size, cases, is_correlated, seed):
    rng = np.random.default_rng(seed)
    words, mixing, cross = rng.normal(size=(size, 30)), rng.normal(size=(size, size)), rng.normal(size=size)
    fixed, shared = words @ words.T / 30, mixing @ mixing.T * is_correlated
    variances, scales = 10 ** rng.uniform(-4, 12, (size, cases)), rng.uniform(0.1, 10, (size, cases))
    variances[rng.random((size, cases)) < 0.3] = np.inf
    found = solve(fixed, shared if is_correlated else shared[:0], cross, variances, scales)
    for weights, own, scale in zip(found.T, variances.T, scales.T, strict=True):
        used, matrix = own < np.inf, fixed + np.diag(own) + shared * np.outer(scale, scale)
        assert weights[used] == pytest.approx(np.linalg.solve(matrix[np.ix_(used, used)], cross[used]), rel=1e-6)
        assert not weights[~used].any()


def test_equal_columns_share_a_solve():
    states = RNG.choice(np.float32([-1, 1]), (6, 3000))
    firsts, groups = distinct(states)
    assert len(firsts) == 2**6
    np.testing.assert_array_equal(states[:, firsts[groups]], states)


@pytest.mark.parametrize(("offset", "equalise"), [(0, True), (101_325, True), (3, False)])
def test_each_prediction_is_the_least_squares_one(tmp_path, offset, equalise):
    covariance, gains = 0.5 * np.eye(5) + 0.3, np.array([1, 2, 0, 0.5, 1])
    channels = [{"kind": "awgn", "covariance": covariance.tolist()}, {"kind": "erasure", "rate": 0.2}]
    keys = {"channels": [*channels, {"kind": "fading", "block": 3, "equalise": equalise}], "combiners": ["lmmse"]}
    scenario = recorded(tmp_path, READINGS + offset, LEVEL + offset, "regression", 200, **keys)
    prepared = prepare_trial(scenario | {"gains": {"kind": "given", "values": gains.tolist()}})
    (words, (errors,)), fades = simulated(prepared), np.ones((5, 200))
    fades[gains > 0] = record(prepared.hardware, 200, {})[1].amplitudes
    moments = np.cov(READINGS.T, LEVEL, bias=True)
    for word, fade, error, level in zip(words.T, fades.T, errors, LEVEL, strict=True):
        if len(used := np.flatnonzero(~np.isnan(word) & (gains > 0))):
            noise = covariance[np.ix_(used, used)] / np.outer(gains[used] * fade[used], gains[used] * fade[used])
            centred = (word / (1 if equalise else fade) - READINGS.mean(axis=0) - offset)[used]
            best = LEVEL.mean() + moments[-1, used] @ np.linalg.solve(moments[np.ix_(used, used)] + noise, centred)
            assert error == pytest.approx(best - level, abs=1e-4)


def test_on_equal_words_it_is_maximal_ratio_combining_however_rare_a_class_is(tmp_path):
    labels = np.array([1.0] + [-1.0] * 19)
    scenario = recorded(tmp_path, np.tile(labels[:, None], 4), labels, "classification", channels=faded(0.5))
    results = noisyvote.run(scenario | {"combiners": ["lmmse"]}, workers=1)
    assert figure(results, "mismatch").value == rate(maximal_ratio(4, 0.5**0.5))
    assert figure(results, "false_negative_rate").value == rate(maximal_ratio(4, 0.5**0.5), 5000)


@pytest.mark.parametrize("modulation", [None, "bpsk", "qpsk"])
@pytest.mark.parametrize("sampling", ["plain", "importance"])
def test_an_error_in_the_estimate_acts_as_noise(tmp_path, modulation, sampling):
    """At an SNR γ, the estimate leaves (1 - ε) γ / (1 + ε γ), and a QPSK symbol has two bits' energy."""
    channels, branches, keys = faded(0.2, estimation_error=0.2), 3, {"gains": {"kind": "uniform", "budget": 12}}
    if modulation:
        channels[0] = {"kind": "digital", "modulation": modulation, "ebn0_db": 10 * np.log10(2.5)}
        branches, keys = 1, {"format": "sign", "gains": {"kind": "given", "values": [2]}}
    scenario = perfect(tmp_path, branches, channels=channels, combiners=["lmmse"], **keys)
    snr = 0.8 * 10 / (1 + 0.2 * 10 * (2 if modulation == "qpsk" else 1))
    truth = maximal_ratio(branches, (snr / (1 + snr)) ** 0.5)
    found = figure(scenario | ({"run": WEIGHTED} if sampling == "importance" else {}), "mismatch")
    assert found.value == rate(truth, 50_000 if modulation and sampling == "plain" else 20_000)


def test_it_allows_for_the_error_in_its_estimates(tmp_path):
    """Against fades that are drawn whole, as an estimate and its error, with a Rician link."""
    rng, variance, error = np.random.default_rng(1), 0.3, 0.3 / 3
    known, missed = (rng.normal(size=(2, 100, 200, 5)).T @ [1, 1j] for _ in range(2))
    known, missed = (2 / 3) ** 0.5 + (0.7 / 6) ** 0.5 * known.T, (error / 2) ** 0.5 * missed.T
    words = (((known + missed) * READINGS + variance**0.5 * rng.normal(size=(*known.shape, 2)) @ [1, 1j]) / known).real
    noise, moments = (variance + error / 2 * np.mean(READINGS**2, axis=0)) / abs(known) ** 2, np.cov(READINGS.T, LEVEL)
    weights = np.linalg.solve(moments[:5, :5] + noise[..., None] * np.eye(5), moments[5, :5])
    truth = np.mean((np.sum(weights * (words - READINGS.mean(axis=0)), axis=2) + LEVEL.mean() - LEVEL) ** 2)
    channels = faded(variance, k_factor=2, estimation_error=0.3)
    scenario = recorded(tmp_path, READINGS, LEVEL, "regression", 40_000, channels=channels, combiners=["lmmse"])
    assert figure(scenario, "mse").value == pytest.approx(truth, rel=0.05)


def test_on_fading_digital_links_it_beats_a_vote(tmp_path):
    """Least squares alone would leave equal words to the strongest link, and err far more often."""
    keys = {"format": "sign", "channels": ["fading", {"kind": "digital", "ebn0_db": 6}], "run": WEIGHTED}
    vote = binom.sf(5, 11, maximal_ratio(1, (1 / (1 + 10**-0.6)) ** 0.5))
    assert figure(perfect(tmp_path, 11, combiners=["lmmse"]) | keys, "mismatch").high < vote / 10


def test_importance_sampling_follows_its_weights(tmp_path):
    scenario = perfect(tmp_path, 30, channels=faded(0.6), combiners=["lmmse"])
    found = figure(scenario | {"run": WEIGHTED | {"trials": 3}}, "mismatch")
    truth = maximal_ratio(30, (1 / 2.2) ** 0.5)
    assert truth < 2e-9
    assert found.value == pytest.approx(truth, rel=0.15)
    assert found.low < truth < found.high < 1.3 * truth


def test_many_classes_are_orthogonal_signals_with_diversity(tmp_path):
    truth = quad(lambda power: gamma.pdf(power, 4) * symbol_error(3, (power / 0.01) ** 0.5), 0, 1.5, epsrel=1e-3)[0]
    scenario = one_hot(tmp_path, 4, 3, channels=faded(0.01), combiners=["lmmse"]) | {"run": WEIGHTED}
    assert figure(scenario, "mismatch").value == pytest.approx(truth, rel=0.15)


def test_its_mse_under_deep_fades_has_a_limit(tmp_path):
    scenario = recorded(tmp_path, READINGS, LEVEL, "regression", 20_000, channels=faded(1), combiners=["lmmse", "lr"])
    results = noisyvote.run(scenario, workers=1)
    assert figure(results, "mse", "lr").high == np.inf
    assert figure(results, "mse", "lmmse").high < 0.5


def test_it_fills_in_for_nodes_that_are_switched_off(tmp_path):
    """The node that is off always outvotes the one that is on."""
    labels = np.array([1.0, -1.0] * 4)
    scenario = recorded(tmp_path, np.column_stack([-labels, 3 * labels]), labels, "classification", 8)
    scenario |= {"gains": {"kind": "given", "values": [1, 0]}, "combiners": ["lmmse"]}
    assert figure(scenario, "mismatch").value == 0


def test_without_noise_it_decides_ties_as_the_ensemble_does(tmp_path):
    votes = RNG.choice([-0.1, 0.1], (300, 6))[:, [0, 0, 1, 2, 3, 4]]
    scenario = recorded(tmp_path, votes, np.sign(votes[:, 0]), "classification", 300, combiners=["lmmse"])
    assert figure(scenario, "mismatch").value == 0


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_rows_give_finite_results(task, case):
    evidence = AWKWARD[case](task)
    assert np.isfinite(combine(combiner("lmmse").fit(evidence), evidence.words)).all()


def test_bit_injection_gives_it_the_fades():
    """Dividing a word by its fade changes nothing that `lmmse` knows."""
    keys = {"memory": {"bits": 6}, "combiners": ["lmmse"]}
    one, other = (
        noisyvote.inject(stumps(3, channels=faded(0.1, equalise=equalise), **keys), workers=1).bits
        for equalise in (True, False)
    )
    counts = [table.select_dtypes("number").sum().to_numpy() for table in (one, other)]
    assert counts[0] == pytest.approx(counts[1], rel=1e-3)
