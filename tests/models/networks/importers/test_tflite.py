"""TFLite files against TensorFlow Lite Micro."""

import sys

import numpy as np
import pytest

from noisyvote.models.networks.importers import readers
from noisyvote.models.networks.importers.readers import is_network, read_network
from noisyvote.models.networks.importers.tflite_layers import read_tflite
from noisyvote_hw.errors import InputError
from support.damage import assert_survives_damage
from support.tflite_files import ModelWriter, micro_outputs, random_float_model, random_int8_model


@pytest.mark.parametrize("seed", range(60))
def test_a_random_float_model_gives_the_outputs_of_tflite_micro(seed):
    rng = np.random.default_rng(seed)
    content = random_float_model(rng)
    network = read_tflite(content)
    rows = rng.normal(size=(4, network.features))
    np.testing.assert_allclose(network.real_outputs(rows), micro_outputs(content, rows), atol=2e-5)


def test_random_int8_models_are_read_and_use_every_operator():
    networks = [read_tflite(random_int8_model(np.random.default_rng(seed))) for seed in range(60)]
    assert all(network.is_quantised for network in networks)
    due = "dense convolution depthwise add average_pool max_pool softmax clamp logistic tanh"
    assert {layer.operator for network in networks for layer in network.layers} == set(due.split())


def int8_dense(weights_type="int8", weight_zero=0, activations="int8", fused=3):
    """A dense layer between a QUANTIZE and a DEQUANTIZE, behind Keras' spelling of Flatten."""
    model = ModelWriter()
    given = model.tensor((1, 3, 1))
    given = model.operation("QUANTIZE", [given], model.tensor((1, 3, 1), activations, 0.1, 5))
    shape = model.operation("SHAPE", [given], model.tensor((3,), "int32"))
    shape = model.operation("STRIDED_SLICE", [shape], model.tensor((), "int32"))
    shape = model.operation("PACK", [shape, model.constant(3, "int32")], model.tensor((2,), "int32"))
    given = model.operation("RESHAPE", [given, shape], model.tensor((1, 3), activations, 0.1, 5))
    weights = model.constant([[1, 2, 3], [4, 5, -6]], weights_type, scales=[0.3, 0.7], zero_points=[weight_zero] * 2)
    operands = [given, weights, model.constant([70_000, -8], "int32")]
    output = model.tensor((1, 2), activations, 0.2, -3)
    model.operation("FULLY_CONNECTED", operands, output, "FullyConnected", FusedActivationFunction=fused)
    model.operation("DEQUANTIZE", [output], model.tensor((1, 2)))
    return model


def test_an_int8_model_keeps_its_whole_numbers_and_its_float32_scales():
    network = read_tflite(int8_dense().content())
    (layer,) = network.layers
    assert network.input == (float(np.float32(0.1)), 5)
    assert layer.output == (float(np.float32(0.2)), -3)
    assert layer.weight_scales.tolist() == np.float32([0.3, 0.7]).tolist()
    assert (layer.weights.tolist(), layer.biases.tolist()) == ([[1, 2, 3], [4, 5, -6]], [70_000, -8])
    assert (layer.low, layer.high) == (0, 6)


def followed_by(name):
    model = int8_dense()
    model.operation(name, [model.operations[-1][2]], model.tensor((1, 2)))
    return model.content()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (followed_by("LEAKY_RELU"), "not supported: LEAKY_RELU"),
        (followed_by("MyOperator"), "not supported: CUSTOM 'MyOperator'"),
        (followed_by("TANH"), "floating point after int8"),
        (followed_by("STRIDED_SLICE"), "only for working out a shape"),
        (int8_dense(activations="uint8").content(), "computes in uint8"),
        (int8_dense(activations="int16").content(), "computes in int16"),
        (int8_dense(activations="float32").content(), "hybrid"),
        (int8_dense(weights_type="int16").content(), "int16 constants"),
        (int8_dense(weight_zero=1).content(), "zero point other than 0"),
        (int8_dense(fused=4).content(), "fused activation"),
        (int8_dense().content(inputs=(0, 1)), "2 inputs"),
        (int8_dense().content(outputs=(1, 2)), "2 outputs"),
        (b"label,x\n1,2\n", "not a TFLite file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, content, message):
    (path := tmp_path / "model.TFLite").write_bytes(content)
    assert is_network(path)
    with pytest.raises(InputError, match=rf"^model\.TFLite: .*{message}"):
        read_network(path)


@pytest.mark.parametrize("build", [random_float_model, random_int8_model])
def test_a_damaged_file_is_refused_or_gives_a_network_that_runs(tmp_path, build):
    assert_survives_damage(build(np.random.default_rng(1)), tmp_path / "model.tflite")


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "MAX_BYTES", 100)
    (path := tmp_path / "model.tflite").write_bytes(int8_dense().content())
    with pytest.raises(InputError, match="past the limit"):
        read_network(path)


def test_a_missing_package_names_the_extra(monkeypatch):
    content = int8_dense().content()
    monkeypatch.setitem(sys.modules, "tflite", None)
    with pytest.raises(InputError, match=r"\[networks\]"):
        read_tflite(content)
