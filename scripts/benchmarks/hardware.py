"""Trees: evaluated, injected into, and run on devices."""

from importlib.util import find_spec
from tempfile import TemporaryDirectory

import benchmark_devices
import numpy as np
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import RandomForestRegressor

import noisyvote
from benchmarks.clocks import Rows, seconds
from benchmarks.commands import performed
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.memory import Image, Memory
from noisyvote_hw.programs.trees.packing import fit_coding, pack
from noisyvote_hw.programs.trees.tree import Tree


def trees() -> Rows:
    """Evaluating trees.

    Ten depth-6 trees on 100,000 rows, on one core. A run does this once for its rows, and again when a memory changes.
    """
    features, target = load_diabetes(return_X_y=True)
    forest = RandomForestRegressor(10, max_depth=6, random_state=0).fit(features, target)
    fitted = [member.tree_ for member in forest.estimators_]
    members = [[Tree(t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0, 0])] for t in fitted]
    rows = np.random.default_rng(1).choice(features, 100_000)
    bits = Memory().bits
    coding = fit_coding([tree for (tree,) in members], features, bits)
    images = [Image.of(pack(member, coding, features.shape[1], bits)) for member in members]
    inputs = coding.inputs(rows)
    programs = {
        "scikit-learn's `predict`": lambda: forest.predict(rows),
        "noisyvote, exactly": lambda: [tree.predict(rows) for (tree,) in members],
        "noisyvote, from memory images": lambda: [image.outputs(inputs) for image in images],
    }
    rounds_s = [[seconds(program) for program in programs.values()] for _ in range(50)]  # in turn, as the load varies
    times_s = dict(zip(programs, np.min(rounds_s, axis=0), strict=True))
    yield "Program", "M tree-rows/s", "× scikit-learn"
    reference_s = next(iter(times_s.values()))
    for name, time_s in times_s.items():
        yield name, f"{len(members) * len(rows) / time_s / 1e6:.1f}", f"{reference_s / time_s:.2f}"


def injection() -> Rows:
    """Bit injection.

    `noisyvote inject` on 200 XGBoost trees of depth 5 on one node, with 12-bit words, 1,000 rows and all four
    protections, from start-up to the report. XGBoost's time is that of one prediction of all rows for each bit.
    """
    yield "Program", "Bits", "Seconds"
    if not find_spec("xgboost"):
        yield "Not measured: XGBoost is not installed", "", ""
        return
    from xgboost import XGBRegressor

    features, target = make_friedman1(11_000, 18, noise=1, random_state=1)
    model = XGBRegressor(n_estimators=200, max_depth=5, n_jobs=1).fit(features[1000:], target[1000:])
    with TemporaryDirectory() as folder:
        model.save_model(saved := f"{folder}/model.json")
        header = ",".join([*(f"x{at}" for at in range(18)), "y"])
        np.savetxt(
            rows := f"{folder}/rows.csv", np.c_[features, target][:1000], "%.9g", ",", header=header, comments=""
        )
        scenario = {
            "data": {"file": rows, "target": "y", "task": "regression", "train_fraction": 1, "evaluate_on": "train"},
            "ensemble": {"kind": "imported", "file": saved, "nodes": 1},
            "memory": {"bits": 12},
            "faults": [{"kind": "upset", "rate_per_bit_s": 1e-12}],
            "combiners": ["native"],
            "run": {"tolerance": 0.5},
        }
        bits = len(noisyvote.inject(scenario, workers=1).bits)
        yield "`inject`", f"{bits:,}", f"{performed(scenario, 'inject').cpu_s:.1f}"
    booster = model.get_booster()
    yield (
        "XGBoost, unprotected",
        f"{bits:,}",
        f"{bits * seconds(lambda: booster.inplace_predict(features[:1000]), 20):.0f}",
    )


def devices() -> Rows:
    """Devices.

    Ten depth-6 trees on one device, by the wall clock. `scripts/benchmark_devices.py` also routes the RTL on an FPGA.
    """
    yield "Device", "Inferences/s", "Start and load, s"
    try:
        for kind, figures in benchmark_devices.measure().items():
            yield f"`{kind}`", f"{figures.inferences_per_s:,.0f}", f"{figures.start_s:.2f}"
    except DeviceError as error:
        yield f"Not measured: {error}", "", ""
