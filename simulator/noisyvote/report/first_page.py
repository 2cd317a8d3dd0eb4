"""The report's first page: the verdict, the key figures, the system, and what the figures cover."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report import scope
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import design_name, interval, limit_of, metric_name, nodes_named, reported, run_size
from noisyvote.report.topics import beam, failure_rates
from noisyvote.report.topics.cautions import warnings
from noisyvote.report.topics.requirements import deciding, status, verdict
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.outline import Outline
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording.formats import listed, number

_MOST_REQUIRED = 8
_ENOUGH_FIGURES = 4
_MOST_DEVICES = 4
_MOST_SITES = 4
_OF_INTEREST = ("fit_silent", "mismatch", "silent", "unanswered", "latency_p99_s", "energy_j", "nmse")


class KeyFigure(NamedTuple):
    """One figure of the design in detail, with its requirement and verdict if it has any."""

    title: str
    value: str
    interval: str
    remark: str
    verdict: str = ""


@dataclass(frozen=True)
class FirstPage:
    """All that the first page says, as plain text."""

    name: str
    description: str
    date: str
    effort: str
    status: str
    verdict: list[str]
    design: str  # the design in detail; empty without a sweep
    chosen: Finding
    figures: list[KeyFigure]
    system: Outline
    nodes: int
    struck: dict[str, set[int]]  # the nodes at whose `memory` and at whose `words` the drawing marks faults
    covered: list[str]
    left_out: list[str]
    assumptions: list[str]  # of use, if there is a verdict
    warnings: list[str]

    @property
    def drawn_nodes(self) -> list[int]:
        """The nodes in the drawing: the first, the last, and one between, chosen to show a fault that they lack."""
        ends = {0, self.nodes - 1}
        unshown = [min(nodes) for nodes in self.struck.values() if nodes and not nodes & ends]
        return sorted({*ends, min(unshown, default=min(1, self.nodes - 1))})

    @classmethod
    def of(cls, stored: StoredRun, finding: Finding) -> Self:
        stated = verdict(stored, finding)
        return cls(
            name=stored.manifest.name,
            description=stored.manifest.scenario.get("description", ""),
            date=stored.manifest.date,
            effort=run_size(stored.findings),
            status=status(stored),
            verdict=stated if status(stored) else ["No requirement was stated, so there is no verdict.", *stated],
            design=design_name(finding) if stored.swept_paths else "",
            chosen=finding,
            figures=_key_figures(stored, finding),
            system=_system(finding),
            nodes=finding.plan.nodes,
            struck=_struck(finding.plan),
            covered=list(scope.covered(stored, finding)),
            left_out=list(scope.left_out(stored, finding)),
            assumptions=list(map(str, finding.plan.assumptions)) if finding.plan.requirements else [],
            warnings=warnings(stored, lambda designs: finding in designs),
        )


def _key_figures(stored: StoredRun, finding: Finding) -> list[KeyFigure]:
    """The figures that requirements name, those that are not met first, then what devices measured, and a few more."""
    requirements = dict.fromkeys(finding.plan.requirements)
    judgements = [judgement for requirement in requirements if (judgement := deciding(finding, requirement))]
    judgements = sorted(judgements, key=lambda judgement: judgement.verdict == "passes")[:_MOST_REQUIRED]
    figures = []
    for judgement in judgements:
        figure = _figure(finding, judgement.combiner, judgement.requirement.metric, judgement.estimate)
        figures.append(figure._replace(remark=f"required {limit_of(judgement.requirement)}", verdict=judgement.verdict))
    figures += _measured(finding)
    others = list(_others(stored, finding, {judgement.requirement.metric for judgement in judgements}))
    return figures + others[: max(_ENOUGH_FIGURES - len(figures), 0)]


def _measured(finding: Finding) -> Iterator[KeyFigure]:
    """Each recorded device's cross-section or upset rate; of a lone one, its field rate and multi-bit share too."""
    is_alone = len(finding.measurements) == 1
    for found in finding.measurements[:_ENOUGH_FIGURES]:
        rates = {name: rate for name, (_, rate) in found.rates().items()}
        leading = beam.leading_quantity(found)
        title = beam.quantity_name(leading)
        if not is_alone:
            title += f" of {found.label}"
        if found.recording.is_emulated:
            title += ", emulated"
        shown = {title: rates.get(leading)}
        if is_alone:
            shown[beam.quantity_name("field_fit_per_mbit")] = rates.get("field_fit_per_mbit")
            shown["share of multi-bit strikes"] = found.multi_bit_share
        yield from (_titled(title, interval(estimate)) for title, estimate in shown.items() if estimate)


