"""One metric over a sweep: measured points with their intervals, over the theory's curves and bounds."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.tradeoffs import curves, numeric_paths
from noisyvote.report.blocks import Picture
from noisyvote.report.phrases import metric_name, reported, values_of
from noisyvote.report.plots import canvas
from noisyvote.scenario.schema.metrics import BOUNDS, METRICS
from noisyvote.scenario.schema.names import name_of
from noisyvote.wording.formats import number
from noisyvote_hw.errors import InputError

_MOST_ROWS = 40
_MOST_SPACED = 24
_Curve = tuple[str, list[Finding]]  # a combiner, and the points in order
_Panels = dict[str, dict[str, _Curve]]  # by the panel's title and the curve's name


def along(findings: Sequence[Finding]) -> str | None:
    """The swept path that goes on the horizontal axis: an SNR, or else the one with the most values."""

    def rank(path: str) -> tuple[bool, int]:
        return path.endswith("snr_db"), len({point.plan.values[path] for point in findings})

    return max(numeric_paths(findings), key=rank, default=None)


def metric_picture(stored: StoredRun, metric: str) -> Picture | None:
    """Plot a metric over the sweep; None if no point has it.

    Each setting of the other swept paths gets a panel, or a curve if there is only one combiner.
    """
    labels = stored.labels if METRICS[metric].per_combiner else [""]
    findings = [point for point in stored.findings if any(point.estimate(label, metric) for label in labels)]
    if not findings:
        return None
    styles = {label: index for index, label in enumerate(labels)}
    if (path := along(findings)) is None:
        figure = _rows(findings[:_MOST_ROWS], styles, metric, stored.swept_paths)
        reading = "A black tick is the closed form, if there is one."
        return _picture(metric, figure, metric, reading, left_out=len(findings) - _MOST_ROWS)
    groups = curves(findings, path)
    panels = {title: {label: (label, curve) for label in labels} for title, curve in groups.items()}
    if len(labels) == 1 and 1 < len(groups) <= len(canvas.COLOURS):
        panels = {labels[0]: {title: (labels[0], curve) for title, curve in groups.items()}}
    reading = "A solid line is the closed form on the same rows; a dotted one only joins the points."
    figure = _lines(panels, path, metric)
    return _picture(metric, figure, metric, reading, left_out=len(panels) - canvas.MOST_PANELS)


def draw_metric(
    axes: Axes, findings: Sequence[Finding], labels: Sequence[str], metric: str, path: str | None = None
) -> None:
    """Plot a metric on the user's axes, with a curve for each of these combiners and each setting of other paths."""
    if (path := path or along(findings)) is None:
        styles = {label: index for index, label in enumerate(labels)}
        entries = _draw_rows(axes, findings[:_MOST_ROWS], styles, metric, list(findings[0].plan.values))
    else:
        entries = _draw_lines([axes], [_named(curves(findings, path), labels)], path, metric)
        axes.set_xlabel(str(name_of(path)), parse_math=False)
        axes.set_ylabel(metric_name(metric))
    _legend(axes, entries)


