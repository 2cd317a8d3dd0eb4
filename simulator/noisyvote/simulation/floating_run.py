"""The paired run that shows what fixed point costs: the same words, combined in floating point."""

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Batch, Simulation
from noisyvote.simulation.hosting import Hosts, software_cores
from noisyvote.simulation.paired_runs import AnyScorer
from noisyvote.simulation.readout import Readout
from noisyvote.store.records.trial import Sum


class FloatingRun:
    """The run from inference `start` to `stop`. Each batch of the real run that is added advances it."""

    def __init__(
        self, prepared: PreparedTrial, start: int, stop: int, window: int, hosts: Hosts, scorer: AnyScorer
    ) -> None:
        self._prepared, self._scorer, hardware = prepared, scorer, prepared.hardware.unpaced
        cores, readout = software_cores(hardware, hosts.compute_ticks), Readout(prepared.in_floating_point, hardware)
        self._run = Simulation(hardware, cores, readout).run(start, stop, window)
        self._gaps = np.zeros((2, len(prepared.design.rules)))  # their sum, and that of their squares

    def add(self, batch: Batch) -> None:
        self._scorer.add(floating := next(self._run))
        if self._prepared.task.has_classes:
            gaps = self._prepared.task.differ(batch.trimmed, floating.trimmed, 0).astype(float)
        else:
            gaps = np.nan_to_num(np.abs(batch.trimmed.astype(float) - floating.trimmed), posinf=1e38)
        self._gaps += np.array([gaps.sum(axis=1), np.square(gaps).sum(axis=1)])

    def sums(self, k: int) -> dict[str, Sum]:
        """Combiner k's `headline` metric in floating point, and the `gap` between its results in the two arithmetics.

        A gap is 1 for another decision, or the distance between two predictions. Importance sampling gives none.
        """
        if not self._prepared.design.rules[k].floating:
            return {}
        sums = {"headline": self._scorer.sum(k, self._prepared.task.headline)}
        if not self._prepared.hardware.sampler:
            sums["gap"] = Sum(n=self._scorer.inferences, total=self._gaps[0, k], squares=self._gaps[1, k])
        return sums
