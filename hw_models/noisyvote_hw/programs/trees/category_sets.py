"""Turning inputs that are sets of categories into bitmaps, which the trees hold in memory.

As inputs, sets cost nothing in the image, but each takes one of its 1,024 inputs, and a default LightGBM model has
thousands. As bitmaps, a column takes one input however many sets it has, and upsets can strike the sets.

Categories that no set tells apart share one bit, so a bitmap is often much shorter than its column's list.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Flags
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.coder import DerivedInput, InputMap
from noisyvote_hw.programs.trees.layout import MOST_SET_WORDS, SET_WORD_AT
from noisyvote_hw.programs.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class SetTree(Tree):
    """A tree of which some branches test a bitmap in place of a threshold. It can be packed, but not evaluated."""

    bitmaps: Mapping[int, Flags]  # by vertex: the bits that send a row right


class _ColumnSets(NamedTuple):
    """The sets of one column."""

    input: DerivedInput  # gives the place of a category's bit
    bitmaps: Flags  # (sets, bits)


def set_words_of(inputs: InputMap) -> tuple[int, ...]:
    """For each of these inputs that is a category, how many set words a branch on it has."""
    of_categories = (derived for derived in inputs.inputs if derived.codes is not None)
    return tuple(max(int(own.gap or 0), *(own.codes or (0,))) >> SET_WORD_AT for own in of_categories)


def compacted(trees: Sequence[Tree], inputs: Sequence[DerivedInput], bits: int) -> tuple[list[SetTree], InputMap]:
    """The trees with their sets as bitmaps, and only the inputs that they read: numbers first, and then categories."""
    read = np.unique(np.concatenate([tree.feature[tree.left >= 0] for tree in trees])).tolist()
    of_numbers = [at for at in read if inputs[at].categories is None]
    sets_by_column: dict[int, list[int]] = {}
    for at in read:
        if inputs[at].categories is not None:
            sets_by_column.setdefault(inputs[at].column, []).append(at)

    kept = [inputs[at] for at in of_numbers]
    places = np.zeros(len(inputs), np.int64)
    places[of_numbers] = np.arange(len(kept))
    bitmaps: dict[int, Flags] = {}
    for _, own in sorted(sets_by_column.items()):
        column = _column_sets([inputs[at] for at in own], bits)
        places[own] = len(kept)
        kept.append(column.input)
        bitmaps |= zip(own, column.bitmaps, strict=True)
    return [_with_bitmaps(tree, places, bitmaps) for tree in trees], InputMap(tuple(kept or inputs[:1]))


def _column_sets(sets: Sequence[DerivedInput], bits: int) -> _ColumnSets:
    """Give one bit to each group of categories that are in the same sets. The first is for those in none."""
    listed = sorted(frozenset().union(*(own.categories or () for own in sets)))
    members = np.zeros((len(sets), len(listed) + 2), bool)  # the listed categories, a gap, and any other category
    for row, own in zip(members, sets, strict=True):
        row[np.searchsorted(listed, list(own.categories or ()))] = True
        row[-2] = own.gap == np.inf
    signatures = [column.tobytes() for column in np.packbits(members, axis=0).T]
    _, firsts, groups = np.unique(np.array(signatures, object), return_index=True, return_inverse=True)
    most = MOST_SET_WORDS * bits
    if len(firsts) > most:
        cause = f"the sets of one column tell {len(firsts):,} categories apart, and a bitmap holds {most:,}"
        raise InputError(f"{cause} in words of {bits} bits; raise memory.bits, or merge rare categories")

    word, bit = np.divmod(groups, bits)
    *of_listed, of_gap, _ = (word << SET_WORD_AT | bit).tolist()
    codes = np.zeros(max(listed, default=-1) + 1, np.int64)
    codes[listed] = of_listed
    return _ColumnSets(DerivedInput(sets[0].column, gap=of_gap, codes=tuple(codes.tolist())), members[:, firsts])


def _with_bitmaps(tree: Tree, places: np.ndarray, bitmaps: Mapping[int, Flags]) -> SetTree:
    branches = np.flatnonzero(tree.left >= 0)
    tested = zip(branches.tolist(), tree.feature[branches].tolist(), strict=True)
    own = {vertex: bitmaps[at] for vertex, at in tested if at in bitmaps}
    feature = np.where(tree.left >= 0, places[tree.feature], 0)
    return SetTree(feature, tree.threshold, tree.left, tree.right, tree.value, own)
