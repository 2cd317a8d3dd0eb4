"""All that is concluded about one point."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from noisyvote.engine.tally import Tally
from noisyvote.reliability import agreement
from noisyvote.reliability.comparisons import Comparison, budget, comparisons
from noisyvote.reliability.estimates import Figure, figures
from noisyvote.reliability.intervals import Estimate
from noisyvote.reliability.plan import Plan
from noisyvote.reliability.requirements import Judgement, judgements
from noisyvote.reliability.trials import Trials, pooled
from noisyvote.reliability.vulnerability import Injection
from noisyvote_hw.arrays import Floats

_GROUPS = 20


class WorstCase(NamedTuple):
    size: float
    trial: int
    inference: int


@dataclass(eq=False)
class Finding:
    plan: Plan
    trials: int = 0  # those that are finished
    first: Tally | None = None
    injection: Injection | None = None
    figures: dict[tuple[str, str], Figure] = field(default_factory=dict)  # by combiner and metric
    tests: list[agreement.Test] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    budgets: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    worst: dict[str, WorstCase] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    trials_hit: Counter[str] = field(default_factory=Counter)  # in how many trials each count was above 0
    costs: dict[str, float] = field(default_factory=dict)  # means over the trials
    grouped: dict[str, Floats] = field(default_factory=dict)  # the headline metric in groups of trials, by combiner
    lag_s: float | None = None

    def estimate(self, combiner: str, metric: str) -> Estimate | None:
        figure = self.figures.get((combiner, metric))
        return figure.estimate if figure else None

    @property
    def judgements(self) -> list[Judgement]:
        return list(judgements(self.plan, self.figures))

    @property
    def passes(self) -> bool:
        return all(judgement.verdict == "passes" for judgement in self.judgements)


def find(trials: Trials, injection: Injection | None = None) -> Finding:
    finding = Finding(trials.plan, len(trials), injection=injection)
    if trials:
        _add_trials(finding, trials)
    if injection:
        _add_injection(finding, injection)
    if trials.plan.scrub_every_s:
        finding.costs["scrubs_per_s"] = 1 / trials.plan.scrub_every_s
    return finding


def _add_trials(finding: Finding, trials: Trials) -> None:
    finding.first, headline = trials.tallies[0], trials.headline
    finding.figures = {(figure.combiner, figure.metric): figure for figure in figures(trials)}
    finding.tests, finding.comparisons = list(agreement.tests(trials)), list(comparisons(trials))
    groups = min(_GROUPS, len(trials))
    for k, label in enumerate(trials.plan.labels):
        finding.budgets[label] = budget(trials, k)
        sums, scores = trials.sums(k, headline), trials.scores(k)
        finding.grouped[label] = np.array([pooled(sums[group::groups]) for group in range(groups)])
        if cases := [
            WorstCase(one.worst.size, trial, one.worst.inference) for trial, one in enumerate(scores) if one.worst
        ]:
            finding.worst[label] = max(cases, key=lambda case: case.size)
        for score in scores if "lasting_found" in scores[0].sums else ():
            found = score.sums["lasting_found"]
            finding.counts.update({f"guard.{label}.found": int(found.total), f"guard.{label}.lasting": found.n})
    for tally in trials.tallies:
        finding.counts.update(
            tally.counts | {"nodes.wrong_leaves": tally.design.wrong_leaves, "inferences": tally.inferences}
        )
        finding.trials_hit.update(name for name, count in tally.counts.items() if count)
    finding.lag_s = max((tally.lag_s for tally in trials.tallies if tally.lag_s is not None), default=None)
    costs = [_costs(tally) for tally in trials.tallies]
    finding.costs = {name: float(np.mean([one[name] for one in costs])) for name in costs[0]}


def _costs(tally: Tally) -> dict[str, float]:
    design, gains = tally.design, np.array(tally.design.gains)
    costs = {
        "energy_j": None if tally.energy_j is None else tally.energy_j / tally.inferences,
        "memory_bits": design.memory_bits,
        "sent_bits": None if design.word_bits is None else int(np.sum(design.word_bits, where=gains > 0)),
        "power": design.power,
        "live_nodes": np.count_nonzero(gains),
    }
    return {name: float(cost) for name, cost in costs.items() if cost is not None}


def _add_injection(finding: Finding, injection: Injection) -> None:
    own = injection.protections[injection.protection]
    finding.costs.setdefault("memory_bits", own.bits)
    if own.rates:
        for label, silent in zip(finding.plan.labels, own.rates.fit_silent, strict=True):
            for metric, triple in (("fit_silent", silent), ("fit_detected", own.rates.fit_detected)):
                finding.figures[label, metric] = Figure(label, metric, Estimate(*triple))
