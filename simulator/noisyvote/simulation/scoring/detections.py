"""Scoring the words that a guard dropped against those that faults really changed, which the guard never sees."""

import numpy as np

from noisyvote.combiners import Rule
from noisyvote.store.records.trial import LASTING, Sum
from noisyvote_hw.base import Flags, Floats, Ints, Singles, kernel
from noisyvote_hw.signal import Tile

GAP = 8  # a fault's spell ends after this many unchanged words in a row
_BAD, _CAUGHT, _GOOD, _ALARMS, _LASTING, _FOUND, _DELAY, _DELAY2 = range(8)


class DetectionCounter:
    """Counts one guard's detections and false alarms, and its delay in finding lasting faults."""

    def __init__(self, guard: Rule, live: Ints) -> None:
        self._guard, self._live = guard, live
        self._spells = np.zeros((len(live), 6), np.int64)
        self._totals = np.zeros(8)

    def see(self, tile: Tile) -> None:
        assert tile.altered is not None
        assert self._guard.dropped is not None
        _mark(tile.deviation, tile.altered, self._guard.dropped, self._live, tile.start, self._spells, self._totals)

    def sums(self) -> dict[str, Sum]:
        totals = self._totals
        return {
            "caught": Sum.count(totals[_CAUGHT], totals[_BAD]),
            "false_alarms": Sum.count(totals[_ALARMS], totals[_GOOD]),
            "lasting_found": Sum.count(totals[_FOUND], totals[_LASTING]),
            "detection_delay": Sum(n=int(totals[_FOUND]), total=totals[_DELAY], squares=totals[_DELAY2]),
        }


@kernel
def _mark(
    deviation: Singles, altered: Flags, dropped: Flags, nodes: Ints, start: int, spells: Ints, totals: Floats
) -> None:
    for k, node in enumerate(nodes):
        words, is_bad, is_dropped = deviation[node], altered[node], dropped[k]
        arrived = bad = caught = drops = np.int32(0)
        for i in range(len(words)):
            here = words[i] == words[i]
            arrived, bad = np.int32(arrived + here), np.int32(bad + (here & is_bad[i]))
            drops, caught = np.int32(drops + is_dropped[i]), np.int32(caught + (is_dropped[i] & is_bad[i]))
        totals[_BAD] += bad
        totals[_CAUGHT] += caught
        totals[_GOOD] += arrived - bad
        totals[_ALARMS] += drops - caught
        began, changed, quiet, run, run_began, found = spells[k]
        for i in range(len(words) if bad or changed else 0):
            if words[i] != words[i] or not (is_bad[i] or changed):
                continue
            if not changed:
                began, run, found = start + i, 0, 0
            quiet, changed = (0, changed + 1) if is_bad[i] else (quiet + 1, changed if quiet + 1 < GAP else 0)
            run, run_began = (run + 1, run_began if run else start + i) if is_dropped[i] else (0, 0)
            totals[_LASTING] += is_bad[i] and changed == LASTING
            if changed >= LASTING and run >= LASTING and not found:
                found = 1
                totals[_FOUND] += 1
                totals[_DELAY] += run_began - began
                totals[_DELAY2] += float(run_began - began) ** 2
        for at, kept in enumerate((began, changed, quiet, run, run_began, found)):
            spells[k, at] = kept
