"""`survive` and `worst` in whole runs: against trying each death in turn, and what the report says of them."""

from itertools import combinations

import numpy as np
import pytest

import noisyvote
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.power import power_curves
from noisyvote.scenario.loading.source import ScenarioError
from noisyvote.scenario.loading.study import load
from noisyvote.scenario.schema.cautions import cautions
from noisyvote.store.folder import ResultsFolder
from support.scenarios import figure, perfect, recorded, stumps
from support.trials import prepare_trial, run_one_trial

RNG = np.random.default_rng(0)
LEVEL = RNG.normal(0, 2, 200)
READINGS = LEVEL[:, None] + RNG.normal(size=(200, 5)) * [1.5, 0.3, 1, 0.5, 2]
NOISE = {"kind": "awgn", "variance": [1, 16, 0.3, 1, 4]}
JOINT = {"kind": "joint", "constraint": "power", "budget": 20}
STUCK = {"kind": "stuck_at", "nodes": [3], "value": 4}


def sensors(folder, task="regression", **keys):
    targets = LEVEL if task == "regression" else np.sign(LEVEL)
    return recorded(folder, READINGS, targets, task, 20_000, **{"channels": [NOISE], "combiners": ["lmmse"]} | keys)


def loss(scenario, *faults):
    run = scenario["run"] | {"paired_inferences": 0}
    sums = run_one_trial(scenario | {"faults": [*scenario.get("faults", ()), *faults], "run": run}).scores[0].sums
    return sums["mse" if "mse" in sums else "mismatch"].mean


def worst(count, **keys):
    return {"kind": "crash", "worst": count, **keys}


@pytest.mark.parametrize(
    ("task", "keys"),
    [
        ("regression", {"combiners": ["robust_lr", "median"]}),
        ("regression", {"channels": [NOISE, "fading"], "gains": {"kind": "given", "values": [1, 3, 0, 1, 1]}}),
        ("regression", {"faults": [STUCK]}),
        ("classification", {}),
        ("classification", {"combiners": ["majority"]}),
    ],
)
def test_no_pair_does_more_harm(tmp_path, task, keys):
    scenario = sensors(tmp_path, task, **keys)
    each = [loss(scenario, {"kind": "crash", "nodes": list(pair)}) for pair in combinations(range(5), 2)]
    assert loss(scenario, worst(2)) == max(each)


def test_it_chooses_among_its_own_nodes_that_are_on(tmp_path):
    scenario = sensors(tmp_path, gains={"kind": "given", "values": [1, 0, 1, 1, 1]})
    for nodes, chosen in (([0, 1, 4], [0, 4]), ([1, 4], [4])):
        found = prepare_trial(scenario | {"faults": [worst(2, nodes=nodes)]}).worst_deaths["faults.crash"]
        assert found.nodes == chosen
    assert loss(scenario, worst(1, nodes=[1])) == loss(scenario, worst(0)) == loss(scenario)


def test_no_pilot_learns_of_the_worst_deaths(tmp_path):
    scenario = sensors(tmp_path, gains=JOINT | {"calibrate": True})
    gains = [prepare_trial(scenario | {"faults": faults}).hardware.gains for faults in ([], [worst(2)])]
    np.testing.assert_array_equal(*gains)


def test_a_search_that_is_not_exhaustive_says_so():
    scenario = stumps(24, 569, channels=[{"kind": "awgn", "snr_db": 0}], faults=[worst(5)])
    assert any("only the worst found" in text for text in noisyvote.run(scenario, workers=1).warnings)


def test_failures_too_rare_for_a_pilot_leave_the_search_uncertain(tmp_path):
    scenario = perfect(tmp_path, 5, channels=[{"kind": "awgn", "variance": 0.01}], faults=[worst(1)])
    found = [prepare_trial(scenario | {"combiners": [kind]}).worst_deaths for kind in ("unweighted", "median")]
    assert [own["faults.crash"].is_certain for own in found] == [True, False]


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("more", [[], ["fading", {"kind": "erasure", "rate": 0.7, "nodes": [2]}]])
def test_surviving_gains_have_the_best_worst_case(tmp_path, task, more):
    scenario = sensors(tmp_path, task, channels=[NOISE, *more])
    policies = JOINT | {"survive": 1}, JOINT | {"survive": 0}, JOINT | {"kind": "uniform"}
    surviving, *others = (loss(scenario | {"gains": gains}, worst(1)) for gains in policies)
    assert surviving < min(others)


def test_a_noiseless_link_stays_on_for_next_to_no_power(tmp_path):
    scenario = sensors(tmp_path, channels=[NOISE | {"variance": [1, 0, 1, 1, 1]}], gains=JOINT | {"survive": 1})
    assert 0 < prepare_trial(scenario).hardware.gains[1] < 0.1


