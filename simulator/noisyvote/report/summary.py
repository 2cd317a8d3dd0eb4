"""The summary of a run in plain sentences, which the terminal, the report and `Results.summary` share."""

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import design_name
from noisyvote.report.topics import (
    beam,
    deaths,
    failure_rates,
    failures,
    memory,
    metrics,
    power,
    protection,
    record,
    theory,
)
from noisyvote.report.topics.requirements import verdict


def sentences(stored: StoredRun, finding: Finding) -> list[str]:
    """The summary of a run: its verdict, and then its findings. `finding` is the design in detail."""
    return [*verdict(stored, finding), *findings(stored, finding)]


def findings(stored: StoredRun, finding: Finding) -> list[str]:
    """The key figures of one design, the required ones first, and the run's agreement with theory."""
    label = featured_combiner(stored, finding)
    on_fit = list(failure_rates.headline(finding, label))
    said = [*metrics.required(stored, finding), *beam.headline(finding)]
    if finding.plan.requires_fit:
        said += on_fit
        said += memory.unstruck(finding)
    if finding.trials:
        said += metrics.headline(stored, finding)
        said += failures.headline(stored, finding, label)
    if not finding.plan.requires_fit:
        said += on_fit
    if finding.injection:
        said += memory.headline(finding, label)
        said += protection.headline(finding)
        said += protection.smaller_elsewhere(stored, finding)
    said += record.checked_devices(finding)
    if finding.plan.values:
        first = said[0]
        said[0] = f"In {design_name(finding)}, {first[0].lower()}{first[1:]}"
    return [*said, *deaths.headline(finding), *power.headline(stored), *theory.headline(stored)]
