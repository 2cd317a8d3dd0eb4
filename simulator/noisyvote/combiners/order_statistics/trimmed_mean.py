"""Combiners that sort the words: the median and the trimmed mean."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import Field

from noisyvote.combiners import Combiner, Evidence, Rule
from noisyvote.combiners.rule import Trimming
from noisyvote.tasks import Centres
from noisyvote_hw.base import Ints, Singles, kernel, wide_vectors

_LANES = 256  # inferences that are sorted side by side


class Median(Combiner):
    """The median of the words that arrived."""

    is_order_statistic = True
    kind: str = "median"

    def fit(self, evidence: Evidence) -> Rule:
        return _Trimmed(0.5, evidence.total, evidence.offset)


class TrimmedMean(Combiner):
    """The mean of the words that arrived, without the lowest and the highest."""

    is_order_statistic = True
    kind: str = "trimmed_mean"
    trim: float = Field(
        0.2,
        ge=0,
        le=0.5,
        description="The share cut from each end, rounded down. 0.2 tolerates a fault in one node of five.",
    )

    def fit(self, evidence: Evidence) -> Rule:
        return _Trimmed(self.trim, evidence.total, evidence.offset)


@dataclass(eq=False)
class _Trimmed(Rule):
    """`offset` plus `scale` times the mean of the words, after `share` of them is cut from each end."""

    share: float
    scale: float
    offset: float

    @property
    def trimming(self) -> Trimming:
        return Trimming(self.share, self.scale, self.offset)

    @property
    def sensitivity(self) -> float:
        return self.scale

    def withstands_outlier(self, words: int) -> bool:
        return words >= 3 and self.share * words + 1e-9 >= 1

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        cuts = self.trimming.cuts(np.arange(len(words) + 1))
        shift = self.offset + self.scale * centres.word - centres.result
        return _trimmed_mean(words, sorting_network(len(words)), cuts, np.float32(self.scale), np.float32(shift))


@cache
def sorting_network(size: int) -> Ints:
    """The comparators of Batcher's odd-even merge sort, as (low, high) rows."""
    pairs = []
    for merged in (1 << level for level in range((size - 1).bit_length())):
        for gap in (merged >> level for level in range(merged.bit_length())):
            for first in range(gap % merged, size - gap, 2 * gap):
                lows = range(first, min(first + gap, size - gap))
                pairs += [(low, low + gap) for low in lows if low // (2 * merged) == (low + gap) // (2 * merged)]
    return np.array(pairs, np.int64).reshape(-1, 2)


@kernel
def _trimmed_mean(words: Singles, network: Ints, cuts: Ints, scale: np.float32, shift: np.float32) -> Singles:
    """Each inference's trimmed mean, times `scale`, plus `shift`.

    A sorting network sorts many inferences at once, one in each vector lane, with lost words last. `cuts[n]` words are
    cut from each end when n arrive.
    """
    wide_vectors()
    results = np.empty(words.shape[1], np.float32)
    lanes = np.zeros((len(words), _LANES), np.float32)
    arrived, begin, total = np.empty(_LANES, np.int32), np.empty(_LANES, np.int32), np.empty(_LANES, np.float32)
    for first in range(0, words.shape[1], _LANES):
        out = results[first : first + _LANES]
        arrived[:], total[:] = 0, 0
        for k in range(len(words)):
            source, row = words[k, first:], lanes[k]
            for i in range(len(out)):
                row[i] = source[i] if source[i] == source[i] else np.float32(np.inf)
                arrived[i] += source[i] == source[i]
        for pair in range(len(network)):
            low, high = lanes[network[pair, 0]], lanes[network[pair, 1]]
            for i in range(len(out)):
                a, b = low[i], high[i]
                low[i], high[i] = a if a < b else b, b if a < b else a
        for i in range(_LANES):
            begin[i] = cuts[arrived[i]]
            arrived[i] -= begin[i]
        for k in range(begin[: len(out)].min(), arrived.max()):
            for i in range(_LANES):
                total[i] += lanes[k, i] if (begin[i] <= k) & (k < arrived[i]) else np.float32(0)
        for i in range(len(out)):
            out[i] = total[i] / np.float32(arrived[i] - begin[i]) * scale + shift  # 0/0 is NaN: no word, no answer
    return results
