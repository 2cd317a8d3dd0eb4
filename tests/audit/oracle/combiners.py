"""What each combiner makes of the words that arrive.

A linear kind gives the weights, (cases, nodes), and the intercepts for each case's usable words and fades, so that
Gaussian noise can be integrated exactly. Any other kind gives the scores, (cases, words), of noisy values.
"""

import numpy as np

_LEAST_NOISE = 0.1  # the share of a word's variance that a guard takes as noise at the least


def _replacing_lost_words(hardware, weights, intercept, usable):
    kept = weights * usable
    lost = weights - kept
    if hardware.design.classes:
        return kept, np.full(len(usable), intercept)
    if not hardware.model.is_mean:
        return kept, intercept + lost @ hardware.training_mean(hardware.sent)[:, 0]
    trust = usable * (np.abs(weights) / (np.abs(weights).max() or 1) + 1e-12)
    trust /= np.maximum(trust.sum(axis=1, keepdims=True), 1e-300)
    return kept + lost.sum(axis=1, keepdims=True) * trust, np.full(len(usable), intercept)


def _is_mean(hardware):
    return hardware.model.is_mean and not hardware.design.classes


def native(hardware, usable, fades):
    weights = np.full(hardware.size, 1 / hardware.size if _is_mean(hardware) else 1)
    return _replacing_lost_words(hardware, weights, hardware.model.base, usable)


def given(hardware, usable, fades):
    keys = hardware.design.combiner
    intercept = keys.get("intercept", hardware.model.base)
    return _replacing_lost_words(hardware, np.array(keys["weights"]), intercept, usable)


def fitted(hardware, usable, fades):
    return _replacing_lost_words(hardware, hardware.build.weights, hardware.build.intercept, usable)


def _declared_noise(hardware):
    """The variance that a receiver expects on each word at a fade of 1."""
    variances = np.zeros(hardware.size)
    for keys in hardware.design.scenario.get("channels", []):
        variances += hardware.by_node(keys, "variance") * hardware.by_node(keys, "rate", 1)
    return variances / np.where(hardware.gains > 0, hardware.gains, 1) ** 2


def _solved(moments, cross, noise, usable):
    """Solve (C + N) α = c over each case's usable words. Cases with the same noise share a solve."""
    noise = np.where(usable, noise, -1)
    _, firsts, which = np.unique(noise @ np.sqrt(np.arange(2, 2 + len(cross)) + np.pi), True, True)
    usable = usable[firsts]
    matrices = moments * usable[:, :, None] * usable[:, None, :] + np.abs(noise[firsts, None]) * np.eye(len(cross))
    return np.linalg.solve(matrices, (cross * usable)[..., None])[which, :, 0]


def _second_moments(hardware, by_type):
    """The mean products of the nodes' values, (types, nodes, samples), on the training rows."""
    return hardware.training_mean(by_type @ by_type.swapaxes(1, 2)) / by_type.shape[2]


def lmmse(hardware, usable, fades):
    design = hardware.design
    noise = _declared_noise(hardware) / fades**2
    words = hardware.sent
    if design.classes:
        scale = 1
        if design.words > 1:  # the leads of the decided class over each other one, which hold the noise of two words
            words = np.take_along_axis(words, hardware.exact_decisions[:, None, None], axis=2) - words
            scale = design.words / (design.words - 1) / 2
        moments = scale * _second_moments(hardware, words)
        return _solved(moments, moments.sum(axis=1), noise, usable), np.zeros(len(usable))
    means = hardware.training_mean(words)
    level = hardware.training_mean(design.source.targets)
    cross = hardware.training_mean((words - means)[..., 0] * (design.source.targets - level)[:, None])
    weights = _solved(_second_moments(hardware, words - means), cross, noise, usable)
    return weights, level - weights @ means[:, 0]


def imputing(hardware, usable, fades):
    """The fitted weights, with each word that is not usable replaced by its Gaussian mean given the others."""
    means = hardware.training_mean(hardware.sent)
    covariance = _second_moments(hardware, hardware.sent - means)
    noise = np.maximum(_declared_noise(hardware), _LEAST_NOISE * np.diag(covariance))
    own = hardware.build.weights
    weights = _solved(covariance, covariance @ own + noise * own, noise, usable)
    return weights, hardware.build.intercept + (own - weights) @ means[:, 0]


def majority(hardware, values):
    if hardware.design.words == 1:
        return np.nansum(np.sign(values), axis=1)
    return np.sum(values == values.max(axis=2, keepdims=True), axis=1).astype(float)


def _trimmed(hardware, values, share):
    arrived = np.sum(~np.isnan(values), axis=1, keepdims=True)
    cut = np.minimum(np.floor(share * arrived + 1e-9), (arrived - 1) // 2)
    ranks = np.arange(hardware.size)[:, None]
    is_kept = (cut <= ranks) & (ranks < arrived - cut) & (arrived > 0)
    means = np.where(is_kept, np.sort(values, axis=1), 0).sum(axis=1) / np.maximum(is_kept.sum(axis=1), 1)
    if hardware.design.classes or hardware.model.is_mean:
        return means
    is_off = hardware.gains == 0
    return hardware.model.base + hardware.training_mean(hardware.sent)[is_off].sum() + np.sum(~is_off) * means


def median(hardware, values):
    return _trimmed(hardware, values, 0.5)


def trimmed_mean(hardware, values):
    return _trimmed(hardware, values, hardware.design.combiner.get("trim", 0.2))


_FITTED = "gem", "lr", "reweighted", "robust_bem", "robust_gem", "robust_lr", "robust_mae"
LINEAR = {
    **dict.fromkeys(("native", "bem", "unweighted"), native),
    **dict.fromkeys(_FITTED, fitted),
    "given": given,
    "lmmse": lmmse,
    # `guarded` equals this only while its words are sound, lost or so wild that they are always dropped.
    **dict.fromkeys(("guarded", "oracle"), imputing),
}
OTHERS = {kind.__name__: kind for kind in (majority, median, trimmed_mean)}
DROPPING_CHANGED_WORDS = "guarded", "oracle"
