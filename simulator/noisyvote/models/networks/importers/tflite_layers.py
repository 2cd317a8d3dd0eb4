"""Turning the operations of a TFLite file into layers. Both keep channels last, so nothing is reordered."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from noisyvote.models.files import damaged
from noisyvote.models.networks.importers.common import FIXED_OUTPUTS, output_length, refuse_unknown, same_padding
from noisyvote.models.networks.importers.tflite_file import QUANTISE_FULLY, Operation, Tensor, TfliteFile
from noisyvote.models.networks.network import Layer, Network, Operator, check_size, elementwise
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.networks.geometry import Shape, Window

_RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
_SHAPE_ARITHMETIC = ("SHAPE", "STRIDED_SLICE", "PACK")
_CLAMPS = {"RELU": (0.0, math.inf), "RELU_N1_TO_1": (-1.0, 1.0), "RELU6": (0.0, 6.0)}
_FUSED_CLAMPS = dict(enumerate([(-math.inf, math.inf), *_CLAMPS.values()]))  # by their codes in the schema
_SAME, _VALID = 0, 1


def read_tflite(content: bytes) -> Network:
    file = TfliteFile(content)
    known = (*_LAYERS, *_RESHAPES, *_SHAPE_ARITHMETIC, "QUANTIZE", "DEQUANTIZE")
    refuse_unknown({operation.name for operation in file.operations} - set(known))
    graph = _Graph(file)
    for at, operation in enumerate(file.operations):
        try:
            graph.follow(operation)
        except InputError as error:
            raise InputError(f"operation {at} ({operation.name}): {error}") from None
    return graph.network()


class _Graph:
    """The layers so far, and for each tensor of the file the network's tensor that holds its values."""

    def __init__(self, file: TfliteFile) -> None:
        if len(file.input.shape) > 1 and file.input.shape[0] != 1:
            raise InputError(f"it takes {file.input.shape[0]:,} rows at once; export it with a batch size of 1")
        self._file = file
        self._input = file.input.quantisation
        self._layers: list[Layer] = []
        self._places = {file.input.index: 0}
        self._dequantised: dict[int, int] = {}  # like `_places`, for tensors that may only be the output

    def network(self) -> Network:
        last = (self._places | self._dequantised).get(self._file.output.index)
        if last is None:
            raise damaged("no operation gives its output")
        layers = tuple(self._layers[:last])
        return Network(layers=layers, features=self._file.input.size, input=self._input, source="TFLite model")

    def follow(self, operation: Operation) -> None:
        if len(operation.outputs) != 1 or not operation.inputs or operation.outputs[0] in self._places:
            raise damaged("it has no input, or no output of its own")
        output = self._file.tensor(operation.outputs[0])
        if operation.name in _SHAPE_ARITHMETIC:  # the file also holds the shape that results
            if output.type not in ("int32", "int64"):
                raise InputError("it is supported only for working out a shape; slice or stack the data beforehand")
            return
        operands = [self._file.tensor(index) for index in operation.inputs if index >= 0]
        given = operands[0]
        if operation.name in _LAYERS:
            self._add_layer(operation, operands, output)
            return
        place = self._place(given)
        if output.size != given.size:
            raise damaged("its output has another size than its input")
        if operation.name == "QUANTIZE":
            if self._layers or self._input is not None:
                raise InputError(
                    f"only a float32 input can be quantised; {QUANTISE_FULLY}, with an int8 or float32 input and output"
                )
            self._input = output.quantisation
            self._places = {output.index: 0}
        elif operation.name == "DEQUANTIZE":
            self._dequantised[output.index] = place
        elif output.quantisation != given.quantisation:
            raise damaged("its output has another scale than its input")
        else:
            self._places[output.index] = place

    def _place(self, tensor: Tensor) -> int:
        if tensor.index in self._places:
            return self._places[tensor.index]
        if tensor.index in self._dequantised:
            raise InputError(f"it computes in floating point after int8 layers; {QUANTISE_FULLY}")
        if tensor.type not in ("float32", "int8") or len(tensor.content):
            remedy = f"fold the constant into a layer's weights, and {QUANTISE_FULLY}"
            raise InputError(f"it works on a {tensor.type} constant, and not on an earlier layer's output; {remedy}")
        raise damaged("no earlier operation gives its input")

    def _add_layer(self, operation: Operation, operands: list[Tensor], output: Tensor) -> None:
        sources = tuple(map(self._place, operands[: 2 if operation.name == "ADD" else 1]))
        if (output.quantisation is None) != (self._input is None):
            raise InputError(f"it mixes int8 and floating point; {QUANTISE_FULLY}")
        check_size(values=operands[0].size + output.size)
        layer = replace(
            _LAYERS[operation.name](operation, operands, output), sources=sources, output=output.quantisation
        )
        if layer.shape.size != output.size:
            raise damaged("its output has another shape than its input and options give")
        if hasattr(operation.options, "FusedActivationFunction"):
            if (clamp := _FUSED_CLAMPS.get(operation.options.FusedActivationFunction())) is None:
                raise InputError("its fused activation is not RELU, RELU6 or RELU_N1_TO_1; use one of these")
            layer = replace(layer, low=clamp[0], high=clamp[1])
        if layer.output is not None and layer.output != (due := FIXED_OUTPUTS.get(layer.operator, layer.output)):
            raise InputError(
                f"its output needs the scale {due.scale} and the zero point {due.zero_point}; {QUANTISE_FULLY}"
            )
        self._layers.append(layer)
        self._places[output.index] = len(self._layers)
        weights = sum(own.weights.size for own in self._layers if own.weights is not None)
        check_size(layers=len(self._layers), weights=weights)


