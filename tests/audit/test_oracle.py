"""The oracle is independent of the product, and agrees with closed forms and with the product's long runs."""

import ast
import math
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import binom, norm

import noisyvote
from audit.design import COMPLEMENTS, FIT_METRICS, FIT_S, Build, Design, Source, Stump
from audit.generator.designs import draw
from audit.oracle import combiners, effects, formats, models
from audit.oracle.truth import truth_of
from audit.oracle.words import OutOfReach
from audit.runner import builds_of, scenario_of

HERE = Path(__file__).parent
SIGN = {"kind": "sign"}


def test_the_oracle_imports_nothing_of_the_product():
    imported = set()
    for file in [HERE / "design.py", *HERE.glob("oracle/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add("." * node.level + (node.module or ""))
    libraries = {"collections", "dataclasses", "functools", "itertools", "math", "typing", "numpy", "scipy"}
    others = {name for name in imported if name.partition(".")[0] not in libraries}
    assert {".".join(name.split(".")[:2]) for name in others} == {"audit.design", "audit.oracle"}


def _truth(words, targets, metric, combiner="native", classes=2, stumps=(), **keys):
    """For equally common rows with these features, which are the nodes' outputs unless there are stumps."""
    ensemble = {"kind": "imported" if stumps else "recorded"}
    scenario = {"ensemble": ensemble, "combiners": [{"kind": combiner}], "run": {}, **keys}
    source = Source(np.array(words, float), np.array(targets), np.full(len(targets), 1 / len(targets)))
    design = Design(scenario, metric, classes, source=source, stumps=list(stumps))
    return truth_of(design, [Build(np.ones(len(targets)))]).value


def _voters(nodes, metric="mismatch", combiner="majority", **keys):
    return _truth([[-1] * nodes, [1] * nodes], [0, 1], metric, combiner, **keys)


def _close_to(value, within=1e-6):
    return pytest.approx(value, rel=within, abs=0)


def test_a_vote_fails_by_the_binomial_tail():
    assert _voters(5, format=SIGN, faults=[{"kind": "bit_flip", "rate": 1e-4}]) == _close_to(binom.sf(2, 5, 1e-4))
    noise = [{"kind": "awgn", "variance": 0.05}]
    tail = binom.sf(1, 3, norm.sf(0.05**-0.5))
    assert _voters(3, channels=noise) == _close_to(tail)


def test_monte_carlo_finds_that_the_median_of_three_is_a_vote():
    noise = [{"kind": "awgn", "variance": 1 / 1.2**2}]
    assert _voters(3, combiner="median", channels=noise) == _close_to(binom.sf(1, 3, norm.sf(1.2)), 0.04)


def test_a_sum_in_noise_has_the_gaussian_tail():
    assert _voters(4, combiner="native", channels=[{"kind": "awgn", "variance": 1 / 9}]) == _close_to(norm.sf(6))


def test_three_classes_in_noise_are_a_single_integral():
    right, _ = quad(lambda x: norm.pdf(x) * norm.cdf(x + 2) * norm.cdf(x + 1), -9, 9)
    found = _truth([[0, 1, 0.5]], [1], "error", classes=3, channels=[{"kind": "awgn", "variance": 0.25}])
    assert found == _close_to(1 - right)


def test_bpsk_in_rayleigh_fading():
    channels = [{"kind": "digital", "ebn0_db": 30}, {"kind": "fading"}]
    assert _voters(1, format=SIGN, channels=channels) == _close_to((1 - math.sqrt(1000 / 1001)) / 2, 1e-3)


def test_wear_and_drift_are_means_over_the_mission():
    worn = [{"kind": "crash", "mean_up_s": 1e9}]
    assert _voters(3, "availability", faults=worn, run={"mission_s": 1e6}) == _close_to(1e-9 / 4, 2e-3)
    drift = [{"kind": "drift", "offset_per_s": 1e-5, "onset_s": 2.94e8}]
    assert _truth([[0], [1]], [0, 1], "mse", classes=0, faults=drift, run={"mission_s": 3e8}) == _close_to(24, 1e-3)


def test_the_worst_death_is_the_worst_for_the_metric():
    """Without node 0 half the positives are missed. Without node 1 every negative is wrong."""
    words = [[1, 1, 1], [1, -0.2, -0.2], [0.2, -1, 0.2]]
    faults = [{"kind": "crash", "worst": 1}]
    assert _truth(words, [1, 1, 0], "false_negative_rate", faults=faults) == _close_to(0.5)
    assert _truth(words, [1, 1, 0], "false_positive_rate", faults=faults) == _close_to(1)


def test_upsets_are_flagged_as_the_code_says():
    """Each row reads two of the three words. A word has 8 bits under parity, and 14 under SECDED."""
    stump = Stump(0, 0.5, np.array([[-1.0], [1.0]]))

    def truth(metric, protection):
        memory = {"bits": 4, "protection": protection, "scrub_every_s": 10}
        faults = [{"kind": "upset", "rate_per_bit_s": 1e-9}]
        return _truth([[0], [1]], [0, 1], metric, stumps=[stump], memory=memory, faults=faults)

    assert truth("detected", "parity") == _close_to(2 * 8 * 1e-8 / 2)
    assert truth("detected", "secded") == _close_to(2 * math.comb(14, 2) * 1e-16 / 3)
    assert truth("fit_detected", "parity") == _close_to(FIT_S * 3 * 8 * 1e-9, 1e-3)
    assert truth("fit_detected", "secded") == _close_to(FIT_S * 3 * math.comb(14, 2) * 1e-18 * 10, 1e-3)


def test_strikes_across_words_are_one_failure_and_meet_in_more_ways():
    """Of a stump's three addresses, one starts a strike on the root and a leaf, and two start one on both leaves."""
    stump = Stump(0, 0.5, np.array([[-1.0], [1.0]]))

    def detected(protection):
        memory = {"bits": 4, "protection": protection, "scrub_every_s": 10}
        faults = [{"kind": "upset", "rate_per_bit_s": 1e-9, "across_words": [0, 1]}]
        return _truth([[0], [1]], [0, 1], "fit_detected", stumps=[stump], memory=memory, faults=faults)

    assert detected("parity") == _close_to(FIT_S * 3 * 8 * 1e-9, 1e-3)
    assert detected("secded") == _close_to(FIT_S * 3**2 * math.comb(14, 2) * 1e-18 * 10, 1e-3)


def test_one_voter_fails_as_it_crashes_and_two_when_their_crashes_meet():
    crash = {"kind": "crash", "mean_up_s": 3.6e9, "mean_down_s": 3600, "diagnostic_coverage": 0.75}
    assert _voters(1, "fit_silent", faults=[crash]) == _close_to(250, 1e-5)
    assert _voters(1, "fit_detected", faults=[crash]) == _close_to(750, 1e-5)
    assert _voters(2, "fit_silent", faults=[crash]) == _close_to(2 * 250 * 0.25e-6, 1e-5)


def _measured(design):
    """The product's estimate from a long run, and the longer side of its interval."""
    with scenario_of(design) as scenario:
        run = scenario["run"] | {"trials": 1, "inferences": 150_000, "sampling": "plain"}
        table = noisyvote.run(scenario | {"run": run}, workers=1).results
    (row,) = table[(table.metric == design.metric) & (table.combiner == design.combiner["kind"])].itertuples()
    return 1 - row.value if design.metric in COMPLEMENTS else row.value, max(row.high - row.value, row.value - row.low)


def _is_quick_to_measure(design):
    has_one_model = design.over == "rows" and design.scenario["ensemble"]["kind"] != "bagging"
    return has_one_model and not design.changes_slowly and design.metric not in FIT_METRICS


def test_the_products_long_runs_agree_on_every_kind():
    """Each kind is met in a design whose figure one trial gives to a tenth. A drift and bagging need many trials."""
    tables = {
        "faults": effects.FAULTS,
        "channels": effects.CHANNELS,
        "timing": effects.DELAYS,
        "formats": formats.FORMATS,
        "models": models.ENSEMBLES,
        "combiners": ["native", "given", "robust_lr", "lmmse", "oracle", "guarded", *combiners.OTHERS],
    }
    unmet = {f"{family}:{kind}" for family, kinds in tables.items() for kind in kinds}
    unmet -= {"faults:drift", "models:bagging"}
    for seed in count():
        assert seed < 10_000, unmet
        design = draw(seed)
        if not (_is_quick_to_measure(design) and unmet & set(design.traits)):
            continue
        try:
            truth = truth_of(design, builds_of(design))
        except OutOfReach:
            continue
        if truth.value > 0.005:
            value, margin = _measured(design)
            assert abs(value - truth.value) <= 2 * margin + 4 * truth.error + 1e-3 * truth.value, seed
            if margin < truth.value / 10:
                unmet -= set(design.traits)
        if not unmet:
            break
