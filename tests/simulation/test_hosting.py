"""Devices in the loop give what software gives."""

import pytest

from support.scenarios import trees
from support.tools import PROGRAMS, require
from support.trials import run_one_trial

FAULTS = [
    {"kind": "upset", "rate_per_bit_s": 0.02, "adjacent": [0.6, 0.4], "across_words": [0.7, 0.3]},
    {"kind": "crash", "mean_up_s": 0.1, "mean_down_s": 0.02},
]


@pytest.mark.parametrize("protection", ["none", "parity", "secded", "tmr"])
@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_device_equals_software_under_upsets(kind, protection):
    require(*PROGRAMS[kind])
    scenario = trees(inferences=400, memory={"protection": protection, "scrub_every_s": 0.15}, faults=FAULTS)
    scenario |= {"channels": [{"kind": "awgn", "snr_db": 10}], "gains": {"kind": "given", "values": [1, 0, 1, 2]}}
    software, hosted = (
        run_one_trial(scenario),
        run_one_trial(scenario | {"devices": [{"kind": kind, "nodes": [0, 1, 3]}]}),
    )
    assert hosted.scores == software.scores
    assert hosted.counts.items() > software.counts.items()
    assert hosted.counts[f"devices.{kind}.served"] >= hosted.inferences
    assert hosted.counts["faults.upset.injected"] > 10


def test_paired_runs_keep_a_clocked_devices_compute_times():
    """Only shallow leaves are on time. A fault that never begins must then change no result."""
    require(*PROGRAMS["verilator"])
    scenario = trees(inferences=400, memory={}, devices=[{"kind": "verilator", "clock_hz": 1e6}])
    scenario["ensemble"] = {"kind": "bagging", "size": 2, "max_depth": 8}
    latency = run_one_trial(scenario).latency
    assert latency.least < latency.most
    scenario |= {"timing": {"deadline_s": 0.99 * latency.most}, "faults": [{"kind": "crash", "onset_s": 100}]}
    result = run_one_trial(scenario)
    (score,) = result.scores
    assert 0 < result.counts["deadline.injected"] < 2 * result.inferences
    assert score.sums["silent"].total == 0
    assert score.budget["deadline"].total == pytest.approx(score.sums["mse"].total)
    assert score.budget["faults.crash"].mean == pytest.approx(score.budget["sound"].mean)
    assert "mse" not in score.forecast.values
