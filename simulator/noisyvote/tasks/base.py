"""The interface of a task: how its results are formed, scored and described.

A *result* is what the scorer keeps of one inference: a classifier's score, or a regressor's prediction minus the
target. NaN means that there was no answer. Node outputs are (nodes, rows) throughout.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.signal import repeated

TaskName = Literal["classification", "regression"]


class Centres(NamedTuple):
    """Offsets that are subtracted from words and predictions, so that float32 keeps a small signal on a large value."""

    word: float = 0.0
    result: float = 0.0


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """What results are scored against, on each evaluation row. No combiner is ever given it."""

    targets: Floats
    exact: Floats  # the decision or prediction of the exact, fault-free ensemble
    origins: Floats  # what is subtracted from a combiner's output to give the result
    centres: Centres  # its `result` is the training mean, which a regressor predicts when no word arrives

    @property
    def rows(self) -> int:
        return len(self.targets)

    def on_rows(self, rows: Ints) -> "GroundTruth":
        return GroundTruth(self.targets[rows], self.exact[rows], self.origins[rows], self.centres)

    @cached_property
    def tiled_targets(self) -> Singles:
        """The targets minus the training mean, repeated to fill any tile."""
        return repeated(self.targets - self.centres.result)

    @cached_property
    def tiled_exact(self) -> Singles:
        """The exact decisions, repeated to fill any tile."""
        return repeated(self.exact)


class Mixture(NamedTuple):
    """The distribution of a combiner's result on each row, as a mixture of cases such as patterns of lost words.

    `chances` holds each case's probability, and the moments broadcast to (cases, rows).
    """

    chances: Floats
    means: Floats
    variances: Floats | float = 0.0
    tails: Floats | float = 0.0  # roughly how far the fourth moment exceeds that of a Gaussian
    answered: Flags | bool = True
    is_gaussian: bool = True  # whether each case is Gaussian, or else known by its moments alone

    def mean_of(self, values: Floats) -> float:
        """The expectation over cases and rows of values that are shaped (cases, rows)."""
        return float(self.chances @ values.mean(axis=1))


class ExpectedLosses(NamedTuple):
    """The expected value of each metric that has a closed form.

    For regression, the variance of the squared error is also given, split into its parts within a row and between rows.
    """

    values: dict[str, float]
    variance_within: float = 0
    variance_between: float = 0


@dataclass(frozen=True)
class Task(ABC):
    """Regression or classification. Code elsewhere asks the task, and never compares its name."""

    name: ClassVar[TaskName]
    has_classes: ClassVar[bool]  # whether targets are labels, so that only the decision counts and not its size
    losses: ClassVar[tuple[str, ...]]  # the metrics that are plotted and compared, the main one first
    robust_combiner: ClassVar[str]  # the kind of the best linear combiner under noise
    sum_columns: ClassVar[dict[str, tuple[int, int]]]  # where `accumulate` keeps each metric's sum and sum of squares
    result_columns: ClassVar[tuple[str, ...]]  # the headings of `describe_result`

    def __str__(self) -> str:
        return self.name

    @property
    def headline(self) -> str:
        """The name of the main loss: `error` or `mse`."""
        return self.losses[0]

    @property
    def words(self) -> int:
        """How many words a node sends for one inference."""
        return 1

    @abstractmethod
    def target_scale(self, targets: Floats) -> tuple[float, float]:
        """The centre and the spread by which targets are standardised before trees are grown."""

    @abstractmethod
    def signal_power(self, outputs: Floats, targets: Floats) -> float:
        """The numerator of the SNR, from the training rows."""

    @abstractmethod
    def centres(self, outputs: Floats, targets: Floats) -> Centres:
        """A typical word and a typical prediction, from the training rows."""

    @abstractmethod
    def exact_results(self, outputs: Floats, averaged: bool, base: float, tie: int) -> Floats:
        """The decision or prediction of the ensemble's own rule on each row.

        A regressor adds `base` to the mean of the outputs if `averaged`, or else to their sum. A binary classifier
        decides `tie` when the sum is 0.
        """

    @abstractmethod
    def fitting_targets(self, exact: Floats, targets: Floats) -> Floats:
        """What combiners are fitted to, given the exact ensemble's results and the true targets."""

    def margins(self, words: Floats, decisions: Floats) -> Floats:
        """A classifier's words, signed so that each row's decision stands as long as their sum is positive."""
        return words * decisions

    @abstractmethod
    def origins(self, targets: Floats) -> Floats:
        """What is subtracted from a combiner's output on each row to give the result."""

    @abstractmethod
    def stand_ins(self, words: Floats, averaged: bool) -> Floats | None:
        """What a linear rule uses for each node's lost word. None means the mean of the words that arrived."""

    @abstractmethod
    def linear_results(self, weights: Floats, bias: float | Floats, tie: int, words: Floats, targets: Floats) -> Floats:
        """The results of the rule `weights @ words + bias`, in float64."""

    @abstractmethod
    def training_loss(self, sums: Floats, targets: Floats, variance: float) -> float:
        """A loss that ranks designs, from a linear rule's noiseless outputs and the variance of its noise."""

    @abstractmethod
    def differ(self, results: Singles, others: Singles, tolerance: float) -> Flags:
        """Where two sets of results are different decisions, or predictions that differ by more than the tolerance."""

    @abstractmethod
    def accumulate(
        self, results: Singles, start: int, truth: GroundTruth, width: int, totals: Floats, worst: Floats
    ) -> Singles | None:
        """Add the losses of `results`, which begin at inference `start`, to `totals`.

        `totals` has a row for each bin of `width` inferences, the last of which takes all later ones, and its columns
        are given by `sum_columns`. `worst` holds the size and the index of the worst error so far, and is updated. A
        regressor returns its absolute errors.
        """

    @abstractmethod
    def losses_of(self, results: Singles, truth: GroundTruth, rows: slice | Ints) -> dict[str, np.ndarray]:
        """Each inference's loss, by metric, for results on these rows. A slice may run a tile past the last row."""

    def rows_by_class(self, targets: Floats) -> dict[str, Flags]:
        """The metrics that are the error on one class, each with the rows of that class."""
        return {}

    def class_metrics(self, truth: GroundTruth) -> dict[str, Flags]:
        """`rows_by_class` of the evaluation rows."""
        return self.rows_by_class(truth.targets)

    def by_metric(self, chances: dict[str, Floats], truth: GroundTruth) -> dict[str, float]:
        """Average each row's probabilities of an `error` and a `mismatch`, and add the error rate of each class."""
        classes = {name: rows for name, rows in self.class_metrics(truth).items() if rows.any()}
        values = {name: float(by_row.mean()) for name, by_row in chances.items()}
        return values | {name: float(chances["error"][rows].mean()) for name, rows in classes.items()}

    def trivial_error(self, training: Floats, evaluation: Floats) -> float | None:
        """The error of always answering the commonest of the training targets, if they are classes."""
        return None

    @abstractmethod
    def expected_losses(self, mixture: Mixture, truth: GroundTruth) -> ExpectedLosses:
        """The closed forms that follow from this distribution of the results."""

    @abstractmethod
    def as_labels(self, outputs: Floats, labels: tuple[str, ...] | None) -> list[float | str | None]:
        """Convert targets or a combiner's outputs to the numbers or labels of the user's table. No answer is None."""

    @abstractmethod
    def describe_row(self, truth: GroundTruth, row: int, labels: tuple[str, ...] | None) -> str:
        """The end of a sentence that gives a row's target and the exact ensemble's result."""

    @abstractmethod
    def describe_result(self, truth: GroundTruth, row: int, output: float) -> list[str]:
        """A combiner's output on one row, as table cells and a remark."""


def relative_balanced_error(decisions: Floats, targets: Floats) -> float:
    """The mean of the classes' error rates, over that of any constant answer.

    A model that is weighted for a rare class can err more often than a constant, and yet do far better by this.

    >>> relative_balanced_error(np.array([1, 1, -1]), np.array([1, -1, -1]))
    0.5
    """
    errors = [np.mean(decisions[targets == label] != label) for label in np.unique(targets)]
    return float(np.sum(errors) / max(len(errors) - 1, 1))


def one_is_missing(results: Singles, others: Singles) -> Flags:
    """Where exactly one of the two results is NaN, which stands for no answer."""
    return np.isnan(results) != np.isnan(others)
