"""The look that all plots share."""

import math
from collections.abc import Sequence
from textwrap import fill, shorten
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from noisyvote.reliability.intervals import Estimate
from noisyvote.report.wording import number

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' labels stay text
    "svg.fonttype": "none",
    "svg.hashsalt": "noisyvote",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.3,
}
WIDTH = 8.2  # inches
MOST_PANELS = 12
GREY = "#6b6b6b"
# Okabe and Ito's colours, which stay apart under colour blindness. A marker of its own goes with each.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
_MARKERS = "osD^PX*hp<>"


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def short(label: object, width: int = 32) -> str:
    text = "".join(char if char.isprintable() else " " for char in str(label))
    return text if len(text) <= width else f"{text[: width - 1]}…"


def panels(titles: Sequence[str], height: float = 3.4, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A grid with one panel for each title."""
    columns = 1 if len(titles) == 1 else 2 if len(titles) in (2, 4) else 3
    rows = math.ceil(len(titles) / columns)
    figure = Figure((WIDTH, rows * height * (1 if rows == 1 else 0.75) + 0.3), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes, title in zip(grid, titles, strict=False):
        width = 100 // columns
        axes.set_title(
            "\n".join(fill(shorten(short(part, 200), 2 * width), width) for part in title.split(", ") if part)
            if len(title) > width
            else short(title, width)
        )
    for at in range(len(titles), len(grid)):
        grid[at].remove()
        grid[at - columns].tick_params(labelbottom=True)
    return figure, grid[: len(titles)]


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Above the panels. The space keeps a label that starts with an underscore from being skipped."""
    labels = [f" {short(label, 60)}" for label in entries]
    columns = max(1, min(len(labels), 100 // (max(map(len, labels)) + 8)))
    figure.legend(entries.values(), labels, loc="outside upper center", ncols=columns, handletextpad=0.3)


def scale(axis: Axis, values: Sequence[float], spread: float = 20) -> bool:
    """Make the axis logarithmic if its positive values span more than this factor, and say whether it is."""
    positive = [value for value in values if 0 < value < math.inf]
    if not positive or max(positive) <= spread * min(positive):
        return False
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.set_major_locator(LogLocator(subs=(1, 3) if max(positive) < 300 * min(positive) else (1,), numticks=9))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())
    return True


def extent(estimates: Sequence[Estimate]) -> list[float]:
    """The heights at which these are drawn."""
    return [one.value or one.high for one in estimates]


def points(
    axes: Axes, places: Sequence[float], estimates: Sequence[Estimate], index: int, is_log: bool, across: bool = False
) -> Any:
    """Values with their intervals. On a logarithmic axis a value of 0 is drawn as a hollow triangle at its limit."""
    where, (values, lows, highs) = np.array(places, float), np.reshape(estimates, (-1, 3)).T
    unseen = (values <= 0) & is_log
    lows = np.where((lows > 0) | (not is_log), lows, values / 30)
    bars = np.abs(np.where(np.isfinite([lows, highs]), [lows, highs], values) - values)[:, ~unseen]
    seen, limits = (where[~unseen], values[~unseen]), (where[unseen & (highs > 0)], highs[unseen & (highs > 0)])
    if across:
        seen, limits = seen[::-1], limits[::-1]
    hollow = look(index) | {"marker": "<" if across else "v", "markerfacecolor": "none", "markersize": 6}
    axes.plot(*limits, linestyle="", **hollow)
    reach: dict[str, Any] = {"xerr" if across else "yerr": bars}
    return axes.errorbar(*seen, linestyle="", elinewidth=1, capsize=1.5, zorder=3, **reach, **look(index))
