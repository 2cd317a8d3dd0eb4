"""One trial of a scenario, straight from the engine."""

import numpy as np

from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote.simulation.engine import Simulation
from noisyvote.simulation.hosting import software_cores
from noisyvote.simulation.readout import Readout
from noisyvote.simulation.trial import run_trial


def prepare_trial(scenario, trial=0):
    (point,) = load(scenario).points
    return prepare(point.scenario, train(point.scenario, trial), trial)


def run_one_trial(scenario, trial=0):
    return run_trial(prepare_trial(scenario, trial), trial == 0)


def simulated(prepared):
    """The words that arrive, (nodes, inferences) with NaN for a lost one, and each combiner's results."""
    hardware, tiles = prepared.hardware, []

    def keep(stage, tile):
        if stage == "combined":
            tiles.append(tile.words(np.arange(len(tile.deviation))))

    simulation = Simulation(hardware, software_cores(hardware), Readout(prepared, hardware), keep)
    results = [batch.trimmed.copy() for batch in simulation.run(0, prepared.inferences, 2**17)]
    return np.hstack(tiles), np.hstack(results)


def received(scenario):
    return simulated(prepare_trial(scenario))[0]
