"""The closed forms against truth worked out here, and the simulation against both."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import stats

import noisyvote
from support.chance import assert_binomial, assert_mean
from support.scenarios import figure, perfect, rate, recorded, stumps, trees
from support.trials import prepare_trial, run_one_trial, simulated

Q = stats.norm.sf
NOISE, ERASURE = {"kind": "awgn", "variance": 1}, {"kind": "erasure", "rate": 0.3}


def check(scenario, metric, expected, combiner=None):
    row = figure(scenario, metric, combiner)
    assert row.theory == pytest.approx(expected, rel=1e-9, abs=1e-15)
    assert row.value == rate(expected)


def test_correlated_noise_through_gains(tmp_path):
    covariance, gains = np.array([[4, 1.5], [1.5, 1]]), np.array([2, 0.5])
    keys = {"channels": [{"kind": "awgn", "covariance": covariance.tolist()}]}
    scenario = perfect(tmp_path, 2, gains={"kind": "given", "values": gains.tolist()}, **keys)
    check(scenario, "mismatch", Q(2 / math.sqrt(1 / gains @ covariance @ (1 / gains))))


def test_a_node_that_is_off_adds_neither_signal_nor_noise(tmp_path):
    scenario = perfect(
        tmp_path,
        3,
        gains={"kind": "given", "values": [1, 0, 1]},
        faults=[{"kind": "stuck_at", "nodes": [1], "value": 100}],
        channels=[{"kind": "awgn", "variance": [1, 1000, 3]}],
        combiners=[{"kind": "given", "weights": [1, 50, 2]}],
    )
    check(scenario, "mismatch", Q(3 / math.sqrt(1 + 4 * 3)))


def test_erasures_with_noise(tmp_path):
    heard = stats.binom(3, 0.7).pmf
    expected = heard(0) + sum(heard(k) * Q(math.sqrt(k)) for k in (1, 2, 3))
    results = noisyvote.run(perfect(tmp_path, 3, channels=[NOISE, ERASURE]), workers=1)
    check(results, "error", expected)
    check(results, "unanswered", 0.3**3)


def test_majority_on_equal_links_is_binomial(tmp_path):
    scenario = perfect(tmp_path, 25, channels=[NOISE | {"variance": 16}], combiners=["majority"])
    check(scenario, "mismatch", stats.binom(25, Q(0.25)).sf(12))


def test_majority_with_unequal_links_losses_and_abstentions(tmp_path):
    outputs, labels = np.array([[1, -0.5, 0.3, 0], [-1, -0.2, 0.4, -0.1]]), [1, -1]
    deviations, expected = np.array([1, 2, 0.5]), 0
    for row, label in zip(outputs, labels, strict=True):
        ayes = [*Q(-row[:3] / deviations), row[3] > 0]
        noes = [*Q(row[:3] / deviations), row[3] < 0]
        laws = [{1: 0.7 * aye, -1: 0.7 * no, 0: 0.7 * (1 - aye - no), None: 0.3} for aye, no in zip(ayes, noes)]  # noqa: B905
        for votes in product([1, -1, 0, None], repeat=4):
            wrong = set(votes) == {None} or (sum(filter(None, votes)) >= 0) != (label > 0)
            expected += (
                wrong * math.prod(distribution[vote] for distribution, vote in zip(laws, votes, strict=True)) / 2
            )
    channels = [{"kind": "awgn", "variance": [1, 4, 0.25, 0]}, ERASURE]
    check(
        recorded(tmp_path, outputs, labels, "classification", channels=channels, combiners=["majority"]),
        "error",
        expected,
    )


@pytest.mark.parametrize("ensemble", ["gradient_boosting", "bagging"])
@pytest.mark.parametrize("loss", [0.2, 0.95])
def test_the_mse_of_many_nodes_with_lost_words(ensemble, loss):
    covariance = 100 * (np.eye(24) + 0.3)
    channels = [{"kind": "awgn", "covariance": covariance.tolist()}, {"kind": "erasure", "rate": loss}]
    scenario = trees(inferences=100_000, ensemble={"kind": ensemble, "size": 24, "max_depth": 2}, channels=channels)
    scenario |= {"format": {"kind": "fixed", "bits": 8}, "faults": [{"kind": "bit_flip", "rate": 0.01}]}
    prepared, forecast = prepare_trial(scenario), run_one_trial(scenario).scores[0].forecast
    errors = simulated(prepared)[1].reshape(-1, prepared.truth.rows)
    squares = np.square(np.where(np.isnan(errors), prepared.truth.centres.result - prepared.truth.targets, errors))
    assert_mean(squares.mean(axis=1), forecast.values["mse"])
    assert forecast.variance_within == pytest.approx(squares.var(axis=0).mean(), rel=0.25)


@pytest.mark.parametrize("ensemble", ["gradient_boosting", "bagging"])
def test_the_forms_for_many_nodes_equal_the_sum_over_patterns(ensemble, monkeypatch):
    shared = {"kind": "crash", "nodes": [0, 2], "together": True, "mean_up_s": 2, "mean_down_s": 1}
    scenario = trees(inferences=1, ensemble={"kind": ensemble, "size": 5, "max_depth": 2})
    scenario["channels"] = [{"kind": "awgn", "covariance": (50 * np.eye(5) + 20).tolist()}, ERASURE | {"rate": 0.6}]
    scenario["channels"].append({"kind": "impulsive", "rate": 0.1, "variance": [100, 200, 300, 400, 500]})
    scenario["faults"] = [shared] * (ensemble == "gradient_boosting")
    enumerated = run_one_trial(scenario).scores[0].forecast
    monkeypatch.setattr("noisyvote.simulation.closed_forms.erasures._MOST_TERMS", 0)
    short = run_one_trial(scenario).scores[0].forecast
    assert short.missing != enumerated.missing
    assert short.values == pytest.approx(enumerated.values, rel=1e-9)


def test_a_median_without_noise_is_tried_on_every_pattern(tmp_path):
    outputs, targets, expected = np.array([[1.0, 2, 7], [0, 5, 6]]), np.array([2.0, 4]), 0
    words = np.column_stack([outputs[:, :2], [50, 50]])
    for arrived in map(np.array, product([False, True], repeat=3)):
        predictions = np.median(words[:, arrived], axis=1) if arrived.any() else targets.mean()
        expected += np.where(arrived, 0.7, 0.3).prod() * np.square(predictions - targets).mean()
    stuck = {"kind": "stuck_at", "nodes": [2], "value": 50}
    row = figure(
        recorded(tmp_path, outputs, targets, "regression", faults=[stuck], channels=[ERASURE], combiners=["median"]),
        "mse",
    )
    assert row.theory == pytest.approx(expected, rel=1e-6)
    assert row.value == pytest.approx(expected, abs=2.3 * (row.high - row.low) / 2)


@pytest.mark.parametrize("kind", ["median", "trimmed_mean", "majority"])
def test_with_nothing_random_theory_is_the_result(kind):
    row = figure(stumps(combiners=[kind], faults=[{"kind": "stuck_at", "nodes": [0, 1], "value": 1}]), "mismatch")
    assert row.theory == pytest.approx(row.value, rel=1e-12)
    assert row.value > 0


def test_bit_flips_add_the_variance_of_their_bits(tmp_path):
    """A word of 0 has no bit set: the bits weigh 1, 2, 4 and -8."""
    keys = {"format": {"kind": "fixed", "bits": 4, "fraction_bits": 0}, "faults": [{"kind": "bit_flip", "rate": 0.1}]}
    scenario = recorded(tmp_path, [[0.0], [0.0]], [1, -1], "regression", **keys)
    expected = 1 + 0.1**2 + 0.1 * 0.9 * 85
    assert figure(scenario, "mse").theory == pytest.approx(expected)
    assert_mean(np.square(simulated(prepare_trial(scenario))[1].reshape(-1, 2)).mean(axis=1), expected)


def test_late_words_are_lost_ones(tmp_path):
    timing = {"compute": {"kind": "constant", "mean_s": 5e-4}, "link": {"kind": "exponential", "mean_s": [1e-3, 2e-3]}}
    check(perfect(tmp_path, 2, timing=timing | {"deadline_s": 1.5e-3}), "unanswered", math.exp(-1 - 0.5))


@pytest.mark.parametrize("link", [{}, {"link": {"kind": "constant", "mean_s": 1e-3}, "deadline_s": 3e-3}])
def test_one_queue_is_m_m_1(link, tmp_path):
    """With or without a link, 2 ms are left for the queue."""
    timing = {"arrivals": "poisson", "compute": {"kind": "exponential", "mean_s": 5e-4}, "deadline_s": 2e-3} | link
    scenario = perfect(tmp_path, 1, inferences=20_000, timing=timing)
    trial_results = [run_one_trial(scenario, trial) for trial in range(30)]
    assert trial_results[0].scores[0].forecast.values["unanswered"] == pytest.approx(math.exp(-2))
    assert_mean([result.scores[0].sums["unanswered"].mean for result in trial_results], math.exp(-2))


def test_a_group_goes_down_as_one_and_starts_in_the_steady_state(tmp_path):
    crash = {"kind": "crash", "mean_up_s": 300, "mean_down_s": 100}
    for together, expected in ((True, 0.25), (False, 0.25**2)):
        scenario = perfect(tmp_path, 2, inferences=1, trials=200, faults=[crash | {"together": together}])
        row = figure(scenario, "unanswered")
        assert row.theory == pytest.approx(expected)
        assert_binomial(round(200 * row.value), 200, expected)


@pytest.mark.parametrize(
    "keys",
    [
        {"channels": [NOISE | {"onset_s": 1}]},
        {"channels": [NOISE, {"kind": "fading"}]},
        {"channels": [{"kind": "impulsive", "rate": 0.1, "variance": 9}]},
        {"faults": [{"kind": "crash", "mean_up_s": 3}]},
        {"faults": [{"kind": "drift", "offset_per_s": 1}]},
        {"channels": [NOISE], "combiners": ["median"]},
        {"combiners": ["guarded"]},
        {"channels": [{"kind": "awgn", "covariance": [[1, 0.5], [0.5, 1]]}], "combiners": ["majority"]},
        {"timing": {"compute": {"kind": "exponential", "mean_s": 5e-4}, "deadline_s": 1e-3}},
    ],
)
def test_no_theory_where_none_holds(keys, tmp_path):
    forecast = run_one_trial(perfect(tmp_path, 2, inferences=2000, **keys)).scores[0].forecast
    assert "mismatch" not in forecast.values
    assert forecast.missing


def test_the_bounds_need_gaussian_noise_alone(tmp_path):
    channels = [{"kind": "awgn", "variance": [1, 4]}]
    expected = {"bound_lower": Q(1.25**0.5), "bound_upper": Q(2 / 5**0.5), "bound_chernoff": math.exp(-0.4) / 2}
    assert run_one_trial(perfect(tmp_path, 2, inferences=1, channels=channels)).bounds == pytest.approx(expected)
    lossy = run_one_trial(perfect(tmp_path, 2, inferences=1, channels=[*channels, ERASURE]))
    assert np.isnan([lossy.bounds[name] for name in expected]).all()


@pytest.mark.parametrize(("deadline_s", "unanswered"), [(0.3, 0), (0.299999999, 1)])
def test_a_tenth_and_two_tenths_of_a_second_are_three(deadline_s, unanswered, tmp_path):
    compute, link = ({"kind": "constant", "mean_s": mean_s} for mean_s in (0.1, 0.2))
    timing = {"rate_hz": 10, "compute": compute, "link": link, "deadline_s": deadline_s}
    row = figure(perfect(tmp_path, 1, inferences=1000, timing=timing), "unanswered")
    assert row.value == row.theory == unanswered
