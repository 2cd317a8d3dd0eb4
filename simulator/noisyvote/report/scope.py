"""What a design's figures and verdicts cover, and what they leave out."""

from collections.abc import Iterator

from noisyvote.analysis.failure_rates.beam import Measurement
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.phrases import nodes_named
from noisyvote.wording.formats import duration, listed, number
from noisyvote_hw.sites.base import KNOWN_SITES

_MOST_DEVICES = 4
_IF_ABSENT = {  # by stage of the outline
    "format": "rounding of the sent words",
    "faults": "faults of the nodes",
    "links": "noise or loss on the links",
    "timing": "delays",
}


def covered(stored: StoredRun, finding: Finding) -> Iterator[str]:
    """The items of the first page's list of what the figures cover."""
    plan = finding.plan
    yield _rows(stored, finding)
    trial = _only_trial(finding)
    if trial is not None and (plan.trains_model or any(combiner.is_fitted for combiner in plan.combiners)):
        made = "trained" if plan.trains_model else "fitted"
        yield f"This one design, as trial {trial} {made} it, and no other that is made in the same way."
    if finding.measurements:
        yield "The conditions of this test, in which the devices' own outputs were scored."
        yield from map(_watched, finding.measurements[:_MOST_DEVICES])
    elif plan.mission_s:
        yield f"A mission of {duration(plan.mission_s)}, on average. Its end can be worse than that average."
    elif finding.trials and not plan.settles:
        yield f"The first {number(plan.duration_s)} s of service, as this hardware changes with time."
    elif finding.trials:
        yield "Any length of service, as the faults and links are in a steady state."
    if finding.injection and not finding.trials:
        yield "The faults that have a rate, with the links on and any dead or stuck nodes in place."
    elif finding.trials and any(not key.startswith("devices.") for key in plan.effects):
        also = ", also those that never fired" if plan.requirements else ""
        yield f"The faults and links in the drawing{also}."
    if finding.fmeda and not finding.fmeda.is_memory_only:
        yield f"In the FIT, these fault sites: {listed(site.label for site in finding.fmeda.sites)}."
    if plan.requirements:
        yield "Chance: a requirement passes only if its whole 95% interval keeps to the limit."


def _only_trial(finding: Finding) -> int | None:
    """The trial whose rows and design the figures are for, if another trial would have others."""
    return 0 if finding.trials == 1 and finding.plan.design_varies else finding.plan.frozen_trial


def _watched(found: Measurement) -> str:
    bits = found.total("bits") / len(found.logs)
    seconds = duration(found.total("watched_s"))
    return (
        f"In the upset rate of device '{found.label}': the {bits:,.0f} bits that hold the model, watched for {seconds}."
    )


def _rows(stored: StoredRun, finding: Finding) -> str:
    judged_over = {requirement.over for requirement in finding.plan.requirements}
    if "field" not in judged_over:
        plan = finding.plan
        trial = _only_trial(finding)
        of_one_trial = "" if trial is None else f", as trial {trial} has them"
        return f"The {'training' if plan.on_training_rows else 'held-out'} rows of this data set{of_one_trial}."
    rows = stored.manifest.data["rows"]
    but = ", except where a requirement is on these rows" if "rows" in judged_over else ""
    return f"New rows from the same source as the {rows:,} rows of the data{but}."


def left_out(stored: StoredRun, finding: Finding) -> Iterator[str]:
    """The items of the first page's list of what the figures leave out."""
    plan = finding.plan
    if finding.measurements:
        yield from _left_out_of_test(finding)
    is_for_field = any(requirement.over == "field" for requirement in plan.requirements)
    yield "Inputs from another source, or from one that changes." if is_for_field else "Rows that are not in the data."
    absent = [what for stage, what in _IF_ABSENT.items() if plan.outline.get(stage) == []]
    yield f"Whatever the scenario does not declare{f', such as {listed(absent)}' if absent else ''}."
    if finding.fmeda and finding.fmeda.is_memory_only:
        yield "Failures of every part but the model's memory: the FIT is for the memory only."
    elif finding.fmeda and (missing := finding.fmeda.left_out):
        yield f"In the FIT: {'; '.join(KNOWN_SITES[site] for site in missing)}."
    if finding.trials and plan.outline.get("memory") and not finding.fixed_point:
        yield "The integer arithmetic of an exported combiner: this one ran in floating point."
    if made_up := sum(map(is_illustrative, stored.manifest.sources.values())):
        yield f"The true values of the preset's illustrative numbers ({made_up}), which Assumptions lists."
    if not any(device.address for device in plan.devices):
        how = "emulated or modelled" if plan.devices else "modelled"
        yield f"Physical hardware: the nodes were {how} in software."


def _left_out_of_test(finding: Finding) -> Iterator[str]:
    yield "The error rates in the field: for those, put the measured upsets into a scenario."
    yield "Upsets outside the model's memory, unless they showed as a hang, a restart or an unexplained error."
    if unexposed := set(range(finding.plan.nodes)) - finding.plan.recorded_nodes:
        yield f"What the test would do to {nodes_named(unexposed)}, which no recorded device hosted."
    real = [found for found in finding.measurements if not found.recording.is_emulated]
    if any(found.flux_per_cm2_s for found in real):
        yield "The uncertainty of the fluence; other particles, energies, angles, voltages and temperatures."
    elif real:
        yield "Other radiation, voltages and temperatures than those of this test."
    if len(real) < len(finding.measurements):
        yield "Real radiation: an emulated beam gives back the rates that the scenario gave it."


def is_illustrative(source: str) -> bool:
    """Whether the source of a preset's number says that it was neither measured nor taken from a data sheet."""
    return source.startswith("Illustrative")
