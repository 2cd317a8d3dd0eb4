"""Building the firmware, the RTL's simulator and an iCE40 bitstream. Each works in a copy of the sources."""

import json
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from noisyvote_hw.devices.toolchain import synthesis, tools
from noisyvote_hw.devices.toolchain.cache import Sources, built, copy_sources
from noisyvote_hw.devices.toolchain.synthesis import COPIES, Hardening
from noisyvote_hw.errors import DeviceError, InputError
from noisyvote_hw.programs.networks.program import NetworkProgram
from noisyvote_hw.programs.trees.program import TreeProgram

_NETWORK_FILES = [file for file in NetworkProgram.c_files if file.stem == "network"]
FIRMWARE = Sources.of(Path(__file__).parents[1] / "firmware", *TreeProgram.c_files, *_NETWORK_FILES)
RTL = Sources.of(Path(__file__).parents[1] / "rtl", *TreeProgram.verilog_files)
DEFAULT_CLOCK_HZ = 12e6  # the oscillator of the HX8K's breakout board

_RESOURCES = {"ICESTORM_LC": "logic cells", "ICESTORM_RAM": "block RAMs"}
_ROUTING_CPU_S = 180  # for each seed
_SEED_OPTIONS = [[], *(["--seed", str(seed)] for seed in range(2, 7))]  # nextpnr's own seed comes first
_FEWEST_CLOCKS_PER_BIT = 8
_BAUD_TOLERANCE = 0.02  # half of what a ten-bit character allows, leaving the rest to the other end


class FirmwareSize(NamedTuple):
    """The flash and RAM that the built firmware occupies."""

    flash_bytes: int
    ram_bytes: int  # without the stack and the images, which take what is left


class BitstreamSize(NamedTuple):
    """The FPGA resources and the maximum clock frequency of a built bitstream."""

    file_bytes: int
    luts: int
    logic_cells: int
    block_rams: int
    routed_clock_hz: float  # the fastest that the routed design allows


def compile_firmware(folder: Path) -> Path:
    target = ["-mcpu=cortex-m3", "-mthumb", "-std=c11", "-O2", "-ffreestanding", "-nostdlib", "-T", "node.ld"]
    warnings = ["-Wall", "-Wextra", "-Werror"]
    tools.run(["arm-none-eabi-gcc", *target, *warnings, *_names(folder, "*.c"), "-lgcc", "-o", "node.elf"], folder)
    return folder / "node.elf"


def compile_simulator(folder: Path, hardening: Hardening = "none") -> Path:
    speed = ["-O3", "-j", "2", "-MAKEFLAGS", "VM_PARALLEL_BUILDS=0 OPT_FAST=-O2 OPT_GLOBAL=-O0"]
    design = [f"-GCOPIES={COPIES[hardening]}", "node.v", "simulate.cpp"]
    tools.run(["verilator", "--cc", "--exe", "--build", *speed, "-Wno-fatal", *design], folder)
    return folder / "obj_dir" / "Vnode"


def firmware(out: Path, sources: Sources | Path = FIRMWARE) -> FirmwareSize:
    """Write node.elf, and node.bin to flash, into `out`."""
    with TemporaryDirectory() as scratch:
        folder = _copy_checked(sources, "node.ld", Path(scratch))
        tools.require("arm-none-eabi-gcc", "arm-none-eabi-objcopy", "arm-none-eabi-size")
        compile_firmware(folder)
        tools.run(["arm-none-eabi-objcopy", "-O", "binary", "node.elf", "node.bin"], folder)
        text, data, bss = map(int, tools.run(["arm-none-eabi-size", "node.elf"], folder).splitlines()[1].split()[:3])
        for name in ("node.elf", "node.bin"):
            shutil.copyfile(folder / name, out / name)
    return FirmwareSize(text + data, data + bss)


def bitstream(
    out: Path,
    clock_hz: float,
    baud: int,
    sources: Sources | Path = RTL,
    pins: Path | None = None,
    package: str = "ct256",
    hardening: Hardening = "none",
) -> BitstreamSize:
    """Write node.bin for an iCE40 HX8K into `out`. It fails if the design is too large, or too slow for the clock."""
    parameters = {"CLOCKS_PER_BIT": clocks_per_bit(clock_hz, baud), "CLOCK_HZ": round(clock_hz)}
    parameters["COPIES"] = COPIES[hardening]
    tools.require("yosys", "nextpnr-ice40", "icepack")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "bitstream")
        folder.mkdir()
        _copy_checked(sources, "top.v", folder)
        if pins is not None:
            shutil.copyfile(pins, folder / "pins.pcf")
        commands = synthesis.script("top", parameters)
        versions = "".join(tools.run([tool, "-V"], folder) for tool in ("yosys", "nextpnr-ice40"))
        product = built(folder, _place_and_route, commands, package, str(clock_hz / 1e6), versions)
    figures, _, configuration = product.read_bytes().partition(b"\n")
    (out / "node.bin").write_bytes(configuration)
    return BitstreamSize(len(configuration), *json.loads(figures))


