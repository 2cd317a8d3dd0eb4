"""The probability of each pattern of lost words."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.signal import WordDistribution

_MOST_SHARED = 10  # the limit on the number of events that each lose several nodes' words
_MOST_TERMS = 2**20  # the limit on patterns of lost words × rows, or × nodes if those are more

Event = tuple[Flags, float]  # which of the live nodes' words it loses, and its probability


class Cases(NamedTuple):
    """Mutually exclusive cases, in each of which the words arrive independently. `chances` is (cases,)."""

    chances: Floats
    arriving: Floats  # the chance of each word, (cases, nodes)

    @property
    def unanswered(self) -> float:
        return float(self.chances @ (1 - self.arriving).prod(axis=1))


class ErasureModel:
    """Which of the live nodes' words arrive, from independent events that each lose one word or several."""

    def __init__(self, distribution: WordDistribution, live: Ints) -> None:
        self._rows = distribution.mean.shape[1]
        alone = np.zeros(len(distribution.mean))
        self._shared: list[Event] = []
        for nodes, chance in distribution.erasures:
            if len(nodes) == 1:
                alone[nodes] += (1 - alone[nodes]) * chance
            else:
                self._shared.append((np.isin(live, nodes), chance))
        self._alone = alone[live]  # the chance of each word being lost by itself
        self.never = not (self._shared or self._alone.any())  # whether no word is ever lost
        self.unknown = distribution.erasures_intractable
        if len(self._shared) > _MOST_SHARED:
            self.unknown = self.unknown or "too many faults take down groups of nodes"

    @property
    def arriving(self) -> Floats:
        """The chance that each word arrives, as far as its losses are known."""
        kept = [1 - chance * nodes for nodes, chance in self._shared]
        return np.asarray(np.prod([1 - self._alone, *kept], axis=0))

    @cached_property
    def cases(self) -> Cases:
        """One case for each combination of the events that lose several words."""
        lost, chances = _combinations(self._shared, len(self._alone))
        return Cases(chances, np.where(lost, 0, 1 - self._alone))

    @cached_property
    def patterns(self) -> tuple[Flags, Floats] | None:
        """Which words arrive in each pattern, (patterns, nodes), and its probability; None if there are too many."""
        size = len(self._alone)
        uncertain = np.flatnonzero((self._alone > 0) & (self._alone < 1))
        events = [*self._shared, *((np.arange(size) == node, self._alone[node]) for node in uncertain)]
        if events and 2 ** len(events) * max(self._rows, size) > _MOST_TERMS:
            return None
        lost, chances = _combinations(events, size)
        return ~lost & (self._alone < 1), chances


def _combinations(events: Sequence[Event], size: int) -> tuple[Flags, Floats]:
    """For each combination of independent events: whose words are lost, and its probability."""
    lost = np.zeros((1, size), bool)
    chances = np.ones(1)
    for nodes, chance in events:
        lost = np.vstack([lost, lost | nodes])
        chances = np.concatenate([chances * (1 - chance), chances * chance])
    return lost, chances
