"""The uncertainty budget of a failure rate in FIT, with a remedy for each entry that leaves a verdict undecided."""

import math
from collections.abc import Iterator, Mapping

from noisyvote.analysis.failure_rates.cases import Spread
from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.analysis.failure_rates.memory import MemorySite
from noisyvote.analysis.failure_rates.sites import FaultSite, Question
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.verdicts.entries import (
    AGE,
    ROWS,
    SAMPLING,
    TRAININGS,
    WORST_NODES,
    Entry,
    UncertaintyBudget,
)
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.run import MAX_DEATH_SETS
from noisyvote.store.records.cases import MOST_TRAININGS, TRIALS_PER_TRAINING, USUAL_TRAININGS
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.protection import FitBudget
from noisyvote.wording import Message

_SPARE_TRAININGS = 3  # times the forecast, as more trainings measure another mean and another spread

_Spreads = Mapping[FaultSite, Spread]


def fit_budget(fmeda: Fmeda, requirement: Requirement, k: int) -> UncertaintyBudget | None:
    """The budget of combiner k's failure rate, summed over the sites; None until the injections have finished."""
    if not fmeda.is_finished:
        return None
    question = Question.of(fmeda.plan, requirement, k)
    spreads = fmeda.spreads(question)
    budget = _budget(fmeda, question, spreads)
    blamed = budget.blamed(requirement.limit)
    adviser = _Adviser(fmeda, question, spreads, requirement, budget, blamed)
    entries = (entry._replace(remedy=adviser.remedy(entry)) if entry in blamed else entry for entry in budget.entries)
    return budget._replace(entries=tuple(entries))


def fit_settings(blamed: list[Entry]) -> tuple[str, ...]:
    """The arguments of `--set` that take all these entries' remedies; none unless more injection is all they need."""
    settings = [_setting(entry.source, entry.remedy) if entry.remedy else None for entry in blamed]
    return tuple(filter(None, settings)) if all(settings) else ()


def _setting(source: str, remedy: Message) -> str | None:
    match remedy.code:
        case "remedy.any_of":
            return next(filter(None, (_setting(source, change) for change in remedy.values["changes"])), None)
        case "remedy.trainings":
            return f"run.trials={remedy.values['trials']}"
        case "remedy.all_death_sets":
            return f"run.max_death_sets={remedy.values['sets']}"
        case "remedy.effort":
            return f"run.injection_effort={remedy.values['effort']:g}"
        case "remedy.injections":
            return f"{source}.injections={remedy.values['injections']}"
        case "remedy.all_rows":
            return f"{source}.rows={remedy.values['rows']}"
    return None


def uncovered(fmeda: Fmeda) -> list[Entry]:
    """The entries that leave every upper limit on a finished FMEDA's rates undecided."""
    question = Question(0, is_silent=True)
    return [entry for entry in _budget(fmeda, question, fmeda.spreads(question)).entries if math.isinf(entry.above)]


def left_to_memory(fmeda: Fmeda) -> list[FitBudget]:
    """Each required upper limit on FIT, less all that no protection of the memory changes.

    It is empty until the injections have finished, and if some source is not covered, as then no protection passes.
    """
    if not (fmeda.plan.requirements and fmeda.is_finished and fmeda.has_memory) or uncovered(fmeda):
        return []
    plan = fmeda.plan
    budgets = []
    for requirement in plan.requirements:
        if requirement.at_most is None or requirement.metric not in ("fit_silent", "fit_detected"):
            continue
        for k, label in enumerate(plan.labels):
            if requirement.combiner in (None, label):
                question = Question.of(plan, requirement, k)
                left = requirement.at_most - _high_beside_memory(fmeda, question)
                budgets.append(FitBudget(k if question.is_silent else len(plan.labels), question.rows, left))
    return list(dict.fromkeys(budgets))


def _high_beside_memory(fmeda: Fmeda, question: Question) -> float:
    spreads = fmeda.spreads(question)
    others = sum(spread.interval.high for site, spread in spreads.items() if not isinstance(site, MemorySite))
    return others + sum(entry.above for entry in _untried_trainings(fmeda, question, spreads))


