"""Scoring under importance sampling.

The loss of noiseless hardware on each row is known exactly, so only the loss beyond it is weighted. A model's own
errors then add no variance, however rare the hardware's are.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Batch, cut
from noisyvote.simulation.scoring.scorer import SLICES
from noisyvote.store.records.trial import Sum, WeightedTerms
from noisyvote_hw.base import Floats, Singles, summing_kernel
from noisyvote_hw.signal import MAX_WIDTH


class WeightedSums:
    """Adds up weighted terms for each combiner. The inferences of one `unit` share draws, and make one term."""

    def __init__(self, combiners: int, unit: int, slices: int = 0, width: int = 1) -> None:
        self.inferences, self._unit, self._width, self._count = 0, unit, width, 0
        self._totals, self._slices = np.zeros((4, combiners)), np.zeros((combiners, slices + 1))

    def add(self, start: int, losses: np.ndarray, weights: Floats, baseline: np.ndarray | None = None) -> None:
        """Add these inferences' losses, (combiners, inferences), of which the part beyond `baseline` is weighted."""
        self.inferences += len(weights)
        self._count += (start + len(weights) - 1) // self._unit - start // self._unit + 1
        baseline = np.zeros_like(losses) if baseline is None else baseline
        _add(losses, baseline, weights, start, self._unit, self._width, self._totals, self._slices)

    def sum(self, k: int, share: float = 1) -> Sum:
        """Combiner k's sum, over this share of the inferences."""
        total, absolute, squares, baseline = self._totals[:, k]
        terms = WeightedTerms(count=self._count, total=total, absolute=absolute, squares=squares)
        slices = (self._slices[k, :-1] / self._width / (share or 1)).tolist()
        return Sum(
            n=round(self.inferences * share), total=max(baseline + total, 0), squares=0, slices=slices, terms=terms
        )


@summing_kernel
def _add(
    losses: np.ndarray,
    baseline: np.ndarray,
    weights: Floats,
    start: int,
    unit: int,
    width: int,
    totals: Floats,
    slices: Floats,
) -> None:
    terms, last = np.empty(len(weights)), slices.shape[1] - 1
    for k in range(len(losses)):
        found, known, at = losses[k], baseline[k], 0
        for i in range(len(terms)):
            terms[i] = (np.float64(found[i]) - np.float64(known[i])) * weights[i]
        while at < len(terms):
            place = min((start + at) // width, last)
            end = min((place + 1) * width - start, len(terms)) if place < last else len(terms)
            noiseless = known[at:end].sum()
            slices[k, place], totals[3, k], at = (
                slices[k, place] + noiseless + terms[at:end].sum(),
                totals[3, k] + noiseless,
                end,
            )
        units = terms
        if unit > 1:
            units = np.zeros((start % unit + len(terms) - 1) // unit + 1)
            for i in range(len(terms)):
                units[(start % unit + i) // unit] += terms[i]
        total = absolute = squares = 0.0
        for i in range(len(units)):
            total, absolute, squares = total + units[i], absolute + abs(units[i]), squares + units[i] * units[i]
        totals[0, k] += total
        totals[1, k] += absolute
        totals[2, k] += squares


class WeightedLosses:
    """Turns results into weighted terms. `noiseless` holds each combiner's results on one pass over the rows."""

    def __init__(self, prepared: PreparedTrial, noiseless: Singles) -> None:
        self.task, self.truth = prepared.task, prepared.truth
        self._noiseless = noiseless[:, np.arange(self.truth.rows + MAX_WIDTH) % self.truth.rows]

    def stretches(self, batch: Batch) -> Iterator[tuple[int, str, np.ndarray, Floats, np.ndarray]]:
        """For each stretch and metric: its start, the losses, their weights and the noiseless losses."""
        assert batch.weights is not None
        for start, stop in cut(batch.start, batch.stop, MAX_WIDTH):
            columns, row = slice(start - batch.start, stop - batch.start), start % self.truth.rows
            noiseless = self.task.losses_of(self._noiseless[:, row : row + stop - start], self.truth, row)
            for metric, losses in self.task.losses_of(batch.results[:, columns], self.truth, row).items():
                yield start, metric, losses, batch.weights[columns], noiseless[metric]

    def terms(self, batch: Batch) -> Iterator[tuple[int, str, Floats, np.ndarray]]:
        """The same, with the weighted losses beyond the noiseless ones in place of the losses and the weights."""
        for start, metric, losses, weights, noiseless in self.stretches(batch):
            yield start, metric, np.subtract(losses, noiseless, dtype=float) * weights, noiseless


class WeightedScorer:
    """The counterpart of `Scorer`. It keeps slices if told how many inferences there will be."""

    def __init__(self, losses: WeightedLosses, combiners: int, unit: int, inferences: int, headline_only: bool) -> None:
        self._losses, rows = losses, losses.truth.rows
        each = max(-(-(inferences // rows) // SLICES), 1)
        layout = combiners, unit, inferences // rows // each, each * rows
        self._sums: dict[str, WeightedSums] = defaultdict(lambda: WeightedSums(*layout))
        self.inferences, self._headline_only = 0, headline_only

    def add(self, batch: Batch) -> None:
        self.inferences += batch.stop - batch.start
        for start, metric, losses, weights, noiseless in self._losses.stretches(batch):
            if not self._headline_only or metric == self._losses.task.headline:
                self._sums[metric].add(start, losses, weights, noiseless)

    def sums(self, k: int) -> dict[str, Sum]:
        return {metric: self.sum(k, metric) for metric in self._sums}

    def sum(self, k: int, metric: str) -> Sum:
        classes = self._losses.task.class_metrics(self._losses.truth)
        return self._sums[metric].sum(k, classes[metric].mean() if metric in classes else 1)
