"""Other libraries' comparisons, as thresholds for the one rule of `Tree`: left if the float64 x <= threshold."""

import numpy as np
from numpy.typing import ArrayLike

from noisyvote_hw.base import Floats, Ints, Singles
from noisyvote_hw.programs.trees.tree import Tree

_LARGEST = float(np.finfo(np.float32).max)
_DOWN = np.float32(-np.inf)
_UP = np.float32(np.inf)


def at_most_in_float32(threshold: Floats) -> Floats:
    """The equivalent threshold for scikit-learn, which goes left if float32(x) <= threshold."""
    nearest = np.clip(threshold, -_LARGEST, _LARGEST).astype(np.float32)
    with np.errstate(over="ignore"):
        return _last_rounding_to(np.where(nearest > threshold, np.nextafter(nearest, _DOWN), nearest))


def below_in_float32(threshold: Singles) -> Floats:
    """The equivalent threshold for XGBoost, which goes left if float32(x) < threshold."""
    with np.errstate(over="ignore"):
        return _last_rounding_to(np.nextafter(threshold, _DOWN))


def _last_rounding_to(single: Singles) -> Floats:
    """The largest float64 that rounds to this float32: halfway to the next, or just short if that tie rounds up."""
    ends = np.clip([single, np.nextafter(single, _UP)], -_LARGEST, _LARGEST).astype(np.float64)
    halfway = ends.mean(axis=0)
    return np.where(halfway.astype(np.float32) <= single, halfway, np.nextafter(halfway, -np.inf))


def plain_tree(feature: ArrayLike, threshold: Floats, left: ArrayLike, right: ArrayLike, value: ArrayLike) -> Tree:
    """A Tree from a library's arrays, without the placeholders that libraries keep in the unused entries."""

    def whole(array: ArrayLike) -> Ints:
        return np.array(array, dtype=np.int64)

    leaf = whole(left) < 0
    return Tree(
        feature=np.where(leaf, 0, whole(feature)),
        threshold=np.where(leaf, 0.0, np.clip(threshold, -np.finfo(float).max, np.finfo(float).max)),
        left=np.where(leaf, -1, whole(left)),
        right=np.where(leaf, -1, whole(right)),
        value=np.where(leaf, np.array(value, dtype=np.float64), 0.0),
    )
