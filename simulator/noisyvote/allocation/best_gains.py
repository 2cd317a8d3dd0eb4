"""The gains at which the task's robust linear rule does best, over any links.

Each link is replaced by its `steady_noise`. On analog links that is a floor plus σ²/g², which is the problem that the
joint solvers of `theory` solve. On other links, weights and gains are improved in turn, on ever fewer nodes. Where
words are lost or bits are wrong, steady noise is only an approximation. So several designs are made, and the one with
the best `Appraisal` is kept.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from noisyvote.allocation.appraisal import Appraisal, appraise
from noisyvote.allocation.reception import arriving_nodes, loss_spreads, steady_noise
from noisyvote.combiners import Evidence
from noisyvote.combiners.base import robust_rule
from noisyvote.theory import Progress
from noisyvote.theory.gain_curves import NoiseCurves, gain_grid
from noisyvote.theory.gains import Budget
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.progress import report

_SPREAD_FACTORS = (0.25, 1.0, 6.0)  # one design is made with the harm of a lost word scaled by each of these
_EVEN_DESIGNS = 7  # the most designs that give equal gains to some of the nodes
_KEPT_SHARE = 0.75  # the fraction of the nodes that survives each step of elimination
_ROUNDS = 3  # of improving weights and gains in turn, at each step of elimination
_LAST_ROUNDS = 12  # the same, in each pass over the best design
_PATIENCE = 2  # elimination ends after this many steps in a row that find nothing better


def joint_gains(evidence: Evidence, links: LinkModel, budget: Budget, intercept: bool) -> Floats:
    """The best gains within the budget for the robust rule. A node that is never heard gets its lowest gain."""
    if budget.is_spent:
        return budget.gains(np.ones(evidence.size))
    gains = budget.lowest.copy()
    nodes = arriving_nodes(links)
    if len(nodes) < evidence.size:
        evidence = Evidence.of(evidence, nodes)
        links = links.of(nodes)
        budget = budget.of(nodes)
    if not links.is_analog:
        gains[nodes] = _CurveSearch(evidence, links, budget, intercept).best().gains
    elif links.covariance.any():
        gains[nodes] = _on_analog_links(evidence, links, budget, intercept)
    else:
        gains[nodes] = budget.scaled(np.ones(len(nodes)))
    return gains


def _on_analog_links(evidence: Evidence, links: LinkModel, budget: Budget, intercept: bool) -> Floats:
    """The best gains on links that add noise, and may lose words at rates that the gains do not affect."""
    ones = np.ones(evidence.size)
    spreads = loss_spreads(evidence)

    def solved(model: LinkModel, spread_factor: float, progress: Progress) -> Floats:
        """The best gains if these links only added their steady noise."""
        floor = steady_noise(model, np.inf * ones, spread_factor * spreads)  # what is left at an infinite gain
        response = model.mean(ones)
        deviations = budget.deviations / (response.slope * np.sqrt(np.maximum(1 - response.loss, 1e-6)))
        noisier = replace(evidence, noise=evidence.noise + np.diag(floor))
        return _on_gaussian_links(noisier, replace(budget, deviations=deviations), intercept, progress)

    if not links.losses.any():
        return solved(links, 0, report)

    # One design ignores the losses, and the others fear them more and more.
    cases = [(replace(links, losses=0 * ones), 0.0)]
    cases += [(links, factor) for factor in _SPREAD_FACTORS]
    designs = [solved(model, factor, partial(report_part, at, len(cases))) for at, (model, factor) in enumerate(cases)]

    # Further designs give equal gains to the strongest few nodes of the most cautious one.
    ranks = np.argsort(np.argsort(-designs[-1], kind="stable"))
    counts = np.unique(np.rint(np.geomspace(1, evidence.size, _EVEN_DESIGNS)))
    designs += [budget.scaled((ranks < count).astype(float)) for count in counts]
    return _best_of(*(appraise(evidence, links, gains, intercept) for gains in designs)).gains


def _on_gaussian_links(evidence: Evidence, budget: Budget, intercept: bool, progress: Progress) -> Floats:
    """The best gains on links that only add Gaussian noise of variance σ²/g²."""
    from noisyvote.theory.joint_classification import least_mismatch_weights
    from noisyvote.theory.joint_regression import least_squares_weights

    ones = np.ones(evidence.size)
    if evidence.task_type.has_classes:
        noise = evidence.noise + np.diag(np.square(budget.deviations / budget.gains(ones)))
        margins = evidence.margins
        worth = margins.mean(axis=1) / (budget.deviations * np.sqrt(budget.costs))
        best_node_alone = (worth == worth.max()).astype(float)
        starts = [robust_rule(replace(evidence, noise=noise)).weights, ones, best_node_alone]
        weights = least_mismatch_weights(margins, evidence.noise, budget, starts, progress)
    else:
        targets = evidence.targets - evidence.offset
        weights = least_squares_weights(evidence.words, targets, evidence.noise, budget, intercept, progress)
    return budget.gains(weights if weights.any() else ones)


class _CurveSearch:
    """The search for gains on links whose noise is a tabulated function of the gain, such as digital ones.

    A digital link is of little use below a threshold, so the main choice is which nodes to keep on. That is made by
    backward elimination.
    """

    def __init__(self, evidence: Evidence, links: LinkModel, budget: Budget, intercept: bool) -> None:
        self._evidence = evidence
        self._budget = budget
        self._intercept = intercept
        self._links = links
        grid = gain_grid(budget)
        self._curves = NoiseCurves.through(grid, steady_noise(links, grid, loss_spreads(evidence)))

    def best(self) -> Appraisal:
        """Try equal and improved gains on ever fewer nodes, and polish the best design that is met."""
        best: Appraisal | None = None
        nodes = np.arange(self._evidence.size)
        fruitless = 0
        while True:
            report(1 - len(nodes) / self._evidence.size)
            equal_gains = self._budget.lowest.copy()
            equal_gains[nodes] = self._budget.of(nodes).scaled(np.ones(len(nodes)))
            *_, improved_gains = self._improved(equal_gains, nodes, _ROUNDS)
            equal = self._appraise(equal_gains)
            improved = self._appraise(improved_gains)

            previous = best
            best = _best_of(previous or equal, equal, improved)
            fruitless = fruitless + 1 if best is previous else 0
            if fruitless == _PATIENCE or len(nodes) == 1:
                return self._polished(best)

            worth = np.abs(improved.weights[nodes]) * self._evidence.words[nodes].std(axis=1) * improved_gains[nodes]
            kept = np.argsort(-worth, kind="stable")[: int(_KEPT_SHARE * len(nodes))]
            nodes = np.sort(nodes[kept])

    def _appraise(self, gains: Floats) -> Appraisal:
        return appraise(self._evidence, self._links, gains, self._intercept)

    def _polished(self, best: Appraisal) -> Appraisal:
        """Improve a design while that helps, and switch off the nodes that are left at the grid's lowest gain."""
        while True:
            before = best
            nodes = np.flatnonzero(best.gains > self._curves.grid[:, 0] * 1.5)
            if not len(nodes):
                return best
            first, *_, last = self._improved(best.gains, nodes, _LAST_ROUNDS)
            for gains in (first, last):
                best = _best_of(self._appraise(gains), best)
            if before.loss - best.loss <= 3e-3 * min(abs(before.loss), 10):
                return best

    def _improved(self, gains: Floats, nodes: Ints, rounds: int) -> Iterator[Floats]:
        """Yield the gains after each round of fitting weights to gains and gains to weights. Only `nodes` take part."""
        evidence = Evidence.of(self._evidence, nodes)
        curves = self._curves.of(nodes)
        budget = self._budget.of(nodes)
        for _ in range(rounds):
            noise = [
                np.interp(gain, grid, curve)
                for gain, grid, curve in zip(gains[nodes], curves.grid, curves.noise, strict=True)
            ]
            rule = robust_rule(replace(evidence, noise=evidence.noise + np.diag(noise)), self._intercept)
            gains = self._budget.lowest.copy()
            gains[nodes] = curves.gains(rule.weights, budget)
            yield gains


def _best_of(*designs: Appraisal) -> Appraisal:
    """The design with the least loss, and the first of them if several tie."""
    return min(designs, key=lambda design: design.loss)


def report_part(part: int, parts: int, share: float) -> None:
    """Report progress when a fraction `share` of one of several equal parts is done. `part` counts from 0."""
    report((part + share) / parts)
