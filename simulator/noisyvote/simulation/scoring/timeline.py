"""Recording the start of a trial for the report: each node's state, and each combiner's loss, over time."""

import numpy as np

from noisyvote.combiners import Rule
from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Batch
from noisyvote.simulation.scoring.scorer import Scorer
from noisyvote.store.records.trial import Timeline
from noisyvote_hw.base import Flags, Ints
from noisyvote_hw.signal import Tile

_BINS = 200


class TimelineRecorder:
    """Counts lost, changed and dropped words in equal bins of time. `see` takes tiles, and `add` takes results."""

    def __init__(self, prepared: PreparedTrial, inferences: int, guards: dict[str, Rule]) -> None:
        rows, width = prepared.truth.rows, -(-inferences // _BINS)
        self._width = width - width % rows if width > rows else width  # whole passes, so that rows add no ripple
        self._bins = inferences // self._width
        self._prepared, self._guards = prepared, guards
        self._scorer = Scorer(prepared, self._bins, self._width)
        self._lost, self._changed, self._down = np.zeros((3, prepared.hardware.size, self._bins), np.int64)
        self._dropped = {name: np.zeros((len(prepared.hardware.live), self._bins), np.int64) for name in guards}

    def see(self, tile: Tile) -> None:
        if tile.start < self._bins * self._width and tile.altered is not None:
            lost = np.isnan(tile.deviation)
            for counts, marks in ((self._lost, lost), (self._changed, tile.altered & ~lost), (self._down, tile.down)):
                if marks is not None and marks.any():
                    self._count(counts, marks, tile.start)
            for name, guard in self._guards.items():
                assert guard.dropped is not None
                self._count(self._dropped[name], guard.dropped, tile.start)

    def add(self, batch: Batch) -> None:
        self._scorer.add(batch)

    def _count(self, counts: Ints, marks: Flags, start: int) -> None:
        marks, first = marks[:, : self._bins * self._width - start], start // self._width
        edges = np.maximum(np.arange(first * self._width - start, marks.shape[1], self._width), 0)
        counts[:, first : first + len(edges)] += np.add.reduceat(marks, edges, axis=1, dtype=np.int64)

    def timeline(self) -> Timeline:
        hardware, half = self._prepared.hardware, self._width / 2
        off = np.broadcast_to(hardware.gains[:, None] == 0, self._lost.shape)
        mostly = [counts > half for counts in (self._down, self._changed, self._lost)]
        worst_first = [off, *mostly, self._changed > 0, self._lost > 0]
        dropped = {name: np.zeros(self._lost.shape, np.int64) for name in self._guards}
        for name, counts in self._dropped.items():
            dropped[name][hardware.live] = counts > half
        metric = self._prepared.task.headline
        return Timeline(
            bin_s=self._width / hardware.timing.rate_hz,
            states=_digits(np.select(worst_first, range(6, 0, -1))),
            losses=[self._scorer.sum(k, metric).slices for k in range(len(self._prepared.design.rules))],
            dropped={name: _digits(marks) for name, marks in dropped.items()},
        )


def _digits(codes: Ints) -> list[str]:
    return [bytes(row).decode() for row in (codes + ord("0")).astype(np.uint8)]
