"""Injection into networks: against flipping each bit by hand, against the simulation, and sampled against whole."""

import numpy as np
import pytest
import yaml
from sklearn.datasets import load_iris

import noisyvote
from noisyvote.models.networks.network import Network, dense
from noisyvote.planning.preparation import prepare, train
from noisyvote.report.csv_format import CodedRows
from noisyvote.report.topics.protection import _as_yaml
from noisyvote.scenario.loading.study import load
from noisyvote_hw.formats.base import quantise
from support.injections import injected, on_rows
from support.scenarios import figure

FLOWERS, SPECIES = (own[::4] for own in load_iris(return_X_y=True))
TARGETS = {"three classes": SPECIES, "two classes": SPECIES % 2, "regression": FLOWERS @ [1, -2, 0.5, 3] + 50}
BY_FIELD = {"weight": "none", "bias": "tmr", "scale": "parity"}


def small(task="three classes", size=3, hidden=(3,), **keys):
    ensemble = {"kind": "network", "size": size, "hidden": hidden, "epochs": 150}
    keys = {"ensemble": ensemble, "memory": {}, "combiners": ["native"], "run": {"trials": 1}, **keys}
    return on_rows(FLOWERS, TARGETS[task], "regression" if task == "regression" else "classification", **keys)


def combined(words, combiner):
    """The result on each row, from words of the shape (nodes, words, rows)."""
    if combiner == "majority" and words.shape[1] > 1:
        return (words.argmax(axis=1)[:, None] == np.arange(words.shape[1])[:, None]).sum(axis=0).argmax(axis=0)
    scores = np.median(words, axis=0) if combiner == "median" else words.sum(axis=0) / len(words)
    return scores.argmax(axis=0) if len(scores) > 1 else scores[0]


@pytest.mark.parametrize(
    ("task", "combiner", "word"),
    [
        ("three classes", "native", None),
        ("three classes", "median", {"kind": "fixed", "bits": 5}),
        ("three classes", "majority", None),
        ("two classes", "native", {"kind": "fixed", "bits": 6}),
        ("regression", "median", None),
    ],
)
def test_each_bit_does_what_flipping_it_in_the_image_does(task, combiner, word):
    run = {"trials": 1, "tolerance": 0.3 if task == "regression" else 0}
    given = small(task, memory={"protection": BY_FIELD, "bits": 5}, combiners=[combiner], format=word, run=run)
    scenario = load(given).points[0].scenario
    hardware = prepare(scenario, train(scenario, 0), 0).hardware
    ((plan, result),) = injected(given)
    tables = (CodedRows(node.table(plan.labels, result.columns, result.field_names)) for node in result.nodes)
    listed = [row for table in tables for row in table.rows()]
    assert len(listed) == hardware.stored_bits.sum() == result.protections[result.protection].bits

    def sent(node, stored=None):
        outputs = hardware.images[node].outputs(hardware.inputs, stored)
        return np.where(np.isnan(outputs), np.nan, quantise(hardware.codec, outputs, node)[0]).reshape(-1, len(FLOWERS))

    intact = np.array([sent(node) for node in range(3)])
    before = combined(intact, combiner)
    for node, address, bit, field, _, silent, detected, *_ in listed:
        image, words = hardware.images[node], intact.copy()
        stored = image.words.copy()
        stored[address] ^= np.uint64(1 << bit)
        words[node] = sent(node, stored)
        assert (field, detected) == (image.field(address, bit), np.isnan(words).any())
        after = before if detected else combined(words, combiner)
        differs = (after >= 0) != (before >= 0) if task == "two classes" else abs(after - before) > run["tolerance"]
        assert silent == pytest.approx(differs.mean())
    assert {row[3] for row in listed if row[5]} == {"weight"}


@pytest.mark.parametrize("sampling", ["plain", "importance"])
def test_the_simulation_meets_the_silent_share_that_injection_gives(sampling):
    """Upsets are so rare that they seldom meet. A strike must move all of a node's words at once."""
    upsets = [{"kind": "upset", "rate_per_bit_s": 0.1, "adjacent": [0.7, 0.3], "across_words": [0.8, 0.2]}]
    memory = {"protection": BY_FIELD | {"bias": "none"}, "scrub_every_s": 0.002}
    run = {"trials": 1, "inferences": 300_000 if sampling == "plain" else 40_000, "sampling": sampling}
    given = small(size=1, memory=memory, faults=upsets, run=run)
    done = noisyvote.run(given, workers=1)
    ((_, result),) = injected(given)
    share = result.protections[result.protection].rates.silent_share[0][0]
    # An upset lasts for up to two inferences, which at most doubles the variance. Weighting only lowers it.
    assert figure(done, "silent").value == pytest.approx(share, abs=4 * (2 * share / 300_000) ** 0.5)
    assert share > 1e-3


