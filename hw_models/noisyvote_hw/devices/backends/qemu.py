"""The C firmware on an emulated Cortex-M3."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from noisyvote_hw.devices.backends.emulated import Emulated
from noisyvote_hw.devices.toolchain import build, tools
from noisyvote_hw.devices.toolchain.cache import built
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory.capacity import Capacity


class Qemu(Emulated):
    """The C firmware on a Cortex-M3 under QEMU."""

    kind: str = "qemu"
    clock_hz: None = Field(None, description="Cannot be given: QEMU counts no cycles.")

    @field_validator("clock_hz", mode="before")
    @classmethod
    def _no_clock(cls, given: Any) -> None:
        if given is not None:
            raise InputError("QEMU counts no cycles; use the kind verilator, or remove this and set timing.compute")

    @property
    def capacity(self) -> Capacity:
        return Capacity(words=522_105, features=1024, value_bits=32, images=1024)

    def command(self) -> list[str | Path]:
        tools.require("arm-none-eabi-gcc", "qemu-system-arm")
        return emulator(built(build.FIRMWARE, build.compile_firmware))


def emulator(firmware: Path) -> list[str | Path]:
    """QEMU's command line, with the board's first UART on standard input and output."""
    board = ["-M", "mps2-an385", "-display", "none", "-monitor", "none", "-nic", "none"]
    # The multiplexer's buffer makes input three times as fast. No byte equals 256, so none is its escape character.
    uart = ["-chardev", "stdio,id=link,signal=off,mux=on", "-echr", "256", "-serial", "chardev:link"]
    return ["qemu-system-arm", *board, *uart, "-kernel", firmware]
