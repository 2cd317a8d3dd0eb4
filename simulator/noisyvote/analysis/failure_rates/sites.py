"""What every row of the FMEDA has: a rate in each case, the basis of its upper limit, and forecasts of that limit."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple, Self

from noisyvote.analysis.failure_rates.cases import Grid, Window
from noisyvote.analysis.intervals import Estimate
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.store.records.cases import CaseResults
from noisyvote.store.records.injection import FitLimits, Triple
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.sites import SiteRecord
from noisyvote.wording import Message
from noisyvote_hw.sites.base import Nature

# For which rows an upper limit holds: new ones, the given ones, or any, if all that is not shown to be masked does harm
Rows = Literal["field", "rows", "unmasked"]

_NEARLY_ALL = 0.9
_SPARE_ROWS = 2  # times the forecast, as other rows show other harm


class Question(NamedTuple):
    """Which rate is asked for."""

    k: int  # the combiner's index
    is_silent: bool  # or else it is that of the detected failures
    rows: Rows = "field"

    @classmethod
    def of(cls, plan: PointPlan, requirement: Requirement, k: int) -> Self:
        is_silent = requirement.metric == "fit_silent"
        cases = plan.fit_cases
        if requirement.over == "rows" and (cases.tries_all_rows or not cases.splits_rows):
            return cls(k, is_silent, "rows")
        return cls(k, is_silent, "unmasked" if is_silent and plan.evaluates_on_learnt_rows else "field")


class Rate(NamedTuple):
    """One rate of one site in one case, in FIT."""

    fit: float  # of all the site's faults
    in_field: Triple
    limits: FitLimits

    @classmethod
    def on_any_rows(cls, fit: float, interval: Triple) -> Self:
        high = interval[2]
        limits = FitLimits(
            on_rows=interval, unmasked=high, without_pile_up=(high, high), with_more_rows=[], with_shorter_scrubs=[]
        )
        return cls(fit, interval, limits)

    def judged(self, rows: Rows) -> Estimate:
        in_field = Estimate(*self.in_field)
        if rows == "unmasked" or self.limits.doubt:
            return in_field._replace(high=max(in_field.high, self.limits.unmasked))
        return Estimate(*self.limits.on_rows) if rows == "rows" else in_field

    def is_set_by_overlaps(self, rows: Rows) -> bool:
        """Whether most of the margin above is for faults that meet."""
        value, _, high = self.judged(rows)
        for_new_rows, on_rows = self.limits.without_pile_up
        alone = on_rows if rows == "rows" else for_new_rows
        return high - alone > max(alone - value, 0)

    @property
    def is_saturated(self) -> bool:
        """Whether the limit for new rows has come to all that is not shown to be masked, though the value has not."""
        value, _, high = self.in_field
        return value < _NEARLY_ALL * self.limits.unmasked <= high


class Forecast(NamedTuple):
    """The upper limits that a site's rate would have in one case, after some change."""

    change: Message
    for_new_rows: float
    on_rows: float


class FaultSite(ABC):
    """One row of the FMEDA of a point."""

    origin: ClassVar[str]  # where its figures come from
    is_tried_on_each_training: ClassVar[bool] = True
    nature: Nature = "transient"

    def __init__(self, plan: PointPlan, label: str, sources: Sequence[str], stay_s: float) -> None:
        self.plan = plan
        self.label = label
        self.sources = sources  # the paths of the faults, or of the site, for which it accounts
        self.stay_s = stay_s  # for how long one of its faults lasts; infinite if nothing repairs it

    def grid(self, rows: Rows) -> Grid:
        cases = self.plan.fit_cases
        effects = filter(None, map(self.plan.effects.get, self.sources))
        windows: list[Window] = [(effect.onset_s, effect.end_s) for effect in effects]
        trainings = cases.trainings if self.is_tried_on_each_training else 1
        return Grid(self.plan, rows == "rows" and cases.tries_all_rows, trainings, windows, self.stay_s)

    @abstractmethod
    def rate(self, results: CaseResults, question: Question) -> Rate: ...

    def corrected(self, results: CaseResults, k: int) -> Triple:
        """The FIT of the faults that a mechanism corrects, and that would otherwise harm combiner k's result."""
        return 0, 0, 0

    @abstractmethod
    def latent(self, results: CaseResults, k: int) -> Triple:
        """The FIT of the faults that do no harm alone and stay unnoticed, so that a second fault may meet them."""

    @abstractmethod
    def basis(self, results: CaseResults, question: Question) -> Message:
        """What its margin covers, on given rows or for new ones."""

    def forecasts(self, results: CaseResults, question: Question) -> Iterator[list[Forecast]]:
        """A list for each kind of change that lowers the upper limit, the mildest change first."""
        limits = self.rate(results, question).limits
        if question.rows == "field":
            yield [
                Forecast(Message.of("remedy.more_rows", rows=_SPARE_ROWS * rows), high, high)
                for rows, high in limits.with_more_rows
            ]


class DeclaredSite(FaultSite):
    """A site whose figures the scenario states."""

    origin = "declared"

    def __init__(self, plan: PointPlan, record: SiteRecord) -> None:
        super().__init__(plan, record.label, [f"sites.{record.label}"], stay_s=0)
        assert record.declared is not None
        self._fit, self._detected, self._silent = record.declared
        self._latent = record.latent
        self.nature = record.nature

    def rate(self, results: CaseResults, question: Question) -> Rate:
        return Rate.on_any_rows(self._fit, Estimate.exact(self._silent if question.is_silent else self._detected))

    def latent(self, results: CaseResults, k: int) -> Triple:
        return self._latent

    def basis(self, results: CaseResults, question: Question) -> Message:
        return Message.of("basis.fit.declared")
