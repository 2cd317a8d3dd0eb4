"""The injections of a campaign, into memory, nodes and logic, and the cheapest mix of protections that follows.

Points at which the same faults have the same outcomes share one injection.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.analysis.verdicts.failure_rates import left_to_memory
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
from noisyvote.store.records.cases import Case
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.protection import ProtectionMix
from noisyvote.store.records.trial import Record
from noisyvote_hw import progress


class Job(NamedTuple):
    """One injection in one case, known by the first of the points that share it."""

    point: int
    target: Literal["memory", "nodes", "logic"]
    case: Case


class MissingPart(NamedTuple):
    """A part of one of a point's injections that is still to be done."""

    part: int  # counted down from INJECTION
    job: Job


class Injections:
    """The injections that some point still lacks. Once one is complete, each of its points gets rates of its own."""

    def __init__(self, scenarios: Sequence[Scenario], plans: Sequence[PointPlan], store: Store) -> None:
        self._scenarios = scenarios
        self._plans = plans
        self._store = store
        keys = CacheKeys()
        sharing = defaultdict(list)  # the jobs, by the key of their parts
        for point, plan in enumerate(plans):
            for job in _jobs(point, plan):
                if (0, INJECTION) not in store.finished(self._result_key(job)):
                    sharing[self._parts_key(job, keys)].append(job)
        self.keys = {jobs[0]: key for key, jobs in sharing.items()}  # under which the parts are stored
        self._sharing = {jobs[0]: jobs for jobs in sharing.values()}

    def missing_parts(self, point: int) -> list[MissingPart]:
        """Return the parts that are still to be done at this point."""
        jobs = _jobs(point, self._plans[point])
        return [part for job in jobs if job in self._sharing for part in self._missing(job)]

    def conclude(self, jobs: Iterable[Job] | None = None) -> None:
        """Store the results of all points that share one of these injections, if its parts are complete."""
        for job in list(self._sharing) if jobs is None else jobs:
            if job in self._sharing and job.target != "nodes" and not self._missing(job):
                with progress.phase("Working out failure rates"):
                    for own, result in self._results(job, self._sharing.pop(job)):
                        self._store.put([(self._result_key(own), 0, INJECTION, packed(result))])

    def _result_key(self, job: Job) -> str:
        plan = self._plans[job.point]
        keys = {"memory": plan.key, "nodes": plan.nodes_key, "logic": plan.logic_key}
        return plan.fit_cases.key(keys[job.target], job.case)

    def _parts_key(self, job: Job, keys: CacheKeys) -> str:
        """Crashes and flips are injected in one part, which is their result."""
        if job.target == "nodes":
            return self._result_key(job)
        scenario = self._scenarios[job.point]
        return job.case.key(keys.of_logic_parts(scenario) if job.target == "logic" else keys.of_injection(scenario))

    def _missing(self, job: Job) -> list[MissingPart]:
        finished = self._store.finished(self.keys[job])
        if job.target == "logic":
            sites = filter(None, (self._scenarios[each.point].logic for each in self._sharing[job]))
            largest = max(sites, key=lambda site: site.injections)
            numbers = logic_work.parts_of(largest)
        elif job.target == "nodes":
            numbers = [0]
        else:
            numbers = list(range(injection_parts(self._scenarios[job.point])))
        parts = (INJECTION - number for number in numbers)
        return [MissingPart(part, job) for part in parts if (0, part) not in finished]

    def _results(self, job: Job, sharing: list[Job]) -> Iterator[tuple[Job, Record]]:
        """The result of each job that shares this one's parts."""
        stored = self._store.injection_parts(self.keys[job])
        if job.target == "logic":
            parts = list(map(LogicPart.model_validate_json, stored))
            yield from ((own, logic_result(self._scenarios[own.point], parts)) for own in progress.steps(sharing))
            return
        flips = InjectionPart.joined(map(InjectionPart.unpacked, stored))
        for own in progress.steps(sharing):
            is_first = own.case == self._plans[own.point].fit_cases.first
            yield own, injection_result(self._scenarios[own.point], flips, lists_bits=is_first)


def _jobs(point: int, plan: PointPlan) -> Iterator[Job]:
    if plan.injects:
        yield from (Job(point, "memory", case) for case in plan.fit_cases.listed())
    if plan.injects_nodes:
        yield from (Job(point, "nodes", case) for case in plan.fit_cases.listed())
    if plan.logic_key:
        yield from (Job(point, "logic", case) for case in plan.fit_cases.listed(is_logic=True))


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
    def flips(key: str, cases: tuple[Case, ...]) -> dict[Case, InjectionPart]:
        found = {}
        for case in cases:
            found[case] = InjectionPart.joined(map(InjectionPart.unpacked, store.injection_parts(case.key(key))))
            if case != cases[0]:
                found[case].words = []  # they are large, and give only the first design's costs
        return found

    with progress.phase("Choosing protections"):
        for key, scenario, plan in progress.steps(sorted(wanted, key=lambda each: each[0])):
            budgets = left_to_memory(Fmeda(plan, store.injections(plan)))
            if budgets and store.mix(plan, budgets) is None:
                service = Service.of(specification_of(scenario), scenario.run.mission_s)
                cases = tuple(plan.fit_cases.listed())
                search = key, cases, service, *upsets_of(scenario), scenario.prices, *budgets
                if search not in found:
                    found[search] = cheapest_mix(scenario, plan, flips(key, cases), budgets)
                store.put_mix(plan, budgets, found[search])
