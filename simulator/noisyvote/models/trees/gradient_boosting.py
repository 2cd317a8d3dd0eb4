"""Gradient boosting (Friedman, 2001), by scikit-learn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy
from pydantic import Field

from noisyvote.datasets import Rows
from noisyvote.models.trees.cart import Standardised
from noisyvote.models.trees.forest import Forest, summed_by_class
from noisyvote.models.trees.kind import MAX_TREES
from noisyvote.models.trees.trained import TrainedTrees
from noisyvote.tasks import Task
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.trees.tree import Tree
from noisyvote_hw.progress import report


class GradientBoosting(TrainedTrees):
    """A base score plus a sum of trees, each fitted to what the earlier ones left: squared error, or log-loss.

    With more than two classes, `size` counts rounds of one tree for each class.
    """

    kind: str = "gradient_boosting"
    size: int = Field(100, ge=1, le=MAX_TREES, description="The number of trees. The default is scikit-learn's.")
    max_depth: int = Field(3, ge=1, le=64, description="The most splits from root to leaf; 3 is scikit-learn's.")
    learning_rate: float = Field(0.1, gt=0, le=1, description="The factor on each tree; 0.1 is scikit-learn's.")

    @property
    def tree_count(self) -> int:
        return self.size

    @property
    def greatest_depth(self) -> int:
        return self.max_depth

    def grow_trees(self, task: Task, rows: Rows, views: Sequence[Ints] | None, rng: np.random.Generator) -> Forest:
        from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

        standard = Standardised(rows, task)
        if task.words > 1:
            # A class that the training rows lack counts as half a row, which keeps its base score finite.
            logs = np.log(np.maximum(np.bincount(rows.targets.astype(np.int64), minlength=task.words), 0.5))
            bases = logs - logs.mean()
            views = views or [np.arange(rows.features.shape[1])] * self.size
            return summed_by_class(tuple(self._boost(task, standard, bases, views, rng)), bases)
        if not task.has_classes:
            library = GradientBoostingRegressor
            base = standard.centre
        elif 0 < np.mean(rows.targets > 0) < 1:
            share = np.mean(rows.targets > 0)
            library = GradientBoostingClassifier
            base = float(np.log(share / (1 - share)))
        else:
            raise InputError("a trial drew training rows of one class only; raise `train_fraction`, or add rows")
        if len(rows.targets) < 2:
            raise InputError("boosting needs two training rows or more; raise `train_fraction`, or add rows")
        if views is not None:
            start = np.array([base if task.has_classes else 0.0])
            return Forest(tuple(self._boost(task, standard, start, views, rng)), task, averaged=False, base=base)
        model = library(
            n_estimators=self.size,
            max_depth=self.max_depth,
            learning_rate=self.learning_rate,
            random_state=rng.integers(2**32),
        ).fit(standard.features, standard.targets, monitor=lambda done, *_: report((done + 1) / self.size))
        trees = tuple(standard.restored(tree, self.learning_rate) for tree in model.estimators_[:, 0])
        return Forest(trees, task, averaged=False, base=base)

    def _boost(
        self, task: Task, standard: Standardised, start: Floats, views: Sequence[Ints], rng: np.random.Generator
    ) -> Iterator[Tree]:
        """Boost as scikit-learn does, from the base scores `start`, of which each word has one.

        This is for the cases that the library lacks: it can neither hold a tree to its own features, nor score a
        class that the training rows do not have.
        """
        from sklearn.tree import DecisionTreeRegressor

        scores = np.repeat(start[:, None], len(standard.targets), axis=1)
        for done, view in enumerate(views, 1):
            features = standard.features[:, view]
            for own, residuals, curvatures in zip(scores, *_derivatives(task, standard.targets, scores), strict=True):
                fitted = DecisionTreeRegressor(max_depth=self.max_depth, random_state=rng.integers(2**32))
                leaves = fitted.fit(features, residuals).apply(features)
                vertices = fitted.tree_.node_count
                pulls, weights = (np.bincount(leaves, each, vertices) for each in (residuals, curvatures))
                steps = self.learning_rate * np.divide(pulls, weights, np.zeros(vertices), where=weights > 1e-150)
                own += steps[leaves]
                yield replace(standard.restored(fitted, view=view), value=steps * standard.unit)
            report(done / len(views))


def _derivatives(task: Task, targets: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The loss's negative gradient and its curvature at these scores, all shaped (words, rows)."""
    if not task.has_classes:
        return targets - scores, np.ones(scores.shape)
    classes = task.words
    if classes == 1:
        return (targets > 0) - scipy.special.expit(scores), scipy.special.expit(scores) * scipy.special.expit(-scores)
    chances = scipy.special.softmax(scores, axis=0)
    return (targets == np.arange(classes)[:, None]) - chances, chances * (1 - chances) * classes / (classes - 1)
