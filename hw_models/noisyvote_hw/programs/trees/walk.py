"""The walk that turns the words of trees into a sum. This is the reference for firmware and RTL.

The walk starts at vertex 0 with a sum of 0 and repeats:

1. An address past the last vertex, or a word with an error that cannot be corrected, is a detected error.
2. At a leaf, add the signed value to the sum. After `trees` leaves the sum is the output; otherwise the pointer is
   the next tree's root.
3. At a branch, a feature index at or past `features`, or a branch after `depth` of them in this tree, is a detected
   error. Go to the pointer if the input is at most the value, both unsigned, and else to the pointer plus one.
4. The last inputs may be categories, and a branch on one tests a bit in place of comparing. The input's code names a
   word k and a bit of its value. Word 0 is the branch itself. Any other lies at the pointer plus one plus k, and is
   read as in step 1. Go to the pointer plus that bit.

Bits that the model leaves unused are masked off before a word is checked, and each field again after correction.
"""

import numpy as np

from noisyvote_hw.base import Bits, Flags, Floats, Ints, inlined, kernel
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.trees.layout import FEATURE_AT, LEAF_AT, POINTER_AT, SET_WORD_AT

Tables = tuple[Bits, Floats, Bits, Ints]

_Int = int | np.int64
_STAY = 0xFFFFFFFF  # a threshold that no input exceeds
_TESTS_A_SET = 1 << 31  # in a test
_ROWS_PER_BLOCK = 128


@kernel
def decode(
    data: Bits, broken: Flags, value_bits: int, feature_bits: int, pointer_bits: int, numbers: int, features: int
) -> Tables:
    """Decode the words into tables by address, for a branch-free walk: the test, leaf value, next root and bitmap.

    Leaves and errors are their own left child. All but leaves have the value NaN, and as next root the last address,
    which is an error. A float64 holds any sum of leaves exactly. The first `numbers` of the inputs are no categories.
    The bitmaps are the words' values, or -1 for an error; that table is empty if no input is a category.
    """
    error = 1 << pointer_bits
    tests = np.empty(error + 1, np.uint64)
    for at in range(error + 1):
        tests[at] = _test(0, _STAY, at)
    values = np.full(error + 1, np.nan)
    onward = np.full(error + 1, np.uint64(error))
    bitmaps = np.full(error + 1 if numbers < features else 0, -1)
    for at in range(len(data)):
        word = np.int64(data[at])
        value = word & ((1 << value_bits) - 1)
        feature = word >> FEATURE_AT & ((1 << feature_bits) - 1)
        pointer = word >> POINTER_AT & ((1 << pointer_bits) - 1)
        if broken[at]:
            continue
        if len(bitmaps):
            bitmaps[at] = value
        if word >> LEAF_AT & 1:
            values[at] = value - (value >> (value_bits - 1) << value_bits)
            onward[at] = pointer
        elif feature < features:
            tests[at] = _test(feature, value, pointer | (_TESTS_A_SET if feature >= numbers else 0))
    return tests, values, onward, bitmaps


@inlined
def _test(feature: _Int, threshold: _Int, left: _Int) -> np.uint64:
    """Pack a vertex's threshold, feature and left child into one word, so that a step of the walk costs one load."""
    return np.uint64(threshold << 32 | feature << 16 | left)


@inlined
def _child(test: np.uint64, inputs: Inputs, row: int) -> np.uint64:
    """The address of the child that this row of the inputs goes to."""
    feature = test >> np.uint64(16) & np.uint64(0xFFFF)
    left = test & np.uint64(0xFFFF)
    return left + np.uint64(inputs[row, feature] > test >> np.uint64(32))


@inlined
def _set_word(test: np.uint64, inputs: Inputs, row: int) -> int:
    """The address of the set word that this row reads at this vertex, or 0 if it reads none."""
    if not test & np.uint64(_TESTS_A_SET):
        return 0
    word = np.int64(inputs[row, test >> np.uint64(16) & np.uint64(0x7FFF)]) >> SET_WORD_AT
    return int(np.int64(test & np.uint64(0xFFFF)) + 1 + word) if word else 0


@inlined
def _any_child(test: np.uint64, bitmaps: Ints, inputs: Inputs, row: int) -> np.uint64:
    """As `_child`, at a vertex that may test a set."""
    if not test & np.uint64(_TESTS_A_SET):
        return _child(test, inputs, row)
    error = len(bitmaps) - 1
    address = _set_word(test, inputs, row)
    bitmap = bitmaps[min(address, error)] if address else np.int64(test >> np.uint64(32))
    bit = np.int64(inputs[row, test >> np.uint64(16) & np.uint64(0x7FFF)]) & (2**SET_WORD_AT - 1)
    return np.uint64(error if bitmap < 0 else np.int64(test & np.uint64(0xFFFF)) + (bitmap >> bit & 1))


@kernel
def sums(tables: Tables, inputs: Inputs, trees: int, depth: int) -> Floats:
    """Each row's sum, or NaN. A block of rows goes down one level at a time, so that their loads overlap."""
    tests, values, onward, bitmaps = tables
    outputs = np.zeros(len(inputs))
    at = np.empty(_ROWS_PER_BLOCK, np.uint64)
    for first in range(0, len(inputs), _ROWS_PER_BLOCK):
        rows = inputs[first : first + _ROWS_PER_BLOCK]
        totals = outputs[first : first + _ROWS_PER_BLOCK]
        count = np.uint64(len(rows))
        at[:] = 0
        for _ in range(trees):
            for _ in range(depth):
                if len(bitmaps):
                    for i in range(count):
                        at[i] = _any_child(tests[at[i]], bitmaps, rows, i)
                else:
                    for i in range(count):
                        at[i] = _child(tests[at[i]], rows, i)
            for i in range(count):
                totals[i] = totals[i] + values[at[i]]
                at[i] = onward[at[i]]
    return outputs


@kernel
def branches(tables: Tables, inputs: Inputs, trees: int, depth: int) -> Ints:
    """How many branches and set words each row reads, in all the trees."""
    tests, _values, onward, bitmaps = tables
    counts, at = np.zeros(len(inputs), np.int64), np.zeros(len(inputs), np.uint64)
    for _ in range(trees):
        for _ in range(depth):
            for i in range(len(inputs)):
                child = _any_child(tests[at[i]], bitmaps, inputs, i)
                counts[i] = counts[i] + (child != at[i]) + (_set_word(tests[at[i]], inputs, i) > 0)
                at[i] = child
        for i in range(len(inputs)):
            at[i] = onward[at[i]]
    return counts


@kernel
def visits(tables: Tables, inputs: Inputs, trees: int, depth: int) -> Flags:
    """Which rows read each address, (addresses, rows)."""
    tests, _values, onward, bitmaps = tables
    seen = np.zeros((len(tests), len(inputs)), np.bool_)
    for i in range(len(inputs)):
        at = np.uint64(0)
        for _ in range(trees):
            seen[at, i] = True
            for _ in range(depth):
                seen[min(_set_word(tests[at], inputs, i), len(tests) - 1), i] = True
                at = _any_child(tests[at], bitmaps, inputs, i)
                seen[at, i] = True
            at = onward[at]
    return seen
