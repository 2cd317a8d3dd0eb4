"""The verdict and the key figures in plain sentences, and what the reader must be warned of."""

import math
from collections import Counter
from collections.abc import Iterator

from noisyvote.campaign.stored import Stored
from noisyvote.reliability.findings import Finding
from noisyvote.reliability.intervals import Estimate
from noisyvote.reliability.tradeoffs import COSTS, cheapest, varying_costs
from noisyvote.report.wording import (
    at,
    counted,
    interval,
    listed,
    metric_name,
    mttf,
    number,
    source_name,
    what_would_decide,
)
from noisyvote_hw.errors import InputError

_RARE = 10  # firings, below which a mean may lack the worst of a fault's harm


def focus(stored: Stored, point: int | None = None) -> Finding:
    """The point that is shown in detail: the cheapest that passes, or else the middle one by its best combiner."""
    if point is not None:
        if point >= len(stored.findings) or not (stored.findings[point].trials or stored.findings[point].injection):
            raise InputError(f"--point {point} has no results; the points are 0 to {len(stored.findings) - 1}")
        return stored.findings[point]
    if passing := cheapest(stored.findings):
        return passing[0]
    ranked = sorted(stored.simulated, key=lambda one: _value(one, ranking(stored, one)[0], stored.headline))
    return ranked[len(ranked) // 2] if ranked else next(one for one in stored.findings if one.injection)


def ranking(stored: Stored, finding: Finding) -> list[str]:
    """The combiners that a receiver can run, the best first."""
    labels = [one.label for one in finding.plan.combiners if one.kind != "oracle"] or finding.plan.labels
    return sorted(labels, key=lambda label: _value(finding, label, stored.headline))


def chosen(stored: Stored, finding: Finding) -> str:
    """The combiner to speak of: the first that a requirement names, or else the best."""
    return next((one.combiner for one in finding.plan.requirements if one.combiner), ranking(stored, finding)[0])


def _value(finding: Finding, label: str, metric: str) -> float:
    return estimate.value if (estimate := finding.estimate(label, metric)) else math.inf


def status(stored: Stored) -> str:
    """`passes`, `fails`, `undecided`, or empty if nothing was required."""
    verdicts = {judgement.verdict for finding in stored.findings for judgement in finding.judgements}
    return next((verdict for verdict in ("fails", "undecided", "passes") if verdict in verdicts), "")


def sentences(stored: Stored, finding: Finding) -> list[str]:
    said = [*_requirements(stored)]
    if finding.trials:
        said += [*_best(stored, finding), *_largest_term(stored, finding)]
    return [*said, *_failure_rate(stored, finding), *_theory(stored)]


def _requirements(stored: Stored) -> Iterator[str]:
    judged = [(finding, one) for finding in stored.findings for one in finding.judgements]
    if not judged:
        return
    points, passing = len(stored.findings), sum(finding.passes for finding in stored.findings)
    if passing == points:
        yield f"Every requirement is met{f', at all {points} points' if points > 1 else ''}."
    elif points > 1:
        counts = Counter(one.verdict for _, one in judged)
        shortfall = listed(
            f"{counts[verdict]:,} {word}"
            for verdict, word in (("fails", "failed"), ("undecided", "undecided"))
            if counts[verdict]
        )
        yield f"The requirements are shown to be met at {passing} of {points} points; of {len(judged):,} checks, {shortfall}."
    else:
        yield (
            "The design fails its requirements."
            if status(stored) == "fails"
            else "The design is not shown to meet its requirements."
        )
    if best := cheapest(stored.findings):
        costs = listed(f"{COSTS[name]} {number(best[0].costs.get(name, 0))}" for name in varying_costs(stored.findings))
        yield f"The cheapest point that meets them is {best[0].plan.title}: {costs}."
    for verdict in ("fails", "undecided"):
        for finding, one in [pair for pair in judged if pair[1].verdict == verdict][: 1 if points > 1 else 3]:
            whose, mend = f" for {one.combiner}" if one.combiner else "", what_would_decide(one, finding.trials)
            outcome = f"{'fails' if verdict == 'fails' else 'is undecided'}{whose}{at(finding)}"
            yield f"{one.requirement} {outcome}: it is {interval(one.estimate)}{f'; {mend}' if mend else ''}."


def _best(stored: Stored, finding: Finding) -> Iterator[str]:
    metric, (best, *rest) = stored.headline, ranking(stored, finding)
    where, name = f"At {finding.plan.title}, the" if finding.plan.values else "The", metric_name(metric)
    if not rest:
        yield f"{where} {name} of {best} is {interval(finding.estimate(best, metric))}."
    else:
        pair = [one.difference for one in finding.comparisons if {*one[:2]} == {best, rest[0]} and one.metric == metric]
        resolved = "clear" if pair and pair[0].low * pair[0].high > 0 else "not resolved"
        yield (
            f"{where} lowest {name} is that of {best}, {interval(finding.estimate(best, metric))}. Next is {rest[0]} "
            f"with {interval(finding.estimate(rest[0], metric))}; the paired difference is {resolved}."
        )
    if (lost := finding.estimate(best, "unanswered")) and lost.value:
        yield f"A share of {interval(lost)} of the inferences went unanswered."
    twin = next(one.twin for one in finding.plan.combiners if one.label == best)
    if (saved := finding.estimate(best, "snr_saved_db")) and saved.low > 0:
        yield f"To do as well there, {twin} needs {interval(saved)} dB more SNR."


def _largest_term(stored: Stored, finding: Finding) -> Iterator[str]:
    terms = finding.budgets[label := chosen(stored, finding)]
    added = {name: term for name, term in terms.items() if name not in ("model", "total", "interaction")}
    if added and (term := added[name := max(added, key=lambda name: added[name].value)]).low > 0:
        yield (
            f"With {label}, the model by itself accounts for {number(terms['model'].value)} of the "
            f"{metric_name(stored.headline)}. The hardware's largest addition is {interval(term)}, from the {source_name(name)}."
        )


def _failure_rate(stored: Stored, finding: Finding) -> Iterator[str]:
    if (injection := finding.injection) is None:
        return
    own, k = injection.protections[injection.protection], finding.plan.labels.index(label := chosen(stored, finding))
    yield (
        f"Of the {own.bits:,} bits of node memory{at(finding)}, a flip of {own.silent_bits[k]:,} can silently change "
        f"the result of {label}, and a flip of {own.detected_bits:,} is flagged."
    )
    if own.rates is None:
        yield "No FIT is given, as the scenario has no upset rate."
    else:
        fit = Estimate(*own.rates.fit_silent[k])
        yield f"At {number(injection.fit_per_mbit)} FIT/Mbit, silent failures come to {interval(fit)} FIT; the MTTF is {mttf(fit)}."


def _theory(stored: Stored) -> Iterator[str]:
    wrong = [
        (finding, one)
        for finding in stored.findings
        for one in finding.tests
        if one.verdict(stored.tests) == "disagrees"
    ]
    if wrong:
        finding, one = wrong[0]
        yield (
            f"The simulation disagrees with theory in {len(wrong):,} of {counted(stored.tests, 'comparison')}, first for the "
            f"{one.metric} of {one.combiner}{at(finding)}. Do not rely on these figures until that is explained."
        )
    elif stored.tests:
        yield f"The simulation agrees with theory in {'the one comparison' if stored.tests == 1 else f'all {stored.tests:,} comparisons'} that could be made."


def warnings(stored: Stored) -> list[str]:
    """Each once, with the points at which it holds."""
    found: dict[str, list[Finding]] = {}
    for finding in stored.findings:
        for warning in _warnings(finding):
            found.setdefault(warning, []).append(finding)
    everywhere = len(stored.findings)
    return [
        text
        if len(points) == everywhere
        else f"{text} This holds{at(points[0])}"
        + (f", and at {counted(len(points) - 1, 'more point')}." if len(points) > 1 else ".")
        for text, points in found.items()
    ]


def _warnings(finding: Finding) -> Iterator[str]:
    plan, counts = finding.plan, finding.counts
    if finding.trials < plan.trials:
        yield "The run is unfinished, and the figures rest on the trials that are done; run it again to resume."
    if not finding.trials:
        return
    for effect in (effect for effect in plan.effects if effect != "deadline"):
        fired, name = counts[f"{effect}.injected"], effect.replace("s.", " ", 1)
        if fired == 0:
            yield f"The {name} never fired, so the figures say nothing of its harm; run longer, or raise its rate."
        elif fired < _RARE and (plan.persistence != 0 or "crashes" not in plan.effects[effect]):
            yield f"The {name} fired fewer than {_RARE} times, so means and their intervals may miss its worst harm."
    if finding.trials == 1 and plan.persistence != 0:
        yield "One trial cannot give a proper interval where faults persist, so the limits are cautious; run 20 or more trials."
    elif finding.trials == 1 and plan.design_varies:
        yield "One trial cannot give an interval over splits and trainings, so the limits cover its rows alone; run 20 or more trials."
    if counts["nodes.overflows"]:
        yield "Some outputs overflowed the format; they are counted under What was injected."
    if any(count for name, count in counts.items() if name.endswith(".non_finite")):
        yield "Some words were not finite, and were treated as lost; they are counted under What was injected."
    if counts["nodes.wrong_leaves"]:
        yield "The memory's coding sends some rows to another leaf than the exact model does; use more bits, or inputs: rank."
    if plan.is_paced:
        yield "The run was paced by the wall clock, so it is not repeatable; its lag is given under Nodes."
    if plan.stopped.startswith("stopped"):
        yield "The stated precision was not reached within run.max_trials."
