"""Bit injection into memory: where memory is vulnerable, and what that means in FIT."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from noisyvote.analysis.cautions import is_seen_only_by_injection
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.blocks import Block, Bullets, Code, Picture, Table, Text
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import in_design, interval
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.names import name_of
from noisyvote.store.records.injection import InjectionResult
from noisyvote.wording.formats import duration, number, source_name

if TYPE_CHECKING:
    from noisyvote.report.plots.bits import Bits

_CODE = name_of("memory.protection")
_FORMULA = """FIT = 3.6e12 × (λ Σ P_b + N λ^r τ^(r-1))

λ    upsets per bit and second, without any acceleration
P_b  the chance that an upset of bit b spoils at least one result before it is scrubbed: the mean of
     1 - (1 - s_b)^m over the m inferences that are left, where s_b is the share of rows that it spoils
τ    the scrub period
N    the patterns of r upsets in one word that defeat its code, each weighted by its chance of harm"""

_ASSUMPTIONS = (
    "Upsets strike all stored bits alike and independently, and stay until a scrub or the mission's end. With neither, "
    "any upset that can spoil a row does so in the end.",
    "Field inputs come from the same source as the evaluation rows, and this section is for the first trial's model. "
    "The upper "
    "limit covers the bits whose harm these rows are too few to show, and upsets that pile up in different words. It "
    "leaves out the uncertainty of the upset rate, which is often the larger.",
    "The links are on, and dead and stuck nodes are in place. A guard judges each inference by itself.",
    "The harm of coinciding upsets in a protected word is estimated from that of single ones; the upper limit takes "
    "every one that is read as harmful.",
    "FIT per read weights each upset by s_b alone, as an architectural vulnerability factor does. Times τ / 2 and over "
    "3.6e12, it is the share of results that are silently wrong.",
)
_NOT_MODELLED = (
    "These rates are for the model's memory only. The logic that reads, "
    "corrects and scrubs it, and all else that can fail, count only as sites of their own in the FMEDA."
)


def unstruck(finding: Finding) -> Iterator[str]:
    """Say what the trials show, if an upset was too rare to occur in them."""
    plan = finding.plan
    has_others = any(METRICS[requirement.metric].needs != "upsets" for requirement in plan.requirements)
    others = ", though the other verdicts allow for its chance" if has_others else ""
    for name in plan.effects:
        if is_seen_only_by_injection(finding, name):
            yield f"The {source_name(name)} did not occur in the trials. Only the FIT measures its harm{others}."


def headline(finding: Finding, label: str) -> Iterator[str]:
    """Say how many bits of memory can do harm under this combiner."""
    if (injection := finding.injection) is None:
        return
    k = finding.plan.labels.index(label)
    own = injection.protections[injection.protection]
    about = "a sample shows that about " if injection.effort else ""
    yield (
        f"Of the {own.bits:,} bits of node memory that upsets can strike, {about}{own.silent_bits[k]:,} can "
        f"silently change the result of {label} when flipped, and {own.detected_bits:,} can raise a flag."
    )
    if own.rates is None:
        yield "No FIT is given for the memory, as the scenario has no upset rate."
    elif Estimate(*own.rates.fit_silent[k]).value and not own.silent_bits[k]:
        yield "The memory's silent failures come from several upset bits in one word."


def vulnerable(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Show which bits do harm when they are flipped."""
    from noisyvote.report.plots.bits import Bits, vulnerability

    if (injection := finding.injection) is None:
        return
    label = featured_combiner(stored, finding)
    bits = Bits.of(injection, finding.plan.labels.index(label))
    which = f"A sample of {len(bits.silent):,} stored bits" if injection.effort else "Every stored bit"
    caption = (
        f"{which} was flipped in turn{in_design(finding)}, with protection "
        f"{_CODE.bare(injection.protection)}, on {injection.rows:,} rows. A bar is the share of rows on which a flip "
        f"there changes the result of {label} silently, or is flagged. Tall orange bars are what to protect first."
    )
    yield Picture("bits", caption, vulnerability(bits, injection.field_names))
    if bits.silent.any():
        yield from _by_layer(bits, injection.field_names)
        yield from _worst_bits(bits, injection.field_names)


