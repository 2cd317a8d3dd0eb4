"""What a link does to a word, to second order, and how that varies with the strength at which the word is received."""

from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints, kernel

_LEAST_SLOPE = 1e-6
_TINY = 1e-300


class LinkResponse(NamedTuple):
    """A linear model of a link: a word x arrives as mean + offset + slope × (x - mean), plus uncorrelated noise.

    The mean is the word's on the training rows. All four arrays have a row for each node, and the gain is divided out.
    """

    slope: Floats
    offset: Floats
    variance: Floats
    loss: Floats  # the probability that it does not arrive

    @property
    def noise(self) -> Floats:
        """The noise variance referred to the input, variance / slope².

        It grows without limit as the slope falls to 0.
        """
        return self.variance / np.maximum(np.square(self.slope), _LEAST_SLOPE**2)

    def squared_error(self, variances: Floats, spreads: Floats) -> Floats:
        """The mean squared error of words with these `variances`, if a lost word has the squared error `spreads`."""
        arrived = self.variance + np.square(self.offset) + np.square(1 - self.slope) * variances
        return (1 - self.loss) * arrived + self.loss * spreads

    def then(self, later: "LinkResponse") -> "LinkResponse":
        """The response of this link followed by another."""
        return LinkResponse(
            self.slope * later.slope,
            self.offset * later.slope + later.offset,
            self.variance * np.square(later.slope) + later.variance,
            self.loss + later.loss * (1 - self.loss),
        )


class ResponseCurve(NamedTuple):
    """Some nodes' responses, tabulated at even steps of the received level 20 log₁₀(gain × fade), in decibels."""

    firsts_db: Floats  # each node's level in the table's first column
    step_db: float
    table: Floats  # (nodes, levels, 4): the slope, the offset, and the logarithms of the variance and the loss
    garbles: bool = False  # whether its errors are those of bits, which leave most words exact and ruin a few

    @classmethod
    def through(cls, firsts_db: Floats, step_db: float, found: LinkResponse) -> "ResponseCurve":
        """The curve through responses that are shaped (nodes, levels)."""
        logs = [np.log(np.maximum(values, _TINY)) for values in (found.variance, found.loss)]
        return cls(firsts_db, step_db, np.stack([found.slope, found.offset, *logs], axis=-1))

    def of(self, places: Ints) -> "ResponseCurve":
        """The curves of these rows of the table only."""
        return self._replace(firsts_db=self.firsts_db[places], table=self.table[places])

    def at(self, amplitudes: Floats) -> LinkResponse:
        """The responses at these products of gain and fade, (nodes, any number), clamped to the ends of the table."""
        columns = (20 * np.log10(amplitudes) - self.firsts_db[:, None]) / self.step_db
        slope, offset, *logs = _interpolate(self.table, np.ascontiguousarray(columns))
        return LinkResponse(slope, offset, *(np.exp(values) * (values > np.log(_TINY) + 1) for values in logs))


@kernel
def _interpolate(table: Floats, columns: Floats) -> Floats:
    """Interpolate the table linearly at these fractional columns, (nodes, n). Returns (4, nodes, n)."""
    found, last = np.empty((4, *columns.shape)), table.shape[1] - 1
    for node in range(len(columns)):
        for i in range(columns.shape[1]):
            column = min(max(columns[node, i], 0.0), last)
            left = min(int(column), last - 1)
            for k in range(4):
                below, above = table[node, left, k], table[node, left + 1, k]
                found[k, node, i] = below + (column - left) * (above - below)
    return found
