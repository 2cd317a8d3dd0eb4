"""The single things that crashes and flips of sent words consist of, each with its rate and its duration."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from noisyvote.scenario.schema.injected import is_node_fault
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.faults.bit_flip import BitFlip
from noisyvote_hw.faults.crash import Crash


class Event(NamedTuple):
    """The crash of one node or group of nodes, or the flip of one bit of one of a node's words."""

    fault: Fault
    nodes: tuple[int, ...]
    per_s: float  # while its fault acts, and it is not present already
    steady_chance: float  # that it is present at a random inference, in the long run
    down_s: float = 0  # the mean time to a crash's repair, which may be infinite. A flip lasts for one inference
    unnoticed: float = 1  # the share that raises no flag
    class_index: int = 0
    mask: int = 0  # of the flipped bit

    @property
    def is_flip(self) -> bool:
        return bool(self.mask)

    def chances(self, ages_s: Floats) -> Floats:
        """The probability that it is present at these ages, if its fault acts then."""
        if math.isinf(self.down_s):
            return -np.expm1(-self.per_s * np.maximum(ages_s - self.fault.onset_s, 0))
        return np.full(len(ages_s), self.steady_chance)


def events_of(scenario: Scenario, faults: Iterable[Fault], live: Ints, word_bits: Ints) -> Iterator[Event]:
    """The events of those among these faults that are crashes or flips with a rate, on the live nodes."""
    switched_on = set(live.tolist())
    for fault in filter(is_node_fault, faults):
        places = {node: place for place, node in enumerate(fault.placed(scenario.size)) if node in switched_on}
        if isinstance(fault, Crash) and fault.together:
            yield from [_crash(fault, fault, tuple(places))] if places else []
            continue
        for node, place in places.items():
            own = fault.at_places(place)
            if isinstance(own, Crash):
                yield _crash(fault, own, (node,))
                continue
            assert isinstance(own, BitFlip)
            chance = float(np.asarray(own.rate))
            bits = product(range(scenario.data.task_type.words), range(word_bits[node])) if chance else ()
            for class_index, bit in bits:
                per_s = chance * scenario.timing.rate_hz
                yield Event(fault, (node,), per_s, chance, class_index=class_index, mask=1 << bit)


def _crash(fault: Fault, own: Crash, nodes: tuple[int, ...]) -> Event:
    """`own` is the fault with the figures of these nodes alone."""
    per_s = 1 / float(np.asarray(own.mean_up_s))
    down_s = float(np.asarray(own.mean_down_s or math.inf))
    return Event(fault, nodes, per_s, float(own.unavailability), down_s, 1 - own.diagnostic_coverage)


class Company(NamedTuple):
    """Upper limits on the crashes and flips that an upset may meet. No injection tries the two together."""

    per_s: float = 0  # of those that go unnoticed, as a mean over the mission
    unnoticed_down: float = 0  # the probability that such a crash is present, at the worst age
    down: float = 0  # the same for any crash

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        mission_s = scenario.run.mission_s
        longest_word = scenario.allocation.total_bits or scenario.setting.word_bits or 0
        nodes = np.arange(scenario.size)
        per_s = unnoticed_down = down = 0.0
        for event in events_of(scenario, scenario.faults, nodes, np.full(scenario.size, longest_word)):
            share = event.fault.active_share(mission_s) if mission_s else 1
            per_s += event.per_s * event.unnoticed * share
            if share and not event.is_flip:
                (chance,) = event.chances(np.array([mission_s or math.inf])).tolist()
                unnoticed_down += chance * event.unnoticed
                down += chance
        return cls(per_s, min(unnoticed_down, 1), min(down, 1))

    def meeting_per_s(self, mean_presence: float) -> float:
        """The rate of those that find an upset present. At no age is that more than twice as likely as on average."""
        return self.per_s * min(2 * mean_presence, 1)