def _budget(fmeda: Fmeda, question: Question, spreads: _Spreads) -> UncertaintyBudget:
    """The margins within a case also cover a bias, as the value grows with the rows. So they add in full."""
    plan = fmeda.plan
    rows = Message.of("basis.these_rows") if question.rows == "rows" else Message.of("basis.fit.rows")
    entries = [Entry(SAMPLING, Message.of("basis.fit.sampling")), Entry(ROWS, rows)]
    for site, spread in spreads.items():
        first, *others = site.sources
        entries.append(Entry(first, _basis(fmeda, site, question), *spread.own))
        entries += [Entry(source, Message.of("basis.fit.shares_memory", source=first)) for source in others]
    entries += _conditions(plan)
    entries.append(_age(plan, spreads))
    entries += _worst_nodes(plan, spreads)
    entries.append(_trainings(plan, spreads))
    entries += _untried_trainings(fmeda, question, spreads)
    return UncertaintyBudget.of(plan, sum(spread.value for spread in spreads.values()), entries)


def _basis(fmeda: Fmeda, site: FaultSite, question: Question) -> Message:
    results = fmeda.results[site.grid(question.rows).cases[0]]
    rate = site.rate(results, question)
    if question.rows == "unmasked" and not rate.limits.doubt and rate.limits.unmasked > rate.in_field[0]:
        return Message.of("basis.fit.training_rows")
    return site.basis(results, question)


def _conditions(plan: PointPlan) -> Iterator[Entry]:
    """The entries of the effects that are no row of the FMEDA."""
    for path, effect in plan.effects.items():
        if effect.in_fit == "condition":
            yield Entry(path, Message.of("basis.fit.condition"))
        elif path.startswith("devices."):
            yield Entry(path, Message.of("basis.fit.recorded"))
        elif effect.in_fit == "row" or effect.is_upset:
            continue
        elif path.startswith("faults."):
            yield Entry(path, Message.of("basis.fit.no_rate"), math.inf, remedy=Message.of("remedy.declare"))
        else:
            yield Entry(path, Message.of("basis.fit.unsteady"), math.inf, remedy=Message.of("remedy.steady"))


def _age(plan: PointPlan, spreads: _Spreads) -> Entry:
    stretches = len(plan.fit_cases.stretches)
    above = sum(spread.age.above for spread in spreads.values())
    below = sum(spread.age.below for spread in spreads.values())
    if plan.mission_s:
        basis = Message.of("basis.fit.mission", mission_s=plan.mission_s, stretches=stretches)
        return Entry(AGE, basis, above, below, remedy=Message.of("remedy.repair_sooner") if above else None)
    unrepaired = [site.label for site in spreads if math.isinf(site.stay_s)]
    if not unrepaired and stretches == 1:
        return Entry(AGE, Message.of("basis.steady"))
    basis = Message.of("basis.fit.never_settles", unrepaired=unrepaired)
    return Entry(AGE, basis, math.inf, below, remedy=Message.of("remedy.give_mission"))


def _worst_nodes(plan: PointPlan, spreads: _Spreads) -> Iterator[Entry]:
    sets = plan.fit_cases.death_sets
    if sets > len(plan.fit_cases.deaths):
        remedy = Message.of("remedy.fewer_death_sets")
        if sets <= MAX_DEATH_SETS:
            remedy = Message.of("remedy.all_death_sets", sets=sets)
        yield Entry(WORST_NODES, Message.of("basis.fit.one_death_set", sets=sets), math.inf, remedy=remedy)
    elif sets > 1:
        above = sum(spread.worst_nodes.above for spread in spreads.values())
        yield Entry(WORST_NODES, Message.of("basis.fit.death_sets", sets=sets), above)


def _trainings(plan: PointPlan, spreads: _Spreads) -> Entry:
    cases = plan.fit_cases
    if not cases.is_retrained:
        is_one_of_many = plan.is_one_of_many_designs and plan.trains_model
        return Entry(TRAININGS, Message.of("basis.one_training") if is_one_of_many else Message.of("basis.frozen"))
    basis = Message.of("basis.trainings", trainings=cases.trainings)
    if cases.trainings == 1:
        return Entry(TRAININGS, basis, math.inf, math.inf, remedy=Message.of("remedy.run_again"))
    above = sum(spread.trainings.above for spread in spreads.values())
    below = sum(spread.trainings.below for spread in spreads.values())
    return Entry(TRAININGS, basis, above, below, is_statistical=True)


