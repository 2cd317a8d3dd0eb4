"""The conclusions about one point of a sweep, gathered in one object."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from noisyvote.analysis.estimates import agreement
from noisyvote.analysis.estimates.metrics import MetricEstimate, figures, metric_estimate
from noisyvote.analysis.estimates.mission import by_age
from noisyvote.analysis.estimates.paired import Comparison, FixedPointCost, budget, comparisons, fixed_point_cost
from noisyvote.analysis.estimates.samples import Series, TrialSamples
from noisyvote.analysis.estimates.states import State
from noisyvote.analysis.failure_rates.beam import Measurement, measurements
from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.verdicts.requirements import (
    Judgement,
    allowing_for_dead_boards,
    allowing_for_obstacles,
    judged_labels,
    judgements,
    worst_verdict,
)
from noisyvote.analysis.verdicts.worst import worst_samples
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.store.records.cases import Case, CaseResults
from noisyvote.store.records.injection import InjectionResult
from noisyvote.store.records.metric_values import same_sums
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.protection import ProtectionMix
from noisyvote.store.records.trial import Deaths, Safety, TrialLog, TrialResult
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.memory.footprint import Footprint

_GROUPS = 20  # the most groups of trials for a jackknife


class WorstCase(NamedTuple):
    """The size of a combiner's worst error, and where to replay it."""

    size: float
    trial: int
    inference: int


@dataclass(eq=False)
class Finding:
    """All that is concluded about one point: its estimates, comparisons, error budgets, counts, costs and verdicts."""

    plan: PointPlan
    trials: int = 0  # those that are finished
    persists: bool = False  # whether some random choice of the hardware outlives an inference
    first: TrialResult | None = None  # the first trial
    injection: InjectionResult | None = None
    fmeda: Fmeda | None = None  # if the point has a FIT, and all its injections are finished
    figures: dict[tuple[str, str], MetricEstimate] = field(default_factory=dict)  # by combiner and metric
    tests: list[agreement.AgreementTest] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    budgets: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    worst: dict[str, WorstCase] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    trials_hit: Counter[str] = field(default_factory=Counter)  # in how many trials each count was above 0
    costs: dict[str, float] = field(default_factory=dict)  # means over the trials
    mix: ProtectionMix | None = None  # the cheapest that meets the requirements on FIT, if there are any
    measurements: list[Measurement] = field(default_factory=list)  # of the recorded devices
    footprint: Footprint | None = None  # the parts of its cost in bits
    grouped: dict[str, Floats] = field(default_factory=dict)  # the headline metric in groups of trials, by combiner
    grouped_metric: str = ""  # the name of that metric
    grouped_power: Floats = field(default_factory=lambda: np.zeros(1))  # the power sent, in the same groups
    lag_s: float | None = None  # the most by which a paced run fell behind the wall clock
    judgements: list[Judgement] = field(default_factory=list)
    states: list[State] = field(default_factory=list)
    unbounded: dict[str, Message] = field(default_factory=dict)  # by combiner, why its MSE has no upper limit
    by_age: dict[tuple[str, str], dict[float, Estimate]] = field(default_factory=dict)  # by combiner and metric
    confusion: dict[str, Floats] = field(default_factory=dict)  # by combiner: counts by true class and decision
    fixed_point: dict[str, FixedPointCost] = field(default_factory=dict)  # by combiner
    safeties: list[Safety] = field(default_factory=list)  # of each trial, if the gains plan for deaths
    worst_deaths: dict[str, list[Deaths]] = field(default_factory=dict)  # of each trial, by the crash's name
    # By requirement and combiner, the deaths that are worst for it: in each trial, by the crash's name
    judged_deaths: dict[tuple[Requirement, str], list[dict[str, Deaths]]] = field(default_factory=dict)

    def estimate(self, combiner: str, metric: str) -> Estimate | None:
        """A combiner's measured metric, or the hardware's if `combiner` is empty; None if it was not measured."""
        figure = self.figures.get((combiner, metric))
        return figure.estimate if figure else None

    def excess(self, combiner: str, baseline: str, metric: str) -> Estimate | None:
        """By how much a combiner's metric exceeds the baseline's, as a paired difference; None if not compared."""
        found = {comparison[:3]: comparison.difference for comparison in self.comparisons}
        reverse = found.get((baseline, combiner, metric))
        return reverse.negated() if reverse else found.get((combiner, baseline, metric))

    @property
    def has_results(self) -> bool:
        """Whether it has a finished trial, a finished injection, or the log of a board."""
        return bool(self.trials or self.injection or self.fmeda or self.measurements)

    @property
    def trivial_error(self) -> float | None:
        """The error of always answering the commonest class, against which `error` is to be read."""
        return estimate.value if (estimate := self.estimate("", "trivial_error")) else None

    @property
    def verdict(self) -> str:
        """The worst of its requirements' verdicts; empty if it has none."""
        return worst_verdict(judgement.verdict for judgement in self.judgements)

    @property
    def passes(self) -> bool:
        """Whether every requirement is shown to be met, which holds too if there are none."""
        return self.verdict in ("", "passes")


