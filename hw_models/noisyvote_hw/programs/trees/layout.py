"""Where each field of a vertex lies in its data word. The firmware and the RTL use the same positions.

The package's docstring describes the fields and the set words. A set word's pointer is all ones, and so lies past the
last word: a walk that strays into one ends in a detected error.
"""

from noisyvote_hw.base import Flags, Ints

VALUE_BITS = 32
FEATURE_AT, FEATURE_BITS = 32, 10
POINTER_AT, POINTER_BITS = 42, 14
LEAF_AT = 56

SET_WORD_AT = 5  # in the code of a category
MOST_SET_WORDS = 2 ** (16 - SET_WORD_AT)  # of one bitmap, with its branch


def value_of(words: Ints) -> Ints:
    """The value's bits, without a leaf's sign extended."""
    return words & (2**VALUE_BITS - 1)


def feature_of(words: Ints) -> Ints:
    return words >> FEATURE_AT & (2**FEATURE_BITS - 1)


def pointer_of(words: Ints) -> Ints:
    return words >> POINTER_AT & (2**POINTER_BITS - 1)


def is_leaf(words: Ints) -> Flags:
    return words >> LEAF_AT == 1


def is_set_word(words: Ints) -> Flags:
    """Which of all the words of an intact program continue a bitmap."""
    return ~is_leaf(words) & (pointer_of(words) >= len(words))