def _untried_trainings(fmeda: Fmeda, question: Question, spreads: _Spreads) -> Iterator[Entry]:
    """For a site that met only the first training, every fault that is not shown to be masked counts in the others."""
    cases = fmeda.plan.fit_cases
    for site, spread in spreads.items():
        if cases.is_retrained and not site.is_tried_on_each_training:
            unmasked = site.rate(fmeda.results[cases.first], question).limits.unmasked
            above = max(unmasked - spread.interval.high, 0)
            basis = Message.of("basis.fit.first_training", site=site.label)
            yield Entry(TRAININGS, basis, above, spread.interval.low, remedy=Message.of("remedy.one_design"))


class _Adviser:
    """Finds the changes that would each shrink a blamed entry to its share of the room below the limit."""

    def __init__(
        self,
        fmeda: Fmeda,
        question: Question,
        spreads: _Spreads,
        requirement: Requirement,
        budget: UncertaintyBudget,
        blamed: list[Entry],
    ) -> None:
        self._fmeda = fmeda
        self._question = question
        self._spreads = spreads
        self._requirement = requirement
        self._blamed = {entry.source for entry in blamed}
        self._is_inside = budget.value <= requirement.limit
        rest = budget._replace(entries=tuple(entry for entry in budget.entries if entry not in blamed)).interval
        room = requirement.limit - rest.high if self._is_inside else rest.low - requirement.limit
        self._share = room / max(sum(entry.remedy is None for entry in blamed), 1)
        self._high = budget.interval.high

    def remedy(self, entry: Entry) -> Message | None:
        if entry.remedy:
            return entry.remedy
        if entry.source == TRAININGS:
            return self._more_trainings(entry.above if self._is_inside else entry.below)
        site = next((site for site in self._spreads if entry.source in site.sources), None)
        return self._for_site(site) if site else None

    def _more_trainings(self, margin: float) -> Message:
        done = self._fmeda.plan.fit_cases.trainings
        needed = _SPARE_TRAININGS * done * (margin / self._share) ** 2 if self._share > 0 else math.inf
        if needed > MOST_TRAININGS and done >= USUAL_TRAININGS:  # with fewer, the margin says little of the spread
            return Message.of("remedy.one_design")
        trainings = math.ceil(min(needed, MOST_TRAININGS))
        trials = TRIALS_PER_TRAINING * trainings
        return Message.of("remedy.trainings", trainings=trainings, trials=trials)

    def _for_site(self, site: FaultSite) -> Message | None:
        question = self._question
        grid = site.grid(question.rows)
        results = [self._fmeda.results[case] for case in grid.cases]
        rates = [site.rate(each, question) for each in results]
        if rates[0].limits.doubt:
            return None
        if self._requirement.at_most is None:
            return Message.of("remedy.more_evidence")
        if question.rows == "unmasked":
            return Message.of("remedy.held_out_rows")
        allowed = self._allowed(site)

        def is_allowed(highs: list[float], for_new_rows: list[float]) -> bool:
            return grid.spread(list(map(Estimate.exact, highs)), for_new_rows).interval.high <= allowed

        def sufficient_changes(on_rows: bool) -> Iterator[Message]:
            """The mildest change of each kind that suffices."""
            for kind in zip(*(site.forecasts(each, question) for each in results), strict=True):
                for forecasts in zip(*kind, strict=False):
                    for_new_rows = [each.for_new_rows for each in forecasts]
                    if is_allowed([each.on_rows for each in forecasts] if on_rows else for_new_rows, for_new_rows):
                        yield forecasts[0].change
                        break

        found = list(sufficient_changes(on_rows=question.rows == "rows"))
        changes = [change for change in found if change.code != "remedy.both"] or found
        highs_on_rows = [rate.limits.on_rows[2] for rate in rates]
        on_rows = question.rows == "field" and is_allowed(highs_on_rows, [rate.in_field[2] for rate in rates])
        if changes or on_rows:
            return Message.of("remedy.any_of", changes=changes, on_rows=on_rows)
        if change := next(sufficient_changes(on_rows=True), None):
            return Message.of("remedy.on_rows_with", change=change)
        return None if self._is_inside else Message.of("remedy.more_evidence")

    def _allowed(self, site: FaultSite) -> float:
        """The highest upper limit of this site with which the requirement passes, once all the remedies are taken."""
        spread = self._spreads[site]
        if not self._is_inside:
            return self._requirement.limit - (self._high - spread.interval.high)
        kept = {AGE: spread.age, WORST_NODES: spread.worst_nodes, TRAININGS: spread.trainings}
        return spread.value + self._share + sum(own.above for source, own in kept.items() if source not in self._blamed)
