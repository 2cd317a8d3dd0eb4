"""Mismatch and error probabilities under Gaussian noise, and the classification paper's bounds on the mismatch."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.theory import Floats

_STEP = 1 / 3  # the step of the trapezoid rule in `overtaken`, in standard deviations


def q(z: Floats | float) -> Floats:
    """The Gaussian tail probability Q(z), accurate for large z.

    >>> print(f"{q(9.0):.3g}")
    1.13e-19
    """
    return scipy.special.ndtr(-np.asarray(z))


def normal_hazard(z: Floats, log_tails: Floats) -> Floats:
    """The hazard function of the standard normal distribution, φ(z) / Q(z) = -d log Q / dz, given log Q(z)."""
    hazards: Floats = np.exp(np.minimum(-0.5 * z * z - log_tails, 50)) / math.sqrt(2 * math.pi)
    # Beyond 1000 the difference of logarithms would cancel, and the asymptote z + 1/z is exact enough.
    if (is_far := z > 1e3).any():
        hazards[is_far] = z[is_far] + 1 / z[is_far]
    return hazards


def disagreement(sums: Floats, deviation: Floats | float, reference: Floats, tie: int = 1) -> Floats:
    """For each row, the probability that sign(sum + noise) differs from the reference.

    This is the classification paper's (15), for noise of standard deviation `deviation`. With the exact ensemble's
    decisions as the reference it is the mismatch, and with the labels it is the error.
    """
    noiseless = np.where(sums == 0, tie, np.sign(sums)) != reference
    noisy = q(reference * sums / np.where(deviation == 0, 1, deviation))
    return np.where(deviation == 0, noiseless, noisy)


class Bounds(NamedTuple):
    """The classification paper's bounds on the least mismatch that any weights can reach."""

    lower: float  # (22): no weights do better
    upper: float  # (20): the unweighted sum, so the best weights do no worse
    chernoff: float  # (19): a looser form of (20)


def bounds(outputs: Floats, noise: Floats, decisions: Floats) -> Bounds:
    """The `Bounds` on these rows, for the exact `decisions`. The lower bound is NaN unless Σ is positive definite."""
    deviation = float(np.sqrt(max(noise.sum(), 0)))
    upper = disagreement(outputs.sum(axis=0), deviation, decisions)
    z = decisions * outputs.sum(axis=0) / max(deviation, 1e-150)
    chernoff = np.where(z >= 0, 0.5 * np.exp(-0.5 * np.square(z)), 1)  # quantising can put a sum on the wrong side
    try:
        lower = q(_whitened_lengths(outputs, noise)).mean()
    except np.linalg.LinAlgError:
        lower = np.nan
    return Bounds(float(lower), float(upper.mean()), float(chernoff.mean()))


def _whitened_lengths(outputs: Floats, noise: Floats) -> Floats:
    """The Mahalanobis length √(hᵀΣ⁻¹h) of each row's outputs h. Raises LinAlgError unless Σ is positive definite."""
    variances = np.diag(noise)
    if variances.min() > 0 and np.count_nonzero(noise) == len(noise):
        return np.sqrt(np.einsum("ij,ij,i->j", outputs, outputs, 1 / variances))
    root = np.linalg.cholesky(noise)
    parts = np.array_split(outputs, min(outputs.shape[1], 8), axis=1)
    return np.concatenate([np.linalg.norm(np.linalg.solve(root, part), axis=0) for part in parts])


def overtaken(scores: Floats, deviation: float, reference: np.ndarray) -> Floats:
    """For each row, the probability that noise leaves the `reference` class without the largest score.

    `scores` is (classes, rows), and each gets independent Gaussian noise of this `deviation`. Given the noise z on the
    reference's score, all others stay below it with probability Π Φ(z + lead), where the leads are in deviations. That
    is integrated over z by the trapezoid rule, which gives ten digits for so smooth a function.
    """
    if deviation == 0:
        return (scores.argmax(axis=0) != reference).astype(float)
    leads = (np.take_along_axis(scores, reference[None], axis=0) - scores) / deviation
    np.put_along_axis(leads, reference[None], np.inf, axis=0)
    peak = -np.clip(leads.min(axis=0), 0, 60) / 2  # the z at which the integrand is largest
    total = np.zeros(len(reference))
    for z in peak + np.arange(-8, 8.1, _STEP)[:, None]:
        total -= np.exp(-z * z / 2) * np.expm1(scipy.special.log_ndtr(z + leads).sum(axis=0))
    return np.minimum(total * _STEP / np.sqrt(2 * np.pi), 1)
