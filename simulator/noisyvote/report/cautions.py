"""Warnings about what a run's figures do not show."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.fit import fit_cautions
from noisyvote.analysis.logic import logic_cautions
from noisyvote.analysis.states import UNMET_AGES
from noisyvote.campaign.storage.stored_run import StoredRun
from noisyvote.report.fonts import undrawable
from noisyvote.report.safety import uncertain_searches
from noisyvote.report.wording import designs_named, listed, metric_name, number, source_name
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote_hw.sites.base import KNOWN_SITES, KnownSite

_UPSET_REMEDY = "give it an `acceleration`, or use `noisyvote inject`"


def warnings(stored: StoredRun, is_wanted: Callable[[list[Finding]], bool] = bool) -> list[str]:
    """List each warning once, naming its designs unless it holds for all. `is_wanted` chooses by those designs."""
    found, covered = (
        defaultdict(list),
        {site for point in stored.findings if point.fmeda for site in point.fmeda.covered},
    )
    for finding in stored.findings:
        for warning in dict.fromkeys(
            [*_point_warnings(finding), *undrawable(finding), *_fewer_sites(finding, covered)]
        ):
            found[warning].append(finding)
    return [
        text + f" This holds for {designs_named(designs)}." * (len(designs) < len(stored.findings))
        for text, designs in found.items()
        if is_wanted(designs)
    ]


def _fewer_sites(finding: Finding, covered: set[KnownSite]) -> Iterator[str]:
    """A design must not look better than another for leaving out one of the `covered` sites."""
    if finding.fmeda and (lacking := [KNOWN_SITES[site] for site in finding.fmeda.left_out if site in covered]):
        yield f"The FIT leaves out what other designs count, so it cannot be set against theirs: {'; '.join(lacking)}."


def _point_warnings(finding: Finding) -> Iterator[str]:
    plan = finding.plan
    if finding.trials < plan.trials:
        yield "The run is unfinished, and the figures rest on the trials that are done; run it again to resume."
    yield from plan.cautions
    has_others = any(METRICS[need.metric].needs != "upsets" for need in plan.requirements)
    if has_others and not plan.trials:
        yield "Only the requirements on FIT were judged, so the others are not met; `noisyvote run` judges them."
    if finding.injection:
        yield from fit_cautions(plan, finding.injection)
    if has_others and plan.sites:
        logic = ", and that on silent results for the logic's" * bool(plan.logic_key)
        yield f"The trials meet no fault of the listed sites. Only the verdicts on FIT allow for them{logic}."
    if finding.fmeda and finding.fmeda.logic:
        yield from logic_cautions(plan, finding.fmeda.logic)
    elif plan.sites and not finding.fmeda:
        yield "An injection is unfinished, so no FIT is given; run it again to resume."
    if not finding.trials:
        return
    yield from _fault_warnings(finding)
    for measurement in finding.measurements:
        yield from measurement.cautions()
    yield from uncertain_searches(finding)
    doubtful = [metric_name(figure.metric) for figure in finding.figures.values() if figure.doubt and figure.samples]
    if doubtful:
        yield (
            f"Importance sampling rests on too few samples or trials for {listed(dict.fromkeys(doubtful))}, so those "
            "intervals are widened to what plain sampling could show; run more."
        )
    for label, reason in finding.unbounded.items():
        yield f"For {label}, {reason}."
    if not (plan.settles or plan.mission_s) and finding.trials:
        span = f"its first {number(plan.duration_s)} s"
        yield f"The hardware can change with time, so the figures are for {span}; `run.mission_s` covers more."
    if finding.trials == 1 and finding.persists:
        yield "One trial cannot give an interval over trials, which faults that persist call for; run 20 or more."
    elif finding.trials == 1 and plan.design_varies:
        varied = "splits and trainings" if plan.trains_model else "splits"
        yield (
            f"One trial cannot give an interval over {varied}, so the figures are for this trial's design, which is "
            "the one that `export` writes. To judge designs made in the same way, run 20 trials."
        )
    if finding.counts["nodes.overflows"]:
        yield "Some outputs overflowed the format; the report counts them."
    if any(count for name, count in finding.counts.items() if name.endswith(".non_finite")):
        yield "Some words were not finite, and were treated as lost; the report counts them."
    if finding.counts["nodes.wrong_leaves"]:
        yield "The memory's coding sends some rows to a wrong leaf; lengthen the stored word, with `inputs: rank`."
    if plan.is_paced:
        yield "The run was paced by the wall clock, so it is not repeatable; the report gives its lag."
    if plan.stopped.startswith("stopped"):
        yield "The stated precision was not reached within run.max_trials."


def _fault_warnings(finding: Finding) -> Iterator[str]:
    can_help = finding.plan.can_be_weighted and not finding.plan.is_weighted
    states = {state.name: state for state in finding.states}
    if unmet := states.get(UNMET_AGES):
        yield (
            f"For a share of {number(unmet.unseen)} of the mission, the effects that are active form a set that no "
            "trial met. The upper limits allow for that; run more trials."
        )
    for key, effect in finding.plan.effects.items():
        fired, name, is_upset = finding.counts[f"{key}.injected"], source_name(key), effect.strikes_per_bit is not None
        state = states.get(key)
        if key == "deadline" or (finding.plan.is_weighted and state is None):
            continue
        if key.startswith("devices."):
            continue  # its measurement has its own warnings
        if not fired and is_upset and finding.injection:
            yield f"The {name} never fired in the trials, so only the FIT from bit injection shows its harm."
        elif not fired or (state and state.never_fired):
            what = "never turned bad" if fired else "never fired"
            allowed = f" The upper limits allow for its chance of {number(state.unseen)}." if state else ""
            remedy = _UPSET_REMEDY if is_upset else "run longer" + ", or use `run.sampling: importance`" * can_help
            yield f"The {name} {what}, so the values say nothing of that harm; {remedy}.{allowed}"
        elif state and finding.plan.is_weighted:
            yield f"The {name} may do harm at ages that no trial met, so the upper limits allow for it."
        elif state and state.is_rare:
            yield f"The {name} fired too seldom to show its worst harm, so the upper limits allow for it."
