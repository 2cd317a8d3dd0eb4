"""Time, energy, and trials in parts."""

import math
import time

import numpy as np
import pytest
from scipy import stats

import noisyvote
from noisyvote.simulation.replay import replay
from noisyvote.simulation.trial import run_trial
from support.chance import assert_mean
from support.scenarios import figure, perfect, recorded, stumps, trees
from support.trials import prepare_trial, received, run_one_trial, simulated

NOISE = {"kind": "awgn", "snr_db": 0}


def constant(mean_s):
    return {"kind": "constant", "mean_s": mean_s}


@pytest.mark.parametrize("model", [stumps, trees])
@pytest.mark.parametrize("arrivals", ["periodic", "poisson"])
def test_parts_add_up_to_the_whole_trial(model, arrivals):
    scenario = model(inferences=30_000, combiners=["native", "median"], format="fixed")
    scenario["run"]["paired_inferences"] = 12_000
    scenario["faults"] = [{"kind": "bit_flip", "rate": 1e-3}]
    scenario["channels"] = [NOISE, {"kind": "erasure", "rate": 0.02}, {"kind": "fading"}]
    scenario["timing"] = {"arrivals": arrivals, "link": {"kind": "exponential", "mean_s": 1e-3}, "deadline_s": 3e-3}
    prepared = prepare_trial(scenario | {"energy": {"compute_j": 1, "idle_w": 2}})
    first, second, last = (run_trial(prepared, True, *part) for part in ((0, 8192), (8192, 16384), (16384, None)))
    whole, parts = run_trial(prepared, True), first + second + last
    assert (parts.inferences, parts.counts, parts.latency) == (whole.inferences, whole.counts, whole.latency)
    assert parts.energy_j == pytest.approx(whole.energy_j)
    for mine, theirs in zip(parts.scores, whole.scores, strict=True):
        assert (mine.worst, mine.tail, mine.forecast) == (theirs.worst, theirs.tail, theirs.forecast)
        sums = mine.sums | mine.budget
        for name, one in (theirs.sums | theirs.budget).items():
            own = sums.pop(name)
            assert [own.n, own.total, own.squares, *own.slices] == pytest.approx(
                [one.n, one.total, one.squares, *one.slices]
            )
        assert not sums


@pytest.mark.parametrize("fault", [{"kind": "stuck_at", "value": 9}, {"kind": "crash"}])
@pytest.mark.parametrize("rate_hz", [1000, 3, 7, 11, 29, 44_100])
def test_a_timed_fault_acts_from_its_onset_to_just_before_its_end(fault, rate_hz, tmp_path):
    for onset_s in (1, 3):
        keys = {"timing": {"rate_hz": rate_hz}, "faults": [fault | {"onset_s": onset_s, "end_s": 7}]}
        (words,) = received(perfect(tmp_path, 1, inferences=8 * rate_hz, **keys))
        np.testing.assert_array_equal(np.flatnonzero(np.abs(words) != 1), np.arange(onset_s * rate_hz, 7 * rate_hz))


def test_a_node_is_down_while_any_crash_holds_it(tmp_path):
    faults = [{"kind": "crash", "onset_s": 1, "end_s": 3}, {"kind": "crash", "label": "b", "onset_s": 2, "end_s": 4}]
    assert figure(perfect(tmp_path, 1, inferences=8000, faults=faults), "unanswered").value == 3 / 8


def test_up_and_down_times_are_exponential(tmp_path):
    crash = {"kind": "crash", "mean_up_s": 0.9, "mean_down_s": 0.3}
    (words,) = received(perfect(tmp_path, 1, inferences=10**6, faults=[crash]))
    changes = np.flatnonzero(np.diff(np.isnan(words))) + 1
    spells_s, is_down = np.diff(changes) / 1000, np.isnan(words[changes[:-1]])
    for own, mean_s in ((spells_s[is_down], 0.3), (spells_s[~is_down], 0.9)):
        assert stats.kstest(own, stats.expon(scale=mean_s).cdf).pvalue > 1e-5


