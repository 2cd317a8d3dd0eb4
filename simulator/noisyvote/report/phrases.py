"""The phrases that all topics share: intervals, and the names of designs, metrics, costs and requirements."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.sweeps.tradeoffs import cost_of
from noisyvote.scenario.schema.names import metric_title, names_of
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.wording.formats import counted, listed, number, plural

COST_NAMES = {
    "price": "price",
    "energy_j": "energy per inference (J)",
    "memory_bits": "memory bits",
    "luts": "LUTs of the node",
    "sent_bits": "bits sent per inference",
    "power": "power sent",
    "live_nodes": "live nodes",
    "scrubs_per_s": "scrubs per second",
}


def interval(estimate: Estimate | None) -> str:
    """Format an estimate with enough digits to tell its limits apart.

    An interval too narrow to show in five digits is left out.

    >>> interval(Estimate(0.19062, 0.19043, 0.19081)), interval(Estimate(0, 0, 0.00368))
    ('0.1906 (0.1904 to 0.1908)', '0 (at most 0.00368)')
    """
    if estimate is None:
        return "–"
    value, low, high = estimate
    if math.isinf(low) and low == high:
        return "infinite"
    is_nearly_all = 0.999 < low < high <= 1
    if high - low <= 2e-5 * abs(value) and not is_nearly_all:
        return number(value, 5)
    if value == low == 0 and high < math.inf:
        return f"0 (at most {number(high)})"
    if math.isinf(high) and low > 0:
        return f"{number(value)} (at least {number(low)}, with no upper limit)"
    if math.isinf(high):
        return f"{number(value)} (no interval)"
    digits = max(3, math.ceil(math.log10(max(abs(value) / (high - low), 1)) + 1.2))
    low = 0 if 0 < low < 1e-3 * value else low
    return f"{number(value, digits)} ({number(low, digits)} to {number(high, digits)})"


def cost_text(point: Finding, name: str) -> str:
    """Format one of a design's costs."""
    cost = cost_of(point, name)
    return "not modelled" if cost is None else number(cost, 4)


def in_design(finding: Finding) -> str:
    """A phrase such as ` in design 3` that names a point of the sweep; empty without a sweep."""
    return f" in design {finding.plan.number}" if finding.plan.values else ""


def design_name(finding: Finding) -> str:
    """Such as `design 3 (SNR = 0 dB)`."""
    return f"design {finding.plan.number} ({finding.plan.title})"


def designs_named(findings: Sequence[Finding]) -> str:
    """Such as `designs 0 to 3 and 7`."""
    return _numbered("design", [finding.plan.number for finding in findings])


def nodes_named(nodes: Iterable[int]) -> str:
    """Such as `nodes 0 to 3 and 7`."""
    return _numbered("node", sorted(nodes))


def _numbered(noun: str, numbers: Sequence[int]) -> str:
    """Name things by their ascending numbers, with three or more in a row as a range."""
    parts = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [value for _, value in pairs]
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else [str(value) for value in run]
    return f"{plural(noun, len(numbers))} {listed(parts)}"


def values_of(finding: Finding) -> str:
    """A point's swept values with their units, and without their names."""
    return ", ".join(names_of(finding.plan.values)[path].quantity(value) for path, value in finding.plan.values.items())


def swept_columns(paths: list[str]) -> list[str]:
    """The headings for these swept paths, such as `SNR (dB)`."""
    return [str(name) for name in names_of(paths).values()]


def swept_cells(finding: Finding) -> list[str]:
    """A point's swept values, as they stand under `swept_columns`."""
    return [name.bare(finding.plan.values[path]) for path, name in names_of(finding.plan.values).items()]


def metric_name(metric: str) -> str:
    """The reader's name for a metric, with its unit."""
    return str(metric_title(metric))


def requirement_name(requirement: Requirement) -> str:
    """State a requirement without its combiner.

    >>> requirement_name(Requirement(metric="latency_p99_s", at_most=5e-5, over="rows"))
    '99th-percentile latency ≤ 5e-5 s on these rows'
    """
    return f"{metric_title(requirement.metric).title} {limit_of(requirement)}"


def limit_of(requirement: Requirement) -> str:
    """State a requirement's limit, such as `≤ 5e-5 s on these rows`."""
    sign = "≥" if requirement.at_most is None else "≤"
    limit = f"{sign} {number(requirement.limit, 10)} {metric_title(requirement.metric).unit}".strip()
    return f"{limit} on these rows" if requirement.over == "rows" else limit


def reported(finding: Finding, label: str, metric: str) -> Estimate | None:
    """The estimate that the report shows. A required figure has the wider interval that was judged, throughout."""
    measured = finding.estimate(label, metric)
    for judgement in finding.judgements:
        if judgement.combiner == label and judgement.requirement.metric == metric and judgement.estimate:
            return judgement.estimate if measured and math.isfinite(judgement.estimate.value) else measured
    return measured


def run_size(findings: Sequence[Finding]) -> str:
    """Describe the size of a run, such as `5 designs of 20 trials: 10,000,000 inferences on 60 nodes`."""

    def span(values: set[int], noun: str) -> str:
        return counted(max(values), noun) if len(values) == 1 else f"{min(values):,} to {max(values):,} {noun}s"

    nodes = span({finding.plan.nodes for finding in findings}, "node")
    trials = span({finding.trials for finding in findings}, "trial")
    points = f"{len(findings):,} designs of " if len(findings) > 1 else ""
    if inferences := sum(finding.counts["inferences"] for finding in findings):
        return f"{points}{trials}: {counted(inferences, 'inference')} on {nodes}"
    if any(finding.measurements for finding in findings):
        return f"{points}{trials} finished, on {nodes}"
    return f"{len(findings):,} designs: bit injection into {nodes}" if points else f"Bit injection into {nodes}"
