"""A network as a list of layers, in floating point or quantised to int8. It needs no library but NumPy.

Tensor 0 is the input, and tensor i + 1 is the output of layer i. The last one is the network's output. A tensor is a
flat list of values in the order height, width, channel. Each layer says in what shape it sees its input, so reshaping
needs no layer.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import numpy as np
import scipy

from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.networks.geometry import Shape, Window, taps

Operator = Literal[
    "dense", "convolution", "depthwise", "add", "average_pool", "max_pool", "softmax", "clamp", "logistic", "tanh",
    "reorder",
]  # fmt: skip

MAX_LAYERS = 256
MAX_WEIGHTS = 4_000_000
MAX_VALUES = 2_000_000  # in all the tensors of one inference
MAX_PRODUCTS = 200_000_000  # in one inference

_ONE_VALUE = Window()
_RANGES = {"logistic": (0.0, 1.0), "softmax": (0.0, 1.0), "tanh": (-1.0, 1.0)}
_VALUES_AT_ONCE = 2**22


class Quantisation(NamedTuple):
    """An int8 value q stands for the number `scale` × (q - `zero_point`)."""

    scale: float
    zero_point: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer:
    """One operator, and the clamp that follows it. `clamp` alone only clamps, and moves a tensor to another scale.

    `weights` has a row for each output channel, in the order window height, window width, input channel. A dense
    layer sees its input as (1, 1, inputs). Of m × C channels of a depthwise layer, channel c reads input channel
    c // m. A pool leaves padding out of its mean.

    In a quantised network, `weights` and `biases` hold whole numbers. A weight's unit is its channel's `weight_scales`,
    and a bias's unit is that times the input's scale. A pool and `reorder` keep their input's quantisation.
    """

    operator: Operator
    sources: tuple[int, ...]  # the tensors that it reads: two for `add`, and else one
    input_shape: Shape
    shape: Shape
    window: Window = _ONE_VALUE
    weights: Floats | None = None  # (channels, taps)
    biases: Floats | None = None  # (channels,)
    order: Ints | None = None  # of `reorder`: for each output, the place of its value in the input
    beta: float = 1.0  # by which a softmax multiplies its inputs
    low: float = -math.inf
    high: float = math.inf
    weight_scales: Floats | None = None  # one for each channel, or one for them all
    output: Quantisation | None = None

    @property
    def products(self) -> int:
        """The multiplications of one inference."""
        return 0 if self.weights is None else self.shape.size * self.weights.shape[1]

    def real_outputs(self, values: Floats, *others: Floats) -> Floats:
        """The outputs of a floating-point layer, (rows, values), for the tensors of its `sources`."""
        return np.clip(self._unclamped(values, *others).reshape(len(values), -1), self.low, self.high)

    def _unclamped(self, values: Floats, *others: Floats) -> Floats:
        match self.operator:
            case "dense" | "convolution" | "depthwise":
                return self._weighted_sums(values)
            case "add":
                return values + others[0]
            case "average_pool":
                return np.nanmean(self._windows(values, np.nan), axis=2)
            case "max_pool":
                return self._windows(values, -np.inf).max(axis=2)
            case "softmax":
                return np.asarray(scipy.special.softmax(self.beta * values, axis=1))
            case "logistic":
                return np.asarray(scipy.special.expit(values))
            case "tanh":
                return np.tanh(values)
            case "reorder":
                return values[:, self.order]
            case "clamp":
                return values

    def _weighted_sums(self, values: Floats) -> Floats:
        assert self.weights is not None
        assert self.biases is not None
        if self.operator == "dense":
            return values @ self.weights.T + self.biases
        windows = self._windows(values, 0)
        if self.operator == "convolution":
            return windows.reshape(-1, self.weights.shape[1]) @ self.weights.T + self.biases
        repeated = np.repeat(windows, self.shape.channels // self.input_shape.channels, axis=3)
        return np.asarray(np.einsum("rptc,ct->rpc", repeated, self.weights) + self.biases)

    def _windows(self, values: Floats, padding: float) -> Floats:
        """The values under the window at each position, (rows, positions, window's size, input channels)."""
        by_position = values.reshape(len(values), -1, self.input_shape.channels)
        padded = np.pad(by_position, [(0, 0), (0, 1), (0, 0)], constant_values=padding)
        return padded[:, taps(self.input_shape, self.shape, self.window)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Network:
    """A trained network. It is quantised if it has an `input` quantisation, and each layer then has an `output` one.

    Raises InputError if its layers do not fit together, or if it is past a limit of size.
    """

    layers: tuple[Layer, ...]
    features: int  # the size of the input
    input: Quantisation | None = None
    source: str = "network"  # what it was read from, for messages
    names: tuple[str, ...] = ()  # of the features, if it knows them
    classes: tuple[str, ...] = ()  # of a classifier, in the order of its outputs, if it knows them
    is_regressor: bool = False  # whether it is known to be one

    def __post_init__(self) -> None:
        if not any(layer.weights is not None for layer in self.layers):
            raise InputError(f"this {self.source} has no layer with weights")
        check_size(
            layers=len(self.layers),
            weights=self.weight_count,
            values=sum(self.sizes),
            products=sum(max(layer.products, layer.shape.size * layer.window.size) for layer in self.layers),
        )
        for at, layer in enumerate(self.layers):
            if fault := self._fault_of(at, layer):
                raise InputError(f"layer {at} ({layer.operator}) of this {self.source} {fault}")

    def __repr__(self) -> str:
        kind = "int8" if self.is_quantised else "floating-point"
        return f"{self.source} of {self.weight_count:,} {kind} weights on {self.features:,} features"

    @property
    def is_quantised(self) -> bool:
        return self.input is not None

    @property
    def sizes(self) -> list[int]:
        """The number of values in each tensor."""
        return [self.features, *(layer.shape.size for layer in self.layers)]

    @property
    def outputs(self) -> int:
        return self.layers[-1].shape.size

    @property
    def weight_count(self) -> int:
        return sum(layer.weights.size for layer in self.layers if layer.weights is not None)

    def quantisation(self, tensor: int) -> Quantisation:
        found = self.layers[tensor - 1].output if tensor else self.input
        assert found is not None
        return found

    def bounds(self, tensor: int) -> tuple[float, float]:
        """Limits that a tensor's real values keep to on any row, by the activations, scalings and clamps before it."""
        low, high = -math.inf, math.inf
        if tensor == 0:
            return low, high
        layer = self.layers[tensor - 1]
        if layer.operator in _RANGES:
            low, high = _RANGES[layer.operator]
        elif layer.operator in ("clamp", "average_pool", "max_pool", "reorder"):
            low, high = self.bounds(layer.sources[0])
        elif layer.operator == "depthwise" and layer.products == 1:
            low, high = self._scaled_bounds(layer)
        clamps = [(layer.low, layer.high)]
        if layer.output is not None:
            scale, zero_point = layer.output
            clamps.append((scale * (-128 - zero_point), scale * (127 - zero_point)))
        for least, most in clamps:
            low, high = (min(max(end, least), most) for end in (low, high))
        return low, high

    def _scaled_bounds(self, layer: Layer) -> list[float]:
        """The bounds after a layer that multiplies one value by its weight, and adds its bias."""
        assert layer.weights is not None
        assert layer.biases is not None
        gain, offset = layer.weights.item(), layer.biases.item()
        if layer.weight_scales is not None:
            unit = layer.weight_scales.item()
            gain, offset = gain * unit, offset * unit * self.quantisation(layer.sources[0]).scale
        return sorted(gain * end + offset if gain else offset for end in self.bounds(layer.sources[0]))

    def tensors(self, rows: Floats) -> Iterator[list[Floats]]:
        """Every tensor of a floating-point network, each (rows, values), for a few of these rows at a time."""
        widest = max(layer.shape.positions * layer.window.size * layer.input_shape.channels for layer in self.layers)
        step = max(_VALUES_AT_ONCE // (widest + sum(self.sizes)), 1)
        for first in range(0, len(rows), step):
            found = [rows[first : first + step]]
            for layer in self.layers:
                found.append(layer.real_outputs(*(found[source] for source in layer.sources)))
            yield found

    def real_outputs(self, rows: Floats) -> Floats:
        """The outputs of a floating-point network, (rows, outputs)."""
        return np.vstack([np.empty((0, self.outputs)), *(found[-1] for found in self.tensors(rows))])

    def digest(self) -> str:
        """A SHA-256 of everything that can change a prediction."""
        digest = hashlib.sha256(repr((self.features, self.input, self.names, self.classes)).encode())
        for layer in self.layers:
            for value in (getattr(layer, field.name) for field in fields(layer)):
                digest.update(value.astype("<f8").tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
        return digest.hexdigest()

    def _fault_of(self, at: int, layer: Layer) -> str | None:
        """What is wrong with this layer, as the end of a sentence. The kernels trust a network that has no fault."""
        given, shape = layer.input_shape, layer.shape
        if len(layer.sources) != 1 + (layer.operator == "add") or not all(0 <= own <= at for own in layer.sources):
            return "reads a tensor that no earlier layer gives"
        if min(*given, *shape) < 1 or any(self.sizes[source] != given.size for source in layer.sources):
            return "has a shape that does not fit its input"
        if not layer.window.fits(given, shape):
            return "has a window that does not fit its input and output"
        if not _channels_fit(layer):
            return "has weights or channels that do not fit its input"
        numbers = [array for array in (layer.weights, layer.biases, layer.weight_scales) if array is not None]
        if not all(np.all(np.abs(array) < 1e30) for array in numbers) or not layer.low <= layer.high:
            return "holds a number that is not finite, or is too large"
        if layer.operator == "softmax" and not (shape.positions == 1 and shape.size < 512 and layer.beta > 0):
            return "must be one softmax of fewer than 512 values"
        return self._fault_of_quantisation(at, layer) if self.is_quantised else None

    def _fault_of_quantisation(self, at: int, layer: Layer) -> str | None:
        if layer.output is None:
            return "is in floating point among quantised layers; quantise all of the network, or none"
        for scale, zero_point in (self.quantisation(0), layer.output):
            if not (1e-30 < scale < 1e30 and -128 <= zero_point <= 127):
                return "has a scale or a zero point that is out of range"
        keeps_scale = layer.operator in ("average_pool", "max_pool", "reorder")
        if keeps_scale and not np.allclose(layer.output, self.quantisation(layer.sources[0]), rtol=1e-5, atol=0):
            return "must have the scale and the zero point of its input"
        if layer.weights is None or layer.biases is None:
            return None
        scales = layer.weight_scales
        if scales is None or len(scales) not in (1, layer.shape.channels) or scales.min() < 0:
            return "needs one scale for its weights, or one for each channel"
        if layer.weights.min() < -128 or layer.weights.max() > 127 or np.abs(layer.biases + 0.5).max() > 2**31:
            return "has weights beyond 8 bits, or biases beyond 32"
        return None


def _channels_fit(layer: Layer) -> bool:
    given, shape = layer.input_shape, layer.shape
    if layer.operator in ("dense", "convolution", "depthwise"):
        is_depthwise = layer.operator == "depthwise"
        if (is_depthwise and shape.channels % given.channels) or (layer.operator == "dense" and given.positions > 1):
            return False
        due = shape.channels, layer.window.size * (1 if is_depthwise else given.channels)
        return np.shape(layer.weights) == due and np.shape(layer.biases) == due[:1]  # type: ignore[arg-type]
    if layer.operator == "reorder":
        return (
            layer.order is not None and np.array_equal(np.sort(layer.order), np.arange(given.size)) and given == shape
        )
    return shape.channels == given.channels if layer.operator.endswith("pool") else shape == given


def dense(source: int, weights: Floats, biases: Floats, low: float = -math.inf) -> Layer:
    """A floating-point dense layer. `weights` is (units, inputs), and a `low` of 0 gives it a ReLU."""
    units, inputs = weights.shape
    shapes = {"input_shape": Shape(1, 1, inputs), "shape": Shape(1, 1, units)}
    return Layer(operator="dense", sources=(source,), weights=weights, biases=biases, low=low, **shapes)  # type: ignore[arg-type]


def elementwise(operator: Operator, source: int, size: int) -> Layer:
    """A floating-point layer without weights that keeps its input's size, such as a softmax."""
    return Layer(operator=operator, sources=(source,), input_shape=Shape(1, 1, size), shape=Shape(1, 1, size))


def check_size(layers: int = 0, weights: int = 0, values: int = 0, products: int = 0) -> None:
    """Refuse a network that is past a limit. A reader calls this before it makes any large array."""
    limits = (
        (layers, MAX_LAYERS, "layers"),
        (weights, MAX_WEIGHTS, "weights"),
        (values, MAX_VALUES, "values in its tensors"),
        (products, MAX_PRODUCTS, "multiplications for one inference"),
    )
    for amount, limit, what in limits:
        if amount > limit:
            raise InputError(f"it has {amount:,} {what}, past the limit of {limit:,}; use a smaller network")
