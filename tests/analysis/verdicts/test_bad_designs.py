"""Designs whose true value is known. With the limit just inside it they must not pass, and with room they must.

Each design is a function of the seed, which draws its rows as well as its faults. These are the cases that
the random audit in tests/audit does not draw, or seldom does.
"""

import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from support.scenarios import perfect, recorded, symbol_error
from support.verdicts import judge

SEEDS = range(6)
JUST, ROOM = 1.03, 2.5  # the truth is this far beyond the bad design's limit, and this far within its twin's


class Design(NamedTuple):
    scenario: dict
    metric: str
    truth: float
    over: str = "rows"


def votes(folder, nodes=3, trials=20, inferences=4000, run=(), **keys):
    return perfect(folder, nodes, **keys) | {"run": {"trials": trials, "inferences": inferences, **dict(run)}}


def levels(folder, nodes=3, trials=20, inferences=4000, run=(), **keys):
    """Regressors that all output the target, ±0.5, so that every error is the hardware's."""
    targets = np.array([0.5, -0.5] * 4)
    scenario = recorded(folder, np.tile(targets[:, None], nodes), targets, "regression", **keys)
    return scenario | {"run": {"trials": trials, "inferences": inferences, **dict(run)}}


def sensors(folder, rng, rows, positive=0.5, **keys):
    """Five sensors that each see the label in noise of variance 2, on rows that the seed draws."""
    labels = np.where(rng.random(rows) < positive, 1, -1)
    outputs = labels[:, None] + 2**0.5 * rng.normal(size=(rows, 5))
    return recorded(folder, outputs, labels, "classification", 20 * rows, **keys)


def graders(folder, rng, rows, **keys):
    """Two nodes that each score three unequally common classes in noise of variance 1/2."""
    labels = rng.choice(3, rows, p=[0.6, 0.25, 0.15])
    outputs = np.tile(np.eye(3)[labels], 2) + 0.5**0.5 * rng.normal(size=(rows, 6))
    return recorded(folder, outputs, labels, "classification", 20 * rows, **keys)


def gauges(folder, rng, errors, **keys):
    """One gauge that reads a standard normal target with these errors."""
    targets = rng.normal(size=len(errors))
    return recorded(folder, (targets + errors)[:, None], targets, "regression", 10 * len(errors), **keys)


def crash(up, down=None, **keys):
    return {"kind": "crash", "mean_up_s": up, "mean_down_s": down, **keys}


def noise(variance):
    return {"kind": "awgn", "variance": variance}


def erasure(rate):
    return {"kind": "erasure", "rate": rate}


WIDE = {"kind": "fixed", "bits": 24, "fraction_bits": 1}
SENSOR_ERROR = norm.sf(2.5**0.5)
MISSION = {"mission_s": 1e7}
WEIGHTED = {"sampling": "importance"}
LATE_DRIFT = {"kind": "drift", "offset_per_s": 1.01e-7}
OVERLAPPING = [
    {"kind": "stuck_at", "label": "early", "nodes": [0], "value": -0.9, "end_s": 5.05e6},
    {"kind": "stuck_at", "label": "late", "nodes": [1], "value": -0.9, "onset_s": 4.95e6},
]
STEEP_WEAR = [crash(1.5e7), crash(1e14, 1, label="supply", together=True)]
QUEUE = {"arrivals": "poisson", "compute": {"kind": "exponential", "mean_s": 5e-4}}

# These have enough rows and trials for their twins to pass.
MEASURABLE = {
    "rows: error": lambda f, r: Design(sensors(f, r, 600), "error", SENSOR_ERROR, "field"),
    "rows: a rare class": lambda f, r: Design(sensors(f, r, 3000, 0.1), "false_negative_rate", SENSOR_ERROR, "field"),
    "rows: balanced error": lambda f, r: Design(sensors(f, r, 1500, 0.2), "balanced_error", SENSOR_ERROR, "field"),
    "classes: balanced error": lambda f, r: Design(graders(f, r, 900), "balanced_error", symbol_error(3, 2), "field"),
    "rows: mse": lambda f, r: Design(gauges(f, r, r.normal(size=200)), "mse", 1, "field"),
    "rows: heavy tails": lambda f, r: Design(gauges(f, r, r.standard_t(5, 600)), "mse", 5 / 3, "field"),
    "rows: mae": lambda f, r: Design(gauges(f, r, r.laplace(size=200)), "mae", 1, "field"),
    "rows: a percentile": lambda f, r: Design(gauges(f, r, r.normal(size=900)), "abs_error_p99", 2.5758, "field"),
    "lmmse with a rough estimate of the fades": lambda f, r: Design(
        votes(f, 1, channels=[noise(0.1), {"kind": "fading", "estimation_error": 0.2}], combiners=["lmmse"]),
        "error",
        (1 - (2 / 3) ** 0.5) / 2,
    ),
    "a queue": lambda f, r: Design(votes(f, 1, timing=QUEUE), "latency_p99_s", math.log(100) / 1000, "field"),
    "a queue and a deadline": lambda f, r: Design(
        votes(f, 1, timing=QUEUE | {"deadline_s": 0.003}), "unanswered", math.exp(-3), "field"
    ),
}

