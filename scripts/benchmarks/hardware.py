"""Emulated devices in the loop, and the exported C on a Cortex-M3."""

import re
import subprocess
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd

import noisyvote
from benchmarks.measuring import Rows, Scenario, inferences_per_s, rounded


class Footprint(NamedTuple):
    flash: int
    ram: int
    instructions: int  # for an inference, on average


def devices() -> Rows:
    """By the wall clock, as a device is another process. The host checks every output."""
    scenario = {
        "data": {"name": "diabetes"},
        "ensemble": {"kind": "bagging", "size": 10, "max_depth": 6},
        "memory": {},
        "combiners": ["native"],
        "run": {"paired_inferences": 0},
    }
    cases = {"qemu": ("Ten depth-6 trees on `qemu`", 8000), "verilator": ("The same on `verilator`", 80_000)}
    for kind, (work, inferences) in cases.items():
        rate = inferences_per_s(scenario | {"devices": [kind]}, inferences, rounds=1, clock=perf_counter)
        yield work, f"{rounded(rate)} inferences/s"


def export() -> Rows:
    """Counted under QEMU. The cycles of the preset cortex_m_sensor rest on the instructions for each part."""
    ensemble = {"kind": "gradient_boosting", "size": 16, "max_depth": 3, "nodes": 4}
    flash, ram, instructions = _exported({"name": "breast_cancer"}, ensemble, protection="secded")
    result = f"{instructions:,} instructions; {flash:,} B flash, {ram:,} B RAM"
    yield "16 depth-3 trees with SECDED on a Cortex-M3", result

    # These are differences between designs of full trees, whose inputs are coded in steps and so cost the same in each.
    noise = np.random.default_rng(0).normal(size=(2000, 2))
    table = pd.DataFrame({"x": noise[:, 0], "y": noise[:, 0] + 0.1 * noise[:, 1]})
    wide = table.assign(**{f"noise{at}": np.roll(noise[:, 1], at + 1) for at in range(10)})

    def count(size: int, depth: int, code: str = "none", nodes: int = 1, rows: pd.DataFrame = table) -> int:
        trees = {"kind": "bagging", "size": size, "max_depth": depth, "nodes": nodes}
        data = {"table": rows, "target": "y", "task": "regression"}
        return _exported(data, trees, inputs="fixed", protection=code).instructions

    few, many, deep = count(10, 1), count(50, 1), count(50, 3)
    branch = (deep - many) / 100
    parts = (
        (count(50, 1, nodes=5) - many) / 4,
        (count(50, 1, rows=wide) - many) / 10,
        branch,
        (many - few) / 40 - branch,
    )
    yield "Instructions per node, input, branch, leaf", ", ".join(f"{part:.0f}" for part in parts)
    added = ((count(50, 3, code) - deep) / 200 for code in ("parity", "secded", "tmr"))
    yield "Added per vertex by parity, SECDED, TMR", ", ".join(f"{part:.0f}" for part in added)


def _exported(data: Scenario, ensemble: Scenario, **memory: str) -> Footprint:
    scenario = {
        "data": data,
        "ensemble": ensemble,
        "memory": {"bits": 16} | memory,
        "format": {"kind": "fixed", "bits": 16},
        "combiners": ["native"],
    }
    with TemporaryDirectory() as folder:
        noisyvote.export(scenario, folder, table_rows=True)
        printed = subprocess.check_output(
            ["make", "-sC", folder, "check-qemu", "size"], text=True, stderr=subprocess.STDOUT
        )
    flash, ram = re.findall(r"^\s*(\d+)\s+0\s+(\d+)\s", printed, re.M)[0]
    return Footprint(int(flash), int(ram), int(re.findall(r"(\d+) instructions", printed)[0]))
