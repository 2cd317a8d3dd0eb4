"""Simulating and scoring one trial, or one stretch of it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.design import PreparedTrial
from noisyvote.scenario.schema.deaths import compares_deaths
from noisyvote.scenario.schema.dependence import (
    bracketed_fault,
    design_varies,
    keeps_curve,
    paired_inferences,
    requires_outcomes,
)
from noisyvote.scenario.schema.power import measures_power
from noisyvote.simulation.ceilings import ceilings
from noisyvote.simulation.closed_forms.model import AnalyticModel
from noisyvote.simulation.costs import costs_by_row, joules
from noisyvote.simulation.death_sets import select, with_deaths
from noisyvote.simulation.engine import Batch, Simulation
from noisyvote.simulation.exposure import Exposures, can_wrap, exposures, word_span, word_spread
from noisyvote.simulation.hosting import Hosts, hosted
from noisyvote.simulation.importance.pilot import window_size, with_sampler
from noisyvote.simulation.paired_runs import AnyScorer, FloatingRun, PairedRuns, noiseless_baselines
from noisyvote.simulation.readout import Readout
from noisyvote.simulation.scoring.confusion import Confusion
from noisyvote.simulation.scoring.detections import DetectionCounter
from noisyvote.simulation.scoring.histogram import LogHistogram
from noisyvote.simulation.scoring.row_losses import RowScorer
from noisyvote.simulation.scoring.scorer import SLICES, Scorer
from noisyvote.simulation.scoring.timeline import TimelineRecorder
from noisyvote.simulation.scoring.weighted_scorer import WeightedScorer
from noisyvote.store.records.trial import CombinerResult, OtherDeaths, PredictionCurve, Sum, TrialResult
from noisyvote_hw.devices.beam.log import Logbook
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.importance.rows import EVEN_SHARE
from noisyvote_hw.signal import TICKS_PER_S, Tile
from noisyvote_hw.system.power import PowerMeter, Transmitted

Progress = Callable[[float], None]  # a callback that takes the share done so far

_PACED_WINDOW_S = 0.02  # the length of a window in a run that keeps pace with the wall clock
_CURVE_ROWS = 1000  # the most rows in a stored prediction curve
_COUNTLESS = 10**18  # the most sets of deaths that a record counts


def run_trial(
    prepared: PreparedTrial,
    is_first: bool,
    start: int = 0,
    stop: int | None = None,
    progress: Progress | None = None,
    logbooks: Mapping[str, Logbook] | None = None,
) -> TrialResult:
    """Simulate and score a trial's inferences from `start` to `stop`.

    The first trial of a point keeps more: slices for intervals within it, a timeline, and any prediction curve.
    A recorded device that has one of the `logbooks`, by its label, writes to it as the trial runs.
    For a verdict on the worst deaths, the trial is run again with other sets of nodes. Such a trial is never split.
    Nor is one that is run again at the extremes of a drift.
    """
    baselines = noiseless_baselines(prepared, _groups_rows(prepared, is_first)) if start == 0 else {}
    selection = select(prepared) if compares_deaths(prepared.scenario) else None
    runs = 1 + len(selection.sets) if selection else 1
    with hosted(prepared.scenario.devices, prepared.hardware, logbooks) as hosts:
        trial = _Trial(prepared, hosts, is_first, start, min(stop or prepared.inferences, prepared.inferences))
        trial.run(_share_of(progress, 0, runs))
    result = trial.result(baselines)
    if selection:
        result.other_deaths = OtherDeaths(sets=min(selection.out_of, _COUNTLESS), ranked=selection.ranked)
        for done, deaths in enumerate(selection.sets, start=1):
            other = with_deaths(prepared, deaths)
            trial = _Trial(other, hosts.in_software, is_first, 0, prepared.inferences, for_verdicts_only=True)
            trial.run(_share_of(progress, done, runs))
            result.other_deaths.results.append(_without_weights(trial.result(baselines)))
    if fault := bracketed_fault(prepared.scenario):
        result.at_extremes[fault.path] = []
        for extreme in fault.at_its_extremes(prepared.scenario.setting):
            other = _with_fault(prepared, extreme)
            trial = _Trial(other, hosts.in_software, is_first, 0, prepared.inferences, for_verdicts_only=True)
            trial.run(None)
            result.at_extremes[fault.path].append(_without_weights(trial.result(baselines)))
    return result


def _with_fault(prepared: PreparedTrial, fault: Fault) -> PreparedTrial:
    """The same trial, with the same draws, and with this fault in place of the one of its name."""
    faults = [fault if own.name == fault.name else own for own in prepared.hardware.faults]
    return replace(prepared, hardware=replace(prepared.hardware.unpaced, faults=faults))


def _may_saturate(prepared: PreparedTrial, rule: FixedRule, exposure: Exposures) -> bool:
    """Whether the fault that is run at its extremes can take a word beyond the samples' range."""
    fault = bracketed_fault(prepared.scenario)
    if fault is None or fault.path not in exposure.by_effect:
        return False
    reach = exposure.by_effect[fault.path].reach
    largest = np.abs(prepared.hardware.of_live(prepared.hardware.nominal.words)).max()
    return bool(reach is None or largest + reach > rule.grid.limit * rule.grid.step)


