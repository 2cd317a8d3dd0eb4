"""XGBoost's models, read from their JSON or UBJSON. treelite refuses the files that name their categories."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from noisyvote.models.trees.forest import Forest, summed_by_class
from noisyvote.models.trees.importers import ubjson
from noisyvote.models.trees.importers.model import ImportedModel, InputRules, Omissions
from noisyvote.models.trees.importers.refusals import multiple_targets, only_known, task_of
from noisyvote.models.trees.importers.trees import LibraryTree, learnt_gaps, library_tree, mirrored
from noisyvote.models.trees.importers.verification import verified
from noisyvote.models.trees.thresholds import at_most_in_float32, below_in_float32, plain_tree
from noisyvote.tasks import BINARY, REGRESSION, Task
from noisyvote.tasks.link_functions import LOG, LOGISTIC, LinkFunction
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

_SOURCE = "XGBoost model"
_PLAIN_SUMS = ("squarederror", "linear", "absoluteerror", "pseudohubererror", "quantileerror", "squaredlogerror")
_BY_CLASS = ("multi:softprob", "multi:softmax")
_OBJECTIVES: dict[str, tuple[Task, LinkFunction | None]] = {
    "binary:logistic": (BINARY, LOGISTIC),
    "binary:hinge": (BINARY, None),
    "reg:logistic": (REGRESSION, LOGISTIC),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), (REGRESSION, LOG)),
    **{f"reg:{loss}": (REGRESSION, None) for loss in _PLAIN_SUMS},
    **dict.fromkeys(_BY_CLASS, (BINARY, None)),  # the number of classes settles the task
}
_LEARNER_KEYS = "attributes feature_names feature_types gradient_booster learner_model_param objective"
_SIZE_KEYS = "base_score boost_from_average num_class num_feature num_target"
_MODEL_KEYS = "cats gbtree_model_param iteration_indptr tree_info trees weight_drop"
_TREE_KEYS = (
    "base_weights categories categories_nodes categories_segments categories_sizes default_left id leaf_child_counts "
    "left_children loss_changes parents right_children split_conditions split_indices split_type sum_hessian tree_param"
)
_WHOLE_NAMES_SINCE = [3, 3]  # earlier versions count a category's characters and not its bytes, and so cut names short


def from_xgboost(model: Any) -> ImportedModel:
    """Import an XGBoost Booster, or its scikit-learn wrapper."""
    wrapped = hasattr(model, "get_booster")
    content = bytes((model.get_booster() if wrapped else model).save_raw("ubj"))
    imported = read_xgboost(content, {"missing": model.missing} if wrapped else {})

    def predict(rows: Floats) -> Any:
        answers = (model.predict if wrapped else model.inplace_predict)(rows, validate_features=False)
        if answers.ndim == 2:
            return answers.argmax(axis=1)
        return answers > 0.5 if imported.forest.task == BINARY else answers

    return verified(imported, predict)


def read_xgboost(content: bytes, wrapper: dict[str, Any] | None = None) -> ImportedModel:
    """Read JSON or UBJSON. `wrapper` has a scikit-learn wrapper's settings, or is empty. Default: those in the file."""
    document = ubjson.loads(content) if content.startswith(b"{L") else json.loads(content)
    if "learner" not in document:
        if "tree_info" in document:
            raise InputError("it is LightGBM's `dump_model`, which LightGBM cannot load; write it with `save_model`")
        cause = "it is JSON, but no model that XGBoost or CatBoost saved"
        raise InputError(f"{cause}; write it with `save_model`, not `dump_model`")
    learner = document["learner"]
    model = _known_model(learner)
    task, link = task_of(_SOURCE, learner["objective"]["name"], _OBJECTIVES)
    if wrapper is None:
        attributes = learner["attributes"]
        wrapper = {"is_wrapped": True, **json.loads(attributes["scikit_learn"])} if "scikit_learn" in attributes else {}

    sizes = learner["learner_model_param"]
    scores = max(int(sizes["num_class"]), 1)
    if (scores > 1) != (learner["objective"]["name"] in _BY_CLASS):
        cause = f"this {_SOURCE} has the objective '{learner['objective']['name']}' with num_class={scores}"
        raise InputError(f"{cause}; train it with {' or '.join(_BY_CLASS)} on two classes or more")
    count, notes = _trees_in_use(learner["attributes"], model, wrapper, scores)
    weights = learner["gradient_booster"].get("weight_drop", model.get("weight_drop", ()))  # dart's
    trees = tuple(_tree(model["trees"][at], weights[at] if len(weights) else 1) for at in range(count))
    bases = np.array(sizes["base_score"].strip("[]").split(","), np.float32).astype(np.float64)
    if scores > 1:  # one base score for all classes before version 3.1
        forest = summed_by_class(_in_rounds(trees, model["tree_info"], scores), np.broadcast_to(bases, scores))
    else:
        forest = Forest(trees, task, False, link.score(bases.item()) if link else bases.item(), tie=-1, link=link)
    rules = InputRules(_categories(learner, model, list(document["version"])), takes_new_categories=False)
    missing = wrapper.get("missing")
    if missing is not None and not np.isnan(missing):
        if rules.categories:
            raise InputError(f"this {_SOURCE} has both categories and missing={missing}; train it with NaN for gaps")
        marker = np.array([missing], np.float32)  # every number that rounds to it is missing
        lowest = np.nextafter(below_in_float32(marker), np.inf)
        highest = at_most_in_float32(marker.astype(np.float64))
        rules = rules._replace(blank=(lowest.item(), highest.item()))
    classes = wrapper.get("classes_") or ()  # version 1 encodes labels itself
    names = learner.get("feature_names", ())
    imported = ImportedModel(_SOURCE, forest, sizes["num_feature"], rules, names, classes, notes)
    imported.omissions = Omissions(marker="missing" not in wrapper, zeros_as_gaps="missing" not in wrapper)
    imported.expected_gaps = learnt_gaps(imported.forest.trees)
    return imported


