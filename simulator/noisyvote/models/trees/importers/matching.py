"""Fitting an imported model to the data: its features to the columns, and its classes to the labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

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


@dataclass(frozen=True)
class OwnCategories:
    """Tells the table reader which columns are the model's categorical features, and what it calls their categories."""

    model: ImportedModel

    def __call__(self, table: Table, columns: Sequence[Column], listed: Collection[Column]) -> ModelCategories:
        names = tuple(column.name for column in columns)
        places = _columns_of(self.model, columns)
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
        certain = {places[at]: self._certain(at, own) for at, own in categories.items()}
        return ModelCategories({places[at]: own for at, own in categories.items()}, tuple(cautions), certain)

    def _certain(self, feature: int, listed: Sequence[Any] | None) -> Collection[Any]:
        """The categories that a feature is known to have had. Without a list of its own, only its splits tell."""
        codes = self.model.codes_in_sets.get(feature, set())
        if listed is None:
            return codes
        return [listed[code] for code in codes] if self.model.pools_categories else listed


@dataclass(frozen=True)
class OwnGaps:
    """Tells the table reader in which columns the model expects gaps."""

    model: ImportedModel

    def __call__(self, columns: Sequence[Column]) -> Collection[int]:
        try:
            places = _columns_of(self.model, columns)
        except InputError:  # which the ensemble's check reports, under its own key
            return ()
        return {places[at] for at in self.model.expected_gaps if self.model.takes_gaps(at)}


@dataclass(frozen=True, eq=False)
class Match:
    """A model, with the lists of categories that only the table could give it, and that table."""

    model: ImportedModel
    data: Data

    @cached_property
    def columns(self) -> list[int]:
        """The index among the data's features of each of the model's."""
        return _columns_of(self.model, self.data.features)

    @cached_property
    def sample(self) -> Rows:
        return self.data.sample(SAMPLE_ROWS)

    @cached_property
    def results(self) -> Floats:
        """What the forest predicts for the sample."""
        return _results(self.forest, self.sample.features)

    @cached_property
    def losses(self) -> tuple[float, float]:
        """The error or the MSE of the model on the sample, and that of the best constant."""
        return losses_beside_constant(self.data.task_type, self.results, self.sample.targets)

    def results_if(self, features: tuple[Feature, ...], rows: Floats) -> Floats:
        """What the model would predict for these rows, if the data had these features."""
        return _results(self._forest_for(features), rows)

    @cached_property
    def forest(self) -> Forest:
        """The model's forest, reading the data's columns and scoring the data's positive class as positive."""
        model, data = self.model, self.data
        if data.labels and max(len(model.classes), len(data.labels)) > 2 and model.forest.task.has_classes:
            return self._forest_by_class()
        if model.forest.task != data.task_type and not self._predicts_probability():
            cause = f"the {model.source} is for {model.forest.task}, and the data's task is {data.problem}"
            raise InputError(f"{cause}; change `data.task`, or import another model")
        forest = self._forest_for(data.features)
        own, wanted = self._class_keys
        if data.labels is None or set(own) == set(wanted):
            return forest
        if own not in TWO_CODES:
            cause = f"the model's classes are {model.classes}, and the data's are {data.labels}"
            raise InputError(f"{cause}; label the data as the model's training rows were labelled")
        # A model that knows its classes only as codes is taken to mean the positive one by 1, if the rows agree.
        wrong = np.mean(_results(forest, self.sample.features) != self.sample.targets)
        if wrong > 0.5:
            negative, positive = data.labels
            cause = f"with its class {model.classes[1]} taken as '{positive}', the model is wrong on {wrong:.0%}"
            raise InputError(f"{cause} of the rows; if that class is '{negative}', set `data.positive` to '{negative}'")
        return forest

    @cached_property
    def cautions(self) -> list[Message]:
        """Warnings on the signs that the table is not like the one that the model was trained on."""
        _, notes = _reading(self.model, self.data.features)
        task = self.data.task_type
        loss, constant = self.losses
        is_weak = loss >= NO_BETTER * constant > 0
        if not is_weak or (task.has_classes and relative_balanced_error(self.results, self.sample.targets) < NO_BETTER):
            return notes
        caution = Message.of(
            "model.no_better_than_constant",
            source=self.model.source,
            metric=task.headline,
            loss=loss,
            constant=constant,
        )
        return [*notes, caution]

    def _forest_for(self, features: tuple[Feature, ...]) -> Forest:
        """The forest that reads these features. It is negated if the data's positive class is the model's first."""
        forest = replace(_reading(self.model, features)[0], task=self.data.task_type)
        own, wanted = self._class_keys
        return forest.negated() if len(own) == 2 and own == wanted[::-1] else forest

    def _forest_by_class(self) -> Forest:
        """The forest, where it or the data have more than two classes. The table was read in the model's order."""
        model, labels = self.model, self.data.labels or ()
        count = len(model.classes)
        if self.data.positive is not None:
            cause = f"the {model.source} tells {count} classes apart, and `data.positive` makes two of them"
            raise InputError(f"{cause}; remove that key, or import a model of that class against the rest")
        if count == 2:
            cause = f"the {model.source} has two classes, and the data have {len(labels)}: {listed_labels(labels)}"
            remedy = "name the one that it detects as `data.positive`, or list some under `data.missing`"
            raise InputError(f"{cause}; {remedy}")
        own, wanted = self._class_keys
        if len(set(own)) < count:
            cause = f"the {model.source} has classes that differ only in case or spacing"
            raise InputError(f"{cause}; merge them, and retrain")
        forest, _ = _reading(model, self.data.features)
        if own == wanted:
            return forest
        if not are_codes(model.classes) or count != len(labels):
            new = [label for label, key in zip(labels, wanted, strict=True) if key not in own]
            cause = f"the model's {count} classes are {listed_labels(model.classes)}, and the data's {len(labels)}"
            remedy = "label the data as the model's training rows were labelled"
            raise InputError(f"{cause} include {listed_labels(new or labels)}; {remedy}")
        check_class_order(_results(forest, self.sample.features), self.sample.targets, labels)
        return forest

    def _predicts_probability(self) -> bool:
        """Whether the model has a logistic link, and so serves both to decide and to predict targets from 0 to 1."""
        link, task = self.model.forest.link, self.data.task_type
        if not (link and link.name == "logistic") or task.words > 1:
            return False
        return task.has_classes or bool(np.all(np.abs(self.sample.targets - 0.5) <= 0.5))

    @cached_property
    def _class_keys(self) -> tuple[list[LabelKey], list[LabelKey]]:
        """The keys by which the model's classes and the data's are compared."""
        labels = self.data.labels or ()
        key = key_function(self.model.classes, labels)
        return list(map(key, self.model.classes)), list(map(key, labels))


