"""The guard's test across inferences, which decides which nodes to trust.

Each node's residuals feed a CUSUM test, which is updated at a *review* every 64 inferences. A node that fails the test
is expelled, and is let back in when its statistic has fallen to 0. A node that has fallen silent is set aside until its
next word. That spares `screening.py` the same work in every inference, and changes no result beyond rounding.
"""

from typing import NamedTuple, Self

import numpy as np

from noisyvote_hw.base import Flags, Floats, Singles, inlined, kernel, summing_kernel

REVIEW_PERIOD = 64  # inferences between decisions; one block of the screen
# The CUSUM's parameters, in units of log likelihood.
_EXPEL = 12.0  # the threshold above which a node is expelled
_MOST_CUSUM = 24.0  # the cap, so that a node that recovers is soon let back in
_DRIFT = 3.0  # subtracted at each review
_FEWEST_WORDS = 4  # a review draws no conclusion about a node that sent fewer
_LARGEST_RESIDUAL = np.float32(4)  # so that one wild word does not expel a node
_STILL_ALLOWANCE = 9.0  # on an input that stands still, a fault-free node may stay 3 of its own deviations off


class CusumMonitor(NamedTuple):
    """The state of every node's CUSUM test. The kernels update its arrays in place."""

    noises: Floats  # the share of each word's variance that is noise
    expelled: Flags
    silent: Flags
    cusum: Floats
    words: Singles  # those since the last review, kept so that its sums do not depend on how the calls are cut
    residuals: Singles

    @classmethod
    def over(cls, noises: Floats) -> Self:
        """A monitor that starts by trusting all nodes."""
        size = len(noises)
        words, residuals = np.zeros((2, size, REVIEW_PERIOD), np.float32)
        return cls(noises, np.zeros(size, bool), np.zeros(size, bool), np.zeros(size), words, residuals)

    @property
    def trusted(self) -> Flags:
        return ~(self.expelled | self.silent)

    def read(self, words: Singles, residuals: Singles, width: int, start: int, variances: Floats) -> tuple[int, bool]:
        """Read `width` inferences, stopping early if the set of trusted nodes changes.

        Returns how many were read, and whether the set changed. `words` and `residuals` are in the blocks that `screen`
        returns, none of which may span a review. `start` is the number of inferences read before. `variances` are those
        of each word, conditional on the other trusted words.
        """
        return _read(words, residuals, width, start % REVIEW_PERIOD, variances, *self)


@kernel
def _read(
    words: Singles,
    residuals: Singles,
    width: int,
    place: int,
    variances: Floats,
    noises: Floats,
    expelled: Flags,
    silent: Flags,
    cusum: Floats,
    kept_words: Singles,
    kept_residuals: Singles,
) -> tuple[int, bool]:
    """The kernel of `CusumMonitor.read`. `place` is the number of inferences since the last review."""
    size, read = len(noises), 0
    moments, evidence = np.empty((4, size)), np.empty(size)
    for block in range(len(words)):
        count, woken = min(REVIEW_PERIOD, width - read), -1
        for k in range(size):
            for i in range(count if silent[k] else 0):
                if not np.isnan(words[block, k, i]):
                    count, woken = i, k
                    break
        read += count
        if count == REVIEW_PERIOD:
            _moments(words[block], residuals[block], moments)
        else:
            for k in range(size):
                for i in range(count):
                    kept_words[k, place + i], kept_residuals[k, place + i] = words[block, k, i], residuals[block, k, i]
            if woken >= 0:
                silent[woken] = False
                return read, True
            if place + count < REVIEW_PERIOD:
                break
            _moments(kept_words, kept_residuals, moments)
        fell_silent = False
        for k in range(size):
            fell_silent |= (moments[0, k] == 0) != silent[k]
            silent[k] = moments[0, k] == 0
        _log_likelihood_ratios(moments, variances, noises, expelled, evidence)
        if _review(evidence, cusum, expelled) or fell_silent:
            return read, True
    return read, False


