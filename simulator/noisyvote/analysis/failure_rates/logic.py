"""The logic of the exported Verilog as a fault site."""

import math
from collections.abc import Iterator

from noisyvote.analysis.failure_rates.sites import FaultSite, Forecast, Question, Rate
from noisyvote.store.records.cases import CaseResults
from noisyvote.store.records.injection import FitLimits, Triple
from noisyvote.store.records.logic import LogicRate, LogicResult
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message
from noisyvote_hw.sites.rtl import MOST_INJECTIONS

_MORE_INJECTIONS = (10, 30, 100, 300, 1000)
_SPARE_INJECTIONS = 4  # times the forecast, as other upsets do other harm


class LogicSite(FaultSite):
    origin = "injected"
    is_tried_on_each_training = False

    def __init__(self, plan: PointPlan, label: str, logic: LogicResult) -> None:
        stay_s = (logic.reconfigure_every_s or math.inf) if logic.fit_open else 0
        super().__init__(plan, label, [f"sites.{label}"], stay_s)

    def rate(self, results: CaseResults, question: Question) -> Rate:
        logic, rate = _asked(results, question)
        limits = FitLimits(
            on_rows=rate.on_rows,
            unmasked=_unmasked(logic, rate),
            without_pile_up=rate.without_pile_up,
            with_more_rows=[],
            with_shorter_scrubs=rate.with_reconfiguration,
        )
        return Rate(logic.fit, rate.in_field, limits)

    def corrected(self, results: CaseResults, k: int) -> Triple:
        assert results.logic is not None
        return (results.logic.fit_corrected,) * 3

    def latent(self, results: CaseResults, k: int) -> Triple:
        assert results.logic is not None
        return (results.logic.fit_latent,) * 3

    def basis(self, results: CaseResults, question: Question) -> Message:
        logic, _ = _asked(results, question)
        if self.rate(results, question).is_set_by_overlaps(question.rows):
            return Message.of("basis.fit.logic_pile_up")
        return Message.of(
            "basis.fit.logic",
            injections=logic.injections,
            rows=logic.rows,
            evaluation_rows=logic.evaluation_rows,
            for_new_rows=question.rows != "rows",
            is_guarded=question.is_silent and logic.fit_guarded > 0,
            is_disturbed=question.is_silent and logic.is_disturbed,
        )

    def forecasts(self, results: CaseResults, question: Question) -> Iterator[list[Forecast]]:
        logic, rate = _asked(results, question)
        value, _, sampled_high = rate.sampled
        high = rate.in_field[2]
        others = [
            Forecast(Message.of("remedy.reconfigure", period_s=period_s), *highs)
            for period_s, *highs in rate.with_reconfiguration
        ]
        yield others
        if question.rows == "rows" and logic.rows < logic.evaluation_rows:
            all_rows = Message.of("remedy.all_rows", rows=logic.evaluation_rows)
            overlaps = rate.on_rows[2] - rate.without_pile_up[1]
            others = [Forecast(all_rows, high, sampled_high + overlaps), *others]
            yield others[:1]

        def narrowed(limit: float, times: float) -> float:
            """A limit that has come to all the unmasked bits stays there."""
            if limit >= _unmasked(logic, rate) * (1 - 1e-3):
                return limit
            return limit - (sampled_high - value) * (1 - math.sqrt(_SPARE_INJECTIONS / times))

        samples = {}
        for times in _MORE_INJECTIONS:
            if (injections := times * logic.injections) <= MOST_INJECTIONS:
                samples[times] = Message.of("remedy.injections", injections=injections)
        yield [
            Forecast(more, narrowed(high, times), narrowed(rate.on_rows[2], times)) for times, more in samples.items()
        ]
        yield [
            Forecast(Message.of("remedy.both", first=change, second=more), *(narrowed(end, times) for end in highs))
            for change, *highs in others
            for times, more in samples.items()
        ]


def _unmasked(logic: LogicResult, rate: LogicRate) -> float:
    return logic.fit_open if rate.unmasked is None else rate.unmasked


def _asked(results: CaseResults, question: Question) -> tuple[LogicResult, LogicRate]:
    logic = results.logic
    assert logic is not None
    return logic, logic.silent[question.k] if question.is_silent else logic.detected[question.k]
