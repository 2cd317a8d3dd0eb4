"""The network that grows as an ONNX file's nodes are followed, and what each of the file's tensors stands for."""

from dataclasses import dataclass, replace

import numpy as np

from noisyvote.models.networks.importers.common import FIXED_OUTPUTS
from noisyvote.models.networks.network import Layer, Network, Quantisation, check_size, elementwise
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.networks.geometry import Shape

QUANTISE_FULLY = "quantise every layer statically to int8, or export the floating-point model"

_TAKE_A_CLAMP = ("dense", "convolution", "depthwise", "add", "average_pool", "max_pool", "clamp")


@dataclass(frozen=True, eq=False)
class Constant:
    values: np.ndarray
    scales: Floats | None = None  # in the shape of `values`, if those were dequantised


@dataclass(frozen=True, eq=False)
class Computed:
    """A tensor of the file that depends on the input: a tensor of the network, seen in another shape and order.

    A multiplication and an addition may be pending, until a layer takes them into its weights.
    """

    tensor: int
    places: Ints  # in the file's shape: where each value lies in the network's tensor
    pending: tuple[Floats, Floats] | None = None  # a gain and an offset for each place
    is_private: bool = True  # no other node reads the network's tensor, so its layer may still be changed
    is_rounded: bool = False  # it has been quantised
    integer_type: str | None = None  # "int8" or "uint8", until it is dequantised


@dataclass(frozen=True, eq=False)
class Answer:
    """What a classifier's last nodes make of its scores: their label, or a table of the classes' probabilities."""

    scores: Computed
    classes: tuple[str, ...] = ()
    is_label: bool = False


Operand = Constant | Computed | Answer


