"""Growing trees with scikit-learn, whatever the units of the data."""

from dataclasses import replace
from typing import Any

import numpy as np

from noisyvote.datasets import Rows
from noisyvote.models.trees.forest import rescaled, rewired
from noisyvote.models.trees.thresholds import at_most_in_float32, plain_tree
from noisyvote.tasks import Task
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.programs.trees.tree import Tree


def from_cart(fitted: Any, value: Floats | None = None) -> Tree:
    """A fitted scikit-learn tree, with its own regression values or with these."""
    tree = fitted.tree_
    value = tree.value[:, 0, 0] if value is None else value
    return plain_tree(tree.feature, at_most_in_float32(tree.threshold), tree.children_left, tree.children_right, value)


class Standardised:
    """Training rows rescaled to suit scikit-learn, and the way to convert a fitted tree back.

    scikit-learn does not split features closer than 1e-7, nor targets of a variance under 2e-16, which is where farads
    and seconds lie; and float32 loses a small signal on a large offset.
    """

    def __init__(self, rows: Rows, task: Task) -> None:
        self._origin = np.median(rows.features, axis=0)
        self._step = _power_of_two(np.ptp(rows.features, axis=0)) / 2**30
        self.features = ((rows.features - self._origin) / self._step).astype(np.float32)
        self.centre, spread = task.target_scale(rows.targets)
        self.unit = float(_power_of_two(spread))
        self.targets = (rows.targets - self.centre) / self.unit

    def restored(self, fitted: Any, scale: float = 1.0, shift: float = 0.0, view: Ints | None = None) -> Tree:
        """A tree fitted to these rows, or to their columns `view`, as one for the original rows."""
        tree = from_cart(fitted) if view is None else rewired(from_cart(fitted), view)
        threshold = tree.threshold * self._step[tree.feature] + self._origin[tree.feature]
        return rescaled(replace(tree, threshold=np.where(tree.left < 0, 0.0, threshold)), scale * self.unit, shift)


def _power_of_two(size: Floats | float) -> Floats:
    return np.ldexp(1.0, np.maximum(np.frexp(size)[1], -900))
