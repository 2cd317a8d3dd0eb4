"""The uncertainty budget of a figure: one entry for each source of uncertainty, whose sum is the judged interval.

The judged interval is the measured value plus one entry for each source of uncertainty. Statistical margins add in
quadrature, and bounds add in full. A source that has no entry is given one with an infinite margin. So what nobody
thought of makes a verdict undecided, and never a pass. Where a requirement asks for at least so much harm, what the
trials did not meet is also taken to do none.

| Source | It is covered by |
|---|---|
| Sampling | The interval of the trials, less the noise that the rows' entry already holds |
| Rows | Their effective number, or the figure being the same on any row |
| Trainings | The spread between trainings, or one frozen design |
| Each fault and channel | Its reach, its closed form, its chance times its worst harm, or the states that the trials
  met. A recording counts as a sample of its link |
| Deep fades that magnify a regressor's noise | The share of the time that the trials did not see, at the outage level.
  That is at most their whole part of the MSE |
| Each declared site | The share of the mission in which it has a dangerous fault, at the worst harm |
| Age | A steady state, or a mission. If whole passes over the rows outlast a trial's slot by some share, the upper
  limit is raised by that share |
| The worst nodes | Judging every set of them |
| The circuit | Its being buildable, if the design is in Verilog |
| The cheapest of several designs | Margins so wide that the named design breaks a limit in at most one sweep of 20 |
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from noisyvote.analysis.intervals import Estimate
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message

# The sources that every figure has. Each fault, channel and site is one more, named by its path, as "faults.crash".
SAMPLING = "sampling"  # the finite number of inferences, trials or injections
ROWS = "rows"
TRAININGS = "trainings"
AGE = "age"
CLOSED_FORM = "closed_form"  # where there is one, the interval is widened to hold it
DEEP_FADES = "deep_fades"  # a source of a squared error, if equalised fades magnify the noise in it
# The sources that a figure has if the evaluation rows are not like new ones
DROPPED_ROWS = "dropped_rows"
LEARNT_ROWS = "learnt_rows"
# The sources that a figure has if something was chosen by its results
WORST_NODES = "worst_nodes"
CHEAPEST_DESIGN = "cheapest_design"
CIRCUIT = "circuit"  # a source only if the Verilog cannot be built as it was simulated


class Entry(NamedTuple):
    """How far one source of uncertainty may put the true figure from the measured value."""

    source: str
    basis: Message  # how the source is covered, or why it is not. Under a pass, this is what the pass rests on
    above: float = 0  # infinite if the source is not covered
    below: float = 0
    is_statistical: bool = False  # whether the margins are 97.5% confidence limits, or else bounds that always hold
    remedy: Message | None = None  # what shrinks the margins, other than more trials


class UncertaintyBudget(NamedTuple):
    """A measured value, with an entry for each source of uncertainty.

    >>> basis = Message.of("basis.not_assessed")
    >>> entries = Entry(ROWS, basis, 0.3, 0.3, True), Entry(SAMPLING, basis, 0.4, 0.4, True), Entry(AGE, basis, 1)
    >>> UncertaintyBudget(2, entries).interval
    Estimate(value=2, low=1.5, high=3.5)
    """

    value: float
    entries: tuple[Entry, ...]

    @classmethod
    def of(cls, plan: PointPlan, value: float, entries: Iterable[Entry]) -> "UncertaintyBudget":
        """The budget with these entries, and one of infinite margin for each source of the point that they omit."""
        given = tuple(entries)
        covered = {entry.source for entry in given}
        missing = (source for source in sources(plan) if source not in covered)
        return cls(value, (*given, *(Entry(source, Message.of("basis.not_assessed"), math.inf) for source in missing)))

    @property
    def interval(self) -> Estimate:
        """Statistical margins are independent, and add in quadrature. Bounds add in full."""
        statistical = [entry for entry in self.entries if entry.is_statistical]
        bounds = [entry for entry in self.entries if not entry.is_statistical]
        below = math.hypot(*(entry.below for entry in statistical)) + sum(entry.below for entry in bounds)
        above = math.hypot(*(entry.above for entry in statistical)) + sum(entry.above for entry in bounds)
        return Estimate(self.value, self.value - below, self.value + above)

    def negated(self) -> "UncertaintyBudget":
        """The budget of minus the figure, on which a lower limit is an upper one."""
        swapped = (entry._replace(above=entry.below, below=entry.above) for entry in self.entries)
        return UncertaintyBudget(-self.value, tuple(swapped))

    def blamed(self, limit: float) -> list[Entry]:
        """The fewest entries without which the interval would lie on one side of the limit, the largest first."""
        left = sorted(self.entries, key=lambda entry: entry.above if self.value <= limit else entry.below)
        found = []
        while left and (rest := self._replace(entries=tuple(left)).interval).low <= limit < rest.high:
            found.append(left.pop())
        return found


def sources(plan: PointPlan) -> list[str]:
    """Every source of uncertainty that a figure of this point has."""
    return [SAMPLING, ROWS, TRAININGS, *plan.effects, *(f"sites.{site.label}" for site in plan.sites), AGE]
