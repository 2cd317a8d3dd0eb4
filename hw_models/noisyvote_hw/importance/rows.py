"""The proposal for the evaluation rows. In truth each is as likely as any other, but a few may hold all rare failures.

A row's *rank* is the number of rows that seem at least as easy to make fail, so the hardest has rank 1.

| Part | Its chances | The failures that it covers |
|---|---|---|
| Even | The same for all rows | Any that are spread over many rows |
| Ranked | In proportion to 1 / rank | Those of the hardest row, of the hardest ten, of the hardest hundred... |
| Learned | As in the pilot's failures, by single rows and by octaves of rank | Those that the ranks put too low |
"""

import numpy as np

from noisyvote_hw.base import Floats, Ints

EVEN_SHARE = 0.2  # of the draws, which bounds a row's weight by its inverse
_LEARNED_SHARE = 0.65
_BY_ROW = 0.4  # the share of what is learned that stays with the very rows that failed, and is not spread over octaves
_MEMORY = 0.4  # the share that earlier rounds of the pilot keep in what is learned
_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)  # the golden ratio's fraction, in units of 2⁻⁶⁴


class RowProposal:
    """A distribution over the rows. `weights` holds each row's true probability over its proposed one."""

    def __init__(self, ranks: Ints) -> None:
        self._ranked = 1 / ranks / np.sum(1 / ranks)
        self._octaves = np.log2(ranks).astype(np.int64)
        self._learned = self._ranked
        self._mix()

    def _mix(self) -> None:
        rows = len(self._ranked)
        ranked_share = 1 - EVEN_SHARE - _LEARNED_SHARE
        chances = EVEN_SHARE / rows + ranked_share * self._ranked + _LEARNED_SHARE * self._learned
        self.weights: Floats = 1 / (rows * chances)
        self._edges = np.cumsum(chances)[:-1]

    def draw(self, key: np.uint64, start: int, stop: int) -> Ints:
        """The rows of the inferences from `start` to `stop`, given a uniformly random key.

        Steps of the golden ratio lead round the unit interval from the key. So each inference's row has the proposed
        distribution, and any stretch of inferences meets each row very nearly as often as expected.
        """
        places = np.arange(start, stop, dtype=np.uint64) * _GOLDEN_STEP + key
        return np.searchsorted(self._edges, (places >> np.uint64(11)) * 2.0**-53, "right")

    def learn(self, rows: Ints, importance: Floats) -> None:
        """Adapt to a round of the pilot, given each inference's row and how much it contributed to the failures."""
        if not importance.any():
            return
        by_row = np.bincount(rows, importance, len(self._ranked)) / importance.sum()
        by_octave = np.bincount(self._octaves, by_row)[self._octaves] / np.bincount(self._octaves)[self._octaves]
        found = _BY_ROW * by_row + (1 - _BY_ROW) * by_octave
        self._learned = _MEMORY * self._learned + (1 - _MEMORY) * found
        self._mix()
