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
    """One entry for every injected bit: its place, and the shares of rows on which its flip is silent or detected."""

    node: Ints
    word: Ints
    position: Ints
    field: Ints
    silent: Floats
    detected: Floats
    weight: Ints  # for how many bits it stands: 1, unless it is one of a sample
    layer: Ints  # -1 in a model without layers

    @classmethod
    def of(cls, injection: InjectionResult, k: int) -> Self:
        """Flatten an injection's results for combiner k."""
        columns = []
        for node in injection.nodes:
            count = len(node.fields)
            place = np.full(count, node.node), node.words, np.resize(node.positions, count), node.fields
            shares = np.array([node.silent[k], node.detected]) / injection.columns
            columns.append((*place, *shares, node.for_each_bit(node.weights, 1), node.for_each_bit(node.layers, -1)))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    @property
    def worst_first(self) -> tuple[Ints, Floats]:
        """For the worst bit, the worst two and so on: how many bits they stand for, and their share of silent harm."""
        order = np.argsort(-self.silent, kind="stable")
        harm = np.cumsum((self.silent * self.weight)[order])
        return np.cumsum(self.weight[order]), harm / harm[-1]


def vulnerability(bits: Bits, field_names: tuple[str, ...]) -> Figure:
    """Plot the harm of a flip by node or layer, field and bit position, and its cumulative share in the worst bits."""
    has_layers = bits.layer.min() >= 0
    titles = ["By layer" if has_layers else "By node", "By field", "By bit position", "The few bits that matter"]
    figure, (nodes, fields, positions, few) = canvas.panels(titles, 3.3)
    entries = _bars(nodes, bits.layer if has_layers else bits.node, bits)
    _bars(positions, bits.position, bits)
    used, ranks = np.unique(bits.field, return_inverse=True)
    _bars(fields, ranks, bits)
    fields.set_xticks(range(len(used)), [field_names[at].replace("_", "\n") for at in used])
    nodes.set(xlabel="layer" if has_layers else "node", ylabel="mean share of rows")
    positions.set(xlabel="bit of the word", ylabel="mean share of rows")
    if bits.silent.any():
        counts, shares = bits.worst_first
        at = np.unique(np.geomspace(1, len(counts), 200).astype(int)) - 1
        steps = counts[at]
        few.plot(steps, shares[at], color=canvas.COLOURS[1])
        canvas.scale(few, "x", steps.tolist(), 1)
        few.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        few.text(0.5, 0.5, "no single flip is silent", ha="center", transform=few.transAxes)
    few.set(xlabel="bits, the worst first", ylabel="of all silent harm", ylim=(0, 1.03))
    canvas.legend(figure, entries)
    return figure


def _bars(axes: Axes, groups: Ints, bits: Bits) -> dict[str, object]:
    """Draw each group's mean silent and detected shares as stacked bars. Returns the legend's entries."""
    counts = np.bincount(groups, bits.weight)
    present = np.flatnonzero(counts)
    silent = np.bincount(groups, bits.weight * bits.silent)[present] / counts[present]
    detected = np.bincount(groups, bits.weight * bits.detected)[present] / counts[present]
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
