"""Verdicts under `crash: {worst: K}`, which must hold for the set of nodes that is worst for each required figure.

The nodes that do most harm depend on the combiner and the metric, so each requirement is judged with its own worst set,
on the evaluation rows. Several such crashes are chosen together, so their numbers of sets multiply.

| Sets | What is run | The verdict |
|---|---|---|
| Up to `run.max_death_sets` | Each trial once for each set, with the same draws | It passes if every set does |
| Up to 5,000, if sets × nodes × rows is at most 10⁹ and there is a closed form | The 8 worst sets by that form | It
  passes if those do |
| Otherwise | Only the worst set that was found for the first combiner | It fails if that set does, and is else
  undecided |

In the results, a required figure is that of its worst set. Other figures, the error budget and `trace` keep the first
combiner's set, which is found on the training rows. The other sets run in software, in place of any device, and a
recorded device is refused.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.analysis.estimates.metrics import metric_estimate
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.intervals.confidence import TAIL, Z
from noisyvote.analysis.verdicts.entries import WORST_NODES, Entry, UncertaintyBudget
from noisyvote.analysis.verdicts.reach import Loss
from noisyvote.scenario.schema.deaths import depends_on_deaths
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.run import MAX_DEATH_SETS
from noisyvote.store.records.metric_values import ranking_value
from noisyvote.store.records.trial import Histogram, TrialResult
from noisyvote.wording import Message

_TRIALS_FOR_NOISE = 20  # from which the noise of a single trial's figure is estimated

_Nodes = tuple[tuple[int, ...], ...]  # those that each worst crash took


class _Run(NamedTuple):
    """One trial with one set of deaths. A harm is larger the worse the run does against the requirement."""

    result: TrialResult
    measured_harm: float
    exact_harm: float | None  # by the closed form

    @property
    def nodes(self) -> _Nodes:
        return tuple(tuple(sorted(deaths.nodes)) for deaths in self.result.design.worst_deaths.values())


def candidates(trials: TrialSamples, k: int, requirement: Requirement) -> tuple[list[TrialSamples], Entry | None]:
    """The samples on which to judge a requirement for combiner k, the worst first, and the entry for that choice.

    The verdict is the worst of theirs. The entry's margins are on the loss, as all in an uncertainty budget are.
    Without a worst crash there is no entry.
    """
    if not (trials and trials.trial_results[0].design.worst_deaths):
        return [trials], None
    if not depends_on_deaths(requirement):
        is_fit = METRICS[requirement.metric].needs == "upsets"  # which the trials do not measure
        return [trials], None if is_fit else Entry(WORST_NODES, Message.of("basis.deaths_without_effect"))
    ranking = _Ranking(trials, k, requirement)
    return ranking.samples, ranking.entry()


def worst_samples(trials: TrialSamples, k: int, requirement: Requirement) -> TrialSamples | None:
    """The trials with the deaths that are worst for this requirement and combiner; None if it has no such choice."""
    if trials and trials.trial_results[0].design.worst_deaths and depends_on_deaths(requirement):
        return _Ranking(trials, k, requirement).samples[0]
    return None


def over_all_sets(
    worst: UncertaintyBudget, each: Sequence[UncertaintyBudget], choice: Entry, is_ceiling: bool
) -> UncertaintyBudget:
    """The worst set's budget with the entry for the choice, widened until it holds the limit of every other set.

    `is_ceiling` says that the requirement limits the loss from above.
    """
    _, low, high = worst.interval
    highest = max(budget.interval.high for budget in each)
    lowest = min(budget.interval.low for budget in each)
    entries = [*worst.entries, choice]
    if is_ceiling and highest > high:
        entries.append(Entry(WORST_NODES, Message.of("basis.other_death_set"), above=highest - high))
    elif not is_ceiling and lowest < low:
        entries.append(Entry(WORST_NODES, Message.of("basis.other_death_set"), below=low - lowest))
    return worst._replace(entries=tuple(entries))


class _Ranking:
    """The runs of all trials, arranged into samples of which each has one run of every trial.

    For a frozen design a sample is one set of deaths. Where each trial has its own model, the first sample has each
    trial's worst set, the second its next worst, and so on. The later ones matter if they were measured less exactly.
    """

    def __init__(self, trials: TrialSamples, k: int, requirement: Requirement) -> None:
        self._trials = trials
        self._k = k
        self._requirement = requirement
        self._sign = -1 if requirement.at_most is None else 1
        by_trial = [[self._run(result) for result in _results_of(trial)] for trial in trials.trial_results]
        self._is_exact = all(run.exact_harm is not None for runs in by_trial for run in runs)
        self._by_set = sorted(_by_set(by_trial), key=self._harm, reverse=True)
        arranged = self._by_rank(by_trial) if trials.plan.design_varies or not self._by_set else self._by_set
        # A set can leave a metric no occasion, as when the only node that a guard could catch is dead.
        arranged = [runs for runs in arranged if self._harm(runs) > -math.inf] or arranged[:1]
        self.samples = [self._as_samples(runs) for runs in arranged]

    def _run(self, result: TrialResult) -> _Run:
        measured = _measured_value(result, self._k, self._requirement)
        exact = ranking_value(result.scores[self._k].forecast.values, self._requirement.metric)
        measured_harm = -math.inf if measured is None else self._sign * measured
        return _Run(result, measured_harm, None if exact is None else self._sign * exact)

    def _harm(self, runs: Sequence[_Run]) -> float:
        """The mean harm of some runs, by the closed form if all sets have one."""
        harms = [(run.exact_harm or 0) if self._is_exact else run.measured_harm for run in runs]
        known = [harm for harm in harms if harm > -math.inf]
        return sum(known) / len(known) if known else -math.inf

    def _by_rank(self, by_trial: list[list[_Run]]) -> list[list[_Run]]:
        """Each trial's worst run, then its next worst. A trial with fewer sets than others repeats its last."""
        ordered = [sorted(runs, key=lambda run: self._harm([run]), reverse=True) for runs in by_trial]
        return [[runs[min(rank, len(runs) - 1)] for runs in ordered] for rank in range(max(map(len, ordered)))]

    def _as_samples(self, runs: Sequence[_Run]) -> TrialSamples:
        return TrialSamples(self._trials.plan, (run.result for run in runs))

    def entry(self) -> Entry:
        """How the choice is covered, or why it is not."""
        others = [result.other_deaths for result in self._trials.trial_results]
        known = [each for each in others if each]
        if len(known) < len(others):
            searched = [deaths for each in self._trials.trial_results for deaths in each.design.worst_deaths.values()]
            if all(deaths.sets == 1 for deaths in searched):
                return Entry(WORST_NODES, Message.of("basis.one_death_set"))
            return self._not_covered(Message.of("basis.death_sets_not_run"), Message.of("remedy.run_again"))

        sets = max(each.sets for each in known)
        unfinished = [each for each in known if len(each.results) + 1 < each.sets]
        if any((self._k, self._requirement.metric) not in each.ranked for each in unfinished):
            too_many = Message.of("basis.many_death_sets", sets=sets)
            if sets > MAX_DEATH_SETS:
                return self._not_covered(too_many, Message.of("remedy.fewer_death_sets"))
            return self._not_covered(too_many, Message.of("remedy.all_death_sets", sets=sets))
        if sets == 1:
            return Entry(WORST_NODES, Message.of("basis.one_death_set"))
        if unfinished:
            basis = Message.of("basis.death_sets_ranked", sets=sets)
        else:
            basis = Message.of("basis.death_sets_run", sets=sets)
        bias = self._selection_bias()
        remedy = Message.of("remedy.longer_trials") if bias and self._trials.plan.design_varies else None
        if self._is_worse_above:
            return Entry(WORST_NODES, basis, below=bias, remedy=remedy)
        return Entry(WORST_NODES, basis, above=bias, remedy=remedy)

    @property
    def _is_worse_above(self) -> bool:
        """Whether a higher loss does worse against the requirement, as it does unless that sets a floor on it."""
        return Loss(self._trials, self._k, self._requirement).is_ceiling

    def _not_covered(self, basis: Message, remedy: Message) -> Entry:
        """A set that was not run can only be worse, so a requirement that fails still does."""
        if self._is_worse_above:
            return Entry(WORST_NODES, basis, above=math.inf, remedy=remedy)
        return Entry(WORST_NODES, basis, below=math.inf, remedy=remedy)

    def _selection_bias(self) -> float:
        """By how much chance may make the worst of many measurements look worse than any set is.

        It can only turn a failure into an undecided verdict. A pass needs every set to pass, and so no allowance.
        """
        worst = self.samples[0]
        value, margin = self._value_and_margin(worst)
        if not math.isfinite(value):
            return 0
        widening = (
            -scipy.special.ndtri(TAIL / len(self.samples)) / Z
        )  # Bonferroni's, for as many intervals as there are sets
        of_sets = (widening - 1) * margin if len(self.samples) > 1 else 0
        if not self._trials.plan.design_varies:
            return float(of_sets)
        if self._is_exact:
            return 0

        # Each trial's choice gains from that trial's own noise, which more trials do not average out.
        frozen = worst.plan.model_copy(update={"design_varies": False})
        singles = (TrialSamples(frozen, [result]) for result in worst.trial_results[:_TRIALS_FOR_NOISE])
        bias = widening * np.mean([self._value_and_margin(single)[1] for single in singles])
        if self._by_set:  # no model's worst set is better than a set that is the same for all models
            of_one_set, _ = self._value_and_margin(self._as_samples(self._by_set[0]))
            bias = np.fmin(bias, abs(value - of_one_set) + of_sets)
        return float(bias)

    def _value_and_margin(self, samples: TrialSamples) -> tuple[float, float]:
        """The required figure, and its margin on the side on which it would meet the requirement."""
        figure = metric_estimate(samples, self._k, self._requirement.metric)
        if figure is None or figure.estimate is None:
            return math.nan, 0
        value, low, high = figure.estimate
        return value, (value - low if self._sign > 0 else high - value)


