"""The stopping rule of `run.precision`. The number of trials doubles, so the rule is tested only at fixed counts."""

import math

from noisyvote.analysis.estimates.metrics import MetricEstimate, figures
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.intervals import Estimate
from noisyvote.scenario.schema.run import RunSettings
from noisyvote.store.database import Store
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message


def revised(plan: PointPlan, settings: RunSettings, store: Store) -> PointPlan:
    """Return the plan with more trials if the precision is not reached yet, or else with the reason for stopping."""
    if settings.precision is None or plan.stopped or plan.is_closed:
        return plan
    widest = max(map(_relative_width, _monitored_estimates(TrialSamples.stored(store, plan))))
    if widest <= settings.precision:
        stopped = Message.of("precision.reached", percent=100 * settings.precision, trials=plan.trials)
    elif plan.trials < settings.max_trials:
        return plan.model_copy(update={"trials": min(2 * plan.trials, settings.max_trials)})
    elif widest < math.inf:
        stopped = Message.of("precision.capped", percent=100 * widest, trials=plan.trials)
    else:
        stopped = Message.of("precision.unmeasured", trials=plan.trials)
    return plan.model_copy(update={"stopped": stopped})


def _monitored_estimates(trials: TrialSamples) -> list[Estimate]:
    """Return the estimates that must reach the precision: those under a requirement, or else the headline metric's."""
    found = [(figure, figure.estimate) for figure in figures(trials) if figure.estimate]
    required = [estimate for figure, estimate in found if _is_required(figure, trials.plan)]
    return required or [estimate for figure, estimate in found if figure.metric == trials.headline]


def _is_required(figure: MetricEstimate, plan: PointPlan) -> bool:
    combiners = [required.combiner for required in plan.requirements if required.metric == figure.metric]
    return any(combiner in (None, figure.combiner) or not figure.combiner for combiner in combiners)


def _relative_width(estimate: Estimate) -> float:
    """Return the half-width of the confidence interval, as a fraction of the estimate."""
    half = (estimate.high - estimate.low) / 2
    if half == 0:
        return 0
    return half / abs(estimate.value) if estimate.value and math.isfinite(half + estimate.value) else math.inf
