"""Short runs of one trial with all its gains scaled alike, which give its policy a curve against power."""

import math
from collections.abc import Callable

from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Simulation
from noisyvote.simulation.hosting import software_cores
from noisyvote.simulation.readout import Readout
from noisyvote.simulation.scoring.scorer import Scorer
from noisyvote.store.records.trial import PowerScan

STEPS_DB = (-6.0, -3.0, 0.0, 3.0, 6.0)
_MOST_INFERENCES = 20_000


def power_scan(prepared: PreparedTrial, at_power: Callable[[PreparedTrial, float], PreparedTrial]) -> PowerScan:
    """Run the trial at each of `STEPS_DB`, with the same draws. `at_power` plans it anew for a step in decibels."""
    rows = prepared.truth.rows
    passes = math.ceil(min(prepared.inferences, _MOST_INFERENCES) / rows)
    inferences = passes * rows
    by_step = [_losses(at_power(prepared, step), inferences) for step in STEPS_DB]
    by_combiner = [list(losses) for losses in zip(*by_step, strict=True)]
    return PowerScan(steps_db=list(STEPS_DB), inferences=inferences, losses=by_combiner)


def _losses(prepared: PreparedTrial, inferences: int) -> list[float]:
    hardware, scorer = prepared.hardware.unpaced, Scorer(prepared)
    simulation = Simulation(hardware, software_cores(hardware), Readout(prepared, hardware))
    for batch in simulation.run(0, inferences, prepared.scenario.run.window):
        scorer.add(batch)
    return [scorer.sum(k, prepared.task.headline).mean for k in range(len(prepared.design.rules))]
