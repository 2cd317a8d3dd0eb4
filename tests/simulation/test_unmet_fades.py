"""Fades and faults that are too rare for a short run to meet, and that yet hold most of a mean."""

import numpy as np
import pytest
import scipy

import noisyvote
from noisyvote.scenario.loading.source import ScenarioError
from support.scenarios import figure, recorded

WORDS = 1 - 2.0 * (np.arange(16)[:, None] >> np.arange(4) & 1)  # independent, with a variance of 1
AIR = {"kind": "over_the_air", "variance": 0.1, "power": 1}
NOISE = {"kind": "awgn", "variance": 0.1}


def averaging(folder, channels, inferences=2000, trials=1, **keys):
    return recorded(folder, WORDS, WORDS.mean(axis=1), "regression", inferences, trials, channels=channels, **keys)


def run(scenario):
    return noisyvote.run(scenario, workers=1)


def limit_on_mse(limit):
    return [{"metric": "mse", "at_most": limit, "over": "rows"}]


@pytest.mark.parametrize(("threshold", "k_factor"), [(2e-5, 0), (1e-8, 0), (1e-4, 3)])
def test_a_rarely_silent_node_counts_under_inversion(tmp_path, threshold, k_factor):
    silent = scipy.stats.ncx2.cdf(2 * (k_factor + 1) * threshold, 2, 2 * k_factor) if k_factor else threshold
    truth = (4 * silent + threshold / 2) / 16
    air = AIR | {"policy": "inversion", "threshold": threshold, "variance": threshold**2 / 2}
    channels = [{"kind": "fading", "block": 100, "k_factor": k_factor}, air]
    done = run(averaging(tmp_path, channels, trials=5, requirements=limit_on_mse(truth / 2)))
    mse = figure(done, "mse")
    assert mse.value < truth / 2
    assert mse.theory == pytest.approx(truth, rel=0.2)  # 4 standard errors
    assert mse.high >= mse.theory
    assert done.requirements.verdict.item() == "undecided"


def test_the_fades_of_several_channels_are_independent_over_the_air(tmp_path):
    each = [{"kind": "fading", "label": f"link{node}", "nodes": [node]} for node in range(4)]
    air = AIR | {"policy": "optimal"}
    amplitudes = np.sort(np.random.default_rng(0).rayleigh(0.5**0.5, (100_000, 4)), axis=1)
    # The threshold policy: the weakest nodes send at full power, and the others arrive at one level.
    levels = ((0.1 + np.cumsum(amplitudes**2, axis=1)) / np.cumsum(amplitudes, axis=1)).min(axis=1)
    missing = np.maximum(1 - amplitudes / levels[:, None], 0)
    truth = np.mean(np.square(missing).sum(axis=1) + 0.1 / levels**2) / 16
    assert figure(run(averaging(tmp_path, [*each, air])), "mse").theory == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize(
    "combiner", ["native", {"kind": "trimmed_mean", "trim": 0.1}, {"kind": "native", "fixed_point": True}]
)
def test_fades_just_above_a_low_outage_level_count_in_the_mse(tmp_path, combiner):
    truth = 0.1 * scipy.special.exp1(1e-12) / 4
    channels = [{"kind": "fading", "outage_db": -120}, NOISE]
    done = run(averaging(tmp_path, channels, 20_000, combiners=[combiner], requirements=limit_on_mse(0.9 * truth)))
    mse = figure(done, "mse")
    assert mse.value < 0.6 * truth < truth < mse.high
    allowance = done.uncertainty.set_index("source").above["deep_fades"]
    assert allowance == pytest.approx(truth - 0.1 * scipy.special.exp1(0.3**2) / 4, rel=0.02)
    assert done.requirements.verdict.item() == "undecided"


@pytest.mark.parametrize(("combiner", "outage_db"), [("native", -20), ("lmmse", -120), ("median", -120)])
def test_deep_fades_that_are_met_or_harmless_keep_no_pass_back(tmp_path, combiner, outage_db):
    channels = [{"kind": "fading", "outage_db": outage_db}, NOISE]
    done = run(averaging(tmp_path, channels, 20_000, combiners=[combiner], requirements=limit_on_mse(0.3)))
    assert done.requirements.verdict.item() == "passes"


@pytest.mark.parametrize("channel", [NOISE, AIR])
def test_the_power_allows_for_a_fault_that_no_trial_met(tmp_path, channel):
    stuck = {"kind": "stuck_at", "nodes": [0], "value": 1000, "onset_s": 999_000}
    scenario = averaging(tmp_path, [channel], trials=5, faults=[stuck], energy={"symbol_s": 1})
    scenario["run"]["mission_s"] = 1e6
    done = run(scenario)
    truth = 4 + (1000**2 - 1) / 1000
    for metric in ("power", "energy_j"):
        assert figure(done, metric).value == pytest.approx(4)
        assert figure(done, metric).high >= truth


@pytest.mark.parametrize(
    "limit", [{"metric": "availability", "at_least": 0.99}, {"metric": "unanswered", "at_most": 0.01}]
)
def test_a_sum_of_dead_nodes_is_not_called_available(tmp_path, limit):
    dead = [{"kind": "crash", "nodes": [0, 1, 2, 3]}]
    with pytest.raises(ScenarioError, match="answers even when every node is dead"):
        run(averaging(tmp_path, [AIR], faults=dead, requirements=[limit]))


@pytest.mark.parametrize(("channel", "availability"), [(NOISE, [0]), (AIR, [])])
def test_only_separate_links_report_an_availability(tmp_path, channel, availability):
    dead = [{"kind": "crash", "nodes": [0, 1, 2, 3]}]
    table = run(averaging(tmp_path, [channel], faults=dead, combiners=["native"])).results
    assert table.query("metric == 'availability'").value.tolist() == availability
