"""The uncertainty budget of a figure that the trials measured. `entries.py` lists its sources.

There is more than one way to cover the hardware: by what the trials met, or by its chance and its reach. Each way
makes a whole budget, and the one with the lowest upper limit is judged.
"""

import math
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.metrics import SUMS_OF, MetricEstimate, metric_estimate, percentile
from noisyvote.analysis.estimates.mission import overrun, slots
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.estimates.states import UNMET_AGES, State
from noisyvote.analysis.intervals import ENOUGH_TRIALS, Dependence, Estimate
from noisyvote.analysis.verdicts.entries import (
    AGE,
    CLOSED_FORM,
    DEEP_FADES,
    ROWS,
    SAMPLING,
    TRAININGS,
    Entry,
    UncertaintyBudget,
)
from noisyvote.analysis.verdicts.reach import Loss
from noisyvote.analysis.verdicts.rows import effective_rows, row_margins, with_other_rows
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.wording import Message

ENDLESS = 1e12  # a factor on the trials or the rows that leaves no margin worth counting

_WITH_NOISE = ("mse", "nmse", "mse_noise")  # the squared errors that hold the noise, and so may have no upper limit


class Forecast(NamedTuple):
    """A longer run, whose budget is wanted in advance. The default is the run that was made."""

    trials: float = 1  # how many times as many
    rows: float = 1
    value: float | None = None  # that it measures, if not the same


AS_RUN = Forecast()


