"""Fitting an imported model to the data: its features to the columns, and its classes to the labels."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from noisyvote.datasets import Data, Rows
from noisyvote.datasets.features import Feature, ModelCategories
from noisyvote.datasets.labels import LabelKey, are_codes, key_function
from noisyvote.datasets.tables.notation import MISSING
from noisyvote.datasets.tables.table import Column, Table
from noisyvote.models.matching import (
    NO_BETTER,
    SAMPLE_ROWS,
    TWO_CODES,
    check_class_order,
    feature_columns,
    listed_labels,
    losses_beside_constant,
    spelt,
)
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.category_lists import Shown, codes_of, number_of
from noisyvote.models.trees.importers.model import ImportedModel
from noisyvote.models.trees.importers.routing import Source, routed
from noisyvote.tasks.base import relative_balanced_error
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError, suggest

_WORTH_TELLING = 0.01  # of a constant's loss


@dataclass(frozen=True)
class OwnCategories:
    """Tells the table reader which columns are the model's categorical features, and what it calls their categories."""

    model: ImportedModel

    def __call__(self, table: Table, columns: Sequence[Column], listed: Collection[Column]) -> ModelCategories:
        names = tuple(column.name for column in columns)
        places = feature_columns(self.model, spelt(names), all(names)).tolist()
        categories = dict(self.model.rules.categories)
        cautions: list[Message] = []
        if self.model.left_to_table:
            own = [columns[place] for place in places]
            shown = Shown(
                names=[spelt(names)[place] for place in places],
                cells=lambda at: table.names_in(own[at], table.options.decimal or "."),
                raw_cells=lambda at: own[at].distinct,
                typed={at for at, column in enumerate(own) if column.is_categorical},
                listed={at for at, column in enumerate(own) if column in listed},
            )
            lists, cautions = self.model.left_to_table.lists_for(shown)
            categories |= lists
        codes = {places[at]: own for at, own in self.model.codes_in_sets.items()}
        return ModelCategories({places[at]: own for at, own in categories.items()}, tuple(cautions), codes)


def for_table(model: ImportedModel, data: Data) -> ImportedModel:
    """The model with the lists of categories that `OwnCategories` found as the table was read."""
    return _for_table(model, data, data.identity) if model.left_to_table else model


@lru_cache(maxsize=4)
def _for_table(model: ImportedModel, data: Data, _identity: object) -> ImportedModel:
    names = tuple(feature.name for feature in data.features)
    lists = map(data.model_categories.get, feature_columns(model, spelt(names), all(names)).tolist())
    return model.with_lists({at: own for at, own in enumerate(lists) if own is not None})


def matched(model: ImportedModel, data: Data) -> Forest:
    """The model's forest, reading the data's columns and scoring the data's positive class as positive."""
    return _matched(model, data, data.identity)


@lru_cache(maxsize=4)  # for the points of a sweep
def _matched(model: ImportedModel, data: Data, _identity: object) -> Forest:
    if data.labels and max(len(model.classes), len(data.labels)) > 2 and model.forest.task.has_classes:
        return _matched_by_class(model, data)
    if model.forest.task != data.task_type and not _predicts_probability(model, data):
        cause = f"the {model.source} is for {model.forest.task}, and the data's task is {data.problem}"
        raise InputError(f"{cause}; change `data.task`, or import another model")
    forest, _ = _reading(model, data.features)
    forest = replace(forest, task=data.task_type)
    if data.labels is None:
        return forest
    own, wanted = _class_keys(model, data)
    if set(own) == set(wanted):
        return forest.negated() if _is_reversed(model, data) else forest
    if own not in TWO_CODES:
        cause = f"the model's classes are {model.classes}, and the data's are {data.labels}"
        raise InputError(f"{cause}; label the data as the model's training rows were labelled")
    # A model that knows its classes only as codes is taken to mean the positive one by 1, if the rows agree.
    wrong, _ = _losses(forest, data, data.identity)
    if wrong > 0.5:
        negative, positive = data.labels
        cause = f"with its class {model.classes[1]} taken as '{positive}', the model is wrong on {wrong:.0%}"
        raise InputError(f"{cause} of the rows; if that class is '{negative}', set `data.positive` to '{negative}'")
    return forest


