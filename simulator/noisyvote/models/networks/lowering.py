"""From a quantised network to its program, with the integers that TensorFlow Lite Micro would work out."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyvote.models.networks.network import Layer, Network, Quantisation
from noisyvote_hw.base import Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.networks.arithmetic import ADD_HEADROOM, exponentials, fixed_scale, scaled, sigmoid_table
from noisyvote_hw.programs.networks.graph import Graph, Operator, Readout, Step
from noisyvote_hw.programs.networks.parameters import Packing
from noisyvote_hw.programs.networks.program import NetworkProgram

FIXED_OUTPUTS = {  # the quantisations that these operators always have
    "softmax": Quantisation(1 / 256, -128),
    "logistic": Quantisation(1 / 256, -128),
    "tanh": Quantisation(1 / 128, 0),
}

_OPERATORS = {
    "dense": Operator.CONVOLUTION,
    "convolution": Operator.CONVOLUTION,
    "depthwise": Operator.DEPTHWISE,
    "add": Operator.ADD,
    "average_pool": Operator.AVERAGE_POOL,
    "max_pool": Operator.MAX_POOL,
    "softmax": Operator.SOFTMAX,
    "reorder": Operator.REORDER,
}
_GAIN_BITS, _FEWEST_GAIN_BITS = 15, 7
_SUM_BITS = 30
_LARGEST_SHIFT = 30


class Words(NamedTuple):
    """How a network's real outputs become the words that its node sends: `factor` × output + `offset`."""

    factor: float = 1
    offset: float = 0
    is_difference: bool = False  # whether the one word takes the second of two outputs less the first


class Feed(NamedTuple):
    """How the coded inputs fill a network's input tensor."""

    inputs: int  # how many the coder gives
    columns: Ints  # which of them the network reads
    table: Ints  # the int8 value of each code


def lowered(network: Network, feed: Feed, words: Words, weight_bits: int, bias_bits: int | None) -> NetworkProgram:
    """The program of a quantised network. With no `bias_bits`, each layer takes the fewest that hold its biases."""
    steps = tuple(_step(network, at, bias_bits) for at in range(len(network.layers)))
    readout, unit = _readout(network.quantisation(len(steps)).scale, words)
    graph = Graph(
        columns=feed.columns,
        input_table=feed.table,
        input_zero_point=network.quantisation(0).zero_point,
        steps=steps,
        readout=readout,
        weight_bits=weight_bits,
    )
    weighted = [layer for layer in network.layers if layer.weights is not None]
    numbers = [
        np.ravel(getattr(layer, field)).astype(np.int64) for field in ("weights", "biases") for layer in weighted
    ]
    numbers += [_scales(layer, network.quantisation(layer.sources[0])) for layer in weighted]
    code_bits = (len(feed.table) - 1).bit_length()
    return NetworkProgram(Packing(graph).words(numbers), code_bits, feed.inputs, unit, graph)


def _step(network: Network, at: int, bias_bits: int | None) -> Step:
    layer, output = network.layers[at], network.quantisation(at + 1)
    if not np.allclose(output, due := FIXED_OUTPUTS.get(layer.operator, output), rtol=1e-3, atol=0):
        cause = f"its {layer.operator} has the scale {output.scale:g} and the zero point {output.zero_point}"
        raise InputError(f"{cause}, where int8 kernels give {due.scale:g} and {due.zero_point}; quantise it to those")
    step = Step(
        operator=_OPERATORS.get(layer.operator, Operator.LOOK_UP),
        sources=layer.sources,
        input_shape=layer.input_shape,
        shape=layer.shape,
        window=layer.window,
        zero_point=output.zero_point,
        low=_level(layer.low, output),
        high=_level(layer.high, output),
    )
    if layer.biases is None or layer.weight_scales is None:
        return replace(step, constants=_constants(layer, step, list(map(network.quantisation, layer.sources))))
    needed = max(int(max(layer.biases.max(), -1 - layer.biases.min())).bit_length() + 1, 2)
    if bias_bits and bias_bits < needed:
        remedy = f"give at least {needed}, or leave this key out"
        raise InputError(f"{bias_bits} bits cannot hold the biases of a {layer.operator} layer; {remedy}", "bias_bits")
    return replace(step, bias_bits=bias_bits or needed, scales=len(layer.weight_scales))


def _level(value: float, quantisation: Quantisation) -> int:
    """The int8 that is nearest to a clamp's end, with the division in float32 and halves away from zero."""
    with np.errstate(over="ignore"):
        steps = float(np.clip(np.float32(value) / np.float32(quantisation.scale), -256, 256))
    return min(max(int(math.copysign(abs(steps) + 0.5, steps)) + quantisation.zero_point, -128), 127)


def _constants(layer: Layer, step: Step, given: list[Quantisation]) -> Ints:
    assert layer.output is not None
    scale, zero_point = given[0]
    match layer.operator:
        case "add":
            common = 2 * max(own.scale for own in given)
            reals = *(own.scale / common for own in given), common / (2**ADD_HEADROOM * layer.output.scale)
            return np.ravel(list(map(_checked_scale, reals)))
        case "softmax":
            return exponentials(layer.beta * scale)
        case "logistic" | "tanh":
            return np.clip(sigmoid_table(scale, zero_point, layer.operator == "tanh"), step.low, step.high)
        case "clamp":
            factor = _checked_scale(float(np.float32(scale) / np.float32(layer.output.scale)))
            moved = [scaled(level - zero_point, *factor) + step.zero_point for level in range(-128, 128)]
            return np.clip(moved, step.low, step.high)
    return np.zeros(0, np.int64) if layer.order is None else layer.order


def _scales(layer: Layer, given: Quantisation) -> Ints:
    """Each multiplier and its shift. A dense layer with one scale forms its product with the input's in float32."""
    assert layer.weight_scales is not None
    assert layer.output is not None
    products = given.scale * layer.weight_scales.astype(float)
    if layer.operator == "dense" and len(products) == 1:
        products = products.astype(np.float32).astype(float)
    return np.ravel([_checked_scale(product / layer.output.scale) for product in products.tolist()])


def _checked_scale(real: float) -> tuple[int, int]:
    if not real < 2**_LARGEST_SHIFT:
        raise InputError("a layer's output has a scale a billion times finer than its input's; quantise it again")
    return fixed_scale(real)


def _readout(scale: float, words: Words) -> tuple[Readout, float]:
    """The readout for outputs of this scale, and the unit of its sums: the coarsest power of two that serves."""
    per_level = words.factor * scale
    finest = max(abs(per_level) / 2**_GAIN_BITS, (abs(words.offset) + 256 * abs(per_level)) / 2**_SUM_BITS)
    unit = 2.0 ** math.ceil(math.log2(finest))
    gain, offset = round(per_level / unit), round(words.offset / unit)
    if abs(gain).bit_length() < _FEWEST_GAIN_BITS:
        cause = f"the network's outputs vary by only {256 * abs(per_level):.3g} about {words.offset:.9g}"
        raise InputError(f"{cause}, which a word of 32 bits cannot resolve; take that number off the target")
    common = (gain | offset) & -(gain | offset)
    return Readout(gain // common, offset // common, words.is_difference), unit * common
