"""A stuck-at fault on one line of a node's output bus."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Floats, PerNode
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.signal import EffectSite, Exposure, HardwareSummary, Reach, Stage, Tile, Window, WordDistribution


class StuckBit(Fault):
    """One bit of every sent word is held at a level."""

    independent = True
    kind: str = "stuck_bit"
    bit: PerNode[Annotated[int, Field(ge=0, lt=64)]] = Field(
        description="Which bit, where 0 is the lowest: one number, or one per node."
    )
    level: PerNode[Literal[0, 1]] = Field(description="The logic level at which it is stuck: one, or one per node.")

    @property
    def is_simply_present(self) -> bool:
        return True

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        bits = self._word_bits(setting)
        if np.max(self.bit) >= bits:
            raise InputError(f"a word of {bits} bits has the bits 0 to {bits - 1}", "bit")

    def stage(self, site: EffectSite) -> Stage:
        def hold(tile: Tile, _: Window) -> int:
            before = tile.words(site.nodes)
            after = self.held(before, site)
            site.counts["non_finite"] += int(np.count_nonzero(np.isnan(after) & ~np.isnan(before)))
            return tile.set_words(site.nodes, after)

        return hold

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        assert site.codec is not None
        return Exposure(0, 1, Reach.within(site.codec))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        held = self.held(distribution.mean[site.nodes], site)
        if not distribution.is_certain(site.nodes):
            distribution.mark_values_intractable("a stuck bit follows random flips")
        elif np.isnan(held).any() or (distribution.values_intractable and site.codec and not site.codec.weighs_bits):
            distribution.mark_intractable("a stuck bit can make some words non-finite")
        else:
            distribution.mean[site.nodes] = held

    def held(self, words: Floats, site: EffectSite) -> Floats:
        """The values of these words, (nodes, inferences), once the bit is forced to its level."""
        assert site.codec is not None
        owners = np.repeat(site.nodes, words.shape[1])
        codes, _ = site.codec.encode(words.ravel(), owners)
        bit, level = (np.repeat(site.each(own).astype(np.int64), words.shape[1]) for own in (self.bit, self.level))
        held = (codes & ~(1 << bit)) | (level << bit)
        return words + (site.codec.decode(held, owners) - site.codec.decode(codes, owners)).reshape(words.shape)
