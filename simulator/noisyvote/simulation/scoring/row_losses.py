"""Each row's mean loss, from which verdicts learn how much the result depends on the rows."""

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Batch, cut
from noisyvote.simulation.scoring.weighted_scorer import WeightedLosses
from noisyvote.store.records.trial import RowLosses
from noisyvote_hw.base import Floats, kernel
from noisyvote_hw.signal import MAX_WIDTH

_INFERENCES, _PASSES = 2**18, 256  # it stops at the first of these, as more would hardly change a row's mean


class RowScorer:
    """Adds up the losses row by row, over the first passes of a trial."""

    def __init__(self, prepared: PreparedTrial, inferences: int) -> None:
        self._task, self._truth, rows = prepared.task, prepared.truth, prepared.truth.rows
        self._passes = max(min(_INFERENCES // rows, _PASSES, inferences // rows), 1)
        if prepared.scenario.run.is_weighted:  # weights make each inference noisier
            self._passes = max(min(self._passes * 8, inferences // rows), 1)
        metrics = self._task.sum_columns.keys() - {"unanswered", "false_negative_rate"}
        self._totals = {metric: np.zeros((len(prepared.design.rules), rows)) for metric in sorted(metrics)}

    def add(self, batch: Batch, weighted: WeightedLosses | None = None) -> None:
        if weighted:
            self._add_weighted(batch, weighted)
            return
        for start, stop in cut(batch.start, min(batch.stop, self._passes * self._truth.rows), MAX_WIDTH):
            columns, first_row = slice(start - batch.start, stop - batch.start), start % self._truth.rows
            losses = self._task.losses_of(batch.results[:, columns], self._truth, first_row)
            for metric, totals in self._totals.items():
                _add_by_row(totals, losses[metric], first_row)

    def _add_weighted(self, batch: Batch, losses: WeightedLosses) -> None:
        end = self._passes * self._truth.rows
        for start, metric, terms, baseline in losses.terms(batch) if batch.start < end else ():
            if metric in self._totals and start < end:
                _add_by_row(self._totals[metric], (terms + baseline)[:, : end - start].copy(), start % self._truth.rows)

    def summary(self, k: int) -> dict[str, RowLosses]:
        """Combiner k's losses by metric."""
        means = {metric: np.maximum(totals[k] / self._passes, 0) for metric, totals in self._totals.items()}
        means |= {name: means["error"][rows] for name, rows in self._task.class_metrics(self._truth).items()}
        return {
            metric: RowLosses(rows=len(row), mean=row.mean(), mean_square=np.square(row).mean(), largest=row.max())
            for metric, row in means.items()
            if len(row)
        }


@kernel
def _add_by_row(totals: Floats, losses: np.ndarray, first_row: int) -> None:
    for k in range(len(totals)):
        done, row = 0, first_row
        while done < losses.shape[1]:
            target, source = totals[k, row:], losses[k, done:]
            for i in range(min(len(target), len(source))):
                target[i] += source[i]
            done, row = done + len(target), 0
