"""Drawing a chosen metric, combiners and designs on the user's own Matplotlib axes."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.plots.metrics import draw_metric
from noisyvote_hw.errors import InputError, suggest


def plot(
    stored: StoredRun, metric: str | None, axes: Axes | None, combiners: Sequence[str] | None, where: Mapping[str, Any]
) -> Axes:
    """Do what `Results.plot` describes. Raises InputError for a name or a value that the run does not have."""
    metric = metric or (stored.headline if stored.simulated else "fit_silent")
    combiners = [combiners] if isinstance(combiners, str) else combiners
    _require("swept path", list(where), stored.swept_paths)
    findings = stored.findings
    for path, value in where.items():
        _require(f"value of {path}", [value], [point.plan.values[path] for point in findings])
        findings = [point for point in findings if point.plan.values[path] == value]
    measured = [key for point in findings for key, figure in point.figures.items() if figure.estimate]
    _require("measured metric", [metric], [name for _, name in measured])
    labels = list(dict.fromkeys(label for label, name in measured if name == metric))
    _require(f"combiner with {metric}", combiners or [], labels)
    labels = list(combiners or labels)
    if axes is None:
        from matplotlib import pyplot  # only here, as it chooses a backend

        _, axes = pyplot.subplots(layout="constrained")
    shown = [point for point in findings if any(point.estimate(label, metric) for label in labels)]
    draw_metric(axes, shown, labels, metric)
    return axes


def _require(what: str, names: Sequence[Any], known: Sequence[Any]) -> None:
    for name in names:
        if name not in known:
            choices = suggest(name, list(dict.fromkeys(map(str, known)))) if known else "the run has none"
            raise InputError(f"'{name}' is not a {what}; {choices}")
