"""CatBoost's models, read from their JSON.

A row goes right where its feature, as a float32, is above the split's border, or is the split's category.

| Matter | What is read |
|---|---|
| Trees | Every grow policy, with gaps as `nan_mode` says |
| Losses | RMSE, MAE, MAPE, Quantile, Expectile, Huber, LogCosh, Lq, Poisson, Tweedie, Logloss, CrossEntropy, Focal,
  MultiClass and MultiClassOneVsAll |
| Settings | The scale, the bias, the class names, `use_best_model` and the probability threshold. A `baseline` is not
  recorded, and a class without training rows is left out |
| Categories | Only one-hot splits, so train with `one_hot_max_size=255`. Save the JSON with `pool=catboost.Pool(X,
  cat_features=...)`, which adds their names. A fitted object has only their hashes, which are sought in the table |
| Its ONNX file | The graph lacks the exponential of Poisson and Tweedie and the probability threshold, and can mislabel
  classes. The file's metadata mends those, so a run follows CatBoost's `predict`. It has no feature names |

These are refused: learned statistics of categories (CTRs), text and embedding features, `.cbm` files, several targets,
and other losses.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from noisyvote.datasets.labels import key_function
from noisyvote.models.files import damaged
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.catboost_hashes import (
    HASHES,
    SAVE_WITH_NAMES,
    HashedCategories,
    hashes_by_name,
    saved_as_json,
)
from noisyvote.models.trees.importers.model import ImportedModel, InputRules
from noisyvote.models.trees.importers.refusals import multiple_targets, only_known, task_of
from noisyvote.models.trees.importers.scores import Scores, VotingTree
from noisyvote.models.trees.importers.trees import library_tree, mirrored
from noisyvote.models.trees.importers.verification import verified
from noisyvote.models.trees.thresholds import at_most_in_float32, plain_tree
from noisyvote.tasks import BINARY, REGRESSION, Task
from noisyvote.tasks.link_functions import LOG, LOGISTIC, LinkFunction
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError

SOURCE = "CatBoost model"
SAVE_AS_JSON = "`model.save_model('model.json', format='json')`"

_PLAIN_SUMS = ("RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "LogCosh", "Lq")
_BY_CLASS = ("MultiClass", "MultiClassOneVsAll")
_SEVERAL_TARGETS = ("MultiRMSE", "MultiRMSEWithMissingValues", "MultiQuantile", "MultiLogloss", "MultiCrossEntropy")
_LOSSES: dict[str, tuple[Task, LinkFunction | None]] = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal"), (BINARY, LOGISTIC)),
    **dict.fromkeys(_PLAIN_SUMS, (REGRESSION, None)),
    **dict.fromkeys(("Poisson", "Tweedie"), (REGRESSION, LOG)),
    **dict.fromkeys(_BY_CLASS, (BINARY, None)),  # the number of classes settles the task
}
_MODEL_KEYS = "model_info features_info oblivious_trees trees scale_and_bias ctr_data"
_FEATURE_KEYS = "float_features categorical_features cat_features_hash ctrs"


class Meaning(NamedTuple):
    """What CatBoost's `predict` makes of the trees' scores."""

    loss: str
    task: Task
    link: LinkFunction | None
    classes: tuple[Any, ...]
    threshold: float  # the probability above which the second of two classes is decided

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Self:
        """Read it from a JSON file's `model_info`, or from an ONNX file's metadata, which hold the same as text."""

        def entry(key: str) -> Any:
            found = info.get(key, {})
            return json.loads(found) if isinstance(found, str) else found

        loss = (entry("params").get("loss_function") or entry("loss_function")).get("type", "unknown")
        if loss in _SEVERAL_TARGETS:
            raise multiple_targets(SOURCE)
        labels = entry("class_params") or entry("multiclass_params")  # as early versions call it
        names = labels.get("class_names")
        seen = map(int, labels.get("class_to_label", ()))  # a class without training rows has no score
        classes = tuple(_as_typed(names[at]) if names else at for at in seen)
        threshold = 0.5 if loss in _BY_CLASS else float(info.get("binclass_probability_threshold", 0.5))
        return cls(loss, *task_of(SOURCE, loss, _LOSSES), classes, threshold)

    def forest(self, scores: Scores) -> Forest:
        if scores.count > 1 and self.loss not in _BY_CLASS:
            raise multiple_targets(SOURCE)
        if not self.task.has_classes:
            return scores.regressor(self.link)
        if self.threshold == 0.5:
            return scores.classifier(self.link)
        if not 0 < self.threshold < 1:
            raise InputError(f"this {SOURCE} always decides for one class; set a probability threshold within (0, 1)")
        return scores.rescaled(1, -LOGISTIC.score(self.threshold)).classifier()


def _as_typed(label: Any) -> Any:
    """A class as the training rows had it. CatBoost has rounded a fraction to float32."""
    return float(str(np.float32(label))) if isinstance(label, float) and not label.is_integer() else label


def from_catboost(model: Any) -> ImportedModel:
    """Import a fitted CatBoost, CatBoostClassifier or CatBoostRegressor."""
    if not model.is_fitted():
        raise InputError(f"this {type(model).__name__} is not fitted; call its `fit` first")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        cause = f"this {SOURCE} has text or embedding features, from which it computes numbers that a node cannot"
        raise InputError(f"{cause}; train it without `text_features` and `embedding_features`")
    imported = _read(saved_as_json(model))
    if imported.left_to_table:  # no test row can hold a category whose name is unknown
        return imported

    def predict(rows: Floats) -> Any:
        if not imported.forest.task.has_classes:
            return model.predict(rows, prediction_type="Exponent" if imported.forest.link else "RawFormulaVal")
        answers = [str(label) for label in np.ravel(model.predict(rows, prediction_type="Class"))]
        key = key_function(imported.classes, answers)
        places = {key(label): at for at, label in enumerate(imported.classes)}
        return np.array([places[key(label)] for label in answers])

    return verified(imported, predict)


def read_catboost(text: str) -> ImportedModel:
    imported = _read(text)
    if imported.left_to_table:
        cause = f"this {SOURCE} knows categories only by their hashes"
        raise InputError(f"{cause}; save it with {SAVE_WITH_NAMES}, where X has the training rows")
    return imported


def _read(text: str) -> ImportedModel:
    document = json.loads(text)
    only_known(SOURCE, "entry", document, _MODEL_KEYS)
    meaning = Meaning.of(document.get("model_info", {}))
    features = _Features(document["features_info"])
    trees = [_oblivious_tree(saved, features) for saved in document.get("oblivious_trees") or ()]
    trees += [_nested_tree(saved, features) for saved in document.get("trees") or ()]
    counts = {len(tree.votes) for tree in trees} or {1}
    if len(counts) > 1:
        raise damaged("its trees differ in their number of scores")
    scale, bias = document.get("scale_and_bias", (1, 0))
    scores = Scores(tuple(trees), np.zeros(counts.pop())).rescaled(scale, np.array(bias or 0, np.float64))
    rules = InputRules(dict.fromkeys(features.categorical.values(), features.category_names))
    model = ImportedModel(SOURCE, meaning.forest(scores), features.count, rules, features.names, meaning.classes)
    model.left_to_table = features.hashed
    model.pools_categories = features.category_names is not None
    model.expected_gaps = features.with_gaps
    return model


class _Splits(NamedTuple):
    """Splits as parallel arrays. The last entry stands for a leaf."""

    feature: Ints
    threshold: Floats
    gap_left: np.ndarray
    code: Ints  # of the category that goes right, or -1


class _Features:
    """A model's features. CatBoost numbers its numeric and its categorical ones apart."""

    def __init__(self, info: dict[str, Any]) -> None:
        if info.get("ctrs"):
            cause = f"this {SOURCE} splits on statistics that it learnt of categorical features (CTRs)"
            remedy = f"train it with `one_hot_max_size=255` and save it with {SAVE_WITH_NAMES}"
            raise InputError(
                f"{cause}, which nodes do not compute; {remedy}, or give it the categories' codes as numeric features"
            )
        only_known(SOURCE, "entry", info, _FEATURE_KEYS)
        numeric, categorical = (info.get(key) or [] for key in ("float_features", "categorical_features"))
        only_known(SOURCE, "way for gaps", (each["nan_value_treatment"] for each in numeric), "AsIs AsFalse AsTrue")
        names = {each["flat_feature_index"]: each.get("feature_id") for each in numeric + categorical}
        is_named = all(names.values())
        columns = sorted(names) if is_named else range(max(names) + 1)  # `drop_unused_features` leaves holes
        self.count = len(columns)
        self.names = [names[column] for column in columns] if is_named else []
        places = {column: at if is_named else column for at, column in enumerate(sorted(names))}
        self.numeric = {each["feature_index"]: places[each["flat_feature_index"]] for each in numeric}
        self.categorical = {each["feature_index"]: places[each["flat_feature_index"]] for each in categorical}
        self.with_gaps = frozenset(self.numeric[each["feature_index"]] for each in numeric if each["has_nans"])
        self._gaps_go_right = {
            each["feature_index"] for each in numeric if each["has_nans"] and each["nan_value_treatment"] == "AsTrue"
        }
        self._read_categories(categorical, hashes_by_name(info))

    def _read_categories(self, categorical: list[dict[str, Any]], by_name: dict[str, int]) -> None:
        """Give a code to each category's hash. `by_name` has the names of all features' categories together."""
        split_on = {
            self.categorical[each["feature_index"]]: [value % HASHES for value in each.get("values", ())]
            for each in categorical
        }
        is_named = bool(by_name) and set().union(*split_on.values()) <= set(by_name.values())
        self.category_names = sorted(by_name) if is_named else None
        self.hashed = HashedCategories(split_on) if categorical and not is_named else None
        named = [by_name[name] for name in self.category_names or ()]
        self._codes = {at: {own: code for code, own in enumerate(named or hashes)} for at, hashes in split_on.items()}

    def splits(self, saved: list[dict[str, Any]]) -> _Splits:
        only_known(SOURCE, "kind of split", (each["split_type"] for each in saved), "FloatFeature OneHotFeature")
        feature, border, gap_left, code = zip(*map(self._split, saved), (0, 0.0, False, -1), strict=True)
        threshold = at_most_in_float32(np.array(border, np.float32).astype(np.float64))
        return _Splits(np.array(feature), threshold, np.array(gap_left), np.array(code))

    def _split(self, saved: dict[str, Any]) -> tuple[int, float, bool, int]:
        if saved["split_type"] == "OneHotFeature":
            feature = self.categorical[saved["cat_feature_index"]]
            return feature, 0.0, True, self._codes[feature][saved["value"] % HASHES]
        at = saved["float_feature_index"]
        return self.numeric[at], saved["border"], at not in self._gaps_go_right, -1


