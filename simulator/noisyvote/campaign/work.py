"""Units of work: which are left, what they cost, and how they are bundled into tasks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from noisyvote.campaign.store import INJECTION, Store
from noisyvote.reliability.plan import Plan
from noisyvote.scenario.model import Scenario

# Rough costs on one core. They size the tasks and the progress bar, and say whether workers are worth starting.
_WORD_S = 2e-9
_UNIT_S = 4e-3
_TREE_S, _TREE_CELL_S = 5e-4, 1e-7
_DEVICE_START_S, _DEVICE_INFERENCE_S = 0.2, 5e-4
_INJECTED_NODE_S = 0.1
_TASK_S = 0.5


class Unit(NamedTuple):
    point: int
    trial: int
    part: int  # a stretch of the trial, or INJECTION
    model: str  # units of one trial that have the same key share a trained ensemble
    cost_s: float


def unit_cost_s(scenario: Scenario, plan: Plan) -> float:
    paired = plan.paired_inferences * len(scenario.faults) * 2
    words = (plan.inferences + paired) * plan.nodes * (1 + sum(one.persistence > 0 for one in plan.combiners) * 4)
    devices = len(plan.devices) * (_DEVICE_START_S + _DEVICE_INFERENCE_S * plan.inferences)
    paced = plan.inferences / scenario.timing.rate_hz if plan.is_paced else 0
    return _UNIT_S + max(words * _WORD_S / plan.parts + devices, paced)


def training_cost_s(scenario: Scenario) -> float:
    rows, features, _ = scenario.data.facts
    return getattr(scenario.ensemble, "size", 0) * (_TREE_S + _TREE_CELL_S * rows * features)


class Backlog:
    """What the plans ask for and the store lacks. Trial by trial, so that a stopped run has the first of each."""

    def __init__(
        self, scenarios: Sequence[Scenario], plans: Sequence[Plan], models: Sequence[str], store: Store
    ) -> None:
        self._scenarios, self._plans = scenarios, plans
        self._costs_s = [unit_cost_s(scenario, plan) for scenario, plan in zip(scenarios, plans, strict=True)]
        self._finished = [store.finished(plan.key) for plan in plans]
        self._sharing: dict[str, list[int]] = defaultdict(list)
        for point, model in enumerate(models):
            self._sharing[model].append(point)
        self.units, self.cost_s = 0, 0.0
        for unit in self:
            self.units, self.cost_s = self.units + 1, self.cost_s + unit.cost_s

    def __iter__(self) -> Iterator[Unit]:
        for trial in range(max(1, *(plan.trials for plan in self._plans))):
            for model, points in self._sharing.items():
                training_s = training_cost_s(self._scenarios[points[0]])
                for point in points:
                    plan = self._plans[point]
                    parts = [INJECTION] * (plan.injects and trial == 0) + [*range(plan.parts * (trial < plan.trials))]
                    for part in (part for part in parts if (trial, part) not in self._finished[point]):
                        cost_s = _INJECTED_NODE_S * plan.nodes if part == INJECTION else self._costs_s[point]
                        yield Unit(point, trial, part, model, cost_s + training_s)
                        training_s = 0

    def tasks(self, workers: int) -> Iterator[list[Unit]]:
        """Small enough that little is lost to a kill, and that no worker idles long at the end."""
        enough_s, task, cost_s = min(_TASK_S, self.cost_s / workers / 4), [], 0.0
        for unit in self:
            task.append(unit)
            if (cost_s := cost_s + unit.cost_s) >= enough_s:
                yield task
                task, cost_s = [], 0
        if task:
            yield task
