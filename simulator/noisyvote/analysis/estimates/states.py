"""How much of the time can lie in states of the hardware that the trials met too rarely, or never.

The scenario gives each effect's chance q of being present, such as a burst, a crash or an upset that awaits its scrub.
If it never fired, q times its harm is added to the upper limit. If it fired, forms of it may still be unseen, such as
two crashes at once. Their share of the time is at most 3.7/N, and at most q, where N is the trials plus the
persistences that they lasted. A verdict always allows for that, and `results.csv` does if the effect fired in fewer
than five trials.

The harm to a rate is 1, and the harm to an error is what the weights make of the effect's reach. For fading or a
plug-in it is the worst inference seen, once the effect has fired often enough. A closed form replaces this allowance,
but never grants a pass by itself.

Some means do not exist. Equalising a fade without `outage_db` gives a linear combiner an infinite MSE, and an
overloaded queue has an infinite latency, so such requirements fail. A queue starts empty, and is judged only in trials
of 20 relaxation times or more. `detection_delay` has no upper limit while `faults_missed` is above 0.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noisyvote.analysis.estimates.mission import covers_mission, meets, unmet_share_of_mission
from noisyvote.analysis.intervals import ENOUGH_TRIALS, TAIL, Dependence, clopper_pearson
from noisyvote.store.records.plan import EffectRecord, PointPlan
from noisyvote.store.records.trial import ExposureRecord, TrialResult

ENOUGH_EVENTS = 10  # of an effect without memory, before a mean is trusted to hold its harm
ENOUGH_AGES = 20  # trials of importance sampling, before they are trusted to follow wear over a mission
UNMET_AGES = "mission"  # the name of the state that stands for the stretches of a mission that no trial met
_SETTLING = 20  # relaxation times that a trial must last, as its queues start empty


class State(NamedTuple):
    """The random state of one effect, such as a burst, a crash or an upset, or of the queues."""

    name: str
    persistence: float  # in inferences
    chance: float  # its true probability at a random inference
    unmet: float  # the largest share of the time that some form of it can have, and yet be met by no trial
    reach: float | None  # the most by which it changes a word; None if unknown
    never_fired: bool = False
    is_rare: bool = False  # whether it fired too seldom for the trials' spread to show its harm

    @property
    def unseen(self) -> float:
        """An upper limit on the share of the time in forms of this state that no trial met."""
        return self.chance if self.never_fired else min(self.chance, self.unmet)

    def unseen_after(self, more_trials: float) -> float:
        """The same after this many times the trials."""
        return self.unseen if more_trials == 1 else min(self.chance, self.unmet / more_trials)

    @property
    def budget_term(self) -> str:
        """The term of the error budget that holds its harm."""
        return {"channels": "links", "devices": "devices"}.get(self.name.partition(".")[0], self.name)


class States:
    """The random states of one point's hardware."""

    def __init__(self, plan: PointPlan, results: Sequence[TrialResult]) -> None:
        self._plan = plan
        self._results = results
        self._inferences = np.array([result.inferences for result in results], float)
        self.exposures = {name: self._exposure(name, effect) for name, effect in plan.effects.items()}
        self.all = [
            self._of_effect(name, effect) for name, effect in plan.effects.items() if self.exposures[name].state
        ]
        if plan.is_weighted:
            self.all = self._of_ages() if plan.mission_s else []
        elif queues := _or_infinite(plan.persistence):
            self.all.append(State("queues", queues, chance=1, unmet=self._unmet_share(queues), reach=0))

    def _exposure(self, name: str, effect: EffectRecord) -> ExposureRecord:
        """An effect's largest exposure over the trials. An effect on nodes that are all switched off has none."""
        if found := [result.exposures[name] for result in self._results if name in result.exposures]:
            reaches = [exposure.reach for exposure in found if exposure.reach is not None]
            state, strike = np.max([(exposure.state, exposure.strike) for exposure in found], axis=0).tolist()
            largest = {"state": state, "strike": strike, "reach": max(reaches, default=None)}
            return found[0].model_copy(update=largest | {"loses": any(exposure.loses for exposure in found)})
        return ExposureRecord(state=0, strike=0, reach=0, loses=False, flags=False, settles=True)

    def _counts(self, name: str) -> np.ndarray:
        """How often an effect fired in each trial."""
        return np.array([result.counts.get(f"{name}.{self.exposures[name].counter}", 0) for result in self._results])

    def _of_effect(self, name: str, effect: EffectRecord) -> State:
        exposure = self.exposures[name]
        persistence = _or_infinite(effect.persistence)
        counts = self._counts(name)
        if self._plan.mission_s and effect.in_fit == "condition" and name.startswith("faults."):
            # A fault that is simply present has shown all that it does in a trial that met it, even if that is nothing.
            counts = counts + [meets(self._plan, effect, result.age_s or 0) for result in self._results]
        never_fired = not counts.any() and exposure.state < 1
        if persistence:
            is_rare = np.count_nonzero(counts) < min(ENOUGH_TRIALS, len(counts))
        else:
            is_rare = counts.sum() < ENOUGH_EVENTS
        unmet = self._unmet_share(persistence)
        return State(name, persistence, exposure.state, unmet, exposure.reach, never_fired, bool(is_rare))

    def _of_ages(self) -> list[State]:
        """The states that depend on the age, which are the only ones that importance sampling can leave unseen.

        It draws every other state anew for each inference, but a trial has only one age. Enough trials follow wear,
        which grows smoothly. They do not follow a drift, or the stretches of the mission that none of them met.
        """
        plan = self._plan
        ages_s = [result.age_s or 0 for result in self._results]
        if covers_mission(plan, ages_s):
            return []
        states = [
            state._replace(is_rare=True)
            for state in self.all
            if math.isinf(state.persistence)
            and (state.is_rare or plan.effects[state.name].drifts or len(ages_s) < ENOUGH_AGES)
        ]
        if unmet := unmet_share_of_mission(plan, ages_s, {state.name for state in states if state.never_fired}):
            reaches = [exposure.reach for exposure in self.exposures.values()]
            reach = None if None in reaches else sum(filter(None, reaches))
            states.append(State(UNMET_AGES, math.inf, unmet, self._unmet_share(math.inf), reach, True, is_rare=True))
        return states

    def _unmet_share(self, persistence: float) -> float:
        """The largest share of the time that a state can have and yet, one time in 40, be met by no trial.

        Each trial starts in it with that chance, and has another such chance with each correlation time that passes.
        """
        chances = np.minimum(1 + self._inferences / max(persistence, 1), self._inferences).sum()
        return float(1 - TAIL ** (1 / chances))

    @property
    def persistence(self) -> float:
        """The longest correlation time among the states that shaped the trials, in inferences.

        One that never fired is left out where its true probability, which is allowed for instead, is the tighter limit.
        """

        def matters(state: State) -> bool:
            samples = Dependence(state.persistence).effective_samples(self._inferences)
            return not state.never_fired or state.unseen > clopper_pearson(0, samples).high

        if self._plan.is_weighted:
            return math.inf if self._plan.mission_s and not self._plan.settles else 0
        return max((state.persistence for state in self.all if matters(state)), default=0)

    @property
    def rare(self) -> list[State]:
        """The states that fired too seldom for the trials to show their harm."""
        return [state for state in self.all if state.is_rare]

    @property
    def unsettled(self) -> list[str]:
        """The effects that change with time, so that no one trial stands for every age."""
        return [name for name, exposure in self.exposures.items() if not exposure.settles]

    def may_hide_its_absence(self, name: str) -> bool:
        """Whether an effect fired, and the trials may then have seen too little of the hardware without it."""
        is_seldom_absent = any(state.name == name and 1 - state.chance < state.unmet for state in self.all)
        is_in_one_phase = name in self.unsettled and not self._plan.mission_s
        return (is_seldom_absent or is_in_one_phase) and bool(self._counts(name).any())

    def observations(self, name: str) -> float:
        """The size of the sample from which this effect's law is known; infinite if the scenario states the law."""
        return self.exposures[name].observations if name in self.exposures else math.inf

    @property
    def reach(self) -> float:
        """The most by which any effect is known to change a word."""
        return max((exposure.reach or 0 for exposure in self.exposures.values()), default=0)

    @property
    def steady_reach(self) -> float:
        """The most by which the effects that are always present, such as noise or a stuck node, change a word."""
        return sum(exposure.reach or 0 for exposure in self.exposures.values() if not exposure.state)

    @property
    def has_link_noise(self) -> bool:
        """Whether any channel changes words, and does not just lose them."""
        return any(exposure.reach != 0 for name, exposure in self.exposures.items() if name.startswith("channels."))

    def strike_chance(self, family: str = "") -> float:
        """An upper limit on the share of the inferences that the effects strike, or those of one `family`."""
        return min(sum(exposure.strike for name, exposure in self.exposures.items() if name.startswith(family)), 1)

    @property
    def is_overloaded(self) -> bool:
        """Whether some node's queue grows without end."""
        return self._plan.is_overloaded or any(result.device_load > 1 for result in self._results)

    @property
    def inferences_to_settle(self) -> float:
        """How many inferences a trial needs for its queues to settle; 0 if the trials were long enough."""
        if self._plan.is_weighted:
            return 0
        load = max(result.device_load for result in self._results)
        relaxation = self._plan.persistence
        if relaxation is None:
            relaxation = 1 / (1 - load**0.5) ** 2 if 0 < load < 1 else 0  # as for an M/M/1 queue
        needed = _SETTLING * relaxation
        return needed if needed > self._inferences.min() else 0


def _or_infinite(persistence: float | None) -> float:
    return math.inf if persistence is None else persistence
