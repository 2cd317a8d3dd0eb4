"""What memory images ask of the hardware that holds them, and whether it has that much."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from noisyvote_hw.errors import InputError
from noisyvote_hw.memory.image import Image
from noisyvote_hw.programs.base import Program


class Demand(NamedTuple):
    """What some images need together."""

    words: int
    features: int
    value_bits: int
    images: int = 1  # one for each node and class
    tripled: bool = False  # whether TMR's copies are among the words
    way_to_shrink: str = Program.way_to_shrink
    way_to_fewer_inputs: str = Program.way_to_fewer_inputs

    @classmethod
    def of(cls, images: Sequence[Image]) -> Self:
        words = sum(len(image.words) for image in images)
        tripled = any("tmr" in image.protections for image in images)
        program = images[0].program
        advice = program.way_to_shrink, program.way_to_fewer_inputs
        return cls(words, program.features, program.value_bits, len(images), tripled, *advice)


class Capacity(NamedTuple):
    """The most that a node or a device holds. None stands for no limit."""

    words: int | None = None
    features: int | None = None
    value_bits: int | None = None
    images: int | None = None

    def holds(self, demand: Demand) -> bool:
        needs = demand.words, demand.features, demand.value_bits, demand.images
        return all(most is None or need <= most for most, need in zip(self, needs, strict=True))

    def check(self, demand: Demand, needy: str = "its nodes need", spread: str = "") -> None:
        """Raise InputError, with a message that follows the holder's name, if the demand is too much.

        `needy` names what makes the demand, and `spread` says how its words could be spread out.
        """
        if self.value_bits is not None and demand.value_bits > self.value_bits:
            remedy = f"lower memory.bits to {self.value_bits}"
            raise InputError(f"stores values of {self.value_bits} bits, not {demand.value_bits}; {remedy}")
        if self.features is not None and demand.features > self.features:
            cause = f"takes {self.features:,} features, and the data has {demand.features:,}"
            remedies = (
                f"list some in data.drop, {demand.features - self.features:,} at least",
                demand.way_to_fewer_inputs,
            )
            raise InputError(f"{cause}; {', '.join(filter(None, remedies))}")
        if self.images is not None and demand.images > self.images:
            raise InputError(f"hosts {self.images:,} nodes, not {demand.images:,}; {spread}", "nodes")
        if self.words is not None and demand.words > self.words:
            tripled = " with TMR's three copies" if demand.tripled else ""
            excess = f"{demand.words - self.words:,} too many ({demand.words / self.words:.2f} times what it holds)"
            remedy = f"{demand.way_to_shrink}, or {spread}" if spread else demand.way_to_shrink
            cause = f"holds {self.words:,} words, and {needy} {demand.words:,}{tripled}: {excess}"
            raise InputError(f"{cause}; {remedy}", "nodes")


def check_device(capacity: Capacity, demand: Demand) -> None:
    """Raise InputError if a device cannot hold all its nodes."""
    spread = "give it fewer nodes, and the rest to another device" if demand.images > 1 else ""
    capacity.check(demand, spread=spread)
