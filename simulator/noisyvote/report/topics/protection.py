"""Which nodes to protect: the cheapest mix of protections, the nodes' ranking, and what the memory costs in bits."""

import math
from collections.abc import Iterable, Iterator, Sequence

from noisyvote.analysis.failure_rates.protection import ranked_nodes
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.verdicts.failure_rates import left_to_memory
from noisyvote.report.blocks import Block, Code, Row, Table, Text
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import in_design, interval
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.names import described, name_of
from noisyvote.wording.formats import listed, number, plural
from noisyvote_hw.memory.footprint import Footprint


def headline(finding: Finding, where: str = "") -> Iterator[str]:
    """Name the cheapest mix, and set it beside the cheapest protection that would do for all nodes."""
    mix = finding.mix
    if mix is None or finding.injection is None or finding.fmeda is None:
        return
    if not mix.protections:
        is_spent = min(budget.fit for budget in left_to_memory(finding.fmeda)) < 0
        why = ": the other fault sites leave nothing to the memory" if is_spent else " and to fit the hardware"
        yield f"No mix of protections is shown to meet the requirements on FIT{where}{why}."
        return
    bits = _built_bits(finding, mix.bits)
    whose = " for the first trial's model" if finding.trials > 1 and finding.plan.trains_model else ""
    codes = _in_words(mix.protections, finding.injection.bank_names)
    own = finding.injection.protections[finding.injection.protection]
    if finding.verdict == "passes" and mix.bits < own.bits:
        yield (
            f"The memory's protection is more than the requirements on FIT need{where}. The cheapest mix that meets "
            f"them is {codes}, with {bits:,} bits built{whose} in place of {_built_bits(finding, own.bits):,}"
            f"{_flags(finding)}. No other requirement was judged with that mix, and the verdict is not for it."
        )
        return
    said = (
        f"The cheapest mix of protections that meets the requirements on FIT{where} is {codes}: "
        f"{bits:,} bits built{whose}, {mix.bits:,} of them in the images that upsets can strike"
    )
    if mix.uniform:
        uniform_bits = _built_bits(finding, finding.injection.protections[mix.uniform].bits)
        if uniform_bits != bits:
            said += f", against {uniform_bits:,} built with {_protection_name(mix.uniform)} on every node"
    yield f"{said}."


def _flags(finding: Finding) -> str:
    """The clause on the mix's detected failures; empty unless those are required."""
    assert finding.mix is not None
    assert finding.fmeda is not None
    for budget, (fit, _, _) in zip(left_to_memory(finding.fmeda), finding.mix.judged, strict=True):
        if budget.outcome == len(finding.plan.labels):
            return f", and {number(fit)} FIT of detected failures in the memory"
    return ""


def smaller_elsewhere(stored: StoredRun, finding: Finding) -> Iterator[str]:
    """Point to the setting of the sweep whose mix has the fewest bits, if that is not this design's.

    A setting counts only if some design with it passes the requirements that are not on FIT.
    """

    def bits(point: Finding) -> float:
        return _built_bits(point, point.mix.bits) if point.mix and point.mix.protections else math.inf

    def passes_the_rest(point: Finding) -> bool:
        rest = (judgement for judgement in point.judgements if METRICS[judgement.requirement.metric].needs != "upsets")
        return all(judgement.verdict == "passes" for judgement in rest)

    settings = _settings(stored, filter(passes_the_rest, stored.findings))
    setting, best = min(settings.items(), key=lambda pair: bits(pair[1]), default=("", finding))
    if bits(best) < bits(finding):
        yield f"With {setting}, a mix of {bits(best):,} bits meets the requirements on FIT; the report lists it."


