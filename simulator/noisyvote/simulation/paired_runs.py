"""Paired runs: the same trial, with the same draws and weights, and some of its effects left out.

Each trial is run again with the same draws and weights, and some effects left out. This is the method of common random
numbers. The run without faults gives each inference its outcome.

| Outcome | Against the same hardware without its faults |
|---|---|
| detected | A node flagged an error that it could not correct, or a crash was noticed |
| silent | Nothing was flagged, and the result differs; for regression, by more than `run.tolerance` |
| masked | Neither |

Runs with one effect at a time give the terms of the error budget.

| Term | Its value |
|---|---|
| model | The `error` or `mse` with exact outputs, under this combiner's weights |
| quantisation | What `memory`, `format` and a combiner in fixed point add to that |
| each fault, links, deadline | What it adds by itself to the quantised model |
| interaction | The total, less all of those |
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.scenario.schema.dependence import paired_inferences, requires_outcomes
from noisyvote.simulation.engine import Batch, Simulation
from noisyvote.simulation.hosting import Hosts, software_cores
from noisyvote.simulation.readout import Readout
from noisyvote.simulation.scoring.row_losses import RowScorer
from noisyvote.simulation.scoring.scorer import Scorer
from noisyvote.simulation.scoring.weighted_scorer import WeightedScorer, WeightedSums
from noisyvote.store.records.trial import UNDISTURBED, Sum
from noisyvote_hw.system.hardware import HardwareSystem

AnyScorer = Scorer | WeightedScorer


class EffectSelection(NamedTuple):
    """Which faults are on in a paired run, and whether the links and the deadline are."""

    faults: tuple[str, ...] = ()
    links: bool = False
    deadline: bool = False
    devices: bool = False  # what befalls recorded devices, which only the real run has

    @classmethod
    def whole(cls, hardware: HardwareSystem) -> "EffectSelection":
        faults = tuple(fault.name for fault in hardware.faults if not fault.is_inert)
        links = not all(channel.is_inert for channel in hardware.channels)
        return cls(faults, links, hardware.has_delays and hardware.timing.deadline_s is not None, hardware.recorded)

    def of(self, hardware: HardwareSystem) -> HardwareSystem:
        """This hardware with only the selected effects, in virtual time."""
        hardware = hardware.unpaced
        no_delays = {"compute": None, "clock_hz": None, "link": None}
        timing = hardware.timing.model_copy(update={} if self.deadline else no_delays)
        faults = [fault for fault in hardware.faults if fault.name in self.faults]
        channels = hardware.channels if self.links else ()
        clocked = hardware.clocked and self.deadline
        return replace(
            hardware, faults=faults, channels=channels, timing=timing, clocked=clocked, recorded=self.devices
        )


def noiseless_baselines(prepared: PreparedTrial, groups_rows: bool = False) -> dict[str, list[Sum]]:
    """Each combiner's headline metric with no fault or noise: "sound" with the quantisation, and "exact" without.

    One pass over the rows is enough, unless a combiner has memory: then these runs last as long as the paired ones.
    `groups_rows` asks for the means on groups of rows too.
    """
    scenario, sound, rows = prepared.scenario, EffectSelection().of(prepared.hardware), prepared.truth.rows
    paired = paired_inferences(scenario, rows)
    systems = {"sound": sound} if paired or "mse" in prepared.task.losses else {}
    if paired and (sound.codec or sound.images or any(rule.floating for rule in prepared.design.rules)):
        systems["exact"] = replace(sound, outputs=prepared.model.exact.evaluation.outputs, codec=None)
    remembers = any(combiner.persistence for combiner in prepared.design.combiners)
    inferences = max(paired, rows) if remembers else rows
    trials = {"sound": prepared, "exact": prepared.in_floating_point}
    return {name: _headlines(trials[name], hardware, inferences, groups_rows) for name, hardware in systems.items()}


def _headlines(prepared: PreparedTrial, hardware: HardwareSystem, inferences: int, groups_rows: bool) -> list[Sum]:
    scorer = Scorer(prepared)
    by_row = RowScorer(prepared, inferences) if groups_rows else None
    simulation = Simulation(hardware, {}, Readout(prepared, hardware))
    for batch in simulation.run(0, inferences, prepared.scenario.run.window):
        scorer.add(batch)
        if by_row:
            by_row.add(batch)
    return [_headline(prepared, scorer, by_row, k) for k in range(len(prepared.design.rules))]


def _headline(prepared: PreparedTrial, scorer: AnyScorer, by_row: RowScorer | None, k: int) -> Sum:
    sums = scorer.sum(k, prepared.task.headline)
    return by_row.grouped(k, prepared.task.headline, sums) if by_row else sums


class PairedRuns:
    """The paired runs from inference `start` to `stop`. Each batch of the real run that is added advances them all."""

    def __init__(
        self,
        prepared: PreparedTrial,
        start: int,
        stop: int,
        window: int,
        hosts: Hosts,
        new_scorer: Callable[[], AnyScorer],
        outcomes_only: bool = False,
        groups_rows: bool = False,
    ) -> None:
        self._prepared, self._whole = prepared, EffectSelection.whole(prepared.hardware)
        self._fault_free = self._whole._replace(faults=(), devices=False)
        self._terms = {"total": self._whole}
        if not outcomes_only:
            for name in self._whole.faults:
                self._terms[f"faults.{name}"] = EffectSelection(faults=(name,))
            if self._whole.links:
                self._terms["links"] = EffectSelection(links=True)
            if self._whole.deadline:
                self._terms["deadline"] = EffectSelection(deadline=True)
            if self._whole.devices:
                self._terms[UNDISTURBED] = self._whole._replace(devices=False)
        self._scorers = {selection: new_scorer() for selection in self._terms.values()}
        self._by_row = {selection: RowScorer(prepared, stop) for selection in self._scorers if groups_rows}
        self._runs: dict[EffectSelection, Iterator[Batch]] = {}
        for selection in {*self._terms.values(), self._fault_free} - {self._whole}:
            hardware = selection.of(prepared.hardware)
            simulation = Simulation(
                hardware, software_cores(hardware, hosts.compute_ticks), Readout(prepared, hardware)
            )
            self._runs[selection] = simulation.run(start, stop, window)
        self._counts = np.zeros((2, len(prepared.design.rules)), np.int64)  # silent, and detected
        sampler = prepared.hardware.sampler
        # Under importance sampling, the weighted counts: silent, detected, and either.
        self._weighted = [WeightedSums(len(prepared.design.rules), sampler.unit) for _ in range(3)] if sampler else []

    def add(self, batch: Batch) -> None:
        batches = {selection: next(run) for selection, run in self._runs.items()} | {self._whole: batch}
        for selection, scorer in self._scorers.items():
            scorer.add(batches[selection])
        for selection, by_row in self._by_row.items():
            by_row.add(batches[selection])
        if self._whole == self._fault_free:
            return
        tolerance = self._prepared.scenario.run.tolerance
        differ = self._prepared.task.differ(batch.trimmed, batches[self._fault_free].trimmed, tolerance)
        flagged = np.broadcast_to(False if batch.flagged is None else batch.flagged, differ.shape)
        silent = differ if batch.flagged is None else differ & ~flagged
        if batch.weights is None:
            self._counts[0] += [np.count_nonzero(row) for row in silent]
            self._counts[1] += 0 if batch.flagged is None else np.count_nonzero(batch.flagged)
        else:
            for sums, outcome in zip(self._weighted, (silent, flagged, silent | flagged), strict=True):
                sums.add(batch.start, outcome * batch.weights)

    def outcomes(self, k: int) -> dict[str, Sum]:
        """Combiner k's silent and detected errors.

        Under importance sampling their union, "unmasked", is given too, as weighted sums cannot be added up later.
        """
        if not (self._whole.devices or self._prepared.scenario.faults or requires_outcomes(self._prepared.scenario)):
            return {}
        if self._weighted and self._whole.faults:
            return {
                name: sums.sum(k) for name, sums in zip(("silent", "detected", "unmasked"), self._weighted, strict=True)
            }
        n = self._scorers[self._whole].inferences
        return {"silent": Sum.count(self._counts[0, k], n), "detected": Sum.count(self._counts[1, k], n)}

    def budget(self, k: int) -> dict[str, Sum]:
        """Combiner k's headline metric in the run for each term of the error budget."""
        return {
            name: _headline(self._prepared, self._scorers[selection], self._by_row.get(selection), k)
            for name, selection in self._terms.items()
        }


