"""The components of the fades' proposal that aim at a decision over digital links.

A deciding sum has one term for each link: the word that arrives, times a weight that may follow the link's fade. The
terms are independent, or nearly so under `lmmse`. The failures are then best found by tilting each term exponentially,
by exp(-θ × term), with the θ that minimises Chernoff's bound. That makes a fade likelier in proportion to the mean of
this factor over the bit errors that the fade brings. The errors themselves are drawn later, given the fades.

The tilted densities are constant within each of a link's *bins* of power. They are tabulated for a ladder of θ, and for
several *levels* of the word's lead, which is its value signed so that a positive one supports the decision.
"""

from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints, kernel
from noisyvote_hw.importance.bit_errors import Harm

MOST_LINKS = 64  # beyond which there is no aim, as each link's tables take half a megabyte
DECISIONS = np.array([1, -1])[:, None, None]  # along the second axis of `LinkErrors`
_BINS = 72
_LEVELS = 32
_COARSE_TILTS = np.geomspace(0.3, 60, 14)  # θ times the largest term
_FINE_STEPS = 24
_USELESS_SNR = 0.03  # below this a link's bits are all but random, so one bin holds all deeper fades
_LARGEST_EXPONENT = 300.0
_NEGLIGIBLE = 1e-40  # a probability of harm that no tilt brings into play


class LinkErrors(NamedTuple):
    """A sample of what digital links do to their words at each bin's fade.

    `chances` and `moves` are (links, decisions, levels, bins, kinds of `Harm`). The word that is sent is its lead
    times the decision.
    """

    leads: Floats  # (links, levels)
    chances: Floats
    moves: Floats  # of the word's value


class DecidingSum(NamedTuple):
    """A weighted sum of the live nodes' words, whose sign is a decision."""

    weights: Floats  # (live nodes,), at a fade of 1
    intercept: float
    faded: Floats  # (links, bins): the weight of a fading link in each of its bins
    is_vote: bool = False  # whether it adds up the words' signs


def lead_levels(words: Floats) -> Floats:
    """Even levels that span each node's words, (nodes, levels). Words that are just signs need only two."""
    largest = np.maximum(np.abs(words).max(axis=1, keepdims=True), 1e-30)
    return np.asarray(largest * np.linspace(-1, 1, 2 if (np.abs(words) == largest).all() else _LEVELS))


def bin_edges(snrs: Floats, k_factors: Floats) -> Floats:
    """The edges of each link's bins of power, (links, bins + 1), for these mean SNRs.

    Bins are even in decibels through the deep fades, and finer where the true density falls quickly.
    """
    edges = np.zeros((len(snrs), _BINS + 1))
    for own, snr, k_factor in zip(edges, snrs, k_factors, strict=True):
        highest = (k_factor**0.5 + 4.5) ** 2 / (k_factor + 1)
        powers = np.geomspace(np.clip(_USELESS_SNR / snr, 1e-20, 0.01), highest, 1000)
        scale = np.log(powers) + 2 * np.sqrt((k_factor + 1) * powers)
        own[1:] = np.interp(np.linspace(scale[0], scale[-1], _BINS), scale, powers)
    return edges


