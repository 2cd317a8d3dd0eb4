"""Following each column of a table through scikit-learn's scalers, imputers and encoders."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np
import scipy

from noisyvote.models.scikit_objects import class_name
from noisyvote.models.trees.importers.preprocessing import Encoding, Operation, Precision, Preprocessed, Step
from noisyvote_hw.errors import InputError

UNSEEN = "\0"  # a category that no encoder knows

_USABLE = "StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, SimpleImputer, OneHotEncoder or OrdinalEncoder"
_ROUNDS_OPERANDS_SINCE = 1, 8  # StandardScaler rounds its mean and scale to a float32 table's type


class Output(NamedTuple):
    """One column of the array that a step passes on, and what decides its type, as in `Precision`."""

    feature: Preprocessed
    type: int | str | Precision


class Matrix(NamedTuple):
    """The array that a step passes on."""

    outputs: list[Output]
    is_sparse: bool = False

    @property
    def precision(self) -> Precision:
        return Precision(tuple(dict.fromkeys(output.type for output in self.outputs)))

    @property
    def features(self) -> list[Preprocessed]:
        return [output.feature for output in self.outputs]

    def picked(self, places: Iterable[int]) -> "Matrix":
        return self._replace(outputs=[self.outputs[at] for at in places])


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


class Tracer:
    """Passes a description of the columns through fitted transformers, in place of their values."""

    def __init__(self) -> None:
        self.categories: dict[int, dict[Hashable, None]] = {}  # those that some encoder knows, by column and in order
        self.used: set[int] = set()  # the columns that some step reads
        self.computed: list[Preprocessed] = []  # by an encoder, which may fail on a gap or on an unseen category
        self.never_missing: list[Preprocessed] = []  # what a step is given that fails on a gap
        self.gap_cells: dict[int, Any] = {}  # what stood for a gap in a column's training rows, where that was not NaN

    def through(self, step: Any, matrix: Matrix) -> Matrix:
        """What the step makes of this array."""
        name = class_name(step)
        if step is None or (isinstance(step, str) and step == "passthrough"):
            return matrix
        if name == "FunctionTransformer" and step.func is None:
            return matrix
        if name == "FrozenEstimator":
            return self.through(step.estimator, matrix)
        if name == "Pipeline":
            for _, inner in step.steps:
                matrix = self.through(inner, matrix)
            return matrix
        if name in ("ColumnTransformer", "FeatureUnion"):
            return self._side_by_side(step, matrix)

        self.used |= {feature.column for feature in matrix.features}
        if name in _SCALERS:
            return _scaled(step, matrix)
        if name in ("SimpleImputer", "MissingIndicator"):
            self._note_gap_cell(matrix.features, step.missing_values)
        if name == "SimpleImputer":
            return _imputed(step, matrix)
        if name == "MissingIndicator":
            if step.error_on_new:
                self.never_missing += (own for at, own in enumerate(matrix.features) if at not in step.features_)
            return Matrix(_indicators(step, matrix), matrix.is_sparse if step.sparse == "auto" else step.sparse)
        if name in ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
            return self._through_encoder(step, matrix)
        if name and hasattr(step, "get_support"):  # it selects features
            if not step.__sklearn_tags__().input_tags.allow_nan:
                self.never_missing += matrix.features
            return matrix.picked(step.get_support(indices=True))
        cause = f"its step {type(step).__name__} is no {_USABLE}, whose work the trees' splits can take over"
        raise InputError(f"{cause}; import `pipeline[-1]`, and give as `data` the rows that `pipeline[:-1]` puts out")

    def _note_gap_cell(self, features: Iterable[Preprocessed], cell: Any) -> None:
        import pandas as pd

        if cell is None or not pd.isna(cell):
            self.gap_cells |= {feature.column: cell for feature in features}

    def _side_by_side(self, step: Any, matrix: Matrix) -> Matrix:
        """Several transformers whose outputs are joined. Those of a ColumnTransformer each take some columns."""
        selects = class_name(step) == "ColumnTransformer"
        parts = []
        for name, inner, *_ in step.transformers_ if selects else step.transformer_list:
            places = step._transformer_to_input_indices[name] if selects else range(len(matrix.outputs))
            if len(places) and not (isinstance(inner, str) and inner == "drop"):
                parts.append(self.through(inner, matrix.picked(places)))
        if step.transformer_weights:
            raise InputError(f"its {class_name(step)} has `transformer_weights`; train it without, as trees need none")
        is_sparse = step.sparse_output_ if selects else any(part.is_sparse for part in parts)
        return Matrix([output for part in parts for output in part.outputs], is_sparse)

    def _through_encoder(self, encoder: Any, matrix: Matrix) -> Matrix:
        output_type = np.dtype(getattr(encoder, "dtype", np.float64)).name
        features = matrix.features
        for at, own in enumerate(encoder.categories_):
            if any(category is None for category in own):  # the gaps were None, which an imputer of NaN lets through
                self._note_gap_cell([features[at]], None)
                features[at] = features[at]._replace(steps=())
        outputs = [
            Output(self.encoded(feature, categories, encoding), output_type)
            for feature, (categories, encodings) in zip(features, _encodings(encoder), strict=True)
            for encoding in encodings
        ]
        self.computed += (output.feature for output in outputs)
        return Matrix(outputs, getattr(encoder, "sparse_output", False))

    def encoded(self, feature: Preprocessed, categories: Sequence[Hashable], encoding: Encoding) -> Preprocessed:
        """The feature after an encoder that knows these categories of it."""
        feature = with_encoded_indicator(feature)
        if feature.encoding:
            self.categories.setdefault(feature.column, {})
            return _encoded_again(feature, encoding)
        if any(step.operation != "fill_gaps" for step in feature.steps):
            raise InputError("it takes a scaled column for categories; encode the column first")
        known = self.categories.setdefault(feature.column, {})
        if not known.keys() >= encoding.known:
            known |= dict.fromkeys(categories)
        if feature.steps:
            encoding = encoding._replace(gap=encoding.of(feature.steps[0].operand))
        if feature.marker is not None and encoding.gap is not None:
            known[feature.marker] = None
            values = {**encoding.values, feature.marker: encoding.gap}
            encoding = encoding._replace(known=encoding.known | {feature.marker}, values=values)
        return Preprocessed(feature.column, encoding=encoding)


def with_encoded_indicator(feature: Preprocessed) -> Preprocessed:
    """An indicator of gaps as an encoding of its column's categories. Any other feature is returned as it is."""
    if feature.encoding or not feature.steps or feature.steps[0].operation != "mark_gaps":
        return feature
    values = {} if feature.marker is None else {feature.marker: 1.0}
    return Preprocessed(feature.column, feature.steps[1:], Encoding(frozenset(values), values, unseen=0.0, gap=1.0))