def matched(model: ImportedModel, data: Data) -> Match:
    """The model on this table, with the lists of categories that `OwnCategories` found as the table was read."""
    return _matched(model, data, (data.identity, data.states_its_markers))


@lru_cache(maxsize=4)  # for the points of a sweep
def _matched(model: ImportedModel, data: Data, _unseen_by_equality: object) -> Match:
    if model.left_to_table:
        lists = map(data.model_categories.get, _columns_of(model, data.features))
        model = model.with_lists({at: own for at, own in enumerate(lists) if own is not None})
    return Match(model, data)


def _columns_of(model: ImportedModel, columns: Sequence[Feature | Column]) -> list[int]:
    """The index among these columns of each of the model's features."""
    names = tuple(column.name for column in columns)
    return list(feature_columns(model, spelt(names), all(names)).tolist())


def _results(forest: Forest, rows: Floats) -> Floats:
    ensemble = forest.deal(1)
    return ensemble.results(ensemble.outputs(rows))


@lru_cache(maxsize=4)
def _reading(model: ImportedModel, features: tuple[Feature, ...]) -> tuple[Forest, list[Message]]:
    """The forest that reads these features, and cautions on their categories and gaps."""
    names = tuple(feature.name for feature in features)
    sources = []
    notes: list[Message] = []
    for at, column in enumerate(_columns_of(model, features)):
        feature = features[column]
        name = spelt(names)[column]
        if feature.has_gaps and not model.takes_gaps(at):
            cause = f"this {model.source} takes no missing values in '{name}', which has some"
            raise InputError(f"{cause}; say `data.gaps: drop`")
        if feature.categories is None and at in model.rules.categories:
            raise InputError(f"the model takes '{name}' as categories; list it under `data.categorical`")
        values = None if feature.categories is None else _values(model, at, name, feature, notes)
        sources.append(Source(column, feature.has_gaps, values, feature.stored_type))
    if any(sources[at].has_gaps for at in model.omissions.gap_ways):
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
