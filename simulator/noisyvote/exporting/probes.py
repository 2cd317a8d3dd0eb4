"""Rows of features that exercise a trained design. They follow from its thresholds and ranges, and from no table.

This is all that the test vectors know of the family of models. For trees, each feature gets a short list of levels:
the numbers on both sides of each threshold, its categories, and its gap. A set of levels is an integer with a bit for
each. A row starts with all levels open, and each tree in turn narrows them to those that lead to a new leaf.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from noisyvote.exporting.design import Design
from noisyvote.exporting.raw_features import single_below
from noisyvote.injection.rewalk import Trees
from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.memory import DerivedInput
from noisyvote_hw.memory.coding import RankCoding
from noisyvote_hw.memory.layout import FEATURE_AT, FEATURE_BITS, LEAF_AT, POINTER_AT, POINTER_BITS, VALUE_BITS

_LARGEST = 1e38  # that a float32 holds, with room for its neighbours

_Open = dict[int, int]  # by feature, the set of levels that are still open; all of them for a feature that is absent


class Reach(NamedTuple):
    """How many leaves some rows reach, of those that any row can."""

    reached: int
    reachable: int


class Probes(NamedTuple):
    rows: Singles  # raw, as the exported code takes them
    reach: Reach


def probe(design: Design, fewest: int, most: int, rng: np.random.Generator) -> Probes:
    """Between `fewest` and `most` rows: as many as it takes to reach every leaf that any row can."""
    levels = _Levels(design)
    forests = [_Forest(Trees.of(image), levels) for images in design.images for image in images]
    reachable = sum(forest.unreached for forest in forests)
    rows: list[list[float]] = []
    while len(rows) < fewest or (len(rows) < most and any(forest.unreached for forest in forests)):
        still_open: _Open = {}
        for at in rng.permutation(len(forests)):
            still_open = forests[at].narrowed(still_open)
        rows.append(levels.row(still_open, rng))
    unreached = sum(forest.unreached for forest in forests)
    return Probes(np.array(rows, np.float32), Reach(reachable - unreached, reachable))


def at_the_edges(design: Design, rows: Singles, rng: np.random.Generator) -> Singles:
    """The rows with about half of their features replaced: by a gap, a category, or a number where its code turns."""
    changed, coding = rows.copy(), design.coding
    turns: list[list[Floats]] = [[] for _ in design.raw.columns]
    for at, derived in enumerate(_derived(design)):
        if isinstance(coding, RankCoding):
            turns[derived.column].append(coding.cuts[at])
        else:
            codes = np.append(rng.integers(coding.top, size=14), [-2, coding.top + 1])
            turns[derived.column].append(_turns(design, at, codes))
        turns[derived.column].append(np.array(derived.blank or ()))
    for at, column in enumerate(design.raw.columns):
        values, gaps = _values(design, at, turns[at]), _gaps(design, at)
        chosen = rng.choice(values, len(rows)) if len(values) else rows[:, at]
        if column.has_gaps:
            chosen = np.where(rng.random(len(rows)) < 0.3, rng.choice(gaps, len(rows)), chosen)
        changed[:, at] = np.where(rng.random(len(rows)) < 0.5, chosen, rows[:, at])
    return np.where(design.raw.read(changed)[1][:, None], changed, rows)


def _derived(design: Design) -> tuple[DerivedInput, ...]:
    return design.prepared.model.ensemble.inputs.inputs or tuple(map(DerivedInput, range(len(design.raw.columns))))


def _turns(design: Design, at: int, codes: Ints) -> Floats:
    """The numbers at which this input passes from each of these codes to the next."""
    if isinstance(coding := design.coding, RankCoding):
        return coding.cuts[at][codes]
    return np.asarray(coding.origin[at] + coding.step[at] * (codes + 0.5))


def _gaps(design: Design, column: int) -> Singles:
    markers = design.raw.markers[: 0 if design.raw.columns[column].is_text else None]
    return np.append(markers, np.float32(np.nan))


def _values(design: Design, column: int, turns: list[Floats]) -> Singles:
    """A feature's categories, or else 0 and these numbers, each with the float32 on either side. None marks a gap."""
    if not len(values := design.raw.columns[column].numbers):
        middle = single_below(np.clip(np.concatenate([[0], *turns]), -_LARGEST, _LARGEST))
        values = np.concatenate([middle, *(np.nextafter(middle, np.float32(end)) for end in (-np.inf, np.inf))])
    return np.setdiff1d(values, _gaps(design, column))


