"""The Verilog node, simulated clock by clock."""

from pathlib import Path

from noisyvote_hw.devices import build, tools
from noisyvote_hw.devices.cache import built
from noisyvote_hw.devices.emulated import Emulated


class Verilator(Emulated):
    """The Verilog node under Verilator. It holds 2,048 words with values of up to 16 bits, and counts cycles."""

    kind: str = "verilator"

    def command(self) -> list[str | Path]:
        tools.require("verilator", "g++", "make")
        return [built(build.RTL, build.compile_simulator)]
