"""Judging requirements: one passes or fails only if its whole confidence interval is on one side of the limit."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from noisyvote.analysis.estimates.metrics import CLASS_METRICS, metric_estimate
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.estimates.states import State
from noisyvote.analysis.failure_rates.beam import Measurement
from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.analysis.intervals import TAIL, Estimate
from noisyvote.analysis.verdicts import remedies
from noisyvote.analysis.verdicts.entries import CHEAPEST_DESIGN, CIRCUIT, Entry, UncertaintyBudget
from noisyvote.analysis.verdicts.failure_rates import fit_budget, fit_settings
from noisyvote.analysis.verdicts.figures import Figure, PercentileFigure
from noisyvote.analysis.verdicts.reach import Loss
from noisyvote.analysis.verdicts.remedies import Remedy
from noisyvote.analysis.verdicts.worst import candidates, over_all_sets
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.sites import SiteRecord
from noisyvote.wording import Message
from noisyvote_hw.faults.upset import FIT_S

Verdict = Literal["passes", "fails", "undecided"]
_WORST_FIRST = ["fails", "undecided", "passes", ""]
_WRONG_CHOICES = 0.05  # the share of the sweeps in which the design that is named as the cheapest may break a limit
_OF_LOST_WORDS = ("unanswered", "availability", "detected", "masked")  # the metrics that count lost words
_MOST_ADVISED_SETS = 16  # of nodes, the worst first, for which a remedy is worked out


class Judgement(NamedTuple):
    """One requirement, applied to one combiner."""

    requirement: Requirement
    combiner: str
    budget: UncertaintyBudget | None  # None if the run did not measure the metric
    remedy: Remedy | None = None  # unless it is decided. An infinite figure has one too, which says why it is
    holds_for_s: float | None = None  # for how long the verdict holds, if not for any length of service
    is_complement: bool = False  # whether the budget is that of 1 minus the metric

    @property
    def estimate(self) -> Estimate | None:
        """The interval that is judged."""
        if self.budget is None:
            return None
        metric = METRICS[self.requirement.metric]
        lowest = -math.inf if self.requirement.metric == "mse_noise" else 0
        interval = self.budget.interval.clipped(lowest, 1 if metric.is_rate else math.inf)
        return interval.complement() if self.is_complement else interval

    @property
    def budget_limit(self) -> float:
        """The requirement's limit, in the terms of the budget."""
        return 1 - self.requirement.limit if self.is_complement else self.requirement.limit

    @property
    def is_ceiling(self) -> bool:
        """Whether that limit is an upper one."""
        return (self.requirement.at_most is not None) != self.is_complement

    @property
    def verdict(self) -> Verdict:
        return verdict_on(self.requirement, self.estimate)

    @property
    def reason(self) -> Message | None:
        return self.remedy.reason if self.remedy else None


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


def judgements(trials: TrialSamples, fmeda: Fmeda) -> Iterator[Judgement]:
    """Judge every requirement, for each combiner to which it applies. One that was not measured is undecided."""
    plan = trials.plan
    for requirement in plan.requirements:
        for label in judged_labels(requirement, plan):
            k = plan.labels.index(label) if label else 0
            if METRICS[requirement.metric].needs == "upsets":
                yield _on_failure_rate(requirement, fmeda, k)
            elif trials:
                yield _on_trials(requirement, label, trials, k, fmeda)
            else:
                yield Judgement(requirement, label, None, Remedy(Message.of("undecided.not_simulated")))


