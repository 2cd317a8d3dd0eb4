"""A crash, or a fault that flips sent bits, as a fault site."""

import math
from collections.abc import Iterator

from noisyvote.analysis.failure_rates.sites import FaultSite, Forecast, Question, Rate
from noisyvote.analysis.intervals import Estimate
from noisyvote.store.records.cases import CaseResults
from noisyvote.store.records.injection import FaultRates, Triple
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message

_COVERAGES = (0.6, 0.9, 0.99, 0.999, 0.9999, 1)


class NodeFaultSite(FaultSite):
    origin = "injected"

    def __init__(self, plan: PointPlan, path: str, stay_s: float) -> None:
        super().__init__(plan, path.removeprefix("faults."), [path], stay_s)
        self.nature = "permanent" if math.isinf(stay_s) else "transient"

    def rate(self, results: CaseResults, question: Question) -> Rate:
        rates = self._rates(results)
        if not question.is_silent:
            return Rate.on_any_rows(rates.fit, rates.detected)
        return Rate(rates.fit, rates.silent[question.k], rates.limits[question.k])

    def latent(self, results: CaseResults, k: int) -> Triple:
        """A crash that nothing notices or repairs, and that the other nodes make up for, uses up their redundancy."""
        if self.nature == "transient":
            return 0, 0, 0
        rates = self._rates(results)
        unnoticed = rates.fit * (1 - rates.diagnostic_coverage)
        return Estimate.exact(unnoticed).minus(Estimate(*rates.silent[k])).clipped(0, unnoticed)

    def basis(self, results: CaseResults, question: Question) -> Message:
        assert results.nodes is not None
        rates = self._rates(results)
        if not question.is_silent:
            return Message.of("basis.fit.noticed") if rates.is_crash else Message.of("basis.cannot_move")
        return Message.of(
            "basis.fit.node_fault",
            is_crash=rates.is_crash,
            rows=results.nodes.rows,
            for_new_rows=question.rows != "rows",
            is_noisy=results.nodes.is_noisy,
            is_set_by_overlaps=self.rate(results, question).is_set_by_overlaps(question.rows),
        )

    def forecasts(self, results: CaseResults, question: Question) -> Iterator[list[Forecast]]:
        yield from super().forecasts(results, question)
        rates, rate = self._rates(results), self.rate(results, question)
        if rates.is_crash and question.is_silent:
            forecasts = []
            for coverage in (each for each in _COVERAGES if each > rates.diagnostic_coverage):
                left = (1 - coverage) / (1 - rates.diagnostic_coverage)
                change = Message.of("remedy.coverage", coverage=coverage)
                forecasts.append(Forecast(change, left * rate.in_field[2], left * rate.limits.on_rows[2]))
            yield forecasts

    def _rates(self, results: CaseResults) -> FaultRates:
        assert results.nodes is not None
        return results.nodes.faults[self.sources[0]]
