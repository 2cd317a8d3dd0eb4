"""Which design of a sweep the report describes in detail, and which of its combiners.

The report describes the cheapest design that passes, or else the one with the fewest shortfalls. Without requirements
it takes the one with the median error. It features the first combiner that a requirement names, or else the best.

Without `prices`, designs are ranked by energy, then memory bits, bits sent, power, live nodes and scrubs a second. A
cost counts if it differs by over 2% between designs, and a design that does not model a cost is not ranked by it. With
`prices`, their total comes first.
"""

import math
from collections import Counter

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.tradeoffs import by_cost, cheapest
from noisyvote_hw.errors import InputError


def detailed_point(stored: StoredRun, point: int | None = None) -> Finding:
    """The design to show in detail: the one asked for, or the cheapest that passes, or the nearest to the limits.

    Without requirements it is the median one, by the headline metric of each design's best combiner.
    """
    if point is not None:
        if point >= len(stored.findings) or not stored.findings[point].has_results:
            raise InputError(f"--point {point} has no results; the points are 0 to {len(stored.findings) - 1}")
        return stored.findings[point]
    if passing := cheapest(stored.findings):
        return passing[0]

    def best_loss(finding: Finding) -> float:
        return _loss(stored, finding, ranking(stored, finding)[0])

    ranked = sorted(stored.simulated, key=best_loss)
    if not ranked:
        ranked = [finding for finding in stored.findings if finding.has_results]
    if passing := [finding for finding in ranked if finding.verdict == "passes"]:
        return passing[-1]
    if any(finding.judgements for finding in stored.findings):
        return min(by_cost(ranked), key=lambda finding: (_shortfall_counts(finding), best_loss(finding)))
    return ranked[len(ranked) // 2]


def ranking(stored: StoredRun, finding: Finding) -> list[str]:
    """The combiners' labels, the best first. Oracles are left out, unless there is no other combiner."""
    labels = [entry.label for entry in finding.plan.combiners if entry.kind != "oracle"] or finding.plan.labels
    return sorted(labels, key=lambda label: _loss(stored, finding, label))


def featured_combiner(stored: StoredRun, finding: Finding) -> str:
    """The combiner that the report describes: the first that a requirement names, or else the best."""
    named = (requirement.combiner for requirement in finding.plan.requirements if requirement.combiner)
    return next(named, ranking(stored, finding)[0])


def _loss(stored: StoredRun, finding: Finding, label: str) -> float:
    """A combiner's headline metric; infinite if it was not measured."""
    estimate = finding.estimate(label, stored.headline)
    return estimate.value if estimate else math.inf


def _shortfall_counts(finding: Finding) -> tuple[int, int]:
    verdicts = Counter(judgement.verdict for judgement in finding.judgements)
    return verdicts["fails"], verdicts["undecided"]
