"""Regression: the prediction of one number."""

import math
from typing import ClassVar

import numpy as np

from noisyvote.tasks.base import Centres, ExpectedLosses, GroundTruth, Mixture, Task, one_is_missing
from noisyvote.tasks.loss_sums import sum_errors
from noisyvote_hw.base import Flags, Floats, Ints, Singles


class Regression(Task):
    """The task of predicting a number. A result is the prediction minus the target."""

    name = "regression"
    has_classes = False
    robust_combiner = "robust_lr"
    losses = ("mse",)
    result_columns = ("prediction", "error")
    sum_columns: ClassVar = {"mse": (0, 2), "mae": (1, 0), "unanswered": (3, 3)}

    def target_scale(self, targets: Floats) -> tuple[float, float]:
        return float(targets.mean()), float(targets.std())

    def signal_power(self, outputs: Floats, targets: Floats) -> float:
        """The variance of the targets, as in the regression paper's (20)."""
        return float(targets.var())

    def centres(self, outputs: Floats, targets: Floats) -> Centres:
        return Centres(float(outputs.mean()), float(targets.mean()))

    def exact_results(self, outputs: Floats, averaged: bool, base: float, tie: int) -> Floats:
        return base + (outputs.mean(axis=0) if averaged else outputs.sum(axis=0))

    def fitting_targets(self, exact: Floats, targets: Floats) -> Floats:
        return targets

    def origins(self, targets: Floats) -> Floats:
        return targets

    def stand_ins(self, words: Floats, averaged: bool) -> Floats | None:
        """Where the nodes add up to the prediction, a lost part is taken to be that node's mean."""
        return None if averaged else words.mean(axis=1)

    def linear_results(self, weights: Floats, bias: float | Floats, tie: int, words: Floats, targets: Floats) -> Floats:
        return weights @ words + bias - targets

    def training_loss(self, sums: Floats, targets: Floats, variance: float) -> float:
        return float(np.mean(np.square(sums - targets))) + variance

    def differ(self, results: Singles, others: Singles, tolerance: float) -> Flags:
        with np.errstate(invalid="ignore", over="ignore"):
            return (abs(results - others) > tolerance) | one_is_missing(results, others)

    def accumulate(
        self, results: Singles, start: int, truth: GroundTruth, width: int, totals: Floats, worst: Floats
    ) -> Singles:
        sizes = np.empty_like(results)
        sum_errors(results, truth.tiled_targets, sizes, start, truth.rows, width, totals, worst)
        return sizes

    def losses_of(self, results: Singles, truth: GroundTruth, rows: slice | Ints) -> dict[str, np.ndarray]:
        unanswered = np.isnan(results)
        # With no answer the training mean is predicted, so the error's size is that of the centred target.
        otherwise = truth.tiled_targets[rows]
        sizes = np.minimum(np.abs(np.where(unanswered, otherwise, results)), np.finfo(np.float32).max).astype(float)
        return {"mse": sizes * sizes, "mae": sizes, "unanswered": unanswered}

    def expected_losses(self, mixture: Mixture, truth: GroundTruth) -> ExpectedLosses:
        from noisyvote.theory.regression import expected_absolute

        chances, means, variances, tails, *_ = mixture
        squares = chances @ (np.square(means) + variances)
        fourth = mixture.mean_of(np.square(np.square(means) + 3 * variances) - 6 * np.square(variances) + tails)
        values = {"mse": max(squares.mean(), 0)}
        if mixture.is_gaussian:
            values["mae"] = mixture.mean_of(expected_absolute(means, np.sqrt(variances)))
        return ExpectedLosses(values, max(fourth - np.square(squares).mean(), 0), squares.var())

    def as_labels(self, outputs: Floats, labels: tuple[str, ...] | None) -> list[float | str | None]:
        return [None if math.isnan(output) else output for output in outputs.tolist()]

    def describe_row(self, truth: GroundTruth, row: int, labels: tuple[str, ...] | None) -> str:
        return f"has the target {truth.targets[row]:.7g}, and the exact ensemble predicts {truth.exact[row]:.7g}."

    def describe_result(self, truth: GroundTruth, row: int, output: float) -> list[str]:
        remark = ""
        if math.isnan(output):
            output = truth.centres.result
            remark = "unanswered: the training mean"
        return [f"{output:.7g}", f"{output - truth.targets[row]:.6g}", remark]


REGRESSION = Regression()
