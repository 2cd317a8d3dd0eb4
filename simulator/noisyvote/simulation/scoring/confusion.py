"""The confusion matrix of a classifier of many classes."""

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Batch
from noisyvote.store.records.trial import Sum
from noisyvote_hw.base import Ints, Singles, kernel


class Confusion:
    """Counts each combiner's decisions by the true class. After the classes comes a column for no answer."""

    def __init__(self, prepared: PreparedTrial) -> None:
        self._labels, classes = prepared.truth.targets.astype(np.int64), prepared.task.words
        self._names = list(prepared.task.class_metrics(prepared.truth))
        self._counts = np.zeros((len(prepared.design.rules), classes, classes + 1), np.int64)

    def add(self, batch: Batch) -> None:
        for counts, decisions in zip(self._counts, batch.trimmed, strict=True):
            _count(counts, decisions, self._labels, batch.start % len(self._labels))

    def sums(self, k: int) -> dict[str, Sum]:
        """Combiner k's error on each class."""
        totals, right = self._counts[k].sum(axis=1), np.diag(self._counts[k])
        return {name: Sum.count(n - hits, n) for name, n, hits in zip(self._names, totals, right, strict=True)}

    def counts(self, k: int) -> dict[int, dict[int, int]]:
        """Combiner k's counts that are not 0, by the true class and the decision."""
        return {true: {at: n for at, n in enumerate(row) if n} for true, row in enumerate(self._counts[k].tolist())}


@kernel
def _count(counts: Ints, decisions: Singles, labels: Ints, row: int) -> None:
    for decision in decisions:
        counts[labels[row], int(decision) if decision == decision else len(counts)] += 1
        row = row + 1 if row + 1 < len(labels) else 0