def test_the_cost_of_the_safety_is_what_runs_measure(tmp_path):
    scenario = sensors(tmp_path, gains=JOINT | {"survive": 2})
    safety = prepare_trial(scenario).safety
    policies = {"equal": {"kind": "uniform"}, "fragile": {"survive": 0}, "surviving": {"survive": 2}}
    for name, keys in policies.items():
        own, planned = scenario | {"gains": JOINT | keys}, safety.losses[name]
        assert (loss(own), loss(own, worst(2))) == pytest.approx((planned.alive, planned.worst), rel=0.03)
    cheaper = prepare_trial(scenario | {"gains": JOINT | {"survive": 0}}).hardware.gains / 10 ** (safety.cost_db / 20)
    as_good = figure(scenario | {"gains": {"kind": "given", "values": cheaper.tolist()}}, "mse")
    assert as_good.theory == pytest.approx(safety.losses["surviving"].alive, rel=1e-3)


def test_the_report_gives_each_policy_a_curve_and_the_cost(tmp_path):
    policies = {"equal": "uniform", "safe": JOINT | {"survive": 1}}
    scenario = sensors(tmp_path, faults=[worst(1)], sweep={"gains": policies})
    page = noisyvote.run(scenario, out=tmp_path / "out", workers=1).report.read_text(encoding="utf-8")
    assert all(words in page for words in ("With all nodes alive it is", "exhaustive", "Each curve is one policy"))
    (panel,) = power_curves(StoredRun.read(ResultsFolder(tmp_path / "out")).findings, "mse").panels.values()
    assert [len(curve.powers) for curve in panel.values()] == [5, 5]
    assert panel["gains = safe"].own_power == pytest.approx(20)
    louder = scenario | {"sweep": {}, "gains": {"kind": "given", "values": [10**0.3] * 5}, "faults": []}
    dead = prepare_trial(scenario | {"sweep": {}}).worst_deaths["faults.crash"].nodes
    assert panel["gains = equal"].estimates[-1].value == pytest.approx(loss(louder, {"kind": "crash", "nodes": dead}))


@pytest.mark.parametrize(
    ("keys", "said"), [({"gains": JOINT | {"survive": 5}}, "leaves none"), ({"faults": [worst(6)]}, "more than the 5")]
)
def test_too_many_deaths_are_refused(tmp_path, keys, said):
    with pytest.raises(ScenarioError, match=said):
        load(sensors(tmp_path, **keys))


def test_deaths_beyond_the_plan_are_warned_of(tmp_path):
    scenario = sensors(tmp_path, gains=JOINT | {"survive": 1, "calibrate": True}, faults=[worst(1)])
    within, beyond = (load(scenario, {"faults.crash.worst": count}).points[0].scenario for count in (1, 2))
    assert not list(cautions(within))
    assert "survive: 2" in str(next(cautions(beyond)))


def test_surviving_gains_allow_for_bit_errors_that_come_together(tmp_path):
    """Gains that take these errors as Gaussian noise starve three nodes, and do no better than equal ones."""
    rng = np.random.default_rng(0)
    alarms = rng.choice([-1, 1], 400)
    votes = alarms[:, None] + rng.normal(size=(400, 6)) * np.linspace(0.2, 0.6, 6)
    keys = {"format": "sign", "channels": ["fading", {"kind": "digital", "ebn0_db": [6, 3, 0] * 2}]}
    scenario = recorded(tmp_path, votes, alarms, "classification", 400_000, combiners=["lmmse"], **keys)
    surviving, equal = (
        loss(scenario | {"gains": gains | {"budget": 30}}, worst(1))
        for gains in ({"kind": "joint", "survive": 1}, {"kind": "uniform"})
    )
    assert surviving < 0.6 * equal


def test_a_digital_link_sends_the_same_power_for_any_word(tmp_path):
    keys = {"format": "sign", "channels": [{"kind": "digital", "ebn0_db": 3, "nodes": [0, 1, 2]}]}
    prepared = prepare_trial(sensors(tmp_path, gains={"kind": "given", "values": [1, 2, 0, 0, 3]}, **keys))
    assert prepared.record.power == pytest.approx(5 + 9 * np.square(prepared.evidence.sent[-1]).mean())


@pytest.mark.parametrize(
    "channels",
    [
        [{"kind": "digital", "ebn0_db": 3, "modulation": "qam16"}, {"kind": "fading", "estimation_error": 0.1}],
        [NOISE, {"kind": "fading", "estimation_error": 0.1}, {"kind": "fading", "label": "shadowing"}],
        [NOISE, {"kind": "fading", "estimation_error": 0.1, "equalise": False}],
    ],
)
def test_an_estimate_that_is_not_modelled_is_refused(tmp_path, channels):
    with pytest.raises(ScenarioError, match="estimation_error"):
        load(sensors(tmp_path, format="sign", channels=channels))


def test_survive_that_would_not_protect_is_warned_of(tmp_path):
    scenario = sensors(tmp_path, gains=JOINT | {"survive": 1}, combiners=["robust_lr"])
    points = load(scenario | {"sweep": {"gains.kind": ["uniform", "joint"]}}).points
    (ignored,), (unsuited,) = (map(str, cautions(point.scenario)) for point in points)
    assert "do not plan for deaths" in ignored
    assert "planned for lmmse" in unsuited
