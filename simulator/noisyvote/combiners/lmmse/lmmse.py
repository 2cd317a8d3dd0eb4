"""The combiner that knows each word's fade."""

from noisyvote.combiners import Combiner, Evidence
from noisyvote.combiners.lmmse.rule import LmmseRule


class Lmmse(Combiner):
    """The least-squares estimate of every word from those that arrived, then the task's noise-free rule.

    It knows each word's fade, and the moments of the words on the training rows. The noise-free rule is the sum for
    classification, and least squares with an intercept for regression. On equal words it is maximal-ratio combining.
    """

    uses_fades = True
    kind: str = "lmmse"

    def fit(self, evidence: Evidence) -> LmmseRule:
        return LmmseRule(evidence)
