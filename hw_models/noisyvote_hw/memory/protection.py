"""Memory protection by parity, SECDED and triple modular redundancy (TMR), with the check bits actually stored.

    bit  63      62..57   56..0
         parity  hamming  data

SECDED is the extended Hamming (64, 57) code, shortened by the bits that a program leaves unused. Data bit i has as its
syndrome the i-th number from 3 up that is not a power of two; check bit j has 2^j.
"""

from typing import Any, Literal

import numpy as np

from noisyvote_hw.base import Bits, Flags, Ints, inlined, kernel

Protection = Literal["none", "parity", "secded", "tmr"]

DATA_BITS = 57
DATA_MASK = (1 << DATA_BITS) - 1
HAMMING_AT, HAMMING_BITS = 57, 6
PARITY_AT = 63

_SYNDROMES = [number for number in range(3, 64) if number & (number - 1)]
HAMMING_MASKS = np.array(
    [sum(1 << i for i, syndrome in enumerate(_SYNDROMES) if syndrome >> j & 1) for j in range(HAMMING_BITS)], np.uint64
)
_REPAIRS = np.zeros(64, np.uint64)
_REPAIRS[_SYNDROMES] = [1 << i for i in range(len(_SYNDROMES))]


def copies(protection: Protection) -> int:
    """How many stored words hold one data word. Arrays of stored words list a word's copies one after another."""
    return 3 if protection == "tmr" else 1


def addresses(data_words: int, protection: Protection) -> Ints:
    """The physical address of each stored word. TMR's copies lie apart, so that one strike does not reach two.

    >>> addresses(2, "tmr").tolist()
    [0, 2, 4, 1, 3, 5]
    """
    return np.arange(copies(protection) * data_words).reshape(copies(protection), data_words).T.ravel()


def check_bits(protection: Protection) -> list[int]:
    """The positions of the code bits in a word."""
    return {"parity": [PARITY_AT], "secded": [*range(HAMMING_AT, PARITY_AT + 1)]}.get(protection, [])


def protect(data: Bits, protection: Protection) -> Bits:
    """Encode data words for storage, by adding check bits or making TMR's copies."""
    if protection in ("parity", "secded"):
        data = _with_checks(data, protection == "secded")
    return np.repeat(data, copies(protection))


def read(stored: Bits, protection: Protection) -> tuple[Bits, Flags]:
    """The data words after correction, and which of them hold an error that was seen but cannot be corrected."""
    return _read(stored, protection == "parity", protection == "secded", protection == "tmr")


@kernel
def _with_checks(data: Bits, secded: bool) -> Bits:
    stored = np.empty_like(data)
    for i in range(len(data)):
        word = data[i] | _hamming(data[i]) << np.uint64(HAMMING_AT) if secded else data[i]
        stored[i] = word | _parity(word) << np.uint64(PARITY_AT)
    return stored


@kernel
def _read(stored: Bits, parity: bool, secded: bool, tmr: bool) -> tuple[Bits, Flags]:
    count = len(stored) // 3 if tmr else len(stored)
    data, broken = np.empty(count, np.uint64), np.zeros(count, np.bool_)
    for i in range(count):
        word = stored[i]
        if tmr:
            a = stored[3 * i]
            b = stored[3 * i + 1]
            c = stored[3 * i + 2]
            word = a & b | a & c | b & c
        elif parity:
            broken[i] = _parity(word) != 0
        elif secded:
            syndrome = _hamming(word) ^ (word >> np.uint64(HAMMING_AT) & np.uint64(63))
            if _parity(word):
                word ^= _REPAIRS[syndrome]
            else:
                broken[i] = syndrome != 0
        data[i] = word & np.uint64(DATA_MASK)
    return data, broken


@inlined
def _parity(word: Any) -> Any:
    """The parity of a 64-bit word.

    Each nibble is folded into its lowest bit, and the multiplication adds those bits up in the top nibble.
    """
    pairs = word ^ word >> np.uint64(1)
    lowest = np.uint64(0x1111111111111111)
    return ((pairs ^ pairs >> np.uint64(2)) & lowest) * lowest >> np.uint64(60) & np.uint64(1)


@inlined
def _hamming(word: Any) -> Any:
    """The six Hamming check bits of a word's data bits."""
    checks = np.uint64(0)
    for j in range(HAMMING_BITS):
        checks |= _parity(word & HAMMING_MASKS[j]) << np.uint64(j)
    return checks
