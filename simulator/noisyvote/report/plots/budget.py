"""The error budget, as stacked bars."""

import numpy as np
from matplotlib.figure import Figure

from noisyvote.reliability.intervals import Estimate
from noisyvote.report.plots import canvas
from noisyvote.report.wording import metric_name, source_name


def bars(budgets: dict[str, dict[str, Estimate]], metric: str) -> Figure:
    """One bar for each budget. Terms that lower the total extend to the left of 0."""
    figure, (axes,) = canvas.panels([""], 1.1 + 0.3 * len(budgets))
    names = list(
        dict.fromkeys(name for terms in budgets.values() for name in terms if name not in ("total", "interaction"))
    )
    rows, entries = np.arange(len(budgets)), {}
    right, left = np.zeros((2, len(budgets)))
    for index, name in enumerate([*names, "interaction"]):
        values = np.array([terms[name].value if name in terms else 0 for terms in budgets.values()])
        if name in names or values.any():
            fill = {"model": "#c8c8c8", "interaction": "white"}.get(name, canvas.look(index - 1)["color"])
            hatch = "////" if name == "interaction" else "..." if index > len(canvas.COLOURS) else None
            start = np.where(values < 0, left, right)
            entries[source_name(name)] = axes.barh(
                rows, values, 0.62, start, color=fill, hatch=hatch, edgecolor="#555555", linewidth=0.4
            )
            right, left = right + np.maximum(values, 0), left + np.minimum(values, 0)
    (entries["total"],) = axes.plot(
        [terms["total"].value for terms in budgets.values()],
        rows,
        "d",
        color="black",
        markeredgecolor="white",
        markersize=7,
    )
    axes.set_yticks(rows, [canvas.short(label, 44) for label in budgets])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=metric_name(metric))
    axes.use_sticky_edges = False
    axes.grid(False, axis="y")
    canvas.legend(figure, entries)
    return figure
