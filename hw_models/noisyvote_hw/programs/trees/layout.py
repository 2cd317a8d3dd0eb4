"""Where each field of a vertex lies in its data word. The firmware and the RTL use the same positions.

    bit  56    55..42    41..32    31..0
         leaf  pointer   feature   value

The value is a branch's threshold or a leaf's signed output. A program uses only the low bits of each slot.
"""

from noisyvote_hw.base import Flags, Ints

VALUE_BITS = 32
FEATURE_AT, FEATURE_BITS = 32, 10
POINTER_AT, POINTER_BITS = 42, 14
LEAF_AT = 56


def value_of(words: Ints) -> Ints:
    """The value's bits, without a leaf's sign extended."""
    return words & (2**VALUE_BITS - 1)


def feature_of(words: Ints) -> Ints:
    return words >> FEATURE_AT & (2**FEATURE_BITS - 1)


def pointer_of(words: Ints) -> Ints:
    return words >> POINTER_AT & (2**POINTER_BITS - 1)


def is_leaf(words: Ints) -> Flags:
    return words >> LEAF_AT == 1
