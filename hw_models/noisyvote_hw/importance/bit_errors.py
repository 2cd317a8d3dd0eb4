"""The proposal for a digital link's errors, whose true probabilities differ from word to word with the fades.

The channel draws a candidate error pattern for each word and each kind of `Harm`, and this proposal chooses among the
kinds. *Aimed* components exponentially tilt that choice toward a combiner's decision boundary. The others multiply the
odds of a harm by three factors:

1. by kind, and by the word's *side*: whether its sign agrees with the sum of all words (0) or dissents (1);
2. by link;
3. by *bin*: the word's true probability of harm at its fade, on a logarithmic scale.

| Component | What it does | Whose failures it covers |
|---|---|---|
| Aimed | Tilts each error by what it takes from a weighted sum's margin | A linear combiner's, `lmmse`'s and a vote's |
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

# As shares of the sign bit's value. The first divides the words that keep their sign, and the others those that do not.
HARM_EDGES = np.array([0.2, 0.85, 1.1, 1.25, 1.4, 1.55])
KINDS = len(HARM_EDGES) + 4  # of `Harm`
_LEARNED = TARGETS + 1  # the number of learned components
_BINS = 200
_BIN_WIDTH = 0.7  # in the natural logarithm of a word's true probability of harm
_SWEEPS = 25  # of iterative proportional fitting
_PRIORS = 0.5, 5.0, 5.0  # pseudo-counts that shrink the factors by kind, by link and by bin toward 1
_DETECTED = KINDS - 1  # `Harm.DETECTED`, for the kernels
_AIMED = -2  # in place of a component that `_choose` leaves to `_aim`
_MOST_AIMS = 4  # how often in one inference the tilt is solved for: at first, and when the margin changes much
_NEGLIGIBLE_LOG = -8.0  # tilted log odds below which a harm is left out of the search; twice this, and it is not raised
_STEEPEST = 300.0  # the largest logarithm of a tilt


class Harm(IntEnum):
    """The kinds of outcome of a word's bit errors: none, a wrong word, or a loss by detection.

    The kinds between `NONE` and `DETECTED` are wrong words, classed at `HARM_EDGES` by how far they have moved against
    the decision. Those from `SIGN` on have changed their sign in doing so.
    """

    NONE = 0
    SIGN = 3
    DETECTED = KINDS - 1


class Decisions(NamedTuple):
    """The state of the weighted sums that decide between two classes, before a channel acts."""

    margins: Floats  # each sum's distance from 0, (sums, inferences)
    weights: Floats  # by how much a rise of each word lowers that, (sums, inferences, links)
    dissents: Flags  # which words are against the plain sum, (inferences, links)
    voted: Floats | None = None  # if the last sum is a vote, which adds up signs: the words, (inferences, links)


class BitErrorProposal(Mixture):
    """A proposal whose components are the true distribution, then the aimed, the fixed and the learned ones."""

    rounds = 8

    def __init__(self, typical: Floats, chances: Floats, sums: int, detects: bool) -> None:
        """Set up the components for `sums` deciding sums. `detects` says whether a single wrong bit loses a word.

        `typical`, (fades, links, kinds), holds each harm's probability at some representative fades, and `chances`,
        (fades, links), the probabilities of those fades.
        """
        size = typical.shape[1]
        self._harmful = np.ones(typical.shape[2])
        self._harmful[Harm.NONE] = 0
        sign = np.isin(range(KINDS), range(Harm.SIGN, Harm.DETECTED))
        undetected = ~np.isin(range(KINDS), (Harm.NONE, Harm.DETECTED))

        # A profile marks the kinds of harm that are made more likely, for an agreeing word and for a dissenting one.
        fixed: list[list[np.ndarray]] = [[self._harmful, self._harmful], [sign, sign]]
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
        raises_losses = (False, True) if detects else (True,)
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
        by_sum = [moves] * len(orders)
        if decisions.voted is not None:
            words = decisions.voted[..., None]
            by_sum[-1] = np.sign(words + moves) - np.sign(words)
        aims = [(by_sum[k], decisions.margins[k], decisions.weights[k], orders[k], raises) for k, raises in self._aims]
        factors = self._by_kind[self._profiles].transpose(1, 2, 0).copy(), self._by_link.T.copy(), self._by_bin.T.copy()
        unaimed = np.select([components > len(aims), components == 0], [components - len(aims) - 1, -1], _AIMED)
        _choose(unaimed, chances, bins, decisions.dissents, factors, uniforms, kinds)
        for at, aim in enumerate(aims, 1):
            _aim(np.flatnonzero(components == at), chances, *aim, uniforms, kinds)
        logs = [np.zeros(len(chances))]
        logs += [_aim(np.arange(len(chances)), chances, *aim, uniforms[:0], kinds) for aim in aims]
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
        self.try_out([*range(1, 1 + len(self._aims))])  # a learned component flatters itself on its own few failures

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
    (by_kind, by_link, by_bin), odds = factors, np.empty(chances.shape[2])
    for i, own in enumerate(components):
        if own == _AIMED:
            continue
        for link in range(chances.shape[1]):
            scale = by_link[link, own] * by_bin[bins[i, link], own] * (own >= 0)
            for kind in range(len(odds)):
                factor = scale * by_kind[int(dissents[i, link]), kind, own]
                odds[kind] = chances[i, link, kind] * (factor if factor > 0 else 1.0)
            kinds[i, link] = _pick(odds, uniforms[i, link])


@kernel
def _log_ratios(chances: Floats, bins: Ints, dissents: Flags, factors: Any, kinds: Ints) -> Floats:
    """The log density ratio of each component that is not aimed, (components, inferences)."""
    by_kind, by_link, by_bin = factors
    count = by_link.shape[1]
    logs, ratios, raised, kept = np.zeros((count, len(chances))), np.empty(count), np.empty(count), np.empty(count)
    for i in range(len(chances)):
        ratios[:] = 1.0
        for link in range(chances.shape[1]):
            side, at, chosen = int(dissents[i, link]), bins[i, link], kinds[i, link]
            for c in range(count):
                raised[c], kept[c] = 0.0, chances[i, link, 0]
            for kind in range(1, chances.shape[2]):
                chance = chances[i, link, kind]
                for c in range(count if chance > 0 else 0):
                    raised[c] += chance * by_kind[side, kind, c]
                    kept[c] += chance if by_kind[side, kind, c] == 0 else 0.0
            extremes = 0
            for c in range(count):
                scale, factor = by_link[link, c] * by_bin[at, c], by_kind[side, chosen, c]
                ratios[c] *= (scale * factor if factor > 0 else 1.0) / (kept[c] + scale * raised[c])
                extremes += (ratios[c] < 1e-140) | (ratios[c] > 1e140)
            for c in range(count if extremes else 0):
                logs[c, i], ratios[c] = logs[c, i] + np.log(ratios[c]), 1.0
        for c in range(count):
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
    logs, odds, tilted = np.zeros(len(columns)), np.empty(count), np.empty(count)
    # The harms that can be raised, word by word: what each takes from the margin, its log probability, and its kind.
    listed, their_kinds = np.empty((2, size * count)), np.empty(size * count, np.int64)
    firsts = np.zeros(size + 1, np.int64)
    for at, i in enumerate(columns):
        entries = 0
        for place in range(size):
            link = orders[i, place]
            for kind in range(1, count if raises_losses else _DETECTED):
                harm = weights[i, link] * moves[i, link, kind]
                if harm > 0 and chances[i, link, kind] > 0:
                    listed[0, entries], listed[1, entries] = harm, np.log(chances[i, link, kind])
                    their_kinds[entries], entries = kind, entries + 1
            firsts[place + 1] = entries
        margin, aimed_at, aims, tilt = margins[i], -1.0, 0, 0.0
        for place in range(size):
            if aims < _MOST_AIMS and margin > 0 and not 0.7 * aimed_at < margin < 1.4 * aimed_at:
                guess = tilt * margin / aimed_at if aims else 0.0
                aimed_at, aims, tilt = margin, aims + 1, _tilt(listed, firsts, place, margin, guess)
            link, total = orders[i, place], 1.0
            if margin <= 0:
                tilt = 0.0
            for kind in range(count):
                odds[kind], tilted[kind] = chances[i, link, kind], 0.0
            for entry in range(firsts[place], firsts[place + 1] if tilt > 0 else 0):
                kind, exponent = their_kinds[entry], tilt * min(listed[0, entry] / aimed_at, 1.0)
                if listed[1, entry] + exponent > 2 * _NEGLIGIBLE_LOG:
                    added = odds[kind] * (np.exp(exponent) - 1)
                    odds[kind], tilted[kind], total = odds[kind] + added, exponent, total + added
            if len(uniforms):
                kinds[i, link] = _pick(odds, uniforms[i, link])
            if total > 1:
                logs[at] += tilted[kinds[i, link]] - np.log(total)
            margin -= weights[i, link] * moves[i, link, kinds[i, link]]
    return logs


@kernel
def _tilt(listed: Floats, firsts: Ints, place: int, margin: float, guess: float) -> float:
    """The exponential tilt at which the harms of the words from `place` on nearly use up the margin; 0 if they cannot.

    Harms count as shares of the margin. Each column of `listed` holds a harm and the logarithm of its probability, and
    a word's columns begin at its entry in `firsts`. The search starts from a `guess` that is above 0.
    """
    largest = reach = 0.0
    per_margin = 1 / margin
    for word in range(place, len(firsts) - 1):
        most = 0.0
        for entry in range(firsts[word], firsts[word + 1]):
            most = max(most, min(listed[0, entry] * per_margin, 1.0))
        largest, reach = max(largest, most), reach + most
    if reach < 1 - 1e-9:
        return 0.0
    wanted, low, high = 1 - 0.4 * largest, 0.0, _STEEPEST / largest
    tilt = guess if 0 < guess < high else 6 / largest
    for _ in range(12):  # Newton's steps on the logarithm of the mean, kept within a bracket
        mean = variance = 0.0
        for word in range(place, len(firsts) - 1):
            total, first, second = 1.0, 0.0, 0.0  # the chance of no harm is taken as 1, which it nearly is
            for entry in range(firsts[word], firsts[word + 1]):
                harm = min(listed[0, entry] * per_margin, 1.0)
                log_odds = listed[1, entry] + tilt * harm
                if log_odds > _NEGLIGIBLE_LOG:
                    odds = np.exp(log_odds)
                    total, first, second = total + odds, first + odds * harm, second + odds * harm * harm
            if first > 0:
                first, second = first / total, second / total
                mean, variance = mean + first, variance + second - first * first
        low, high = (tilt, high) if mean < wanted else (low, tilt)
        if abs(mean - wanted) < 0.3 * np.sqrt(max(variance, 0.0)) * min(mean / wanted, 1.0) or high * largest < 0.1:
            break
        step = tilt + np.log(wanted / mean) * mean / max(variance, 1e-300) if mean > 0 else 2.5 * tilt
        tilt = step if low < step < high and step != tilt else (low + high) / 2
    return tilt