def _results_of(trial: TrialResult) -> list[TrialResult]:
    """A trial's result with each set of deaths. All hold the same metrics, so that samples can mix them."""
    if not (trial.other_deaths and trial.other_deaths.results):
        return [trial]
    others = trial.other_deaths.results
    scores = [
        own.model_copy(update={"sums": {name: own.sums[name] for name in other.sums}})
        for own, other in zip(trial.scores, others[0].scores, strict=True)
    ]
    return [trial.model_copy(update={"scores": scores}), *others]


def _by_set(by_trial: list[list[_Run]]) -> list[list[_Run]]:
    """The runs of each set with which every trial was run."""
    found: dict[_Nodes, list[_Run]] = {}
    for runs in by_trial:
        for run in runs:
            found.setdefault(run.nodes, []).append(run)
    return [runs for runs in found.values() if len(runs) == len(by_trial)]


def _measured_value(result: TrialResult, k: int, requirement: Requirement) -> float | None:
    """A number that rises with one run's value of the required metric; None if it had no occasion."""
    metric = METRICS[requirement.metric]
    if metric.percentile:
        histogram = result.scores[k].tail if metric.per_combiner else result.latency
        return _tail_weight(histogram, requirement.limit) if histogram else None
    if requirement.metric == "energy_j":
        return result.energy_j
    means = {name: sums.mean for name, sums in result.scores[k].sums.items() if sums.n}
    return ranking_value(means, requirement.metric)


def _tail_weight(histogram: Histogram, limit: float) -> float:
    """The share of the values that may pass the limit, which decides a percentile of several trials together.

    If none does, it is a negative number that is lower the farther the largest value stays below the limit.
    """
    if histogram.most <= limit:
        return (histogram.most - limit) / (limit or 1) / sum(histogram.counts.values())
    first = int(np.float32(limit).view(np.int32)) >> histogram.shift
    return sum(count for number, count in histogram.counts.items() if number >= first) / sum(histogram.counts.values())
