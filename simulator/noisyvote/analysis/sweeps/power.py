"""The headline metric against the power sent, with a curve for each allocation policy."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.sweeps.savings import noise_db
from noisyvote.analysis.sweeps.tradeoffs import numeric_paths
from noisyvote.scenario.schema.allocating import chooses_policy, sets_power
from noisyvote.scenario.schema.names import described


class PowerCurve(NamedTuple):
    """One policy's figures for one combiner, in order of power."""

    powers: list[float]
    estimates: list[Estimate]
    own_power: float | None = None  # if the curve is a scan about one design: the power that this design sends


class PowerCurves(NamedTuple):
    """The curves, by the setting of all else that is swept, by combiner and by policy."""

    panels: dict[tuple[str, str], dict[str, PowerCurve]]
    reference: str  # if the noise is swept and not the power: the noise at which the powers would do as well
    scanned: int  # if neither is swept: the inferences behind each figure


def is_about_allocation(findings: Sequence[Finding]) -> bool:
    """Whether the sweep compares ways to share out gains, links or bits, or some design uses one."""
    if any(map(chooses_policy, findings[0].plan.values)):
        return True
    return any(point.first and point.first.design.is_allocated for point in findings)


def power_curves(findings: Sequence[Finding], metric: str) -> PowerCurves:
    """Follow a swept budget or noise, or else each design's own scan. A design that has neither is a single dot."""
    power_path = _power_path(findings)
    other_paths = [path for path in findings[0].plan.values if path != power_path]
    policy_paths = [path for path in other_paths if chooses_policy(path)]
    setting_paths = [path for path in other_paths if not chooses_policy(path)]

    noises_db = _noises_db(findings, power_path)
    if not noises_db:
        return PowerCurves({}, "", 0)
    middle = sorted(noises_db, key=lambda point: noises_db[point])[len(noises_db) // 2]

    panels: dict[tuple[str, str], dict[str, PowerCurve]] = defaultdict(dict)
    scanned = 0
    for point, own_noise_db in noises_db.items():
        power = point.costs["power"] * 10 ** ((noises_db[middle] - own_noise_db) / 10)  # as good at the middle noise
        policy = described(point.plan.values, policy_paths)
        for k, label in enumerate(point.plan.labels):
            panel = panels[described(point.plan.values, setting_paths), label]
            if not power_path and point.first and (scan := point.first.power_scan):
                own_power = point.first.design.power
                powers = [own_power * 10 ** (step / 10) for step in scan.steps_db]
                panel[policy] = PowerCurve(powers, [Estimate.exact(loss) for loss in scan.losses[k]], own_power)
                scanned = scan.inferences
            elif estimate := point.estimate(label, metric):
                curve = panel.setdefault(policy, PowerCurve([], []))
                place = bisect(curve.powers, power)
                curve.powers.insert(place, power)
                curve.estimates.insert(place, estimate)
    reference = described(middle.plan.values, [power_path]) if len(set(noises_db.values())) > 1 else ""
    return PowerCurves({key: panel for key, panel in panels.items() if panel}, reference, scanned)


def _power_path(findings: Sequence[Finding]) -> str:
    """The swept path that sets the power, or else one that sets the noise; empty if there is neither."""
    paths = [path for path in numeric_paths(findings) if sets_power(path)]
    budgets = [path for path in paths if path.startswith("gains.")]
    return next(iter(budgets or paths), "")


def _noises_db(findings: Sequence[Finding], power_path: str) -> dict[Finding, float]:
    """The swept noise at each point that can be drawn, which is one that sends some power."""
    noises = {point: noise_db(point, power_path) if power_path else 0 for point in findings if point.costs["power"]}
    return {point: noise for point, noise in noises.items() if noise is not None}
