"""A fixed, weighted sample of all links' fades, over which a shared medium takes its means.

Deep fades are rare, and can yet hold most of the error. So in every second block one link's fade is drawn near 0, at
any of twelve depths, and each block has a chance that undoes this, as in importance sampling.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from noisyvote_hw.base import Floats
from noisyvote_hw.channels.fading import Fading
from noisyvote_hw.signal import EffectSite
from noisyvote_hw.signal.medium import FadeSample

_BLOCKS = 8192
_DEEP_POWERS = 10.0 ** -np.arange(1, 13)  # the mean powers of the Rayleigh fades that stand for deep ones


def sample_fades(fadings: Sequence[tuple[Fading, EffectSite]], size: int) -> FadeSample:
    """The sample for `size` nodes under these fading channels. Without any, it is a single block of ones."""
    missed = np.zeros(size)
    if not fadings:
        return FadeSample(np.ones((size, 1)), np.ones(1), missed)
    nodes = np.concatenate([site.nodes for _, site in fadings])
    direct, scattered, missed[nodes] = np.hstack([fading.powers(site) for fading, site in fadings])
    fades, chances = _weighted_fades(np.sqrt(direct)[:, None], scattered[:, None])
    amplitudes = np.ones((size, _BLOCKS))
    np.multiply.at(amplitudes, nodes, fades)
    return FadeSample(amplitudes, chances, missed)


def _weighted_fades(direct: Floats, scattered: Floats) -> tuple[Floats, Floats]:
    """Independent Rician amplitudes, (fades, blocks), of these direct amplitudes and scattered powers, and chances."""
    count, depths = len(direct), len(_DEEP_POWERS)
    real, imaginary = np.random.default_rng(0).normal(scale=0.5**0.5, size=(2, count, _BLOCKS))
    normals = real + 1j * imaginary
    fades = direct + np.sqrt(scattered) * normals
    turns = np.arange(_BLOCKS // 2)
    deep = turns // depths % count, 2 * turns
    fades[deep] = np.sqrt(_DEEP_POWERS[turns % depths]) * normals[deep]

    powers = np.square(np.abs(fades))
    as_drawn = sum(np.exp(-powers / power) / power for power in _DEEP_POWERS) / depths
    log_true = -np.square(np.abs(fades - direct)) / scattered - np.log(scattered)
    shares = np.bincount(deep[0], minlength=count)[:, None] / len(turns)
    with np.errstate(divide="ignore"):
        log_ratios = scipy.special.logsumexp(np.log(shares * as_drawn) - log_true, axis=0)
    weights = scipy.special.expit(-log_ratios)
    return np.sqrt(powers), weights / weights.sum()
