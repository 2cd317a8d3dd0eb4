"""Independent loss of words."""

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Floats, Ints, PerNode, Probability, Scratch, Singles, kernel
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.random import draws
from noisyvote_hw.signal import (
    ONLY_LOSES,
    EffectSite,
    Exposure,
    HardwareSummary,
    Stage,
    Tile,
    Window,
    WordDistribution,
    chance_of_any,
)

_RARE = 0.03  # up to this rate, skipping from loss to loss is faster than a draw for each word


class Erasure(Channel):
    """Each word is lost, independently of all others. The receiver knows which."""

    injects = "words lost"
    independent = True
    takes_all_words = True
    kind: str = "erasure"
    rate: PerNode[Probability] = Field(description="The probability that a word is lost: one number, or one per node.")

    @property
    def is_inert(self) -> bool:
        return not np.any(self.rate)

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        chance = chance_of_any(self.loss(site))
        return Exposure(chance, chance, ONLY_LOSES)

    def loss(self, site: EffectSite) -> Floats:
        return site.each(self.rate)

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        distribution.lose_each(site.nodes, self.loss(site))

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        rates = self.loss(site)[:, None]
        return lambda tile, _: tile.lose(site.nodes, sampler.events(self.path, tile, len(rates), rates))

    def stage(self, site: EffectSite) -> Stage:
        keys = site.stream.keys(site.nodes)
        rates = self.loss(site)

        def draw_each(tile: Tile, _: Window) -> int:
            return tile.lose(site.nodes, draws.bernoulli(keys, rates, tile.start, tile.stop))

        if np.mean(self.rate) > _RARE:
            return draw_each
        one_bit = np.ones_like(site.nodes)  # a loss is drawn as a hit on a word of one bit
        scratch = Scratch(np.int64)

        def skip_gaps(tile: Tile, _: Window) -> int:
            found = scratch.array(3, len(keys) * tile.width)
            words, _bits = draws.rare_hits(keys, site.nodes, one_bit, rates, tile.start, tile.stop, found)
            tile.lossy |= words > 0
            return _erase(tile.deviation, found[0, :words], found[1, :words])

        return skip_gaps


@kernel
def _erase(deviation: Singles, nodes: Ints, columns: Ints) -> int:
    """Erase the words at these pairs of node and column, and count those that were not lost already."""
    lost = 0
    for i in range(len(nodes)):
        lost += not np.isnan(deviation[nodes[i], columns[i]])
        deviation[nodes[i], columns[i]] = np.nan
    return lost
