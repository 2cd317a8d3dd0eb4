"""Does it meet its requirements, what was measured, and how do the combiners compare?"""

from collections import Counter
from collections.abc import Iterator, Sequence

from noisyvote.campaign.stored import Stored
from noisyvote.reliability.agreement import FALSE_ALARM
from noisyvote.reliability.findings import Finding
from noisyvote.report.blocks import Block, Table, Text
from noisyvote.report.plots.curves import along, metric_picture
from noisyvote.report.summary import ranking
from noisyvote.report.wording import at, counted, interval, listed, metric_name, number, what_would_decide

_MOST_EXTRA_PLOTS = 3


def metric_table(stored: Stored, caption: str, metrics: Sequence[str]) -> Table:
    """A row for each point and combiner that has any of these metrics."""
    rows = (
        (finding, [label, *(interval(finding.estimate(label, metric)) for metric in metrics)])
        for finding in stored.findings
        for label in (*finding.plan.labels, "")
        if any(finding.estimate(label, metric) for metric in metrics)
    )
    return Table.by_point(stored, caption, ["combiner", *map(metric_name, metrics)], rows)


def requirements(stored: Stored, _: Finding) -> Iterator[Block]:
    rows = (
        (
            finding,
            [
                one.combiner,
                str(one.requirement),
                interval(one.estimate),
                one.verdict,
                what_would_decide(one, finding.trials),
            ],
        )
        for finding in stored.findings
        for one in finding.judgements
    )
    caption = "A requirement passes or fails only if its whole 95% interval lies on one side of the limit."
    yield Table.by_point(stored, caption, ["combiner", "requirement", "measured", "verdict", ""], rows)


def measured(stored: Stored, finding: Finding) -> Iterator[Block]:
    required = dict.fromkeys(one.metric for each in stored.findings for one in each.plan.requirements)
    extra = [metric for metric in required if metric not in stored.losses][:_MOST_EXTRA_PLOTS]
    yield from filter(None, (metric_picture(stored, metric) for metric in (*stored.losses, *extra)))
    caption = "Measured values, with their 95% intervals."
    if stored.headline == "error":
        yield metric_table(stored, caption, ["error", "mismatch", "unanswered"])
        return
    yield metric_table(stored, caption, ["mse", "nmse", "mae"])
    caption = "The MSE split into what sound, noiseless hardware gives and the rest."
    yield metric_table(stored, caption, ["mse_generalisation", "mse_noise"])


def against_theory(stored: Stored, _: Finding) -> Iterator[Block]:
    if not stored.simulated:
        return
    verdicts = Counter(test.verdict(stored.tests) for finding in stored.findings for test in finding.tests)
    tally = listed(f"{count:,} × {verdict}" for verdict, count in verdicts.most_common())
    yield Text(
        f"Verdicts: {tally}. Theory is the closed form for the same rows and weights. With {counted(stored.tests, 'comparison')} "
        f"made, a sound simulation would show any disagreement in at most {FALSE_ALARM:.0%} of such runs."
    )
    yield from _bounds(stored)
    rows = [
        (
            finding,
            [
                one.combiner,
                one.metric,
                number(figure.estimate and figure.estimate.value, 4),
                number(figure.theory, 4),
                one.verdict(stored.tests),
                one.missing,
            ],
        )
        for finding in stored.findings
        for one in finding.tests
        for figure in [finding.figures[one.combiner, one.metric]]
    ]
    rows.sort(key=lambda row: row[1][4] != "disagrees")
    yield Table.by_point(
        stored, "Each comparison with theory.", ["combiner", "metric", "measured", "theory", "verdict", "why"], rows
    )


def _bounds(stored: Stored) -> Iterator[Text]:
    """The paper's bounds are on the least mismatch, which is what `reweighted` aims at."""
    inside, above, below = [], [], []
    for finding in stored.simulated:
        lower, upper = (finding.figures.get(("", f"bound_{end}")) for end in ("lower", "upper"))
        for one in finding.plan.combiners:
            if one.kind == "reweighted" and lower and upper and upper.theory is not None:
                exact = finding.figures[one.label, "mismatch"].theory or 0
                side = (
                    above
                    if exact > upper.theory * 1.001 + 1e-12
                    else below
                    if exact < (lower.theory or 0) * 0.999
                    else inside
                )
                side.append(finding)
    if inside:
        yield Text(f"The re-weighted mismatch lies between the bounds (22) and (20) in {counted(len(inside), 'case')}.")
    if outside := above + below:
        cause = (
            "the solver fell short of the optimum"
            if outside[0].plan.on_training_rows
            else (
                "this is a generalisation gap and no fault of the simulation, as the bounds hold on the training rows only"
            )
        )
        yield Text(f"It lies outside them in {counted(len(outside), 'case')}, first{at(outside[0])}: {cause}.")


def compared(stored: Stored, _: Finding) -> Iterator[Block]:
    if along(stored.findings) and (picture := metric_picture(stored, "gain_db")):
        yield picture
    caption = (
        "Each robust combiner against its non-robust twin. SNR saved is given where the sweep reaches the twin's equal."
    )
    yield metric_table(stored, caption, ["gain_db", "snr_saved_db"])
    rows = []
    for finding in stored.simulated:
        best = ranking(stored, finding)[0]
        for one in finding.comparisons:
            if one.metric == stored.headline and best in one[:2]:
                value, low, high = one.difference
                excess = one.difference if one.baseline == best else type(one.difference)(-value, -high, -low)
                other = one.combiner if one.baseline == best else one.baseline
                rows.append((finding, [other, best, interval(excess), "clear" if low * high > 0 else "not resolved"]))
    caption = f"By how much each combiner's {metric_name(stored.headline)} exceeds the best one's, on the same words."
    yield Table.by_point(stored, caption, ["combiner", "best", "paired difference", ""], rows)
