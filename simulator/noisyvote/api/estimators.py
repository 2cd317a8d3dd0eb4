"""The combiners as scikit-learn estimators, for additive Gaussian noise on the nodes' outputs."""

import math
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PlainValidator, TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from noisyvote.combiners import Combiner
from noisyvote.datasets import Rows, Split
from noisyvote.design.model import TrainedModel
from noisyvote.models.ensemble import Ensemble
from noisyvote.models.matching import feature_columns
from noisyvote.models.recorded.kind import RecordedEnsemble
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.readers import from_estimator
from noisyvote.models.trees.importers.routing import Source, routed
from noisyvote.models.trees.real_adaboost import boost_stumps
from noisyvote.planning.fitting import fit_rules
from noisyvote.simulation.engine import received_words
from noisyvote.simulation.receiver import Receiver
from noisyvote.tasks import BINARY, REGRESSION, Task, task_for
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.awgn import Awgn
from noisyvote_hw.errors import InputError
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.system.hardware import HardwareSystem
from noisyvote_hw.timing.section import Timing

_SCORED_INFERENCES = 20_000
_NO_COVARIANCE = "noise is no covariance; give finite variances from 0, or a positive semi-definite matrix"


class _RobustEnsemble:
    """What both estimators share. It comes before scikit-learn's mixins, whose `score` it replaces."""

    classes_: Any
    _task: Task
    _metric: ClassVar[Any]

    def __init__(self, estimator: Any, combiner: Any, snr_db: float | None, noise: Any, random_state: Any) -> None:
        self.estimator = estimator
        self.combiner = combiner
        self.snr_db = snr_db
        self.noise = noise
        self.random_state = random_state

    def node_outputs(self, X: ArrayLike) -> Floats:
        """Every node's exact output.

        Parameters
        ----------
        X : array-like of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows, nodes)
            With K > 2 classes each node has K columns in a row.
        """
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        return self.ensemble_.outputs(features).reshape(-1, len(features)).T

    def predict(self, X: ArrayLike) -> Any:
        """The combiner's answers when no noise occurs.

        Parameters
        ----------
        X : array-like of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows,)
            The predictions, or the classes.
        """
        return self._answers(self._combined(self.node_outputs(X)))

    def predict_noisy(self, X: ArrayLike, random_state: Any = None) -> Any:
        """The combiner's answers under one draw of the noise.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        random_state : int, RandomState or None
            Seeds the noise.

        Returns
        -------
        ndarray of shape (rows,)
            The predictions, or the classes.
        """
        outputs = self.node_outputs(X)
        seed = check_random_state(random_state).randint(2**31 - 1)
        return self._answers(self._combined(outputs, seed))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² or accuracy under the noise, over enough passes through the rows for 20,000 inferences.

        Estimators with the same `random_state` meet the same draws, so that a search compares them fairly.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,) or None

        Returns
        -------
        float
        """
        outputs, truth = self.node_outputs(X), column_or_1d(y)
        check_consistent_length(outputs, truth, sample_weight)
        passes = math.ceil(_SCORED_INFERENCES / len(truth)) if self.noise_.any() else 1
        rows = np.tile(np.arange(len(truth)), passes)
        answers = self._answers(self._combined(outputs[rows], self._noise_seed))
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(self._metric(truth[rows], answers, sample_weight=weights))

    def _fit(self, X: Floats, codes: Any) -> Self:
        """Train the ensemble and fit the combiner. `codes` are the targets: the numbers, or the classes' indices."""
        combiner, rng = _combiner(self.combiner), check_random_state(self.random_state)
        self._noise_seed, training_seed = rng.randint(2**31 - 1, size=2).tolist()
        self.ensemble_ = self._ensemble(X, codes, training_seed)
        rows = Rows(X, codes, np.arange(len(X)))
        model = TrainedModel(Split(rows, rows), self.ensemble_)
        outputs = model.exact.training.outputs
        self._centres = model.centres
        self._power = model.signal_power
        combiner.check(self._task.name, len(outputs))
        self._channels = _channels(self.snr_db, self.noise, len(outputs), self._power)
        evidence, (self.rule_,) = fit_rules([combiner], model, self._hardware(outputs, 0))
        self.noise_, self.weights_, self.intercept_ = evidence.noise, self.rule_.weights, self.rule_.intercept
        return self

    def _hardware(self, outputs: Floats, seed: int | None) -> HardwareSystem:
        """Nodes with these outputs, (nodes, rows), on links that are noiseless if there is no seed."""
        return HardwareSystem(
            outputs=np.ascontiguousarray(outputs),
            centre=self._centres.word,
            signal_power=self._power,
            gains=np.ones(len(outputs)),
            links=np.arange(len(outputs)),
            stream=Stream((seed or 0,)),
            timing=Timing(),
            channels=() if seed is None else self._channels,
            words=self._task.words,
        )

    def _combined(self, outputs: Floats, seed: int | None = None) -> Floats:
        """The combiner's outputs, with each row taken by itself: `guarded` keeps no memory of nodes here."""
        rows, classes = len(outputs), self._task.words
        words = received_words(self._hardware(outputs.T.reshape(-1, classes * rows), seed), rows)
        receiver = Receiver([self.rule_], self._centres, remembers=False, classes=classes)
        found = receiver.scores(0, words.reshape(classes, -1, rows)).T if classes > 1 else receiver.outputs(0, words)
        return found.astype(float) + self._centres.result

    def _ensemble(self, X: Floats, codes: Any, seed: int) -> Ensemble:
        """The nodes that `estimator` stands for, trained on these rows unless it is frozen or "recorded"."""
        if isinstance(self.estimator, str):
            if self.estimator != "recorded":
                raise InputError(f"estimator cannot be '{self.estimator}'; give a tree ensemble, 'recorded' or None")
            if X.shape[1] % self._task.words:
                raise InputError(f"each node needs a column for each of {self._task.words} classes; X has {X.shape[1]}")
            return RecordedEnsemble.of(self._task)
        if self.estimator is None and self._task is BINARY:
            return Forest(boost_stumps(X, 2.0 * codes - 1, 30), self._task, averaged=False).deal(30)
        bagged = RandomForestClassifier if self._task.has_classes else RandomForestRegressor
        estimator = bagged(10, max_depth=6) if self.estimator is None else clone(self.estimator)
        if estimator.get_params(deep=False).get("random_state", 0) is None:
            estimator.set_params(random_state=seed)
        is_frozen = estimator is self.estimator  # cloning a FrozenEstimator returns the same object
        model = from_estimator(estimator if is_frozen else estimator.fit(X, codes))
        if model.forest.task != self._task:
            raise InputError(f"the {model.source} is for {model.forest.task}; give an estimator for {self._task}")
        if is_frozen and self._task.has_classes and list(estimator.classes_) != list(self.classes_):
            raise InputError(f"the frozen estimator's classes are {estimator.classes_}; give the same labels as y")
        names = tuple(getattr(self, "feature_names_in_", (f"x{at}" for at in range(X.shape[1]))))
        columns = feature_columns(model, names) if is_frozen else np.arange(X.shape[1])
        if model.has_categories:
            raise InputError(f"the {model.source} has categorical features; run it in a scenario, with noisyvote.run")
        sources = [Source(column) for column in columns.tolist()]
        return routed(model, sources, X.shape[1]).deal(model.forest.rounds)

    def _answers(self, combined: Floats) -> Any:
        return combined


