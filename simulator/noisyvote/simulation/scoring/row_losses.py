"""Each row's mean loss, from which verdicts learn how much the result depends on the rows."""

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Batch, cut
from noisyvote.simulation.scoring.scorer import SLICES
from noisyvote.simulation.scoring.weighted_scorer import WeightedLosses
from noisyvote.store.records.trial import RowLosses, Sum
from noisyvote_hw.base import Floats, Ints, kernel
from noisyvote_hw.signal import MAX_WIDTH

_INFERENCES, _PASSES = 2**18, 256  # it stops at the first of these, as more would hardly change a row's mean


class RowScorer:
    """Adds up the losses row by row, over the first passes of a trial, or over all of it if they are `weighted`."""

    def __init__(self, prepared: PreparedTrial, inferences: int, weighted: WeightedLosses | None = None) -> None:
        self._task, self._truth, rows = prepared.task, prepared.truth, prepared.truth.rows
        self._weighted = weighted
        self._passes = max(min(_INFERENCES // rows, _PASSES, inferences // rows), 1)
        metrics = self._task.sum_columns.keys() - {"unanswered", "false_negative_rate"}
        self._totals = {metric: np.zeros((len(prepared.design.rules), rows)) for metric in sorted(metrics)}
        self._weighted_passes = inferences / rows  # the weights of a row's draws add up to this, on average

    def add(self, batch: Batch) -> None:
        if self._weighted:
            assert batch.rows is not None
            for metric, terms in self._weighted.terms(batch, self._totals):
                _add_drawn(self._totals[metric], terms, batch.rows)
            return
        for start, stop in cut(batch.start, min(batch.stop, self._passes * self._truth.rows), MAX_WIDTH):
            columns, first_row = slice(start - batch.start, stop - batch.start), start % self._truth.rows
            rows = slice(first_row, first_row + stop - start)
            losses = self._task.losses_of(batch.results[:, columns], self._truth, rows)
            for metric, totals in self._totals.items():
                _add_by_row(totals, losses[metric], first_row)

    def _means(self, k: int, metric: str) -> Floats:
        totals = self._totals[metric][k]
        if self._weighted:
            return np.asarray(np.maximum(self._weighted.known[metric][k] + totals / self._weighted_passes, 0))
        return np.asarray(totals / self._passes)

    def summary(self, k: int) -> dict[str, RowLosses]:
        """Combiner k's losses by metric."""
        means = {metric: self._means(k, metric) for metric in self._totals}
        means |= {name: means["error"][rows] for name, rows in self._task.class_metrics(self._truth).items()}
        return {
            metric: RowLosses(rows=len(row), mean=row.mean(), mean_square=np.square(row).mean(), largest=row.max())
            for metric, row in means.items()
            if len(row)
        }

    def grouped(self, k: int, metric: str, sums: Sum) -> Sum:
        """Combiner k's sums of a metric under plain sampling, with its mean on each group of consecutive rows."""
        if metric not in self._totals:
            return sums
        groups = np.array_split(self._totals[metric][k] / self._passes, min(SLICES, self._truth.rows))
        return sums.model_copy(update={"row_groups": [float(group.mean()) for group in groups]})


@kernel
def _add_drawn(totals: Floats, terms: Floats, rows: Ints) -> None:
    for k in range(len(totals)):
        for i in range(len(rows)):
            totals[k, rows[i]] += terms[k, i]


@kernel
def _add_by_row(totals: Floats, losses: np.ndarray, first_row: int) -> None:
    for k in range(len(totals)):
        done, row = 0, first_row
        while done < losses.shape[1]:
            target, source = totals[k, row:], losses[k, done:]
            for i in range(min(len(target), len(source))):
                target[i] += source[i]
            done, row = done + len(target), 0
