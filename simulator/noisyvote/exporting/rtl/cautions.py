"""Where the exported RTL cannot be built as one FPGA, or is not the logic that a run judges."""

from collections.abc import Iterator

from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.rtl.circuit import Circuit
from noisyvote.exporting.rtl.memories import HX8K_BLOCKS, HX8K_RAM_BITS
from noisyvote.wording.formats import counted, duration
from noisyvote_hw.devices.backends.verilator import Verilator
from noisyvote_hw.sites.rtl import Rtl


def rtl_cautions(design: ExportedDesign) -> Iterator[str]:
    """Nothing unless the scenario names the iCE40, by its preset, a site or a device."""
    scenario, circuit = design.scenario, Circuit(design)
    entries = (*scenario.sites, *scenario.devices)
    if scenario.preset != "ice40_hx8k" and not any(isinstance(entry, Rtl | Verilator) for entry in entries):
        return
    if not design.program_type.verilog_files:
        yield f"The export has no Verilog for the iCE40, as {design.program_type.family} cannot be written as Verilog."
        return
    if (bits := sum(memory.size_bits for memory in circuit.memories)) > HX8K_RAM_BITS:
        yield (
            f"The nodes do not fit one iCE40 HX8K together: their images take {bits:,} bits of block RAM, and it has "
            f"{HX8K_RAM_BITS:,}. Share them among chips with make ice40-nodes, or sign off a smaller design."
        )
    elif (blocks := circuit.blocks) > HX8K_BLOCKS:
        yield (
            f"The nodes may not fit one iCE40 HX8K together: they take about {blocks:,} whole block RAMs, and it has "
            f"{HX8K_BLOCKS}. Try make ice40 before you sign this design off for one chip."
        )
    if design.scrub_every_s and (scrub_s := circuit.scrub_clocks / circuit.clock_hz) > design.scrub_every_s:
        yield (
            f"On one FPGA a scrub of all nodes takes {duration(scrub_s)}, so the period of "
            f"{duration(design.scrub_every_s)} cannot be built. Raise the clock, put fewer nodes on a chip, or sign "
            "off a longer period."
        )
    if scenario.timing.deadline_s or any(limit.metric.startswith("latency") for limit in scenario.requirements):
        yield (
            "The report times the walks alone, and the RTL takes longer, as it also encodes the words"
            f"{' and combines them' if circuit.rule else ''}. Hold the clocks that make check-rtl prints against your "
            "limit on time."
        )
    if any(isinstance(site, Rtl) for site in scenario.sites):
        yield (
            "The report's FIT for the logic is that of one loadable node, and not of this RTL, which has "
            f"{counted(len(design.live), 'walker')}{' and a combiner' if circuit.rule else ''} and no host interface. "
            "Its own logic has not been injected: allow for the difference with a declared site."
        )
