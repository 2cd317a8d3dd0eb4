"""Injection into the synthesised circuit: the outcomes by module, and what the rows leave open."""

from collections.abc import Iterator

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.intervals import Estimate
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.blocks import Block, Bullets, Row, Table, Text
from noisyvote.report.focus import featured_combiner
from noisyvote.report.phrases import in_design, interval
from noisyvote.store.records.logic import OUTCOMES, BitKind, LogicResult, ModuleOutcomes
from noisyvote.wording.formats import counted, duration, number

_KINDS: dict[BitKind, str] = {"lut": "LUT tables", "register": "registers", "ram": "working RAM"}
_ASSUMPTIONS = (
    "The netlist is that of the exported `ensemble`, with its input coder, scrubber and combiner. Routing bits are not "
    "injected, nor are the pins, clock and reset, or transients in the logic. They count only as far as they are "
    "declared as sites of their own.",
    "A register or a bit of RAM is struck at a random clock of a circuit that is never idle. A table bit stays "
    "flipped. The logic's upset rate holds for all three.",
    "An upset that is flagged on some rows and silent on others counts as silent. A time-out is a hang, which counts "
    "as detected.",
)


def injected(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    """Show what the sampled upsets did in each module, and the intervals of the logic's failure rates."""
    if finding.fmeda is None or (logic := finding.fmeda.logic) is None:
        return
    label = featured_combiner(stored, finding)
    k = finding.plan.labels.index(label)
    yield Text(_overview(logic, finding, k))
    yield _rates(logic, k)
    yield Text(
        f"Upsets that change a score unflagged come to {interval(Estimate(*logic.fit_wrong_sums))} FIT. One that "
        "changed no result on these rows has many chances to do so if it stays for years."
    )
    if logic.fit_guarded:
        share = logic.fit_guarded / logic.fit_open
        yield Text(
            f"The netlist's connections show that {share:.1%} of the bits that can have an effect lie within a copy, "
            "the voter or the checker. These are guarded: an upset of one is flagged or outvoted on every input. Left "
            "for silent failures are the other bits, and upsets that meet."
        )
    caption = (
        "The outcomes by module, as shares of its bits, with 95% intervals for the sampling. Table bits that no input "
        f"can select count as masked. Silent means a change in the result of {label}. "
        "Guarded bits are in logic.csv only."
    )
    silent = OUTCOMES.index("silent")
    exposed_modules = [module for module in logic.modules if not module.is_guarded]
    ranked = sorted(exposed_modules, key=lambda module: -module.bits * Estimate(*module.shares[k][silent]).value)
    header = ["module", "part", "bits", "injected", *OUTCOMES]
    yield Table.of(caption, header, (_row(module, k) for module in ranked), open_rows=32)
    if not logic.loads:
        yield Bullets(_ASSUMPTIONS)


def _overview(logic: LogicResult, finding: Finding, k: int) -> str:
    node = "plain" if logic.hardening == "none" else logic.hardening
    totals = [sum(module.counts[k][outcome] for module in logic.modules) for outcome in range(len(OUTCOMES))]
    outcomes = ", ".join(f"{total:,} {outcome}" for total, outcome in zip(totals, OUTCOMES, strict=True))
    period = logic.reconfigure_every_s
    repair = f"reconfigured every {duration(period)}" if period else "never reconfigured"
    subject = "loadable node" if logic.loads else "circuit"
    return (
        f"The {node} {subject}{in_design(finding)} was synthesised to {logic.luts:,} LUTs and {logic.flip_flops:,} "
        f"flip-flops, and {logic.injections:,} upsets were each tried on {logic.rows:,} of the "
        f"{counted(logic.evaluation_rows, 'evaluation row')}: {outcomes}. "
        f"The rates are for {number(logic.fit_per_mbit)} FIT/Mbit on "
        f"{sum(module.bits for module in logic.modules):,} bits, {repair}."
    )


def _rates(logic: LogicResult, k: int) -> Table:
    rates = {"silent FIT": logic.silent[k], "detected or hung FIT": logic.detected[k]}
    rows = (
        [name, *(interval(Estimate(*triple)) for triple in (rate.sampled, rate.on_rows, rate.in_field))]
        for name, rate in rates.items()
    )
    exposed = number(logic.fit_open - logic.fit_guarded)
    caption = (
        "What the sample and the rows leave open. An upset that harmed none of the rows may harm a rarer one, so the "
        f"longer it stays, the nearer the silent rate's upper limit comes to {exposed} FIT, that of all upsets which "
        "are not shown to be masked or guarded. The last two columns also allow for upsets that pile up."
    )
    return Table.of(caption, ["rate", "for the sampling alone", "on the evaluation rows", "for new rows"], rows)


def _row(module: ModuleOutcomes, k: int) -> Row:
    shares = (f"{value:.1%} ({low:.1%} to {high:.1%})" for value, low, high in module.shares[k])
    cells = shares if module.injections else ["not sampled"] * len(OUTCOMES)
    return [module.module, _KINDS[module.kind], f"{module.bits:,}", f"{module.injections:,}", *cells]
