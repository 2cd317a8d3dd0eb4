"""A sweep's verdicts as a heat map, with a panel for each requirement."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from noisyvote.analysis.findings import Finding
from noisyvote.report.phrases import requirement_name
from noisyvote.report.plots import canvas
from noisyvote.report.topics.requirements import MARKS, deciding
from noisyvote.scenario.schema.names import names_of
from noisyvote.scenario.schema.requirement import Requirement

_COLOURS = {"passes": "#9ecae1", "undecided": "#fbe3a1", "fails": "#f0a070"}
_MOST_PANELS = 6
_MOST_MARKED = 24  # cells along either axis, beyond which colour alone shows the verdict


def verdict_map(findings: Sequence[Finding], requirements: Sequence[Requirement]) -> Figure:
    """Plot the verdicts. The swept path with the most values runs across, and the settings of the others down."""
    names = names_of(findings[0].plan.values)
    across = max(names, key=lambda path: len({point.plan.values[path] for point in findings}))
    others = [path for path in names if path != across]
    places = {
        point: (tuple(point.plan.values[path] for path in others), point.plan.values[across]) for point in findings
    }
    rows, columns = (
        {key: at for at, key in enumerate(dict.fromkeys(keys))} for keys in zip(*places.values(), strict=True)
    )
    titles = [
        ", ".join(filter(None, [requirement_name(requirement), requirement.combiner]))
        for requirement in requirements[:_MOST_PANELS]
    ]
    is_marked = max(len(rows), len(columns)) <= _MOST_MARKED
    figure, grid = canvas.panels(titles, min(0.9 + 0.26 * len(rows), 5), sharey=True)
    colours = ListedColormap(list(_COLOURS.values()))
    for axes, requirement in zip(grid, requirements, strict=False):
        codes = np.full((len(rows), len(columns)), np.nan)
        for point, (row, column) in places.items():
            if judgement := deciding(point, requirement):
                codes[rows[row], columns[column]] = list(_COLOURS).index(judgement.verdict)
                if is_marked:
                    axes.text(columns[column], rows[row], MARKS[judgement.verdict], ha="center", va="center")
        edges = (np.arange(count + 1) - 0.5 for count in codes.shape[::-1])
        gap = 1.5 if is_marked else 0
        axes.pcolormesh(*edges, codes, cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=gap)
        axes.set_xticks(range(len(columns)), [canvas.short(names[across].bare(value), 16) for value in columns])
        settings = (
            ", ".join(names[path].quantity(value) for path, value in zip(others, row, strict=True)) for row in rows
        )
        axes.set_yticks(range(len(rows)), [canvas.short(setting, 28) for setting in settings])
        axes.set(ylim=(len(rows) - 0.5, -0.5), frame_on=False)
        axes.tick_params(length=0)
        axes.grid(False)
    figure.supxlabel(canvas.short(names[across], 80))
    figure.supylabel(",\n".join(canvas.short(names[path].title, 24) for path in others[:4]))
    canvas.legend(figure, {f"{MARKS[name]} {name}": Patch(color=colour) for name, colour in _COLOURS.items()})
    return figure
