"""One design: a specification, with the model and all that planning has chosen for it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from noisyvote.combiners import Rule
from noisyvote.design.specification import Specification
from noisyvote.tasks import Centres, Task
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.formats.base import Codec
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.coder import InputCoder
from noisyvote_hw.signal.medium import Medium
from noisyvote_hw.system.hardware import HardwareSystem


@dataclass(frozen=True, eq=False, kw_only=True)
class Design(Specification):
    """All that is built, from the input coder to the combiners. It holds no row of the data, and no fault."""

    task: Task
    centres: Centres  # a typical word, and the result that is given when no word arrives

    # Without modelled memory there is no coder, and there are no images
    coder: InputCoder | None
    coder_bits: int  # the size of its tables
    images: tuple[Image, ...]  # one for each node, or for each class and node with those of class 0 first

    codec: Codec | None  # the `format`, with each node's word length and range
    gains: Floats  # each node's transmit gain; 0 switches the node off
    origins: Floats | None = None  # what each node subtracts before it sends on an analog link, under `gains.centre`
    links: Ints  # the link over which each node sends. `timing` has the delays of these links
    medium: Medium
    rules: tuple[Rule, ...]  # the `combiners`, fitted
    other_cycles: float = 0  # that an inference takes beside a node's walks, to code the inputs and to combine

    @property
    def other_s(self) -> float:
        """The time of the `other_cycles`; 0 without a clock."""
        return self.other_cycles / self.clock_hz if self.clock_hz else 0

    @cached_property
    def live(self) -> Ints:
        """The indices of the nodes that are switched on."""
        return np.flatnonzero(self.gains > 0)

    @property
    def in_floating_point(self) -> Self:
        """The same design, with no combiner in fixed point."""
        return replace(self, rules=tuple(rule.floating or rule for rule in self.rules))

    def installed_in(self, system: HardwareSystem) -> HardwareSystem:
        """This design in a simulated system, which supplies the rows, the faults, the channels and the random draws."""
        return replace(
            system,
            images=self.images,
            scrub_every_s=self.scrub_every_s,
            codec=self.codec,
            gains=self.gains,
            origins=self.origins,
            links=self.links,
            medium=self.medium,
            timing=self.timing,
            other_s=self.other_s,
        )
