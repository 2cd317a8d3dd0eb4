"""The ONNX operators that give no layer: changes of shape, arithmetic on shapes, and the last nodes of a classifier."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from noisyvote.models.files import damaged
from noisyvote.models.networks.importers.onnx_graph import (
    Answer,
    Computed,
    Constant,
    Graph,
    Operand,
    computed,
    constant,
)
from noisyvote.models.networks.importers.onnx_layers import Attributes, Handler
from noisyvote.models.onnx_file import type_name
from noisyvote_hw.errors import InputError

_LONGEST_SHAPE = 32
_CASTS = {"float": np.float32, "double": np.float64, "int32": np.int32, "int64": np.int64}


def _viewed(operand: Operand, view: Callable[[np.ndarray], np.ndarray]) -> Operand:
    if isinstance(operand, Constant):
        return Constant(view(operand.values), None if operand.scales is None else view(operand.scales))
    if isinstance(operand, Computed):
        return replace(operand, places=view(operand.places))
    if not operand.is_label:
        raise InputError("it rearranges the classes' probabilities; end the model with them")
    return operand


def _whole_numbers(operand: Operand | None) -> np.ndarray:
    """A shape, or a part of one."""
    if not isinstance(operand, Constant) or operand.values.dtype.kind != "i" or operand.values.size > _LONGEST_SHAPE:
        raise InputError("it is supported only for working out a fixed shape; slice or join the data beforehand")
    return operand.values


def _axes(attributes: Attributes, listed: Operand | None) -> tuple[int, ...]:
    """Axes are an attribute in earlier opsets, and an operand in later ones."""
    return tuple(attributes.get("axes", ()) if listed is None else _whole_numbers(listed).ravel().tolist())


def _reshape(_: Graph, attributes: Attributes, given: Operand, shape: Operand) -> Operand:
    lengths = _whole_numbers(shape).tolist()
    return _viewed(given, lambda array: array.reshape([own or array.shape[at] for at, own in enumerate(lengths)]))


def _flatten(_: Graph, attributes: Attributes, given: Operand) -> Operand:
    return _viewed(given, lambda array: array.reshape(math.prod(array.shape[: attributes.get("axis", 1)]), -1))


def _squeeze(_: Graph, attributes: Attributes, given: Operand, listed: Operand | None = None) -> Operand:
    return _viewed(given, lambda array: array.squeeze(_axes(attributes, listed) or None))


def _unsqueeze(_: Graph, attributes: Attributes, given: Operand, listed: Operand | None = None) -> Operand:
    return _viewed(given, lambda array: np.expand_dims(array, _axes(attributes, listed)))


def _transpose(_: Graph, attributes: Attributes, given: Operand) -> Operand:
    return _viewed(given, lambda array: array.transpose(attributes.get("perm")))


def _identity(_: Graph, attributes: Attributes, given: Operand) -> Operand:
    return given


def _dropout(
    _: Graph, attributes: Attributes, given: Operand, ratio: Operand | None = None, trains: Operand | None = None
) -> Operand:
    if trains is not None and constant(trains).values.any():
        raise InputError("it is in training mode; export the model in evaluation mode")
    return given


def _cast(_: Graph, attributes: Attributes, given: Operand) -> Operand:
    kind = type_name(attributes["to"])
    is_real = kind in ("float", "double")
    if isinstance(given, Constant) and kind in _CASTS:
        return Constant(given.values.astype(_CASTS[kind]), given.scales if is_real else None)
    if isinstance(given, Answer) and (given.is_label or is_real):
        return given
    if isinstance(given, Computed) and is_real and not given.integer_type:
        return given
    raise InputError(f"it converts values to {kind}; export a model that computes in float32 throughout")


def _shape(_: Graph, attributes: Attributes, given: Operand) -> Constant:
    shape = given.values.shape if isinstance(given, Constant) else computed(given).places.shape
    return Constant(np.array(shape[attributes.get("start") : attributes.get("end")], np.int64))


def _gather(_: Graph, attributes: Attributes, given: Operand, indices: Operand) -> Constant:
    return Constant(np.asarray(_whole_numbers(given).take(_whole_numbers(indices), attributes.get("axis", 0))))


def _slice(_: Graph, attributes: Attributes, given: Operand, *settings: Operand | None) -> Constant:
    (length,) = _whole_numbers(given).shape
    named = zip(("starts", "ends", "axes", "steps"), settings, strict=False)
    found = attributes | {name: _whole_numbers(own).tolist() for name, own in named if own is not None}
    (start,), (end,), (step,) = found["starts"], found["ends"], found.get("steps", [1])
    return Constant(_whole_numbers(given)[start : min(end, length) : step])


def _concat(_: Graph, attributes: Attributes, *parts: Operand) -> Operand:
    """Join the parts of a shape, or a binary classifier's 1 - p and p."""
    match parts:
        case Computed(pending=(gain, offset)) as rest, Computed(pending=None) as share if (
            rest.tensor == share.tensor
            and (gain.tolist(), offset.tolist()) == ([-1], [1])
            and attributes["axis"] in (1, -1)
        ):
            return Answer(share)
        case Computed(), Computed():
            cause = "it joins two layers' outputs, as is supported only for a floating-point classifier's 1 - p and p"
            raise InputError(f"{cause}; export a model without such a join, or the floating-point one")
    return Constant(np.concatenate([_whole_numbers(part) for part in parts], attributes["axis"]))


def _argmax(_: Graph, attributes: Attributes, given: Operand) -> Answer:
    axis = attributes.get("axis", 0)
    if isinstance(given, Answer) and not given.is_label and axis in (1, -1):
        return replace(given, is_label=True)
    scores = computed(given)
    if not 1 < scores.places.size == scores.places.shape[axis]:
        raise InputError("it does not choose among all the classes of one row; end the model with the classes' scores")
    return Answer(scores, is_label=True)


def _with_classes(answer: Answer, labels: list[object]) -> Answer:
    if len(labels) != max(answer.scores.places.size, 2):
        raise damaged("it has not one label for each class")
    return replace(answer, classes=tuple(map(str, labels)))


def _label(_: Graph, attributes: Attributes, labels: Operand, chosen: Operand) -> Answer:
    if not isinstance(labels, Constant) or not isinstance(chosen, Answer) or not chosen.is_label or chosen.classes:
        raise InputError("it is supported only for naming the class that ArgMax chose; select the columns beforehand")
    return _with_classes(chosen, labels.values.ravel().tolist())


def _zip_map(_: Graph, attributes: Attributes, given: Operand) -> Answer:
    answer = given if isinstance(given, Answer) else Answer(computed(given))
    return _with_classes(answer, attributes.get("classlabels_strings") or attributes["classlabels_int64s"])


VIEWS: dict[str, Handler] = {
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Identity": _identity,
    "Dropout": _dropout,
    "Cast": _cast,
    "Shape": _shape,
    "Gather": _gather,
    "Slice": _slice,
    "Concat": _concat,
    "ArgMax": _argmax,
    "ai.onnx.ml.ArrayFeatureExtractor": _label,
    "ai.onnx.ml.ZipMap": _zip_map,
}
