"""A network with one output: how a classifier's is read, and how finely a regressor's is quantised."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPRegressor

import noisyvote
from noisyvote_hw.errors import InputError
from support.injections import on_rows
from support.scenarios import figure

ROWS = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
WEIGHTS = np.float32([[2], [-1]])
SCORES = (ROWS @ WEIGHTS).ravel()
SIGMOID = ("Sigmoid",)


def rounding(scale, zero_point):
    grid = np.float32(scale), np.int8(zero_point)
    return [("QuantizeLinear", *grid), ("DequantizeLinear", *grid)]


def written(path, steps, is_quantised):
    """A dense layer and then these steps, each an operator and its constants."""
    nodes, constants = [], []

    def named(value):
        array = np.float32(value) if isinstance(value, int | float) else value
        constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(constants)}"))
        return constants[-1].name

    if is_quantised:
        nodes.append(helper.make_node("DequantizeLinear", [named(np.int8(WEIGHTS * 50)), named(0.02)], ["weights"]))
        steps = [*rounding(0.03, 0), ("MatMul", "weights"), *rounding(0.06, 0), *steps]
    else:
        steps = [("MatMul", WEIGHTS), *steps]
    for at, (operator, *operands) in enumerate(steps):
        names = [own if isinstance(own, str) else named(own) for own in operands]
        nodes.append(helper.make_node(operator, [f"t{at}", *names], [f"t{at + 1}"]))
    given = helper.make_tensor_value_info("t0", TensorProto.FLOAT, ["rows", 2])
    output = helper.make_tensor_value_info(f"t{len(steps)}", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "test", [given], [output], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def run(targets, task, memory=None, **source):
    keys = {"ensemble": {"kind": "imported", **source}, "memory": memory, "combiners": ["native"]}
    return noisyvote.run(on_rows(ROWS, targets, task, **keys, run={"trials": 1, "inferences": 1}), workers=1)


@pytest.mark.parametrize(
    ("steps", "is_quantised", "threshold"),
    [
        ([SIGMOID, ("Clip", 1e-7, 1 - 1e-7)], False, 0.5),
        ([SIGMOID, ("Mul", -1), ("Add", 1)], False, 0.5),
        ([("Mul", 0.2), ("Add", 0.5), ("Clip", 0, 1)], False, 0.5),
        ([SIGMOID, *rounding(1 / 255, -128)], True, 0.5),
        ([SIGMOID, *rounding(1 / 127, 0)], True, 0.5),
        ([SIGMOID, *rounding(1 / 255, -128), ("Mul", -1), ("Add", 1), *rounding(1 / 127, 0)], True, 0.5),
        ([SIGMOID, ("Sub", 0.3)], False, 0),
        ([("Tanh",)], False, 0),
        ([], True, 0),
    ],
)
def test_a_probability_decides_at_a_half_and_a_score_at_zero(tmp_path, steps, is_quantised, threshold):
    path = written(tmp_path / "network.onnx", steps, is_quantised)
    (outputs,) = onnxruntime.InferenceSession(path).run(None, {"t0": ROWS})
    labels = (outputs.ravel() > threshold).astype(int)
    assert 0.3 < labels.mean() < 0.7
    assert figure(run(labels, "classification", file=path), "error").value <= 0.01


def test_an_output_that_is_neither_is_refused(tmp_path):
    path = written(tmp_path / "network.onnx", [SIGMOID, ("Mul", 100)], is_quantised=False)
    with pytest.raises(InputError, match="one output, from 0 to 100"):
        run((SCORES > 0).astype(int), "classification", file=path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_regressor_is_not_taken_for_a_classifier():
    labels = (SCORES > 0).astype(int)
    model = MLPRegressor(hidden_layer_sizes=[2], max_iter=1, random_state=0).fit(ROWS, labels)
    with pytest.raises(InputError, match="MLPRegressor predicts a number"):
        run(labels, "classification", model=model)


def test_a_clamped_regressor_far_from_zero_keeps_its_resolution_and_its_clamp(tmp_path):
    path = written(tmp_path / "network.onnx", [("Add", 300), ("Clip", 0, 302)], is_quantised=False)
    due = np.minimum(SCORES + 300, 302)
    assert run(due, "regression", memory={}, file=path).outputs().value.to_numpy() == pytest.approx(due, abs=0.1)