class Figure:
    """A rate or a mean of one combiner. `sites` are the faults of the sites, which no trial simulates."""

    def __init__(self, loss: Loss, measured: MetricEstimate, for_new_rows: bool, sites: list[State]) -> None:
        assert measured.estimate is not None
        self.loss = loss
        self.trials = loss.trials
        self.diagnosed = measured
        self.measured = loss.of(measured.estimate)
        self.theory = None if measured.theory is None else loss.of(Estimate.exact(measured.theory)).value
        self._for_new_rows = for_new_rows
        self._sites = sites
        self._seen = cache(self._as_seen)

    def budget(self, forecast: Forecast = AS_RUN, by_reach: bool = True) -> UncertaintyBudget:
        """The budget of this run, or that which a longer one would have. Unless `by_reach`, it rests on the trials."""
        if reason := self._why_infinite:
            return UncertaintyBudget(math.inf, (Entry(SAMPLING, reason),))
        value = self.measured.value if forecast.value is None else forecast.value
        forecast = forecast._replace(value=value)
        ways = [self._sampled(forecast, value, by_chance=frozenset())]
        if rare := self._tighter_by_chance(forecast):
            ways.append(self._sampled(forecast, value, by_chance=rare))
        if self._extremes:
            ways.append(self._sampled(forecast, value, by_chance=rare.union(self._extremes)))
        if by_reach and (bounded := self._within_reach(forecast, value, lowest=ways[0].interval.low)):
            ways.append(bounded)
        best = min(ways, key=lambda way: way.interval.high)
        return with_other_rows(best, self.loss) if self._for_new_rows else best

    # Covering the hardware by what the trials met

    def _sampled(self, forecast: Forecast, value: float, by_chance: frozenset[str]) -> UncertaintyBudget:
        """The budget from the trials. The states `by_chance` count at their full probability, as if never met."""
        rows = self._rows(forecast, value)
        entries = [
            self._sampling(forecast, value, by_chance),
            rows,
            self._trainings(forecast, value),
            *self._effects(forecast, value, by_chance),
            *map(self._site, self._sites),
            self._age(forecast),
        ]
        if unmet := self.trials.from_unmet_fades(self.loss.k, self.loss.metric, forecast.trials):
            entries.append(Entry(DEEP_FADES, Message.of("basis.deep_fades"), unmet))
        budget = UncertaintyBudget.of(self.trials.plan, value, entries)
        if self._overrun:
            budget = budget._replace(entries=(*budget.entries, self._past_the_slots(budget)))
        return budget if self.theory is None else self._holding_the_closed_form(budget, forecast)

    def _as_seen(self, by_chance: frozenset[str]) -> Estimate:
        """The interval from the spread of what the trials met, with no allowance for what they did not."""
        unrelated = {state.name for state in self.trials.states.all if not self.loss.is_moved_by(state.name)}
        seen = metric_estimate(self.trials.as_seen(unrelated | by_chance), self.loss.k, self.loss.required)
        assert seen is not None
        assert seen.estimate is not None
        return self.loss.of(seen.estimate)

    def _sampling(self, forecast: Forecast, value: float, by_chance: frozenset[str]) -> Entry:
        if obstacle := self._obstacle:
            return Entry(SAMPLING, obstacle, math.inf, value - self.measured.low)
        below, above = self._sampling_margins(forecast, value, by_chance)
        if self._rows_hold_the_noise:
            # Each row's mean loss is one observation with its noise in it, so that noise is not counted again.
            observed = self.trials.rows * (len(self.trials) * forecast.trials if self.trials.plan.design_varies else 1)
            if self.trials.plan.training_rows:  # the spread between the splits holds that between the subjects
                observed = max(observed * self.trials.plan.subjects_per_row, 1)
            counted_below, counted_above = row_margins(self.loss, value, observed * forecast.rows)
            below, above = _excess(below, counted_below), _excess(above, counted_above)
        inferences = int(self.trials.inferences.sum())
        basis = Message.of("basis.sampling", trials=len(self.trials), inferences=inferences, doubt=self.diagnosed.doubt)
        return Entry(SAMPLING, basis, above, below, is_statistical=True)

    def _sampling_margins(self, forecast: Forecast, value: float, by_chance: frozenset[str]) -> tuple[float, float]:
        seen, factor = self._seen(by_chance), forecast.trials
        below, above = seen.value - self.measured.low, seen.high - seen.value
        if factor == 1 and value == seen.value:
            return below, above
        if factor >= ENDLESS:
            return 0, 0
        if self.loss.is_rate and not self.trials.plan.is_weighted:
            size = intervals.equivalent_size(seen)
            if lasting := [state.persistence for state in self._states if state.name not in by_chance]:
                # A state that has not fired yet may do so, and then few of the inferences are independent.
                size = min(size, self._fewest_observations(max(lasting)))
            _, low, high = intervals.clopper_pearson(value, size * factor)
            return value - low, high - value
        shrinking = factor if self.diagnosed.doubt else math.sqrt(factor)
        done = len(self.trials)
        if 1 < done < ENOUGH_TRIALS and (self.trials.plan.design_varies or math.isinf(self.trials.persistence)):
            # Student's quantile falls steeply over the first few trials.
            shrinking *= intervals.t_quantile(done) / intervals.t_quantile(min(int(done * factor), ENOUGH_TRIALS))
        growth = max(value / seen.value, 1) if seen.value > 0 and not self.diagnosed.doubt else 1
        return below * growth / shrinking, above * growth / shrinking

    def _fewest_observations(self, persistence: float) -> float:
        """How many independent observations the trials count as, under a state that lasts this long."""
        if np.count_nonzero(self._by_trial) >= ENOUGH_TRIALS:
            return math.inf  # the spread between the trials is used instead
        return Dependence(persistence).effective_samples(self.trials.inferences)

    @cached_property
    def _by_trial(self) -> np.ndarray:
        """Each trial's mean of the sums behind this metric."""
        name = SUMS_OF.get(self.loss.metric, [self.loss.metric])[0]
        if not self.trials.has(self.loss.k, name):
            return np.zeros(0)
        means = np.array([sums.mean for sums in self.trials.series(self.loss.k, name).sums if sums.n])
        return 1 - means if self.loss.is_complement and name == self.loss.required else means

    @property
    def _rows_hold_the_noise(self) -> bool:
        """Whether the rows' margin comes from observations that also hold the randomness of the hardware."""
        plan = self.trials.plan
        if not self._for_new_rows or self.loss.row_ceiling < 1 or plan.is_weighted or self.loss.metric == "energy_j":
            return False
        return plan.design_varies or self.trials.dependence(self.loss.k).persistence == 0

    def _rows(self, forecast: Forecast, value: float) -> Entry:
        if entry := self._rows_without_margin:
            return entry
        rows = effective_rows(self.loss, forecast.trials) * forecast.rows
        below, above = row_margins(self.loss, value, rows) if forecast.rows < ENDLESS else (0, 0)
        return Entry(ROWS, self._rows_basis, above, below, is_statistical=True)

    @cached_property
    def _rows_without_margin(self) -> Entry | None:
        """The entry of the rows, where more of them would make no difference."""
        if not self._for_new_rows:
            return Entry(ROWS, Message.of("basis.these_rows"))
        if self.loss.row_ceiling == 0:
            return Entry(ROWS, Message.of("basis.any_row"))
        if self.trials.plan.evaluates_on_learnt_rows and self.loss.is_lower_on_learnt_rows:
            return Entry(ROWS, Message.of("undecided.training_rows"), math.inf)
        return None

    @property
    def _rows_basis(self) -> Message:
        return Message.of("basis.rows", rows=effective_rows(self.loss), is_mean=self._grows_with_words)

    def _trainings(self, forecast: Forecast, value: float) -> Entry:
        """The spread between many trainings is part of the sampling. Between a few, it is itself uncertain."""
        plan, trainings = self.trials.plan, len(self._by_trial)
        is_fitted = plan.trains_model or plan.combiners[self.loss.k].is_fitted
        if not (plan.is_one_of_many_designs and is_fitted and self.loss.row_ceiling):
            return Entry(TRAININGS, Message.of("basis.frozen"))
        if len(self.trials) == 1 or not plan.design_varies:
            return Entry(TRAININGS, Message.of("basis.one_training"))
        margin = 0.0
        if 1 < trainings * forecast.trials < ENOUGH_TRIALS and trainings > 1 and self._by_trial.any():
            means = self._by_trial * value / self._by_trial.mean()
            from_rows = (
                np.mean(row_margins(self.loss, value, max(self.trials.rows * plan.subjects_per_row, 1))) / intervals.Z
            )
            deviation = _excess(float(means.std(ddof=1)), float(from_rows))
            margin = intervals.t_quantile(trainings) * deviation / math.sqrt(trainings)
        basis = Message.of("basis.trainings", trainings=len(self.trials))
        return Entry(TRAININGS, basis, margin, is_statistical=True)

    @cached_property
    def _states(self) -> list[State]:
        """The random states of the hardware that can move this metric."""
        states = self.trials.states.all
        return [state for state in states if state.name != UNMET_AGES and self.loss.is_moved_by(state.name)]

    def _tighter_by_chance(self, forecast: Forecast) -> frozenset[str]:
        """The lasting states whose probability is below what the trials can show, however seldom they fire."""

        def is_tighter(state: State) -> bool:
            size = Dependence(state.persistence).effective_samples(self.trials.inferences) * forecast.trials
            return state.chance < intervals.clopper_pearson(0, size).high

        if self.trials.plan.is_weighted or METRICS[self.loss.metric].percentile:
            return frozenset()
        return frozenset(state.name for state in self._states if state.persistence and is_tighter(state))

    def _effects(self, forecast: Forecast, value: float, by_chance: frozenset[str]) -> Iterator[Entry]:
        states = {state.name: state for state in self._states}
        for name in dict.fromkeys([*self.trials.plan.effects, *states]):
            if not self.loss.is_moved_by(name):
                yield Entry(name, Message.of("basis.cannot_move"))
                continue
            if name in by_chance:
                chance = states[name].chance
                basis = (
                    Message.of("basis.extremes")
                    if name in self._extremes
                    else Message.of("basis.by_chance", chance=chance)
                )
                yield Entry(name, basis, chance * self._harm(states[name], forecast), self._relief(chance))
            elif self.theory is not None:
                yield Entry(name, Message.of("basis.closed_form"))
            elif name in states:
                yield self._state(states[name], forecast)
            else:
                yield Entry(name, Message.of("basis.always_met", is_weighted=self.trials.plan.is_weighted))
            if (observations := self.trials.states.observations(name)) < math.inf:
                below, above = row_margins(self.loss, value, observations, ceiling=1)
                basis = Message.of("basis.capture", observations=observations)
                yield Entry(name, basis, above, below, is_statistical=True, remedy=Message.of("remedy.longer_capture"))

    def _state(self, state: State, forecast: Forecast) -> Entry:
        """The harm that a state may do in the share of the time that no trial saw."""
        if state.reach is None and state.is_rare and self._grows_with_words and forecast.trials < ENDLESS:
            return Entry(state.name, Message.of("basis.unknown_reach"), math.inf)
        unseen = state.unseen_after(forecast.trials)
        margin, relief = unseen * self._harm(state, forecast), self._relief(unseen)
        if state.never_fired and unseen == state.chance:
            return Entry(state.name, Message.of("basis.never_fired", chance=unseen), margin, relief)
        return Entry(state.name, Message.of("basis.state", unseen=unseen), margin, relief, is_statistical=True)

    def _relief(self, share: float) -> float:
        """By how much the loss falls if there is none in this share of the time. Only a lower limit rests on that."""
        return 0 if self.loss.is_ceiling else min(share, 1) * max(self.measured.value, 0)

    @cached_property
    def _extremes(self) -> dict[str, list["Figure"]]:
        """By a drift's name, this figure with the drift at either extreme. They bound it under a linear combiner."""
        trials, loss = self.trials, self.loss
        if not trials.plan.combiners[loss.k].is_linear or METRICS[loss.metric].percentile:
            return {}
        if any(score.may_saturate for score in trials.scores(loss.k)):
            return {}
        found = {}
        for state in self._states:
            runs = (result.at_extremes.get(state.name, ()) for result in trials.trial_results)
            figures = []
            for results in zip(*runs, strict=False):
                samples = TrialSamples(trials.plan, results)
                if measured := metric_estimate(samples, loss.k, loss.required):
                    figures.append(Figure(Loss(samples, loss.k, loss.requirement), measured, False, []))
            if figures:
                found[state.name] = figures
        return found

    @property
    def is_bracketed(self) -> bool:
        """Whether runs at a drift's extremes bound the figure."""
        return bool(self._extremes)

    def _harm(self, state: State, forecast: Forecast) -> float:
        """The most that the loss can be in this state: by its reach, or by the sum of the losses at its extremes."""
        harm = self.loss.harm(state)
        if state.name not in self._extremes:
            return harm
        total = 0.0
        for figure in self._extremes[state.name]:
            value = figure.measured.value
            total += value + figure._sampling(Forecast(forecast.trials), value, frozenset([state.name])).above
        return min(harm, total)

    def _site(self, state: State) -> Entry:
        """No trial simulates a site's faults, so their share of the time counts in full."""
        if not state.chance:
            return Entry(state.name, Message.of("basis.cannot_move"))
        relief = self._relief(state.chance)
        if math.isinf(state.chance):
            return Entry(state.name, Message.of("basis.site_never_repaired"), math.inf, relief, remedy=_MISSION)
        if state.reach is None and self._grows_with_words:
            remedy = Message.of("remedy.format")
            return Entry(state.name, Message.of("basis.unlimited_words"), math.inf, relief, remedy=remedy)
        basis = Message.of("basis.site", share=state.chance)
        return Entry(state.name, basis, state.chance * self.loss.harm(state), relief, remedy=Message.of("remedy.site"))

    @property
    def _grows_with_words(self) -> bool:
        """Whether it is an error that has no limit unless the words have one."""
        return METRICS[self.loss.metric].needs == "regression"

    def _age(self, forecast: Forecast) -> Entry:
        plan = self.trials.plan
        if plan.recorded_nodes:
            return Entry(AGE, Message.of("basis.test", duration_s=plan.duration_s))
        if not plan.mission_s:
            if changing := self.loss.changing:
                basis = Message.of("basis.never_settles", effect=changing[0])
                return Entry(AGE, basis, math.inf, self._relief(1), remedy=_MISSION)
            return Entry(AGE, Message.of("basis.steady"))
        unmet = [state for state in self.trials.states.all if state.name == UNMET_AGES]
        margin = sum(state.unseen_after(forecast.trials) * self.loss.harm(state) for state in unmet)
        relief = self._relief(sum(state.unseen_after(forecast.trials) for state in unmet))
        return Entry(AGE, Message.of("basis.mission", mission_s=plan.mission_s), margin, relief)

    @cached_property
    def _overrun(self) -> float:
        """By what share the trials outlast their slots of the mission, if the loss changes with age."""
        return overrun(self.trials.plan) if any(map(self.loss.is_moved_by, self.trials.states.unsettled)) else 0

    def _past_the_slots(self, budget: UncertaintyBudget) -> Entry:
        """The extra time dilutes the mission's own loss, and what lies past its end adds a loss of its own."""
        value, _, high = budget.interval
        past_the_end = self._overrun / (1 + self._overrun) / slots(self.trials.plan)
        harm = max((self.loss.harm(state) for state in self._states), default=0)
        below = min(past_the_end * harm + self._overrun * value, value)
        return self._overrun_entry._replace(above=self._overrun * high if high < math.inf else 0, below=max(below, 0))

    @property
    def _overrun_entry(self) -> Entry:
        plan = self.trials.plan
        remedy = Message.of("remedy.whole_passes", mission_s=slots(plan) * plan.duration_s)
        return Entry(AGE, Message.of("basis.overrun", share=self._overrun), remedy=remedy)

    def _holding_the_closed_form(self, budget: UncertaintyBudget, forecast: Forecast) -> UncertaintyBudget:
        """The budget, widened if need be, so that its interval holds the closed form and that one's own margins."""
        assert self.theory is not None
        theory = Estimate.exact(self.theory)
        by_trial = [score.forecast.values.get(self.loss.metric) for score in self.trials.scores(self.loss.k)]
        if len(by_trial) >= ENOUGH_TRIALS and None not in by_trial:
            margin = intervals.of_replicates(self.theory, np.array(by_trial)).high - self.theory
            theory = theory._replace(high=self.theory + margin / math.sqrt(forecast.trials))
        rows = self._rows(forecast, self.theory)
        beyond = [entry for entry in budget.entries if entry.source.startswith("sites.") or entry.source == AGE]
        highest = max(theory.high, self.theory + rows.above) + sum(entry.above for entry in beyond)
        highest += self.theory * self.trials.rounding(self.loss.k) * (self.loss.metric != "unanswered")
        _, low, high = budget.interval
        above = highest - high if highest > high else 0
        entry = Entry(CLOSED_FORM, Message.of("basis.theory", theory=self.theory), above, max(low - self.theory, 0))
        return budget._replace(entries=(*budget.entries, entry))

    # Covering the hardware by its chance and its reach

    def _within_reach(self, forecast: Forecast, value: float, lowest: float) -> UncertaintyBudget | None:
        """The budget if every effect did its worst whenever it strikes; None if that gives no limit."""
        size = math.inf
        if self._for_new_rows:
            size = effective_rows(self.loss, forecast.trials) * forecast.rows
        elif self.trials.plan.design_varies and len(self.trials) > 1:
            size = self.trials.rows * len(self.trials) * forecast.trials  # the splits are a sample of all splits
        if self._obstacle or (limits := self.loss.ceiling(size)) is None:
            return None
        if self.loss.is_rate and limits[1] >= 1:
            return None

        on_rows, beyond_rows = (max(limit - value, 0) for limit in limits)
        rows = self._rows_without_margin if self._for_new_rows else None
        strikes = self.loss.strikes
        total = sum(strikes.values())
        entries = [
            Entry(SAMPLING, Message.of("basis.not_needed"), 0 if total else on_rows, max(value - lowest, 0)),
            rows or Entry(ROWS, self._rows(forecast, value).basis, beyond_rows - on_rows),
            self._trainings(forecast, value),
            *map(self._site, self._sites),
            self._age(forecast) if self.trials.plan.mission_s else Entry(AGE, Message.of("basis.any_age")),
        ]
        for name in self.trials.plan.effects:
            if strikes.get(name):
                basis = Message.of("basis.within_reach", chance=strikes[name], ceiling=limits[0])
                entries.append(Entry(name, basis, on_rows * strikes[name] / total))
            else:
                entries.append(Entry(name, Message.of("basis.cannot_move")))
        return UncertaintyBudget.of(self.trials.plan, value, entries)

    # What no number of trials can mend

    @cached_property
    def _why_infinite(self) -> Message | None:
        """Why the metric is known to have no finite value, if that is so."""
        if self.loss.is_latency and self.trials.states.is_overloaded and self.trials.plan.deadline_s is None:
            return Message.of("undecided.overloaded")
        if self.loss.metric in _WITH_NOISE and self.trials.forecast(self.loss.k, "mse") == math.inf:
            return self.trials.unbounded(self.loss.k)
        return None

    @cached_property
    def _obstacle(self) -> Message | None:
        """Why the metric has no upper limit however many trials are run; None if it has one."""
        trials = self.trials
        if self.loss.metric in _WITH_NOISE and (reason := trials.unbounded(self.loss.k)):
            return reason
        if self.loss.depends_on_queues and self._unsettled_queues:
            return self._unsettled_queues
        if self.loss.metric == "detection_delay" and math.isinf(self.measured.high) and len(trials) > 1:
            return Message.of("undecided.faults_never_found")
        return None

    @property
    def _unsettled_queues(self) -> Message | None:
        """Why the trials do not show the queues in a steady state; None if they do."""
        if self.trials.states.is_overloaded:
            return Message.of("undecided.overloaded")
        needed = self.trials.states.inferences_to_settle
        return Message.of("undecided.queues_not_settled", inferences=needed) if needed else None