def _oblivious_tree(saved: dict[str, Any], features: _Features) -> VotingTree:
    """A tree with one split for each level. The first gives the lowest bit of a leaf's index, so it comes last."""
    depth = len(saved["splits"] or ())
    leaves = 2**depth
    values = np.array(saved["leaf_values"], np.float64).reshape(leaves, -1)
    which = np.concatenate([np.repeat(np.arange(depth)[::-1], 2 ** np.arange(depth)), np.full(leaves, -1)])
    return _tree(features.splits(saved["splits"] or []), which, values)


def _nested_tree(root: dict[str, Any], features: _Features) -> VotingTree:
    """A tree that was grown by the policy Depthwise or Lossguide."""
    vertices = [root]
    for vertex in vertices:
        if "value" not in vertex:
            vertices += vertex["left"], vertex["right"]
    is_leaf = np.array(["value" in vertex for vertex in vertices])
    splits = features.splits([vertex["split"] for vertex in vertices if "value" not in vertex])
    values = np.array([np.ravel(vertex["value"]) for vertex in vertices if "value" in vertex], np.float64)
    return _tree(splits, np.where(is_leaf, -1, np.cumsum(~is_leaf) - 1), values)


def _tree(splits: _Splits, which: Ints, leaf_values: Floats) -> VotingTree:
    """The tree whose vertices, level by level, have these of the splits. A leaf has -1."""
    is_leaf = which < 0
    left = np.where(is_leaf, -1, 2 * np.cumsum(~is_leaf) - 1)
    votes = np.zeros((leaf_values.shape[1], len(which)))
    votes[:, is_leaf] = leaf_values.T
    codes = splits.code[which]
    sets = {at: frozenset({int(codes[at])}) for at in np.flatnonzero(codes >= 0).tolist()}
    tree = plain_tree(splits.feature[which], splits.threshold[which], left, left + 1, votes[0])
    return VotingTree(mirrored(library_tree(tree, splits.gap_left[which], sets), list(sets)), dict(enumerate(votes)))
