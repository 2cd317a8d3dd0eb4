"""The link functions of generalised models, whose trees add up to a score and not to the prediction.

The trees of a Poisson, gamma or Tweedie model add up to the logarithm of the prediction, and those of a logistic
regressor to log-odds. The nodes send parts of that *score*, and the link function is applied after the combiner.

| Matter | Under a link function |
|---|---|
| Words, noise and weights | They are in units of the score, whose variance is the signal power of an SNR |
| Combiners and gains | They are fitted to the exact ensemble's score |
| `mse`, `mae` and `run.tolerance` | They are in units of the target |
| A requirement on `mse` under a log link | Rare large scores carry the mean. So without a closed form it passes only
  under Gaussian noise with a variance of at most 1 in the score. Use a percentile |
"""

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