class PercentileFigure(Figure):
    """A percentile. Its margins do not add, so each entry is what its source adds to those before it."""

    def _sampled(self, forecast: Forecast, value: float, by_chance: frozenset[str]) -> UncertaintyBudget:
        k = self.loss.k if METRICS[self.loss.metric].per_combiner else None
        rows, states = math.inf, list[State]()
        reached = Estimate.exact(self.measured.value)

        def with_margins(entry: Entry) -> Entry:
            nonlocal reached
            before = reached
            reached = percentile(self.trials, self.loss.metric, k, rows, states, forecast.trials, self.loss.is_ceiling)
            above = reached.high - before.high if reached.high > before.high else 0
            return entry._replace(above=max(above, entry.above), below=max(before.low - reached.low, 0))

        unsettled = self._unsettled_queues if self.loss.is_latency else None  # which a deadline still limits
        basis = self._obstacle or unsettled or self._sampling(AS_RUN, self.measured.value, by_chance).basis
        entries = [with_margins(Entry(SAMPLING, basis, math.inf if self._obstacle else 0))]
        if not self._rows_without_margin:
            rows = effective_rows(self.loss, forecast.trials) * forecast.rows
        entries.append(with_margins(self._rows_without_margin or Entry(ROWS, self._rows_basis)))

        lasting = {state.name: state for state in (*self._states, *self._sites) if state.persistence}
        for entry in (*self._effects(forecast, value, by_chance), *map(self._site, self._sites)):
            if state := lasting.pop(entry.source, None):
                states.append(state._replace(chance=min(state.unseen_after(forecast.trials), 1), never_fired=True))
                entry = with_margins(entry._replace(above=0, is_statistical=False))
            entries.append(entry)
        if self._overrun:  # it dilutes the share of the values on the far side of the percentile
            share = METRICS[self.loss.metric].percentile or 0
            diluted = (1 - share if self.loss.is_ceiling else share) * self._overrun / (1 + self._overrun)
            states.append(State(AGE, math.inf, diluted, math.inf, reach=0, never_fired=True))
            entries.append(with_margins(self._overrun_entry))
        entries += [self._trainings(forecast, value), self._age(forecast)]
        return UncertaintyBudget.of(self.trials.plan, value, entries)

    @property
    def _rows_hold_the_noise(self) -> bool:
        return False


_MISSION = Message.of("remedy.give_mission")


def _excess(margin: float, counted: float) -> float:
    """The part of a margin that is left once an independent part of it is taken out."""
    return math.sqrt(margin**2 - counted**2) if margin > counted else 0
