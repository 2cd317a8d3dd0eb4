"""Parity, SECDED and TMR on real code bits.

SECDED is the extended Hamming (64, 57) code, shortened by the bits that a model leaves unused. Data bit i has as its
syndrome the i-th number from 3 up that is not a power of two; check bit j has 2^j.
"""

import numpy as np

from noisyvote_hw.arrays import Bits, Flags
from noisyvote_hw.memory.layout import DATA_MASK, HAMMING_AT, HAMMING_BITS, PARITY_AT, Protection

_SYNDROMES = [number for number in range(3, 64) if number & (number - 1)]
HAMMING_MASKS = np.array(
    [sum(1 << i for i, syndrome in enumerate(_SYNDROMES) if syndrome >> j & 1) for j in range(HAMMING_BITS)], np.uint64
)
_REPAIRS = np.zeros(64, np.uint64)
_REPAIRS[_SYNDROMES] = [1 << i for i in range(len(_SYNDROMES))]
_PLACES = np.arange(HAMMING_BITS, dtype=np.uint64)


def copies(protection: Protection) -> int:
    """Stored words per vertex. TMR keeps its three copies at consecutive addresses."""
    return 3 if protection == "tmr" else 1


def check_bits(protection: Protection) -> list[int]:
    """The positions of the code bits in a word."""
    return {"parity": [PARITY_AT], "secded": [*range(HAMMING_AT, PARITY_AT + 1)]}.get(protection, [])


def protect(data: Bits, protection: Protection) -> Bits:
    """The stored words for these data words."""
    if protection == "secded":
        data = data | _hamming(data) << np.uint64(HAMMING_AT)
    if protection in ("parity", "secded"):
        data = data | _parity(data) << np.uint64(PARITY_AT)
    return np.repeat(data, copies(protection))


def read(stored: Bits, protection: Protection) -> tuple[Bits, Flags]:
    """The data words after correction, and which of them hold an error that was seen but cannot be corrected."""
    if protection == "tmr":
        a, b, c = stored.reshape(-1, 3).T
        stored = a & b | a & c | b & c
    data = stored & np.uint64(DATA_MASK)
    if protection in ("none", "tmr"):
        return data, np.zeros(len(data), bool)
    odd = _parity(stored) == 1
    if protection == "parity":
        return data, odd
    syndrome = _hamming(data) ^ (stored >> np.uint64(HAMMING_AT) & np.uint64(63))
    return np.where(odd, data ^ _REPAIRS[syndrome], data), ~odd & (syndrome != 0)


def _parity(words: Bits) -> Bits:
    return (np.bitwise_count(words) & 1).astype(np.uint64)


def _hamming(data: Bits) -> Bits:
    return (_parity(data[:, None] & HAMMING_MASKS) << _PLACES).sum(axis=1, dtype=np.uint64)
