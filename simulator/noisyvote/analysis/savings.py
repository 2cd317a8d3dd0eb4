"""Figures that are read off a sweep's curves: where a target is reached, and what is saved at equal power sent.

A gain policy can lower the error by sending more power, so a gap in SNR between two curves is not yet a saving. Savings
are therefore read along the *drive*: the power sent over the swept noise, in decibels.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote.analysis.estimates import MetricEstimate
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.tradeoffs import curves, numeric_paths
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.statistics import intervals
from noisyvote.statistics.crossings import BEND_DB, bracket, crossing, crossing_interval
from noisyvote.statistics.intervals import Estimate
from noisyvote_hw.base import Floats

EQUAL_POWER_DB = 0.1  # powers that differ by less count as equal
_BUDGET = "gains.budget"
_UNSEEN_FACTOR = 2.5  # an interval this much wider than the trials' spread allows for something that they did not see


class TargetCrossing(NamedTuple):
    """The least swept value that brings a metric within a target, or the most if the metric rises with it."""

    is_most: bool
    shown: float | None  # the first swept value whose whole interval is within the target
    crossing: Estimate | None  # where a curve through the measured values meets the target
    power: float | None = None  # what is sent there


class _Reading(NamedTuple):
    """A drive in dB, with what is needed to subtract another that was read from the same trials."""

    drive: Estimate
    off_by: tuple[float, float]  # how far below and above its value interpolation alone may put it
    left_out: Floats | None  # its value with each group of trials left out, if the trials' spread is all that matters

    def minus(self, other: "_Reading") -> Estimate:
        """The difference: by a jackknife over the trials, which keeps the two paired, or else from their limits."""
        if self.left_out is None or other.left_out is None or len(self.left_out) != len(other.left_out):
            return self.drive.minus(other.drive)
        value, low, high = intervals.jackknife(self.drive.value - other.drive.value, self.left_out - other.left_out)
        return Estimate(value, low - self.off_by[0] - other.off_by[1], high + self.off_by[1] + other.off_by[0])


@dataclass(frozen=True, eq=False)
class Curve:
    """The simulated points along a swept path, in order, for one setting of the other paths."""

    title: str
    path: str
    points: list[Finding]

    @classmethod
    def all(cls, findings: Sequence[Finding], path: str) -> list["Curve"]:
        simulated = [point for point in findings if point.trials]
        return [cls(title, path, points) for title, points in curves(simulated, path).items()] if simulated else []

    @property
    def has_fitted_gains(self) -> bool:
        """Whether its gains were made for the robust combiner."""
        return self.points[0].plan.gains_are_fitted

    def rivals(self, others: Sequence["Curve"]) -> list["Curve"]:
        """The curves that differ from this in their gain policy at most; those without fitted gains come first."""
        own = _but_policy(self.points[0], self.path)
        found = [other for other in others if _but_policy(other.points[0], self.path) == own]
        return sorted(found, key=lambda curve: curve.has_fitted_gains)

    def reach(self, combiner: str, metric: str, target: float) -> TargetCrossing:
        """Find where along the path a combiner's metric comes within the target."""
        points = [point for point in self.points if point.estimate(combiner, metric)]
        if not points:
            return TargetCrossing(False, None, None)
        swept = np.array([point.plan.values[self.path] for point in points], float)
        estimates = np.array([point.estimate(combiner, metric) for point in points])
        powers = np.array([point.costs["power"] for point in points])
        sign = -1 if estimates[-1, 0] > estimates[0, 0] else 1
        swept, estimates, powers = swept[::sign], estimates[::sign], powers[::sign]
        by_ratio, within = not self.path.endswith("_db") and swept.min() > 0, swept[estimates[:, 2] <= target]
        xs, shown = sign * (_decibels(swept) if by_ratio else swept), float(within[0]) if len(within) else None
        bend = 0 if any(noise_db(point, self.path) is None for point in points) else BEND_DB
        found = crossing_interval(xs, estimates, Estimate.exact(target), METRICS[metric].is_rate, bend)
        if found is None:
            return TargetCrossing(sign < 0, shown, None)
        power = 10 ** (np.interp(found.value, xs, _decibels(powers)) / 10) if powers.min() > 0 else None
        found = found.negated() if sign < 0 else found
        return TargetCrossing(sign < 0, shown, Estimate(*(10 ** (x / 10) for x in found)) if by_ratio else found, power)

    def drive(self, point: Finding) -> _Reading | None:
        """The drive at one of its points; None if the path does not set it, or nothing is sent."""
        if (noise := noise_db(point, self.path)) is None or not point.grouped_power.min() > 0:
            return None
        value, left_out = float(_decibels(point.costs["power"])) - noise, _left_out(point.grouped_power)
        if left_out is None:
            return _Reading(Estimate.exact(value), (0, 0), None)
        left_out = _decibels(left_out) - noise
        return _Reading(intervals.jackknife(value, left_out), (0, 0), left_out)

    @cached_property
    def drives(self) -> dict[Finding, _Reading]:
        """The points in order of their drive. Of those with the same drive, as under `max_gain`, one is kept."""
        found = {round(own.drive.value, 6): (point, own) for point in self.points if (own := self.drive(point))}
        return dict(found[value] for value in sorted(found))

    def needs(self, combiner: str, metric: str, level: Estimate, levels: Floats | float | None) -> _Reading | None:
        """The drive at which a combiner's metric falls to a level. `levels` is that with each group left out."""
        drives = {point: drive for point, drive in self.drives.items() if point.estimate(combiner, metric)}
        if not drives:
            return None
        xs, lows, highs = np.array([own.drive for own in drives.values()]).T
        estimates, is_rate = np.array([point.estimate(combiner, metric) for point in drives]), METRICS[metric].is_rate
        if (found := crossing_interval(xs, estimates, level, is_rate, BEND_DB)) is None:
            return None
        value, (least, most) = found.value, bracket(xs, estimates[:, 0], level.value, is_rate, BEND_DB)
        found = Estimate(value, found.low - (xs - lows).max(), found.high + (highs - xs).max())
        at = max(int(np.searchsorted(xs, value)), 1)
        near = list(drives)[max(at - 2, 0) : at + 2]
        rows = [*(drives[point].left_out for point in near), *(_resampled(point, combiner, metric) for point in near)]
        left_out = None
        groups = len(near[0].grouped_power)
        if isinstance(levels, float):
            levels = np.full(groups, levels)
        if levels is not None and all(row is not None and len(row) == groups for row in [*rows, levels]):
            columns = zip(np.array(rows).T, levels, strict=True)
            read = [crossing(own[: len(near)], own[len(near) :], to, is_rate, is_straight=True) for own, to in columns]
            left_out = None if None in read else np.array(read)
        return _Reading(found, (value - least, most - value), left_out)


