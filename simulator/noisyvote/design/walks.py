"""The clock cycles that each node's programs take on each row."""

import numpy as np

from noisyvote.datasets import Rows
from noisyvote.design.training import TrainedModel
from noisyvote.models.base import ASSUMED_OPERATIONS
from noisyvote.models.ensemble import ProgramEnsemble
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.base import Floats
from noisyvote_hw.programs.base import Inputs


def walk_cycles(scenario: Scenario, model: TrainedModel, rows: Rows, inputs: Inputs | None) -> Floats | None:
    """The cycles for all of a node's classes, (nodes, rows); None unless they take time or energy.

    `inputs` are the rows as coded for the memory images, if there are any.
    """
    if (processor := scenario.processor) is None or not scenario.counts_cycles:
        return None
    ensemble, size, cycles = model.ensemble, scenario.size, np.zeros((scenario.size, len(rows.targets)))
    if inputs is not None:
        for at, image in enumerate(model.loaded(scenario.memory).images):
            cycles[at % size] += processor.cycles(image.program.operations(inputs), image.protection)
    elif isinstance(ensemble, ProgramEnsemble):
        for at, operations in enumerate(ensemble.operations(rows.features)):
            cycles[at % size] += processor.cycles(operations, "none")
    else:
        cycles += ensemble.task.words * processor.cycles(ASSUMED_OPERATIONS, "none")
    return cycles
