"""Putting a library's splits in terms of thresholds alone, on inputs that are derived from the data's features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.model import ImportedModel
from noisyvote.models.trees.importers.preprocessing import Preprocessed
from noisyvote.models.trees.importers.trees import LibraryTree
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.programs.coder import DerivedInput, InputMap
from noisyvote_hw.programs.trees.tree import Tree


class Source(NamedTuple):
    """Where the data hold one of the model's features.

    For a column of categories, `values` has the model's number for each, and NaN for one that counts as missing. In a
    model with preprocessing, the number after its last category's stands for one that it has not seen.
    """

    column: int
    has_gaps: bool = False
    values: Floats | None = None
    stored_type: str = "float64"


class _Reading(NamedTuple):
    """What the trees see of a column under one feature index."""

    column: int
    has_gaps: bool
    values: Floats | None  # for each of the column's categories
    blank: tuple[float, float] | None  # the numbers that the trees take for missing; for numbers, the column's own
    gap: float = np.nan  # for a missing value
    marker: tuple[float, float] | None = None  # the column's numbers that are filled in as a missing value is


def routed(model: ImportedModel, sources: Sequence[Source], columns: int) -> Forest:
    """The model's forest for data of this many columns. Each column's first input takes its place, and more follow."""
    trees = [tree for tree in model.forest.trees if isinstance(tree, LibraryTree)]
    if model.preprocessed:
        stored_types = tuple(source.stored_type for source in sources)
        readings = [_reading(model, own, sources[own.column], stored_types) for own in model.preprocessed]
        thresholds = _column_thresholds(model, trees, stored_types)
    else:
        readings = [_Reading(source.column, source.has_gaps, source.values, model.rules.blank) for source in sources]
        thresholds = [tree.threshold for tree in trees]
    router = _Router(readings, columns)
    plain = tuple(map(router.plain, trees, thresholds))
    return replace(model.forest, trees=plain, inputs=router.inputs())


def _reading(model: ImportedModel, feature: Preprocessed, source: Source, stored_types: tuple[str, ...]) -> _Reading:
    """What the trees see of a column after its preprocessing."""
    blank, gap = model.rules.blank, feature.of_gap(stored_types)
    if blank and blank[0] <= gap <= blank[1]:
        gap = np.nan
    if source.values is not None:
        if feature.encoding:
            by_code = feature.of_categories(model.rules.categories[feature.column] or (), stored_types)
            values = np.append(by_code, gap)[np.nan_to_num(source.values, nan=-1).astype(np.int64)]
        else:
            numbers = np.where(source.values == feature.marker, np.nan, source.values)
            values = feature.of_numbers(numbers, stored_types)
        return _Reading(source.column, source.has_gaps, values, blank, gap)

    if blank:
        below, highest = feature.column_thresholds(np.array([np.nextafter(blank[0], -np.inf), blank[1]]), stored_types)
        blank = (float(np.nextafter(below, np.inf)), float(highest)) if below < highest else None
    marker = None
    if feature.marker is not None:
        as_stored = float(np.float32(feature.marker) if source.stored_type == "float32" else feature.marker)
        marker = as_stored, as_stored
    return _Reading(source.column, source.has_gaps, None, blank, gap, marker)


def _column_thresholds(model: ImportedModel, trees: Sequence[Tree], stored_types: tuple[str, ...]) -> list[Floats]:
    """Each tree's thresholds, moved from the preprocessed features to their columns of numbers."""
    tested = np.concatenate([np.where(tree.left >= 0, tree.feature, -1) for tree in trees])
    thresholds = np.concatenate([tree.threshold for tree in trees])
    order = np.argsort(tested, kind="stable")
    _leaves, *by_feature = np.split(order, np.searchsorted(tested[order], np.arange(len(model.preprocessed))))
    for feature, vertices in zip(model.preprocessed, by_feature, strict=True):
        if feature.steps and not feature.encoding:
            distinct, which = np.unique(thresholds[vertices], return_inverse=True)
            thresholds[vertices] = feature.column_thresholds(distinct, stored_types)[which]
    return np.split(thresholds, np.cumsum([len(tree.left) for tree in trees[:-1]]))


