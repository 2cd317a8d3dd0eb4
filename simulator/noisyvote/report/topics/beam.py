"""The section on recorded devices: what they met under a beam or at low voltage, and the rates that follow."""

from collections import Counter
from collections.abc import Iterator

from noisyvote.analysis.beam import Measurement
from noisyvote.analysis.findings import Finding
from noisyvote.campaign.storage.stored_run import StoredRun
from noisyvote.report.beam import quantity_name, site_entries, upset_entry
from noisyvote.report.blocks import Block, Code, PointRows, Row, Table, Text
from noisyvote.report.phrases import in_design, interval
from noisyvote.wording.formats import number
from noisyvote_hw.devices.beam.log import EventKind, Outcome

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
    yield Table.by_point(stored, caption, ["device", "outcome", "count", "outputs wrong or lost"], outcomes, 16)
    caption = (
        "The rates, with exact Poisson intervals, and the shares, with exact binomial ones. A strike is a run of "
        "neighbouring bits in use, so an upset can hold several. The intervals leave out the uncertainty of the "
        "fluence."
    )
    measured = (
        (point, [each.label, quantity_name(name), f"{count:,}", interval(rate)])
        for point, each in found
        for name, (count, rate) in each.rates().items()
    )
    yield Table.by_point(stored, caption, ["device", "quantity", "count", "value"], measured, 16)
    for each in finding.measurements:
        yield from _entries(each, in_design(finding))


def _exposure(found: Measurement) -> Row:
    bits = f"{found.total('bits') / len(found.logs):,.0f}"
    times = found.recording.read_back_every_s, found.total("elapsed_s"), found.total("watched_s")
    beam = (flux := found.flux_per_cm2_s), flux and flux * found.total("elapsed_s")
    return [found.label, "emulated" * found.recording.is_emulated, bits, *map(number, (*times, *beam))]


def _outcomes(found: Measurement) -> Iterator[Row]:
    counts, outputs = Counter(upset.outcome for upset in found.upsets), Counter[str]()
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
            "the upper limits allow for strikes of up to three bits that the test was too short to meet."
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
