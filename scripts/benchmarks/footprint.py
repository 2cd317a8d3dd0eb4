"""The memory that `check` says a command will take, against what it takes."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from benchmarks.clocks import Rows, Scenario, with_effort
from benchmarks.commands import performed
from noisyvote.scenario.loading.bundled import bundled as bundled_files

_BYTES = {"MB": 1e6, "GB": 1e9}
_TRIALS = 5  # of a bundled scenario
_NEED_MORE = ("heart", "parkinsons", "figure2", "qemu", "serial", "verilator")  # a download, or a device

Case = tuple[str, str, Scenario]  # a name, the subcommand and its scenario


def large() -> Rows:
    """The estimate of memory, in large runs.

    What `check` prints, and the peak memory of the whole command with one worker.
    """
    yield "Scenario", "Estimate, MB", "Peak, MB"
    with TemporaryDirectory() as folder:
        for name, subcommand, scenario in large_cases(Path(folder)):
            said, peak = compared(subcommand, scenario)
            yield name, f"{said / 1e6:,.0f}", f"{peak / 1e6:,.0f}"


def bundled() -> Rows:
    """The estimate of memory, in the bundled scenarios.

    What `check` prints over the run's peak, at five trials, for all that need no download and no device.
    """
    found = [compared(subcommand, scenario) for _, subcommand, scenario in bundled_cases()]
    ratios = [said / peak for said, peak in found]
    yield "Scenarios", "Least", "Most"
    yield str(len(ratios)), f"{min(ratios):.2f}", f"{max(ratios):.2f}"


def compared(subcommand: str, scenario: Scenario) -> tuple[float, float]:
    """The estimated and the measured bytes."""
    said = re.findall(r"about (\S+) (\w+) of memory", performed(scenario, "check").printed)
    amount, unit = said[-1] if subcommand == "inject" else said[0]
    return float(amount) * _BYTES[unit], performed(scenario, subcommand).peak_bytes


def bundled_cases() -> Iterator[Case]:
    for name, file in bundled_files().items():
        if not name.endswith(_NEED_MORE):
            yield name, "run", with_effort(yaml.safe_load(file.read_text()), trials=_TRIALS)


def large_cases(folder: Path) -> Iterator[Case]:
    def table(rows: int) -> Scenario:
        rng, file = np.random.default_rng(1), folder / f"{rows}.csv"
        features = rng.normal(size=(rows, 10))
        cells = np.column_stack([features, features.sum(axis=1) + rng.normal(size=rows) > 0])
        np.savetxt(file, cells, "%.5g", ",", header=",".join("abcdefghijy"), comments="")
        return {"data": {"file": str(file), "target": "y", "task": "classification"}}

    def stumps(size: int, trials: int = 1, inferences: int = 10_000, **run: str) -> Scenario:
        return {
            "data": {"name": "breast_cancer"},
            "ensemble": {"kind": "real_adaboost", "size": size},
            "channels": [{"kind": "awgn", "snr_db": 0, "profile": np.linspace(1, 10, size).tolist()}],
            "combiners": ["unweighted", "reweighted"],
            "run": {"trials": trials, "inferences": inferences, **run},
        }

    flips = {"format": {"kind": "fixed", "bits": 8}, "faults": [{"kind": "bit_flip", "rate": 1e-3}]}
    crashes = {"faults": [*flips["faults"], {"kind": "crash", "mean_up_s": 20, "mean_down_s": 2}]}
    forest = {"ensemble": {"kind": "bagging", "size": 100}, "channels": [], "combiners": ["native"]}
    sweep = {"sweep": {"channels.awgn.snr_db": [k / 10 for k in range(200)]}}
    yield "100,000 rows on 1,000 nodes", "run", stumps(1000) | table(100_000) | {"combiners": ["unweighted"]}
    yield "50,000 rows on 500 nodes, fitted, with flips", "run", stumps(500) | table(50_000) | flips
    yield "Training 100 trees on 30,000 rows", "run", stumps(100) | table(30_000) | forest
    yield "`joint` on 3,000 nodes", "run", stumps(3000) | {"gains": "joint"}
    yield "`links: best` on 1,000 nodes", "run", stumps(1000) | {"allocation": {"links": "best"}}
    yield "`guarded` on 1,000 nodes", "run", stumps(1000, 1, 200_000) | {"combiners": ["guarded"]}
    yield "Crashes and flips, with paired runs", "run", stumps(30, 100, 250_000) | flips | crashes
    rare = {"channels": [{"kind": "awgn", "snr_db": 15}], "faults": [{"kind": "bit_flip", "rate": 1e-9}]}
    yield "Importance sampling", "run", stumps(30, 20, 200_000, sampling="importance") | flips | rare
    yield "200 points of 3 trials", "run", stumps(10, 3) | sweep
    yield "`inject` into 100 trees on 3,000 rows", "inject", stumps(100) | table(10_000) | forest | {"memory": {}}
