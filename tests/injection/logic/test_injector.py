"""Upsets of the exported circuit, as its ports show them."""

import re
import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest
from scipy.stats import fisher_exact

import noisyvote
from noisyvote.circuit import results
from noisyvote.injection.logic import workload
from noisyvote.injection.logic.injector import LogicInjector
from noisyvote_hw.errors import DeviceError
from support.circuits import FEATURES, small, trial_of
from support.examples import ROOT
from support.tools import PROGRAMS, require


def upsets(scenario, parts=1):
    injector = LogicInjector(trial_of(scenario))
    return [upset for number in range(parts) for upset in injector.part(number).upsets]


def test_the_coder_the_scrubber_and_the_combiner_can_all_do_silent_harm():
    harmful = {upset.module for upset in upsets(small(), parts=12) if upset.silent}
    assert {"input_coder", "segments", "flash_scrubber", "walker", "accumulator"} <= harmful


def test_a_tolerance_hides_the_small_errors_only():
    exact, tolerant = (upsets(small(run={"tolerance": tolerance})) for tolerance in (0, 0.5))
    assert all(loose.silent <= strict.silent for strict, loose in zip(exact, tolerant, strict=True))
    assert 0 < sum(upset.silent for upset in tolerant) < sum(upset.silent for upset in exact)


def test_with_a_dead_node_the_flag_that_is_always_up_hides_nothing():
    assert sum(upset.silent > 0 for upset in upsets(small(faults=[{"kind": "crash", "nodes": [0]}]))) > 10


def test_duplication_flags_what_triplication_outvotes():
    duplicated, triplicated = (upsets(small(hardening), parts=3) for hardening in ("duplicated", "triplicated"))
    assert not any(upset.silent for upset in (*duplicated, *triplicated) if upset.is_guarded)
    flagged = sum(upset.detected > 0 for upset in duplicated)
    assert flagged > 100
    assert sum(upset.is_outvoted for upset in triplicated) > flagged / 2
    assert sum(upset.detected > 0 for upset in triplicated) < flagged / 4


def test_hardening_lowers_the_upper_limit_for_new_rows():
    need = {"requirements": [{"metric": "fit_silent", "at_most": 0.5}], "run": {"trials": 1, "mission_s": 3e8}}
    scenarios = (small(each, {"reconfigure_every_s": 3600}, **need) for each in ("none", "duplicated", "triplicated"))
    plain, *hardened = (noisyvote.inject(scenario, workers=1).requirements.iloc[0] for scenario in scenarios)
    assert [each.verdict for each in hardened] == ["passes"] * 2
    assert plain.high > 20 * max(each.high for each in hardened)


def test_a_netlist_that_differs_from_the_simulator_is_refused(monkeypatch):
    monkeypatch.setattr(workload, "encoded", lambda design, sums: results.encoded(design, sums + 1))
    with pytest.raises(DeviceError, match="without any fault"):
        LogicInjector(trial_of(small()))


def test_a_bench_that_shares_no_code_finds_the_same_shares_in_the_exported_verilog(tmp_path):
    require("nextpnr-ice40", "icepack", *PROGRAMS["verilator"])
    folder = noisyvote.export(small(), tmp_path / "export").folder
    subprocess.run(["make", "-sC", folder, "ice40"], check=True, capture_output=True)
    pd.DataFrame(FEATURES).to_csv(tmp_path / "rows.csv", index=False)
    strike = [sys.executable, ROOT / "scripts/strike_export.py", folder, tmp_path / "rows.csv", "--upsets", "400"]
    printed = subprocess.check_output(strike, text=True)
    bits = int(re.search(r"of (\d+) bits", printed)[1])
    found = {name: int(count) for count, name in re.findall(r"(\d+) (detected|silent)", printed)}

    done = noisyvote.inject(small(site={"injections": 2040}), workers=1).logic.query("kind == 'lut'")
    tables = done.query("outcome == 'masked'")
    assert tables.bits.sum() == bits
    counts = Counter(done.groupby("outcome")["count"].sum().to_dict())
    drawn = round(tables.injections.sum() * bits / tables.open_bits.sum())  # with the bits that no input selects
    for name, injected in (("silent", counts["silent"]), ("detected", counts["detected"] + counts["hung"])):
        assert found[name] > 5
        assert fisher_exact([[found[name], 400 - found[name]], [injected, drawn - injected]]).pvalue > 0.01
