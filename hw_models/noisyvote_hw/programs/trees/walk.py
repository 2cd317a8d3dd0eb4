"""The walk that turns the words of trees into a sum. This is the reference for firmware and RTL.

The walk starts at vertex 0 with a sum of 0 and repeats:

1. An address past the last vertex, or a word with an error that cannot be corrected, is a detected error.
2. At a leaf, add the signed value to the sum. After `trees` leaves the sum is the output; otherwise the pointer is
   the next tree's root.
3. At a branch, a feature index at or past `features`, or a branch after `depth` of them in this tree, is a detected
   error. Go to the pointer if the input is at most the value, both unsigned, and else to the pointer plus one.

Bits that the model leaves unused are masked off before a word is checked, and each field again after correction.
"""

import numpy as np

from noisyvote_hw.base import Bits, Flags, Floats, Ints, inlined, kernel
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.trees.layout import FEATURE_AT, LEAF_AT, POINTER_AT

Tables = tuple[Bits, Floats, Bits]

_Int = int | np.int64
_STAY = 0xFFFFFFFF  # a threshold that no input exceeds
_ROWS_PER_BLOCK = 128


@kernel
def decode(data: Bits, broken: Flags, value_bits: int, feature_bits: int, pointer_bits: int, features: int) -> Tables:
    """Decode the words into three tables by address, for a branch-free walk: the test, leaf value and next root.

    Leaves and errors are their own left child. All but leaves have the value NaN, and as next root the last address,
    which is an error. A float64 holds any sum of leaves exactly.
    """
    error = 1 << pointer_bits
    tests = np.empty(error + 1, np.uint64)
    for at in range(error + 1):
        tests[at] = _test(0, _STAY, at)
    values = np.full(error + 1, np.nan)
    onward = np.full(error + 1, np.uint64(error))
    for at in range(len(data)):
        word = np.int64(data[at])
        value = word & ((1 << value_bits) - 1)
        feature = word >> FEATURE_AT & ((1 << feature_bits) - 1)
        pointer = word >> POINTER_AT & ((1 << pointer_bits) - 1)
        if broken[at]:
            continue
        if word >> LEAF_AT & 1:
            values[at] = value - (value >> (value_bits - 1) << value_bits)
            onward[at] = pointer
        elif feature < features:
            tests[at] = _test(feature, value, pointer)
    return tests, values, onward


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


@kernel
def sums(tables: Tables, inputs: Inputs, trees: int, depth: int) -> Floats:
    """Each row's sum, or NaN. A block of rows goes down one level at a time, so that their loads overlap."""
    tests, values, onward = tables
    outputs = np.zeros(len(inputs))
    at = np.empty(_ROWS_PER_BLOCK, np.uint64)
    for first in range(0, len(inputs), _ROWS_PER_BLOCK):
        rows = inputs[first : first + _ROWS_PER_BLOCK]
        totals = outputs[first : first + _ROWS_PER_BLOCK]
        count = np.uint64(len(rows))
        at[:] = 0
        for _ in range(trees):
            for _ in range(depth):
                for i in range(count):
                    at[i] = _child(tests[at[i]], rows, i)
            for i in range(count):
                totals[i] = totals[i] + values[at[i]]
                at[i] = onward[at[i]]
    return outputs


@kernel
def branches(tables: Tables, inputs: Inputs, trees: int, depth: int) -> Ints:
    """How many branches each row meets, in all the trees."""
    tests, _values, onward = tables
    counts, at = np.zeros(len(inputs), np.int64), np.zeros(len(inputs), np.uint64)
    for _ in range(trees):
        for _ in range(depth):
            for i in range(len(inputs)):
                child = _child(tests[at[i]], inputs, i)
                counts[i] = counts[i] + (child != at[i])
                at[i] = child
        for i in range(len(inputs)):
            at[i] = onward[at[i]]
    return counts


@kernel
def visits(tables: Tables, inputs: Inputs, trees: int, depth: int) -> Flags:
    """Which rows read each address, (addresses, rows)."""
    tests, _values, onward = tables
    seen = np.zeros((len(tests), len(inputs)), np.bool_)
    for i in range(len(inputs)):
        at = np.uint64(0)
        for _ in range(trees):
            seen[at, i] = True
            for _ in range(depth):
                at = _child(tests[at], inputs, i)
                seen[at, i] = True
            at = onward[at]
    return seen
