"""Trade-offs across the points of a sweep: its curves, its costs and Pareto fronts."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.verdicts.requirements import among
from noisyvote.scenario.schema.names import described
from noisyvote.wording.formats import significant
from noisyvote_hw.base import Flags, Floats

# In the order in which they decide which point is the cheapest
COSTS = ("price", "energy_j", "memory_bits", "luts", "sent_bits", "power", "live_nodes", "scrubs_per_s")
_MATERIAL_SHARE = 0.02  # costs that differ by less, apart from prices, count as the same


def numeric_paths(findings: Sequence[Finding]) -> list[str]:
    """The swept paths along which a curve can be drawn."""
    paths = (path for path in findings[0].plan.values if path != "seed")
    swept = {path: {point.plan.values[path] for point in findings} for path in paths}
    return [path for path, values in swept.items() if len(values) > 1 and set(map(type, values)) <= {int, float}]


def curves(findings: Sequence[Finding], path: str) -> dict[str, list[Finding]]:
    """The points in order along this path, for each setting of the other paths."""
    others = [other for other in findings[0].plan.values if other != path]
    found = defaultdict(list)
    for point in findings:
        found[tuple(point.plan.values[other] for other in others)].append(point)
    titled: dict[str, list[Finding]] = {}
    for points in found.values():
        title = described(points[0].plan.values, others)
        if title in titled:  # as when two swept files have one name
            title += f" ({len(titled) + 1})"
        titled[title] = sorted(points, key=lambda point: point.plan.values[path])
    return titled


def pareto(costs: Floats, losses: Floats) -> Flags:
    """Flag the points on the Pareto front: those that no other matches in both cost and loss and beats in either."""
    front = np.zeros(len(costs), bool)
    least_loss = np.inf
    for index in np.lexsort((losses, costs)):
        front[index] = losses[index] < least_loss
        least_loss = min(least_loss, losses[index])
    return front


def cost_of(point: Finding, name: str) -> float | None:
    """One of a point's costs; None if its scenario does not model that, as with bits sent when it has no format."""
    never_scrubs = name == "scrubs_per_s" and "memory_bits" in point.costs
    return point.costs.get(name, 0 if never_scrubs else None)


def varying_costs(findings: Sequence[Finding]) -> list[str]:
    """The names of the costs that differ between the points with results, or that only some of them have.

    Any difference in price counts, and one of over 2% in the other costs.
    """

    def varies(name: str) -> bool:
        column = [cost_of(point, name) for point in findings if point.has_results]
        known = [cost for cost in column if cost is not None]
        if not any(known):
            return False
        tolerance = 0 if name == "price" else _MATERIAL_SHARE * max(known)
        return len(known) < len(column) or np.ptp(known) > tolerance

    return list(filter(varies, COSTS))


def by_cost(findings: Sequence[Finding]) -> list[Finding]:
    """All points, the cheapest first: by the scenario's prices, then by the costs that vary, then as swept.

    A cost that is not modelled could be anything, so the points that lack one come after all that lack none.
    """
    names = varying_costs(findings)

    def rank(point: Finding) -> list[float]:
        price = significant(point.costs.get("price", math.inf), 12)
        costs = [cost_of(point, name) for name in names]
        lacks_a_cost = None in costs
        return [price, lacks_a_cost, *(math.inf if cost is None else significant(cost, 3) for cost in costs)]

    return sorted(findings, key=rank)


def allow_for_choice(findings: Sequence[Finding]) -> None:
    """Widen the points' verdicts if they differ in cost, as the cheapest that passes will then be chosen."""
    if varying_costs(findings):
        for point in findings:
            point.judgements = [among(judgement, len(findings), point.trials) for judgement in point.judgements]


def cheapest(findings: Sequence[Finding]) -> list[Finding]:
    """The points that meet every requirement, the cheapest first; empty if no cost varies."""
    return [point for point in by_cost(findings) if point.verdict == "passes"] if varying_costs(findings) else []