def _decibels(ratio: Floats | float) -> Floats:
    return 10 * np.log10(ratio)


def noise_db(point: Finding, path: str) -> float | None:
    """The swept noise in dB, up to a constant; None unless the path sets the noise or the power and nothing else."""
    value = float(point.plan.values[path])
    if path.endswith((".snr_db", ".ebn0_db")):
        return -value
    if path.endswith("awgn.variance") and value > 0:
        return 10 * math.log10(value)
    return 0.0 if path == _BUDGET else None


def _but_policy(point: Finding, *ignored: str) -> tuple[object, ...]:
    """A point's swept values, without those that choose its gain policy."""
    values = point.plan.values.items()
    return tuple(
        value for path, value in values if path not in ignored and (path.split(".")[0] != "gains" or path == _BUDGET)
    )


def _left_out(groups: Floats) -> Floats | None:
    """The mean of these groups' values with each left out in turn; None for a single group."""
    return (groups.sum() - groups) / (len(groups) - 1) if len(groups) > 1 else None


def _resampled(point: Finding, combiner: str, metric: str) -> Floats | None:
    """A metric with each group of trials left out; None unless the spread of those groups accounts for its interval."""
    estimate, groups = point.estimate(combiner, metric), point.grouped[combiner]
    if estimate is None or metric != point.grouped_metric or (left_out := _left_out(groups)) is None:
        return None
    spread = intervals.jackknife(estimate.value, left_out)
    return left_out if estimate.high - estimate.value <= _UNSEEN_FACTOR * (spread.high - spread.value) else None


def saved_at_equal_power(
    own: tuple[Curve, str], baseline: tuple[Curve, str], metric: str, target: float
) -> Estimate | None:
    """By how many dB less drive a curve's combiner reaches the target than the baseline's; None if either does not."""
    mine, theirs = (
        curve.needs(label, metric, Estimate.exact(target), float(target)) for curve, label in (own, baseline)
    )
    return theirs.minus(mine) if mine and theirs else None


def snr_curves(findings: Sequence[Finding]) -> list[Curve]:
    """The curves along the first swept SNR; empty if none is swept."""
    path = next((path for path in numeric_paths(findings) if path.endswith(".snr_db")), "")
    return Curve.all(findings, path) if path else []


def twin_curve(curve: Curve, others: Sequence[Curve]) -> Curve | None:
    """The curve on which a robust combiner's twin has a fair chance: its own, unless the gains were made against it.

    Then it is the first that differs only in having gains that were not fitted, if there is one.
    """
    fair = curve.rivals(others)[0] if curve.has_fitted_gains else curve
    return None if fair.has_fitted_gains else fair


def snr_saved(findings: Sequence[Finding], metric: str) -> Iterator[tuple[Finding, MetricEstimate]]:
    """For each robust combiner at each point, estimate how many dB more SNR its twin needs, at equal power sent.

    Points at which that SNR lies outside the sweep are left out.
    """
    for curve in (every := snr_curves(findings)):
        if (fair := twin_curve(curve, every)) is None:
            continue
        for point, drive in curve.drives.items():
            for entry in point.plan.combiners:
                if entry.twin and (level := point.estimate(entry.label, metric)):
                    levels = _resampled(point, entry.label, metric)
                    if needed := fair.needs(entry.twin, metric, level, levels):
                        yield point, MetricEstimate(entry.label, "snr_saved_db", needed.minus(drive))


def widest_power_gap(findings: Sequence[Finding]) -> tuple[Finding, Finding, float] | None:
    """Of the points that differ only in gain policy, the two whose power sent is furthest apart, and that gap in dB.

    The one that sends more comes first. None if all such points send the same.
    """
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for point in findings:
        if point.costs.get("power"):
            groups.setdefault(_but_policy(point), []).append(point)
    ranked = (sorted(group, key=lambda point: point.costs["power"]) for group in groups.values())
    gaps = [(own[-1], own[0], float(_decibels(own[-1].costs["power"] / own[0].costs["power"]))) for own in ranked]
    return max((gap for gap in gaps if gap[2] > EQUAL_POWER_DB), key=lambda gap: gap[2], default=None)
