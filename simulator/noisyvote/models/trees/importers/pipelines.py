"""scikit-learn's pipelines of scalers, imputers and encoders that end in trees.

The steps are folded exactly into the trees' splits, so the nodes and the exported code take the raw columns. They may
stand in any `Pipeline`, `ColumnTransformer` or `FeatureUnion`. Other steps than these are refused.

| Steps | Classes |
|---|---|
| Scalers | `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler`, `RobustScaler` |
| Gaps | `SimpleImputer`, with or without indicators, and `MissingIndicator` |
| Encoders | `OneHotEncoder`, `OrdinalEncoder`, `TargetEncoder` |
| Selectors of features | Any |

From Python, a pipeline may also end in XGBoost or LightGBM. A `.skops` file must end in scikit-learn's own trees.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from noisyvote.models.trees.forest import rewired
from noisyvote.models.trees.importers.category_lists import CategoryLists
from noisyvote.models.trees.importers.model import ImportedModel, InputRules
from noisyvote.models.trees.importers.preprocessing import Encoding, Preprocessed
from noisyvote.models.trees.importers.transformers import (
    Matrix,
    Output,
    Tracer,
    class_name,
    unseen_among,
    with_encoded_indicator,
)
from noisyvote.models.trees.importers.verification import class_indices
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError


def steps_of(model: Any) -> list[Any]:
    """The steps that a row passes through, out of their pipelines. The last is the estimator."""
    if class_name(model) == "FrozenEstimator":
        return steps_of(model.estimator)
    if class_name(model) != "Pipeline":
        return [model]
    steps = [step for _, step in model.steps if step is not None and not isinstance(step, str)]
    return [inner for step in steps for inner in steps_of(step)] or [model]


def behind_steps(pipeline: Any, trees: ImportedModel) -> tuple[ImportedModel, Callable[[Floats], Any]]:
    """The pipeline as a model of its raw columns, given its last step's. Also its own `predict`, for `verified`."""
    *steps, estimator = steps_of(pipeline)
    # Steps that pass everything on record nothing of their input.
    first = next(step for step in (*steps, estimator) if hasattr(step, "n_features_in_"))
    names = tuple(getattr(first, "feature_names_in_", ()))
    count = first.n_features_in_

    # By name, a column that the pipeline drops need not be in the table. So only the others are counted.
    used = list(range(count))
    if names:
        tracer, matrix = _traced(steps, used)
        used = sorted(tracer.used | {output.feature.column for output in matrix.outputs})
    tracer, matrix = _traced(steps, np.searchsorted(used, range(count)).tolist())
    features = [output.feature for output in matrix.outputs]
    if len(features) != trees.features:
        cause = f"the steps of this Pipeline put out {len(features)} features, and its trees take {trees.features}"
        raise InputError(f"{cause}; fit the pipeline as a whole")

    if trees.unplaced:
        trees = _with_lists_placed(trees, trees.unplaced, features)
    as_given = {features[at].column for at in trees.rules.categories if not features[at].encoding}
    for at, own in trees.rules.categories.items():
        if own is not None:
            features[at] = tracer.encoded(features[at], own, _codes(own, trees.rules))
    categories: dict[int, Sequence[Any] | None] = dict.fromkeys(as_given)
    categories |= {column: list(known) for column, known in tracer.categories.items()}
    features = [_on_categories(feature, categories.get(feature.column)) for feature in features]

    rules = trees.rules._replace(blank=_blank(trees, matrix), categories=categories)
    imported = _model(trees, features, rules, len(used), [names[column] for column in used] if names else [])
    markers = {
        output.feature.column: output.feature.marker for output in matrix.outputs if output.feature.marker is not None
    }

    def predict(codes: Floats) -> Any:
        import pandas as pd

        columns: dict[int, Any] = dict.fromkeys(range(count), np.zeros(len(codes)))
        for at, column in enumerate(used):
            cells = _cells(codes[:, at], categories.get(at), markers.get(at, np.nan))
            columns[column] = pd.Categorical(cells) if at in as_given and categories[at] else cells
        rows = pd.DataFrame(columns)
        answers = pipeline.predict(rows.set_axis(names, axis=1) if names else rows.to_numpy())
        return class_indices(answers, estimator.classes_) if trees.forest.task.has_classes else answers

    return imported, predict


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


def _with_lists_placed(trees: ImportedModel, lists: CategoryLists, features: Sequence[Preprocessed]) -> ImportedModel:
    """The trees with LightGBM's lists of categories, which belong to features that no step has computed."""
    placed = lists.only_placement(among=[at for at, own in enumerate(features) if not own.steps and not own.encoding])
    if placed is None:
        cause = f"the {trees.source} in this Pipeline does not record which columns its lists of categories belong to"
        raise InputError(f"{cause}; encode those columns with an OrdinalEncoder, or import the model without the steps")
    return trees.with_lists(placed)


def _codes(categories: Sequence[Hashable], rules: InputRules) -> Encoding:
    """The encoding of an estimator that takes categories itself."""
    codes = {category: float(code) for code, category in enumerate(categories)}
    return Encoding(frozenset(codes), codes, np.nan if rules.takes_new_categories else None, np.nan)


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


def _model(
    trees: ImportedModel, features: list[Preprocessed], rules: InputRules, columns: int, names: list[str]
) -> ImportedModel:
    """The model of so many columns. It keeps only the features that its trees read."""
    tested = np.concatenate([tree.feature[tree.left >= 0] for tree in trees.forest.trees])
    read = np.unique(tested) if len(tested) else np.zeros(1, np.int64)
    places = np.searchsorted(read, np.arange(len(features)))
    forest = replace(trees.forest, trees=tuple(rewired(tree, places) for tree in trees.forest.trees))
    kept = [features[at] for at in read.tolist()]
    if rules.blank and any(feature.marker is not None for feature in kept):
        cause = "this Pipeline imputes a number that marks gaps, and its trees take another number for missing"
        raise InputError(f"{cause}; train it with NaN for gaps")
    return ImportedModel(f"Pipeline ({trees.source})", forest, columns, rules, names, trees.classes, trees.notes, kept)


def _cells(codes: Floats, categories: Sequence[Any] | None, gap: Any) -> Any:
    """A column as the pipeline takes it. The code after the last category's stands for an unseen one."""
    if categories is None:
        return np.where(np.isnan(codes), gap, codes)
    cells = [*categories, unseen_among(categories)]
    return [gap if np.isnan(code) else cells[int(code)] for code in codes]
