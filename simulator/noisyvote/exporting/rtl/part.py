"""The folder `rtl` of an export, and its section of the page."""

from pathlib import Path

from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.part import Part
from noisyvote.exporting.rtl.circuit import Circuit
from noisyvote.exporting.rtl.memories import FLASH_AT, HX8K_RAM_BITS
from noisyvote.exporting.rtl.parameters import parameters
from noisyvote.exporting.rtl.stimuli import stimuli
from noisyvote.exporting.vectors import Vectors
from noisyvote.wording.templates import environment
from noisyvote_hw.devices.toolchain.build import RTL

_SOURCES = Path(__file__).with_name("sources")
_SHARED = ("stored_bits.v", "ram.v", "parity_ram.v", "lockstep.v", "voter.v")  # with the loadable node
_OF_COMBINER = ("ensemble", "linear_combiner", "word_decoder", "accumulator", "divider", "netlist_bench")

_RULES = """.PHONY: check-rtl check-netlist ice40 ice40-nodes ice40-combiner

check-rtl:
\t$(MAKE) -C rtl check

check-netlist ice40 ice40-nodes ice40-combiner:
\t$(MAKE) -C rtl $@ BUILD=../build/rtl
"""
_CLEANING = "\t$(MAKE) -C rtl clean\n"


def rtl(design: ExportedDesign, vectors: Vectors) -> Part:
    if not design.program_type.verilog_files:
        return Part({}, f"## Verilog\n\nThere is none, as {design.program_type.family} cannot be written as Verilog.")
    circuit = Circuit(design)
    sources = [
        *design.program_type.verilog_files,
        *(file for file in RTL.files if file.name in _SHARED),
        *sorted(_SOURCES.iterdir()),
    ]
    sources = [file for file in sources if circuit.rule or not file.name.startswith(_OF_COMBINER)]
    files: dict[str, str | bytes] = {file.name: file.read_text() for file in sources}
    digits = len(str(len(design.live) - 1))
    files |= {f"node{node:0{digits}}.hex": memory.hex() for node, memory in enumerate(circuit.memories)}
    if circuit.scrub_every_ns:
        files["flash.hex"] = "".join(f"{part.hex(' ')}\n" for part in circuit.flash)
        files["flash.bin"] = b"".join(circuit.flash)
    files |= {"parameters.vh": parameters(circuit), "design.mk": _settings(circuit)} | stimuli(circuit, vectors)
    return Part(
        {f"rtl/{name}": content for name, content in files.items()}, _section(circuit), _RULES, cleaning=_CLEANING
    )


def _settings(circuit: Circuit) -> str:
    return (
        f"COPIES ?= {circuit.copies}\nCLOCK_HZ ?= {circuit.clock_hz}\n"
        f"LAST_NODE := {len(circuit.memories) - 1}\nFLASH_AT := {FLASH_AT}\n"
    )


def _section(circuit: Circuit) -> str:
    templates = environment(Path(__file__).parent)
    return templates.get_template("section.md.jinja").render(
        circuit=circuit,
        design=circuit.design,
        flash_at=FLASH_AT,
        ram_bits=sum(memory.size_bits for memory in circuit.memories),
        hx8k_bits=HX8K_RAM_BITS,
    )
