"""The style, layout and drawing helpers that all plots share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from noisyvote.analysis.intervals import Estimate
from noisyvote.wording.formats import number

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' labels stay text
    "svg.fonttype": "none",
    "svg.hashsalt": "noisyvote",
    "pdf.fonttype": 42,
    "font.size": 9,
    "figure.labelsize": 9,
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
# Okabe and Ito's colours, which stay apart under colour blindness, with olive for their yellow, which white hides.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
_MARKERS = "osD^PX*hp<>"


def style_of(index: int) -> dict[str, Any]:
    """The colour and marker of the series with this index."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def key(index: int) -> Line2D:
    """A legend handle for the series with this index."""
    return Line2D([], [], linestyle="", **style_of(index))


def short(label: object, width: int = 32) -> str:
    """A label as printable text, with its middle cut out if it is longer than `width`."""
    text = "".join(char if char.isprintable() else " " for char in str(label))
    return text if len(text) <= width else f"{text[: width // 2 - 1]}…{text[-(width // 2) :]}"


def panels(titles: Sequence[str], height: float = 3.4, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A grid with one panel for each title."""
    columns = {1: 1, 2: 2, 4: 2}.get(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    width = 104 // columns  # of a title, in characters
    figure = Figure((WIDTH, rows * height * (1 if rows == 1 else 0.72) + 0.3), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes, title in zip(grid, titles, strict=False):
        lines = title.split(", ")[:4] if len(title) > width else [title]
        axes.set_title("\n".join(short(line, width) for line in lines), y=1)
    for at in range(len(titles), len(grid)):
        grid[at].remove()
        grid[at - columns].tick_params(labelbottom=True)
    return figure, grid[: len(titles)]


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Put a legend above the panels. A leading space stops Matplotlib from skipping labels that start with `_`."""
    if labels := [f" {short(label, 80)}" for label in entries]:
        columns = max(1, min(len(labels), 112 // (max(map(len, labels)) + 6)))
        figure.set_figheight(figure.get_figheight() + 0.2 * ((len(labels) - 1) // columns))
        figure.legend(entries.values(), labels, loc="outside upper center", ncols=columns, handletextpad=0.3)


def scale(axes: Axes, which: str, values: Sequence[float], spread: float = 20) -> bool:
    """Make axis x or y logarithmic if its positive values span more than this factor, and say whether it is."""
    positive = [value for value in values if 0 < value < math.inf]
    if not positive or max(positive) <= spread * min(positive):
        return False
    axes.set(**{f"{which}scale": "log", f"{which}lim": _padded(min(positive), max(positive))})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(LogLocator(subs=(1, 3) if max(positive) < 300 * min(positive) else (1,), numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_locator(NullLocator())
    return True


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = max(high**0.05 / low**0.05, 1.3)
    return max(low / margin, 1e-307), high * margin


def heights(estimates: Sequence[Estimate]) -> list[float]:
    """Where to draw these estimates on a logarithmic axis: at the value, or at the upper limit if the value is 0."""
    return [estimate.value or estimate.high for estimate in estimates]


def points(
    axes: Axes, places: Sequence[float], estimates: Sequence[Estimate], index: int, across: bool = False
) -> None:
    """Draw estimates with their intervals, horizontally if `across`.

    On a logarithmic axis a value of 0 is drawn as a hollow triangle at its upper limit.
    """
    where = np.array(places, float)
    values, lows, highs = np.reshape(estimates, (-1, 3)).T
    lows, highs = np.where(np.isfinite([lows, highs]), [lows, highs], values)
    style = style_of(index)

    is_log = (axes.get_xscale() if across else axes.get_yscale()) == "log"
    has_value = values > 0 if is_log else np.full(len(values), True)
    draw_bars = axes.hlines if across else axes.vlines
    draw_bars(where[has_value], lows[has_value], highs[has_value], color=style["color"], linewidth=1)

    def draw_markers(shown: np.ndarray, levels: np.ndarray, marker: dict[str, Any]) -> None:
        if shown.any():
            xs, ys = (levels, where) if across else (where, levels)
            axes.plot(xs[shown], ys[shown], linestyle="", zorder=3, **marker)

    draw_markers(has_value, values, style)
    hollow = {"marker": "<" if across else "v", "markerfacecolor": "none", "markersize": 6}
    draw_markers(~has_value & (highs > 0), highs, style | hollow)
