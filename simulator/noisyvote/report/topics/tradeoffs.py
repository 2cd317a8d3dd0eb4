"""Trade-offs across a sweep, and the gains and weights that were chosen."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.savings import Curve, TargetCrossing, saved_at_equal_power
from noisyvote.analysis.sweeps.tradeoffs import by_cost, cost_of, varying_costs
from noisyvote.report.blocks import Block, Picture, Row, Table, Text
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import (
    COST_NAMES,
    cost_text,
    in_design,
    interval,
    metric_name,
    reported,
    swept_cells,
    swept_columns,
)
from noisyvote.report.plots import fronts, trial
from noisyvote.report.plots.metrics import along, policy_picture
from noisyvote.scenario.schema.names import name_of
from noisyvote.wording.formats import listed, number, significant


def across_points(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Show what the swept value must be to reach a target."""
    if stored.simulated and (path := along(stored.simulated)):
        yield from filter(None, [policy_picture(stored, path)])
        for metric, target in _targets(stored, finding):
            yield from _reaching(stored, path, metric, target)


def costs(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Plot what each design achieves against what it costs, and tabulate the costs."""
    if not (costs := varying_costs(stored.findings)):
        return
    label = featured_combiner(stored, finding)
    required = (requirement.metric for requirement in finding.plan.requirements if requirement.at_most)
    measured = (metric for metric in required if finding.estimate(label, metric))
    metric = next(measured, stored.headline if finding.trials else "fit_silent")
    estimates = {point: found for point in stored.findings if (found := reported(point, label, metric))}
    name = f"{metric_name(metric)} of {label}"
    if estimates:
        caption = (
            "Each dot is a design. On the front, no other is both cheaper and better. The numbers are the designs'. "
            "A design is left out where its cost is not modelled."
        )
        paid = {point: {cost: cost_of(point, cost) for cost in costs} for point in estimates}
        points = [(point.plan.number, paid[point], found) for point, found in estimates.items()]
        yield Picture("pareto", caption, fronts.pareto_fronts(points, costs, name))

    def row(point: Finding) -> Row:
        prices = (cost_text(point, cost) if point.has_results else "" for cost in costs)
        return [point.plan.number, *swept_cells(point), *prices]

    header = ["design", *swept_columns(stored.swept_paths), *(COST_NAMES[cost] for cost in costs)]
    yield Table.of("What each design costs.", header, map(row, by_cost(stored.findings)))


def _targets(stored: StoredRun, finding: Finding) -> list[tuple[str, float]]:
    """The metrics and values to reach: each required upper limit, or else a round value near the median result."""
    requirements = finding.plan.requirements
    if required := {(requirement.metric, requirement.limit) for requirement in requirements if requirement.at_most}:
        return sorted(required)
    estimates = (point.estimate(label, stored.headline) for point in stored.simulated for label in point.plan.labels)
    median = float(np.median([estimate.value for estimate in estimates if estimate]))
    return [(stored.headline, significant(median, 1))]


def _reaching(stored: StoredRun, path: str, metric: str, target: float) -> Iterator[Table]:
    """Tabulate the swept value at which each curve and combiner reaches a target, if any does."""
    curves = Curve.all(stored.findings, path)
    reached = {(curve, label): curve.reach(label, metric, target) for curve in curves for label in stored.labels}
    if not any(reach.crossing for reach in reached.values()):
        return
    shows_power = "power" in varying_costs(stored.findings)

    def saving(curve: Curve, label: str) -> tuple[str, str]:
        """The dB saved against the first fair baseline that reaches the target, and that baseline's name."""
        candidates = product(curve.rivals(curves), stored.labels)
        baseline = next((key for key in candidates if reached[key].crossing and _is_fair(stored, *key)), None)
        if baseline is None or baseline == (curve, label):
            return "–", ""
        if (saved := saved_at_equal_power((curve, label), baseline, metric, target)) is None:
            return "–", ""
        baseline_curve, baseline_label = baseline
        return _with_limits(saved), ", ".join(filter(None, [baseline_curve.title, baseline_label]))

    rows = []
    for (curve, label), reach in reached.items():
        power = number(reach.power) if shows_power else ""
        rows.append([curve.title, label, _shown(reach), _with_limits(reach.crossing), power, *saving(curve, label)])
    all_curves_alike = len({tuple(row[1:]) for row in rows}) == len(stored.labels)
    if len(curves) > 1 and all_curves_alike:
        rows = [["any", *row[1:]] for row in rows[: len(stored.labels)]]
    caption = (
        f"What the {name_of(path)} must be for the {metric_name(metric)} to come to {target:g} or below, on these "
        "rows. The intervals allow for the trials' spread and for the gaps between swept values."
    )
    header = ["setting", "combiner", "shown, among the swept values", "the curve crosses at", "power sent there"]
    yield Table.of(caption, [*header, "dB saved at equal power", "against"], rows)


def _is_fair(stored: StoredRun, curve: Curve, label: str) -> bool:
    """Whether a saving may be measured against this combiner. Fitted gains suit only the one they were made for."""
    kinds = {entry.label: entry.kind for entry in curve.points[0].plan.combiners}
    return not curve.has_fitted_gains or kinds.get(label) == stored.task.robust_combiner


def _with_limits(estimate: Estimate | None) -> str:
    """Format an estimate whose limits may be negative, or open on one side."""
    if estimate and math.isinf(estimate.high) and math.isfinite(estimate.low):
        return f"{number(estimate.value)} (at least {number(estimate.low)})"
    return interval(estimate)


def _shown(reach: TargetCrossing) -> str:
    """The swept value that is shown to reach the target."""
    if reach.shown is None:
        return "not reached"
    return f"at {'most' if reach.is_most else 'least'} {number(reach.shown, 6)}"


def loading(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Show the first trial's weights, gains and word lengths, and which nodes it switches off."""
    if (first := finding.first) is None:
        return
    design = first.design
    live = np.flatnonzero(design.gains)
    if off := finding.plan.nodes - len(live):
        yield Text(
            f"In the first trial{in_design(finding)}, {off} of {finding.plan.nodes} nodes are switched off; "
            f"those left on are {listed(live, 30)}. On average over the trials, "
            f"{number(finding.costs['live_nodes'])} are on."
        )
    loaded = (design.gains, design.word_bits, *(score.weights for score in first.scores))
    if any(np.ptp(values) > 1e-9 for values in loaded if values):
        caption = (
            f"What the first trial loads{in_design(finding)}. The result leans on the nodes with large weights. "
            "weights.csv has the numbers."
        )
        styles = {label: stored.labels.index(label) for label in finding.plan.labels}
        yield Picture("weights", caption, trial.loading(first, styles))
