"""The regression paper's combiners whose weights add up to 1: BEM, GEM and their robust versions.

Where the nodes add up to the prediction, as in boosting, each node's estimate is the base score plus T times its
output, so that the weights on the words add up to T.
"""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from noisyvote.combiners import Evidence, FittedCombiner, LinearRule
from noisyvote.combiners.linear.native import Native
from noisyvote.tasks import TaskName
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError


class Bem(Native):
    """The basic ensemble method: the mean of the words that arrived, the regression paper's (2)."""

    task: ClassVar[TaskName] = "regression"
    is_linear = True
    kind: str = "bem"


class Normalised(FittedCombiner):
    """The weights α that add up to 1 and minimise αᵀAα, for the matrix A that each kind defines."""

    task: ClassVar[TaskName] = "regression"
    rule: Literal["exact", "eigenvector"] = Field(
        "exact", description="`exact` is the true minimiser. `eigenvector` is the rule as printed, which is not."
    )
    eigenvectors: int = Field(
        1,
        ge=1,
        description="The paper's M: how many eigenvectors to average, from the smallest eigenvalue. 1 is its (12).",
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_the_papers_symbol(cls, given: object) -> object:
        if isinstance(given, dict) and "eigenvectors" not in given:
            return {"eigenvectors" if key == "M" else key: value for key, value in given.items()}
        return given

    @model_validator(mode="after")
    def _count_needs_its_rule(self) -> Self:
        if self.eigenvectors > 1 and self.rule == "exact":
            raise InputError("counts only with rule: eigenvector; add that, or remove this", "eigenvectors")
        return self

    def check(self, task: TaskName, size: int) -> None:
        super().check(task, size)
        if self.eigenvectors > size:
            raise InputError(f"can be at most the number of nodes, {size}", "eigenvectors")

    def matrix(self, evidence: Evidence) -> Floats:
        """The matrix A, (nodes, nodes)."""
        raise NotImplementedError

    def fit(self, evidence: Evidence) -> LinearRule:
        from noisyvote.theory.regression import by_eigenvectors, least_normalised

        matrix = self.matrix(evidence)
        count = min(self.eigenvectors, evidence.size)
        try:
            shares = least_normalised(matrix) if self.rule == "exact" else by_eigenvectors(matrix, count)
        except ZeroDivisionError:
            cause = "the printed rule divides by zero here, as an eigenvector's entries add up to 0"
            raise InputError(f"{cause}; use rule: exact", "rule") from None
        return LinearRule.of(evidence, evidence.total * shares, evidence.offset)


def _errors(evidence: Evidence) -> Floats:
    """The matrix E of the second moments of the nodes' errors on the training rows, (nodes, nodes)."""
    from noisyvote.theory.regression import error_moments

    return error_moments(evidence.words, (evidence.targets - evidence.offset) / evidence.total)


class Gem(Normalised):
    """The generalised ensemble method: weights that add up to 1 and minimise the training error, ignoring noise.

    It is the regression paper's (3), with A = E, the second moments of the nodes' errors.
    """

    is_linear = True
    kind: str = "gem"

    def matrix(self, evidence: Evidence) -> Floats:
        return _errors(evidence)


class RobustBem(Normalised):
    """Weights that add up to 1 and minimise the noise in the result.

    It is the regression paper's (12) and (13), with A = Σ, the covariance of the noise.
    """

    improves_on: ClassVar[str] = "bem"
    is_linear = True
    kind: str = "robust_bem"

    def matrix(self, evidence: Evidence) -> Floats:
        bias = np.zeros((evidence.size, 1)) if evidence.bias is None else evidence.bias
        return evidence.noise + bias @ bias.T / bias.shape[1]


class RobustGem(Normalised):
    """Weights that add up to 1 and minimise the training error plus the noise.

    It is the regression paper's (15), with A = E + Σ.
    """

    improves_on: ClassVar[str] = "gem"
    is_linear = True
    kind: str = "robust_gem"

    def matrix(self, evidence: Evidence) -> Floats:
        return _errors(evidence) + evidence.noise
