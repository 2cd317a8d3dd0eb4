"""How often an upset fault leaves each error in the words of one zone: by one strike, or by several that meet."""

from typing import NamedTuple, Self

import numpy as np

from noisyvote.injection.memory.strikes import Errors
from noisyvote.injection.memory.tallies import Zone
from noisyvote_hw.base import Floats
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.memory.protection import copies


class ErrorRates(NamedTuple):
    """The errors per word and second, for a rate's lower limit, its value and its upper limit."""

    least: Errors
    likely: Errors
    most: Errors

    @classmethod
    def exactly(cls, errors: Errors) -> Self:
        return cls(errors, errors, errors)

    @property
    def is_exact(self) -> bool:
        """Whether the rates are known, and all their patterns were injected."""
        return self.least is self.most and not self.most.others


def alone(zone: Zone, upset: Upset) -> Errors:
    """What single strikes of the zone's height leave, per word and second."""
    if not zone.across_copies:
        return zone.strikes.weighted(zone.code, _of_height(zone, upset))
    # Two wrong copies outvote the third, so the word reads as an unprotected one would.
    return zone.strikes.weighted("none", _of_height(zone, upset)) if zone.code == "tmr" else zone.strikes.none


def corrected(zone: Zone, upset: Upset) -> Errors:
    """The single strikes that the code corrects, per word and second, by what they would leave without it."""
    if zone.across_copies or (zone.code == "tmr" and zone.height > zone.image_words):
        return zone.strikes.none
    return zone.strikes.weighted(zone.code, _of_height(zone, upset), corrected=True)


def hits(zone: Zone, upset: Upset) -> Floats:
    """The strikes of all heights that reach a word, per bit and second and by their width, (3, widths).

    The rows hold those that stay within the word, all of them on average over the words, and all of them in the word
    that takes most. A strike of height h reaches h words, and up to 2h - 1 reach a word at the end of an image.
    """
    shares = np.array(upset.across_words)
    heights = np.minimum(np.arange(1, len(shares) + 1), copies(zone.code) * zone.image_words)
    return np.outer([shares[0], shares @ heights, shares @ (2 * heights - 1)], _by_width(zone, upset))


def in_pairs(zone: Zone, last: Floats, earlier: Floats) -> ErrorRates:
    """What pairs of strikes leave in a word, from the `hits` of the last and those that it may meet.

    The value counts a pair in each word in which it meets. The lower limit counts only strikes within one word. Two
    taller ones can meet in several words, which may act together, so the upper limit takes every read to do harm.
    """

    def pairs(one: Floats, other: Floats) -> Errors:
        return zone.strikes.weighted_pairs(zone.code, one, other / 2)

    (flat, mean, peak), (earlier_flat, earlier_mean, earlier_peak) = last, earlier
    least = pairs(flat, earlier_flat)
    if np.array_equal(flat, peak) and np.array_equal(earlier_flat, earlier_peak):
        return ErrorRates.exactly(least)
    in_one_word = pairs(flat, earlier_peak).plus(pairs(peak - flat, earlier_flat))
    in_several = pairs(peak - flat, earlier_peak - earlier_flat).as_others()
    return ErrorRates(least, pairs(mean, earlier_mean), in_one_word.plus(in_several))


def in_threes(zone: Zone, last: Floats, earlier: Floats, earliest: Floats) -> ErrorRates:
    """What sets of three strikes leave in a word, from the `hits` of each."""
    rates = last.sum(axis=1) * earlier.sum(axis=1) * earliest.sum(axis=1) / 6
    return ErrorRates(*map(zone.strikes.in_threes(zone.code).scaled, rates.tolist()))


def _of_height(zone: Zone, upset: Upset) -> Floats:
    """The strikes of the zone's height, per bit and second and by their width."""
    share = upset.across_words[zone.height - 1] if zone.height <= len(upset.across_words) else 0
    return share * _by_width(zone, upset)


def _by_width(zone: Zone, upset: Upset) -> Floats:
    """Strikes per bit and second in the field, by how many neighbouring bits they flip."""
    shares = np.zeros(zone.strikes.widest)
    shares[: len(upset.adjacent)] = upset.adjacent
    return upset.field_rate_per_bit_s * shares