def by_node(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Name the cheapest mix of protections, and rank the nodes by what protecting each one gains."""
    yield from _mix(finding)
    settings = _settings(stored, stored.findings)
    if len(settings) > 1:
        caption = "The cheapest mix at each setting of the sweep, whatever its own protection."
        rows = ([setting, *_mix_row(point)] for setting, point in settings.items())
        yield Table.of(caption, ["setting", "cheapest mix", "bits built"], rows)
    yield from _ranking(finding, featured_combiner(stored, finding))


def footprint(stored: StoredRun, _: Finding) -> Iterator[Block]:
    """Split the cost in bits into its parts."""
    caption = (
        "The bits that are built. The FIT counts upsets in the images; the rest is taken to be in read-only memory. "
        "The input coder is counted once for all nodes. Where each trial has its own model, these are means."
    )
    header = ["images", "scrubber's intact copy", "input coder's tables", "in all"]
    rows = (
        (point, [f"{bits:,}" for bits in (*point.footprint, point.footprint.bits)])
        for point in stored.findings
        if point.footprint
    )
    yield Table.by_point(stored, caption, header, rows)


def _settings(stored: StoredRun, designs: Iterable[Finding]) -> dict[str, Finding]:
    """For each combination of the swept values beside the protection, a design at which a mix was sought."""
    paths = [path for path in stored.swept_paths if path != "memory.protection"]
    return {described(point.plan.values, paths): point for point in designs if point.mix}


def _mix_row(finding: Finding) -> Row:
    assert finding.mix is not None
    if not finding.mix.protections:
        return ["none meets the requirements", "–"]
    bank_names = finding.injection.bank_names if finding.injection else ()
    return [_in_words(finding.mix.protections, bank_names), f"{_built_bits(finding, finding.mix.bits):,}"]


def _mix(finding: Finding) -> Iterator[Block]:
    yield from map(Text, headline(finding, in_design(finding)))
    if not (finding.mix and finding.mix.protections and finding.fmeda and finding.injection):
        return
    names = [*(f"silent FIT of {label}" for label in finding.plan.labels), "detected FIT"]
    rows = (
        [names[budget.outcome], interval(Estimate(*judged)), number(budget.fit)]
        for budget, judged in zip(left_to_memory(finding.fmeda), finding.mix.judged, strict=True)
    )
    caption = "The memory's failure rates with that mix. What a limit leaves to it is the limit less any other sites."
    yield Table.of(caption, ["rate", "as judged", "left to the memory"], rows)
    yield Text("A protection also takes time and energy. To judge every requirement on the mix, run it with:")
    yield Code(f"--set 'memory.protection={_as_yaml(finding.mix.protections, finding.injection.bank_names)}'")


def _ranking(finding: Finding, label: str) -> Iterator[Block]:
    if (injection := finding.injection) is None:
        return
    ranked = ranked_nodes(injection, finding.plan.labels.index(label))
    if not ranked:
        return
    caption = (
        f"The nodes{in_design(finding)}, by the silent FIT of {label} that a protection removes for each bit that it "
        "adds to their unprotected images. Parity turns silent failures into detected ones, and corrects nothing. The "
        "figures are values for these rows' harm, without their margins."
    )
    header = ["rank", "node", "its protection", "bits, unprotected", "silent FIT, unprotected"]
    header += [f"removed per bit by {_protection_name(name)}" for name in ranked[0].removed_per_bit]
    rows = []
    for rank, gain in enumerate(ranked, 1):
        own = _protection_name(injection.node_protections[gain.bank])
        node, field = injection.bank(gain.bank)
        removed = map(number, gain.removed_per_bit.values())
        rows.append(
            [rank, f"{node}: {field}" if field else node, own, f"{gain.bits:,}", number(gain.fit_silent), *removed]
        )
    yield Table.of(caption, header, rows)


def _as_yaml(protections: Sequence[str], bank_names: Sequence[str]) -> str:
    """The value of `memory.protection` that gives each bank its protection.

    >>> _as_yaml(["tmr", "none"], ()), _as_yaml(["none", "tmr"], ("weight", "bias"))
    ('[tmr, none]', '[{weight: none, bias: tmr}]')
    """
    if bank_names:
        size = len(protections) // len(bank_names)
        pairs = (zip(bank_names, protections[node::size], strict=True) for node in range(size))
        protections = [f"{{{', '.join(map(': '.join, own))}}}" for own in pairs]
    return f"[{', '.join(protections)}]"


def _in_words(protections: Sequence[str], bank_names: Sequence[str] = ()) -> str:
    """Say which nodes have which protection.

    >>> _in_words(["tmr", "none", "tmr"]), _in_words(["secded"] * 2)
    ('TMR on nodes 0 and 2; no protection on node 1', 'SECDED on every node')
    >>> _in_words(["none", "tmr"], ("weight", "bias"))
    'no protection on every node for the field weight; TMR on every node for the field bias'
    """
    if bank_names and len(set(protections)) > 1:
        size = len(protections) // len(bank_names)
        each = (_in_words(protections[at * size : (at + 1) * size]) for at in range(len(bank_names)))
        return "; ".join(
            f"{own.replace(';', ' and')} for the field {name}" for own, name in zip(each, bank_names, strict=True)
        )
    nodes_with = {name: [node for node, own in enumerate(protections) if own == name] for name in protections}
    if len(nodes_with) == 1:
        return f"{_protection_name(protections[0])} on every node"
    return "; ".join(
        f"{_protection_name(name)} on {plural('node', len(nodes))} {listed(nodes)}"
        for name, nodes in nodes_with.items()
    )


def _protection_name(protection: str) -> str:
    return "no protection" if protection == "none" else name_of("protection").bare(protection)


def _built_bits(finding: Finding, image_bits: int) -> int:
    """The design's cost in bits, if its images had this size."""
    coder_bits = finding.injection.coder_bits if finding.injection else 0
    return Footprint.of(image_bits, coder_bits, finding.plan.counts_memory_copy).bits
