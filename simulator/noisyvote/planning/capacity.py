"""Whether a model fits the memories, the processors and the devices that are to hold it."""

from collections.abc import Iterable, Sequence

from noisyvote.design.model import TrainedModel
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.errors import InputError, under
from noisyvote_hw.memory.capacity import Demand
from noisyvote_hw.memory.protection import copies
from noisyvote_hw.timing.processor import Processor


def check_memory(scenario: Scenario, model: TrainedModel) -> None:
    """Raise InputError if the model's numbers do not fit the widths that its memory gives them."""
    model.loaded(scenario.memory)


def check_processor(scenario: Scenario, model: TrainedModel, live: Iterable[int]) -> None:
    """Raise InputError if the largest of these nodes does not fit its processor."""
    if scenario.processor is None or scenario.ensemble.program_type is None:
        return
    words, inputs = model.stored_words(scenario.memory), model.input_count(scenario.memory)
    demands = {node: _demand(scenario, words, inputs, [node]) for node in live}
    node = max(demands, key=lambda node: demands[node].words)
    try:
        spread = model.programmed.way_to_spread(node)
        scenario.processor.capacity.check(demands[node], f"node {node} needs", spread)
    except InputError as error:
        raise InputError(f"a node {error}{_larger_part(scenario.processor, demands[node])}", "processor") from error


def _larger_part(processor: Processor, demand: Demand) -> str:
    """Advice on the limits to raise, as a preset's are only examples. Those of a named chip are not."""
    limits = {"features": (processor.features, demand.features), "words": (processor.words, demand.words)}
    raised = [f"`processor.{key}` to {need}" for key, (most, need) in limits.items() if most and need > most]
    return f". If your part holds more, raise {' and '.join(raised)}" if raised and not processor.chip else ""


def check_devices(scenario: Scenario, model: TrainedModel, live: Iterable[int]) -> None:
    """Raise InputError if those of these nodes that are on a device do not fit what it is known to hold."""
    on = set(live)
    for device in scenario.devices:
        if nodes := [node for node in device.placed(scenario.size) if node in on]:
            words, inputs = model.stored_words(scenario.memory), model.input_count(scenario.memory)
            with under("devices", device.name):
                device.check_capacity(_demand(scenario, words, inputs, nodes))


def surely_fits(scenario: Scenario) -> bool:
    """Whether any model that the scenario can give would fit, so that none need be trained to find out."""
    ensemble, data, size = scenario.ensemble, scenario.data, scenario.size
    if scenario.memory and scenario.memory.bias_bits:
        return False
    holders = [(device.capacity, device.placed(size)) for device in scenario.devices]
    if scenario.processor:
        holders += [(scenario.processor.capacity, [node]) for node in range(size)]
    if not holders or ensemble.program_type is None:
        return True
    limit = ensemble.size_limit(data)
    if limit is None:
        return False
    most_copies = (max(map(copies, scenario.protections_of(node))) for node in range(size))
    word_counts = [ensemble.programs_per_node(data) * limit.words * count for count in most_copies]
    return all(capacity.holds(_demand(scenario, word_counts, limit.inputs, nodes)) for capacity, nodes in holders)


def _demand(scenario: Scenario, word_counts: Sequence[int], inputs: int, nodes: list[int]) -> Demand:
    """What these nodes need together, given the stored words of every node."""
    memory, program_type = scenario.memory, scenario.ensemble.program_type
    assert program_type is not None
    return Demand(
        words=sum(word_counts[node] for node in nodes),
        features=inputs,
        value_bits=memory.bits if memory else 0,
        images=len(nodes) * scenario.ensemble.programs_per_node(scenario.data),
        tripled=any("tmr" in scenario.protections_of(node) for node in nodes),
        way_to_shrink=program_type.way_to_shrink,
        way_to_fewer_inputs=program_type.way_to_fewer_inputs,
    )
