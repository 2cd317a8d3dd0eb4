"""The proposal for fading. It draws each link's power a², as no result depends on the phase.

Most components give each link a mixture of the same basis densities, called *shapes*: the true density exponentially
tilted by exp(-λa²), gamma densities (*bumps*) about several levels, and log-uniform densities over deep fades.

| Component | What it does | The failures that it covers |
|---|---|---|
| Deep | Puts one link, half of them or nearly all into a deep fade | Those caused by a few links |
| Tilted | Weakens all links alike | Those of a receiver with much diversity |
| Aimed | Tilts each link toward a decision: see `aimed_fades.py` | Those of two classes over digital links |
| Learned | Fits each link's mixture to the pilot's failures | Any, such as errors on links that seem just sound |

A *dissenting* word, whose sign differs from the decision's, does the most harm on a strong link. So its fade is not
tilted, and has fitted mixtures of its own. Otherwise the rows on which several nodes disagree, which dominate the error
rate, would seldom fail.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.importance.aimed_fades import FadeAim
from noisyvote_hw.importance.mixture import TARGETS, Draw, Mixture, pilot_failures

_TILTS = np.array([0, 0.2, 0.6, 1.5, 4, 12, 40, 150, 800, 6e3, 1e5])  # λ times the scattered power
_BUMPS = 0.5 ** np.arange(11)  # the means of the gamma densities
_BUMP_ORDER = 5  # their shape parameter
_DEPTHS = np.log([(1e-3, 1), (1e-7, 1e-2), (1e-16, 1e-6)])  # the ranges of a² within which a deep fade is log-uniform
_FIRST_BUMP = len(_TILTS)  # the shapes are numbered: tilts, then bumps, then deep fades
_FIRST_DEPTH = _FIRST_BUMP + len(_BUMPS)
_SHAPES = _FIRST_DEPTH + len(_DEPTHS)
# For each component, the share of its deep fades in each range. Links that fail together need not fade alike.
_DEEP = 0.7 * np.eye(_SHAPES)[_FIRST_DEPTH:] + 0.3 / len(_DEPTHS) * (np.arange(_SHAPES) >= _FIRST_DEPTH)
_COMMON_TILTS = [2, 3, 4, 5, 6]  # the shapes that the tilted components use
_LEARNED = TARGETS + 1  # the number of learned components, which come last
_AT_ONCE = 2048  # inferences whose density ratios fit into the cache
_SWEEPS = 40  # iterations of expectation-maximisation
_POOLED = 150  # the effective samples at which a link's own fit counts as much as the fit pooled over all links
_PRIOR = 3  # pseudo-samples of the true density in the pooled fit for dissenting words, which may have no data


class FadeProposal(Mixture):
    """A proposal for Rician fades with these K factors, one for each link."""

    def __init__(self, k_factors: Floats, aims: Sequence[FadeAim] = ()) -> None:
        """The components are the true distribution, then the `aims`, and then the other mixtures of shapes."""
        self._aims = aims
        self._k_factors = k_factors
        links = len(k_factors)
        pure = np.eye(_SHAPES)  # the mixtures of a single shape; the first is the true density
        chances = np.unique([min(1 / links, 0.5), 0.5, 1 - 0.3 / links])
        deep = [(1 - chance) * pure[0] + chance * depths for depths in _DEEP for chance in chances]
        mixtures = np.array([pure[0], *deep, *pure[_COMMON_TILTS + [0] * _LEARNED]])
        against = np.array([pure[0], *deep, *pure[[0] * (len(_COMMON_TILTS) + _LEARNED)]])
        self._mixtures = np.tile([mixtures, against], (links, 1, 1, 1))  # (links, dissents?, components, shapes)
        super().__init__(len(mixtures) + len(aims))
        self.try_out([*range(1, 1 + len(aims))])

    def draw(self, rng: np.random.Generator, dissents: Flags, is_pilot: bool, words: Floats | None = None) -> Draw:
        """Draw a fade for each word. `dissents`, (links, inferences), marks the dissenting words.

        Aims need the live nodes' `words`. The draw's details are the amplitudes, (links, inferences), and `dissents`.
        """
        chosen = self.choose(rng, dissents.shape[1])
        powers = np.empty(dissents.shape)
        settings = [aim.settings(words) for aim in self._aims if words is not None]
        for component, (aim, (levels, steps)) in enumerate(zip(self._aims, settings, strict=True), 1):
            columns = np.flatnonzero(chosen == component)
            powers[:, columns] = aim.draw(rng, levels.take(columns, axis=1), steps[columns])
        columns = np.flatnonzero((chosen == 0) | (chosen > len(self._aims)))
        mixtures = np.maximum(chosen[columns] - len(self._aims), 0)
        powers[:, columns] = self._from_mixtures(rng, mixtures, dissents[:, columns])

        logs = self._log_ratios(powers, dissents)
        if self._aims:
            true = sum(map(log_density, powers, self._k_factors))
            aimed = [aim.log_density(powers, *own) - true for aim, own in zip(self._aims, settings, strict=True)]
            logs = np.vstack([logs[:1], aimed, logs[1:]])
        return self.weigh(logs, is_pilot, np.sqrt(powers).astype(np.float32), dissents)

    def _from_mixtures(self, rng: np.random.Generator, components: Ints, dissents: Flags) -> Floats:
        """Draw the powers, (links, inferences), from these mixtures of shapes."""
        count = self._mixtures.shape[2]
        powers = np.empty(dissents.shape)
        steps = np.arange(2 * count).reshape(2, count, 1)
        for link, (mixtures, k_factor) in enumerate(zip(self._mixtures, self._k_factors, strict=True)):
            # Mixture m's cumulative shares are laid from m to m + 1, so that one search picks every word's shape.
            edges = (mixtures.cumsum(axis=2)[..., :-1].clip(0, 1) + steps).ravel()
            chosen = components + count * dissents[link]
            shapes = np.searchsorted(edges, chosen + rng.random(len(chosen)), "right") - chosen * (_SHAPES - 1)
            powers[link] = _powers(rng, shapes.clip(0, _SHAPES - 1), k_factor)
        return powers

    def _log_ratios(self, powers: Floats, dissents: Flags) -> Floats:
        """The logarithm of each mixture of shapes' density over the true one, (mixtures, inferences)."""
        logs = np.zeros((self._mixtures.shape[2], powers.shape[1]))
        for start in range(0, powers.shape[1], _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            for link, (mixtures, k_factor) in enumerate(zip(self._mixtures, self._k_factors, strict=True)):
                ratios = _ratios(powers[link, some], k_factor)
                against = np.flatnonzero(dissents[link, some])
                densities = mixtures[0] @ ratios
                densities[:, against] = mixtures[1] @ ratios[:, against]
                densities += 1e-300
                logs[:, some] += np.log(densities, out=densities)
        return logs

    def learn(self, draws: list[tuple[Draw, Floats]]) -> None:
        super().learn(draws)
        changed = []
        for target, failures in pilot_failures(draws):
            component = target - _LEARNED
            changed.append(component)
            amplitudes, dissents = failures.details
            ratios = np.array([*map(_ratios, np.square(amplitudes, dtype=float), self._k_factors)])
            self._mixtures[:, 0, component] = _fit(ratios, failures.weights * ~dissents, 0)
            if dissents.any():
                self._mixtures[:, 1, component] = _fit(ratios, failures.weights * dissents, _PRIOR)
        self.try_out(changed)
        self.try_out([*range(1, 1 + len(self._aims))])  # a learned component flatters itself on its own few failures


def _fit(ratios: Floats, weights: Floats, prior: float) -> Floats:
    """Fit each link's mixture of shapes by expectation-maximisation, and shrink it toward that of all links.

    `ratios` are the shapes' density ratios, (links, shapes, inferences), and `weights` are (links, inferences). A share
    of 1% for the true density keeps every importance weight bounded.
    """
    samples = weights.sum(axis=1, keepdims=True) + 1e-9
    truth = np.eye(_SHAPES)[0]
    shares = np.full(ratios.shape[:2], 1 / _SHAPES)
    for _ in range(_SWEEPS):
        counts = shares * (ratios @ (weights / (shares[:, None] @ ratios)[:, 0])[..., None])[..., 0]
        shares = (counts + 1e-9 * truth) / samples
    common = (np.sum(samples * shares, axis=0) + prior * truth) / (samples.sum() + prior)
    return np.asarray(0.99 * (samples * shares + _POOLED * common) / (samples + _POOLED) + 0.01 * truth)


def _powers(rng: np.random.Generator, shapes: Ints, k_factor: float) -> Floats:
    """Draw a power from each of these shapes. A tilted complex gain is Gaussian, with a smaller mean and variance."""
    shrinks = 1 / (1 + _TILTS[np.minimum(shapes, _FIRST_BUMP - 1)])
    real, imaginary = rng.standard_normal((2, len(shapes))) * np.sqrt(shrinks / 2)
    powers = (np.square(real + k_factor**0.5 * shrinks) + np.square(imaginary)) / (k_factor + 1)
    bumps = np.flatnonzero((shapes >= _FIRST_BUMP) & (shapes < _FIRST_DEPTH))
    deep = shapes >= _FIRST_DEPTH
    powers[bumps] = rng.standard_gamma(_BUMP_ORDER, len(bumps)) * _BUMPS[shapes[bumps] - _FIRST_BUMP] / _BUMP_ORDER
    powers[deep] = np.exp(rng.uniform(*_DEPTHS[shapes[deep] - _FIRST_DEPTH].T))
    return np.asarray(np.maximum(powers, 1e-30))


def log_density(powers: Floats, k_factor: float) -> Floats:
    """The logarithm of the true density of a Rician fade's power."""
    scaled = (k_factor + 1) * powers
    if not k_factor:
        return -scaled
    peak = np.log1p(k_factor) - np.square(np.sqrt(scaled) - k_factor**0.5)
    return np.asarray(peak + np.log(scipy.special.i0e(2 * np.sqrt(k_factor * scaled))))


def _ratios(powers: Floats, k_factor: float) -> Floats:
    """Each shape's density over the true one at one link's powers, (shapes, inferences)."""
    # The logarithm of each ratio is a weighted sum of 1, the power, its logarithm and that of the true density.
    rates = _BUMP_ORDER / _BUMPS
    factors = np.zeros((_SHAPES, 4))
    tilted, bumps, deep = np.split(factors, [_FIRST_BUMP, _FIRST_DEPTH])
    tilted[:, 0] = np.log1p(_TILTS) + _TILTS * k_factor / (1 + _TILTS)
    tilted[:, 1] = -_TILTS * (k_factor + 1)
    bumps[:, 0] = _BUMP_ORDER * np.log(rates) - math.lgamma(_BUMP_ORDER)
    bumps[:, 1] = -rates
    bumps[:, 2:] = _BUMP_ORDER - 1, -1
    deep[:, 0] = -np.log(_DEPTHS[:, 1] - _DEPTHS[:, 0])
    deep[:, 2:] = -1

    log_powers = np.log(powers)
    logs = factors @ np.array([np.ones(len(powers)), powers, log_powers, log_density(powers, k_factor)])
    logs[_FIRST_DEPTH:][(log_powers < _DEPTHS[:, :1]) | (log_powers > _DEPTHS[:, 1:])] = -np.inf
    return np.asarray(np.exp(logs.clip(-300, 600, out=logs), out=logs))
