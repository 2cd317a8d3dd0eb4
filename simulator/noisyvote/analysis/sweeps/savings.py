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

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.metrics import MetricEstimate
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.intervals.crossings import BEND_DB, bracket, crossing, crossing_interval
from noisyvote.analysis.sweeps.tradeoffs import curves, numeric_paths
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote_hw.base import Floats

EQUAL_POWER_DB = 0.1  # powers that differ by less count as equal
_BUDGET = "gains.budget"
_UNSEEN_FACTOR = 2.5  # an interval this much wider than the trials' spread allows for something that they did not see


class TargetCrossing(NamedTuple):
    """The least swept value that brings a metric within a target, or the most if the metric rises with it."""

    is_most: bool  # whether the metric rises with the swept value
    shown: float | None  # the first swept value whose whole interval is within the target
    crossing: Estimate | None  # where a curve through the measured values meets the target
    power: float | None = None  # what is sent there


class PowerGap(NamedTuple):
    """Two points that send different powers."""

    more: Finding
    less: Finding
    decibels: float


class _Reading(NamedTuple):
    """A drive in dB, with what is needed to subtract another that was read from the same trials."""

    drive: Estimate
    left_out: Floats | None  # its value with each group of trials left out, if the trials' spread is all that matters
    below: float = 0  # how far below its value the true drive may lie, through interpolation alone
    above: float = 0  # and how far above

    def minus(self, other: "_Reading") -> Estimate:
        """The difference: by a jackknife over the trials, which keeps the two paired, or else from their limits."""
        if self.left_out is None or other.left_out is None or len(self.left_out) != len(other.left_out):
            return self.drive.minus(other.drive)
        value, low, high = intervals.jackknife(self.drive.value - other.drive.value, self.left_out - other.left_out)
        return Estimate(value, low - self.below - other.above, high + self.above + other.below)


@dataclass(frozen=True, eq=False)
class Curve:
    """The simulated points along a swept path, in order, for one setting of the other paths."""

    title: str
    path: str
    points: list[Finding]

    @classmethod
    def all(cls, findings: Sequence[Finding], path: str) -> list["Curve"]:
        """The curves along this path, one for each setting of the other paths."""
        simulated = [point for point in findings if point.trials]
        return [cls(title, path, points) for title, points in curves(simulated, path).items()] if simulated else []

    @property
    def has_fitted_gains(self) -> bool:
        """Whether its gains were made for the robust combiner."""
        return self.points[0].plan.gains_are_fitted

    def rivals(self, others: Sequence["Curve"]) -> list["Curve"]:
        """The curves that differ from this in their gain policy at most; those without fitted gains come first."""
        own = _setting_without_policy(self.points[0], self.path)
        found = [other for other in others if _setting_without_policy(other.points[0], self.path) == own]
        return sorted(found, key=lambda curve: curve.has_fitted_gains)

    def reach(self, combiner: str, metric: str, target: float) -> TargetCrossing:
        """Find where along the path a combiner's metric comes within the target."""
        points = [point for point in self.points if point.estimate(combiner, metric)]
        if not points:
            return TargetCrossing(False, None, None)
        swept = np.array([point.plan.values[self.path] for point in points], float)
        estimates = np.array([point.estimate(combiner, metric) for point in points])
        powers = np.array([point.costs["power"] for point in points])
        rises = bool(estimates[-1, 0] > estimates[0, 0])
        if rises:  # go along the path backwards, so that the metric falls
            swept, estimates, powers = swept[::-1], estimates[::-1], powers[::-1]
        within = swept[estimates[:, 2] <= target]
        shown = float(within[0]) if len(within) else None

        is_logarithmic = not self.path.endswith("_db") and swept.min() > 0
        xs = _decibels(swept) if is_logarithmic else swept
        if rises:
            xs = -xs
        bend = 0 if any(noise_db(point, self.path) is None for point in points) else BEND_DB
        found = crossing_interval(xs, estimates, Estimate.exact(target), METRICS[metric].is_rate, bend)
        if found is None:
            return TargetCrossing(rises, shown, None)
        power = 10 ** (np.interp(found.value, xs, _decibels(powers)) / 10) if powers.min() > 0 else None
        if rises:
            found = found.negated()
        if is_logarithmic:
            found = Estimate(*(10 ** (x / 10) for x in found))
        return TargetCrossing(rises, shown, found, power)

    def drive(self, point: Finding) -> _Reading | None:
        """The drive at one of its points; None if the path does not set it, or nothing is sent."""
        noise = noise_db(point, self.path)
        if noise is None or not point.grouped_power.min() > 0:
            return None
        value = float(_decibels(point.costs["power"])) - noise
        if (powers := _left_out(point.grouped_power)) is None:
            return _Reading(Estimate.exact(value), None)
        left_out = _decibels(powers) - noise
        return _Reading(intervals.jackknife(value, left_out), left_out)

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
        estimates = np.array([point.estimate(combiner, metric) for point in drives])
        is_rate = METRICS[metric].is_rate
        if (found := crossing_interval(xs, estimates, level, is_rate, BEND_DB)) is None:
            return None
        value = found.value
        needed = Estimate(value, found.low - (xs - lows).max(), found.high + (highs - xs).max())
        least, most = bracket(xs, estimates[:, 0], level.value, is_rate, BEND_DB)

        next_point = max(int(np.searchsorted(xs, value)), 1)
        near = list(drives)[max(next_point - 2, 0) : next_point + 2]
        left_out = self._crossings_left_out(near, combiner, metric, levels)
        return _Reading(needed, left_out, below=value - least, above=most - value)

    def _crossings_left_out(
        self, points: list[Finding], combiner: str, metric: str, levels: Floats | float | None
    ) -> Floats | None:
        """The drive at which the curve through these points meets the level, with each group of trials left out.

        None unless every drive, metric and level can be had without each group.
        """
        groups = len(points[0].grouped_power)
        if isinstance(levels, float):
            levels = np.full(groups, levels)
        drives = [self.drives[point].left_out for point in points]
        losses = [_resampled(point, combiner, metric) for point in points]
        if levels is None or any(row is None or len(row) != groups for row in [*drives, *losses, levels]):
            return None
        crossings = [
            crossing(xs, ys, level, METRICS[metric].is_rate, is_straight=True)
            for xs, ys, level in zip(np.array(drives).T, np.array(losses).T, levels, strict=True)
        ]
        return None if None in crossings else np.array(crossings)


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


