"""Valid scenarios, drawn over all sections, give no crash and no impossible figure.

NOISYVOTE_EXAMPLES sets how many are drawn. With NOISYVOTE_DRAW_REPORTS=1 each one's report is drawn too.
"""

import os
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier

import noisyvote
from noisyvote.scenario.schema.metrics import METRICS
from support.scenarios import recorded

pick = lambda *values: st.sampled_from(values)  # noqa: E731
CHANCES = pick(0.1, 0.01, 0.5, 0, 1)
FITTED = {"reweighted", "gem", "lr", "robust_bem", "robust_gem", "robust_lr", "robust_mae", "guarded"}
UNBOUNDED = ("mse_noise", "gain_db")


def section(kind=None, optional=None, **required):
    return st.fixed_dictionaries(required | ({"kind": st.just(kind)} if kind else {}), optional=optional or {})


def each(size, values):
    return st.lists(values, min_size=size, max_size=size)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Data and an ensemble, as (scenario, task, nodes, a typical output), and a file of link errors."""
    folder, rng = tmp_path_factory.mktemp("combinations"), np.random.default_rng(1)
    (folder / "errors.csv").write_text("error\n0.5\n-1\nNA\n0.25\n0\n2\n-0.125\n")
    x = rng.normal(size=(60, 5))
    y, votes = x[:, :3].sum(axis=1), np.where(x + x[:, :1] > 0, 0.1, -0.1)
    found = [
        (recorded(folder, votes[:, :4], np.sign(y), "classification"), "classification", 4, 0.1),
        (recorded(folder, x[:, :1], np.sign(y), "classification"), "classification", 1, 1),
        (recorded(folder, 101_325 + y[:, None] + x, 101_325 + y, "regression"), "regression", 5, 1),
        (recorded(folder, 1e-6 * rng.normal(size=(60, 18)), 1e-6 * y, "regression"), "regression", 18, 1e-6),
    ]
    for task, targets, ensemble in (
        ("classification", y > 0, {"kind": "real_adaboost", "size": 5}),
        ("classification", y > 0, {"kind": "bagging", "size": 4, "max_depth": 3}),
        ("classification", y > 0, {"kind": "gradient_boosting", "size": 3, "max_depth": 2}),
        ("classification", y > 0, RandomForestClassifier(4, max_depth=3, random_state=1).fit(x, y > 0)),
        ("regression", y, {"kind": "bagging", "size": 3, "max_depth": 3}),
        ("regression", y + 1000, {"kind": "gradient_boosting", "size": 4, "max_depth": 2}),
        ("regression", y, GradientBoostingRegressor(n_estimators=4, max_depth=2, random_state=1).fit(x, y)),
    ):
        ensemble = ensemble if isinstance(ensemble, dict) else {"kind": "imported", "model": ensemble}
        scenario = recorded(folder, x, targets, task, ensemble=ensemble)
        if "size" in ensemble:
            scenario["data"] |= {"train_fraction": 0.7, "evaluate_on": "test"}
        found.append((scenario, task, ensemble.get("size", 4), 1))
    return found, str(folder / "errors.csv")


@st.composite
def effects(draw, kinds, size):
    """Some of these kinds, each perhaps on some of the nodes, and perhaps for a part of the trial."""
    nodes = st.lists(st.integers(0, size - 1), min_size=1, unique=True)
    times = pick({}, {}, {}, {}, {"onset_s": 0.3}, {"end_s": 0.5}, {"onset_s": 0.1, "end_s": 0.7})
    items = draw(st.lists(st.one_of(kinds), max_size=3))
    return [
        item | draw(times) | draw(section(optional={"nodes": nodes})) | {"label": f"{item['kind']}{at}"}
        for at, item in enumerate(items)
    ]


def faults(scenario, size, unit):
    kinds = [
        section("stuck_at", value=pick(0, unit, -30 * unit)),
        section("drift", offset_per_s=pick(unit, 0), optional={"gain_per_s": pick(0.1), "walk_per_root_s": pick(unit)}),
        section("crash", optional={"worst": pick(1)}),
        section("crash", mean_up_s=pick(0.1, 2), optional={"mean_down_s": pick(0.02, 1), "together": st.booleans()}),
    ]
    if "format" in scenario:
        kinds += [
            section("bit_flip", rate=CHANCES),
            section("stuck_bit", bit=pick(0, int(scenario["format"]["kind"] != "sign")), level=pick(0, 1)),
        ]
    if "memory" in scenario:
        shapes = {"adjacent": pick([0.5, 0.5]), "across_words": pick([0.5, 0, 0, 0.5])}
        kinds += [section("upset", rate_per_bit_s=pick(0.01, 0), optional=shapes)] * 2
    return effects(kinds, size)


def channels(size, unit, errors, has_format):
    fades = {"k_factor": pick(3), "block": pick(10), "equalise": pick(True, has_format)}
    kinds = [
        section("awgn", snr_db=pick(0, -20, 30)),
        section("awgn", variance=pick(unit**2, 0)),
        section("erasure", rate=CHANCES),
        section("burst", enter=pick(0.1, 0.01, 0), leave=pick(0.3, 0.9, 0), optional={"good_loss": CHANCES}),
        section("fading", outage_db=pick(-10, -100), optional=fades),
        section("impulsive", rate=CHANCES, variance=pick(100 * unit**2)),
        section("measured", file=pick(errors), scale=pick(unit), order=pick("replay", "resample")),
    ]
    radio = {"modulation": pick("qpsk", "qam16"), "code": pick("parity", "hamming")}
    kinds += [section("digital", ebn0_db=pick(3, -20, 15), optional=radio)] * 2 * has_format
    unequal = section("awgn", variance=each(size, pick(unit**2, 9 * unit**2, 0)), label=pick("unequal"))
    return st.builds(list.__add__, effects(kinds, size), st.lists(unequal, max_size=1))


def timing(size):
    means = pick(5e-4, 1e-3, 2e-3, 0) | each(size, pick(2e-4, 9e-4))
    delay = st.one_of([section(kind, mean_s=means) for kind in ("constant", "exponential", "uniform", "lognormal")])
    keys = {"arrivals": pick("periodic", "poisson"), "compute": delay, "link": delay, "deadline_s": pick(2e-3, 1e-3, 0)}
    return section(optional=keys | {"rate_hz": pick(1000, 300)})


def gains(size):
    limits = {"constraint": pick("gain", "power"), "min_gain": pick(0.1), "max_gain": pick(1.5)}
    limits |= {"intercept": st.booleans(), "calibrate": st.booleans(), "survive": pick(min(1, size - 1))}
    by_policy = [section(kind, optional=limits) for kind in ("uniform", "optimal", "joint")]
    return st.one_of(*by_policy, section("given", values=each(size, pick(1, 0, 0.5, 3)).filter(any)))


@st.composite
def combiners(draw, task, size):
    own = ["unweighted", "reweighted", "majority"]
    if task == "regression":
        own = ["bem", "gem", "lr", "robust_bem", "robust_gem", "robust_lr", "robust_mae"]
    kinds = pick(*own, "native", "given", "median", "trimmed_mean", "guarded", "oracle", "lmmse")
    items = [{"kind": kind} for kind in draw(st.lists(kinds, min_size=2, max_size=5, unique=True))]
    for item in items:
        if item["kind"] == "given":
            item["weights"] = draw(each(size, pick(1 / size, 0, -0.5, 1)))
        if item["kind"] in FITTED:
            item["calibrate"] = draw(st.booleans())
        if item["kind"] not in ("guarded", "oracle", "lmmse"):
            item["fixed_point"] = draw(pick(False, False, False, True, {"weight_bits": 3, "input_bits": 6}))
    return items


@st.composite
def scenarios(draw, models, errors):
    base, task, size, unit = draw(st.sampled_from(models))
    fixed = {"rounding": pick("floor"), "overflow": pick("wrap"), "range": pick("per_node"), "fraction_bits": pick(6)}
    floating = section("float", exponent_bits=pick(5, 8, 2), mantissa_bits=pick(2, 10))
    optional = {
        "format": section("fixed", bits=pick(8, 2, 32), optional=fixed) | floating | section("sign"),
        "gains": gains(size),
        "sites": st.lists(section("declared", fit=pick(4, 0), optional={"dangerous": CHANCES}), max_size=1),
        "timing": timing(size),
        "energy": section(compute_j=pick(1e-6), link_j_per_bit=pick(1e-9), idle_w=pick(0, 1e-3)),
    }
    if base["ensemble"] != "recorded":
        memory = {"bits": pick(4, 16), "inputs": pick("rank", "fixed"), "scrub_every_s": pick(0.2)}
        codes = pick("none", "parity", "secded", "tmr")
        optional["memory"] = section(protection=codes | each(size, codes), optional=memory)
    effort = {"paired_inferences": pick(0, 500), "window": pick(1024), "tolerance": pick(unit)}
    run = section(trials=pick(2, 1, 3), inferences=pick(1500, 4000, 1), optional=effort)
    scenario = base | draw(section(seed=st.integers(0, 999), run=run, optional=optional))
    if "timing" in scenario and draw(st.booleans()):
        scenario["processor"] = {"branch_cycles": 3, "leaf_cycles": 2, "tmr_cycles": 3}
        scenario["timing"] |= {"clock_hz": draw(pick(1e6, 2e4))}
    shares = {"links": pick("best")} if size <= 4 else {}
    if scenario.get("format", {}).get("kind") == "fixed":
        shares |= {"total_bits": pick(4 * size + 1), "bits": pick("importance", "equal")}
    return scenario | {
        "allocation": draw(section(optional=shares)),
        "faults": draw(faults(scenario, size, unit)),
        "channels": draw(channels(size, unit, errors, "format" in scenario)),
        "combiners": draw(combiners(task, size)),
    }


def run(scenario):
    with TemporaryDirectory() as out:
        return noisyvote.run(scenario, workers=1, out=out if os.environ.get("NOISYVOTE_DRAW_REPORTS") else None)


def assert_possible(table):
    for row in table[~table.metric.str.startswith("bound_")].itertuples():
        assert np.isfinite(row.value), row
        assert row.low <= row.value <= row.high, row
        figures = np.array([row.low, row.value, row.high, row.theory], float)
        assert row.metric in UNBOUNDED or not (figures < 0).any(), row
        assert not (METRICS[row.metric].is_rate and (figures > 1).any()), row


def assert_terms_add_up(budget):
    for _, terms in budget.groupby("combiner"):
        is_total = terms.source == "total"
        rounding = 1e-9 * terms.value.abs().max()
        assert terms.value[~is_total].sum() == pytest.approx(terms.value[is_total].item(), abs=rounding), terms


def disagreements(results):
    rows = results.theory[results.theory.verdict == "disagrees"]
    return set(zip(rows.combiner, rows.metric, strict=True))


@settings(
    max_examples=int(os.environ.get("NOISYVOTE_EXAMPLES", "80")),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_a_valid_scenario_gives_possible_figures(models, data):
    scenario = data.draw(scenarios(*models))
    results = run(scenario)
    assert_possible(results.results)
    assert_terms_add_up(results.budget)
    assert np.isfinite(results.weights.gain).all()
    if found := disagreements(results):  # a sound simulator disagrees in up to 1 run in 100, but not twice alike
        assert not found & disagreements(run(scenario | {"seed": scenario["seed"] + 1000}))
