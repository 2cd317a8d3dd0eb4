"""Injection into the netlist of the exported Verilog."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.clocks import Rows, seconds
from benchmarks.commands import performed
from noisyvote.injection.logic.injector import LogicInjector
from noisyvote.injection.logic.work import parts_of
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote_hw.devices.toolchain.synthesis import COPIES
from noisyvote_hw.errors import DeviceError


def injection() -> Rows:
    """Injection into the logic.

    1,020 upsets, each on 256 rows, in a design of the FPGA guide's size, after a cached synthesis. The times are CPU
    seconds on one core. The command's is from start-up to the report.
    """
    yield "Logic", "LUTs", "Upsets/s", "`inject`, s"
    try:
        with TemporaryDirectory() as folder:
            yield from (_measured(hardening, folder) for hardening in COPIES)
    except DeviceError as error:
        yield f"Not measured: {error}", "", "", ""


def _measured(hardening: str, folder: str) -> tuple[str, ...]:
    site = {"kind": "rtl", "fit_per_mbit": 1000, "injections": 1020, "hardening": hardening}
    features, labels = make_classification(6000, 8, n_informative=5, class_sep=1.5, random_state=0)
    pd.DataFrame(features).add_prefix("x").assign(y=labels).to_csv(file := Path(folder, "field.csv"), index=False)
    given = {
        "data": {"file": str(file), "target": "y", "task": "classification", "train_fraction": 0.2},
        "ensemble": {"kind": "gradient_boosting", "size": 16, "max_depth": 3, "nodes": 4},
        "memory": {"bits": 8, "protection": "secded", "scrub_every_s": 3600},
        "format": {"kind": "fixed", "bits": 16},
        "combiners": ["native"],
        "sites": [site],
    }
    scenario, parts = load(given).points[0].scenario, []
    injector = LogicInjector(prepare(scenario, train(scenario, 0), 0))
    took_s = seconds(lambda: parts.extend(map(injector.part, parts_of(scenario.logic))), clock=_with_children)
    rate = site["injections"] / took_s
    return hardening, f"{parts[0].subject.luts:,}", f"{rate:.0f}", f"{performed(given, 'inject').cpu_s:.1f}"


def _with_children() -> float:
    return sum(os.times()[:4])