def injected(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Show the failure rates under each protection."""
    if (injection := finding.injection) is None:
        return
    yield _protections(injection, finding)
    if injection.fit_per_mbit is None:
        yield Text("No FIT is given without a rate. Add one, such as faults: [{kind: upset, fit_per_mbit: 500}].")
    else:
        period = finding.plan.scrub_every_s
        scrubbed = f"scrubbed every {number(period)} s" if period else "never scrubbed"
        rate = f"{number(injection.fit_per_mbit)} FIT/Mbit"
        mission = f", as means over {duration(finding.plan.mission_s)}" if finding.plan.mission_s else ""
        yield Text(f"The rates are for {rate}, {scrubbed}{mission}. A FIT is one failure in a billion hours.")
    yield Text(_NOT_MODELLED)


def method(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Give the formula and the assumptions behind the memory's FIT, and what its rows leave open."""
    if finding.injection and finding.injection.fit_per_mbit is not None:
        label = featured_combiner(stored, finding)
        yield Code(_FORMULA)
        yield Bullets(_ASSUMPTIONS)
        yield from _limits(finding.injection, finding.plan.labels.index(label), label)


def _limits(injection: InjectionResult, k: int, label: str) -> Iterator[Block]:
    """Set the interval for new rows between the figure for these rows alone and that for all unmasked bits."""
    rates = injection.protections[injection.protection].rates
    if rates is None:
        return
    figures = {
        f"silent FIT of {label}": (rates.fit_silent[k], rates.limits[k]),
        "detected FIT": (rates.fit_detected, rates.limits[-1]),
    }
    rows = (
        [name, interval(Estimate(*limits.on_rows)), interval(Estimate(*for_new_rows)), number(limits.unmasked)]
        for name, (for_new_rows, limits) in figures.items()
    )
    caption = (
        "What the rows leave open. A bit that harmed none of them may harm a rarer one, so with few rows or a long "
        "scrub period the upper limit for new rows comes to every bit that is not shown to be masked."
    )
    yield Table.of(caption, ["rate", "on these rows", "for new rows", "if every unmasked bit did harm"], rows)


def _by_layer(bits: "Bits", field_names: tuple[str, ...]) -> Iterator[Block]:
    if bits.layer.min() < 0:
        return
    cells, cell_of = np.unique(bits.layer * len(field_names) + bits.field, return_inverse=True)
    counts, harm = np.bincount(cell_of, bits.weight), np.bincount(cell_of, bits.weight * bits.silent)
    rows = []
    for at in np.argsort(-harm, kind="stable")[: np.count_nonzero(harm)]:
        layer, field = divmod(int(cells[at]), len(field_names))
        shares = (f"{own[at] / own.sum():.1%}" for own in (counts, harm))
        rows.append([layer, field_names[field], f"{counts[at]:,.0f}", *shares])
    caption = "Where the harm is, over all nodes. Layers with weights count from 0, and harm is rows silently changed."
    yield Table.of(caption, ["layer", "field", "bits", "share of the bits", "share of the harm"], rows)


def _worst_bits(bits: "Bits", field_names: tuple[str, ...]) -> Iterator[Block]:
    counts, shares = bits.worst_first
    half, most = counts[np.searchsorted(shares, [0.5, 0.9])]
    yield Text(f"Of the {counts[-1]:,} bits, {half:,} carry half of the silent harm, and {most:,} carry 90% of it.")
    order = np.argsort(-bits.silent, kind="stable")[:10]
    worst = zip(*(column[order] for column in (*bits[:3], bits.field, bits.silent)), strict=True)
    rows = ([*place, field_names[field], number(silent)] for *place, field, silent in worst if silent)
    header = ["node", "word", "bit", "field", "share of rows silently changed"]
    yield Table.of("The worst bits that were flipped. bits.csv has them all.", header, rows)


def _protections(injection: InjectionResult, finding: Finding) -> Table:
    """The table of the memory's size and failure rates under each protection."""
    unprotected_bits = injection.protections["none"].bits
    rows = []
    for k, label in enumerate(finding.plan.labels):
        for name, protected in injection.protections.items():
            size = f"{protected.bits:,} (×{protected.bits / unprotected_bits:.2f})"
            fits = ["–", "–", "–"]
            if rates := protected.rates:
                triples = rates.fit_silent[k], rates.fit_per_read[k], rates.fit_detected
                fits = [interval(Estimate(*triple)) for triple in triples]
            rows.append([label, _CODE.bare(name), size, f"{protected.silent_bits[k]:,}", *fits])
    caption = "The same model under each protection. A code adds bits, which draw upsets too: TMR triples the target."
    header = [
        "combiner",
        "protection",
        "bits that upsets can strike",
        "silent bits",
        "silent FIT",
        "silent FIT per read",
        "detected FIT",
    ]
    return Table.of(caption, header, rows, open_rows=32)
