"""The assumptions of use: what a pass needs of whoever builds the design into a system."""

from collections.abc import Iterator

from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.wording import Message
from noisyvote_hw.channels.base import medium_channel
from noisyvote_hw.faults.crash import Crash
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.sites.declared import Declared


def assumptions_of_use(scenario: Scenario) -> list[Message]:
    """The report's first page and the export's page both list these."""
    topics = _of_repairs, _of_time, _of_surroundings, _of_links, _of_diagnostics
    return [assumption for topic in topics for assumption in topic(scenario)]


def assumed_of_the_model(scenario: Scenario) -> list[Message]:
    """The notes on the ensemble that a verdict has to take on trust."""
    return [note for note in scenario.ensemble.notes if note.code == "model.may_have_seen_rows"]


def _has_verilog(scenario: Scenario) -> bool:
    """Whether this family of models can be exported as Verilog, beside C."""
    program_type = scenario.ensemble.program_type
    return bool(program_type and program_type.verilog_files)


def _of_repairs(scenario: Scenario) -> Iterator[Message]:
    if scenario.memory and scenario.memory.scrub_every_s:
        yield Message.of("use.scrub", period_s=scenario.memory.scrub_every_s, has_verilog=_has_verilog(scenario))
    if site := scenario.logic:
        yield Message.of("use.reconfigure", period_s=site.reconfigure_every_s, is_hardened=site.hardening != "none")


def _of_time(scenario: Scenario) -> Iterator[Message]:
    """A fault that lasts meets more inferences at a higher rate, and a queue grows with it."""
    if scenario.has_delays or scenario.sites or any(fault.has_rate for fault in scenario.faults):
        yield Message.of("use.rate", rate_hz=scenario.timing.rate_hz)
    if scenario.run.mission_s:
        yield Message.of("use.mission", mission_s=scenario.run.mission_s)
    if scenario.clock_hz:
        yield Message.of("use.clock", clock_hz=scenario.clock_hz, is_in_verilog=scenario.is_in_verilog)
    if scenario.timing.deadline_s is not None:
        yield Message.of("use.deadline", deadline_s=scenario.timing.deadline_s)


def _of_surroundings(scenario: Scenario) -> Iterator[Message]:
    processor, data = scenario.processor, scenario.data
    if scenario.logic or (processor and processor.chip and scenario.memory):
        yield Message.of("use.chips", nodes_per_chip=processor.nodes_per_chip if processor else None)
    if assumed_of_the_model(scenario):
        yield Message.of("use.unseen_rows")
    named = zip(data.feature_names, data.features, strict=True)
    if ranges := [(name, *feature.range) for name, feature in named if feature.range]:
        yield Message.of("use.ranges", ranges=ranges)


def _of_links(scenario: Scenario) -> Iterator[Message]:
    if scenario.memory and any(not channel.is_inert for channel in scenario.channels):
        yield Message.of("use.links")
    if medium_channel(scenario.channels):
        yield Message.of("use.in_step")
    if labels := [combiner.name for combiner in scenario.combiners if combiner.uses_fades]:
        yield Message.of("use.new_weights", labels=labels)


def _of_diagnostics(scenario: Scenario) -> Iterator[Message]:
    if scenario.logic or any(isinstance(effect, Upset) for effect in scenario.effects):
        yield Message.of("use.flags", has_verilog=_has_verilog(scenario))
        if (program_type := scenario.ensemble.program_type) and program_type.not_struck:
            yield Message.of("use.not_struck", what=program_type.not_struck)
    for fault in scenario.faults:
        if isinstance(fault, Crash) and fault.diagnostic_coverage:
            yield Message.of("use.watchdog", share=fault.diagnostic_coverage, label=fault.name)
    if labels := [site.name for site in scenario.sites if isinstance(site, Declared)]:
        yield Message.of("use.declared", labels=labels)
