"""The traces that a table's rows leave in trees that were trained on them.

A library puts a threshold at a training row's value, or half-way between two. Where a column has fine steps, other rows
hardly ever line up so. Columns of round numbers tell nothing, so finding no trace proves nothing.
"""

from functools import lru_cache

import numpy as np
import scipy

from noisyvote.models.trees.importers.matching import Match
from noisyvote_hw.base import Floats

_MOST_COLUMNS = 32
_LEAST_VALUES = 30
_LEAST_TRACES = 3
_BY_CHANCE = 1e-6


@lru_cache(maxsize=4)  # for the points of a sweep
def has_learnt_from(match: Match) -> bool:
    """Whether more of the model's thresholds line up with the rows that may be evaluated than chance explains."""
    forest, data = match.forest, match.data
    inputs = forest.inputs.listed(data.facts.features)
    branches = [np.flatnonzero(tree.left >= 0) for tree in forest.trees]
    read = np.concatenate([tree.feature[at] for tree, at in zip(forest.trees, branches, strict=True)])
    thresholds = np.concatenate([tree.threshold[at] for tree, at in zip(forest.trees, branches, strict=True)])
    is_root = np.concatenate(branches) == 0

    # Below the root, scikit-learn splits between rows that are not neighbours, so the roots are also counted alone.
    counts = np.zeros((2, 2))
    for at in np.unique(read)[:_MOST_COLUMNS]:
        values = inputs[at].values(data.judged_features)
        values = np.unique(values[np.isfinite(values)])
        if len(values) >= _LEAST_VALUES:
            counts += [_traces(values, thresholds[(read == at) & among]) for among in (is_root, True)]
    return any(
        found >= _LEAST_TRACES and scipy.special.gammainc(found, expected) < _BY_CHANCE for found, expected in counts
    )


def _traces(values: Floats, thresholds: Floats) -> tuple[float, float]:
    """How many of the thresholds line up with these sorted values, and at most how many would by chance."""
    thresholds = np.unique(thresholds[(thresholds > values[0]) & (thresholds < values[-1])])
    above = np.searchsorted(values, thresholds)
    low, high = values[above - 1], values[above]
    rounding = 2 * np.finfo(np.float32).eps * np.maximum(np.abs(low), np.abs(high))
    misses = np.abs([low - thresholds, high - thresholds, (low + high) / 2 - thresholds]).min(axis=0)
    step = np.maximum(np.diff(values).min(), 2 * rounding)  # the column's own resolution is no coarser
    chances = 3 * step / (high - low)
    can_tell = chances < 0.1
    return float(np.sum(can_tell & (misses <= rounding))), float(chances[can_tell].sum())
