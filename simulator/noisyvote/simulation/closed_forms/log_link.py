"""The closed forms of a prediction that is the exponential of a Gaussian score, and so is log-normal."""

import numpy as np
import scipy

from noisyvote.tasks.base import ExpectedLosses, Mixture
from noisyvote_hw.base import Floats

HIGHEST_VARIANCE = 25.0  # of the score; beyond it, predictions that float32 cannot hold begin to count


def lognormal_losses(scores: Mixture, targets: Floats, fallback: float) -> ExpectedLosses:
    """The MSE and the MAE, given the distribution of the score. With no answer, `fallback` is predicted."""
    variances = np.where(scores.answered, scores.variances, 0)
    means = np.exp(np.where(scores.answered, scores.means, 0) + variances / 2)
    means = np.where(scores.answered, means, fallback)
    biases = means - targets
    excess = np.expm1(variances)  # the squared coefficient of variation
    second = np.square(means) * excess  # the central moments
    third = means**3 * np.square(excess) * (excess + 3)
    fourth = np.square(second) * ((1 + excess) ** 4 + 2 * (1 + excess) ** 3 + 3 * (1 + excess) ** 2 - 3)
    squares = scores.chances @ (np.square(biases) + second)
    fourths = scores.mean_of(biases**4 + 6 * np.square(biases) * second + 4 * biases * third + fourth)

    # The MAE is 2 E[max(error, 0)] - bias where the error can have either sign, and otherwise |bias|.
    can_cross = (variances > 0) & (targets > 0)
    deviations = np.sqrt(np.where(variances > 0, variances, 1))
    z = np.log(np.where(can_cross, np.maximum(means, 1e-300), 1) / np.where(can_cross, targets, 1)) / deviations
    normal = scipy.special.ndtr
    over = means * normal(z + deviations / 2) - targets * normal(z - deviations / 2)  # the mean of max(error, 0)
    values = {"mse": squares.mean(), "mae": scores.mean_of(np.where(can_cross, 2 * over - biases, np.abs(biases)))}
    return ExpectedLosses(values, max(fourths - np.square(squares).mean(), 0), squares.var())
