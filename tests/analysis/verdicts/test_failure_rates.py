"""A verdict on FIT holds with the faults that are simply present, at every age, for the worst nodes, over trainings."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.injection.rates.protections import injection_result
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote.store.folder import ResultsFolder
from support.injections import on_rows
from support.trials import prepare_trial

ROWS, LABELS = make_classification(300, 5, n_informative=3, class_sep=1.5, random_state=0)
FOREST = RandomForestClassifier(3, max_depth=2, random_state=0).fit(ROWS, LABELS)
UPSET = {"kind": "upset", "fit_per_mbit": 1e6}  # 1 FIT a bit
BYTE = {"kind": "fixed", "bits": 8, "fraction_bits": 6}


def forest(*faults, scrub_s=10, mission_s=None, **keys):
    keys = {"ensemble": {"kind": "imported", "model": FOREST}, "combiners": ["unweighted"], "format": BYTE} | keys
    keys |= {"memory": {"bits": 6, "scrub_every_s": scrub_s}, "faults": [UPSET, *faults]}
    return on_rows(ROWS, LABELS, "classification", run={"trials": 1, "mission_s": mission_s}, **keys)


@pytest.fixture
def found(tmp_path):
    def inject(scenario, at_most=1e9, over="rows", overrides=None):
        requirements = [{"metric": "fit_silent", "at_most": at_most, "over": over}]
        study = load(scenario | {"requirements": requirements}, overrides or {})
        run_study(study, folder := ResultsFolder(tmp_path), ExecutionOptions(workers=1), injecting=True)
        return StoredRun.read(folder).findings[0]

    return inject


@pytest.fixture
def judged(found):
    return lambda *arguments, **keys: found(*arguments, **keys).judgements[0]


def walked(held):
    """By a plain walk, the shares of rows that each flip silently changes. `held` acts on the nodes' 8-bit codes."""
    hardware, shares = prepare_trial(forest()).hardware, []

    def decisions(outputs):
        return np.nansum(held(np.round(64 * np.nan_to_num(outputs)).astype(np.int8)), axis=0) < 0

    for node, image in enumerate(hardware.images):
        for word in range(len(image.words)):
            for bit in image.stored_bits:
                stored, outputs = image.words.copy(), hardware.outputs.copy()
                stored[word] ^= np.uint64(1 << bit)
                outputs[node] = image.outputs(hardware.inputs, stored)
                shares.append(np.mean((decisions(outputs) != decisions(hardware.outputs)) & ~np.isnan(outputs[node])))
    return np.array(shares)


def dead(node):
    return lambda codes: np.where(np.arange(3)[:, None] == node, np.nan, codes)


PRESENT = {
    "dead": ({"kind": "crash", "nodes": [0]}, dead(0)),
    "stuck": (
        {"kind": "stuck_at", "nodes": [1], "value": 0.5},
        lambda codes: np.where(np.arange(3)[:, None] == 1, 32, codes),
    ),
    "stuck bit": (
        {"kind": "stuck_bit", "nodes": [2], "bit": 5, "level": 1},
        lambda codes: codes | np.array([[0], [0], [32]], np.int8),
    ),
}


@pytest.mark.parametrize("name", PRESENT)
def test_each_bit_is_flipped_with_the_present_fault_in_place(found, name):
    fault, held = PRESENT[name]
    injection = found(forest(fault)).injection
    shares = np.concatenate([node.silent[0] for node in injection.nodes]) / injection.columns
    assert shares == pytest.approx(walked(held))
    assert shares != pytest.approx(walked(lambda codes: codes))
    assert any(injection.nodes[0].detected) == (name != "dead")


def test_the_worst_node_is_the_worst_for_fit(judged):
    harmful = [np.count_nonzero(walked(dead(node))) for node in range(3)]
    assert len(set(harmful)) > 1
    scenario = forest({"kind": "crash", "worst": 1}, scrub_s=1e4)
    assert judged(scenario).estimate.value == pytest.approx(max(harmful), rel=1e-3)
    untried = judged(scenario, overrides={"run.max_death_sets": 2})
    assert (untried.verdict, untried.remedy.settings) == ("undecided", ("run.max_death_sets=3",))


