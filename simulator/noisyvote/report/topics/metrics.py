"""The measured metrics: the best combiner, tables and plots of the values, and combiners compared."""

from collections.abc import Iterator, Sequence

from noisyvote.analysis.estimates.metrics import MetricEstimate
from noisyvote.analysis.estimates.paired import FixedPointCost
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals.weighted import ENOUGH_SAMPLES
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.sweeps.savings import snr_curves, twin_curve
from noisyvote.report.blocks import Block, Picture, Row, Table
from noisyvote.report.focus import ranking
from noisyvote.report.phrases import in_design, interval, limit_of, metric_name, reported
from noisyvote.report.topics.designs import charted_metric
from noisyvote.report.topics.requirements import deciding, requirements_of
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.wording import worded
from noisyvote.wording.formats import duration, number

_MOST_EXTRA_PLOTS = 3
_MOST_REQUIRED = 4


def headline(stored: StoredRun, finding: Finding) -> Iterator[str]:
    """Sentences on the best combiner of this design, and on how it compares with the next."""
    metric = stored.headline
    best, *others = ranking(stored, finding)
    figure = interval(reported(finding, best, metric))
    if others:
        second = others[0]
        excess = finding.excess(second, best, metric)
        yield (
            f"The lowest {metric_name(metric)} is that of {best}, {figure}. Next is {second} with "
            f"{interval(reported(finding, second, metric))}; the paired difference is "
            f"{'clear' if excess and excess.excludes_zero else 'not resolved'}."
        )
    else:
        yield f"The {metric_name(metric)} of {best} is {figure}."
    yield from _snr_saved(stored, finding, best)
    yield from _against_a_constant(finding, best)
    if (unanswered := reported(finding, best, "unanswered")) and unanswered.value:
        yield f"A share of {interval(unanswered)} of the inferences went unanswered."


def _against_a_constant(finding: Finding, label: str) -> Iterator[str]:
    """Set a classifier against a constant answer. One that is weighted for a rare class may err more often."""
    if (trivial := finding.trivial_error) is None:
        return
    said = f"Always answering the commonest class errs on {number(trivial)}"
    error, balanced = finding.estimate(label, "error"), finding.estimate(label, "balanced_error")
    classes = len(finding.first.classes) if finding.first and finding.first.classes else 2
    of_a_constant = 1 - 1 / classes
    if error and error.value < trivial:
        yield f"{said}."
    elif balanced and balanced.high < of_a_constant:
        yield (
            f"{said}, but misses every other class: its {metric_name('balanced_error')} is {number(of_a_constant)}, "
            f"and that of {label} is {interval(reported(finding, label, 'balanced_error'))}."
        )
    else:
        yield f"{said}, which is no worse."


def required(stored: StoredRun, finding: Finding) -> Iterator[str]:
    """A sentence on each of the first few required figures that the trials measured, for the worst combiner."""
    requirements = [each for each in dict.fromkeys(finding.plan.requirements) if METRICS[each.metric].needs != "upsets"]
    for requirement in requirements[:_MOST_REQUIRED]:
        judgement = deciding(finding, requirement)
        is_said_next = requirement.metric == stored.headline and len(finding.plan.labels) == 1
        if judgement and judgement.estimate and not is_said_next:
            whose = f" of {judgement.combiner}" if judgement.combiner else ""
            figure = f"{metric_name(requirement.metric)}{whose} is {interval(judgement.estimate)}"
            yield f"The {figure}, and is required to be {limit_of(requirement)}."


def _snr_saved(stored: StoredRun, finding: Finding, label: str) -> Iterator[str]:
    """Say how much more SNR a robust combiner's twin needs, if that is clearly above 0."""
    saved = finding.estimate(label, "snr_saved_db")
    if saved and saved.low > 0:
        twin = next(entry.twin for entry in finding.plan.combiners if entry.label == label)
        every = snr_curves(stored.findings)
        fair = twin_curve(next(curve for curve in every if finding in curve.points), every)
        if fair and finding not in fair.points:
            yield f"To do as well at equal power sent, {twin} with {fair.title} needs {interval(saved)} dB more SNR."
        else:
            yield f"To do as well, {twin} needs {interval(saved)} dB more SNR."


def metric_table(stored: StoredRun, caption: str, metrics: Sequence[str]) -> Table:
    """Build a table with a row for each point and combiner that has any of these metrics."""

    def cell(finding: Finding, label: str, metric: str) -> str:
        if metric == "trivial_error":
            return number(finding.trivial_error)
        return interval(reported(finding, label, metric))

    rows = (
        (finding, [label, *(cell(finding, label, metric) for metric in metrics)])
        for finding in stored.findings
        for label in (*finding.plan.labels, "")
        if any(finding.estimate(label, metric) for metric in metrics if metric != "trivial_error")
    )
    return Table.by_point(stored, caption, ["combiner", *map(metric_name, metrics)], rows)


