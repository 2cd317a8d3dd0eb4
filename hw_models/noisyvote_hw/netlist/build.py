"""Synthesising a circuit with Yosys, and compiling the simulator of netlists. Both products are cached."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from noisyvote_hw.devices.toolchain import synthesis, tools
from noisyvote_hw.devices.toolchain.cache import Sources, built
from noisyvote_hw.netlist.cells import Netlist
from noisyvote_hw.netlist.modules import modules_of

PROGRAMS = ("yosys", "g++")


@cache
def yosys_version() -> str:
    """Yosys's version. Another makes another netlist, so it enters the cache keys of builds and of results."""
    tools.require(*PROGRAMS)
    return tools.run(["yosys", "-V"], Path(__file__).parent).strip()


def synthesised(files: Mapping[str, str], top: str, parameters: Mapping[str, int]) -> Netlist:
    """The flat netlist of a module of these files. Raises DeviceError if Yosys fails, or if it cannot be simulated."""
    read = "read_verilog -defer *.v"
    settings = "".join(f" -chparam {name} {value}" for name, value in parameters.items())
    scripts = {
        "hierarchy.ys": f"{read}; hierarchy -top {top}{settings}; rename -top {top}; proc",
        "netlist.ys": f"{read}; {synthesis.script(top, parameters)}",
        "version": yosys_version(),
    }
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "netlist")
        folder.mkdir()
        for name, text in {**files, **scripts}.items():
            (folder / name).write_text(text, encoding="utf-8")
        return _read(built(folder, _synthesise), top)


@lru_cache(maxsize=1)
def _read(file: Path, top: str) -> Netlist:
    found = json.loads(file.read_bytes())
    netlist = Netlist.of(found["netlist"][top])
    return replace(netlist, modules=modules_of(netlist, found["hierarchy"], top))


def _synthesise(folder: Path) -> Path:
    found = {}
    for stage in ("hierarchy", "netlist"):
        tools.run(["yosys", "-q", "-s", f"{stage}.ys", "-o", f"{stage}.json"], folder)
        found[stage] = json.loads((folder / f"{stage}.json").read_bytes())["modules"]
    (folder / "both.json").write_text(json.dumps(found), encoding="utf-8")
    return folder / "both.json"


@cache
def simulator() -> Path:
    """The program that simulates any netlist."""
    tools.require(*PROGRAMS)
    return built(Sources("inject", (Path(__file__).with_name("inject.cpp"),)), _compile)


def _compile(folder: Path) -> Path:
    tools.run(["g++", "-std=c++17", "-O2", "-Wno-psabi", "inject.cpp", "-o", "inject"], folder)
    return folder / "inject"
