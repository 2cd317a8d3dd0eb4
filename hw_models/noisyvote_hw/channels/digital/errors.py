"""Drawing a codeword's bit errors, and decoding them.

A codeword is sent in pairs of bits, from its lowest. A pair is two BPSK symbols, one QPSK symbol, or one axis of a
16-QAM symbol. The bits are scrambled, and a pair's two swap places at random, so errors do not depend on the word and
each bit has the modulation's mean error rate. The top bit of a codeword of odd length stands alone.

Error patterns are drawn in two steps: first a *stratum*, whose probability is exact however small, and then a pattern
within it. Stratum 3t + k has the two-bit error pattern t in the top pair, whose higher bit is the sign, and k errors
in the other pairs, where k = 2 stands for two or more.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints, Singles, inlined, kernel
from noisyvote_hw.base.jit import trailing_zeros

STRATA = 12
LEAST_ERRORS = np.add.outer([0, 1, 1, 2], [0, 1, 2]).ravel()  # in each stratum
SIGN_IS_WRONG = np.arange(STRATA) >= 6
LOST = -1  # in place of a mask: the word failed its check
_IMPOSSIBLE = 1e-290  # importance sampling draws no errors whose probability is below this
_MOST_PAIRS = 19  # in the longest codeword
_BOUNDS = 1024  # the entries in the table of `error_bounds`
_BOUNDS_PER_SNR = 8  # its entries for each unit of linear SNR


class Transmission(NamedTuple):
    """How some links send their words, with an entry or a row for each link."""

    is_qam: bool
    snrs: Floats  # the energy of one sent bit over N₀, at the link's gain and a fade of 1
    lengths: Ints  # this and the rest are those of each link's `Code`
    checks: Ints
    syndromes: Ints
    repairs: Ints


@inlined
def _pair(snr: float, is_qam: bool) -> tuple[float, float, float]:
    """The probabilities that neither bit of a pair is wrong, that a given one alone is, and that both are."""
    if not is_qam:
        flip = 0.5 * math.erfc(math.sqrt(snr))
        return (1 - flip) * (1 - flip), flip * (1 - flip), flip * flip
    step = math.sqrt(0.4 * snr)  # Gray 4-PAM: noise passes the first, second or third threshold
    first, second, third = 0.5 * math.erfc(step), 0.5 * math.erfc(3 * step), 0.5 * math.erfc(5 * step)
    return 1 - 1.5 * first, (3 * first - 2 * second + third) / 4, second - third / 2


@kernel
def pair_chances(snrs: Floats, is_qam: bool) -> Floats:
    """The chance of each of a pair's four patterns of errors, (snrs, 4)."""
    chances = np.empty((len(snrs), 4))
    for i in range(len(snrs)):
        chances[i, 0], chances[i, 1], chances[i, 3] = _pair(snrs[i], is_qam)
        chances[i, 2] = chances[i, 1]
    return chances


@inlined
def _stratify(pair: Any, length: int, at_least: Any, chances: Any) -> None:
    """Fill `chances` with each stratum's probability, and `at_least[j, k]` with that of k or more errors in j pairs."""
    (neither, one, both), clean, single = pair, 1.0, 0.0
    at_least[0, 0], at_least[0, 1], at_least[0, 2] = 1.0, 0.0, 0.0
    others = (length - 1) // 2
    for j in range(others):
        at_least[j + 1, 0], at_least[j + 1, 1] = 1.0, 2 * one + both + neither * at_least[j, 1]
        at_least[j + 1, 2] = both + 2 * one * at_least[j, 1] + neither * at_least[j, 2]
        clean, single = clean * neither, single * neither + 2 * one * clean
    tops = (neither + one, 0.0, one + both, 0.0) if length % 2 else (neither, one, one, both)
    for t in range(4):
        chances[3 * t], chances[3 * t + 1] = tops[t] * clean, tops[t] * single
        chances[3 * t + 2] = tops[t] * at_least[others, 2]


