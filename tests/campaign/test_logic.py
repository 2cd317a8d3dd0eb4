"""The injection into the logic as part of a campaign: shared, resumed, spread over workers, and reported."""

import re

import pytest

import noisyvote
from noisyvote.campaign.admission import refuse_what_does_not_fit
from noisyvote.scenario.loading.study import load
from noisyvote.store.keys import CacheKeys
from noisyvote_hw.errors import DeviceError, InputError
from noisyvote_hw.netlist import build
from support.campaigns import campaign, units
from support.scenarios import trees
from support.tools import NETLIST_PROGRAMS, require


def scenario(site=None, **keys):
    require(*NETLIST_PROGRAMS)
    logic = {"kind": "rtl", "label": "logic", "fit_per_mbit": 1000, "injections": 600, "rows": 8} | (site or {})
    small = {"ensemble": {"kind": "bagging", "size": 2, "max_depth": 2}, "memory": {}, "sites": [logic]}
    return trees(inferences=100, **small | keys)


def test_rates_times_and_sample_sizes_share_the_upsets(tmp_path, performed):
    sweep = {"sites.logic.fit_per_mbit": [5, 1000], "run.mission_s": [1, 1e8], "sites.logic.injections": [20, 600]}
    swept = campaign(scenario(sweep=sweep), tmp_path, injecting=True)
    assert len(performed) == 1 + 3  # the memory's part, and one for each 255 upsets
    alone = campaign(scenario(run={"mission_s": 1e8}), tmp_path / "alone", injecting=True)
    assert [row[3:] for row in swept["fmeda"] if row[:3] == [1000, 1e8, 600]] == alone["fmeda"][1:]
    more = campaign(scenario({"injections": 900}), tmp_path, injecting=True)
    assert len(performed) == 4 + 4 + 1
    assert sum(row[7] for row in more["logic"][1:]) == 900


@pytest.mark.parametrize(
    ("path", "value"), [("memory.protection", "parity"), ("memory.scrub_every_s", 1), ("sites.logic.rows", 9)]
)
def test_what_changes_the_work_of_the_netlist_changes_the_key(path, value):
    (first,), (second,) = (load(scenario(), overrides).points for overrides in ({}, {path: value}))
    assert CacheKeys().of_logic_parts(first.scenario) != CacheKeys().of_logic_parts(second.scenario)


def test_an_interrupted_run_gives_no_fit_and_resumes_on_other_workers(tmp_path, performed, monkeypatch):
    given = scenario({"reconfigure_every_s": 60}, requirements=[{"metric": "fit_silent", "at_most": 1e6}])
    whole = campaign(given, tmp_path / "whole")

    def interrupt(_):
        if len(performed) == 4 + 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("noisyvote.campaign.backlog.BATCH_S", 0)
    with pytest.raises(KeyboardInterrupt):
        campaign(given, tmp_path / "cut", progress=interrupt)
    assert units(tmp_path / "cut") == 2
    assert campaign(given, tmp_path / "cut", workers=2) == whole
    assert "passes" in whole["requirements"][1]


def test_silent_results_count_the_upsets_that_no_trial_meets(tmp_path):
    """At this rate a lasting fault within the mission is common, though every trial is clean."""
    keys = {"run": {"mission_s": 3e8, "trials": 1, "inferences": 100}}
    need = {"metric": "silent", "at_most": 1e-3, "over": "rows"}
    done = noisyvote.run(scenario({"fit_per_mbit": 1e6}, requirements=[need], **keys), out=tmp_path)
    assert not done.passed
    assert done.requirements.high.item() > 1e-3
    page = re.sub(r"\s+", " ", done.report.read_text(encoding="utf-8"))
    assert all(words in page for words in ("Routing bits are not injected", "walker", "Nothing repairs a LUT"))
    assert "Upsets in the plain logic: 1,000,000 FIT/Mbit" in page[: page.index("What is left out")]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"memory": None}, "add a memory section"),
        ({"combiners": ["bem", "median"]}, "keep one, or sweep"),
        ({"combiners": ["guarded"]}, "'guarded' cannot be built"),
        ({"sites": [{"kind": "rtl", "fit_per_mbit": 1, "label": label} for label in "ab"]}, "sites.b: .*counted once"),
        ({"processor": {"nodes_per_chip": 1}}, "for one chip"),
    ],
)
def test_what_is_no_exported_circuit_is_refused_before_any_work(keys, words):
    with pytest.raises(InputError, match=words):
        refuse_what_does_not_fit(load(scenario(**keys)))


def test_a_missing_tool_is_named(monkeypatch):
    given = scenario()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DeviceError, match=r"apt-get install .*yosys"):
        build.yosys_version.__wrapped__()
    assert load(given).points
