"""The headline metric against the power sent, with a curve for each policy."""

from matplotlib.figure import Figure

from noisyvote.analysis.sweeps.power import PowerCurves
from noisyvote.report.phrases import metric_name
from noisyvote.report.plots import canvas


def shows_all(found: PowerCurves) -> bool:
    """Whether the plot has enough panels and colours for all these curves."""
    policies = {policy for panel in found.panels.values() for policy in panel}
    return len(found.panels) <= canvas.MOST_PANELS and len(policies) <= len(canvas.COLOURS)


def against_power(found: PowerCurves, metric: str) -> Figure:
    """Plot a panel for each combiner and setting. A ring marks the power that a scanned design itself sends."""
    panels = dict(list(found.panels.items())[: canvas.MOST_PANELS])
    policies = list(dict.fromkeys(policy for panel in panels.values() for policy in panel))[: len(canvas.COLOURS)]
    titles = [f"{label}, {setting}" if setting else label for setting, label in panels]
    figure, grid = canvas.panels(titles, sharex=True, sharey=True)
    curves = [curve for panel in panels.values() for curve in panel.values()]
    canvas.scale(grid[0], "x", [power for curve in curves for power in curve.powers], 3)
    canvas.scale(grid[0], "y", [height for curve in curves for height in canvas.heights(curve.estimates)])
    for axes, panel in zip(grid, panels.values(), strict=True):
        for index, policy in enumerate(policies):
            if curve := panel.get(policy):
                heights = canvas.heights(curve.estimates)
                colour = canvas.style_of(index)["color"]
                drawn = [height or float("nan") for height in heights] if axes.get_yscale() == "log" else heights
                axes.plot(curve.powers, drawn, color=colour, linestyle=":")
                canvas.points(axes, curve.powers, curve.estimates, index)
                if curve.own_power:
                    ring = drawn[curve.powers.index(curve.own_power)]
                    axes.plot(curve.own_power, ring, "o", color=colour, markerfacecolor="none", markersize=11)
    figure.supxlabel(canvas.short(f"power sent, at {found.reference}" if found.reference else "power sent", 80))
    figure.supylabel(metric_name(metric))
    canvas.legend(figure, {policy: canvas.key(index) for index, policy in enumerate(policies) if policy})
    return figure
