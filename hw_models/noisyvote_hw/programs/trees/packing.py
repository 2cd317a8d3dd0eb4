"""Packing trees into programs: thresholds become codes, leaves become integers, and each vertex becomes a word."""

from collections.abc import Sequence

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.formats.fixed import finest_step
from noisyvote_hw.programs.coder import Coding, FixedCoding, RankCoding
from noisyvote_hw.programs.trees.category_sets import SetTree
from noisyvote_hw.programs.trees.layout import FEATURE_AT, FEATURE_BITS, LEAF_AT, POINTER_AT, POINTER_BITS
from noisyvote_hw.programs.trees.program import SetTreeProgram, TreeProgram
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
        cause = f"an image addresses {most} features, and the trees read {features}"
        if np.any(unbounded):
            cause += ", counting twice a feature whose gaps go both ways"
            raise InputError(f"{cause}; train them on fewer, or say `data.gaps: drop`")
        raise InputError(f"{cause}; train them on fewer")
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


def pack(
    trees: Sequence[Tree], coding: Coding, features: int, bits: int, set_words: tuple[int, ...] | None = None
) -> TreeProgram:
    """One node's trees as a program. They lie end to end, and each breadth-first, so that siblings are adjacent.

    `set_words` is for trees with bitmaps, as in `SetTreeProgram`.
    """
    levels = [tree.levels() for tree in trees]
    orders = [np.concatenate(own) for own in levels]
    set_words_by_input = np.pad(np.array(set_words or (), np.int64), (features - len(set_words or ()), 0))
    # After its root, a tree has the two children of each branch in turn, and then that branch's set words.
    rooms = [
        2 + set_words_by_input[tree.feature[order[tree.left[order] >= 0]]]
        for tree, order in zip(trees, orders, strict=True)
    ]
    *roots, size = np.cumsum([0, *(1 + room.sum() for room in rooms)]).tolist()
    if set_words_by_input.any() and size.bit_count() == 1:
        size += 1  # so that a pointer of all ones lies past the last word
    _check_size(size, sum(map(len, orders)), len(trees))

    step = finest_step(np.concatenate([tree.value[tree.left < 0] for tree in trees]), bits)
    # Every word is a set word, until a vertex takes its place.
    words = np.full(size, (2 ** (size - 1).bit_length() - 1) << POINTER_AT)
    for tree, order, room, root, next_root in zip(trees, orders, rooms, roots, [*roots[1:], 0], strict=True):
        is_branch = tree.left[order] >= 0
        branches = order[is_branch]
        pointers = root + 1 + np.cumsum(room) - room
        addresses = np.append(root, np.column_stack([pointers, pointers + 1]))

        leaf_values = np.rint(tree.value[order[~is_branch]] / step).astype(np.int64)
        words[addresses[~is_branch]] = leaf_values & (2**bits - 1) | next_root << POINTER_AT | 1 << LEAF_AT
        values = threshold_codes(coding, tree.feature[branches], tree.threshold[branches])
        if isinstance(tree, SetTree):
            for at in np.flatnonzero(np.isin(branches, list(tree.bitmaps))).tolist():
                values[at], *others = _in_words(tree.bitmaps[branches[at]], bits)
                words[pointers[at] + 2 : pointers[at] + room[at]] |= np.array(others, np.int64)
        words[addresses[is_branch]] = values | tree.feature[branches] << FEATURE_AT | pointers << POINTER_AT

    shape = words.astype(np.uint64), bits, features, step, len(trees), max(map(len, levels)) - 1
    return TreeProgram(*shape) if set_words is None else SetTreeProgram(*shape, set_words)


def _check_size(words: int, vertices: int, trees: int) -> None:
    most = 2**POINTER_BITS
    if words <= most:
        return
    remedy = "share the trees among more nodes, or use smaller trees" if trees > 1 else "use a smaller tree"
    if words > vertices:
        cause = f"a node's image holds {most:,} words, and one needs {words:,} with its sets of categories"
        raise InputError(f"{cause}; {remedy}. A higher memory.bits takes fewer words for a set")
    remedy = "lower ensemble.max_depth, or share the trees among more nodes"
    raise InputError(f"a node's image holds {most:,} tree vertices, and one needs {words:,}; {remedy}")


def _in_words(bitmap: Flags, bits: int) -> Ints:
    """A bitmap as values of this width, with its first bit lowest."""
    return np.pad(bitmap, (0, -len(bitmap) % bits)).reshape(-1, bits) @ (1 << np.arange(bits))
