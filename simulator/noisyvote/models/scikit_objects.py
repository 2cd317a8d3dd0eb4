"""What all families share in taking a scikit-learn object apart: its class, its steps, and loading it with skops."""

import re
from collections.abc import Iterable
from typing import Any

from noisyvote_hw.errors import InputError

# A search over settings keeps its scorer and its splitter. Neither is called to predict.
KEPT_BY_A_SEARCH = (
    r"sklearn\.metrics\._scorer\._(Passthrough)?Scorer"
    r"|sklearn\.metrics\._(classification|regression|ranking)\.\w+_(score|error|loss)"
    r"|sklearn\.model_selection\._split\.\w+(Fold|Split)"
    r"|sklearn\.utils\._metadata_requests\.(Method)?MetadataRequest"  # in the scorers of earlier versions
)
_SEARCH = re.compile(rb'"__class__":\s*"\w+SearchCV"')


def class_name(model: Any) -> str | None:
    """The name of a class of scikit-learn; None for a subclass, which may work in its own way."""
    return type(model).__name__ if type(model).__module__.startswith("sklearn.") else None


def steps_of(model: Any) -> list[Any]:
    """The estimators that a row passes through, out of their pipelines and searches. The last one predicts."""
    return _steps(model) or [model]


def _steps(model: Any) -> list[Any]:
    name = class_name(model) or ""
    if name == "Pipeline" and isinstance(model.steps, list | tuple):
        return [inner for step in model.steps if isinstance(step, list | tuple) and step for inner in _steps(step[-1])]
    if name == "FrozenEstimator":
        return _steps(model.estimator)
    if name.endswith("SearchCV") and hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    return [] if model is None or isinstance(model, str) else [model]  # a step may be "passthrough"


def untrusted(types: Iterable[str], schema: bytes, remedy: str) -> InputError:
    """The error for a skops file that holds these types. The best estimator of a search often loads by itself."""
    if _SEARCH.search(schema):
        remedy = "save only the search's `best_estimator_`"
    return InputError(f"it holds {', '.join(sorted(types)[:5])}, which would have to be trusted to load; {remedy}")