def _setting_without_policy(point: Finding, *ignored: str) -> tuple[object, ...]:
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
    estimate = point.estimate(combiner, metric)
    left_out = _left_out(point.grouped[combiner])
    if estimate is None or left_out is None or metric != point.grouped_metric:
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
    """The curve on which a robust combiner's twin is judged fairly, which is one without gains fitted against it.

    That is this curve, or else the first that differs only in its gain policy. None if there is no such curve.
    """
    fair = curve.rivals(others)[0] if curve.has_fitted_gains else curve
    return None if fair.has_fitted_gains else fair


def snr_saved(findings: Sequence[Finding], metric: str) -> Iterator[tuple[Finding, MetricEstimate]]:
    """For each robust combiner at each point, estimate how many dB more SNR its twin needs, at equal power sent.

    Points at which that SNR lies outside the sweep are left out.
    """
    every = snr_curves(findings)
    for curve in every:
        if (fair := twin_curve(curve, every)) is None:
            continue
        for point, drive in curve.drives.items():
            for entry in point.plan.combiners:
                if entry.twin and (level := point.estimate(entry.label, metric)):
                    levels = _resampled(point, entry.label, metric)
                    if needed := fair.needs(entry.twin, metric, level, levels):
                        yield point, MetricEstimate(entry.label, "snr_saved_db", needed.minus(drive))


def widest_power_gap(findings: Sequence[Finding]) -> PowerGap | None:
    """The widest gap in power sent between points that differ only in gain policy; None if all send the same."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for point in findings:
        if point.costs.get("power"):
            groups.setdefault(_setting_without_policy(point), []).append(point)
    gaps = []
    for group in groups.values():
        ranked = sorted(group, key=lambda point: point.costs["power"])
        least, most = ranked[0], ranked[-1]
        gap_db = float(_decibels(most.costs["power"] / least.costs["power"]))
        if gap_db > EQUAL_POWER_DB:
            gaps.append(PowerGap(most, least, gap_db))
    return max(gaps, key=lambda gap: gap.decibels, default=None)
