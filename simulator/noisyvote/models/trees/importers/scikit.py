"""scikit-learn's tree ensembles, fitted or saved with skops."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import chain
from typing import Any
from warnings import catch_warnings
from zipfile import ZipFile

import numpy as np

from noisyvote.datasets.tables.files import import_extra
from noisyvote.models.scikit_objects import KEPT_BY_A_SEARCH, class_name, steps_of, untrusted
from noisyvote.models.trees.cart import from_cart
from noisyvote.models.trees.forest import Forest, one_for_each_class, rescaled, rewired, summed_by_class
from noisyvote.models.trees.importers.model import ImportedModel, InputRules
from noisyvote.models.trees.importers.pipelines import behind_steps
from noisyvote.models.trees.importers.refusals import multiple_targets, one_class, only_known, task_of
from noisyvote.models.trees.importers.transformers import release
from noisyvote.models.trees.importers.trees import codes_in, library_tree
from noisyvote.models.trees.importers.verification import class_indices, verified
from noisyvote.models.trees.thresholds import plain_tree
from noisyvote.tasks import REGRESSION, Task, task_for
from noisyvote.tasks.link_functions import LOG
from noisyvote.wording import Message
from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.trees.tree import Tree

_SINGLE = ("DecisionTree", "ExtraTree")
_PLAIN_LOSSES = ("squared_error", "absolute_error", "quantile")
_LINKS = dict.fromkeys(_PLAIN_LOSSES) | {"poisson": LOG, "gamma": LOG}
_USABLE = "a forest, bagged trees or gradient boosting from scikit-learn, XGBoost, LightGBM or CatBoost"
_SAVE_PLAIN = "save a plain scikit-learn ensemble, or use XGBoost's, LightGBM's or CatBoost's `save_model`"
_FROM_PYTHON = "load the pipeline yourself, and give it from Python as `ensemble.model`"
# skops leaves the first two to the caller, as the library follows their indices unchecked; here they are checked
# before any prediction. The others are how the library passes columns on, and how an imputer notes their type.
_TRUSTED = frozenset(
    {
        "sklearn.tree._tree.Tree",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.utils.validation.check_array",
        "functools.partial",
        "numpy.dtype",
    }
)
# What a fitted model keeps from its training, and never calls again: losses, and a pipeline's ways to choose columns.
_KEPT_FROM_TRAINING = re.compile(
    r"(sklearn\._loss\.)?_loss\.Cy\w+"
    r"|sklearn\.feature_selection\._(univariate_selection|mutual_info)\.\w+"
    r"|sklearn\.compose\._column_transformer\.(make_column_selector|_RemainderColsList)"
    rf"|builtins\.object|numpy\.number|{KEPT_BY_A_SEARCH}"
)
_SHARES_SINCE = 1, 4  # earlier classifiers keep counts in their leaves, which a later `predict` takes for shares
_SAVED_BY = re.compile(rb'"_sklearn_version": \{[^{}]*?"content": "\\"([\w.+]+)')
_CART_FIELDS = (
    "left_child right_child feature threshold impurity n_node_samples weighted_n_node_samples missing_go_to_left "
    "left_cat_bitset split_kind"
)
_HISTOGRAM_FIELDS = (
    "value count feature_idx num_threshold missing_go_to_left left right gain depth is_leaf bin_threshold "
    "is_categorical bitset_idx"
)
_BITSET_SPLIT, _HASHED_SPLIT = 1, 2


def read_skops(content: bytes) -> ImportedModel:
    from sklearn import __version__ as installed

    skops = import_extra("skops.io")
    with ZipFile(BytesIO(content)) as archive:
        schema = archive.read("schema.json")
    found = _SAVED_BY.search(schema)
    saved = found[1].decode() if found else installed
    versions = f"saved by scikit-learn {saved}, and {installed} is installed"
    cannot_load = InputError(
        f"it was {versions}, which cannot load it; save it with the version that is installed here"
    )
    is_current = release(saved) == release(installed)
    unknown = skops.get_untrusted_types(data=content)
    if foreign := sorted(name for name in unknown if name not in _TRUSTED and not _KEPT_FROM_TRAINING.fullmatch(name)):
        if not is_current and all(name.startswith("sklearn.") for name in foreign):
            raise cannot_load
        raise untrusted(foreign, schema, _FROM_PYTHON if b'"Pipeline"' in schema else _SAVE_PLAIN)
    try:
        with catch_warnings(action="ignore"):
            model = skops.loads(content, trusted=unknown)
            imported, predict = _with_predict(model)
    except Exception as error:
        if is_current or isinstance(error, InputError):
            raise
        raise cannot_load from error
    if is_current:
        return verified(imported, predict)
    if release(saved) >= _SHARES_SINCE or not imported.forest.task.has_classes:
        with suppress(AttributeError):  # the installed `predict` may need attributes that were added since
            return verified(imported, predict)
    imported.notes += (Message.of("model.not_verified", saved=saved, installed=installed),)
    return imported


def from_scikit(model: Any) -> ImportedModel:
    return verified(*_with_predict(model))


def _with_predict(model: Any) -> tuple[ImportedModel, Callable[[Floats], Any]]:
    """An estimator or a pipeline of this library, and its own `predict` for `verified`."""
    *steps, estimator = steps_of(model)
    imported = _imported(estimator)
    return behind_steps(model, imported) if steps else (imported, partial(_predict, estimator, imported))


def _imported(model: Any) -> ImportedModel:
    from sklearn.utils import get_tags

    source = type(model).__name__
    family = _family(model)
    if source.endswith("SearchCV"):
        raise InputError(f"this {source} has no `best_estimator_`; fit it, with `refit=True`")
    if family not in _FORESTS:
        raise InputError(f"a {source} cannot be imported; use {_USABLE}")
    if not hasattr(model, "n_features_in_"):
        raise InputError(f"this {source} is not fitted; call its `fit` first")
    if getattr(model, "n_outputs_", 1) > 1:
        raise multiple_targets(source)
    classes = getattr(model, "classes_", ())
    count = len(classes)
    if count == 1:
        raise one_class(source)
    task = task_for("classification", count if count > 2 else 1) if source.endswith("Classifier") else REGRESSION
    forest = _FORESTS[family](model, task)
    takes_gaps = False
    with suppress(AttributeError):  # of a model that another version saved
        takes_gaps = get_tags(model).input_tags.allow_nan
    rules = InputRules(_categories(model), takes_gaps=takes_gaps)
    names = getattr(model, "feature_names_in_", ())
    imported = ImportedModel(source, forest, model.n_features_in_, rules, names, classes)
    imported.expected_gaps = frozenset(_learnt_gaps(model) if takes_gaps else ())
    return imported


def _learnt_gaps(model: Any) -> Iterator[int]:
    """The features for which a split sends gaps to its smaller child, as only one that was trained on gaps does."""
    if hasattr(model, "_predictors"):
        for predictor in chain.from_iterable(model._predictors):
            splits, sizes = predictor.nodes[predictor.nodes["is_leaf"] == 0], predictor.nodes["count"]
            is_learnt = _to_smaller(splits["missing_go_to_left"], sizes[splits["left"]], sizes[splits["right"]])
            yield from _histogram_columns(model)[splits["feature_idx"][is_learnt]].tolist()
        return
    members = np.ravel(getattr(model, "estimators_", [model]))
    by_member = getattr(model, "estimators_features_", [np.arange(model.n_features_in_)] * len(members))
    for fitted, columns in zip(members, by_member, strict=True):
        tree, sizes = fitted.tree_, fitted.tree_.n_node_samples
        is_learnt = _to_smaller(tree.missing_go_to_left, sizes[tree.children_left], sizes[tree.children_right])
        yield from np.asarray(columns)[tree.feature[is_learnt]].tolist()


def _to_smaller(goes_left: Ints, left_sizes: Ints, right_sizes: Ints) -> Flags:
    return np.where(goes_left, left_sizes < right_sizes, right_sizes < left_sizes)


def _predict(model: Any, imported: ImportedModel, codes: Floats) -> Any:
    """The library's own answers for rows that hold categories as their codes."""
    import pandas as pd

    rows = pd.DataFrame(codes)
    for at, names in imported.rules.categories.items():
        rows[at] = [np.nan if np.isnan(code) else (names or ())[int(code)] for code in codes[:, at]]
    answers = model.predict(rows.set_axis(imported.names, axis=1) if imported.names else rows.to_numpy())
    return class_indices(answers, model.classes_) if imported.forest.task.has_classes else answers


