"""Classification into two classes, -1 and +1, by the sign of a score."""

import math
from typing import ClassVar

import numpy as np

from noisyvote.tasks.base import Centres, ExpectedLosses, GroundTruth, Mixture, Task, one_is_missing
from noisyvote.tasks.loss_sums import count_errors
from noisyvote_hw.base import Flags, Floats, Ints, Singles

BELOW_ZERO = np.float32(-1e-30)  # the score that stands for a tie which decides -1
ROUNDING = 1e-13  # a sum below this share of its terms' total magnitude is rounding error, and counts as a tie


def tied_score(tie: int) -> float:
    """The score that stands for a sum of 0, under a rule that then decides `tie`."""
    return float(BELOW_ZERO) if tie < 0 else 0.0


class Binary(Task):
    """The task of deciding between two classes. A result is a score, and 0 or more decides +1."""

    name = "classification"
    has_classes = True
    robust_combiner = "reweighted"
    losses = ("error", "mismatch")
    result_columns = ("score", "decision")
    sum_columns: ClassVar = {"error": (0, 0), "mismatch": (1, 1), "false_negative_rate": (2, 2), "unanswered": (3, 3)}

    def target_scale(self, targets: Floats) -> tuple[float, float]:
        return 0.0, 0.0

    def signal_power(self, outputs: Floats, targets: Floats) -> float:
        """The mean of Σh², as in the classification paper's (25)."""
        return float(sum(map(np.square, outputs), np.zeros(1)).mean())

    def centres(self, outputs: Floats, targets: Floats) -> Centres:
        return Centres()

    def exact_results(self, outputs: Floats, averaged: bool, base: float, tie: int) -> Floats:
        total = outputs.sum(axis=0)
        return np.where(np.abs(total) <= ROUNDING * sum(map(np.abs, outputs)), tie, np.sign(total))

    def fitting_targets(self, exact: Floats, targets: Floats) -> Floats:
        return exact

    def origins(self, targets: Floats) -> Floats:
        return np.zeros(len(targets))

    def stand_ins(self, words: Floats, averaged: bool) -> Floats:
        """A lost vote abstains."""
        return np.zeros(len(words))

    def linear_results(self, weights: Floats, bias: float | Floats, tie: int, words: Floats, targets: Floats) -> Floats:
        sums = weights @ words + bias
        return np.where(np.abs(sums) <= ROUNDING * (np.abs(weights) @ np.abs(words)), tied_score(tie), sums)

    def training_loss(self, sums: Floats, targets: Floats, variance: float) -> float:
        """The logarithm of the probability of a mismatch."""
        from noisyvote.theory.reweighting import log_mismatch

        return log_mismatch((sums * targets)[None], np.ones(1), variance)[0] if variance > 0 else -1e300

    def differ(self, results: Singles, others: Singles, tolerance: float) -> Flags:
        return ((results < 0) != (others < 0)) | one_is_missing(results, others)

    def accumulate(
        self, results: Singles, start: int, truth: GroundTruth, width: int, totals: Floats, worst: Floats
    ) -> None:
        count_errors(results, truth.tiled_targets, truth.tiled_exact, start, truth.rows, width, totals, worst)

    def losses_of(self, results: Singles, truth: GroundTruth, rows: slice | Ints) -> dict[str, np.ndarray]:
        plus = results >= 0
        minus = results < 0  # an unanswered inference is neither
        positive = truth.tiled_targets[rows] > 0
        decided = truth.tiled_exact[rows] > 0
        return {
            "error": ~(plus & positive | minus & ~positive),
            "mismatch": ~(plus & decided | minus & ~decided),
            "false_negative_rate": positive & ~plus,
            "false_positive_rate": ~positive & ~minus,
            "unanswered": ~(plus | minus),
        }

    def rows_by_class(self, targets: Floats) -> dict[str, Flags]:
        return {"false_negative_rate": targets > 0, "false_positive_rate": targets < 0}

    def trivial_error(self, training: Floats, evaluation: Floats) -> float:
        return float(np.mean(evaluation != (1 if training.sum() >= 0 else -1)))

    def expected_losses(self, mixture: Mixture, truth: GroundTruth) -> ExpectedLosses:
        from noisyvote.theory.classification import disagreement

        if not mixture.is_gaussian:
            return ExpectedLosses({})

        def wrong(reference: Floats) -> Floats:
            in_each_case = disagreement(mixture.means, np.sqrt(mixture.variances), reference)
            return mixture.chances @ np.where(mixture.answered, in_each_case, 1)

        return ExpectedLosses(self.by_metric({"mismatch": wrong(truth.exact), "error": wrong(truth.targets)}, truth))

    def as_labels(self, outputs: Floats, labels: tuple[str, ...] | None) -> list[float | str | None]:
        negative, positive = labels or (-1, 1)
        names: list[float | str | None] = []
        for score in outputs.tolist():
            if math.isnan(score):
                names.append(None)
            else:
                names.append(positive if score >= 0 else negative)
        return names

    def describe_row(self, truth: GroundTruth, row: int, labels: tuple[str, ...] | None) -> str:
        label = ""
        if labels:
            negative, positive = labels
            label = f" ('{positive if truth.targets[row] > 0 else negative}')"
        return f"has the label {truth.targets[row]:+g}{label}, and the exact ensemble decides {truth.exact[row]:+g}."

    def describe_result(self, truth: GroundTruth, row: int, output: float) -> list[str]:
        if math.isnan(output):
            return ["–", "–", "unanswered"]
        decision = 1 if output >= 0 else -1
        references = {"a mismatch": truth.exact[row], "an error": truth.targets[row]}
        faults = [fault for fault, reference in references.items() if decision != reference]
        return [f"{output:.6g}", f"{decision:+d}", " and ".join(faults)]


BINARY = Binary()
