"""The user's own weights."""

import numpy as np
from pydantic import Field

from noisyvote.combiners import Combiner, Evidence, LinearRule
from noisyvote.tasks import TaskName
from noisyvote_hw.base import Number
from noisyvote_hw.errors import InputError


class Given(Combiner):
    """A weighted sum with the weights as given. The word of a node that is switched off counts as lost."""

    is_linear = True
    needs_separate_links = True
    kind: str = "given"
    weights: tuple[Number, ...] = Field(description="One for each node.")
    intercept: Number | None = Field(None, description="Added to the sum. Default: the ensemble's base score, if any.")

    def check(self, task: TaskName, size: int) -> None:
        if len(self.weights) != size:
            raise InputError(f"has {len(self.weights)} entries for {size} nodes; give one for each node", "weights")

    def fit(self, evidence: Evidence) -> LinearRule:
        weights = np.array(self.weights)
        intercept = evidence.base if self.intercept is None else self.intercept
        if evidence.live is None:
            return LinearRule.of(evidence, weights, intercept)
        assert evidence.silent_means is not None
        stand_ins = evidence.task_type.stand_ins(evidence.silent_means[:, None], evidence.averaged)
        is_live = np.isin(np.arange(len(weights)), evidence.live)
        weights, live_intercept = LinearRule(weights, intercept, stand_ins).given(is_live)
        return LinearRule.of(evidence, weights[evidence.live], float(live_intercept))
