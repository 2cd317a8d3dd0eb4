"""The Verilog node, simulated clock by clock."""

from pathlib import Path

from pydantic import Field

from noisyvote_hw.devices.backends.emulated import Emulated
from noisyvote_hw.devices.toolchain import build, tools
from noisyvote_hw.devices.toolchain.cache import built
from noisyvote_hw.devices.toolchain.synthesis import Hardening
from noisyvote_hw.memory.capacity import Capacity
from noisyvote_hw.programs.trees.program import TreeProgram


class Verilator(Emulated):
    """The Verilog node under Verilator. It holds 2,048 words with values of up to 16 bits, and counts cycles."""

    families = (TreeProgram,)
    kind: str = "verilator"
    hardening: Hardening = Field(
        "none",
        description="Copies of the node's logic in lockstep. Two are compared, and three outvote a faulty one. "
        "Results and cycle counts are the plain node's.",
    )

    @property
    def capacity(self) -> Capacity:
        return Capacity(words=2048, features=512, value_bits=16, images=256)

    def command(self) -> list[str | Path]:
        tools.require("verilator", "g++", "make")
        return [built(build.RTL, build.compile_simulator, self.hardening)]
