"""Decision trees in full precision: what training or importing gives, and what a node's memory is built from."""

from dataclasses import dataclass

import numpy as np

from noisyvote_hw.arrays import Floats, Ints
from noisyvote_hw.jit import kernel


@dataclass(frozen=True, eq=False)
class Tree:
    """Parallel arrays with one entry per vertex; the root is entry 0 and a leaf has `left` of -1.

    A row goes left when its float64 feature is at most the threshold. Libraries that compare otherwise (in float32,
    or strictly) are expressed by moving the threshold, so that this is the only rule.
    """

    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    value: Floats

    def leaves(self, features: Floats) -> Ints:
        """The vertex at which each row of `features` (rows, features) ends."""
        return _descend(self.feature, self.threshold, self.left, self.right, np.ascontiguousarray(features))

    def predict(self, features: Floats) -> Floats:
        return self.value[self.leaves(features)]


@kernel
def _descend(feature: Ints, threshold: Floats, left: Ints, right: Ints, rows: Floats) -> Ints:
    ends = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        at = 0
        while left[at] >= 0:
            at = left[at] if rows[i, feature[at]] <= threshold[at] else right[at]
        ends[i] = at
    return ends
