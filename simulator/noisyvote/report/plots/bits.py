"""Plots of which bits of node memory are vulnerable."""

from typing import NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from noisyvote.report.plots import canvas
from noisyvote.store.records.injection import InjectionResult
from noisyvote_hw.base import Floats, Ints


class Bits(NamedTuple):
    """One entry for every stored bit: its place, and the shares of rows on which its flip is silent or detected."""

    node: Ints
    word: Ints
    position: Ints
    field: Ints
    silent: Floats
    detected: Floats

    @classmethod
    def of(cls, injection: InjectionResult, k: int) -> Self:
        """Flatten an injection's results for combiner k."""
        columns = []
        for node in injection.nodes:
            word, at = np.divmod(np.arange(len(node.fields)), len(node.positions))
            shares = np.array([node.silent[k], node.detected]) / injection.columns
            columns.append((np.full(len(word), node.node), word, np.take(node.positions, at), node.fields, *shares))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))


def vulnerability(bits: Bits, field_names: tuple[str, ...]) -> Figure:
    """Plot the harm of a flip by node, field and bit position, and its cumulative share in the worst bits."""
    titles = ["By node", "By field", "By bit position", "The few bits that matter"]
    figure, (nodes, fields, positions, few) = canvas.panels(titles, 3.3)
    entries = _bars(nodes, bits.node, bits)
    _bars(positions, bits.position, bits)
    used, ranks = np.unique(bits.field, return_inverse=True)
    _bars(fields, ranks, bits)
    fields.set_xticks(range(len(used)), [field_names[at].replace("_", "\n") for at in used])
    nodes.set(xlabel="node", ylabel="mean share of rows")
    positions.set(xlabel="bit of the word", ylabel="mean share of rows")
    if (total := bits.silent.sum()) > 0:
        steps = np.unique(np.geomspace(1, len(bits.silent), 200).astype(int))
        few.plot(steps, np.cumsum(np.sort(bits.silent)[::-1])[steps - 1] / total, color=canvas.COLOURS[1])
        canvas.scale(few, "x", steps.tolist(), 1)
        few.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        few.text(0.5, 0.5, "no single flip is silent", ha="center", transform=few.transAxes)
    few.set(xlabel="bits, the worst first", ylabel="of all silent harm", ylim=(0, 1.03))
    canvas.legend(figure, entries)
    return figure


def _bars(axes: Axes, groups: Ints, bits: Bits) -> dict[str, object]:
    """Draw each group's mean silent and detected shares as stacked bars. Returns the legend's entries."""
    counts = np.bincount(groups)
    present = np.flatnonzero(counts)
    silent = np.bincount(groups, bits.silent)[present] / counts[present]
    detected = np.bincount(groups, bits.detected)[present] / counts[present]
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(False, axis="x")
    edges = np.column_stack([present - 0.4, present + 0.4]).ravel()

    def bars(tops: Floats, bottoms: Floats, colour: str) -> object:
        """All of one colour as a single patch, which is quick to draw for thousands of nodes."""
        top, bottom = (np.column_stack([ends, np.zeros(len(ends))]).ravel()[:-1] for ends in (tops, bottoms))
        return axes.stairs(top, edges, baseline=bottom, fill=True, color=colour, linewidth=0)

    return {
        "silent": bars(silent, 0 * silent, canvas.COLOURS[1]),
        "detected": bars(silent + detected, silent, canvas.COLOURS[5]),
    }
