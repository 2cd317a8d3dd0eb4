"""Walking the trees again after a word has changed, or a span of words, without repeating what that cannot change.

A row reads the changed word in one tree. The trees before it are as they were, and so is any run of trees that the walk
enters by a root, which a row's prefix sums give at once. The results equal those of `walk.sums`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from noisyvote_hw.base import Bits, Flags, Ints, inlined, kernel
from noisyvote_hw.programs.base import ChangedSums, Counts, Inputs
from noisyvote_hw.programs.trees.layout import (
    FEATURE_AT,
    FEATURE_BITS,
    LEAF_AT,
    POINTER_AT,
    POINTER_BITS,
    SET_WORD_AT,
    VALUE_BITS,
)

_VALUE = (1 << VALUE_BITS) - 1
_FEATURE = (1 << FEATURE_BITS) - 1
_POINTER = (1 << POINTER_BITS) - 1
_MOST_WALKS = 2**17  # whose results are held at once
_MOST_SUMS = 2**20  # prefix sums that are held at once
_FLAGGED = -(2**63)  # in place of the sum of a walk that met a detected error


class IntactTrees(NamedTuple):
    """The undamaged trees of a program, which lie end to end with each parent before its children."""

    words: Ints  # one for each vertex, without check bits
    roots: Ints  # of each tree, and then the number of vertices
    rooted: Ints  # for each vertex, the tree whose root it is, or -1
    value_bits: int
    numbers: int  # how many of the inputs are numbers. Categories follow them
    depth: int

    @classmethod
    def of(cls, data: Bits, value_bits: int, numbers: int, depth: int) -> Self:
        words = data.astype(np.int64)
        next_roots = words[words >> LEAF_AT == 1] >> POINTER_AT & _POINTER
        roots = np.unique(np.append(next_roots, [0, len(words)]))
        rooted = np.full(len(words), -1)
        rooted[roots[:-1]] = np.arange(len(roots) - 1)
        return cls(words, roots, rooted, value_bits, numbers, depth)


def rewalk(
    trees: IntactTrees, span: range, patterns: Ints, inputs: Inputs, groups: Ints, flags: Counts
) -> Iterator[tuple[ChangedSums, float]]:
    """`Program.flip_effects` for this span of trees, whose inputs are all numbers."""
    words = trees.words.copy()  # the kernel changes each in turn
    walks_per_row = (trees.depth + 1) * len(patterns)  # in one tree
    rows_at_once = max(min(_MOST_WALKS // walks_per_row, _MOST_SUMS // (len(trees.roots) - 1), len(inputs)), 1)
    trees_at_once = max(_MOST_WALKS // (walks_per_row * rows_at_once), 1)
    found = np.empty((3, min(trees_at_once, len(span)) * rows_at_once * walks_per_row), np.int64)
    for first_row in range(0, len(inputs), rows_at_once):
        block = inputs[first_row : first_row + rows_at_once]
        rows = block, first_row, groups, _prefix_sums(words, trees.roots, trees.value_bits, trees.numbers, block)
        for first in span[::trees_at_once]:
            stop = min(first + trees_at_once, span.stop)
            size = _rewalk(words, *trees[1:], *rows, first, stop, trees.roots[span.start], patterns, flags, found)
            done = first_row + len(block) * (stop - span.start) / len(span)
            yield ChangedSums(*found[:, :size]), done / len(inputs)


def rewalk_spans(
    trees: IntactTrees, spans: Ints, patterns: Ints, inputs: Inputs, groups: Ints, flags: Counts
) -> Iterator[tuple[ChangedSums, float]]:
    """`Program.joint_flip_effects`."""
    words = trees.words.copy()  # the kernel changes each span in turn
    rows_at_once = max(min(_MOST_WALKS // len(patterns), _MOST_SUMS // (len(trees.roots) - 1), len(inputs)), 1)
    found = np.empty((3, _MOST_WALKS + rows_at_once * len(patterns)), np.int64)
    for first_row in range(0, len(inputs), rows_at_once):
        block = inputs[first_row : first_row + rows_at_once]
        rows = block, first_row, groups, _prefix_sums(words, trees.roots, trees.value_bits, trees.numbers, block)
        done = 0
        while done < len(spans):
            size, done = _rewalk_spans(words, *trees[1:], *rows, spans, done, patterns, flags, found)
            yield ChangedSums(*found[:, :size]), (first_row + len(block) * done / len(spans)) / len(inputs)


@kernel
def _prefix_sums(words: Ints, roots: Ints, value_bits: int, numbers: int, inputs: Inputs) -> Ints:
    """Each row's sum before each tree, and after the last: (trees + 1, rows)."""
    before = np.zeros((len(roots), len(inputs)), np.int64)
    for tree in range(len(roots) - 1):
        for row in range(len(inputs)):
            word = words[roots[tree]]
            while not word >> LEAF_AT:
                word = words[_any_child(words, word, inputs[row, _feature(word)], numbers)]
            before[tree + 1, row] = before[tree, row] + _signed(word, value_bits)
    return before


