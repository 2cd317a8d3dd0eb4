"""Opening an ONNX file as plain nodes and arrays. It knows no operator but Constant, and opens no other file."""

import math
import re
from dataclasses import dataclass
from mmap import mmap
from typing import Any

import numpy as np

from noisyvote.datasets.tables.files import import_extra
from noisyvote.models.files import damaged
from noisyvote_hw.errors import InputError

MAX_NODES = 4096
OLDEST_OPSET = 7  # earlier ones broadcast by other rules

_TYPES = "FLOAT DOUBLE INT8 UINT8 INT32 INT64 BOOL STRING"
_STANDARD = ("", "ai.onnx")
# Protobuf writes a node's operator as the tag 0x22, the length of its name, and the name.
_TREE_OPERATOR = re.compile(rb"\x22(\x0cTreeEnsemble|\x15TreeEnsembleRegressor|\x16TreeEnsembleClassifier)")


@dataclass(frozen=True, eq=False)
class Node:
    operator: str  # with its domain unless that is the standard one, as in "ai.onnx.ml.Scaler"
    inputs: tuple[str, ...]  # "" for one that is left out
    outputs: tuple[str, ...]
    attributes: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    type: str  # such as "float" or "int8"
    shape: tuple[int, ...]  # with 0 for an axis whose length is not fixed


@dataclass(frozen=True, eq=False)
class OnnxFile:
    """A model. It has only the nodes that lead to an output, in the order in which they run."""

    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    constants: dict[str, np.ndarray]
    nodes: tuple[Node, ...]
    opset: int
    producer: str
    metadata: dict[str, str]


def open_onnx(content: bytes) -> OnnxFile:
    onnx = import_extra("onnx")
    model = onnx.ModelProto.FromString(content)
    graph = model.graph
    if not graph.node or not graph.output:
        raise InputError("it holds no ONNX graph; export the model again")
    if len(graph.node) > MAX_NODES:
        raise InputError(f"it has {len(graph.node):,} nodes, past the limit of {MAX_NODES:,}; use a smaller model")
    if graph.sparse_initializer:
        raise InputError("it has sparse tensors; export it with dense ones")
    opset = max((own.version for own in model.opset_import if own.domain in _STANDARD), default=OLDEST_OPSET)
    if opset < OLDEST_OPSET:
        raise InputError(f"it is in opset {opset}; export it in opset {OLDEST_OPSET} or later")
    stored = {tensor.name: tensor for tensor in graph.initializer}
    inputs = tuple(_input(own) for own in graph.input if own.name not in stored)
    outputs = tuple(own.name for own in graph.output)
    needed, nodes, constants = set(outputs), [], {}
    for node in reversed(graph.node):
        if needed.isdisjoint(node.output):
            continue
        needed.update(filter(None, node.input))
        operator = node.op_type if node.domain in _STANDARD else f"{node.domain}.{node.op_type}"
        attributes = {own.name: _attribute(onnx.helper.get_attribute_value(own)) for own in node.attribute}
        if operator == "Constant":
            (constants[node.output[0]],) = map(np.asarray, attributes.values())
        else:
            nodes.append(Node(operator, tuple(node.input), tuple(node.output), attributes))
    constants |= {name: _array(tensor) for name, tensor in stored.items() if name in needed}
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return OnnxFile(inputs, outputs, constants, tuple(nodes[::-1]), opset, model.producer_name, metadata)


def holds_trees(content: bytes | mmap) -> bool:
    """Whether this is an ONNX file with an ensemble of trees. It is searched, and not parsed."""
    return _TREE_OPERATOR.search(content) is not None


def type_name(code: int) -> str:
    """The name of one of ONNX's types of element, in lower case."""
    return str(import_extra("onnx").TensorProto.DataType.Name(code)).lower()


def _input(declared: Any) -> Input:
    tensor = declared.type.tensor_type
    return Input(declared.name, type_name(tensor.elem_type), tuple(axis.dim_value for axis in tensor.shape.dim))


def _attribute(value: Any) -> Any:
    if isinstance(value, list):
        if value and isinstance(value[0], int | float):  # trees keep millions of numbers in such lists
            return value
        return [_attribute(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return _array(value) if type(value).__name__ == "TensorProto" else value


def _array(tensor: Any) -> np.ndarray:
    if tensor.data_location or tensor.external_data:
        remedy = "save it as one file, with `onnx.save(onnx.load(path), path)` or PyTorch's `external_data=False`"
        raise InputError(f"it keeps its weights in another file, which is not opened; {remedy}")
    if (kind := type_name(tensor.data_type)).upper() not in _TYPES.split():
        raise InputError(f"it has {kind} constants; export it in float32, or quantise it to int8")
    if min(tensor.dims, default=0) < 0 or math.prod(tensor.dims) > tensor.ByteSize():
        raise damaged("a constant does not fit its shape")
    if kind == "string":  # as objects, since an array of text gives every item the room of the longest
        return np.array(_attribute(list(tensor.string_data)), object).reshape(tuple(tensor.dims))
    return np.asarray(import_extra("onnx").numpy_helper.to_array(tensor))
