"""Small designs whose netlists the tests strike. Their syntheses are cached."""

from functools import cache

import numpy as np

from noisyvote.circuit import verilog
from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.design import built_designs
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from support.injections import on_rows
from support.tools import NETLIST_PROGRAMS, require

FEATURES = np.random.default_rng(0).normal(size=(24, 3)).astype(np.float32)


def small(hardening="none", site=(), **keys):
    """Two regressors of three features, with a scrubber."""
    require(*NETLIST_PROGRAMS)
    logic = {"kind": "rtl", "label": "logic", "fit_per_mbit": 1000, "hardening": hardening, "injections": 255}
    given = {
        "ensemble": {"kind": "bagging", "size": 2, "max_depth": 2},
        "memory": {"bits": 6, "protection": "parity", "scrub_every_s": 1},
        "combiners": ["native"],
        "sites": [logic | dict(site)],
    }
    return on_rows(FEATURES, FEATURES.sum(axis=1), "regression", **given | keys)


def trial_of(scenario):
    (point,) = load(scenario).points
    return prepare(point.scenario, train(point.scenario, 0), 0)


@cache
def synthesised(hardening="none"):
    """The small design's circuit, and its netlist."""
    circuit = Circuit(built_designs(trial_of(small(hardening)).design)[0])
    return circuit, verilog.netlist(circuit)
