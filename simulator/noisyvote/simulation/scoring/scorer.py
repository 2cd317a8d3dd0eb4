"""The scorer: it compares results with the ground truth, and adds up the losses."""

import math

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Batch
from noisyvote.simulation.scoring.histogram import LogHistogram
from noisyvote.store.records.trial import Sum, WorstInference

SLICES = 32


class Scorer:
    """Adds up each combiner's losses, for each of `bins` runs of `width` inferences and for all after them."""

    def __init__(self, prepared: PreparedTrial, bins: int = 0, width: int = 1, keeps_tails: bool = False) -> None:
        self.inferences, self._task, self._truth, self._width = 0, prepared.task, prepared.truth, width
        self.tails = [
            LogHistogram(per_octave=8) for _ in prepared.design.rules if keeps_tails
        ]  # of the absolute errors
        self._stop = 0
        self._totals = np.zeros((len(prepared.design.rules), bins + 1, 4))
        self._worst = np.full((len(prepared.design.rules), 2), -1.0)

    @classmethod
    def sliced(cls, prepared: PreparedTrial, inferences: int, keeps_tails: bool = False) -> "Scorer":
        """A scorer with up to SLICES equal slices of whole passes, which cover nearly all of this many inferences."""
        passes = inferences // prepared.truth.rows
        each = max(-(-passes // SLICES), 1)
        return cls(prepared, passes // each, each * prepared.truth.rows, keeps_tails)

    def add(self, batch: Batch) -> None:
        self.inferences, self._stop = self.inferences + batch.stop - batch.start, batch.stop
        for k, results in enumerate(batch.results):
            kept = self._width, self._totals[k], self._worst[k]
            sizes = self._task.accumulate(results[: batch.stop - batch.start], batch.start, self._truth, *kept)
            if self.tails and sizes is not None:
                self.tails[k].add(sizes)

    def sums(self, k: int) -> dict[str, Sum]:
        """Combiner k's sums by metric. That of a class's error is over the inferences on the rows of that class."""
        sums = {metric: self.sum(k, metric) for metric in self._task.sum_columns}
        if "false_negative_rate" not in sums:
            return sums
        sums["false_positive_rate"] = sums["error"] - sums["false_negative_rate"]
        for metric, rows in self._task.class_metrics(self._truth).items():
            passes, rest = np.divmod([self._stop - self.inferences, self._stop], len(rows))
            sums[metric].n = int(np.diff(passes * rows.sum() + np.append(0, rows.cumsum())[rest])[0])
            share = float(rows.mean())
            sums[metric].slices = [mean / share for mean in sums[metric].slices if share]
        return sums

    def sum(self, k: int, metric: str) -> Sum:
        totals, squares = (self._totals[k, :, column].tolist() for column in self._task.sum_columns[metric])
        slices = [total / self._width for total in totals[:-1]]
        return Sum(n=self.inferences, total=math.fsum(totals), squares=math.fsum(squares), slices=slices)

    def worst(self, k: int) -> WorstInference | None:
        size, inference = self._worst[k]
        return None if inference < 0 else WorstInference(size=size, inference=int(inference))
