"""The memory's FIT: the interval on which a requirement is judged, what would narrow it, and what it leaves out."""

from collections.abc import Iterator, Sequence

from noisyvote.analysis.intervals import Estimate
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.store.records.injection import FitLimits, InjectionResult
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message

_NEARLY_ALL = 0.9
_MATERIAL = 1.1  # the factor by which pile-up must raise an upper limit to be worth a warning


def judged_fit(
    plan: PointPlan, injection: InjectionResult | None, requirement: Requirement, k: int
) -> tuple[Estimate | None, Message]:
    """The interval of combiner k's FIT, and what would decide the requirement if that interval does not."""
    rates = injection.protections[injection.protection].rates if injection else None
    if injection is None or rates is None:
        return None, Message.of("undecided.memory_unfinished")
    is_silent = requirement.metric == "fit_silent"
    if is_silent:
        estimate, limits = Estimate(*rates.fit_silent[k]), rates.limits[k]
    else:
        estimate, limits = Estimate(*rates.fit_detected), rates.limits[-1]

    doubt = limits.doubt
    if doubt is None and is_silent and requirement.over == "field" and plan.evaluates_on_learnt_rows:
        doubt = Message.of("undecided.memory_training_rows")
    if doubt:
        return estimate._replace(high=max(estimate.high, limits.unmasked)), doubt

    if requirement.over == "rows":
        estimate = Estimate(*limits.on_rows)
    if requirement.at_most is None:
        return estimate, Message.of("undecided.memory_lower_limit")
    return estimate, _advice(plan, injection, limits, estimate, requirement)


def judged_limit(limits: Sequence[float], on_rows: bool) -> float:
    """Of a stored pair of upper limits, one for new rows and one on the evaluation rows, the one that is judged."""
    for_new_rows, on_evaluation_rows = limits
    return on_evaluation_rows if on_rows else for_new_rows


def sufficient_period(forecasts: Sequence[Sequence[float]], limit: float, on_rows: bool) -> float | None:
    """The first period of repair under which the judged upper limit is within `limit`, if there is one."""
    return next((period for period, *highs in forecasts if judged_limit(highs, on_rows) <= limit), None)


def is_saturated(estimate: Estimate, unmasked_fit: float) -> bool:
    """Whether the upper limit has reached the rate of all upsets that may do harm, though the value has not."""
    return estimate.value < _NEARLY_ALL * unmasked_fit <= estimate.high


def _advice(
    plan: PointPlan, injection: InjectionResult, limits: FitLimits, estimate: Estimate, requirement: Requirement
) -> Message:
    """Why the upper limit is above the requirement's, and the changes that would each bring it below."""
    limit = requirement.limit
    on_rows = requirement.over == "rows"
    is_due_to_pile_up = judged_limit(limits.without_pile_up, on_rows) <= limit
    if is_due_to_pile_up:
        cause = Message.of("cause.memory_pile_up")
    elif not limits.with_more_rows:
        cause = Message.of("cause.lasting_link_state")
    elif on_rows and injection.is_noisy:
        cause = Message.of("cause.few_noise_draws")
    elif on_rows:
        cause = Message.of("cause.upsets_in_one_word")
    else:
        saturated = is_saturated(estimate, limits.unmasked)
        cause = Message.of("cause.few_rows_for_memory", rows=injection.rows, is_saturated=saturated)

    remedies = []
    enough_rows = next((rows for rows, high in limits.with_more_rows if high <= limit), None)
    if enough_rows and not on_rows:
        remedies.append(Message.of("remedy.more_rows", rows=enough_rows))
    if period_s := sufficient_period(limits.with_shorter_scrubs, limit, on_rows):
        remedies.append(Message.of("remedy.scrub", period_s=period_s))
    if is_due_to_pile_up and not (plan.scrub_every_s or plan.mission_s):
        remedies.append(Message.of("remedy.mission"))
    if protection := _sufficient_protection(plan, injection, requirement):
        remedies.append(Message.of("remedy.protection", protection=protection))

    if not remedies:
        return Message.of("undecided.memory_no_remedy", cause=cause)
    passes_on_rows = not on_rows and Estimate(*limits.on_rows).high <= limit
    return Message.of("undecided.memory_remedies", cause=cause, remedies=remedies, passes_on_rows=passes_on_rows)


def _sufficient_protection(plan: PointPlan, injection: InjectionResult, requirement: Requirement) -> str | None:
    """The first other protection under which the requirement is met by every combiner to which it applies."""
    for name, protected in injection.protections.items():
        if protected.rates is None or name == injection.protection:
            continue
        if requirement.metric != "fit_silent":
            intervals = [protected.rates.fit_detected]
        elif requirement.combiner:
            intervals = [protected.rates.fit_silent[plan.labels.index(requirement.combiner)]]
        else:
            intervals = protected.rates.fit_silent
        if all(high <= requirement.limit for _, _, high in intervals):
            return name
    return None


def memory_cautions(plan: PointPlan, injection: InjectionResult) -> Iterator[Message]:
    """Warnings on what the memory's failure rates do not show."""
    protected = injection.protections[injection.protection]
    if (rates := protected.rates) is None:
        return
    if doubt := rates.limits[0].doubt:
        yield Message.of("fit.not_judged", reason=doubt)
        return

    silent = [(Estimate(*fit), limits) for fit, limits in zip(rates.fit_silent, rates.limits, strict=False)]
    if not (plan.scrub_every_s or plan.mission_s):
        yield Message.of("fit.never_scrubbed")
    elif any(fit.high > _MATERIAL * judged_limit(limits.without_pile_up, on_rows=False) for fit, limits in silent):
        yield Message.of("fit.pile_up")
    elif any(is_saturated(fit, limits.unmasked) for fit, limits in silent) and any(protected.silent_bits):
        yield Message.of("fit.few_rows")

    if plan.evaluates_on_learnt_rows:
        yield Message.of("fit.training_rows")
    if plan.design_varies and plan.trains_model:
        yield Message.of("fit.first_model")
    if any(name.startswith("faults.") and not effect.is_upset for name, effect in plan.effects.items()):
        yield Message.of("fit.other_faults_off")
    if injection.links_change:
        yield Message.of("fit.links_change")
