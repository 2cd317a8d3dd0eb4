"""What the Verilog builds of a design: its memories, its clock and scrubber, and the copies of its logic."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from noisyvote.circuit.clocks import longest_walks, other_clocks
from noisyvote.circuit.design import BuiltDesign
from noisyvote.circuit.memories import NodeMemory, block_rams
from noisyvote.circuit.segments import SegmentTable
from noisyvote_hw.devices.toolchain.build import DEFAULT_CLOCK_HZ

_WAKING_CLOCKS = 64  # after configuration, until the block RAM works


@dataclass(frozen=True, eq=False)
class Circuit:
    design: BuiltDesign

    @cached_property
    def memories(self) -> list[NodeMemory]:
        return [NodeMemory(images) for images in self.design.node_images]

    @cached_property
    def coder(self) -> SegmentTable:
        return SegmentTable.of(self.design)

    @property
    def copies(self) -> int:
        """How many copies of the logic there are."""
        return self.design.logic_copies

    @property
    def clock_hz(self) -> int:
        """The design's clock, or else that of the HX8K's breakout board."""
        return round(self.design.clock_hz or DEFAULT_CLOCK_HZ)

    @cached_property
    def other_clocks(self) -> int:
        """The most clocks that an inference takes beside the slowest node's walks."""
        return other_clocks(self.design, self.coder)

    @property
    def most_clocks(self) -> int:
        """The most clocks that an inference takes, even with damaged memory."""
        return self.other_clocks + longest_walks(self.design)

    @property
    def time_out_clocks(self) -> int:
        """After how long a wait for `ready` or `done` the integrator is to take the circuit to have hung."""
        return _WAKING_CLOCKS + self.most_clocks

    @cached_property
    def chips(self) -> list[Sequence[NodeMemory]]:
        """The nodes on each chip. If there are several, the combiner has one more."""
        size = (self.design.processor and self.design.processor.nodes_per_chip) or len(self.memories)
        return [self.memories[first : first + size] for first in range(0, len(self.memories), size)]

    @property
    def blocks(self) -> int:
        """The iCE40's block RAMs that the fullest chip takes. The copies of the logic share only the images."""
        design = self.design
        row = block_rams(2 ** index_bits(design.input_count), design.code_bits)
        coder = block_rams(len(self.coder.segments), self.coder.width)
        words = block_rams(2 ** (index_bits(len(design.live)) + index_bits(design.classes)), 1 + design.word_bits)
        shared = coder + words if len(self.chips) == 1 else coder
        of_nodes = (sum(memory.blocks + self.copies * row for memory in chip) for chip in self.chips)
        return max(self.copies * shared + max(of_nodes), self.copies * words)

    @property
    def scrub_every_ns(self) -> int:
        """0 if there is no scrubber."""
        return round((self.design.scrub_every_s or 0) * 10**9)

    @property
    def scrub_clocks(self) -> int:
        """What one scrub of all nodes takes."""
        return _scrub_clocks(self.memories)

    @property
    def scrub_s(self) -> float:
        """What one scrub takes on the fullest chip."""
        return max(map(_scrub_clocks, self.chips)) / self.clock_hz

    @cached_property
    def signature(self) -> int:
        """What tells this design's images in the flash from another's. It is never all zeros or all ones."""
        return zlib.crc32("\n".join(memory.hex() for memory in self.memories).encode()) & ~2 | 1

    @cached_property
    def flash(self) -> list[bytes]:
        """Each node's part of the flash. They lie end to end."""
        return [memory.in_flash(self.signature) for memory in self.memories]


def _scrub_clocks(memories: Sequence[NodeMemory]) -> int:
    return 1 + sum(memory.scrub_clocks for memory in memories)


def index_bits(count: int) -> int:
    """The width of an index to this many things. Verilog has no vector of 0 bits."""
    return max((count - 1).bit_length(), 1)
