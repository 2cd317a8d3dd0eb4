"""The errors that strikes leave in a word after decoding, alone and when several meet in it between scrubs.

A *strike* flips one stored bit of a word or several neighbours, and may do the same in the next words (`spans.py`).
Its *error pattern* is the data bits that are wrong once the code has done its work. The codes are linear, so the
pattern is the same in every word, and is found on a word of zeros. One injection of these patterns into the
unprotected words therefore serves every protection.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple, Self, get_args

import numpy as np

from noisyvote_hw.base import Bits, Flags, Floats, Ints
from noisyvote_hw.memory import Protection, protection
from noisyvote_hw.memory.layout import WordLayout

PROTECTIONS: tuple[Protection, ...] = get_args(Protection)


class Errors(NamedTuple):
    """Some strikes, or sets of strikes, counted by what is then read from the word."""

    injected: Floats  # by error pattern, for the patterns that are injected
    flagged: float = 0  # those that the code detects
    others: float = 0  # with an unflagged error pattern that is not injected
    other_bits: float = 0  # the wrong bits of all the `others` together

    def scaled(self, factor: float) -> "Errors":
        return Errors(self.injected * factor, *(count * factor for count in self[1:]))

    def plus(self, more: "Errors") -> "Errors":
        return Errors(self.injected + more.injected, *(a + b for a, b in zip(self[1:], more[1:], strict=True)))

    def as_others(self) -> "Errors":
        """The same strikes, if none of their patterns had been injected."""
        return self._replace(injected=np.zeros_like(self.injected), others=self.unflagged)

    @property
    def unflagged(self) -> float:
        return float(self.injected.sum()) + self.others


@dataclass(frozen=True)
class Strikes:
    """All strikes on words that use these bit positions, of up to `widest` neighbouring bits."""

    positions: tuple[int, ...]
    widest: int

    @classmethod
    @cache
    def of(cls, positions: tuple[int, ...], widest: int) -> Self:
        """The one instance for these positions and this width, so that its tables are made once."""
        return cls(positions, widest)

    def layout(self, code: Protection) -> WordLayout:
        return WordLayout.of(self.positions, code)

    @cached_property
    def patterns(self) -> Ints:
        """Every error in the data that one strike leaves under some protection. The single flips come first."""
        struck = [self._read(code, self._strikes(code, width))[0] for code in PROTECTIONS for width in self.widths]
        return np.array([pattern for pattern in dict.fromkeys(np.concatenate(struck).tolist()) if pattern])

    @property
    def widths(self) -> range:
        return range(1, self.widest + 1)

    @property
    def data_bits(self) -> int:
        return len(self.positions)

    def word_bits(self, code: Protection) -> int:
        """The stored bits of a data word, with check bits and copies."""
        return self.layout(code).bits_per_data_word

    def single_flips(self, code: Protection) -> tuple[Ints, Flags]:
        """For each stored bit of a data word, the index of the pattern that its flip leaves or -1, and its flag."""
        errors, flagged = self._read(code, self._strikes(code, 1))
        return self._index(errors), flagged

    @cache  # noqa: B019
    def alone(self, code: Protection, width: int) -> Errors:
        """The strikes of this width, one at each stored bit of a data word."""
        return self._counted(*self._read(code, self._strikes(code, width)))

    @cache  # noqa: B019
    def corrected(self, code: Protection, width: int) -> Errors:
        """The strikes of this width that the code corrects, by the error that each would leave without it."""
        strikes, is_flagged = self._stopped(code, width)
        flips = np.bitwise_or.reduce(strikes[~is_flagged], axis=1)
        return self._counted(*self._read("none", flips[:, None]))

    @cache  # noqa: B019
    def in_pairs(self, code: Protection, first: int, second: int) -> Errors:
        """The ordered pairs of strikes of these widths that do together what neither does alone."""
        one, one_flagged = self._stopped(code, first)
        other, other_flagged = self._stopped(code, second)
        errors, flagged = self._read(code, one[:, None] ^ other)
        return self._counted(errors, flagged & ~(one_flagged[:, None] | other_flagged))

    def in_threes(self, code: Protection) -> Errors:
        """The ordered sets of three single flips under SECDED, each taken to get past it. Other codes fail at two."""
        count = math.perm(self.word_bits(code), 3) if code == "secded" else 0
        return Errors(np.zeros(len(self.patterns)), 0, count, 3 * count)

    def weighted(self, code: Protection, rates: Floats, corrected: bool = False) -> Errors:
        """The single strikes, or the `corrected` ones, at these rates per bit for the widths from 1 up."""
        of_width = self.corrected if corrected else self.alone
        total = self.none
        for width, rate in enumerate(rates, 1):
            total = total.plus(of_width(code, width).scaled(rate))
        return total

    def weighted_pairs(self, code: Protection, first: Floats, second: Floats) -> Errors:
        """The ordered pairs of strikes, each weighted by the product of its two widths' rates."""
        total = self.none
        for (one, rate), (other, other_rate) in product(enumerate(first, 1), enumerate(second, 1)):
            total = total.plus(self.in_pairs(code, one, other).scaled(rate * other_rate))
        return total

    @property
    def none(self) -> Errors:
        return Errors(np.zeros(len(self.patterns)))

    def _strikes(self, code: Protection, width: int) -> Bits:
        return self.layout(code).strikes(width)

    def _stopped(self, code: Protection, width: int) -> tuple[Bits, Flags]:
        """The strikes of this width that the code corrects or flags when they come alone, and which it flags."""
        strikes = self._strikes(code, width)
        errors, flagged = self._read(code, strikes)
        return strikes[errors == 0], flagged[errors == 0]

    def _read(self, code: Protection, flips: Bits) -> tuple[Ints, Flags]:
        """The unflagged error in the data, and whether the word is flagged. The last axis is over the copies."""
        data, flagged = protection.read(flips.ravel(), code)
        errors = np.where(flagged, 0, data.astype(np.int64) & self.layout("none").used_mask)
        return errors.reshape(flips.shape[:-1]), flagged.reshape(flips.shape[:-1])

    def _index(self, errors: Ints) -> Ints:
        """Each error's place among the patterns, or -1."""
        order = np.argsort(self.patterns)
        nearest = order[np.minimum(np.searchsorted(self.patterns, errors, sorter=order), len(order) - 1)]
        return np.where(self.patterns[nearest] == errors, nearest, -1)

    def _counted(self, errors: Ints, flagged: Flags) -> Errors:
        errors = errors[errors != 0]
        index = self._index(errors)
        injected = np.bincount(index[index >= 0], minlength=len(self.patterns))
        others = errors[index < 0]
        return Errors(injected.astype(float), int(flagged.sum()), len(others), int(np.bitwise_count(others).sum()))
