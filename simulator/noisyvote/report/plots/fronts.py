"""Pareto fronts of a metric against what it costs."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.sweeps.tradeoffs import pareto
from noisyvote.report.phrases import COST_NAMES
from noisyvote.report.plots import canvas

_MOST_NUMBERS = 12


def pareto_fronts(
    points: Sequence[tuple[int, dict[str, float | None], Estimate]], costs: Sequence[str], title: str
) -> Figure:
    """Plot a panel for each cost. Each point is given as its number in the sweep, its costs and its metric.

    A point is left out of the panel of a cost that it lacks.
    """
    figure, grid = canvas.panels([""] * len(costs), 3, sharey=True)
    canvas.scale(grid[0], "y", canvas.heights([estimate for *_, estimate in points]))
    for axes, name in zip(grid, costs, strict=True):
        shown = [point for point in points if point[1][name] is not None]
        prices = np.array([float(f"{paid[name]:.3g}") for _, paid, _ in shown])
        losses = np.array(canvas.heights([estimate for *_, estimate in shown]))
        if not (prices.all() and canvas.scale(axes, "x", prices.tolist(), 30)):
            axes.locator_params("x", nbins=4)
        front = sorted(np.flatnonzero(pareto(prices, losses)).tolist(), key=lambda index: prices[index])
        (others,) = axes.plot(prices, losses, "o", color="#b5b5b5", markersize=4)
        (line,) = axes.plot(prices[front], losses[front], drawstyle="steps-post", **canvas.style_of(0))
        step = max(math.ceil(len(front) / _MOST_NUMBERS), 1)
        for index in front[::step]:
            design, _, _ = shown[index]
            axes.annotate(str(design), (prices[index], losses[index]), (4, 4), textcoords="offset points", fontsize=8)
        axes.set(xlabel=COST_NAMES[name])
    figure.supylabel(canvas.short(title, 48))
    canvas.legend(figure, {"Pareto front": line, "other designs": others})
    return figure
