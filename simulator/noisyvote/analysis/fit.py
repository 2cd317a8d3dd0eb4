"""The interval on which a requirement on FIT is judged, what would narrow it, and what the injection has not seen."""

from collections.abc import Iterator

from noisyvote.results.injection import FitLimits, InjectionResult
from noisyvote.results.plan import PointPlan
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.statistics.intervals import Estimate

_NEARLY_ALL = 0.9
_MATERIAL = 1.1  # the factor by which pile-up must raise an upper limit to be worth a warning
_EVERY_BIT = "every bit that is not shown to be masked"
_FLATTERED = (
    f"the model was trained on the evaluation rows, so the upper limit counts {_EVERY_BIT}; evaluate on "
    "held-out rows, or say `over: rows`"
)


def judged_fit(
    plan: PointPlan, injection: InjectionResult | None, requirement: Requirement, k: int
) -> tuple[Estimate | None, str]:
    """Combiner k's interval, and what would decide the requirement if that interval does not."""
    own = injection.protections[injection.protection] if injection else None
    if injection is None or own is None or own.rates is None:
        return None, "the bit injection has not finished; run it again to resume"
    is_silent, on_rows = requirement.metric == "fit_silent", requirement.over == "rows"
    estimate = Estimate(*(own.rates.fit_silent[k] if is_silent else own.rates.fit_detected))
    limits = own.rates.limits[k if is_silent else -1]
    if doubt := limits.doubt or _FLATTERED * (is_silent and not on_rows and is_flattered(plan)):
        return estimate._replace(high=max(estimate.high, limits.unmasked)), doubt
    estimate = Estimate(*limits.on_rows) if on_rows else estimate
    if requirement.at_most is None:
        return estimate, "the lower limit counts only the harm that was seen; more rows would raise it"
    return estimate, _advice(plan, injection, limits, estimate, requirement)


def _advice(
    plan: PointPlan, injection: InjectionResult, limits: FitLimits, estimate: Estimate, requirement: Requirement
) -> str:
    """Why the upper limit is above the requirement's, and the changes that would each bring it below."""
    limit, on_rows, remedies = requirement.limit, requirement.over == "rows", []
    is_piled = limits.without_pile_up[on_rows] <= limit
    if is_piled:
        cause = "upsets can pile up in memory, and the upper limit takes those that meet to do harm"
    elif not limits.with_more_rows:
        cause = f"a random state of the links outlasts the injection, so the upper limit is near {_EVERY_BIT}"
    elif on_rows:
        noise = "the links' noise was drawn only so often" if injection.is_noisy else ""
        cause = noise or "the upper limit takes upsets that meet in a word to do harm whenever it is read"
    else:
        cause = f"{injection.rows:,} rows are too few to show the bits that harm only rare rows"
        cause += f", so the upper limit has come to {_EVERY_BIT}" * _is_saturated(limits, estimate)
    if not on_rows and (rows := next((rows for rows, high in limits.with_more_rows if high <= limit), None)):
        remedies.append(f"about {float(f'{rows:.2g}'):,.0f} rows")
    if period := next((period for period, *highs in limits.with_shorter_scrubs if highs[on_rows] <= limit), None):
        remedies.append(f"a scrub every {period:g} s")
    if is_piled and not (plan.scrub_every_s or plan.mission_s):
        remedies.append("a stated `run.mission_s`")
    k = plan.labels.index(requirement.combiner) if requirement.combiner else None
    remedies += [f"protection {code}" for code in _sufficient_protections(injection, requirement, k)[:1]]
    if not remedies:
        return f"{cause}; more rows or a stronger protection may decide it"
    otherwise = ". If these rows are all that there are, say `over: rows`" * (
        not on_rows and limits.on_rows[2] <= limit
    )
    return f"{cause}; {', or '.join(remedies)} would decide it{otherwise}"


def _sufficient_protections(injection: InjectionResult, requirement: Requirement, k: int | None) -> list[str]:
    """The other protections under which the upper limit meets the requirement, for combiner k or for all."""
    found = []
    for code, protected in injection.protections.items():
        if (rates := protected.rates) and code != injection.protection:
            silent = rates.fit_silent if k is None else [rates.fit_silent[k]]
            triples = silent if requirement.metric == "fit_silent" else [rates.fit_detected]
            found += [code] * all(high <= requirement.limit for _, _, high in triples)
    return found


def is_flattered(plan: PointPlan) -> bool:
    """Whether the rows are the model's own training rows, on which its margins are wider than on new ones."""
    return plan.on_training_rows and plan.trains_model


def _is_saturated(limits: FitLimits, estimate: Estimate) -> bool:
    """Whether the upper limit has come to the sum over all unmasked bits, though the value has not."""
    return estimate.value < _NEARLY_ALL * limits.unmasked <= estimate.high


def fit_cautions(plan: PointPlan, injection: InjectionResult) -> Iterator[str]:
    """Sentences on what the failure rates of this point do not show."""
    if (rates := injection.protections[injection.protection].rates) is None:
        return
    if doubt := rates.limits[0].doubt:
        yield f"Requirements are not judged on the interval of this FIT: {doubt}."
        return
    silent = [(limits, Estimate(*triple)) for limits, triple in zip(rates.limits, rates.fit_silent, strict=False)]
    if not (plan.scrub_every_s or plan.mission_s):
        yield (
            "Memory is never scrubbed, so upsets pile up without end: FIT is one over the mean time to failure, and "
            "its upper limit counts every upset that the code lets through. Give `run.mission_s` or a scrub period."
        )
    elif any(estimate.high > _MATERIAL * limits.without_pile_up[0] for limits, estimate in silent):
        yield "Upsets pile up in memory. FIT's value counts each by itself; its upper limit covers those that meet."
    elif any(_is_saturated(*pair) for pair in silent) and any(injection.protections[injection.protection].silent_bits):
        yield (
            f"The rows are too few for the time that an upset stays, so silent FIT's upper limit has come to "
            f"{_EVERY_BIT}, and its value will grow with more rows. A shorter scrub period would tighten it."
        )
    if is_flattered(plan):
        yield "FIT was measured on the model's own training rows, and is likely to be higher on new ones."
    if plan.design_varies and plan.trains_model:
        yield "FIT is for the first trial's model. One that is trained again has its own; import the one to be shipped."
    others = [
        key for key, effect in plan.effects.items() if key.startswith("faults.") and effect.strikes_per_bit is None
    ]
    if others:
        yield "FIT is measured with the other faults off. While one acts, an upset may do harm that is else masked."
    if injection.links_change:
        yield "FIT is measured on the links as they are in the first trial, and misses their changes with time."
