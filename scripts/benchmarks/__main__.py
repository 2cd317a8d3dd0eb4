"""Measure noisyvote on this machine, and print the table of docs/performance.md. Run it on an idle one."""

import argparse
import platform
import re
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from benchmarks import campaigns, hardware, injection, sampling
from noisyvote_hw.base.jit import processor_name
from noisyvote_hw.errors import DeviceError

PARTS = {
    "start": campaigns.start,
    "race": sampling.race,
    "effects": sampling.effects,
    "rare": sampling.rare,
    "trees": injection.trees,
    "network": injection.network,
    "logic": injection.logic,
    "devices": hardware.devices,
    "export": hardware.export,
    "workers": campaigns.workers,
    "memory": campaigns.memory,
}
_PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
_BEGIN, _END = "<!-- scripts/benchmark --write begins here -->", "<!-- and ends here -->"


def machine() -> str:
    """A sentence on the processor and the versions."""
    cpuinfo = Path("/proc/cpuinfo")
    about = cpuinfo.read_text() if cpuinfo.exists() else ""
    named = re.search(r"model name\s*: (.+)", about)
    processor = named[1] if named else platform.processor() or platform.machine()
    vectors = ", AVX-512" if "avx512f" in about else ", AVX2" if "avx2" in about else ""
    packages = " and ".join(f"{name} {version(name)}" for name in ("NumPy", "Numba"))
    return (
        f"Measured on {cpu_count()} cores of {processor} ({processor_name()}{vectors}), "
        f"with Python {platform.python_version()}, {packages}."
    )


def lines(parts: list[str], missed: list[str]) -> Iterator[str]:
    """The lines of Markdown. A part that lacks a tool is left out, and added to `missed`."""
    yield from (machine(), "", "| Part | Work | Result |", "|---|---|--:|")
    for part in parts:
        try:
            for at, (work, result) in enumerate(PARTS[part]()):
                yield f"| {'' if at else f'`{part}`'} | {work} | {result} |"
        except DeviceError as error:
            print(f"`{part}` was not measured: {error}", file=sys.stderr)
            missed.append(part)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--write", action="store_true", help="also put the table into docs/performance.md")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if arguments.write and arguments.parts:
        parser.error("--write measures all parts, so that the page's figures are from one machine")

    printed: list[str] = []
    missed: list[str] = []
    with threadpool_limits(1):
        for line in lines(arguments.parts or list(PARTS), missed):
            print(line, flush=True)
            printed.append(line)
    if missed:
        sys.exit(f"The table lacks {', '.join(missed)}, and nothing was written.")
    if arguments.write:
        before, _, after = re.split(f"{_BEGIN}|{_END}", _PAGE.read_text(encoding="utf-8"))
        _PAGE.write_text("\n".join([before + _BEGIN, "", *printed, "", _END + after]), encoding="utf-8")


if __name__ == "__main__":
    main()
