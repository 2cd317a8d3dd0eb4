"""A vote of signs."""

from typing import ClassVar

import numpy as np

from noisyvote.combiners import Combiner, Evidence, Rule
from noisyvote.tasks import Centres, TaskName
from noisyvote_hw.base import Singles, kernel, wide_vectors

_RESOLUTION = 2.0**-22  # of a word that the engine holds as a float32 deviation, as a share of the largest


class Majority(Combiner):
    """Each word that arrived votes by its sign, a word of 0 abstains, and a tie decides +1."""

    task: ClassVar[TaskName] = "classification"
    is_order_statistic = True
    kind: str = "majority"

    def fit(self, evidence: Evidence) -> Rule:
        return _Vote(_RESOLUTION * float(np.abs(evidence.words).max()))


class _Vote(Rule):
    is_vote = True

    def __init__(self, resolution: float) -> None:
        self.resolution = resolution

    def combine(self, words: Singles, start: int, centres: Centres) -> Singles:
        return _lead(words)


@kernel
def _lead(words: Singles) -> Singles:
    """The number of positive words minus the number of negative ones; NaN where none arrived."""
    wide_vectors()
    lead, arrived = np.zeros(words.shape[1], np.float32), np.zeros(words.shape[1], np.int32)
    for row in words:
        for i in range(len(row)):
            lead[i] += np.float32(row[i] > 0) - np.float32(row[i] < 0)
            arrived[i] |= row[i] == row[i]
    for i in range(len(lead)):
        lead[i] = lead[i] if arrived[i] else np.float32(np.nan)
    return lead
