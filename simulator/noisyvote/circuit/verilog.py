"""A circuit's files, which the export prints, and the netlist that Yosys makes of them, which injection strikes."""

from pathlib import Path

from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.parameters import parameters
from noisyvote_hw.devices.toolchain.build import RTL
from noisyvote_hw.netlist.build import synthesised
from noisyvote_hw.netlist.cells import Netlist

_SOURCES = Path(__file__).with_name("sources")
_SHARED = ("stored_bits.v", "ram.v", "lockstep.v", "voter.v")  # with the loadable node


def files(circuit: Circuit) -> dict[str, str]:
    """All that synthesis reads, by the file's name."""
    shared = (file for file in RTL.files if file.name in _SHARED)
    sources = [*circuit.design.program_type.verilog_files, *shared, *_SOURCES.iterdir()]
    found = {file.name: file.read_text(encoding="utf-8") for file in sorted(sources)}
    digits = len(str(len(circuit.memories) - 1))
    found |= {f"node{node:0{digits}}.hex": memory.hex() for node, memory in enumerate(circuit.memories)}
    return found | {"segments.hex": circuit.coder.hex(), "parameters.vh": parameters(circuit)}


def netlist(circuit: Circuit) -> Netlist:
    """The top module `ensemble`, synthesised as the export's Makefile does it."""
    return synthesised(files(circuit), "ensemble", {"COPIES": circuit.copies, "CLOCK_HZ": circuit.clock_hz})
