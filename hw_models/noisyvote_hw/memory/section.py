"""The `memory` section."""

from typing import Literal

from pydantic import Field

from noisyvote_hw.base import Section
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory.protection import Protection


class Memory(Section):
    """Run each node's model from a bit-level image, which upsets can hit and devices can load."""

    bits: int = Field(16, ge=2, le=32, description="Width of a threshold or leaf value. 16 is a block RAM's width.")
    inputs: Literal["rank", "fixed"] = Field(
        "rank",
        description="`rank` codes a feature by its place among the thresholds, which sends no row to a wrong leaf "
        "while each feature has fewer than 2^`bits` of them. `fixed` codes it in equal steps, as a converter would, "
        "over the training rows, `data.ranges` and the thresholds. Both take features as float32.",
    )
    protection: Protection | tuple[Protection, ...] = Field(
        "none",
        description="The code that guards each word: one for all nodes, or a list with one for each. The default is "
        "plain RAM.",
    )
    scrub_every_s: float | None = Field(
        None, ge=1e-9, le=1e15, description="Seconds between rewrites from an intact copy. Default: never."
    )

    def check(self, size: int) -> None:
        if isinstance(self.protection, tuple) and len(self.protection) != size:
            remedy = "give one each, or list them under `sweep` to try each on all nodes"
            raise InputError(f"has {len(self.protection)} entries for {size} nodes; {remedy}", "protection")

    def protection_of(self, node: int) -> Protection:
        return self.protection[node] if isinstance(self.protection, tuple) else self.protection