def test_upsets_come_at_their_rate_on_every_stored_bit():
    fault = {"kind": "upset", "nodes": [1, 2], "fit_per_mbit": 3.6e9, "acceleration": 1e7, "onset_s": 2, "end_s": 42}
    prepared = prepare_trial(
        trees(inferences=50_000, memory={"protection": "secded", "scrub_every_s": 1}, faults=[fault])
    )
    expected = 0.01 * 40 * sum(image.size_bits for image in prepared.hardware.images[1:3])
    assert run_trial(prepared, False).counts["faults.upset.injected"] == pytest.approx(
        expected, abs=4.5 * expected**0.5
    )


def test_damage_stays_until_a_scrub():
    upset = {"kind": "upset", "rate_per_bit_s": 0.1, "end_s": 0.5}
    scenario = trees(inferences=4000, memory={"scrub_every_s": 2})
    changed = (received(scenario | {"faults": [upset]}) != received(scenario)).any(axis=0)
    assert changed[1900:2000].any()
    assert not changed[2000:].any()


def test_an_outage_lets_an_overloaded_queue_drain(tmp_path):
    """Jobs of 2 ms come each millisecond, so the k-th after an idle spell takes k + 2 ms."""
    timing, outage = {"compute": constant(2e-3), "deadline_s": 0.011}, {"kind": "crash", "onset_s": 0.1, "end_s": 0.2}
    (words,) = received(perfect(tmp_path, 1, inferences=400, timing=timing, faults=[outage]))
    assert np.flatnonzero(~np.isnan(words)).tolist() == [*range(10), *range(200, 210)]


def test_latency_is_that_of_the_slowest_node_that_is_on(tmp_path):
    timing = {"compute": constant(5e-4), "link": {"kind": "exponential", "mean_s": [1e-3, 1e-3, 9]}}
    results = noisyvote.run(
        perfect(tmp_path, 3, timing=timing, gains={"kind": "given", "values": [1, 1, 0]}), workers=1
    )
    for name, share in (("p50", 0.5), ("p99", 0.99)):
        row = figure(results, f"latency_{name}_s")
        assert abs(row.value - (5e-4 - 1e-3 * math.log(1 - share**0.5))) < row.high - row.low < 0.1 * row.value


def test_energy_by_hand(tmp_path):
    """One node is off, and one is down for half of the trial."""
    scenario = perfect(tmp_path, 3, inferences=8000, format={"kind": "fixed", "bits": 8})
    scenario["gains"] = {"kind": "given", "values": [2, 0, 1]}
    scenario["faults"] = [{"kind": "crash", "nodes": [0], "onset_s": 4}]
    scenario["energy"] = {"compute_j": 1e-6, "link_j_per_bit": 1e-8, "idle_w": 5e-3}
    assert figure(scenario, "energy_j").value == pytest.approx(1.5e-6 + 8e-8 * (0.5 * 4 + 1) + 2 * 5e-6)


def test_scrubbing_costs_each_stored_bit_each_period():
    result = run_one_trial(trees(memory={"scrub_every_s": 0.5, "protection": "tmr"}, energy={"scrub_j_per_bit": 1}))
    assert result.energy_j == pytest.approx(result.design.memory_bits * result.inferences / 1000 / 0.5)


def test_a_paced_run_waits_for_the_wall_clock_and_gives_the_same_words():
    scenario = stumps(inferences=569, channels=[NOISE], timing={"rate_hz": 2000})
    unpaced, prepared = (
        run_one_trial(scenario),
        prepare_trial(scenario | {"timing": {"rate_hz": 2000, "pacing": "wall_clock"}}),
    )
    began = time.monotonic()
    paced = run_trial(prepared, True)
    assert time.monotonic() - began >= 568 / 2000
    assert paced.scores == unpaced.scores
    assert paced.lag_s >= 0
    assert unpaced.lag_s is None


def test_a_word_that_overflows_to_infinity_is_lost_and_counted(tmp_path):
    result = run_one_trial(recorded(tmp_path, [[1e6, 3], [2, 4]], [3, 3], "regression", 100, format="float"))
    assert result.scores[0].sums["mse"].total == 0
    assert result.counts["nodes.overflows"] == result.counts["nodes.non_finite"] == 50