def _others(stored: StoredRun, finding: Finding, required: set[str]) -> Iterator[KeyFigure]:
    """The figures of general interest whose metrics are not among the `required` ones."""
    featured = featured_combiner(stored, finding)
    plan = finding.plan
    # A verdict's interval allows for rows that the table lacks, and the others do not.
    is_beyond_table = plan.training_rows is not None and any(limit.over == "field" for limit in plan.requirements)
    has_threshold = stored.task.has_classes or plan.tolerance > 0
    for metric in (stored.headline, *_OF_INTEREST):
        if metric == "silent" and not has_threshold:  # the slightest move would count, which says nothing of its harm
            continue
        label = featured if METRICS[metric].per_combiner else ""
        estimate = reported(finding, label, metric)
        if metric not in required and estimate and (estimate.value or metric in (stored.headline, "fit_silent")):
            figure = _figure(finding, label, metric, estimate)
            is_narrower = is_beyond_table and METRICS[metric].per_combiner and METRICS[metric].needs != "upsets"
            yield figure._replace(remark="not required; for these rows only") if is_narrower else figure


def _figure(finding: Finding, label: str, metric: str, estimate: Estimate | None) -> KeyFigure:
    title = metric_name(metric)
    if label and len(finding.plan.labels) > 1:
        title += f" of {label}"
    if METRICS[metric].needs == "upsets" and estimate:
        return _titled(title + failure_rates.qualifier(finding), failure_rates.rate_text(estimate))
    return _titled(title, interval(estimate))


def _titled(title: str, estimate: str) -> KeyFigure:
    value, _, limits = estimate.partition(" (")
    return KeyFigure(title, value, limits.removesuffix(")"), "")


def _struck(plan: PointPlan) -> dict[str, set[int]]:
    struck = {"memory": plan.recorded_nodes, "words": set()}
    for key, effect in plan.effects.items():
        if key.startswith("faults."):
            nodes = range(plan.nodes) if effect.nodes is None else effect.nodes
            struck["memory" if effect.is_upset else "words"].update(nodes)
    return struck


def _system(finding: Finding) -> Outline:
    """The phrases under the drawing."""
    plan = finding.plan
    faults = [*plan.outline.get("faults", []), *_sites(finding)]
    return plan.outline | {"faults": faults, "devices": list(_devices(plan)), "combiners": plan.labels}


def _sites(finding: Finding) -> Iterator[str]:
    if finding.fmeda and (logic := finding.fmeda.logic):
        built = "plain" if logic.hardening == "none" else logic.hardening
        yield f"upsets in the {built} logic: {number(logic.fit_per_mbit)} FIT/Mbit"
    if declared := [f"{site.label} {number(site.declared[0])} FIT" for site in finding.plan.sites if site.declared]:
        yield f"declared: {listed(declared, _MOST_SITES)}"


def _devices(plan: PointPlan) -> Iterator[str]:
    for device in plan.devices[:_MOST_DEVICES]:
        phrase = f"{nodes_named(device.nodes)} on device '{device.label}'"
        if device.kind != device.label:
            phrase += f" ({device.kind})"
        if device.recording:
            phrase += f", read back and repaired every {number(device.recording.read_back_every_s)} s"
        yield phrase
    if len(plan.devices) > _MOST_DEVICES:
        yield f"and {len(plan.devices) - _MOST_DEVICES} more"
