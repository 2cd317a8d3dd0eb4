"""Putting a library's splits in terms of thresholds alone, on inputs that are derived from the data's features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.model import ImportedModel
from noisyvote.models.trees.importers.trees import LibraryTree
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.programs.coder import DerivedInput, InputMap
from noisyvote_hw.programs.trees.tree import Tree


class Source(NamedTuple):
    """Where the data hold one of the model's features."""

    column: int
    has_gaps: bool = False
    values: Floats | None = None  # for a column of categories, the model's number for each; NaN is a missing value


def routed(model: ImportedModel, sources: Sequence[Source], columns: int) -> Forest:
    """The model's forest for data of this many columns. Each column's first input takes its place, and more follow."""
    router = _Router(model, sources, columns)
    trees = tuple(router.plain(tree) for tree in model.forest.trees)
    return replace(model.forest, trees=trees, inputs=router.inputs())


class _Router:
    """Rewrites trees, and collects the distinct inputs that they need."""

    def __init__(self, model: ImportedModel, sources: Sequence[Source], columns: int) -> None:
        self._sources = sources
        self._blank = model.rules.blank
        self._columns: Ints = np.array([source.column for source in sources], np.int64)
        self._is_derived = np.array([each.has_gaps or each.values is not None or bool(self._blank) for each in sources])
        self._has_categories = np.array([source.values is not None for source in sources])
        self._slots: list[DerivedInput | None] = [None] * columns
        self._places: dict[DerivedInput, int] = {}
        for source, is_derived in zip(sources, self._is_derived, strict=True):
            self._slots[source.column] = None if is_derived else DerivedInput(source.column)

    def inputs(self) -> InputMap:
        """The inputs that the trees have needed so far. A column that none reads gets a constant."""
        if not self._is_derived.any() and None not in self._slots:
            return InputMap()
        unread = (DerivedInput(at, -np.inf, frozenset()) for at in range(len(self._slots)))
        return InputMap(tuple(slot or filler for slot, filler in zip(self._slots, unread, strict=True)))

    def plain(self, tree: Tree) -> Tree:
        """The tree with every split as a threshold on one of the derived inputs."""
        assert isinstance(tree, LibraryTree)
        splits = tree.left >= 0
        feature = np.where(splits, self._columns[tree.feature], 0)
        threshold = tree.threshold.copy()
        left, right = tree.left.copy(), tree.right.copy()
        by_category = splits & self._has_categories[tree.feature]
        by_number = splits & self._is_derived[tree.feature] & ~by_category
        # A column has two inputs, one for each way that a gap can go. A way is 2 × column, plus 1 for gaps going left.
        ways, which = np.unique(2 * feature[by_number] + tree.gap_left[by_number], return_inverse=True)
        inputs = (DerivedInput(way // 2, -np.inf if way % 2 else np.inf, blank=self._blank) for way in ways.tolist())
        feature[by_number] = np.array([self._place(derived) for derived in inputs], np.int64)[which]
        for at in np.flatnonzero(by_category).tolist():
            derived, is_mirrored = self._by_category(tree, at, self._sources[tree.feature[at]])
            feature[at] = self._place(derived)
            threshold[at] = 0
            if is_mirrored:
                left[at], right[at] = right[at], left[at]
        return Tree(feature, threshold, left, right, tree.value)

    def _by_category(self, tree: LibraryTree, at: int, source: Source) -> tuple[DerivedInput, bool]:
        """The input for a split on a column of categories, and whether its children must be exchanged.

        A gap, or else the first category, is always on the low side, so that a set and its complement share an input.
        """
        values = source.values
        assert values is not None
        missing = np.isnan(values)
        if at in tree.sets:
            goes_left = np.isin(np.trunc(values), list(tree.sets[at]))
        else:
            goes_left = values <= tree.threshold[at]
            if self._blank:
                missing |= (self._blank[0] <= values) & (values <= self._blank[1])
        goes_left = np.where(missing, tree.gap_left[at], goes_left)
        low_goes_left = bool(tree.gap_left[at] if source.has_gaps else goes_left[0])
        high = frozenset(np.flatnonzero(goes_left != low_goes_left).tolist())
        return DerivedInput(source.column, -np.inf, high), not low_goes_left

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
