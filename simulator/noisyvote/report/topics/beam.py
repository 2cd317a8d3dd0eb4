"""What recorded devices met under a beam or at low voltage: sentences, tables, and entries for a scenario."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, get_args

from noisyvote.analysis.failure_rates.beam import Measurement, poisson_rate
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.blocks import Block, Code, PointRows, Row, Table, Text
from noisyvote.report.phrases import in_design, interval
from noisyvote.wording.formats import counted, listed, number
from noisyvote_hw.devices.beam.log import EventKind, Outcome

UPSETS = "device trial time_s utc node word address bits mask strikes outcome wrong_outputs flagged_outputs stuck_bits"
EVENTS = "device trial time_s utc event inferences detail"
RATES = "device quantity count value low high"
_QUANTITIES = {
    "rate_per_bit_s": "strikes per bit and second",
    "cross_section_cm2_per_bit": "cross-section (cm² per bit)",
    "field_fit_per_mbit": "upset rate in the field (FIT/Mbit)",
    "hang_per_s": "hangs a second",
    "hang_cross_section_cm2": "cross-section of a hang (cm²)",
    "restart_per_s": "restarts a second",
    "restart_cross_section_cm2": "cross-section of a restart (cm²)",
    "unexplained_per_s": "unexplained errors a second",
    "unexplained_cross_section_cm2": "cross-section of an unexplained error (cm²)",
}
_OUTCOMES: dict[Outcome, str] = {
    "silent": "upset: changed an output, with no flag",
    "detected": "upset: flagged",
    "corrected": "upset: corrected by the code",
    "masked": "upset: changed no output before its repair",
    "unused": "upset: in bits that the model does not use",
}
_EVENTS: dict[EventKind, str] = {
    "hang": "hang",
    "restart": "restart",
    "unexplained": "wrong outputs that the memory does not explain",
}


def headline(finding: Finding) -> Iterator[str]:
    """For each recorded device, what it met and the entry that puts that into a scenario."""
    for found in finding.measurements:
        met = [counted(len(found.upsets), "upset")]
        met += [counted(len(found.events(kind)), kind) for kind in ("hang", "restart")]
        silent = sum(upset.outcome == "silent" for upset in found.upsets)
        where = " under an emulated beam" if found.recording.is_emulated else ""
        yield f"Device '{found.label}' met {listed(met)}{where}; {silent:,} of the upsets silently changed an output."
        if found.fatal_trials:
            yield f"It did not come back in trial {listed(found.fatal_trials)}, whose log is kept but is not scored."
        if section := found.cross_section_cm2_per_bit:
            yield f"Its cross-section is {interval(section)} cm² per bit."
        where = "in the field" if found.field_fit_per_mbit else "as in this test, and not in the field"
        if found.strikes and (entry := upset_entry(found)):
            yield f"For a scenario's faults, the rate {where}: {entry}"
        if entry := upset_entry(found, upper=True):
            lead = "To judge a requirement" if found.strikes else f"For a scenario's faults {where}"
            yield f"{lead}, take each size of strike at its upper limit: {entry}"
        if any(found.events(kind) for kind in get_args(EventKind)):
            yield "An `upset` has no hangs, restarts or unexplained errors: " + (
                f"for those, add the sites [{', '.join(site_entries(found))}]"
                if found.field_fit_per_mbit
                else "with a fluence and `field_flux_per_cm2_h`, they are given as `sites`."
            )


def recorded(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Tabulate each recorded device's exposure, outcomes and rates, and give its entry for a scenario."""
    found = [(point, each) for point in stored.findings for each in point.measurements]
    caption = (
        "The exposure. Memory counts as watched between two read-backs that both succeeded. Seconds are those of the "
        "wall clock, or simulated ones under an emulated beam."
    )
    header = ["device", "beam", "bits in use", "read back every (s)", "elapsed (s)", "watched (s)"]
    header += ["flux (1/(cm² s))", "fluence (1/cm²)"]
    yield Table.by_point(stored, caption, header, ((point, _exposure(each)) for point, each in found))
    caption = (
        "What happened, as seen at the nodes' outputs, before the combiner. An upset is a word that a read-back found "
        "changed. upsets.csv and device_events.csv list them."
    )
    outcomes: PointRows = ((point, row) for point, each in found for row in _outcomes(each))
    yield Table.by_point(
        stored, caption, ["device", "outcome", "count", "outputs wrong or lost"], outcomes, open_rows=16
    )
    caption = (
        "The rates, with exact Poisson intervals, and the shares, with exact binomial ones. A strike is a run of "
        "neighbouring bits in use, at one address or at consecutive ones, so an upset can hold several. The intervals "
        "leave out the uncertainty of the fluence."
    )
    measured = (
        (point, [each.label, quantity_name(name), f"{count:,}", interval(rate)])
        for point, each in found
        for name, (count, rate) in each.rates().items()
    )
    yield Table.by_point(stored, caption, ["device", "quantity", "count", "value"], measured, open_rows=16)
    for each in finding.measurements:
        yield from _entries(each, in_design(finding))


