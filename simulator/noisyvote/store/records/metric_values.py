"""One trial's value of a metric, from its means or its closed forms, for ranking alternatives."""

from collections.abc import Mapping
from statistics import fmean

from noisyvote.tasks.multiclass import CLASS_ERROR

# Metrics that put the runs of one design on the same rows in the same order as another one does
_RISES_WITH = {"nmse": "mse", "mse_noise": "mse"}
# Metrics that are 1 minus another one
_COMPLEMENT_OF = {"availability": "unanswered", "faults_missed": "lasting_found"}


def ranking_value(values: Mapping[str, float], metric: str) -> float | None:
    """A number that rises with the metric, from the values of the stored sums; None if they do not give it.

    >>> ranking_value({"unanswered": 0.25}, "availability"), ranking_value({"unanswered": 0.25}, "error")
    (-0.25, None)
    """
    if metric == "balanced_error":
        of_classes = [value for name, value in values.items() if _is_class_error(name)]
        return fmean(of_classes) if of_classes else None
    if metric == "masked" and values.keys() >= {"silent", "detected"}:
        return -(values["silent"] + values["detected"])
    if metric in _COMPLEMENT_OF:
        complement = values.get(_COMPLEMENT_OF[metric])
        return None if complement is None else -complement
    return values.get(_RISES_WITH.get(metric, metric))


def same_sums(metric: str) -> list[str]:
    """The metrics that follow from the same sums as this one, with itself."""
    families = (["mse", "nmse", "mse_noise"], ["unanswered", "availability"])
    return next((family for family in families if metric in family), [metric])


def _is_class_error(name: str) -> bool:
    return name in ("false_negative_rate", "false_positive_rate") or name.startswith(CLASS_ERROR)
