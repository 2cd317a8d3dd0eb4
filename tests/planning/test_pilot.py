"""The pilot run must not see the random numbers of the trial that it calibrates, nor its rounding errors."""

import pytest

import noisyvote
from support.probes import opening_draws
from support.scenarios import trees
from support.trials import run_one_trial


@pytest.mark.parametrize(
    "calibration",
    [{"combiners": [{"kind": "robust_lr", "calibrate": True}]}, {"gains": {"kind": "joint", "calibrate": True}}],
    ids=["weights", "gains"],
)
def test_the_pilot_has_a_random_stream_of_its_own(calibration):
    scenario = trees(inferences=500, trials=2, channels=[{"kind": "awgn", "snr_db": 0}])
    of_trials, with_pilots = opening_draws(scenario), opening_draws(scenario | calibration)
    assert len(of_trials) == 2
    assert of_trials < with_pilots
    assert len(with_pilots - of_trials) == 2


def calibrated_lr(stuck_at):
    faults = [{"kind": "stuck_at", "nodes": [0], "value": stuck_at}]
    ensemble = {"kind": "bagging", "size": 6, "max_depth": 3}
    return trees(inferences=2000, ensemble=ensemble, faults=faults, combiners=[{"kind": "lr", "calibrate": True}])


@pytest.mark.parametrize("seed", range(3))
def test_a_word_that_is_stuck_at_0_gets_no_weight(seed):
    """Its rounding error is no signal. As an intercept it would need a weight of 3e7."""
    (score,) = run_one_trial(calibrated_lr(0) | {"seed": seed}).scores
    assert abs(score.weights[0]) < 1e-6
    assert score.sums["mse"].mean == pytest.approx(score.forecast.values["mse"], rel=1e-5)


@pytest.mark.parametrize("stuck_at", [1e-4, 1e-2, 1, 100])
def test_weights_that_magnify_rounding_do_not_disagree_with_theory(stuck_at):
    results = noisyvote.run(calibrated_lr(stuck_at), workers=1)
    assert "disagrees" not in set(results.theory.verdict)
    assert stuck_at < 100 or set(results.theory.verdict) == {"agrees"}