class _Router:
    """Rewrites trees, and collects the distinct inputs that they need."""

    def __init__(self, readings: Sequence[_Reading], columns: int) -> None:
        self._readings = readings
        self._columns: Ints = np.array([reading.column for reading in readings], np.int64)
        self._gaps = np.array([reading.gap for reading in readings])
        self._has_categories = np.array([reading.values is not None for reading in readings])
        needs_inputs = self._has_categories | [bool(own.has_gaps or own.blank or own.marker) for own in readings]
        self._is_derived = np.isin(self._columns, self._columns[needs_inputs])
        self._slots: list[DerivedInput | None] = [None] * columns
        self._places: dict[DerivedInput, int] = {}
        for column in self._columns[~self._is_derived].tolist():
            self._slots[column] = DerivedInput(column)

    def inputs(self) -> InputMap:
        """The inputs that the trees have needed so far. A column that none reads gets a constant."""
        if not self._is_derived.any() and None not in self._slots:
            return InputMap()
        return InputMap(tuple(slot or DerivedInput.unread(at) for at, slot in enumerate(self._slots)))

    def plain(self, tree: LibraryTree, column_thresholds: Floats) -> Tree:
        """The tree with every split as a threshold on one of the derived inputs."""
        splits = tree.left >= 0
        feature = np.where(splits, self._columns[tree.feature], 0)
        threshold = column_thresholds.copy()
        left, right = tree.left.copy(), tree.right.copy()
        by_category = splits & self._has_categories[tree.feature]
        by_number = splits & self._is_derived[tree.feature] & ~by_category

        # A column has an input for each way that a gap can go, and for each way that a blank number then can.
        filled = self._gaps[tree.feature]
        gap_left = np.where(np.isnan(filled), tree.gap_left, filled <= tree.threshold)
        ways = np.column_stack([feature, gap_left, tree.gap_left, tree.feature])[by_number]
        distinct, which = np.unique(ways, axis=0, return_inverse=True)
        places = [self._place(self._by_number(*way[1:])) for way in distinct.tolist()]
        feature[by_number] = np.array(places, np.int64)[which.ravel()]

        for at in np.flatnonzero(by_category).tolist():
            derived, is_mirrored = self._by_category(tree, at, self._readings[tree.feature[at]])
            feature[at] = self._place(derived)
            threshold[at] = 0
            if is_mirrored:
                left[at], right[at] = right[at], left[at]
        return Tree(feature, threshold, left, right, tree.value)

    def _by_number(self, gap_left: int, blank_left: int, feature: int) -> DerivedInput:
        """The input for a split on a column of numbers."""
        reading = self._readings[feature]
        gap = -np.inf if gap_left else np.inf
        if reading.marker:
            return DerivedInput(reading.column, gap, blank=reading.marker)
        opposes_gap = bool(reading.blank) and gap_left != blank_left
        return DerivedInput(reading.column, gap, blank=reading.blank, blank_opposes_gap=opposes_gap)

    def _by_category(self, tree: LibraryTree, at: int, reading: _Reading) -> tuple[DerivedInput, bool]:
        """The input for a split on a column of categories, and whether its children must be exchanged.

        A gap, or else the first category, is always on the low side, so that a set and its complement share an input.
        """
        assert reading.values is not None
        values = np.append(reading.values, reading.gap)
        missing = np.isnan(values)
        if at in tree.sets:
            goes_left = np.isin(np.trunc(values), list(tree.sets[at]))
        else:
            goes_left = values <= tree.threshold[at]
            if reading.blank:
                missing |= (reading.blank[0] <= values) & (values <= reading.blank[1])
        goes_left = np.where(missing, tree.gap_left[at], goes_left)
        low_goes_left = bool(goes_left[-1 if reading.has_gaps else 0])
        high = frozenset(np.flatnonzero(goes_left[:-1] != low_goes_left).tolist())
        return DerivedInput(reading.column, -np.inf, high), not low_goes_left

    def _place(self, derived: DerivedInput) -> int:
        """The index of this input. A new one takes its column's place if that is free, and else goes last."""
        if derived not in self._places:
            if self._slots[derived.column] is None:
                self._slots[derived.column] = derived
                self._places[derived] = derived.column
            else:
                self._places[derived] = len(self._slots)
                self._slots.append(derived)
        return self._places[derived]