class FloatingRun:
    """The paired run that shows what fixed point costs: the same words, combined in floating point.

    It is made only where the scenario asks for fixed point. It covers the inferences `start` to `stop`. Each batch of
    the real run that is added advances it.
    """

    def __init__(
        self, prepared: PreparedTrial, start: int, stop: int, window: int, hosts: Hosts, scorer: AnyScorer
    ) -> None:
        self._prepared = prepared
        self._scorer = scorer
        hardware = prepared.hardware.unpaced
        cores = software_cores(hardware, hosts.compute_ticks)
        readout = Readout(prepared.in_floating_point, hardware)
        self._run = Simulation(hardware, cores, readout).run(start, stop, window)
        self._gaps = np.zeros((2, len(prepared.design.rules)))  # their sum, and that of their squares

    def add(self, batch: Batch) -> None:
        floating = next(self._run)
        self._scorer.add(floating)
        if self._prepared.task.has_classes:
            gaps = self._prepared.task.differ(batch.trimmed, floating.trimmed, 0).astype(float)
        else:
            gaps = np.nan_to_num(np.abs(batch.trimmed.astype(float) - floating.trimmed), posinf=1e38)
        self._gaps += np.array([gaps.sum(axis=1), np.square(gaps).sum(axis=1)])

    def sums(self, k: int) -> dict[str, Sum]:
        """Combiner k's `headline` metric in floating point, and the `gap` between its results in the two arithmetics.

        A gap is 1 for another decision, or the distance between two predictions. Importance sampling gives none.
        """
        if not self._prepared.design.combiners[k].fixed_point:
            return {}
        sums = {"headline": self._scorer.sum(k, self._prepared.task.headline)}
        if not self._prepared.hardware.sampler:
            sums["gap"] = Sum(n=self._scorer.inferences, total=self._gaps[0, k], squares=self._gaps[1, k])
        return sums
