"""The designs of a sweep: one table with a row for each, which the page and the terminal share, and its chart."""

from collections.abc import Iterator

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.tradeoffs import by_cost, varying_costs
from noisyvote.analysis.verdicts.requirements import Judgement
from noisyvote.report.blocks import Block, Bullets, Cell, Picture, SweepTable
from noisyvote.report.phrases import (
    COST_NAMES,
    cost_text,
    interval,
    metric_name,
    requirement_name,
    swept_cells,
    swept_columns,
)
from noisyvote.report.topics import beam
from noisyvote.report.topics.cautions import warnings
from noisyvote.report.topics.requirements import MARKS, deciding, requirements_of
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.wording.formats import number

_MOST_DESIGNS = 200
_MOST_COMBINERS = 6


def overview(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Tabulate and chart the designs of a sweep, and give the warnings that hold only for other designs."""
    from noisyvote.report.plots.metrics import metric_picture
    from noisyvote.report.plots.verdicts import verdict_map

    if not stored.swept_paths:
        return
    yield sweep_table(stored, finding, _MOST_DESIGNS)
    if (metric := charted_metric(stored)) is None:
        caption = "The verdict on each requirement, over the sweep."
        yield Picture("verdicts", caption, verdict_map(stored.findings, requirements_of(stored)))
    elif picture := metric_picture(stored, metric):
        yield picture
    if others := warnings(stored, lambda designs: finding not in designs):
        yield Bullets([f"Warning: {warning}" for warning in others])


def charted_metric(stored: StoredRun) -> str | None:
    """The metric of the chart under the table of designs; None if that is the map of verdicts, or there is no sweep."""
    requirements = requirements_of(stored)
    if not stored.swept_paths or (requirements and len(stored.swept_paths) > 1):
        return None
    if requirements:
        return requirements[0].metric
    return stored.headline if stored.simulated else "fit_silent"


def sweep_table(stored: StoredRun, chosen: Finding, most: int) -> SweepTable:
    """The table of at most `most` designs, the cheapest first, of which `chosen` is one.

    It has a column for each requirement or, without requirements, for each combiner's headline metric.
    """
    ranked = by_cost(stored.findings)
    shown = ranked[:most] if chosen in ranked[:most] else [*ranked[: most - 1], chosen]
    costs = varying_costs(stored.findings)
    requirements = requirements_of(stored)
    metric = stored.headline if stored.simulated else "fit_silent"
    labels = [] if requirements else stored.labels[:_MOST_COMBINERS]
    rates = dict.fromkeys((each.label, beam.leading_quantity(each)) for point in shown for each in point.measurements)

    header = ["design", *swept_columns(stored.swept_paths)]
    header += [COST_NAMES[cost] for cost in costs[:1]]
    header += [f"{beam.quantity_name(quantity)} of {device}" for device, quantity in rates]
    header += [f"{metric_name(metric)} of {label}" for label in labels]
    if requirements:
        header += [*map(_heading, requirements), "verdict"]

    def row(point: Finding) -> list[Cell]:
        texts = [str(point.plan.number), *swept_cells(point)]
        texts += [cost_text(point, cost) if point.has_results else "–" for cost in costs[:1]]
        texts += [_measured(point, device, quantity) for device, quantity in rates]
        texts += [interval(point.estimate(label, metric)) for label in labels]
        cells = [Cell(text) for text in texts]
        if requirements:
            cells += [_judged_cell(point, requirement) for requirement in requirements]
            cells.append(Cell(point.verdict, point.verdict))
        return cells

    caption = "Brackets hold 95% intervals."
    if requirements:
        caption = "Each cell has the end of the 95% interval that decides it: ✓ passes, ✗ fails, ? is undecided."
    if costs:
        caption += f" The cheapest comes first: by {', then '.join(COST_NAMES[cost] for cost in costs)}."
    return SweepTable(caption, header, {point: row(point) for point in shown}, omitted=len(ranked) - len(shown))


def decisive_end(judgement: Judgement) -> str:
    """The end of the judged interval on which the verdict rests, or both ends if it is undecided.

    It has as many digits as it takes to differ from the limit.
    """
    if judgement.estimate is None:
        return "not measured"
    _, low, high = judgement.estimate
    limit = judgement.requirement.limit

    def shown(end: float) -> str:
        digits = next((digits for digits in range(3, 10) if number(end, digits) != number(limit, digits)), 3)
        return number(end, digits)

    if judgement.verdict == "undecided":
        return f"{shown(low)} to {shown(high)}"
    verdict_if_below = "fails" if judgement.requirement.at_most is None else "passes"
    return f"≤ {shown(high)}" if judgement.verdict == verdict_if_below else f"≥ {shown(low)}"


def _measured(point: Finding, device: str, quantity: str) -> str:
    rates = next((found.rates() for found in point.measurements if found.label == device), {})
    _, rate = rates.get(quantity, (0, None))
    return interval(rate)


def _heading(requirement: Requirement) -> str:
    name = requirement_name(requirement)
    return f"{name} for {requirement.combiner}" if requirement.combiner else name


def _judged_cell(point: Finding, requirement: Requirement) -> Cell:
    """A design's verdict on one requirement. If several combiners were judged, it names the worst."""
    if (judgement := deciding(point, requirement)) is None:
        return Cell("–")
    text = f"{MARKS[judgement.verdict]} {decisive_end(judgement)}"
    if sum(other.requirement == requirement for other in point.judgements) > 1:
        text += f" ({judgement.combiner})"
    return Cell(text, judgement.verdict)
