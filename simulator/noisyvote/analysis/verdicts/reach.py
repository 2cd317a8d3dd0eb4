"""Which effects can move a metric, and how far. It follows from the reach that each kind states.

Each kind of fault or channel states its *reach*: how far it can move a word, and whether it can lose one or raise a
flag. A weighted sum, a vote and a trimmed mean are monotone in each word, which gives the worst result on each row.
With a chance s that any effect strikes, a metric is at most

    sound + s × (worst - sound)

where `sound` is its value on fault-free hardware. A measurement above `worst` would show that a kind misstates its
reach, and stops the run.

Harm from a drift can set in at an age that no trial meets. So each trial is run again with no drift and with all of it,
and a linear combiner's loss at any age is at most the sum of those two. That takes one drift with no random walk, which
saturates no sample, and no digital link or plug-in. Otherwise the ages that were not met count at the worst harm.

A lost word saves energy, and with no deadline it saves time. So an outage that the trials met can make those figures
look better than they are without it. It counts if it may have lasted through all the trials, or if it changes with
time. The energy is never above that of fault-free hardware.

`caught`, `faults_missed` and `detection_delay` are means over the faulty words or the faults. A state that was not met
may hold many of those, so its share of the time is weighted by its nodes over the faulty nodes that were seen.
"""

import math
from functools import cached_property

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.metrics import class_metrics
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.estimates.states import State
from noisyvote.analysis.intervals import Estimate
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.store.records.trial import LASTING, Ceiling
from noisyvote.wording import Message

# More of these is better, so each is judged as 1 minus itself. That loss is like the metric that is named here.
_COMPLEMENTS = {"availability": "unanswered", "masked": "silent", "caught": "caught"}
_OF_FAULTS = ("silent", "detected")  # the outcomes, which only faults bring about
# The means over faulty words or faults, and the sums that count those
_OVER_FAULTS = {"caught": "caught", "faults_missed": "lasting_found", "detection_delay": "detection_delay"}
_GUARD_SPREAD = 4  # a fault can affect a combiner with memory for this many times that memory
_ROUNDING = 1e-9


