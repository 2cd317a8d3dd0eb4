"""Scoring under importance sampling.

The loss of noiseless hardware on each row is known exactly, so only the loss beyond it is weighted. A model's own
errors then add no variance, however rare the hardware's are.
"""

from collections.abc import Container, Iterator

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Batch
from noisyvote.simulation.scoring.scorer import SLICES
from noisyvote.store.records.trial import Sum, WeightedTerms
from noisyvote_hw.base import Floats, Ints, Singles, kernel, summing_kernel


class WeightedSums:
    """Adds up weighted terms for each combiner. The inferences of one `unit` share draws, and make one term.

    `known` is each combiner's exact mean loss on noiseless hardware, to which the terms add.
    """

    def __init__(self, combiners: int, unit: int, slices: int = 0, width: int = 1, known: Floats | None = None) -> None:
        self.inferences = 0
        self._unit = unit
        self._width = width  # of a slice, in inferences
        self._known = np.zeros(combiners) if known is None else known
        self._count = 0  # of the terms
        self._totals = np.zeros((3, combiners))
        self._slices = np.zeros((2, combiners, slices + 1))  # the sums of the terms, and the numbers of inferences

    def add(self, start: int, terms: Floats) -> None:
        """Add the weighted losses, (combiners, inferences), of the inferences from `start` on."""
        length = terms.shape[1]
        self.inferences += length
        self._count += (start + length - 1) // self._unit - start // self._unit + 1
        _add(terms, start, self._unit, self._width, self._totals, self._slices)

    def sum(self, k: int, share: float = 1) -> Sum:
        """Combiner k's sum, over this share of the inferences."""
        total, absolute, squares = self._totals[:, k]
        terms = WeightedTerms(count=self._count, total=total, absolute=absolute, squares=squares)
        sliced, lengths = self._slices[:, k, :-1]
        slices = ((sliced + lengths * self._known[k]) / self._width / (share or 1)).tolist()
        whole = max(total + self.inferences * self._known[k], 0)
        return Sum(n=round(self.inferences * share), total=whole, squares=0, slices=slices, terms=terms)


@summing_kernel
def _add(by_combiner: Floats, start: int, unit: int, width: int, totals: Floats, slices: Floats) -> None:
    last = slices.shape[2] - 1
    for k in range(len(by_combiner)):
        terms, at = by_combiner[k], 0
        while at < len(terms):
            place = min((start + at) // width, last)
            end = min((place + 1) * width - start, len(terms)) if place < last else len(terms)
            slices[0, k, place] += terms[at:end].sum()
            slices[1, k, place] += end - at
            at = end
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
        self.task = prepared.task
        self.truth = prepared.truth
        self.known = self.task.losses_of(noiseless, self.truth, slice(self.truth.rows))  # by metric, (combiners, rows)

    def terms(self, batch: Batch, metrics: Container[str] | None = None) -> Iterator[tuple[str, Floats]]:
        """By metric, for these or all: the weighted losses beyond the noiseless ones, (combiners, inferences)."""
        assert batch.weights is not None
        assert batch.rows is not None
        for metric, losses in self.task.losses_of(batch.trimmed, self.truth, batch.rows).items():
            if metrics is None or metric in metrics:
                yield metric, _beyond(losses, self.known[metric], batch.rows, batch.weights)


@kernel
def _beyond(losses: np.ndarray, known: np.ndarray, rows: Ints, weights: Floats) -> Floats:
    terms = np.empty(losses.shape)
    for k in range(len(losses)):
        for i in range(len(rows)):
            terms[k, i] = (np.float64(losses[k, i]) - np.float64(known[k, np.uint64(rows[i])])) * weights[i]
    return terms


class WeightedScorer:
    """The counterpart of `Scorer`. It keeps slices if told how many inferences there will be."""

    def __init__(self, losses: WeightedLosses, combiners: int, unit: int, inferences: int, headline_only: bool) -> None:
        self.inferences = 0
        self._losses = losses
        passes = inferences // losses.truth.rows
        each = max(-(-passes // SLICES), 1)
        metrics = [losses.task.headline] if headline_only else losses.known
        layout = combiners, unit, passes // each, each * losses.truth.rows
        self._sums = {metric: WeightedSums(*layout, losses.known[metric].mean(axis=1)) for metric in metrics}

    def add(self, batch: Batch) -> None:
        self.inferences += batch.stop - batch.start
        for metric, terms in self._losses.terms(batch, self._sums):
            self._sums[metric].add(batch.start, terms)

    def sums(self, k: int) -> dict[str, Sum]:
        return {metric: self.sum(k, metric) for metric in self._sums}

    def sum(self, k: int, metric: str) -> Sum:
        classes = self._losses.task.class_metrics(self._losses.truth)
        return self._sums[metric].sum(k, classes[metric].mean() if metric in classes else 1)
