"""The link functions of generalised models, whose trees add up to a score and not to the prediction."""

import math
from typing import Literal, NamedTuple

import numpy as np

from noisyvote_hw.base import Floats

_HIGHEST_SCORE = math.log(1e30)  # keeps a prediction within float32


class LinkFunction(NamedTuple):
    """With a `log` link the prediction is exp(score); with a `logistic` one, 1/(1 + exp(-slope × score))."""

    name: Literal["log", "logistic"]
    slope: float = 1.0

    def predictions(self, scores: Floats) -> Floats:
        """The prediction for each score. NaN, which is no answer, stays NaN."""
        if self.name == "log":
            return np.exp(np.minimum(scores, _HIGHEST_SCORE))
        return 1 / (1 + np.exp(np.minimum(-self.slope * scores, _HIGHEST_SCORE)))

    def score(self, prediction: float) -> float:
        """The score that gives this prediction."""
        return math.log(prediction) if self.name == "log" else math.log(prediction / (1 - prediction)) / self.slope

    @property
    def steepest(self) -> float | None:
        """The largest slope of the prediction against the score, or None if it is unbounded."""
        return None if self.name == "log" else self.slope / 4


LOG = LinkFunction("log")
LOGISTIC = LinkFunction("logistic")
