"""Independent flips of the bits of sent words."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from noisyvote_hw import draws
from noisyvote_hw.arrays import Floats, Ints, Singles
from noisyvote_hw.effect import Setting, Site, Stage
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.jit import kernel
from noisyvote_hw.law import WordLaw
from noisyvote_hw.schema import Probability
from noisyvote_hw.tile import MAX_WIDTH, Tile
from noisyvote_hw.timing.clock import Window


class BitFlip(Fault):
    """Each bit of each sent word flips, independently of all others."""

    injects: ClassVar[str] = "bits flipped"
    independent: ClassVar[bool] = True
    kind: str = "bit_flip"
    rate: Probability = Field(description="The probability that one bit flips.")

    @property
    def is_inert(self) -> bool:
        return self.rate == 0

    def check(self, setting: Setting) -> None:
        super().check(setting)
        self._word_bits(setting)

    def stage(self, site: Site) -> Stage:
        assert site.codec is not None
        codec, keys, bits = site.codec, site.stream.keys(site.nodes), site.codec.bits[site.nodes]
        found = np.empty((3, len(keys) * MAX_WIDTH), np.int64)

        def flip(tile: Tile, _: Window) -> int:
            words, flips = draws.rare_hits(keys, site.nodes, bits, self.rate, tile.start, tile.stop, found)
            if words:
                nodes, columns, masks = found[:, :words]
                codes, _overflowed = codec.encode(tile.words_at(nodes, columns), nodes)
                before, after = codec.decode(codes, nodes), codec.decode(codes ^ masks, nodes)
                if lost := _shift(tile.deviation, nodes, columns, before, after):
                    site.counts["non_finite"] += lost
                    tile.lossy = True
            return flips

        return flip

    def describe(self, law: WordLaw, site: Site) -> None:
        """Flipping bit b moves a fixed-point word by d_b, so the mean moves by pΣd_b and the variance is p(1-p)Σd_b²."""
        assert site.codec is not None
        if not site.codec.weighs_bits:
            return law.forget("bit flips in a float do not add up")
        if not law.is_certain(site.nodes):
            return law.forget_values("two faults flip bits of the same word")
        for node in site.nodes:
            owner = np.full(law.mean.shape[1], node)
            codes, _ = site.codec.encode(law.mean[node], owner)
            moves = np.array([site.codec.decode(codes ^ 1 << bit, owner) for bit in range(site.codec.bits[node])])
            moves -= site.codec.decode(codes, owner)
            law.mean[node] += self.rate * moves.sum(axis=0)
            law.variance[node] = self.rate * (1 - self.rate) * np.square(moves).sum(axis=0)
        return None


@kernel
def _shift(deviation: Singles, nodes: Ints, columns: Ints, before: Floats, after: Floats) -> int:
    """Move the words that were hit; return how many are no longer finite."""
    lost = 0
    for i in range(len(nodes)):
        old = deviation[nodes[i], columns[i]]
        new = np.float32(old + (after[i] - before[i]))
        deviation[nodes[i], columns[i]] = new if np.isfinite(new) else np.nan
        lost += np.isfinite(old) and not np.isfinite(new)
    return lost
