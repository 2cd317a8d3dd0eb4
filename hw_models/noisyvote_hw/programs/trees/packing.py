"""Packing trees into programs: thresholds become codes, leaves become integers, and each vertex becomes a word."""

from collections.abc import Sequence

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.formats.fixed import finest_step
from noisyvote_hw.programs.coder import Coding, FixedCoding, RankCoding
from noisyvote_hw.programs.trees.layout import FEATURE_AT, FEATURE_BITS, LEAF_AT, POINTER_AT, POINTER_BITS
from noisyvote_hw.programs.trees.program import TreeProgram
from noisyvote_hw.programs.trees.tree import Tree


def fit_coding(
    trees: Sequence[Tree], training: Floats, bits: int, by_rank: bool = True, unbounded: Flags | bool = False
) -> Coding:
    """One coding for the inputs of all these trees: by rank among their thresholds, or else in equal steps.

    `training` holds the inputs on the training rows, and `unbounded` says which of them can be infinite.
    """
    features = training.shape[1]
    most = 2**FEATURE_BITS
    if features > most:
        cause = f"an image addresses {most} features, and the data has {features}"
        if np.any(unbounded):
            cause += ", counting each set of categories, and twice a feature with gaps"
        raise InputError(f"{cause}; drop some")
    if not by_rank:
        return FixedCoding.fit(training, bits, unbounded)
    tested = np.concatenate([tree.feature[tree.left >= 0] for tree in trees])
    thresholds = np.concatenate([tree.threshold[tree.left >= 0] for tree in trees])
    return RankCoding([_thinned(np.unique(thresholds[tested == at]), 2**bits - 1) for at in range(features)])


def _thinned(cuts: Floats, most: int) -> Floats:
    """At most `most` of these sorted thresholds, evenly spaced in rank."""
    return cuts if len(cuts) <= most else cuts[((np.arange(most) + 0.5) * len(cuts) / most).astype(int)]


def threshold_codes(coding: Coding, feature: Ints, threshold: Floats) -> Ints:
    """The code with which each branch compares its input's code."""
    if isinstance(coding, RankCoding):
        return _nearest_ranks(coding, feature, threshold)
    return _steps_below(coding, feature, threshold)


def _nearest_ranks(coding: RankCoding, feature: Ints, threshold: Floats) -> Ints:
    """The rank of the nearest threshold that the coding has kept."""
    codes = np.zeros(len(feature), np.int64)
    for at in np.unique(feature):
        cuts = coding.cuts[at]
        own = threshold[feature == at]
        above = np.minimum(np.searchsorted(cuts, own), len(cuts) - 1)
        below = np.maximum(above - 1, 0)
        with np.errstate(over="ignore"):  # a split of gaps from all numbers has the largest threshold
            codes[feature == at] = np.where(own - cuts[below] < cuts[above] - own, below, above)
    return codes


def _steps_below(coding: FixedCoding, feature: Ints, threshold: Floats) -> Ints:
    """Each threshold in steps, rounded down: rounding 1.5 to the nearest code would send both 1 and 2 left."""
    with np.errstate(over="ignore"):
        # Subtracting the origin first would round a threshold just under 0 up to it.
        codes = np.floor(threshold / coding.step[feature]) - coding.origin[feature] / coding.step[feature]
    reserved = np.broadcast_to(coding.reserved, coding.step.shape)[feature]
    return np.clip(codes, 0, coding.top - reserved).astype(np.int64)


def pack(trees: Sequence[Tree], coding: Coding, features: int, bits: int) -> TreeProgram:
    """One node's trees as a program. They lie end to end, and each breadth-first, so that siblings are adjacent."""
    levels = [tree.levels() for tree in trees]
    orders = [np.concatenate(own) for own in levels]
    *roots, size = np.cumsum([0, *map(len, orders)]).tolist()
    most = 2**POINTER_BITS
    if size > most:
        remedy = "lower ensemble.max_depth, or share the trees among more nodes"
        raise InputError(f"a node's image holds {most:,} tree vertices, and one needs {size:,}; {remedy}")
    step = finest_step(np.concatenate([tree.value[tree.left < 0] for tree in trees]), bits)
    words = []
    for tree, order, root, next_root in zip(trees, orders, roots, [*roots[1:], 0], strict=True):
        is_branch = tree.left[order] >= 0
        branches = order[is_branch]
        leaf_values = np.rint(np.where(is_branch, 0, tree.value[order]) / step).astype(np.int64)
        own = leaf_values & (2**bits - 1) | next_root << POINTER_AT | 1 << LEAF_AT
        own[is_branch] = (
            threshold_codes(coding, tree.feature[branches], tree.threshold[branches])
            | tree.feature[branches] << FEATURE_AT
            | (root + 1 + 2 * np.arange(len(branches))) << POINTER_AT
        )
        words.append(own.astype(np.uint64))
    depth = max(map(len, levels)) - 1
    return TreeProgram(np.concatenate(words), bits, features, step, trees=len(trees), depth=depth)