def random_classifier():
    """A perceptron of some 500 words, and rows for it. Many lie near a boundary, so many flips do harm."""
    rng = np.random.default_rng(0)
    layers = [
        dense(at, rng.normal(size=(units, inputs)) / inputs**0.5, np.zeros(units), 0 if units > 3 else -np.inf)
        for at, (inputs, units) in enumerate([(64, 24), (24, 8), (8, 3)])
    ]
    network, rows = Network(layers=tuple(layers), features=64), rng.normal(size=(64, 64))
    return network, rows, network.real_outputs(rows).argmax(axis=1)


NETWORK, ROWS, CLASSES = random_classifier()


def with_effort(effort, seed=0, **keys):
    keys |= {"ensemble": {"kind": "imported", "model": NETWORK}, "combiners": ["native"], "seed": seed}
    keys |= {"memory": {"scrub_every_s": 0.1}, "faults": [{"kind": "upset", "fit_per_mbit": 1000}]}
    return on_rows(ROWS, CLASSES, "classification", run={"trials": 1, "injection_effort": effort}, **keys)


def test_a_sample_of_the_words_is_unbiased_and_its_interval_holds_the_whole_figure():
    ((_, whole),) = injected(with_effort(1))
    truth, low, high = whole.protections["none"].rates.limits[0].on_rows
    assert whole.effort is None
    assert low == pytest.approx(truth) == pytest.approx(high, rel=1e-3)

    samples = [injected(with_effort(4e-6, seed))[0][1] for seed in range(30)]
    values, lows, highs = np.transpose([each.protections["none"].rates.limits[0].on_rows for each in samples])
    assert sum(len(node.fields) for node in samples[0].nodes) < whole.protections["none"].bits / 3
    assert {each.protections["secded"].bits for each in samples} == {whole.protections["secded"].bits}
    assert values.mean() == pytest.approx(truth, abs=3.5 * values.std() / len(values) ** 0.5)
    assert (highs > truth).all()
    assert (lows < truth).sum() >= 28
    assert 0 < values.std() < (highs - values).mean() < 8 * values.std()


def test_a_verdict_that_the_sample_leaves_open_names_the_effort_that_decides_it():
    ((_, whole),) = injected(with_effort(1))
    truth = whole.protections["none"].rates.limits[0].on_rows[0]
    limit = [{"metric": "fit_silent", "at_most": 1.3 * truth, "over": "rows"}]
    first = noisyvote.inject(with_effort(1e-6, requirements=limit), workers=1)
    assert first.requirements.verdict.tolist() == ["undecided"]
    assert first.bits.stands_for.sum() == whole.protections["none"].bits
    key, effort = first.requirements.remedy[0].split("=")
    assert key == "run.injection_effort"
    assert noisyvote.inject(with_effort(float(effort), requirements=limit), workers=1).passed


def test_the_cheapest_mix_protects_only_some_fields_and_passes_when_it_is_run():
    given = with_effort(1)
    bare = figure(noisyvote.inject(given, workers=1), "fit_silent").value
    given["requirements"] = [{"metric": "fit_silent", "at_most": 0.7 * bare, "over": "rows"}]
    first = noisyvote.inject(given, workers=1)
    chosen = first.protection.query("in_cheapest_mix == True").set_index("field").protection
    assert not first.passed
    assert "none" in set(chosen) != {"none"}

    fields = ["weight", "bias", "scale"]
    given["memory"]["protection"] = yaml.safe_load(_as_yaml(chosen[fields].tolist(), fields))
    second = noisyvote.inject(given, workers=1)
    assert second.passed
    assert len(second.bits) == first.protection.query("in_cheapest_mix == True").bits.sum()
    assert not second.bits[["node", "word", "bit"]].duplicated().any()