@summing_kernel
def _moments(words: Singles, residuals: Singles, moments: Floats) -> None:
    """For each node: how many words arrived, their residuals' first two moments, and their own variance."""
    zero = np.float32(0)
    for k in range(len(words)):
        count = bias = power = total = square = zero
        for i in range(words.shape[1]):
            arrived = words[k, i] == words[k, i]
            word, residual = words[k, i] if arrived else zero, residuals[k, i]
            residual = min(max(residual, -_LARGEST_RESIDUAL), _LARGEST_RESIDUAL) if arrived else zero
            count, bias, power = count + np.float32(arrived), bias + residual, power + residual * residual
            total, square = total + word, square + word * word
        moments[0, k], moments[1, k], moments[2, k] = count, bias / count, power / count
        moments[3, k] = square / count - (total / count) ** 2


@kernel
def _log_likelihood_ratios(
    moments: Floats, variances: Floats, noises: Floats, expelled: Flags, evidence: Floats
) -> None:
    """Fill `evidence` with the log likelihood ratio against each node; NaN for one that sent too little.

    While the input hardly moves, a fault-free node repeats one error, which looks like a fault. Evidence that such an
    error could explain then leaves the CUSUM as it is.
    """
    counts, biases, powers, spreads = moments[0], moments[1], moments[2], moments[3]
    missing = expected = 0.0
    for k in range(len(counts)):
        if counts[k] >= _FEWEST_WORDS and not expelled[k]:
            missing, expected = missing + 1 - min(spreads[k], 1.5), expected + 1 - noises[k]
    stillness = min(max(2.5 * missing / (expected + 1e-9) - 1, 0), 1)  # rises as 40% to 80% of the signal goes
    evidence[:] = np.nan
    for k in range(len(counts)):
        if counts[k] >= _FEWEST_WORDS:
            found = counts[k] * _log_odds(biases[k], powers[k], spreads[k] / variances[k])
            excused = counts[k] / 2 * stillness * _STILL_ALLOWANCE * (1 - noises[k] / variances[k])
            evidence[k] = max(found - excused, min(found, _DRIFT))


@inlined
def _log_odds(bias: float, power: float, spread: float) -> float:
    """The log likelihood ratio per word of the likeliest fault (biased, too noisy or stuck) against no fault.

    `bias` and `power` are the residuals' first two moments, and `spread` is the words' own variance in the same units.
    The constants that are subtracted allow for how far fault-free nodes stray from the training model on new rows.
    """
    biased = bias * bias - 0.5
    noisy = power - 1 - np.log(power) - 1.6 if power > 3 else -1.0  # below that, `biased` is larger
    stuck = power - 1 - _log_near_one(max(spread, 0.5))
    return max(biased, noisy, stuck if spread < 1.25 else -1.0) / 2


@inlined
def _log_near_one(x: float) -> float:
    """The natural logarithm, as 2 artanh((x - 1) / (x + 1)). Between 0.5 and 2 it is off by less than 2e-7."""
    s = (x - 1) / (x + 1)
    square = s * s
    return s * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9 + square * (2 / 11))))))


@kernel
def _review(evidence: Floats, cusum: Floats, expelled: Flags) -> bool:
    """Update each CUSUM, readmit the nodes at 0, and expel the worst suspects. Returns whether any node moved.

    At most half of the nodes are expelled. A bad node makes its fault-free neighbours look somewhat bad too, so lesser
    suspects wait for the next review.
    """
    changed, most = False, 0.0
    for k in range(len(expelled)):
        if not np.isnan(evidence[k]):
            cusum[k] = min(max(cusum[k] + evidence[k] - _DRIFT, 0), _MOST_CUSUM)
        if expelled[k] and cusum[k] == 0:
            expelled[k], changed = False, True
        if not expelled[k] and cusum[k] > _EXPEL and evidence[k] > _DRIFT:
            most = max(most, evidence[k])
        else:
            evidence[k] = 0
    while most > 0 and evidence.max() > 0.75 * most and 2 * (expelled.sum() + 1) <= len(expelled):
        worst = evidence.argmax()
        expelled[worst], evidence[worst], changed = True, 0, True
    return changed