def _exposure(found: Measurement) -> Row:
    bits = f"{found.total('bits') / len(found.logs):,.0f}"
    times = found.recording.read_back_every_s, found.total("elapsed_s"), found.total("watched_s")
    flux = found.flux_per_cm2_s
    fluence = None if flux is None else flux * found.total("elapsed_s")
    beam = "emulated" if found.recording.is_emulated else ""
    return [found.label, beam, bits, *map(number, times), number(flux), number(fluence)]


def _outcomes(found: Measurement) -> Iterator[Row]:
    counts = Counter(upset.outcome for upset in found.upsets)
    outputs = Counter[str]()
    for upset in found.upsets:
        outputs[upset.outcome] += upset.wrong + upset.flagged
    for outcome, name in _OUTCOMES.items():
        yield [found.label, name, f"{counts[outcome]:,}", f"{outputs[outcome]:,}"]
    for kind, name in _EVENTS.items():
        yield [found.label, name, f"{len(found.events(kind)):,}", f"{sum(found.events(kind)):,}"]


def _entries(found: Measurement, where: str) -> Iterator[Block]:
    places = {"in the field": True, "as in this test": False}
    ends = {"": False, ", at the upper limits": True} if found.strikes else {", at the upper limits": True}
    lines = [
        f"# {place}{end}\nfaults: [{entry}]"
        for place, in_field in places.items()
        for end, upper in ends.items()
        if (entry := upset_entry(found, in_field, upper))
    ]
    if lines:
        yield Text(
            f"To put what device '{found.label}' measured{where} into a scenario, take one of these entries. Those at "
            "the upper limits allow for strikes of up to three bits or two words that the test was too short to meet."
        )
        yield Code("\n".join(lines))
    if sites := [f"  - {entry}" for entry in site_entries(found)]:
        yield Text(
            "For the FIT in the field, add its hangs and restarts, which are taken to be detected, and its "
            "unexplained errors, which are taken to be silent. Both are at their upper limits."
        )
        yield Code("\n".join(["sites:", *sites]))
    if not (found.recording.fluence_per_cm2 or found.recording.flux_per_cm2_s):
        yield Text("For a cross-section, give the device its fluence_per_cm2 and run again: no trial is repeated.")
    elif not found.recording.field_flux_per_cm2_h:
        yield Text("For the rate in the field, give the device its field_flux_per_cm2_h and run again.")


