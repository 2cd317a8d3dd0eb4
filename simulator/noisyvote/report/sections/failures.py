"""What breaks it, and how badly?"""

import shlex
from collections.abc import Iterator

from noisyvote.campaign.stored import Stored
from noisyvote.engine.detections import LASTING
from noisyvote.reliability.findings import Finding
from noisyvote.report.blocks import Block, Code, Picture, Table, Text
from noisyvote.report.plots import budget, trial
from noisyvote.report.sections.results import metric_table
from noisyvote.report.summary import chosen
from noisyvote.report.wording import at, interval, metric_name, number, source_name

_MOST_BARS = 24


def error_budget(stored: Stored, finding: Finding) -> Iterator[Block]:
    budgets = {label: terms for label, terms in finding.budgets.items() if len(terms) > 2}
    if not budgets:
        return
    name, plan = metric_name(stored.headline), finding.plan
    reading = (
        "Each colour is what one source adds by itself, in runs with the same draws and weights; the hatched part is "
        "what they add only together. A part left of 0 lowers the total."
    )
    yield Picture(
        "budget", f"The {name} of each combiner{at(finding)}. {reading}", budget.bars(budgets, stored.headline)
    )
    label = chosen(stored, finding)
    across = {
        ", ".join(map(str, one.plan.values.values())): terms
        for one in stored.simulated
        if (terms := one.budgets.get(label))
    }
    if 1 < len(across) <= _MOST_BARS and any(len(terms) > 3 for terms in across.values()):
        caption = f"The same for {label} at each value of {', '.join(stored.paths)}."
        yield Picture("budget_by_point", caption, budget.bars(across, stored.headline))
    rows = (
        [source_name(term), *(interval(terms.get(term)) for terms in shown.values())]
        for shown in [dict(list(budgets.items())[:4])]
        for term in budgets[label if label in budgets else next(iter(budgets))]
    )
    part = (
        f", over the first {plan.paired_inferences:,} inferences of each trial"
        if plan.paired_inferences < plan.inferences
        else ""
    )
    yield Table.of(
        f"The terms{at(finding)}{part}. budget.csv has them for every point and combiner.",
        ["source", *list(budgets)[:4]],
        rows,
    )


def outcomes(stored: Stored, finding: Finding) -> Iterator[Block]:
    allowed = f" by more than {finding.plan.tolerance:g}" if stored.headline == "mse" else ""
    caption = (
        "Shares of the inferences, against the same hardware without its faults. Detected: a node flagged an error. "
        f"Silent: none did, and the result changed{allowed}. Masked: the rest."
    )
    if any(one.estimate(label, "silent") for one in stored.simulated for label in one.plan.labels):
        yield metric_table(stored, caption, ["masked", "silent", "detected", "availability"])
    yield metric_table(
        stored,
        "The absolute errors that 1 inference in 100, and 1 in 1,000, exceed.",
        ["abs_error_p99", "abs_error_p999"],
    )
    caption = "Seconds from an arrival to its decision, and joules per inference."
    yield metric_table(stored, caption, ["latency_p50_s", "latency_p99_s", "latency_p999_s", "energy_j"])
    if finding.worst:
        size = "absolute error" if stored.headline == "mse" else "score on the wrong side"
        rows = ([label, number(case.size), case.trial, case.inference] for label, case in finding.worst.items())
        yield Table.of(
            f"The worst inference seen{at(finding)}. A longer run may see worse.",
            ["combiner", size, "trial", "inference"],
            rows,
        )
        case = finding.worst.get(chosen(stored, finding)) or next(iter(finding.worst.values()))
        point = f" --point {stored.findings.index(finding)}" if stored.paths else ""
        yield Text("To replay it stage by stage:")
        yield Code(
            f"noisyvote trace {shlex.quote(str(stored.folder.path))}{point} --trial {case.trial} --inference {case.inference}"
        )


def guards(stored: Stored, _: Finding) -> Iterator[Block]:
    rows = (
        (
            finding,
            [
                label,
                *(interval(finding.estimate(label, metric)) for metric in ("caught", "false_alarms")),
                f"{finding.counts[f'guard.{label}.found']:,} of {lasting:,}"
                if (lasting := finding.counts[f"guard.{label}.lasting"])
                else "–",
                interval(finding.estimate(label, "detection_delay")),
            ],
        )
        for finding in stored.simulated
        for label in finding.plan.labels
        if f"guard.{label}.lasting" in finding.counts
    )
    caption = (
        f"What the guard dropped, against what the faults really changed. A fault is lasting from {LASTING} changed words, "
        f"and found once {LASTING} of its node's words in a row are dropped. The guard cannot see a small change, and need not."
    )
    header = [
        "combiner",
        "changed words caught",
        "false alarms per sound word",
        "lasting faults found",
        "delay in inferences",
    ]
    yield Table.by_point(stored, caption, header, rows)


def one_trial(stored: Stored, finding: Finding) -> Iterator[Block]:
    if (first := finding.first) is None:
        return
    labels = finding.plan.labels
    shown = [stored.labels.index(label) for label in labels]
    if first.timeline and any(set(states) - {"0", "6"} for states in first.timeline.states):
        caption = (
            f"The first trial{at(finding)}. Above, what became of each node's words; below, the {metric_name(stored.headline)} "
            f"in the same bins of {number(first.timeline.bin_s)} s. Read upward from a rise to find its cause."
        )
        yield Picture("timeline", caption, trial.timeline(first.timeline, labels, shown, stored.headline))
    if first.curve:
        caption = f"Predictions (dots) against the target (line), in one pass of the first trial{at(finding)}."
        yield Picture("predictions", caption, trial.predictions(first.curve, labels, shown))