class Graph:
    """The layers so far. They keep real weights until `network` turns those of a quantised model into whole numbers."""

    def __init__(self, features: int, opset: int) -> None:
        self.opset = opset
        self._features = features
        self._layers: list[Layer] = []
        self._input: Quantisation | None = None
        self._reads_unrounded = False

    def add(self, layer: Layer, places: Ints, *sources: Computed) -> Computed:
        """Append a layer that reads these tensors, of which nothing may be pending."""
        first = sources[0]
        only_picks = layer.operator in ("max_pool", "reorder")
        if not only_picks and any(source.integer_type for source in sources):
            raise InputError("it computes on quantised integers; export the model in the QDQ format")
        self._reads_unrounded |= not all(source.is_rounded for source in sources)
        output = self.quantisation(first) if only_picks else None
        self._layers.append(replace(layer, sources=tuple(source.tensor for source in sources), output=output))
        weights = sum(own.weights.size for own in self._layers if own.weights is not None)
        check_size(layers=len(self._layers), weights=weights, values=sum(own.shape.size for own in self._layers))
        return Computed(len(self._layers), places, is_rounded=output is not None, integer_type=first.integer_type)

    def quantisation(self, value: Computed) -> Quantisation | None:
        if not value.is_rounded or value.pending:
            return None
        return self._layers[value.tensor - 1].output if value.tensor else self._input

    def arranged(self, value: Computed, wanted: Ints, channels: int = 1) -> Computed:
        """The same values in a tensor of the network that has them at the places `wanted`, with nothing pending."""
        if not np.array_equal(value.places.ravel(), wanted.ravel()):
            order = np.empty(wanted.size, np.int64)
            order[wanted.ravel()] = value.places.ravel()
            moved = self.add(replace(elementwise("reorder", 0, order.size), order=order), wanted, value)
            value = replace(moved, pending=value.pending and (value.pending[0][order], value.pending[1][order]))
        return self.settled(value, channels)

    def settled(self, value: Computed, channels: int = 1) -> Computed:
        """The same values with nothing pending. What is pending becomes a depthwise layer of size 1."""
        if value.pending is None:
            return value
        own_channels = self._layers[value.tensor - 1].shape.channels if value.tensor else 1
        found = (_by_channel(value.pending, count) for count in (1, channels, own_channels))
        gain, offset = next(filter(None, found), value.pending)
        shape = Shape(1, value.places.size // len(gain), len(gain))
        layer = Layer(
            operator="depthwise", sources=(), input_shape=shape, shape=shape, weights=gain[:, None], biases=offset
        )
        return self.add(replace(layer, weight_scales=np.where(gain, np.abs(gain), 1) / 127), value.places, value)

    def scaled(self, value: Computed, gain: Floats | float, offset: Floats | float) -> Computed:
        """gain × value + offset, for constants that broadcast to it. It is folded into the last layer if it can be."""
        if value.integer_type:
            raise InputError("it computes on quantised integers; export the model in the QDQ format")
        shape = np.broadcast_shapes(value.places.shape, np.shape(gain), np.shape(offset))
        if np.prod(shape) != value.places.size:
            raise InputError("it broadcasts a tensor over a larger constant; use a dense layer in its place")
        places = value.places.reshape(shape)
        gains, offsets = np.empty(places.size), np.empty(places.size)
        gains[places], offsets[places] = gain, offset
        if value.pending:
            gains, offsets = gains * value.pending[0], gains * value.pending[1] + offsets
        layer = self._open_layer(replace(value, pending=None))
        by_channel = layer and _by_channel((gains, offsets), layer.shape.channels)
        if not layer or not by_channel or layer.weights is None or np.isfinite([layer.low, layer.high]).any():
            return replace(value, places=places, pending=(gains, offsets))
        gains, offsets = by_channel
        scales = None if layer.weight_scales is None else layer.weight_scales * np.where(gains, np.abs(gains), 1)
        weights, biases = layer.weights * gains[:, None], layer.biases * gains + offsets  # type: ignore[operator]
        self._layers[value.tensor - 1] = replace(layer, weights=weights, biases=biases, weight_scales=scales)
        return replace(value, places=places, pending=None)

    def clamped(self, value: Computed, low: float, high: float) -> Computed:
        value = self.settled(value)
        layer = self._open_layer(value)
        if layer is None or layer.operator not in _TAKE_A_CLAMP:
            value = self.add(elementwise("clamp", 0, value.places.size), value.places, value)
            layer = self._layers[-1]
        low, high = (min(max(end, low), high) for end in (layer.low, layer.high))
        self._layers[value.tensor - 1] = replace(layer, low=low, high=high)
        return value

    def rounded(self, value: Computed, wanted: Quantisation) -> Computed:
        """The values on this grid. A layer whose kernel cannot give that grid is followed by a `clamp` that does."""
        value = self.settled(value)
        if not value.is_rounded:
            self._set_quantisation(value.tensor, wanted)
            value = replace(value, is_rounded=True)
        if self.quantisation(value) == wanted:
            return value
        return self.rounded(self.add(elementwise("clamp", 0, value.places.size), value.places, value), wanted)

    def network(self, output: Computed, classes: tuple[str, ...]) -> Network:
        output = self.settled(output)
        if self._input and output.tensor and (fixed := FIXED_OUTPUTS.get(self._layers[output.tensor - 1].operator)):
            output = self.rounded(output, fixed)  # such a last layer is often left in floating point
        layers = self._layers[: self.arranged(output, np.arange(output.places.size)).tensor]
        if self._input is None and not any(layer.output for layer in layers):
            layers = [replace(layer, weight_scales=None) for layer in layers]
        elif self._input is None or self._reads_unrounded or not all(layer.output for layer in layers):
            raise InputError(f"it mixes int8 and floating-point layers; {QUANTISE_FULLY}")
        else:
            grids = [self._input, *(layer.output for layer in layers if layer.output)]
            layers = [_in_whole_numbers(layer, grids[layer.sources[0]].scale) for layer in layers]
        return Network(
            layers=tuple(layers), features=self._features, input=self._input, source="ONNX model", classes=classes
        )

    def _open_layer(self, value: Computed) -> Layer | None:
        """The layer that gives this tensor, if a further step may be merged into it."""
        is_open = value.tensor and value.is_private and not value.is_rounded and not value.pending
        return self._layers[value.tensor - 1] if is_open else None

    def _set_quantisation(self, tensor: int, wanted: Quantisation) -> None:
        if tensor == 0:
            earlier, self._input = self._input, wanted
        else:
            layer = self._layers[tensor - 1]
            if layer.operator == "average_pool":
                source = layer.sources[0]
                wanted = (self._layers[source - 1].output if source else self._input) or wanted
            earlier, wanted = layer.output, FIXED_OUTPUTS.get(layer.operator, wanted)
            self._layers[tensor - 1] = replace(layer, output=wanted)
        if earlier not in (None, wanted):
            raise InputError("its input is quantised with two different scales; give each tensor one scale")


def _by_channel(arrays: tuple[Floats, Floats], channels: int) -> tuple[Floats, Floats] | None:
    """A gain and an offset for each channel, or None if they differ from position to position."""
    both = np.reshape(arrays, (2, -1, channels))
    return (both[0, 0], both[1, 0]) if np.all(both == both[:, :1]) else None


def _in_whole_numbers(layer: Layer, input_scale: float) -> Layer:
    if layer.weights is None or layer.biases is None:
        return layer
    if (scales := layer.weight_scales) is None:
        raise InputError(f"it has floating-point weights between int8 tensors; {QUANTISE_FULLY}")
    weights, biases = np.rint(layer.weights / scales[:, None]), np.rint(layer.biases / (scales * input_scale))
    if weights.min() < -128 or weights.max() > 127:
        raise InputError(
            "its weights need more than 8 bits without their zero point; quantise them symmetrically, to int8"
        )
    return replace(layer, weights=weights, biases=biases, weight_scales=scales[:1] if np.ptp(scales) == 0 else scales)


def computed(operand: Operand | None) -> Computed:
    if not isinstance(operand, Computed):
        raise InputError("it is supported only on the output of a layer; simplify the model, and fold its constants")
    return operand


def constant(operand: Operand | None) -> Constant:
    if not isinstance(operand, Constant):
        raise InputError("it is supported only with constant weights and settings; export a model that has them so")
    return operand


def numbers(operand: Operand | None) -> Floats:
    return np.asarray(constant(operand).values, np.float64)
