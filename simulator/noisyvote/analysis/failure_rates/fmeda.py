"""The failure modes, effects and diagnostic analysis (FMEDA): each fault site's failure rates, and their sum.

All `upset` faults share the row `memory`. Each other fault with a rate, and each site, has a row under its label.
`fit_silent` and `fit_detected` in the results and verdicts are the sums over the rows, and their limits the sums of the
limits.

| Column | Definition | For a declared site |
|---|---|---|
| `fit` | All faults in 10⁹ hours | `fit` |
| `fit_silent` | Those that change a result unflagged | `fit` × `dangerous` × (1 - `diagnostic_coverage`) |
| `fit_detected` | Those that are flagged, or hang the node | `fit` × `dangerous` × `diagnostic_coverage` |
| `fit_corrected` | Those that a code corrects or triplication outvotes, and that would otherwise do harm | 0 |
| `fit_safe` | The rest, which are harmless without a mechanism | `fit` × (1 - `dangerous`) |
| `fit_latent` | Those that do no harm alone and stay unnoticed. They count in another column too | `fit` × `latent` |
| `diagnostic_coverage` | (corrected + detected) / (corrected + detected + silent) | `diagnostic_coverage` |

| Row | `nature` | Its latent faults |
|---|---|---|
| `memory` | transient | The corrected upsets that no scrub finds before the mission ends |
| `rtl` | transient | The upsets in a copy or a checker that no reconfiguration finds |
| A `bit_flip`, or a `crash` that is repaired | transient | None |
| A `crash` that is never repaired | permanent | Those that are neither noticed nor silent |

A bit that is flagged on some rows and silent on others counts in both columns, and earns no coverage. A mean time to
failure, 1e9 / `fit_silent` hours, is given only when all six known sites are covered. For a part that the device lacks,
declare `fit: 0`. Nodes on microcontrollers take `covers: [logic, configuration, processor]`. Leave the LUTs' tables out
of a declared `configuration` if `rtl` counts them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from noisyvote.analysis.failure_rates.cases import Spread
from noisyvote.analysis.failure_rates.logic import LogicSite
from noisyvote.analysis.failure_rates.memory import MemorySite
from noisyvote.analysis.failure_rates.nodes import NodeFaultSite
from noisyvote.analysis.failure_rates.site_rates import SiteRates
from noisyvote.analysis.failure_rates.sites import DeclaredSite, FaultSite, Question
from noisyvote.analysis.intervals import Estimate
from noisyvote.store.records.cases import Case, CaseResults
from noisyvote.store.records.injection import InjectionResult, Triple
from noisyvote.store.records.logic import LogicResult
from noisyvote.store.records.plan import PointPlan
from noisyvote_hw.base import Ints
from noisyvote_hw.sites.base import KNOWN_SITES, MEMORY, KnownSite, Nature


@dataclass(frozen=True, eq=False)
class Fmeda:
    """The fault sites of one point that have a failure rate: the memory, crashes, flips, and the scenario's `sites`."""

    plan: PointPlan
    results: Mapping[Case, CaseResults]

    @property
    def injection(self) -> InjectionResult | None:
        """The injection into the memory of the first trial's design."""
        return self._first.memory

    @property
    def logic(self) -> LogicResult | None:
        """The injection into the logic of the first trial's design."""
        return self._first.logic

    @property
    def _first(self) -> CaseResults:
        return self.results.get(self.plan.fit_cases.first, CaseResults())

    @property
    def has_memory(self) -> bool:
        """Whether the model's memory is a site, which it is if the scenario gives it an upset rate."""
        return any(effect.is_upset for effect in self.plan.effects.values())

    @property
    def is_memory_only(self) -> bool:
        return not (self.plan.sites or self.plan.node_faults)

    @cached_property
    def is_finished(self) -> bool:
        """Whether the point has sites, and every injection that they need has finished."""
        plan = self.plan
        each = [self.results.get(case, CaseResults()) for case in plan.fit_cases.listed()]
        if self.has_memory and not all(results.memory for results in each):
            return False
        if plan.node_faults and not all(results.nodes for results in each):
            return False
        return (self.has_memory or not self.is_memory_only) and not self._awaits_logic

    @property
    def _awaits_logic(self) -> bool:
        each = (self.results.get(case, CaseResults()) for case in self.plan.fit_cases.listed(is_logic=True))
        return not (all(site.declared for site in self.plan.sites) or all(results.logic for results in each))

    @cached_property
    def sites(self) -> list[FaultSite]:
        """The rows of a finished FMEDA, the model's memory first."""
        plan = self.plan
        sites: list[FaultSite] = [MemorySite(plan)] if self.has_memory else []
        for path in plan.node_faults:
            down_s = max(each.nodes.faults[path].down_s for each in self.results.values() if each.nodes)
            sites.append(NodeFaultSite(plan, path, down_s))
        for record in plan.sites:
            if record.declared:
                sites.append(DeclaredSite(plan, record))
            elif self.logic:
                sites.append(LogicSite(plan, record.label, self.logic))
        return sites

    @property
    def covered(self) -> list[KnownSite]:
        """The known sites that are measured or declared."""
        named = {known for site in self.plan.sites for known in site.covers}
        return [known for known in KNOWN_SITES if known in named or (known == MEMORY and self.has_memory)]

    @property
    def left_out(self) -> list[KnownSite]:
        """The known sites that are neither measured nor declared. While there is one, no MTTF may be given."""
        return [known for known in KNOWN_SITES if known not in self.covered]

    def spreads(self, question: Question) -> dict[FaultSite, Spread]:
        """Each site's rate over all the cases. In each training, the dead nodes are the worst for the sum."""
        worst = self._worst_deaths(question)
        spreads = {}
        for site in self.sites:
            grid = site.grid(question.rows)
            rates = [site.rate(self.results[case], question) for case in grid.cases]
            judged = [rate.judged(question.rows) for rate in rates]
            spreads[site] = grid.spread(judged, [rate.in_field[2] for rate in rates], worst)
        return spreads

    def _worst_deaths(self, question: Question) -> Ints:
        """For each training, the set of dead nodes under which the sum of the sites' rates is highest."""
        totals = np.zeros((self.plan.fit_cases.trainings, len(self.plan.fit_cases.deaths)))
        for site in self.sites:
            grid = site.grid(question.rows)
            totals += grid.over_mission([site.rate(self.results[case], question).in_field[0] for case in grid.cases])
        return np.asarray(totals.argmax(axis=1))

    def rows(self, combiner: str) -> list[SiteRates]:
        """The rates of each of the `sites`."""
        k = self.plan.labels.index(combiner)
        question = Question(k, is_silent=True)
        silent, detected = self.spreads(question), self.spreads(question._replace(is_silent=False))
        worst = self._worst_deaths(question)

        def over_cases(site: FaultSite, in_case: Callable[[CaseResults, int], Triple]) -> Estimate:
            grid = site.grid("field")
            estimates = [Estimate(*in_case(self.results[case], k)) for case in grid.cases]
            return grid.spread(estimates, [estimate.high for estimate in estimates], worst).interval

        rows = []
        for site in self.sites:
            fit = float(np.mean([site.rate(self.results[case], question).fit for case in site.grid("field").cases]))
            row = SiteRates(
                site.label,
                fit,
                detected[site].interval,
                silent[site].interval,
                corrected=over_cases(site, site.corrected).clipped(0, fit),
                latent=over_cases(site, site.latent).clipped(0, fit),
                origin=site.origin,
                nature=site.nature,
            )
            if isinstance(site, MemorySite) and self.injection:
                also_silent = self._shares_also_silent[k] * row.detected.value
                row = row._replace(also_silent=min(also_silent, row.silent.value))
            rows.append(row)
        return rows

    @cached_property
    def _shares_also_silent(self) -> list[float]:
        assert self.injection is not None
        return [_share_also_silent(self.injection, k) for k in range(len(self.plan.labels))]

    def total(self, combiner: str) -> SiteRates:
        """The sum of the `rows`."""
        return SiteRates.sum_of(self.rows(combiner))

    def by_nature(self, combiner: str) -> list[SiteRates]:
        """The sum of the `rows` of each nature that has faults. Many corrected upsets would dilute a pooled metric."""
        rows = self.rows(combiner)
        sums = (SiteRates.sum_of([row for row in rows if row.nature == nature]) for nature in get_args(Nature))
        return [total for total in sums if total.fit]

    def silent_share(self, k: int, over: str) -> Estimate | None:
        """The share of results that upsets of the logic spoil silently. The trials do not simulate those upsets.

        None if the injection is unfinished, or if the share grows without end because nothing repairs the logic.
        """
        if self._awaits_logic:
            return None
        if self.logic is None:
            return Estimate.exact(0.0)
        cases = self.plan.fit_cases
        on_all_rows = over == "rows" and cases.tries_all_rows
        logics = (self.results[case].logic for case in cases.grid(on_all_rows, trainings=1))
        shares = [logic.silent_share[k][over] for logic in logics if logic]
        if None in shares:
            return None
        values, lows, highs = zip(*filter(None, shares), strict=True)
        return Estimate(max(values), min(lows), max(highs))  # whichever nodes are dead, and in any stretch


def _share_also_silent(injection: InjectionResult, k: int) -> float:
    """Of the bits whose flip is flagged on some row, the share that silently change combiner k's result on another."""
    flagged = injection.protections[injection.protection].detected_bits
    both = sum(int(np.logical_and(node.silent[k], node.detected).sum()) for node in injection.nodes)
    return both / flagged if flagged else 0
