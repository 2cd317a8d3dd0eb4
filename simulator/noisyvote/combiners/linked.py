"""A rule that is followed by a model's link function."""

import numpy as np

from noisyvote.combiners.rule import Rule
from noisyvote.tasks import Centres
from noisyvote.tasks.link_functions import LinkFunction
from noisyvote_hw.base import Singles
from noisyvote_hw.signal.tile import KnownFades


class LinkedRule(Rule):
    """Combines the words into a score by the rule `of_scores`, and turns that into a prediction.

    Its weights and intercept are those of the score. It declares no form, as the prediction is not linear in the words.
    """

    def __init__(self, of_scores: Rule, function: LinkFunction, typical_score: float) -> None:
        self.of_scores = of_scores
        self.function = function
        self._typical_score = typical_score  # the centre about which scores are held in float32
        self.weights = of_scores.weights
        self.intercept = of_scores.intercept
        self.dropped = of_scores.dropped
        self.uses_fades = of_scores.uses_fades

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        scores = self.of_scores.combine(words, start, centres._replace(result=self._typical_score))
        self.dropped = self.of_scores.dropped
        predictions = self.function.predictions(scores.astype(np.float64) + self._typical_score)
        return (predictions - centres.result).astype(np.float32)

    @property
    def sensitivity(self) -> float | None:
        of_score = self.of_scores.sensitivity
        slope = self.function.steepest
        return None if of_score is None or slope is None else of_score * slope

    def withstands_outlier(self, words: int) -> bool:
        return self.function.steepest is not None or self.of_scores.withstands_outlier(words)

    def around(self, of_scores: Rule) -> "LinkedRule":
        """The same link function, after another rule."""
        return LinkedRule(of_scores, self.function, self._typical_score)

    def for_fades(self, fades: KnownFades | None) -> "LinkedRule":
        if not self.uses_fades:
            return self
        return self.around(self.of_scores.for_fades(fades))

    def fresh(self, remembers: bool = True) -> "LinkedRule":
        return self.around(self.of_scores.fresh(remembers))
