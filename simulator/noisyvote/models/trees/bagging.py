"""Bagging (Breiman, 1996): the regression paper's ensemble."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field, field_serializer

from noisyvote.datasets import Data, Rows
from noisyvote.models.base import EnsembleKind
from noisyvote.models.ensemble import Ensemble
from noisyvote.models.estimators.members import Encoding, EstimatorEnsemble, fit_member, make_estimator
from noisyvote.models.trees.cart import Standardised
from noisyvote.models.trees.forest import Forest, one_for_each_class
from noisyvote.models.trees.kind import MAX_TREES
from noisyvote.models.trees.trained import TrainedTrees
from noisyvote.tasks import Task
from noisyvote_hw.base import Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Operations, Program
from noisyvote_hw.progress import steps


class Bagging(TrainedTrees):
    """The mean of members fitted to full-size bootstrap samples: trees, or any scikit-learn `estimator`.

    A classifier's member gives p(+1) - p(-1), or with more than two classes the probability of each.
    """

    kind: str = "bagging"
    size: int = Field(10, ge=1, le=MAX_TREES, description="The number of trees. The default is the regression paper's.")
    max_depth: int = Field(6, ge=1, le=64, description="The most splits from root to leaf; 6 reproduces that paper.")
    estimator: Any = Field(
        None,
        description="A member in place of each tree: the name of a scikit-learn class, such as MLPRegressor, or from "
        "Python an estimator. Such nodes have no memory image.",
    )
    parameters: dict[str, Any] | None = Field(None, description="The estimator's parameters, by scikit-learn's names.")
    standardise: bool = Field(
        True, description="Whether the estimator is given numbers and targets of mean 0 and variance 1."
    )

    @field_serializer("estimator", when_used="json-unless-none")
    def _described(self, estimator: Any) -> str:
        return str(estimator)

    @field_serializer("parameters", when_used="json-unless-none")
    def _plain_parameters(self, parameters: dict[str, Any]) -> Any:
        from pydantic_core import to_jsonable_python

        return to_jsonable_python(parameters, fallback=repr)

    @cached_property
    def _estimator(self) -> Any:
        return None if self.estimator is None else make_estimator(self.estimator, self.parameters or {})

    def load(self) -> None:
        _ = self._estimator

    def content(self) -> dict[str, Any]:
        if self.estimator is None:
            return super().content()
        import joblib

        return super().content() | {"estimator": joblib.hash(self._estimator), "parameters": None}

    @property
    def has_trees(self) -> bool:
        return self.estimator is None

    @property
    def tree_count(self) -> int:
        return self.size

    @property
    def greatest_depth(self) -> int:
        return self.max_depth

    @property
    def program_type(self) -> type[Program] | None:
        return super().program_type if self.has_trees else None

    def most_operations(self, data: Data, memory: Memory | None) -> Operations:
        if self.has_trees:
            return super().most_operations(data, memory)
        return EnsembleKind.most_operations(self, data, memory)

    def check(self, data: Data) -> None:
        for key in ("parameters", "standardise") if self.has_trees else ("max_depth", "nodes"):
            if getattr(self, key) != type(self).model_fields[key].default:
                cause = "needs an `estimator`" if self.has_trees else "applies to trees, and not to an `estimator`"
                raise InputError(f"{cause}; remove this key", key)
        super().check(data)
        if not self.has_trees:
            from sklearn.base import is_classifier

            if is_classifier(self._estimator) != data.task_type.has_classes:
                cause = f"a {type(self._estimator).__name__} is not for {data.problem}"
                raise InputError(f"{cause}; name another, or change `data.task`", "estimator")

    def train(self, data: Data, rows: Rows, rng: np.random.Generator) -> Ensemble:
        if self.has_trees:
            return super().train(data, rows, rng)
        scale = rows.features if self.standardise else None
        encodings = (Encoding(data.features, columns, scale) for columns in self.columns_of_nodes(data))
        members = [fit_member(self._estimator, each, rows, data.task_type, self.standardise, rng) for each in encodings]
        return EstimatorEnsemble(task=data.task_type, averaged=True, members=tuple(members))

    def grow_trees(self, task: Task, rows: Rows, views: Sequence[Ints] | None, rng: np.random.Generator) -> Forest:
        from sklearn.tree import DecisionTreeRegressor

        # On targets of ±1 squared error splits as Gini impurity does, and a leaf's mean is p(+1) - p(-1).
        # So it does on a column of 0 and 1 for each of more classes, where a leaf's means are the probabilities.
        standard = Standardised(rows, task)
        count = len(rows.targets)
        targets = standard.targets if task.words == 1 else rows.targets[:, None] == np.arange(task.words)
        trees = []
        for at in steps(range(self.size)):
            view = None if views is None else views[at]
            draws = np.bincount(rng.integers(count, size=count), minlength=count)
            tree = DecisionTreeRegressor(max_depth=self.max_depth, random_state=rng.integers(2**32))
            tree.fit(standard.features if view is None else standard.features[:, view], targets, draws)
            restored = standard.restored(tree, shift=standard.centre, view=view)
            trees += [restored] if task.words == 1 else one_for_each_class(restored, tree.tree_.value[:, :, 0])
        return Forest(tuple(trees), task, averaged=True)
