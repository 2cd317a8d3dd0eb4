"""The proposal for a digital link's errors, whose true probabilities differ from word to word with the fades.

The channel draws one candidate error pattern for each word and each kind of `Harm`, and this proposal chooses among the
kinds. *Aimed* components exponentially tilt that choice toward a combiner's decision boundary. The others multiply the
odds of a harm by three factors:

1. by kind, and by the word's *side*: whether its sign agrees with the sum of all words (0) or dissents (1);
2. by link;
3. by *bin*: the word's true probability of harm at its fade, on a logarithmic scale.

| Component | What it does | Whose failures it covers |
|---|---|---|
| Aimed | Tilts each error by what it takes from a weighted sum's margin | A linear combiner's, and `lmmse`'s |
| Equal odds | Multiplies all links' odds alike, so errors stay with weak links and deep fades | A vote's |
| Equal chances | Gives all links about the same chance of an error | That of a rule that trusts strong links more |
| Learned | Fits all three factors to the pilot's failures | Any |
"""

from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, inlined, kernel
from noisyvote_hw.importance.mixture import TARGETS, Draw, Failures, Mixture, pilot_failures

_LEARNED = TARGETS + 1  # the number of learned components
_BINS = 200
_BIN_WIDTH = 0.7  # in the natural logarithm of a word's true probability of harm
_SWEEPS = 25  # of iterative proportional fitting
_PRIORS = 0.5, 5.0, 5.0  # pseudo-counts that shrink the factors by kind, by link and by bin toward 1
_KINDS = 4
_DETECTED = 3  # `Harm.DETECTED`, for the kernels
_MOST_AIMS = 4  # how often in one inference the tilt is solved for: at first, and when the margin changes much
_STEEPEST = 300.0  # the largest logarithm of a tilt


class Harm(IntEnum):
    """The outcome of a word's bit errors: none, a wrong sign bit, other wrong bits, or a sure loss by detection."""

    NONE, SIGN, OTHER, DETECTED = range(_KINDS)


class Decisions(NamedTuple):
    """The state of the weighted sums that decide between two classes, before a channel acts."""

    margins: Floats  # each sum's distance from 0, (sums, inferences)
    weights: Floats  # by how much a rise of each word lowers that, (sums, inferences, links)
    dissents: Flags  # which words are against the plain sum, (inferences, links)


