"""scikit-learn's pipelines of scalers, imputers and encoders that end in trees.

The steps are folded exactly into the trees' splits, so the nodes and the exported code take the raw columns. They may
stand in any `Pipeline`, `ColumnTransformer` or `FeatureUnion`. Other steps than these are refused.

| Steps | Classes |
|---|---|
| Scalers | `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler`, `RobustScaler` |
| Gaps | `SimpleImputer`, with or without indicators, and `MissingIndicator` |
| Encoders | `OneHotEncoder`, `OrdinalEncoder`, `TargetEncoder` |
| Selectors of features | Any |

A search over settings, such as `GridSearchCV`, stands for its best estimator. From Python, a pipeline may also end in
XGBoost, LightGBM, or CatBoost without `cat_features`. A `.skops` file must end in scikit-learn's own trees.

The table need not have the columns that the pipeline drops, if it knows them by name. A gap or an unseen category is
refused wherever the library's `predict` fails on it, as scikit-learn's trees do on a gap in a sparse matrix.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from noisyvote.models.scikit_objects import class_name, steps_of
from noisyvote.models.trees.forest import rewired
from noisyvote.models.trees.importers.category_lists import CategoryLists
from noisyvote.models.trees.importers.model import ImportedModel, InputRules
from noisyvote.models.trees.importers.preprocessing import Encoding, Preprocessed, columns_expecting_gaps
from noisyvote.models.trees.importers.transformers import (
    Matrix,
    Output,
    Tracer,
    unseen_among,
    with_encoded_indicator,
)
from noisyvote.models.trees.importers.verification import class_indices
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError


def behind_steps(pipeline: Any, trees: ImportedModel) -> tuple[ImportedModel, Callable[[Floats], Any]]:
    """The pipeline as a model of its raw columns, given its last step's. Also its own `predict`, for `verified`."""
    *steps, estimator = steps_of(pipeline)
    columns = _Columns.of(steps, estimator)
    tracer, matrix = _traced(steps, np.searchsorted(columns.used, range(columns.width)).tolist())
    features = matrix.features
    if len(features) != trees.features:
        cause = f"the steps of this Pipeline put out {len(features)} features, and its trees take {trees.features}"
        raise InputError(f"{cause}; fit the pipeline as a whole")

    open_lists = _open_lists(trees, features)
    as_given = [features[at].column for at in trees.rules.categories if not features[at].encoding]
    for at, own in trees.rules.categories.items():
        if own is not None:
            features[at] = tracer.encoded(features[at], own, Encoding.as_codes(own, trees.rules.takes_new_categories))
    categories: dict[int, Sequence[Any] | None] = dict.fromkeys(as_given)
    categories |= {column: list(known) for column, known in tracer.categories.items()}
    features = [_on_categories(feature, categories.get(feature.column)) for feature in features]

    # scikit-learn's own trees take gaps only in dense arrays.
    takes_gaps = trees.rules.takes_gaps and not (matrix.is_sparse and class_name(estimator))
    rules = trees.rules._replace(blank=_blank(trees, matrix), categories=categories, takes_gaps=takes_gaps)
    imported = _model(trees, features, rules, columns)
    imported.left_to_table = open_lists
    imported.expected_gaps = columns_expecting_gaps(features, trees.expected_gaps)
    imported.note_limits(features, may_be_missing=takes_gaps)
    imported.note_limits(tracer.computed, may_be_missing=True)
    imported.note_limits(tracer.never_missing, may_be_missing=False)

    def predict(codes: Floats) -> Any:
        rows = columns.table(
            [_cells(own, categories.get(at), tracer.gap_cells.get(at, np.nan)) for at, own in enumerate(codes.T)]
        )
        for step in steps:
            rows = step.transform(rows)
        takes_codes = trees.has_categories and not class_name(estimator)
        answers = estimator.predict(_with_codes(rows, trees.rules) if takes_codes else rows)
        return class_indices(answers, estimator.classes_) if trees.forest.task.has_classes else answers

    return imported, predict


class _Columns(NamedTuple):
    """The columns that a pipeline was fitted on. Those that are `used` are the imported model's features."""

    width: int
    names: tuple[str, ...]  # none if it was fitted on an array
    used: list[int]

    @classmethod
    def of(cls, steps: Sequence[Any], estimator: Any) -> "_Columns":
        """By name, a column that the pipeline drops need not be in the table. In order, all are used."""
        # Steps that pass everything on record nothing of their input.
        first = next(step for step in (*steps, estimator) if hasattr(step, "n_features_in_"))
        names = tuple(getattr(first, "feature_names_in_", ()))
        used = list(range(first.n_features_in_))
        if names:
            tracer, matrix = _traced(steps, used)
            used = sorted(tracer.used | {feature.column for feature in matrix.features})
        return cls(first.n_features_in_, names, used)

    def table(self, used: Sequence[Any]) -> Any:
        """Rows as the pipeline takes them, from the cells of the columns that it uses."""
        import pandas as pd

        zeros = dict.fromkeys(range(self.width), np.zeros(len(used[0])))
        rows = pd.DataFrame(zeros | dict(zip(self.used, used, strict=True)))
        return rows.set_axis(self.names, axis=1) if self.names else rows.to_numpy()


