"""LightGBM's models, read from their text. treelite loses the way that a split sends zeros under `zero_as_missing`."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from noisyvote.models.trees.forest import Forest, summed_by_class
from noisyvote.models.trees.importers.category_lists import CategoryLists, Trained
from noisyvote.models.trees.importers.model import ImportedModel, InputRules
from noisyvote.models.trees.importers.refusals import one_class, only_known, task_of
from noisyvote.models.trees.importers.trees import LibraryTree, codes_in, library_tree
from noisyvote.models.trees.importers.verification import class_indices, verified
from noisyvote.models.trees.thresholds import plain_tree
from noisyvote.tasks import BINARY, REGRESSION, Task
from noisyvote.tasks.link_functions import LOG, LOGISTIC, LinkFunction
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

_SOURCE = "LightGBM model"
_BY_CLASS = ("multiclass", "multiclassova")
_OBJECTIVES: dict[str, tuple[Task, LinkFunction | None]] = {
    **dict.fromkeys(("binary", "cross_entropy", "xentropy"), (BINARY, LOGISTIC)),
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), (REGRESSION, None)),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), (REGRESSION, LOG)),
    **dict.fromkeys(_BY_CLASS, (BINARY, None)),  # the number of classes settles the task
}
_KEYS = (
    "version num_class num_tree_per_iteration label_index max_feature_idx objective feature_names feature_infos "
    "monotone_constraints tree_sizes Tree num_leaves num_cat split_feature split_gain threshold decision_type "
    "left_child right_child leaf_value leaf_weight leaf_count internal_value internal_weight internal_count "
    "cat_boundaries cat_threshold is_linear shrinkage"
)
_END = re.compile(r"\nend of trees|\nfeature[ _]importances:")  # version 2 has only the second
_CATEGORICAL, _GAP_LEFT = 0b01, 0b10  # in a split's decision_type, as are the next
_MISSING_TYPE = 0b1100
_ZERO_IS_MISSING = 0b0100
_NAN_IS_MISSING = 0b1000
_ZERO = 1.0000000180025095e-35  # LightGBM takes anything smaller for 0


def from_lightgbm(model: Any) -> ImportedModel:
    """Import a LightGBM Booster or its wrapper. Both write, and predict with, the trees up to the best round."""
    classes = getattr(model, "classes_", None)
    if classes is not None and model.get_params().get("pred_early_stop"):
        cause = f"this {_SOURCE} skips trees once it is sure (pred_early_stop), and every node sends its word"
        raise InputError(f"{cause}; turn that setting off")
    imported = read_lightgbm(getattr(model, "booster_", model).model_to_string(), () if classes is None else classes)

    def predict(rows: Floats) -> Any:
        answers = model.predict(rows)
        if not imported.forest.task.has_classes:
            return answers
        if classes is not None:
            return class_indices(answers, classes)
        return answers.argmax(axis=1) if answers.ndim == 2 else answers > 0.5

    return verified(imported, predict)


def read_lightgbm(text: str, classes: Iterable[object] = ()) -> ImportedModel:
    text = text.replace("\r\n", "\n")
    end = _END.search(text)
    if not end:
        raise InputError(f"this {_SOURCE} is cut short; save it again")
    trees, rest = text[: end.start()], text[end.start() :]

    def entries(key: str) -> list[str]:
        return " ".join(re.findall(rf"^{key}=(.*)$", trees, re.MULTILINE)).split(" ")

    classes = tuple(classes)
    if len(classes) == 1:
        raise one_class(_SOURCE)
    if "1" in entries("is_linear"):
        raise InputError(f"this {_SOURCE} has linear leaves, and a node's are constant; train it without `linear_tree`")
    if entries("version") == [""]:
        raise InputError(f"this {_SOURCE} is in the format of a version before 2.1; train it with a later one")
    only_known(_SOURCE, "format", entries("version"), "v2 v3 v4")
    only_known(_SOURCE, "entry", re.findall(r"^(\w+)=", trees, re.MULTILINE), _KEYS)
    objective = " ".join(word for word in entries("objective") if ":" not in word)
    task, link = task_of(_SOURCE, objective or "custom", _OBJECTIVES)
    if slope := re.search(r"^objective=binary .*sigmoid:(\S+)", trees, re.MULTILINE):
        link = LinkFunction("logistic", float(slope[1]))

    read = tuple(map(_tree, trees.split("\nTree=")[1:]))
    forest = Forest(read, task, averaged="\naverage_output" in trees, tie=-1, link=link)
    count = int(entries("num_class")[0])
    if (count > 1) != (objective in _BY_CLASS) or len(read) % count:
        raise InputError(f"the model is damaged: its trees and objective do not suit num_class={count}; save it again")
    if count > 1:
        forest = summed_by_class(read, np.zeros(count), forest.averaged)
    trained = _trained(entries("feature_infos"), read)
    lists = CategoryLists(_saved_lists(rest), trained, list(range(len(trained))))
    placed = lists.only_placement()
    by_category = dict.fromkeys(at for at, feature in enumerate(trained) if feature.codes is not None)
    rules = InputRules({**by_category, **_declared(rest), **(placed or {})}, _blank(entries("decision_type")))
    features = int(entries("max_feature_idx")[0]) + 1
    model = ImportedModel(_SOURCE, forest, features, rules, entries("feature_names"), classes)
    model.left_to_table = lists if placed is None else None
    splits = zip(filter(None, entries("split_feature")), filter(None, entries("decision_type")), strict=True)
    model.expected_gaps = frozenset(int(at) for at, decision in splits if int(decision) & _MISSING_TYPE)
    return model


def _tree(text: str) -> LibraryTree:
    """One tree, with its splits first and then its leaves. The file gives leaf k as the child -k - 1."""
    saved = dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))
    values = np.array(saved["leaf_value"].split(), np.float64)
    splits = len(values) - 1

    def numbers(key: str, kind: type = np.int64) -> Any:
        """An entry for each split, and 0 for each leaf."""
        return np.pad(np.array(saved[key].split() if splits else (), kind), (0, len(values)))

    def children(key: str) -> Any:
        child = numbers(key)
        return np.where(np.arange(len(child)) >= splits, -1, np.where(child < 0, splits - child - 1, child))

    decisions = numbers("decision_type")
    thresholds = numbers("threshold", np.float64)
    by_category, has_way = decisions & _CATEGORICAL > 0, decisions & _MISSING_TYPE > 0
    gap_left = np.where(has_way, decisions & _GAP_LEFT > 0, thresholds >= 0) & ~by_category  # else a gap counts as 0
    bounds, words = ([int(word) for word in saved.get(key, "").split()] for key in ("cat_boundaries", "cat_threshold"))
    places = {at: int(thresholds[at]) for at in np.flatnonzero(by_category).tolist()}  # of the sets that go left
    sets = {at: codes_in(words[bounds[place] : bounds[place + 1]]) for at, place in places.items()}
    links = children("left_child"), children("right_child")
    tree = plain_tree(numbers("split_feature"), thresholds, *links, np.pad(values, (splits, 0)))
    return library_tree(tree, gap_left, sets)


def _blank(decision_types: list[str]) -> tuple[float, float] | None:
    """The numbers that count as missing. A split without a way for gaps takes them for 0, so it is unaffected."""
    decisions = {int(entry) for entry in decision_types if entry}
    only_known(_SOURCE, "kind of split", decisions, " ".join(map(str, range(12))))
    kinds = {decision & _MISSING_TYPE for decision in decisions if not decision & _CATEGORICAL}
    if {_ZERO_IS_MISSING, _NAN_IS_MISSING} <= kinds:
        raise InputError(f"this {_SOURCE} has zero_as_missing in only some of its trees; train them all alike")
    return (-_ZERO, _ZERO) if _ZERO_IS_MISSING in kinds else None


def _saved_lists(rest: str) -> list[list[Any]]:
    """The categories of each column that was a pandas category."""
    if "\nparameters:" in rest and "\nend of parameters" not in rest:
        raise InputError(f"this {_SOURCE} is cut short; save it again")
    saved = re.search(r"^pandas_categorical:(.*)$", rest, re.MULTILINE)
    return (saved and json.loads(saved[1])) or []


def _declared(rest: str) -> dict[int, None]:
    """The features that training took as categorical, even if they were constant."""
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", rest, re.MULTILINE)
    return dict.fromkeys(map(int, declared[1].split(","))) if declared else {}


def _trained(ranges: list[str], trees: Sequence[LibraryTree]) -> list[Trained]:
    """What the file records of each feature: `none`, `[low:high]` if it is split by threshold, or else its codes."""
    read = {feature for tree in trees for feature in tree.feature[tree.left >= 0].tolist()}
    features = []
    for at, text in enumerate(ranges):
        numbers = [] if text == "none" else [float(number) for number in text.strip("[]").split(":")]
        codes = None
        if numbers and not text.startswith("["):
            numbers = [number for number in numbers if number >= 0]  # -1 stands for all others
            codes = tuple(map(int, numbers))
        features.append(Trained((min(numbers), max(numbers)) if numbers else None, codes, at in read))
    return features
