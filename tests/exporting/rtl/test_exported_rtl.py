"""The exported Verilog, run under Verilator and built for the iCE40. Builds are cached by their sources."""

import json
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import noisyvote
from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.clocks import walk_clocks
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.vectors import make_vectors
from noisyvote.planning.preparation import train
from noisyvote.scenario.loading.study import load
from noisyvote_hw.devices.toolchain import tools
from noisyvote_hw.devices.toolchain.cache import built
from noisyvote_hw.formats.fixed import Fixed
from noisyvote_hw.formats.floating import Floating
from support.exports import Built, many_categories, plant
from support.netlists import assert_copies_stand_apart
from support.scenarios import stumps, trees
from support.tools import PROGRAMS, require

TABLE, SCORE = plant()
PROTECTED = {"bits": 9, "protection": ["none", "parity", "secded", "tmr"], "scrub_every_s": 0.5}
DESIGNS = {
    "a weighted mean of floats, under each protection": trees(
        memory=PROTECTED, format={"kind": "float", "exponent_bits": 4, "mantissa_bits": 3}, combiners=["gem"]
    ),
    "ten classes of exact sums, duplicated": {
        "data": {"name": "digits"},
        "ensemble": {"kind": "gradient_boosting", "size": 2, "max_depth": 2},
        "memory": {"bits": 6, "protection": "parity", "scrub_every_s": 1},
        "devices": [{"kind": "verilator", "hardening": "duplicated"}],
        "combiners": ["native"],
    },
    "two classes by signs that can tie": stumps(
        2, memory={"bits": 4, "scrub_every_s": 1}, format={"kind": "sign", "range": "shared"}
    ),
    "a boosted regressor, by the signs of sums that can be 0": trees(
        ensemble={"kind": "gradient_boosting", "size": 3, "max_depth": 4},
        memory={"bits": 4, "scrub_every_s": 1},
        format="sign",
        combiners=["native"],
    ),
    "a trimmed mean of steps, with gaps, categories and a range": trees(
        size=5,
        data={
            "table": TABLE.assign(y=SCORE),
            "target": "y",
            "task": "regression",
            "gaps": "keep",
            "ranges": {"flow": [-1, 2]},
        },
        memory={"bits": 10, "inputs": "fixed", "protection": "parity", "scrub_every_s": 1},
        format={"kind": "fixed", "bits": 7, "fraction_bits": 5},
        combiners=[{"kind": "trimmed_mean", "trim": 0.3}],
    ),
    "a vote among three classes": stumps(
        3,
        data={
            "table": TABLE.assign(y=np.digitize(SCORE, [0, 1.5])),
            "target": "y",
            "task": "classification",
            "gaps": "keep",
        },
        ensemble={"kind": "bagging", "size": 3, "max_depth": 2},
        memory={"bits": 5, "protection": "tmr", "scrub_every_s": 1},
        combiners=["majority"],
    ),
    "bitmaps whose codes are wider than a value, and a column that is only checked": trees(
        data=many_categories(rows=400) | {"ranges": {"constant": [0, 2]}},
        ensemble={"kind": "bagging", "size": 4, "max_depth": 5},
        memory=PROTECTED | {"bits": 4, "categories": "bitmaps"},
        combiners=["native"],
    ),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return [
        noisyvote.export(scenario, tmp_path_factory.mktemp("export")).folder / "rtl" for scenario in DESIGNS.values()
    ]


def make_bench(folder):
    tools.run(["make", "check", "OPTIMISE=-Og"], folder)
    return next(folder.glob(".noisyvote-work/*/Vbench"))


@cache
def run_bench(folder, data=None):
    require(*PROGRAMS["verilator"])
    return subprocess.run([built(folder, make_bench)], cwd=data or folder, capture_output=True, text=True)


@pytest.mark.parametrize("design", range(len(DESIGNS)), ids=list(DESIGNS))
def test_it_runs_the_vectors_from_its_images_and_scrubs_them(folders, design):
    ran = run_bench(folders[design])
    assert ran.returncode == 0, ran.stdout
    assert re.search(r"6\d\d vectors pass", ran.stdout)
    assert "The scrubber restored every word" in ran.stdout
    top = ["verilator", "--lint-only", "-Wall", "-Wno-UNUSED", "ensemble.v"]
    assert tools.run(top, folders[design]) == ""


def test_a_sum_of_0_is_sent_as_positive_and_a_lost_word_counts_as_its_nodes_mean(folders):
    """The boosted regressor's vectors hold both cases, so the Verilog and the C can pass them in no other way."""
    design = ExportedDesign.of(load(list(DESIGNS.values())[3]))
    vectors = make_vectors(design)
    is_zero = (vectors.sums[:, :, 0] == 0) & vectors.arrived
    assert is_zero.any()
    assert (vectors.samples[is_zero] > 0).all()

    rows = train(design.scenario, 0).split.training
    outputs = np.array([image.outputs(design.inputs(rows.features)) for image in design.images])
    levels = np.abs(outputs).mean(axis=1)
    means = levels * np.where(outputs >= 0, 1, -1).mean(axis=1)
    words = np.where(vectors.arrived, np.where(vectors.sums[:, :, 0] >= 0, levels, -levels), means)
    predictions = rows.targets.mean() + words.sum(axis=1)
    assert (~vectors.arrived[vectors.answered]).any(axis=0).all()
    assert np.abs(means).min() > 0.01
    assert vectors.results[vectors.answered] == pytest.approx(predictions[vectors.answered], abs=0.002)
    assert Built(folders[3].parent).passes_its_vectors


@pytest.mark.parametrize("design", [2, 3, 4, 5, 6])
def test_the_clocks_that_a_run_counts_are_near_those_of_the_slowest_vector(folders, design):
    """The bench itself fails if any vector takes more than they."""
    built_design = ExportedDesign.of(load(list(DESIGNS.values())[design]))
    counted = walk_clocks(built_design, make_vectors(built_design).inputs).max() + Circuit(built_design).other_clocks
    measured = int(re.search(r"took up to (\d+) clocks", run_bench(folders[design]).stdout)[1])
    assert 0.85 * counted < measured <= counted


@pytest.mark.parametrize(("file", "said"), [("node0.hex", "vector "), ("flash.hex", "after a scrub")])
def test_the_bench_fails_on_other_contents(folders, tmp_path, file, said):
    changed = shutil.copytree(folders[2], tmp_path / "rtl") / file
    *rest, last = changed.read_text().split()
    changed.write_text(" ".join([*rest, f"{int(last, 16) ^ (0x88 if file == 'flash.hex' else 8):x}"]))
    ran = run_bench(folders[2], changed.parent)
    assert ran.returncode != 0
    assert said in ran.stdout


def check_netlist(folder):
    (folder / "printed").write_text(tools.run(["make", "-s", "check-netlist", "OPTIMISE=-O0"], folder))
    return folder / "printed"


def test_the_synthesised_netlist_passes_the_vectors_too(folders):
    """Yosys 0.23 misreads some legal Verilog, such as a variable index in a concatenation that is assigned to."""
    require("yosys", *PROGRAMS["verilator"])
    assert int(re.search(r"(\d+) vectors pass in the netlist", built(folders[2], check_netlist).read_text())[1]) > 240


def make_printer(folder, top):
    """Builds a bench that prints what one module gives for every input."""
    speed = ["-j", "2", "-MAKEFLAGS", "VM_PARALLEL_BUILDS=0 OPT_FAST=-O0 OPT_GLOBAL=-O1"]
    tools.run(["verilator", "--binary", "-Wno-lint", *speed, "--top-module", top, f"{top}.sv"], folder)
    return folder / f"obj_dir/V{top}"


def printed_by(top, modules, folder):
    """The fields of each line that the bench `top` prints, with these files beside it."""
    require(*PROGRAMS["verilator"])
    (sources := folder / top).mkdir()
    for file in (*modules, Path(__file__).with_name(f"{top}.sv")):
        shutil.copy(file, sources)
    return [line.split() for line in tools.run([built(sources, make_printer, top)], sources).splitlines()[:-1]]


def test_the_encoder_rounds_every_sum_as_each_format_does(folders, tmp_path):
    lines = printed_by("words", [folders[2] / "word_encoder.v", folders[2] / "parameters.vh"], tmp_path)
    table = pd.DataFrame(lines, columns=["format", "rounding", "saturates", "shift", "sum", "word"])
    assert len(table) == 15 * 17 * 128
    for (kind, rounding, saturates), rows in table.groupby(["format", "rounding", "saturates"]):
        shifts, sums, words = rows[["shift", "sum", "word"]].to_numpy(int).T
        if kind == "sign":
            np.testing.assert_array_equal(words, sums < 0)
            continue
        if kind == "fixed":
            given = Fixed(bits=6, fraction_bits=0, rounding=rounding, overflow=["wrap", "saturate"][int(saturates)])
        else:  # its smallest subnormal is 2^-4
            given = Floating(exponent_bits=3, mantissa_bits=2, overflow=["infinity", "saturate"][int(saturates)])
            shifts = shifts - 4
        due, _ = given.codec(np.zeros((1, 1))).encode(np.ldexp(sums, shifts), np.zeros(len(sums), np.int64))
        np.testing.assert_array_equal(words, due, f"{kind} {rounding} {saturates}")


def test_the_divider_rounds_every_mean_to_the_nearest_with_halves_away_from_0(folders, tmp_path):
    dividends, divisors, quotients = np.array(printed_by("quotients", [folders[0] / "divider.v"], tmp_path), int).T
    assert len(quotients) == sum(15 * divisor + 1 for divisor in range(1, 8))
    np.testing.assert_array_equal(quotients, np.sign(dividends) * np.floor(np.abs(dividends) / divisors + 0.5))


def make_triplicated_node(folder):
    """One file that holds what `make` printed, the flash's contents and the flattened netlist."""
    printed = tools.run(["make", "-s", "ice40-nodes", "FIRST=1", "COPIES=3", "ROUTE_S=15"], folder)
    flatten = "setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten"
    tools.run(
        ["yosys", "-q", "-p", f"read_json .noisyvote-work/nodes-1-1.json; {flatten}; write_json flat.json"], folder
    )
    (module,) = (
        module
        for module in json.loads((folder / "flat.json").read_bytes())["modules"].values()
        if "top" in module["attributes"]
    )
    (folder / "all.json").write_text(json.dumps([printed, (folder / "build/nodes-1-1.bin").read_bytes().hex(), module]))
    return folder / "all.json"


def test_a_node_builds_apart_with_its_three_copies_and_its_images_behind_the_bitstream(folders):
    require("yosys", "nextpnr-ice40", "icepack", "make")
    printed, flash, module = json.loads(built(folders[2], make_triplicated_node).read_bytes())
    assert "block RAMs   10 of 32" in printed
    assert bytes.fromhex(flash)[0x40000:] == bytes.fromhex((folders[2] / "flash.hex").read_text())
    own = assert_copies_stand_apart(module, [f"copy[{i}].control" for i in range(3)], "check.has_failed")
    assert sum(cell.type == "SB_LUT4" for cell in own["copy[0].control"]) > 200


def test_a_design_that_does_not_fit_is_told_by_how_much(folders):
    require("awk")
    log = "Info: \t ICESTORM_LC:  9000/ 7680   117%\nInfo: \t ICESTORM_RAM:    45/   32   140%\n"
    ran = subprocess.run(["awk", "-f", folders[0] / "fit.awk"], input=log, capture_output=True, text=True)
    assert ran.returncode == 1
    assert "does not fit, by 1320 logic cells and 13 block RAMs" in ran.stdout


def test_the_scenario_sets_the_period_the_clock_and_the_copies(folders, tmp_path):
    assert "COPIES = 2," in (folders[1] / "parameters.vh").read_text()
    site = {"kind": "rtl", "fit_per_mbit": 1, "hardening": "triplicated"}
    scenario = stumps(2, timing={"clock_hz": 4e7}, processor={}, memory={"scrub_every_s": 0.25}, sites=[site])
    folder = noisyvote.export(scenario, tmp_path).folder
    given = (folder / "rtl/parameters.vh").read_text()
    assert all(text in given for text in ("COPIES = 3,", "CLOCK_HZ = 64'd40000000,", "128'd250000000 * CLOCK_HZ"))


def test_a_period_that_is_shorter_than_a_scrub_is_not_built(tmp_path):
    require("yosys", "make")
    folder = noisyvote.export(stumps(2, memory={"scrub_every_s": 1e-5}), tmp_path).folder
    assert "longer than the period" in (folder / "README.md").read_text()
    made = subprocess.run(["make", "-C", folder, "ice40"], capture_output=True, text=True)
    assert made.returncode != 0
    assert "clocks, which is more than its period" in made.stdout + made.stderr
