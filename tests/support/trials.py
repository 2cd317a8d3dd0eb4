"""One trial of a scenario, straight from the engine."""

import numpy as np

from noisyvote.engine.design import prepare
from noisyvote.engine.fusion import Fusion
from noisyvote.engine.hosting import software_cores
from noisyvote.engine.simulation import Simulation
from noisyvote.engine.training import train
from noisyvote.engine.trial import run_trial
from noisyvote.scenario.study import load


def bench_of(scenario, trial=0):
    (point,) = load(scenario).points
    return prepare(point.scenario, train(point.scenario, trial), trial)


def tally_of(scenario, trial=0):
    return run_trial(bench_of(scenario, trial), trial == 0)


def simulated(bench):
    """The words that arrive, (nodes, inferences) with NaN for a lost one, and each combiner's results."""
    rig, tiles = bench.rig, []

    def keep(stage, tile):
        if stage == "combined":
            tiles.append(tile.words(np.arange(rig.size)))

    simulation = Simulation(rig, Fusion(rig, bench.fitted, bench.truth), software_cores(rig), keep)
    results = [batch.trimmed.copy() for batch in simulation.run(0, bench.inferences, 2**17)]
    return np.hstack(tiles), np.hstack(results)


def received(scenario):
    return simulated(bench_of(scenario))[0]
