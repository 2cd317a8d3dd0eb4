"""`noisyvote device`: build firmware or RTL, and check a device against the software node."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from noisyvote_hw.errors import DeviceError, InputError

app = typer.Typer(help="Build firmware or RTL, and check a device against the software node.", no_args_is_help=True)


class Target(StrEnum):
    firmware = "firmware"
    bitstream = "bitstream"


class Hardening(StrEnum):
    none = "none"
    duplicated = "duplicated"
    triplicated = "triplicated"


HardeningOption = Annotated[
    Hardening | None, typer.Option(help="Copies of the Verilog node's logic, to compare or outvote. Default: none.")
]


class Emulator(StrEnum):
    qemu = "qemu"
    verilator = "verilator"


@app.command()
def build(
    target: Annotated[Target, typer.Argument(help="Firmware for a Cortex-M3, or a bitstream for an iCE40 HX8K.")],
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="The folder to write into. Default: build/TARGET.")
    ] = None,
    sources: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Your edited copy of the firmware or rtl folder.")
    ] = None,
    pins: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A .pcf for clk, rx and tx. Default: the HX8K breakout board."),
    ] = None,
    package: Annotated[str | None, typer.Option(help="The FPGA's package. Default: ct256.")] = None,
    clock_hz: Annotated[float | None, typer.Option(min=1, help="The FPGA's clock. Default: 12e6.")] = None,
    baud: Annotated[int | None, typer.Option(min=50, help="The FPGA's baud rate. Default: 115200.")] = None,
    hardening: HardeningOption = None,
) -> None:
    """Build the firmware or a bitstream, and report its size."""
    from noisyvote_hw.devices.protocol.link import DEFAULT_BAUD
    from noisyvote_hw.devices.toolchain import build as builder

    out = out or Path("build", target)
    if target is Target.firmware:
        if any(option is not None for option in (pins, package, clock_hz, baud, hardening)):
            remedy = "for firmware, edit board.c from `noisyvote device sources`"
            raise InputError(f"--pins, --package, --clock-hz, --baud and --hardening are for a bitstream; {remedy}")
        with _writing(out, target) as scratch:
            size = builder.firmware(scratch, sources or builder.FIRMWARE)
        typer.echo(f"Wrote {out / 'node.elf'} and {out / 'node.bin'} for a Cortex-M3")
        typer.echo(f"  flash  {size.flash_bytes:,} bytes")
        typer.echo(f"  RAM    {size.ram_bytes:,} bytes, besides the stack and 8 for each word of an image")
        return
    clock_hz, baud = clock_hz or builder.DEFAULT_CLOCK_HZ, baud or DEFAULT_BAUD
    logic: Any = (hardening or Hardening.none).value
    with _writing(out, target) as scratch:
        used = builder.bitstream(scratch, clock_hz, baud, sources or builder.RTL, pins, package or "ct256", logic)
    typer.echo(f"Wrote {out / 'node.bin'} for an iCE40 HX8K at {clock_hz / 1e6:g} MHz and {baud:,} baud")
    typer.echo(f"  size        {used.file_bytes:,} bytes")
    typer.echo(f"  LUTs        {used.luts:,}, in {used.logic_cells:,} logic cells")
    typer.echo(f"  block RAMs  {used.block_rams}")
    typer.echo(f"  clock       up to {used.routed_clock_hz / 1e6:.1f} MHz")


@app.command()
def sources(out: Annotated[Path, typer.Argument(file_okay=False, help="The folder to copy them into.")]) -> None:
    """Copy the C and Verilog sources out, to port them to a board."""
    from noisyvote_hw.devices.toolchain.build import export

    with _writing(out, "sources") as scratch:
        export(scratch)
    typer.echo(f"Wrote {out / 'firmware'} (edit board.c and node.ld) and {out / 'rtl'} (edit pins.pcf)")


@app.command()
def check(
    device: Annotated[str, typer.Argument(help="qemu, verilator, or a board's port or pyserial URL.")],
    baud: Annotated[int, typer.Option(min=50, max=10**8, help="The port's baud rate.")] = 115_200,
    timeout_s: Annotated[float, typer.Option(min=1e-3, max=3600, help="Seconds to wait for a reply.")] = 2.0,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the random models, inputs and upsets.")] = 0,
    hardening: HardeningOption = None,
) -> None:
    """Run the conformance suite. It overwrites the device's image memory."""
    from pydantic import ValidationError

    from noisyvote_hw.devices import conformance
    from noisyvote_hw.devices.base import Device

    keys: dict[str, object]
    if device in list(Emulator):
        kind, keys = device, {}
    else:
        kind, keys = "serial", {"url": device, "baud": baud}
    keys |= _hardened(kind, hardening)
    try:
        chosen = Device.kinds()[kind].model_validate({"timeout_s": timeout_s, **keys})
    except ValidationError as error:
        raise InputError("; ".join(f"{wrong['loc'][0]}: {wrong['msg']}" for wrong in error.errors())) from error
    with chosen.connected() as client:
        limits, failures = client.limits, 0
        room = f"{limits.words:,} words, {limits.nodes:,} nodes, {limits.features:,} features"
        cycles = "counts cycles" if limits.counts_cycles else "counts no cycles"
        typer.echo(f"{device}: {room}, {limits.value_bits}-bit values; {cycles}")
        for name, failure in conformance.outcomes(client, seed):
            typer.echo(f"  FAIL  {name}: {failure}" if failure else f"  ok    {name}")
            if failure is not None:
                failures += 1
        if failures:
            raise DeviceError(f"it failed {failures} of the checks")
    typer.echo("It conforms.")


@app.command()
def serve(
    kind: Annotated[Emulator, typer.Argument(help="What stands in for the board.")], hardening: HardeningOption = None
) -> None:
    """Run an emulated device on a pseudo-terminal until Ctrl-C, to try `serial` without a board."""
    from noisyvote_hw.devices.backends.qemu import Qemu
    from noisyvote_hw.devices.backends.verilator import Verilator

    device = (Qemu if kind is Emulator.qemu else Verilator).model_validate(_hardened(kind, hardening))
    with device.named(), device.started() as (port, process):
        typer.echo(f"Serving {kind} at {port} until Ctrl-C. In a scenario: devices: [{{kind: serial, url: {port}}}]")
        process.wait()
        raise DeviceError("it stopped")


def _hardened(kind: str, hardening: Hardening | None) -> dict[str, str]:
    """The keys that give a device of this kind the hardening that was asked for."""
    if hardening is not None and kind != Emulator.verilator:
        raise InputError("--hardening is for verilator and bitstreams; a board is checked as it was built")
    return {} if hardening is None else {"hardening": hardening.value}


@contextmanager
def _writing(out: Path, group: str) -> Iterator[Path]:
    """Give a temporary folder to fill. Its files then replace those that the same command wrote into `out` before."""
    from noisyvote.store.owner import Owner

    with TemporaryDirectory() as scratch:
        made = Path(scratch)
        yield made
        files = {file.relative_to(made).as_posix(): file.read_bytes() for file in made.rglob("*") if file.is_file()}
    Owner(out).replace(group, files.items())
