"""Warnings about what the figures of one point do not show."""

import math
from collections.abc import Iterator, Sequence

from noisyvote.analysis.estimates.states import UNMET_AGES, State
from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.verdicts.entries import TRAININGS
from noisyvote.analysis.verdicts.failure_rates import uncovered
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.names import metric_title
from noisyvote.wording import Message
from noisyvote_hw.sites.base import KNOWN_SITES


def cautions(finding: Finding) -> Iterator[Message]:
    """Every warning about one point, in the order in which the report gives them."""
    if finding.trials < finding.plan.trials and finding.plan.is_closed:
        yield Message.of("run.exposure_closed", finished=finding.trials, planned=finding.plan.trials)
    elif finding.trials < finding.plan.trials:
        yield Message.of("run.unfinished")
    yield from finding.plan.cautions
    yield from _on_failure_rates(finding)
    yield from finding.plan.obstacles
    if finding.trials:
        yield from _on_effects(finding)
    for measurement in finding.measurements:
        yield from measurement.cautions()
    if finding.trials:
        yield from _on_deaths(finding)
        yield from _on_intervals(finding)
        yield from _on_words(finding)
        yield from _on_power(finding)
        yield from _on_running(finding)


def fewer_sites(finding: Finding, sweep: Sequence[Finding]) -> Iterator[Message]:
    """Warn if a point's FIT leaves out a fault site that another point counts, and so looks better than it is."""
    if finding.fmeda is None:
        return
    counted = {site for other in sweep if other.fmeda for site in other.fmeda.covered}
    if lacking := [KNOWN_SITES[site] for site in finding.fmeda.left_out if site in counted]:
        yield Message.of("run.fewer_sites", sites=lacking)


def is_seen_only_by_injection(finding: Finding, name: str) -> bool:
    """Whether an effect is an upset that no trial met or drew, and whose bits were flipped in turn."""
    plan = finding.plan
    is_drawn = plan.is_weighted and all(state.name != name for state in finding.states)
    is_met = is_drawn or finding.counts[f"{name}.injected"] > 0
    return bool(finding.trials and finding.injection) and plan.effects[name].is_upset and not is_met


def _on_failure_rates(finding: Finding) -> Iterator[Message]:
    plan = finding.plan
    needs_trials = any(METRICS[requirement.metric].needs != "upsets" for requirement in plan.requirements)
    if needs_trials and not plan.trials:
        yield Message.of("run.only_fit_judged")
    if (fmeda := finding.fmeda) is None:
        if plan.sites or plan.injects_nodes:
            yield Message.of("run.injection_unfinished")
    elif not plan.requires_fit:
        yield from _on_unjudged_fit(fmeda)


def _on_unjudged_fit(fmeda: Fmeda) -> Iterator[Message]:
    """Say what a FIT leaves out that is only reported. One that is judged has an entry for each of these."""
    plan = fmeda.plan
    for entry in uncovered(fmeda):
        if entry.source != TRAININGS:
            yield Message.of("fit.not_covered", source=entry.source, basis=entry.basis)
    if plan.fit_cases.is_retrained:
        yield Message.of("fit.first_design")
    if plan.evaluates_on_learnt_rows:
        yield Message.of("fit.training_rows")
    if fmeda.logic and fmeda.logic.loads:
        yield Message.of("logic.loadable_node")


def _on_effects(finding: Finding) -> Iterator[Message]:
    """Warn of the faults and channels that the trials met too seldom to show their harm."""
    plan = finding.plan
    states = {state.name: state for state in finding.states}
    if unmet := states.get(UNMET_AGES):
        yield Message.of("run.unmet_part_of_mission", share=unmet.unseen)
    for name in plan.effects:
        state = states.get(name)
        if name == "deadline" or (plan.is_weighted and state is None):
            continue
        if name.startswith("devices."):
            continue  # its measurement has warnings of its own
        has_acted = finding.counts[f"{name}.injected"] > 0
        if is_seen_only_by_injection(finding, name):
            if not plan.requires_fit:  # or else that is what was asked for, and the summary says so
                yield Message.of("effect.seen_only_by_injection", effect=name)
        elif not has_acted or (state and state.never_fired):
            yield _never_fired(finding, name, state, has_acted)
        elif state and plan.is_weighted:
            yield Message.of("effect.unmet_ages", effect=name)
        elif state and state.is_rare:
            yield Message.of("effect.seldom_fired", effect=name)


def _never_fired(finding: Finding, name: str, state: State | None, has_acted: bool) -> Message:
    """The warning for an effect that never acted, or that acted but never entered its bad state."""
    plan = finding.plan
    if plan.effects[name].is_upset:
        remedy = Message.of("remedy.accelerate")
    else:
        remedy = Message.of("remedy.run_longer", can_be_weighted=plan.can_be_weighted and not plan.is_weighted)
    probability = state.unseen if state else None
    return Message.of("effect.never_fired", effect=name, has_acted=has_acted, remedy=remedy, probability=probability)


def _on_deaths(finding: Finding) -> Iterator[Message]:
    """Warn of each search for the worst nodes to lose that was not exhaustive."""
    if not all(safety.losses["surviving"].deaths.is_certain for safety in finding.safeties):
        yield Message.of("deaths.gains_for_worst_found")
    if finding.plan.requirements:
        return  # no verdict rests on the crashes' search, and each says how it covers the choice
    for name, by_trial in finding.worst_deaths.items():
        if not all(deaths.is_certain for deaths in by_trial):
            yield Message.of("deaths.crash_of_worst_found", effect=name)


def _on_intervals(finding: Finding) -> Iterator[Message]:
    plan = finding.plan
    doubtful = dict.fromkeys(figure.metric for figure in finding.figures.values() if figure.doubt and figure.samples)
    if doubtful:
        yield Message.of("run.doubtful_sampling", metrics=[str(metric_title(metric)) for metric in doubtful])
    for label, reason in finding.unbounded.items():
        yield Message.of("run.unbounded_mse", combiner=label, reason=reason)
    if not (plan.settles or plan.mission_s):
        yield Message.of("run.not_steady", duration_s=plan.duration_s)
    if finding.trials == 1 and finding.persists:
        yield Message.of("run.one_trial_of_lasting_faults")
    elif finding.trials == 1 and plan.design_varies and not plan.requirements:  # a verdict is for that one design
        yield Message.of("run.one_trial_of_varying_design", trains_model=plan.trains_model)


def _on_words(finding: Finding) -> Iterator[Message]:
    if finding.counts["nodes.overflows"]:
        yield Message.of("run.overflows")
    if any(count for name, count in finding.counts.items() if name.endswith(".non_finite")):
        yield Message.of("run.non_finite_words")
    if finding.counts["nodes.wrong_leaves"]:
        yield Message.of("run.wrong_leaves")


def _on_power(finding: Finding) -> Iterator[Message]:
    """Say what centring would save, where most of a limited power goes on the words' means."""
    if finding.first is None:
        return
    design = finding.first.design
    if design.power / 2 < design.power_on_means < design.power:
        saved_db = -10 * math.log10(1 - design.power_on_means / design.power)
        yield Message.of("allocation.power_on_means", saved_db=round(saved_db))


def _on_running(finding: Finding) -> Iterator[Message]:
    plan = finding.plan
    if plan.is_paced:
        yield Message.of("run.paced")
    if plan.stopped and plan.stopped.code != "precision.reached":
        yield Message.of("run.precision_not_reached")