def with_verdict(findings: Iterable[Finding], verdict: str) -> list[tuple[Finding, Judgement]]:
    """Every judgement that has this verdict, with its point."""
    return [(finding, check) for finding in findings for check in finding.judgements if check.verdict == verdict]


def find(
    trials: TrialSamples,
    injected: Mapping[Case, CaseResults] | None = None,
    board_logs: Mapping[str, list[TrialLog]] | None = None,
) -> Finding:
    """Analyse one point's trials, its injections and its boards' logs. Any may be absent."""
    fmeda = Fmeda(trials.plan, injected or {})
    injection = fmeda.injection
    finding = Finding(trials.plan, len(trials), injection=injection)
    finding.measurements = measurements(trials.plan, trials.trial_results, board_logs or {})
    if trials:
        _add_trials(finding, trials)
    if injection:
        finding.costs.setdefault("memory_bits", injection.protections[injection.protection].bits)
    if fmeda.is_finished:
        _add_failure_rates(finding, fmeda)
    if trials.plan.scrub_every_s:
        finding.costs["scrubs_per_s"] = 1 / trials.plan.scrub_every_s
    _add_footprint_and_price(finding, trials)
    is_finished = len(trials) >= trials.plan.trials
    for judgement in judgements(trials, fmeda):
        buildable = allowing_for_obstacles(judgement, trials.plan)
        finding.judgements.append(allowing_for_dead_boards(buildable, finding.measurements, is_finished))
    return finding


def _add_footprint_and_price(finding: Finding, trials: TrialSamples) -> None:
    """Extend the cost in bits from the memory images to all that is built, and add up the price."""
    costs = finding.costs
    plan = finding.plan
    designs = [result.design for result in trials.trial_results] or filter(None, [finding.injection])
    if "memory_bits" in costs:
        coder_bits = round(np.mean([design.coder_bits for design in designs]))
        finding.footprint = Footprint.of(round(costs["memory_bits"]), coder_bits, plan.counts_memory_copy)
        costs["memory_bits"] = finding.footprint.bits
    if plan.prices and costs and plan.prices.by_cost.keys() - {"scrubs_per_s"} <= costs.keys():
        costs["price"] = sum(price * costs.get(name, 0) for name, price in plan.prices.by_cost.items())


def _add_trials(finding: Finding, trials: TrialSamples) -> None:
    finding.first = trials.trial_results[0].model_copy(update={"other_deaths": None, "at_extremes": {}})
    finding.persists = trials.persistence > 0
    finding.states = trials.states.all
    finding.figures = {(figure.combiner, figure.metric): figure for figure in figures(trials)}
    finding.tests = list(agreement.tests(trials))
    with_own_deaths = _add_worst_deaths(finding, trials)
    finding.comparisons = list(comparisons(trials, with_own_deaths))
    for k, label in enumerate(trials.plan.labels):
        _add_combiner(finding, trials, k, label)
        _add_courses(finding, trials, k, with_own_deaths)
    for result in trials.trial_results:
        finding.counts.update(result.counts)
        finding.counts.update({"nodes.wrong_leaves": result.design.wrong_leaves, "inferences": result.inferences})
        finding.trials_hit.update(name for name, count in result.counts.items() if count)
        if result.design.safety:
            finding.safeties.append(result.design.safety)
        for name, deaths in result.design.worst_deaths.items():
            finding.worst_deaths.setdefault(name, []).append(deaths)
    finding.lag_s = max((result.lag_s for result in trials.trial_results if result.lag_s is not None), default=None)
    costs = [_costs(result) for result in trials.trial_results]
    finding.costs = {name: float(np.mean([cost[name] for cost in costs])) for name in costs[0]}
    powers = np.array([cost["power"] for cost in costs])
    groups = min(_GROUPS, len(trials))
    finding.grouped_power = np.array([powers[group::groups].mean() for group in range(groups)])
    finding.grouped_metric = trials.headline


