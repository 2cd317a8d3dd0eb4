"""Pictures of a point's first trial: its timeline, what its nodes were loaded with, and its predictions.

`styles` gives each combiner's label its place among all those of the run, which sets its colour.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from noisyvote.report.phrases import metric_name
from noisyvote.report.plots import canvas
from noisyvote.store.records.trial import STATES, PredictionCurve, Timeline, TrialResult

_STATE_COLOURS = ("#ffffff", "#cfe6f5", "#fbe3bf", "#0072B2", "#D55E00", "#222222", "#d9d9d9")


def _codes(rows: list[str]) -> np.ndarray:
    """Decode strings of digits, one for each node, into a (nodes, bins) array."""
    return np.array([list(row.encode()) for row in rows]) - ord("0")


def is_eventful(record: Timeline) -> bool:
    """Whether any node that is switched on was ever other than fault-free."""
    return not {STATES[code] for code in np.unique(_codes(record.states))} <= {"sound", "off"}


def timeline(record: Timeline, styles: dict[str, int], metric: str) -> Figure:
    """Plot the nodes' states above the combiners' losses, against time."""
    height = min(0.7 + 0.12 * len(record.states), 3.4)
    figure = Figure((canvas.WIDTH, height + 2.7), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[height, 1.9])
    edges = np.arange(len(record.states[0]) + 1) * record.bin_s
    entries = _states(above, record, edges)
    for (label, index), losses in zip(styles.items(), record.losses, strict=True):
        style = canvas.style_of(index) | {"markevery": (3 * index, 25), "linewidth": 1}
        (entries[label],) = below.plot(edges[:-1] + record.bin_s / 2, losses, **style)
    if np.min(record.losses) > 0:
        canvas.scale(below, "y", np.ravel(record.losses).tolist())
    below.set(xlabel="seconds into the trial", ylabel=metric_name(metric))
    canvas.legend(figure, entries)
    return figure


def _states(axes: Axes, record: Timeline, edges: np.ndarray) -> dict[str, Any]:
    """Draw each node's state in each bin, and where the first guard dropped it. Returns the legend's entries."""
    states = _codes(record.states)
    colours = ListedColormap(_STATE_COLOURS)
    box = (0, edges[-1], len(states) - 0.5, -0.5)
    axes.imshow(states, cmap=colours, vmin=0, vmax=len(STATES) - 1, aspect="auto", interpolation="none", extent=box)
    axes.set(ylabel="node")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(False)
    entries: dict[str, Any] = {
        STATES[code]: Patch(facecolor=_STATE_COLOURS[code], edgecolor=canvas.GREY, linewidth=0.5)
        for code in np.unique(states)
    }
    for guard, dropped in list(record.dropped.items())[:1]:
        steps = np.diff(_codes(dropped), prepend=0, append=0)
        nodes, begins = np.nonzero(steps > 0)
        _, ends = np.nonzero(steps < 0)
        if len(nodes):
            entries[f"dropped by {guard}"] = axes.hlines(nodes, edges[begins], edges[ends], "black", linewidth=0.8)
    return entries


def loading(result: TrialResult, styles: dict[str, int]) -> Figure:
    """Plot the weights, and whichever of gains, word lengths and links differ between the nodes."""
    design = result.design
    nodes = np.arange(len(design.gains))
    others = {"gain": np.array(design.gains), "word bits": np.array(design.word_bits or [0])}
    if design.links != nodes.tolist():
        others["link"] = np.array(design.links)
    others = {name: values for name, values in others.items() if np.ptp(values) > 1e-9}
    figure = Figure((canvas.WIDTH, 2.6 + 1.3 * len(others)), layout="constrained")
    ratios = [2, *[1.2] * len(others)]
    first, *rest = figure.subplots(len(ratios), sharex=True, squeeze=False, height_ratios=ratios).flat
    entries = {}
    for at, ((label, index), score) in enumerate(zip(styles.items(), result.scores, strict=True)):
        if score.weights:
            places = nodes + 0.5 * ((at + 0.5) / len(styles) - 0.5)
            size = 4.5 if len(nodes) <= 100 else 2
            (entries[label],) = first.plot(places, score.weights, ls="", markersize=size, **canvas.style_of(index))
    first.axhline(0, color=canvas.GREY, linewidth=0.6)
    first.set(ylabel="weight")
    first.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axes, (name, values) in zip(rest, others.items(), strict=True):
        axes.vlines(nodes, 0, values, color=canvas.GREY, linewidth=min(300 / len(nodes), 12))
        axes.set(ylabel=name, ylim=(0, None))
    figure.axes[-1].set(xlabel="node")
    canvas.legend(figure, entries)
    return figure


def predictions(curve: PredictionCurve, styles: dict[str, int]) -> Figure:
    """Plot each combiner's predictions and the target against the single feature."""
    figure, grid = canvas.panels(list(styles)[: canvas.MOST_PANELS], 2.8, sharex=True, sharey=True)
    order = np.argsort(curve.inputs)
    for axes, index, predicted in zip(grid, styles.values(), curve.predictions, strict=False):
        axes.plot(curve.inputs, predicted, ".", markersize=2.5, color=canvas.style_of(index)["color"], rasterized=True)
        axes.plot(np.take(curve.inputs, order), np.take(curve.targets, order), color=canvas.GREY, linewidth=1)
    figure.supxlabel("feature")
    figure.supylabel("target and prediction")
    return figure
