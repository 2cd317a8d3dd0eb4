"""The result tables, row by row. Each starts with one column for each swept path; None is an empty cell.

Tables are UTF-8 CSV, and `noisyvote.run` returns the same ones. Each starts with one column for each swept path. A
table without rows is not written. `low` and `high` bound a 95% interval, and `inf` means that the run sets no limit on
that side. Text that a spreadsheet would take for a formula gets an apostrophe in front.

| File | Columns after the swept paths | Notes |
|---|---|---|
| `results.csv` | `combiner, metric, value, low, high, theory, effective_samples` | The interval is for the rows that
  were run. `theory` is the closed form, where there is one. Metrics of the hardware have no `combiner` |
| `requirements.csv` | `combiner, metric, at_most, at_least, value, low, high, verdict, more_trials, reason, over,
  holds_for_s, remedy` | The interval is the wider one that was judged. `remedy` has arguments for `--set`, separated by
  spaces. `holds_for_s` is empty if the verdict holds for any length of service |
| `uncertainty.csv` | `combiner, metric, at_most, at_least, over, source, below, above, is_statistical, basis` | Each
  verdict's uncertainty budget |
| `weights.csv` | `combiner, trial, node, weight, gain, link, bits, intercept` | What to load into hardware. `weight`
  applies after the gain has been undone, and a `gain` of 0 switches a node off. In a sum over the air `gain` is empty,
  as the nodes' power control sets it |
| `comparisons.csv` | `combiner, baseline, metric, difference, low, high` | Paired: the combiner's figure less the
  baseline's |
| `budget.csv` | `combiner, metric, source, value, low, high` | The error budget, whose terms add up to `total` |
| `theory.csv` | `combiner, metric, verdict, p_value, reason` | Each test against a closed form, or why there is none |
| `bits.csv` | `node, word, bit, field, combiner, silent, detected` | The shares of rows that each flip harms. `word` is
  the address in a device's image, so 3 × word + copy under TMR, and runs on through the classes. Networks add `layer`
  and `stands_for`, the weight of a sampled bit |
| `fit.csv` | `protection, bits, combiner, metric, value, low, high` | The memory's FIT for new rows under each
  protection, and under `mixed` if the nodes differ. `bits` counts the images alone |
| `protection.csv` | `node, protection, bits, combiner, fit_silent, fit_detected, removed_per_bit, in_cheapest_mix` |
  The nodes best worth protecting come first. Networks have a row for each `field` |
| `fmeda.csv` | `site, combiner, fit, fit_safe, fit_detected, fit_silent, diagnostic_coverage, fit_corrected,
  fit_latent, nature` | All figures but `fit` also have columns that end in `_low` and `_high` |
| `fmeda_metrics.csv` | `nature, combiner, metric, value, low, high` | The metrics of ISO 26262-5 |
| `logic.csv` | `kind, module, bits, open_bits, injections, combiner, outcome, count, share, low, high, guarded` | From
  the site `rtl`. `open_bits` are not shown to be masked, and `share` is of all `bits` |
| `upsets.csv` | `device, trial, time_s, utc, node, word, address, bits, mask, strikes, outcome, wrong_outputs,
  flagged_outputs, stuck_bits` | Each word of a recorded device that changed. `bits` lists the flipped positions, and
  `strikes` counts those that begin in this word |
| `device_events.csv` | `device, trial, time_s, utc, event, inferences, detail` | Its hangs, restarts and unexplained
  errors |
| `device_rates.csv` | `device, quantity, count, value, low, high` | Its rates, cross-sections, and shares of strikes by
  size |

`bits.csv`, `fit.csv`, `protection.csv` and `logic.csv` are for the first trial's design, at the start of the mission.

In the code, None is an empty cell.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

from noisyvote.analysis.failure_rates.protection import ranked_nodes
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.csv_format import CodedRows, ResultTable, Row
from noisyvote.report.topics import beam
from noisyvote.store.records.logic import OUTCOMES
from noisyvote.wording import worded

_NO_ESTIMATE = (None, None, None)
_REQUIREMENTS = "combiner metric at_most at_least value low high verdict more_trials reason over holds_for_s remedy"
_UNCERTAINTY = "combiner metric at_most at_least over source below above is_statistical basis"
_PROTECTION = "node protection bits combiner fit_silent fit_detected removed_per_bit in_cheapest_mix"
_FMEDA = (
    "site combiner fit fit_safe fit_detected fit_silent fit_safe_low fit_safe_high fit_detected_low fit_detected_high "
    "fit_silent_low fit_silent_high diagnostic_coverage diagnostic_coverage_low diagnostic_coverage_high "
    "fit_corrected fit_corrected_low fit_corrected_high fit_latent fit_latent_low fit_latent_high nature"
)


_RowsOfPoint = Callable[[StoredRun, Finding], Iterator[Row | CodedRows]]


def tables(stored: StoredRun) -> dict[str, ResultTable]:
    """Each table, by name."""

    def table(columns: str, rows: _RowsOfPoint) -> ResultTable:
        return ResultTable([*stored.swept_paths, *columns.split()], _of_all_points(stored, rows, len(columns.split())))

    has_banks = any(point.injection and point.injection.bank_names for point in stored.findings)
    return {
        "results": table("combiner metric value low high theory effective_samples", _results),
        "weights": table("combiner trial node weight gain link bits intercept", _weights),
        "comparisons": table("combiner baseline metric difference low high", _comparisons),
        "budget": table("combiner metric source value low high", _budget),
        "requirements": table(_REQUIREMENTS, _requirements),
        "uncertainty": table(_UNCERTAINTY, _uncertainty),
        "theory": table("combiner metric verdict p_value reason", _theory),
        "bits": table("node word bit field combiner silent detected" + has_banks * " layer stands_for", _bits),
        "fit": table("protection bits combiner metric value low high", _fit),
        "protection": table(_PROTECTION + has_banks * " field", _protection),
        "upsets": table(beam.UPSETS, beam.upset_rows),
        "device_events": table(beam.EVENTS, beam.event_rows),
        "device_rates": table(beam.RATES, beam.rate_rows),
        "fmeda": table(_FMEDA, _fmeda),
        "fmeda_metrics": table("nature combiner metric value low high", _fmeda_metrics),
        "logic": table("kind module bits open_bits injections combiner outcome count share low high guarded", _logic),
    }


def _of_all_points(stored: StoredRun, rows: _RowsOfPoint, width: int) -> Iterator[Row | CodedRows]:
    """Each point's rows, after its swept values and filled up to `width` cells: networks have more than trees."""
    for point in stored.findings:
        swept = tuple(point.plan.values.values())
        for part in rows(stored, point):
            if isinstance(part, CodedRows):
                yield part.between(swept, (None,) * (width - len(part.columns)))
            else:
                yield *swept, *part, *(None,) * (width - len(part))