def _dense(operation: Operation, operands: list[Tensor], output: Tensor) -> Layer:
    given, weights = operands[:2]
    if operation.options is not None and operation.options.WeightsFormat():
        raise InputError("its weights are shuffled for one processor; convert the model with the default format")
    if len(weights.shape) != 2 or given.size % weights.shape[1]:
        raise damaged("its weights do not fit its input")
    units, inputs = weights.shape
    positions = given.size // inputs
    if positions > 1 and len(weights.scales) == 1 and given.quantisation:  # a convolution rounds its scale otherwise
        raise InputError("it is an int8 dense layer at each of several positions; use a convolution of size 1")
    operator: Operator = "dense" if positions == 1 else "convolution"
    shapes = Shape(1, positions, inputs), Shape(1, positions, units)
    return _with_weights(Layer(operator=operator, sources=(), input_shape=shapes[0], shape=shapes[1]), operands)


def _convolution(operation: Operation, operands: list[Tensor], output: Tensor) -> Layer:
    given, weights = _image(operands[0]), operands[1]
    is_depthwise = operation.name == "DEPTHWISE_CONV_2D"
    if len(weights.shape) != 4:
        raise damaged("its weights do not have four axes")
    first, height, width, last = weights.shape
    if not is_depthwise and last != given.channels:
        raise InputError("it is a grouped convolution; use a plain or a depthwise one")
    options = _options(operation, "DepthwiseConv2DOptions" if is_depthwise else "Conv2DOptions")
    if is_depthwise and (first != 1 or options.DepthMultiplier() * given.channels not in (0, last)):
        raise damaged("its weights do not fit its depth multiplier")
    window = Window(height, width, dilation_y=options.DilationHFactor(), dilation_x=options.DilationWFactor())
    layer = _sliding("depthwise" if is_depthwise else "convolution", given, _image(output), window, options)
    return _with_weights(layer, operands)


def _pool(operation: Operation, operands: list[Tensor], output: Tensor) -> Layer:
    options = _options(operation, "Pool2DOptions")
    operator: Operator = "max_pool" if operation.name == "MAX_POOL_2D" else "average_pool"
    window = Window(options.FilterHeight(), options.FilterWidth())
    return _sliding(operator, _image(operands[0]), _image(output), window, options)


def _mean(operation: Operation, operands: list[Tensor], output: Tensor) -> Layer:
    given, axes = operands
    if given.quantisation:
        raise InputError("it is supported only in floating point; use an average pool as large as its input")
    rank = len(given.shape)
    if rank not in (3, 4) or set(axes.values("int32").ravel() % rank) != set(range(1, rank - 1)):
        raise InputError("it is supported only over height and width; use global average pooling")
    shape = Shape(*(1, *given.shape)[-3:])
    pooled, window = Shape(1, 1, shape.channels), Window(shape.height, shape.width)
    return Layer(operator="average_pool", sources=(), input_shape=shape, shape=pooled, window=window)


