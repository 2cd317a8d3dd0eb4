"""Crossings and savings, on two nodes that both send the target, where every curve has a closed form."""

from unittest.mock import patch

import numpy as np
import pytest

import noisyvote
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.power import power_curves
from noisyvote.analysis.sweeps.savings import Curve, saved_at_equal_power, snr_curves
from noisyvote.report.blocks import Table
from noisyvote.report.summary import sentences
from noisyvote.report.topics.tradeoffs import across_points
from noisyvote.store.folder import ResultsFolder
from support.scenarios import recorded

SNR = "channels.awgn.snr_db"


def run(folder, sweep, trials=6, inferences=5000, seed=1, **keys):
    """The targets have variance 1 and mean 0, and the links' variances are as 1 to 4."""
    scenario = recorded(folder, [[-1, -1], [1, 1]], [-1, 1], "regression", inferences, trials, seed=seed, sweep=sweep)
    scenario |= {"combiners": ["bem", "robust_bem"], "channels": [{"kind": "awgn", "snr_db": 0, "profile": [1, 4]}]}
    out = folder / f"run{seed}"
    with patch("noisyvote.api.running.publish"):  # the page takes far longer than these runs
        return noisyvote.run(scenario | keys, out=out, workers=1), StoredRun.read(ResultsFolder(out))


def holds(estimate, truth, width):
    return estimate.low <= truth <= estimate.high and estimate.high - estimate.low < width


@pytest.mark.parametrize("trials", [1, 8])
def test_gain_and_snr_saved_on_two_unequal_links(tmp_path, trials):
    """The mean leaves 5/4 of the first link's variance, and the best weights 4/5."""
    table, truth = run(tmp_path, {SNR: [0, 1, 2, 3.5]}, trials, 40_000)[0].results, 10 * np.log10(25 / 16)
    rows = table[table.metric.isin(["gain_db", "snr_saved_db"])]
    assert list(rows.metric).count("snr_saved_db") == 2  # the sweep ends before the last two points have their equal
    assert ((rows.low < truth) & (truth < rows.high) & (rows.high - rows.low < 0.3)).all()
    assert list(rows[rows.metric == "gain_db"].theory) == pytest.approx([truth] * 4)


def test_snr_saved_covers_its_closed_form_over_seeds_and_grids(tmp_path):
    """At an SNR of s, `bem` has an MSE of 1/(4s), and `robust_lr` one of 1/(1 + 25s/4)."""
    covered = []
    for seed, grid in enumerate([[-30, 10], [-20, -5, 10], [-10, -5, 0, 5], [-8, -6, -4, -2, 0]] * 3):
        table = run(tmp_path, {SNR: grid}, 5, 1000, seed, combiners=["lr", "robust_lr"])[0].results
        rows = table[table.metric == "snr_saved_db"]
        truths = 10 * np.log10(25 / 16 + 10 ** (-rows[SNR] / 10) / 4)
        covered += list((rows.low <= truths) & (truths <= rows.high))
    assert len(covered) >= 20
    assert np.mean(covered) >= 0.9


def test_louder_gains_save_nothing_at_equal_power(tmp_path):
    policies = {"plain": "uniform", "loud": {"kind": "given", "values": [2, 2]}}
    needs = [{"metric": "mse", "at_most": 0.1, "over": "rows"}]
    results, stored = run(tmp_path, {"gains": policies, SNR: [-6, -3, 0, 3, 6]}, requirements=needs)
    plain, loud = snr_curves(stored.findings)
    assert holds(plain.reach("bem", "mse", 0.1).crossing, 10 * np.log10(2.5), 0.5)
    assert holds(loud.reach("bem", "mse", 0.1).crossing, 10 * np.log10(2.5 / 4), 0.5)
    assert holds(saved_at_equal_power((loud, "bem"), (plain, "bem"), "mse", 0.1), 0, 0.5)
    assert any("sends 6 dB more than gains = plain" in sentence for sentence in results.summary)
    blocks = list(across_points(stored, stored.findings[0]))
    table = [block for block in blocks if isinstance(block, Table)][-1]
    columns = dict(zip(table.header, zip(*table.rows, strict=True), strict=True))
    assert columns["power sent there"] == ("2", "2", "8", "8")
    saved = [float(cell.split()[0]) for cell in columns["dB saved at equal power"][1:]]
    assert saved == pytest.approx([1.94, 0, 1.94], abs=0.1)


def test_a_swept_snr_is_drawn_at_the_power_that_does_as_well_at_the_middle_one(tmp_path):
    """At 0 dB the two nodes send a power of 2 for an MSE of 1/4, and the MSE falls as the power rises."""
    _, stored = run(tmp_path, {SNR: [10, -10, 0]}, combiners=["bem"])
    (panel,) = power_curves(stored.findings, "mse").panels.values()
    (curve,) = panel.values()
    assert curve.powers == pytest.approx([0.2, 2, 20])
    assert [estimate.value for estimate in curve.estimates] == pytest.approx([2.5, 0.25, 0.025], rel=0.04)


def test_a_twin_is_never_judged_on_joint_gains(tmp_path):
    """Joint gains put all of a budget of 8 on the quiet link, for an MSE of 1/(1 + 40s), and send 4 times the power."""
    policies = {"joint": {"kind": "joint", "budget": 8}, "plain": "uniform"}
    sweep, combiners = {"gains": policies, SNR: [-6, -3, 0, 3, 6, 9, 12]}, ["lr", "robust_lr"]
    _, stored = run(tmp_path, sweep, combiners=combiners)
    assert holds(stored.findings[2].estimate("robust_lr", "snr_saved_db"), 10 * np.log10(41 / 4 / 4), 0.6)
    alone = run(tmp_path, {SNR: sweep[SNR]}, seed=2, combiners=combiners, gains="joint")[0]
    assert "snr_saved_db" not in set(alone.results.metric)
    assert not any("more SNR" in sentence for sentence in alone.summary)
    said = sentences(stored, stored.findings[2])
    assert any(sentence.startswith("To do as well at equal power sent, lr with gains = plain") for sentence in said)


@pytest.mark.parametrize(
    ("path", "values", "truth", "width"),
    [("gains.budget", [1, 2, 4, 8], 5, 0.6), ("channels.awgn.variance", [0.05, 0.1, 0.25, 0.5], 0.2, 0.03)],
)
def test_crossings_along_a_budget_and_a_variance(tmp_path, path, values, truth, width):
    _, stored = run(tmp_path, {path: values}, gains="uniform", channels=[{"kind": "awgn", "variance": 0.5}])
    (curve,) = Curve.all(stored.findings, path)
    found = curve.reach("bem", "mse", 0.1)
    assert holds(found.crossing, truth, width)
    assert found.is_most == (path != "gains.budget")


def test_a_crossing_along_any_other_path_spans_its_gap(tmp_path):
    """Both words are lost with the square of the rate, so the true crossing is at 0.2."""
    path = "channels.erasure.rate"
    _, stored = run(tmp_path, {path: [0, 0.01, 0.9]}, channels=[{"kind": "erasure", "rate": 0.1}], inferences=20_000)
    found = Curve.all(stored.findings, path)[0].reach("bem", "unanswered", 0.04).crossing
    assert (found.low, found.high) == pytest.approx((0.01, 0.9))
