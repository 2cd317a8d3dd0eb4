"""Drawing a chosen metric, combiners and designs on the user's own Matplotlib axes."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.tradeoffs import numeric_paths
from noisyvote.report.plots.metrics import draw_against_metric, draw_metric
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote_hw.errors import InputError, suggest


def plot(
    stored: StoredRun,
    metric: str | None,
    axes: Axes | None,
    combiners: Sequence[str] | None,
    where: Mapping[str, Any],
    x: str | None = None,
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
    shown = [point for point in findings if any(point.estimate(label, metric) for label in labels)]
    if x is not None:
        _require(
            "swept path of numbers, or a measured metric", [x], [*numeric_paths(shown), *(name for _, name in measured)]
        )
        if x in METRICS and METRICS[x].per_combiner and not METRICS[metric].per_combiner:
            raise InputError(f"{x} has a value for each combiner, and {metric} has not; swap the two")
    if axes is None:
        from matplotlib import pyplot  # only here, as it chooses a backend

        _, axes = pyplot.subplots(layout="constrained")
    if x in METRICS:
        draw_against_metric(axes, shown, labels, metric, x)
    else:
        draw_metric(axes, shown, labels, metric, x)
    return axes


def _require(what: str, names: Sequence[Any], known: Sequence[Any]) -> None:
    for name in names:
        if name not in known:
            choices = suggest(name, list(dict.fromkeys(map(str, known)))) if known else "the run has none"
            raise InputError(f"'{name}' is not a {what}; {choices}")
