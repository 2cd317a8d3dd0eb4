"""Failure rates over all fault sites: the headline on FIT, and the FMEDA. Only a whole device is given an MTTF."""

import math
from collections.abc import Iterator

from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.analysis.failure_rates.site_rates import SiteRates
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.blocks import Block, Bullets, Code, Table, Text
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import in_design, interval, reported
from noisyvote.wording.formats import duration, listed, number
from noisyvote_hw.faults.upset import FIT_S
from noisyvote_hw.sites.base import KNOWN_SITES

_UNRESOLVED = 1e-3  # a rate below this share of its upper limit says nothing that the limit does not
_DEFINITIONS = """diagnostic coverage        = (corrected + detected) / (corrected + detected + silent)
single-point fault metric  = 1 - silent / all faults
latent-fault metric        = 1 - latent / (all faults - silent)
PMHF contribution          = silent"""
_ORIGINS = {"exhaustive": "bits flipped", "injected": "injected", "declared": "declared"}
_MTTF = "\nMTTF                       = 1e9 / silent, in hours"

_ASSUMPTIONS = (
    "The safety goal is taken to be that no wrong result goes unflagged. Every silent failure then is a single-point "
    "or residual fault in the terms of ISO 26262-5, and a detected one leads to a safe state in time.",
    "Safe faults are in both metrics' denominators, so bits that never matter raise them. A corrected upset is latent "
    "unless a scrub finds it, and so is a harmless crash that is neither noticed nor repaired.",
    "Latent faults have no term in the PMHF contribution. The upper limits cover injected faults that do harm only "
    "together; a declared site is taken to fail by itself.",
    "A bit of memory that is flagged on some rows and silent on others counts in both columns, and earns no coverage.",
    "Declared figures and upset rates are taken as exact. The limits of the sum are the sums of the sites' limits.",
)


def _is_resolved(fit: Estimate) -> bool:
    """Whether a rate's value means anything. It does not if a site that could outweigh all others showed no failure."""
    return fit.value >= _UNRESOLVED * fit.high or math.isinf(fit.high)


def rate_text(fit: Estimate) -> str:
    """A rate with its interval, or its upper limit alone.

    >>> rate_text(Estimate(1.08, 0.94, 20)), rate_text(Estimate(7e-29, 0, 43))
    ('1.08 (0.94 to 20)', 'at most 43')
    """
    return interval(fit) if _is_resolved(fit) else f"at most {number(fit.high)}"


def qualifier(finding: Finding) -> str:
    """What follows the name of a FIT, to say what it covers."""
    if not (finding.plan.sites or finding.plan.node_faults):
        return ", memory only"
    return ", whole device" if finding.fmeda and not finding.fmeda.left_out else ", listed sites only"


def headline(finding: Finding, combiner: str) -> Iterator[str]:
    """Sentences on the failure rate under this combiner, which say what it covers; none if the point has no FIT."""
    if (fmeda := finding.fmeda) is None:
        return
    rows = fmeda.rows(combiner)
    total = fmeda.total(combiner)
    silent = reported(finding, combiner, "fit_silent") or total.silent
    detected = reported(finding, combiner, "fit_detected") or total.detected
    requirements = (judgement.requirement for judgement in finding.judgements if judgement.combiner == combiner)
    over = next((requirement.over for requirement in requirements if requirement.metric == "fit_silent"), "field")
    where = " on these rows" if over == "rows" else ""
    rates = f"silent failures come to {rate_text(silent)} FIT{where}, and detected ones to {rate_text(detected)} FIT"
    if not fmeda.left_out:
        yield f"For the whole device, {rates}."
        yield f"Its MTTF, to a silent failure, is {_mttf(silent)}."
    elif fmeda.is_memory_only:
        yield f"For the memory only, {rates}."
    else:
        if fmeda.has_memory:
            yield f"For the memory only, silent failures come to {interval(rows[0].silent)} FIT."
        yield f"Over the listed sites ({listed(row.site for row in rows)}), {rates}."
    if len(rows) > 1:
        yield from _leading_site(rows, total)
    yield from _lasting_harm(fmeda, combiner, over)
    if fmeda.left_out:
        yield f"That is not the whole device, so no mean time to failure is given. {_left_out(fmeda)}"


def _mttf(fit: Estimate) -> str:
    """Format the mean time to failure for a rate in FIT, and its lower limit.

    >>> _mttf(Estimate(0, 0, 10)), _mttf(Estimate(5, 2, 10))
    ('at least 11,400 years', '22,800 years, and at least 11,400 years')
    """
    if fit.high == 0:
        return "without limit"
    at_least = f"at least {duration(FIT_S / fit.high)}"
    if fit.value == 0 or not _is_resolved(fit):
        return at_least
    value = duration(FIT_S / fit.value)
    return f"{value}, and {at_least}" if fit.value < fit.high else value


