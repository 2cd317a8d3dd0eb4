"""Moving the trees' thresholds to cuts that coded inputs can resolve.

Coding sorts numbers into *cells*: first those that round to one float32, and under a fixed coding then those that round
to one step. A cell goes left or right as a whole, although a threshold may lie inside it. Rows often lie right beside a
threshold, as libraries choose it among their values. So a cell goes the way of most training rows in it, or else of its
*simplest* number, which has the fewest decimal digits and so is the likeliest reading.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.programs.coder import Coding, FixedCoding, in_float32
from noisyvote_hw.programs.trees.packing import fit_coding
from noisyvote_hw.programs.trees.tree import Tree

_LARGEST_READING = 1e30  # a threshold beyond it parts the gaps from all numbers
_WIDENINGS = 2  # of a fixed coding's range. The first may double the step, which can call for a second


def coded(
    trees: Sequence[Tree], training: Floats, ranges: Floats, bits: int, by_rank: bool, unbounded: Flags | bool = False
) -> tuple[Coding, list[Tree]]:
    """A coding as by `fit_coding`, and the trees with the thresholds that are to be packed with it.

    `ranges` holds the ends of the numbers that each input is to take, (2, inputs), or NaN where they are not given.
    """
    tested = np.concatenate([tree.feature[tree.left >= 0] for tree in trees])
    cuts = np.concatenate([tree.threshold[tree.left >= 0] for tree in trees])
    ordinary = dict(_ordinary_cuts(tested, cuts))
    for at, own in ordinary.items():
        cuts[own] = _in_float32(cuts[own], training[:, at])
    if by_rank:
        moved = _with_thresholds(trees, cuts)
        return fit_coding(moved, training, bits, by_rank, unbounded), moved

    numbers = np.where(np.isfinite(training), training, np.nan)
    ends = in_float32(np.vstack([np.fmin.reduce(numbers), np.fmax.reduce(numbers), ranges]))
    for at, own in ordinary.items():
        ends[:2, at] = np.fmin(ends[0, at], cuts[own].min()), np.fmax(ends[1, at], cuts[own].max())
    # Where all numbers go right, the lowest code must be one that none of them takes.
    keeps_ends = np.isin(np.arange(training.shape[1]), tested[cuts < -_LARGEST_READING]) | unbounded
    for _ in range(1 + _WIDENINGS):
        coding = fit_coding(trees, ends, bits, by_rank, keeps_ends)
        assert isinstance(coding, FixedCoding)
        placed, is_spanned = cuts.copy(), True
        for at, own in ordinary.items():
            steps = coding.of_input(at)
            codes = _in_steps(cuts[own], training[:, at], steps)
            # Numbers beyond the range take its end codes, so those must lie on the outer sides of all cuts.
            lowest, highest = steps.reserved, steps.top - steps.reserved - 1
            if codes.min() < lowest:
                ends[0, at], is_spanned = steps.origin + steps.step * codes.min(), False
            if codes.max() > highest:
                ends[1, at], is_spanned = steps.origin + steps.step * (codes.max() + 1), False
            placed[own] = steps.origin + steps.step * np.clip(codes, lowest, highest)
        if is_spanned:
            break
    return coding, _with_thresholds(trees, placed)


def _ordinary_cuts(tested: Ints, cuts: Floats) -> Iterator[tuple[int, Ints]]:
    """Each input that has cuts which a number can lie on either side of, with their indices."""
    is_ordinary = np.abs(cuts) <= _LARGEST_READING
    for at in np.unique(tested[is_ordinary]).tolist():
        yield at, np.flatnonzero(is_ordinary & (tested == at))


def _in_float32(thresholds: Floats, training: Floats) -> Floats:
    """For each threshold on one input, the highest float32 that goes left."""
    distinct, which = np.unique(thresholds, return_inverse=True)
    nearest = distinct.astype(np.float32)
    rows = np.sort(training)
    rounded = in_float32(rows)
    # In a column that holds nothing but float32s, each stands for itself and not for a shorter decimal.
    simplest = nearest if np.array_equal(rounded, rows) else nearest.astype(str)
    goes_left = _goes_left(distinct, nearest.astype(float), rows, rounded, simplest.astype(float))
    return np.where(goes_left, nearest, np.nextafter(nearest, np.float32(-np.inf))).astype(float)[which]


def _in_steps(cuts: Floats, training: Floats, coding: FixedCoding) -> Ints:
    """For each float32 cut on one input, the highest code that goes left. It may be one below all codes."""
    rows = np.sort(in_float32(training))
    cells = coding.inputs(cuts)
    middles = coding.origin + coding.step * cells
    # A cell holds a multiple of this power of ten, and at most one multiple of the next.
    unit = 10.0 ** np.floor(np.log10(coding.step))
    simplest = cuts
    for spacing in (unit, 10 * unit):
        rounded = np.rint(middles / spacing) * spacing
        simplest = np.where(np.abs(rounded - middles) < coding.step / 2, in_float32(rounded), simplest)
    return cells.astype(np.int64) - ~_goes_left(cuts, cells, rows, coding.inputs(rows), simplest)


def _goes_left(cuts: Floats, cells: np.ndarray, rows: Floats, cells_of_rows: np.ndarray, simplest: Floats) -> Flags:
    """Whether the cell that holds each cut goes left. `rows` are the training rows' numbers, sorted."""
    at_most_the_cut = np.searchsorted(rows, cuts, "right")
    left = at_most_the_cut - np.searchsorted(cells_of_rows, cells, "left")
    right = np.searchsorted(cells_of_rows, cells, "right") - at_most_the_cut
    return np.where(left == right, simplest <= cuts, left > right)


def _with_thresholds(trees: Sequence[Tree], cuts: Floats) -> list[Tree]:
    """The trees with these thresholds, which are those of all their branches in turn."""
    moved, first = [], 0
    for tree in trees:
        branches = np.flatnonzero(tree.left >= 0)
        threshold = tree.threshold.copy()
        threshold[branches] = cuts[first : first + len(branches)]
        moved.append(replace(tree, threshold=threshold))
        first += len(branches)
    return moved
