"""Assigning nodes to links of unequal quality."""

import math
from collections.abc import Callable
from itertools import combinations, permutations

import numpy as np

from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.progress import report, steps

EXHAUSTIVE_NODES = 6  # with up to this many nodes, every assignment is tried
_MOST_TRIES = 300  # the most swaps that are tried, each of which fits gains and weights anew
_EXHAUSTIVE_SLOW_NODES = 4  # these replace the two above where a fit is slow, being a search of its own
_MOST_SLOW_TRIES = 30
_SWAPPED_LINKS = 64  # only this many of the quietest links are swapped
_FULL_SEARCH_NODES = 100  # with more nodes a swap costs more and matters less, so fewer are tried in proportion
_USUAL_MATCHES = 40  # fits before the swaps begin; only estimates of time rely on it
_SETTLED = 1e-4  # rounds of matching end with the first that lowers the cost by less than this share

# Given each node's link, it returns the cost and each node's importance, which is its |weight| / gain.
AssignmentCost = Callable[[Ints], tuple[float, Floats]]


def expected_fits(size: int, is_slow: bool = False) -> int:
    """About how many assignments `best_links` tries for this many nodes."""
    if _is_exhaustive(size, is_slow):
        return math.factorial(size)
    return min(_most_tries(size, is_slow), size**2) + _USUAL_MATCHES // (1 + 3 * is_slow)


def _is_exhaustive(size: int, is_slow: bool) -> bool:
    return size <= (_EXHAUSTIVE_SLOW_NODES if is_slow else EXHAUSTIVE_NODES)


def _most_tries(size: int, is_slow: bool) -> int:
    return (_MOST_SLOW_TRIES if is_slow else _MOST_TRIES) * min(size, _FULL_SEARCH_NODES) // size


def best_links(variances: Floats, cost_of: AssignmentCost, is_slow: bool = False) -> Ints:
    """The link for each node at which `cost_of` is least, (nodes,).

    With few nodes every assignment is tried. With more the answer is a local optimum: nodes are matched to links by
    their importance, and then pairs of links are swapped. `variances` rank the links, and are equal for links that are
    alike. `is_slow` says that `cost_of` takes long, so that fewer assignments are tried.
    """
    if _is_exhaustive(len(variances), is_slow):
        return min(steps(_distinct_assignments(variances)), key=lambda links: cost_of(links)[0])
    return _LocalSearch(variances, cost_of, is_slow).best()


def _distinct_assignments(variances: Floats) -> list[Ints]:
    """All assignments of links to nodes, but only the first of those that differ just by links that are alike."""
    orders = list(permutations(range(len(variances))))
    by_variances = {tuple(variances[list(order)]): np.array(order) for order in reversed(orders)}
    return list(reversed(by_variances.values()))


class _LocalSearch:
    """The search for a good assignment when there are too many nodes to try them all."""

    def __init__(self, variances: Floats, cost_of: AssignmentCost, is_slow: bool) -> None:
        self._variances = variances
        self._cost_of = cost_of
        self._is_slow = is_slow
        self._size = len(variances)
        self._quietest_first = np.argsort(variances, kind="stable")
        self._fits = 0

    def best(self) -> Ints:
        """Start from the listed order and from the nodes' importance on equal links, and swap from the better."""
        median_link = self._quietest_first[self._size // 2]
        _, importance = self._fit(np.full(self._size, median_link))
        starts = np.arange(self._size), self._matched(importance)
        cost, links = min(map(self._rematched, starts), key=lambda found: found[0])
        return self._swapped(links, cost)

    def _fit(self, links: Ints) -> tuple[float, Floats]:
        self._fits += 1
        report(min(self._fits / expected_fits(self._size, self._is_slow), 0.99))
        return self._cost_of(links)

    def _matched(self, importance: Floats) -> Ints:
        """Give the most important node the quietest link, and so on. For fixed weights that is the optimum."""
        ranks = np.argsort(np.argsort(-importance, kind="stable"))
        return self._quietest_first[ranks]

    def _rematched(self, links: Ints) -> tuple[float, Ints]:
        """Fit the weights and match the links in turn while that lowers the cost. Returns the cost and the links."""
        cost, importance = self._fit(links)
        while True:
            rival = self._matched(importance)
            rival_cost, importance = self._fit(rival)
            if not _is_better(rival_cost, cost):
                return cost, links
            if cost - rival_cost < _SETTLED * abs(rival_cost):
                return rival_cost, rival
            cost = rival_cost
            links = rival

    def _swapped(self, links: Ints, cost: float) -> Ints:
        """Swap pairs of links, the quietest first, until no swap lowers the cost or the tries are used up."""
        ranks = range(min(self._size, _SWAPPED_LINKS))
        pairs = sorted(combinations(ranks, 2), key=lambda pair: pair[0] + 2 * pair[1])
        tries_left = _most_tries(self._size, self._is_slow)
        while True:
            cost_before = cost
            for pair in pairs:
                first, second = self._quietest_first[list(pair)]
                if self._variances[first] == self._variances[second] or not tries_left:
                    continue
                tries_left -= 1
                rival = links.copy()
                rival[links == first] = second
                rival[links == second] = first
                rival_cost, _ = self._fit(rival)
                if _is_better(rival_cost, cost):
                    cost = rival_cost
                    links = rival
            if not _is_better(cost, cost_before):
                return links


def _is_better(cost: float, than: float) -> bool:
    """Whether a cost is lower by more than the fits' own rounding error."""
    return cost < than - 1e-9 * abs(than)
