"""What a flip can do on any input at all, from the structure of the trees. What it cannot do is shown to be masked.

Each statement here errs on one side only: it may allow a harm that no input brings about, and never denies a real one.
"""

import numpy as np

from noisyvote_hw.base import Flags, Ints, kernel
from noisyvote_hw.programs.base import FlipBounds
from noisyvote_hw.programs.trees.layout import POINTER_AT, feature_of, is_leaf, is_set_word, pointer_of, value_of
from noisyvote_hw.programs.trees.rewalk import IntactTrees


class Subtrees:
    """The fields of the trees' words, and what lies above and below each vertex. A set word counts as its branch.

    `set_words` has, for each input that is a category, how many set words follow the children of a branch on it.
    """

    def __init__(self, trees: IntactTrees, set_words: tuple[int, ...] = ()) -> None:
        self._trees = trees
        self._set_words = np.array([0] * trees.numbers + list(set_words))  # by input
        self._is_set_word = is_set_word(trees.words)
        self._count = len(trees.roots) - 1
        self._tree = np.searchsorted(trees.roots, np.arange(len(trees.words)), "right") - 1
        fields = self._fields(trees.words)
        surveyed = _survey(*fields, self._is_set_word, trees.numbers, 2**trees.value_bits - 1)
        self._level, self._height, self._low, self._high, self._is_read = surveyed

    def _fields(self, words: Ints) -> tuple[Flags, Ints, Ints, Ints]:
        """The leaf flag, the threshold or signed leaf value, the feature and the pointer."""
        leaves = is_leaf(words)
        value = value_of(words)
        bits = self._trees.value_bits
        signed = value - (value >> (bits - 1) << bits)
        return leaves, np.where(leaves, signed, value), feature_of(words), pointer_of(words)

    @property
    def sum_range(self) -> tuple[int, int]:
        """The sums of the trees' lowest and of their highest leaves, beyond which no input takes the intact trees."""
        roots = self._trees.roots[:-1]
        return int(self._low[roots].sum()), int(self._high[roots].sum())

    def bounds(self, vertices: slice, patterns: Ints) -> FlipBounds:
        """What each pattern can do in these vertices."""
        tree, low, high = (array[vertices, None] for array in (self._tree, self._low, self._high))
        can_flag, can_answer, stays, new_low, new_high = self._ends(vertices, patterns)
        lows, highs = self._low[self._trees.roots[:-1]], self._high[self._trees.roots[:-1]]
        below, above = lows.sum() - lows[tree], highs.sum() - highs[tree]  # the range of the other trees' sum
        # A walk that leaves the order of the trees may add any leaf, each time.
        least = np.where(stays, below + new_low, self._count * np.minimum(new_low, lows.min()))
        most = np.where(stays, above + new_high, self._count * np.maximum(new_high, highs.max()))
        move_if_astray = np.maximum(most - (below + low), above + high - least)
        move = np.where(stays, np.maximum(new_high - low, high - new_low), move_if_astray)
        is_read = self._is_read[vertices]
        return FlipBounds(
            is_read=is_read,
            can_flag=can_flag & is_read[:, None],
            move=np.where(can_answer & is_read[:, None], move, 0),
            before=np.broadcast_to([below + low, above + high], (2, *move.shape)),
            after=np.array([least, most]),
        )

    def joint_bounds(self, spans: Ints, patterns: Ints, anything: FlipBounds) -> FlipBounds:
        """What each pattern can do in all the vertices of each span at once.

        While no pointer or leaf flag changes, each walk stays on its tree's branches, and the vertices' moves add up.
        That takes in a vertex that no input reads, as a changed branch may lead to it.
        Other patterns can do `anything`.
        """
        vertices = spans.ravel()
        shape = *spans.shape, len(patterns)
        can_flag, can_answer, _, new_low, new_high = self._ends(vertices, patterns)
        moves = np.maximum(new_high - self._low[vertices, None], self._high[vertices, None] - new_low)
        move = np.where(can_answer, moves, 0).reshape(shape).sum(axis=1)
        low, high = self.sum_range
        keeps_shape = patterns >> POINTER_AT == 0
        is_read = np.asarray(self._is_read[spans].any(axis=1))
        return FlipBounds(
            is_read=is_read,
            can_flag=(can_flag.reshape(shape).any(axis=1) | ~keeps_shape) & is_read[:, None],
            move=np.where(keeps_shape, move, anything.move) * is_read[:, None],
            before=np.array([np.full(move.shape, low), np.full(move.shape, high)]),
            after=np.where(keeps_shape, [low - move, high + move], anything.after),
        )

    def _ends(self, vertices: slice | Ints, patterns: Ints) -> tuple[Flags, Flags, Flags, Ints, Ints]:
        """How the walk of a tree can end once it has read the changed word.

        Returns whether it can be flagged, whether it can go unflagged, whether it is sure to go on to the trees that
        the intact walk does, and the lowest and highest leaf value that it can take.
        """
        trees = self._trees
        size = len(self._tree)
        vertex, tree, level = (array[vertices, None] for array in (np.arange(size), self._tree, self._level))
        at_leaf, value, feature, pointer = self._fields(trees.words[vertices, None] ^ patterns)
        is_last = tree == self._count - 1
        children = np.array([pointer, pointer + 1])
        is_vertex = (children < size) & ~self._is_set_word.take(children, mode="clip")
        is_valid = is_vertex & (feature < len(self._set_words)) & (level < trees.depth)
        children = np.where(is_valid, children, np.where(is_valid[::-1], children[::-1], vertex))
        is_inside = self._tree[children] == tree
        can_loop = is_inside & (children <= vertex)
        can_overrun = level + 1 + self._height[children] > trees.depth
        reads_past_end = pointer + 1 + self._set_words.take(feature, mode="clip") >= size
        leads_on = is_last | (pointer < size)
        leads_to_set_word = ~is_last & self._is_set_word.take(pointer, mode="clip")
        can_go_wrong = (~is_valid | can_loop | can_overrun).any(axis=0) | reads_past_end
        can_flag = np.where(at_leaf, ~leads_on | leads_to_set_word, can_go_wrong)
        can_answer = np.where(at_leaf, leads_on, is_valid.any(axis=0))
        stays = is_last | np.where(at_leaf, pointer == trees.roots[tree + 1], is_inside.all(axis=0))
        low = np.where(at_leaf, value, self._low[children].min(axis=0))
        high = np.where(at_leaf, value, self._high[children].max(axis=0))

        # Only the value of a set word is looked at, and it can send a row to the other child of its branch.
        at_set_word = self._is_set_word[vertex]
        return (
            can_flag & ~at_set_word,
            np.where(at_set_word, value_of(patterns) != 0, can_answer),
            stays | at_set_word,
            np.where(at_set_word, self._low[vertex], low),
            np.where(at_set_word, self._high[vertex], high),
        )


