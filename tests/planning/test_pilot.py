"""The pilot run must not see the random numbers of the trial that it calibrates."""

import pytest

from support.probes import opening_draws
from support.scenarios import trees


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
