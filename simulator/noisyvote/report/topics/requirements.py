"""Requirements: whether they are met, for how long and by which design most cheaply, and the table of verdicts."""

from collections import Counter
from collections.abc import Iterator

from noisyvote.analysis.findings import Finding, with_verdict
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.tradeoffs import cheapest, cost_of, varying_costs
from noisyvote.analysis.verdicts.requirements import Judgement, worst_verdict
from noisyvote.report.blocks import Block, Row, Table
from noisyvote.report.phrases import COST_NAMES, design_name, interval, requirement_name
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.wording import worded
from noisyvote.wording.formats import capitalised, duration, listed, number

MARKS = {"passes": "✓", "undecided": "?", "fails": "✗"}
_MOST_SHORTFALLS = 3


def requirements_of(stored: StoredRun) -> list[Requirement]:
    """Every distinct requirement of the sweep."""
    return list(dict.fromkeys(requirement for point in stored.findings for requirement in point.plan.requirements))


def deciding(point: Finding, requirement: Requirement) -> Judgement | None:
    """The judgement of the combiner that does worst against a requirement; None if this design does not have it."""
    judgements = [judgement for judgement in point.judgements if judgement.requirement == requirement]
    worst = worst_verdict(judgement.verdict for judgement in judgements)

    def badness(judgement: Judgement) -> float:
        value = judgement.estimate.value if judgement.estimate else 0
        return -value if requirement.at_most is None else value

    return max((judgement for judgement in judgements if judgement.verdict == worst), key=badness, default=None)


def status(stored: StoredRun) -> str:
    """The worst verdict over all designs, or `mixed` if some pass and others do not; empty if nothing was required."""
    worst = worst_verdict(finding.verdict for finding in stored.findings)
    return "mixed" if worst != "passes" and any(point.verdict == "passes" for point in stored.findings) else worst


def verdict(stored: StoredRun, finding: Finding) -> list[str]:
    """Sentences with the verdict on the run, and on what `finding`, the design in detail, falls short of."""
    return [*_overall(stored), *_dropped_rows(stored), *_cheapest(stored), *_shortfalls(finding)]


def verdict_table(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Tabulate each requirement's verdict for each combiner, the failures first."""
    caption = (
        "The interval of a required figure allows for rare states and, unless the requirement is on these rows, for "
        "new rows from the same source. This report gives it throughout; results.csv has the narrower one of this run."
    )
    header = ["requirement", "combiner", "figure", "verdict", "what would decide it"]
    rows = [
        (finding, _row(judgement))
        for outcome in ("fails", "undecided", "passes")
        for finding, judgement in with_verdict(stored.findings, outcome)
    ]
    yield Table.by_point(stored, caption, header, rows)


def _row(judgement: Judgement) -> Row:
    name = requirement_name(judgement.requirement)
    return [name, judgement.combiner, interval(judgement.estimate), judgement.verdict, worded(judgement.reason)]


def _overall(stored: StoredRun) -> Iterator[str]:
    overall = status(stored)
    designs = len(stored.findings)
    if overall == "passes":
        by_whom = f" by all {designs:,} designs" if designs > 1 else ""
        yield f"Every requirement is met{by_whom}{_for_how_long(stored)}."
    elif overall and designs == 1:
        yield f"The design {'fails' if overall == 'fails' else 'is not shown to meet'} its requirements."
    elif overall:
        counts = Counter(finding.verdict for finding in stored.findings)
        meet = _designs_that(counts["passes"], "meets", "meet") if counts["passes"] else "none is shown to meet"
        others = []
        if counts["fails"]:
            others.append(_designs_that(counts["fails"], "fails", "fail"))
        if counts["undecided"]:
            others.append(_designs_that(counts["undecided"], "is undecided", "are undecided"))
        yield f"Of {designs:,} designs, {meet} the requirements{_for_how_long(stored)}; {listed(others)}."


def _designs_that(count: int, of_one: str, of_several: str) -> str:
    """A count of designs, and the verb in the form that agrees with it."""
    return f"{count:,} {of_one if count == 1 else of_several}"


def _for_how_long(stored: StoredRun) -> str:
    """The clause that limits a pass in time, or to a test; empty if it holds for any length of service."""
    passing = [point for point in stored.findings if point.verdict == "passes"]
    if any(point.measurements for point in passing):
        return ", in the conditions of this test only"
    limited = [
        (point.plan, judgement.holds_for_s)
        for point, judgement in with_verdict(passing, "passes")
        if judgement.holds_for_s
    ]
    if without_mission := [seconds for plan, seconds in limited if not plan.mission_s]:
        return f", for the first {number(min(without_mission))} s only, as this hardware changes with time"
    if limited:
        return f", on average over a mission of {duration(min(seconds for _, seconds in limited))}"
    return ""


def _dropped_rows(stored: StoredRun) -> Iterator[str]:
    if dropped := stored.manifest.data["dropped_rows"]:
        rows = f"{dropped:,} of the table's {dropped + stored.manifest.data['rows']:,} rows"
        yield f"{rows} lack a value and were dropped, so nothing here holds for rows like them."


def _cheapest(stored: StoredRun) -> Iterator[str]:
    costs = varying_costs(stored.findings)
    passing = cheapest(stored.findings)
    unranked = [point for point in passing if any(cost_of(point, cost) is None for cost in costs)]
    if len(passing) > len(unranked):
        yield f"The cheapest that meets them is {design_name(passing[0])}."
    if unranked:
        lacking = listed(COST_NAMES[cost] for cost in costs if any(cost_of(point, cost) is None for point in unranked))
        which = design_name(unranked[0])
        if len(unranked) > 1:
            which += f" and {len(unranked) - 1:,} more"
        yield f"They are met by {which}, which cannot be ranked, as a cost is not modelled there: {lacking}."


def _shortfalls(finding: Finding) -> Iterator[str]:
    """Describe a few requirements that fail, and a few that are undecided."""
    subject = capitalised(design_name(finding)) if finding.plan.values else "It"
    for outcome in ("fails", "undecided"):
        judgements = [judgement for judgement in finding.judgements if judgement.verdict == outcome]
        for judgement in _a_few(judgements):
            yield f"{subject} {_shortfall(judgement)}."
            subject = "It"
        if len(judgements) > _MOST_SHORTFALLS:
            yield f"The table of requirements lists {len(judgements) - _MOST_SHORTFALLS:,} more with that verdict."


def _a_few(judgements: list[Judgement]) -> list[Judgement]:
    """The judgements to describe, in their order. Each requirement gets one before any gets a second."""
    requirements = [judgement.requirement for judgement in judgements]
    firsts = [place for place, requirement in enumerate(requirements) if requirement not in requirements[:place]]
    repeats = [place for place in range(len(judgements)) if place not in firsts]
    return [judgements[place] for place in sorted([*firsts, *repeats][:_MOST_SHORTFALLS])]


def _shortfall(judgement: Judgement) -> str:
    verb = "fails" if judgement.verdict == "fails" else "is undecided on"
    whose = f" for {judgement.combiner}" if judgement.combiner else ""
    details = []
    if judgement.estimate:
        details.append(f"the figure is {interval(judgement.estimate)}")
    if judgement.reason:
        details.append(str(judgement.reason))
    return f"{verb} {requirement_name(judgement.requirement)}{whose}: {'; '.join(details)}"
