"""The `theory` column: closed forms on a trial's own rows, wherever the words' law is known."""

import math
from itertools import product

import numpy as np

from noisyvote.combiners.rule import LinearRule
from noisyvote.engine.design import Bench
from noisyvote.engine.fusion import Fitted, sums_of
from noisyvote.engine.tally import Forecast
from noisyvote.engine.truth import Truth
from noisyvote.theory.classification import bounds, disagreement
from noisyvote.theory.regression import expected_absolute
from noisyvote_hw.arrays import Flags, Floats

_MOST_TERMS = 2**20  # patterns of lost words, times rows or nodes
_MOST_SHARED = 10  # events that each lose several nodes' words

Event = tuple[Flags, float]  # which of the live nodes' words it loses, and its probability


class Forecaster:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._truth, self._live = bench, bench.truth, bench.rig.live
        self._law = law = bench.rig.law()
        self._gaussian = law.gaussian[np.ix_(self._live, self._live)]
        self._shared: list[Event] = []
        alone = np.zeros(bench.rig.size)
        for nodes, chance in law.losses:
            if len(nodes) == 1:
                alone[nodes] += (1 - alone[nodes]) * chance
            else:
                self._shared.append((np.isin(self._live, nodes), chance))
        self._alone = alone[self._live]  # the chance of each word being lost by itself

    def of(self, fitted: Fitted, is_built_in: bool) -> Forecast:
        law, rule = self._law, fitted.rule
        if law.losses_unknown or len(self._shared) > _MOST_SHARED:
            return Forecast(missing=law.losses_unknown or "too many faults take down groups of nodes")
        values = {"unanswered": self._unanswered()} if is_built_in and not fitted.is_told_faults else {}
        if not isinstance(rule, LinearRule):
            return Forecast(values=values, missing="the combiner is not linear")
        if law.values_unknown or (patterns := self._patterns()) is None:
            return Forecast(values=values, missing=law.values_unknown or "there are too many patterns of lost words")
        forecast = self._linear(rule, *patterns)
        return forecast.model_copy(update={"values": values | forecast.values})

    def bounds(self) -> dict[str, float]:
        """The classification paper's, on the training rows. They need Gaussian noise and nothing else."""
        law, evidence = self._law, self._bench.evidence
        is_plain = not (law.values_unknown or law.losses_unknown or self._shared or self._alone.any())
        if evidence.task == "regression" or not self._gaussian.any():
            return {}
        if not (is_plain and law.is_certain(self._live) and np.array_equal(law.mean, self._bench.rig.nominal.words)):
            return dict.fromkeys(("bound_lower", "bound_upper", "bound_chernoff"), math.nan)
        found = bounds(evidence.words, self._gaussian, evidence.targets)
        return {f"bound_{name}": value for name, value in found._asdict().items()}

    def _unanswered(self) -> float:
        lost, chances = _combinations(self._shared, len(self._live))
        return float(chances @ np.where(lost, 1, self._alone).prod(axis=1))

    def _patterns(self) -> tuple[Flags, Floats] | None:
        """Which words arrive in each pattern, and its probability."""
        size = len(self._live)
        singles = [(np.arange(size) == node, self._alone[node]) for node in np.flatnonzero(self._alone % 1)]
        events = [*self._shared, *singles]
        if events and 2 ** len(events) * max(self._truth.rows, size) > _MOST_TERMS:
            return None
        lost, chances = _combinations(events, size)
        return ~lost & (self._alone < 1), chances

    def _linear(self, rule: LinearRule, arrived: Flags, chances: Floats) -> Forecast:
        truth, law, answered = self._truth, self._law, arrived.any(axis=1)
        weights, intercepts = np.zeros(arrived.shape), np.full(len(arrived), truth.centres.result)
        weights[answered], intercepts[answered] = rule.given(arrived[answered])
        means = sums_of(weights, intercepts[:, None], law.mean[self._live], truth, rule.tie)
        deviations = np.sqrt(np.maximum(((weights @ self._gaussian) * weights).sum(axis=1, keepdims=True), 0))
        remainder = np.square(weights) @ law.variance[self._live]
        missing = "the noise is not Gaussian" if remainder.any() else ""
        if truth.task == "classification":
            references = {} if missing else {"mismatch": truth.decisions, "error": truth.targets}
            wrong = {name: disagreement(means, deviations, to).mean(axis=1) for name, to in references.items()}
            values = {name: float(chances @ np.where(answered, shares, 1)) for name, shares in wrong.items()}
            return Forecast(values=values, missing=missing)
        variances = np.square(deviations) + remainder
        squares = chances @ (np.square(means) + variances)
        fourths = means**4 + 6 * np.square(means) * variances + 3 * np.square(variances)
        fourth = chances @ (fourths.mean(axis=1) + weights**4 @ law.fourth[self._live])
        clean = _clean_mse(rule, self._bench.rig.nominal.words[self._live], truth)
        values = {"mse": squares.mean(), "mse_generalisation": clean, "mse_noise": squares.mean() - clean}
        if not missing:
            values["mae"] = chances @ expected_absolute(means, deviations).mean(axis=1)
        within = max(fourth - np.square(squares).mean(), 0)
        return Forecast(values=values, missing=missing, variance_within=within, variance_between=squares.var())


def _combinations(events: list[Event], size: int) -> tuple[Flags, Floats]:
    """For each combination of independent events: whose words are lost, and its probability."""
    happens = np.array(list(product((False, True), repeat=len(events))), bool).reshape(2 ** len(events), len(events))
    chances = np.array([chance for _, chance in events])
    loses = np.array([nodes for nodes, _ in events], bool).reshape(len(events), size)
    return happens @ loses, np.where(happens, chances, 1 - chances).prod(axis=1)


def _clean_mse(rule: LinearRule, words: Floats, truth: Truth) -> float:
    return float(np.square(sums_of(rule.weights, rule.intercept, words, truth, rule.tie)).mean())
