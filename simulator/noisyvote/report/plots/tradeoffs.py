"""Pictures across a sweep: policies side by side, and Pareto fronts."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from noisyvote.reliability.findings import Finding
from noisyvote.reliability.tradeoffs import COSTS, pareto
from noisyvote.report.plots import canvas
from noisyvote.report.plots.curves import draw_curve, places
from noisyvote.report.wording import metric_name


def policies(groups: dict[str, list[Finding]], path: str, labels: Sequence[str], metric: str) -> Figure:
    """A panel for each combiner, with a curve for each setting of the other swept paths."""
    figure, grid = canvas.panels(labels, sharex=True, sharey=True)
    findings, entries = [one for curve in groups.values() for one in curve], {}
    estimates = [found for one in findings for label in labels if (found := one.estimate(label, metric))]
    is_log, where = (
        canvas.scale(grid[0].yaxis, canvas.extent(estimates)),
        places(grid[0], [one.plan.values[path] for one in findings]),
    )
    for axes, label in zip(grid, labels, strict=True):
        for index, (title, curve) in enumerate(groups.items()):
            if shown := [
                (where[one.plan.values[path]], one.figures[label, metric])
                for one in curve
                if one.estimate(label, metric)
            ]:
                entries[title] = draw_curve(axes, shown, index, is_log)
    if is_log:
        grid[0].set_ylim(bottom=min(height for height in canvas.extent(estimates) if height > 0) / 2.5)
    figure.supxlabel(canvas.short(path, 80), fontsize="medium")
    figure.supylabel(metric_name(metric), fontsize="medium")
    canvas.legend(figure, entries)
    return figure


def fronts(numbered: dict[int, Finding], costs: Sequence[str], label: str, metric: str) -> Figure:
    """One combiner's metric against each cost. The points of the front bear their numbers."""
    figure, grid = canvas.panels([""] * len(costs), sharey=True)
    estimates = [one.figures[label, metric].estimate for one in numbered.values()]
    losses = np.array(canvas.extent([one for one in estimates if one]))
    canvas.scale(grid[0].yaxis, losses.tolist())
    for axes, name in zip(grid, costs, strict=True):
        prices = np.array([float(f"{one.costs.get(name, 0):.3g}") for one in numbered.values()])
        if prices.min() > 0:
            canvas.scale(axes.xaxis, prices.tolist(), 30)
        front = np.flatnonzero(pareto(prices, losses))
        front = front[np.argsort(prices[front])]
        axes.plot(prices, losses, "o", color="#b5b5b5", markersize=4)
        axes.plot(prices[front], losses[front], drawstyle="steps-post", **canvas.look(0))
        for at in front[:15]:
            axes.annotate(
                str(list(numbered)[at]), (prices[at], losses[at]), (4, 4), textcoords="offset points", fontsize=8
            )
        axes.set(xlabel=COSTS[name])
        axes.locator_params("x", **({} if axes.get_xscale() == "log" else {"nbins": 4}))
    figure.supylabel(f"{metric_name(metric)} of {canvas.short(label)}", fontsize="medium")
    canvas.legend(
        figure,
        {
            "Pareto front": Line2D([], [], **canvas.look(0)),
            "other points": Line2D([], [], linestyle="", marker="o", color="#b5b5b5"),
        },
    )
    return figure
