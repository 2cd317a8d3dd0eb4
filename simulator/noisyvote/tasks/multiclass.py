"""Classification into K > 2 classes, numbered from 0, by the largest of K scores.

Each node sends K words. A table of words is (nodes, K × rows), with all rows of class 0 first. A result is the index
of the class that was decided, and a tie goes to the lowest.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from noisyvote.tasks.base import Centres, ExpectedLosses, GroundTruth, Mixture, Task, one_is_missing
from noisyvote.tasks.binary import ROUNDING
from noisyvote.tasks.loss_sums import count_wrong_classes
from noisyvote_hw.base import Flags, Floats, Ints, Singles

CLASS_ERROR = "class_error."  # followed by a class's index, it names the error rate on that class's rows
_MOST_SCORES = 2**19  # cases × classes × rows, beyond which patterns of lost words are not integrated over


@dataclass(frozen=True)
class Multiclass(Task):
    """The task of deciding among more than two classes."""

    name = "classification"
    has_classes = True
    robust_combiner = "reweighted"
    losses = ("error", "mismatch")
    result_columns = ("decision",)
    sum_columns: ClassVar = {"error": (0, 0), "mismatch": (1, 1), "unanswered": (3, 3)}

    classes: int

    def __str__(self) -> str:
        return f"classification into {self.classes} classes"

    @property
    def words(self) -> int:
        return self.classes

    def by_class(self, table: Floats) -> Floats:
        """Reshape a table's last axis from classes × rows to (classes, rows)."""
        return table.reshape(*table.shape[:-1], self.classes, -1)

    def target_scale(self, targets: Floats) -> tuple[float, float]:
        return 0.0, 0.0

    def signal_power(self, outputs: Floats, targets: Floats) -> float:
        """The mean over the rows of Σh², over nodes and classes."""
        return float(sum(map(np.square, outputs), np.zeros(1)).mean()) * self.classes

    def centres(self, outputs: Floats, targets: Floats) -> Centres:
        return Centres()

    def exact_results(self, outputs: Floats, averaged: bool, base: float, tie: int) -> Floats:
        deficits = self.linear_results(np.ones(len(outputs)), 0, tie, outputs, np.empty(0))
        return self.by_class(deficits).argmax(axis=0).astype(float)

    def fitting_targets(self, exact: Floats, targets: Floats) -> Floats:
        return exact

    def margins(self, words: Floats, decisions: Floats) -> Floats:
        """Each word's lead for the decided class over each other class, (nodes, (classes - 1) × rows).

        A lead is divided by √2, because it carries the noise of two words. The probabilities that each summed lead
        turns negative add up to the union bound on the mismatch.
        """
        scores = self.by_class(words)
        is_decided = np.arange(self.classes)[:, None] == decisions
        decided = np.take_along_axis(scores, decisions.astype(int)[None, None], axis=1)
        return (decided - scores)[:, ~is_decided] / math.sqrt(2)

    def origins(self, targets: Floats) -> Floats:
        return np.zeros(len(targets))

    def stand_ins(self, words: Floats, averaged: bool) -> Floats:
        """A lost node abstains."""
        return np.zeros(len(words))

    def linear_results(self, weights: Floats, bias: float | Floats, tie: int, words: Floats, targets: Floats) -> Floats:
        """Each class's sum minus the largest on its row, so that float32 keeps a narrow lead and an exact tie."""
        sums = self.by_class(weights @ words)
        sizes = self.by_class(np.abs(weights) @ np.abs(words))
        deficits = sums - sums.max(axis=-2, keepdims=True)
        deficits[-deficits <= ROUNDING * sizes.max(axis=-2, keepdims=True)] = 0
        return deficits.reshape(*deficits.shape[:-2], -1)

    def training_loss(self, sums: Floats, targets: Floats, variance: float) -> float:
        """The logarithm of the union bound on the mismatch, up to an additive constant."""
        from noisyvote.theory.reweighting import log_mismatch

        return log_mismatch(self.margins(sums[None], targets), np.ones(1), variance)[0] if variance > 0 else -1e300

    def differ(self, results: Singles, others: Singles, tolerance: float) -> Flags:
        return (np.abs(results - others) > 0) | one_is_missing(results, others)

    def accumulate(
        self, results: Singles, start: int, truth: GroundTruth, width: int, totals: Floats, worst: Floats
    ) -> None:
        count_wrong_classes(results, truth.tiled_targets, truth.tiled_exact, start, truth.rows, width, totals)

    def losses_of(self, results: Singles, truth: GroundTruth, rows: slice | Ints) -> dict[str, np.ndarray]:
        labels = truth.tiled_targets[rows]
        losses = {"error": results != labels, "mismatch": results != truth.tiled_exact[rows]}
        of_classes = {f"{CLASS_ERROR}{k}": losses["error"] & (labels == k) for k in range(self.classes)}
        return losses | of_classes | {"unanswered": np.isnan(results)}

    def rows_by_class(self, targets: Floats) -> dict[str, Flags]:
        return {f"{CLASS_ERROR}{k}": targets == k for k in range(self.classes)}

    def trivial_error(self, training: Floats, evaluation: Floats) -> float:
        return float(np.mean(evaluation != np.bincount(training.astype(int)).argmax()))

    def expected_losses(self, mixture: Mixture, truth: GroundTruth) -> ExpectedLosses:
        from noisyvote.theory.classification import overtaken

        if not mixture.is_gaussian or (len(mixture.chances) > 1 and mixture.means.size > _MOST_SCORES):
            return ExpectedLosses({})
        deviations = np.sqrt(np.broadcast_to(mixture.variances, mixture.means.shape)[:, 0])
        cases = list(zip(self.by_class(mixture.means), deviations, strict=True))

        def wrong(reference: Floats) -> Floats:
            in_each_case = [overtaken(scores, deviation, reference.astype(int)) for scores, deviation in cases]
            return mixture.chances @ np.where(mixture.answered, in_each_case, 1)

        return ExpectedLosses(self.by_metric({"mismatch": wrong(truth.exact), "error": wrong(truth.targets)}, truth))

    def as_labels(self, outputs: Floats, labels: tuple[str, ...] | None) -> list[float | str | None]:
        def name_of(index: float) -> float | str:
            return labels[int(index)] if labels else index

        return [None if math.isnan(index) else name_of(index) for index in outputs.tolist()]

    def describe_row(self, truth: GroundTruth, row: int, labels: tuple[str, ...] | None) -> str:
        label = f" ('{labels[int(truth.targets[row])]}')" if labels else ""
        return f"is of class {truth.targets[row]:g}{label}, and the exact ensemble decides {truth.exact[row]:g}."

    def describe_result(self, truth: GroundTruth, row: int, output: float) -> list[str]:
        if math.isnan(output):
            return ["–", "unanswered"]
        references = {"a mismatch": truth.exact[row], "an error": truth.targets[row]}
        return [f"{output:g}", " and ".join(name for name, own in references.items() if output != own)]
