"""The folder `rtl` of an export, and its section of the page."""

from pathlib import Path

from noisyvote.circuit import verilog
from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.design import BuiltDesign
from noisyvote.circuit.memories import FLASH_AT, HX8K_BLOCKS
from noisyvote.exporting.part import Part
from noisyvote.exporting.rtl.stimuli import stimuli
from noisyvote.exporting.vectors import Vectors
from noisyvote.wording.templates import environment

_SOURCES = Path(__file__).with_name("sources")

_RULES = """.PHONY: check-rtl predict-rtl check-netlist ice40 ice40-nodes ice40-combiner

check-rtl:
\t$(MAKE) -C rtl check

predict-rtl:
\t@$(MAKE) -s --no-print-directory -C rtl predictor >&2
\t@$(with_rows) sh -c "cd rtl && $(WORK)/predict/predict"

check-netlist ice40 ice40-nodes ice40-combiner:
\t$(MAKE) -C rtl $@ BUILD=../build/rtl
"""
_CLEANING = "\t$(MAKE) -C rtl clean\n"


def rtl(design: BuiltDesign, vectors: Vectors, prefix: str | None) -> Part:
    """The files have no prefix yet, but the Makefile and the page are told of it."""
    if not design.program_type.verilog_files:
        return Part({}, f"## Verilog\n\nThere is none, as {design.program_type.family} cannot be written as Verilog.")
    circuit = Circuit(design)
    before = f"{prefix}_" if prefix else ""
    files: dict[str, str | bytes] = {file.name: file.read_text(encoding="utf-8") for file in _SOURCES.iterdir()}
    files |= verilog.files(circuit) | stimuli(circuit, vectors) | {"design.mk": _settings(circuit, before)}
    if circuit.scrub_every_ns:
        files["flash.hex"] = "".join(f"{part.hex(' ')}\n" for part in circuit.flash)
        files["flash.bin"] = b"".join(circuit.flash)
    section = environment(Path(__file__).parent).get_template("section.md.jinja")
    page = section.render(circuit=circuit, design=design, flash_at=FLASH_AT, hx8k_blocks=HX8K_BLOCKS, before=before)
    return Part({f"rtl/{name}": content for name, content in files.items()}, page, _RULES, cleaning=_CLEANING)


def _settings(circuit: Circuit, before_names: str) -> str:
    adjustable = {"COPIES": circuit.copies, "CLOCK_HZ": circuit.clock_hz}
    fixed = {
        "BEFORE": before_names,
        "LAST_NODE": len(circuit.memories) - 1,
        "FLASH_AT": FLASH_AT,
        "SCORE_BITS": circuit.design.rule.score_bits,
        "TIME_OUT_CLOCKS": circuit.time_out_clocks,
    }
    lines = [f"{name} ?= {value}" for name, value in adjustable.items()]
    lines += [f"{name} := {value}".rstrip() for name, value in fixed.items()]
    return "".join(f"{line}\n" for line in lines)
