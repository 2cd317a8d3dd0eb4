"""What each kind of ensemble computes on each type of row. The trained kinds grow stumps on one feature."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from audit.design import Stump


class Model(NamedTuple):
    outputs: np.ndarray  # (types, nodes, words)
    stumps: list[Stump] | None = None
    is_mean: bool = True  # whether a regressor's own rule is the mean, or else `base` plus the sum
    base: float = 0.0
    tie: int = 1  # what a sum of 0 decides between two classes


def _of_stumps(design, stumps, **rule):
    features = design.source.features
    outputs = [stump.leaves[(features[:, stump.feature] > stump.threshold).astype(int)] for stump in stumps]
    return Model(np.stack(outputs, axis=1), stumps, **rule)


def _signed_targets(design):
    targets = design.source.targets
    return 2.0 * targets - 1 if design.classes else targets


def _splits(design, training):
    """Each threshold midway between two training values, with the side that each type of row is on."""
    column = design.source.features[:, 0]
    seen = np.unique(column[training > 0])
    return [(threshold, (column > threshold).astype(int)) for threshold in (seen[:-1] + seen[1:]) / 2]


def recorded(design, training):
    features = design.source.features
    return [(1, Model(features.reshape(len(features), -1, design.words)))]


def imported(design, training):
    """A forest from scikit-learn, which gives a tie to the first class."""
    return [(1, _of_stumps(design, design.stumps, tie=-1))]


def bagging(design, training):
    """For two common types of row, and perhaps a rare one between them with the target of the upper.

    All leaves are then pure, and a tree's threshold depends only on whether its bootstrap sample holds the rare type.
    """
    low, high, *rare = design.source.features[:, 0]
    leaves = _signed_targets(design)[:2, None]
    trees = [(1, Stump(0, (low + high) / 2, leaves))]
    if rare:
        missed = (1 - training[2] / training.sum()) ** training.sum()
        trees = [(missed, trees[0][1]), (1 - missed, Stump(0, (low + rare[0]) / 2, leaves))]
    forests = product(trees, repeat=design.scenario["ensemble"]["size"])
    return [(np.prod([p for p, _ in forest]), _of_stumps(design, [tree for _, tree in forest])) for forest in forests]


def real_adaboost(design, training):
    signs = _signed_targets(design)
    weights = training / training.sum()
    stumps = []
    for _ in range(design.scenario["ensemble"]["size"]):
        candidates = []
        for threshold, sides in _splits(design, training):
            plus = np.bincount(sides, weights * (signs > 0))
            minus = np.bincount(sides, weights * (signs < 0))
            leaves = np.log((plus + 0.5 / training.sum()) / (minus + 0.5 / training.sum())) / 2
            candidates.append((round(np.sqrt(plus * minus).sum(), 11), threshold, leaves, sides))
        _, threshold, leaves, sides = min(candidates)
        stumps.append(Stump(0, threshold, leaves[:, None]))
        weights = weights * np.exp(-signs * leaves[sides])
        weights /= weights.sum()
    return [(1, _of_stumps(design, stumps, is_mean=False))]


def gradient_boosting(design, training):
    """Each stump is fitted to the residuals by least squares, and its leaves take one Newton step."""
    section = design.scenario["ensemble"]
    targets = design.source.targets
    mean = np.average(targets, weights=training)
    base = logit(mean) if design.classes else mean
    scores = np.full(len(targets), base)
    stumps = []
    for _ in range(section["size"]):
        predicted = expit(scores) if design.classes else scores
        curvatures = predicted * (1 - predicted) if design.classes else 1
        candidates = []
        for threshold, sides in _splits(design, training):
            pulls = np.bincount(sides, training * (targets - predicted))
            leaves = section["learning_rate"] * pulls / np.bincount(sides, training * curvatures)
            candidates.append((np.sum(pulls**2 / np.bincount(sides, training)), threshold, leaves, sides))
        _, threshold, leaves, sides = max(candidates)
        scores = scores + leaves[sides]
        shared_base = base / section["size"] if design.classes else 0
        stumps.append(Stump(0, threshold, leaves[:, None] + shared_base))
    return [(1, _of_stumps(design, stumps, is_mean=False, base=0 if design.classes else base))]


# Each gives the models that training can yield, with their chances.
ENSEMBLES = {kind.__name__: kind for kind in (recorded, imported, bagging, real_adaboost, gradient_boosting)}