def _encoded_again(feature: Preprocessed, second: Encoding) -> Preprocessed:
    """The feature after a second encoder, whose categories are the numbers of the first."""
    first = feature.encoding
    assert first is not None
    if any(step.operation != "fill_gaps" for step in feature.steps):
        raise InputError("it takes scaled codes for categories; leave the encoded columns unscaled")

    def again(number: float | None) -> float | None:
        if number is None:
            return None
        if np.isnan(number):
            return second.of(feature.steps[0].operand) if feature.steps else second.gap
        return second.of(number)

    values = {category: again(first.of(category)) for category in sorted(first.known, key=str)}
    taken = {category: value for category, value in values.items() if value is not None}
    return Preprocessed(
        feature.column, encoding=Encoding(frozenset(taken), taken, again(first.unseen), again(first.gap))
    )


def _encodings(encoder: Any) -> list[tuple[list[Hashable], list[Encoding]]]:
    """For each input of an encoder, its categories and an encoding for each of its outputs.

    The encoder itself is asked, on a row for each category. So dropped and infrequent categories need no rule here.
    """
    import pandas as pd

    def transformed(columns: Sequence[np.ndarray]) -> Any:
        with catch_warnings(action="ignore"):
            answer = encoder.transform(np.column_stack(columns))
        return scipy.sparse.csc_array(answer if hasattr(answer, "tocsc") else np.asarray(answer), dtype=np.float64)

    lists = encoder.categories_
    if any(own.dtype.kind in "mM" for own in lists):
        raise InputError(f"its {class_name(encoder)} has dates for categories; train it on them as text")
    table = transformed([np.resize(own.astype(object), max(map(len, lists))) for own in lists])
    unseen = [None] * table.shape[1]
    if getattr(encoder, "handle_unknown", None) != "error":
        unseen = transformed([np.array([unseen_among(own.tolist())], object) for own in lists]).toarray()[0].tolist()

    widths = getattr(encoder, "_n_features_outs", [table.shape[1] // len(lists)] * len(lists))
    found = []
    for own, first, width in zip(lists, np.cumsum([0, *widths]), widths, strict=False):
        listed, gaps = own.tolist(), np.flatnonzero(pd.isna(own)).tolist()
        categories = [category for at, category in enumerate(listed) if at not in gaps]
        known = frozenset(categories)
        encodings = []
        for output in range(first, first + width):
            entries = slice(*table.indptr[output : output + 2])
            by_row = dict(zip(table.indices[entries].tolist(), table.data[entries].tolist(), strict=True))
            values = {listed[row]: value for row, value in by_row.items() if row < len(listed) and row not in gaps}
            # An encoder that has seen both None and NaN tells them apart, and a table does not.
            gap = by_row.get(gaps[0], 0.0) if len(gaps) == 1 else None
            if not gaps:
                gap = unseen[output]
            encodings.append(Encoding(known, values, unseen[output], gap))
        found.append((categories, encodings))
    return found


def unseen_among(categories: Sequence[Any]) -> Any:
    """A category of the same kind as these that is none of them."""
    if any(isinstance(category, str) for category in categories):
        return UNSEEN
    numbers = [abs(category) for category in categories if category is not None and not np.isnan(category)]
    return 2 * max(numbers, default=0) + 2


Scaling = list[tuple[Operation, Any]]  # each operation with its operand, or with one for each column


def _division(scale: Any, is_sparse: bool) -> Scaling:
    return [("multiply", 1 / scale)] if is_sparse else [("divide", scale)]


def _standard(scaler: Any, is_sparse: bool) -> Scaling:
    centring: Scaling = [("add", -scaler.mean_)] if scaler.with_mean else []
    return centring + (_division(scaler.scale_, is_sparse) if scaler.with_std else [])


def _robust(scaler: Any, is_sparse: bool) -> Scaling:
    centring: Scaling = [("add", -scaler.center_)] if scaler.with_centering else []
    return centring + (_division(scaler.scale_, is_sparse) if scaler.with_scaling else [])


def _min_max(scaler: Any, _: bool) -> Scaling:
    return [("multiply", scaler.scale_), ("add", scaler.min_), *_clipping(scaler, *scaler.feature_range)]


def _max_abs(scaler: Any, is_sparse: bool) -> Scaling:
    return _division(scaler.scale_, is_sparse) + _clipping(scaler, -1, 1)


def _clipping(scaler: Any, low: float, high: float) -> Scaling:
    return [("at_least", low), ("at_most", high)] if getattr(scaler, "clip", False) else []


_SCALERS: dict[str | None, Callable[[Any, bool], Scaling]] = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
}


def _scaled(scaler: Any, matrix: Matrix) -> Matrix:
    from sklearn import __version__ as installed

    name, precision = class_name(scaler), matrix.precision
    rounds_operands = name == "StandardScaler" and not matrix.is_sparse and release(installed) >= _ROUNDS_OPERANDS_SINCE
    features = matrix.features
    for operation, operands in _SCALERS[name](scaler, matrix.is_sparse):
        each = np.broadcast_to(operands, len(features)).tolist()
        steps = (Step(operation, operand, precision, rounds_operands) for operand in each)
        features = [own._replace(steps=(*own.steps, step)) for own, step in zip(features, steps, strict=True)]
    return matrix._replace(outputs=[Output(feature, precision) for feature in features])


def _imputed(imputer: Any, matrix: Matrix) -> Matrix:
    """The columns with their gaps filled, without those that had no values, and then any indicators of gaps."""
    import pandas as pd

    precision = matrix.precision
    fills = imputer.statistics_
    if fills.dtype.kind == "f":
        fills = fills.astype(getattr(imputer, "_fill_dtype", fills.dtype))
    outputs = [
        Output(_with_gaps(output.feature, imputer, Step("fill_gaps", fill, precision)), precision)
        for output, fill, is_empty in zip(matrix.outputs, fills.tolist(), pd.isna(imputer.statistics_), strict=True)
        if imputer.keep_empty_features or not is_empty
    ]
    if imputer.add_indicator:
        outputs += _indicators(imputer.indicator_, matrix)
    return matrix._replace(outputs=outputs)


def _indicators(indicator: Any, matrix: Matrix) -> list[Output]:
    step = Step("mark_gaps", 0, matrix.precision)
    return [Output(_with_gaps(matrix.outputs[at].feature, indicator, step), "bool") for at in indicator.features_]


def _with_gaps(feature: Preprocessed, imputer: Any, step: Step) -> Preprocessed:
    """The feature after a step that acts on whatever the imputer takes for a missing value."""
    import pandas as pd

    if pd.isna(marker := imputer.missing_values):
        return feature._replace(steps=(*feature.steps, step))
    if feature.steps or feature.encoding:
        cause = f"its {class_name(imputer)} takes {marker!r} for a missing value after an earlier step has changed it"
        raise InputError(f"{cause}; impute first")
    return feature._replace(steps=(step,), marker=marker.item() if isinstance(marker, np.generic) else marker)
