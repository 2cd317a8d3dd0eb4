"""A node whose output is stuck."""

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Floats, Ints, Number, PerNode, Singles, kernel
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.signal import (
    EffectSite,
    Exposure,
    HardwareSummary,
    Reach,
    Stage,
    Tile,
    Window,
    WordDistribution,
    repeated,
)


class StuckAt(Fault):
    """The node sends one value whatever its input. The value is sent as given, even outside the format's range."""

    injects = "words replaced"
    independent = True
    overrides_word = True
    kind: str = "stuck_at"
    value: PerNode[Number] = Field(description="What a node sends, in output units: one number, or one per node.")

    @property
    def is_simply_present(self) -> bool:
        return True

    def held(self, words: Floats, site: EffectSite) -> Floats:
        return np.where(np.isnan(words), np.nan, site.each(self.value)[:, None])

    def stage(self, site: EffectSite) -> Stage:
        tables: list[Singles] = []  # holds the stuck deviations, once the first tile has shown the nominal words

        def stick(tile: Tile, _: Window) -> int:
            if tile.rows is not None:
                stuck = (site.each(self.value)[:, None] - tile.nominal.words[site.nodes]).astype(np.float32)
                return _replace(tile.deviation, site.nodes, stuck, 0)
            if not tables:
                tables.append(repeated(site.each(self.value)[:, None] - tile.nominal.words[site.nodes]))
            return _replace(tile.deviation, site.nodes, tables[0], tile.first_row)

        return stick

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        return Exposure(0, 1, Reach(float(np.abs(site.each(self.value)[:, None] - site.word_range).max())))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        distribution.mean[site.nodes] = site.each(self.value)[:, None]
        distribution.variance[site.nodes] = distribution.fourth_cumulant[site.nodes] = 0


@kernel
def _replace(deviation: Singles, nodes: Ints, table: Singles, first_row: int) -> int:
    """Overwrite these nodes' deviations from `table`, except for lost words, and count the words replaced."""
    replaced = 0
    for k, node in enumerate(nodes):
        row, stuck = deviation[node], table[k, first_row:]
        for i in range(len(row)):
            replaced += not np.isnan(row[i])
            row[i] = stuck[i] + (row[i] - row[i])  # NaN stays NaN
    return replaced
