"""The operators that come before an ONNX model's trees: they pick, scale, impute and encode the input's columns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from noisyvote.models.onnx_file import type_name
from noisyvote.models.trees.importers.preprocessing import Encoding, Operation, Precision, Preprocessed, Step
from noisyvote_hw.errors import InputError

Attributes = Mapping[str, Any]

_SINGLE, _DOUBLE = Precision(("float32",)), Precision(("float64",))
_MAX_FEATURES = 1_000_000


@dataclass(frozen=True, eq=False)
class Columns:
    """A tensor with a row for each row of the table, and these features along its last axis."""

    features: tuple[Preprocessed, ...]
    type: str  # such as "float" or "string"
    rank: int = 2

    def __post_init__(self) -> None:
        check_width(len(self.features))

    @property
    def in_float32(self) -> bool:
        """Whether operators compute on it in float32, as they also do on integers."""
        return self.type != "double"

    def then(self, operation: Operation, operands: ArrayLike) -> "Columns":
        """The tensor after an operation with one operand, or with one for each feature."""
        each = np.broadcast_to(np.ravel(operands), len(self.features)).astype(np.float64)
        if not np.isfinite(each).all() or (operation in ("multiply", "divide") and each.min() <= 0):
            raise InputError("has a factor that is not positive, or a constant that is not finite")
        precision = _SINGLE if self.in_float32 else _DOUBLE
        steps = (Step(operation, operand, precision, rounds_operand=True) for operand in each.tolist())
        features = (own._replace(steps=(*own.steps, step)) for own, step in zip(self.features, steps, strict=True))
        return replace(self, features=tuple(features))

    def require_last_axis(self, axis: int) -> None:
        if axis not in (-1, self.rank - 1):
            raise InputError("works along another axis than that of the features")


def check_width(features: int) -> None:
    if features > _MAX_FEATURES:
        raise InputError(f"it has {features:,} features, past the limit of {_MAX_FEATURES:,}; use a smaller model")


def _cast(attributes: Attributes, given: Columns) -> Columns:
    wanted = type_name(attributes["to"])
    is_widened_integer = given.type.startswith("int") and wanted == "int64"
    if (
        wanted != given.type
        and not is_widened_integer
        and (wanted not in ("float", "double") or given.type == "string")
    ):
        raise InputError(f"turns features of type {given.type} into {wanted}")
    if given.type == "float" and wanted == "double":  # nothing later would round the table's numbers
        given = given.then("add", 0)
    return replace(given, type=wanted)


def _reshape(_: Attributes, given: Columns, shape: np.ndarray) -> Columns:
    width = len(given.features)
    if shape.tolist() not in ([-1, width], [0, width], [0, -1]):
        raise InputError("changes the rows of its input")
    return replace(given, rank=2)


def _flatten(attributes: Attributes, given: Columns) -> Columns:
    if attributes.get("axis", 1) != 1:
        raise InputError("changes the rows of its input")
    return replace(given, rank=2)


def _picked(_: Attributes, given: Columns, indices: np.ndarray) -> Columns:
    return replace(given, features=tuple(given.features[at] for at in indices.ravel().tolist()))


def _gather(attributes: Attributes, given: Columns, indices: np.ndarray) -> Columns:
    given.require_last_axis(attributes.get("axis", 0))
    return replace(_picked(attributes, given, indices), rank=given.rank + indices.ndim - 1)


def _concat(attributes: Attributes, *parts: Columns) -> Columns:
    parts[0].require_last_axis(attributes["axis"])
    check_width(sum(len(part.features) for part in parts))
    return replace(parts[0], features=tuple(feature for part in parts for feature in part.features))


def _vectorised(attributes: Attributes, *parts: Columns) -> Columns:
    if list(attributes["inputdimensions"]) != [len(part.features) for part in parts]:
        raise InputError("pads or cuts its inputs")
    return replace(_concat({"axis": -1}, *parts), type="float", rank=2)


def _scaler(attributes: Attributes, given: Columns) -> Columns:
    shifted = given.then("add", np.negative(attributes.get("offset", 0.0)))
    return replace(shifted.then("multiply", attributes.get("scale", 1.0)), type="float")


def _imputer(attributes: Attributes, given: Columns) -> Columns:
    if "imputed_value_floats" not in attributes or not np.isnan(attributes.get("replaced_value_float", 0.0)):
        raise InputError("takes another value than NaN for missing")
    return given.then("fill_gaps", attributes["imputed_value_floats"])


def _arithmetic(operation: Operation, sign: int = 1) -> Callable[[Attributes, Columns, np.ndarray], Columns]:
    def apply(_: Attributes, given: Columns, operands: np.ndarray) -> Columns:
        if given.type not in ("float", "double"):
            raise InputError("computes in integers")
        return given.then(operation, sign * operands)

    return apply


def _encoded(given: Columns, encodings: Sequence[Encoding]) -> tuple[Preprocessed, ...]:
    if any(feature.steps or feature.encoding for feature in given.features):
        raise InputError("encodes what an earlier operator has computed")
    check_width(len(given.features) * len(encodings))
    return tuple(feature._replace(encoding=encoding) for feature in given.features for encoding in encodings)


def _one_hot(attributes: Attributes, given: Columns) -> Columns:
    if len(given.features) > 1 or given.type in ("float", "double"):
        raise InputError("encodes several columns at once, or cuts numbers down to whole ones")
    categories: Sequence[Hashable] = attributes.get("cats_strings") or attributes["cats_int64s"]
    known = frozenset(categories)
    unseen = 0.0 if attributes.get("zeros", 1) else None
    encodings = [Encoding(known, {category: 1.0}, unseen, None) for category in categories]
    return Columns(_encoded(given, encodings), "float", given.rank + 1)


def _label_encoder(attributes: Attributes, given: Columns) -> Columns:
    keys = attributes.get("keys_strings") or attributes.get("keys_int64s")
    if keys and "values_int64s" in attributes:
        values, default, kind = attributes["values_int64s"], attributes.get("default_int64", -1), "int64"
    elif keys and "values_floats" in attributes:
        values, default, kind = attributes["values_floats"], attributes.get("default_float", 0.0), "float"
    else:
        raise InputError("does not turn text or integers into numbers")
    codes = dict(zip(keys, map(float, values), strict=True))
    return Columns(_encoded(given, [Encoding(frozenset(codes), codes, float(default), None)]), kind, given.rank)


ON_COLUMNS: dict[str, Callable[..., Columns]] = {
    "Cast": _cast,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Gather": _gather,
    "Concat": _concat,
    "Add": _arithmetic("add"),
    "Sub": _arithmetic("add", sign=-1),
    "Mul": _arithmetic("multiply"),
    "Div": _arithmetic("divide"),
    "ai.onnx.ml.ArrayFeatureExtractor": _picked,
    "ai.onnx.ml.FeatureVectorizer": _vectorised,
    "ai.onnx.ml.Scaler": _scaler,
    "ai.onnx.ml.Imputer": _imputer,
    "ai.onnx.ml.OneHotEncoder": _one_hot,
    "ai.onnx.ml.LabelEncoder": _label_encoder,
}
