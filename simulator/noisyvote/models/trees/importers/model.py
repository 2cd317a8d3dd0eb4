"""Another library's model, as plain arrays that need that library no more."""

import copy
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from noisyvote.datasets.labels import MAX_CLASSES
from noisyvote.models.trees.forest import Forest, rescaled
from noisyvote.models.trees.importers.catboost_hashes import HashedCategories
from noisyvote.models.trees.importers.category_lists import CategoryLists, Lists
from noisyvote.models.trees.importers.preprocessing import Encoding, Preprocessed
from noisyvote.models.trees.importers.trees import LibraryTree, reachable
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

_MAX_OUTPUT = 1e30


class InputRules(NamedTuple):
    """How a library turns a table's cells into the numbers that its trees compare.

    `categories` lists, for each categorical feature, the categories in the order of their codes. It holds None where
    the file keeps only the codes.
    """

    categories: Mapping[int, Sequence[Any] | None] = {}
    blank: tuple[float, float] | None = None  # the lowest and highest number that count as missing
    takes_gaps: bool = True
    takes_new_categories: bool = True  # as missing values


class LastStep(NamedTuple):
    """A function of a regressor's sum of trees, which a converter may have left out."""

    apply: Callable[[Floats], Floats]
    is_lost: Callable[[Floats, Floats, Floats], bool]  # given the outputs without it and with it, and their targets
    name: str  # such as "exponential"
    advice: str  # who leaves it out of which models, and what to do


class Omissions(NamedTuple):
    """What a model's file may have left out without a trace. A table can show most of it."""

    marker: bool = False  # a number such as -999 that meant "missing" in training
    zeros_as_gaps: bool = False  # that 0 meant "missing" in training
    ordered_categories: bool = False  # that a feature which is split by thresholds was the codes of categories
    gap_ways: frozenset[int] = frozenset()  # the ways for gaps that these features had learnt
    last_step: LastStep | None = None


