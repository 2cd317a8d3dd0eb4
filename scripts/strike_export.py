"""Strike the LUTs of an exported design with a test bench that shares no code with noisyvote's injector.

It takes the netlist that `make ice40` placed, gives each LUT a table that can be flipped, and simulates the rest with
Yosys's own models of the cells. It needs Yosys and Verilator.
"""

import argparse
import random
import re
import shutil
import struct
import subprocess
from collections import Counter
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

BENCH = Path(__file__).with_suffix(".sv")
FLATTEN = "setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; hierarchy -top ensemble; flatten"


def build(rtl: Path, work: Path, rows: pd.DataFrame) -> list[str]:
    """Compile the bench in the folder `work`. Returns the name of each LUT."""
    netlist = rtl / ".noisyvote-work/ensemble.json"
    script = f"read_json {netlist}; {FLATTEN}; opt_clean -purge; splitnets; write_verilog -noattr netlist.v"
    subprocess.run(["yosys", "-q", "-p", script], cwd=work, check=True)
    text = (work / "netlist.v").read_text()
    names = re.findall(r"SB_LUT4 #\(\s*\.LUT_INIT\([^)]*\)\s*\) (\S+)", text)
    numbers = count()
    (work / "netlist.v").write_text(re.sub(r"SB_LUT4 #\(", lambda _: f"struck_lut #(.NUMBER({next(numbers)}),", text))

    (work / "rows.hex").write_text("\n".join(struct.pack(">f", value).hex() for value in rows.to_numpy(float).ravel()))
    (work / "flash.hex").write_text((rtl / "flash.hex").read_text() if (rtl / "flash.hex").exists() else "ff")
    cells = Path(str(shutil.which("yosys"))).resolve().parents[1] / "share/yosys/ice40/cells_sim.v"
    macros = dict(re.findall(r"`define (\w+) (\S+)", (rtl / "vectors.vh").read_text()))
    command = ["verilator", "--binary", "-Wno-fatal", "-Wno-lint", "-Wno-style", "--timescale", "1ps/1ps", f"-I{rtl}"]
    command += ["-DNO_ICE40_DEFAULT_ASSIGNMENTS", f"-DROWS={len(rows)}", f"-DTIME_OUT={macros['TIME_OUT']}"]
    command += ["-MAKEFLAGS", "VM_PARALLEL_BUILDS=0 OPT_FAST=-Og OPT_GLOBAL=-O1"]
    command += ["--top-module", "striker", BENCH, "netlist.v", cells]
    subprocess.run(command, cwd=work, check=True, capture_output=True)
    return names


def results(work: Path, lut: int, bit: int) -> list[str]:
    """A line for each inference: `flagged`, `stopped`, or the decision and the scores."""
    ran = subprocess.run(["obj_dir/Vstriker", f"+lut={lut}", f"+bit={bit}"], cwd=work, capture_output=True, text=True)
    return re.findall(r"^(?:flagged|stopped|result .*)$", ran.stdout, re.MULTILINE)


def outcome(found: list[str], sound: list[str], decides: bool) -> str:
    """The gravest thing that an upset did. A classifier's result is its decision."""
    kept = slice(2) if decides else slice(None)
    pairs = zip(found, sound, strict=False)
    if any(line.startswith("result") and line.split()[kept] != due.split()[kept] for line, due in pairs):
        return "silent"
    return "detected" if {"flagged", "stopped"} & set(found) else "masked"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path, help="a folder in which `make ice40` has run, with no prefix")
    parser.add_argument("table", type=Path, help="a CSV file whose first columns are the features, as numbers")
    parser.add_argument("--upsets", type=int, default=300, help="random bits of tables (default: %(default)s)")
    parser.add_argument("--rows", type=int, default=32, help="default: %(default)s")
    parser.add_argument("--outside", action="store_true", help="every bit of the LUTs that gate the top's outputs")
    given = parser.parse_args()
    rtl = given.export.resolve() / "rtl"
    parameters = dict(re.findall(r"parameter (?:\S+ )?(\w+) = (\w+),", (rtl / "parameters.vh").read_text()))
    rows = pd.read_csv(given.table).iloc[: given.rows, : int(parameters["FEATURES"])]

    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        names = build(rtl, work, rows)
        bits = [(lut, bit) for lut in range(len(names)) for bit in range(16)]
        if given.outside:
            bits = [(lut, bit) for lut, bit in bits if not re.match(r"\\?(copy\[\d\]\.control|check)\.", names[lut])]
        chosen = bits if given.outside else random.Random(0).sample(bits, given.upsets)
        sound = results(work, -1, 0)
        assert len(sound) >= len(rows)
        assert all(line.startswith("result") for line in sound)
        found = Counter(outcome(results(work, *each), sound, parameters["DECIDES"] == "1") for each in chosen)
    counts = ", ".join(f"{found[name]} {name}" for name in ("masked", "detected", "silent"))
    print(f"{len(chosen)} of {len(bits)} bits, on {len(rows)} rows: {counts}")


if __name__ == "__main__":
    main()