def _categories(model: Any) -> dict[int, Sequence[Any] | None]:
    """The categories of each categorical feature, from the encoder that the model puts before its trees."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    if getattr(model, "_preprocessor", None) is None:
        cause = f"this {type(model).__name__} does not hold its categories"
        raise InputError(f"{cause}; import the whole ensemble, trained with scikit-learn 1.4 or later")
    encoder = model._preprocessor.transformers_[0][1]
    features = np.flatnonzero(model.is_categorical_).tolist()
    lists = ([name for name in names.tolist() if name == name] for names in encoder.categories_)  # without NaN
    return dict(zip(features, lists, strict=True))


def _family(model: Any) -> str | None:
    """The class's name without Classifier or Regressor; None for a subclass, which may predict in its own way."""
    name = class_name(model)
    return name and name.removesuffix("Classifier").removesuffix("Regressor")


def _cart(fitted: Any, value: Floats | None = None) -> Tree:
    """One fitted tree with its ways for gaps and its sets of categories, and with its own leaf values or these."""
    source = type(fitted).__name__
    nodes = fitted.tree_.__getstate__()["nodes"]
    only_known(source, "entry", nodes.dtype.names, _CART_FIELDS)
    kinds = nodes["split_kind"] if "split_kind" in nodes.dtype.names else np.zeros(0, np.int64)
    if _HASHED_SPLIT in kinds:
        cause = f"this {source} splits categorical features at random, by a hash"
        raise InputError(f"{cause}; use a random forest, or encode the categories as numbers")
    only_known(source, "kind of split", np.unique(kinds), "-1 0 1")
    sets = {at: codes_in(nodes["left_cat_bitset"][at]) for at in np.flatnonzero(kinds == _BITSET_SPLIT).tolist()}
    return library_tree(from_cart(fitted, value), nodes["missing_go_to_left"], sets)


