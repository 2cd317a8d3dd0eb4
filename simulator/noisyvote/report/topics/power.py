"""The power that each allocation sends, and what that buys."""

from collections.abc import Iterator

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.power import PowerCurves, is_about_allocation, power_curves
from noisyvote.analysis.sweeps.savings import widest_power_gap
from noisyvote.report.blocks import Block, Picture, Row, Table
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import interval, metric_name, reported
from noisyvote.scenario.schema.names import described
from noisyvote.wording.formats import number


def headline(stored: StoredRun) -> Iterator[str]:
    """Say so if the sweep's gain policies do not send the same power."""
    if (gap := widest_power_gap(stored.findings)) is None:
        return
    more, less, decibels = gap
    differing = [path for path, value in less.plan.values.items() if more.plan.values[path] != value]
    constraint = "gain" if more.first and more.first.design.is_digital else "power"
    yield (
        f"The gain policies do not send equal power, so a lower {metric_name(stored.headline)} may be bought with it: "
        f"{more.plan.title} sends {number(decibels, 2)} dB more than {described(less.plan.values, differing)}. "
        f"To hold the power equal, give them `constraint: {constraint}` and one budget."
    )


def sent(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Plot the headline metric against the power sent, and tabulate that power."""
    from noisyvote.report.plots.equal_power import against_power, shows_all

    if not (stored.simulated and is_about_allocation(stored.simulated)):
        return
    metric = stored.headline
    label = featured_combiner(stored, finding)
    curves = power_curves(stored.simulated, metric)
    if sum(len(curve.powers) for panel in curves.panels.values() for curve in panel.values()) > 1:
        caption = _reading(curves)
        if not shows_all(curves):
            caption += " Some designs are left out; the table has them."
        yield Picture("equal_power", caption, against_power(curves, metric))

    def row(point: Finding) -> Row:
        costs = point.costs
        return [number(costs["power"], 4), number(costs["live_nodes"]), interval(reported(point, label, metric))]

    caption = (
        "The power sent, as a mean over the trials: the sum of each node's squared gain times its mean squared word."
    )
    if any(point.first and point.first.design.is_digital for point in stored.simulated):
        caption += " On a digital link every word takes the same energy, so there a node counts as its squared gain."
    header = ["power sent", "nodes switched on", f"{metric_name(metric)} of {label}"]
    yield Table.by_point(stored, caption, header, ((point, row(point)) for point in stored.simulated), open_rows=16)


def _reading(curves: PowerCurves) -> str:
    """How to read the plot of these curves."""
    caption = "Each curve is one policy. The horizontal gap between two is the power that the better one saves. "
    if curves.scanned:
        caption += (
            "The ring is the design itself, and the other dots have all its gains scaled alike. Each is "
            f"{curves.scanned:,} inferences of the first trial, and so has no interval; sweep `gains.budget` to plan "
            "and measure each power."
        )
    elif curves.reference:
        caption += (
            f"The sweep varies the noise, so each dot stands at the power that would do as well at {curves.reference}. "
            "Bars are 95% intervals."
        )
    elif all(len(curve.powers) == 1 for panel in curves.panels.values() for curve in panel.values()):
        caption = "Each dot is one policy, with its 95% interval. Sweep `gains.budget` to give each a curve."
    else:
        caption += "Bars are 95% intervals."
    return caption
