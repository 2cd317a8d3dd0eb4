"""The last step of a campaign: the cheapest mix of protections, at each point that has an upper limit on FIT."""

from collections.abc import Sequence
from functools import lru_cache

from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.analysis.failure_rates.protection import fit_budgets
from noisyvote.campaign.storage.keys import CacheKeys
from noisyvote.campaign.storage.store import Store
from noisyvote.design.specification import specification_of
from noisyvote.injection.memory.tallies import InjectionPart
from noisyvote.injection.rates.mixes import cheapest_mix
from noisyvote.injection.rates.timing import Service
from noisyvote.results.plan import PointPlan
from noisyvote.results.protection import ProtectionMix
from noisyvote.scenario.schema.injected import upsets_of
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw import progress


def store_mixes(scenarios: Sequence[Scenario], plans: Sequence[PointPlan], store: Store) -> None:
    """Search where the store lacks the answer. Points that differ only in their own protection share a search."""
    keys, found = CacheKeys(), dict[tuple, ProtectionMix]()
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
