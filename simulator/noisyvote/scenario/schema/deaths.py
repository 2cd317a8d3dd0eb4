"""The sets of nodes that `crash: {worst: K}` can take. A verdict must hold for each of them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product

from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.faults.crash import Crash

DeathSet = dict[str, list[int]]  # the nodes that each worst crash takes, by its path, such as "faults.crash"

LEADING_SETS = 8  # how many are run for each requirement, where a closed form ranks them


def is_worst_crash(fault: Fault) -> bool:
    return isinstance(fault, Crash) and bool(fault.worst)


def death_sets(scenario: Scenario, live: Iterable[int] | None = None) -> Iterator[DeathSet]:
    """Every way in which the worst crashes can take their nodes, among those that are switched on (by default all).

    Without such a crash there is one way, which is empty. Count them first, as they can be very many.
    """
    choices = _choices(scenario, live)
    for taken in product(*(combinations(nodes, count) for nodes, count in choices.values())):
        yield dict(zip(choices, map(list, taken), strict=True))


def count_death_sets(scenario: Scenario, live: Iterable[int] | None = None) -> int:
    """The number of `death_sets`."""
    return math.prod(math.comb(len(nodes), count) for nodes, count in _choices(scenario, live).values())


def _choices(scenario: Scenario, live: Iterable[int] | None) -> dict[str, tuple[list[int], int]]:
    """For each worst crash, the nodes from which it chooses and how many it takes."""
    switched_on = set(range(scenario.size) if live is None else live)
    choices = {}
    for fault in scenario.faults:
        if isinstance(fault, Crash) and fault.worst:
            nodes = sorted(node for node in fault.placed(scenario.size) if node in switched_on)
            choices[fault.path] = nodes, min(fault.worst, len(nodes))
    return choices


def faults_with(scenario: Scenario, deaths: Mapping[str, Sequence[int]]) -> list[Fault]:
    """The scenario's faults, with each worst crash put on the nodes that `deaths` gives it."""
    return [
        crash_on(fault, deaths[fault.path], scenario.size) if is_worst_crash(fault) else fault
        for fault in scenario.faults
    ]


def crash_on(crash: Fault, nodes: Sequence[int], size: int) -> Fault:
    """A worst crash as a plain one on these of its nodes, which keep their own rates."""
    listed = crash.placed(size)
    own = crash.at_places([listed.index(node) for node in nodes])
    return own.model_copy(update={"nodes": tuple(nodes), "worst": None if nodes else 0})


def depends_on_deaths(requirement: Requirement) -> bool:
    """Whether the trials measure this requirement's metric, and deaths can change it."""
    return METRICS[requirement.metric].needs != "upsets" and requirement.metric != "mse_generalisation"


def compares_deaths(scenario: Scenario) -> bool:
    """Whether a verdict needs each trial to be run with several sets of deaths."""
    return any(map(depends_on_deaths, scenario.requirements)) and count_death_sets(scenario) > 1


def judged_figures(scenario: Scenario) -> list[tuple[int, str, bool]]:
    """What the worst sets are sought for: a combiner's index, a metric, and whether its limit is an upper one."""
    figures = {
        (k, requirement.metric, requirement.at_most is not None)
        for requirement in filter(depends_on_deaths, scenario.requirements)
        for k, combiner in enumerate(scenario.combiners)
        if requirement.combiner in (None, combiner.name)
    }
    return sorted(figures)


def comparison_settings(scenario: Scenario) -> list[object]:
    """All of `run` and the requirements that decides with which sets the trials are run."""
    if not compares_deaths(scenario):
        return []
    if count_death_sets(scenario) <= scenario.run.max_death_sets:
        return ["every set"]
    return [scenario.run.max_death_sets, judged_figures(scenario)]


def expected_runs(scenario: Scenario) -> int:
    """About how many times each trial is run."""
    if not compares_deaths(scenario):
        return 1
    sets = count_death_sets(scenario)
    return sets if sets <= scenario.run.max_death_sets else LEADING_SETS


def check(scenario: Scenario) -> None:
    """Refuse a verdict on the worst deaths if a trial cannot be repeated."""
    if scenario.recorded_devices and compares_deaths(scenario):
        crash = next(filter(is_worst_crash, scenario.faults))
        device = next(iter(scenario.recorded_devices))
        cause = f"a verdict repeats each trial with every set of nodes, and what befalls '{device}' cannot be repeated"
        raise InputError(f"{cause}; name the crash's `nodes` in place of `worst`", "faults", crash.name, "worst")