def _results(_: StoredRun, finding: Finding) -> Iterator[Row]:
    for figure in finding.figures.values():
        yield figure.combiner, figure.metric, *(figure.estimate or _NO_ESTIMATE), figure.theory, figure.samples


def _weights(stored: StoredRun, finding: Finding) -> Iterator[Row]:
    for trial, result in enumerate(stored.trial_results(finding.plan)):
        design = result.design
        absent = [None] * finding.plan.nodes
        gains = absent if finding.plan.has_shared_medium else design.gains
        for label, score in zip(finding.plan.labels, result.scores, strict=True):
            intercept = score.intercept if score.weights else None
            nodes = zip(score.weights or absent, gains, design.links, design.word_bits or absent, strict=True)
            yield from ((label, trial, node, *loaded, intercept) for node, loaded in enumerate(nodes))


def _comparisons(_: StoredRun, finding: Finding) -> Iterator[Row]:
    return ((pair.combiner, pair.baseline, pair.metric, *pair.difference) for pair in finding.comparisons)


def _budget(stored: StoredRun, finding: Finding) -> Iterator[Row]:
    for label, terms in finding.budgets.items():
        yield from ((label, stored.headline, name, *term) for name, term in terms.items())


def _requirements(_: StoredRun, finding: Finding) -> Iterator[Row]:
    for judgement in finding.judgements:
        asked = judgement.requirement.metric, judgement.requirement.at_most, judgement.requirement.at_least
        explained = worded(judgement.reason) or None, judgement.requirement.over, judgement.holds_for_s
        factor, settings = judgement.remedy[1:] if judgement.remedy else (None, ())
        more = None if factor is None else math.ceil(finding.trials * (factor - 1) - 1e-9)
        judged = *(judgement.estimate or _NO_ESTIMATE), judgement.verdict
        yield judgement.combiner, *asked, *judged, more, *explained, " ".join(settings) or None


