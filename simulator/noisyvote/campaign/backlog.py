"""The units of work that a campaign has yet to do, and how they are grouped into batches for the workers."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from noisyvote.campaign.injections import Injections, Job
from noisyvote.scenario.schema.dependence import model_varies
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.database import Store
from noisyvote.store.records.plan import PointPlan

BATCH_S = 0.3  # long enough to pay for a message and a commit, yet little work is lost if the run is killed
_BATCHES_PER_WORKER = 4  # at least, so that no worker idles long at the end
_MOST_UNITS_IN_A_BATCH = 4096


class WorkUnit(NamedTuple):
    """The smallest piece of work that is stored: one part of one trial at one point, or one part of an injection."""

    point: int
    trial: int
    part: int  # the index of a stretch of the trial, or from INJECTION down for a part of an injection
    model: tuple[str, int]  # (model key, trial); units that agree in it share a trained ensemble
    is_tied: bool = False  # whether it joins the batch of the unit before it, so that their model is trained once
    job: Job | None = None  # the injection that it is a part of

    @property
    def training(self) -> int:
        """The trial whose model and design it takes. An injection's parts are all stored as of trial 0."""
        return self.job.case.trial if self.job else self.trial


WorkBatch = list[WorkUnit]


class _ModelGroup:
    """The points that share each trial's trained ensemble, and their unfinished units."""

    def __init__(
        self, key: str, scenarios: dict[int, Scenario], plans: Sequence[PointPlan], store: Store, injections: Injections
    ) -> None:
        first = next(iter(scenarios.values()))
        self._key = key
        self._retrains = model_varies(first)
        self._plans = {point: plans[point] for point in scenarios}
        self._finished = {point: store.finished_trials(plan) for point, plan in self._plans.items()}
        self._injected = {point: injections.missing_parts(point) for point in scenarios}

        self.trials = max(max(plan.trials, plan.injected_trainings) for plan in self._plans.values())
        self.units = sum(map(len, self._injected.values()))
        for point, plan in self._plans.items():
            self.units += plan.trials * plan.parts - sum(trial < plan.trials for trial, _ in self._finished[point])

    @property
    def trainings(self) -> int:
        """At most how many models its unfinished units need."""
        return min(self.trials if self._retrains else 1, self.units)

    def of_trial(self, trial: int) -> Iterator[WorkUnit]:
        """Yield this trial's unfinished units, for all points of the group."""
        model = self._key, trial if self._retrains else 0
        for point, parts in self._injected.items():
            for part, job in parts if trial < self._plans[point].injected_trainings else ():
                if job.case.trial == trial:
                    yield WorkUnit(point, 0, part, model, job=job)
        is_tied = False
        for point, plan in self._plans.items():
            for part in range(plan.parts if trial < plan.trials else 0):
                if (trial, part) not in self._finished[point]:
                    yield WorkUnit(point, trial, part, model, is_tied)
                    is_tied = self._retrains


class Backlog:
    """The queue of units that the plans ask for and the store lacks.

    Units come in order of trial, so that a stopped run has the first trials of every point. The size of a batch
    follows from how long the recent units took. A worker hands back the rest of a batch that proves too long.
    """

    def __init__(
        self, scenarios: Sequence[Scenario], plans: Sequence[PointPlan], models: Sequence[str], store: Store
    ) -> None:
        sharing: dict[str, dict[int, Scenario]] = defaultdict(dict)
        for point, model in enumerate(models):
            sharing[model][point] = scenarios[point]
        self.injections = Injections(scenarios, plans, store)
        groups = [_ModelGroup(model, points, plans, store, self.injections) for model, points in sharing.items()]

        self.total = sum(group.units for group in groups)  # the units that were unfinished at the start
        self.trainings = sum(group.trainings for group in groups)  # at most how many models those need
        self.finished = 0
        self._coming = _in_order([group for group in groups if group.units])
        self._queue: deque[WorkUnit] = deque()  # the next units: those handed back, or one drawn from `_coming`
        self._has_board = any(plan.exposure for plan in plans)
        self._recent_units = 0.0
        self._recent_s = 0.0

    @property
    def units(self) -> int:
        """The number of unfinished units, including those under way."""
        return self.total - self.finished

    def share_done(self, under_way: float = 0) -> float:
        """The share of the units that is done, counting this many of those that are under way."""
        return (self.finished + under_way) / self.total

    def take(self, workers: int) -> WorkBatch:
        """Return the next batch, which is empty if none is left."""
        size = self._batch_size(workers)
        keeps_ties = 1 < workers <= self.trainings  # a lone worker keeps its model anyway, and none should idle
        batch: WorkBatch = []
        while len(batch) < _MOST_UNITS_IN_A_BATCH and (unit := self._peek()):
            if len(batch) >= size and not (keeps_ties and unit.is_tied):
                break
            batch.append(self._queue.popleft())
        return batch

    def put_back(self, units: WorkBatch) -> None:
        """Queue units again that were taken but not finished. Any worker may now take any of them."""
        self._queue.extendleft(unit._replace(is_tied=False) for unit in reversed(units))

    def finish(self, units: int, took_s: float) -> None:
        """Record finished units and their duration. Recent batches count most towards the size of the next."""
        self.finished += units
        self._recent_units = self._recent_units / 2 + units
        self._recent_s = self._recent_s / 2 + took_s

    def _batch_size(self, workers: int) -> float:
        """Units go singly until one has been timed, and on a board, whose trial is stored as soon as it ends."""
        if self._has_board or not self._recent_s:
            return 1
        by_the_clock = BATCH_S * self._recent_units / self._recent_s
        return max(min(by_the_clock, self.total / workers / _BATCHES_PER_WORKER), 1)

    def _peek(self) -> WorkUnit | None:
        if not self._queue and (unit := next(self._coming, None)):
            self._queue.append(unit)
        return self._queue[0] if self._queue else None


def _in_order(groups: list[_ModelGroup]) -> Iterator[WorkUnit]:
    """Yield trial 0 of every group, then trial 1, and so on."""
    trial = 0
    while groups := [group for group in groups if trial < group.trials]:
        for group in groups:
            yield from group.of_trial(trial)
        trial += 1
