"""The ONNX operators that compute. Each function takes the graph, the node's attributes and its operands."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from noisyvote.models.files import damaged
from noisyvote.models.networks.importers.common import output_length, same_padding
from noisyvote.models.networks.importers.onnx_graph import (
    Computed,
    Constant,
    Graph,
    Operand,
    computed,
    constant,
    numbers,
)
from noisyvote.models.networks.network import Layer, Operator, check_size, dense, elementwise
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.networks.geometry import Shape, Window

Attributes = dict[str, Any]
Handler = Callable[..., Operand]


def matmul(graph: Graph, _: Attributes, given: Operand, matrix: Operand) -> Computed:
    """A dense layer, or a convolution of size 1 where the same matrix is applied at several positions."""
    value, stored = computed(given), constant(matrix)
    if stored.values.ndim not in (1, 2) or value.places.shape[-1:] != stored.values.shape[:1]:
        raise InputError("its weights are not one matrix that fits its input; use a plain dense layer")
    weights, scales = _rows(stored, lambda array: array.reshape(len(array), -1).T)
    (units, inputs), positions = weights.shape, math.prod(value.places.shape[:-1])
    check_size(values=positions * units)
    places = np.arange(positions * units).reshape(value.places.shape[:-1] + stored.values.shape[1:])
    biases = np.zeros(units)
    if positions > 1:
        value = graph.arranged(value, np.arange(value.places.size), inputs)
        shapes = {"input_shape": Shape(1, positions, inputs), "shape": Shape(1, positions, units)}
        layer = replace(dense(0, weights, biases), operator="convolution", **shapes)  # type: ignore[arg-type]
    else:
        weights = np.ascontiguousarray(weights[:, np.argsort(value.places.ravel())])
        if value.pending and scales is None:
            weights, biases = weights * value.pending[0], weights @ value.pending[1]
        else:
            value = graph.settled(value)
        layer = dense(0, weights, biases)
    return graph.add(replace(layer, weight_scales=scales), places, value)


def gemm(
    graph: Graph, attributes: Attributes, given: Operand, matrix: Operand, biases: Operand | None = None
) -> Computed:
    value, stored = computed(given), constant(matrix)
    if attributes.get("transA"):
        value = replace(value, places=value.places.T)
    if attributes.get("transB"):
        stored = Constant(stored.values.T, None if stored.scales is None else stored.scales.T)
    offset = 0.0 if biases is None else attributes.get("beta", 1.0) * numbers(biases)
    return graph.scaled(matmul(graph, {}, value, stored), attributes.get("alpha", 1.0), offset)


def convolution(
    graph: Graph, attributes: Attributes, given: Operand, kernel: Operand, biases: Operand | None = None
) -> Computed:
    value, stored = computed(given), constant(kernel)
    image, groups = _image(value), attributes.get("group", 1)
    if groups not in (1, image.channels):
        raise InputError("it is a grouped convolution; use a plain or a depthwise one")
    if stored.values.ndim != value.places.ndim or stored.values.shape[1] * groups != image.channels:
        raise damaged("its weights do not fit its input")
    weights, scales = _rows(stored, lambda array: np.moveaxis(array, 1, -1).reshape(len(array), -1))
    layer = _sliding("convolution" if groups == 1 else "depthwise", value, stored.values.shape[2:], attributes)
    offsets = np.zeros(len(weights)) if biases is None else numbers(biases)
    shape = layer.shape._replace(channels=len(weights))
    return _add_on_image(
        graph, replace(layer, shape=shape, weights=weights, biases=offsets, weight_scales=scales), value
    )


def pool(operator: Operator, graph: Graph, attributes: Attributes, given: Operand) -> Computed:
    """A pool. Without `kernel_shape`, it is over the whole image."""
    value = computed(given)
    layer = _sliding(operator, value, attributes.get("kernel_shape", value.places.shape[2:]), attributes)
    return _add_on_image(graph, layer, value)


def _reduce_mean(graph: Graph, attributes: Attributes, given: Operand, listed: Operand | None = None) -> Computed:
    value = computed(given)
    shape = value.places.shape
    axes = {int(axis) % len(shape) for axis in (attributes.get("axes", ()) if listed is None else numbers(listed))}
    kept = [axis for axis in range(1, len(shape)) if axis not in axes]
    if len(shape) not in (3, 4) or len(kept) != 1 or 0 in axes:
        raise InputError("it is supported only over height and width; use global average pooling")
    pooled = pool("average_pool", graph, {}, replace(value, places=np.moveaxis(value.places, kept[0], 1)))
    kept_shape = [1 if axis in axes else length for axis, length in enumerate(shape)]
    return replace(pooled, places=pooled.places.reshape(kept_shape if attributes.get("keepdims", 1) else (1, -1)))


def add(graph: Graph, _: Attributes, first: Operand, second: Operand) -> Computed:
    if isinstance(first, Constant):
        first, second = second, first
    if isinstance(second, Constant):
        return graph.scaled(computed(first), 1.0, numbers(second))
    first, second = graph.settled(computed(first)), computed(second)
    shape = np.broadcast_shapes(first.places.shape, second.places.shape)
    if not first.places.size == second.places.size == math.prod(shape):
        raise InputError("it broadcasts one tensor over another; add only tensors of the same shape")
    second = graph.arranged(second, first.places)
    return graph.add(elementwise("add", 0, first.places.size), first.places.reshape(shape), first, second)


def _subtract(graph: Graph, _: Attributes, first: Operand, second: Operand) -> Computed:
    if isinstance(first, Constant):
        return graph.scaled(computed(second), -1.0, numbers(first))
    return graph.scaled(computed(first), 1.0, -numbers(second))


def _multiply(graph: Graph, _: Attributes, first: Operand, second: Operand) -> Computed:
    if isinstance(first, Constant):
        first, second = second, first
    return graph.scaled(computed(first), numbers(second), 0.0)


def _divide(graph: Graph, _: Attributes, first: Operand, second: Operand) -> Computed:
    return graph.scaled(computed(first), 1 / numbers(second), 0.0)


def _scaler(graph: Graph, attributes: Attributes, given: Operand) -> Computed:
    value = computed(given)
    if value.places.ndim > 2:
        raise InputError("it is supported only on a row of features; flatten its input")
    scale, offset = np.array(attributes.get("scale", 1.0)), np.array(attributes.get("offset", 0.0))
    return graph.scaled(value, scale, -offset * scale)


def _batch_normalisation(graph: Graph, attributes: Attributes, given: Operand, *statistics: Operand) -> Computed:
    value = computed(given)
    if attributes.get("training_mode") or not attributes.get("spatial", 1):
        raise InputError("it is in training mode, or not by channel; export the model in evaluation mode")
    scale, offset, mean, variance = (numbers(own).reshape(-1, *[1] * (value.places.ndim - 2)) for own in statistics)
    gain = scale / np.sqrt(variance + attributes.get("epsilon", 1e-5))
    return graph.scaled(value, gain, offset - mean * gain)


def _clip(
    graph: Graph, attributes: Attributes, given: Operand, low: Operand | None = None, high: Operand | None = None
) -> Computed:
    least = attributes.get("min", -math.inf) if low is None else numbers(low).item()
    most = attributes.get("max", math.inf) if high is None else numbers(high).item()
    if not least <= most:
        raise damaged("its lower limit is not below its upper one")
    return graph.clamped(computed(given), -math.inf if least < -1e30 else least, math.inf if most > 1e30 else most)


def _relu(graph: Graph, _: Attributes, given: Operand) -> Computed:
    return graph.clamped(computed(given), 0.0, math.inf)


def curve(operator: Operator, graph: Graph, _: Attributes, given: Operand) -> Computed:
    """An operator that treats all places alike, so that their order does not matter."""
    value = graph.settled(computed(given))
    return graph.add(elementwise(operator, 0, value.places.size), value.places, value)


def _softmax(graph: Graph, attributes: Attributes, given: Operand) -> Computed:
    places = computed(given).places
    if graph.opset >= 13:
        span = places.shape[attributes.get("axis", -1)]
    else:
        span = math.prod(places.shape[attributes.get("axis", 1) :])
    if span != places.size:
        raise InputError("it takes a softmax at each of several positions; flatten or pool its input first")
    return curve("softmax", graph, {}, given)


def _rows(stored: Constant, as_rows: Callable[[Floats], Floats]) -> tuple[Floats, Floats | None]:
    """The weights with a row for each output channel, and each row's scale if they were quantised."""
    check_size(weights=stored.values.size)
    weights = np.ascontiguousarray(as_rows(numbers(stored)))
    if stored.scales is None:
        return weights, None
    scales = as_rows(stored.scales)
    if np.any(scales != scales[:, :1]):
        raise InputError("its weights' scales differ within an output channel; quantise by tensor or by output channel")
    return weights, scales[:, 0].copy()


