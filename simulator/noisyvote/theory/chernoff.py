"""The probability that a weighted sum of words is not positive, when each word may be faded, lost or corrupted.

The words are independent, so the sum's cumulant generating function K(t) is the sum of theirs. Chernoff's bound on the
probability is exp(min K), and the t of that minimum is the *tilt*. The probability is approximated by Q(√(-2 min K)).
That is exact for Gaussian noise, and falls at the true exponential rate otherwise. Unlike a Gaussian of the same
variance, it reflects that a sum over few nodes fails whenever those few do.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.theory import Floats
from noisyvote.theory.classification import normal_hazard
from noisyvote.theory.worst_case import Sets

_MOST_STEPS = 40  # of Newton's method
_LONGEST_STEP = 1.5  # in log t
_SPAN = 9.0  # log t is sought within this distance of -log(the size of the sum)
_TOLERANCE = 1e-4  # the search ends when K is about this close to its minimum
_NUDGE = 1e-6  # the relative step of a finite difference
_NEGLIGIBLE = 1e-4  # rows that weigh less than this fraction of the heaviest are left out of derivatives


class Fates(NamedTuple):
    """A Gaussian mixture for each node's received word. A *fate* is one component, such as kept, lost or ruined.

    With probability `chances`, the word x arrives as factor × x + offset, plus Gaussian noise of that variance. All
    arrays are (fates, nodes).
    """

    chances: Floats
    factors: Floats
    offsets: Floats
    variances: Floats


def ruined_square(ruins: Floats, noise: Floats, variances: Floats) -> Floats:
    """The mean square of a *ruined* word, one that bit errors have replaced by a value unrelated to it.

    A link ruins a fraction p (`ruins`) of words whose variance is v, and so adds the variance `noise`. This solves
    noise = p × (mean square + (1 - p) v).
    """
    return np.maximum(noise / np.maximum(ruins, 1e-300) - (1 - ruins) * variances, 0)


class WeightedSum:
    """The weighted sum of `margins`, (nodes, rows), after each word has met one of its fates.

    `floor` is the covariance of further Gaussian noise on the words.
    """

    def __init__(self, weights: Floats, margins: Floats, fates: Fates, floor: Floats) -> None:
        self._weights = weights
        self._margins = margins
        self._fates = fates
        self._floor_times_weights = floor @ weights
        self._variance = max(float(weights @ self._floor_times_weights), 0)
        chances, factors, offsets, _ = fates
        mean_terms = ((chances * factors).sum(axis=0) * margins.T + (chances * offsets).sum(axis=0)) * weights
        # The bound holds for the tail away from the mean. Where the mean is negative, that is the complement.
        self._signs = np.where(mean_terms.sum(axis=1) > 0, 1, -1)
        self._sizes = np.abs(mean_terms).sum(axis=1) + self._variance**0.5

    @cached_property
    def log_chances(self) -> Floats:
        """For each row, the logarithm of the chance that the sum is not positive."""
        return np.asarray(scipy.special.log_ndtr(-self._signs * np.sqrt(-2 * self._minimum[1])))

    def without(self, sets: Sets) -> Floats:
        """An approximation of `log_chances` with each set of words left out, (sets, rows). It keeps each row's tilt."""
        least = np.minimum(self._minimum[1] - self._word_cumulants[sets].sum(axis=1), 0)
        return np.asarray(scipy.special.log_ndtr(-self._signs * np.sqrt(-2 * least)))

    def slopes(self, row_weights: Floats, further: Fates) -> tuple[Floats, Floats]:
        """The sensitivity of `row_weights @ log_chances` to each node, as two arrays of shape (nodes,).

        The first is the derivative by the node's weight. The second is the change, to first order, if the node's fates
        become those in `further`. K is at its minimum over the tilt, so the tilt can be held fixed in both.
        """
        tilts, least = self._minimum
        weights = self._weights
        z = np.maximum(np.sqrt(-2 * least), 1e-9)
        hazards = normal_hazard(self._signs * z, self.log_chances)
        rows = np.flatnonzero(row_weights > _NEGLIGIBLE * row_weights.max())
        by_least = (row_weights * hazards * self._signs / z)[rows]
        tilts = tilts[rows]

        def contributions(of_weights: Floats, fates: Fates) -> Floats:
            return self._tilted(of_weights, fates, tilts, rows)[0] @ by_least

        present = contributions(weights, self._fates)
        heavier = contributions(weights * (1 + _NUDGE), self._fates)
        moved = contributions(weights, further)
        by_weights = (heavier - present) / (_NUDGE * np.where(weights, weights, 1))
        through_floor = self._floor_times_weights * (by_least @ tilts**2)
        return by_weights + through_floor, moved - present

    @cached_property
    def _word_cumulants(self) -> Floats:
        """Each word's term in the minimum of K, (nodes, rows)."""
        return self._tilted(self._weights, self._fates, self._minimum[0], np.arange(len(self._signs)))[0]

    @cached_property
    def _minimum(self) -> tuple[Floats, Floats]:
        """For each row, the tilt at which K is least, and K there. Newton's method finds it, within a bracket."""
        count = len(self._sizes)
        middle = -np.log(self._sizes + 1e-9 * (self._sizes.max() or 1))
        low, high = middle - _SPAN, middle + _SPAN
        log_tilts = middle + np.log(np.count_nonzero(self._weights) or 1)
        tilts = np.zeros(count)
        least = np.zeros(count)
        rows = np.arange(count)  # those that have not yet converged
        for _ in range(_MOST_STEPS):
            # K and its first two derivatives, which are the mean and the variance of the tilted sum.
            tried = np.exp(log_tilts)
            cumulants, chances, means, variances = self._tilted(self._weights, self._fates, tried, rows)
            word_means = np.einsum("fnr,fnr->nr", chances, means)
            means -= word_means
            value = cumulants.sum(axis=0) + tried**2 * self._variance / 2
            slope = word_means.sum(axis=0) + tried * self._variance
            between_fates = np.einsum("fnr,fnr,fnr->r", chances, means, means)
            curvature = between_fates + np.tensordot(variances, chances) + self._variance

            is_lower = value < least[rows]
            tilts[rows[is_lower]] = tried[is_lower]
            least[rows[is_lower]] = value[is_lower]

            # Narrow the bracket, and take Newton's step. Bisect where that step would leave the bracket.
            low = np.where(slope < 0, log_tilts, low)
            high = np.where(slope < 0, high, log_tilts)
            ratios = 1 - slope / (curvature * tried + 1e-12 * np.abs(slope) + 1e-300)
            log_tilts = log_tilts + np.log(np.clip(ratios, np.exp(-_LONGEST_STEP), np.exp(_LONGEST_STEP)))
            log_tilts = np.where((low < log_tilts) & (log_tilts < high), log_tilts, (low + high) / 2)

            goes_on = (slope**2 > 2 * _TOLERANCE * curvature) & (high - low > 1e-2)
            if not goes_on.any():
                break
            rows = rows[goes_on]
            log_tilts = log_tilts[goes_on]
            low, high = low[goes_on], high[goes_on]
        return tilts, least

    def _tilted(self, weights: Floats, fates: Fates, tilts: Floats, rows: np.ndarray) -> tuple[Floats, ...]:
        """Each word's K at these rows' tilts, (nodes, rows), and the mixture of its fates under that exponential tilt.

        The mixture is given by its probabilities and its means, both (fates, nodes, rows), and its variances,
        (fates, nodes). The large arrays are updated in place, for speed.
        """
        variances = fates.variances * weights**2
        means = (fates.factors * weights)[..., None] * self._margins[:, rows]
        means += (fates.offsets * weights)[..., None]
        means *= -self._signs[rows]
        half_shifts = variances[..., None] * (tilts / 2)
        means += half_shifts
        with np.errstate(divide="ignore"):
            logs = means * tilts + np.log(fates.chances)[..., None]
        largest = logs.max(axis=0)
        logs -= largest
        chances = np.exp(np.maximum(logs, -200, out=logs), out=logs)
        totals = chances.sum(axis=0)
        chances /= totals
        means += half_shifts
        return largest + np.log(totals), chances, means, variances
