"""Devices in a campaign."""

import psutil
import pytest

import noisyvote
from noisyvote_hw.devices.backends.verilator import Verilator
from noisyvote_hw.errors import DeviceError
from support.campaigns import alive, campaign, units, wait_until
from support.scenarios import trees
from support.tools import PROGRAMS, require


@pytest.fixture(autouse=True)
def _verilator():
    require(*PROGRAMS["verilator"])


def on(*devices, **keys):
    return trees(2, trials=3, memory={"bits": 16}, devices=list(devices), **keys)


def test_trials_take_a_serial_port_in_turn(tmp_path, performed):
    with Verilator().started() as (port, _):
        served = campaign(on({"kind": "serial", "url": port}), tmp_path / "serial", workers=2)
    assert len(performed) == 3
    assert served["results"] == campaign(on(), tmp_path / "software")["results"]


def test_the_summary_says_what_a_device_was_checked_on():
    scenario = on({"kind": "verilator", "label": "rtl"}) | {"run": {"trials": 1, "inferences": 1}}
    said = "The device 'rtl' computed 88 inferences, and agreed with the software on every one."
    assert said in noisyvote.run(scenario, workers=1).summary  # a fifth of the 442 rows is held out


def test_a_device_that_dies_is_named_and_the_finished_trials_are_kept(tmp_path, performed):
    scenario, before = on({"kind": "verilator", "label": "rtl"}), psutil.Process().children()
    scenario["run"] |= {"inferences": 3000, "window": 1024}

    def started():
        return alive(child for child in psutil.Process().children() if child not in before)

    def kill_in_the_second_trial(share):
        for child in started() if share > 0.4 else ():
            if child.name() != "sh":
                child.kill()

    with pytest.raises(DeviceError, match=r"(?s)device 'rtl'.*finished trials are kept"):
        campaign(scenario, tmp_path / "broken", progress=kill_in_the_second_trial)
    wait_until(lambda: not started(), 10)
    assert units(tmp_path / "broken") == 1
    resumed = campaign(scenario, tmp_path / "broken")
    assert len(performed) == 3
    assert resumed == campaign(scenario, tmp_path / "whole")
