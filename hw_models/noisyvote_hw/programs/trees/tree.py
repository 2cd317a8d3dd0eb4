"""Decision trees in full precision: what training or importing gives, and what a program is packed from."""

from dataclasses import dataclass

import numpy as np

from noisyvote_hw.base import Bits, Floats, Ints, kernel

_ROWS_PER_BLOCK = 128


@dataclass(frozen=True, eq=False)
class Tree:
    """A binary decision tree as parallel arrays, one entry per vertex. The root is entry 0; a leaf has `left` of -1.

    A row goes left when its float64 feature is at most the threshold. Libraries that compare otherwise (in float32, or
    strictly) are expressed by moving the threshold, so that this is the only rule.
    """

    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    value: Floats

    def leaves(self, features: Floats) -> Ints:
        """The vertex at which each row of `features` (rows, features) ends."""
        ends = np.zeros(len(features), np.uint64)
        _descend(self.feature, self.threshold, self.left, self.right, np.ascontiguousarray(features), ends)
        return ends.view(np.int64)

    def levels(self) -> list[Ints]:
        """The vertices at each depth from the root down, with siblings side by side."""
        levels = [np.zeros(1, np.int64)]
        while True:
            branches = levels[-1][self.left[levels[-1]] >= 0]
            if not len(branches):
                return levels
            levels.append(np.column_stack([self.left[branches], self.right[branches]]).ravel())

    def branches(self, features: Floats) -> Ints:
        """How many branches each row meets on its way to a leaf."""
        depths = np.zeros(len(self.left), np.int64)
        for depth, level in enumerate(self.levels()):
            depths[level] = depth
        return depths[self.leaves(features)]

    def predict(self, features: Floats) -> Floats:
        return self.value[self.leaves(features)]


@kernel
def _descend(feature: Ints, threshold: Floats, left: Ints, right: Ints, rows: Floats, ends: Bits) -> None:
    """Move `ends` from the root to each row's leaf.

    A block of rows descends one level at a time, branch-free: a leaf is its own child.
    """
    tested = np.empty(len(left), np.uint64)
    children = np.empty((len(left), 2), np.uint64)
    for at in range(len(left)):
        tested[at] = 0
        children[at, 0] = children[at, 1] = at
        if left[at] >= 0:
            tested[at] = feature[at]
            children[at, 0] = right[at]
            children[at, 1] = left[at]
    for first in range(0, len(rows), _ROWS_PER_BLOCK):
        block = rows[first : first + _ROWS_PER_BLOCK]
        places = ends[first : first + _ROWS_PER_BLOCK]
        moved = left[0] >= 0
        while moved:
            moved = False
            for i in range(np.uint64(len(block))):
                here = places[i]
                places[i] = children[here, np.uint64(block[i, tested[here]] <= threshold[here])]
                moved |= places[i] != here
