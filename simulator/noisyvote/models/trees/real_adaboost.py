"""Real AdaBoost (Schapire and Singer, 1999) on stumps: the classification paper's ensemble."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from noisyvote.datasets import Data, Rows
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.kind import MAX_TREES
from noisyvote.models.trees.trained import TrainedTrees
from noisyvote.tasks import BINARY, Task
from noisyvote_hw.base import Flags, Floats, Ints, kernel
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.trees.tree import Tree
from noisyvote_hw.progress import steps


class RealAdaBoost(TrainedTrees):
    """A sum of stumps, for two classes.

    With W₊ and W₋ the weights of a leaf's two classes, each stump minimises Σ√(W₊W₋) over its leaves, splits midway
    between two values, and outputs ½ ln((W₊ + ε)/(W₋ + ε)), where ε = 1/(2N) for N rows.
    """

    kind: str = "real_adaboost"
    size: int = Field(30, ge=1, le=MAX_TREES, description="The number of stumps. The paper uses 30, 45 and 60.")

    @property
    def tree_count(self) -> int:
        return self.size

    @property
    def greatest_depth(self) -> int:
        return 1

    @property
    def is_random(self) -> bool:
        return False

    def check(self, data: Data) -> None:
        if not data.task_type.has_classes:
            raise InputError("real_adaboost only classifies; for regression use bagging or gradient_boosting", "kind")
        classes = data.task_type.words
        if classes > 1:
            remedy = "name one as `data.positive` against the rest, or use bagging or gradient_boosting"
            raise InputError(f"real_adaboost takes two classes, and the data have {classes}; {remedy}", "kind")
        super().check(data)

    def grow_trees(self, task: Task, rows: Rows, views: Sequence[Ints] | None, rng: np.random.Generator) -> Forest:
        return Forest(boost_stumps(rows.features, rows.targets, self.size, views), BINARY, averaged=False)


def boost_stumps(features: Floats, targets: Floats, size: int, views: Sequence[Ints] | None = None) -> tuple[Tree, ...]:
    """`size` stumps for targets of ±1. Of equally good splits, the first feature's lowest is taken.

    Stump t may read only the features `views[t]`, if those are given.
    """
    columns = np.ascontiguousarray(features.T)
    order = np.argsort(columns, axis=1, kind="stable")
    ranked = np.take_along_axis(columns, order, axis=1)
    can_split = ranked[:, :-1] < ranked[:, 1:]
    positive = targets > 0
    weights = np.full(len(targets), 1 / len(targets))
    smoothing = 1 / (2 * len(targets))
    stumps = []
    for view in steps(views or [np.arange(len(columns))] * size):
        feature, rank = _best_split(view, order, can_split, weights * positive, weights * ~positive)
        threshold = _between(*ranked[feature, rank : rank + 2]) if rank >= 0 else ranked[feature, 0]
        side = (columns[feature] > threshold).astype(np.int64)
        plus, minus = (np.bincount(side, weights * own, minlength=2) + smoothing for own in (positive, ~positive))
        leaves = 0.5 * np.log(plus / minus)
        weights = weights * np.exp(-targets * leaves[side])
        weights /= weights.sum()
        stumps.append(_stump(feature, threshold, leaves if rank >= 0 else leaves[[0, 0]]))
    return tuple(stumps)


def _between(low: float, high: float) -> float:
    """A threshold that parts two numbers: their middle, unless that rounds up to the higher."""
    middle = (low + high) / 2
    return middle if middle < high else low


def _stump(feature: int, threshold: float, leaves: Floats) -> Tree:
    left, right = np.array([1, -1, -1]), np.array([2, -1, -1])
    return Tree(np.array([feature, 0, 0]), np.array([threshold, 0.0, 0.0]), left, right, np.array([0.0, *leaves]))


@kernel
def _best_split(view: Ints, order: Ints, can_split: Flags, plus: Floats, minus: Floats) -> tuple[int, int]:
    """The best stump's feature, and the rank of the last row on its left; -1 if every feature is constant."""
    best = np.inf
    best_feature = view[0]
    best_rank = -1
    rows = len(plus)
    right_cost = np.empty(rows)
    for feature in view:
        # Each side is summed from its own end: a total minus a sum leaves a residue, which the root would magnify.
        plus_sum = minus_sum = 0.0
        for rank in range(rows - 1, 0, -1):
            plus_sum += plus[order[feature, rank]]
            minus_sum += minus[order[feature, rank]]
            right_cost[rank - 1] = np.sqrt(plus_sum * minus_sum)
        plus_sum = minus_sum = 0.0
        for rank in range(rows - 1):
            plus_sum += plus[order[feature, rank]]
            minus_sum += minus[order[feature, rank]]
            cost = np.sqrt(plus_sum * minus_sum) + right_cost[rank]
            if can_split[feature, rank] and cost < best * (1 - 1e-12):
                best = cost
                best_feature = feature
                best_rank = rank
    return best_feature, best_rank