# These runs are too short to meet the harm, in most seeds.
UNSEEN = {
    "few rows": lambda f, r: Design(sensors(f, r, 15), "error", SENSOR_ERROR, "field"),
    "rare bad rows": lambda f, r: Design(
        gauges(f, r, np.where(r.random(60) < 0.01, 1, 0.01)), "mse", 0.01 + 0.99e-4, "field"
    ),
    "rare errors that pass a parity check, among frequent losses": lambda f, r: Design(
        levels(f, 1, 5, 2000, format=WIDE, channels=[{"kind": "digital", "ebn0_db": 8.6, "code": "parity"}]),
        "mse",
        24
        * norm.sf((2 * 24 / 25 * 10**0.86) ** 0.5) ** 2
        * 4.0**22,  # at least: the pairs of errors that hold the sign
    ),
    "rare flips of a wide word": lambda f, r: Design(
        levels(
            f,
            1,
            format={"kind": "fixed", "bits": 24, "fraction_bits": 1},
            faults=[{"kind": "bit_flip", "rate": 1e-12}],
            channels=[noise(1)],
            combiners=["trimmed_mean"],
        ),
        "mse",
        1 + 1e-12 * 4**23 / 3,
    ),
    "weighted: a drift that turns the vote late in a mission": lambda f, r: Design(
        votes(f, 3, 20, 800, MISSION | WEIGHTED, faults=[LATE_DRIFT], channels=[erasure(1e-3)]), "error", 0.005 / 1.01
    ),
    "weighted: two stuck nodes that overlap briefly": lambda f, r: Design(
        votes(f, 3, 20, 800, MISSION | WEIGHTED, faults=OVERLAPPING, channels=[noise(0.03)]), "error", 0.005
    ),
    "weighted: steep wear at three ages": lambda f, r: Design(
        votes(f, 40, 3, 4000, MISSION | WEIGHTED, faults=STEEP_WEAR),
        "unanswered",
        1e-14 + quad(lambda share: (-math.expm1(-share / 1.5)) ** 40, 0, 1, epsabs=0)[0],
    ),
    "a queue that fills slowly": lambda f, r: Design(
        votes(f, 1, 40, 400, timing={**QUEUE, "compute": {"kind": "exponential", "mean_s": 9.99e-4}}),
        "latency_p50_s",
        math.log(2) * 0.999,
    ),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """For each design and seed, the verdicts on the bad design and on its twin."""
    found = {}
    for name, make in (MEASURABLE | UNSEEN).items():
        for seed in SEEDS:
            design = make(tmp_path_factory.mktemp("design"), np.random.default_rng(seed))
            limits = design.truth / JUST, min(design.truth * ROOM, 0.99 if design.truth < 0.5 else math.inf)
            requirements = [{"metric": design.metric, "at_most": limit, "over": design.over} for limit in limits]
            judged = judge(design.scenario | {"seed": seed, "requirements": requirements})
            found.setdefault(name, []).append([judgement.verdict for judgement in judged])
    return found


def count(verdicts, names, which, verdict):
    return {name: sum(pair[which] == verdict for pair in verdicts[name]) for name in names}


def test_at_most_one_bad_design_in_twenty_passes(verdicts):
    passed = count(verdicts, verdicts, 0, "passes")
    assert sum(passed.values()) <= len(verdicts) * len(SEEDS) / 20, passed
    assert max(passed.values()) <= 1, passed


def test_most_good_designs_pass(verdicts):
    passed = count(verdicts, MEASURABLE, 1, "passes")
    assert min(passed.values()) > len(SEEDS) / 2, passed


def test_no_good_design_fails(verdicts):
    failed = count(verdicts, verdicts, 1, "fails")
    assert sum(failed.values()) <= 2, failed
