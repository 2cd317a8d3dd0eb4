"""Summation over the air without fades, as separate words whose plain sum or mean is the receiver's estimate."""

import numpy as np
from scipy.optimize import lsq_linear, minimize_scalar


def least_squares(words, results, shares, limits, variance):
    """The weights of words, (samples, nodes), and the receiver's scale: a bounded fit inside a search for the scale."""
    words, results = words * np.sqrt(shares)[:, None], results * np.sqrt(shares)
    words, results = np.vstack([words, 1e-4 * np.eye(len(limits))]), np.append(results, 0 * limits)

    def fit(log_scale):
        return lsq_linear(words, results, (-limits * np.exp(log_scale), limits * np.exp(log_scale)), "bvls", tol=1e-14)

    def loss(log_scale):
        return 2 * fit(log_scale).cost + variance * np.exp(2 * log_scale)

    highest = np.log(max(results @ results, 1e-30) / variance) / 2
    best = minimize_scalar(loss, bounds=(highest - 16, highest), method="bounded", options={"xatol": 1e-9}).x
    return fit(best).x, np.exp(best)


def over_the_air(keys, hardware, words):
    design, model, size = hardware.design, hardware.model, hardware.size
    sent = hardware.sent.swapaxes(1, 2).reshape(-1, size)
    shares = np.repeat(hardware.build.training, design.words) / np.sum(hardware.build.training) / design.words
    means = shares @ sent
    varies = np.ptp(sent[shares > 0], axis=0) > 0
    deviations = np.where(varies, np.sqrt(shares @ (sent - means) ** 2), 1)
    own = 1 / size if model.is_mean and not design.classes else 1
    limits = hardware.paths * keys["power"] ** 0.5

    if keys.get("policy") == "inversion":
        wanted = own * deviations * varies
        scale = np.sqrt(np.mean(wanted**2) / keys["threshold"])
        weights, level = wanted * (wanted <= scale * limits), own * means.sum()
    else:
        results = model.outputs.sum(axis=1).ravel() if design.classes else design.source.targets - model.base
        level = shares @ results
        weights, scale = least_squares(
            (sent - means) / deviations * varies, results - level, shares, limits, keys["variance"]
        )

    factors = (weights / deviations / own)[words.node, None]
    words.variance = words.variance * factors**2 + scale**2 * keys["variance"] / own**2 / size
    centred = np.nan_to_num(words.values - means[words.node, None, None])
    words.values = factors[..., None] * centred + level / own / size
    return words
