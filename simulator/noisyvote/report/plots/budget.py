"""The error budget, as stacked bars."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from noisyvote.analysis.intervals import Estimate
from noisyvote.report.phrases import metric_name
from noisyvote.report.plots import canvas
from noisyvote.wording.formats import source_name


def bars(budgets: dict[str, dict[str, Estimate]], metric: str, leading: Iterable[str] = ()) -> Figure:
    """One bar for each budget. Terms that lower the total extend to the left of 0.

    The `leading` terms come first, and so keep the colours that they have in a plot of their own.
    """
    figure, (axes,) = canvas.panels([""], 1.1 + 0.3 * len(budgets))
    names = dict.fromkeys(name for terms in (leading, *budgets.values()) for name in terms if name != "total")
    rows = np.arange(len(budgets))
    right, left = np.zeros((2, len(budgets)))  # how far each bar reaches so far
    entries: dict[str, Any] = {}
    for index, name in enumerate(sorted(names, key=lambda name: name == "interaction")):
        values = np.array([terms[name].value if name in terms else 0 for terms in budgets.values()])
        starts = np.where(values < 0, left, right)
        entries[source_name(name)] = axes.barh(rows, values, 0.62, starts, **_fill(name, index))
        right, left = right + np.maximum(values, 0), left + np.minimum(values, 0)
    totals = [terms["total"].value for terms in budgets.values()]
    (entries["total"],) = axes.plot(totals, rows, "d", color="black", markeredgecolor="white", markersize=7)
    axes.set_yticks(rows, [canvas.short(label, 44) for label in budgets])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=metric_name(metric))
    axes.use_sticky_edges = False
    axes.grid(False, axis="y")
    canvas.legend(figure, entries)
    return figure


def _fill(name: str, index: int) -> dict[str, Any]:
    colour = {"model": "#c8c8c8", "interaction": "white"}.get(name, canvas.style_of(index - 1)["color"])
    hatch = None
    if name == "interaction":
        hatch = "////"
    elif index > len(canvas.COLOURS):  # the colours repeat from here on
        hatch = "..."
    return {"color": colour, "hatch": hatch, "edgecolor": "#555555", "linewidth": 0.4}