def among(judgement: Judgement, designs: int, trials: int) -> Judgement:
    """The judgement of a design that may be chosen from this many, any of which could pass by chance.

    Each design is given an equal share of the chance of a wrong choice (Bonferroni). A margin grows at most as the
    logarithm of the chance beyond it, as that of a count of 0 does.
    """
    growth = math.log(_WRONG_CHOICES / designs) / math.log(TAIL)
    if (budget := judgement.budget) is None or growth <= 1:
        return judgement
    limit = judgement.budget_limit
    if not judgement.is_ceiling:
        budget, limit = budget.negated(), -limit
    margin = math.hypot(*(entry.above for entry in budget.entries if entry.is_statistical))
    entry = Entry(CHEAPEST_DESIGN, Message.of("basis.cheapest", designs=designs), (growth - 1) * margin)
    wider = budget._replace(entries=(*budget.entries, entry))
    widened = judgement._replace(budget=wider if judgement.is_ceiling else wider.negated())
    if widened.verdict == judgement.verdict:
        return widened
    return widened._replace(remedy=remedies.for_choice(wider, limit, trials))


def allowing_for_dead_boards(judgement: Judgement, devices: Iterable[Measurement], is_finished: bool) -> Judgement:
    """A board that died is not covered by the trials which it survived, so that only a failure stands.

    Once all the trials have been run again, that concerns only the metrics that count lost words.
    """
    metric = judgement.requirement.metric
    dead = next((device for device in devices if device.fatal_trials), None)
    if dead is None or METRICS[metric].needs == "upsets" or (is_finished and metric not in _OF_LOST_WORDS):
        return judgement
    basis = Message.of("undecided.dead_board", device=dead.label, trial=dead.fatal_trials[0])
    return _not_covered(judgement, f"devices.{dead.label}", basis)


def allowing_for_obstacles(judgement: Judgement, plan: PointPlan) -> Judgement:
    """A design that cannot be built as it was simulated passes nothing, so that only a failure stands."""
    if not plan.obstacles:
        return judgement
    return _not_covered(judgement, CIRCUIT, Message.of("undecided.cannot_be_built", obstacles=plan.obstacles))


def _not_covered(judgement: Judgement, source: str, basis: Message) -> Judgement:
    """The judgement with one more source of uncertainty, which has no limit."""
    if budget := judgement.budget:
        entry = Entry(source, basis, math.inf, 0 if judgement.is_ceiling else math.inf)
        judgement = judgement._replace(budget=budget._replace(entries=(*budget.entries, entry)))
    return judgement._replace(remedy=Remedy(basis)) if judgement.verdict == "undecided" else judgement


def judged_labels(requirement: Requirement, plan: PointPlan) -> list[str]:
    """The combiners to which a requirement applies. An empty label stands for the hardware."""
    metric = METRICS[requirement.metric]
    if not metric.per_combiner:
        return [""]
    if requirement.combiner:
        return [requirement.combiner]
    return [entry.label for entry in plan.combiners if entry.kind == "guarded" or metric.needs != "guard"]


def _on_failure_rate(requirement: Requirement, fmeda: Fmeda, k: int) -> Judgement:
    """Judge a requirement on FIT."""
    budget = fit_budget(fmeda, requirement, k)
    judgement = Judgement(requirement, fmeda.plan.labels[k], budget, None, fmeda.plan.mission_s)
    if budget is None:
        return judgement._replace(remedy=Remedy(Message.of("undecided.injection_unfinished")))
    if judgement.verdict != "undecided":
        return judgement
    settings = fit_settings(budget.blamed(requirement.limit))
    return judgement._replace(remedy=remedies.from_entries(budget, requirement.limit)._replace(settings=settings))


def _on_trials(requirement: Requirement, label: str, trials: TrialSamples, k: int, fmeda: Fmeda) -> Judgement:
    """Judge a requirement on a metric that the trials measure, for each set of nodes that a worst crash can take."""
    sets, choice = candidates(trials, k, requirement)
    losses = [Loss(samples, k, requirement) for samples in sets]
    if choice is None:
        return _on_figure(requirement, label, losses[0], fmeda)

    each = [(_on_figure(requirement, label, loss, fmeda, advises=False), loss) for loss in losses]
    worst = next((judgement for judgement, _ in each if judgement.verdict == "fails"), each[0][0])
    if worst.budget is None or math.isinf(worst.budget.value):
        return worst
    budgets = [judgement.budget for judgement, _ in each if judgement.budget]
    is_ceiling = worst.is_ceiling
    whole = worst._replace(budget=over_all_sets(worst.budget, budgets, choice, is_ceiling))
    if whole.verdict != "undecided":
        return whole

    # Failing takes only the worst set, and passing takes every one.
    undecided = [loss for judgement, loss in each if judgement.verdict == "undecided"]
    is_past_limit = (worst.budget.value > whole.budget_limit) == is_ceiling
    advised = undecided[:1] if is_past_limit else undecided[:_MOST_ADVISED_SETS]
    of_sets = [] if worst.verdict == "fails" else [_on_figure(requirement, label, loss, fmeda) for loss in advised]
    needed = [judgement.remedy for judgement in of_sets if judgement.remedy]
    return whole._replace(remedy=remedies.for_death_sets(worst.budget, choice, whole.budget_limit, needed, len(trials)))