def curves(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Plot the task's losses and the first few required metrics, unless `measured` does."""
    from noisyvote.report.plots.metrics import metric_picture

    if stored.swept_paths or len(stored.labels) == 1:
        required = list(dict.fromkeys(requirement.metric for requirement in requirements_of(stored)))
        metrics = [*required[:_MOST_EXTRA_PLOTS], *stored.task.losses] if stored.simulated else ["fit_silent"]
        others = (metric for metric in dict.fromkeys(metrics) if metric != charted_metric(stored))
        yield from filter(None, (metric_picture(stored, metric) for metric in others))


def measured(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Tabulate the task's losses. If only the combiners differ, plot them too."""
    from noisyvote.report.plots.metrics import metric_picture

    if not stored.swept_paths and len(stored.labels) > 1:
        metrics = stored.task.losses if stored.simulated else ["fit_silent"]
        yield from filter(None, (metric_picture(stored, metric) for metric in metrics))
    caption = "Brackets hold 95% intervals."
    if stored.task.has_classes:
        caption += " The trivial rule always answers the commonest class."
        yield metric_table(stored, caption, ["error", "trivial_error", "mismatch", "unanswered"])
        caption = "The error on each class. An unanswered inference counts against its class."
        yield metric_table(stored, caption, ["false_negative_rate", "false_positive_rate", "balanced_error"])
        yield from _confusion(stored, finding)
        return
    yield metric_table(stored, caption, ["mse", "nmse", "mae", "unanswered"])
    caption = "The MSE split into what sound, noiseless hardware gives and the rest."
    yield metric_table(stored, caption, ["mse_generalisation", "mse_noise"])


def _confusion(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """With more than two classes, plot the best combiner's confusion matrix over all trials."""
    from noisyvote.report.plots.confusion import confusion_matrix

    if finding.confusion and finding.first:
        best = ranking(stored, finding)[0]
        caption = f"The confusion matrix of {best}, which has the lowest error{in_design(finding)}, over all trials."
        yield Picture("confusion", caption, confusion_matrix(finding.confusion[best], finding.first.classes))


def importance_sampling(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Tabulate the effective sample size behind each weighted figure."""
    metrics = (*stored.task.losses, "unanswered", "silent", "detected")

    def row(finding: Finding, figure: MetricEstimate) -> Row:
        estimate = interval(reported(finding, figure.combiner, figure.metric))
        return [figure.combiner, metric_name(figure.metric), estimate, number(figure.samples), worded(figure.doubt)]

    rows = (
        (finding, row(finding, figure))
        for finding in stored.simulated
        for figure in finding.figures.values()
        if figure.samples and figure.metric in metrics
    )
    caption = (
        "Faults and noise were drawn at raised strengths, and each inference was weighted to undo that. The effective "
        f"sample size is how many equally weighted failures a figure is worth. Below {ENOUGH_SAMPLES} it is doubtful, "
        "and its interval is widened to what plain sampling could show."
    )
    yield Table.by_point(stored, caption, ["combiner", "metric", "estimate", "effective samples", "doubt"], rows)


def over_the_mission(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Plot the failures against age."""
    from noisyvote.report.plots.age import against_age

    if finding.by_age and finding.plan.mission_s:
        caption = (
            f"Failures against age over the mission of {duration(finding.plan.mission_s)}{in_design(finding)}. "
            "Each point is the mean over the trials of about that age, with its 95% interval. The figures elsewhere "
            "in this report are means over the whole mission, and so can be better than at its end."
        )
        yield Picture("age", caption, against_age(finding, stored.labels))


def compared(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Show each robust combiner's gain over its twin, and each combiner's difference from the best."""
    from noisyvote.report.plots.metrics import along, metric_picture

    if along(stored.findings) and (picture := metric_picture(stored, "gain_db")):
        yield picture
    caption = (
        "Each robust combiner against its non-robust twin. The gain is on the same words, and so flatters joint gains, "
        "which are not made for the twin. SNR saved is at equal power sent. It needs a sweep that reaches the twin's "
        "equal, and for joint gains also a policy such as uniform for the twin."
    )
    if any(metric == "gain_db" for finding in stored.simulated for _, metric in finding.figures):
        yield metric_table(stored, caption, ["gain_db", "snr_saved_db", "nmse"])
    rows = []
    for finding in stored.simulated:
        best = ranking(stored, finding)[0]
        for other in finding.plan.labels:
            if excess := finding.excess(other, best, stored.headline):
                verdict = "clear" if excess.excludes_zero else "not resolved"
                rows.append((finding, [other, best, interval(excess), verdict]))
    caption = f"By how much each combiner's {metric_name(stored.headline)} exceeds the best one's, on the same words."
    yield Table.by_point(stored, caption, ["combiner", "best", "paired difference", "it is"], rows)


def fixed_point(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Tabulate each combiner that is asked to run in fixed point against the same combiner in floating point."""
    rows = [
        (point, _fixed_point_row(label, cost))
        for point in stored.simulated
        for label, cost in point.fixed_point.items()
        if not point.plan.combiners[point.plan.labels.index(label)].is_fixed_by_default
    ]
    if not rows:
        return
    metric = metric_name(stored.headline)
    caption = (
        "These combiners ran in the integer arithmetic of the exported code, and all their figures in this report are "
        "for that."
    )
    if any(cost.added for point, _ in rows for cost in point.fixed_point.values()):
        caption += " Each is set against floating point, on the same words."
    else:
        caption += " There were no paired runs in which to set them against floating point."
    gap = "share of decisions that differ" if stored.task.has_classes else "mean distance between the predictions"
    losses = [f"{metric} in floating point", f"{metric} in fixed point", "added by fixed point"]
    yield Table.by_point(
        stored, caption, ["combiner", "bits of a sample", "of a weight", "of a score", *losses, gap], rows
    )


def _fixed_point_row(label: str, cost: FixedPointCost) -> Row:
    widths = (cost.widths.get(name, "–") for name in ("input", "weight", "score"))
    return [label, *widths, *map(interval, (cost.floating, cost.fixed, cost.added, cost.gap))]
