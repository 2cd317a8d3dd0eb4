"""The cheapest mix of protections, in words."""

import math
from collections.abc import Iterator, Sequence

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.protection import fit_budgets
from noisyvote.campaign.storage.stored_run import StoredRun
from noisyvote.report.wording import listed
from noisyvote.scenario.schema.names import described, name_of
from noisyvote_hw.memory.footprint import Footprint


def headline(finding: Finding, where: str = "") -> Iterator[str]:
    """Name the mix, and set it beside the cheapest protection that would do for all nodes."""
    if (mix := finding.mix) is None or finding.injection is None or finding.fmeda is None:
        return
    if not mix.protections:
        is_spent = min(budget.fit for budget in fit_budgets(finding.fmeda)) < 0
        why = ": the other fault sites leave nothing to the memory" if is_spent else " and to fit the hardware"
        yield f"No mix of protections is shown to meet the requirements on FIT{where}{why}."
        return
    said = f"The cheapest mix of protections that meets the requirements on FIT{where} is {in_words(mix.protections)}"
    bits = built_bits(finding, mix.bits)
    whose = " for the first trial's model" * (finding.trials > 1 and finding.plan.trains_model)
    said += f": {bits:,} bits built{whose}, {mix.bits:,} of them in the images that upsets can strike"
    if mix.uniform and (alike := built_bits(finding, finding.injection.protections[mix.uniform].bits)) != bits:
        yield f"{said}, against {alike:,} built with {code_name(mix.uniform)} on every node."
    else:
        yield f"{said}."


def other_settings(stored: StoredRun) -> dict[str, Finding]:
    """For each combination of the swept values beside the protection, a design at which a mix was sought."""
    paths = [path for path in stored.swept_paths if path != "memory.protection"]
    return {described(point.plan.values, paths): point for point in stored.findings if point.mix}


def smaller_elsewhere(stored: StoredRun, finding: Finding) -> Iterator[str]:
    """Point to the setting of the sweep whose mix has the fewest bits, if that is not this design's."""

    def bits(point: Finding) -> float:
        return built_bits(point, point.mix.bits) if point.mix and point.mix.protections else math.inf

    setting, best = min(other_settings(stored).items(), key=lambda pair: bits(pair[1]), default=("", finding))
    if bits(best) < bits(finding):
        yield f"With {setting}, a mix of {bits(best):,} bits meets the requirements on FIT; the report lists it."


def in_words(protections: Sequence[str]) -> str:
    """Say which nodes have which protection.

    >>> in_words(["tmr", "none", "tmr"]), in_words(["secded"] * 2)
    ('TMR on nodes 0 and 2; no protection on node 1', 'SECDED on every node')
    """
    groups = {code: [node for node, own in enumerate(protections) if own == code] for code in protections}
    if len(groups) == 1:
        return f"{code_name(protections[0])} on every node"
    return "; ".join(f"{code_name(code)} on node{'s' * (len(on) > 1)} {listed(on)}" for code, on in groups.items())


def code_name(code: str) -> str:
    return "no protection" if code == "none" else name_of("protection").bare(code)


def built_bits(finding: Finding, image_bits: int) -> int:
    """The design's cost in bits, if its images had this size."""
    coder_bits = finding.injection.coder_bits if finding.injection else 0
    return Footprint.of(image_bits, coder_bits, finding.plan.counts_memory_copy).bits