@kernel
def _rewalk(
    words: Ints,
    roots: Ints,
    rooted: Ints,
    value_bits: int,
    numbers: int,
    depth: int,
    inputs: Inputs,
    first_row: int,
    groups: Ints,
    before: Ints,
    first: int,
    stop: int,
    origin: int,
    patterns: Ints,
    flags: Counts,
    found: Ints,
) -> int:
    """Flip the words of the trees `first` to `stop`, write the changed sums to `found`, and return how many there are.

    Each changed word is tried on all the rows that read it, one after another, so that their walks branch alike.
    `turned` holds each such row's sum if it went the other way at a branch, or without the leaf's value at a leaf.
    """
    size = len(inputs)
    places = len(patterns) + 1
    count = np.uint64(0)
    flips = found[0]
    rows = found[1]
    sums = found[2]
    intact = before[-1]
    own_groups = groups[first_row:]
    order, spare = np.empty(size, np.uint64), np.empty(size, np.uint64)
    turned, totals = np.empty(size, np.int64), np.empty(size, np.int64)
    for tree in range(first, stop):
        root = roots[tree]
        reach = np.zeros((roots[tree + 1] - root, 3), np.int64)  # each vertex's stretch of `order`, and its level
        for i in range(size):
            order[i] = i
        reach[0, 1] = size
        for vertex in range(root, roots[tree + 1]):
            begin = reach[vertex - root, 0]
            end = reach[vertex - root, 1]
            level = reach[vertex - root, 2]
            word = words[vertex]
            slot = vertex - origin
            readers = order[begin:end]
            is_leaf = word >> LEAF_AT
            left = _pointer(word)
            if begin == end:
                continue
            for i, row in enumerate(readers):
                flags[slot, places - 1, own_groups[row]] += 1
                turned[i] = intact[row] - (before[tree + 1, row] - before[tree, row])
                if not is_leaf:
                    other = 2 * left + 1 - _child(word, inputs[row, _feature(word)])
                    turned[i] += _signed(_leaf(words, other, inputs, row), value_bits)
            for p in range(len(patterns)):
                changed = words[vertex] = word ^ patterns[p]
                if patterns[p] >> POINTER_AT:  # the pointer or the leaf flag has changed
                    start = vertex, level, tree, tree
                    _astray(words, rooted, before, inputs, readers, start, value_bits, numbers, depth, totals)
                elif is_leaf:
                    for i in range(len(readers)):
                        totals[i] = turned[i] + _signed(changed, value_bits)
                elif _feature(changed) < numbers:
                    for i, row in enumerate(readers):
                        child = _child(changed, inputs[row, _feature(changed)])
                        turns = child != _child(word, inputs[row, _feature(word)])
                        totals[i] = intact[row] + turns * (turned[i] - intact[row])  # no branch to mispredict
                else:
                    totals[: len(readers)] = _FLAGGED
                for i, row in enumerate(readers):
                    if totals[i] == _FLAGGED:
                        flags[slot, p, own_groups[row]] += 1
                    else:  # the entry is overwritten by the next unless the sum has changed
                        flips[count] = slot * places + p
                        rows[count] = first_row + np.int64(row)
                        sums[count] = totals[i]
                        count += np.uint64(totals[i] != intact[row])
            words[vertex] = word
            if not is_leaf:
                middle = begin + _split(word, inputs, readers, spare)
                for child, start, limit in ((left - root, begin, middle), (left - root + 1, middle, end)):
                    reach[child, 0] = start
                    reach[child, 1] = limit
                    reach[child, 2] = level + 1
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _rewalk_spans(
    words: Ints,
    roots: Ints,
    rooted: Ints,
    value_bits: int,
    numbers: int,
    depth: int,
    inputs: Inputs,
    first_row: int,
    groups: Ints,
    before: Ints,
    spans: Ints,
    first: int,
    patterns: Ints,
    flags: Counts,
    found: Ints,
) -> tuple[int, int]:
    """Flip the spans from `first` on while `found` has room. Returns the number of changed sums, and the next span."""
    places = len(patterns) + 1
    count = 0
    order, totals = np.empty(len(inputs), np.uint64), np.empty(len(inputs), np.int64)
    is_struck = np.zeros(len(words), np.bool_)
    for slot in range(first, len(spans)):
        if count + len(inputs) * len(patterns) > found.shape[1]:
            return count, slot
        span = spans[slot]
        tree = np.searchsorted(roots, span.min(), "right") - 1
        last = np.searchsorted(roots, span.max(), "right") - 1
        is_struck[span] = True
        readers = order[: _find_readers(words, roots[tree : last + 1], is_struck, numbers, inputs, order)]
        is_struck[span] = False
        for row in readers:
            flags[slot, places - 1, groups[first_row + np.int64(row)]] += 1

        start = roots[tree], 0, tree, last
        for p in range(len(patterns)):
            for vertex in span:
                words[vertex] ^= patterns[p]
            _astray(words, rooted, before, inputs, readers, start, value_bits, numbers, depth, totals)
            for vertex in span:
                words[vertex] ^= patterns[p]
            for i, row in enumerate(readers):
                if totals[i] == _FLAGGED:
                    flags[slot, p, groups[first_row + np.int64(row)]] += 1
                elif totals[i] != before[-1, row]:
                    found[0, count] = slot * places + p
                    found[1, count] = first_row + np.int64(row)
                    found[2, count] = totals[i]
                    count += 1
    return count, len(spans)