def _on_figure(requirement: Requirement, label: str, loss: Loss, fmeda: Fmeda, advises: bool = True) -> Judgement:
    """Judge a requirement on one sample of a metric. Unless it `advises`, an undecided verdict gets no remedy."""
    trials = loss.trials
    measured = metric_estimate(trials, loss.k, requirement.metric)
    if measured is None:
        return Judgement(requirement, label, None, Remedy(Message.of("undecided.no_occasion")))
    sites = [_site_state(site, loss, fmeda, requirement.over) for site in trials.plan.sites]
    kind = PercentileFigure if METRICS[loss.metric].percentile else Figure
    figure = kind(loss, measured, requirement.over == "field", sites)

    budget = figure.budget()
    judgement = Judgement(requirement, label, budget, None, _holds_for_s(trials.plan), loss.is_complement)
    if math.isinf(budget.value):
        return judgement._replace(remedy=Remedy(budget.entries[0].basis))
    if advises and judgement.verdict == "undecided":
        return judgement._replace(remedy=remedies.for_figure(figure, judgement.budget_limit))
    return judgement


def _holds_for_s(plan: PointPlan) -> float | None:
    """The length of service for which a verdict from the trials holds; None if it holds for any."""
    return plan.duration_s if plan.recorded_nodes else plan.mission_s


def _site_state(site: SiteRecord, loss: Loss, fmeda: Fmeda, over: str) -> State:
    """The state in which a site has a fault that can raise this loss. Its chance is infinite if it grows for ever."""
    plan, name = loss.trials.plan, f"sites.{site.label}"
    spans = [result.word_span for result in loss.trials.trial_results]
    reach = None if None in spans else max(filter(None, spans), default=0)
    counts_silent, counts_detected = loss.required != "detected", loss.required != "silent"
    repair_s = plan.mission_s or math.inf

    if not loss.is_of_faulty_hardware or (loss.falls_with_losses and loss.is_ceiling):
        chance = 0.0
    elif site.declared:
        _, detected, silent = site.declared
        chance = _share_of_time(silent * counts_silent + detected * counts_detected, repair_s)
    elif (logic := fmeda.logic) is None:
        chance = math.inf
    else:
        spoilt = fmeda.silent_share(loss.k, over)
        flagged = _share_of_time(
            logic.detected[loss.k].in_field[2], min(logic.reconfigure_every_s or math.inf, repair_s)
        )
        is_of_a_class = loss.metric in ("balanced_error", *CLASS_METRICS)
        chance = flagged if counts_detected else 0
        if counts_silent and is_of_a_class:  # all the spoilt results may be of that class
            stay_s = min(logic.reconfigure_every_s or math.inf, repair_s)
            chance += _share_of_time(logic.silent[loss.k].in_field[2], stay_s)
        elif counts_silent:
            chance += spoilt.high if spoilt else math.inf
    return State(name, math.inf, chance, math.inf, reach, never_fired=True, is_rare=True)


def _share_of_time(fit: float, repair_s: float) -> float:
    """An upper limit on the share of the time with a fault, if they come at this rate and all are repaired so often."""
    if not fit:
        return 0
    return min(fit / FIT_S * repair_s / 2, 1) if repair_s < math.inf else math.inf
