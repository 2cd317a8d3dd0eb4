"""The classification paper's optimised weights, (14) and (18)."""

from typing import ClassVar, Literal

from pydantic import Field

from noisyvote.combiners import Evidence, FittedCombiner, LinearRule
from noisyvote.tasks import TaskName


class Reweighted(FittedCombiner):
    """The sign of a weighted sum, with the weights that minimise the mismatch on the training rows."""

    task: ClassVar[TaskName] = "classification"
    improves_on: ClassVar[str] = "unweighted"
    is_linear = True
    kind: str = "reweighted"
    solver: Literal["lbfgs", "momentum"] = Field(
        "lbfgs", description="`momentum` is the paper's Algorithm 1. L-BFGS is quicker and does not stall at high SNR."
    )
    steps: int = Field(100, ge=1, le=10**6, description="Algorithm 1's step limit; 100 suit the paper's data.")
    learning_rate: float = Field(0.1, gt=0, le=1e6, description="Algorithm 1's η; 0.1 converges on those sets.")
    momentum: float = Field(0.9, ge=0, lt=1, description="Algorithm 1's γ; 0.9 is the usual choice.")
    tolerance: float = Field(
        1e-9, ge=0, description="Algorithm 1's τ: it stops when the mismatch moves by less. Larger stops it too soon."
    )

    def fit(self, evidence: Evidence) -> LinearRule:
        from noisyvote.theory.reweighting import by_lbfgs, by_momentum

        if self.solver == "lbfgs":
            return LinearRule.of(evidence, by_lbfgs(evidence.margins, evidence.noise))
        settings = self.steps, self.learning_rate, self.momentum, self.tolerance
        return LinearRule.of(evidence, by_momentum(evidence.margins, evidence.noise, *settings))