def _add_worst_deaths(finding: Finding, trials: TrialSamples) -> dict[tuple[str, str], TrialSamples]:
    """Take each required figure from the runs with its own worst deaths, and return those by combiner and metric."""
    plan = trials.plan
    required: dict[tuple[str, str], TrialSamples] = {}
    for requirement in plan.requirements:
        for label in judged_labels(requirement, plan):
            if samples := worst_samples(trials, plan.labels.index(label) if label else 0, requirement):
                required.setdefault((label, requirement.metric), samples)
                found = [result.design.worst_deaths for result in samples.trial_results]
                finding.judged_deaths[requirement, label] = found
    taken = {(label, other): samples for (label, metric), samples in required.items() for other in same_sums(metric)}
    taken |= required
    for (label, metric), samples in taken.items():
        if figure := metric_estimate(samples, plan.labels.index(label) if label else 0, metric):
            finding.figures[label, metric] = figure
        own = {test[:2]: test for test in agreement.tests(samples) if test[:2] == (label, metric)}
        finding.tests = [own.get(test[:2], test) for test in finding.tests]
    return taken


def _add_courses(
    finding: Finding, trials: TrialSamples, k: int, with_own_deaths: dict[tuple[str, str], TrialSamples]
) -> None:
    """Add how combiner k's figures vary with age and between groups of trials."""
    label = trials.plan.labels[k]
    if trials.plan.mission_s:
        for metric in (trials.headline, "unanswered", "silent"):
            samples = with_own_deaths.get((label, metric), trials)
            if samples.has(k, metric) and (metric == trials.headline or samples.series(k, metric).mean):
                finding.by_age[label, metric] = by_age(trials.plan, samples.trial_results, k, metric)
    sums = with_own_deaths.get((label, trials.headline), trials).series(k, trials.headline).sums
    groups = min(_GROUPS, len(trials))
    finding.grouped[label] = np.array([Series(k, sums[group::groups]).mean for group in range(groups)])


def _add_combiner(finding: Finding, trials: TrialSamples, k: int, label: str) -> None:
    finding.budgets[label] = budget(trials, k)
    if cost := fixed_point_cost(trials, k):
        finding.fixed_point[label] = cost
    if reason := trials.unbounded(k):
        finding.unbounded[label] = reason
    if classes := len(trials.scores(k)[0].confusion):
        finding.confusion[label] = np.zeros((classes, classes + 1))
        for score in trials.scores(k):
            for true, decisions in score.confusion.items():
                finding.confusion[label][true, list(decisions)] += list(decisions.values())
    worst = [(trial, score.worst) for trial, score in enumerate(trials.scores(k)) if score.worst]
    if worst:
        trial, case = max(worst, key=lambda pair: pair[1].size)
        finding.worst[label] = WorstCase(case.size, trial, case.inference)
    if trials.has(k, "lasting_found"):
        for found in trials.series(k, "lasting_found").sums:
            finding.counts.update({f"guard.{label}.found": int(found.total), f"guard.{label}.lasting": found.n})


def _costs(result: TrialResult) -> dict[str, float]:
    """What one trial's design costs in energy, memory, bits sent, power and live nodes, where each applies."""
    design = result.design
    gains = np.array(design.gains)
    words = len(result.classes) or 1
    costs = {
        "energy_j": None if result.energy_j is None else result.energy_j / result.inferences,
        "memory_bits": design.memory_bits,
        "sent_bits": None if design.word_bits is None else words * int(np.sum(design.word_bits, where=gains > 0)),
        "power": design.power,
        "live_nodes": np.count_nonzero(gains),
    }
    return {name: float(cost) for name, cost in costs.items() if cost is not None}


def _add_failure_rates(finding: Finding, fmeda: Fmeda) -> None:
    finding.fmeda = fmeda
    if fmeda.logic:
        finding.costs["luts"] = fmeda.logic.luts
    for label in finding.plan.labels:
        total = fmeda.total(label)
        for metric, estimate in (("fit_silent", total.silent), ("fit_detected", total.detected)):
            finding.figures[label, metric] = MetricEstimate(label, metric, estimate)
