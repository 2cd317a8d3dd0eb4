"""Each node with a protection of its own."""

from itertools import product

import pytest
from sklearn.datasets import load_iris

import noisyvote
from noisyvote.analysis.failure_rates.protection import ranked_nodes
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.injection.memory.strikes import PROTECTIONS
from noisyvote.injection.rates.mixes import cheapest_mix
from noisyvote.injection.rates.protections import injection_result
from noisyvote.planning.preparation import prepare, train
from noisyvote.report.topics.protection import headline
from noisyvote.scenario.loading.source import ScenarioError
from noisyvote.scenario.loading.study import load
from noisyvote.store.folder import ResultsFolder
from noisyvote.store.records.cases import Case
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.protection import FitBudget
from support.injections import injected, on_rows
from support.scenarios import trees

CODES = ["none", "parity", "tmr"]


def design(protection, nodes=None):
    upset = {"kind": "upset", "fit_per_mbit": 1e6, "adjacent": [0.8, 0.2], "nodes": nodes}
    return trees(3, 500, memory={"bits": 6, "protection": protection, "scrub_every_s": 0.1}, faults=[upset])


def test_the_rates_of_a_mix_are_the_sums_of_its_nodes():
    """Each node's own rate comes from an injection in which upsets strike it alone."""
    ((_, mixed),) = injected(design(CODES))
    alone = [injected(design(code, [node]))[0][1].protections[code].rates for node, code in enumerate(CODES)]
    rates = mixed.protections[mixed.protection].rates
    assert rates.fit_silent[0][0] == pytest.approx(sum(each.fit_silent[0][0] for each in alone), rel=1e-3)
    assert rates.fit_detected[0] == pytest.approx(sum(each.fit_detected[0] for each in alone), rel=1e-3)
    assert mixed.protections["mixed"].bits == sum(len(node.fields) for node in mixed.nodes)
    assert [(any(node.silent[0]), any(node.detected)) for node in mixed.nodes[1:]] == [(False, True), (False, False)]


def test_each_nodes_rate_is_that_of_upsets_on_it_alone():
    ((_, whole),), ((_, alone),) = injected(design("none")), injected(design("none", [1]))
    for code, own in whole.protections.items():
        rates = alone.protections[code].rates
        assert own.by_node.fit_silent[0][1] == pytest.approx(rates.fit_silent[0][0], rel=1e-3)
        assert own.by_node.fit_detected[1] == pytest.approx(rates.fit_detected[0], rel=1e-3)
    assert ranked_nodes(alone, 0)[0].bank == 1


def test_the_mix_that_is_named_is_the_cheapest_of_all_that_pass(tmp_path):
    """A sweep runs every mix without TMR. Another site takes a part of the limit, and later runs ask for less."""
    ((_, found),) = injected(given := design("none") | {"ensemble": {"kind": "bagging", "size": 2, "max_depth": 4}})
    silent, detected = (
        found.protections["none"].rates.fit_silent[0][2],
        found.protections["parity"].rates.fit_detected[2],
    )
    mixes = {f"{a} {b}": [a, b] for a, b in product(PROTECTIONS[:3], repeat=2)}
    clock = {"kind": "declared", "label": "clock", "fit": silent, "dangerous": 1, "diagnostic_coverage": 0}
    given |= {"sites": [clock], "sweep": {"memory.protection": mixes}}
    named = []
    for share in (1.7, 1.3, 0.9):
        limits = {"fit_silent": share * silent, "fit_detected": 0.7 * detected}
        given["requirements"] = [{"metric": metric, "at_most": limit} for metric, limit in limits.items()]
        run_study(load(given), folder := ResultsFolder(tmp_path), ExecutionOptions(workers=1), injecting=True)
        findings = StoredRun.read(folder).findings
        passing = sorted((point for point in findings if point.passes), key=lambda point: point.costs["memory_bits"])
        named.append(" ".join(findings[0].mix.protections))
        assert named[-1] == (passing[0].plan.values["memory.protection"] if passing else "")
        if passing:
            built, struck = passing[0].costs["memory_bits"], sum(len(n.fields) for n in passing[0].injection.nodes)
            assert f"{built:,.0f} bits built, {struck:,} of them in the images" in next(headline(findings[0]))
    assert len(set(named)) == 3


def test_a_mix_of_many_nodes_passes_and_fits_its_processors():
    given = design("none") | {"ensemble": {"kind": "bagging", "size": 12, "max_depth": 2}}
    scenario = load(given).points[0].scenario
    flips = BitFlipInjector(prepare(scenario, train(scenario, 0), 0)).part(0, 1)
    bare = injection_result(scenario, flips).protections

    def mixed(silent, detected, **keys):
        budgets = [FitBudget(0, "field", silent), FitBudget(1, "field", detected)]
        (point,) = load(given | keys).points
        return cheapest_mix(point.scenario, PointPlan.of(point, ""), {Case(): flips}, budgets)

    mix = mixed(limit := bare["none"].rates.fit_silent[0][2] / 2, 1e9)
    own = injection_result(load(given, {"memory.protection": mix.protections}).points[0].scenario, flips)
    assert 0.8 * limit < own.protections["mixed"].rates.fit_silent[0][2] <= limit
    assert mix.bits == own.protections["mixed"].bits < bare["parity"].bits
    assert set(mixed(1e-3, 1e-3).protections) == {"tmr"}
    assert not mixed(1e-3, 1e-3, processor={"words": 20}).protections


def test_a_list_of_one_code_is_that_code():
    (_, listed), (_, plain) = injected(design(["parity"] * 3), design("parity"))
    assert listed == plain


def test_all_the_classes_of_a_node_have_its_protection():
    scenario = design(CODES) | on_rows(*load_iris(return_X_y=True), "classification", combiners=["native"])
    bits = noisyvote.inject(scenario, workers=1).bits
    assert set(bits[bits.silent > 0].node) <= {0}
    assert set(bits[bits.field == "check"].node) == {1}
    assert set(bits[bits.detected > 0].node) == {0, 1}


def test_a_list_of_the_wrong_length_is_refused():
    with pytest.raises(ScenarioError, match=r"memory\.protection: has 2 entries for 3 nodes"):
        load(design(CODES[:2]))
