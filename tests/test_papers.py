"""The papers' results through the simulator, against an independent NumPy implementation's over 40 splits."""

import pytest

import noisyvote
from support.papers import needs_data

SNR = "channels.awgn.snr_db"


def value(table, combiner, metric, snr_db):
    (found,) = table[(table.combiner == combiner) & (table.metric == metric) & (table[SNR] == snr_db)].value
    return found


@pytest.mark.parametrize(
    ("name", "unweighted", "reweighted", "saved_db"),
    [
        ("parkinsons", (0.335, 0.015), (0.276, 0.022), (4.3, 0.5)),
        ("heart", (0.385, 0.012), (0.285, 0.017), (7.1, 0.7)),
        ("breast_cancer", (0.209, 0.010), (0.146, 0.010), (3.2, 0.3)),
    ],
)
def test_classification(name, unweighted, reweighted, saved_db):
    needs_data(name)
    table = noisyvote.run(name, overrides={"run.trials": 40, f"sweep.{SNR}": [-20, -15, -10]}, workers=1).results
    assert value(table, "unweighted", "error", -10) == pytest.approx(unweighted[0], abs=unweighted[1])
    assert value(table, "reweighted", "error", -10) == pytest.approx(reweighted[0], abs=reweighted[1])
    assert value(table, "reweighted", "snr_saved_db", -20) == pytest.approx(saved_db[0], abs=saved_db[1])


@pytest.mark.parametrize(
    ("name", "lr", "bem", "gem"),
    [("sine", 12.5, 6.57, 8.1), ("diabetes", 7.1, 2.75, 4.3), ("white_wine", 2.1, 2.76, 3.7)],
)
def test_regression_gains(name, lr, bem, gem):
    needs_data(name)
    overrides = {"data.name": name, f"sweep.{SNR}": [-30, -20], "run.inferences": 4000}
    table = noisyvote.run("regression_figure2", overrides=overrides, workers=1).results
    equal, unequal = (table[table["channels.awgn.profile"] == links] for links in ("equal", "unequal"))
    assert value(equal, "robust_lr", "gain_db", -30) == pytest.approx(lr, abs=0.7)
    assert value(unequal, "robust_bem", "gain_db", -20) == pytest.approx(bem, abs=0.25)
    assert value(unequal, "robust_gem", "gain_db", -20) == pytest.approx(gem, abs=1.0)
