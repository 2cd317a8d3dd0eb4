"""Rayleigh and Rician block fading."""

from functools import lru_cache
from typing import Annotated

import numpy as np
import scipy
from pydantic import Field

from noisyvote_hw.base import MAX_NODES, Decibels, Flags, Floats, Ints, PerNode, Singles, kernel, wide_vectors
from noisyvote_hw.channels.base import Channel, add_noise
from noisyvote_hw.channels.fade_aims import aims_of_fades
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.errors import InputError
from noisyvote_hw.importance.fades import FadeProposal
from noisyvote_hw.importance.mixture import Draw
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.random import draws
from noisyvote_hw.signal import EffectSite, Exposure, HardwareSummary, Reach, Stage, Tile, Window, WordDistribution
from noisyvote_hw.signal.fades import STEADY, FadeStates, rician

_DEEPEST_FITTED = 0.01  # equalised Rayleigh noise has no finite variance, so fitting counts no fade as below -20 dB


class Fading(Channel):
    """A word is multiplied by an amplitude a with E[a²] = 1, which holds for a block and is independent per link.

    It acts before the other channels, wherever it is listed.
    """

    injects = "words faded"
    rank = 0
    takes_all_words = True
    kind: str = "fading"
    k_factor: PerNode[Annotated[float, Field(ge=0, le=1e6)]] = Field(
        0, description="Direct over scattered power, not in dB: one number, or one per node. 0 is Rayleigh."
    )
    block: int = Field(1, ge=1, le=10**12, description="Words per fade. 1 is the textbook's fast fading.")
    equalise: bool = Field(
        True, description="Whether the receiver knows a and divides by it, which magnifies the other channels' noise."
    )
    outage_db: PerNode[Decibels] | None = Field(
        None, description="A word is lost when a² is below this level: one number, or one per node. Default: never."
    )
    estimation_error: PerNode[Annotated[float, Field(ge=0, le=0.99)]] = Field(
        0,
        description="The mean squared error of the receiver's estimate of the complex fade, over the scattered power: "
        "one number, or one per node. A pilot of SNR γ gives 1 / (1 + γ). The receiver then equalises, weighs and "
        "drops words by its estimate, whose error holds for the whole block.",
    )

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        if self.equalise and self.outage_db is None and not setting.has_link_noise:
            raise InputError("an equalised fade does nothing without noise; add awgn or digital, or give outage_db")
        if np.any(self.estimation_error) and (self.is_timed or not self.equalise):
            cause = "is for a fade that is equalised, and that has no onset or end"
            raise InputError(f"{cause}; remove it, or those keys", "estimation_error")

    def persistence(self, setting: HardwareSummary) -> float:
        return self.block if self.block > 1 else 0

    def _error_powers(self, site: EffectSite) -> Floats:
        """The mean squared error of the receiver's estimate of each link's fade, whose mean power is 1."""
        return site.each(self.estimation_error) / (site.each(self.k_factor) + 1)

    def _levels(self, site: EffectSite) -> tuple[Floats, Floats]:
        """Each link's K factor and outage level, for the fade as the receiver estimates it.

        The estimate is Rician too. The outage level is a share of the estimate's mean power.
        """
        outage_powers = 10 ** (site.each(-np.inf if self.outage_db is None else self.outage_db) / 10)
        k_factors = site.each(self.k_factor) / (1 - site.each(self.estimation_error))
        return k_factors, outage_powers / (1 - self._error_powers(site))

    def _states(self, site: EffectSite) -> list[FadeStates]:
        """The distribution of each link's estimated fade."""
        each = zip(map(rician, *self._levels(site)), np.sqrt(1 - self._error_powers(site)), strict=True)
        return [FadeStates(own.amplitudes * size, own.chances) for own, size in each]

    def powers(self, site: EffectSite) -> Floats:
        """The direct and the scattered power of each link's estimated fade, and that of its error, (3, links)."""
        k_factors, missed = self._levels(site)[0], self._error_powers(site)
        scattered = (1 - missed) / (k_factors + 1)
        return np.array([k_factors * scattered, scattered, missed])

    def _self_noise(self, site: EffectSite) -> Floats:
        """The noise variance that estimation error adds to an analog word of 1 at a fade of 1.

        It is 0 on digital links and on a shared medium, whose channels account for that error.
        """
        if any(isinstance(effect, Channel) and effect.reads_fade_errors for effect, _ in site.downstream):
            return np.zeros(len(site.nodes))
        return np.asarray(self._error_powers(site) / 2 * ~_are_digital(site))

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """A deep fade magnifies the noise without limit. It loses words only in an outage."""
        return Exposure(1, 1, Reach(None, is_limit=False, loses=self.outage_db is not None))

    def loss(self, site: EffectSite) -> Floats:
        return _probability_below(*self._levels(site))

    def model(self, links: LinkModel, site: EffectSite, words: Floats) -> None:
        states = links.fades if self.equalise else links.raw_fades
        for node, own, *levels in zip(site.nodes, self._states(site), *self._levels(site), strict=True):
            states[node] = states[node].times(own)
            links.magnified[node] *= _mean_inverse_power(*levels) if self.equalise else 1
        links.magnified[site.nodes] /= 1 - self._error_powers(site)
        links.self_noise[site.nodes] += self._self_noise(site) * (
            links.variances[site.nodes] + np.square(links.means[site.nodes] - site.origins)
        )

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        if not self.equalise or self._self_noise(site).any():
            distribution.mark_values_intractable("faded words are not Gaussian")
        distribution.infinite_variance[site.nodes] |= self.equalise and self.outage_db is None
        distribution.lose_each(site.nodes, self.loss(site))

    def stage(self, site: EffectSite) -> Stage:
        real_keys, imaginary_keys = (site.stream.child(part).keys(site.nodes) for part in ("real", "imaginary"))
        k_factors, outage_powers = self._levels(site)
        known = 1 - self._error_powers(site)  # the mean power of the estimate
        self_noise = self._self_noise(site)
        direct = (known * k_factors / (k_factors + 1)) ** 0.5
        scatter = (known / (2 * k_factors + 2)) ** 0.5
        error_keys = [site.stream.child("estimation error", part).keys(site.nodes) for part in range(2)]
        error_sizes = np.sqrt(self._error_powers(site) / 2)[:, None]
        takes_error = self_noise[:, None] > 0  # on the other links, the channel that follows reads the error

        def fade(tile: Tile, _: Window) -> int:
            span = tile.start // self.block, (tile.stop - 1) // self.block + 1
            real = draws.normals(real_keys, *span)
            imaginary = draws.normals(imaginary_keys, *span)
            factors, outages = _fades(real, imaginary, direct, scatter, outage_powers * known, self.equalise)
            lost = None if self.outage_db is None else self._per_word(outages, tile)
            count = self._apply(tile, site, self._per_word(factors, tile), lost)
            if error_sizes.any():
                along, across = (self._per_word(draws.normals(keys, *span), tile) * error_sizes for keys in error_keys)
                if tile.fade_errors is None:
                    tile.fade_errors = np.zeros(tile.deviation.shape, np.complex64)
                tile.fade_errors[site.nodes] += along + 1j * across
                if self_noise.any():
                    add_noise(tile, site, (_sent(tile, site) * along * takes_error).astype(np.float32), site.gains)
            return count

        return fade

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        """Draw a new fade for each word, whatever the `block`. That is exact for a combiner without memory."""
        k_factors, outage_powers = self._levels(site)
        known = 1 - self._error_powers(site)
        self_noise = self._self_noise(site)
        is_digital = _are_digital(site)[:, None]

        def received(amplitudes: Singles) -> tuple[Singles, Flags]:
            parts = amplitudes.copy(), np.zeros_like(amplitudes)  # at a phase of 0
            return _fades(*parts, 0 * known, known**0.5, outage_powers * known, self.equalise)

        def fade(tile: Tile, _: Window) -> int:
            def make() -> FadeProposal:
                return FadeProposal(k_factors, aims_of_fades(self, site, sampler, tile, k_factors, received))

            def draw(rng: np.random.Generator) -> tuple[tuple[Singles, Flags], Draw]:
                dissents = sampler.dissents(tile, site.nodes) & is_digital
                words = tile.words(sampler.live) if is_digital.any() else None
                found = sampler.proposal(self.path, make).draw(rng, dissents, sampler.is_pilot, words)
                return received(found.details[0]), found

            factors, outages = sampler.drawn(self.path, tile, draw)
            if self_noise.any():
                sampler.declare_noise(self.path, tile, site.nodes, self_noise[:, None] * np.square(_sent(tile, site)))
            return self._apply(tile, site, factors.copy(), outages)

        return fade

    def _apply(self, tile: Tile, site: EffectSite, factors: Singles, lost: Flags | None) -> int:
        """Multiply the words by the fades or, if they are equalised, the later noise by their inverses."""
        if not self.equalise:
            _multiply(tile.deviation, site.nodes, factors, tile.centred, tile.nominal.centre, tile.first_row)
            tile.raw_fades = _times(tile.raw_fades, factors, site.nodes, len(tile.deviation))
        else:
            tile.noise_scale = _times(tile.noise_scale, factors, site.nodes, len(tile.deviation))
        if lost is not None:
            tile.lose(site.nodes, lost)
        return factors.size

    def _per_word(self, per_block: np.ndarray, tile: Tile) -> np.ndarray:
        """Expand one value for each fading block to one for each word of the tile, (links, inferences)."""
        if self.block == 1:
            return per_block
        edges = (tile.start // self.block + np.arange(per_block.shape[1] + 1)) * self.block
        return _spread(per_block, np.clip(edges - tile.start, 0, tile.width))


def fades_before(site: EffectSite) -> list[tuple[Fading, EffectSite]]:
    """The fading channels that act on any of another channel's links."""
    return [(effect, other) for effect, other in site.upstream if isinstance(effect, Fading) and site.meets(other)]


def fade_states(site: EffectSite) -> list[FadeStates]:
    """The distribution of the fade that each of another channel's links meets."""
    states = dict.fromkeys(site.nodes.tolist(), STEADY)
    for fading, other in fades_before(site):
        for node, own in zip(other.nodes.tolist(), fading._states(other), strict=True):
            if node in states:
                states[node] = states[node].times(own)
    return list(states.values())


def missed_powers(site: EffectSite) -> Floats:
    """The mean squared error of the receiver's estimate of the fade, on each of another channel's links."""
    missed = np.zeros(len(site.nodes))
    for fading, other in fades_before(site):
        missed[np.isin(site.nodes, other.nodes)] += fading._error_powers(other)[np.isin(other.nodes, site.nodes)]
    return missed


def _are_digital(site: EffectSite) -> Flags:
    """Which of a fading channel's links are digital."""
    digital = [other.nodes for effect, other in site.downstream if getattr(effect, "feels_fades", False)]
    return np.isin(site.nodes, np.concatenate([[], *digital]))


def _sent(tile: Tile, site: EffectSite) -> Floats:
    """The words less their origins. A lost one counts as its nominal word, which a paired run may still deliver."""
    nominal = tile.centred[site.nodes, tile.first_row : tile.first_row + tile.width]
    offsets = tile.nominal.centre - np.reshape(site.origins, (-1, 1))
    return np.asarray(nominal + np.nan_to_num(tile.deviation[site.nodes]) + offsets)


def _probability_below(k_factor: Floats | float, power: Floats | float) -> Floats:
    """P(a² < power), given that 2(K + 1)a² is a non-central chi-square with two degrees of freedom."""
    return np.asarray(scipy.special.chndtr((2 * k_factor + 2) * power, 2, 2 * k_factor))


@lru_cache(maxsize=MAX_NODES)
def _mean_inverse_power(k_factor: float, outage_power: float) -> float:
    """E[1 / a²] over the words that are not in outage, by the midpoint rule on the quantiles of a²."""
    lost = _probability_below(k_factor, outage_power)
    shares = np.minimum(lost + (1 - lost) * (np.arange(4096) + 0.5) / 4096, 1 - 1e-12)
    powers = scipy.special.chndtrix(shares, 2, 2 * k_factor) / (2 * k_factor + 2)
    return float(np.mean(1 / np.maximum(powers, _DEEPEST_FITTED)))


def _times(earlier: Singles | None, factors: Singles, nodes: Ints, size: int) -> Singles:
    """A table of all nodes' factors, (size, inferences), with those of these nodes multiplied in."""
    if earlier is None and len(nodes) == size:
        return factors
    table = np.ones((size, factors.shape[1]), np.float32) if earlier is None else earlier
    table[nodes] *= factors
    return table


@kernel
def _fades(
    real: Singles, imaginary: Singles, direct: Floats, scatter: Floats, outage_power: Floats, inverted: bool
) -> tuple[Singles, Flags]:
    """Turn pairs of standard normals into Rician amplitudes, or their inverses, and flags for the outages.

    The amplitudes overwrite `real`.
    """
    wide_vectors()
    outages = np.empty(real.shape, np.bool_)
    for k in range(len(real)):
        mean, spread, level = np.float32(direct[k]), np.float32(scatter[k]), np.float32(outage_power[k])
        row, other, lost = real[k], imaginary[k], outages[k]
        for i in range(len(row)):
            x, y = mean + spread * row[i], spread * other[i]
            power = x * x + y * y
            amplitude = np.sqrt(max(power, np.float32(1e-20)))
            row[i], lost[i] = np.float32(1) / amplitude if inverted else amplitude, power < level
    return real, outages


@kernel
def _spread(per_block: np.ndarray, edges: Ints) -> np.ndarray:
    """Repeat each block's value over its columns, which run from `edges[block]` to `edges[block + 1]`."""
    per_word = np.empty((len(per_block), edges[-1]), per_block.dtype)
    for k in range(len(per_block)):
        row = per_word[k]
        for block in range(len(edges) - 1):
            value = per_block[k, block]
            for i in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
                row[i] = value
    return per_word


@kernel
def _multiply(deviation: Singles, nodes: Ints, factors: Singles, centred: Singles, centre: float, first: int) -> None:
    """Multiply these nodes' words by `factors`, and store the result as deviations from the nominal words."""
    wide_vectors()
    for k, node in enumerate(nodes):
        row, factor, nominal = deviation[node], factors[k], centred[node, first:]
        for i in range(len(row)):
            row[i] += (factor[i] - np.float32(1)) * (nominal[i] + np.float32(centre) + row[i])
