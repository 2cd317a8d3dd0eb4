"""The mismatch of `lmmse` over links that fade, lose words or flip bits, where the noise has heavy tails.

On such links a wrong decision comes from a few words that fail at once. Gaussian noise of the same variance can make
that seem ten orders of magnitude too rare. So each received word is modelled as a mixture of `Fates`, and the
probability is that of `theory.chernoff`.

That needs independent words, so each word's weight is taken to follow its own fade alone. This is exact where nothing
fades or is lost, and close for nodes that all observe one signal.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import scipy

from noisyvote.theory.chernoff import Fates, WeightedSum, ruined_square
from noisyvote.theory.lmmse import Mismatch, Receiver
from noisyvote.theory.surviving_gains import NO_DEATHS, NUDGE, Network
from noisyvote.theory.worst_case import Ranking, Sets, rank_sets
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.model import LinkModel

_FADE_LEVELS = 5  # a link's fades are merged into this many levels
_SCREENED_ROWS = 1024  # the rows that are kept by the size of their margins
_ROWS = 96  # of those, the rows that are kept by their probability of a mismatch
_MOST_SETS = 500  # up to this many sets of deaths are all evaluated in full
_MOST_SCREENED = 20_000  # up to this many are all evaluated roughly; beyond that they are searched
_FINALISTS = 48  # the worst sets by the rough evaluation, which are then evaluated in full
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class TailNetwork(Network):
    """A `Network` whose mismatch allows for heavy tails. That is slow, so it uses a weighted sample of rows."""

    loss: Mismatch
    links: LinkModel
    spreads: Floats  # each word's variance given the other words, (nodes,)
    shares: Floats  # the fraction of all rows that each row of `loss.margins` stands for
    tolerance: ClassVar[float] = 2e-3

    @classmethod
    def of(cls, loss: Mismatch, floor: Floats, links: LinkModel, spreads: Floats, gains: Floats, sets: Sets) -> Self:
        """Build the network, and choose its rows at these typical gains and sets of deaths.

        The rows are chosen only once, so that all gains are compared on the same rows.
        """

        def precisions(at: Floats) -> Floats:
            return ((at > 0) / (links.adapted_noise(at, spreads) + 1e-12 * spreads))[None]

        margins, counts = np.unique(loss.margins, axis=1, return_counts=True)
        network = cls(replace(loss, margins=margins), floor, precisions, links, spreads, counts / counts.sum())
        network = network._thinned(-margins.sum(axis=0), _SCREENED_ROWS)
        log_chances = [weighted_sum.log_chances for weighted_sum in network.at(gains).sums(sets)]
        return network._thinned(np.max(log_chances, axis=0), _ROWS)

    def _thinned(self, hardness: Floats, most: int) -> Self:
        """The network on at most `most` rows, by stratified sampling.

        The rows are sorted with the hardest first and cut into strata that grow geometrically. The middle row of each
        stratum stands for it.
        """
        if len(hardness) <= most:
            return self
        order = np.argsort(-hardness, kind="stable")
        edges = np.unique(np.rint(np.geomspace(1, len(order) + 1, most + 1)).astype(int) - 1)
        middles = (edges[:-1] + edges[1:] - 1) // 2
        margins = self.loss.margins[:, order[middles]]
        shares = np.add.reduceat(self.shares[order], edges[:-1])
        return replace(self, loss=replace(self.loss, margins=margins), shares=shares)

    def at(self, gains: Floats) -> "_TailsAtGains":
        return _TailsAtGains(self, gains)


class _TailsAtGains:
    """The `NetworkAtGains` of a `TailNetwork`. Its cost is that of `Mismatch`: -log(-log P), for the mismatch P."""

    def __init__(self, network: TailNetwork, gains: Floats) -> None:
        self._network = network
        self._gains = gains
        self._precisions = network.precisions(gains)
        self._receiver = Receiver(network.loss, network.floor, self._precisions)
        self._known: dict[bytes, list[WeightedSum]] = {}

    def sums(self, sets: Sets) -> list[WeightedSum]:
        """The receiver's weighted sum with each of these sets of nodes dead."""
        key = sets.tobytes()
        if key not in self._known:
            margins = self._network.loss.margins
            self._known[key] = [
                WeightedSum(weights, margins, self._fates, self._network.floor)
                for weights in self._receiver.weights(sets)
            ]
        return self._known[key]

    def costs(self, sets: Sets) -> Floats:
        return -np.log(self._nats(sets)[0])

    def ranked(self, nodes: Sets, count: int) -> Ranking:
        """Rank the sets of `count` deaths. Many sets are first screened as if the living kept their weights."""
        if math.comb(len(nodes), count) <= _MOST_SETS:
            return rank_sets(self.costs, nodes, count, _MOST_SETS)
        (all_alive,) = self.sums(NO_DEATHS)

        def rough_harm(sets: Sets) -> Floats:
            return np.asarray(scipy.special.logsumexp(all_alive.without(sets), axis=1, b=self._network.shares))

        finalists = rank_sets(rough_harm, nodes, count, _MOST_SCREENED).sets[:_FINALISTS]
        costs = self.costs(finalists)
        order = np.argsort(-costs, kind="stable")
        return Ranking(finalists[order], costs[order], is_exhaustive=False)

    def slopes(self, sets: Sets) -> Floats:
        """The derivatives of the costs by each node's log power, which moves both the weights and the word's fates."""
        nats, row_parts = self._nats(sets)
        nudged = self._nudged
        by_rows = row_parts / nats[:, None]  # the derivative of each cost by each row's log probability
        slopes = [
            weighted_sum.slopes(row_weights, nudged._fates)
            for weighted_sum, row_weights in zip(self.sums(sets), by_rows, strict=True)
        ]
        by_weights, through_fates = np.stack(slopes, axis=1)
        changes = nudged._precisions - self._precisions
        return np.asarray((self._receiver.through_weights(sets, by_weights, changes) + through_fates) / NUDGE)

    @cached_property
    def _nudged(self) -> "_TailsAtGains":
        """The network at slightly higher powers, for finite differences."""
        return _TailsAtGains(self._network, self._gains * np.sqrt(1 + NUDGE))

    def _nats(self, sets: Sets) -> tuple[Floats, Floats]:
        """-log P for each set of deaths, (sets,), and the fraction of P that comes from each row, (sets, rows)."""
        logs = np.array([weighted_sum.log_chances for weighted_sum in self.sums(sets)]) + np.log(self._network.shares)
        totals = scipy.special.logsumexp(logs, axis=1)
        return np.maximum(-totals, 1e-6), np.exp(logs - totals[:, None])

    @cached_property
    def _fates(self) -> Fates:
        """Each word's fates: kept at one of a few levels of fade, lost, or ruined by bit errors.

        A digital link whose response has the slope s keeps a fraction s of its words. The rest arrive with a fixed size
        and a random sign. The fates' factors multiply the weight that a word has at its mean fade.
        """
        links = self._network.links
        spreads = self._network.spreads[:, None]
        is_garbled = links.garbled[:, None]
        amplitudes, chances = links.fade_states

        # 1. What each link does at each of its fades, (nodes, fades).
        response = links.given(self._gains, amplitudes)
        ruins = np.clip(1 - response.slope, 0, 1) * is_garbled
        digital_part = replace(links, covariance=0 * links.covariance, self_noise=0 * links.self_noise)
        bit_error_noise = digital_part.given(self._gains, amplitudes).variance * (ruins > 0)
        ruined_squares = ruined_square(ruins, bit_error_noise, links.variances[:, None])
        arriving = chances * (1 - response.loss)

        # 2. The receiver weights a word by 1 / (spread + noise), and divides it by the link's slope.
        mean_noise = 1 / np.maximum(self._precisions.T, 1e-30 / spreads)
        relative_weights = (spreads + mean_noise) / (spreads + response.noise)
        factors = relative_weights / np.maximum(response.slope, 1e-6)
        variances = factors**2 * (response.variance - bit_error_noise)
        kept_factors = np.where(is_garbled, factors, relative_weights)

        # 3. Merge the fades into levels. Each block of fates is (chance, factor, offset, variance) by (levels, nodes).
        levels = _level_memberships(kept_factors, chances)
        kept, factor, noise = _merge_levels(levels * arriving * (1 - ruins), kept_factors, variances)
        zeros = np.zeros(kept.shape)
        lost = np.zeros((4, 1, links.size))
        lost[0] = (chances * response.loss).sum(axis=1)
        fates = [np.array([kept, factor, zeros, noise]), lost]
        if is_garbled.any():
            ruined, square, noise = _merge_levels(levels * arriving * ruins, factors**2 * ruined_squares, variances)
            fates += [np.array([ruined / 2, zeros, sign * np.sqrt(square), noise]) for sign in (1, -1)]
        return Fates(*np.concatenate(fates, axis=1))


def _level_memberships(factors: Floats, chances: Floats) -> Floats:
    """The fraction of each fade that belongs to each level, (levels, nodes, fades).

    The levels are evenly spaced factors. A fade is split between the two nearest, so that costs stay continuous.
    """
    count = min(_FADE_LEVELS, factors.shape[1])
    factors = factors * (chances > 0)
    places = (count - 1) * factors / (factors.max(axis=1, keepdims=True) + _TINY)
    return np.asarray(np.maximum(1 - np.abs(places - np.arange(count)[:, None, None]), 0))


def _merge_levels(chances: Floats, *values: Floats) -> tuple[Floats, ...]:
    """Each level's probability, and the mean within it of each of `values`. All results are (levels, nodes)."""
    totals = chances.sum(axis=2)
    means = [(chances * by_fade).sum(axis=2) / np.maximum(totals, _TINY) for by_fade in values]
    return totals, *means
