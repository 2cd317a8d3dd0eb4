"""Regression combiners whose weights need not add up to 1."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from noisyvote.combiners import Evidence, FittedCombiner, LinearRule
from noisyvote.tasks import TaskName
from noisyvote_hw.base import Floats


class Unconstrained(FittedCombiner):
    """A linear regression of the targets on the words. Each kind says which loss `solve` minimises."""

    task: ClassVar[TaskName] = "regression"
    intercept: bool = Field(
        False, description="Fit a constant too. The paper has none, so at low SNR it predicts 0 and not the mean."
    )

    def solve(self, words: Floats, targets: Floats, noise: Floats) -> Floats:
        """The weights for `words`, (nodes, rows), under noise of this covariance. The default is least squares."""
        from noisyvote.theory.regression import least_squares

        return least_squares(words, targets, noise)

    def fit(self, evidence: Evidence) -> LinearRule:
        words, targets = evidence.words, evidence.targets
        if not self.intercept:
            weights = self.solve(words, targets - evidence.offset, evidence.noise)
            return LinearRule.of(evidence, weights, evidence.offset)
        means = words.mean(axis=1)
        size = targets.std() or 1
        widened = np.vstack([words - means[:, None], np.full(len(targets), size)])  # a noiseless, constant node
        solution = self.solve(widened, targets - targets.mean(), np.pad(evidence.noise, (0, 1)))
        weights = solution[:-1]
        return LinearRule.of(evidence, weights, float(targets.mean() + solution[-1] * size - weights @ means))


class Lr(Unconstrained):
    """Linear regression: least squares on the training rows, ignoring the noise. It is the regression paper's (5)."""

    is_linear = True
    kind: str = "lr"

    def solve(self, words: Floats, targets: Floats, noise: Floats) -> Floats:
        return super().solve(words, targets, np.zeros_like(noise))


class RobustLr(Unconstrained):
    """The weights with the least expected squared error under the noise, the regression paper's (17)."""

    improves_on: ClassVar[str] = "lr"
    is_linear = True
    kind: str = "robust_lr"


class RobustMae(Unconstrained):
    """The weights with the least expected absolute error under the noise, which is taken to be Gaussian."""

    improves_on: ClassVar[str] = "lr"
    is_linear = True
    kind: str = "robust_mae"

    def solve(self, words: Floats, targets: Floats, noise: Floats) -> Floats:
        from noisyvote.theory.regression import least_absolute

        return least_absolute(words, targets, noise)