def _place_and_route(folder: Path, commands: str, package: str, clock_mhz: str, _versions: str) -> Path:
    """Build one file for the cache: the figures of `BitstreamSize` on a line, and then the bitstream."""
    tools.run(["yosys", "-q", "-p", f"{commands}; write_json node.json", *_names(folder, "*.v")], folder)
    nextpnr = ["nextpnr-ice40", "--hx8k", "--package", package, "--pcf", "pins.pcf", "--json", "node.json"]
    check_fit(tools.run([*nextpnr, "--pack-only"], folder))
    route([*nextpnr, "-q", "--freq", clock_mhz, "--asc", "node.asc", "--report", "report.json"], folder)
    tools.run(["icepack", "node.asc", "node.bin"], folder)
    cells = json.loads((folder / "node.json").read_bytes())["modules"]["top"]["cells"].values()
    report = json.loads((folder / "report.json").read_bytes())
    figures = [
        sum(cell["type"] == "SB_LUT4" for cell in cells),
        *(report["utilization"][resource]["used"] for resource in _RESOURCES),
        min(clock["achieved"] for clock in report["fmax"].values()) * 1e6,
    ]
    (folder / "product").write_bytes(json.dumps(figures).encode() + b"\n" + (folder / "node.bin").read_bytes())
    return folder / "product"


def route(nextpnr: list[str], folder: Path, cpu_s: int = _ROUTING_CPU_S) -> None:
    """Run nextpnr with one seed after another, as from some placements its router never ends."""
    for seed in _SEED_OPTIONS:
        if tools.run_within(cpu_s, [*nextpnr, *seed], folder):
            return
    cause = f"routing did not end in {cpu_s} s of CPU time with any of {len(_SEED_OPTIONS)} seeds"
    raise DeviceError(f"{cause}; use fewer copies of the logic, other pins or a slower clock")


def check_fit(log: str) -> None:
    """Raise InputError, which says by how much, if nextpnr's log shows a design that is larger than the FPGA."""
    for resource, used, room in re.findall(rf"({'|'.join(_RESOURCES)}): *(\d+)/ *(\d+)", log):
        if (excess := int(used) - int(room)) > 0:
            cause = f"the design needs {int(used):,} {_RESOURCES[resource]}, {excess:,} more than an HX8K has"
            raise InputError(f"{cause}; use fewer copies of the logic, or build the sources for a larger FPGA")


def clocks_per_bit(clock_hz: float, baud: int) -> int:
    """The UART's clock divider. Raises InputError if the clock cannot produce this baud rate accurately enough."""
    exact = clock_hz / baud
    if not _FEWEST_CLOCKS_PER_BIT <= exact < 2**31 or abs(round(exact) / exact - 1) > _BAUD_TOLERANCE:
        remedy = f"choose a rate within {_BAUD_TOLERANCE:.0%} of the clock over a whole number of at least 8"
        raise InputError(f"a clock of {clock_hz:,.0f} Hz cannot make {baud:,} baud; {remedy}")
    return round(exact)


def export(out: Path) -> None:
    """Copy the sources into `out`, to be edited for a board."""
    for sources in (FIRMWARE, RTL):
        if (out / sources.name).exists():
            raise InputError(f"{out / sources.name} exists, and may hold your edits; choose another folder")
    for sources in (FIRMWARE, RTL):
        (out / sources.name).mkdir()
        copy_sources(sources, out / sources.name)


def _copy_checked(sources: Sources | Path, expected: str, folder: Path) -> Path:
    """Copy the sources into `folder` and return it, after checking that they include the file `expected`."""
    if isinstance(sources, Path) and not (sources / expected).is_file():
        remedy = "give the firmware or rtl folder from `noisyvote device sources`"
        raise InputError(f"{sources} has no {expected}; {remedy}")
    copy_sources(sources, folder)
    return folder


def _names(folder: Path, pattern: str) -> list[str]:
    return sorted(file.name for file in folder.glob(pattern))
