"""Injection into the synthesised node."""

import os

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

    1,000 upsets, each on six depth-4 trees in unprotected memory and 64 rows, after a cached build. The times are CPU
    seconds on one core. The command's is from start-up to the report, and includes the memory's injection.
    """
    yield "Node", "LUTs", "Upsets/s", "`inject`, s"
    try:
        yield from map(_measured, COPIES)
    except DeviceError as error:
        yield f"Not measured: {error}", "", "", ""


def _measured(hardening: str) -> tuple[str, ...]:
    site = {"kind": "rtl", "fit_per_mbit": 1000, "injections": 1000, "rows": 64, "hardening": hardening}
    ensemble = {"kind": "bagging", "size": 6, "max_depth": 4}
    given = {"data": {"name": "diabetes"}, "ensemble": ensemble, "memory": {}, "combiners": ["bem"], "sites": [site]}
    scenario, parts = load(given).points[0].scenario, []
    injector = LogicInjector(prepare(scenario, train(scenario, 0), 0))
    took_s = seconds(lambda: parts.extend(map(injector.part, parts_of(scenario.logic))), clock=_with_children)
    rate = site["injections"] / took_s
    return hardening, f"{parts[0].subject.luts:,}", f"{rate:.0f}", f"{performed(given, 'inject').cpu_s:.1f}"


def _with_children() -> float:
    return sum(os.times()[:4])
