"""What a sweep shows across its points: SNR saved, the least that reaches a target, and Pareto fronts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from noisyvote.reliability import intervals
from noisyvote.reliability.estimates import Figure
from noisyvote.reliability.findings import Finding
from noisyvote.reliability.intervals import Estimate
from noisyvote_hw.arrays import Flags, Floats

COSTS = {  # in the order in which they decide which point is the cheapest
    "energy_j": "energy per inference (J)",
    "memory_bits": "memory bits",
    "sent_bits": "bits sent per inference",
    "power": "power Σg²E[h²]",
    "live_nodes": "live nodes",
    "scrubs_per_s": "scrubs a second",
}


class Reach(NamedTuple):
    """Where a curve first comes down to a target."""

    shown: float | None  # the least swept value at which the whole interval is within the target
    crossing: float | None  # where the line between the measured values meets the target


def numeric_paths(findings: Sequence[Finding]) -> list[str]:
    """The swept paths along which a curve can be drawn."""
    paths = {path: {one.plan.values[path] for one in findings} for path in findings[0].plan.values if path != "seed"}
    return [
        path for path, values in paths.items() if len(values) > 1 and all(type(one) in (int, float) for one in values)
    ]


def curves(findings: Sequence[Finding], path: str) -> dict[str, list[Finding]]:
    """The points in order along this path, for each setting of the other paths."""
    found = defaultdict(list)
    for one in findings:
        found[", ".join(f"{other} = {value}" for other, value in one.plan.values.items() if other != path)].append(one)
    return {title: sorted(points, key=lambda one: one.plan.values[path]) for title, points in found.items()}


def crossing(xs: Floats, ys: Floats, target: float) -> float | None:
    """The first x at which y falls to the target, with log y taken as straight between the points."""
    if not len(below := np.flatnonzero(ys <= target)) or target <= 0:
        return None
    if (at := below[0]) == 0 or ys[at] <= 0:
        return float(xs[at]) if ys[at] == target else None
    return float(np.interp(np.log(target), np.log(ys[[at, at - 1]]), xs[[at, at - 1]]))


def reach(curve: Sequence[Finding], path: str, combiner: str, metric: str, target: float) -> Reach:
    found = [(float(one.plan.values[path]), *estimate) for one in curve if (estimate := one.estimate(combiner, metric))]
    xs, values, _, highs = np.reshape(found, (-1, 4)).T
    return Reach(float(xs[highs <= target][0]) if (highs <= target).any() else None, crossing(xs, values, target))


def snr_saved(findings: Sequence[Finding], metric: str) -> Iterator[tuple[Finding, Figure]]:
    """For each robust combiner, how much more SNR its twin needs for the same result, where the sweep reaches that."""
    path = next((path for path in numeric_paths(findings) if path.endswith(".snr_db")), None)
    for curve in curves([one for one in findings if one.trials], path).values() if path else ():
        for entry in curve[0].plan.combiners:
            if entry.twin:
                xs = np.array([one.plan.values[str(path)] for one in curve], float)
                for one, x in zip(curve, xs, strict=True):
                    if saved := _saved(curve, xs, one, x, entry.label, entry.twin, metric):
                        yield one, Figure(entry.label, "snr_saved_db", saved)


def _saved(
    curve: Sequence[Finding], xs: Floats, at: Finding, x: float, own: str, twin: str, metric: str
) -> Estimate | None:
    mine, theirs = at.estimate(own, metric), np.array([one.estimate(twin, metric) for one in curve])
    assert mine is not None
    if (value := crossing(xs, theirs[:, 0], mine.value)) is None:
        return None
    groups = len(at.grouped[own])
    if groups > 1 and all(len(one.grouped[twin]) == groups for one in curve):
        table = np.array([*(one.grouped[twin] for one in curve), at.grouped[own]])
        without = (table.sum(axis=1, keepdims=True) - table) / (groups - 1)
        if None not in (left_out := [crossing(xs, column[:-1], column[-1]) for column in without.T]):
            return intervals.jackknife(value - x, np.array(left_out, float))
    low, high = crossing(xs, theirs[:, 1], mine.high), crossing(xs, theirs[:, 2], mine.low)
    return Estimate(value - x, -np.inf if low is None else low - x, np.inf if high is None else high - x)


def pareto(costs: Floats, losses: Floats) -> Flags:
    """Which points no other matches in both cost and loss while beating it in one."""
    order, front, best = np.lexsort((losses, costs)), np.zeros(len(costs), bool), np.inf
    for at in order:
        front[at], best = losses[at] < best, min(best, losses[at])
    return front


def varying_costs(findings: Sequence[Finding]) -> list[str]:
    """Those that differ between the points by more than trials do. A point that lacks a cost does not pay it."""
    columns = {name: np.array([one.costs.get(name, 0) for one in findings]) for name in COSTS}
    return [name for name, column in columns.items() if np.ptp(column) > 1e-3 * column.max()]


def cheapest(findings: Sequence[Finding]) -> list[Finding]:
    """The points that meet every requirement, the cheapest first."""
    names, passing = varying_costs(findings), [one for one in findings if one.judgements and one.passes]
    return sorted(passing, key=lambda one: [float(f"{one.costs.get(name, 0):.4g}") for name in names]) if names else []
