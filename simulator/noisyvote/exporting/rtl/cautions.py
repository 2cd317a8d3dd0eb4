"""Where the exported RTL cannot be built as one FPGA, or is not the logic that a run judges."""

from collections.abc import Iterator

from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.rtl.circuit import Circuit
from noisyvote.exporting.rtl.memories import HX8K_BLOCKS, HX8K_RAM_BITS
from noisyvote.wording import Message
from noisyvote_hw.devices.backends.verilator import Verilator
from noisyvote_hw.sites.rtl import Rtl


def rtl_cautions(design: ExportedDesign) -> Iterator[Message]:
    """Warnings about the RTL. There are none unless the scenario names the iCE40, by its preset, a site or a device."""
    scenario = design.scenario
    circuit = Circuit(design)
    entries = (*scenario.sites, *scenario.devices)
    if scenario.preset != "ice40_hx8k" and not any(isinstance(entry, Rtl | Verilator) for entry in entries):
        return
    if not design.program_type.verilog_files:
        yield Message.of("export.no_verilog", family=design.program_type.family)
        return
    bits = sum(memory.size_bits for memory in circuit.memories)
    if bits > HX8K_RAM_BITS:
        yield Message.of("export.too_many_bits", bits=bits, available=HX8K_RAM_BITS)
    elif circuit.blocks > HX8K_BLOCKS:
        yield Message.of("export.too_many_blocks", blocks=circuit.blocks, available=HX8K_BLOCKS)
    if design.scrub_every_s and (scrub_s := circuit.scrub_clocks / circuit.clock_hz) > design.scrub_every_s:
        yield Message.of("export.scrub_too_slow", scrub_s=scrub_s, period_s=design.scrub_every_s)
    if scenario.timing.deadline_s or any(limit.metric.startswith("latency") for limit in scenario.requirements):
        yield Message.of("export.rtl_is_slower", combines=bool(circuit.rule))
    if any(isinstance(site, Rtl) for site in scenario.sites):
        yield Message.of("export.other_logic_injected", nodes=len(design.live), combines=bool(circuit.rule))
