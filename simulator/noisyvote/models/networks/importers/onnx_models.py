"""Folding the nodes of an ONNX file into a network. `onnx_graph.py` says how its tensors are followed."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from noisyvote.models.files import damaged
from noisyvote.models.networks.importers.common import check_ends, refuse_unknown
from noisyvote.models.networks.importers.onnx_graph import Answer, Computed, Constant, Graph, Operand
from noisyvote.models.networks.importers.onnx_layers import LAYERS
from noisyvote.models.networks.importers.onnx_quantised import QUANTISED
from noisyvote.models.networks.importers.onnx_views import VIEWS
from noisyvote.models.networks.network import Network, check_size
from noisyvote.models.onnx_file import Input, Node, holds_trees, open_onnx
from noisyvote_hw.errors import InputError

MAX_NODE_VALUES = 30_000_000  # in the outputs of all nodes, those that give no layer too

_HANDLERS = LAYERS | VIEWS | QUANTISED


def read_onnx(content: bytes) -> Network:
    if holds_trees(content):
        raise InputError(
            "it holds trees, and `files` is for networks; give it as `file`, and deal them out with `nodes`"
        )
    file = open_onnx(content)
    check_ends(len(file.inputs))
    refuse_unknown({node.operator for node in file.nodes} - set(_HANDLERS))
    given = _input(file.inputs[0])
    graph = Graph(given.places.size, file.opset)
    readers = Counter(
        [*file.outputs, *(name for node in file.nodes if node.operator != "Shape" for name in node.inputs)]
    )
    known: dict[str, Operand] = {name: Constant(values) for name, values in file.constants.items()}
    known[file.inputs[0].name] = given
    values = 0
    for node in file.nodes:
        if any(readers[name] for name in node.outputs[1:] if name):
            raise InputError(f"the second output of a {node.operator} is used; export a model that uses only the first")
        result = _follow(graph, node, known)
        if isinstance(result, Computed) and readers[node.outputs[0]] > 1:
            result = replace(result, is_private=False)
        known[node.outputs[0]] = result
        if not isinstance(result, Answer):
            values += result.values.size if isinstance(result, Constant) else result.places.size
        if values > MAX_NODE_VALUES:
            raise InputError(
                f"its nodes give more than {MAX_NODE_VALUES:,} values, which is the limit; use a smaller network"
            )
    return graph.network(*_scores_and_classes([known.get(name) for name in file.outputs]))


def _input(given: Input) -> Computed:
    """A batch of one row."""
    lengths = given.shape
    if not lengths or min(lengths[1:], default=1) < 1:
        raise InputError("its input has no fixed shape; export it with every axis fixed but that of the batch")
    if len(lengths) > 1 and lengths[0] > 1:
        raise InputError(f"it takes {lengths[0]:,} rows at once; export it with a batch size of 1, or a free one")
    is_integer = given.type in ("int8", "uint8")
    if not is_integer and given.type not in ("float", "double"):
        raise InputError(f"its input is of type {given.type}; export it with a float32 input")
    shape = max(lengths[0], 1), *lengths[1:]
    features = math.prod(shape)
    check_size(values=features)
    return Computed(0, np.arange(features).reshape(shape), integer_type=given.type if is_integer else None)


def _follow(graph: Graph, node: Node, known: dict[str, Operand]) -> Operand:
    try:
        if any(name not in known for name in node.inputs if name) or node.outputs[0] in known:
            raise damaged("no earlier node gives its input, or one gives its output")
        operands = (known[name] if name else None for name in node.inputs)
        return _HANDLERS[node.operator](graph, node.attributes, *operands)
    except InputError as error:
        cause = error
    except (ValueError, TypeError, LookupError, AttributeError):
        cause = damaged("its operands or attributes do not fit it")
    raise InputError(f"the {node.operator} that gives {node.outputs[0][:60]!r}: {cause}")


def _scores_and_classes(outputs: list[Operand | None]) -> tuple[Computed, tuple[str, ...]]:
    """The one tensor that all of the file's outputs come from, and the names of its classes if they give any."""
    answers = [Answer(own) if isinstance(own, Computed) else own for own in outputs]
    found = [own for own in answers if isinstance(own, Answer)]
    if len(found) < len(outputs):
        raise damaged("an output does not depend on the input")
    scores, classes = found[0].scores, {own.classes for own in found if own.classes}
    are_alike = all(
        own.scores.tensor == scores.tensor
        and own.scores.pending is scores.pending
        and np.array_equal(own.scores.places.ravel(), scores.places.ravel())
        for own in found
    )
    if not are_alike or len(classes) > 1:
        raise InputError(f"it has {len(outputs)} outputs that differ; export a model with one output")
    return scores, next(iter(classes), ())
