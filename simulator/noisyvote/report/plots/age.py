"""Failures against age, over a mission."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from noisyvote.analysis.findings import Finding
from noisyvote.report.phrases import metric_name
from noisyvote.report.plots import canvas
from noisyvote.wording.formats import time_unit


def against_age(finding: Finding, labels: Sequence[str]) -> Figure:
    """A panel for each metric, with a curve for each combiner. `labels` are all the run's, which set the colours."""
    metrics = list(dict.fromkeys(metric for _, metric in finding.by_age))
    figure, grid = canvas.panels([metric_name(metric) for metric in metrics], 3)
    mission_s = finding.plan.mission_s or 0
    unit, unit_s = time_unit(mission_s)
    for axes, metric in zip(grid, metrics, strict=True):
        curves = {label: curve for (label, name), curve in finding.by_age.items() if name == metric}
        canvas.scale(axes, "y", [height for curve in curves.values() for height in canvas.heights([*curve.values()])])
        for label, curve in curves.items():
            index = labels.index(label)
            aside_s = (index - (len(labels) - 1) / 2) * mission_s * min(0.012, 0.06 / len(labels))  # to part the bars
            ages = [(age_s + aside_s) / unit_s for age_s in curve]
            values = [
                estimate.value if estimate.value or axes.get_yscale() != "log" else None for estimate in curve.values()
            ]
            axes.plot(ages, np.array(values, float), linestyle=":", color=canvas.style_of(index)["color"])
            canvas.points(axes, ages, list(curve.values()), index)
        axes.set(xlim=(0, mission_s / unit_s), xlabel=f"age ({unit})")
    canvas.legend(figure, {label: canvas.key(labels.index(label)) for label in finding.plan.labels})
    return figure
