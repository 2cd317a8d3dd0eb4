"""What the RTL builds of a design: its memories, its clock and scrubber, and the copies of its logic."""

import zlib
from dataclasses import dataclass
from functools import cached_property

from noisyvote.combiners.fixed_point.rules import FixedLinear
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.rtl.memories import NodeMemory
from noisyvote_hw.devices.toolchain.build import DEFAULT_CLOCK_HZ


@dataclass(frozen=True, eq=False)
class Circuit:
    design: ExportedDesign

    @cached_property
    def memories(self) -> list[NodeMemory]:
        return [NodeMemory(images) for images in self.design.node_images]

    @property
    def rule(self) -> FixedLinear | None:
        """The combiner, if it is one that the RTL has."""
        return self.design.rule if isinstance(self.design.rule, FixedLinear) else None

    @property
    def copies(self) -> int:
        """How many copies of the logic there are."""
        return self.design.logic_copies

    @property
    def clock_hz(self) -> int:
        """The design's clock, or else that of the HX8K's breakout board."""
        return round(self.design.clock_hz or DEFAULT_CLOCK_HZ)

    @property
    def blocks(self) -> int:
        """About the iCE40's block RAMs that it takes: the images, each node's row of codes and the combiner's words."""
        return sum(memory.blocks + 1 for memory in self.memories) + bool(self.rule)

    @property
    def scrub_every_ns(self) -> int:
        """0 if there is no scrubber."""
        return round((self.design.scrub_every_s or 0) * 10**9)

    @property
    def scrub_clocks(self) -> int:
        """What one scrub of all nodes takes."""
        return 1 + sum(memory.scrub_clocks for memory in self.memories)

    @cached_property
    def signature(self) -> int:
        """What tells this design's images in the flash from another's. It is never all zeros or all ones."""
        return zlib.crc32("\n".join(memory.hex() for memory in self.memories).encode()) & ~2 | 1

    @cached_property
    def flash(self) -> list[bytes]:
        """Each node's part of the flash. They lie end to end."""
        return [memory.in_flash(self.signature) for memory in self.memories]