def draw_against_metric(axes: Axes, findings: Sequence[Finding], labels: Sequence[str], metric: str, x: str) -> None:
    """Plot a metric against the metric `x`, with the intervals of both. A curve follows the usual swept path."""

    def x_label(label: str) -> str:
        return label if METRICS[x].per_combiner else ""

    path = along(findings)
    groups = curves(findings, path) if path else {values_of(point): [point] for point in findings}
    named = {
        name: (label, shown)
        for name, (label, curve) in _named(groups, labels).items()
        if (shown := [point for point in curve if point.estimate(label, metric) and point.estimate(x_label(label), x)])
    }
    if not named:
        raise InputError(f"no design has both {metric} and {x}")
    drawn = [(label, point) for label, curve in named.values() for point in curve]
    _scale(axes, "y", metric, drawn)
    across = [found.value for label, point in drawn if (found := reported(point, x_label(label), x))]
    if min(across) > 0 and not x.endswith("_db"):
        canvas.scale(axes, "x", across, 15)
    entries = {}
    for index, (name, (label, curve)) in enumerate(named.items()):
        places, lows, highs = np.array([reported(point, x_label(label), x) for point in curve], float).T
        _curve(axes, list(zip(places, curve, strict=True)), label, metric, index)
        heights = np.array([reported(point, label, metric) for point in curve], float)[:, 0]
        has_bar = np.isfinite(highs - lows) & ((heights > 0) | (axes.get_yscale() != "log"))
        axes.hlines(heights[has_bar], lows[has_bar], highs[has_bar], color=canvas.style_of(index)["color"], linewidth=1)
        entries[name] = canvas.key(index)
    entries |= _requirement(axes.axhline, findings, metric) | _requirement(axes.axvline, findings, x)
    axes.set(xlabel=metric_name(x), ylabel=metric_name(metric))
    _legend(axes, {name: key for name, key in entries.items() if name})


def _named(groups: dict[str, list[Finding]], labels: Sequence[str]) -> dict[str, _Curve]:
    """A curve for each combiner and group of points, by its name in the legend."""
    return {
        ", ".join(filter(None, [label, title if len(groups) > 1 else ""])): (label, curve)
        for title, curve in groups.items()
        for label in labels
    }


def _legend(axes: Axes, entries: dict[str, Any]) -> None:
    if entries:
        for text in axes.legend(entries.values(), [f" {name}" for name in entries], fontsize="small").get_texts():
            text.set_parse_math(False)


def policy_picture(stored: StoredRun, path: str) -> Picture | None:
    """Plot the headline metric with a panel for each combiner and a curve for each setting of the other paths."""
    metric = stored.headline
    groups = curves(stored.simulated, path)
    if len(stored.labels) == 1 or not 1 < len(groups) <= len(canvas.COLOURS):
        return None
    panels = {label: {title: (label, curve) for title, curve in groups.items()} for label in stored.labels}
    reading = "Each curve is one setting. A gap between curves is a saving only if they send the same power."
    figure = _lines(panels, path, metric)
    return _picture("policies", figure, metric, reading, left_out=len(panels) - canvas.MOST_PANELS)


def _picture(name: str, figure: Figure, metric: str, reading: str, left_out: int) -> Picture:
    caption = f"{METRICS[metric].meaning}. Bars are 95% intervals. {reading}"
    lines = [line for axes in figure.axes for line in axes.lines]
    if any(line.get_color() == canvas.GREY for line in lines):
        caption += " Grey lines are the paper's bounds on the same rows, each for the combiners that it names."
    if any(line.get_markerfacecolor() == "none" for line in lines):
        caption += " A hollow triangle is an upper limit, where nothing was seen."
    if left_out > 0:
        caption += f" Another {left_out:,} are left out; results.csv has them."
    return Picture(name, caption, figure)


def _lines(panels: _Panels, path: str, metric: str) -> Figure:
    panels = dict(list(panels.items())[: canvas.MOST_PANELS])
    figure, grid = canvas.panels(list(panels), sharex=True, sharey=True)
    canvas.legend(figure, _draw_lines(grid, list(panels.values()), path, metric))
    figure.supxlabel(canvas.short(name_of(path), 80))
    figure.supylabel(metric_name(metric))
    return figure