@inlined
def _pattern(stratum: int, uniform: float, pair: Any, length: int, at_least: Any) -> int:
    """Draw an error pattern from this stratum. One uniform draw serves all choices, and is rescaled after each."""
    (neither, one, both), others, needed = pair, (length - 1) // 2, stratum % 3
    pattern = (stratum // 3 >> length % 2) << 2 * others
    if needed == 1:
        return int(pattern | 1 << min(int(uniform * 2 * others), 2 * others - 1))
    for j in range(others - 1 if needed else -1, -1, -1):
        single, left = one * at_least[j, max(needed - 1, 0)], uniform * at_least[j + 1, needed]
        clean = neither * at_least[j, needed]
        if left < both or single + clean == 0:
            errors, uniform, needed = 3, left / both, 0
        elif left - both < 2 * single or clean == 0:
            errors = 1 if left - both < single else 2
            uniform, needed = (left - both) / single - (errors - 1), max(needed - 1, 0)
        else:
            errors, uniform = 0, (left - both - 2 * single) / clean
        pattern |= errors << 2 * j
    return int(pattern)


@inlined
def _decoded(pattern: int, links: Any, k: int) -> int:
    """The mask of the word's bits that are still wrong after decoding, or `LOST`."""
    syndrome = 0
    for place in range(links.lengths[k] if links.checks[k] else 0):
        syndrome ^= links.syndromes[k, place] * (pattern >> place & 1)
    repair = links.repairs[k, syndrome]
    return LOST if repair < 0 else int((pattern ^ repair) >> links.checks[k])


@inlined
def _snr(links: Any, inverse_fades: Any, k: int, i: int) -> float:
    """The linear SNR of link k at inference i."""
    return float(links.snrs[k] / np.float64(inverse_fades[k, i]) ** 2 if inverse_fades.shape[1] else links.snrs[k])


def error_bounds(is_qam: bool) -> Floats:
    """A table of upper bounds on the probability of any error in a pair, against the SNR.

    It lets `draw_errors` pass most words as correct without evaluating the error function.
    """
    return np.asarray(pair_chances(np.arange(_BOUNDS) / _BOUNDS_PER_SNR, is_qam)[:, 1:].sum(axis=1))


@kernel
def draw_errors(
    links: Transmission, inverse_fades: Singles, uniforms: Floats, bounds: Floats, found: Ints
) -> tuple[int, int]:
    """Draw each word's errors from its one uniform number, (links, inferences). Without fades, give an empty table.

    Each word that is wrong or lost after decoding fills a column of `found` with its link, its inference and its mask.
    Returns their number, and the number of bit errors before decoding.
    """
    at_least, chances, words, bits = np.empty((_MOST_PAIRS + 1, 3)), np.empty(STRATA), 0, 0
    for k in range(len(uniforms)):
        length, known, pair, wrong = links.lengths[k], -1.0, (1.0, 0.0, 0.0), 1.0
        for i in range(uniforms.shape[1]):
            snr, left = _snr(links, inverse_fades, k, i), uniforms[k, i]
            if snr != known:
                if left >= (length + 1) // 2 * bounds[int(min(snr * _BOUNDS_PER_SNR, _BOUNDS - 1))]:
                    continue
                known, pair = snr, _pair(snr, links.is_qam)
                _stratify(pair, length, at_least, chances)
                wrong = chances[1:].sum()
            for stratum in range(1, STRATA if left < wrong else 0):
                if left < chances[stratum]:
                    pattern = _pattern(stratum, left / chances[stratum], pair, length, at_least)
                    mask = _decoded(pattern, links, k)
                    if mask:
                        found[0, words], found[1, words], found[2, words], words = k, i, mask, words + 1
                    while pattern:
                        pattern, bits = pattern & (pattern - 1), bits + 1
                    break
                left -= chances[stratum]
    return words, bits


class SentWords(NamedTuple):
    """The words whose errors `draw_candidates` classes by their harm. The first two are (inferences, links)."""

    codes: Ints
    directions: Floats  # +1 where a fall of the word's value does harm, and -1 where a rise does
    bit_values: Floats  # (links, bits): what each bit adds to the value when it is set, as a share of the sign bit's


@kernel
def draw_candidates(
    links: Transmission,
    inverse_fades: Singles,
    sent: SentWords,
    groups: Ints,
    tries: Ints,
    edges: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Ints]:
    """For importance sampling: the probability of each kind of harm, and a decoded error mask of that kind.

    Both are (inferences, links, kinds). The kinds are those of `Harm`, and `edges` are `HARM_EDGES`.
    `groups` gives each stratum's group: 0 if it does no harm, 1 if its sign bit is wrong, 3 if it is sure to be lost,
    and else 2. About `tries` evenly spaced patterns stand in for each word's, and share their group's probability.
    So a kind that is picked at these probabilities brings a mask that has exactly the true distribution.
    """
    at_least, own, by_group = np.empty((_MOST_PAIRS + 1, 3)), np.empty(STRATA), np.empty(4)
    shape = (len(tries), len(links.snrs), len(edges) + 4)
    chances, masks = np.zeros(shape), np.zeros(shape, np.int64)
    syndromes, repairs, (codes, directions, bit_values) = links.syndromes, links.repairs, sent
    snrs, lengths, all_checks, is_qam = links.snrs, links.lengths, links.checks, links.is_qam
    known, pair = -1.0, (1.0, 0.0, 0.0)
    for i in range(len(tries)):
        for k in range(len(snrs)):
            snr = snrs[k] / np.float64(inverse_fades[k, i]) ** 2 if inverse_fades.shape[1] else snrs[k]
            length, checks = lengths[k], all_checks[k]
            if snr != known or length != lengths[k - 1]:
                known, pair = snr, _pair(snr, is_qam)
                _stratify(pair, length, at_least, own)
                by_group[0] = by_group[1] = by_group[2] = by_group[3] = 0.0
                for stratum in range(STRATA):
                    by_group[groups[stratum]] += own[stratum]
            chances[i, k, 0], chances[i, k, -1], masks[i, k, -1] = by_group[0], by_group[3], LOST
            for group in range(1, 3):
                if by_group[group] < _IMPOSSIBLE:
                    continue
                mass = by_group[group] / max(tries[i, k] // 2, 1)
                left = rng.random() * mass
                for stratum in range(STRATA):
                    if groups[stratum] != group:
                        continue
                    while left < own[stratum]:
                        pattern = _pattern(stratum, left / own[stratum], pair, length, at_least)
                        left += mass

                        # This is `_decoded`, over the wrong bits alone, as it is the busiest loop.
                        syndrome, rest = 0, pattern if checks else 0
                        while rest:
                            syndrome, rest = syndrome ^ syndromes[k, trailing_zeros(rest)], rest & (rest - 1)
                        if repairs[k, syndrome] < 0:
                            chances[i, k, -1] += mass
                            continue
                        mask = rest = (pattern ^ repairs[k, syndrome]) >> checks

                        fall = 0.0
                        while rest:
                            bit, rest = trailing_zeros(rest), rest & (rest - 1)
                            fall += (2 * (codes[i, k] >> bit & 1) - 1) * bit_values[k, bit]
                        harm = fall * directions[i, k]
                        kind = int(mask > 0) + int(harm >= edges[0])
                        if harm > 0 and mask >> (length - checks - 1):
                            kind = 3
                            for edge in range(1, len(edges)):
                                kind += harm >= edges[edge]
                        chances[i, k, kind] += mass
                        if not masks[i, k, kind] or rng.random() * chances[i, k, kind] < mass:  # reservoir sampling
                            masks[i, k, kind] = mask
                    left -= own[stratum]
    return chances, masks
