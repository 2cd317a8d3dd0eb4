"""The distribution of a link's fade, as a quadrature rule: the mean of f(a) is the sum of chances × f(amplitudes)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote_hw.base import Floats

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_DEEP_EDGES = 2.0 ** np.array([-24, -20, -16, -14, -12, -10, *range(-8, 0)])  # amplitudes, toward which panels shrink
_BULK_EDGES = np.array([-7, -5, -3.5, -2, -1, 0, 1, 2, 3.5, 5, 7.5])  # deviations from the direct path's amplitude
_MERGED_PER_OCTAVE = 6


class FadeStates(NamedTuple):
    """A link's fade as a discrete distribution, given that it is not in outage. The `chances` add up to 1."""

    amplitudes: Floats
    chances: Floats

    def times(self, other: "FadeStates") -> "FadeStates":
        """The product of two independent fades. Nearly equal states are merged, which keeps their mean power."""
        powers: Floats = np.square(np.outer(self.amplitudes, other.amplitudes)).ravel()
        chances: np.ndarray = np.outer(self.chances, other.chances).ravel()
        if min(len(self.chances), len(other.chances)) > 1:
            _, bins = np.unique(np.rint(_MERGED_PER_OCTAVE * np.log2(powers) / 2), return_inverse=True)
            totals = np.bincount(bins, powers * chances)
            chances = np.bincount(bins, chances)
            is_used = chances > 0
            chances = chances[is_used]
            powers = totals[is_used] / chances
        return FadeStates(np.sqrt(powers), chances)


STEADY = FadeStates(np.ones(1), np.ones(1))


@lru_cache(maxsize=256)
def rician(k_factor: float, outage_power: float) -> FadeStates:
    """Gauss-Legendre panels over the Rician density of an amplitude with E[a²] = 1, above the outage level.

    >>> states = rician(3, 0)
    >>> round(float(states.chances @ states.amplitudes**2), 6)
    1.0
    """
    direct = (k_factor / (k_factor + 1)) ** 0.5  # the amplitude of the direct path
    deviation = (2 * k_factor + 2) ** -0.5  # of each component of the scattered paths
    lowest = outage_power**0.5
    edges = np.unique([*_DEEP_EDGES, *(direct + deviation * _BULK_EDGES), lowest + 2 * deviation])
    edges = np.append(lowest, edges[edges > lowest])
    halves = np.diff(edges)[:, None] / 2
    amplitudes = (edges[:-1, None] + halves * (1 + _POINTS)).ravel()
    logs = (
        np.log(amplitudes * scipy.special.i0e(amplitudes * direct / deviation**2))
        - ((amplitudes - direct) / deviation) ** 2 / 2
    )
    chances = (halves * _WEIGHTS).ravel() * np.exp(logs - logs.max())
    if not chances.any():  # an outage level so high that no word passes
        return FadeStates(np.array([lowest]), np.ones(1))
    return FadeStates(amplitudes[chances > 0], chances[chances > 0] / chances.sum())


def stacked_states(fades: list[FadeStates]) -> FadeStates:
    """Several links' states, (links, states). Rows are padded with states of chance 0."""
    shape = len(fades), max(len(own.chances) for own in fades)
    stacked = FadeStates(np.ones(shape), np.zeros(shape))
    for node, (amplitudes, chances) in enumerate(fades):
        stacked.amplitudes[node, : len(chances)] = amplitudes
        stacked.chances[node, : len(chances)] = chances
    return stacked
