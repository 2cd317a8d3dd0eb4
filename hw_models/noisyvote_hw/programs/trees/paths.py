"""The search for rows that reach every leaf."""

from collections.abc import Iterator, Mapping

import numpy as np

from noisyvote_hw.programs.paths import OpenLevels, PathSearch, SplitLevels
from noisyvote_hw.programs.trees.layout import feature_of, is_leaf, pointer_of, value_of
from noisyvote_hw.programs.trees.rewalk import IntactTrees


class LeafSearch(PathSearch):
    """Counts, below each vertex, the leaves that some row can reach and that none has reached yet."""

    def __init__(self, trees: IntactTrees, split: SplitLevels, sets: Mapping[int, frozenset[int]]) -> None:
        """`sets` has, for each branch that tests a set, the codes that go right."""
        self.unreached = 0
        self._split = split
        self._roots = trees.roots[:-1].tolist()
        self._tests = np.column_stack([feature_of(trees.words), value_of(trees.words)]).tolist()
        for vertex, codes in sets.items():
            self._tests[vertex][1] = codes
        self._is_leaf = is_leaf(trees.words).tolist()
        self._left_child = pointer_of(trees.words).tolist()
        self._below = [0] * len(trees.words)
        self._parents: dict[int, int] = {}
        for root in self._roots:
            for leaf, _ in self._leaves(root, {}, only_unreached=False):
                self._count(leaf, 1)

    def narrowed(self, still_open: OpenLevels) -> OpenLevels:
        """These levels, narrowed to reach a new leaf in each tree that allows it. Those leaves count as reached."""
        for root in self._roots:
            if found := next(self._leaves(root, still_open, only_unreached=True), None):
                leaf, still_open = found
                self._count(leaf, -1)
        return still_open

    def _leaves(self, root: int, still_open: OpenLevels, only_unreached: bool) -> Iterator[tuple[int, OpenLevels]]:
        """Each leaf to which some open levels lead, with those levels."""
        pending = [(root, still_open)]
        while pending:
            vertex, levels = pending.pop()
            if only_unreached and not self._below[vertex]:
                continue
            if self._is_leaf[vertex]:
                yield vertex, levels
                continue
            column, *sides = self._split(levels, *self._tests[vertex])
            for child, side in enumerate(sides, self._left_child[vertex]):
                if side:
                    self._parents[child] = vertex
                    pending.append((child, levels | {column: side}))

    def _count(self, leaf: int, change: int) -> None:
        self.unreached += change
        vertex: int | None = leaf
        while vertex is not None:
            self._below[vertex] += change
            vertex = self._parents.get(vertex)
