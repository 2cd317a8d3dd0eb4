"""The part of the readout that serves the rules in fixed point."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.combiners.fixed_point.samples import Samples
from noisyvote.simulation.engine import cut
from noisyvote.simulation.receiver import decide
from noisyvote_hw.base import Floats, Singles, kernel, wide_vectors
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.signal import MAX_WIDTH, Tile, repeated
from noisyvote_hw.system.hardware import HardwareSystem

_TILE_WORDS = 2**18  # that are tabulated at a time
_HELD_BITS = 22  # of a sample, that a float32 deviation is sure to hold


class FixedReadout:
    """Computes rules in fixed point, which are keyed by their row of the results.

    Rules on one grid share their samples. Most tiles of a reliable design hold only nominal words, and their results
    are looked up.
    """

    def __init__(self, rules: Mapping[int, FixedRule], hardware: HardwareSystem, origins: Floats) -> None:
        self._rules = rules
        self._hardware = hardware
        self._live = hardware.live
        self._origins = np.resize(origins, len(origins) + MAX_WIDTH)
        held = [
            site.nodes for effect, site in hardware.effects() if isinstance(effect, Fault) and effect.overrides_word
        ]
        self._stuck = np.flatnonzero(np.isin(self._live, np.concatenate([[], *held])))  # among the live nodes

    def combine(self, tiles: Sequence[Tile], results: Singles) -> None:
        """Write each rule's results into its row, from one tile for each class."""
        if any(_deviates(tile.deviation) for tile in tiles):
            self._compute(tiles, results)
            return
        for k in self._rules:
            results[k] = _columns_of(self._nominal_results[k], tiles[0])

    @cached_property
    def _nominal_results(self) -> Singles:
        """The results on each row if all words are nominal, repeated to fill any tile."""
        hardware = self._hardware
        table = np.zeros((max(self._rules) + 1, hardware.rows), np.float32)
        width = int(np.clip(_TILE_WORDS // (hardware.size * hardware.words), 1, MAX_WIDTH))
        for start, stop in cut(0, hardware.rows, width):
            zeros = np.zeros((hardware.size, stop - start), np.float32)
            self._compute([Tile(system.nominal, start, zeros) for system in hardware.by_class], table[:, start:stop])
        return repeated(table)

    def _compute(self, tiles: Sequence[Tile], results: Singles) -> None:
        first = tiles[0]
        samples = np.empty((len(tiles), len(self._live), first.width), np.int32)
        if first.lossy:
            arrived = np.equal(first.deviation, first.deviation)[self._live]
        else:
            arrived = np.ones(samples[0].shape, bool)
        origins, grid = _columns_of(self._origins, first), None
        for k, rule in self._rules.items():
            if rule.grid != grid:
                grid = rule.grid
                for tile, own in zip(tiles, samples, strict=True):
                    grid.read(tile, self._live, own)
                if len(tiles) > 1 and len(self._stuck):
                    samples[:, self._stuck] = _tied(samples[:, self._stuck], grid.limit >> _HELD_BITS)
            outputs = rule.outputs_of_samples(samples, arrived, origins)
            if len(tiles) > 1:
                decide(outputs, results[k])
            else:
                results[k] = outputs[0]


def _tied(samples: Samples, blur: int) -> Samples:
    """Make equal the samples of a stuck node's classes, which differ on a fine grid only as tiles hold float32."""
    highest = samples.max(axis=0)
    return np.where(highest.astype(np.int64) - samples.min(axis=0) <= blur, highest, samples)


def _columns_of(table: np.ndarray, tile: Tile) -> np.ndarray:
    """The entries for a tile's inferences, of a table of the rows that is repeated to fill any tile."""
    return tile.aligned(table)[tile.first_row :][: tile.width]


@kernel
def _deviates(deviation: Singles) -> bool:
    """Whether any word is changed or lost."""
    wide_vectors()
    for own in deviation:
        changed = np.int32(0)
        for i in range(len(own)):
            changed = np.int32(changed + (own[i] != 0))
        if changed:
            return True
    return False
