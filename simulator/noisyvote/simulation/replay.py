"""Replaying chosen inferences of a trial, stage by stage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.scenario.schema.dependence import can_be_split
from noisyvote.simulation.engine import Simulation
from noisyvote.simulation.hosting import hosted, software_cores
from noisyvote.simulation.readout import Readout
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory.core import SoftwareCore
from noisyvote_hw.signal import TICKS_PER_S, Tile
from noisyvote_hw.system.hardware import HardwareSystem


@dataclass(frozen=True, eq=False)
class Replay:
    """One inference, with each node's value at each stage."""

    inference: int
    time_s: float
    row: int  # among the evaluation rows
    stages: dict[str, Floats]  # each node's value after each stage that was active; NaN for no word
    remarks: list[list[str]]  # on each word: those of class 0 first, if there are many classes
    results: Floats  # each combiner's score or prediction; NaN for no answer
    latency_s: float | None


def replay(prepared: PreparedTrial, inferences: Iterable[int]) -> Iterator[Replay]:
    """Simulate these inferences again. Software nodes stand in for devices, which the run checked against them."""
    wanted, hardware = sorted(set(inferences)), prepared.hardware.unpaced
    if prepared.scenario.run.is_weighted:
        cause = "inferences that were drawn at raised strengths cannot be replayed"
        raise InputError(f"{cause}; trace with `--set run.sampling=plain`", "run", "sampling")
    if wanted[-1] >= prepared.inferences:
        raise InputError(f"there is no inference {wanted[-1]}; this trial has 0 to {prepared.inferences - 1}")
    cores = _cores(prepared)
    if can_be_split(prepared.scenario) and hardware.timing.arrivals == "periodic":  # Poisson times need all earlier
        for inference in wanted:
            yield from _run(prepared, hardware, cores, inference, [inference])
    else:
        yield from _run(prepared, hardware, cores, 0, wanted)


def first_pass(prepared: PreparedTrial) -> Floats:
    """Each combiner's output on each row, in the trial's first pass through them; NaN for no answer."""
    hardware, truth = prepared.hardware.unpaced, prepared.truth
    simulation = Simulation(hardware, _cores(prepared), Readout(prepared, hardware))
    batches = simulation.run(0, truth.rows, prepared.scenario.run.window)
    return np.hstack([batch.trimmed.astype(float) for batch in batches]) + truth.origins


def _cores(prepared: PreparedTrial) -> dict[int, SoftwareCore]:
    if recorded := list(prepared.scenario.recorded_devices):
        cause = "what befell a device under `on_mismatch: record` cannot be replayed"
        raise InputError(f"{cause}; see upsets.csv, or leave it out with `--set devices=null`", "devices", recorded[0])
    hardware = prepared.hardware.unpaced
    with hosted(prepared.scenario.devices if hardware.clocked else (), hardware) as hosts:
        return software_cores(hardware, hosts.compute_ticks)


def _run(
    prepared: PreparedTrial, hardware: HardwareSystem, cores: dict[int, SoftwareCore], start: int, wanted: list[int]
) -> Iterator[Replay]:
    """Simulate from `start`, and yield a replay of each wanted inference.

    Each of those is a window of its own, so that the nodes' state is that at its arrival.
    """
    readout, everyone = Readout(prepared, hardware), np.arange(hardware.size)
    stages: dict[str, Floats] = {}
    down = np.zeros(hardware.size, bool)

    def see(stage: str, tile: Tile) -> None:
        if tile.start in wanted:
            words = stages.setdefault(stage, np.empty(hardware.words * hardware.size)).reshape(hardware.words, -1)
            words[tile.class_index] = np.where(hardware.gains > 0, tile.sent.words(everyone)[:, 0], np.nan)
            down[:] = False if tile.sent.down is None else tile.sent.down[:, 0]

    simulation = Simulation(hardware, cores, readout, see)
    cuts = [*wanted, *(inference + 1 for inference in wanted)]
    for batch in simulation.run(start, wanted[-1] + 1, prepared.scenario.run.window, cuts):
        if batch.start not in wanted:
            continue
        row = batch.start % prepared.truth.rows
        remarks = [["down"] if is_down else [] for is_down in down]
        remarks += [[] for _ in range((hardware.words - 1) * hardware.size)]
        shown = {"model": prepared.model.exact.evaluation.outputs[:, row :: prepared.truth.rows].T.ravel()}
        if cores:
            outputs = [_from_memory(hardware, image, core, row, remarks[image]) for image, core in cores.items()]
            shown["memory"] = np.transpose(outputs).ravel()
        shown["sent"] = stages.pop("nodes")
        shown |= stages
        del shown["combined"]
        for node in np.flatnonzero(hardware.gains == 0):
            remarks[node].append("switched off")
        for combiner, rule in zip(prepared.design.combiners, readout.receiver.rules, strict=True):
            if rule.dropped is not None:
                for node in hardware.live[rule.dropped[:, 0]]:
                    remarks[node].append(f"dropped by {combiner.name}")
        ticks = -1 if batch.latency_ticks is None else batch.latency_ticks[0]
        results = batch.results[:, 0] + prepared.truth.origins[row]
        latency_s = None if ticks < 0 else ticks / TICKS_PER_S
        yield Replay(
            batch.start,
            (hardware.age_s or 0) + batch.last_arrival / TICKS_PER_S,
            row,
            shown,
            remarks,
            results,
            latency_s,
        )
        stages.clear()


def _from_memory(hardware: HardwareSystem, node: int, core: SoftwareCore, row: int, remarks: list[str]) -> Floats:
    """An image's outputs on this row from its memory as it now is. Any upsets and flag are appended to `remarks`."""
    assert hardware.inputs is not None
    image, damage = hardware.images[node], core.damage
    hits = [(int(word), bit) for word in np.flatnonzero(damage) for bit in range(64) if int(damage[word]) >> bit & 1]
    remarks += [f"upset in word {word}, bit {bit} ({image.field(word, bit)})" for word, bit in hits[:3]]
    if len(hits) > 3:
        remarks.append(f"{len(hits) - 3} more upset bits")
    outputs = image.outputs(hardware.inputs[row : row + 1], image.words ^ damage)
    if np.isnan(outputs).any():
        remarks.append("flags an error")
    return outputs
