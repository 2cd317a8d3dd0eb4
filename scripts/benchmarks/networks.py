"""Networks: run without faults, and injected into."""

from importlib.util import find_spec
from itertools import pairwise

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import noisyvote
from benchmarks.clocks import Rows, seconds
from noisyvote.models.networks.lowering import Feed, Words, lowered
from noisyvote.models.networks.network import Layer, Network, Quantisation, dense
from noisyvote.models.networks.quantising import quantised
from noisyvote_hw.programs.networks.geometry import Shape, Window

_ROWS = 2048


def _perceptron(rng: np.random.Generator) -> Network:
    shapes = enumerate(pairwise([64, 64, 32, 10]))
    layers = [dense(at, rng.normal(size=(units, inputs)), np.zeros(units), 0) for at, (inputs, units) in shapes]
    return Network(layers=tuple(layers), features=64)


def _convolutions(rng: np.random.Generator) -> Network:
    """Four of 3 × 3 on 16 × 16 positions. The channels are 1, and then 16."""
    layers = [
        Layer(
            operator="convolution",
            sources=(at,),
            input_shape=Shape(16, 16, given),
            shape=Shape(16, 16, 16),
            window=Window(3, 3, pad_top=1, pad_left=1),
            weights=rng.normal(size=(16, 9 * given)),
            biases=np.zeros(16),
            low=0,
        )
        for at, given in enumerate([1, 16, 16, 16])
    ]
    return Network(layers=(*layers, dense(4, rng.normal(size=(10, 4096)), np.zeros(10), 0)), features=256)


def _in_onnxruntime(network: Network) -> object:
    """A session for the same shapes in onnxruntime's int8 convolutions, in its exact mode and on one thread."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    arrays = {"scale": np.float32(0.01), "zero": np.uint8(0), "signed_zero": np.int8(0)}
    nodes = []
    for at, layer in enumerate(network.layers):
        height, width, channels = layer.input_shape
        arrays[f"shape{at}"] = np.array([-1, channels, height, width])
        arrays[f"weights{at}"] = np.int8(layer.weights).reshape(-1, channels, *layer.window[:2])
        is_new_shape = at == 0 or layer.input_shape != network.layers[at - 1].shape
        if is_new_shape:
            nodes.append(helper.make_node("Reshape", [f"tensor{at}", f"shape{at}"], [f"shaped{at}"]))
        given = [f"{'shaped' if is_new_shape else 'tensor'}{at}", "scale", "zero", f"weights{at}", "scale"]
        given += ["signed_zero", "scale", "zero"]
        nodes.append(helper.make_node("QLinearConv", given, [f"tensor{at + 1}"], pads=[layer.window.pad_top] * 4))
    ends = ([helper.make_tensor_value_info(f"tensor{at}", TensorProto.UINT8, None)] for at in (0, len(network.layers)))
    graph = helper.make_graph(nodes, "", *ends, [numpy_helper.from_array(own, name) for name, own in arrays.items()])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def inference() -> Rows:
    """Networks without faults.

    Thousands of int8 inferences a second on one core, for 2,048 rows at once.
    """
    yield "Network", "Multiplications", "noisyvote", "onnxruntime"
    rng = np.random.default_rng(0)
    for name, network in {"Perceptron 64-64-32-10": _perceptron(rng), "Four convolutions": _convolutions(rng)}.items():
        codes = rng.integers(256, size=(_ROWS, network.features)).astype(np.uint32)
        feed = Feed(network.features, np.arange(network.features), np.arange(-128, 128))
        program = lowered(quantised(network, Quantisation(1, -128), 1.0 * codes[:64], 8), feed, Words(), 8, None)
        actions = [lambda program=program, codes=codes: program.run(codes, program.words, np.zeros(1, bool))]
        if find_spec("onnxruntime") and find_spec("onnx"):
            session, given = _in_onnxruntime(network), {"tensor0": np.uint8(codes)}
            actions.append(lambda session=session, given=given: session.run(None, given))
        rates = [f"{_ROWS / seconds(action, rounds=7) / 1000:,.1f}" for action in actions]
        yield name, f"{sum(layer.products for layer in network.layers):,}", *[*rates, "not installed"][:2]


def injection() -> Rows:
    """Bit injection into a network.

    `noisyvote.inject` on a perceptron 64-64-32-10 and the 1,797 digits, from the scenario to its tables. It is set
    against one forward pass of all rows, in NumPy's float32, for each bit.
    """
    yield "Bits", "Seconds", "× a forward pass for each bit"
    rows, labels = load_digits(return_X_y=True)
    model = MLPClassifier([64, 32], max_iter=300, random_state=0).fit(rows, labels)
    scenario = {
        "data": {"name": "digits", "train_fraction": 1, "evaluate_on": "train"},
        "ensemble": {"kind": "imported", "model": model},
        "memory": {},
        "combiners": ["native"],
        "run": {"trials": 1},
    }
    bits = len(noisyvote.inject(scenario, workers=1).bits)
    time_s = seconds(lambda: noisyvote.inject(scenario, workers=1), rounds=2)
    layers = [
        (np.float32(weights), np.float32(own)) for weights, own in zip(model.coefs_, model.intercepts_, strict=True)
    ]

    def forward(values: np.ndarray) -> None:
        for weights, biases in layers:
            values = np.maximum(values @ weights + biases, 0)

    singles = np.float32(rows)
    yield f"{bits:,}", f"{time_s:.1f}", f"{bits * seconds(lambda: forward(singles), rounds=100) / time_s:.0f}"