class BitErrorProposal(Mixture):
    """A proposal whose components are the true distribution, then the aimed, the fixed and the learned ones."""

    rounds = 8

    def __init__(self, typical: Floats, chances: Floats, sums: int) -> None:
        """Set up the components for `sums` deciding sums.

        `typical`, (fades, links, kinds), holds each harm's probability at some representative fades, and `chances`,
        (fades, links), the probabilities of those fades.
        """
        size = typical.shape[1]
        detects = typical.shape[2] > Harm.DETECTED
        self._harmful = np.ones(typical.shape[2])
        self._harmful[Harm.NONE] = 0
        sign = np.isin(range(len(self._harmful)), Harm.SIGN)
        undetected = np.isin(range(len(self._harmful)), (Harm.SIGN, Harm.OTHER))

        # A profile marks the kinds of harm that are made more likely, for an agreeing word and for a dissenting one.
        # A wrong sign on a dissenting word can only help.
        fixed: list[list[np.ndarray]] = [[self._harmful, self._harmful], [sign, 0 * sign]]
        if detects:
            fixed.append([undetected, undetected])

        # Each fixed component has a profile, and factors by bin at which 1, 2, 4... harmed words are expected.
        bins = _bins(typical @ self._harmful)
        counts = np.unique([*2.0 ** np.arange(np.log2(size)), 0.5 * size, size - 0.3])
        profiles = []
        by_bin = []
        for at, (kinds, _) in enumerate(fixed):
            masses = typical @ kinds
            orders = [0]  # equal odds
            if np.ptp(bins) > 0:
                orders.append(2 if detects and at > 0 else 1)  # equal chances; an undetected error takes two wrong bits
            for order in orders:
                shape = np.exp(order * _BIN_WIDTH * np.arange(_BINS))
                for count in counts[counts > 1.5 * np.sum(chances * masses)]:
                    profiles.append(at)
                    by_bin.append(np.maximum(shape * _factor_for(count, masses * shape[bins], masses, chances), 1))

        self._by_kind = np.array([*fixed, *[fixed[0]] * _LEARNED], float)  # (profiles, sides, kinds); 0 is untouched
        self._profiles = np.array([*profiles, *range(len(fixed), len(fixed) + _LEARNED)])
        self._by_bin = np.array([*by_bin, *np.ones((_LEARNED, _BINS))])
        self._by_link = np.ones((len(self._profiles), size))
        raises_losses = (False, True) if detects else (False,)
        self._aims = list(product(range(sums), raises_losses))
        self._seen = np.zeros((size, _BINS, typical.shape[2]))  # the sum of the chances of the words in each bin
        self._rounds_done = 0
        super().__init__(1 + len(self._aims) + len(self._profiles))
        self.try_out([*range(1, 1 + len(self._aims))])

    def draw(
        self, rng: np.random.Generator, chances: Floats, moves: Floats, decisions: Decisions, is_pilot: bool
    ) -> tuple[Ints, Draw]:
        """Draw each word's kind of harm, (inferences, links), and the weights.

        `chances` are the true probabilities of the harms, and `moves` the changes that they would make to the word's
        value. Both are (inferences, links, kinds).
        """
        bins = _bins(chances @ self._harmful)
        components = self.choose(rng, len(chances))
        uniforms = rng.random(bins.shape)
        kinds = np.zeros(bins.shape, np.int64)
        orders = np.argsort(-np.abs(decisions.weights), axis=2)
        aims = [(decisions.margins[k], decisions.weights[k], orders[k], raises) for k, raises in self._aims]
        factors = self._profiles, self._by_kind, self._by_link.T.copy(), self._by_bin.T.copy()
        unaimed = np.where(components > len(aims), components - len(aims) - 1, -1)
        _choose(unaimed, chances, bins, decisions.dissents, factors, uniforms, kinds)
        for at, aim in enumerate(aims, 1):
            _aim(np.flatnonzero(components == at), chances, moves, *aim, uniforms, kinds)
        logs = [np.zeros(len(chances))]
        logs += [_aim(np.arange(len(chances)), chances, moves, *aim, uniforms[:0], kinds) for aim in aims]
        every = np.vstack([logs, _log_ratios(chances, bins, decisions.dissents, factors, kinds)])
        if not is_pilot:
            return kinds, self.weigh(every, is_pilot)
        _add_up(self._seen, chances, bins)
        return kinds, self.weigh(
            every, is_pilot, *(own.T.astype(np.uint8) for own in (kinds, decisions.dissents, bins))
        )

    def learn(self, draws: list[tuple[Draw, Floats]]) -> None:
        super().learn(draws)
        changed = []
        for target, failures in pilot_failures(draws):
            at = target - _LEARNED
            changed.append(at)
            self._by_kind[at], self._by_link[at], self._by_bin[at] = self._fit(failures)
        self._rounds_done += 1
        if self._rounds_done <= self.rounds // 2:  # later, the learned components keep only the share that they earn
            self.try_out(changed)

    def _fit(self, failures: Failures) -> tuple[Floats, Floats, Floats]:
        """Fit the factors by kind, link and bin to the harm in the failures, by iterative proportional fitting."""
        kinds, dissents, bins = failures.details
        size, _, count = self._seen.shape

        # Tabulate the harms in each cell: a combination of link, bin and side that occurred.
        keys = (np.arange(size)[:, None] * _BINS + bins) * 2 + dissents
        cells, places = np.unique(keys.ravel(), return_inverse=True)
        counts = np.bincount(places * count + kinds.ravel(), np.tile(failures.weights, size), len(cells) * count)
        counts = counts.reshape(-1, count)
        links, bins = np.divmod(cells // 2, _BINS)
        sides = cells % 2
        words = counts.sum(axis=1)
        harms = counts * self._harmful

        chances = self._seen[links, bins] / self._seen[links, bins].sum(axis=1, keepdims=True)
        harmless = chances @ (1 - self._harmful)
        chances = chances * self._harmful
        groups = sides[:, None] * count + np.arange(count), links[:, None], bins[:, None]
        factors = [np.ones(2 * count), np.ones(size), np.ones(_BINS)]
        trend = np.ones(_BINS)  # what a bin without evidence gets: a power of its chance, between 0 and -1

        def expected() -> Floats:
            odds = chances * trend[groups[2]]
            for factor, group in zip(factors, groups, strict=True):
                odds = odds * factor[group]
            return np.asarray(odds * (words / (harmless + odds.sum(axis=1)))[:, None])

        trend = _likeliest_trend(harms.sum(axis=1), words, chances.sum(axis=1), bins)
        for _ in range(_SWEEPS):
            for factor, group, prior in zip(factors, groups, _PRIORS, strict=True):
                flat = np.broadcast_to(group, harms.shape).ravel()
                found, wanted = (np.bincount(flat, own.ravel(), len(factor)) for own in (expected(), harms))
                factor[:] = (wanted + prior) / (found / factor + prior)
        return factors[0].reshape(2, count) * self._harmful, factors[1], factors[2] * trend


def _bins(chances: Floats) -> Ints:
    """The bin of each probability of harm. Bin 0 holds the highest."""
    return np.clip(-np.log(np.maximum(chances, 1e-300)) / _BIN_WIDTH, 0, _BINS - 1).astype(np.int64)


def _factor_for(count: float, shaped: Floats, masses: Floats, weights: Floats) -> float:
    """Find by bisection the factor on the odds at which `count` events are expected.

    `masses` are the words' true probabilities, `shaped` are those times the factors by bin, and `weights` say how often
    each word occurs.
    """
    odds = shaped / np.maximum(1 - masses, 1e-12)
    low, high = -30.0, 290.0  # of the factor's logarithm
    for _ in range(14):
        middle = (low + high) / 2
        events = np.sum(weights * (1 - 1 / (1 + odds * np.exp(middle))))
        if events < count:
            low = middle
        else:
            high = middle
    return float(min(np.exp(high), 1e130 / max(np.max(shaped / np.maximum(masses, 1e-300)), 1)))


def _likeliest_trend(events: Floats, words: Floats, chances: Floats, bins: Ints) -> Floats:
    """The maximum-likelihood factors by bin, among those that are a power of the bin's probability of harm."""
    trend = np.ones(_BINS)
    if not events.any():
        return trend
    best = -np.inf
    for power in np.linspace(0, 1, 6):
        shape = np.exp(power * _BIN_WIDTH * np.arange(_BINS))
        shape *= _factor_for(min(events.sum(), 0.99 * words.sum()), chances * shape[bins], chances, words)
        odds = np.maximum(chances * shape[bins] / np.maximum(1 - chances, 1e-12), 1e-300)
        likelihood = events @ np.log(odds) - words @ np.log1p(odds)
        if likelihood > best + 1e-6:
            best, trend = likelihood, shape
    return trend


@kernel
def _add_up(totals: Floats, chances: Floats, bins: Ints) -> None:
    """Add each word's probabilities to `totals`, (links, bins, kinds)."""
    for i in range(len(chances)):
        for link in range(chances.shape[1]):
            for kind in range(chances.shape[2]):
                totals[link, bins[i, link], kind] += chances[i, link, kind]


@inlined
def _pick(odds: Any, uniform: float) -> int:
    """Pick a kind in proportion to `odds`. The rare kinds are tried first, where a uniform draw is finest."""
    left, chosen = uniform * odds.sum(), 0
    for kind in range(1, len(odds)):
        if chosen == 0 and left < odds[kind]:
            chosen = kind
        left -= odds[kind]
    return chosen


@kernel
def _choose(
    components: Ints, chances: Floats, bins: Ints, dissents: Flags, factors: Any, uniforms: Floats, kinds: Ints
) -> None:
    """Fill `kinds` with draws from the components that are not aimed. Component -1 is the true distribution."""
    (profiles, by_kind, by_link, by_bin), odds = factors, np.empty(chances.shape[2])
    for i, own in enumerate(components):
        for link in range(chances.shape[1]):
            scale = by_link[link, own] * by_bin[bins[i, link], own] * (own >= 0)
            for kind in range(len(odds)):
                factor = scale * by_kind[profiles[own], int(dissents[i, link]), kind]
                odds[kind] = chances[i, link, kind] * (factor if factor > 0 else 1.0)
            kinds[i, link] = _pick(odds, uniforms[i, link])


@kernel
def _log_ratios(chances: Floats, bins: Ints, dissents: Flags, factors: Any, kinds: Ints) -> Floats:
    """The log density ratio of each component that is not aimed, (components, inferences)."""
    profiles, by_kind, by_link, by_bin = factors
    logs, ratios = np.zeros((len(profiles), len(chances))), np.empty(len(profiles))
    raised, kept, chosen = np.empty(len(by_kind)), np.empty(len(by_kind)), np.empty(len(by_kind))
    for i in range(len(chances)):
        ratios[:] = 1.0
        for link in range(chances.shape[1]):
            side, at = int(dissents[i, link]), bins[i, link]
            for p in range(len(by_kind)):
                raised[p], kept[p], chosen[p] = 0.0, 0.0, by_kind[p, side, kinds[i, link]]
                for kind in range(chances.shape[2]):
                    raised[p] += chances[i, link, kind] * by_kind[p, side, kind]
                    kept[p] += chances[i, link, kind] * (by_kind[p, side, kind] == 0)
            for c in range(len(profiles)):
                p, scale = profiles[c], by_link[link, c] * by_bin[at, c]
                ratios[c] *= (scale * chosen[p] if chosen[p] > 0 else 1.0) / (kept[p] + scale * raised[p])
                if not 1e-140 < ratios[c] < 1e140:
                    logs[c, i], ratios[c] = logs[c, i] + np.log(ratios[c]), 1.0
        for c in range(len(profiles)):
            logs[c, i] += np.log(ratios[c])
    return logs


@kernel
def _aim(
    columns: Ints,
    chances: Floats,
    moves: Floats,
    margins: Floats,
    weights: Floats,
    orders: Ints,
    raises_losses: bool,
    uniforms: Floats,
    kinds: Ints,
) -> Floats:
    """The log density ratio of one aimed component in the inferences `columns`.

    If `uniforms` is not empty, their `kinds` are drawn first. Words are taken in order of falling weight, and their
    errors are tilted so that they are expected to use up what is left of the margin.
    """
    size, count = chances.shape[1:]
    logs, (harms, own), odds = np.zeros(len(columns)), np.empty((2, size, count)), np.empty(count)
    for at, i in enumerate(columns):
        margin, aimed_at, aims, tilt = margins[i], -1.0, 0, 0.0
        for place in range(size):
            if aims < _MOST_AIMS and margin > 0 and not 0.7 * aimed_at < margin < 1.4 * aimed_at:
                for later in range(place, size):
                    link = orders[i, later]
                    for kind in range(count):
                        share = min(max(weights[i, link] * moves[i, link, kind] / margin, 0.0), 1.0)
                        harms[later, kind] = share * (raises_losses or kind != _DETECTED)
                        own[later, kind] = chances[i, link, kind]
                aimed_at, aims, tilt = margin, aims + 1, _tilt(harms[place:], own[place:])
            link = orders[i, place]
            if margin <= 0:
                tilt = 0.0
            for kind in range(count):
                odds[kind] = chances[i, link, kind] * (np.exp(tilt * harms[place, kind]) if tilt > 0 else 1.0)
            if len(uniforms):
                kinds[i, link] = _pick(odds, uniforms[i, link])
            if tilt > 0:
                logs[at] += tilt * harms[place, kinds[i, link]] - np.log(odds.sum())
            margin -= weights[i, link] * moves[i, link, kinds[i, link]]
    return logs


@kernel
def _tilt(harms: Floats, chances: Floats) -> float:
    """The exponential tilt at which these harms, as shares of the margin, nearly add up to it; 0 if they cannot."""
    largest = reach = 0.0
    for link in range(len(harms)):
        largest, reach = max(largest, harms[link].max()), reach + harms[link].max()
    if reach < 1 - 1e-9:
        return 0.0
    wanted, low, high, tilt = 1 - 0.4 * largest, 0.0, _STEEPEST / largest, 6 / largest
    for _ in range(12):  # Newton's steps on the logarithm of the mean, kept within a bracket
        mean = variance = 0.0
        for link in range(len(harms)):
            total, first, second = chances[link, 0], 0.0, 0.0
            for kind in range(1, harms.shape[1]):
                harm = harms[link, kind]
                odds = chances[link, kind] * (np.exp(tilt * harm) if harm > 0 else 1.0)
                total, first, second = total + odds, first + odds * harm, second + odds * harm * harm
            mean, variance = mean + first / total, variance + second / total - (first / total) ** 2
        low, high = (tilt, high) if mean < wanted else (low, tilt)
        if abs(mean - wanted) < 0.3 * np.sqrt(max(variance, 0.0)) * min(mean / wanted, 1.0) or high * largest < 0.1:
            break
        step = tilt + np.log(wanted / max(mean, 1e-300)) * mean / max(variance, 1e-300)
        tilt = step if low < step < high and step != tilt else (low + high) / 2
    return tilt
