"""Running until a stated precision. Trials double, so the decision is made at fixed counts."""

from noisyvote.reliability.estimates import figures
from noisyvote.reliability.intervals import Estimate
from noisyvote.reliability.plan import Plan
from noisyvote.reliability.trials import Trials
from noisyvote.scenario.effort import Effort


def revised(trials: Trials, effort: Effort) -> Plan:
    """The plan with more trials, or else with the reason for stopping."""
    plan = trials.plan
    if effort.precision is None or not plan.trials:
        return plan
    found = [(one.combiner, one.metric, one.estimate) for one in figures(trials) if one.estimate]
    required = [
        estimate
        for combiner, metric, estimate in found
        if any(one.metric == metric and (one.combiner in (None, combiner) or not combiner) for one in plan.requirements)
    ]
    widest = max(
        map(_relative_width, required or [estimate for _, metric, estimate in found if metric == trials.headline])
    )
    if widest <= effort.precision:
        return plan.model_copy(
            update={"stopped": f"reached ±{effort.precision:.3g} of the value after {plan.trials:,} trials"}
        )
    if plan.trials >= effort.max_trials:
        short = (
            "with nothing seen to measure a precision against"
            if widest == float("inf")
            else f"at ±{widest:.2g} of the value"
        )
        return plan.model_copy(update={"stopped": f"stopped at the cap of {plan.trials:,} trials, {short}"})
    return plan.model_copy(update={"trials": min(2 * plan.trials, effort.max_trials)})


def _relative_width(estimate: Estimate) -> float:
    half = (estimate.high - estimate.low) / 2
    return half / abs(estimate.value) if estimate.value else float("inf") if half else 0
