"""The comparison of the simulation with the closed forms and the bounds."""

from collections import Counter
from collections.abc import Iterator

from noisyvote.analysis.estimates.agreement import FALSE_ALARM, AgreementTest
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.blocks import Block, Row, Table, Text
from noisyvote.report.phrases import in_design, metric_name
from noisyvote.scenario.schema.metrics import BOUNDS
from noisyvote.wording import worded
from noisyvote.wording.formats import counted, number


def headline(stored: StoredRun) -> Iterator[str]:
    """Say whether the simulation agrees with theory, if they could be compared."""
    tests = [(finding, test) for finding in stored.findings for test in finding.tests]
    if wrong := [(finding, test) for finding, test in tests if test.verdict(stored.test_count) == "disagrees"]:
        finding, test = wrong[0]
        yield (
            f"The simulation disagrees with theory in {len(wrong):,} of {stored.test_count:,} comparisons, first "
            f"for the {metric_name(test.metric)} of {test.combiner}{in_design(finding)}. Do not rely on these figures "
            "until that is explained."
        )
    elif stored.test_count:
        made = "the one comparison" if stored.test_count == 1 else f"all {stored.test_count:,} comparisons"
        yield f"The simulation agrees with theory in {made} that could be made."


def verdicts(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Count and tabulate the comparisons with theory, the disagreements first."""
    from noisyvote.report.plots.metrics import training_bounds_picture

    if not stored.simulated:
        return
    counts = Counter(test.verdict(stored.test_count) for finding in stored.findings for test in finding.tests)
    if stored.test_count:
        yield Text(
            f"Of {counted(stored.test_count, 'comparison')} with closed forms and bounds on the same rows, "
            f"{counts['agrees']:,} agree and {counts['disagrees']:,} disagree. The test allows for their number: a "
            f"sound simulation shows any disagreement in at most {FALSE_ALARM:.0%} of such runs."
        )
    if unmet := counts["assumptions not met"]:
        yield Text(f"For {counted(unmet, 'figure')} the assumptions of the closed forms are not met.")
    if picture := training_bounds_picture(stored):
        yield picture
    tests = [(finding, test) for finding in stored.findings for test in finding.tests]
    tests.sort(key=lambda pair: pair[1].verdict(stored.test_count) != "disagrees")
    header = ["combiner", "metric", "measured", "theory", "verdict", "why"]
    rows = ((finding, _row(stored, finding, test)) for finding, test in tests)
    yield Table.by_point(stored, "Each comparison with theory.", header, rows)


def _row(stored: StoredRun, finding: Finding, test: AgreementTest) -> Row:
    name = BOUNDS.get(test.metric) or metric_name(test.metric)
    measured = finding.estimate(test.combiner, "mismatch" if test.metric in BOUNDS else test.metric)
    theory = finding.figures[test.combiner, test.metric].theory
    values = number(measured.value if measured else None, 4), number(theory, 4)
    return [test.combiner, name, *values, test.verdict(stored.test_count), worded(test.reason)]