def _matched_by_class(model: ImportedModel, data: Data) -> Forest:
    """The forest, where it or the data have more than two classes. The table was read in the model's order of them."""
    labels = data.labels or ()
    count = len(model.classes)
    if data.positive is not None:
        cause = f"the {model.source} tells {count} classes apart, and `data.positive` makes two of them"
        raise InputError(f"{cause}; remove that key, or import a model of that class against the rest")
    if count == 2:
        cause = f"the {model.source} has two classes, and the data have {len(labels)}: {listed_labels(labels)}"
        raise InputError(f"{cause}; name the one that it detects as `data.positive`, or list some under `data.missing`")
    own, wanted = _class_keys(model, data)
    if len(set(own)) < count:
        raise InputError(f"the {model.source} has classes that differ only in case or spacing; merge them, and retrain")
    forest, _ = _reading(model, data.features)
    if own == wanted:
        return forest
    if not are_codes(model.classes) or count != len(labels):
        new = [label for label, key in zip(labels, wanted, strict=True) if key not in own]
        cause = f"the model's {count} classes are {listed_labels(model.classes)}, and the data's {len(labels)} include"
        raise InputError(
            f"{cause} {listed_labels(new or labels)}; label the data as the model's training rows were labelled"
        )
    rows, ensemble = data.sample(SAMPLE_ROWS), forest.deal(1)
    check_class_order(ensemble.results(ensemble.outputs(rows.features)), rows.targets, labels)
    return forest


def _predicts_probability(model: ImportedModel, data: Data) -> bool:
    """Whether the model has a logistic link, and so serves both to decide and to predict targets from 0 to 1."""
    if not (model.forest.link and model.forest.link.name == "logistic") or data.task_type.words > 1:
        return False
    return data.task_type.has_classes or bool(np.all(np.abs(data.sample(SAMPLE_ROWS).targets - 0.5) <= 0.5))


def _is_reversed(model: ImportedModel, data: Data) -> bool:
    """Whether the data's positive class is the one that the model scores as negative."""
    own, wanted = _class_keys(model, data)
    return len(own) == 2 and own == wanted[::-1]


def _class_keys(model: ImportedModel, data: Data) -> tuple[list[LabelKey], list[LabelKey]]:
    """The keys by which the model's classes and the data's are compared."""
    labels = data.labels or ()
    key = key_function(model.classes, labels)
    return list(map(key, model.classes)), list(map(key, labels))


def check_markers(model: ImportedModel, data: Data) -> None:
    """Refuse a table whose zeros, or whose numbers such as -999, may be gaps that the model's file does not record."""
    if data.states_its_markers or not model.may_have_unrecorded_marker:
        return
    names = tuple(feature.name for feature in data.features)
    for column in feature_columns(model, spelt(names), all(names)).tolist():
        if (marker := data.likely_marker(column)) is not None:
            raise _marker_in_doubt(model, f"'{spelt(names)[column]}' holds {marker:.10g}", marker)
    loss, constant = _losses(matched(model, data), data, data.identity)
    sparse = _loss_without_zeros(model, data, data.identity)
    if sparse < min(loss / 2, loss - _WORTH_TELLING * constant):
        change = f"its {data.task_type.headline} falls from {loss:.3g} to {sparse:.3g}"
        raise _marker_in_doubt(model, f"{change} if zeros are missing, as in a sparse matrix", 0)


def _marker_in_doubt(model: ImportedModel, sign: str, marker: float) -> InputError:
    cause = f"this {model.source} does not record which number marked a missing value in training, and {sign}"
    return InputError(f"{cause}; say `data.missing: [{marker:.10g}]` if that did, or `data.missing: []` if none did")


def cautions(model: ImportedModel, data: Data) -> Iterator[Message]:
    """Warnings on the signs that the table is not like the one that the model was trained on."""
    yield from _reading(model, data.features)[1]
    forest = matched(model, data)
    loss, constant = _losses(forest, data, data.identity)
    if loss >= NO_BETTER * constant > 0 and not _tells_classes_apart(forest, data, data.identity):
        metric = data.task_type.headline
        yield Message.of(
            "model.no_better_than_constant", source=model.source, metric=metric, loss=loss, constant=constant
        )


@lru_cache(maxsize=4)
def _tells_classes_apart(forest: Forest, data: Data, _identity: object) -> bool:
    """Whether the model is a classifier that beats a constant when all classes count alike."""
    if not forest.task.has_classes:
        return False
    rows = data.sample(SAMPLE_ROWS)
    ensemble = forest.deal(1)
    return relative_balanced_error(ensemble.results(ensemble.outputs(rows.features)), rows.targets) < NO_BETTER


@lru_cache(maxsize=4)
def _losses(forest: Forest, data: Data, _identity: object) -> tuple[float, float]:
    """The error or the MSE of the model on a sample of the rows, and that of the best constant."""
    return _losses_on(forest, data.sample(SAMPLE_ROWS))