def _image(value: Computed) -> Shape:
    """The shape of a channels-first tensor. One with a single axis of positions has a height of 1."""
    shape = value.places.shape
    if len(shape) not in (3, 4) or shape[0] != 1:
        raise InputError(f"its input has the shape {shape}; use one or two dimensions, and a batch size of 1")
    return Shape(shape[2] if len(shape) == 4 else 1, shape[-1], shape[1])


def _sliding(operator: Operator, value: Computed, extents: tuple[int, ...], attributes: Attributes) -> Layer:
    image, rank = _image(value), value.places.ndim - 2
    strides, dilations = (attributes.get(key, [1] * rank) for key in ("strides", "dilations"))
    pads = attributes.get("pads", [0] * 2 * rank)
    settings = zip(value.places.shape[2:], extents, strides, dilations, pads[:rank], pads[rank:], strict=True)
    axes = [(1, 1, 1, 1, 0)] * (2 - rank) + [_along(attributes, *own) for own in settings]
    (height, width), *window = zip(*axes, strict=True)
    shape = Shape(height, width, image.channels)
    return Layer(
        operator=operator, sources=(), input_shape=image, shape=shape, window=Window(*np.ravel(window).tolist())
    )


def _along(
    attributes: Attributes, inputs: int, extent: int, stride: int, dilation: int, before: int, after: int
) -> tuple[int, int, int, int, int]:
    """Along one axis: the output's length, and the window's extent, stride, dilation and leading padding."""
    mode = attributes.get("auto_pad") or "NOTSET"
    if (
        min(extent, stride, dilation) < 1
        or min(before, after) < 0
        or mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    ):
        raise damaged("its window or its padding is not valid")
    if mode.startswith("SAME") and (inputs - 1) % stride > (extent - 1) * dilation + 1:
        raise InputError("runtimes differ on `auto_pad` with a stride longer than the window; export it with `pads`")
    if mode != "NOTSET":
        padding = 0 if mode == "VALID" else same_padding(inputs, extent, stride, dilation)
        before = (padding + (mode == "SAME_LOWER")) // 2
        after = padding - before
    if attributes.get("count_include_pad") and before + after:
        raise InputError("it counts the padding in its mean; export it with `count_include_pad` off")
    outputs = output_length(inputs, extent, stride, dilation, before + after)
    if attributes.get("ceil_mode"):
        if mode == "VALID":
            raise InputError("runtimes differ on `ceil_mode` together with `auto_pad`; export it with `pads`")
        outputs = output_length(inputs, extent, stride, dilation, before + after + stride - 1)
        outputs -= (outputs - 1) * stride >= inputs + before  # no window starts in the trailing padding
    if outputs < 1:
        raise damaged("its window is larger than its input")
    return outputs, extent, stride, dilation, before


