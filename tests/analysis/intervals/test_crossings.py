import numpy as np
import pytest
from scipy.stats import norm

from noisyvote.analysis.intervals import Estimate, clopper_pearson
from noisyvote.analysis.intervals.crossings import BEND_DB, bracket, crossing, crossing_interval


def test_crossings_are_exact_on_an_exponential():
    xs = np.array([0.0, 1, 3])
    assert crossing(xs, np.exp(-xs), np.exp(-2.5)) == pytest.approx(2.5)
    assert crossing(xs, np.exp(-xs), 1e-3) is None
    assert crossing(xs, np.exp(-xs), 2) is None


def error(decibels):
    return norm.sf(np.linspace(0.2, 3, 50)[:, None] * 10 ** (np.asarray(decibels) / 20)).mean(axis=0)


@pytest.mark.parametrize("snr_db", [-27, -16.8, -8, -2, 3])
def test_an_error_curve_is_read_to_a_tenth_of_a_decibel_from_steps_of_five(snr_db):
    swept = np.arange(-30.0, 11, 5)
    assert crossing(swept, error(swept), error([snr_db])[0], is_rate=True) == pytest.approx(snr_db, abs=0.1)


CURVES = {  # each is a function of the SNR as a ratio, and says whether it is a rate
    "MSE of a mean": (lambda snr: 2 + 1 / snr, False),
    "MSE of robust weights": (lambda snr: 0.1 + 1 / (1 + 30 * snr) + 0.3 / (1 + 0.5 * snr), False),
    "mismatch": (lambda snr: error(10 * np.log10(snr)), True),
    "error with a floor": (lambda snr: 0.04 + 0.92 * norm.sf(np.sqrt(snr)), True),
}


@pytest.mark.parametrize(("step", "width"), [(2.5, 0.1), (5, 1), (10, 6), (20, 20), (40, 40)])
@pytest.mark.parametrize("name", CURVES)
def test_the_bracket_holds_the_true_crossing_on_any_grid(name, step, width):
    (curve, is_rate), rng, found = CURVES[name], np.random.default_rng(0), []
    for truth in rng.uniform(-25, 3, 60):
        swept = np.arange(-30 - rng.random() * step, 5 + step, step)
        low, high = bracket(
            swept, curve(10 ** (swept / 10)), curve(10 ** (np.array([truth]) / 10))[0], is_rate, BEND_DB
        )
        found.append((low <= truth <= high, high - low))
    covered, widths = np.array(found).T
    assert covered.mean() >= 0.95
    assert np.median(widths) <= width + 1e-9


def test_a_curve_of_unknown_shape_may_cross_anywhere_in_the_gap():
    assert bracket(np.arange(4.0), np.array([8.0, 4, 2, 1]), 3) == (1, 2)


@pytest.mark.parametrize("step", [1, 5, 15])
def test_the_interval_covers_over_seeds(step):
    rng, covered = np.random.default_rng(0), []
    for truth in rng.uniform(-12, 0, 100):
        swept = np.arange(-20 - rng.random() * step, 6 + step, step)
        estimates = np.array([clopper_pearson(hits / 3000, 3000) for hits in rng.binomial(3000, error(swept))])
        if found := crossing_interval(swept, estimates, Estimate.exact(error([truth])[0]), True, BEND_DB):
            covered.append(found.low <= truth <= found.high)
    assert len(covered) > 90
    assert np.mean(covered) >= 0.95
