"""The units of work that a campaign has yet to do, and how they are grouped into batches for the workers."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from noisyvote.campaign.costs import training_cost_s, unit_cost_s
from noisyvote.campaign.injections import Injections
from noisyvote.campaign.storage.store import Store
from noisyvote.results.plan import PointPlan
from noisyvote.scenario.schema.scenario import Scenario

_BATCH_S = 0.3  # long enough to pay for a message and a commit, yet little work is lost if the run is killed
_BATCHES_PER_WORKER = 4  # at least, so that no worker idles long at the end
_COSTLY_TRAINING = 0.1  # the fraction of all work above which units that share a model stay in one batch


class WorkUnit(NamedTuple):
    """The smallest piece of work that is stored: one part of one trial at one point, or of an injection."""

    point: int
    trial: int
    part: int  # the index of a segment of the trial, or from INJECTION down for a part of an injection
    model: tuple[str, int]  # (model key, trial); units that agree in it share a trained ensemble
    cost_s: float  # estimated CPU time
    is_tied: bool = False  # whether it joins the batch of the unit before it, so that their model is trained once
    is_logic: bool = False  # whether its injection is into the logic, and not the memory


WorkBatch = list[WorkUnit]


def cost_s(batch: WorkBatch) -> float:
    """Return the batch's estimated CPU time in seconds."""
    return sum(unit.cost_s for unit in batch)


class _ModelGroup:
    """The points that share each trial's trained ensemble, with the count and cost of their unfinished units."""

    def __init__(
        self, key: str, scenarios: dict[int, Scenario], plans: Sequence[PointPlan], store: Store, injections: Injections
    ) -> None:
        first = next(iter(scenarios.values()))
        self._key, self._retrains = key, first.data.varies or first.ensemble.is_random
        self._plans = {point: plans[point] for point in scenarios}
        self._finished = {point: store.finished_trials(plan) for point, plan in self._plans.items()}
        self._costs_s = {point: unit_cost_s(scenarios[point], plan) for point, plan in self._plans.items()}
        self._injected = {point: missing for point in scenarios if (missing := injections.missing_parts(point))}
        self.trials = max(max(plan.trials, plan.injects) for plan in self._plans.values())
        self.units, self.cost_s = 0, 0.0
        for point, plan in self._plans.items():
            finished = self._finished[point]
            parts = plan.trials * plan.parts - sum(trial < plan.trials for trial, _ in finished)
            injected = self._injected.get(point, ())
            self.units += parts + len(injected)
            self.cost_s += parts * self._costs_s[point] + sum(part.cost_s for part in injected)
        wanted = sum(plan.trials * plan.parts for plan in self._plans.values())
        wanted += sum(map(len, self._injected.values()))
        trainings = self.trials if self._retrains else 1
        self._share_s = trainings * training_cost_s(first) / max(wanted, 1)  # each unit's share of the training
        self.cost_s += self.units * self._share_s
        self._ties = self._retrains and self.units * self._share_s > _COSTLY_TRAINING * self.cost_s

    def of_trial(self, trial: int) -> Iterator[WorkUnit]:
        """Yield this trial's unfinished units, for all points of the group."""
        model, is_tied = (self._key, trial if self._retrains else 0), False
        for point, parts in self._injected.items() if trial == 0 else ():
            for part, is_logic, cost_s in parts:
                yield WorkUnit(point, 0, part, model, cost_s + self._share_s, is_logic=is_logic)
        for point, plan in self._plans.items():
            for part in range(plan.parts if trial < plan.trials else 0):
                if (trial, part) not in self._finished[point]:
                    yield WorkUnit(point, trial, part, model, self._costs_s[point] + self._share_s, is_tied)
                    is_tied = self._ties


class Backlog:
    """The queue of units that the plans ask for and the store lacks.

    Units come in order of trial, so that a stopped run has the first trials of every point.
    """

    def __init__(
        self, scenarios: Sequence[Scenario], plans: Sequence[PointPlan], models: Sequence[str], store: Store
    ) -> None:
        sharing: dict[str, dict[int, Scenario]] = defaultdict(dict)
        for point, model in enumerate(models):
            sharing[model][point] = scenarios[point]
        self.injections = Injections(scenarios, plans, store)
        groups = [_ModelGroup(model, points, plans, store, self.injections) for model, points in sharing.items()]
        self.units = sum(group.units for group in groups)  # the number of unfinished units
        self.cost_s = sum(group.cost_s for group in groups)  # the estimate for all that was left at the start
        self.finished_s = 0.0
        self._is_measured = any(plan.exposure for plan in plans)
        self._trainings = sum(group.trials for group in groups if group.units)
        self._coming = _in_order([group for group in groups if group.units])
        self._next = next(self._coming, None)
        self._returned: deque[WorkBatch] = deque()
        self._timed_s, self._took_s = 0.0, 0.0

    def take(self, workers: int) -> WorkBatch:
        """Return the next batch, which is empty if none is left. Batches are short until one has been timed."""
        if self._returned:
            return self._returned.popleft()
        by_the_clock_s = _BATCH_S * self._timed_s / self._took_s if self._took_s else 0
        enough_s = min(by_the_clock_s, self.cost_s / workers / _BATCHES_PER_WORKER)
        if self._is_measured:
            enough_s = 0  # a board's trial is stored as soon as it ends
        keeps_ties = 1 < workers <= self._trainings  # a lone worker keeps its model anyway, and none should idle
        batch: WorkBatch = []
        batch_s = 0.0
        while (unit := self._next) and (not batch or batch_s < enough_s or (keeps_ties and unit.is_tied)):
            batch.append(unit)
            batch_s, self._next = batch_s + unit.cost_s, next(self._coming, None)
        return batch

    def put_back(self, batch: WorkBatch) -> None:
        """Queue a batch again that was taken but not finished."""
        self._returned.append(batch)

    def finish(self, batch: WorkBatch, took_s: float) -> None:
        """Record a finished batch and its duration. Recent batches count most towards the size of the next."""
        self.units -= len(batch)
        self.finished_s += cost_s(batch)
        self._timed_s, self._took_s = self._timed_s / 2 + cost_s(batch), self._took_s / 2 + took_s


def _in_order(groups: list[_ModelGroup]) -> Iterator[WorkUnit]:
    """Yield trial 0 of every group, then trial 1, and so on."""
    trial = 0
    while groups := [group for group in groups if trial < group.trials]:
        for group in groups:
            yield from group.of_trial(trial)
        trial += 1
