"""A tree as its library holds it, with a way for gaps at every split, and splits by sets of categories."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from noisyvote_hw.base import Flags
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.trees.tree import Tree

BEYOND_NUMBERS = 1e30  # a threshold beyond it stands for infinity


@dataclass(frozen=True, eq=False)
class LibraryTree(Tree):
    """A Tree that `routing` has yet to put in terms of thresholds alone."""

    gap_left: Flags  # whether a missing value goes left, for each vertex
    sets: Mapping[int, frozenset[int]]  # the codes that go left at each vertex that splits by category


def library_tree(tree: Tree, gap_left: ArrayLike, sets: Mapping[int, frozenset[int]]) -> LibraryTree:
    if tree.feature.min() < 0:
        raise InputError("the model is damaged: a split has no valid feature; save it again")
    threshold = tree.threshold.copy()
    threshold[list(sets)] = 0
    return LibraryTree(tree.feature, threshold, tree.left, tree.right, tree.value, np.array(gap_left, bool), sets)


def codes_in(bitset: Any) -> frozenset[int]:
    """The positions of the bits that are set in an array of 32-bit words."""
    return frozenset(np.flatnonzero(np.unpackbits(np.array(bitset, "<u4").view(np.uint8), bitorder="little")).tolist())


def mirrored(tree: LibraryTree, vertices: list[int]) -> LibraryTree:
    """The tree with the children of these vertices exchanged. A gap still goes to the same child."""
    left = tree.left.copy()
    right = tree.right.copy()
    gap_left = tree.gap_left.copy()
    left[vertices], right[vertices] = right[vertices], left[vertices]
    gap_left[vertices] = ~gap_left[vertices]
    return replace(tree, left=left, right=right, gap_left=gap_left)


def learnt_gaps(trees: Iterable[Tree]) -> frozenset[int]:
    """The features whose splits show that they had gaps in training.

    Without any, boosters send a gap where some fixed number would go, such as 0 or infinity, and the same way at all
    sets. Nor do they then have a split that only parts the gaps from all numbers.
    """
    parts = []
    for tree in trees:
        assert isinstance(tree, LibraryTree)
        parts.append(np.column_stack([tree.feature, tree.threshold, tree.gap_left])[tree.left >= 0])
    feature, threshold, gap_left = np.concatenate(parts).T  # a set's threshold is 0
    features, which = np.unique(feature.astype(np.int64), return_inverse=True)
    at_most, above = np.full(len(features), np.inf), np.full(len(features), -np.inf)  # what that number would be
    np.minimum.at(at_most, which[gap_left == 1], threshold[gap_left == 1])
    np.maximum.at(above, which[gap_left == 0], threshold[gap_left == 0])
    parts_only_gaps = np.abs(threshold) > BEYOND_NUMBERS
    return frozenset(features[at_most <= above].tolist()) | frozenset(features[which[parts_only_gaps]].tolist())


def reachable(tree: Tree, features: int) -> LibraryTree:
    """The tree without the vertices that pruning left behind. Its indices are checked, as the kernels trust them."""
    assert isinstance(tree, LibraryTree)
    seen = np.zeros(len(tree.left), bool)
    level = np.array([0])
    while len(level):
        if level.min() < 0 or level.max() >= len(seen) or seen[level].any() or len(np.unique(level)) < len(level):
            raise InputError("the model is damaged: its branches do not form a tree; save it again")
        seen[level] = True
        splits = level[tree.left[level] >= 0]
        level = np.concatenate([tree.left[splits], tree.right[splits]])
    feature, threshold = tree.feature[seen], tree.threshold[seen]
    if feature.min() < 0 or feature.max() >= features or np.isnan(threshold).any():
        raise InputError("the model is damaged: a split has no valid feature or threshold; save it again")
    place = np.append(seen.cumsum() - 1, -1)  # a leaf's -1 stays
    left, right = place[tree.left[seen]], place[tree.right[seen]]
    sets = {int(place[at]): codes for at, codes in tree.sets.items() if seen[at] and tree.left[at] >= 0}
    return LibraryTree(feature, threshold, left, right, tree.value[seen], tree.gap_left[seen], sets)
