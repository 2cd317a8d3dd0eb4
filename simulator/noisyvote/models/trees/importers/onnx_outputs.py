"""The operators that come after an ONNX model's trees: they add up scores, apply a link function, and pick a class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from noisyvote.models.onnx_file import type_name
from noisyvote.models.trees.importers.onnx_columns import Attributes
from noisyvote.models.trees.importers.onnx_trees import MAX_COPIED
from noisyvote.models.trees.importers.scores import Scores
from noisyvote_hw.errors import InputError


@dataclass(frozen=True, eq=False)
class Outputs:
    """A tensor of scores, after one of ONNX's post transforms or after "EXP"."""

    scores: Scores
    transform: str = "NONE"
    is_layer: bool = False  # whether it has the shape (1, rows, scores), in which a bagged member is stacked

    @property
    def plain(self) -> Scores:
        if self.transform != "NONE":
            raise InputError(f"computes on scores that have been through {self.transform}")
        return self.scores


@dataclass(frozen=True, eq=False)
class Stack:
    """Several members' scores, shaped (members, rows, scores)."""

    members: tuple[Scores, ...]


@dataclass(frozen=True, eq=False)
class Decision:
    """The class with the highest score. Of two classes with one score, it is the second if that is positive."""

    outputs: Outputs
    classes: tuple[Any, ...]

    def renamed(self, name_of: Callable[[Any], Any]) -> "Decision":
        classes = tuple(map(name_of, self.classes))
        if len(set(classes)) < len(classes):
            raise InputError("gives two classes the same label")
        return replace(self, classes=classes)


def _total(parts: Sequence[Scores]) -> Scores:
    if sum(len(part.trees) for part in parts) > MAX_COPIED:
        raise InputError(f"adds up over {MAX_COPIED:,} trees")
    trees = tuple(tree for part in parts for tree in part.summed().trees)
    return Scores(trees, np.sum([part.base for part in parts], axis=0))


def _cast(attributes: Attributes, given: Outputs) -> Outputs:
    if type_name(attributes["to"]) not in ("float", "double"):
        raise InputError("rounds the scores")
    return given


def _reshape(_: Attributes, given: Outputs, shape: np.ndarray) -> Outputs:
    count = given.scores.count
    is_layer = shape.tolist() == [1, -1, count]
    if not is_layer and shape.tolist() not in ([-1, count], [0, count], [0, -1], [-1] if count == 1 else None):
        raise InputError("changes the rows of the scores")
    return replace(given, is_layer=is_layer)


def _flatten(attributes: Attributes, given: Outputs) -> Outputs:
    if attributes.get("axis", 1) != 1 or given.is_layer:
        raise InputError("changes the rows of the scores")
    return given


def _sum(_: Attributes, *terms: Outputs | np.ndarray) -> Outputs:
    total = _total([term.plain for term in terms if isinstance(term, Outputs)])
    return Outputs(total.rescaled(1, sum(np.ravel(term) for term in terms if isinstance(term, np.ndarray))))


def _multiply(_: Attributes, given: Outputs, factors: np.ndarray) -> Outputs:
    factors = factors.ravel().astype(np.float64)
    if np.all(factors == 1):
        return given
    if given.transform == "EXP" and factors.min() > 0:
        return replace(given, scores=given.scores.rescaled(1, np.log(factors)))
    return replace(given, scores=given.plain.rescaled(factors))


def _softmax(attributes: Attributes, given: Outputs) -> Outputs:
    if attributes.get("axis", -1) not in (1, -1) or given.is_layer:
        raise InputError("works along another axis than that of the classes")
    return Outputs(given.plain, "SOFTMAX")


def _stack(attributes: Attributes, *layers: Outputs) -> Stack:
    if attributes["axis"] != 0 or not all(layer.is_layer for layer in layers):
        raise InputError("puts scores side by side")
    return Stack(tuple(layer.plain for layer in layers))


def _mean(attributes: Attributes, given: Stack, axes: np.ndarray | None = None) -> Outputs:
    if list(attributes.get("axes", ()) if axes is None else axes) != [0] or attributes.get("keepdims", 1):
        raise InputError("is not the mean of the members")
    total = _total(given.members)
    count = len(given.members)
    if len(total.trees) == count:
        return Outputs(Scores(total.trees, total.base / count, averaged=True))
    return Outputs(total.rescaled(1 / count))


def _argmax(attributes: Attributes, given: Outputs) -> Decision:
    if attributes.get("axis", 0) not in (1, -1) or given.is_layer or given.scores.count < 2:
        raise InputError("works along another axis than that of the classes")
    if attributes.get("select_last_index") or given.transform == "SOFTMAX_ZERO":
        raise InputError("does not pick the first of the highest scores")
    return Decision(given, tuple(range(given.scores.count)))


def _cast_labels(attributes: Attributes, given: Decision) -> Decision:
    wanted = type_name(attributes["to"])
    return given.renamed(bool if wanted == "bool" else int if "int" in wanted else lambda label: label)


def _looked_up(_: Attributes, labels: np.ndarray, given: Decision) -> Decision:
    return given.renamed(labels.ravel().tolist().__getitem__)


def _label_encoder(attributes: Attributes, given: Decision) -> Decision:
    keys, values = (
        next(np.ravel(own).tolist() for name, own in attributes.items() if name.startswith(prefix))
        for prefix in ("keys_", "values_")
    )
    return given.renamed(dict(zip(keys, values, strict=True)).__getitem__)


def _unchanged(_: Attributes, given: Decision, *_shape: np.ndarray) -> Decision:
    return given


ON_OUTPUTS: dict[str, Callable[..., Outputs | Stack | Decision]] = {
    "Cast": _cast,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Add": _sum,
    "Sum": _sum,
    "Sub": lambda attributes, given, constants: _sum(attributes, given, np.negative(constants)),
    "Mul": _multiply,
    "Div": lambda attributes, given, divisors: _multiply(attributes, given, 1 / divisors.astype(np.float64)),
    "Exp": lambda _, given: Outputs(given.plain, "EXP"),
    "Sigmoid": lambda _, given: Outputs(given.plain, "LOGISTIC"),
    "Softmax": _softmax,
    "Concat": _stack,
    "ArgMax": _argmax,
}
ON_STACKS: dict[str, Callable[..., Outputs]] = {"ReduceMean": _mean}
ON_DECISIONS: dict[str, Callable[..., Decision]] = {
    "Reshape": _unchanged,
    "Flatten": _unchanged,
    "Squeeze": _unchanged,
    "Unsqueeze": _unchanged,
    "Gather": _looked_up,
    "GatherND": _looked_up,
    "ai.onnx.ml.ArrayFeatureExtractor": _looked_up,
    "Cast": _cast_labels,
    "ai.onnx.ml.LabelEncoder": _label_encoder,
}