def test_a_lost_part_of_a_boosted_sum_counts_as_typical():
    ensemble, down = {"kind": "gradient_boosting", "size": 4}, [{"kind": "crash", "nodes": [0]}]
    off = {"kind": "given", "values": [0, 1, 1, 1]}
    crashed, switched_off = (
        prepare_trial(trees(inferences=1, ensemble=ensemble, **keys)) for keys in ({"faults": down}, {"gains": off})
    )
    model = crashed.model
    expected = (
        model.ensemble.base + model.exact.training.outputs[0].mean() + model.exact.evaluation.outputs[1:].sum(axis=0)
    )
    for prepared in (crashed, switched_off):
        np.testing.assert_allclose(simulated(prepared)[1][0] + prepared.truth.targets, expected, rtol=1e-5)


@pytest.mark.parametrize("faults", [[], [{"kind": "crash", "mean_up_s": 0.1, "mean_down_s": 0.1}]])
def test_a_replay_is_the_run(faults):
    prepared = prepare_trial(trees(channels=[NOISE], faults=faults, timing={"arrivals": "poisson"}))
    words, results = simulated(prepared)
    replays = list(replay(prepared, [4000, 7, 8]))
    for one in replays:
        np.testing.assert_array_equal(one.stages["channels.awgn"], words[:, one.inference])
        np.testing.assert_array_equal(one.results, results[:, one.inference] + prepared.truth.targets[one.row])
    assert replays[-1].time_s == pytest.approx(4, abs=4.5 * 4000**0.5 / 1000)


def test_the_timeline_shows_each_nodes_state(tmp_path):
    faults = [
        {"kind": "crash", "nodes": [0], "onset_s": 4},
        {"kind": "stuck_at", "nodes": [1], "value": -9, "end_s": 2},
    ]
    scenario = perfect(tmp_path, 4, inferences=8000, faults=faults, gains={"kind": "given", "values": [1, 1, 0, 1]})
    timeline = run_one_trial(scenario).timeline
    assert timeline.states == ["0" * 100 + "5" * 100, "4" * 50 + "0" * 150, "6" * 200, "0" * 200]
    assert (timeline.bin_s, timeline.losses) == (0.04, [[0.5] * 50 + [0] * 150])


def test_scores_are_those_of_the_results():
    prepared = prepare_trial(trees(channels=[NOISE]))
    errors, (score,) = simulated(prepared)[1][0].astype(float), run_trial(prepared, True).scores
    assert score.sums["mse"].total == pytest.approx(np.sum(errors**2))
    assert score.sums["mse"].squares == pytest.approx(np.sum(errors**4))
    assert score.sums["mae"].total == pytest.approx(np.abs(errors).sum())
    assert (score.worst.size, score.worst.inference) == (np.abs(errors).max(), np.abs(errors).argmax())
    assert_mean(score.sums["mse"].slices, score.forecast.values["mse"])


@pytest.mark.parametrize("lost", [0, 0.2])
def test_a_large_offset_leaves_the_mse_alone(lost, tmp_path):
    rng = np.random.default_rng(1)
    targets = rng.normal(size=100) * 1e-2
    outputs = targets[:, None] + rng.normal(size=(100, 5)) * 1e-3
    combiners = ["bem", "robust_gem", "median", "trimmed_mean"]
    combiners += [{"kind": kind, "intercept": True} for kind in ("robust_lr", "guarded")]
    keys = {"combiners": combiners, "channels": [{"kind": "awgn", "variance": 1e-6}, {"kind": "erasure", "rate": lost}]}
    plain, pascals = (
        run_one_trial(recorded(tmp_path, outputs + offset, targets + offset, "regression", 5000, **keys)).scores
        for offset in (0, 101_325)
    )
    assert [one.sums["mse"].mean for one in pascals] == pytest.approx([one.sums["mse"].mean for one in plain], rel=1e-4)
