"""The rule behind `lmmse`: a weighted sum whose weights are solved for each inference's fades and losses."""

from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from noisyvote.combiners import Evidence, Rule
from noisyvote.combiners.linear_form import LinearForm
from noisyvote.combiners.lmmse.prior import Prior
from noisyvote.combiners.lmmse.solves import distinct, solve
from noisyvote.tasks import Centres
from noisyvote_hw.base import Flags, Floats, Ints, Singles, kernel, wide_vectors
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.signal.tile import KnownFades

_TIE = 2e-7  # a classifier's score within this share of its terms' sizes is 0, as the words are in float32
_LEAST_SLOPE = 1e-6
_LOST = np.float32(-1)  # in place of the fade of a word that did not arrive


class _Solved(NamedTuple):
    """The solutions for the distinct patterns of fades and losses (the cases) among some inferences."""

    weights: Floats  # (nodes, cases)
    intercepts: Floats  # (cases,)
    cases: Ints  # the case of each inference


class LmmseRule(Rule):
    """The LMMSE receiver. Its `weights` and `intercept` are those for words that all arrive, at a fade of 1."""

    uses_fades = True
    weights: Floats

    def __init__(self, evidence: Evidence) -> None:
        size = evidence.size
        self.tie = evidence.tie
        self._links = evidence.links or LinkModel.gaussian(evidence.noise)
        self._prior = Prior.of(evidence, evidence.sent, self._links)
        self._tie_share = _TIE if evidence.task_type.has_classes else 0.0
        self._gains = np.ones(size) if evidence.gains is None else evidence.gains
        self._fixed = self._prior.moments.words + np.diag(self._prior.moments.ridge)
        shared = self._links.covariance / np.outer(self._gains, self._gains) * (1 - np.eye(size))
        self._shared = shared if self._links.is_correlated else shared[:0]
        self._unfaded_noise = self._links.given(self._gains).noise[:, None]
        self._fades: KnownFades | None = None
        self._last: tuple[Flags, _Solved] | None = None
        weights, intercepts = self.solutions(np.ones((size, 1), np.float32))
        self.weights = weights[:, 0]
        self.intercept = float(intercepts[0])

    def for_fades(self, fades: KnownFades | None) -> Self:
        bound = copy(self)
        bound._fades = fades
        bound._last = None
        return bound

    def fresh(self, remembers: bool = True) -> Self:
        return self.for_fades(self._fades)

    @property
    def sensitivity(self) -> float:
        """The sensitivity when all words arrive, or when only one does if that is larger."""
        return float(max(np.abs(self.weights).sum(), np.abs(self._prior.moments.cross / np.diag(self._fixed)).max()))

    @property
    def form_by_pattern(self) -> LinearForm | None:
        is_steady = self._links.fade_states.amplitudes.shape[1] == 1
        return _ByPattern(self.weights, self.intercept, tie=self.tie, rule=self) if is_steady else None

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        weights, intercepts, cases = self._solved(np.isnan(words))
        if self._fades and self._fades.raw is not None:
            words = ((words + np.float64(centres.word)) / self._fades.raw - centres.word).astype(np.float32)
        at_centre = intercepts + weights.sum(axis=0) * centres.word - centres.result
        return _weigh(np.ascontiguousarray(words), weights, at_centre, cases, self._tie_share)

    def weights_without(self, lost: Flags) -> Floats:
        weights, _, cases = self._solved(lost)
        return weights.take(cases, axis=1) / (1 if self._fades is None or self._fades.raw is None else self._fades.raw)

    def _solved(self, lost: Flags) -> _Solved:
        """Solve for each inference's weights.

        The last answer is cached, as all classes meet the same fades and losses.
        """
        if self._fades is None and not lost.any():
            return _Solved(self.weights[:, None].copy(), np.array([self.intercept]), np.zeros(lost.shape[1], np.int64))
        if self._last is None or not np.array_equal(self._last[0], lost):
            states = np.where(lost, _LOST, np.float32(1) if self._fades is None else self._fades.amplitudes)
            states = np.ascontiguousarray(states)
            firsts, cases = distinct(states)
            self._last = lost, _Solved(*self.solutions(states.take(firsts, axis=1)), cases)
        return self._last[1]

    def solutions(self, fades: Singles) -> tuple[Floats, Floats]:
        """The weights, (nodes, cases), and the intercepts for `fades`, (nodes, cases).

        A negative fade marks a lost word.

        As its errors grow, a digital link shrinks its word toward a point. The weights undo that shrinkage, and the
        link's noise is scaled up to match.
        """
        prior = self._prior
        links = self._links
        scales = 1 / np.abs(fades, dtype=float)
        response = None if links.is_analog else links.given(self._gains, 1 / scales)
        variances = response.noise if response else self._unfaded_noise * np.square(scales)
        variances[fades < 0] = np.inf
        weights = solve(self._fixed, self._shared, prior.moments.cross, variances, scales)
        intercepts = prior.level - prior.origins @ weights
        if response is None:
            return weights, intercepts
        means = links.means[:, None]
        on_received = weights / np.where(np.abs(response.slope) < _LEAST_SLOPE, np.inf, response.slope)
        return on_received, intercepts + np.sum(weights * means - on_received * (means + response.offset), axis=0)


@dataclass(eq=False)
class _ByPattern(LinearForm):
    """The linear form of `lmmse` on links that do not fade, whose weights depend only on which words arrive."""

    rule: LmmseRule = field(kw_only=True)

    def given(self, arrived: Flags) -> tuple[Floats, Floats]:
        weights, intercepts = self.rule.solutions(np.where(np.atleast_2d(arrived).T, np.float32(1), _LOST).copy())
        return weights.T.reshape(arrived.shape), intercepts.reshape(arrived.shape[:-1])


@kernel
def _weigh(words: Singles, weights: Floats, intercepts: Floats, cases: Ints, tie_share: float) -> Singles:
    """Each inference's weighted sum of the words that arrived; NaN if none did."""
    wide_vectors()
    width = words.shape[1]
    sums, sizes, arrived = intercepts[cases], np.zeros(width), np.zeros(width, np.bool_)
    for node in range(len(words)):
        row, own = words[node], weights[node]
        for i in range(width):
            is_there = row[i] == row[i]
            term = own[np.uint64(cases[i])] * (row[i] if is_there else 0.0)
            sums[i], sizes[i], arrived[i] = sums[i] + term, sizes[i] + abs(term), arrived[i] | is_there
    results = np.empty(width, np.float32)
    for i in range(width):
        results[i] = np.nan if not arrived[i] else 0.0 if abs(sums[i]) <= tie_share * sizes[i] else sums[i]
    return results