def _channels_first(shape: Shape, rank: int) -> Ints:
    """The places of a channels-last tensor, in the shape that ONNX gives it."""
    check_size(values=shape.size)
    places = np.arange(shape.size).reshape(1, *shape).transpose(0, 3, 1, 2)
    return places if rank == 4 else places[:, :, 0]


def _add_on_image(graph: Graph, layer: Layer, value: Computed) -> Computed:
    rank = value.places.ndim
    value = graph.arranged(value, _channels_first(layer.input_shape, rank), layer.input_shape.channels)
    return graph.add(layer, _channels_first(layer.shape, rank), value)


LAYERS: dict[str, Handler] = {
    "MatMul": matmul,
    "Gemm": gemm,
    "Conv": convolution,
    "AveragePool": partial(pool, "average_pool"),
    "GlobalAveragePool": partial(pool, "average_pool"),
    "MaxPool": partial(pool, "max_pool"),
    "GlobalMaxPool": partial(pool, "max_pool"),
    "ReduceMean": _reduce_mean,
    "Add": add,
    "Sub": _subtract,
    "Mul": _multiply,
    "Div": _divide,
    "ai.onnx.ml.Scaler": _scaler,
    "BatchNormalization": _batch_normalisation,
    "Clip": _clip,
    "Relu": _relu,
    "Sigmoid": partial(curve, "logistic"),
    "Tanh": partial(curve, "tanh"),
    "Softmax": _softmax,
}
