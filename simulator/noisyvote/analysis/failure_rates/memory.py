"""The model's memory as a fault site. All the `upset` faults share it, as their strikes meet in its words."""

import math
from collections.abc import Iterator

from noisyvote.analysis.failure_rates.sites import FaultSite, Forecast, Question, Rate
from noisyvote.store.records.cases import CaseResults
from noisyvote.store.records.injection import FailureRates, Triple
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message
from noisyvote_hw.faults.upset import MBIT
from noisyvote_hw.sites.base import MEMORY


class MemorySite(FaultSite):
    origin = "exhaustive"

    def __init__(self, plan: PointPlan) -> None:
        upsets = [path for path, effect in plan.effects.items() if effect.is_upset]
        super().__init__(plan, MEMORY, upsets, plan.scrub_every_s or math.inf)

    def rate(self, results: CaseResults, question: Question) -> Rate:
        injection = results.memory
        assert injection is not None
        rates = _own_rates(results)
        fit = injection.protections[injection.protection].bits * (injection.fit_per_mbit or 0) / MBIT
        return Rate(fit, _asked(rates, question), rates.limits[question.k if question.is_silent else -1])

    def corrected(self, results: CaseResults, k: int) -> Triple:
        return _own_rates(results).fit_corrected[k]

    def latent(self, results: CaseResults, k: int) -> Triple:
        return _own_rates(results).fit_latent[k]

    def basis(self, results: CaseResults, question: Question) -> Message:
        assert results.memory is not None
        rate = self.rate(results, question)
        if rate.limits.doubt:
            return rate.limits.doubt
        if rate.is_set_by_overlaps(question.rows):
            return Message.of("basis.fit.memory_pile_up")
        if not rate.limits.with_more_rows:
            return Message.of("basis.fit.lasting_link_state")
        if results.memory.effort:
            return Message.of(
                "basis.fit.memory_sampled", rows=results.memory.rows, for_new_rows=question.rows != "rows"
            )
        if question.rows == "rows":
            return Message.of("basis.fit.memory_on_rows", rows=results.memory.rows, is_noisy=results.memory.is_noisy)
        return Message.of("basis.fit.memory", rows=results.memory.rows, is_saturated=rate.is_saturated)

    def forecasts(self, results: CaseResults, question: Question) -> Iterator[list[Forecast]]:
        yield from super().forecasts(results, question)
        assert results.memory is not None
        limits, effort = self.rate(results, question).limits, results.memory.effort or 0
        yield [
            Forecast(Message.of("remedy.effort", effort=times * effort), *highs)
            for times, *highs in limits.with_more_words
        ]
        scrubs = limits.with_shorter_scrubs
        yield [Forecast(Message.of("remedy.scrub", period_s=period_s), *highs) for period_s, *highs in scrubs]

        protections = []
        for name, protected in results.memory.protections.items():
            if protected.rates and name != results.memory.protection:
                _, _, high = _asked(protected.rates, question)
                protections.append(Forecast(Message.of("remedy.protection", protection=name), high, high))
        yield protections


def _own_rates(results: CaseResults) -> FailureRates:
    """The rates under the scenario's own protection."""
    assert results.memory is not None
    rates = results.memory.protections[results.memory.protection].rates
    assert rates is not None
    return rates


def _asked(rates: FailureRates, question: Question) -> Triple:
    return rates.fit_silent[question.k] if question.is_silent else rates.fit_detected
