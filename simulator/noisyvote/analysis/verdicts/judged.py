"""The interval on which a requirement is judged. It also allows for the states and rows that the run did not see.

docs/methods.md says what a pass promises.
"""

import math
from functools import cached_property

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.metrics import MetricEstimate, percentile
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.estimates.states import State
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.verdicts.rows import effective_rows, row_interval
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.wording import Message

_COMPLEMENTS = {"availability": "unanswered", "masked": "silent"}  # each is judged as 1 minus a loss like that one
_WITH_NOISE = ("mse", "nmse", "mse_noise")  # the squared errors that hold the noise, and so may have no upper limit
_PARTS_OF_MSE = ("mse_noise", "mse_generalisation")
_PER_FAULT = ("caught", "detection_delay", "faults_missed")  # means over the faults met, and not over time


class JudgedFigure:
    """One measured figure of combiner k, with all that a verdict on it must allow for.

    A metric for which more is better is held as its complement, so that `metric` and `theory` are always of a loss.
    """

    def __init__(self, trials: TrialSamples, k: int, figure: MetricEstimate, for_new_rows: bool) -> None:
        assert figure.estimate is not None
        self.trials = trials
        self.k = k
        self.doubt = figure.doubt
        self.metric = _COMPLEMENTS.get(figure.metric, figure.metric)
        self.theory = figure.theory
        self._measured = figure.estimate
        self._is_complement = figure.metric in _COMPLEMENTS
        if self._is_complement:
            self._measured = figure.estimate.complement()
            self.theory = None if figure.theory is None else 1 - figure.theory
        self._highest = 1 if METRICS[self.metric].is_rate else math.inf
        self._for_new_rows = for_new_rows and self._row_ceiling > 0

    def interval(self, row_factor: float = 1, sampling: bool = True) -> Estimate:
        """The judged interval, or what it would be with `row_factor` times as many rows.

        Without `sampling` it leaves out the trials' sampling error, as if there were endless trials.
        """
        if self.is_infinite:
            return Estimate.exact(math.inf)
        rows = row_factor * effective_rows(self.trials) if self._for_new_rows else math.inf
        if METRICS[self.metric].percentile:
            estimate = self._of_percentile(rows, sampling)
        else:
            estimate = self._of_mean(rows, sampling)
        if self.obstacle:
            estimate = estimate._replace(high=self._highest)
        if self._ceiling < 1:
            estimate = estimate.clipped(0, self._ceiling)
        lowest = -math.inf if self.metric == "mse_noise" else 0
        estimate = estimate.clipped(lowest, self._highest)
        return estimate.complement() if self._is_complement else estimate

    def contradicts(self, limit: float) -> bool:
        """Whether the limit lies between the measured interval and the closed form."""
        if self.theory is None:
            return False
        loss = 1 - limit if self._is_complement else limit
        return self._measured.high <= loss < self.theory or self.theory <= loss < self._measured.low

    @property
    def states(self) -> list[State]:
        """The random states of the hardware that can harm this metric without the trials showing it."""
        if self.metric in (*_PER_FAULT, "mse_generalisation", "energy_j"):
            return []
        return self.trials.states.all

    @property
    def is_infinite(self) -> bool:
        """Whether the metric is known to have no finite value."""
        if self._is_latency:
            return self.trials.states.is_overloaded and self.trials.plan.deadline_s is None
        return self.metric in _WITH_NOISE and self.trials.forecast(self.k, "mse") == math.inf

    @cached_property
    def obstacle(self) -> Message | None:
        """Why the metric has no upper limit however many trials are run; None if it has one."""
        trials = self.trials
        if self.metric in _WITH_NOISE and (reason := trials.unbounded(self.k)):
            return reason
        if self._depends_on_queues:
            if trials.states.is_overloaded:
                return Message.of("undecided.overloaded")
            if needed := trials.states.inferences_to_settle:
                return Message.of("undecided.queues_not_settled", inferences=needed)
        if self.metric == "detection_delay" and math.isinf(self._measured.high) and len(trials) > 1:
            return Message.of("undecided.faults_never_found")
        if self._for_new_rows and trials.plan.evaluates_on_learnt_rows and self._is_lower_on_learnt_rows:
            return Message.of("undecided.training_rows")
        return None

    def _of_percentile(self, rows: float, sampling: bool) -> Estimate:
        if not sampling and math.isinf(rows):
            return Estimate.exact(self._measured.value)
        k = self.k if METRICS[self.metric].per_combiner else None
        states = self.trials.states.all if sampling else []
        return percentile(self.trials, self.metric, k, rows, states)

    def _of_mean(self, rows: float, sampling: bool) -> Estimate:
        value = self._measured.value
        estimate = self._on_evaluation_rows if sampling else Estimate.exact(value)
        if math.isinf(rows):
            return estimate
        estimate = estimate.widened(*self._row_margins(value, rows))
        if sampling and self.theory is not None and self.theory > value:
            _, above = self._row_margins(self.theory, rows)
            return estimate._replace(high=max(estimate.high, self.theory + above))
        return estimate

    def _row_margins(self, value: float, rows: float) -> tuple[float, float]:
        """How far below and above its value on this many rows the metric may lie for new rows.

        The normalised MSE and the parts of the MSE take the margins of the MSE itself.
        """
        metric = self.metric
        unit = 1.0
        if metric == "nmse":
            metric = "mse"
            unit = self.trials.target_variance
            value *= unit
        elif metric in _PARTS_OF_MSE:
            metric = "mse"
            value = max(value, self.trials.series(self.k, "mse").mean)
        for_new_rows = row_interval(self.trials, self.k, metric, value, rows, self._row_ceiling)
        return (value - for_new_rows.low) / unit, (for_new_rows.high - value) / unit

    @cached_property
    def _on_evaluation_rows(self) -> Estimate:
        """The measured interval, widened to hold the closed form or, without one, the harm of unseen states."""
        measured = self._measured
        if self.theory is None:
            common = [state for state in self.states if not state.is_rare]  # the rare ones are in it already
            return self.trials.allow_for(common, self.k, self.metric, measured)
        theory = Estimate.exact(self.theory)
        by_trial = [score.forecast.values.get(self.metric) for score in self.trials.scores(self.k)]
        if len(by_trial) > 1 and None not in by_trial:
            theory = intervals.of_replicates(self.theory, np.array(by_trial))
        return Estimate(measured.value, min(measured.low, self.theory), max(measured.high, theory.high))

    @cached_property
    def _ceiling(self) -> float:
        """The share of results that effects can strike, if this rate counts only such results; otherwise 1."""
        if self.metric in ("silent", "detected"):
            memory = self.trials.plan.combiners[self.k].persistence
            return self.trials.states.strike_chance(("faults.", "devices."), memory)
        if self.metric == "mismatch" and self._decides_exactly:
            return self.trials.states.strike_chance()
        return 1

    @property
    def _decides_exactly(self) -> bool:
        """Whether the hardware gives the exact ensemble's result on any row, as long as no effect strikes."""
        design = self.trials.trial_results[0].design
        is_native = self.trials.plan.combiners[self.k].kind == "native"
        all_nodes_on = all(min(result.design.gains) > 0 for result in self.trials.trial_results)
        return is_native and all_nodes_on and design.word_bits is None and design.memory_bits is None

    @cached_property
    def _row_ceiling(self) -> float:
        """The most that a rate can be on one row, or 1 for a mean; 0 if the metric does not depend on the row."""
        trials = self.trials
        if self._is_latency:
            return 1 if any(result.device_load for result in trials.trial_results) else 0
        if self.metric == "unanswered" and trials.plan.losses_depend_on_rows:
            is_known_combiner = all(score.sensitivity is not None for score in trials.scores(self.k))
            overflows = any(result.counts.get("nodes.non_finite") for result in trials.trial_results)
            return trials.states.strike_chance() if is_known_combiner and not overflows else 1
        if self.metric in ("unanswered", "energy_j", "detection_delay", "faults_missed"):
            return 0
        return self._ceiling

    @property
    def _is_latency(self) -> bool:
        return self.metric.startswith("latency")

    @property
    def _depends_on_queues(self) -> bool:
        """Whether a long queue harms this metric: the latency if there is no deadline, and else the results."""
        if self.trials.plan.deadline_s is None:
            return self._is_latency
        return not self._is_latency and self.metric not in ("energy_j", "mse_generalisation")

    @property
    def _is_lower_on_learnt_rows(self) -> bool:
        """Whether a model does better by this metric on its own training rows, where its margins are wider."""
        return METRICS[self.metric].per_combiner and self.metric not in ("unanswered", "detected")
