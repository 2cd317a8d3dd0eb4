"""Replaying chosen inferences of a trial, stage by stage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from noisyvote.combiners.guard import Guard
from noisyvote.engine.design import Bench
from noisyvote.engine.fusion import Fusion
from noisyvote.engine.hosting import hosted, software_cores
from noisyvote.engine.simulation import Simulation
from noisyvote.scenario.dependence import can_be_split
from noisyvote_hw.arrays import Floats
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory.core import SoftwareCore
from noisyvote_hw.rig import Rig
from noisyvote_hw.tile import Tile
from noisyvote_hw.timing.clock import TICKS_PER_S


@dataclass(frozen=True, eq=False)
class Replay:
    inference: int
    time_s: float
    row: int  # among the evaluation rows
    stages: dict[str, Floats]  # each node's value after each stage that was active; NaN for no word
    remarks: list[list[str]]  # on each node
    results: Floats  # each combiner's score or prediction; NaN for no answer
    latency_s: float | None


def replay(bench: Bench, inferences: Iterable[int]) -> Iterator[Replay]:
    """Software nodes stand in for devices, whose outputs the run has held equal to theirs."""
    wanted, rig = sorted(set(inferences)), bench.rig.unpaced
    if wanted[-1] >= bench.inferences:
        raise InputError(f"there is no inference {wanted[-1]}; this trial has 0 to {bench.inferences - 1}")
    with hosted(bench.scenario.devices if rig.clocked else (), rig) as hosts:
        cores = software_cores(rig, hosts.compute_ticks)
    if can_be_split(bench.scenario) and rig.timing.arrivals == "periodic":  # Poisson times follow from all earlier
        for one in wanted:
            yield from _run(bench, rig, cores, one, [one])
    else:
        yield from _run(bench, rig, cores, 0, wanted)


def _run(bench: Bench, rig: Rig, cores: dict[int, SoftwareCore], start: int, wanted: list[int]) -> Iterator[Replay]:
    """Each wanted inference is a window of its own, so that the nodes' state is that at its arrival."""
    fusion, everyone = Fusion(rig, bench.fitted, bench.truth), np.arange(rig.size)
    stages: dict[str, Floats] = {}
    down = np.zeros(rig.size, bool)

    def see(stage: str, tile: Tile) -> None:
        if tile.start in wanted:
            stages[stage] = np.where(rig.gains > 0, tile.words(everyone)[:, 0], np.nan)
            down[:] = False if tile.down is None else tile.down[:, 0]

    simulation = Simulation(rig, fusion, cores, see)
    cuts = [*wanted, *(one + 1 for one in wanted)]
    for batch in simulation.run(start, wanted[-1] + 1, bench.scenario.run.window, cuts):
        if batch.start not in wanted:
            continue
        row, remarks = batch.start % bench.truth.rows, [["down"] * int(is_down) for is_down in down]
        shown = {"model": bench.model.exact.evaluation.outputs[:, row]}
        if cores:
            shown["memory"] = np.array([_from_memory(rig, t, core, row, remarks[t]) for t, core in cores.items()])
        shown |= {"sent": stages.pop("nodes")} | stages
        del shown["combined"]
        for node in np.flatnonzero(rig.gains == 0):
            remarks[node].append("switched off")
        for combiner, rule in zip(bench.scenario.combiners, fusion.rules, strict=True):
            for node in rig.live[rule.dropped[:, 0]] if isinstance(rule, Guard) else ():
                remarks[node].append(f"dropped by {combiner.name}")
        ticks = -1 if batch.latency_ticks is None else batch.latency_ticks[0]
        results = batch.results[:, 0] + bench.truth.origins[row]
        latency_s = None if ticks < 0 else ticks / TICKS_PER_S
        yield Replay(batch.start, batch.last_arrival / TICKS_PER_S, row, shown, remarks, results, latency_s)
        stages.clear()


def _from_memory(rig: Rig, node: int, core: SoftwareCore, row: int, remarks: list[str]) -> float:
    assert rig.inputs is not None
    image, damage = rig.images[node], core.damage
    hits = [(int(word), bit) for word in np.flatnonzero(damage) for bit in range(64) if int(damage[word]) >> bit & 1]
    remarks += [f"upset in word {word}, bit {bit} ({image.field(word, bit)})" for word, bit in hits[:3]]
    remarks += [f"{len(hits) - 3} more upset bits"] * (len(hits) > 3)
    output = float(image.outputs(rig.inputs[row : row + 1], image.words ^ damage)[0])
    remarks += ["flags an error"] * bool(np.isnan(output))
    return output