@kernel
def _survey(
    at_leaf: Flags, value: Ints, feature: Ints, pointer: Ints, at_set_word: Flags, numbers: int, top: int
) -> tuple[Ints, Ints, Ints, Ints, Flags]:
    """Each vertex's level, its subtree's height and lowest and highest leaf, and whether an input can reach it."""
    size = len(value)
    level = np.zeros(size, np.int64)
    height = np.zeros(size, np.int64)
    parent = np.full(size, -1)
    low = value.copy()
    high = value.copy()
    is_read = np.ones(size, np.bool_)
    for at in range(size):
        if at_set_word[at]:  # it follows the children of its branch, or another of its set words
            parent[at] = parent[at - 1] if parent[at - 1] >= 0 else at - 1
        if at_leaf[at] or at_set_word[at]:
            continue
        least, most = 0, top  # the codes of this vertex's feature that come this far
        below = at
        while parent[below] >= 0:
            above = parent[below]
            if feature[above] == feature[at] and below == pointer[above]:
                most = min(most, value[above])
            elif feature[above] == feature[at]:
                least = max(least, value[above] + 1)
            below = above
        left = pointer[at]
        level[left] = level[left + 1] = level[at] + 1
        parent[left] = parent[left + 1] = at
        tests_a_set = feature[at] >= numbers  # both children are then taken to be reached
        is_read[left] = is_read[at] & (tests_a_set | (least <= value[at]))
        is_read[left + 1] = is_read[at] & (tests_a_set | (most > value[at]))
    for at in range(size - 1, -1, -1):
        if not (at_leaf[at] or at_set_word[at]):
            left = pointer[at]
            height[at] = 1 + max(height[left], height[left + 1])
            low[at] = min(low[left], low[left + 1])
            high[at] = max(high[left], high[left + 1])
    for at in range(size):
        if at_set_word[at]:
            low[at], high[at], is_read[at] = low[parent[at]], high[parent[at]], is_read[parent[at]]
    return level, height, low, high, is_read
