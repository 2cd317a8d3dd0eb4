"""The search for rows of inputs that take every path through a program, from which test vectors are made.

Each feature has a short list of values, its *levels*, and a set of levels is an integer with a bit for each. A row
starts with all levels open. Each program in turn narrows them to those that take a path that no row has taken yet.
"""

from collections.abc import Callable

OpenLevels = dict[int, int]  # by feature, the set of levels that are still open; all for a feature that is absent

Test = int | frozenset[int]  # the highest code that goes left, or else all the codes that go right

# Given the open levels, an input and a test of it: the input's feature, and its open levels that go left and right.
SplitLevels = Callable[[OpenLevels, int, Test], tuple[int, int, int]]


class PathSearch:
    """The search in a program without branches, whose one path is taken by any row."""

    def __init__(self) -> None:
        self.unreached = 1  # the paths that some row can take, and that none has taken yet

    def narrowed(self, still_open: OpenLevels) -> OpenLevels:
        """These levels, narrowed so as to take new paths where they allow it. Those paths count as reached."""
        self.unreached = 0
        return still_open
