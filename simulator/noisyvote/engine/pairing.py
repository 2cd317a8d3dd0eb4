"""Paired runs: the same trial, with the same draws and weights, and some of its effects left out.

They give the outcomes, against the hardware without its faults, and the terms of the error budget.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyvote.engine.design import Bench
from noisyvote.engine.fusion import Fusion
from noisyvote.engine.hosting import software_cores
from noisyvote.engine.scoring import Scorer
from noisyvote.engine.simulation import Batch, Simulation
from noisyvote.engine.tally import Sum
from noisyvote.scenario.dependence import paired_inferences, wants_outcomes
from noisyvote.scenario.metrics import HEADLINE
from noisyvote_hw.arrays import Ints
from noisyvote_hw.rig import Rig


class Variant(NamedTuple):
    """Which effects are on."""

    faults: tuple[str, ...] = ()
    links: bool = False
    deadline: bool = False

    @classmethod
    def whole(cls, rig: Rig) -> "Variant":
        faults = tuple(fault.name for fault in rig.faults if not fault.is_inert)
        links = not all(channel.is_inert for channel in rig.channels)
        return cls(faults, links, rig.has_delays and rig.timing.deadline_s is not None)

    def of(self, rig: Rig) -> Rig:
        rig = rig.unpaced
        timing = rig.timing if self.deadline else rig.timing.model_copy(update={"compute": None, "link": None})
        faults = [fault for fault in rig.faults if fault.name in self.faults]
        channels = rig.channels if self.links else ()
        return replace(rig, faults=faults, channels=channels, timing=timing, clocked=rig.clocked and self.deadline)


def still_runs(bench: Bench) -> dict[str, list[Sum]]:
    """Each combiner's headline metric where nothing is random: as the nodes hold and send the model, and exactly.

    One pass tells all, unless a combiner remembers: then they last as long as the runs that they are held against.
    """
    scenario, sound, rows = bench.scenario, Variant().of(bench.rig), bench.truth.rows
    paired = paired_inferences(scenario, rows)
    rigs = {"sound": sound} if paired or bench.truth.task == "regression" else {}
    if paired and (sound.codec or sound.images):
        rigs["exact"] = replace(sound, outputs=bench.model.exact.evaluation.outputs, codec=None)
    remembers = any(combiner.persistence for combiner in scenario.combiners)
    return {name: _headlines(bench, rig, max(paired, rows) if remembers else rows) for name, rig in rigs.items()}


def _headlines(bench: Bench, rig: Rig, inferences: int) -> list[Sum]:
    scorer = Scorer(bench.truth, len(bench.fitted))
    simulation = Simulation(rig, Fusion(rig, bench.fitted, bench.truth), {})
    for batch in simulation.run(0, inferences, bench.scenario.run.window):
        scorer.add(batch)
    return [scorer.sum(k, HEADLINE[bench.truth.task]) for k in range(len(bench.fitted))]


class Pairing:
    """Is given the real run's batches from `start` to `stop`, and advances the paired runs beside it."""

    def __init__(
        self, bench: Bench, start: int, stop: int, window: int, sliced: int, compute_ticks: Mapping[int, Ints]
    ) -> None:
        self._bench, self._whole = bench, Variant.whole(bench.rig)
        self._sound = self._whole._replace(faults=())
        self._terms = {"total": self._whole} | {f"faults.{name}": Variant((name,)) for name in self._whole.faults}
        self._terms |= {"links": Variant(links=True)} if self._whole.links else {}
        self._terms |= {"deadline": Variant(deadline=True)} if self._whole.deadline else {}
        count = len(bench.fitted)
        self._scorers = {variant: Scorer.sliced(bench.truth, count, sliced) for variant in self._terms.values()}
        self._runs: dict[Variant, Iterator[Batch]] = {}
        for variant in {*self._terms.values(), self._sound} - {self._whole}:
            rig = variant.of(bench.rig)
            simulation = Simulation(rig, Fusion(rig, bench.fitted, bench.truth), software_cores(rig, compute_ticks))
            self._runs[variant] = simulation.run(start, stop, window)
        self._silent, self._detected = np.zeros(count, np.int64), 0

    def add(self, batch: Batch) -> None:
        batches = {variant: next(run) for variant, run in self._runs.items()} | {self._whole: batch}
        for variant, scorer in self._scorers.items():
            scorer.add(batches[variant])
        if self._whole.faults:
            tolerance = self._bench.scenario.run.tolerance
            differ = self._bench.truth.differ(batch.trimmed, batches[self._sound].trimmed, tolerance)
            if batch.flagged is not None:
                differ &= ~batch.flagged
                self._detected += int(np.count_nonzero(batch.flagged))
            self._silent += [np.count_nonzero(row) for row in differ]

    def outcomes(self, k: int) -> dict[str, Sum]:
        if not (self._bench.scenario.faults or wants_outcomes(self._bench.scenario)):
            return {}
        n = self._scorers[self._whole].inferences
        return {"silent": Sum.count(self._silent[k], n), "detected": Sum.count(self._detected, n)}

    def budget(self, k: int) -> dict[str, Sum]:
        metric = HEADLINE[self._bench.truth.task]
        return {name: self._scorers[variant].sum(k, metric) for name, variant in self._terms.items()}
