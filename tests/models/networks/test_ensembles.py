"""Networks as a scenario's ensemble: built in, and imported."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import noisyvote
from noisyvote.models.networks.importers.readers import read_network
from noisyvote.models.networks.network import Layer, Network, dense, elementwise
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.networks.geometry import Shape, Window
from support.commands import command
from support.injections import on_rows
from support.scenarios import figure
from support.tflite_files import ModelWriter, micro_outputs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

WINES, KINDS = load_wine(return_X_y=True, as_frame=True)
ONCE = {"combiners": ["native"], "run": {"trials": 1, "inferences": 1}}


def fitted(estimator, rows, targets):
    return make_pipeline(StandardScaler(), estimator).fit(rows, targets)


def on_table(table, task="classification", data=(), **keys):
    data = {"table": table, "target": "y", "task": task, "train_fraction": 1, "evaluate_on": "train", **dict(data)}
    return {"data": data, **ONCE, **keys}


def designed(given):
    scenario = load(given).points[0].scenario
    return prepare(scenario, train(scenario, 0), 0)


@pytest.mark.parametrize(("labels", "data"), [("abc", {}), ("aba", {}), ("aba", {"positive": "a"})])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_classifier_sends_its_probabilities_whatever_the_order_of_the_columns(labels, data, activation):
    targets = np.array(list(labels))[KINDS]
    model = fitted(MLPClassifier([8], activation, random_state=0), WINES, targets)
    due = model.predict_proba(WINES)
    if due.shape[1] == 2:
        due = due @ ([[1], [-1]] if data else [[-1], [1]])
    table = WINES[WINES.columns[::-1]].assign(y=targets)
    for memory, error in ((None, 1e-9), ({}, 0.04)):
        given = on_table(table, data=data, ensemble={"kind": "imported", "model": model}, memory=memory)
        found = noisyvote.run(given, workers=1).outputs().pivot(index="row", columns="word", values="value")
        assert found.to_numpy() == pytest.approx(due, abs=error)


def test_a_regressor_far_from_zero_keeps_its_resolution_and_fewer_bits_cost_more():
    rows, targets = load_diabetes(return_X_y=True)
    model = fitted(MLPRegressor(hidden_layer_sizes=[12], random_state=0), rows, (targets - 150) / 75)
    model[-1].intercepts_[-1] += 3000
    due = model.predict(rows)
    errors = []
    for bits in (8, 4, 2):
        keys = {"ensemble": {"kind": "imported", "model": model}, "memory": {"bits": bits}, **ONCE}
        done = noisyvote.run(on_rows(rows, due, "regression", **keys), workers=1)
        errors.append(np.mean((done.outputs().value - due) ** 2))
        assert figure(done, "mse").value == pytest.approx(errors[-1], rel=0.05)
    assert errors[0] < 1e-3 * due.var()
    assert errors[0] < errors[1] < errors[2] < due.var()


def test_a_floating_point_convolution_with_padding_is_quantised_on_one_scale():
    rng = np.random.default_rng(0)
    shapes = {"input_shape": Shape(1, 8, 1), "shape": Shape(1, 8, 3), "window": Window(width=3, pad_left=1)}
    first = Layer(operator="convolution", sources=(0,), weights=rng.normal(size=(3, 3)), biases=np.ones(3), **shapes)
    layers = first, elementwise("clamp", 1, 24), dense(2, rng.normal(size=(1, 24)), np.zeros(1))
    network, rows = Network(layers=layers, features=8), rng.uniform(1, 3, (200, 8))
    due = network.real_outputs(rows).ravel()
    keys = {"ensemble": {"kind": "imported", "model": network}, "memory": {}, **ONCE}
    found = designed(on_rows(rows, due, "regression", **keys)).hardware.outputs[0]
    assert np.sqrt(np.mean((found - due) ** 2)) < 0.05 * due.std()


def identity(path, scale, zero_point):
    """A file that quantises one real number, and gives it back."""
    writer = ModelWriter()
    given = writer.tensor([1, 1])
    int8 = {"kind": "int8", "scales": scale, "zero_points": zero_point}
    coded, passed = writer.tensor([1, 1], **int8), writer.tensor([1, 1], **int8)
    weight, bias = (
        writer.constant([[1]], "int8", scales=1, zero_points=0),
        writer.constant([0], "int32", scales=scale, zero_points=0),
    )
    writer.operation("QUANTIZE", [given], coded)
    writer.operation("FULLY_CONNECTED", [coded, weight, bias], passed, "FullyConnected")
    writer.operation("DEQUANTIZE", [passed], writer.tensor([1, 1]))
    path.write_bytes(writer.content())
    return path


def test_each_file_rounds_its_inputs_as_the_runtime_does_on_and_beside_every_edge(tmp_path):
    files = [identity(tmp_path / "fine.tflite", 0.0123, -7), identity(tmp_path / "coarse.tflite", 0.1, 100)]
    edges = np.float32([(np.arange(-260, 260) + 0.5) * read_network(file).input.scale for file in files]).ravel()
    rows = np.concatenate([edges, *(np.nextafter(edges, np.float32(end)) for end in (-np.inf, np.inf))])[:, None]
    keys = {"ensemble": {"kind": "imported", "files": files, "copies": 2}, "memory": {"bits": 4}, **ONCE}
    found = designed(on_rows(rows, rows[:, 0], "regression", **keys)).hardware.outputs
    due = [micro_outputs(file.read_bytes(), rows).ravel() for file in files for _ in range(2)]
    assert found == pytest.approx(np.array(due), abs=1e-3)


def test_the_memory_has_the_bits_that_its_widths_and_codes_give():
    protection = {"weight": "secded", "bias": "tmr"}
    ensemble = {"kind": "network", "size": 1, "hidden": 7, "epochs": 1}
    given = on_table(
        WINES.assign(y=KINDS), ensemble=ensemble, memory={"bits": 3, "bias_bits": 32, "protection": protection}
    )
    weight_words, scale_words = (
        sum(-(-bits // 32) for bits in by_layer) for by_layer in ([13 * 7 * 3, 7 * 3 * 3], [7 * 37, 3 * 37])
    )
    assert designed(given).hardware.stored_bits.tolist() == [39 * weight_words + 3 * 32 * 10 + 32 * scale_words]


def test_latency_and_energy_count_each_product_and_each_checked_word_once():
    ensemble = {"kind": "network", "size": 2, "hidden": 7, "epochs": 1}
    processor = {"start_cycles": 100, "mac_cycles": 2, "parity_cycles": 5}
    keys = {"processor": processor, "timing": {"clock_hz": 1e6, "rate_hz": 10}, "energy": {"cycle_j": 1e-9}}
    given = on_table(WINES.assign(y=KINDS), ensemble=ensemble, memory={"bias_bits": 32, "protection": "parity"}, **keys)
    words = 23 + 6 + 10 + 9 + 4
    cycles = 100 + 2 * (13 * 7 + 7 * 3 + 3) + 5 * words
    done = noisyvote.run(given, workers=1)
    assert figure(done, "latency_p50_s").value == pytest.approx(cycles / 1e6)
    assert figure(done, "energy_j").value == pytest.approx(2 * cycles * 1e-9)


def test_built_in_networks_beat_a_constant_differ_and_read_only_their_features():
    ensemble = {"kind": "network", "size": 2, "features": [["bmi", "s5"], ["bp", "s5", "s3"]]}
    prepared = designed({"data": {"name": "diabetes"}, "ensemble": ensemble, **ONCE})
    rows, model = prepared.model.split.evaluation, prepared.model.ensemble
    outputs = model.outputs(rows.features)
    assert np.mean((outputs.mean(axis=0) - rows.targets) ** 2) < 0.7 * rows.targets.var()
    changed = model.outputs(rows.features + (np.arange(10) == 2))
    assert (changed != outputs).any(axis=1).tolist() == [True, False]


MODEL = fitted(MLPClassifier([3], max_iter=20, random_state=0), WINES, KINDS)
IMPORTED = {"kind": "imported", "model": MODEL}


@pytest.mark.parametrize(
    ("changes", "keys", "words"),
    [
        ({}, {"memory": {"bits": 9}}, "2 to 8 bits, not 9"),
        ({}, {"memory": {"bias_bits": 3}}, "3 bits cannot hold the biases"),
        (
            {},
            {"memory": {"protection": {"weights": "tmr"}}},
            "no field 'weights'; a network has weight, bias and scale",
        ),
        ({}, {"ensemble": IMPORTED | {"nodes": 2}}, "with `copies`"),
        ({}, {"ensemble": "bagging", "memory": {"protection": {"bias": "tmr"}}}, "for networks"),
        ({}, {"ensemble": "bagging", "memory": {"bias_bits": 16}}, "for networks"),
        ({}, {"ensemble": {"kind": "network", "hidden": [4096, 4096]}}, "past the limit of 4,000,000"),
        ({}, {"processor": {"leaf_cycles": 3}, "timing": {"clock_hz": 1e9}}, "mac_cycles"),
        ({}, {"memory": {}, "processor": {"words": 10}}, "use a smaller network"),
        ({}, {"task": "regression"}, "the task is regression"),
        ({}, {"data": {"positive": 1}}, "tells 3 classes apart"),
        ({"y": np.array(list("abcd"))[np.arange(178) % 4]}, {}, "the data have the 4 classes"),
        ({"hue": pd.Categorical(KINDS)}, {}, "'hue' holds categories"),
        ({"hue": WINES.hue.where(KINDS > 0)}, {"data": {"gaps": "keep"}}, "takes no missing values"),
    ],
)
def test_what_does_not_suit_a_network_is_refused(changes, keys, words):
    with pytest.raises(InputError, match=words):
        noisyvote.run(on_table(WINES.assign(**{"y": KINDS, **changes}), **{"ensemble": IMPORTED, **keys}), workers=1)


@pytest.mark.parametrize("keys", [{}, {"preset": "cortex_m_sensor"}])
def test_check_finds_the_point_whose_biases_do_not_fit(tmp_path, keys):
    given = {"data": {"name": "breast_cancer"}, "ensemble": {"kind": "network", "size": 1, "hidden": [3]}, **keys}
    given |= {"memory": {}, "combiners": ["native"], "sweep": {"memory.bias_bits": [32, 3]}}
    (tmp_path / "s.yaml").write_text(json.dumps(given))
    ran = command("check", tmp_path / "s.yaml")
    assert (ran.status, "3 bits cannot hold the biases" in ran.err) == (2, True)
    assert command("check", tmp_path / "s.yaml", "--set", "memory.bias_bits=32").status == 0


def test_the_limits_that_a_refusal_asks_for_are_enough():
    given = on_table(WINES.assign(y=KINDS), ensemble=IMPORTED, memory={})
    with pytest.raises(InputError, match="train the network without them") as refusal:
        designed(given | {"processor": {"features": 5, "words": 5}})
    asked = {key: int(need) for key, need in re.findall(r"`processor\.(\w+)` to (\d+)", str(refusal.value))}
    assert asked["features"] == 13
    designed(given | {"processor": asked})
    with pytest.raises(InputError, match="1 too many"):
        designed(given | {"processor": asked | {"words": asked["words"] - 1}})
