"""The parts of a scenario that need one observation for each node, and so are refused on a shared medium."""

from collections.abc import Iterator

from noisyvote.allocation.section import Allocation
from noisyvote.scenario.schema.allocating import allocates
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.channels.base import medium_channel, require_separate_links
from noisyvote_hw.faults.crash import Crash


def check(scenario: Scenario) -> None:
    """Raise InputError for the first part of the scenario that cannot work on its medium."""
    if medium_channel(scenario.channels):
        for feature, place in _needs_of_separate_links(scenario):
            require_separate_links(scenario.channels, feature, *place)


def _needs_of_separate_links(scenario: Scenario) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The name of each feature in use that needs separate links, with its place in the scenario."""
    for combiner in scenario.combiners:
        if combiner.needs_separate_links:
            yield combiner.kind, ("combiners", combiner.name)
        if combiner.fixed_point:
            yield "a combiner in fixed point", ("combiners", combiner.name, "fixed_point")
    for fault in scenario.faults:
        if isinstance(fault, Crash) and fault.worst:
            yield "choosing the worst nodes to lose", ("faults", fault.name, "worst")
    if allocates(scenario):
        section = "gains" if scenario.allocation == Allocation() else "allocation"
        yield "allocating gains, links or bits", (section,)
    if scenario.run.is_weighted:
        yield "importance sampling", ("run", "sampling")
