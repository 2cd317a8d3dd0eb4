"""What recorded devices met: in sentences, as rows of the result tables, and as an entry for a scenario."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, get_args

from noisyvote.analysis.beam import Measurement, poisson_rate
from noisyvote.analysis.findings import Finding
from noisyvote.campaign.storage.stored_run import StoredRun
from noisyvote.report.phrases import interval
from noisyvote.wording.formats import counted, listed
from noisyvote_hw.devices.beam.log import EventKind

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

Row = tuple[Any, ...]


def headline(finding: Finding) -> Iterator[str]:
    """For each recorded device, what it met and the entry that puts that into a scenario."""
    for found in finding.measurements:
        met = [counted(len(found.upsets), "upset"), *(counted(len(found.events(k)), k) for k in ("hang", "restart"))]
        silent = sum(upset.outcome == "silent" for upset in found.upsets)
        where = " under an emulated beam" * found.recording.is_emulated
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
            yield f"{lead}, take each width of strike at its upper limit: {entry}"
        if any(found.events(kind) for kind in get_args(EventKind)):
            yield "An `upset` has no hangs, restarts or unexplained errors: " + (
                f"for those, add the sites [{', '.join(site_entries(found))}]"
                if found.field_fit_per_mbit
                else "with a fluence and `field_flux_per_cm2_h`, they are given as `sites`."
            )


def upset_entry(found: Measurement, in_field: bool | None = None, upper: bool = False) -> str | None:
    """An `upset` fault in YAML, by default for the field if its flux is known.

    With `upper`, or with no strike, the strikes of each width are at the upper limit of their own rate.
    """
    in_field = found.field_fit_per_mbit is not None if in_field is None else in_field
    key, rate = ("fit_per_mbit", found.field_fit_per_mbit) if in_field else ("rate_per_bit_s", found.strikes_per_bit())
    if rate is None:
        return None
    counts: Mapping[int, float] = found.most_strikes if upper or not found.strikes else found.widths
    total = sum(counts.values())
    wider = [round(counts.get(width, 0) / total, 6) for width in range(2, max(counts) + 1)]
    shares = ", ".join(f"{share:.6f}".rstrip("0").rstrip(".") for share in (max(1 - sum(wider), 0), *wider))
    value = total * rate.high / poisson_rate(found.strikes, 1).high
    return f"{{kind: upset, {key}: {value:.3e}{f', adjacent: [{shares}]' * bool(wider)}}}"


def site_entries(found: Measurement) -> Iterator[str]:
    """`declared` sites in YAML for the failures that are no upsets of memory, at their upper limits in the field."""
    if stops := found.field_fit("hang", "restart"):
        yield f"{{kind: declared, label: {_site(found, 'stops')}, fit: {stops.high:.3e}, diagnostic_coverage: 1}}"
    if unexplained := found.field_fit("unexplained"):
        yield f"{{kind: declared, label: {_site(found, 'unexplained')}, fit: {unexplained.high:.3e}}}"


def _site(found: Measurement, what: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]', '_', found.label)[:60]}_{what}"


def quantity_name(quantity: str) -> str:
    """Name a quantity of device_rates.csv for the reader."""
    return _QUANTITIES.get(quantity) or quantity.replace("_bit", "-bit").replace("_", " ")


def leading_quantity(found: Measurement) -> str:
    return "cross_section_cm2_per_bit" if found.cross_section_cm2_per_bit else "rate_per_bit_s"


def rate_rows(_: StoredRun, finding: Finding) -> Iterator[Row]:
    for found in finding.measurements:
        yield from ((found.label, name, count, *rate) for name, (count, rate) in found.rates().items())


def upset_rows(_: StoredRun, finding: Finding) -> Iterator[Row]:
    for found in finding.measurements:
        for trial, upset in ((trial, upset) for trial, log in found.attempts for upset in log.upsets):
            when, where = (upset.time_s, _utc(upset.unix_s)), (upset.node, upset.word, upset.address)
            bits = _positions(upset.mask), f"{upset.mask:#018x}", len(upset.widths)
            harm = upset.outcome, upset.wrong, upset.flagged, _positions(upset.stuck)
            yield found.label, trial, *when, *where, *bits, *harm


def event_rows(_: StoredRun, finding: Finding) -> Iterator[Row]:
    for found in finding.measurements:
        for trial, log in found.attempts:
            yield from ((found.label, trial, time_s, _utc(unix_s), *rest) for time_s, unix_s, *rest in log.events)


def _positions(mask: int) -> str | None:
    return " ".join(str(bit) for bit in range(64) if mask >> bit & 1) or None


def _utc(unix_s: float | None) -> str | None:
    return None if unix_s is None else datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")