def _uncertainty(_: StoredRun, finding: Finding) -> Iterator[Row]:
    for judgement in finding.judgements:
        requirement = judgement.requirement
        asked = judgement.combiner, requirement.metric, requirement.at_most, requirement.at_least, requirement.over
        for entry in judgement.budget.entries if judgement.budget else ():
            margins = (entry.above, entry.below) if judgement.is_complement else (entry.below, entry.above)
            yield *asked, entry.source, *map(float, margins), entry.is_statistical, str(entry.basis)


def _theory(stored: StoredRun, finding: Finding) -> Iterator[Row]:
    for test in finding.tests:
        yield test.combiner, test.metric, test.verdict(stored.test_count), test.p_value, worded(test.reason)


def _bits(_: StoredRun, finding: Finding) -> Iterator[CodedRows]:
    if injection := finding.injection:
        for node in injection.nodes:
            yield CodedRows(node.table(finding.plan.labels, injection.columns, injection.field_names))


def _fmeda(_: StoredRun, finding: Finding) -> Iterator[Row]:
    if finding.fmeda is None:
        return
    for label in finding.plan.labels:
        for row in finding.fmeda.rows(label):
            rates = row.safe, row.detected, row.silent
            values = [rate.value for rate in rates]
            limits = [end for rate in rates for end in (rate.low, rate.high)]
            coverage = row.coverage or _NO_ESTIMATE
            yield row.site, label, row.fit, *values, *limits, *coverage, *row.corrected, *row.latent, row.nature


def _fmeda_metrics(_: StoredRun, finding: Finding) -> Iterator[Row]:
    if finding.fmeda is None:
        return
    for label in finding.plan.labels:
        for total in finding.fmeda.by_nature(label):
            metrics = {
                "single_point_fault_metric": total.spfm,
                "latent_fault_metric": total.lfm,
                "diagnostic_coverage": total.coverage,
                "fit_silent": total.silent,
            }
            yield from ((total.nature, label, name, *estimate) for name, estimate in metrics.items() if estimate)


def _logic(_: StoredRun, finding: Finding) -> Iterator[Row]:
    if finding.fmeda is None or finding.fmeda.logic is None:
        return
    for part in finding.fmeda.logic.modules:
        for label, counts, shares in zip(finding.plan.labels, part.counts, part.shares, strict=True):
            for outcome, count, share in zip(OUTCOMES, counts, shares, strict=True):
                bits = part.kind, part.module, part.bits, part.open_bits
                yield *bits, part.injections, label, outcome, count, *share, part.is_guarded


def _protection(_: StoredRun, finding: Finding) -> Iterator[Row]:
    if (injection := finding.injection) is None:
        return
    mix = finding.mix.protections if finding.mix else []
    for k, label in enumerate(finding.plan.labels):
        for gain, (name, protected) in product(ranked_nodes(injection, k), injection.protections.items()):
            if rates := protected.by_node:
                at = gain.bank
                node, field = injection.bank(at)
                fits = rates.fit_silent[k][at], rates.fit_detected[at]
                is_chosen = mix[at] == name if mix else None
                row = node, name, rates.bits[at], label, *fits, gain.removed_per_bit.get(name), is_chosen
                yield (*row, field) if field else row


def _fit(_: StoredRun, finding: Finding) -> Iterator[Row]:
    if finding.injection is None:
        return
    for name, protected in finding.injection.protections.items():
        if (rates := protected.rates) is None:
            continue
        for k, label in enumerate(finding.plan.labels):
            yield name, protected.bits, label, "fit_silent", *rates.fit_silent[k]
            yield name, protected.bits, label, "fit_detected", *rates.fit_detected
            yield name, protected.bits, label, "fit_per_read", *rates.fit_per_read[k]
            if rates.silent_share:
                yield name, protected.bits, label, "silent", *rates.silent_share[k]
