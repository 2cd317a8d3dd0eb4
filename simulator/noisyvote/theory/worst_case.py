"""Searching the sets of K nodes for those whose loss does most harm."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyvote.theory import Floats

Sets = NDArray[np.int64]  # sets of K nodes, (sets, K), each in ascending order
Harm = Callable[[Sets], Floats]  # gives the loss with each set's nodes dead, (sets,)

_STARTS = 4  # the local search grows a set from each of this many most harmful nodes
_MOST_SWAPS = 20  # from each start


class Ranking(NamedTuple):
    """The sets that were tried, the most harmful first."""

    sets: Sets
    harms: Floats
    is_exhaustive: bool


def rank_sets(harm: Harm, nodes: Sets, count: int, most: int) -> Ranking:
    """Rank the sets of `count` of these nodes by harm: all if there are at most `most`, or else those of a search.

    >>> found = rank_sets(lambda sets: sets.sum(axis=1) % 7, np.arange(5), 2, most=10)
    >>> found.sets[0].tolist(), found.is_exhaustive
    ([2, 4], True)
    """
    is_exhaustive = math.comb(len(nodes), count) <= most
    if is_exhaustive:
        sets = np.array([*combinations(nodes.tolist(), count)], np.int64)
        harms = harm(sets)
    else:
        tried = _LocalSearch(harm, nodes.tolist()).run(count)
        sets = np.array([*tried], np.int64)
        harms = np.array([*tried.values()])
    order = np.argsort(-harms, kind="stable")
    return Ranking(sets[order], harms[order], is_exhaustive)


class _LocalSearch:
    """A search that builds sets greedily, then swaps one node at a time for as long as that does more harm.

    Nodes that stand in for each other are harmless to lose one by one, so adding the worst node misses such a group.
    One start therefore comes from the other side: with all dead, it revives the node that helps least.
    """

    def __init__(self, harm: Harm, nodes: list[int]) -> None:
        self._harm = harm
        self._nodes = nodes
        self._known: dict[tuple[int, ...], float] = {}

    def run(self, count: int) -> dict[tuple[int, ...], float]:
        """The harm of every set of `count` nodes that the search meets."""
        singles = self._ranked([{node} for node in self._nodes])[:_STARTS]
        starts = [self._grown(single, count) for single in singles]
        starts.append(self._shrunk(count))
        for dead in starts:
            for _ in range(_MOST_SWAPS):
                swaps = [dead - {out} | {node} for out in dead for node in self._nodes if node not in dead]
                worst = self._ranked([dead, *swaps])[0]
                if worst == dead:
                    break
                dead = worst
        return {dead: harm for dead, harm in self._known.items() if len(dead) == count}

    def _grown(self, dead: set[int], count: int) -> set[int]:
        """Add the most harmful node to the set, one at a time, until it has `count`."""
        while len(dead) < count:
            dead = self._ranked([dead | {node} for node in self._nodes if node not in dead])[0]
        return dead

    def _shrunk(self, count: int) -> set[int]:
        """Start with all nodes dead and revive those that help least, a quarter of the surplus at a time."""
        dead = set(self._nodes)
        while len(dead) > count:
            revived = math.ceil((len(dead) - count) / 4)
            with_one_revived = self._ranked([dead - {node} for node in dead])
            dead = set.intersection(*with_one_revived[:revived])
        return dead

    def _ranked(self, sets: list[set[int]]) -> list[set[int]]:
        """These sets, which have one size, sorted with the most harmful first. Ties keep their order."""
        keys = [tuple(sorted(dead)) for dead in sets]
        if new := [key for key in keys if key not in self._known]:
            self._known.update(zip(new, self._harm(np.array(new, np.int64)).tolist(), strict=True))
        return [set(key) for key in sorted(keys, key=lambda key: -self._known[key])]
