"""Exhaustive injection, against flipping by hand and against direct simulation."""

from dataclasses import replace

import numpy as np
import pytest

import noisyvote
from noisyvote.analysis.intervals import clopper_pearson
from noisyvote.injection.rates.timing import exposure
from noisyvote.simulation.engine import Simulation
from noisyvote.simulation.hosting import software_cores
from noisyvote.simulation.readout import Readout
from support.scenarios import figure, perfect, stumps, trees
from support.trials import prepare_trial, simulated

FIT_S = 3.6e12


def fit(results, protection, metric):
    (row,) = results.fit[(results.fit.protection == protection) & (results.fit.metric == metric)].itertuples()
    return row


def test_each_bit_equals_a_flip_by_hand():
    scenario = trees(3, memory={"bits": 8}, combiners=["bem", "median"])
    scenario["run"]["tolerance"] = 2.1
    table, hardware = noisyvote.inject(scenario).bits, prepare_trial(scenario).hardware
    assert len(table) == 2 * sum(image.size_bits for image in hardware.images)
    for row in table.sample(400, random_state=1).itertuples():
        image, outputs = hardware.images[row.node], hardware.outputs.copy()
        stored = image.words.copy()
        stored[row.word] ^= np.uint64(1 << row.bit)
        outputs[row.node] = image.outputs(hardware.inputs, stored)
        combine = np.mean if row.combiner == "bem" else np.median
        assert row.silent == pytest.approx(np.mean(np.abs(combine(outputs, 0) - combine(hardware.outputs, 0)) > 2.1))
        assert row.detected == pytest.approx(np.isnan(outputs[row.node]).mean())


@pytest.mark.parametrize(("protection", "silent", "detected"), [("parity", 0, 1), ("secded", 0, 0), ("tmr", 0, 0)])
def test_a_code_stops_every_single_flip(protection, silent, detected):
    table = noisyvote.inject(stumps(3, memory={"protection": protection})).bits
    assert (table.silent.max(), table.detected.max()) == (silent, detected)


def test_adjacent_flips_get_past_parity_but_not_tmr():
    upset = {"kind": "upset", "fit_per_mbit": 1000, "adjacent": [0.9, 0.1]}
    results = noisyvote.inject(stumps(3, memory={"scrub_every_s": 1}, faults=[upset]))
    bare, parity, tmr = (fit(results, protection, "fit_silent") for protection in ("none", "parity", "tmr"))
    assert 0.05 < parity.value / bare.value < 0.2
    assert 0 < tmr.value < 1e-9 * bare.value
    assert tmr.bits == 3 * bare.bits


def test_there_is_no_fit_without_a_rate():
    results = noisyvote.inject(stumps(3, memory={}))
    assert results.fit.empty
    assert "No FIT is given" in results.summary[-1]


def test_fit_ignores_the_acceleration_and_follows_the_rate():
    def silent(**keys):
        return fit(
            noisyvote.inject(stumps(3, memory={}, faults=[{"kind": "upset", **keys}])), "none", "fit_silent"
        ).value

    harmful = (noisyvote.inject(stumps(3, memory={})).bits.silent > 0).sum()
    assert silent(fit_per_mbit=1e6, acceleration=1e9) == pytest.approx(harmful)
    assert silent(rate_per_bit_s=2 / FIT_S) == pytest.approx(2 * harmful)


def test_recorded_outputs_are_refused(tmp_path):
    with pytest.raises(noisyvote.InputError, match="no memory to inject"):
        noisyvote.inject(perfect(tmp_path, 2))


@pytest.mark.parametrize("inferences", [0.3, 1, 7.5, 400])
def test_exposure_is_the_mean_over_the_time_of_the_strike(inferences):
    rng, shares = np.random.default_rng(0), np.array([0.004, 0.3, 1])
    left = np.floor(rng.uniform(0, inferences, 400_000) + rng.random(400_000))
    assert exposure(shares, inferences) == pytest.approx((1 - (1 - shares[:, None]) ** left).mean(axis=1), abs=3e-3)


def failed_periods(scenario, period, periods):
    """How many scrub periods of a direct simulation hold a silent failure, and how many a flagged one."""
    prepared, silent, flagged = prepare_trial(scenario), 0, 0
    sound = np.tile(
        prepared.hardware.outputs.mean(axis=0) - prepared.truth.targets, 2 + 64 * period // prepared.truth.rows
    )
    simulation = Simulation(
        prepared.hardware,
        software_cores(prepared.hardware),
        Readout(prepared, prepared.hardware),
    )
    for batch in simulation.run(0, period * periods, 64 * period):
        results = batch.trimmed[0]
        flags = np.zeros(len(results), bool) if batch.flagged is None else batch.flagged
        moved = np.abs(results - sound[batch.start % prepared.truth.rows :][: len(results)]) > 1.1
        silent += (moved & ~flags).reshape(-1, period).any(axis=1).sum()
        flagged += flags.reshape(-1, period).any(axis=1).sum()
    return silent, flagged