def _tests(trees: Trees) -> tuple[Ints, Ints]:
    """The input and the threshold's code of each vertex. At a leaf they mean nothing."""
    return trees.words >> FEATURE_AT & 2**FEATURE_BITS - 1, trees.words & 2**VALUE_BITS - 1


class _Levels:
    """The raw values that each feature is given, and the side of any threshold on which each falls."""

    def __init__(self, design: Design) -> None:
        self._derived, self._left = _derived(design), dict[tuple[int, int], int]()
        forests = [Trees.of(image) for images in design.images for image in images]
        inputs, codes = np.hstack([np.array(_tests(trees))[:, trees.words >> LEAF_AT == 0] for trees in forests])
        turns: list[list[Floats]] = [[] for _ in design.raw.columns]
        for at, derived in enumerate(self._derived):
            turns[derived.column] += [_turns(design, at, np.unique(codes[inputs == at])), np.array(derived.blank or ())]
        self._values = [
            np.append(_values(design, at, turns[at]), np.full(int(column.has_gaps), np.nan, np.float32))
            for at, column in enumerate(design.raw.columns)
        ]
        longest = max(map(len, self._values))
        side_by_side = np.column_stack([np.resize(values, longest) for values in self._values])
        self._codes = design.inputs(design.raw.read(side_by_side)[0])

    def sides(self, still_open: _Open, at: int, code: int) -> tuple[int, int, int]:
        """For a test of input `at` against this code: the feature, and its open levels that go left and right."""
        column = self._derived[at].column
        count = len(self._values[column])
        if (at, code) not in self._left:
            self._left[at, code] = _as_set(self._codes[:count, at] <= code)
        levels, left = still_open.get(column, 2**count - 1), self._left[at, code]
        return column, levels & left, levels & ~left

    def row(self, still_open: _Open, rng: np.random.Generator) -> list[float]:
        """One open level of each feature, at random."""
        shares, row = rng.random(len(self._values)), []
        for column, values in enumerate(self._values):
            allowed = values[_as_flags(still_open[column], len(values))] if column in still_open else values
            row.append(allowed[int(shares[column] * len(allowed))])
        return row


class _Forest:
    """The trees of one image, with how many leaves below each vertex can be reached and have not been."""

    def __init__(self, trees: Trees, levels: _Levels) -> None:
        self._levels, self._roots = levels, trees.roots[:-1].tolist()
        self._tests = np.column_stack(_tests(trees)).tolist()
        self._is_leaf = (trees.words >> LEAF_AT == 1).tolist()
        self._left_child = (trees.words >> POINTER_AT & 2**POINTER_BITS - 1).tolist()
        self._unreached, self._parents = [0] * len(trees.words), dict[int, int]()
        for root in self._roots:
            for leaf, _ in self._leaves(root, {}, only_unreached=False):
                self._count(leaf, 1)

    @property
    def unreached(self) -> int:
        return sum(self._unreached[root] for root in self._roots)

    def narrowed(self, still_open: _Open) -> _Open:
        """These levels, narrowed to reach a new leaf in each tree that allows it. Those leaves count as reached."""
        for root in self._roots:
            if found := next(self._leaves(root, still_open, only_unreached=True), None):
                leaf, still_open = found
                self._count(leaf, -1)
        return still_open

    def _leaves(self, root: int, still_open: _Open, only_unreached: bool) -> Iterator[tuple[int, _Open]]:
        """Each leaf to which some open levels lead, with those levels."""
        pending = [(root, still_open)]
        while pending:
            vertex, levels = pending.pop()
            if only_unreached and not self._unreached[vertex]:
                continue
            if self._is_leaf[vertex]:
                yield vertex, levels
                continue
            column, *sides = self._levels.sides(levels, *self._tests[vertex])
            for child, side in enumerate(sides, self._left_child[vertex]):
                if side:
                    self._parents[child] = vertex
                    pending.append((child, levels | {column: side}))

    def _count(self, leaf: int, change: int) -> None:
        vertex: int | None = leaf
        while vertex is not None:
            self._unreached[vertex] += change
            vertex = self._parents.get(vertex)


def _as_set(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _as_flags(levels: int, count: int) -> Flags:
    packed = np.frombuffer(levels.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").astype(bool)
