"""The logic of the exported Verilog as a fault site."""

from pydantic import Field

from noisyvote_hw.base import NonNegative, Positive
from noisyvote_hw.devices.toolchain.synthesis import Hardening
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory
from noisyvote_hw.signal import HardwareSummary
from noisyvote_hw.sites.base import KnownSite, Site

MOST_INJECTIONS = 1_000_000


class Rtl(Site):
    """Injects upsets into the netlist of the exported Verilog: its LUTs' tables, its registers and its working RAM.

    That is the input coder, the nodes, the scrubber and the combiner, on one chip. Routing bits are not injected;
    declare them. It needs Yosys and g++.
    """

    kind: str = "rtl"
    fit_per_mbit: NonNegative = Field(description="Upsets per 10^6 of those bits and 10^9 hours.")
    injections: int = Field(
        1000,
        ge=10,
        le=MOST_INJECTIONS,
        description="How many upsets to sample. More narrow the interval of the sampling.",
    )
    rows: int = Field(
        256, ge=8, le=100_000, description="The most evaluation rows, drawn at random, that each upset is tried on."
    )
    reconfigure_every_s: Positive | None = Field(
        None, description="Seconds between reloads of the FPGA, which alone repair a LUT. Default: never."
    )
    hardening: Hardening = Field("none", description="Whether the logic is plain, or in two or three copies.")

    def check(self, setting: HardwareSummary, memory: Memory | None) -> None:
        program_type = setting.program_type
        if program_type is None or not program_type.verilog_files:
            nodes = program_type.family if program_type else "these nodes"
            raise InputError(f"{nodes} cannot be written as Verilog; declare their logic instead")
        if memory is None:
            raise InputError("the Verilog runs memory images; add a memory section, such as memory: {bits: 16}")

    @property
    def covered(self) -> tuple[KnownSite, ...]:
        return "logic", "processor"
