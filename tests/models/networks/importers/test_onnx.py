"""ONNX files against onnxruntime."""

import math
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

from noisyvote.models.networks.ensemble import Member, QuantisedEnsemble
from noisyvote.models.networks.importers.onnx_models import read_onnx
from noisyvote.models.networks.importers.readers import read_network
from noisyvote.models.networks.lowering import Words
from noisyvote.tasks.regression import Regression
from noisyvote_hw.errors import InputError
from support.damage import assert_survives_damage


class Model:
    """Writes a graph node by node. Its input is "x", and its last node gives the output."""

    def __init__(self, *shape, opset=17, seed=0):
        self.shape, self.opset, self.rng = shape, opset, np.random.default_rng(seed)
        self.nodes, self.constants = [], []

    def __call__(self, operator, *operands, **attributes):
        names = [own if isinstance(own, str) else self.constant(own) for own in operands]
        self.nodes.append(helper.make_node(operator, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, values):
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        return self.rng.normal(size=shape) / math.sqrt(math.prod(shape[1:]))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def proto(self, *outputs):
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", *self.shape])
        ends = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs or self.nodes[-1].output
        ]
        graph = helper.make_graph(self.nodes, "test", [given], ends, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8)

    def content(self, *outputs):
        return self.proto(*outputs).SerializeToString()

    def rows(self, count):
        return self.rng.normal(size=(count, *self.shape)).astype(np.float32)

    def shape_of(self, name):
        return (
            self.shape
            if name == "x"
            else runtime_outputs(self.content(name), np.zeros((1, *self.shape), "f4")).shape[1:]
        )


def runtime_outputs(content, rows):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(content, options).run(None, {"x": rows})[0]


def assert_agrees(model):
    rows, network = model.rows(5), read_onnx(model.content())
    due = runtime_outputs(model.content(), rows).reshape(5, -1)
    np.testing.assert_allclose(network.real_outputs(rows.reshape(5, -1).astype(float)), due, atol=5e-5, rtol=1e-4)
    return [layer.operator for layer in network.layers]


def random_window(m, lengths, is_pool):
    extents = [min(m.pick(1, 2, 3), length) for length in lengths]
    settings = {"kernel_shape": extents, "strides": [m.pick(1, 1, min(extent, 2), extent) for extent in extents]}
    if mode := m.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER"):
        return settings | {"auto_pad": mode}
    settings["pads"] = [int(m.rng.integers(extent)) for extent in extents * 2]
    if is_pool:
        return settings | {"ceil_mode": m.pick(0, 1)}
    return settings | {"dilations": [m.pick(1, 2) if length > 4 else 1 for length in lengths]}