@pytest.mark.parametrize(
    ("protection", "rate", "adjacent", "metric"),
    [
        ("none", 2e-5, [1], "fit_silent"),
        ("none", 2e-5, [1], "fit_detected"),
        ("secded", 8e-4, [1], "fit_detected"),
        ("tmr", 2e-3, [1], "fit_silent"),
        ("tmr", 1e-3, [0.2, 0.3, 0.5], "fit_silent"),
    ],
)
def test_fit_agrees_with_a_simulation_at_an_accelerated_rate(protection, rate, adjacent, metric):
    period, periods = 1000, 6400 if protection == "none" else 1280
    upset = {"kind": "upset", "rate_per_bit_s": rate, "adjacent": adjacent}
    scenario = trees(2, memory={"protection": protection, "scrub_every_s": 1}, faults=[upset])
    scenario["run"]["tolerance"] = 1.1
    predicted = fit(noisyvote.inject(scenario), protection, metric)
    failures = failed_periods(scenario, period, periods)[metric == "fit_detected"]
    _, low, high = -np.log1p(-np.array(clopper_pearson(failures / periods, periods))) * FIT_S
    assert failures >= 8
    assert predicted.low < high
    assert low < predicted.high
    assert 0.75 * low < predicted.value < 1.25 * high


def test_the_silent_share_agrees_with_a_run():
    scenario = stumps(
        5, 1_000_000, 40, memory={"scrub_every_s": 0.5}, faults=[{"kind": "upset", "rate_per_bit_s": 1e-3}]
    )
    measured = figure(scenario, "silent")
    assert measured.low < fit(noisyvote.inject(scenario), "none", "silent").value < measured.high < 1.5 * measured.low


def test_a_run_judges_a_requirement_on_fit():
    scenario = stumps(3, memory={"scrub_every_s": 1}, faults=[{"kind": "upset", "fit_per_mbit": 1e5}])
    scenario |= {
        "sweep": {"memory.protection": ["none", "secded"]},
        "requirements": [{"metric": "fit_silent", "at_most": 0.1}],
    }
    assert list(noisyvote.run(scenario).requirements.verdict) == ["fails", "passes"]


@pytest.mark.parametrize(
    "keys",
    [
        {"format": {"kind": "fixed", "bits": 5}},
        {"format": {"kind": "float", "exponent_bits": 4, "mantissa_bits": 3}},
        {"channels": [{"kind": "erasure", "rate": 0.3}, {"kind": "awgn", "variance": 30}]},
        {"channels": [{"kind": "fading", "equalise": False}, {"kind": "awgn", "variance": 1}]},
        {
            "format": {"kind": "fixed", "bits": 6},
            "channels": [{"kind": "digital", "ebn0_db": 2, "code": "parity"}, "fading"],
        },
    ],
    ids=["rounded", "overflowing", "lossy", "faded", "digital"],
)
def test_each_bit_equals_the_engine_with_that_word_in_place(keys):
    scenario = trees(5, 1000, memory={"bits": 8}, combiners=["bem", "trimmed_mean"], **keys)
    scenario["run"]["tolerance"] = 4.1137
    table, prepared = noisyvote.inject(scenario).bits, prepare_trial(scenario)
    hardware, intact = prepared.hardware, simulated(prepared)[1]
    for (node, word, bit), found in list(table.groupby(["node", "word", "bit"]))[::41]:
        image, outputs = hardware.images[node], hardware.outputs.copy()
        stored = image.words.copy()
        stored[word] ^= np.uint64(1 << bit)
        flipped = image.outputs(hardware.inputs, stored)
        outputs[node] = np.where(np.isnan(flipped), outputs[node], flipped)
        results = simulated(replace(prepared, hardware=replace(hardware, outputs=outputs)))[1]
        assert found.silent.tolist() == pytest.approx(prepared.task.differ(results, intact, 4.1137).mean(axis=1))


def test_an_oracle_loses_the_word_that_a_flip_changes():
    scenario = trees(3, memory={"bits": 8}, combiners=[{"kind": "oracle"}, "guarded"])
    scenario["run"]["tolerance"] = 1e-3
    table = noisyvote.inject(scenario).bits.query("field == 'leaf_value' and bit < 8")
    assert set(table.combiner) == {"oracle", "guarded"}
    by_word = table.query("combiner == 'oracle'").groupby(["node", "word"]).silent
    assert (by_word.min() == by_word.max()).all()
    assert by_word.max().groupby("node").sum().between(0.9, 1.001).all()
