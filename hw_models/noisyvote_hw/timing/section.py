"""The `timing` section."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny

from noisyvote_hw.base import Floats, Ints, Seconds, Section
from noisyvote_hw.errors import InputError
from noisyvote_hw.signal import NEVER, TICKS_PER_S, WordDistribution, ticks
from noisyvote_hw.timing.delays import Constant, Delay, Exponential

AnyDelay = Annotated[SerializeAsAny[Delay], BeforeValidator(Delay.parse)]


class Timing(Section):
    """When inferences arrive and how long they take. A node serves in order of arrival, late work too."""

    rate_hz: float = Field(
        1000,
        ge=1e-6,
        le=1e8,
        description="Inferences a second. It sets a trial's length in time; by default one a millisecond.",
    )
    arrivals: Literal["periodic", "poisson"] = Field(
        "periodic",
        description="`periodic` as from a sensor, or `poisson` as requests. All nodes get each input at once.",
    )
    compute: AnyDelay | None = Field(None, description="A node's service time, beside any walk's. Default: none.")
    clock_hz: float | None = Field(
        None,
        ge=1,
        le=1e12,
        description="Clock in hertz, at which the `processor`'s cycles for each row's own walk add to a node's service "
        "time. Default: a walk takes no time.",
    )
    link: AnyDelay | None = Field(None, description="A word's time on its link, which has no queue. Default: none.")
    deadline_s: Seconds | None = Field(
        None, description="Seconds after an arrival at which the combiner stops waiting. A word exactly on it counts."
    )
    pacing: Literal["lockstep", "wall_clock"] = Field(
        "lockstep",
        description="`lockstep` runs in virtual time and repeats exactly. `wall_clock` holds the run to real time, "
        "and reports how far it lagged.",
    )

    @property
    def is_paced(self) -> bool:
        return self.pacing == "wall_clock"

    @property
    def has_delays(self) -> bool:
        return any(part is not None for part in (self.compute, self.clock_hz, self.link))

    def with_walks(self, cycles: Floats) -> "Timing":
        """A copy whose mean `compute` time includes these clock cycles for each node, and which has no `clock_hz`."""
        if self.clock_hz is None:
            return self
        compute = self.compute or Constant(mean_s=0)
        means_s = compute.means_s(len(cycles)) + np.rint(cycles * (TICKS_PER_S / self.clock_hz)) / TICKS_PER_S
        longer = compute.model_copy(update={"mean_s": tuple(means_s.tolist())})
        return self.model_copy(update={"compute": longer, "clock_hz": None})

    def check(self, size: int, inferences: int) -> None:
        for key, delay in (("compute", self.compute), ("link", self.link)):
            if delay and isinstance(delay.mean_s, tuple) and len(delay.mean_s) != size:
                raise InputError(f"has {len(delay.mean_s)} entries for {size} nodes; give one each", key, "mean_s")
        if inferences / self.rate_hz > NEVER / TICKS_PER_S / 2:
            raise InputError("makes a trial last over 36 years; raise it, or run more and shorter trials", "rate_hz")

    def utilisation(self) -> float:
        """The utilisation of the slowest node: its mean service time times the arrival rate."""
        return float(np.max(self.compute.mean_s)) * self.rate_hz if self.compute else 0

    def can_queue(self) -> bool:
        """Whether an inference can find a node busy."""
        if self.arrivals == "periodic" and isinstance(self.compute, Constant):
            return ticks(float(np.max(self.compute.mean_s))) > TICKS_PER_S / self.rate_hz + 1e-6
        return self.utilisation() > 0

    @property
    def is_random(self) -> bool:
        """Whether an inference's delay can differ from the one before."""
        return self.can_queue() or any(not isinstance(delay, Constant | None) for delay in (self.compute, self.link))

    @property
    def is_overloaded(self) -> bool:
        """Whether inferences arrive at least as fast as some node serves them, so that its queue never settles."""
        return self.utilisation() >= 1 and self.can_queue()

    def persistence(self) -> float:
        """A queue's relaxation time in inferences, as for M/M/1, lengthened for service with a longer tail."""
        if not self.can_queue():
            return 0
        spread = math.exp(getattr(self.compute, "sigma", 0) ** 2)
        return spread / (1 - self.utilisation() ** 0.5) ** 2 if self.utilisation() < 1 else math.inf

    def describe(self, distribution: WordDistribution, nodes: Ints, cycles: Floats | None = None) -> None:
        """Add the probability of missing the deadline to the closed-form distribution of the words.

        Without queueing, late words are independent erasures. A single M/M/1 node has an exponential response time.
        `cycles` are those of each node's walk on each row.
        """
        if self.deadline_s is None:
            return None
        if self.clock_hz is not None and cycles is not None:
            slowest = self.with_walks(cycles.max(axis=1))
            if not isinstance(self.compute, Constant | None):
                return distribution.mark_erasures_intractable("a walk adds to a random compute time")
            if np.ptp(cycles[nodes], axis=1).any() and slowest.can_be_late(len(cycles)):
                return distribution.mark_erasures_intractable("whether a word is late depends on its row")
            return slowest.describe(distribution, nodes)
        size = len(distribution.mean)
        no_delay = Constant(mean_s=0)
        compute_s = (self.compute or no_delay).means_s(size)[nodes]
        link_s = (self.link or no_delay).means_s(size)[nodes]
        link_is_constant = self.link is None or isinstance(self.link, Constant)
        spare = ticks(self.deadline_s) - np.rint(compute_s * TICKS_PER_S)  # the ticks that are left for the link
        if not self.can_queue():
            if self.link is None or link_is_constant:
                return distribution.lose_each(nodes, (np.rint(link_s * TICKS_PER_S) > spare).astype(float))
            factors = np.maximum(spare, 0) / np.maximum(link_s * TICKS_PER_S, 1e-9)
            late = np.where(link_s > 0, self.link.chance_above(factors), 0)
            return distribution.lose_each(nodes, np.where(spare < 0, 1, late))
        is_mm1 = self.arrivals == "poisson" and isinstance(self.compute, Exponential) and self.utilisation() < 1
        if is_mm1 and link_is_constant and len(nodes) == 1 and compute_s[0] > 0 and not distribution.erasures:
            spare_hz = 1 / compute_s - self.rate_hz
            allowed_s = np.maximum(self.deadline_s - link_s, 0)
            return distribution.lose_each(nodes, np.exp(-spare_hz * allowed_s))
        return distribution.mark_erasures_intractable("queues that share their arrivals have no closed form")

    def longest_s(self, size: int) -> float:
        """An upper bound on any word's delay in seconds.

        It is infinite if delays are random or depend on `clock_hz`.
        """
        if self.is_random or self.clock_hz is not None:
            return math.inf
        each = (np.rint(delay.means_s(size) * TICKS_PER_S) for delay in (self.compute, self.link) if delay)
        return float(np.max(sum(each))) / TICKS_PER_S

    def can_be_late(self, size: int) -> bool:
        """Whether a word of any of `size` nodes can miss the deadline."""
        return self.deadline_s is not None and self.longest_s(size) > ticks(self.deadline_s) / TICKS_PER_S
