"""A design together with all that one trial of it needs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from noisyvote.combiners import Evidence
from noisyvote.design.design import Design
from noisyvote.design.model import TrainedModel
from noisyvote.scenario.schema.allocating import allocates
from noisyvote.scenario.schema.power import could_centre
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.trial import AllocationRecord, Deaths, Safety
from noisyvote.tasks import GroundTruth, Task
from noisyvote_hw.system.hardware import HardwareSystem
from noisyvote_hw.system.power import digital_symbols


@dataclass(frozen=True, eq=False)
class PreparedTrial:
    """One trial, ready to run on its evaluation rows."""

    design: Design
    scenario: Scenario  # for how the design is tried: its faults, its devices and the length of the run
    model: TrainedModel  # the rows, and the exact ensemble with which the design is compared
    hardware: HardwareSystem  # the design, installed among the trial's faults and channels
    evidence: Evidence  # to which the combiners were fitted
    worst_deaths: dict[str, Deaths] = field(default_factory=dict)  # by the label of each `crash` with `worst`
    safety: Safety | None = None

    @property
    def task(self) -> Task:
        return self.design.task

    @cached_property
    def truth(self) -> GroundTruth:
        targets = self.model.split.evaluation.targets
        exact = self.model.ensemble.results(self.model.exact.evaluation.outputs)
        return GroundTruth(targets, exact, self.task.origins(targets), self.design.centres)

    @property
    def in_floating_point(self) -> "PreparedTrial":
        """The same trial, with no combiner in fixed point."""
        return replace(self, design=self.design.in_floating_point)

    @property
    def inferences(self) -> int:
        return self.scenario.inferences(self.truth.rows)

    @property
    def record(self) -> AllocationRecord:
        """What the results store of the design."""
        design, hardware = self.design, self.hardware
        words = (self.evidence.before_medium or self.evidence).sent
        if design.origins is not None:
            words = words - design.origins[design.live, None]
        mean_squares = np.einsum("ij,ij->i", words, words) * hardware.words / words.shape[1]
        is_digital = digital_symbols(hardware)[design.live] > 0
        on_means = np.square(design.gains[design.live] * words.mean(axis=1)) @ ~is_digital * hardware.words
        power = float(np.square(design.gains[design.live]) @ np.where(is_digital, 1, mean_squares))
        if design.medium.planned_power is not None:
            power = design.medium.planned_power * hardware.words
        return AllocationRecord(
            gains=design.gains.tolist(),
            links=design.links.tolist(),
            word_bits=design.codec.bits.tolist() if design.codec else None,
            memory_bits=hardware.stored_bits[design.live].sum() if design.images else None,
            coder_bits=design.coder_bits,
            power=power,
            power_on_means=on_means if could_centre(self.scenario) else 0,
            prices_power=bool(design.energy and design.energy.symbol_s),
            wrong_leaves=self.model.loaded(self.scenario.memory).miscoded,
            worst_deaths=self.worst_deaths,
            safety=self.safety,
            other_s=design.other_s,
            is_digital=is_digital.any(),
            is_allocated=allocates(self.scenario),
        )
