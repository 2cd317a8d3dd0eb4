"""Any scikit-learn estimator as the member of an ensemble."""

from dataclasses import dataclass
from typing import Any
from warnings import catch_warnings

import numpy as np

from noisyvote.datasets import Rows
from noisyvote.datasets.features import Feature
from noisyvote.models.ensemble import Ensemble
from noisyvote.tasks import Task
from noisyvote_hw.base import Floats, Ints, stacked
from noisyvote_hw.errors import InputError, suggest
from noisyvote_hw.progress import steps


def make_estimator(given: Any, parameters: dict[str, Any]) -> Any:
    """An unfitted estimator with these parameters, from an estimator or the name of one of scikit-learn's classes."""
    from sklearn.base import clone
    from sklearn.utils import all_estimators

    parameters = _in_built_in_types(parameters)
    if isinstance(given, str):
        classes = dict(all_estimators(["classifier", "regressor"]))
        name = given.rpartition(".")[2] if given.startswith("sklearn.") else given
        if name not in classes:
            raise InputError(f"scikit-learn has no estimator '{given}'; {suggest(name, classes)}", "estimator")
    elif isinstance(given, type) or not all(hasattr(given, method) for method in ("fit", "predict", "get_params")):
        raise InputError("must be the name of a scikit-learn estimator or, from Python, an instance", "estimator")
    try:
        estimator = classes[name](**parameters) if isinstance(given, str) else clone(given).set_params(**parameters)
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()
    except (TypeError, ValueError) as error:
        raise InputError(f"{error}", "parameters") from None
    return estimator


def _in_built_in_types(value: Any) -> Any:
    """A copy in plain lists and dicts. Those from YAML know their lines, which would enter the estimator's digest."""
    if isinstance(value, dict):
        return {key: _in_built_in_types(item) for key, item in value.items()}
    return list(map(_in_built_in_types, value)) if isinstance(value, list) else value


@dataclass(frozen=True, eq=False)
class EstimatorMember:
    """A fitted estimator as a node: a prediction, or p(+1) - p(-1), or a vote of ±1 if it gives no probabilities.

    With more than two classes it gives each class's probability, or else 1 for its choice and 0 for the others.
    """

    estimator: Any  # None if it saw one class only, which is then its answer, `centre`
    encoding: "Encoding"
    task: Task
    centre: float = 0.0
    unit: float = 1.0

    def __call__(self, features: Floats) -> Floats:
        with catch_warnings(action="ignore"):
            outputs = self._by_class(features) if self.task.words > 1 else self._one_word(features)
        if not np.isfinite(outputs).all():
            raise InputError(f"a {type(self.estimator).__name__} predicts NaN or infinity; change its `parameters`")
        return outputs

    def _one_word(self, features: Floats) -> Floats:
        if self.estimator is None:
            return np.full(len(features), self.centre)
        inputs = self.encoding(features)
        if self.task.has_classes and hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(inputs) @ [-1.0, 1.0]
        outputs = np.ravel(self.estimator.predict(inputs)).astype(np.float64)
        return 2 * outputs - 1 if self.task.has_classes else self.centre + self.unit * outputs

    def _by_class(self, features: Floats) -> Floats:
        """The words, (classes × rows,). A class that its sample lacked gets 0."""
        shares = np.zeros((self.task.words, len(features)))
        if self.estimator is None:
            shares[int(self.centre)] = 1
        elif hasattr(self.estimator, "predict_proba"):
            shares[self.estimator.classes_] = self.estimator.predict_proba(self.encoding(features)).T
        else:
            shares[np.ravel(self.estimator.predict(self.encoding(features))), np.arange(len(features))] = 1
        return shares.ravel()


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimatorEnsemble(Ensemble):
    """An ensemble with one fitted estimator on each node."""

    members: tuple[EstimatorMember, ...]

    def outputs(self, features: Floats) -> Floats:
        outputs = (member(features) for member in steps(self.members))
        return stacked(outputs, len(self.members), self.task.words * len(features))


class Encoding:
    """Turns features into an estimator's inputs: these columns, categories as one-hot, and numbers standardised."""

    def __init__(self, features: tuple[Feature, ...], columns: Ints, training: Floats | None) -> None:
        """`training` gives each column's mean and spread. With None, numbers stay as they are."""
        self._features = features
        self._columns = columns
        self._mean = np.zeros(len(features))
        self._spread = np.ones(len(features))
        if training is not None:
            present = np.ma.masked_invalid(training)
            self._mean = present.mean(axis=0).filled(0)
            spread = present.std(axis=0).filled(0)
            self._spread = np.where(spread > 1e-12 * np.abs(self._mean), spread, 1)

    def __call__(self, features: Floats) -> Floats:
        def encoded(at: int) -> Floats:
            categories = self._features[at].categories
            if categories is None:
                return (features[:, at] - self._mean[at]) / self._spread[at]
            return (features[:, at, None] == np.arange(len(categories))).astype(np.float64)

        return np.column_stack([encoded(at) for at in self._columns])


def fit_member(
    estimator: Any, encoding: Encoding, rows: Rows, task: Task, standardise: bool, rng: np.random.Generator
) -> EstimatorMember:
    """Fit a copy of the estimator to a bootstrap sample of the rows, with seeds of its own."""
    from sklearn.base import clone

    drawn = rng.integers(len(rows.targets), size=len(rows.targets))
    targets = rows.targets[drawn]
    centre = 0.0
    unit = 1.0
    if task.has_classes:
        if np.ptp(targets) == 0:
            return EstimatorMember(None, encoding, task, float(targets[0]))
        targets = (targets if task.words > 1 else targets > 0).astype(np.int64)
    elif standardise:
        centre = float(targets.mean())
        unit = float(targets.std()) or 1.0
        targets = (targets - centre) / unit
    estimator = clone(estimator)
    seeds = {key: int(rng.integers(2**31)) for key in estimator.get_params() if key.split("__")[-1] == "random_state"}
    try:
        with catch_warnings(action="ignore"):  # each member of each trial would repeat them
            estimator.set_params(**seeds).fit(encoding(rows.features[drawn]), targets)
    except ValueError as error:
        cause = f"{type(estimator).__name__} cannot be fitted ({str(error).strip().splitlines()[0]})"
        raise InputError(f"{cause}; change its `parameters`, `standardise` or `data.gaps`", "estimator") from None
    return EstimatorMember(estimator, encoding, task, centre, unit)
