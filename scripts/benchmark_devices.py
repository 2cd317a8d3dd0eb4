#!/usr/bin/env python3
"""Print, as Markdown, how fast each emulated device runs ten depth-6 trees, and how the RTL routes on an FPGA.

An inference is one row through all ten trees, as a run asks for it: over the link, and checked by the host.
"""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import BaggingRegressor
from sklearn.tree import DecisionTreeRegressor

from noisyvote_hw.devices.backends.qemu import Qemu
from noisyvote_hw.devices.backends.verilator import Verilator
from noisyvote_hw.devices.base import Device
from noisyvote_hw.devices.protocol.link import DEFAULT_BAUD
from noisyvote_hw.devices.toolchain import build
from noisyvote_hw.memory import Image, Memory
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.trees.packing import fit_coding, pack
from noisyvote_hw.programs.trees.tree import Tree

REPEATS = 5


class Figures(NamedTuple):
    inferences_per_s: float  # the median of the repeats
    start_s: float  # to start the device, load it and read it back
    cycles_per_tree: float | None


def workload() -> tuple[dict[int, Image], Inputs]:
    features, target = load_diabetes(return_X_y=True)
    forest = BaggingRegressor(DecisionTreeRegressor(max_depth=6), 10, random_state=0).fit(features, target)
    fitted = [member.tree_ for member in forest.estimators_]
    members = [[Tree(t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0, 0])] for t in fitted]
    bits = Memory().bits
    coding = fit_coding([tree for (tree,) in members], features, bits)
    images = {node: Image.of(pack(trees, coding, features.shape[1], bits)) for node, trees in enumerate(members)}
    return images, coding.inputs(features)


def rate(device: Device, inferences: int, images: dict[int, Image], inputs: Inputs) -> Figures:
    """Time a device by the wall clock, because it is another process."""
    device.prepare()
    images[0].run(inputs)  # compiles the host's check
    began = perf_counter()
    with device.hosting(images, inputs) as host:
        start_s, rates = perf_counter() - began, []
        for first in range(0, REPEATS * inferences, inferences):
            began = perf_counter()
            outputs = [core.outputs(first, first + inferences) for core in host.cores.values()]
            rates.append(inferences / (perf_counter() - began))
    ticks = [output.compute_ticks for output in outputs if output is not None and output.compute_ticks is not None]
    return Figures(median(rates), start_s, float(np.mean(ticks)) if ticks else None)


def measure() -> dict[str, Figures]:
    """The figures of each emulated kind. A missing tool is a DeviceError."""
    images, inputs = workload()
    return {
        "qemu": rate(Qemu(), 1000, images, inputs),
        "verilator": rate(Verilator(clock_hz=1e9), 20_000, images, inputs),  # at 1 GHz a tick is a cycle
    }


def route() -> build.BitstreamSize:
    """The design on an iCE40 HX8K, placed and routed for 40 MHz."""
    with TemporaryDirectory() as out:
        return build.bitstream(Path(out), 40e6, DEFAULT_BAUD)


def main() -> None:
    print("| Device | Inferences/s | Start and load, s | Cycles a tree |\n|---|--:|--:|--:|")
    for kind, (inferences_per_s, start_s, cycles) in measure().items():
        counted = "not counted" if cycles is None else f"{cycles:.1f}"
        print(f"| `{kind}` | {inferences_per_s:,.0f} | {start_s:.2f} | {counted} |")
    used = route()
    print("\n| FPGA | LUTs | Block RAMs | Clock, MHz |\n|---|--:|--:|--:|")
    print(f"| iCE40 HX8K | {used.luts:,} | {used.block_rams} | {used.routed_clock_hz / 1e6:.1f} |")


if __name__ == "__main__":
    main()
