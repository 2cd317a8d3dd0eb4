"""Where a measured curve falls to a given level, such as the SNR at which an error is reached, with limits on that."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.analysis.intervals.confidence import Estimate
from noisyvote_hw.base import Floats

# A curve's *bend* is the shortest length of x over which its slope can change by a factor of e. For a + b / SNR that is
# 4.3 dB, and for an error rate with a floor it is somewhat less.
BEND_DB = 3.5
_STEPS = 257  # the points of the grid on which a curve is evaluated between two measurements
_HIGHEST_RATE = 0.499  # the margin Q⁻¹(y) is 0 at a rate of 0.5, and has no logarithm from there on


class _Gap(NamedTuple):
    """The gap between two points in which a curve crosses the level, with up to two points on each side of it."""

    xs: Floats
    heights: Floats  # the points' y, on a scale that straightens the curve
    at: int  # the index of the first point that is at or below the level
    level: float  # on the scale of `heights`

    @property
    def grid(self) -> Floats:
        """Evenly spaced x across the gap, from the point below the level back to the point above it."""
        return np.linspace(self.xs[self.at], self.xs[self.at - 1], _STEPS)


def _find_gap(xs: Floats, ys: Floats, level: float, is_rate: bool) -> _Gap | None:
    """The gap in which the curve first falls to the level; None if there is none that can be put on a log scale.

    The scale is log y for a mean. For a rate it is minus the logarithm of the margin Q⁻¹(y), which is linear in dB.
    """
    at = int(np.argmax(ys <= level))
    if level <= 0 or at == 0 or ys[at] <= 0 or not np.isfinite(ys[at - 1]):
        return None
    by_margin = is_rate and ys[at - 1] < _HIGHEST_RATE
    ceiling = _HIGHEST_RATE if by_margin else np.inf
    near = [index for index in range(max(at - 2, 0), min(at + 2, len(ys))) if 0 < ys[index] < ceiling]
    values = np.append(ys[near], level)
    heights = -np.log(-scipy.special.ndtri(values)) if by_margin else np.log(values)
    return _Gap(xs[near], heights[:-1], near.index(at), heights[-1])


def crossing(xs: Floats, ys: Floats, level: float, is_rate: bool = False, is_straight: bool = False) -> float | None:
    """The first x at which y falls to the level; None if the curve does not pass it.

    Between its points the curve is a monotone cubic, or a straight line, on a scale that straightens it.

    >>> from noisyvote.theory.classification import q
    >>> decibels = np.array([-20.0, -10, 0])
    >>> round(crossing(decibels, q(10 ** (decibels / 20)), float(q(10 ** (-13 / 20))), is_rate=True), 6)
    -13.0
    """
    below = np.flatnonzero(ys <= level)
    if level <= 0 or not len(below):
        return None
    if ys[below[0]] == level:
        return float(xs[below[0]])
    gap = _find_gap(xs, ys, level, is_rate)
    if gap is None:
        return None
    curve = np.linspace(gap.heights[gap.at], gap.heights[gap.at - 1], _STEPS)
    if not is_straight and len(gap.xs) > 2:
        order = np.argsort(gap.xs)
        curve = scipy.interpolate.PchipInterpolator(gap.xs[order], gap.heights[order])(gap.grid)
    return float(np.interp(gap.level, curve, gap.grid))


def bracket(xs: Floats, ys: Floats, level: float, is_rate: bool = False, bend: float = 0) -> tuple[float, float]:
    """The least and the greatest x at which a curve through these points may first fall to the level. `xs` must ascend.

    With `bend` 0 nothing is known of the curve's shape, so that is the whole gap between two points. Otherwise the
    slope changes by at most a factor of e over a length `bend`, or over a shorter one if the points show that. The
    curve then stays within Lagrange's remainder of a polynomial through the points nearby.

    >>> xs, ys = np.array([-30.0, 10]), np.array([100.0, 1])
    >>> bracket(xs, ys, 10), np.round(bracket(xs, ys, 10, bend=BEND_DB)).tolist()
    ((-30.0, 10.0), [-27.0, 7.0])
    """
    below = np.flatnonzero(ys <= level)
    if not len(below):
        return float(xs[-1]), math.inf
    low = float(xs[below[0] - 1]) if below[0] else -math.inf
    high = float(xs[below[0]])
    gap = _find_gap(xs, ys, level, is_rate) if bend else None
    if gap is None:
        return low, high
    bend = min(bend, _observed_bend(gap))
    if not bend:
        return low, high

    # Of all runs of points that span the gap, take the one whose polynomial has the narrowest band of error.
    runs = [slice(first, stop) for first, stop in product(range(gap.at), range(gap.at + 1, len(gap.xs) + 1))]
    curve, error = min((_polynomial(gap, run, bend) for run in runs), key=lambda fit: fit[1].max())

    # Each limit is where one edge of the band first meets the level, coming from that limit's end of the gap.
    high = _first_zero(gap.grid, gap.level - (curve + error))
    low = _first_zero(gap.grid[::-1], (curve - error - gap.level)[::-1])
    value = crossing(xs, ys, level, is_rate)
    if value is None:
        return low, high
    return min(low, value), max(high, value)


def _observed_bend(gap: _Gap) -> float:
    """The shortest length over which these points' slopes change by a factor of e; 0 if they do not all fall."""
    slopes = np.diff(gap.heights) / np.diff(gap.xs)
    middles = (gap.xs[1:] + gap.xs[:-1]) / 2
    if slopes.max() >= 0:
        return 0
    return 1 / float(np.abs(np.diff(np.log(-slopes)) / np.diff(middles)).max(initial=1e-9))


def _polynomial(gap: _Gap, used: slice, bend: float) -> tuple[Floats, Floats]:
    """The polynomial through the `used` points, and Lagrange's bound on its error, both on the gap's grid."""
    xs = gap.xs[used]
    heights = gap.heights[used]
    count = len(gap.xs[used])
    curve = np.polynomial.Polynomial.fit(xs, heights, count - 1)(gap.grid)
    steepest = np.abs(np.diff(heights) / np.diff(xs)).max()
    distances = np.abs(gap.grid[:, None] - xs).prod(axis=1)
    return curve, steepest * distances / (math.factorial(count) * bend ** (count - 1))


def _first_zero(xs: Floats, ys: Floats) -> float:
    """The x at which `ys`, which start at or above 0, first fall below 0; the last x if they never do."""
    if not (ys < 0).any():
        return float(xs[-1])
    at = int(np.argmax(ys < 0))
    if at == 0:
        return float(xs[0])
    return float(np.interp(0, ys[[at, at - 1]], xs[[at, at - 1]]))


def crossing_interval(xs: Floats, estimates: Floats, level: Estimate, is_rate: bool, bend: float) -> Estimate | None:
    """The x at which an estimated curve falls to an estimated level, with its limits; None if it does not.

    `estimates` is (points, 3): each point's value, lower limit and upper limit. The limits of x allow for those of the
    curve and of the level, and for the error of interpolation.
    """
    values, lows, highs = estimates.T
    value = crossing(xs, values, level.value, is_rate)
    if value is None:
        return None
    least, most = bracket(xs, values, level.value, is_rate, bend)
    low = bracket(xs, lows, level.high, is_rate, bend)[0]
    high = bracket(xs, highs, level.low, is_rate, bend)[1]
    return Estimate(value, min(low, least), max(high, most))
