"""Measured points with their intervals, over the theory's curves and bounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from noisyvote.campaign.stored import Stored
from noisyvote.reliability.findings import Finding
from noisyvote.reliability.tradeoffs import curves, numeric_paths
from noisyvote.report.blocks import Picture
from noisyvote.report.plots import canvas
from noisyvote.report.wording import metric_name, number
from noisyvote.scenario.metrics import BOUNDS, METRICS

_BOUND_STYLES = ("--", "-.", ":")
_MOST_DOTS = 40
_LIMITS = " A hollow triangle is an upper limit, where nothing was seen."


def along(findings: Sequence[Finding]) -> str | None:
    """The swept path that goes on the horizontal axis: an SNR, or else the one with the most values."""

    def rank(path: str) -> tuple[bool, int]:
        return path.endswith("snr_db"), len({one.plan.values[path] for one in findings})

    return max(numeric_paths(findings), key=rank, default=None)


def metric_picture(stored: Stored, metric: str) -> Picture | None:
    findings = [one for one in stored.findings if any(figure.metric == metric for figure in one.figures.values())]
    if not findings:
        return None
    meaning = f"{METRICS[metric].meaning}. Bars are 95% intervals"
    if (path := along(findings)) is None:
        rest = f" The first {_MOST_DOTS} points are shown." if len(findings) > _MOST_DOTS else ""
        figure, limits = _dots(stored, findings[:_MOST_DOTS], metric)
        return Picture(
            metric,
            f"{meaning}, and a black tick is the closed form, where there is one.{_LIMITS * limits}{rest}",
            figure,
        )
    groups = curves(findings, path)
    rest = (
        f" The first {canvas.MOST_PANELS} of {len(groups)} panels are shown."
        if len(groups) > canvas.MOST_PANELS
        else ""
    )
    figure, limits = _lines(stored, dict(list(groups.items())[: canvas.MOST_PANELS]), path, metric)
    lines = "A solid line is the closed form on the same rows; a dotted one only joins the points."
    bounds = " Grey lines are the paper's bounds on the training rows." * (
        metric == "mismatch" and _has_bounds(findings)
    )
    return Picture(metric, f"{meaning}. {lines}{bounds}{_LIMITS * limits}{rest}", figure)


def _has_bounds(findings: Sequence[Finding]) -> bool:
    return any(
        figure.theory is not None for one in findings for figure in one.figures.values() if figure.metric in BOUNDS
    )


def places(axes: Axes, values: Sequence[Any]) -> dict[Any, float]:
    """Where each swept value goes. Values that span decades and include 0 are evenly spaced."""
    values = sorted(set(values))
    positive = [value for value in values if value > 0]
    if values[0] == 0 and max(positive) >= 100 * min(positive):
        axes.set_xticks(range(len(values)), [number(value) for value in values])
        return {value: at for at, value in enumerate(values)}
    if values[0] > 0:
        canvas.scale(axes.xaxis, values, 30)
    return {value: value for value in values}


def _owners(stored: Stored, metric: str) -> list[str]:
    return stored.labels if METRICS[metric].per_combiner else [""]


def _lines(stored: Stored, groups: dict[str, list[Finding]], path: str, metric: str) -> tuple[Figure, bool]:
    figure, grid = canvas.panels(list(groups), sharex=True, sharey=True)
    findings, entries = [one for curve in groups.values() for one in curve], {}
    estimates = [
        found for one in findings for label in _owners(stored, metric) if (found := one.estimate(label, metric))
    ]
    heights = canvas.extent(estimates)
    is_log = not metric.endswith("_db") and canvas.scale(grid[0].yaxis, heights)
    where = places(grid[0], [one.plan.values[path] for one in findings])
    for axes, curve in zip(grid, groups.values(), strict=True):
        for index, label in enumerate(_owners(stored, metric)):
            if shown := [
                (where[one.plan.values[path]], one.figures[label, metric])
                for one in curve
                if one.estimate(label, metric)
            ]:
                entries[label] = draw_curve(axes, shown, index, is_log)
    if is_log:
        positive = [height for height in heights if 0 < height < np.inf]
        grid[0].set_ylim(min(positive) / 2.5, max(positive) * 1.6)
    for axes, curve in zip(grid, groups.values(), strict=True):
        entries |= _bounds(axes, curve, [where[one.plan.values[path]] for one in curve]) if metric == "mismatch" else {}
        _draw_limits(axes, curve, metric, entries)
    figure.supxlabel(canvas.short(path, 80), fontsize="medium")
    figure.supylabel(metric_name(metric), fontsize="medium")
    if entries := {label: handle for label, handle in entries.items() if label}:
        canvas.legend(figure, entries)
    return figure, is_log and any(one.value == 0 for one in estimates)


def draw_curve(axes: Axes, shown: Sequence[tuple[float, Any]], index: int, is_log: bool) -> Any:
    xs, colour = [x for x, _ in shown], canvas.look(index)["color"]
    theory = np.array([np.nan if figure.theory is None else figure.theory for _, figure in shown])
    values = np.array([figure.estimate.value for _, figure in shown])
    axes.plot(xs, np.where((theory > 0) | (not is_log), theory, np.nan), color=colour)
    if np.isnan(theory).any():
        axes.plot(xs, np.where((values > 0) | (not is_log), values, np.nan), color=colour, linestyle=":")
    canvas.points(axes, xs, [figure.estimate for _, figure in shown], index, is_log)
    return Line2D([], [], linestyle="", **canvas.look(index))


def _bounds(axes: Axes, curve: Sequence[Finding], xs: Sequence[float]) -> dict[str, Any]:
    entries = {}
    for (bound, name), style in zip(BOUNDS.items(), _BOUND_STYLES, strict=True):
        values = [(figure.theory if (figure := one.figures.get(("", bound))) else None) or np.nan for one in curve]
        if not np.isnan(values).all():
            (entries[name],) = axes.plot(xs, values, color=canvas.GREY, linestyle=style, linewidth=1, zorder=1)
    return entries


def _draw_limits(
    axes: Axes, findings: Sequence[Finding], metric: str, entries: dict[str, Any], across: bool = False
) -> None:
    for limit in {
        one.limit for finding in findings for one in finding.plan.requirements if one.metric == metric and one.limit
    }:
        entries["requirement"] = (axes.axvline if across else axes.axhline)(
            limit, color="#aa0000", linewidth=0.9, dashes=(6, 2)
        )


def _dots(stored: Stored, findings: Sequence[Finding], metric: str) -> tuple[Figure, bool]:
    """One row for each point, or with a single point one for each combiner."""
    labels, is_single = _owners(stored, metric), len(findings) == 1
    rows = labels if is_single else [", ".join(map(str, one.plan.values.values())) for one in findings]
    figure, (axes,) = canvas.panels(
        [""], 0.9 + len(rows) * (0.28 if is_single else min(0.18 + 0.075 * len(labels), 9 / len(rows)))
    )
    estimates = [found for one in findings for label in labels if (found := one.estimate(label, metric))]
    is_log, entries = not metric.endswith("_db") and canvas.scale(axes.xaxis, canvas.extent(estimates)), {}
    for index, label in enumerate(labels):
        offset = index if is_single else 0.75 * ((index + 0.5) / len(labels) - 0.5)
        shown = [
            (row + offset, one.figures[label, metric])
            for row, one in enumerate(findings)
            if one.estimate(label, metric)
        ]
        canvas.points(
            axes, [y for y, _ in shown], [one.estimate for _, one in shown if one.estimate], index, is_log, across=True
        )
        floor = min(canvas.extent(estimates)) / 30 if is_log else -np.inf
        ticks = [(one.theory, y) for y, one in shown if one.theory is not None and one.theory > floor]
        axes.plot(*np.reshape(ticks, (-1, 2)).T, "|", color="black", markersize=11 if is_single else 7, zorder=4)
        entries |= (
            {label: Line2D([], [], linestyle="", **canvas.look(index))} if shown and label and not is_single else {}
        )
    for row in range(0, 0 if is_single else len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", zorder=0)
    _draw_limits(axes, findings, metric, entries, across=True)
    axes.set_yticks(range(len(rows)), [canvas.short(row, 44) for row in rows])
    axes.set(
        ylim=(len(rows) - 0.5, -0.5),
        xlabel=metric_name(metric),
        ylabel="" if is_single else canvas.short(", ".join(stored.paths), 60),
    )
    axes.grid(False, axis="y")
    if entries:
        canvas.legend(figure, entries)
    return figure, is_log and any(one.value == 0 for one in estimates)