def _draw_lines(grid: list[Axes], panels: list[dict[str, _Curve]], path: str, metric: str) -> dict[str, Any]:
    """Draw each panel's curves on axes that share their scales. Returns the legend's entries."""
    drawn = [(label, point) for panel in panels for label, curve in panel.values() for point in curve]
    findings = [point for _, point in drawn]
    entries = {}
    _scale(grid[0], "y", metric, drawn)
    places = _places(grid[0], [point.plan.values[path] for point in findings])
    for axes, panel in zip(grid, panels, strict=True):
        for index, (name, (label, curve)) in enumerate(panel.items()):
            if shown := {places[point.plan.values[path]]: point for point in curve if point.estimate(label, metric)}:
                _curve(axes, list(shown.items()), label, metric, index)
                entries[name] = canvas.key(index)
        labels = [label for label, _ in panel.values()]
        first, *others = [curve for _, curve in panel.values()]
        if metric == "mismatch" and all(curve is first for curve in others):  # the bounds are of one set of points
            entries |= _bounds(axes, {places[point.plan.values[path]]: point for point in first}, labels)
        entries |= _requirement(axes.axhline, findings, metric)
    return {name: key for name, key in entries.items() if name}


def _scale(axes: Axes, which: str, metric: str, drawn: Sequence[tuple[str, Finding]]) -> None:
    """Make the axis logarithmic if these (combiner, point) pairs, their closed forms and the limits span widely."""
    found = [estimate for label, point in drawn if (estimate := reported(point, label, metric))]
    theory = [figure.theory or 0 for label, point in drawn if (figure := point.figures.get((label, metric)))]
    if min(estimate.value for estimate in found) >= 0 and not metric.endswith("_db"):
        canvas.scale(axes, which, [*canvas.heights(found), *theory, *_limits([point for _, point in drawn], metric)])


def _places(axes: Axes, values: Sequence[Any]) -> dict[Any, float]:
    """Set up the x axis, and map each swept value to its place. Values from 0 over decades are evenly spaced."""
    values = sorted(set(values))
    if values[0] == 0 and len(values) <= _MOST_SPACED and values[-1] >= 100 * values[1]:
        axes.set_xticks(range(len(values)), [number(value) for value in values])
        return {value: at for at, value in enumerate(values)}
    if not (values[0] > 0 and canvas.scale(axes, "x", values, 15)) and len(values) <= 5:
        axes.set_xticks(values, [number(value) for value in values])
    return {value: value for value in values}


def _curve(axes: Axes, shown: list[tuple[float, Finding]], label: str, metric: str, index: int) -> None:
    """Draw one combiner's measured points and its closed form, or a dotted line where that is incomplete."""
    places = [place for place, _ in shown]
    figures = [point.figures[label, metric] for _, point in shown]
    colour = canvas.style_of(index)["color"]
    estimates = [estimate for _, point in shown if (estimate := reported(point, label, metric))]
    theory = np.array([figure.theory for figure in figures], float)
    _line(axes, places, theory, color=colour)
    if np.isnan(theory).any():
        _line(axes, places, np.array([found.value for found in estimates]), color=colour, linestyle=":")
    canvas.points(axes, places, estimates, index)


def _line(axes: Axes, xs: list[float], ys: np.ndarray, **style: Any) -> Any:
    return axes.plot(xs, np.where(ys > 0, ys, np.nan) if axes.get_yscale() == "log" else ys, **style)[0]


def _bounds(axes: Axes, shown: dict[float, Finding], labels: Sequence[str]) -> dict[str, Any]:
    """Draw each of the paper's bounds for the first of these combiners that has it. Returns the legend's entries."""
    entries = {}
    for (bound, name), dashes in zip(BOUNDS.items(), ("--", "-.", ":"), strict=True):
        for label in labels:
            figures = (point.figures.get((label, bound)) for point in shown.values())
            values = np.array([figure and figure.theory for figure in figures], float)
            if not np.isnan(values).all():
                weights = "any weights" if bound == "bound_lower" else label
                style = {"color": canvas.GREY, "linestyle": dashes, "linewidth": 1, "zorder": 1}
                entries[f"{name} on {weights}" if label else name] = _line(axes, list(shown), values, **style)
                break
    return entries