class RobustEnsembleRegressor(_RobustEnsemble, RegressorMixin, BaseEstimator):
    """A tree ensemble whose trees reach the combiner through Gaussian noise. `score` is R² under that noise.

    `predict` gives the answers without noise, `predict_noisy` those under one draw of it, and `node_outputs` each
    node's output. A search's `scoring=` argument calls `predict`, and so measures without noise. `snr_db` also sets the
    noise in `score`, so it is not a parameter to search over.

    Parameters
    ----------
    estimator : a tree ensemble that `imported` takes, "recorded" or None
        It is cloned and fitted, unless it is in a `FrozenEstimator`. With "recorded", each column of X is a node's
        output. None is ten bagged trees of depth 6.
    combiner : str or dict
        A combiner as in a scenario, such as "robust_gem" or {"kind": "robust_lr", "intercept": True}.
    snr_db : float or None
        var(y) over the sum of the links' equal variances.
    noise : float, array of shape (nodes,) or (nodes, nodes), or None
        In place of `snr_db`: one variance, one for each node, or a covariance. With neither there is no noise.
    random_state : int, RandomState or None
        Seeds the noise in `score`, and an `estimator` that has no seed of its own.

    Attributes
    ----------
    weights_, intercept_ : the linear rule; `weights_` is None for a combiner without weights, such as "median".
    noise_ : the covariance of the noise, (nodes, nodes).

    Examples
    --------
    >>> outputs, targets = np.array([[1.0, 1], [2, 2], [3, 3]]), [1, 2, 3]
    >>> model = RobustEnsembleRegressor("recorded", combiner="robust_bem", noise=[1, 4]).fit(outputs, targets)
    >>> model.weights_.round(6).tolist()
    [0.8, 0.2]
    """

    _task, _metric = REGRESSION, staticmethod(r2_score)

    def __init__(
        self,
        estimator: Any = None,
        *,
        combiner: Any = "robust_lr",
        snr_db: float | None = None,
        noise: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(estimator, combiner, snr_db, noise, random_state)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the ensemble, and fit the combiner to its outputs and the noise.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)

        Returns
        -------
        self
        """
        features, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        return self._fit(features, targets.astype(np.float64))


class RobustEnsembleClassifier(_RobustEnsemble, ClassifierMixin, BaseEstimator):
    """A classifier whose trees reach the combiner through Gaussian noise. `score` is accuracy under that noise.

    The combiner is fitted to the exact ensemble's decisions. A positive output stands for `classes_[1]`.
    With K > 2 classes a node sends K words, each with noise of its own, and the largest of K scores decides.

    Parameters
    ----------
    estimator : a tree ensemble that `imported` takes, "recorded" or None
        As for `RobustEnsembleRegressor`. None is Real AdaBoost of 30 stumps or, with more than two classes, ten
        bagged trees of depth 6.
    combiner : str or dict
        A combiner as in a scenario, such as "reweighted" or {"kind": "trimmed_mean", "trim": 0.1}.
    snr_db : float or None
        The mean of Σh² over the sum of the links' equal variances.
    noise : float, array of shape (nodes,) or (nodes, nodes), or None
        In place of `snr_db`: one variance, one for each node, or a covariance. With neither there is no noise.
    random_state : int, RandomState or None
        Seeds the noise in `score`, and an `estimator` that has no seed of its own.

    Attributes
    ----------
    classes_ : the labels, sorted.
    weights_, intercept_, noise_ : as for `RobustEnsembleRegressor`.

    Examples
    --------
    >>> votes, labels = [[1, 0.5], [-1, 0.5], [0.5, 1], [-0.5, -1]], ["ok", "bad", "ok", "bad"]
    >>> RobustEnsembleClassifier("recorded", snr_db=0).fit(votes, labels).predict([[1, 1]]).tolist()
    ['ok']
    """

    _metric = staticmethod(accuracy_score)

    def __init__(
        self,
        estimator: Any = None,
        *,
        combiner: Any = "reweighted",
        snr_db: float | None = None,
        noise: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(estimator, combiner, snr_db, noise, random_state)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the ensemble, and fit the combiner to its outputs and the noise.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)

        Returns
        -------
        self
        """
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError("y has one class; give it two or more")
        self._task = task_for("classification", len(self.classes_) if len(self.classes_) > 2 else 1)
        return self._fit(features, codes)

    def decision_function(self, X: ArrayLike) -> Floats:
        """The combiner's score when no noise occurs.

        Parameters
        ----------
        X : array-like of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows,)
            Positive for `classes_[1]`, and never exactly 0. With more than two classes it has a column for each.
        """
        scores = self._combined(self.node_outputs(X))
        return scores if scores.ndim > 1 else np.where(scores == 0, np.finfo(float).tiny, scores)

    def _answers(self, combined: Floats) -> Any:
        return self.classes_[combined.argmax(axis=1) if combined.ndim > 1 else (combined >= 0).astype(int)]


