"""Words of one bit, each of which is flipped with its node's own probability."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from noisyvote.combiners.linear_form import LinearForm
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.signal import WordDistribution

_ROUNDING = 1e-12


class FlippedSigns(NamedTuple):
    """The live nodes' words, (nodes, rows), as they are when kept and when flipped."""

    kept: Floats
    flipped: Floats
    chances: Floats  # of a flip, (nodes,)

    def chance_of(self, sign: int) -> Floats:
        """The probability that each word has this sign."""
        flips = self.chances[:, None]
        return np.asarray((1 - flips) * (np.sign(self.kept) == sign) + flips * (np.sign(self.flipped) == sign))

    def is_vote(self, form: LinearForm) -> bool:
        """Whether this weighted sum counts every word alike, and decides a tie as a vote does."""
        sizes = form.weights[:, None] * np.abs([self.kept, self.flipped])
        is_plain = not form.intercept and form.tie > 0 and not np.any(form.stand_ins)
        return bool(is_plain and sizes.min() > 0 and np.ptp(sizes) == 0)

    def patterns(self) -> Iterator[tuple[float, Floats]]:
        """The probability and the words of each pattern of flips."""
        for flips in map(np.array, product((False, True), repeat=len(self.chances))):
            chance = np.where(flips, self.chances, 1 - self.chances).prod()
            yield float(chance), np.where(flips[:, None], self.flipped, self.kept)


def flipped_signs(distribution: WordDistribution, live: Ints) -> FlippedSigns | None:
    """The live nodes' words as flipped signs, or None if none flips or anything else but Gaussian noise is random."""
    if not distribution.flips:
        return None
    kept = distribution.mean.copy()
    moves = np.zeros(distribution.mean.shape)
    chances = np.zeros(len(distribution.mean))
    for node, (chance, before, move) in distribution.flips.items():
        kept[node], moves[node], chances[node] = before, move, chance
    # If the flips alone do not give the distribution's moments, some other effect has changed the words too.
    mean = kept + chances[:, None] * moves
    variance = (chances * (1 - chances))[:, None] * np.square(moves)
    for expected, found in ((mean, distribution.mean), (variance, distribution.variance)):
        if not np.allclose(expected[live], found[live], rtol=_ROUNDING, atol=0):
            return None
    return FlippedSigns(kept[live], (kept + moves)[live], chances[live])
