"""Measure exported designs on a Cortex-M3 under QEMU: python scripts/benchmark_export.py

It prints their sizes and instructions, and the instructions for each vertex that the preset cortex_m_sensor rests on.
"""

import re
import subprocess
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import noisyvote

PROTECTIONS = ("none", "parity", "secded", "tmr")


def boosted(name: str, size: int, depth: int, nodes: int, **memory: object) -> dict:
    return {
        "data": {"name": name},
        "ensemble": {"kind": "gradient_boosting", "size": size, "max_depth": depth, "nodes": nodes},
        "memory": {"bits": 16} | memory,
        "format": {"kind": "fixed", "bits": 16},
        "combiners": ["native"],
    }


def measured(scenario: dict) -> dict[str, int]:
    with TemporaryDirectory() as folder:
        noisyvote.export(scenario, folder, table_rows=True)
        made = subprocess.run(["make", "-sC", folder, "check-qemu", "size"], capture_output=True, text=True, check=True)
    mean, most, stack, scrub = map(int, re.findall(r"(\d+) (?:instructions|at most|bytes of stack)", made.stdout))
    (flash, ram), *_ = re.findall(r"^\s*(\d+)\s+0\s+(\d+)\s", made.stdout, re.M)
    return {"flash": int(flash), "ram": int(ram), "stack": stack, "mean": mean, "most": most, "scrub": scrub}


def designs() -> None:
    rows = {f"16 trees of depth 3, {code}": boosted("breast_cancer", 16, 3, 4, protection=code) for code in PROTECTIONS}
    rows["200 trees of depth 5, secded"] = boosted("diabetes", 200, 5, 8, protection="secded")
    rows["10 classes × 10 trees of depth 3, secded"] = boosted("digits", 10, 3, 5, protection="secded")
    print("| Design | Flash | RAM | Stack | Instructions an inference | At most | A scrub |")
    for name, scenario in rows.items():
        print("|", " | ".join([name, *map("{:,}".format, measured(scenario).values())]), "|", flush=True)


def vertices() -> None:
    """Differences between designs of full trees, whose inputs are coded in steps and so cost the same in each."""
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    table = pd.DataFrame({"x": rows[:, 0], "y": rows[:, 0] + 0.1 * rows[:, 1]})
    data = {"table": table, "target": "y", "task": "regression"}

    def mean(size: int, depth: int, code: str = "none", nodes: int = 1, data: dict = data) -> int:
        ensemble = {"kind": "bagging", "size": size, "max_depth": depth, "nodes": nodes}
        scenario = boosted("", size, depth, 1, inputs="fixed", protection=code) | {"data": data, "ensemble": ensemble}
        return measured(scenario)["mean"]

    few, many, deep = mean(10, 1), mean(50, 1), mean(50, 3)
    branch = (deep - many) / 100
    leaf = (many - few) / 40 - branch
    image = (mean(50, 1, nodes=5) - many) / 4
    print(f"an image {image:.0f}, with its word and its part in the combiner; a branch {branch:.0f}; a leaf {leaf:.0f}")
    wide = table.assign(**{f"noise{at}": np.roll(rows[:, 1], at + 1) for at in range(10)})
    print(f"an input {(mean(50, 1, data=data | {'table': wide}) - many) / 10:.0f}")
    for code in PROTECTIONS[1:]:
        print(f"{code} adds {(mean(50, 3, code) - deep) / 200:.0f} for each vertex")


if __name__ == "__main__":
    designs()
    vertices()