@lru_cache(maxsize=4)
def _loss_without_zeros(model: ImportedModel, data: Data, _identity: object) -> float:
    """The model's loss if zeros are missing values, which XGBoost's files do not record; infinite if there are none."""
    rows = data.sample(SAMPLE_ROWS)
    zeros = (rows.features == 0) & [feature.categories is None for feature in data.features]
    if not zeros.any():
        return np.inf
    forest, _ = _reading(model, tuple(feature._replace(has_gaps=True) for feature in data.features))
    forest = replace(forest, task=data.task_type)
    rows = replace(rows, features=np.where(zeros, np.nan, rows.features))
    return _losses_on(forest.negated() if _is_reversed(model, data) else forest, rows)[0]


def _losses_on(forest: Forest, rows: Rows) -> tuple[float, float]:
    ensemble = forest.deal(1)
    return losses_beside_constant(forest.task, ensemble.results(ensemble.outputs(rows.features)), rows.targets)


@lru_cache(maxsize=4)
def _reading(model: ImportedModel, features: tuple[Feature, ...]) -> tuple[Forest, list[Message]]:
    """The forest that reads these features, and cautions on their categories and gaps."""
    names = tuple(feature.name for feature in features)
    sources = []
    notes: list[Message] = []
    for at, column in enumerate(feature_columns(model, spelt(names), all(names)).tolist()):
        feature = features[column]
        name = spelt(names)[column]
        if feature.has_gaps and not model.takes_gaps(at):
            cause = f"this {model.source} takes no missing values in '{name}', which has some"
            raise InputError(f"{cause}; say `data.gaps: drop`")
        if feature.categories is None and at in model.rules.categories:
            raise InputError(f"the model takes '{name}' as categories; list it under `data.categorical`")
        values = None if feature.categories is None else _values(model, at, name, feature, notes)
        sources.append(Source(column, feature.has_gaps, values, feature.stored_type))
    if any(sources[at].has_gaps for at in model.lost_gap_ways):
        notes.append(Message.of("model.lost_gap_ways"))
    return routed(model, sources, len(features)), notes


def _values(model: ImportedModel, at: int, name: str, feature: Feature, notes: list[Message]) -> Floats:
    """The number that the model's trees see for each of a column's categories."""
    own, categories = model.rules.categories.get(at), feature.categories or ()
    if own is None:
        numbers = [number_of(category) for category in categories]
        if None in numbers and at not in model.read_features:
            return np.zeros(len(categories))
        if None in numbers:
            cause = f"the model does not record what number stands for '{categories[numbers.index(None)]}' in '{name}'"
            raise InputError(f"{cause}; put into that column the codes that it was trained on")
        _check_codes(model.codes_in_sets.get(at, set()), numbers[: len(feature.categories_in_table)], name)
        if at in model.rules.categories and not model.rules.takes_new_categories:
            notes.append(Message.of("model.categories_as_codes", column=name))
        if at in model.rules.categories and model.compares_codes_as:
            codes = np.array(numbers, model.compares_codes_as).astype(np.float64)
            return np.where(codes == np.trunc(codes), codes, -1)  # no set has it
        return np.array(numbers, np.float64)
    texts = [known.strip() for known in own if isinstance(known, str)]
    if len(set(texts)) < len(texts):
        raise InputError(f"the model has categories of '{name}' that differ only in spaces; merge them, and retrain")
    in_table = feature.categories_in_table
    values = np.append(codes_of(own, in_table), codes_of(own, categories[len(in_table) :]))
    # A name such as None, which the model does not know, will have been a gap in its training.
    markers = MISSING if model.takes_gaps(at) else ()
    is_new = np.isnan(values) & [str(each).lower() not in markers for each in categories]
    if new := [categories[place] for place in np.flatnonzero(is_new).tolist()]:
        if not model.takes_new_categories(at) or len(new) == len(in_table):
            cause = f"'{name}' has {len(new):,} categories that the model was not trained on"
            remedy = f"correct them or list them under `data.missing`: {suggest(new[0], map(str, own))}"
            raise InputError(f"{cause}, such as '{new[0]}'; {remedy}")
        if model.preprocessed:
            notes.append(Message.of("model.new_encoded_categories", column=name, count=len(new)))
        else:
            notes.append(Message.of("model.new_categories", column=name, count=len(new)))
    return np.where(is_new, len(own), values) if model.preprocessed else values


def _check_codes(in_sets: set[int], in_table: Sequence[float], name: str) -> None:
    """Refuse a column that holds none of the codes which the model's splits name, though it has as many categories."""
    if 0 < len(in_sets) <= len(in_table) and in_sets.isdisjoint(np.trunc(in_table).tolist()):
        cause = f"the model knows the categories of '{name}' as codes, such as {min(in_sets)}, and the table has none"
        raise InputError(f"{cause}; put into that column the codes that it was trained on, such as pandas' `cat.codes`")
