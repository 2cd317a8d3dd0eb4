"""Weights that minimise the mismatch under Gaussian noise (the classification paper's Problem 3).

`margins` are the outputs times the exact decision, m = sign(Σh) h. With s² = αᵀΣα and z = mᵀα / s, the mismatch is
the mean of Q(z), and its gradient is -mean φ(z) (m / s - z Σα / s²).
"""

import numpy as np
import scipy

from noisyvote.theory import Floats
from noisyvote.theory.classification import normal_hazard


def log_mismatch(margins: Floats, weights: Floats, variance: float) -> tuple[float, Floats, float]:
    """The logarithm of the mismatch, and its partial derivatives by the weights and by the noise variance s²."""
    deviation = np.sqrt(variance)
    z = weights @ margins / deviation
    log_tails = scipy.special.log_ndtr(-z)
    largest = log_tails.max()
    log_total = largest + np.log(np.exp(log_tails - largest).sum())
    falls = normal_hazard(z, log_tails) * np.exp(log_tails - log_total)  # how fast the result falls with each row's z
    by_weights = -(margins @ falls) / deviation
    by_variance = float(falls @ z / (2 * variance))
    return float(log_total - np.log(len(z))), by_weights, by_variance


def compact(noise: Floats) -> Floats:
    """The covariance Σ, or only its diagonal if the links are independent, which makes `times` quick on many nodes."""
    variances = np.diag(noise)
    return variances if np.count_nonzero(noise) == np.count_nonzero(variances) else noise


def times(noise: Floats, weights: Floats) -> Floats:
    """The product of the covariance Σ, which may be `compact`, and the weights α."""
    return noise * weights if noise.ndim == 1 else noise @ weights


def _objective(weights: Floats, margins: Floats, noise: Floats) -> tuple[float, Floats]:
    """The logarithm of the mismatch, and its total gradient by the weights."""
    noise_times_weights = times(noise, weights)
    value, by_weights, by_variance = log_mismatch(margins, weights, float(weights @ noise_times_weights))
    return value, by_weights + 2 * by_variance * noise_times_weights


def _positive_definite(noise: Floats) -> Floats:
    """The `compact` Σ with a small diagonal added, far below the quietest noisy link, so that s never reaches 0."""
    variances = np.diag(noise)
    noise = compact(noise)
    added = 1e-10 * np.where(variances > 0, variances, variances[variances > 0].min())
    return noise + (added if noise.ndim == 1 else np.diag(added))


def by_lbfgs(margins: Floats, noise: Floats) -> Floats:
    """Minimise the mismatch P by L-BFGS on log P, which does not stall at high SNR as P does.

    The result is never worse than α = 1.
    """
    ones = np.ones(len(margins))
    if not noise.any():
        return ones

    # Work in units of each link's deviation, but let no nearly noiseless link dominate the scale.
    noise = _positive_definite(noise)
    variances = noise if noise.ndim == 1 else np.diag(noise)
    typical_variance = np.median(variances[variances > 1e-9 * variances.max()])
    scales = np.sqrt(np.maximum(variances, 1e-2 * typical_variance))
    scaled_noise = noise / (scales**2 if noise.ndim == 1 else np.outer(scales, scales))
    arguments = margins / scales[:, None], scaled_noise

    # Unequal links can give several minima, so start from α = 1, 1/σ and 1/σ².
    powers = (0, 1, 2) if np.ptp(scales) else (0,)
    options = {"maxiter": 2000, "ftol": 1e-12, "gtol": 1e-7}
    found = [ones]
    for power in powers:
        start = scales ** (1 - power)
        fit = scipy.optimize.minimize(
            _objective, start / np.linalg.norm(start), arguments, "L-BFGS-B", jac=True, options=options
        )
        found.append(fit.x / scales)
    best = min(found, key=lambda weights: _objective(weights, margins, noise)[0])
    return best / np.abs(best).mean()


def by_momentum(
    margins: Floats, noise: Floats, steps: int, learning_rate: float, momentum: float, tolerance: float
) -> Floats:
    """Minimise the mismatch by the classification paper's Algorithm 1.

    It takes normalised gradient steps with momentum from α = 1, and returns the best iterate.
    """
    weights = best = np.ones(len(margins))
    if not noise.any():
        return weights
    noise = _positive_definite(noise)
    step = np.zeros(len(margins))
    least_log_p = np.inf
    previous_p = np.inf
    for _ in range(steps + 1):
        log_p, log_gradient = _objective(weights, margins, noise)
        if log_p < least_log_p:
            best = weights
            least_log_p = log_p
        if abs(np.exp(log_p) - previous_p) <= tolerance:
            break
        previous_p = np.exp(log_p)
        gradient = previous_p * log_gradient
        step = momentum * step - learning_rate * gradient / (np.linalg.norm(gradient) + 1e-12)
        weights = weights + step
    return best
