"""The closed forms of a digital link: how often a word is lost, and how often its bits are wrong after decoding."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote_hw.base import Floats, Ints, kernel
from noisyvote_hw.channels.digital.codes import CodeName, code_for
from noisyvote_hw.channels.digital.errors import pair_chances

LOWEST_DB = -80.0
_STEP_DB = 0.5
_TINY = 1e-300


class ErrorRates(NamedTuple):
    """Probabilities for one word, at each of some SNRs."""

    loss: Floats  # (snrs,)
    wrong: Floats  # (snrs, bits, bits): that it arrives with both these bits wrong; the diagonal is for single bits


def highest_db(is_qam: bool) -> float:
    """The SNR of a sent bit above which errors are taken to be impossible. The bit error rate there is below 1e-56."""
    return 25.0 if is_qam else 21.0


def error_rates(name: CodeName, bits: int, is_qam: bool, snrs_db: Floats) -> ErrorRates:
    """The error rates of words of `bits` bits at these SNRs (a sent bit's energy over N₀), to four digits or better."""
    found = np.exp(_spline(name, bits, is_qam)(np.clip(snrs_db, LOWEST_DB, highest_db(is_qam))))
    found[(found < 1e3 * _TINY) | (snrs_db > highest_db(is_qam))[:, None]] = 0
    return ErrorRates(found[:, 0], found[:, 1:].reshape(-1, bits, bits))


@cache
def _spline(name: CodeName, bits: int, is_qam: bool) -> Callable[[Floats], Floats]:
    """A cubic spline of the rates' logarithms against the SNR in dB: the loss first, then the flattened `wrong`."""
    code = code_for(name, bits)
    snrs_db = np.arange(LOWEST_DB, highest_db(is_qam) + 0.1, _STEP_DB)
    pairs = np.ascontiguousarray(pair_chances(10 ** (snrs_db / 10), is_qam).T)
    loss, wrong = _sum_patterns(pairs, code.length, code.checks, code.syndromes, code.repairs)
    rates = np.vstack([loss, wrong.reshape(bits * bits, -1)]).T
    spline: Callable[[Floats], Floats] = scipy.interpolate.CubicSpline(snrs_db, np.log(np.maximum(rates, _TINY)))
    return spline


def _sum_patterns(pairs: Floats, length: int, checks: int, syndromes: Ints, repairs: Ints) -> tuple[Floats, Floats]:
    """The probabilities of a loss, (snrs,), and of each two bits being wrong, (bits, bits, snrs), over all errors.

    `pairs`, (4, snrs), holds the probabilities of the error patterns of two bits that are sent together. The errors
    that are left after decoding form a codeword, and so have the syndrome 0.
    """
    bits, corrects = length - checks, bool(repairs.max() > 0)
    loss, wrong = np.zeros(pairs.shape[1]), np.empty((bits, bits, pairs.shape[1]))
    unrepaired = _trellis(pairs, length, checks, syndromes, 0, False)[0]
    for syndrome in range(1 << checks):
        loss += unrepaired[syndrome] * (repairs[syndrome] < 0)
    for b in range(bits):
        for c in range(b + 1):
            totals = _trellis(pairs, length, checks, syndromes, (1 << b | 1 << c) << checks, corrects)
            wrong[b, c] = wrong[c, b] = totals[0, 0] + totals[1, 0]
    return loss, wrong


@kernel
def _trellis(pairs: Floats, length: int, checks: int, syndromes: Ints, required: int, corrects: bool) -> Floats:
    """The probability of the error patterns that include the `required` bits, by syndrome, (2, syndromes, snrs).

    If the code `corrects`, the second layer holds the probability of the patterns at Hamming distance 1 from those,
    which the decoder turns into them. The sum runs over the code's trellis, and subtracts nothing, so tiny rates stay
    accurate.
    """
    totals = np.zeros((2, 1 << checks, pairs.shape[1]))
    totals[0, 0] = 1
    for low in range(0, length, 2):
        is_pair, earlier, totals = low + 1 < length, totals, np.zeros_like(totals)
        own = pairs if is_pair else pairs[:2] + pairs[2:]
        for errors in range(len(own)):
            if ~errors & required >> low & 3:
                continue
            moved = syndromes[low] * (errors & 1) ^ syndromes[low + 1] * (errors >> 1)
            exact, near = own[errors], (own[errors ^ 1] + own[errors ^ 2] if is_pair else own[errors ^ 1]) * corrects
            for syndrome in range(1 << checks):
                for i in range(len(exact)):
                    first, second = earlier[0, syndrome, i], earlier[1, syndrome, i]
                    totals[0, syndrome ^ moved, i] += first * exact[i]
                    totals[1, syndrome ^ moved, i] += second * exact[i] + first * near[i]
    return totals
