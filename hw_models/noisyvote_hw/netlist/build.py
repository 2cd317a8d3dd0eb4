"""Synthesising a design with Yosys, and compiling its netlist with Verilator. Both products are cached."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from noisyvote_hw.devices.toolchain import synthesis, tools
from noisyvote_hw.devices.toolchain.cache import Recipe, built
from noisyvote_hw.netlist import lanes
from noisyvote_hw.netlist.cells import Netlist
from noisyvote_hw.netlist.modules import modules_of

PROGRAMS = ("yosys", "verilator", "g++", "make")


class TopModule(NamedTuple):
    """A Verilog module with the ports of rtl/node.v, and the values of its parameters."""

    sources: tuple[Path, ...]
    top: str
    parameters: tuple[tuple[str, int], ...] = ()


class Build(NamedTuple):
    """A design's netlist, each cell's module, and the program that injects faults into it."""

    netlist: Netlist
    modules: dict[str, str]
    program: Path


@cache
def yosys_version() -> str:
    """Yosys's version. Another makes another netlist, so it enters the cache keys of builds and of results."""
    tools.require(*PROGRAMS)
    return tools.run(["yosys", "-V"], Path(__file__).parent).strip()


@cache
def build(top_module: TopModule) -> Build:
    """Synthesise the design and compile its fault simulator.

    Raises DeviceError if a tool is missing or fails, or if the netlist cannot be simulated.
    """
    read = f"read_verilog {' '.join(file.name for file in top_module.sources if file.suffix == '.v')}"
    settings = "".join(f" -chparam {name} {value}" for name, value in top_module.parameters)
    files = {
        "hierarchy.ys": f"{read}; hierarchy -top {top_module.top}{settings}; rename -top {top_module.top}; proc",
        "netlist.ys": f"{read}; {synthesis.script(top_module.top, dict(top_module.parameters))}",
        "version": yosys_version(),
    } | {file.name: file.read_text(encoding="utf-8") for file in top_module.sources}
    synthesised = json.loads(_built("netlist", files, _synthesise).read_bytes())
    netlist = Netlist.of(synthesised["netlist"][top_module.top])
    harness = Path(__file__).with_name("inject.cpp").read_text(encoding="utf-8")
    files = {"lanes.v": lanes.verilog(netlist), "layout.h": lanes.header(netlist), "inject.cpp": harness}
    return Build(
        netlist, modules_of(netlist, synthesised["hierarchy"], top_module.top), _built("lanes", files, _compile)
    )


def _built(name: str, files: Mapping[str, str], recipe: Recipe) -> Path:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, name)
        folder.mkdir()
        for file, text in files.items():
            (folder / file).write_text(text, encoding="utf-8")
        return built(folder, recipe)


def _synthesise(folder: Path) -> Path:
    found = {}
    for stage in ("hierarchy", "netlist"):
        tools.run(["yosys", "-q", "-s", f"{stage}.ys", "-o", f"{stage}.json"], folder)
        found[stage] = json.loads((folder / f"{stage}.json").read_bytes())["modules"]
    (folder / "both.json").write_text(json.dumps(found), encoding="utf-8")
    return folder / "both.json"


def _compile(folder: Path) -> Path:
    speed = ["-O3", "--output-split-cfuncs", "1000", "-j", "2", "-MAKEFLAGS", "OPT_FAST=-O1 OPT_GLOBAL=-O0"]
    options = ["--cc", "--exe", "--build", "-Wno-fatal", "-CFLAGS", "-std=c++17", *speed]
    tools.run(["verilator", *options, "lanes.v", "inject.cpp"], folder)
    return folder / "obj_dir" / "Vlanes"
