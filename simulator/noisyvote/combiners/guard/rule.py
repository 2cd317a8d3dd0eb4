"""The rule behind `guarded`: a linear rule, behind an outlier test on words and a CUSUM monitor on nodes."""

from copy import copy

import numpy as np

from noisyvote.combiners import Evidence, LinearRule, Rule
from noisyvote.combiners.guard.cusum import REVIEW_PERIOD, CusumMonitor
from noisyvote.combiners.guard.screening import screen, sweep, trusting_all
from noisyvote.combiners.linear_bank import LinearBank
from noisyvote.tasks import Centres
from noisyvote_hw.base import Flags, Floats, Singles, slabs

# The least independent noise assumed, as a share of a node's variance. Nodes predict each other better on the training
# rows than on new ones.
_LEAST_NOISE = 0.1
_USUAL_RESIDUAL = 3  # about the largest of a thousand standard normal draws
_LONGEST_STRIDE = 4096  # the most inferences that are screened in one call


class Guard(Rule):
    """A linear rule that drops suspect words, and imputes dropped and lost words from the others.

    Where all words arrive and none is dropped, it equals `rule`. `threshold` is the outlier test's limit in standard
    deviations. Unless it `remembers`, there is no CUSUM test.
    """

    dropped: Flags

    def __init__(self, evidence: Evidence, rule: LinearRule, threshold: float, remembers: bool = True) -> None:
        self.weights = rule.weights
        self.intercept = rule.intercept
        self.tie = rule.tie
        self._total_weight = rule.weights.sum()
        self._remembers = remembers
        self._means = evidence.words.mean(axis=1)
        self._mean_result = rule.weights @ self._means
        spread = evidence.words - self._means[:, None]
        covariance = _covariance(spread, evidence.noise)
        self._scales = np.sqrt(np.diag(covariance))
        self._noises = _unshared(evidence.noise / np.outer(self._scales, self._scales))
        correlations = covariance / np.outer(self._scales, self._scales)
        self._initial_matrix = trusting_all(correlations, rule.weights * self._scales)
        self._limits = (threshold * _tail_allowance(spread, self._scales, self._initial_matrix)).astype(np.float32)
        self._bank = LinearBank({0: rule}, np.arange(evidence.size), 0)
        self._reset()

    def fresh(self, remembers: bool = True) -> "Guard":
        guard = copy(self)
        guard._remembers = remembers and self._remembers
        guard._reset()
        return guard

    def withstands_outlier(self, words: int) -> bool:
        return words >= 3 and bool(np.isfinite(self._limits).all())

    def _reset(self) -> None:
        size = len(self._means)
        self.dropped = np.zeros((size, 0), bool)
        self._matrix = self._initial_matrix.copy()  # the matrix A of `screening.py`
        self._trusted = np.ones(size, bool)
        self._monitor = CusumMonitor.over(self._noises)
        self._monitored = 0  # the inferences that the monitor has read
        self._stride = REVIEW_PERIOD if self._remembers else _LONGEST_STRIDE
        self._variances = 1 / self._matrix.diagonal()[:-1]

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        """Screen a stride of inferences at a time, and redo the rest of a stride in which the trusted nodes change."""
        width = words.shape[1]
        self.dropped = np.zeros(words.shape, bool)
        at_centre = self.intercept + self._total_weight * centres.word - centres.result
        results = np.full((1, width), at_centre, np.float32)
        self._bank.weigh(words, 0, results, None, results, 0)
        scaling = np.array([self._means - centres.word, self._scales], np.float32)
        shift = np.float32(self.intercept + self._mean_result - centres.result)
        first = 0
        while first < width:
            since_review = self._monitored % REVIEW_PERIOD
            stop = min(first + (REVIEW_PERIOD - since_review if since_review else self._stride), width)
            model = scaling, self._matrix, self._trusted, self._limits
            screened, imputed, z, residuals = screen(words, first, stop, *model, self.dropped)
            count = self._review(z, residuals, stop - first) if self._remembers else stop - first
            np.copyto(results[0, first : first + count], screened[:count] + shift, where=imputed[:count])
            first += count
            if first < stop:
                self.dropped[:, first:stop] = False
        return results[0]

    def _review(self, z: Singles, residuals: Singles, width: int) -> int:
        """Pass screened inferences to the monitor and apply its decisions. Returns how many came before any change."""
        count, has_changed = self._monitor.read(z, residuals, width, self._monitored, self._variances)
        self._monitored += count
        self._stride = REVIEW_PERIOD if has_changed else min(2 * self._stride, _LONGEST_STRIDE)
        if has_changed:
            for node in np.flatnonzero(self._monitor.trusted != self._trusted):
                sweep(self._matrix, int(node))
            self._trusted = self._monitor.trusted
            diagonal = np.abs(self._matrix.diagonal()[:-1])
            self._variances = np.where(self._trusted, 1 / diagonal, diagonal)
        return count


def _covariance(spread: Floats, noise: Floats) -> Floats:
    """The covariance of the received words, positive definite even for constant, identical or noiseless nodes."""
    covariance = spread @ spread.T / spread.shape[1]
    variances, noises = np.diag(covariance), np.diag(noise)
    least = np.maximum(_LEAST_NOISE * variances - _unshared(noise), 0)
    return covariance + noise + np.diag(least + 1e-6 * (noises + (variances.mean() or noises.mean() or 1)))


def _unshared(noise: Floats) -> Floats:
    """The variance of each link's noise that cannot be predicted from the other links' noise."""
    variances = np.diag(noise)
    if np.count_nonzero(noise) == np.count_nonzero(variances):
        return variances
    return 1 / np.diag(np.linalg.inv(noise + np.diag(1e-9 * variances + 1e-100)))


def _tail_allowance(spread: Floats, scales: Floats, matrix: Floats) -> Floats:
    """The factor that widens each node's outlier limit if its residuals have heavy tails on the training rows."""
    precision = matrix[:-1, :-1]
    mixing = precision / scales / np.sqrt(np.diag(precision))[:, None]
    farthest = [
        np.quantile(np.abs(mixing[some] @ spread), 0.999, axis=1) for some in slabs(len(spread), spread.shape[1] // 4)
    ]
    return np.maximum(1, np.concatenate(farthest) / _USUAL_RESIDUAL)