def random_step(m, x, kind=None):
    channels, *lengths = shape = m.shape_of(x)
    match kind or m.pick("conv", "conv", "pool", "norm", "clamp", "curve", "skip", "transpose", "affine", "matmul"):
        case "conv":
            window, groups = random_window(m, lengths, False), m.pick(1, channels)
            units = groups * m.pick(1, 2, 3)
            kernel = m.weights(units, channels // groups, *window["kernel_shape"])
            return m("Conv", x, kernel, *m.pick([], [m.weights(units)]), group=groups, **window)
        case "pool":
            return m(m.pick("MaxPool", "AveragePool"), x, **random_window(m, lengths, True))
        case "norm":
            return m("BatchNormalization", x, *m.weights(3, channels), m.rng.uniform(0.5, 2, channels), epsilon=0.1)
        case "clamp":
            return m(*m.pick(("Relu", x), ("Clip", x, -0.5, 0.7), ("Clip", x, "", 0.2)))
        case "curve":
            return m(m.pick("Sigmoid", "Tanh", "Identity", "Dropout"), x)
        case "skip":
            return m(
                "Add",
                *m.pick(lambda *both: both, lambda *both: both[::-1])(
                    x, random_step(m, x, m.pick("norm", "clamp", "affine"))
                ),
            )
        case "transpose":
            return m("Transpose", x, perm=[0, *(1 + m.rng.permutation(len(shape))).tolist()])
        case "affine":
            values = m.rng.uniform(0.5, 2, [m.pick(1, length) for length in shape])
            return m(
                *m.pick(
                    ("Sub", x, values), ("Sub", values, x), ("Mul", values, x), ("Div", x, values), ("Add", values, x)
                )
            )
        case "matmul":
            return m("MatMul", x, m.weights(3, shape[-1]).T)


def random_model(seed):
    m = Model(*[(2, 7, 6), (1, 5, 8), (3, 9)][seed % 3], opset=[11, 17][seed % 2], seed=seed)
    x = "x"
    for kind in m.rng.permutation(["conv", "", "", "", ""]):
        x = random_step(m, x, kind)
    if m.rng.random() < 0.25:
        return m
    rank = len(m.shape)
    match m.pick("flatten", "view", "global", "mean"):
        case "flatten":
            x = m("Flatten", x)
        case "view":
            x = m("Reshape", x, m("Concat", m("Gather", m("Shape", x), [0]), [-1], axis=0))
        case "global":
            x = m("Reshape", m(m.pick("GlobalAveragePool", "GlobalMaxPool"), x), [0, -1])
        case "mean":
            x = m("ReduceMean", x, axes=m.pick(list(range(2, rank + 1)), list(range(1, rank))), keepdims=0)
    weights, is_transposed = m.weights(4, *m.shape_of(x)), m.pick(0, 1)
    x = m("Gemm", x, weights if is_transposed else weights.T, m.weights(4), transB=is_transposed, alpha=0.5, beta=2.0)
    m(m.pick("Softmax", "Relu", "Identity"), x)
    return m


@pytest.mark.parametrize("seed", range(90))
def test_a_random_graph_gives_the_outputs_of_onnxruntime(seed):
    assert_agrees(random_model(seed))


def small_cnn():
    m = Model(2, 6, 6)
    x = m("Relu", m("Conv", "x", m.weights(4, 2, 3, 3), m.weights(4), pads=[1, 1, 1, 1]))
    x = m("Add", x, m("Conv", x, m.weights(4, 1, 3, 3), m.weights(4), pads=[1, 1, 1, 1], group=4))
    x = m("Flatten", m("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    m("Add", m("MatMul", x, m.weights(5, 36).T), m.weights(5))
    return m


def test_normalisation_clamps_and_flattening_need_no_layers():
    m = Model(1, 5, 5)
    x = m("BatchNormalization", m("Conv", "x", m.weights(3, 1, 2, 2)), *m.weights(3, 3), [1.0, 2.0, 3.0])
    x = m("Flatten", m("Clip", m("Relu", x), -1.0, 0.5))
    m("Add", m("MatMul", m("Div", m("Sub", x, m.weights(48)), 3.0), m.weights(48, 2)), [1.0, 2.0])
    assert assert_agrees(m) == ["convolution", "dense"]


def test_an_image_that_is_given_channels_last_is_not_reordered():
    m = Model(7, 3)
    x = m("Unsqueeze", m("Transpose", "x", perm=[0, 2, 1]), [2])
    m("Transpose", m("Squeeze", m("Conv", x, m.weights(2, 3, 1, 3)), [2]), perm=[0, 2, 1])
    assert assert_agrees(m) == ["convolution"]


def simulated(network, rows):
    """A quantised network's real outputs, from floating-point layers whose every tensor is rounded to its grid."""

    def rounded(values, grid):
        return (np.clip(np.rint(values / grid.scale) + grid.zero_point, -128, 127) - grid.zero_point) * grid.scale

    tensors = [rounded(rows, network.input)]
    for layer in network.layers:
        if layer.weights is not None:
            biases = layer.biases * layer.weight_scales * network.quantisation(layer.sources[0]).scale
            layer = replace(layer, weights=layer.weights * layer.weight_scales[:, None], biases=biases)
        tensors.append(rounded(layer.real_outputs(*(tensors[own] for own in layer.sources)), layer.output))
    return tensors[-1]


def quantised(model, folder, form="QDQ", activations="QInt8", **options):
    class Rows(quantization.CalibrationDataReader):
        batches = iter([{"x": model.rows(200)}])

        def get_next(self):
            return next(self.batches, None)

    onnx.save(model.proto(), folder / "float.onnx")
    options |= {"quant_format": quantization.QuantFormat[form], "activation_type": quantization.QuantType[activations]}
    quantization.quantize_static(folder / "float.onnx", folder / "int8.onnx", Rows(), **options)
    return folder / "int8.onnx"


def pooled_cnn():
    m = Model(3, 8)
    x = m("Flatten", m("GlobalAveragePool", m("Tanh", m("Conv", "x", m.weights(6, 3, 3)))))
    m("Softmax", m("Gemm", x, m.weights(4, 6), m.weights(4), transB=1))
    return m


@pytest.mark.parametrize(
    ("build", "form", "activations", "per_channel", "most_steps"),
    [
        (small_cnn, "QDQ", "QInt8", True, 1),
        (small_cnn, "QDQ", "QUInt8", False, 1),
        (small_cnn, "QOperator", "QUInt8", True, 1),
        (pooled_cnn, "QDQ", "QInt8", True, 2),
    ],
)
def test_a_quantised_file_is_within_a_rounding_of_onnxruntime(
    tmp_path, build, form, activations, per_channel, most_steps
):
    model = build()
    path = quantised(model, tmp_path, form, activations, per_channel=per_channel, reduce_range=form == "QOperator")
    network, rows = read_network(path), model.rows(200)
    difference = simulated(network, rows.reshape(200, -1).astype(float)) - runtime_outputs(path.read_bytes(), rows)
    steps = np.rint(np.abs(difference) / network.layers[-1].output.scale)
    assert steps.max() <= most_steps
    assert steps.mean() < (0.02 if build is small_cnn else 0.3)

    # The integer kernels round each sum twice, which can add a step.
    member = Member(network, np.arange(network.features), Words())
    ensemble = QuantisedEnsemble.of([member], network.features, task=Regression(), averaged=True)
    difference = ensemble.outputs(rows.reshape(200, -1)).reshape(-1, 200).T - runtime_outputs(path.read_bytes(), rows)
    assert np.rint(np.abs(difference) / network.layers[-1].output.scale).max() <= most_steps + 1


def test_a_partly_quantised_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="mixes int8 and floating-point"):
        read_network(quantised(small_cnn(), tmp_path, op_types_to_quantize=["Conv"]))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda m: m("LeakyRelu", m("Erf", "x")), "not supported: Erf, LeakyRelu"),
        (lambda m: m("Conv", "x", m.weights(2, 2, 1, 1), group=2), "grouped convolution"),
        (lambda m: m("AveragePool", "x", kernel_shape=[2, 2], pads=[1] * 4, count_include_pad=1), "counts the padding"),
        (lambda m: m("Softmax", "x", axis=1), "softmax at each of several positions"),
        (lambda m: m("Mul", "x", "x"), "Mul .* only with constant"),
        (lambda m: m("Add", "x", m("GlobalAveragePool", "x")), "broadcasts"),
        (lambda m: m("Concat", "x", "x", axis=1), "Concat .* joins two"),
        (lambda m: m("ReduceMean", "x", axes=[1]), "only over height and width"),
        (lambda m: m("Cast", "x", to=TensorProto.INT32), "converts values to int32"),
        (lambda m: m("Dropout", "x", 0.5, True), "training mode"),
        (lambda m: m("Conv", "x", m.weights(1, 4, 1, 1), pads=[30_000] * 4), "past the limit"),
        (lambda m: m("Conv", "x", m.weights(1, 4, 1, 1), strides=[3, 3], auto_pad="SAME_UPPER"), "runtimes differ"),
        (lambda m: m("Relu", "x"), "no layer with weights"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(build, message):
    model = Model(4, 3, 3)
    build(model)
    with pytest.raises(InputError, match=message):
        read_onnx(model.content())


def test_two_outputs_are_refused():
    model = small_cnn()
    with pytest.raises(InputError, match="2 outputs that differ"):
        read_onnx(model.content("t1", model.nodes[-1].output[0]))


def test_weights_in_another_file_are_not_opened(tmp_path):
    onnx.save(small_cnn().proto(), tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match=r"^model\.onnx: it keeps its weights in another file"):
        read_network(tmp_path / "model.onnx")


def test_a_damaged_file_is_refused_or_gives_a_network_that_runs(tmp_path):
    assert_survives_damage(small_cnn().content(), tmp_path / "model.onnx")
