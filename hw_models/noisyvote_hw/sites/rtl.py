"""The Verilog node's logic as a fault site."""

from pydantic import Field

from noisyvote_hw.base import NonNegative, Positive
from noisyvote_hw.devices.backends.verilator import Verilator
from noisyvote_hw.devices.protocol.messages import check_program
from noisyvote_hw.devices.toolchain.build import RTL
from noisyvote_hw.devices.toolchain.synthesis import COPIES, Hardening
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory
from noisyvote_hw.memory.capacity import Capacity, Demand
from noisyvote_hw.netlist.build import TopModule
from noisyvote_hw.signal import HardwareSummary
from noisyvote_hw.sites.base import KnownSite, Site

MOST_INJECTIONS = 1_000_000


class Rtl(Site):
    """Injects upsets into the synthesised Verilog node: its LUTs' tables, its registers and its working RAM.

    The logic is counted once, however many nodes it runs. Routing bits are not injected; declare them. It needs Yosys
    and Verilator.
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
        check_program(setting.program_type, "the Verilog node", "declare their logic instead")
        if memory is None:
            raise InputError("the Verilog node runs a memory image; add a memory section, such as memory: {bits: 16}")
        self.capacity.check(Demand(words=1, features=1, value_bits=memory.bits))

    @property
    def capacity(self) -> Capacity:
        """The memory of the Verilog node, which each image must fit by itself."""
        return Verilator().capacity

    @property
    def covered(self) -> tuple[KnownSite, ...]:
        return ("logic",)

    @property
    def top_module(self) -> TopModule:
        """The Verilog that is synthesised."""
        return TopModule(
            tuple(file for file in RTL.files if file.suffix in (".v", ".vh")),
            "node",
            (("COPIES", COPIES[self.hardening]),),
        )
