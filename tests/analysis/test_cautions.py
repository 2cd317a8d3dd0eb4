import noisyvote
from support.scenarios import perfect


def test_a_fault_that_never_fires_is_reported(tmp_path):
    scenario = perfect(tmp_path, 2, inferences=100, faults=[{"kind": "crash", "label": "outage", "onset_s": 60}])
    assert any("outage" in warning for warning in noisyvote.run(scenario, workers=1).warnings)
