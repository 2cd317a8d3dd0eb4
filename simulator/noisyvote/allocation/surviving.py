"""Planning the gains at which `lmmse` does best after the worst deaths, by putting the links in `theory`'s terms."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from noisyvote.allocation.best_gains import report_part
from noisyvote.allocation.tails import TailNetwork
from noisyvote.combiners import Evidence
from noisyvote.combiners.lmmse.prior import Prior
from noisyvote.theory.gains import Budget
from noisyvote.theory.lmmse import Mismatch, SquaredError
from noisyvote.theory.surviving_gains import Network, surviving_gains
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.model import LinkModel

_MOST_STATES = 128  # sampled states of the links
_FEWEST_STATES = 32
_STATE_WORDS = 128 * 30  # between those limits, the number of states times the number of nodes
MOST_MARGINS = 4096  # the most rows on which the mismatch is evaluated
_LEADING_SETS = 8  # the worst sets of deaths, on which heavy tails are looked for
_HEAVIER = 2  # tails count as heavy if they raise the mismatch by this factor over that of Gaussian noise


class LinkStates:
    """A fixed Latin hypercube sample of the links' fades and losses.

    Called with the gains, it gives each word's precision in each sampled state, (states, nodes).

    Losses from a failed error check depend on the gain, so they cannot be part of a fixed sample. They are replaced by
    the noise that would do as much harm to a word whose variance, given the other words, is `spreads`.
    """

    def __init__(self, links: LinkModel, spreads: Floats) -> None:
        amplitudes, chances = links.fade_states
        loses_at_random = ((links.losses > 0) & (links.losses < 1)).any()
        self.is_steady = amplitudes.shape[1] == 1 and not loses_at_random
        count = 1 if self.is_steady else int(np.clip(_STATE_WORDS // links.size, _FEWEST_STATES, _MOST_STATES))
        quantiles = np.broadcast_to((np.arange(count) + 0.5) / count, (2, links.size, count))
        fade_quantiles, loss_quantiles = np.random.default_rng(0).permuted(quantiles, axis=2)
        cumulative = chances.cumsum(axis=1) - chances / 2
        self._fades = np.array(list(map(np.interp, fade_quantiles, cumulative, amplitudes)))
        self._arrives = loss_quantiles >= links.losses[:, None]
        self._links = replace(links, losses=np.zeros(links.size))
        self._spreads = spreads[:, None]

    def __call__(self, gains: Floats) -> Floats:
        response = self._links.given(gains, self._fades)
        precisions = (1 - response.loss) / (response.noise + self._spreads * (response.loss + 1e-12))
        return np.asarray((precisions * self._arrives * (gains > 0)[:, None]).T)


class Objectives:
    """The `Network`s by which gains are judged: `by_error` for the score's squared error, and `near` for the task's
    loss.

    `evidence` holds the words before the links, and `gains` are typical ones.
    """

    def __init__(self, evidence: Evidence, links: LinkModel, gains: Floats) -> None:
        moments = Prior.of(evidence, evidence.words, links).moments
        fixed = moments.words + np.diag(moments.ridge) + evidence.noise
        noise = np.minimum(links.adapted_noise(gains, np.diag(fixed)), 1e6 * np.diag(fixed))
        # Each word's variance given the others, from the diagonal of the inverse of the received words' moments.
        spreads = np.clip(1 / np.diag(np.linalg.inv(fixed + np.diag(noise))) - noise, moments.ridge, np.diag(fixed))
        states = LinkStates(links, spreads)
        self.by_error = Network(SquaredError(moments), evidence.noise, states)
        self._mismatch = Mismatch(moments, evidence.margins) if evidence.task_type.has_classes else None
        self._links = links
        self._spreads = spreads
        self._is_gaussian = states.is_steady and not links.garbled.any()

    def near(self, gains: Floats, deaths: int) -> Network:
        """The network for the task's own loss, valid for gains near these after this many deaths.

        A classifier's score is taken to be Gaussian, which is quick enough for many rows, unless its tails prove heavy.
        """
        loss = self._mismatch
        if loss is None:
            return self.by_error
        stride = math.ceil(loss.rows / MOST_MARGINS)
        gaussian = replace(self.by_error, loss=replace(loss, margins=loss.margins[:, ::stride]))
        if self._is_gaussian:
            return gaussian
        ranking = gaussian.worst(gains, deaths)
        worst_sets = ranking.sets[:_LEADING_SETS]
        tails = TailNetwork.of(loss, gaussian.floor, self._links, self._spreads, gains, worst_sets)
        # A cost is -log(-log P), so this is the logarithm of the ratio of the two mismatches.
        log_ratio = np.exp(-ranking.harms[0]) - np.exp(-tails.at(gains).costs(worst_sets).max())
        return tails if log_ratio > np.log(_HEAVIER) else gaussian


def equal_gains(budget: Budget) -> Floats:
    """The same gain for every node, as far as the limits allow, at the level that spends the budget."""
    return replace(budget, deviations=np.sqrt(budget.costs)).gains(np.ones(len(budget.costs)))


def gains_that_survive(evidence: Evidence, links: LinkModel, budget: Budget, deaths: int) -> Floats:
    """The gains with the least loss on the training rows after the worst deaths."""
    equal = equal_gains(budget)
    if budget.is_spent:
        return equal
    objectives = Objectives(evidence, links, equal)
    has_fades = links.fade_states.amplitudes.shape[1] > 1
    stages = 3 if evidence.task_type.has_classes else 1

    def searched(network: Network, starts: list[Floats], stage: int) -> Floats:
        gains = surviving_gains(network, budget, deaths, starts, partial(report_part, stage, stages))
        return gains if gains.any() else equal

    def improved(network: Network, gains: Floats, stage: int) -> Floats:
        """Search from these gains and from equal ones or, if searching is slow, from the better of the two."""
        nodes = np.arange(links.size)
        starts = sorted([gains, equal], key=lambda start: network.worst(start, deaths, nodes).harms[0])
        is_slow = has_fades or isinstance(network, TailNetwork)
        return searched(network, starts[:1] if is_slow else starts, stage)

    # Stage 0 minimises the squared error, which is all that a regressor needs.
    starts = [equal]
    if not links.is_analog:
        starts.append(_concentrated(objectives.by_error, budget, deaths))
    gains = searched(objectives.by_error, starts, 0)
    if not evidence.task_type.has_classes:
        return gains

    # Stage 1 minimises the mismatch of a Gaussian score, unless the tails are heavy from the start.
    network = objectives.near(gains, deaths)
    if not isinstance(network, TailNetwork):
        gains = improved(network, gains, 1)
        network = objectives.near(gains, deaths)

    # Stage 2 allows for heavy tails, if the gains so far have them.
    if isinstance(network, TailNetwork):
        gains = improved(network, gains, 2)
    return gains


def _concentrated(network: Network, budget: Budget, deaths: int) -> Floats:
    """A start for the search that shares the budget among the few nodes that do best alone.

    A digital link carries next to nothing below a threshold, so equal gains may lie where no small step helps.
    """
    size = len(budget.costs)
    strong_gains = np.sqrt(budget.total / (deaths + 1) / budget.costs)  # if just enough nodes to survive were on
    costs_alone = [network.cost(strong_gains * only_one) for only_one in np.eye(size)]
    ranks = np.argsort(np.argsort(costs_alone))
    counts = np.unique(np.rint(np.geomspace(deaths + 1, max(0.7 * size, deaths + 1), 6)))
    equal_shares = replace(budget, deviations=1 / np.sqrt(budget.costs))  # its best gains all spend the same
    tried = [equal_shares.gains((ranks < count).astype(float)) for count in counts]
    return min(tried, key=lambda gains: network.worst(gains, deaths).harms[0])