def _combiner(given: Any) -> Combiner:
    try:
        combiner: Combiner = TypeAdapter(Annotated[Any, PlainValidator(Combiner.parse)]).validate_python(given)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error", first["msg"])
        place = ".".join(map(str, ("combiner", *first["loc"], *getattr(cause, "key", ()))))
        raise InputError(f"{place}: {cause}") from None
    if combiner.needs_pilot or combiner.is_told_faults:
        raise InputError("`calibrate` and `oracle` need simulated faults; use them in a scenario, with noisyvote.run")
    return combiner


def _channels(snr_db: float | None, noise: ArrayLike | None, nodes: int, signal_power: float) -> list[Awgn]:
    """The scenario's own Gaussian channel for these parameters; none if there is no signal to set an SNR against."""
    if snr_db is not None and noise is not None:
        raise InputError("snr_db and noise both set the noise; give one of them")
    given = np.array(0 if noise is None else noise, np.float64)
    if given.shape not in ((), (nodes,), (nodes, nodes)):
        raise InputError(f"noise has shape {given.shape} for {nodes} nodes; give one variance, one each or a matrix")
    keys = {"covariance" if given.ndim == 2 else "variance": given.tolist()} if snr_db is None else {"snr_db": snr_db}
    try:
        channel = Awgn.model_validate(keys)
    except ValidationError:
        if snr_db is None:
            raise InputError(_NO_COVARIANCE) from None
        raise InputError(f"snr_db cannot be {snr_db}; give a number from -200 to 200, or None for no noise") from None
    return [channel] if snr_db is None or signal_power > 0 else []
