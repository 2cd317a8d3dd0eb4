"""The guard behind `guarded`.

The received words, standardised, are modelled as Gaussian with the training covariance plus the noise. The weighted
sum is one more variable, which is never observed. All that follows comes from one matrix A: the covariance, swept on
the trusted nodes and negated. With z the trusted words, and zeros elsewhere:

- for a trusted node, (Az)ₜ / √Aₜₜ is its word's residual against the other trusted words;
- for any other variable, -(Az)ₜ is its conditional mean and -Aₜₜ its conditional variance.

Ceasing to trust a word is a rank-one change of A.
"""

from typing import Any

import numpy as np

from noisyvote.combiners.evidence import Evidence
from noisyvote.combiners.rule import Centres, LinearRule, Rule
from noisyvote_hw.arrays import Flags, Floats, Singles
from noisyvote_hw.jit import inlined, kernel, summing_kernel, wide_vectors

REVIEW = 64  # inferences between decisions on which nodes to trust
_SHRINKAGE = 0.02  # added to the variances, as the training rows flatter how well nodes predict each other
_FARTHEST = np.float32(1e4)  # standard deviations; a wilder word is as surely wrong, and would swamp float32
_EXPEL, _MOST_SUSPICION, _FORGIVENESS = 12.0, 24.0, 3.0  # in log likelihood
_COUNT, _RESIDUAL, _RESIDUAL2, _WORD, _WORD2 = range(5)


class Guard(Rule):
    def __init__(self, evidence: Evidence, rule: LinearRule, threshold: float, remembers: bool = True) -> None:
        self.weights, self.intercept = rule.weights, rule.intercept
        self.dropped: Flags = np.zeros((evidence.size, 0), bool)  # the words of the last call that it did not use
        self._made_from, self._threshold, self._remembers = (evidence, rule), threshold, remembers
        self._means = evidence.words.mean(axis=1)
        spread = evidence.words - self._means[:, None]
        covariance = spread @ spread.T / spread.shape[1]
        variances = np.diag(covariance)
        typical = variances.mean() or np.diag(evidence.noise).mean() or 1
        covariance = covariance + np.diag(_SHRINKAGE * variances + 1e-6 * typical) + evidence.noise
        self._scales = np.sqrt(np.diag(covariance))
        self._matrix = np.pad(np.linalg.inv(covariance / np.outer(self._scales, self._scales)), (0, 1))
        self._matrix[-1, :-1] = self._matrix[:-1, -1] = -rule.weights * self._scales
        self._trusted = np.arange(evidence.size + 1) < evidence.size
        self._expelled = np.zeros(evidence.size, bool)
        self._suspicion = np.zeros(evidence.size)
        self._sums = np.zeros((5, evidence.size))

    def fresh(self, remembers: bool = True) -> "Guard":
        return Guard(*self._made_from, self._threshold, remembers and self._remembers)

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        assert self.weights is not None
        self.dropped = np.zeros(words.shape, bool)
        standardise = np.array([self._means - centres.word, 1 / self._scales], np.float32)
        state = self._matrix, self._trusted, self._expelled, self._suspicion, self._sums
        results = _guard(words, start, standardise, self._threshold, self._remembers, state, self.dropped)
        return results + np.float32(self.intercept + self.weights @ self._means - centres.result)


