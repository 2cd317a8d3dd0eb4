#!/usr/bin/env python3
"""Print, as Markdown table rows, how fast each emulated device runs ten depth-6 trees on the diabetes data.

An inference is one row through all ten trees, as a run asks for it: over the link, and checked by the host.
"""

from statistics import median
from time import perf_counter

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import BaggingRegressor
from sklearn.tree import DecisionTreeRegressor

from noisyvote_hw.devices.base import Device
from noisyvote_hw.devices.qemu import Qemu
from noisyvote_hw.devices.verilator import Verilator
from noisyvote_hw.memory.image import Image, Inputs
from noisyvote_hw.memory.section import Memory
from noisyvote_hw.trees import Tree

REPEATS = 5


def workload() -> tuple[dict[int, Image], Inputs]:
    features, target = load_diabetes(return_X_y=True)
    forest = BaggingRegressor(DecisionTreeRegressor(max_depth=6), 10, random_state=0).fit(features, target)
    fitted = [member.tree_ for member in forest.estimators_]
    members = [[Tree(t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0, 0])] for t in fitted]
    memory = Memory()
    coding = memory.coding(members, features)
    images = {node: memory.image(trees, coding, features.shape[1]) for node, trees in enumerate(members)}
    return images, coding.inputs(features)


def row(device: Device, inferences: int, images: dict[int, Image], inputs: Inputs) -> str:
    device.prepare()
    images[0].walk(inputs)  # compiles the host's check
    began = perf_counter()
    with device.hosting(images, inputs) as host:
        start_s, rates = perf_counter() - began, []
        for first in range(0, REPEATS * inferences, inferences):
            began = perf_counter()
            outputs = [core.outputs(first, first + inferences) for core in host.cores.values()]
            rates.append(inferences / (perf_counter() - began))
    ticks = [one.compute_ticks for one in outputs if one is not None and one.compute_ticks is not None]
    cycles = f"{np.mean(ticks):.1f}" if ticks else "not counted"
    return f"| `{device.kind}` | {median(rates):,.0f} | {start_s:.2f} | {cycles} |"


def main() -> None:
    images, inputs = workload()
    print("| Device | Inferences/s | Start and load, s | Cycles a tree |\n|---|--:|--:|--:|")
    print(row(Qemu(), 1000, images, inputs))
    print(row(Verilator(clock_hz=1e9), 20_000, images, inputs))  # at 1 GHz a tick is a cycle


if __name__ == "__main__":
    main()
