"""The cases in which a point's faults are injected. These records are stored: a change needs a step in the upgrade.

A *case* is one trained design, with one set of dead nodes, in one stretch of the mission. FIT is put together from all.
"""

import json
import math
from itertools import product
from typing import NamedTuple, Self

from noisyvote.scenario.schema.deaths import count_death_sets, death_sets
from noisyvote.scenario.schema.injected import is_condition, requirements_on_fit
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.injection import InjectionResult, NodeFaults
from noisyvote.store.records.logic import LogicResult
from noisyvote.store.records.trial import Record

USUAL_TRAININGS = 5
MOST_TRAININGS = 100
TRIALS_PER_TRAINING = 4  # beyond the usual trainings, as an injection takes longer than a trial

Dead = tuple[tuple[str, tuple[int, ...]], ...]  # each worst crash's path and nodes; empty to leave them as planned


class Case(NamedTuple):
    """The design and the conditions of one injection."""

    trial: int = 0  # whose training it takes
    dead: Dead = ()
    off: tuple[str, ...] = ()  # the paths of the timed faults and channels that do not act; the other timed ones do
    on_all_rows: bool = False  # whether the training rows are tried as well as the evaluation rows

    def key(self, key: str) -> str:
        """A key of the store, made this case's own."""
        return key + json.dumps(self)


class CaseResults(NamedTuple):
    """What the injections found in one case. Each is None if it is not planned, or not finished."""

    memory: InjectionResult | None = None
    nodes: NodeFaults | None = None
    logic: LogicResult | None = None


class Stretch(Record):
    """A part of the mission in which no channel, and no fault that is simply present, begins or ends."""

    start_s: float = 0
    end_s: float | None = None  # None for the last one of a service without end
    off: tuple[str, ...] = ()


class FitCases(Record):
    """The cases of one point: every combination of a training, a set of dead nodes and a stretch."""

    trainings: int = 1
    is_retrained: bool = False  # whether the verdicts are for the mean over trainings, and not for one design
    deaths: tuple[Dead, ...] = ((),)
    death_sets: int = 1  # how many there are; more than `deaths` if they are not all tried
    stretches: tuple[Stretch, ...] = (Stretch(),)
    splits_rows: bool = False  # whether the evaluation rows are a random part of the rows that there are
    tries_all_rows: bool = False  # whether each case is then repeated on all of them

    @classmethod
    def of(cls, scenario: Scenario, is_retrained: bool) -> Self:
        """Only a requirement on FIT is worth more than the first trial's design."""
        data, run = scenario.data, scenario.run
        requirements = requirements_on_fit(scenario)
        cases = cls(
            is_retrained=is_retrained and (run.trials > 1 or run.precision is not None),
            death_sets=count_death_sets(scenario),
            stretches=_stretches(scenario),
            splits_rows=data.varies and not data.is_synthetic and data.evaluate_on != "train",
        )
        cases.tries_all_rows = cases.splits_rows and any(each.over == "rows" for each in requirements)
        if requirements and cases.is_retrained:
            usual = min(max(run.trials, 2), USUAL_TRAININGS)
            cases.trainings = min(max(run.trials // TRIALS_PER_TRAINING, usual), MOST_TRAININGS)
        if requirements and 1 < cases.death_sets <= run.max_death_sets:
            sets = death_sets(scenario)
            cases.deaths = tuple(tuple((path, tuple(nodes)) for path, nodes in each.items()) for each in sets)
        return cases

    @property
    def first(self) -> Case:
        """The first trial's design as it goes into service. The tables of single bits and modules are for this case."""
        return Case(off=self.stretches[0].off)

    def grid(self, on_all_rows: bool, trainings: int) -> list[Case]:
        """The cases that make up one figure, in the order of an array of shape (trainings, deaths, stretches)."""
        each = product(range(trainings), self.deaths, self.stretches)
        return [Case(trial, dead, stretch.off, on_all_rows) for trial, dead, stretch in each]

    def listed(self, is_logic: bool = False) -> list[Case]:
        """Each case once. The logic is slow to inject into, and so takes only the first training."""
        trainings = 1 if is_logic else self.trainings
        on_all_rows = self.grid(True, trainings) if self.tries_all_rows else []
        return list(dict.fromkeys([self.first, *self.grid(False, trainings), *on_all_rows]))

    def key(self, key: str, case: Case) -> str:
        """Under which a case's result is stored, if the first case's is under `key`."""
        return key if case == self.first else case.key(key)


def _stretches(scenario: Scenario) -> tuple[Stretch, ...]:
    timed = [effect for effect in scenario.effects if effect.is_timed and is_condition(effect)]
    mission_s = scenario.run.mission_s
    edges_s = {edge_s for effect in timed for edge_s in (effect.onset_s, effect.end_s) if edge_s}
    inner_s = sorted(edge_s for edge_s in edges_s if edge_s < (mission_s or math.inf))

    def off_at(age_s: float) -> tuple[str, ...]:
        return tuple(effect.path for effect in timed if not effect.onset_s <= age_s < (effect.end_s or math.inf))

    spans_s = zip([0, *inner_s], [*inner_s, mission_s], strict=True)
    return tuple(Stretch(start_s=start_s, end_s=end_s, off=off_at(start_s)) for start_s, end_s in spans_s)