class FadeAim:
    """The component for one deciding sum. `places` are the fading links' indices among the live nodes.

    `chances` are the bins' true probabilities, (links, bins). `words` are a sample of the live nodes' words, (nodes,
    inferences), to which the ladder of θ is fitted: where few links turn a decision, a small step matters much.
    """

    def __init__(
        self, deciding: DecidingSum, places: Ints, edges: Floats, chances: Floats, errors: LinkErrors, words: Floats
    ) -> None:
        self._sum = deciding
        self._places = places
        self._edges = edges
        self._signs = np.where(deciding.weights[places] < 0, -1.0, 1.0)[:, None]
        weights = deciding.faded * self._signs
        self._largest = errors.leads[:, -1:]
        self._levels = errors.leads.shape[1]
        coarse = _COARSE_TILTS / max(np.max(np.abs(weights) * self._values(self._largest)), 1e-30)
        self._tabulate(coarse, weights, chances, errors)
        _, steps = self.settings(words)
        if steps.any():  # the lowest step is for sums that have all but failed already
            low, high = np.quantile(steps[steps > 0], [0.01, 0.99], method="nearest")
            fine = np.geomspace(coarse[low - 1], coarse[min(high + 1, len(coarse) - 1)], _FINE_STEPS)
            self._tabulate(np.append(coarse[0], fine), weights, chances, errors)

    def _tabulate(self, tilts: Floats, weights: Floats, chances: Floats, errors: LinkErrors) -> None:
        """Make the tables for this ladder of θ."""
        self._tilts = tilts
        # The last level stands for a word that is lost already, whose fade is drawn as it is.
        self._cumulative = np.empty((len(weights), len(tilts), self._levels + 1, _BINS))
        for link, table in enumerate(self._cumulative):
            # Each kind of harm's probability and the lead that it leaves, averaged over both decisions.
            leads = self._values(errors.leads[link, :, None, None] + errors.moves[link] * DECISIONS[..., None])
            harm_chances = errors.chances[link].mean(axis=0)
            leads = np.mean(errors.chances[link] * leads, axis=0) / np.maximum(harm_chances, 1e-300)
            leads[..., Harm.DETECTED] = 0
            table[:, :-1] = _mean_factors(self._tilts, weights[link, :, None] * leads, harm_chances)
            table[:, -1] = 1
            table *= chances[link]
            np.cumsum(table, axis=2, out=table)
        totals = self._cumulative[..., -1].copy()
        self._cumulative /= totals[..., None]
        self._log_means = np.ascontiguousarray(np.log(totals).swapaxes(1, 2))  # (links, levels, tilts)

    def _values(self, words: Floats) -> Floats:
        return np.sign(words) if self._sum.is_vote else words

    def settings(self, words: Floats) -> tuple[Ints, Ints]:
        """For the live nodes' words, (nodes, inferences): each link's level, and each inference's step of θ."""
        values = np.nan_to_num(words)
        terms = self._sum.weights[:, None] * self._values(values)
        scores = terms.sum(axis=0) + self._sum.intercept
        decisions = np.where(scores < 0, -1, 1)
        leads = np.clip(values[self._places] * self._signs * decisions / self._largest, -1, 1)
        levels = np.rint((leads + 1) * ((self._levels - 1) / 2)).astype(np.int64)
        levels[np.isnan(words[self._places])] = self._levels
        others = (scores - terms[self._places].sum(axis=0)) * decisions
        return levels, _best_tilts(self._log_means, levels, others, self._tilts)

    def draw(self, rng: np.random.Generator, levels: Ints, steps: Ints) -> Floats:
        """Draw the powers, (links, inferences), for these `settings`."""
        return _draw(self._cumulative, self._edges, levels, steps, rng.random((2, *levels.shape)))

    def log_density(self, powers: Floats, levels: Ints, steps: Ints) -> Floats:
        """The logarithm of this component's density at each inference's powers."""
        return np.asarray(np.log(_densities(self._cumulative, self._edges, levels, steps, powers)).sum(axis=0))


@kernel
def _mean_factors(tilts: Floats, terms: Floats, chances: Floats) -> Floats:
    """The mean of exp(-θ × term) over one link's errors, (tilts, levels, bins), from (levels, bins, kinds)."""
    means = np.zeros((len(tilts), terms.shape[0], terms.shape[1]))
    for level, at, kind in np.ndindex(terms.shape):
        for j in range(len(tilts) if chances[level, at, kind] > _NEGLIGIBLE else 0):
            exponent = min(max(-tilts[j] * terms[level, at, kind], -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
            means[j, level, at] += chances[level, at, kind] * np.exp(exponent)
    return means


@kernel
def _best_tilts(log_means: Floats, levels: Ints, others: Floats, tilts: Floats) -> Ints:
    """For each inference, the step of θ with the least bound. `others` is the lead of all but the fading links."""
    steps, bounds = np.empty(len(others), np.int64), np.empty(len(tilts))
    for i in range(len(others)):
        for j in range(len(tilts)):
            bounds[j] = -tilts[j] * others[i]
        for link in range(len(levels)):
            level = levels[link, i]
            for j in range(len(tilts)):
                bounds[j] += log_means[link, level, j]
        steps[i] = bounds.argmin()
    return steps


@kernel
def _draw(cumulative: Floats, edges: Floats, levels: Ints, steps: Ints, uniforms: Floats) -> Floats:
    powers = np.empty(levels.shape)
    for link in range(len(levels)):
        for i in range(len(steps)):
            at = np.searchsorted(cumulative[link, steps[i], levels[link, i]], uniforms[0, link, i], "right")
            powers[link, i] = edges[link, at + 1] - uniforms[1, link, i] * (edges[link, at + 1] - edges[link, at])
    return powers


@kernel
def _densities(cumulative: Floats, edges: Floats, levels: Ints, steps: Ints, powers: Floats) -> Floats:
    densities = np.full(levels.shape, 1e-300)
    for link in range(len(levels)):
        uppers = edges[link, 1:]
        for i in range(len(steps)):
            at = np.searchsorted(uppers, powers[link, i])
            if at < len(uppers):
                below = cumulative[link, steps[i], levels[link, i], at - 1] if at else 0.0
                chance = cumulative[link, steps[i], levels[link, i], at] - below
                densities[link, i] += chance / (uppers[at] - edges[link, at])
    return densities