@kernel
def _guard(
    words: Singles, start: int, standardise: Singles, threshold: float, remembers: bool, state: Any, dropped: Flags
) -> Singles:
    wide_vectors()
    matrix, trusted, expelled, suspicion, sums = state
    size, width = words.shape
    results = np.empty(width, np.float32)
    z, residuals = np.zeros((size + 3, REVIEW), np.float32), np.zeros((size + 1, REVIEW), np.float32)
    arrived, doubtful = np.zeros((size, REVIEW), np.float32), np.zeros(REVIEW, np.int32)
    scratch = np.empty((size + 3, size + 1))
    mixing = _mixing(matrix, trusted)
    first = 0
    while first < width:
        count = min(REVIEW - (start + first) % REVIEW, width - first)
        for k in range(size):
            source, mean, scale = words[k, first:], standardise[0, k], standardise[1, k]
            for i in range(count):
                word = min(max((source[i] - mean) * scale, -_FARTHEST), _FARTHEST)
                z[k, i] = word if source[i] == source[i] else np.float32(0)
                arrived[k, i] = source[i] == source[i]
        _multiply(mixing, z, residuals)
        doubtful[:] = 0
        for k in range(size):
            if trusted[k]:
                for i in range(REVIEW):
                    doubtful[i] |= (abs(residuals[k, i]) > np.float32(threshold)) | (arrived[k, i] == 0)
            else:
                dropped[k, first : first + count] = True
        any_trusted = trusted.any()
        for i in range(count):
            if doubtful[i] or not any_trusted:
                _reconsider(matrix, trusted, threshold, z, arrived, i, residuals, scratch, dropped[:, first + i])
            results[first + i] = -residuals[size, i]
        first += count
        if remembers:
            _accumulate(z, residuals, arrived, count, np.float32(threshold), sums)
            if (start + first) % REVIEW == 0 and _review(matrix, trusted, expelled, suspicion, sums):
                mixing = _mixing(matrix, trusted)
    return results


@kernel
def _mixing(matrix: Floats, trusted: Flags) -> Singles:
    """The rows that turn words into standardised residuals, and the last into minus the result."""
    size = len(matrix) - 1
    mixing = np.zeros((size + 1, size + 3), np.float32)
    for k in range(size + 1):
        scale = 1 / np.sqrt(abs(matrix[k, k])) if k < size else 1.0
        for j in range(size):
            mixing[k, j] = scale * (matrix[k, j] if trusted[j] else j == k)
    return mixing


@inlined
def _multiply(mixing: Singles, z: Singles, out: Singles) -> None:
    for k in range(len(out)):
        for i in range(REVIEW):
            out[k, i] = 0
        for j in range(0, len(out) - 1, 4):
            a, b, c, d = mixing[k, j], mixing[k, j + 1], mixing[k, j + 2], mixing[k, j + 3]
            for i in range(REVIEW):
                out[k, i] += a * z[j, i] + b * z[j + 1, i] + c * z[j + 2, i] + d * z[j + 3, i]


@kernel
def _reconsider(
    matrix: Floats,
    trusted: Flags,
    threshold: float,
    z: Singles,
    arrived: Singles,
    i: int,
    residuals: Singles,
    scratch: Floats,
    dropped: Flags,
) -> None:
    """Redo inference i without its lost words, then without its worst outlier while there is one, up to half."""
    size = len(matrix) - 1
    sums, diagonal, kept, columns = scratch[0], scratch[1], scratch[2], scratch[3:]
    present = heard = 0
    for k in range(size + 1):
        kept[k], diagonal[k] = trusted[k], matrix[k, k]
        sums[k] = 0 if trusted[k] or k == size else z[k, i]
    for k in range(size):
        heard += arrived[k, i] > 0
        if trusted[k] and arrived[k, i] > 0:
            present += 1
            word = z[k, i]
            for j in range(size + 1):
                sums[j] += matrix[k, j] * word
    removed = outliers = lost = 0
    while True:
        while lost < size and not (trusted[lost] and arrived[lost, i] == 0):
            lost += 1
        worst, lost = lost, lost + 1
        if worst >= size:
            worst, most = -1, threshold * threshold
            for k in range(size):
                if kept[k] * sums[k] * sums[k] > most * abs(diagonal[k]):
                    worst, most = k, sums[k] * sums[k] / diagonal[k]
            if worst < 0 or 2 * (outliers + 1) > present:
                break
            outliers += 1
            dropped[worst], residuals[worst, i] = True, np.copysign(threshold, sums[worst])
        column = columns[removed]
        for j in range(size + 1):
            column[j] = matrix[worst, j]
        for earlier in range(removed):
            share = columns[earlier, worst]
            for j in range(size + 1):
                column[j] -= share * columns[earlier, j]
        scale = 1 / np.sqrt(column[worst])
        residual = sums[worst] * scale
        for j in range(size + 1):
            column[j] *= scale
            sums[j] -= residual * column[j]
            diagonal[j] -= column[j] * column[j]
        kept[worst], removed = 0, removed + 1
    for k in range(size):
        if kept[k] or not trusted[k]:
            residuals[k, i] = np.float32(sums[k]) / np.sqrt(np.float32(abs(diagonal[k])))
    residuals[size, i] = sums[size] if heard else np.nan


