"""What goes wrong: the error budget, fault outcomes, the guard, and the first trial's timeline."""

import shlex
from collections.abc import Iterator

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.blocks import Block, Code, Picture, Row, Table, Text
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import in_design, interval, metric_name, values_of
from noisyvote.report.topics.metrics import metric_table
from noisyvote.scenario.schema.names import names_of
from noisyvote.store.records.trial import LASTING
from noisyvote.wording.formats import listed, number, source_name

_MOST_BARS = 24
_MOST_COLUMNS = 4
_GUARD_METRICS = ("caught", "false_alarms", "detection_delay")


def headline(stored: StoredRun, finding: Finding, label: str) -> Iterator[str]:
    """Name the largest term of a combiner's error budget, and each effect that never fired but could be as large."""
    terms = finding.budgets[label]
    added = [name for name, term in terms.items() if name not in ("model", "total", "interaction") and term.value > 0]
    if added:
        largest = max(added, key=lambda name: terms[name].value)
        is_fitted = finding.plan.combiners[finding.plan.labels.index(label)].is_fitted
        whose = f"{label}, as fitted for this design," if is_fitted else label
        yield (
            f"On perfect hardware the {metric_name(stored.headline)} of {whose} would be "
            f"{number(terms['model'].value)}. This hardware's largest addition is {interval(terms[largest])}, "
            f"from the {source_name(largest)}."
        )
    highest = max((terms[name].high for name in added), default=0)
    for state in finding.states:
        term = terms.get(state.budget_term)
        if state.never_fired and term and term.high >= highest and term.high > 0.01 * terms["total"].value:
            yield f"The {source_name(state.name)} never fired, and may add up to {number(term.high)}."


def error_budget(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Show how much each fault and channel adds to the headline metric."""
    from noisyvote.report.plots import budget

    plan = finding.plan
    label = featured_combiner(stored, finding)
    if len(finding.budgets.get(label, ())) <= 2:
        return
    caption = (
        f"The {metric_name(stored.headline)} of each combiner{in_design(finding)}. Each colour is what one source "
        "adds by itself, in runs with the same draws and weights; a hatched part is what they add only together. "
        "A part left of 0 lowers the total. The model's part is with this combiner's weights."
    )
    yield Picture("budget", caption, budget.bars(finding.budgets, stored.headline))
    across = {values_of(point): terms for point in stored.simulated if (terms := point.budgets.get(label))}
    effects = [name for terms in across.values() for name, term in terms.items() if term.value]
    if 1 < len(across) <= _MOST_BARS and len(set(effects) - {"model", "quantisation", "total"}) > 1:
        caption = (
            f"The same for {label} at each {listed(name.title for name in names_of(stored.swept_paths).values())}."
        )
        yield Picture("budget_by_point", caption, budget.bars(across, stored.headline, finding.budgets[label]))
    shown = list(dict.fromkeys([label, *plan.labels]))[:_MOST_COLUMNS]
    budgets = [finding.budgets[combiner] for combiner in shown]
    rows = ([source_name(name), *(interval(terms[name]) for terms in budgets)] for name in finding.budgets[label])
    caption = "The terms"
    if plan.paired_inferences < plan.inferences:
        caption += f", over the first {plan.paired_inferences:,} inferences of each trial"
    caption += ". budget.csv has them all."
    yield Table.of(caption, ["source", *shown], rows)


def outcomes(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Tabulate fault outcomes, error percentiles, latency, energy and the worst inference."""
    if any(metric == "silent" for point in stored.simulated for _, metric in point.figures):
        allowed = "" if stored.task.has_classes else _beyond(finding.plan.tolerance)
        caption = (
            "Shares of the inferences, against the same hardware without its faults. Detected: a node flagged an "
            f"error. Silent: none did, and the result changed{allowed}. Masked: the rest."
        )
        yield metric_table(stored, caption, ["masked", "silent", "detected", "availability"])
    caption = "The absolute errors that 1 inference in 100, and 1 in 1,000, exceed."
    yield metric_table(stored, caption, ["abs_error_p99", "abs_error_p999"])
    caption = "Seconds from an arrival to its decision, and joules per inference."
    yield metric_table(stored, caption, ["latency_p50_s", "latency_p99_s", "latency_p999_s", "energy_j"])
    caption = (
        "What the nodes sent for one inference, on the rows that were run and with their faults. A digital link counts "
        "as its squared gain. Where chance moves these figures, an interval takes several trials."
    )
    yield metric_table(stored, caption, ["power", "channel_uses"])
    if finding.worst:
        yield from _worst(stored, finding)


def _beyond(tolerance: float) -> str:
    return f" by more than {tolerance:g}" if tolerance else " by any amount, as `run.tolerance` is 0"


def _worst(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    size = "absolute error" if not stored.task.has_classes else "score on the wrong side"
    rows = ([label, number(case.size), case.trial, case.inference] for label, case in finding.worst.items())
    caption = f"The worst inference seen{in_design(finding)}. A longer run may see worse."
    yield Table.of(caption, ["combiner", size, "trial", "inference"], rows)
    if finding.measurements:  # a recorded device's outputs cannot be replayed
        return
    case = finding.worst.get(featured_combiner(stored, finding)) or next(iter(finding.worst.values()))
    point = ["--point", stored.findings.index(finding)] if stored.swept_paths else []
    command = ["noisyvote", "trace", ".", *point, "--trial", case.trial, "--inference", case.inference]
    yield Text("To replay it stage by stage, in this report's folder:")
    yield Code(shlex.join(map(str, command)))


def guards(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Tabulate how well each guard detected faults."""
    caption = (
        f"What the guard dropped, against what the faults really changed. A fault is lasting from {LASTING} changed "
        f"words, and found once {LASTING} of its node's words in a row are dropped. A small change cannot be seen."
    )
    header = ["combiner", "changed words caught", "false alarms a word", "lasting faults found", "delay in inferences"]
    rows = ((finding, row) for finding in stored.simulated for row in _guard_rows(finding))
    yield Table.by_point(stored, caption, header, rows)


def _guard_rows(finding: Finding) -> Iterator[Row]:
    for label in (entry.label for entry in finding.plan.combiners if entry.kind == "guarded"):
        found, lasting = (finding.counts[f"guard.{label}.{what}"] for what in ("found", "lasting"))
        caught, alarms, delay = (interval(finding.estimate(label, metric)) for metric in _GUARD_METRICS)
        yield [label, caught, alarms, f"{found:,} of {lasting:,}" if lasting else "–", delay]


def one_trial(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Plot the first trial's timeline and predictions, where there are any to show."""
    from noisyvote.report.plots import trial

    if (first := finding.first) is None:
        return
    styles = {label: stored.labels.index(label) for label in finding.plan.labels}
    if first.timeline and trial.is_eventful(first.timeline):
        caption = (
            f"The first trial{in_design(finding)}. Above, what became of each node's words; below, the "
            f"{metric_name(stored.headline)} in the same bins of {number(first.timeline.bin_s)} s. Read upward from "
            "a rise to find its cause."
        )
        yield Picture("timeline", caption, trial.timeline(first.timeline, styles, stored.headline))
    if first.curve:
        caption = (
            f"Predictions (dots) against the target (line), in the first pass of the first trial{in_design(finding)}."
        )
        yield Picture("predictions", caption, trial.predictions(first.curve, styles))
