"""Bernoulli-Gaussian impulses."""

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Floats, NonNegative, PerNode, Probability
from noisyvote_hw.channels.base import Channel, add_noise
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.random import draws
from noisyvote_hw.signal import (
    EffectSite,
    Exposure,
    HardwareSummary,
    Reach,
    Stage,
    Tile,
    Window,
    WordDistribution,
    chance_of_any,
)


class Impulsive(Channel):
    """Now and then a word is hit by a strong Gaussian impulse, as near a switching supply or a motor."""

    injects = "impulses"
    independent = True
    adds_noise = True
    kind: str = "impulsive"
    rate: PerNode[Probability] = Field(description="The probability that a word is hit: one number, or one per node.")
    variance: PerNode[NonNegative] = Field(
        description="The variance of an impulse, in output units squared: one number, or one per node."
    )

    @property
    def is_inert(self) -> bool:
        return not np.multiply(self.rate, self.variance).any()

    def noise(self, site: EffectSite) -> Floats:
        return np.diag(site.each(self.rate) * site.each(self.variance))

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        chance = chance_of_any(site.each(self.rate))
        deviation = float(np.max(np.sqrt(site.each(self.variance)) / site.gains))
        return Exposure(chance, chance, Reach(deviation, is_limit=False))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        rates = site.each(self.rate)
        variances = site.each(self.variance) / site.gains**2
        distribution.variance[site.nodes] += (rates * variances)[:, None]
        distribution.fourth_cumulant[site.nodes] += 3 * rates * variances**2

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        variances = (site.each(self.variance) / site.gains**2)[:, None]
        rates = np.tile(site.each(self.rate), sampler.classes)[:, None]

        def strike(tile: Tile, _: Window) -> int:
            hits = sampler.events(self.path, tile, len(rates), rates)
            hit = np.split(hits, sampler.classes)[tile.class_index]
            sampler.declare_noise(self.path, tile, site.nodes, hit * variances)
            return int(np.count_nonzero(hit))

        return strike

    def stage(self, site: EffectSite) -> Stage:
        when_keys, size_keys = (site.stream.child(use).keys(site.nodes) for use in ("when", "size"))
        rates = site.each(self.rate)
        deviations = np.sqrt(site.each(self.variance))

        def strike(tile: Tile, _: Window) -> int:
            hit = draws.bernoulli(when_keys, rates, tile.start, tile.stop)
            sizes = draws.normals(size_keys, tile.start, tile.stop)
            add_noise(tile, site, np.multiply(sizes, hit, out=sizes), deviations)
            return int(np.count_nonzero(hit if deviations.all() else hit[deviations > 0]))

        return strike
