"""What is the cheapest way to get there, and what is loaded into the nodes?"""

from collections.abc import Iterator

import numpy as np

from noisyvote.campaign.stored import Stored
from noisyvote.reliability.findings import Finding
from noisyvote.reliability.tradeoffs import COSTS, cheapest, curves, reach, varying_costs
from noisyvote.report.blocks import Block, Picture, Table, Text
from noisyvote.report.plots import canvas, tradeoffs, trial
from noisyvote.report.plots.curves import along
from noisyvote.report.summary import chosen
from noisyvote.report.wording import at, interval, listed, metric_name, number


def across_points(stored: Stored, finding: Finding) -> Iterator[Block]:
    if len(stored.findings) == 1:
        return
    if stored.simulated and (path := along(stored.simulated)):
        groups = curves(stored.simulated, path)
        if 1 < len(groups) <= len(canvas.COLOURS):
            caption = f"{metric_name(stored.headline)} against {path} for each policy. The lowest curve is the best; the horizontal gap is what it saves."
            yield Picture(
                "policies",
                caption[0].upper() + caption[1:],
                tradeoffs.policies(groups, path, stored.labels[: canvas.MOST_PANELS], stored.headline),
            )
        yield from _reaching(stored, finding, path, groups)
    label = chosen(stored, finding)
    required = (
        one.metric
        for one in finding.plan.requirements
        if one.at_most is not None and finding.estimate(label, one.metric)
    )
    metric = next(required, stored.headline if finding.trials else "fit_silent")
    numbered = {index: one for index, one in enumerate(stored.findings) if one.estimate(label, metric)}
    if costs := varying_costs(stored.findings):
        if numbered:
            caption = "Each dot is a point of the sweep. On the front, no other point is both cheaper and better; the numbers are those of the table below."
            yield Picture("pareto", caption, tradeoffs.fronts(numbered, costs, label, metric))
        order = dict.fromkeys([*cheapest(stored.findings), *stored.findings])
        places = {one: index for index, one in enumerate(stored.findings)}
        rows = (
            (
                one,
                [
                    places[one],
                    *(number(one.costs.get(name, 0), 4) for name in costs),
                    interval(one.estimate(label, metric)),
                    _standing(one),
                ],
            )
            for one in order
        )
        ranked = (
            f" Those that pass come first, the cheapest on top: by {', then '.join(COSTS[name] for name in costs)}."
            * bool(finding.judgements)
        )
        yield Table.by_point(
            stored,
            f"What each point costs.{ranked}",
            ["point", *map(COSTS.__getitem__, costs), f"{metric_name(metric)} of {label}", "requirements"],
            rows,
        )


def _standing(finding: Finding) -> str:
    verdicts = {one.verdict for one in finding.judgements}
    return next((verdict for verdict in ("fails", "undecided", "passes") if verdict in verdicts), "")


def _reaching(stored: Stored, finding: Finding, path: str, groups: dict[str, list[Finding]]) -> Iterator[Table]:
    """Against each requirement, or else against a round value in the middle of the results."""
    targets = {(one.metric, one.limit) for one in finding.plan.requirements if one.at_most}
    if not targets:
        values = [
            found.value
            for one in stored.simulated
            for label in one.plan.labels
            if (found := one.estimate(label, stored.headline))
        ]
        targets = {(stored.headline, float(f"{np.median(values):.1g}"))}
    for metric, target in sorted(targets):
        found = {
            (title, label): reach(curve, path, label, metric, target)
            for title, curve in groups.items()
            for label in stored.labels
        }
        rows = [
            [title, label, "not reached" if one.shown is None else number(one.shown, 6), number(one.crossing)]
            for (title, label), one in found.items()
        ]
        if any(one.shown is not None for one in found.values()):
            caption = f"The least {path} that brings {metric_name(metric)} to {target:g} or below, or the most where it rises with it."
            yield Table.of(caption, ["setting", "combiner", "shown at the swept value", "curves cross at"], rows)


def loading(stored: Stored, finding: Finding) -> Iterator[Block]:
    if (first := finding.first) is None:
        return
    gains, labels = np.array(first.design.gains), finding.plan.labels
    if len(off := np.flatnonzero(gains == 0)):
        yield Text(
            f"In the first trial{at(finding)}, {len(off)} of {len(gains)} nodes are switched off; those left on are "
            f"{listed(np.flatnonzero(gains), 30)}. On average over the trials, {number(finding.costs['live_nodes'])} are on."
        )
    design = first.design
    if any(
        np.ptp(values or [0]) > 1e-9
        for values in (design.gains, design.word_bits, *(score.weights for score in first.scores))
    ):
        caption = f"What the first trial loads{at(finding)}. A node with a large weight is one that the result leans on. weights.csv has the numbers."
        yield Picture(
            "weights", caption, trial.loading(first, labels, [stored.labels.index(label) for label in labels])
        )