def _add(operation: Operation, operands: list[Tensor], output: Tensor) -> Layer:
    if any(operand.size != output.size for operand in operands):
        raise InputError("it broadcasts one tensor over another; add only tensors of the same shape")
    return elementwise("add", 0, output.size)


def _softmax(operation: Operation, operands: list[Tensor], output: Tensor) -> Layer:
    if operands[0].shape[-1:] != (operands[0].size,):
        raise InputError("it takes a softmax at each of several positions; flatten or pool its input first")
    if not math.isfinite(beta := _options(operation, "SoftmaxOptions").Beta()):
        raise damaged("its beta is not finite")
    return replace(elementwise("softmax", 0, operands[0].size), beta=beta)


def _curve(operation: Operation, operands: list[Tensor], output: Tensor) -> Layer:
    return elementwise("tanh" if operation.name == "TANH" else "logistic", 0, operands[0].size)


def _clamp(operation: Operation, operands: list[Tensor], output: Tensor) -> Layer:
    if operation.name != "RELU" and operands[0].quantisation != output.quantisation:
        cause = "it changes the scale, which TensorFlow Lite Micro does only in a RELU"
        raise InputError(f"{cause}; put it straight after a dense layer or a convolution")
    low, high = _CLAMPS[operation.name]
    return replace(elementwise("clamp", 0, operands[0].size), low=low, high=high)


def _options(operation: Operation, kind: str) -> Any:
    if type(operation.options).__name__ != kind:
        raise damaged("its options are missing")
    return operation.options


def _image(tensor: Tensor) -> Shape:
    if len(tensor.shape) != 4 or tensor.shape[0] != 1:
        raise InputError(f"it has the shape {tensor.shape}, which is not one image; export it with a batch size of 1")
    return Shape(*tensor.shape[1:])


def _sliding(operator: Operator, given: Shape, shape: Shape, window: Window, options: Any) -> Layer:
    """A layer with this window, and with the strides and the padding of `options`."""
    window = window._replace(stride_y=options.StrideH(), stride_x=options.StrideW())
    if min(window[:6]) < 1 or options.Padding() not in (_SAME, _VALID):
        raise damaged("its window or its padding is not valid")
    before = []
    for axis in (0, 1):
        along = given[axis], *window[axis:6:2]
        padding = same_padding(*along) if options.Padding() == _SAME else 0
        if output_length(*along, padding) != shape[axis]:  # type: ignore[call-arg]
            raise damaged("its output has another shape than its input and options give")
        before.append(padding // 2)
    window = window._replace(pad_top=before[0], pad_left=before[1])
    return Layer(operator=operator, sources=(), input_shape=given, shape=shape, window=window)


def _with_weights(layer: Layer, operands: list[Tensor]) -> Layer:
    given, stored, *biases = operands
    channel_axis = 3 if layer.operator == "depthwise" else 0
    weights = np.moveaxis(stored.values(given.type), channel_axis, 0)
    is_quantised = given.quantisation is not None
    if is_quantised and np.any(stored.zero_points):
        raise InputError(f"its weights have a zero point other than 0; {QUANTISE_FULLY}")
    if is_quantised and len(stored.scales) > 1 and stored.scaled_axis != channel_axis:
        raise damaged("its weights' scales do not run along its output channels")
    return replace(
        layer,
        weights=np.ascontiguousarray(weights.reshape(len(weights), -1)),
        biases=biases[0].values("int32" if is_quantised else "float32").ravel() if biases else np.zeros(len(weights)),
        weight_scales=stored.scales.astype(np.float64) if is_quantised else None,
    )


_LAYERS = {
    "FULLY_CONNECTED": _dense,
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _convolution,
    "AVERAGE_POOL_2D": _pool,
    "MAX_POOL_2D": _pool,
    "MEAN": _mean,
    "ADD": _add,
    "SOFTMAX": _softmax,
    "LOGISTIC": _curve,
    "TANH": _curve,
} | dict.fromkeys(_CLAMPS, _clamp)