def upset_entry(found: Measurement, in_field: bool | None = None, upper: bool = False) -> str | None:
    """An `upset` fault in YAML, by default for the field if its flux is known.

    With `upper`, or with no strike, the strikes of each width and height are at the upper limit of their own rate.
    """
    in_field = found.field_fit_per_mbit is not None if in_field is None else in_field
    key, rate = ("fit_per_mbit", found.field_fit_per_mbit) if in_field else ("rate_per_bit_s", found.strikes_per_bit())
    if rate is None:
        return None
    sides: dict[str, Mapping[int, float]] = {"adjacent": found.widths, "across_words": found.heights}
    if upper or not found.strikes:
        sides = {"adjacent": found.most_by_width, "across_words": found.most_by_height}
    total = max(sum(counts.values()) for counts in sides.values())
    value = total * rate.high / poisson_rate(found.strikes, 1).high
    shares = "".join(f", {name}: [{_shares(counts)}]" for name, counts in sides.items() if max(counts) > 1)
    return f"{{kind: upset, {key}: {value:.3e}{shares}}}"


def _shares(counts: Mapping[int, float]) -> str:
    """The shares of the strikes of each size from 1 up, rounded so that they add up to 1."""
    larger = [round(counts.get(size, 0) / sum(counts.values()), 6) for size in range(2, max(counts) + 1)]
    return ", ".join(f"{share:.6f}".rstrip("0").rstrip(".") for share in (max(1 - sum(larger), 0), *larger))


def site_entries(found: Measurement) -> Iterator[str]:
    """`declared` sites in YAML for the failures that are no upsets of memory, at their upper limits in the field."""
    if stops := found.field_fit("hang", "restart"):
        figures = f"fit: {stops.high:.3e}, diagnostic_coverage: 1"
        yield f"{{kind: declared, label: {_site(found, 'stops')}, {figures}, nature: transient}}"
    if unexplained := found.field_fit("unexplained"):
        figures = f"fit: {unexplained.high:.3e}"
        yield f"{{kind: declared, label: {_site(found, 'unexplained')}, {figures}, nature: transient}}"


def _site(found: Measurement, what: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]', '_', found.label)[:60]}_{what}"


def quantity_name(quantity: str) -> str:
    """Name a quantity of device_rates.csv for the reader."""
    return _QUANTITIES.get(quantity) or quantity.replace("_bit", "-bit").replace("_word", "-word").replace("_", " ")


def leading_quantity(found: Measurement) -> str:
    """The quantity that stands for a device: its cross-section if that is known, or else its upset rate."""
    return "cross_section_cm2_per_bit" if found.cross_section_cm2_per_bit else "rate_per_bit_s"


def rate_rows(_: StoredRun, finding: Finding) -> Iterator[tuple[Any, ...]]:
    """The rows of device_rates.csv."""
    for found in finding.measurements:
        yield from ((found.label, name, count, *rate) for name, (count, rate) in found.rates().items())


def upset_rows(_: StoredRun, finding: Finding) -> Iterator[tuple[Any, ...]]:
    """The rows of upsets.csv."""
    for found in finding.measurements:
        for (trial, log), strikes in zip(found.attempts, found.found_strikes, strict=True):
            beginning = Counter(strike.upset for strike in strikes)
            for at, upset in enumerate(log.upsets):
                when = upset.time_s, _utc(upset.unix_s)
                where = upset.node, upset.word, upset.address
                bits = _positions(upset.mask), f"{upset.mask:#018x}", beginning[at]
                harm = upset.outcome, upset.wrong, upset.flagged, _positions(upset.stuck)
                yield found.label, trial, *when, *where, *bits, *harm


def event_rows(_: StoredRun, finding: Finding) -> Iterator[tuple[Any, ...]]:
    """The rows of device_events.csv."""
    for found in finding.measurements:
        for trial, log in found.attempts:
            yield from ((found.label, trial, time_s, _utc(unix_s), *rest) for time_s, unix_s, *rest in log.events)


def _positions(mask: int) -> str | None:
    return " ".join(str(bit) for bit in range(64) if mask >> bit & 1) or None


def _utc(unix_s: float | None) -> str | None:
    return None if unix_s is None else datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")
