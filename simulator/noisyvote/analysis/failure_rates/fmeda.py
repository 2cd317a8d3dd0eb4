"""The failure modes, effects and diagnostic analysis (FMEDA): each fault site's failure rates, and their sum."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from noisyvote.analysis.failure_rates.logic import judged_interval, logic_advice
from noisyvote.analysis.failure_rates.memory import judged_fit
from noisyvote.analysis.intervals import Estimate
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.store.records.injection import InjectionResult
from noisyvote.store.records.logic import LogicRate, LogicResult
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message
from noisyvote_hw.faults.upset import MBIT
from noisyvote_hw.sites.base import KNOWN_SITES, MEMORY, KnownSite

_ZERO = Estimate.exact(0.0)


class SiteRates(NamedTuple):
    """One row of an FMEDA, in FIT. The intervals are for new rows.

    >>> clock = SiteRates("clock", 4, Estimate.exact(1.5), Estimate.exact(0.5))
    >>> clock.safe.value, clock.coverage.value, clock.spfm.value
    (2.0, 0.75, 0.875)
    """

    site: str  # its label; empty for the sum of all sites
    fit: float  # the rate of all its faults
    detected: Estimate
    silent: Estimate
    also_silent: float = 0  # the part of `detected` that is silent on other rows, and so counts in both

    @property
    def safe(self) -> Estimate:
        """The rate of the faults that change no result and raise no flag."""
        return Estimate.exact(self.fit).minus(added([self.detected, self.silent])).clipped(0, self.fit)

    @property
    def coverage(self) -> Estimate | None:
        """The diagnostic coverage: the share of the dangerous faults that are detected and never silent."""
        caught = self.detected.minus(Estimate.exact(self.also_silent)).clipped(0, self.fit)
        missed = self.silent
        if not caught.value + missed.value:
            return None

        def share(caught_fit: float, missed_fit: float) -> float:
            return caught_fit / (caught_fit + missed_fit) if caught_fit else 0

        return Estimate(
            share(caught.value, missed.value), share(caught.low, missed.high), share(caught.high, missed.low)
        )

    @property
    def spfm(self) -> Estimate | None:
        """The single-point fault metric, with every silent failure counted as a single-point or a residual fault."""
        if not self.fit:
            return None
        return Estimate(*(min(end / self.fit, 1) for end in self.silent)).complement()


def added(estimates: Iterable[Estimate]) -> Estimate:
    """The sum of estimates that may depend on each other in any way. Its limits are the sums of their limits."""
    return Estimate(*map(sum, zip(_ZERO, *estimates, strict=True)))


@dataclass(frozen=True, eq=False)
class Fmeda:
    """The fault sites of one point that have a failure rate: the model's memory, and the scenario's `sites`."""

    plan: PointPlan
    injection: InjectionResult | None
    logic: LogicResult | None = None

    @property
    def has_memory(self) -> bool:
        """Whether the model's memory is a site, which it is if the scenario gives it an upset rate."""
        return any(effect.is_upset for effect in self.plan.effects.values())

    @property
    def is_finished(self) -> bool:
        """Whether the point has sites, and every injection that they need has finished."""
        return bool(self.injection if self.has_memory else self.plan.sites) and not self._awaits_logic

    @property
    def _awaits_logic(self) -> bool:
        return self.logic is None and not all(site.declared for site in self.plan.sites)

    @property
    def covered(self) -> list[KnownSite]:
        """The known sites that are measured or declared."""
        named = {known for site in self.plan.sites for known in site.covers}
        return [known for known in KNOWN_SITES if known in named or (known == MEMORY and self.has_memory)]

    @property
    def left_out(self) -> list[KnownSite]:
        """The known sites that are neither measured nor declared. While there is one, no MTTF may be given."""
        return [known for known in KNOWN_SITES if known not in self.covered]

    def rows(self, combiner: str) -> list[SiteRates]:
        """The rates of each site that has them so far, the model's memory first."""
        k = self.plan.labels.index(combiner)
        return [*self._memory_row(k), *self._other_rows(k)]

    def total(self, combiner: str) -> SiteRates:
        """The sum of the `rows`."""
        _, fits, detected, silent, also_silent = zip(*self.rows(combiner), strict=True)
        return SiteRates("", sum(fits), added(detected), added(silent), sum(also_silent))

    def judged(self, requirement: Requirement, k: int) -> tuple[Estimate | None, Message | None]:
        """The interval of combiner k's total, and what would decide the requirement if that interval does not."""
        if self._awaits_logic:
            return None, Message.of("undecided.logic_unfinished")
        memory, advice = judged_fit(self.plan, self.injection, requirement, k) if self.has_memory else (_ZERO, None)
        if memory is None or not self.plan.sites:
            return memory, advice
        others = self.beside_memory(requirement, k)
        total = added([memory, others])
        if requirement.at_most is None:
            return total, Message.of("undecided.sites_lower_limit")
        return total, self._advice(requirement, k, memory, others)

    def beside_memory(self, requirement: Requirement, k: int) -> Estimate:
        """The total of all sites but the model's memory, as this requirement judges them."""
        declared = [site.declared for site in self.plan.sites if site.declared]
        is_silent = requirement.metric == "fit_silent"
        declared_fit = sum(silent if is_silent else detected for _, detected, silent in declared)
        rate = self._logic_rate(requirement, k)
        logic = judged_interval(rate, requirement.over == "rows") if rate else _ZERO
        return added([Estimate.exact(declared_fit), logic])

    def silent_share(self, k: int, over: str) -> Estimate | None:
        """The share of results that upsets of the logic spoil silently. The trials do not simulate those upsets.

        None if the injection is unfinished, or if the share grows without end because nothing repairs the logic.
        """
        if self.logic is None:
            return None if self._awaits_logic else _ZERO
        share = self.logic.silent_share[k][over]
        return Estimate(*share) if share else None

    def _advice(self, requirement: Requirement, k: int, memory: Estimate, others: Estimate) -> Message | None:
        """Advice for the site with the wider margin, on how to fit into the room that the other leaves below the limit.

        If the narrower margin takes more than half of that room, both sites get advice, and half of the room each.
        """
        room = requirement.limit - memory.value - others.value
        margins = {"memory": memory.high - memory.value, "logic": others.high - others.value}
        narrower, wider = sorted(margins, key=lambda site: margins[site])
        if 0 < room < 2 * margins[narrower]:
            allowed = dict.fromkeys(margins, room / 2)
        else:
            allowed = {wider: room - margins[narrower]}

        for_memory = for_logic = None
        if "memory" in allowed and self.has_memory:
            own_requirement = requirement.model_copy(update={"at_most": max(memory.value + allowed["memory"], 0)})
            _, for_memory = judged_fit(self.plan, self.injection, own_requirement, k)
        rate = self._logic_rate(requirement, k)
        if "logic" in allowed and self.logic and rate:
            own_limit = Estimate(*rate.sampled).value + allowed["logic"]
            for_logic = logic_advice(self.plan, self.logic, rate, own_limit, requirement.over == "rows")
        if not (for_memory or for_logic):
            return None
        return Message.of("undecided.by_site", memory=for_memory, logic=for_logic)

    def _logic_rate(self, requirement: Requirement, k: int) -> LogicRate | None:
        if self.logic is None:
            return None
        return self.logic.silent[k] if requirement.metric == "fit_silent" else self.logic.detected[k]

    def _memory_row(self, k: int) -> Iterator[SiteRates]:
        if (injection := self.injection) is None:
            return
        protected = injection.protections[injection.protection]
        if protected.rates is None:
            return
        detected = Estimate(*protected.rates.fit_detected)
        silent = Estimate(*protected.rates.fit_silent[k])
        share_also_silent = 0.0
        if protected.detected_bits and silent.value:
            share_also_silent = _flagged_and_silent(injection, k) / protected.detected_bits
        fit = protected.bits * (injection.fit_per_mbit or 0) / MBIT
        yield SiteRates(MEMORY, fit, detected, silent, min(share_also_silent * detected.value, silent.value))

    def _other_rows(self, k: int) -> Iterator[SiteRates]:
        for site in self.plan.sites:
            if site.declared:
                fit, detected, silent = site.declared
                yield SiteRates(site.label, fit, Estimate.exact(detected), Estimate.exact(silent))
            elif logic := self.logic:
                yield SiteRates(
                    site.label, logic.fit, Estimate(*logic.detected[k].in_field), Estimate(*logic.silent[k].in_field)
                )


def _flagged_and_silent(injection: InjectionResult, k: int) -> int:
    """The number of bits whose flip is flagged on one row, and silently changes combiner k's result on another."""
    return sum(
        int(np.logical_and(node.silent[k], node.detected).sum()) for node in injection.nodes if any(node.detected)
    )
