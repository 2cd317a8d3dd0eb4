"""The combiner that finds faults for itself, and the oracle that it is measured against."""

import math
from typing import ClassVar

from pydantic import Field

from noisyvote.combiners import Combiner, Evidence, FittedCombiner, Rule
from noisyvote.combiners.base import robust_rule
from noisyvote.combiners.guard.consensus_rule import ConsensusGuard, suits_consensus
from noisyvote.combiners.guard.cusum import REVIEW_PERIOD
from noisyvote.combiners.guard.rule import Guard
from noisyvote.combiners.lmmse.rule import LmmseRule

_INTERCEPT = "For regression: fit a constant too. The default is that of `robust_lr`."


class Guarded(FittedCombiner):
    """The robust weights, behind a guard that drops outlying words and persistently bad nodes.

    It sees only the received words, in order. A dropped or lost word is replaced by what the others predict for it,
    and a node that behaves again is let back in. On noisy links that fade, and with many classes, it has the
    weights of `lmmse`, which follow the fades.
    """

    detects_faults = True
    needs_separate_links = True
    persistence: ClassVar[float] = 4 * REVIEW_PERIOD
    kind: str = "guarded"
    threshold: float = Field(
        4,
        ge=1,
        le=100,
        description="Drop a word this many standard deviations from what the others predict. At 4, one fault-free "
        "Gaussian word in 16,000 is dropped. A node with heavy tails on the training rows is allowed more.",
    )
    intercept: bool = Field(False, description=_INTERCEPT)

    def fit(self, evidence: Evidence) -> Rule:
        if suits_consensus(evidence):
            return ConsensusGuard(evidence, self.threshold)
        return Guard(evidence, robust_rule(evidence, self.intercept), self.threshold)


class Oracle(Combiner):
    """`guarded`, if it were told which words a fault has changed. No receiver can do this: it is a yardstick."""

    is_told_faults: ClassVar[bool] = True
    needs_separate_links = True
    kind: str = "oracle"
    intercept: bool = Field(False, description=_INTERCEPT)

    def fit(self, evidence: Evidence) -> Rule:
        if suits_consensus(evidence):
            return LmmseRule(evidence)
        return Guard(evidence, robust_rule(evidence, self.intercept), math.inf, remembers=False)
