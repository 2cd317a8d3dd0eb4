"""The injections of a campaign, into memory and into logic, and the cheapest mix of protections that follows.

Points at which the same faults have the same outcomes share one injection.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.analysis.failure_rates.protection import fit_budgets
from noisyvote.design.specification import specification_of
from noisyvote.injection.logic import work as logic_work
from noisyvote.injection.logic.injector import LogicPart
from noisyvote.injection.memory.tallies import InjectionPart
from noisyvote.injection.memory.work import injection_parts
from noisyvote.injection.rates.logic import logic_result
from noisyvote.injection.rates.mixes import cheapest_mix
from noisyvote.injection.rates.protections import injection_result
from noisyvote.injection.rates.timing import Service
from noisyvote.scenario.schema.injected import upsets_of
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.database import INJECTION, Store, packed
from noisyvote.store.keys import CacheKeys
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.protection import ProtectionMix
from noisyvote.store.records.trial import Record
from noisyvote_hw import progress


class Job(NamedTuple):
    """One injection, identified by the first of the points that share it."""

    point: int
    is_logic: bool


class MissingPart(NamedTuple):
    """A part of one of a point's injections that is still to be done."""

    part: int  # counted down from INJECTION
    is_logic: bool


class Injections:
    """The injections that some point still lacks. Once one is complete, each of its points gets rates of its own."""

    def __init__(self, scenarios: Sequence[Scenario], plans: Sequence[PointPlan], store: Store) -> None:
        self._scenarios = scenarios
        self._plans = plans
        self._store = store
        keys = CacheKeys()
        sharing = defaultdict(list)  # the points, by the injection's key and whether it is into the logic
        for point, plan in enumerate(plans):
            if plan.injects and (0, INJECTION) not in store.finished(plan.key):
                sharing[keys.of_injection(scenarios[point]), False].append(point)
            if plan.logic_key and (0, INJECTION) not in store.finished(plan.logic_key):
                sharing[keys.of_logic_parts(scenarios[point]), True].append(point)
        jobs = {Job(points[0], is_logic): (key, points) for (key, is_logic), points in sharing.items()}
        self.keys = {job: key for job, (key, _) in jobs.items()}  # under which the parts are stored
        self._sharing = {job: points for job, (_, points) in jobs.items()}

    def missing_parts(self, point: int) -> list[MissingPart]:
        """Return the parts that are still to be done at this point."""
        jobs = (Job(point, is_logic) for is_logic in (False, True))
        return [part for job in jobs if job in self._sharing for part in self._missing(job)]

    def conclude(self, jobs: Iterable[Job] | None = None) -> None:
        """Store the results of all points that share one of these injections, if its parts are complete."""
        for job in list(self._sharing) if jobs is None else jobs:
            if job in self._sharing and not self._missing(job):
                with progress.phase("Working out failure rates"):
                    for key, result in self._results(job, self._sharing.pop(job)):
                        self._store.put([(key, 0, INJECTION, packed(result))])

    def _missing(self, job: Job) -> list[MissingPart]:
        finished = self._store.finished(self.keys[job])
        if job.is_logic:
            sites = filter(None, (self._scenarios[point].logic for point in self._sharing[job]))
            largest = max(sites, key=lambda site: site.injections)
            numbers = logic_work.parts_of(largest)
        else:
            numbers = list(range(injection_parts(self._scenarios[job.point])))
        parts = (INJECTION - number for number in numbers)
        return [MissingPart(part, job.is_logic) for part in parts if (0, part) not in finished]

    def _results(self, job: Job, points: list[int]) -> Iterator[tuple[str, Record]]:
        """Each point's result, with the key under which it is stored."""
        stored = self._store.injection_parts(self.keys[job])
        scenarios, plans = self._scenarios, self._plans
        if job.is_logic:
            parts = list(map(LogicPart.model_validate_json, stored))
            return ((plans[at].logic_key, logic_result(scenarios[at], parts)) for at in progress.steps(points))
        flips = InjectionPart.joined(map(InjectionPart.unpacked, stored))
        return ((plans[at].key, injection_result(scenarios[at], flips)) for at in progress.steps(points))


def store_mixes(scenarios: Sequence[Scenario], plans: Sequence[PointPlan], store: Store) -> None:
    """Store the cheapest mix of protections for each point that has an upper limit on FIT, unless it is stored.

    Points that differ only in their own protection share a search.
    """
    keys = CacheKeys()
    found: dict[tuple, ProtectionMix] = {}
    wanted = [
        (keys.of_injection(scenario), scenario, plan)
        for scenario, plan in zip(scenarios, plans, strict=True)
        if plan.injects and plan.requirements
    ]

    @lru_cache(maxsize=1)
    def flips(key: str) -> InjectionPart:
        return InjectionPart.joined(map(InjectionPart.unpacked, store.injection_parts(key)))

    with progress.phase("Choosing protections"):
        for key, scenario, plan in progress.steps(sorted(wanted, key=lambda each: each[0])):
            budgets = fit_budgets(Fmeda(plan, store.injection(plan), store.logic(plan)))
            if budgets and store.mix(plan, budgets) is None:
                service = Service.of(specification_of(scenario), scenario.run.mission_s)
                search = key, service, *upsets_of(scenario), scenario.prices, *budgets
                if search not in found:
                    found[search] = cheapest_mix(scenario, flips(key), budgets)
                store.put_mix(plan, budgets, found[search])
