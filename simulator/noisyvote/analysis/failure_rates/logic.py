"""The logic's FIT: the interval on which a requirement is judged, what would narrow it, and what it leaves out."""

from collections.abc import Iterator

from noisyvote.analysis.failure_rates.memory import is_saturated, judged_limit, sufficient_period
from noisyvote.analysis.intervals import Estimate
from noisyvote.store.records.logic import LogicRate, LogicResult
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message


def judged_interval(rate: LogicRate, on_rows: bool) -> Estimate:
    """The rate's interval on the evaluation rows, or else for new rows."""
    return Estimate(*(rate.on_rows if on_rows else rate.in_field))


def logic_advice(plan: PointPlan, logic: LogicResult, rate: LogicRate, limit: float, on_rows: bool) -> Message:
    """Why the rate's upper limit is above `limit`, and the changes that would each bring it below."""
    sampled = Estimate(*rate.sampled)
    if sampled.value > limit:
        return Message.of("undecided.logic_value_past_limit")
    if sampled.high <= limit:
        return _advice_beyond_sampling(plan, logic, rate, limit, on_rows, also=None)
    too_few = Message.of("undecided.logic_few_injections", injections=logic.injections)
    if sampled.value + judged_interval(rate, on_rows).high - sampled.high <= limit:
        return too_few
    sampling_margin = sampled.high - sampled.value
    return _advice_beyond_sampling(plan, logic, rate, limit + sampling_margin, on_rows, also=too_few)


def _advice_beyond_sampling(
    plan: PointPlan, logic: LogicResult, rate: LogicRate, limit: float, on_rows: bool, also: Message | None
) -> Message:
    """The advice where more injections alone would not decide the requirement. `also` is further advice."""
    remedies = []
    if period_s := sufficient_period(rate.with_reconfiguration, limit, on_rows):
        remedies.append(Message.of("remedy.reconfigure", period_s=period_s))

    has_untried_rows = logic.rows < logic.evaluation_rows
    if judged_limit(rate.without_pile_up, on_rows) <= limit:
        cause = Message.of("cause.logic_pile_up")
        if not (plan.mission_s or logic.reconfigure_every_s):
            remedies.append(Message.of("remedy.mission"))
    elif on_rows and has_untried_rows:
        cause = Message.of("cause.sample_of_rows", rows=logic.rows, evaluation_rows=logic.evaluation_rows)
        remedies.append(Message.of("remedy.all_rows", rows=logic.evaluation_rows))
    elif on_rows:
        cause = Message.of("cause.upset_outlasts_noise")
    else:
        cause = Message.of("cause.few_rows_for_logic", rows=logic.rows)

    may_pass_on_rows = has_untried_rows or judged_limit(rate.without_pile_up, on_rows=True) <= limit
    return Message.of(
        "undecided.logic_remedies",
        cause=cause,
        remedies=remedies,
        may_pass_on_rows=may_pass_on_rows and not on_rows,
        all_rows=logic.evaluation_rows if has_untried_rows else None,
        also=also,
    )


def logic_cautions(plan: PointPlan, logic: LogicResult) -> Iterator[Message]:
    """Warnings on what the logic's failure rates do not show."""
    if any(is_saturated(Estimate(*rate.in_field), logic.fit_open) for rate in logic.silent):
        yield Message.of("logic.few_rows", rows=logic.rows, is_reconfigured=bool(logic.reconfigure_every_s))
    if logic.loads > 1:
        yield Message.of("logic.several_loads", loads=logic.loads)
    if plan.evaluates_on_learnt_rows:
        yield Message.of("fit.training_rows")