def _traced(steps: Sequence[Any], places: Sequence[int]) -> tuple[Tracer, Matrix]:
    """What the steps put out, if the columns that they are given have these places among the model's features."""
    tracer = Tracer()
    matrix = Matrix([Output(Preprocessed(place), place) for place in places])
    try:
        for step in steps:
            matrix = tracer.through(step, matrix)
    except AttributeError as error:
        raise InputError("a step of this Pipeline is not fitted; call the pipeline's `fit` first") from error
    return tracer, matrix


def _open_lists(trees: ImportedModel, features: Sequence[Preprocessed]) -> CategoryLists | None:
    """LightGBM's lists of categories, if the table must place them. They belong to columns that are passed on."""
    lists = trees.left_to_table
    if lists is None:
        return None
    if isinstance(lists, CategoryLists):
        passed = {at: own.column for at, own in enumerate(features) if not own.steps and not own.encoding}
        uses = Counter(own.column for own in features)
        shared = (lists.features[at] for at, column in passed.items() if uses[column] > 1)
        if not any(feature.may_have(own) for feature in shared for own in lists.lists):
            return lists.among(passed)
    cause = f"the {trees.source} in this Pipeline does not record which categories its features have"
    raise InputError(f"{cause}; encode those columns with an OrdinalEncoder, and give it the codes as numbers")


def _on_categories(feature: Preprocessed, categories: Sequence[Any] | None) -> Preprocessed:
    """The feature with an encoding, if it reads a column that another feature takes for categories."""
    if categories is None:
        return feature
    if (feature := with_encoded_indicator(feature)).encoding:
        return feature
    numbers = {category: np.nan if category == feature.marker else float(category) for category in categories}
    return Preprocessed(feature.column, feature.steps, Encoding(frozenset(numbers), numbers, None, np.nan))


def _blank(trees: ImportedModel, matrix: Matrix) -> tuple[float, float] | None:
    """The features that the trees take for missing. For XGBoost, the zeros of a sparse matrix are."""
    if not (matrix.is_sparse and trees.source.startswith("XGBoost")):
        return trees.rules.blank
    if trees.rules.blank and not trees.rules.blank[0] <= 0 <= trees.rules.blank[1]:
        cause = "this Pipeline gives XGBoost a sparse matrix, whose zeros are missing, and another number as `missing`"
        raise InputError(f"{cause}; train it with NaN for gaps")
    return trees.rules.blank or (0.0, 0.0)


def _model(trees: ImportedModel, features: list[Preprocessed], rules: InputRules, columns: _Columns) -> ImportedModel:
    """The model of these columns. It keeps only the features that its trees read."""
    read = sorted(trees.read_features) or [0]
    places = np.searchsorted(read, np.arange(len(features)))
    forest = replace(trees.forest, trees=tuple(rewired(tree, places) for tree in trees.forest.trees))
    kept = [features[at] for at in read]
    if rules.blank and any(feature.marker is not None for feature in kept):
        cause = "this Pipeline imputes a number that marks gaps, and its trees take another number for missing"
        raise InputError(f"{cause}; train it with NaN for gaps")
    source = f"Pipeline ({trees.source})"
    names = [columns.names[at] for at in columns.used] if columns.names else []
    return ImportedModel(source, forest, len(columns.used), rules, names, trees.classes, trees.notes, kept)


def _with_codes(rows: Any, rules: InputRules) -> Any:
    """The steps' output as an array with codes for categories, which a booster takes whatever their type was."""
    import pandas as pd

    if not isinstance(rows, pd.DataFrame):
        return rows
    columns = [rows.iloc[:, at] for at in range(rows.shape[1])]
    for at, own in rules.categories.items():
        if own is not None:
            columns[at] = columns[at].map({category: code for code, category in enumerate(own)})
    return np.column_stack(columns).astype(np.float64)


def _cells(codes: Floats, categories: Sequence[Any] | None, gap: Any) -> Any:
    """A column as the pipeline takes it. The code after the last category's stands for an unseen one."""
    import pandas as pd

    if categories is None:
        return np.where(np.isnan(codes), gap, codes)
    cells = [*categories, unseen_among(categories)]
    column = [gap if np.isnan(code) else cells[int(code)] for code in codes]
    return pd.Series(column, dtype=object if gap is None else None)  # pandas would turn None into NaN