class Loss:
    """A required metric of combiner k. One for which more is better is held as its complement, the `metric`."""

    def __init__(self, trials: TrialSamples, k: int, requirement: Requirement) -> None:
        self.trials = trials
        self.k = k
        self.requirement = requirement
        self.required = required = requirement.metric
        self.metric = _COMPLEMENTS.get(required, required)
        self.is_complement = required in _COMPLEMENTS
        self.is_rate = METRICS[self.metric].is_rate
        self.is_latency = self.metric.startswith("latency")
        self.is_ceiling = (requirement.at_most is not None) != self.is_complement  # whether it is limited from above
        self.is_of_faulty_hardware = self.metric != "mse_generalisation"
        # Whether a lost word lowers it, as the word costs no energy, or as the combiner does not wait for it.
        self.falls_with_losses = self.metric == "energy_j" or (self.is_latency and trials.plan.deadline_s is None)

    def of(self, estimate: Estimate) -> Estimate:
        """Turn an estimate of the required metric into one of the loss, or back."""
        return estimate.complement() if self.is_complement else estimate

    @property
    def depends_on_queues(self) -> bool:
        """Whether a long queue harms it: the latency if there is no deadline, and else the results."""
        if self.trials.plan.deadline_s is None:
            return self.is_latency
        return not self.is_latency and self.metric not in ("energy_j", "mse_generalisation")

    @property
    def is_lower_on_learnt_rows(self) -> bool:
        """Whether a model does better by it on its own training rows, where its margins are wider."""
        return METRICS[self.metric].per_combiner and self.metric not in ("unanswered", "detected")

    def is_moved_by(self, name: str) -> bool:
        """Whether this effect, or the state of the queues, can make it worse than the trials measured."""
        exposure = self.trials.states.exposures.get(name)
        if not self.is_of_faulty_hardware:
            return False
        if exposure is None:
            return self.is_latency or self.depends_on_queues
        if self.is_latency and name.startswith("devices."):
            return True
        if self.falls_with_losses:
            acts = exposure.loses and (self.is_latency or name.startswith("faults."))
            return acts and (not self.is_ceiling or self.trials.states.may_hide_its_absence(name))
        if self.is_latency:
            return exposure.loses
        if self.metric == "detected":
            return exposure.flags
        if self.metric == "unanswered" and not self.trials.plan.combiners[self.k].may_decline:
            return exposure.loses
        return exposure.loses or exposure.reach != 0

    @property
    def changing(self) -> list[str]:
        """The effects that change with time, so that trials on new hardware do not show what they do to it."""
        plan = self.trials.plan

        def is_shown(name: str) -> bool:
            """A mean over faults takes a fault once, at its onset, for however long it then lasts."""
            effect = plan.effects[name]
            left = (1 - effect.onset_s / plan.duration_s) * plan.inferences
            is_by_fault = self.metric in ("faults_missed", "detection_delay")
            return is_by_fault and left >= LASTING and (effect.drifts or effect.persistence is not None)

        return [name for name in self.trials.states.unsettled if self.is_moved_by(name) and not is_shown(name)]

    @cached_property
    def strikes(self) -> dict[str, float]:
        """For each effect that can bring it about, an upper limit on the share of the results that it touches."""
        plan, states = self.trials.plan, self.trials.states
        memory = plan.combiners[self.k].persistence
        found = {}
        for name, exposure in states.exposures.items():
            if self.is_moved_by(name) and (self.metric not in _OF_FAULTS or name.startswith(("faults.", "devices."))):
                persistence = plan.effects[name].persistence
                after_effect = 0 if persistence is None else _GUARD_SPREAD * memory / max(persistence, 1)
                changes_for_ever = name in states.unsettled and not plan.mission_s
                found[name] = 1 if changes_for_ever else min(exposure.strike * (1 + after_effect), 1)
        return found

    @property
    def _strike(self) -> float:
        return min(sum(self.strikes.values()), 1)

    def _ceiling_of(self, metric: str) -> Ceiling | None:
        """The trials' mean ceiling of this metric; None unless they all have one."""
        found = [score.ceilings[metric] for score in self.trials.scores(self.k) if metric in score.ceilings]
        if len(found) < len(self.trials):
            return None
        sound, worst = np.mean([(each.sound, each.worst) for each in found], axis=0)
        return found[0].model_copy(update={"sound": float(sound), "worst": float(worst)})

    @cached_property
    def _ceiling(self) -> Ceiling | None:
        can_be_flagged = any(exposure.flags for exposure in self.trials.states.exposures.values())
        if self.metric not in _OF_FAULTS:
            return self._ceiling_of(self.metric)
        counts_flags = self.required != "silent" and can_be_flagged
        whenever_struck = Ceiling(sound=0, worst=1, sound_on_any_row=True, worst_on_any_row=True)
        return whenever_struck if counts_flags else self._ceiling_of("silent") or whenever_struck

    def ceiling(self, rows: float) -> tuple[float, float] | None:
        """The most that it can be on the evaluation rows, and on the source of which they are a sample of this size.

        That is if every effect does its worst whenever it strikes. None if that is not known, or has no limit.
        """
        if self.metric == "balanced_error":
            names = class_metrics(self.trials)
            parts = [self._limits(self._ceiling_of(name), rows * self.trials.share_of(self.k, name)) for name in names]
            known = [part for part in parts if part]
            return tuple(np.mean(known, axis=0).tolist()) if len(known) == len(parts) else None
        if self.metric == "energy_j":
            return self._fault_free_energy(rows)
        if not self.is_rate and rows < math.inf:
            return None
        if self._ceiling and not self.trials.plan.is_weighted:
            self._check(self._ceiling)
        share = self.trials.share_of(self.k, self.metric) if self.metric in class_metrics(self.trials) else 1
        return self._limits(self._ceiling, rows * share)

    def _fault_free_energy(self, rows: float) -> tuple[float, float] | None:
        """The upper limits of the energy with no word lost, over the trainings, and over this many rows too."""
        if (seen := self.trials.row_losses(self.k, self.metric)) is None:
            return None
        on_rows = seen.mean
        if self.trials.plan.design_varies and len(self.trials) > 1:
            by_trial = [score.by_row[self.metric].mean for score in self.trials.scores(self.k)]
            on_rows = intervals.of_replicates(seen.mean, np.array(by_trial)).high
        if math.isinf(rows) or not self.row_ceiling:
            return on_rows, on_rows
        of_rows = intervals.bounded_mean(seen.mean, seen.mean_square, rows, seen.largest).high - seen.mean
        return on_rows, seen.mean + math.hypot(on_rows - seen.mean, of_rows)

    def _limits(self, ceiling: Ceiling | None, rows: float) -> tuple[float, float] | None:
        def upper_limit(share: float, holds_on_any_row: bool) -> float:
            return share if holds_on_any_row or math.isinf(rows) else intervals.clopper_pearson(share, rows).high

        if ceiling is None:
            return None
        sound = upper_limit(ceiling.sound, ceiling.sound_on_any_row)
        worst = upper_limit(ceiling.worst, ceiling.worst_on_any_row)
        on_rows = ceiling.sound + self._strike * (ceiling.worst - ceiling.sound)
        return on_rows, max(sound + self._strike * (worst - sound), on_rows)

    def _check(self, ceiling: Ceiling) -> None:
        """Raise AssertionError if the trials measured more than the reach allows, as some kind then misstates it."""
        if not self.trials.has(self.k, self.metric):
            return
        measured = np.mean([sums.mean for sums in self.trials.series(self.k, self.metric).sums])
        if self.metric != "detected" and measured > ceiling.worst * (1 + _ROUNDING):
            bug = Message.of("bug.ceiling_exceeded", metric=self.metric, measured=measured, ceiling=ceiling.worst)
            raise AssertionError(str(bug))

    @cached_property
    def row_ceiling(self) -> float:
        """The most that a rate can be on any one row, or 1 for a mean; 0 if it does not depend on the row."""
        trials = self.trials
        if self.is_latency:
            return 1 if any(result.device_load for result in trials.trial_results) else 0
        if self.metric == "energy_j":
            by_trial = (score.by_row.get(self.metric) for score in trials.scores(self.k))
            return float(any(seen and seen.largest > seen.mean * (1 + _ROUNDING) for seen in by_trial))
        if self.metric in ("detection_delay", "faults_missed"):
            return 0
        if self.metric == "unanswered" and not (trials.plan.losses_depend_on_rows or self._declines_by_row):
            return 0
        if self.is_rate and self._ceiling and self._ceiling.sound_on_any_row:
            return self._strike * (self._ceiling.worst if self._ceiling.worst_on_any_row else 1)
        return 1

    @property
    def _declines_by_row(self) -> bool:
        """Whether the combiner leaves out the words that a fault changed, which can depend on the row."""
        return self.trials.plan.combiners[self.k].may_decline and any(
            name.startswith("faults.") and exposure.reach != 0
            for name, exposure in self.trials.states.exposures.items()
        )

    def harm(self, state: State) -> float:
        """The most that this state can add to it, on average over the rows, for each share of the time."""
        if METRICS[self.metric].percentile or not self.is_of_faulty_hardware:
            return 0
        if self.metric == "energy_j":
            fault_free = self.trials.row_losses(self.k, self.metric)
            used = sum(result.energy_j or 0 for result in self.trials.trial_results) / self.trials.inferences.sum()
            return max(fault_free.mean - used, 0) if fault_free else math.inf
        if self.metric in _OVER_FAULTS:
            return self._harm_to_a_guard(state)
        harm = self.trials.harm(self.k, self.metric, state)
        if self.is_rate:
            return harm
        ceiling = self._ceiling_of("mae" if self.metric == "mae" else "mse")
        if ceiling is None or state.name.startswith("sites."):
            return harm
        return min(harm, ceiling.worst / (self.trials.target_variance if self.metric == "nmse" else 1))

    def _harm_to_a_guard(self, state: State) -> float:
        """At worst the guard misses the faults of all the state's nodes, or finds them only as they end."""
        trials, plan = self.trials, self.trials.plan
        if not state.persistence:  # the interval already allows for independent events
            return 0
        sums = trials.series(self.k, _OVER_FAULTS[self.metric]).without_empty().sums
        weight = 1.0
        if state.reach != 0 and not state.name.startswith("channels."):  # it can add faulty words
            effect = plan.effects.get(state.name)
            nodes = len(effect.nodes) if effect and effect.nodes else plan.nodes
            occasions = trials.inferences.sum()
            if self.metric != "caught":  # a trial meets a node's fault at its start, and then once in a persistence
                occasions = (1 + trials.inferences / max(state.persistence, LASTING)).sum()
            weight = max(nodes * occasions / sum(trial.n for trial in sums), 1)
        if self.is_rate:
            return weight
        if not state.is_rare:
            return weight * max(trial.mean for trial in sums)
        return weight * min(state.persistence, (plan.mission_s or math.inf) / plan.duration_s * plan.inferences)
