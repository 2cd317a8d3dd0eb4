"""The `energy` section."""

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Floats, NonNegative, Positive, Section


class Energy(Section):
    """The nodes' energy use. A node that is switched off uses none; a crashed node still idles and scrubs."""

    compute_j: NonNegative = Field(0, description="Joules for one node to compute one output, beside any walk's.")
    cycle_j: NonNegative = Field(0, description="Joules for each of the `processor`'s cycles in a node's walk.")
    link_j_per_bit: NonNegative = Field(
        0, description="Joules to send one bit at a gain of 1; it grows with the gain squared. No format means 32 bits."
    )
    symbol_s: Positive | None = Field(
        None,
        description="The length of an analog symbol. Each link that is not `digital` then uses the power that it sends "
        "times this, in place of `link_j_per_bit`. An amplitude of 1 is 1 W. Default: every link is priced by the bit.",
    )
    idle_w: NonNegative = Field(0, description="Watts that each node draws all the time.")
    scrub_j_per_bit: NonNegative = Field(0, description="Joules to scrub one stored bit once.")

    def joules(
        self,
        computed: Floats,
        cycles: Floats,
        sent_bits: Floats,
        gains: Floats,
        scrubbed_bits: Floats,
        duration_s: float,
        analog_power: float = 0,
    ) -> float:
        """The total energy of all nodes. Each array, (nodes,), gives a node's activity or its gain.

        `analog_power` is the sum of the squared amplitudes of all analog symbols.
        """
        each = self.compute_j * computed + self.cycle_j * cycles + self.link_j_per_bit * sent_bits * gains**2
        return (
            float(np.sum(each + self.scrub_j_per_bit * scrubbed_bits + self.idle_w * duration_s))
            + (self.symbol_s or 0) * analog_power
        )
