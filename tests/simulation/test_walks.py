"""Time and energy from the model's own walk, and models that do not fit. scikit-learn's paths are the truth."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import noisyvote
from noisyvote.campaign.admission import refuse_what_does_not_fit
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.source import ScenarioError
from noisyvote.scenario.loading.study import load
from noisyvote_hw.errors import InputError
from support.injections import on_rows
from support.scenarios import figure, trees

X, Y = load_diabetes(return_X_y=True)
FOREST = RandomForestRegressor(12, max_leaf_nodes=40, random_state=0).fit(X, Y)
READS = np.asarray(FOREST.decision_path(X)[0].sum(axis=1)).ravel()
CLOCKS = 6 * (READS - 12) + 5 * 12  # of the Verilog node under TMR
WORDS = 3 * sum(tree.tree_.node_count for tree in FOREST)


def on_fpga(nodes=1, **keys):
    ensemble, run = {"kind": "imported", "model": FOREST, "nodes": nodes}, {"trials": 1, "inferences": 3 * len(X)}
    given = {
        "preset": "ice40_hx8k",
        "memory": {"protection": "tmr"},
        "processor": {"words": WORDS, "chip": None},
        "run": run,
    }
    return on_rows(X, Y, "regression", ensemble=ensemble, combiners=["native"], **given | keys)


def test_a_deadline_takes_the_rows_whose_walks_are_long_and_energy_follows_the_cycles():
    limit = np.median(CLOCKS) + 0.5
    energy = {"idle_w": 0, "link_j_per_bit": 0}
    results = noisyvote.run(on_fpga(timing={"deadline_s": 2e-5 + limit / 40e6}, energy=energy), workers=1)
    assert figure(results, "unanswered").value == pytest.approx(np.mean(limit < CLOCKS))
    assert figure(results, "energy_j").value == pytest.approx(5e-10 * CLOCKS.mean())


def test_the_coder_and_the_combiner_add_their_cycles():
    processor = {"words": WORDS, "chip": None, "input_cycles": 40, "word_cycles": 100}
    limit = np.median(CLOCKS) + 0.5
    deadline_s = 2e-5 + (limit + 10 * 40 + 100) / 40e6
    results = noisyvote.run(on_fpga(processor=processor, timing={"deadline_s": deadline_s}), workers=1)
    assert figure(results, "unanswered").value == pytest.approx(np.mean(limit < CLOCKS))


def test_on_an_fpga_the_latency_is_that_of_the_whole_circuit():
    """A stump's walk takes 5 clocks, and coding ten features alone takes over 50."""
    need = [{"metric": "latency_p99_s", "at_most": clocks / 40e6} for clocks in (50, 200)]
    keys = {"preset": "ice40_hx8k", "timing": {"link": None}, "faults": [], "requirements": need}
    given = trees(ensemble={"kind": "bagging", "size": 1, "max_depth": 1}, **keys)
    assert noisyvote.run(given, workers=1).requirements.verdict.tolist() == ["fails", "passes"]


def test_a_node_whose_walks_outlast_the_arrivals_fails_any_limit_on_latency():
    need = [{"metric": "latency_p99_s", "at_most": 1}]
    verdicts = [
        noisyvote.run(
            on_fpga(timing={"rate_hz": load_ * 40e6 / CLOCKS.mean()}, requirements=need), workers=1
        ).requirements.verdict.item()
        for load_ in (0.3, 1.02)
    ]
    assert verdicts == ["passes", "fails"]


def test_a_deadline_that_only_unseen_rows_miss_does_not_pass():
    """No row of a small sample has the longest walk, though some of the table's do."""
    limit = np.sort(CLOCKS)[-8] - 0.5
    quick = np.flatnonzero(limit > CLOCKS)[:60]
    keys = {"timing": {"deadline_s": 2e-5 + limit / 40e6}, "requirements": [{"metric": "unanswered", "at_most": 0.01}]}
    results = noisyvote.run(on_fpga(faults=[], **keys) | on_rows(X[quick], Y[quick], "regression"), workers=1)
    assert (figure(results, "unanswered").value, results.passed) == (0, False)


def test_a_node_walks_all_its_classes_with_or_without_a_memory_image():
    features, labels = load_iris(return_X_y=True)
    model = RandomForestClassifier(2, random_state=0).fit(features, labels)
    reads = np.asarray(model.decision_path(features)[0].sum(axis=1)).ravel()
    keys = {"ensemble": {"kind": "imported", "model": model, "nodes": 1}, "combiners": ["native"], "faults": []}
    for memory in ({}, None):
        given = on_rows(features, labels, "classification", preset="ice40_hx8k", memory=memory, **keys)
        scenario = load(given).points[0].scenario
        prepared = prepare(scenario, train(scenario, 0), 0)
        cycles = prepared.hardware.cycles - prepared.design.other_cycles
        np.testing.assert_array_equal(np.sort(cycles[0]), np.sort(3 * (3 * reads - 2)))


def test_a_scenarios_own_time_and_energy_stand_in_place_of_the_presets_walk():
    own = load(trees(preset="ice40_hx8k", timing={"compute": {"mean_s": 1e-6}}, energy={"compute_j": 1}))
    assert not own.points[0].scenario.counts_cycles
    assert load(trees(preset="edge_processor", timing={"compute": {"sigma": 2}})).points[0].scenario.timing.clock_hz


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"processor": {"words": WORDS - 7}}, f"node 0 needs {WORDS:,} with TMR's three copies: 7 too many"),
        ({"nodes": 2, "devices": ["verilator"]}, f"holds 2,048 words, and its nodes need {WORDS:,}"),
        ({"devices": [{"kind": "serial", "url": "loop://", "words": 99}]}, f"{WORDS - 99:,} too many"),
        ({"memory": {"bits": 24}}, "stores values of 16 bits, not 24"),
        ({"processor": {"features": 8}}, "takes 8 features, and the data has 10"),
        ({"sweep": {"processor.words": [WORDS, 100]}}, r"too many.*\(at processor.words = 100\)"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_work(keys, message):
    with pytest.raises(ScenarioError, match=message):
        refuse_what_does_not_fit(load(on_fpga(**keys)))


def test_a_model_that_is_trained_is_measured_and_not_guessed():
    deep = {"kind": "bagging", "size": 4, "max_depth": 30}
    refuse_what_does_not_fit(load(trees(preset="ice40_hx8k", ensemble=deep)))
    with pytest.raises(ScenarioError, match="holds 2,048 words"):
        refuse_what_does_not_fit(load(trees(preset="ice40_hx8k", ensemble=deep | {"size": 8, "nodes": 1})))


def test_nodes_without_a_program_are_given_no_invented_time():
    recorded = trees(ensemble="recorded", preset="edge_processor", memory=None)
    with pytest.raises(InputError, match=r"give your own `timing\.compute\.mean_s`"):
        load(recorded)
    own = load(recorded | {"timing": {"compute": {"mean_s": 1e-4}}, "energy": {"compute_j": 1e-6}})
    assert own.points[0].scenario.slowest_timing.compute.mean_s == 1e-4
