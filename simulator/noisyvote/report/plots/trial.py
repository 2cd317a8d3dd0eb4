"""Pictures of a point's first trial: its timeline, what its nodes were loaded with, and its predictions."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from noisyvote.engine.tally import STATES, Curve, Tally, Timeline
from noisyvote.report.plots import canvas
from noisyvote.report.wording import metric_name

_STATE_COLOURS = ("#ffffff", "#cfe6f5", "#fbe3bf", "#0072B2", "#D55E00", "#222222", "#d9d9d9")


def _codes(rows: list[str]) -> np.ndarray:
    return np.array([list(row.encode()) for row in rows]) - ord("0")


def timeline(record: Timeline, labels: list[str], shown: list[int], metric: str) -> Figure:
    """`shown` gives each combiner's place among all the run's, for its colour."""
    states, guard = _codes(record.states), next(iter(record.dropped), None)
    height, edges = min(0.7 + 0.12 * len(states), 3.4), np.arange(states.shape[1] + 1) * record.bin_s
    figure = Figure((canvas.WIDTH, height + 2.7), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[height, 1.9])
    box = (0, edges[-1], len(states) - 0.5, -0.5)
    above.imshow(
        states,
        cmap=ListedColormap(_STATE_COLOURS),
        vmin=0,
        vmax=len(STATES) - 1,
        aspect="auto",
        interpolation="none",
        extent=box,
    )
    entries = {
        STATES[code]: Patch(facecolor=_STATE_COLOURS[code], edgecolor=canvas.GREY, linewidth=0.5)
        for code in np.unique(states)
    }
    if guard is not None:
        steps = np.diff(_codes(record.dropped[guard]), prepend=0, append=0)
        (nodes, begins), (_, ends) = np.nonzero(steps > 0), np.nonzero(steps < 0)
        if len(nodes):
            entries[f"dropped by {guard}"] = above.hlines(
                nodes, edges[begins], edges[ends], color="black", linewidth=0.8
            )  # type: ignore[assignment]
    above.set(ylabel="node")
    above.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    above.grid(False)
    for label, index, losses in zip(labels, shown, record.losses, strict=True):
        (entries[label],) = below.plot(
            edges[:-1] + record.bin_s / 2, losses, color=canvas.look(index)["color"], linewidth=1
        )  # type: ignore[assignment]
    if np.min(record.losses) > 0:
        canvas.scale(below.yaxis, np.ravel(record.losses).tolist())
    below.set(xlabel="seconds into the trial", ylabel=metric_name(metric))
    canvas.legend(figure, entries)
    return figure


def loading(tally: Tally, labels: list[str], shown: list[int]) -> Figure:
    """Weights, and whichever of gains, word lengths and links differ between the nodes."""
    design, nodes = tally.design, np.arange(len(tally.design.gains))
    others = {
        "gain": design.gains,
        "word bits": design.word_bits or [0],
        "link": design.links if design.links != nodes.tolist() else [0],
    }
    others = {name: values for name, values in others.items() if np.ptp(values) > 1e-9}
    figure = Figure((canvas.WIDTH, 2.6 + 1.3 * len(others)), layout="constrained")
    first, *rest = figure.subplots(
        1 + len(others), sharex=True, squeeze=False, height_ratios=[2, *[1.2] * len(others)]
    ).flat
    entries, size = {}, 4.5 if len(nodes) <= 100 else 2
    for at, (label, index, score) in enumerate(zip(labels, shown, tally.scores, strict=True)):
        if score.weights:
            shift = 0.5 * ((at + 0.5) / len(labels) - 0.5)
            (entries[label],) = first.plot(
                nodes + shift, score.weights, linestyle="", markersize=size, **canvas.look(index)
            )
    first.axhline(0, color=canvas.GREY, linewidth=0.6)
    first.set(ylabel="weight")
    for axes, (name, values) in zip(rest, others.items(), strict=True):
        axes.vlines(nodes, 0, values, color=canvas.GREY, linewidth=min(300 / len(nodes), 12))
        axes.set(ylabel=name, ylim=(0, None))
    figure.axes[-1].set(xlabel="node")
    first.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if entries:
        canvas.legend(figure, entries)
    return figure


def predictions(curve: Curve, labels: list[str], shown: list[int]) -> Figure:
    figure, grid = canvas.panels(labels[: canvas.MOST_PANELS], 2.8, sharex=True, sharey=True)
    order = np.argsort(curve.inputs)
    for axes, index, predicted in zip(grid, shown, curve.predictions, strict=False):
        axes.plot(curve.inputs, predicted, ".", markersize=2.5, color=canvas.look(index)["color"], rasterized=True)
        axes.plot(np.take(curve.inputs, order), np.take(curve.targets, order), color="black", linewidth=1)
    figure.supxlabel("feature", fontsize="medium")
    figure.supylabel("target and prediction", fontsize="medium")
    return figure