class ImportedModel:
    """A library's trees, with its feature names (empty if it has none) and classes.

    Of two classes the second scores positive, and more are in the order of their trees. Default: 0, 1, ...

    The trees read the features themselves, unless `preprocessed` lists what they read in their place. The names and the
    categories are those of the features all the same, and `rules.blank` holds for what the trees read.
    """

    omissions = Omissions()
    expected_gaps: frozenset[int] = frozenset()  # the features that are imputed, or that show gaps in their training
    left_to_table: CategoryLists | HashedCategories | None = None  # what is known of categories that only a table names
    pools_categories = False  # whether each feature's list has the categories of all features together
    compares_codes_as: type[np.floating] | None = None  # the type in which a number must equal a code; else it is cut

    def __init__(
        self,
        source: str,
        forest: Forest,
        features: int,
        rules: InputRules,
        names: Iterable[object] = (),
        classes: Iterable[object] = (),
        notes: Iterable[Message] = (),
        preprocessed: Iterable[Preprocessed] = (),
    ) -> None:
        if not forest.trees:
            raise InputError(f"this {source} has no trees; train it for one round or more")
        self.source = source
        self.features = int(features)
        self.notes = tuple(notes)
        self.preprocessed = tuple(preprocessed)
        trees = tuple(reachable(tree, len(self.preprocessed) or self.features) for tree in forest.trees)
        if not all(np.abs(np.append(tree.value, forest.base)).max() <= _MAX_OUTPUT for tree in trees):
            raise InputError(f"this {source} has outputs that are NaN or beyond ±{_MAX_OUTPUT:g}; train it again")
        self.forest = _without_offsets(replace(forest, trees=trees))
        self.names = tuple(map(str, names))
        self.classes = tuple(map(str, classes))
        count = max(forest.task.words, 2)
        self.classes = self.classes or tuple(map(str, range(count)))
        if len(self.classes) != count:
            cause = f"this {source} has {len(self.classes)} classes and scores for {count}"
            raise InputError(f"{cause}; train it with an objective for that many classes")
        if count > MAX_CLASSES:
            raise InputError(f"this {source} has {count:,} classes, past the limit of {MAX_CLASSES}; merge some")
        by_sets = {int(tree.feature[at]) for tree in trees for at in tree.sets}
        coded = dict.fromkeys({self.preprocessed[at].column for at in by_sets} if self.preprocessed else by_sets)
        self.rules = rules._replace(categories=dict(sorted({**coded, **rules.categories}.items())))
        self._without_gaps: set[int] = set()
        self._without_new_categories: set[int] = set()
        self.note_limits(self.preprocessed, rules.takes_gaps)

    def __repr__(self) -> str:
        return f"{self.source} of {len(self.forest.trees):,} trees on {self.features:,} features"

    @property
    def has_categories(self) -> bool:
        return bool(self.rules.categories or self.left_to_table)

    @cached_property
    def read_features(self) -> frozenset[int]:
        """The features that some split depends on."""
        tested = {at for tree in self.forest.trees for at in tree.feature[tree.left >= 0].tolist()}
        return frozenset({self.preprocessed[at].column for at in tested} if self.preprocessed else tested)

    @cached_property
    def codes_in_sets(self) -> dict[int, set[int]]:
        """For each feature that is split by sets with no encoder before them, the codes that those sets name."""
        found: dict[int, set[int]] = {}
        for tree in self.forest.trees:
            assert isinstance(tree, LibraryTree)
            for vertex, codes in tree.sets.items():
                at = int(tree.feature[vertex])
                read = self.preprocessed[at] if self.preprocessed else Preprocessed(at)
                if not read.encoding:
                    found.setdefault(read.column, set()).update(codes)
        return found

    @cached_property
    def thresholds(self) -> dict[int, Floats]:
        """The different thresholds, sorted, for each of the things that the trees read."""
        splits = [np.column_stack([tree.feature, tree.threshold])[tree.left >= 0] for tree in self.forest.trees]
        tested, thresholds = np.unique(np.concatenate(splits), axis=0).T
        features, starts = np.unique(tested.astype(np.int64), return_index=True)
        return dict(zip(features.tolist(), np.split(thresholds, starts)[1:], strict=True))

    def with_lists(self, lists: Lists) -> Self:
        """The model with the lists of categories that were `left_to_table`."""
        model = copy.copy(self)
        model.rules = self.rules._replace(categories={**self.rules.categories, **lists})
        model.left_to_table = None
        new = {at: own for at, own in lists.items() if self.rules.categories.get(at) is None}
        codes = {at: Encoding.as_codes(own, self.rules.takes_new_categories) for at, own in new.items()}
        model.preprocessed = tuple(
            own._replace(encoding=codes.get(own.column, own.encoding)) for own in self.preprocessed
        )
        return model

    def note_limits(self, computed: Iterable[Preprocessed], may_be_missing: bool) -> None:
        """Note the cells on which the library fails as it computes these, whether or not a tree reads them."""
        for own in computed:
            if not own.takes_gaps(may_be_missing):
                self._without_gaps.add(own.column)
            if not own.takes_new_categories(may_be_missing):
                self._without_new_categories.add(own.column)

    def takes_gaps(self, feature: int) -> bool:
        """Whether the library has an answer for a row with a missing value in this feature."""
        return feature not in self._without_gaps if self.preprocessed else self.rules.takes_gaps

    def takes_new_categories(self, feature: int) -> bool:
        """Whether it has an answer for a category of this feature that it was not trained on."""
        return feature not in self._without_new_categories if self.preprocessed else self.rules.takes_new_categories

    def digest(self) -> str:
        """A SHA-256 of everything that can change a prediction."""
        forest = self.forest
        rule = [forest.task.name, forest.averaged, forest.base, forest.tie, self.features, self.names, self.classes]
        digest = hashlib.sha256(json.dumps([*rule, forest.link, self.rules], default=str).encode())
        if self.left_to_table:
            digest.update(json.dumps(self.left_to_table).encode())
        for own in self.preprocessed:
            digest.update(json.dumps(own.described(), default=str).encode())
        for tree in forest.trees:
            *arrays, sets = vars(tree).values()
            digest.update(json.dumps([len(tree.left), sets], default=sorted).encode())
            digest.update(np.array(arrays, "<f8").tobytes())
        return digest.hexdigest()


def _without_offsets(forest: Forest) -> Forest:
    """Move into the base score the offset of any summed tree whose leaves lie further from 0 than from each other.

    LightGBM keeps the targets' mean in its first tree. Left there, it would set the range of every node's word.
    """
    if forest.averaged or forest.task.has_classes or len(forest.trees) == 1:
        return forest
    trees = []
    base = forest.base
    for tree in forest.trees:
        leaves = tree.value[tree.left < 0]
        middle = float(leaves.min() + leaves.max()) / 2
        offset = middle if abs(middle) > np.ptp(leaves) else 0.0
        trees.append(rescaled(tree, 1, -offset))
        base += offset
    return replace(forest, trees=tuple(trees), base=base)
