"""The block codes of a digital link. They are linear, so only the pattern of errors need be decoded."""

from functools import cache
from itertools import count, islice
from typing import Literal, NamedTuple

import numpy as np

from noisyvote_hw.base import Ints

CodeName = Literal["none", "parity", "hamming"]
# The length and the number of syndromes of the largest code, which is the Hamming code for 32 bits.
_LONGEST = 38
_SYNDROMES = 64


class Code(NamedTuple):
    """A systematic block code, whose codewords hold the check bits in their lowest places and the word above them."""

    bits: int  # of the word
    checks: int
    syndromes: Ints  # of an error in each place: the columns of the parity-check matrix, padded with 0
    repairs: Ints  # for each syndrome, the mask of the bit that the receiver flips back, or -1 if it drops the word

    @property
    def length(self) -> int:
        return self.bits + self.checks

    @property
    def rate(self) -> float:
        return self.bits / self.length


@cache
def code_for(name: CodeName, bits: int) -> Code:
    """The code for words of this length.

    A Hamming code is shortened to fit. A syndrome that then belongs to none of its places makes the receiver drop the
    word.

    >>> [code_for("hamming", bits).length for bits in (1, 4, 8, 11, 16)]
    [3, 7, 12, 15, 21]
    """
    syndromes = np.zeros(_LONGEST, np.int64)
    repairs = np.full(_SYNDROMES, -1)
    repairs[0] = 0
    if name == "hamming":
        checks = next(r for r in count(2) if 2**r - r > bits)
        of_checks = 1 << np.arange(checks)
        of_data = islice((syndrome for syndrome in count(3) if syndrome.bit_count() > 1), bits)
        columns = [*of_checks, *of_data]
        syndromes[: len(columns)] = columns
        repairs[columns] = 1 << np.arange(len(columns))
    elif name == "parity":
        checks = 1
        syndromes[: bits + 1] = 1
    else:
        checks = 0
    return Code(bits, checks, syndromes, repairs)
