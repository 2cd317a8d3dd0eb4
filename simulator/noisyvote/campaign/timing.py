"""Estimating how long a campaign takes on one core, by timing a small piece of its real work.

Each piece is run once before it is timed, so that importing and compiling do not count. No device is started: its
nodes compute in software.
"""

from collections.abc import Callable, Sequence
from functools import partial
from time import process_time
from typing import NamedTuple, TypeVar

import numpy as np

from noisyvote.campaign.executors.worker import single_threaded
from noisyvote.design.model import TrainedModel
from noisyvote.injection.memory.injector import BitFlipInjector
from noisyvote.injection.memory.work import injection_parts
from noisyvote.injection.nodes.injector import NodeFaultInjector
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import Point, Study
from noisyvote.scenario.schema.dependence import model_varies
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.simulation.trial import run_trial
from noisyvote.store.keys import CacheKeys
from noisyvote.store.records.plan import PointPlan

_TIMED_POINTS = 3  # the first, the middle and the last of a sweep
_PIECE_S = 0.3  # for which a piece of a trial must run, for the rest to be extrapolated
_GROWTH = 4  # from one piece of a trial to the next

Result = TypeVar("Result")


class Durations(NamedTuple):
    """The estimated CPU seconds of a study, without starting up, devices, injection into logic and the report."""

    run_s: float
    inject_s: float


class _PointTimes(NamedTuple):
    """The CPU seconds of each kind of work at one point."""

    training_s: float
    trial_s: float
    injection_s: float  # into the memory, in one case
    node_faults_s: float  # the same for crashes and flips


def timed_durations(study: Study, plans: Sequence[PointPlan]) -> Durations:
    """Time a few points of the study, and take the points between them to lie on straight lines."""
    points = study.points
    chosen = np.unique(np.linspace(0, len(points) - 1, _TIMED_POINTS).round().astype(int))
    with single_threaded():
        timed = np.array([_time_point(points[number], plans[number]) for number in chosen])
    interpolated = np.array([np.interp(range(len(points)), chosen, column) for column in timed.T])

    keys = CacheKeys()
    trials_s = 0.0
    first_training_s: dict[str, float] = {}  # these are by key, as points share their models and injections
    all_trainings_s: dict[str, float] = {}
    injection_s: dict[str, float] = {}
    required_injection_s: dict[str, float] = {}
    for point, plan, times in zip(points, plans, map(_PointTimes._make, interpolated.T), strict=True):
        scenario = point.scenario
        model = keys.of_model(scenario)
        trainings = plan.trials if model_varies(scenario) else 1
        first_training_s[model] = plan.fit_cases.trainings * times.training_s
        all_trainings_s[model] = max(all_trainings_s.get(model, 0), trainings * times.training_s)
        trials_s += plan.trials * max(times.trial_s, plan.duration_s if plan.is_paced else 0)
        cases = len(plan.fit_cases.listed())
        if scenario.memory:
            injection = keys.of_injection(scenario)
            injection_s[injection] = cases * times.injection_s
            if plan.injects:
                required_injection_s[injection] = injection_s[injection]
        if plan.node_faults:
            nodes = keys.of_point(scenario)
            injection_s[nodes] = cases * times.node_faults_s
            if plan.injects_nodes:
                required_injection_s[nodes] = injection_s[nodes]
    return Durations(
        run_s=sum(all_trainings_s.values()) + trials_s + sum(required_injection_s.values()),
        inject_s=sum(first_training_s.values()) + sum(injection_s.values()),
    )


def _time_point(point: Point, plan: PointPlan) -> _PointTimes:
    unpaced = point.scenario.timing.model_copy(update={"pacing": "lockstep"})
    scenario = point.scenario.model_copy(update={"devices": (), "timing": unpaced})
    with point.source.locating():
        model, training_s = _timed(partial(train, scenario, 0))
        injection_s = _injection_s(scenario, model) if scenario.memory else 0
        node_faults_s = 0.0
        if plan.injects_nodes or (scenario.memory and plan.node_faults):
            _, node_faults_s = _timed(lambda: NodeFaultInjector(prepare(scenario, model, 0)).inject())
        return _PointTimes(training_s, _trial_s(scenario, model), injection_s, node_faults_s)


def _trial_s(scenario: Scenario, model: TrainedModel) -> float:
    """Run ever longer beginnings of a trial, and extend the slope between the last two to its end."""
    design, planning_s = _timed(partial(prepare, scenario, model, 0))
    inferences = scenario.inferences()
    length = min(scenario.data.evaluation_rows, inferences)
    _, piece_s = _timed(partial(run_trial, design, False, 0, length))
    while length < inferences:
        shorter, shorter_s = length, piece_s
        length = min(_GROWTH * length, inferences)
        _, piece_s = _timed(partial(run_trial, design, False, 0, length))
        if piece_s - shorter_s > _PIECE_S:
            return planning_s + piece_s + (inferences - length) * (piece_s - shorter_s) / (length - shorter)
    return planning_s + piece_s


def _injection_s(scenario: Scenario, model: TrainedModel) -> float:
    injector, setting_up_s = _timed(lambda: BitFlipInjector(prepare(scenario, model, 0)))
    parts = injection_parts(scenario)
    _, part_s = _timed(partial(injector.part, parts // 2, parts, None))
    return setting_up_s + parts * part_s


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result of some work, and the CPU seconds that it takes the second time."""
    work()
    began_s = process_time()
    result = work()
    return result, process_time() - began_s