def _leading_site(rows: list[SiteRates], total: SiteRates) -> Iterator[str]:
    """Name the site with the most silent failures or, if the total has only an upper limit, the one that sets it."""
    if not _is_resolved(total.silent):
        widest = max(rows, key=lambda row: row.silent.high)
        yield f"That limit is set by the site '{widest.site}', where too few silent failures were seen to give a value."
    elif total.silent.value:
        largest = max(rows, key=lambda row: row.silent.value)
        share = number(100 * largest.silent.value / total.silent.value)
        yield f"The site '{largest.site}' has the most silent failures, {share}% of them."


def _lasting_harm(fmeda: Fmeda, combiner: str, over: str) -> Iterator[str]:
    """If nothing repairs the logic during a mission, say that one failure spoils many results, and how many."""
    plan = fmeda.plan
    logic = fmeda.logic
    if logic and plan.mission_s and not logic.reconfigure_every_s:
        k = plan.labels.index(combiner)
        rate = logic.silent[k].on_rows if over == "rows" else logic.silent[k].in_field
        chance = Estimate(*(-math.expm1(-fit / FIT_S * plan.mission_s) for fit in rate))
        yield (
            f"Over {duration(plan.mission_s)}, the logic fails silently with a chance of {interval(chance)}. Nothing "
            f"repairs a LUT, so it mostly goes on failing: a share of {interval(fmeda.silent_share(k, over))} of all "
            "results is silently wrong."
        )


def _left_out(fmeda: Fmeda) -> str:
    """The sentence that names the known sites which the figures do not cover."""
    return f"Neither measured nor declared: {'; '.join(KNOWN_SITES[site] for site in fmeda.left_out)}."


def fmeda_table(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Show each site's failure rates and their sum, the metrics of ISO 26262-5, and what they leave out."""
    if (fmeda := finding.fmeda) is None:
        return
    label = featured_combiner(stored, finding)
    total = fmeda.total(label)
    rows = [_cells(row, f"{row.nature}, {_ORIGINS[row.origin]}") for row in fmeda.rows(label)]
    if len(rows) > 1:
        rows.append(_cells(total._replace(site="all listed sites"), "their sum"))
    caption = (
        f"Failure modes, effects and diagnostic analysis (FMEDA) for {label}{in_design(finding)}, in FIT: faults in "
        "a billion hours. A safe fault is harmless without any mechanism, and a corrected one only through it. A "
        "detected one is flagged or stops the node, and a silent one gives a wrong result unflagged. The intervals "
        "are for new rows."
    )
    header = ["site", "figures", "all faults", "safe", "corrected", "detected", "silent", "diagnostic coverage"]
    yield Table.of(caption, header, rows, open_rows=64)
    metrics = "".join(f"{_metrics(own)} " for own in fmeda.by_nature(label))
    yield Text(
        f"{metrics}The contribution to the probabilistic metric for random hardware failures (PMHF) is "
        f"{rate_text(total.silent)} FIT. These figures cover the listed sites only, and certify nothing."
    )
    if fmeda.left_out:
        yield Text(f"{_left_out(fmeda)} Give them under `sites` for the failure rate of the whole device.")
    yield Code(_DEFINITIONS if fmeda.left_out else _DEFINITIONS + _MTTF)
    yield Bullets([*_declarations(fmeda), *_ASSUMPTIONS])


def _metrics(total: SiteRates) -> str:
    """The sentence on the metrics of the faults of one nature."""
    latent = f", and the latent-fault metric is {_percent(total.lfm)}" if total.lfm else ""
    return f"For {total.nature} faults, the single-point fault metric is {_percent(total.spfm)}{latent}."


def _cells(row: SiteRates, origin: str) -> list[str]:
    rates = interval(row.safe), rate_text(row.corrected), rate_text(row.detected), rate_text(row.silent)
    return [row.site, origin, number(row.fit, 4), *rates, _percent(row.coverage)]


def _declarations(fmeda: Fmeda) -> Iterator[str]:
    for site in fmeda.plan.sites:
        if site.declared:
            covers = "; ".join(KNOWN_SITES[known] for known in site.covers) or "none of the known sites"
            yield f"'{site.label}' stands for {covers}. Its source: {site.source.rstrip('.') or 'not stated'}."


def _percent(share: Estimate | None) -> str:
    """A share with its interval. It is written from what it lacks, so that none is rounded up to 100%."""
    if share is None:
        return "–"

    def written(end: float) -> str:
        lacking = 100 * (1 - end)
        return "over 99.9999%" if 0 < lacking < 1e-4 else f"{100 - float(f'{lacking:.3g}'):.10g}%"

    value, low, high = map(written, share)
    return value if low == high else f"{value} ({low} to {high})"