def _groups_rows(prepared: PreparedTrial, is_first: bool) -> bool:
    """Whether a trial that may be the only one must be paired over its rows, as they vary or its passes are few."""
    scenario, rows = prepared.scenario, prepared.truth.rows
    if not is_first or scenario.run.is_weighted:
        return False
    return design_varies(scenario) or (paired_inferences(scenario, rows) or prepared.inferences) < SLICES * rows


def _share_of(progress: Progress | None, done: int, runs: int) -> Progress | None:
    """The callback for one of several equally long runs, of which so many are done."""
    if progress is None:
        return None
    return lambda share: progress((done + share) / runs)


def _without_weights(result: TrialResult) -> TrialResult:
    """The result without the weights and links, which are the same with any deaths."""
    result.design.links = []
    for score in result.scores:
        score.weights = None
    return result


class _Trial:
    """One run of the hardware, with the scorer, the paired runs and the recorders that watch it."""

    def __init__(
        self,
        prepared: PreparedTrial,
        hosts: Hosts,
        is_first: bool,
        start: int,
        stop: int,
        for_verdicts_only: bool = False,
    ) -> None:
        self._window = prepared.scenario.run.window
        self._weighted = None  # the losses under importance sampling
        if prepared.scenario.run.is_weighted:
            self._window = window_size(prepared.hardware)
            prepared, self._weighted = with_sampler(prepared)
        self._prepared, self._hosts, self._start, self._stop = prepared, hosts, start, stop
        scenario, hardware, truth = prepared.scenario, prepared.hardware, prepared.truth
        if hardware.timing.is_paced:
            self._window = min(max(int(_PACED_WINDOW_S * hardware.timing.rate_hz), 1), self._window)
        paired = paired_inferences(scenario, truth.rows)
        if for_verdicts_only and not requires_outcomes(scenario):
            paired = 0
        self._paired = min(paired, stop)  # the inference at which the paired runs end
        readout = Readout(prepared, hardware)
        combiners = prepared.design.combiners
        guards = {k: rule for k, rule in enumerate(readout.receiver.rules) if combiners[k].detects_faults}
        self._detections = {k: DetectionCounter(guard, hardware.live) for k, guard in guards.items()}
        keeps_slices = is_first or hardware.age_s is not None
        self._scorer = self._new_scorer(prepared.inferences if keeps_slices else 0, is_main=True)
        self._row_scorer = RowScorer(prepared, stop, self._weighted) if start == 0 else None
        self._confusion = Confusion(prepared) if prepared.task.words > 1 and not self._weighted else None
        self._groups_rows = start == 0 and _groups_rows(prepared, is_first)
        self._latencies = LogHistogram(per_octave=64)
        self._paired_runs = self._floating_run = self._recorder = None
        if start < paired:
            new_scorer = partial(self._new_scorer, paired if is_first else 0)
            self._paired_runs = PairedRuns(
                prepared, start, self._paired, self._window, hosts, new_scorer, for_verdicts_only, self._groups_rows
            )
            if not for_verdicts_only and any(combiner.fixed_point for combiner in combiners):
                self._floating_run = FloatingRun(prepared, start, self._paired, self._window, hosts, new_scorer())
        is_shown = is_first and start == 0 and not self._weighted  # raised strengths would make a false picture
        is_shown = is_shown and not for_verdicts_only
        if is_shown and paired:
            named = {combiners[k].name: guard for k, guard in guards.items()}
            self._recorder = TimelineRecorder(prepared, self._paired, named)
        self._wants_curve = is_shown and keeps_curve(scenario)
        self._predictions: list[np.ndarray] = []
        self._simulation = Simulation(hardware, hosts.cores(hardware), readout, self._see)
        self._meter = PowerMeter(hardware, start, stop) if measures_power(scenario) else None
        if not self._weighted:  # there the rows are drawn, and the nominal words are all that is sent
            self._simulation.meter = self._meter
        # Scoring a guard and drawing the timeline both need to know which words the faults altered.
        if guards:
            self._simulation.marked_until += stop
        elif self._recorder:
            self._simulation.marked_until += self._paired

    def _new_scorer(self, sliced: int, is_main: bool = False) -> AnyScorer:
        """A scorer that keeps slices of the first `sliced` inferences. `is_main` is False for a paired run."""
        if self._weighted and (sampler := self._prepared.hardware.sampler):
            return WeightedScorer(self._weighted, len(self._prepared.design.rules), sampler.unit, sliced, not is_main)
        return Scorer.sliced(self._prepared, sliced, keeps_tails=is_main)

    def run(self, progress: Progress | None) -> None:
        sampler = self._prepared.hardware.sampler
        for batch in self._simulation.run(self._start, self._stop, self._window, [self._paired]):
            self._scorer.add(batch)
            if self._confusion:
                self._confusion.add(batch)
            if self._row_scorer:
                self._row_scorer.add(batch)
            if batch.latency_ticks is not None and not sampler:
                self._latencies.add((batch.latency_ticks / TICKS_PER_S).astype(np.float32))
            if batch.stop <= self._paired:
                if self._paired_runs:
                    self._paired_runs.add(batch)
                if self._floating_run:
                    self._floating_run.add(batch)
                if self._recorder:
                    self._recorder.add(batch)
            if self._wants_curve:
                self._keep_predictions(batch)
            if sampler:
                sampler.finish_window()
            if progress:
                progress((batch.stop - self._start) / (self._stop - self._start))

    def _see(self, stage: str, tile: Tile) -> None:
        if stage == "combined" and tile.class_index == 0:  # its losses and faults are those of all classes
            for detections in self._detections.values():
                detections.see(tile)
            if self._recorder:
                self._recorder.see(tile.sent)

    def _keep_predictions(self, batch: Batch) -> None:
        if (wanted := min(self._prepared.truth.rows, _CURVE_ROWS) - batch.start) > 0:
            self._predictions.append(batch.trimmed[:, :wanted].astype(float))

    def result(self, baselines: dict[str, list[Sum]]) -> TrialResult:
        prepared, simulation = self._prepared, self._simulation
        exposure = exposures(prepared)
        analytic = AnalyticModel(prepared) if self._start == 0 else None
        scores = [self._score(k, baselines, analytic, exposure) for k in range(len(prepared.design.rules))]
        if self._start == 0:
            costs = costs_by_row(prepared)
            for score, own in zip(scores, ceilings(prepared, exposure), strict=True):
                score.ceilings, score.by_row = own, score.by_row | costs
        sent = self._meter.totals() if self._meter else None
        return TrialResult(
            inferences=self._stop - self._start,
            rows=prepared.truth.rows,
            target_variance=prepared.truth.targets.var(),
            design=prepared.record,
            scores=scores,
            counts=simulation.counts | self._hosts.counts,
            bounds=analytic.bounds() if analytic else {},
            energy_j=self._energy_j(sent),
            power=sent.analog_power + sent.digital_power if sent else None,
            channel_uses=sent.channel_uses if sent else None,
            power_is_random=bool(self._meter and self._meter.is_random),
            latency=self._latencies.histogram(),
            lag_s=simulation.lag_s if prepared.hardware.timing.is_paced else None,
            timeline=self._recorder.timeline() if self._recorder else None,
            curve=self._predicted_curve() if self._wants_curve else None,
            exposures=exposure.by_effect,
            word_span=word_span(prepared.design),
            can_wrap=can_wrap(prepared.design),
            word_spread=word_spread(prepared),
            device_load=self._device_load(),
            device_logs=self._hosts.logs,
            largest_weight=prepared.hardware.sampler.largest_weight if prepared.hardware.sampler else 1,
            age_s=prepared.hardware.age_s,
            classes=list(prepared.design.labels) if prepared.task.words > 1 else [],
            trivial_error=prepared.task.trivial_error(prepared.model.split.training.targets, prepared.truth.targets),
        )

    def _device_load(self) -> float:
        """The utilisation of the busiest live node: its mean compute time, measured or modelled, times the rate."""
        hardware, timing = self._prepared.hardware, self._prepared.hardware.timing
        service_s = np.zeros(hardware.size)
        for image, ticks in self._hosts.compute_ticks.items():
            service_s[image % hardware.size] += ticks.mean() / TICKS_PER_S
        service_s[service_s > 0] += hardware.other_s
        if timing.clock_hz and hardware.cycles is not None:
            modelled = timing.with_walks(hardware.cycles.mean(axis=1)).compute
            assert modelled is not None
            service_s = np.where(service_s > 0, service_s, modelled.means_s(hardware.size))
        return float(service_s[hardware.live].max() * timing.rate_hz)

    def _score(
        self, k: int, baselines: dict[str, list[Sum]], analytic: AnalyticModel | None, exposure: Exposures
    ) -> CombinerResult:
        prepared, scorer, rule = self._prepared, self._scorer, self._prepared.design.rules[k]
        score = CombinerResult(sums=scorer.sums(k), intercept=rule.intercept)
        if rule.sensitivity is not None:  # an effect may act on the words, or on the observations
            score.sensitivity = rule.sensitivity * max(prepared.hardware.medium.amplification, 1)
        if self._weighted:
            is_ranked = not prepared.design.combiners[k].is_plug_in or rule.linear_form is not None
            score.even_share = None if is_ranked else EVEN_SHARE
        score.by_row = self._row_scorer.summary(k) if self._row_scorer else {}
        if self._row_scorer and self._groups_rows:
            score.sums = {metric: self._row_scorer.grouped(k, metric, sums) for metric, sums in score.sums.items()}
        score.budget = {name: sums[k] for name, sums in baselines.items()}
        if self._paired_runs:
            score.sums |= self._paired_runs.outcomes(k)
            score.budget |= self._paired_runs.budget(k)
        if self._floating_run:
            score.floating = self._floating_run.sums(k)
        if isinstance(rule, FixedRule):
            score.widths = rule.widths
            score.may_saturate = _may_saturate(prepared, rule, exposure)
        if self._confusion:
            score.sums, score.confusion = score.sums | self._confusion.sums(k), self._confusion.counts(k)
        if k in self._detections:
            score.sums |= self._detections[k].sums()
        if isinstance(scorer, Scorer):
            score.worst, score.tail = scorer.worst(k), scorer.tails[k].histogram()
        if analytic:
            score.forecast = analytic.of(prepared.design.combiners[k], rule)
        if rule.weights is not None:
            weights = np.zeros(prepared.hardware.size)
            on_words, score.intercept = prepared.hardware.medium.weights_on_words(rule.weights, rule.intercept)
            weights[prepared.hardware.live] = on_words
            score.weights = weights.tolist()
        return score

    def _energy_j(self, transmitted: Transmitted | None) -> float | None:
        if self._prepared.design.energy is None:
            return None
        hardware, inferences = self._prepared.hardware, self._stop - self._start
        counts = [
            [(node.counts["computed"], node.counts["flagged"]) for node in class_nodes]
            for class_nodes in self._simulation.nodes
        ]
        computed, flagged = np.sum(counts, axis=0, dtype=float)[hardware.live].T
        sent = computed - flagged
        if sampler := hardware.sampler:
            computed = computed - hardware.words * sampler.down[hardware.live]
            sent = computed - sampler.flagged[hardware.live] * computed / (hardware.words * inferences)
        return joules(self._prepared, inferences, computed, sent, transmitted.analog_power if transmitted else 0)

    def _predicted_curve(self) -> PredictionCurve:
        errors, truth = np.hstack(self._predictions), self._prepared.truth
        targets = truth.targets[: errors.shape[1]]
        predictions = np.where(np.isfinite(errors), errors + targets, truth.centres.result)
        inputs = self._prepared.model.split.evaluation.features[: len(targets), 0]
        return PredictionCurve(inputs=inputs.tolist(), targets=targets.tolist(), predictions=predictions.tolist())
