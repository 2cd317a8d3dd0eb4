"""Auditing the built design: on a random model and rows, the simulator, the C and the Verilog must agree.

The rows hold edge values. The export's own vectors add damaged memories, lost words and garbled ones. Networks have no
Verilog.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import noisyvote
from audit.built_networks import with_networks

ROWS = 240
EDGES = [0.0, -0.0, 1e-42, -1e-42, 1e-30, 1e20, -1e20, 2.0**24 + 1, -999.0]
ROUNDINGS = ["nearest_even", "nearest_away", "nearest_up", "floor", "ceiling", "toward_zero"]


def _pick(rng, choices):
    return choices[rng.integers(len(choices))]


def _table(rng, has_gaps, has_categories):
    """Readings with few decimals, so that many lie on thresholds, and a score that depends on them all."""
    readings = rng.normal(size=(ROWS, rng.integers(1, 5))).round(rng.integers(3))
    score = readings.sum(axis=1) + rng.normal(0, 0.3, ROWS)
    table = pd.DataFrame(readings * 10.0 ** rng.integers(-3, 4) + _pick(rng, [0, 20, -1e4])).add_prefix("x")
    if has_gaps:
        table.loc[rng.random(ROWS) < 0.15, "x0"] = np.nan
    if has_categories:
        codes = rng.integers(5, size=ROWS)
        table["site"] = pd.Categorical.from_codes(codes, _pick(rng, [list("abcde"), [2, 3, 10, 30, 31]]))
        score += np.array([0, 2, -1, 1, 0])[codes]
    return table, score


def _ensemble(rng, table, targets, is_regression):
    nodes = int(rng.integers(1, 6))
    family = _pick(rng, ["bagging", "gradient_boosting", "xgboost", "lightgbm", "scikit"])
    if family in ("bagging", "gradient_boosting"):
        return {
            "kind": family,
            "size": nodes * int(rng.integers(1, 3)),
            "max_depth": int(rng.integers(1, 4)),
            "nodes": nodes,
        }
    if family == "xgboost":
        kind = xgboost.XGBRegressor if is_regression else xgboost.XGBClassifier
        model = kind(n_estimators=6, max_depth=3, enable_categorical=True, n_jobs=1)
    elif family == "lightgbm":
        kind = lightgbm.LGBMRegressor if is_regression else lightgbm.LGBMClassifier
        model = kind(n_estimators=6, num_leaves=6, min_child_samples=5, min_data_per_group=5, n_jobs=1, verbose=-1)
    else:
        kind = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
        model = kind(max_iter=6, max_depth=3, min_samples_leaf=5, random_state=0)
    return {"kind": "imported", "model": model.fit(table, targets), "nodes": nodes}


def _format(rng):
    fixed = {"kind": "fixed", "bits": int(rng.integers(3, 20)), "rounding": _pick(rng, ROUNDINGS)}
    narrow = fixed | {"fraction_bits": fixed["bits"] - 1, "overflow": _pick(rng, ["saturate", "wrap"])}
    floating = {"kind": "float", "exponent_bits": int(rng.integers(2, 9)), "mantissa_bits": int(rng.integers(1, 11))}
    return _pick(rng, [None, "sign", fixed, narrow, floating | {"overflow": "saturate"}])


def has_networks(seed):
    return seed % 5 == 0


def draw(seed):
    """A scenario that can be exported, and is evaluated on all the rows of its table."""
    rng = np.random.default_rng([seed, 25])
    table, score = _table(rng, rng.random() < 0.5, rng.random() < 0.5)
    classes = _pick(rng, [0, 2, 3])
    targets = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes)) if classes else score
    ensemble = _ensemble(rng, table, targets, not classes)
    data = {"target": "y", "task": "classification" if classes else "regression", "gaps": "keep", "missing": []}
    data |= {"train_fraction": 1, "evaluate_on": "train", "independent": True}
    if rng.random() < 0.4:
        data["ranges"] = {"x0": table.x0.quantile([0.05, 0.9], interpolation="nearest").tolist()}
    inputs = _pick(rng, ["rank", "fixed"])
    if has_networks(seed):
        inputs = "fixed"
    edges = [edge for edge in EDGES if inputs == "rank" or abs(edge) < 1]
    table.loc[rng.permutation(ROWS)[: len(edges)], "x0"] = edges

    protections = [_pick(rng, ["none", "parity", "secded", "tmr"]) for _ in range(ensemble["nodes"])]
    memory = {"bits": int(rng.integers(4, 25)), "inputs": inputs, "protection": protections}
    memory["scrub_every_s"] = _pick(rng, [None, 1])
    combiner = _pick(rng, ["native", "median", "trimmed_mean", *(["majority", "unweighted"] if classes else ["gem"])])
    scenario = {
        "seed": seed,
        "data": data | {"table": table.assign(y=targets)},
        "ensemble": ensemble,
        "memory": memory,
        "format": _format(rng),
        "combiners": [{"kind": combiner, "fixed_point": True}],
        "run": {"trials": 1, "inferences": ROWS},
    }
    return with_networks(scenario, rng) if has_networks(seed) else scenario


def _make(folder, *targets):
    made = subprocess.run(["make", "-sC", folder, "OPTIMISE=-Og", *targets], capture_output=True, text=True)
    assert made.returncode == 0, f"make {targets[0]}: {(made.stdout + made.stderr)[-600:]}"
    return made.stdout


def check(seed, in_verilog=True):
    """Raise AssertionError unless the three agree on this seed's design."""
    scenario = draw(seed)
    table = scenario["data"]["table"]
    simulated = noisyvote.run(scenario, workers=1).predictions().set_index("row").prediction.sort_index()
    due = pd.to_numeric(simulated).to_numpy(float)
    with TemporaryDirectory(prefix="noisyvote-audit-") as scratch:
        folder = noisyvote.export(scenario, Path(scratch, "export"), prefix=[None, "pump"][seed % 2]).folder
        table.to_csv(rows := Path(scratch, "rows.csv"), index=False)
        _make(folder, "check", "CFLAGS=-O0")
        printed = _make(folder, "predict", f"ROWS={rows}", "CFLAGS=-O0")
        answers, statuses = np.loadtxt(printed.splitlines(), delimiter=",").T
        assert np.array_equal(statuses == 2, np.isnan(due)), "the C refuses other rows than the simulator"
        assert set(statuses) <= {0, 2, 4}, "the C flags an intact memory"
        rounding = 2.0**-22 * (np.abs(due) + np.abs(table.y.to_numpy()))  # the simulator holds errors in float32
        assert not (np.abs(answers - due) > rounding).any(), "the C's answers are not the simulator's"
        if in_verilog and not has_networks(seed):
            _make(folder, "check-rtl", f"COPIES={1 + seed % 3}")
            assert _make(folder, "predict-rtl", f"ROWS={rows}") == printed, "the Verilog's answers are not the C's"