def training_bounds_picture(stored: StoredRun) -> Picture | None:
    """The classification paper's bounds as the paper draws them: on the training rows."""
    findings = [
        point for point in stored.findings if (upper := point.figures.get(("", "bound_upper"))) and upper.theory
    ]
    if len(findings) < 2 or (path := along(findings)) is None:
        return None
    groups = dict(list(curves(findings, path).items())[: canvas.MOST_PANELS])
    figure, grid = canvas.panels(list(groups), 2.8, sharex=True, sharey=True)
    heights = [
        point.figures["", bound].theory or 0 for point in findings for bound in ("bound_upper", "bound_chernoff")
    ]
    canvas.scale(grid[0], "y", heights)
    places = _places(grid[0], [point.plan.values[path] for point in findings])
    entries: dict[str, Any] = {}
    for axes, curve in zip(grid, groups.values(), strict=True):
        entries |= _bounds(axes, {places[point.plan.values[path]]: point for point in curve}, [""])
    figure.supxlabel(canvas.short(name_of(path), 80))
    figure.supylabel("least mismatch on the training rows")
    canvas.legend(figure, entries)
    caption = (
        "The paper's own figure: its bounds on the least mismatch, on the training rows. They do not hold for other "
        "rows, where margins are smaller, and so are not drawn beside measurements."
    )
    return Picture("training_bounds", caption, figure)


def _limits(findings: Sequence[Finding], metric: str) -> set[float]:
    return {
        requirement.limit
        for finding in findings
        for requirement in finding.plan.requirements
        if requirement.metric == metric
    } - {0}


def _requirement(draw: Any, findings: Sequence[Finding], metric: str) -> dict[str, Any]:
    """Draw a line at each required limit on this metric. Returns the legend's entries."""
    lines = [draw(limit, color="#aa0000", linewidth=0.9, dashes=(6, 2)) for limit in _limits(findings, metric)]
    return {"requirement": lines[0]} if lines else {}


def _rows(findings: Sequence[Finding], styles: dict[str, int], metric: str, paths: list[str]) -> Figure:
    """Plot a metric without a numeric axis: one row for each point, or for each combiner if there is one point."""
    rows = len(styles) if len(findings) == 1 else len(findings)
    row_height = 0.28 if len(findings) == 1 else min(0.18 + 0.07 * len(styles), 9 / rows)
    figure, (axes,) = canvas.panels([""], 0.8 + rows * row_height)
    canvas.legend(figure, _draw_rows(axes, findings, styles, metric, paths))
    return figure


def _draw_rows(
    axes: Axes, findings: Sequence[Finding], styles: dict[str, int], metric: str, paths: list[str]
) -> dict[str, Any]:
    """Draw the rows that `_rows` describes. Returns the legend's entries."""
    is_single = len(findings) == 1
    rows = list(styles) if is_single else list(map(values_of, findings))
    _scale(axes, "x", metric, list(product(styles, findings)))
    entries: dict[str, Any] = {}
    for label, index in styles.items():
        shift = index if is_single else 0.8 * ((index + 0.5) / len(styles) - 0.5)
        shown = {row: found for row, point in enumerate(findings) if (found := reported(point, label, metric))}
        places = [row + shift for row in shown]
        canvas.points(axes, places, list(shown.values()), index, across=True)
        theory = np.array([findings[row].figures[label, metric].theory for row in shown], float)
        axes.plot(theory, places, "|", color="black", markersize=11 if is_single else 7, zorder=4)
        if shown and label and not is_single:
            entries[label] = canvas.key(index)
    if not is_single:
        for row in range(0, len(rows), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0)
    entries |= _requirement(axes.axvline, findings, metric)
    axes.set_yticks(range(len(rows)), [canvas.short(row, 44) for row in rows], parse_math=False)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=metric_name(metric))
    axes.set_title(
        "" if is_single else canvas.short(", ".join(name_of(path).title for path in paths), 80), loc="left", y=1
    )
    axes.grid(False, axis="y")
    return entries
