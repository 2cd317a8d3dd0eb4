"""The `processor` section.

For a row that meets b branches in a node's T trees, under a protection that adds p cycles to each read:

    cycles = start_cycles + b × (branch_cycles + p) + T × (leaf_cycles + p) + others
    others = inputs × input_cycles + words × word_cycles + the circuit's
    time   = cycles / timing.clock_hz + timing.compute
    energy = cycles × energy.cycle_j + energy.compute_j

- Each row has its own time, on the intact image. Scrubbing takes no time.
- A network takes `mac_cycles` for each multiplication, and its slowest protection's p for each word.
- A scenario's own `timing.compute.mean_s` or `energy.compute_j` stands in place of a preset's walk. Give
  `timing.clock_hz` or `energy.cycle_j` as well to add the two. Nodes with neither trees nor a network need their own.
- With a `chip`, the site `rtl` or the device `verilator`, the clocks of the exported circuit's coder and combiner
  count, at the most that any row takes.
- Every node is charged the `others`, so a latency is that of the whole result. In energy that counts the combiner too
  often.
"""

from typing import Annotated, Literal

from pydantic import Field

from noisyvote_hw.base import Floats, Section
from noisyvote_hw.memory import Protection
from noisyvote_hw.memory.capacity import Capacity
from noisyvote_hw.programs.base import Operations

Cycles = Annotated[float, Field(ge=0, le=1e9)]


class Processor(Section):
    """What each node computes on: the clock cycles that its trees or its network take, and how much it holds.

    `timing.clock_hz` turns the cycles into time, and `energy.cycle_j` into energy.
    """

    start_cycles: Cycles = Field(0, description="Clock cycles to begin and end a walk. Each class has a walk.")
    branch_cycles: Cycles = Field(0, description="Clock cycles for each branch on a row's path.")
    leaf_cycles: Cycles = Field(0, description="Clock cycles for each tree's leaf.")
    mac_cycles: Cycles | None = Field(
        None, description="Clock cycles for each multiply-accumulate of a network. A network's cycles need it."
    )
    parity_cycles: Cycles = Field(0, description="Clock cycles that parity adds to each word that is read.")
    secded_cycles: Cycles = Field(0, description="Clock cycles that SECDED adds to each word that is read.")
    tmr_cycles: Cycles = Field(0, description="Clock cycles that TMR adds to each word that is read.")
    input_cycles: Cycles = Field(0, description="Clock cycles to code each input, before the walks.")
    word_cycles: Cycles = Field(0, description="Clock cycles that the combiner takes for each word.")
    chip: Literal["ice40_hx8k"] | None = Field(
        None,
        description="The FPGA that holds the exported Verilog. Its coder's and combiner's clocks then count, and a "
        "design that does not fit, or cannot scrub so often, passes nothing.",
    )
    nodes_per_chip: int | None = Field(
        None, ge=1, description="How many nodes share one `chip`. Default: all of them, with the combiner."
    )
    words: int | None = Field(
        None,
        ge=1,
        le=2**40,
        description="The memory words of one node. A branch or leaf takes one, as do 32 bits of a network, and TMR "
        "takes three. Default: no limit.",
    )
    features: int | None = Field(None, ge=1, le=2**40, description="The most inputs of a node. Default: no limit.")
    value_bits: int | None = Field(None, ge=2, le=64, description="The most `memory.bits`. Default: no limit.")

    @property
    def capacity(self) -> Capacity:
        return Capacity(self.words, self.features, self.value_bits)

    def checking_cycles(self, protection: Protection) -> float:
        """What this protection adds to each word that is read."""
        return {"parity": self.parity_cycles, "secded": self.secded_cycles, "tmr": self.tmr_cycles}.get(protection, 0)

    def cycles(self, operations: Operations, *protections: Protection) -> float | Floats:
        """The cycles of one run of a program. A comparison takes `branch_cycles`, and an addition `leaf_cycles`.

        Of several protections, the slowest counts for every word.
        """
        extra = max(map(self.checking_cycles, protections))
        comparing = operations.comparisons * (self.branch_cycles + extra)
        adding = operations.additions * (self.leaf_cycles + extra)
        multiplying = operations.products * (self.mac_cycles or 0) + operations.other_reads * extra
        return self.start_cycles + comparing + adding + multiplying
