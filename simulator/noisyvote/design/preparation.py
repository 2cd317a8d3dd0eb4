"""From a trained model to hardware that is ready to run: choose the words, links and gains, and fit the combiners."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from noisyvote.combiners import Evidence, Rule
from noisyvote.design.allocation import allocate
from noisyvote.design.capacity import check_processor
from noisyvote.design.fitting import evidence_before_links, fit_rules
from noisyvote.design.training import TrainedModel, stream_of
from noisyvote.design.walks import walk_cycles
from noisyvote.design.worst_deaths import is_chosen_last, with_worst_deaths
from noisyvote.results.trial import Deaths, DesignRecord, Safety
from noisyvote.scenario.schema.allocating import allocates
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.tasks import GroundTruth, Task
from noisyvote_hw import progress
from noisyvote_hw.channels.base import medium_channel
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.errors import under
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.signal.medium import TrainingWords
from noisyvote_hw.system.hardware import HardwareSystem


@dataclass(frozen=True, eq=False)
class PreparedTrial:
    """One trial, ready to run on its evaluation rows."""

    scenario: Scenario
    model: TrainedModel
    hardware: HardwareSystem
    evidence: Evidence
    rules: list[Rule]  # one for each of the scenario's combiners
    worst_deaths: dict[str, Deaths] = field(default_factory=dict)
    safety: Safety | None = None

    @property
    def task(self) -> Task:
        return self.model.ensemble.task

    @cached_property
    def truth(self) -> GroundTruth:
        model, targets = self.model, self.model.split.evaluation.targets
        exact = model.ensemble.results(model.exact.evaluation.outputs)
        return GroundTruth(targets, exact, self.task.origins(targets), model.centres)

    @property
    def in_floating_point(self) -> "PreparedTrial":
        """The same trial, with no combiner in fixed point."""
        return replace(self, rules=[rule.floating or rule for rule in self.rules])

    @property
    def inferences(self) -> int:
        return self.scenario.inferences(self.truth.rows)

    @property
    def design(self) -> DesignRecord:
        """The record of what was allocated for this trial, as the results store it."""
        hardware = self.hardware
        words = (self.evidence.before_medium or self.evidence).sent
        squares = np.einsum("ij,ij->i", words, words) * hardware.words / words.shape[1]
        digital = [site.nodes for effect, site in hardware.effects() if isinstance(effect, Digital)]
        is_digital = np.isin(hardware.live, np.concatenate([[], *digital]))
        return DesignRecord(
            gains=hardware.gains.tolist(),
            links=hardware.links.tolist(),
            word_bits=hardware.codec.bits.tolist() if hardware.codec else None,
            memory_bits=hardware.stored_bits[hardware.live].sum() if hardware.images else None,
            coder_bits=self.model.loaded(self.scenario.memory).coder_bits,
            power=np.square(hardware.gains[hardware.live]) @ np.where(is_digital, 1, squares),
            wrong_leaves=self.model.loaded(self.scenario.memory).miscoded,
            worst_deaths=self.worst_deaths,
            safety=self.safety,
            is_digital=is_digital.any(),
            is_allocated=allocates(self.scenario),
        )


def prepare(scenario: Scenario, model: TrainedModel, trial: int) -> PreparedTrial:
    """Allocate and fit on the training rows, with new hardware, and then give it the evaluation rows and its age."""
    with progress.phase("Fitting"):
        hardware = _with_medium(model, _on_training_rows(scenario, model, trial))
        hardware, safety = allocate(scenario, model, hardware)
        check_processor(scenario, model, hardware.live.tolist())
        evidence, rules = fit_rules(scenario.combiners, model, hardware, scenario.inferences())
        faults, deaths = with_worst_deaths(scenario.faults, scenario.combiners[0], rules[0], evidence, model, hardware)
    outputs, inputs = model.loaded(scenario.memory).evaluation
    rows = model.split.evaluation
    cycles = walk_cycles(scenario, model, rows, inputs)
    age_s = _age_s(scenario, trial, len(rows.targets))
    in_service = replace(hardware, outputs=outputs, inputs=inputs, cycles=cycles, age_s=age_s, faults=faults)
    return PreparedTrial(scenario, model, in_service, evidence, rules, deaths, safety)


def at_power(prepared: PreparedTrial, decibels: float) -> PreparedTrial:
    """The trial with all gains scaled to raise the power by `decibels`, and its combiners fitted to those gains."""
    hardware, scenario, model = prepared.hardware, prepared.scenario, prepared.model
    gains = hardware.gains * 10 ** (decibels / 20)
    training = replace(
        _on_training_rows(scenario, model, 0).relinked(hardware.links),
        gains=gains,
        codec=hardware.codec,
        stream=hardware.stream,
        measured=hardware.measured,
        medium=hardware.medium,
    )
    evidence, rules = fit_rules(scenario.combiners, model, training, scenario.inferences())
    return replace(prepared, hardware=replace(hardware, gains=gains), evidence=evidence, rules=rules)


def _with_medium(model: TrainedModel, hardware: HardwareSystem) -> HardwareSystem:
    """The hardware with the medium that one of its channels supplies, fitted to the training rows."""
    channel = medium_channel(hardware.channels)
    if channel is None:
        return hardware
    sent = evidence_before_links(model, hardware)
    with under("channels", channel.name):
        medium = channel.fit_medium(TrainingWords(sent.words, sent.targets, sent.averaged, sent.base))
    return replace(hardware, medium=medium)


def _age_s(scenario: Scenario, trial: int, rows: int) -> float | None:
    """The start of the mission's slot that this trial covers; None without a mission.

    Each trial's slot is uniformly distributed. Steps of the golden ratio spread any number of trials evenly.
    """
    if scenario.run.mission_s is None:
        return None
    share = (Stream((scenario.seed, "age")).generator().random() + trial * (5**0.5 - 1) / 2) % 1
    slots = scenario.mission_slots(rows)
    return int(share * slots) / slots * scenario.run.mission_s


def _on_training_rows(scenario: Scenario, model: TrainedModel, trial: int) -> HardwareSystem:
    """The hardware before allocation: gains of 1, the links as listed, and any total of bits shared evenly."""
    loaded = model.loaded(scenario.memory)
    size = scenario.size
    for fault in scenario.faults:
        if isinstance(fault, Upset):
            with under("faults", fault.name):
                fault.check_event_count(loaded.images, scenario.setting)
    bits = None
    if scenario.allocation.total_bits is not None:
        bits_each, left_over = divmod(scenario.allocation.total_bits, size)
        bits = np.where(np.arange(size) < left_over, bits_each + 1, bits_each)
    return HardwareSystem(
        outputs=loaded.training.outputs,
        centre=model.centres.word,
        signal_power=model.signal_power,
        gains=np.ones(size),
        links=np.arange(size),
        stream=stream_of(scenario, trial),
        timing=scenario.timing,
        codec=scenario.format.codec(loaded.training.outputs, bits) if scenario.format else None,
        faults=[fault for fault in scenario.faults if not is_chosen_last(fault)],
        channels=scenario.channels,
        images=loaded.images,
        inputs=loaded.training.inputs,
        scrub_every_s=scenario.memory.scrub_every_s if scenario.memory else None,
        cycles=walk_cycles(scenario, model, model.split.training, loaded.training.inputs),
        clocked=scenario.is_clocked,
        recorded=bool(scenario.recorded_devices),
        span_s=scenario.setting.span_s,
        words=model.ensemble.task.words,
    )
