"""Judging requirements: one passes or fails only if its whole confidence interval is on one side of the limit."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from noisyvote.analysis.estimates.metrics import MetricEstimate
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.failure_rates.beam import Measurement
from noisyvote.analysis.failure_rates.fmeda import Fmeda, added
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.verdicts.judged import JudgedFigure
from noisyvote.analysis.verdicts.rows import effective_rows
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message

Verdict = Literal["passes", "fails", "undecided"]
_WORST_FIRST = ["fails", "undecided", "passes", ""]
_OF_LOST_WORDS = ("unanswered", "availability", "detected", "masked")  # the metrics that count lost words
_MANY_TIMES = 30  # if a verdict takes more than this many times the trials, importance sampling is the better way
_LEAST_TRIAL_FACTOR = 1.2  # the smallest rise in the number of trials that is advised
_TRIALS_FOR_INTERVAL = 20
_ROW_FACTORS = [1.25**step for step in range(1, 150)]  # the multiples of the rows that are tried


class Judgement(NamedTuple):
    """One requirement, applied to one combiner."""

    requirement: Requirement
    combiner: str
    estimate: Estimate | None  # the interval that is judged; None if the run did not measure the metric
    reason: Message | None = None  # why it is undecided and what would decide it, or why it has no finite value
    more: float | None = None  # about how many times as many trials would decide it, if trials alone can
    holds_for_s: float | None = None  # for how long the verdict holds, if not for any length of service

    @property
    def verdict(self) -> Verdict:
        return verdict_on(self.requirement, self.estimate)


class _Advice(NamedTuple):
    """What would decide an undecided requirement. The fields are those of a `Judgement`."""

    reason: Message
    more: float | None = None


def verdict_on(requirement: Requirement, estimate: Estimate | None) -> Verdict:
    """Whether this interval meets the requirement, breaks it, or holds its limit."""
    if estimate is None:
        return "undecided"
    if requirement.at_most is not None:
        passes = estimate.high <= requirement.limit
        fails = estimate.low > requirement.limit
    else:
        passes = estimate.low >= requirement.limit
        fails = estimate.high < requirement.limit
    if passes:
        return "passes"
    return "fails" if fails else "undecided"


def worst_verdict(verdicts: Iterable[str]) -> str:
    """The worst of these verdicts; empty if there are none."""
    return min(verdicts, key=_WORST_FIRST.index, default="")


def judgements(
    trials: TrialSamples, figures: Mapping[tuple[str, str], MetricEstimate], fmeda: Fmeda
) -> Iterator[Judgement]:
    """Judge every requirement, for each combiner to which it applies. One that was not measured is undecided."""
    plan = trials.plan
    for requirement in plan.requirements:
        for label in _judged_labels(requirement, plan):
            k = plan.labels.index(label) if label else 0
            figure = figures.get((label, requirement.metric))
            if METRICS[requirement.metric].needs == "upsets":
                yield _on_failure_rate(requirement, fmeda, k)
            elif figure is None and trials:
                yield Judgement(requirement, label, None, Message.of("undecided.no_occasion"))
            elif figure is None:
                yield Judgement(requirement, label, None, Message.of("undecided.not_simulated"))
            elif requirement.metric == "silent":
                yield _with_logic(_on_figure(requirement, trials, figure, k), fmeda, k)
            else:
                yield _on_figure(requirement, trials, figure, k)


def allowing_for_dead_boards(judgement: Judgement, devices: Iterable[Measurement], is_finished: bool) -> Judgement:
    """Withdraw a pass that rests only on the trials which a board survived.

    Once all the trials have been run again, that concerns only the metrics that count lost words.
    """
    metric = judgement.requirement.metric
    if METRICS[metric].needs == "upsets" or (is_finished and metric not in _OF_LOST_WORDS):
        return judgement
    if judgement.estimate and judgement.verdict != "passes":
        return judgement
    for device in devices:
        if device.fatal_trials:
            reason = Message.of("undecided.dead_board", device=device.label, trial=device.fatal_trials[0])
            return Judgement(judgement.requirement, judgement.combiner, None, reason)
    return judgement


def _judged_labels(requirement: Requirement, plan: PointPlan) -> list[str]:
    """The combiners to which a requirement applies. An empty label stands for the hardware."""
    metric = METRICS[requirement.metric]
    if not metric.per_combiner:
        return [""]
    if requirement.combiner:
        return [requirement.combiner]
    return [entry.label for entry in plan.combiners if entry.kind == "guarded" or metric.needs != "guard"]


def _on_failure_rate(requirement: Requirement, fmeda: Fmeda, k: int) -> Judgement:
    """Judge a requirement on FIT."""
    estimate, reason = fmeda.judged(requirement, k)
    if verdict_on(requirement, estimate) != "undecided":
        reason = None
    return Judgement(requirement, fmeda.plan.labels[k], estimate, reason, holds_for_s=fmeda.plan.mission_s)


def _on_figure(requirement: Requirement, trials: TrialSamples, figure: MetricEstimate, k: int) -> Judgement:
    """Judge a requirement on a metric that the trials measured."""
    judged = JudgedFigure(trials, k, figure, for_new_rows=requirement.over == "field")
    judgement = Judgement(requirement, figure.combiner, judged.interval(), holds_for_s=_holds_for_s(trials.plan))
    if judgement.verdict == "undecided":
        advice = _advice(requirement, judged)
        return judgement._replace(reason=advice.reason, more=advice.more)
    if judged.is_infinite:
        return judgement._replace(reason=judged.obstacle)
    return judgement


def _holds_for_s(plan: PointPlan) -> float | None:
    """The length of service for which a verdict from the trials holds; None if it holds for any."""
    if plan.recorded_nodes:
        return plan.duration_s
    if plan.mission_s:
        return plan.mission_s
    return None if plan.settles else plan.duration_s


def _with_logic(of_trials: Judgement, fmeda: Fmeda, k: int) -> Judgement:
    """A judgement on the share of silent results, after adding those that upsets of the logic cause."""
    share = fmeda.silent_share(k, of_trials.requirement.over)
    if of_trials.estimate is None or (share and not share.high):
        return of_trials
    total = added([of_trials.estimate, share or Estimate(0, 0, 1)]).clipped(0, 1)
    judgement = of_trials._replace(estimate=total)
    if judgement.verdict != "undecided":
        return judgement._replace(reason=None, more=None)
    if of_trials.verdict == "undecided":
        return judgement._replace(more=None)
    if share:
        return judgement._replace(reason=Message.of("undecided.logic_share", share=share.high))
    if fmeda.logic:
        return judgement._replace(reason=Message.of("undecided.logic_never_repaired"))
    return judgement._replace(reason=Message.of("undecided.logic_unfinished"))


def _advice(requirement: Requirement, judged: JudgedFigure) -> _Advice:
    """Find out whether more trials, more rows or both would decide a requirement."""

    def is_decided(row_factor: float, sampling: bool) -> bool:
        return verdict_on(requirement, judged.interval(row_factor, sampling)) != "undecided"

    if judged.obstacle:
        return _Advice(judged.obstacle)
    if not is_decided(row_factor=math.inf, sampling=False):
        return _Advice(Message.of("undecided.at_the_limit"))
    if is_decided(row_factor=1, sampling=False):
        return _advice_on_trials(requirement, judged)

    trials_suffice = is_decided(row_factor=math.inf, sampling=True)
    rows = effective_rows(judged.trials)
    needed = next((factor * rows for factor in _ROW_FACTORS if is_decided(factor, trials_suffice)), None)
    reason = Message.of(
        "undecided.few_rows",
        rows=rows,
        needed=needed,
        needs_trials=not trials_suffice,
        alternative=_importance_sampling(judged),
    )
    return _Advice(reason)


def _advice_on_trials(requirement: Requirement, judged: JudgedFigure) -> _Advice:
    """The advice where the rows suffice, and only the trials are too few."""
    plan = judged.trials.plan
    trials = len(judged.trials)
    alternative = _importance_sampling(judged)
    if judged.doubt:
        return _Advice(Message.of("undecided.doubtful_sampling", doubt=judged.doubt))
    if judged.contradicts(requirement.limit):
        return _Advice(Message.of("undecided.theory_contradicts", alternative=alternative))

    is_count = METRICS[requirement.metric].is_rate and not plan.is_weighted
    factor = _trial_factor(judged.interval(), judged.interval(sampling=False), requirement.limit, is_count)
    if factor is None:
        advised = _TRIALS_FOR_INTERVAL if trials < _TRIALS_FOR_INTERVAL else 10 * trials
        return _Advice(Message.of("undecided.no_interval", trials=advised))

    rare = next((state for state in judged.states if state.is_rare), None)
    if rare and plan.is_weighted:
        unseen = sum(state.unseen for state in judged.states)
        return _Advice(Message.of("undecided.unmet_ages", share=min(unseen, 1)))
    if rare and (rare.never_fired or factor > _MANY_TIMES):
        return _Advice(
            Message.of("undecided.rare_state", state=rare.name, never_fired=rare.never_fired, alternative=alternative)
        )
    if factor <= _MANY_TIMES:
        alternative = None
    reason = Message.of("undecided.few_trials", trials=math.ceil(trials * factor), alternative=alternative)
    return _Advice(reason, factor)


def _importance_sampling(judged: JudgedFigure) -> Message | None:
    """The remedy of importance sampling, if it could be used for this figure and is not used yet."""
    plan = judged.trials.plan
    if plan.can_be_weighted and not plan.is_weighted and not METRICS[judged.metric].percentile:
        return Message.of("remedy.importance_sampling")
    return None


def _trial_factor(judged: Estimate, from_rows: Estimate, limit: float, is_count: bool) -> float | None:
    """About how many times as many trials bring the judged interval to one side of the limit, if its value stays.

    `from_rows` is the interval that endless trials would leave. None if no number of trials can be given.
    """
    value = judged.value
    if value < limit:
        margin, rows_margin = abs(judged.high - value), abs(from_rows.high - value)
    else:
        margin, rows_margin = abs(judged.low - value), abs(from_rows.low - value)
    squared_room = (limit - value) ** 2 - rows_margin**2
    if math.isinf(margin) or squared_room <= 0:
        return None
    sampling_margin = math.sqrt(max(margin**2 - rows_margin**2, 0))
    ratio = sampling_margin / math.sqrt(squared_room)
    if not is_count:
        return max(ratio**2, _LEAST_TRIAL_FACTOR)

    # The margin of a rare event's rate has a part that shrinks as 1/√n, and a part that shrinks as 1/n.
    # The factor n solves ratio × (slow_part / √n + (1 - slow_part) / n) = 1, which is a quadratic in √n.
    rate = min(value, 1 - value)
    slow_part = min(math.sqrt(rate / (rate + sampling_margin)), 1)
    half = ratio * slow_part / 2
    return max((half + math.sqrt(half**2 + ratio * (1 - slow_part))) ** 2, _LEAST_TRIAL_FACTOR)
