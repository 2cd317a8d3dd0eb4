"""From a scenario to a trial's design: train, choose the words, links and gains, and fit the combiners."""

from dataclasses import replace

import numpy as np

from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.design import built_designs
from noisyvote.combiners import Rule
from noisyvote.datasets import Rows
from noisyvote.design import Design, PreparedTrial
from noisyvote.design.model import TrainedModel
from noisyvote.design.specification import specification_of
from noisyvote.models.ensemble import ProgramEnsemble
from noisyvote.planning.capacity import check_processor
from noisyvote.planning.fitting import evidence_before_links, fit_rules
from noisyvote.planning.resources import allocate, with_training_means
from noisyvote.planning.worst_deaths import with_worst_deaths
from noisyvote.scenario.schema.deaths import is_worst_crash
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw import progress
from noisyvote_hw.base import Floats
from noisyvote_hw.channels.base import medium_channel
from noisyvote_hw.errors import under
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.signal.medium import TrainingWords
from noisyvote_hw.system.hardware import HardwareSystem


def stream_of(scenario: Scenario, trial: int) -> Stream:
    """The root of all of a trial's random streams."""
    return Stream((scenario.seed, trial))


def _design_stream(scenario: Scenario, trial: int) -> Stream:
    """The stream that splits the rows, trains the model and runs the pilots of the design that this trial takes."""
    return stream_of(scenario, scenario.run.designing_trial(trial))


def train(scenario: Scenario, trial: int) -> TrainedModel:
    """Split the rows as this trial does, and train the ensemble on its training rows."""
    stream = _design_stream(scenario, trial)
    split = scenario.data.split(stream.child("split").generator())
    with under("ensemble"), progress.phase("Training"):
        ensemble = scenario.ensemble.train(scenario.data, split.training, stream.child("training").generator())
    return TrainedModel(split, ensemble, scenario.data)


def prepare(scenario: Scenario, model: TrainedModel, trial: int) -> PreparedTrial:
    """Make the design on the training rows, with new hardware, and then give it the evaluation rows and its age."""
    with progress.phase("Fitting"):
        hardware = _with_medium(model, _on_training_rows(scenario, model, trial))
        hardware, safety = allocate(scenario, model, hardware)
        check_processor(scenario, model, hardware.live.tolist())
        evidence, rules = fit_rules(scenario.combiners, model, hardware, scenario.inferences(), scenario.is_buildable)
        faults, deaths = with_worst_deaths(scenario.faults, scenario.combiners[0], rules[0], evidence, model, hardware)
    design = _design(scenario, model, hardware, rules)

    outputs, inputs = model.loaded(scenario.memory).evaluation
    rows = model.split.evaluation
    cycles = _cycles(scenario, model, rows, inputs)
    refused = design.refuses(rows.features)
    in_service = replace(
        hardware,
        outputs=outputs,
        inputs=inputs,
        cycles=None if cycles is None else cycles + design.other_cycles,
        refused=refused if refused.any() else None,
        stream=stream_of(scenario, trial),
        age_s=_age_s(scenario, trial, len(rows.targets)),
        faults=faults,
    )
    return PreparedTrial(design, scenario, model, design.installed_in(in_service), evidence, deaths, safety)


def at_power(prepared: PreparedTrial, decibels: float) -> PreparedTrial:
    """The first trial with all gains scaled to raise the power by `decibels`, and its combiners fitted to those."""
    hardware, scenario, model = prepared.hardware, prepared.scenario, prepared.model
    design = replace(prepared.design, gains=prepared.design.gains * 10 ** (decibels / 20))
    training = replace(_on_training_rows(scenario, model, 0), measured=hardware.measured)
    training = design.installed_in(training)
    evidence, rules = fit_rules(design.combiners, model, training, scenario.inferences(), scenario.is_buildable)
    design = replace(design, rules=tuple(rules))
    return replace(prepared, design=design, hardware=design.installed_in(hardware), evidence=evidence)


def _design(scenario: Scenario, model: TrainedModel, planned: HardwareSystem, rules: list[Rule]) -> Design:
    """Freeze what planning has chosen."""
    loaded = model.loaded(scenario.memory)
    specification = replace(specification_of(scenario), timing=planned.timing)
    design = Design(
        **vars(specification),
        task=model.ensemble.task,
        centres=model.centres,
        coder=loaded.coder,
        coder_bits=loaded.coder_bits,
        images=loaded.images,
        codec=planned.codec,
        gains=planned.gains,
        origins=planned.origins,
        links=planned.links,
        medium=planned.medium,
        rules=tuple(rules),
    )
    return replace(design, other_cycles=_other_cycles(design, model, scenario.memory))


def _other_cycles(design: Design, model: TrainedModel, memory: Memory | None) -> float:
    """The cycles of an inference beside its walks. In Verilog, those of the circuit with the slowest combiner."""
    cycles = 0.0
    if (processor := design.processor) and isinstance(model.ensemble, ProgramEnsemble):
        cycles += processor.input_cycles * model.input_count(memory)
        cycles += processor.word_cycles * len(design.live) * design.task.words
    if design.is_in_verilog and design.clock_hz:
        cycles += max((Circuit(built).other_clocks for built in built_designs(design).values()), default=0)
    return cycles


def _with_medium(model: TrainedModel, hardware: HardwareSystem) -> HardwareSystem:
    """The hardware with the medium that one of its channels supplies, fitted to the training rows."""
    channel = medium_channel(hardware.channels)
    if channel is None:
        return hardware
    sent = evidence_before_links(model, hardware)
    results = sent.targets - sent.base
    if sent.task_type.has_classes:
        results = model.exact.training.outputs.sum(axis=0) / (hardware.size if sent.averaged else 1)
    links = hardware.paths, hardware.fade_sample()
    training = TrainingWords(sent.words, sent.targets, sent.averaged, sent.base, results, *links)
    with under("channels", channel.name):
        medium = channel.fit_medium(training)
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
    unformatted = HardwareSystem(
        outputs=loaded.training.outputs,
        centre=model.centres.word,
        signal_power=model.signal_power,
        gains=np.ones(size),
        links=np.arange(size),
        stream=_design_stream(scenario, trial),
        timing=scenario.timing,
        faults=[fault for fault in scenario.faults if not is_worst_crash(fault)],
        channels=scenario.channels,
        images=loaded.images,
        inputs=loaded.training.inputs,
        scrub_every_s=scenario.memory.scrub_every_s if scenario.memory else None,
        cycles=_cycles(scenario, model, model.split.training, loaded.training.inputs),
        clocked=scenario.is_clocked,
        recorded=bool(scenario.recorded_devices),
        span_s=scenario.setting.span_s,
        words=model.ensemble.task.words,
    )
    return with_training_means(scenario, unformatted.formatted(scenario.format, bits))


def _cycles(scenario: Scenario, model: TrainedModel, rows: Rows, inputs: Inputs | None) -> Floats | None:
    """The clock cycles that each node takes on each row, (nodes, rows); None unless they take time or energy.

    `inputs` are the rows as coded for the memory images, if there are any.
    """
    if (processor := scenario.processor) is None or not scenario.counts_cycles:
        return None
    size = scenario.size
    cycles = np.zeros((size, len(rows.targets)))
    if inputs is not None:
        for at, image in enumerate(model.loaded(scenario.memory).images):
            cycles[at % size] += processor.cycles(image.program.operations(inputs), *image.protections)
    else:
        for at, operations in enumerate(model.programmed.operations(rows.features)):
            cycles[at % size] += processor.cycles(operations, "none")
    return cycles
