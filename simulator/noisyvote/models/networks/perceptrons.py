"""The built-in ensemble of multilayer perceptrons."""

import math
from itertools import pairwise
from typing import Annotated, Any
from warnings import catch_warnings

import numpy as np
from pydantic import Field, field_validator

from noisyvote.datasets import Data, Rows
from noisyvote.models.ensemble import Ensemble
from noisyvote.models.inputs import training_inputs
from noisyvote.models.networks.ensemble import FloatEnsemble, Member, finite, fitted_coding
from noisyvote.models.networks.kind import NetworkKind
from noisyvote.models.networks.lowering import Words
from noisyvote.models.networks.network import Network, check_size, dense, elementwise
from noisyvote.models.trained import TrainedKind
from noisyvote.tasks import Task
from noisyvote_hw.base import MAX_NODES, Floats, Ints
from noisyvote_hw.progress import steps

_BATCH_ROWS = 128
_UPDATES = 1000  # of the weights, unless that is fewer than `_FEWEST_EPOCHS`
_FEWEST_EPOCHS = 10
_LEARNING_RATE = 0.01
_PRIOR_WEIGHT = {True: 1.0, False: 10.0}  # of the squared weights beside the summed loss, by whether there are classes
_NARROWEST = 1 / 8  # an input's spread counts as at least this share of its range, so that a rare one stays small


class Perceptrons(TrainedKind, NetworkKind):
    """The mean of small perceptrons with ReLU, one for each node. Each is trained by Adam from a start of its own.

    A classifier's node gives p(+1) - p(-1), or with more than two classes the probability of each.
    """

    kind: str = "network"
    size: int = Field(
        3, ge=1, le=MAX_NODES, description="The number of networks. 3 is the fewest that can outvote one."
    )
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(
        (16,), max_length=16, description="The units of each hidden layer. The default suits a small table."
    )
    epochs: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="Passes over the training rows. Default: as many as give 1,000 updates, and at least 10.",
    )

    @field_validator("hidden", mode="before")
    @classmethod
    def _one_layer(cls, given: Any) -> Any:
        return (given,) if isinstance(given, int) else given

    def node_count(self, data: Data) -> int:
        return self.size

    def check(self, data: Data) -> None:
        super().check(data)
        self.outlines(data)

    def outlines(self, data: Data) -> list[Network]:
        counts = [len(own) for own in self.inputs_of_nodes(data)]
        made = {count: self._outline(data.task_type, count) for count in set(counts)}
        return [made[count] for count in counts]

    def _outline(self, task: Task, inputs: int) -> Network:
        shapes = list(pairwise([inputs, *self.hidden, task.words]))
        check_size(weights=sum(map(math.prod, shapes)))
        return _network(task, [np.zeros(shape) for shape in shapes], [np.zeros(units) for _, units in shapes])

    def train(self, data: Data, rows: Rows, rng: np.random.Generator) -> Ensemble:
        task, inputs = data.task_type, training_inputs(data.features)
        coding = fitted_coding(inputs(rows.features), inputs.ranges([own.range for own in data.features]), inputs)
        values = finite(inputs(rows.features), coding)
        members = [self._fitted(task, values, rows.targets, own, rng) for own in steps(self.inputs_of_nodes(data))]
        return FloatEnsemble(task=task, averaged=True, inputs=inputs, members=tuple(members), coding=coding)

    def _fitted(self, task: Task, values: Floats, targets: Floats, columns: Ints, rng: np.random.Generator) -> Member:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        values = values[:, columns]
        mean = values.mean(axis=0)
        spread = np.maximum(values.std(axis=0), _NARROWEST * np.ptp(values, axis=0))
        factors = np.divide(1, spread, np.zeros_like(spread), where=spread > 1e-12 * np.abs(mean))
        values = (values - mean) * factors
        if task.has_classes:  # a class that the rows lack gets one row at their mean, and so an output
            absent = np.setdiff1d(np.arange(task.words) if task.words > 1 else [-1, 1], targets)
            values, targets = np.pad(values, [(0, len(absent)), (0, 0)]), np.append(targets, absent)
            words = Words() if task.words > 1 else Words(factor=2, offset=-1)
        else:
            words = Words(factor=float(targets.std()) or 1.0, offset=float(targets.mean()))
            targets = (targets - words.offset) / words.factor

        batch = min(_BATCH_ROWS, len(targets))
        epochs = self.epochs or max(math.ceil(_UPDATES / math.ceil(len(targets) / batch)), _FEWEST_EPOCHS)
        estimator = (MLPClassifier if task.has_classes else MLPRegressor)(
            hidden_layer_sizes=self.hidden,
            alpha=_PRIOR_WEIGHT[task.has_classes] * batch / len(targets),
            batch_size=batch,
            learning_rate_init=_LEARNING_RATE,
            max_iter=epochs,
            n_iter_no_change=epochs,
            random_state=rng.integers(2**32),
        )
        with catch_warnings(action="ignore"):  # that it has stopped before it converged
            estimator.fit(values, targets)
        (first, *weights), (first_biases, *biases) = estimator.coefs_, estimator.intercepts_
        first = first * factors[:, None]
        return Member(_network(task, [first, *weights], [first_biases - mean @ first, *biases]), columns, words)


def _network(task: Task, weights: list[Floats], biases: list[Floats]) -> Network:
    """A perceptron with these weights, each (inputs, units)."""
    lows = [0.0] * (len(weights) - 1) + [-math.inf]
    layers = [dense(at, own.T, biases[at], lows[at]) for at, own in enumerate(weights)]
    if task.has_classes:
        layers.append(elementwise("softmax" if task.words > 1 else "logistic", len(layers), task.words))
    return Network(layers=tuple(layers), features=len(weights[0]), source="perceptron")