def _in_rounds(trees: Sequence[LibraryTree], owners: Sequence[int], classes: int) -> list[LibraryTree]:
    """The trees in rounds of one for each class. Under `num_parallel_tree` the file has several of a class in a row."""
    by_class = [np.flatnonzero(np.asarray(owners[: len(trees)]) == k) for k in range(classes)]
    if any(len(own) * classes != len(trees) for own in by_class):
        raise InputError("the model is damaged: its classes differ in their number of trees; save it again")
    return [trees[at] for at in np.ravel(by_class, order="F").tolist()]


def _tree(saved: dict[str, Any], weight: float) -> LibraryTree:
    """One tree. A leaf keeps its value in the threshold's place, and a category in a split's set goes right."""
    numbers = np.array(saved["split_conditions"], np.float32)
    thresholds = below_in_float32(numbers)
    values = numbers.astype(np.float64) * float(weight)
    tree = plain_tree(saved["split_indices"], thresholds, saved["left_children"], saved["right_children"], values)
    spans = zip(*(saved.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes")), strict=True)
    sets = {int(at): frozenset(map(int, saved["categories"][start : start + size])) for at, start, size in spans}
    if (np.flatnonzero(saved.get("split_type", ())).tolist()) != sorted(sets):
        raise InputError("the model is damaged: a categorical split has no categories; save it again")
    return mirrored(library_tree(tree, saved["default_left"], sets), list(sets))


def _known_model(learner: dict[str, Any]) -> dict[str, Any]:
    """Return the part that holds the trees. Refuses whatever is not known to be one sum of them."""
    sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
    if booster["name"] == "gblinear":
        raise InputError(f"this {_SOURCE} is linear (gblinear), and a node holds trees; train it with gbtree")
    if int(sizes.get("num_target", 1)) > 1:
        raise multiple_targets(_SOURCE)
    only_known(_SOURCE, "booster", [booster["name"]], "gbtree dart")
    model: dict[str, Any] = booster.get("gbtree", booster)["model"]
    if any(int(tree["tree_param"].get("size_leaf_vector", 1)) > 1 for tree in model["trees"]):
        cause = f"this {_SOURCE} has vector leaves (multi_output_tree)"
        raise InputError(f"{cause}; train it with `multi_strategy='one_output_per_tree'`")
    for part, keys in (learner, _LEARNER_KEYS), (sizes, _SIZE_KEYS), (model, _MODEL_KEYS):
        only_known(_SOURCE, "entry", part, keys)
    for tree in model["trees"]:
        only_known(_SOURCE, "entry", tree, _TREE_KEYS)
        only_known(_SOURCE, "kind of split", np.unique(tree.get("split_type", ())), "0 1")
    return model


def _trees_in_use(
    attributes: dict[str, str], model: dict[str, Any], wrapper: dict[str, Any], scores: int
) -> tuple[int, list[Message]]:
    """How many trees predict, and a note. After early stopping a wrapper stops at the best round; a Booster goes on."""
    count = len(model["trees"])
    if "best_iteration" not in attributes:
        return count, []
    rounds = int(attributes["best_iteration"]) + 1
    if each_round := model["gbtree_model_param"].get("num_parallel_tree"):
        best = rounds * int(each_round)
    else:  # before version 1.6
        limit = attributes.get("best_ntree_limit") or wrapper.get("best_ntree_limit")
        best = int(limit or rounds * (wrapper.get("num_parallel_tree") or 1))
    best *= scores
    if best >= count:
        return count, []
    if wrapper:
        return best, [Message.of("model.stopped_early", best=best, trees=count)]
    return count, [Message.of("model.early_stopping_ignored", best=best, trees=count)]


def _categories(learner: dict[str, Any], model: dict[str, Any], version: list[int]) -> dict[int, Sequence[Any] | None]:
    """The categories of each categorical feature, which files hold from version 3.1 on."""
    features = [at for at, kind in enumerate(learner.get("feature_types", ())) if kind == "c"]
    found: dict[int, Sequence[Any] | None] = dict.fromkeys(features)
    for at, encoded in enumerate(model.get("cats", {}).get("enc", ())):
        if "offsets" not in encoded:
            found[at] = np.asarray(encoded["values"]).tolist() or None
        elif len(encoded["offsets"]):
            text = np.asarray(encoded["values"]).astype(np.uint8).tobytes()
            if version < _WHOLE_NAMES_SINCE and not text.isascii():
                cause = f"XGBoost {version[0]}.{version[1]} garbles the names of categories that are not plain ASCII"
                raise InputError(f"{cause}, as feature {at}'s are; rename them or update XGBoost, and train it again")
            found[at] = [text[start:stop].decode() for start, stop in pairwise(encoded["offsets"])]
    return found
