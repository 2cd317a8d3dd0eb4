"""The guard's tests for fading links or many classes, which compare each word with the median of all nodes'.

Words are taken about their means, in standard deviations, with the sign that makes them rise together. A word's *say*
is its weight in the median. It falls as its link's noise drowns the word, so that many far nodes do not outvote a few
near ones. A sound word is modelled as a slope times the median, plus Gaussian noise: its own, and that of its link at
the present fade. Each node has a CUSUM test against each of two alternatives: that its words do not follow the median,
and that they scatter much more widely.
"""

from typing import NamedTuple, Self

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, inlined, kernel

ALARM = 12.0  # the log-likelihood ratio at which a node is expelled. A sum stops at twice this, so that it can clear
_LARGEST_STEP = 2.0  # that one inference adds to a sum or takes from it, as real residuals have heavy tails
_TRUSTED_SLOPE = 0.7  # of that on the training rows, as nodes agree less on new ones
_LEAST_VARIANCE = 0.1
_LEAST_CORRELATION = 0.1  # with the leading component, below which a word has no polarity
_WIDER = 16.0  # the factor on the variance under the second alternative
_USUAL_RESIDUAL = 3  # about the largest of a thousand standard normal draws


def polarities(words: Floats) -> Floats:
    """-1 for each node whose standardised words, (nodes, rows), fall as the leading component rises, and else 1."""
    values, vectors = np.linalg.eigh(words @ words.T / words.shape[1])
    correlations = vectors[:, -1] * np.sqrt(max(values[-1], 0)) * np.copysign(1, vectors[:, -1].sum())
    return np.where(correlations < -_LEAST_CORRELATION, -1.0, 1.0)


class Agreement(NamedTuple):
    """How each node's words follow the median on the training rows. Each array is (nodes,)."""

    slopes: Floats
    variances: Floats  # about that line
    tail_variances: Floats  # those of a Gaussian whose tails are at least as long

    @classmethod
    def of(cls, words: Floats) -> Self:
        """Measure it on standardised words, (nodes, rows)."""
        median = np.median(words, axis=0)
        slopes = words @ median / (median @ median or 1)
        residuals = words - slopes[:, None] * median
        variances = np.maximum(np.square(residuals).mean(axis=1), _LEAST_VARIANCE)
        tails = np.square(np.quantile(np.abs(residuals), 0.999, axis=1) / _USUAL_RESIDUAL)
        return cls(slopes, variances, np.maximum(variances, tails))


@inlined
def _limit_says(says: Floats, nodes: Ints) -> None:
    """Lower the largest of these nodes' says to the next, so that no liar carries the median by its good link alone."""
    first, second = 0.0, 0.0
    for k in nodes:
        first, second = max(first, says[k]), max(second, min(first, says[k]))
    for k in nodes:
        says[k] = min(says[k], second or first)


@inlined
def _weighted_median(words: Floats, says: Floats, nodes: Ints) -> float:
    """That of these nodes' words, which it sorts. Where the says are nearly equal, it is the plain median."""
    total = 0.0
    for at in range(len(nodes)):
        node, place = nodes[at], at
        while place and words[nodes[place - 1]] > words[node]:
            nodes[place], place = nodes[place - 1], place - 1
        nodes[place], total = node, total + says[node]
    slack = total / len(nodes) / 4
    below, lower, upper = 0.0, 0.0, 0.0
    for node in nodes:
        lower = words[node] if below <= total / 2 - slack else lower
        upper = words[node] if below <= total / 2 + slack else upper
        below += says[node]
    return (lower + upper) / 2


@inlined
def _median_noise(says: Floats, nodes: Ints) -> float:
    """The large-sample variance of that median, if each word has the noise that goes with its say."""
    squares, sharpness = 0.0, 0.0
    for k in nodes:
        squares += says[k] ** 2
        sharpness += says[k] / np.sqrt(max(says[k] ** -2 - 1, 1e-30))
    return np.pi / 2 * squares / sharpness**2


@kernel
def suspects(words: Floats, noises: Floats, agreement: Agreement, threshold: float, sums: Floats, step: float) -> Flags:
    """Mark the words to drop, (nodes, inferences), among `words`, (inferences, classes, nodes), of which NaN is lost.

    `noises`, (inferences, nodes), are the links' variances. The CUSUM `sums`, (2, nodes), are advanced in place, by
    `step` times the evidence. Where every word would be dropped, none is.
    """
    width, classes, size = words.shape
    dropped = np.zeros((size, width), np.bool_)
    order, says, medians = np.empty(size, np.int64), np.empty(size), np.empty(classes)
    for i in range(width):
        heard = 0
        for k in range(size):
            if words[i, 0, k] == words[i, 0, k]:
                order[heard], says[k], heard = k, 1 / np.sqrt(1 + noises[i, k]), heard + 1
        if heard == 0:
            continue
        _limit_says(says, order[:heard])
        for c in range(classes):
            medians[c] = _weighted_median(words[i, c], says, order[:heard])
        median_noise = _median_noise(says, order[:heard])

        count = 0
        for k in range(size):
            if words[i, 0, k] != words[i, 0, k]:
                continue
            slope = agreement.slopes[k]
            noise = noises[i, k] + slope * slope * median_noise
            expected = _TRUSTED_SLOPE * slope / (1 + median_noise)
            unrelated, squares, farthest = 0.0, 0.0, 0.0
            for c in range(classes):
                word = words[i, c, k]
                residual = word - slope * medians[c]
                unrelated += expected * medians[c] * (expected * medians[c] - 2 * word)
                squares, farthest = squares + residual * residual, max(farthest, residual * residual)
            variance = agreement.variances[k] + noise
            scattered = (1 - 1 / _WIDER) * squares / variance - classes * np.log(_WIDER)
            for test, evidence in enumerate((unrelated / variance / 2, scattered / 2)):
                moved = sums[test, k] + step * min(max(evidence, -_LARGEST_STEP), _LARGEST_STEP)
                sums[test, k] = min(max(moved, 0.0), 2 * ALARM) if heard > 2 else sums[test, k]
            is_outlier = heard > 2 and farthest > threshold**2 * (agreement.tail_variances[k] + noise)
            dropped[k, i] = is_outlier or max(sums[0, k], sums[1, k]) > ALARM
            count += dropped[k, i]
        if count == heard:
            for k in range(size):
                dropped[k, i] = False
    return dropped
