"""Every error pattern of a short codeword, sorted by the harm that it does to each word.

Failures of a sum hang on a few patterns that turn the sign and the next bits at once. With this table their probability
is exact, where `errors.draw_candidates` can only sample it. Patterns of one *class* are equally likely at any SNR.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, kernel
from noisyvote_hw.channels.digital.codes import CodeName, code_for
from noisyvote_hw.channels.digital.errors import LOST
from noisyvote_hw.importance.bit_errors import HARM_EDGES, KINDS, Harm

MOST_BITS = 8  # of a word, whose longest codeword then has 4,096 patterns


class PatternTable(NamedTuple):
    """The patterns for each *case*: twice the word's code, plus 1 if it is a rise of the value that does harm."""

    exponents: Ints  # (classes, 5): how many pairs have 0, 1 and 2 errors, and whether a lone top bit is right or wrong
    counts: Floats  # (cases, kinds, classes)
    firsts: Ints  # (cases, kinds, classes): where those patterns begin in `masks`
    masks: np.ndarray  # (cases, patterns): the wrong bits after decoding, or `LOST`


@lru_cache(maxsize=4)
def pattern_table(name: CodeName, is_qam: bool, bit_values: tuple[float, ...]) -> PatternTable:
    """The table for words whose bits add these values when they are set, as shares of the sign bit's."""
    code = code_for(name, len(bit_values))
    patterns = np.arange(1 << code.length)
    wrong = patterns[:, None] >> np.arange(code.length) & 1
    syndromes = np.bitwise_xor.reduce(wrong * code.syndromes[: code.length], axis=1) if code.checks else 0 * patterns
    repairs = np.asarray(code.repairs)[syndromes]
    masks = np.where(repairs < 0, LOST, (patterns ^ repairs) >> code.checks)

    paired = code.length - code.length % 2
    in_pairs = wrong[:, :paired:2] + wrong[:, 1:paired:2]
    top = wrong[:, paired:]
    tallies = [in_pairs == 0, in_pairs == 1, in_pairs == 2, top == 0, top == 1]
    exponents = np.column_stack([marks.sum(axis=1) for marks in tallies])
    keys = wrong.sum(axis=1) * 32  # without 16-QAM errors are independent, and only their number matters
    if is_qam:
        keys += 2 * exponents[:, 2] + exponents[:, 4]
    _, examples, classes = np.unique(keys, return_index=True, return_inverse=True)

    cells = _kinds(np.array(bit_values))[:, masks] * len(examples) + classes
    counts = np.array([np.bincount(own, minlength=KINDS * len(examples)) for own in cells])
    firsts = counts.cumsum(axis=1) - counts
    shape = len(cells), KINDS, len(examples)
    in_order = masks.astype(np.int16)[np.argsort(cells.astype(np.int16), axis=1, kind="stable")]
    return PatternTable(exponents[examples], counts.reshape(shape).astype(float), firsts.reshape(shape), in_order)


def _kinds(bit_values: Floats) -> Ints:
    """The kind of harm of each mask in each case, (cases, masks + 1). The last column is that of `LOST`."""
    codes = np.arange(1 << len(bit_values))
    values = (codes[:, None] >> np.arange(len(bit_values)) & 1) @ bit_values
    falls = values[:, None] - values[codes[:, None] ^ codes]
    harms = np.stack([falls, -falls], axis=1).reshape(-1, len(codes))
    turns = (codes >= len(codes) // 2) & (harms > 0)
    kinds = np.where(turns, Harm.SIGN + np.digitize(harms, HARM_EDGES[1:]), 1 + np.digitize(harms, HARM_EDGES[:1]))
    kinds[:, 0] = Harm.NONE
    return np.column_stack([kinds, np.full(len(kinds), Harm.DETECTED)])


@kernel
def draw_tabulated(
    table: PatternTable, pairs: Floats, cases: Ints, is_strong: Flags, uniforms: Floats
) -> tuple[Floats, Ints]:
    """The probability of each kind of harm to each word, and a mask of that kind. Both are (words, kinds).

    `pairs` holds each word's `errors.pair_chances`. A word that `is_strong` hardly matters, and is given just one wrong
    mask, which stands for all. Only one of a word's masks is ever used, so they can share a uniform draw.
    """
    exponents, counts, firsts, listed = table
    kinds, classes = counts.shape[1:]
    chances, masks = np.zeros((len(cases), kinds)), np.zeros((len(cases), kinds), np.int64)
    most = exponents[0, 0]
    powers, each, known = np.ones((3, most + 1)), np.empty(classes), -1.0
    for word, case in enumerate(cases):
        neither, one, both = pairs[word, 0], pairs[word, 1], pairs[word, 3]
        if one != known:
            known = one
            for j in range(most):
                powers[0, j + 1], powers[1, j + 1] = powers[0, j] * neither, _times(powers[1, j], one)
                powers[2, j + 1] = _times(powers[2, j], both)
            for c in range(classes):
                top = neither + one if exponents[c, 3] else one + both if exponents[c, 4] else 1.0
                errors = _times(powers[1, exponents[c, 1]], powers[2, exponents[c, 2]])
                each[c] = _times(errors, top) * powers[0, exponents[c, 0]]
        wrong = 0.0
        for kind in range(kinds):
            chance = 0.0
            for c in range(classes):
                chance += each[c] * counts[case, kind, c]
            chances[word, kind] = chance
            wrong += chance if 0 < kind < kinds - 1 else 0.0
        masks[word, -1] = LOST
        left = uniforms[word] * wrong
        for kind in range(1, kinds - 1):
            chance = chances[word, kind]
            if not is_strong[word]:
                within = uniforms[word] * chance
            else:
                within, left = left, left - chance
                chances[word, kind] = wrong if 0 <= within < chance else 0.0
            for c in range(classes if chances[word, kind] > 0 else 0):
                mass = each[c] * counts[case, kind, c]
                if within < mass:
                    place = min(int(within / each[c]), int(counts[case, kind, c]) - 1)
                    masks[word, kind] = listed[case, firsts[case, kind, c] + place]
                    break
                within -= mass
    return chances, masks


@kernel
def _times(first: float, second: float) -> float:
    """A product of probabilities that is 0 where it could underflow, as subnormal numbers are very slow."""
    return first * second if first > 1e-145 and second > 1e-145 else 0.0
