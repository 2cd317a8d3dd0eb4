#!/usr/bin/env python3
"""Print noisyvote's speed and memory on this machine, as Markdown. Run it on an idle one."""

import argparse
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks import campaigns, footprint, hardware, logic, networks, rare, receivers, sampling
from joblib import cpu_count
from threadpoolctl import threadpool_limits

SECTIONS = {
    "race": sampling.race,
    "slow": sampling.slow_cases,
    "rare": rare.against_plain,
    "lmmse": receivers.lmmse,
    "survive": receivers.surviving,
    "classes": sampling.classes,
    "trees": hardware.trees,
    "inject": hardware.injection,
    "networks": networks.inference,
    "inject-network": networks.injection,
    "logic": logic.injection,
    "devices": hardware.devices,
    "workers": campaigns.workers,
    "scaling": campaigns.scaling,
    "memory": campaigns.memory,
    "footprint": footprint.large,
    "bundled": footprint.bundled,
    "startup": campaigns.start_up,
}


def machine() -> str:
    about = Path("/proc/cpuinfo").read_text() if os.access("/proc/cpuinfo", os.R_OK) else ""
    named = re.search(r"model name\s*: (.+)", about)
    processor = named[1] if named else platform.processor() or platform.machine()
    vectors = ", with AVX-512" if "avx512f" in about else ""
    packages = ", ".join(f"{name} {version(name)}" for name in ("noisyvote", "numpy", "numba", "scikit-learn"))
    return f"{processor}, {cpu_count()} cores{vectors}. Python {platform.python_version()}, {packages}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: all")
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    print(machine())
    with threadpool_limits(1):
        for name in chosen:
            title, _, explanation = str(SECTIONS[name].__doc__).partition("\n")
            print(f"\n### {title.rstrip('.')}\n\n{' '.join(explanation.split())}\n")
            for at, row in enumerate(SECTIONS[name]()):
                print(f"| {' | '.join(row)} |", flush=True)
                if at == 0:
                    print("|---" + "|--:" * (len(row) - 1) + "|")


if __name__ == "__main__":
    main()
