"""The guard's tests for fading links or many classes, which compare each word with the median of all nodes'.

Words are taken about their means, in standard deviations. A sound one is modelled as a slope times the median, plus
Gaussian noise: its own, and that of its link at the present fade. Each node has a CUSUM test against each of two
alternatives: that its words do not follow the median, and that they scatter much more widely.
"""

from typing import NamedTuple, Self

import numpy as np

from noisyvote_hw.base import Flags, Floats, kernel

ALARM = 12.0  # the log-likelihood ratio at which a node is expelled. A sum stops at twice this, so that it can clear
_LARGEST_STEP = 2.0  # that one inference adds to a sum or takes from it, as real residuals have heavy tails
_TRUSTED_SLOPE = 0.7  # of that on the training rows, as nodes agree less on new ones
_LEAST_VARIANCE = 0.1
_WIDER = 16.0  # the factor on the variance under the second alternative
_USUAL_RESIDUAL = 3  # about the largest of a thousand standard normal draws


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


@kernel
def suspects(words: Floats, noises: Floats, agreement: Agreement, threshold: float, sums: Floats, step: float) -> Flags:
    """Mark the words to drop, (nodes, inferences), among `words`, (inferences, classes, nodes), of which NaN is lost.

    `noises`, (inferences, nodes), are the links' variances. The CUSUM `sums`, (2, nodes), are advanced in place, by
    `step` times the evidence. Where every word would be dropped, none is.
    """
    width, classes, size = words.shape
    dropped = np.zeros((size, width), np.bool_)
    ordered, medians = np.empty(size), np.empty(classes)
    for i in range(width):
        heard, sharpness = 0, 0.0
        for c in range(classes):
            heard = 0
            for k in range(size):
                word = words[i, c, k]
                if word == word:
                    place = heard
                    while place and ordered[place - 1] > word:
                        ordered[place], place = ordered[place - 1], place - 1
                    ordered[place], heard = word, heard + 1
            medians[c] = (ordered[(heard - 1) // 2] + ordered[heard // 2]) / 2 if heard else 0.0
        for k in range(size):
            if words[i, 0, k] == words[i, 0, k]:
                sharpness += 1 / np.sqrt(noises[i, k] + 1e-30)
        median_noise = np.pi / 2 * heard / sharpness**2 if sharpness else 0.0  # the large-sample variance of a median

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