@summing_kernel
def _accumulate(z: Singles, residuals: Singles, arrived: Singles, count: int, limit: np.float32, sums: Floats) -> None:
    for k in range(len(arrived)):
        heard = first = second = word = square = np.float32(0)
        for i in range(count):
            residual = min(max(residuals[k, i], -limit), limit) if arrived[k, i] else np.float32(0)
            heard, first, second = heard + arrived[k, i], first + residual, second + residual * residual
            word, square = word + z[k, i], square + z[k, i] * z[k, i]
        for which, value in enumerate((heard, first, second, word, square)):
            sums[which, k] += value


@kernel
def _review(matrix: Floats, trusted: Flags, expelled: Flags, suspicion: Floats, sums: Floats) -> bool:
    """A CUSUM test for each node. Expel the worst suspect, while that leaves half; let back in any that is cleared.

    A node that sent nothing is set aside too, which spares `_reconsider` the same work in every inference.
    """
    worst, most = -1, -np.inf
    for k in range(len(expelled)):
        if sums[_COUNT, k] >= 4:
            evidence = _evidence_of_fault(sums[:, k], abs(matrix[k, k]) ** (-1 if trusted[k] else 1))
            suspicion[k] = min(max(suspicion[k] + evidence - _FORGIVENESS, 0), _MOST_SUSPICION)
            expelled[k] &= suspicion[k] > 0
            if not expelled[k] and suspicion[k] > _EXPEL and evidence > max(most, _FORGIVENESS):
                worst, most = k, evidence
    if worst >= 0 and 2 * (expelled.sum() + 1) <= len(expelled):
        expelled[worst] = True
    changed = False
    for k in range(len(expelled)):
        if trusted[k] != (sums[_COUNT, k] > 0 and not expelled[k]):
            _sweep(matrix, k)
            trusted[k], changed = not trusted[k], True
    sums[:] = 0
    return changed


@inlined
def _evidence_of_fault(sums: Floats, expected_variance: float) -> float:
    """The log likelihood ratio, over a sound node, of the likeliest of: biased, too noisy, or deaf to its input.

    The allowances cover how far sound nodes stray from the training model on new rows.
    """
    count = sums[_COUNT]
    bias, power = sums[_RESIDUAL] / count, sums[_RESIDUAL2] / count
    spread = (sums[_WORD2] / count - (sums[_WORD] / count) ** 2) / expected_variance
    biased = bias * bias - 0.5
    noisy = power - 1 - np.log(max(power, 1)) - 1.6
    deaf = power - 1 - np.log(max(spread, 0.5)) if spread < 1.25 else -1.0
    return count / 2 * max(biased, noisy, deaf)


@inlined
def _sweep(matrix: Floats, k: int) -> None:
    """Start or cease to trust node k."""
    pivot, column = matrix[k, k], matrix[k].copy()
    for j in range(len(matrix)):
        share = column[j] / pivot
        for other in range(len(matrix)):
            matrix[j, other] -= share * column[other]
    for j in range(len(matrix)):
        matrix[j, k] = matrix[k, j] = column[j] / abs(pivot)
    matrix[k, k] = -1 / pivot