@pytest.mark.parametrize("scrub_s", [1e3, None])
def test_a_node_that_dies_late_counts_for_the_upsets_that_reach_that_time(judged, scrub_s):
    """Without a scrub, an early upset is still there when the node dies."""
    before, after = walked(lambda codes: codes) > 0, walked(dead(0)) > 0
    truth = 0.75 * (before if scrub_s else before | after).sum() + 0.25 * after.sum()
    late = {"kind": "crash", "nodes": [0], "onset_s": 7.5e5}
    value, low, high = judged(forest(late, scrub_s=scrub_s, mission_s=1e6)).estimate
    assert low <= truth <= high * 1.001
    assert high < (1.01 if scrub_s else 2) * truth
    assert value == pytest.approx(truth, rel=0.01 if scrub_s else 0.3)
    assert "run.mission_s" in str(judged(forest(late)).reason)


def test_a_link_that_begins_late_counts_for_its_share(judged):
    erasure = {"kind": "erasure", "rate": 1, "nodes": [0]}
    with_link = judged(forest(channels=[erasure])).estimate.value
    late = judged(forest(channels=[erasure | {"onset_s": 5e5}], mission_s=1e6)).estimate.value
    assert late == pytest.approx((with_link + judged(forest()).estimate.value) / 2, rel=1e-3)


def test_an_upset_that_meets_a_crash_is_covered(found):
    """Node 0 is down half of the time, so that half of the upsets do the harm that they do without it."""
    crash = {"kind": "crash", "nodes": [0], "mean_up_s": 1e15, "mean_down_s": 1e15}
    before, after = walked(lambda codes: codes) > 0, walked(dead(0)) > 0
    budget = found(forest(crash, scrub_s=1e4)).judgements[0].budget
    (memory,) = (entry for entry in budget.entries if entry.source == "faults.upset")
    assert memory.above > (after & ~before).sum() / 2 > 0
    assert memory.below > (before & ~after).sum() / 2


def test_a_fault_without_a_rate_leaves_the_verdict_undecided(judged):
    judgement = judged(forest({"kind": "drift", "offset_per_s": 1e-9}, mission_s=1e6))
    assert judgement.verdict == "undecided"
    assert "fault 'drift': it has no rate" in str(judgement.reason)


def test_over_rows_takes_the_training_rows_too(judged):
    split = {"data.train_fraction": 0.8, "data.evaluate_on": "test"}
    harmful = np.count_nonzero(walked(lambda codes: codes))
    assert judged(forest(scrub_s=1e4), overrides=split).estimate.value == pytest.approx(harmful, rel=1e-3)
    assert judged(forest(scrub_s=1e4), over="field", overrides=split).estimate.value < 0.95 * harmful


def retrained(trials):
    scenario = forest(scrub_s=1e4, ensemble={"kind": "bagging", "size": 3, "max_depth": 3})
    return scenario | {"run": {"trials": trials}}


def test_a_model_that_is_trained_again_is_judged_on_the_mean_over_trainings(judged):
    scenario = load(retrained(20)).points[0].scenario

    def fit(trial):
        flips = BitFlipInjector(prepare(scenario, train(scenario, trial), trial)).part(0, 1)
        return injection_result(scenario, flips).protections["none"].rates.fit_silent[0][0]

    fits = [fit(trial) for trial in range(12)]
    value, low, high = judged(retrained(20)).estimate
    assert value == pytest.approx(np.mean(fits[:5]))
    assert low < np.mean(fits) < high
    assert judged(retrained(1)).estimate.high == pytest.approx(fits[0], rel=1e-3)

    limit = value + 0.9 * (high - value)
    (setting,) = judged(retrained(20), limit).remedy.settings
    assert judged(retrained(int(setting.removeprefix("run.trials="))), limit).verdict == "passes"


def test_the_cheapest_mix_has_the_interval_of_its_verdict(found):
    crash = {"kind": "crash", "nodes": [0], "mean_up_s": 3.6e12, "mean_down_s": 1e9}
    scenario = retrained(20) | {"faults": [UPSET, crash]}
    limit = found(scenario).judgements[0].estimate.value * 0.9
    mix = found(scenario, limit).mix
    assert len(set(mix.protections)) > 1
    mixed = found(scenario, limit, overrides={"memory.protection": mix.protections})
    assert mixed.verdict == "passes"
    assert mixed.judgements[0].estimate.high == pytest.approx(mix.judged[0][2] + 1, abs=0.6)