@kernel
def _find_readers(words: Ints, roots: Ints, is_struck: Flags, numbers: int, inputs: Inputs, readers: Bits) -> int:
    """List the rows that read a struck word of the intact trees at these roots, and return how many they are."""
    count = 0
    for row in range(len(inputs)):
        for root in roots:
            at = root
            while not (is_struck[at] or words[at] >> LEAF_AT):
                word = words[at]
                code = inputs[row, _feature(word)]
                if _feature(word) >= numbers and code >> SET_WORD_AT and is_struck[_set_word(word, code)]:
                    at = _set_word(word, code)
                else:
                    at = _any_child(words, word, code, numbers)
            if is_struck[at]:
                readers[count] = row
                count += 1
                break
    return count


@inlined
def _split(word: int, inputs: Inputs, readers: Bits, spare: Bits) -> int:
    """Put the rows that go left at this branch first, and return how many they are."""
    lefts, rights = 0, 0
    for row in readers:
        goes_right = _child(word, inputs[row, _feature(word)]) - _pointer(word)
        readers[lefts] = spare[rights] = row
        lefts += 1 - goes_right
        rights += goes_right
    for i in range(rights):
        readers[lefts + i] = spare[i]
    return lefts


@kernel
def _astray(
    words: Ints,
    rooted: Ints,
    before: Ints,
    inputs: Inputs,
    readers: Bits,
    start: tuple[Any, Any, Any, Any],
    value_bits: int,
    numbers: int,
    depth: int,
    totals: Ints,
) -> None:
    """Write the sum of each reader's walk, which may leave the order of the trees.

    `start` holds the vertex from which it goes on, that vertex's level and tree, and the last tree that has changed.
    A walk that comes round to the same tree repeats itself from there, so its whole laps are multiplied out.
    """
    vertex, level, tree, last = start
    trees = len(before) - 1
    for i, row in enumerate(readers):
        total = before[np.uint64(tree), row]
        remaining = trees - tree
        at = vertex
        branches = level
        lap_total, lap_remaining = total, remaining
        while remaining > 0 and at < len(words):
            word = words[np.uint64(at)]
            if not word >> LEAF_AT:
                if branches == depth or _feature(word) >= inputs.shape[1]:
                    break
                at = _any_child(words, word, inputs[row, _feature(word)], numbers)
                branches += 1
                continue
            total += _signed(word, value_bits)
            remaining -= 1
            at = _pointer(word)
            branches = 0
            entered = rooted[np.uint64(at)] if at < len(words) else -1
            if entered >= 0 and not tree < entered <= last:
                run = min(tree - entered + (trees if entered > tree else 0), remaining)
                reached = entered + run
                remaining -= run
                if reached > trees:  # the last tree leads to the first
                    total += before[np.uint64(trees), row]
                    reached = reached - trees
                total += before[np.uint64(reached), row] - before[np.uint64(entered), row]
                if remaining >= lap_remaining - remaining:
                    laps = remaining // (lap_remaining - remaining)
                    total += laps * (total - lap_total)
                    remaining -= laps * (lap_remaining - remaining)
                lap_total = total
                lap_remaining = remaining
                at = vertex
                branches = level
        totals[i] = _FLAGGED if remaining else total


@inlined
def _leaf(words: Ints, at: int, inputs: Inputs, row: int) -> int:
    """The word of the leaf at which the intact subtree ends for this row."""
    word = words[np.uint64(at)]
    while not word >> LEAF_AT:
        word = words[np.uint64(_child(word, inputs[row, _feature(word)]))]
    return word


@inlined
def _child(word: int, code: int) -> int:
    return _pointer(word) + (code > word & _VALUE)


@inlined
def _any_child(words: Ints, word: int, code: int, numbers: int) -> int:
    """As `_child`, at a branch that may test a set. A set word past the last word gives an address past it too."""
    if _feature(word) < numbers:
        return _child(word, code)
    bitmap = word
    if code >> SET_WORD_AT:
        if _set_word(word, code) >= len(words):
            return len(words)
        bitmap = words[_set_word(word, code)]
    return _pointer(word) + ((bitmap & _VALUE) >> (code & (2**SET_WORD_AT - 1)) & 1)


@inlined
def _set_word(word: int, code: int) -> int:
    return _pointer(word) + 1 + (code >> SET_WORD_AT)


@inlined
def _feature(word: int) -> np.uint16:
    return np.uint16(word >> FEATURE_AT & _FEATURE)


@inlined
def _pointer(word: int) -> int:
    return word >> POINTER_AT & _POINTER


@inlined
def _signed(word: int, value_bits: int) -> int:
    return word << (64 - value_bits) >> (64 - value_bits)
