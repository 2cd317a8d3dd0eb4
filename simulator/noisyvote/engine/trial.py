"""Simulating and scoring one trial, or one stretch of it."""

from collections.abc import Callable

import numpy as np

from noisyvote.combiners.guard import Guard
from noisyvote.engine.design import Bench
from noisyvote.engine.detections import Detections
from noisyvote.engine.forecast import Forecaster
from noisyvote.engine.fusion import Fusion
from noisyvote.engine.histogram import Bins
from noisyvote.engine.hosting import Hosts, hosted
from noisyvote.engine.pairing import Pairing, still_runs
from noisyvote.engine.scoring import Scorer
from noisyvote.engine.simulation import Batch, Simulation
from noisyvote.engine.tally import Curve, Score, Sum, Tally
from noisyvote.engine.timeline import Recorder
from noisyvote.scenario.dependence import paired_inferences
from noisyvote_hw.tile import Tile
from noisyvote_hw.timing.clock import TICKS_PER_S

Progress = Callable[[float], None]  # is told the share that is done

_PACED_WINDOW_S = 0.02
_CURVE_ROWS = 1000
_UNFORMATTED_BITS = 32


def run_trial(
    bench: Bench, is_first: bool, start: int = 0, stop: int | None = None, progress: Progress | None = None
) -> Tally:
    """The first trial of a point keeps more: slices for intervals within it, a timeline, and predictions."""
    still = still_runs(bench) if start == 0 else {}
    with hosted(bench.scenario.devices, bench.rig) as hosts:
        trial = _Trial(bench, hosts, is_first, start, min(stop or bench.inferences, bench.inferences))
        trial.run(progress)
    return trial.tally(still)


class _Trial:
    def __init__(self, bench: Bench, hosts: Hosts, is_first: bool, start: int, stop: int) -> None:
        self._bench, self._hosts, self._start, self._stop = bench, hosts, start, stop
        scenario, rig, truth = bench.scenario, bench.rig, bench.truth
        self._window = scenario.run.window
        if rig.timing.is_paced:
            self._window = min(max(int(_PACED_WINDOW_S * rig.timing.rate_hz), 1), self._window)
        paired = paired_inferences(scenario, truth.rows)
        self._paired = min(paired, stop)
        fusion = Fusion(rig, bench.fitted, truth)
        guards = {k: rule for k, rule in enumerate(fusion.rules) if isinstance(rule, Guard)}
        guards = {k: guard for k, guard in guards.items() if not bench.fitted[k].is_told_faults}
        self._detections = {k: Detections(guard, rig.live) for k, guard in guards.items()}
        self._scorer = Scorer.sliced(truth, len(bench.fitted), is_first * bench.inferences, keeps_tails=True)
        self._latencies = Bins(per_octave=64)
        self._pairing = self._recorder = None
        if start < paired:
            self._pairing = Pairing(bench, start, self._paired, self._window, is_first * paired, hosts.compute_ticks)
        if is_first and start == 0 < paired:
            named = {scenario.combiners[k].name: guard for k, guard in guards.items()}
            self._recorder = Recorder(bench, self._paired, named)
        self._wants_curve = is_first and start == 0 and truth.task == "regression" and scenario.data.facts.features == 1
        self._predictions: list[np.ndarray] = []
        marked_until = stop if guards else self._paired if self._recorder else 0
        self._simulation = Simulation(rig, fusion, hosts.cores(rig), self._see, marked_until)

    def run(self, progress: Progress | None) -> None:
        for batch in self._simulation.run(self._start, self._stop, self._window, [self._paired]):
            self._scorer.add(batch)
            if batch.latency_ticks is not None:
                self._latencies.add((batch.latency_ticks / TICKS_PER_S).astype(np.float32))
            if batch.stop <= self._paired:
                if self._pairing:
                    self._pairing.add(batch)
                if self._recorder:
                    self._recorder.add(batch)
            if self._wants_curve:
                self._keep_predictions(batch)
            if progress:
                progress((batch.stop - self._start) / (self._stop - self._start))

    def _see(self, stage: str, tile: Tile) -> None:
        if stage == "combined":
            for detections in self._detections.values():
                detections.see(tile)
            if self._recorder:
                self._recorder.see(tile)

    def _keep_predictions(self, batch: Batch) -> None:
        if (wanted := min(self._bench.truth.rows, _CURVE_ROWS) - batch.start) > 0:
            self._predictions.append(batch.trimmed[:, :wanted].astype(float))

    def tally(self, still: dict[str, list[Sum]]) -> Tally:
        bench, simulation = self._bench, self._simulation
        forecaster = Forecaster(bench) if self._start == 0 else None
        return Tally(
            inferences=self._stop - self._start,
            rows=bench.truth.rows,
            target_variance=bench.truth.targets.var(),
            design=bench.design,
            scores=[self._score(k, still, forecaster) for k in range(len(bench.fitted))],
            counts=simulation.counts | self._hosts.counts,
            bounds=forecaster.bounds() if forecaster else {},
            energy_j=self._energy_j(),
            latency=self._latencies.histogram(),
            lag_s=simulation.lag_s if bench.rig.timing.is_paced else None,
            timeline=self._recorder.timeline() if self._recorder else None,
            curve=self._predicted_curve() if self._wants_curve else None,
        )

    def _score(self, k: int, still: dict[str, list[Sum]], forecaster: Forecaster | None) -> Score:
        bench, scorer, rule = self._bench, self._scorer, self._bench.fitted[k].rule
        score = Score(sums=scorer.sums(k), worst=scorer.worst(k), intercept=rule.intercept)
        score.budget = {name: sums[k] for name, sums in still.items()}
        if self._pairing:
            score.sums |= self._pairing.outcomes(k)
            score.budget |= self._pairing.budget(k)
        if k in self._detections:
            score.sums |= self._detections[k].sums()
        if scorer.tails:
            score.tail = scorer.tails[k].histogram()
        if forecaster:
            score.forecast = forecaster.of(bench.scenario.combiners[k], rule)
        if rule.weights is not None:
            weights = np.zeros(bench.rig.size)
            weights[bench.rig.live] = rule.weights
            score.weights = weights.tolist()
        return score

    def _energy_j(self) -> float | None:
        rig, energy = self._bench.rig, self._bench.scenario.energy
        if energy is None:
            return None
        nodes = [self._simulation.nodes[node] for node in rig.live]
        duration_s = (self._stop - self._start) / rig.timing.rate_hz
        computed = np.array([node.counts["computed"] for node in nodes], float)
        sent = computed - [node.counts["flagged"] for node in nodes]
        stored = np.array([rig.images[node].size_bits if rig.images else 0 for node in rig.live])
        scrubbed = stored * duration_s / (rig.scrub_every_s or np.inf)
        bits = rig.codec.bits[rig.live] if rig.codec else _UNFORMATTED_BITS
        return energy.joules(computed, sent * bits, rig.gains[rig.live], scrubbed, duration_s)

    def _predicted_curve(self) -> Curve:
        errors, truth = np.hstack(self._predictions), self._bench.truth
        targets = truth.targets[: errors.shape[1]]
        predictions = np.where(np.isfinite(errors), errors + targets, truth.centres.result)
        inputs = self._bench.model.split.evaluation.features[: len(targets), 0]
        return Curve(inputs=inputs.tolist(), targets=targets.tolist(), predictions=predictions.tolist())