def _member(fitted: Any, task: Task, seen: Ints | None = None) -> list[Tree]:
    """A member's tree for each word. A classifier's leaf is p(+1) - p(-1), or one of more classes' probability.

    `seen` has the indices of the classes that the member was trained on. Default: all.
    """
    if not task.has_classes:
        return [_cart(fitted)]
    counts = fitted.tree_.value[:, 0]
    shares = np.zeros((len(counts), max(task.words, 2)))
    shares[:, slice(None) if seen is None else seen] = counts
    totals = np.maximum(counts.sum(axis=1), np.finfo(float).tiny)
    if task.words == 1:
        return [_cart(fitted, (shares[:, 1] - shares[:, 0]) / totals)]
    return one_for_each_class(_cart(fitted), shares / totals[:, None])


def _averaged(model: Any, task: Task) -> Forest:
    """A random forest, extra trees, or a single tree."""
    trees = tuple(tree for fitted in getattr(model, "estimators_", [model]) for tree in _member(fitted, task))
    return Forest(trees, task, averaged=True, tie=-1)


def _bagged(model: Any, task: Task) -> Forest:
    trees = []
    for fitted, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        if _family(fitted) not in _SINGLE:
            raise InputError(
                f"it bags {type(fitted).__name__}, and only trees are imported; `bagging` trains any `estimator`"
            )
        if getattr(fitted, "is_categorical_", None) is not None:
            raise InputError("it bags trees that each encode categorical features; use a random forest")
        if fitted.n_outputs_ > 1:
            raise multiple_targets(type(model).__name__)
        seen = fitted.classes_.astype(np.int64) if task.has_classes else None
        trees += [rewired(tree, np.array(columns, np.int64)) for tree in _member(fitted, task, seen)]
    return Forest(tuple(trees), task, averaged=True, tie=-1)


def _boosted(model: Any, task: Task) -> Forest:
    only_known(type(model).__name__, "loss", [model.loss], f"{' '.join(_PLAIN_LOSSES)} huber log_loss exponential")
    if model.init not in (None, "zero"):
        cause = f"it starts from `init={type(model.init).__name__}`, and only a constant base score can be kept"
        raise InputError(f"{cause}; train it with the default `init`")
    trees = tuple(rescaled(_cart(fitted), model.learning_rate) for fitted in model.estimators_.ravel())
    if task.words > 1:
        priors = np.ones(task.words) if model.init == "zero" else model.init_.class_prior_
        logs = np.log(np.maximum(priors, np.finfo(float).eps))
        return summed_by_class(trees, logs - logs.mean())
    base = 0.0
    if model.init is None and not task.has_classes:
        base = model.init_.constant_.item()
    elif model.init is None:
        minus, plus = model.init_.class_prior_
        base = float(np.log(plus / minus)) * (0.5 if model.loss == "exponential" else 1)
    return Forest(trees, task, averaged=False, base=base)


def _histogram_columns(model: Any) -> Ints:
    """The column for each feature of the trees, which see the categorical ones first."""
    if model.is_categorical_ is None:
        return np.arange(model.n_features_in_)
    return np.argsort(~model.is_categorical_, kind="stable")


def _histogram_boosted(model: Any, task: Task) -> Forest:
    """Histogram gradient boosting, which unlike the rest of scikit-learn compares in float64."""
    source = type(model).__name__
    link = task_of(source, model.loss, {"log_loss": None} if task.has_classes else _LINKS)
    columns = _histogram_columns(model)
    trees = []
    for predictor in chain.from_iterable(model._predictors):
        nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
        only_known(source, "entry", nodes.dtype.names, _HISTOGRAM_FIELDS)
        left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
        tree = plain_tree(nodes["feature_idx"], nodes["num_threshold"], left, nodes["right"], nodes["value"])
        sets = {
            at: codes_in(bitsets[nodes["bitset_idx"][at]]) for at in np.flatnonzero(nodes["is_categorical"]).tolist()
        }
        trees.append(rewired(library_tree(tree, nodes["missing_go_to_left"], sets), columns))
    if task.words > 1:
        return summed_by_class(trees, model._baseline_prediction.ravel())
    return Forest(tuple(trees), task, averaged=False, base=model._baseline_prediction.item(), tie=-1, link=link)


_FORESTS = dict.fromkeys((*_SINGLE, "RandomForest", "ExtraTrees"), _averaged) | {
    "Bagging": _bagged,
    "GradientBoosting": _boosted,
    "HistGradientBoosting": _histogram_boosted,
}
