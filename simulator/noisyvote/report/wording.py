"""Numbers and lists as a reader wants them."""

import math
from collections.abc import Iterable, Sequence

from noisyvote.reliability.findings import Finding
from noisyvote.reliability.intervals import Estimate
from noisyvote.reliability.requirements import Judgement

METRIC_NAMES = {"mse": "MSE", "mae": "MAE", "nmse": "MSE / var(y)"}
_HOURS_A_YEAR = 8766


def number(value: float | None, digits: int = 3) -> str:
    """
    >>> [number(one) for one in (0.12345, 12345.6, 1.2e-7, math.inf)]
    ['0.123', '12,300', '1.2e-7', '∞']
    """
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    rounded = float(f"{value:.{digits}g}") + 0.0
    if 1000 <= abs(rounded) < 1e7 and rounded.is_integer():
        return f"{rounded:,.0f}"
    return f"{rounded:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def interval(estimate: Estimate | None) -> str:
    """With as many digits as tell the limits apart.

    >>> interval(Estimate(0.19062, 0.19043, 0.19081)), interval(Estimate(0, 0, 0.00368))
    ('0.1906 (0.1904 to 0.1908)', '0 (at most 0.00368)')
    """
    if estimate is None:
        return "–"
    value, low, high = estimate
    if high - low <= 1e-9 * abs(value):
        return number(value, 4)
    if value == low == 0:
        return f"0 (at most {number(high)})"
    if math.isinf(high) and low <= 0:
        return f"{number(value)} (no interval)"
    digits = next((n for n in range(3, 9) if len({number(one, n) for one in estimate}) == len(set(estimate))), 9)
    return f"{number(value, digits)} ({number(low, digits)} to {number(high, digits)})"


def mttf(fit: Estimate) -> str:
    """
    >>> mttf(Estimate(0, 0, 10))
    'at least 11,400 years'
    """
    if fit.high == 0:
        return "no such failure"
    return f"at least {_span(1e9 / fit.high)}" if fit.value == 0 else _span(1e9 / fit.value)


def _span(hours: float) -> str:
    if hours < 1:
        return f"{number(hours * 3600)} s"
    return f"{number(hours)} h" if hours < _HOURS_A_YEAR else f"{number(hours / _HOURS_A_YEAR)} years"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """
    >>> listed(range(5), most=3)
    '0, 1, 2 and 2 more'
    """
    words = [str(item) for item in items]
    words = words if len(words) <= most else [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def at(finding: Finding) -> str:
    """The words that place a statement at a point of the sweep."""
    return f" at {finding.plan.title}" if finding.plan.values else ""


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric)


def source_name(term: str) -> str:
    """Of a term of the error budget."""
    return f"fault {term.removeprefix('faults.')}" if term.startswith("faults.") else term


def what_would_decide(judgement: Judgement, trials: int) -> str:
    if judgement.verdict != "undecided":
        return ""
    if judgement.more is not None:
        return f"about {number(math.ceil(trials * judgement.more), 2)} trials in all would decide it"
    if judgement.estimate is None:
        return "the run gave this metric no occasion"
    if judgement.requirement.metric.startswith("fit"):
        return "more evaluation rows would narrow it"
    if judgement.estimate.value == judgement.requirement.limit:
        return "the value is at the limit, so no amount of running would decide it"
    return "this many trials give no interval; run at least 20" if trials < 20 else "run many more trials"


def effort(findings: Sequence[Finding]) -> str:
    """Such as `5 points of 20 trials: 10,000,000 inferences on 60 nodes`."""

    def span(values: set[int], noun: str) -> str:
        return counted(max(values), noun) if len(values) == 1 else f"{min(values):,} to {max(values):,} {noun}s"

    nodes, inferences = (
        span({one.plan.nodes for one in findings}, "node"),
        sum(one.counts["inferences"] for one in findings),
    )
    trials, points = span({one.trials for one in findings}, "trial"), counted(len(findings), "point")
    if not inferences:
        return f"Bit injection into {nodes}" + (f", at {points}" if len(findings) > 1 else "")
    return f"{f'{points} of {trials}' if len(findings) > 1 else trials}: {counted(inferences, 'inference')} on {nodes}"
