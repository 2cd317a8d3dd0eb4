"""The operators of quantised ONNX models. Each QLinear one is read as: dequantise, compute, quantise."""

from dataclasses import replace
from functools import partial

import numpy as np

from noisyvote.models.files import damaged
from noisyvote.models.networks.importers.onnx_graph import (
    QUANTISE_FULLY,
    Constant,
    Graph,
    Operand,
    computed,
    constant,
    numbers,
)
from noisyvote.models.networks.importers.onnx_layers import Attributes, Handler, add, convolution, matmul
from noisyvote.models.networks.network import Quantisation
from noisyvote.models.onnx_file import type_name
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError


def _quantise(
    graph: Graph, attributes: Attributes, given: Operand, scale: Operand, zero: Operand | None = None
) -> Operand:
    if zero is None:
        kind = type_name(attributes["output_dtype"]) if attributes.get("output_dtype") else "uint8"
    else:
        kind = constant(zero).values.dtype.name
    if kind not in ("int8", "uint8"):
        raise InputError(f"it quantises to {kind}; {QUANTISE_FULLY}")
    if isinstance(given, Constant):
        scales, zeros = _spread(attributes, given, scale, zero)
        steps = np.rint(given.values.astype(np.float32) / scales.astype(np.float32)) + zeros
        return Constant(np.clip(steps, np.iinfo(kind).min, np.iinfo(kind).max).astype(kind))
    return replace(graph.rounded(computed(given), _grid(scale, zero, kind)), integer_type=kind)


def _dequantise(
    graph: Graph, attributes: Attributes, given: Operand, scale: Operand, zero: Operand | None = None
) -> Operand:
    if isinstance(given, Constant):
        scales, zeros = _spread(attributes, given, scale, zero)
        return Constant((numbers(given) - zeros) * scales, scales)
    value = computed(given)
    if not value.integer_type:
        raise damaged("its input is not quantised")
    grid = _grid(scale, zero, value.integer_type)
    if graph.quantisation(value) not in (None, grid):  # an input of integers has none yet
        raise InputError("it uses another scale than its input was quantised with; give each tensor one scale")
    return replace(graph.rounded(value, grid), integer_type=None)


def _grid(scale: Operand, zero: Operand | None, kind: str) -> Quantisation:
    """The quantisation of a computed tensor, moved to int8."""
    if numbers(scale).size != 1:
        raise InputError("it has a scale for each channel of a layer's output; quantise activations by tensor")
    if not numbers(scale).item() > 0:
        raise damaged("its scale is not positive")
    zero_point = 0 if zero is None else int(numbers(zero).item())
    return Quantisation(numbers(scale).item(), zero_point - 128 * (kind == "uint8"))


def _spread(attributes: Attributes, given: Constant, scale: Operand, zero: Operand | None) -> tuple[Floats, Floats]:
    """The scale and the zero point of each value of a constant."""
    if attributes.get("block_size"):
        raise InputError("it is quantised in blocks; quantise by tensor or by output channel")

    def spread(values: Floats) -> Floats:
        shape = [1] * given.values.ndim
        if values.size > 1:
            shape[attributes.get("axis", 1)] = values.size
        return np.broadcast_to(values.reshape(shape), given.values.shape)

    return spread(numbers(scale)), spread(np.zeros(1) if zero is None else numbers(zero))


def _on_two(compute: Handler, axis: int, graph: Graph, attributes: Attributes, *operands: Operand) -> Operand:
    """The operands are two tensors, each with its scale and zero point, then the output's, and then any biases."""
    first, second = (_dequantise(graph, {"axis": axis}, *operands[at : at + 3]) for at in (0, 3))
    biases = [Constant(numbers(own) * numbers(operands[1]) * numbers(operands[4])) for own in operands[8:] if own]
    kind = computed(operands[3] if isinstance(first, Constant) else operands[0]).integer_type
    zero = operands[7] if len(operands) > 7 and operands[7] else Constant(np.zeros((), kind))
    return _quantise(graph, {}, compute(graph, attributes, first, second, *biases), operands[6], zero)


QUANTISED: dict[str, Handler] = {
    "QuantizeLinear": _quantise,
    "DequantizeLinear": _dequantise,
    "QLinearConv": partial(_on_two, convolution, 0),
    "QLinearMatMul": partial(_on_two, matmul, -1),
    "com.microsoft.QLinearAdd": partial(_on_two, add, 0),
}
