"""The `memory` section."""

from typing import Any, Literal

from pydantic import Field, field_validator

from noisyvote_hw.base import Section
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory.protection import Protection


class FieldProtection(Section):
    """A code for each field of a network."""

    weight: Protection = Field("none", description="The code that guards the weights.")
    bias: Protection = Field("none", description="The code that guards the biases.")
    scale: Protection = Field("none", description="The code that guards the scales.")


class Memory(Section):
    """Run each node's model from a bit-level image, which upsets can hit and devices can load."""

    bits: int = Field(
        16,
        ge=2,
        le=32,
        description="Width of a tree's threshold or leaf value; 16 is a block RAM's width. For a network it is that "
        "of a weight: 2 to 8, and 8 by default. A file that is already quantised keeps its own.",
    )
    bias_bits: int | None = Field(
        None,
        ge=2,
        le=32,
        description="Width of a network's biases. Other runtimes store 32, whose upper halves then do most of the harm "
        "of upsets. Default: for each layer, the fewest that hold its biases.",
    )
    inputs: Literal["rank", "fixed"] = Field(
        "rank",
        description="For trees. `rank` codes a feature by its place among the thresholds, which sends no row to a "
        "wrong leaf while each feature has fewer than 2^`bits` of them. `fixed` codes it in equal steps, as a "
        "converter would, over the training rows, `data.ranges` and the thresholds. Both take features as float32.",
    )
    categories: Literal["auto", "bitmaps"] = Field(
        "auto",
        description="For trees that split by sets of categories. `bitmaps` holds each set in the image, where upsets "
        "can strike it, and codes only the inputs that the trees read. A board needs version 2 of the protocol for "
        "that. `auto` does so only if there would be over 1,024 inputs. Otherwise each set is an input, which the "
        "input coder works out from its constant tables.",
    )
    protection: Protection | FieldProtection | tuple[Protection | FieldProtection, ...] = Field(
        "none",
        description="The code that guards each word: one for all nodes, or a list with one for each. For a network, a "
        "code may be a mapping from `weight`, `bias` and `scale`. The default is plain RAM.",
    )
    scrub_every_s: float | None = Field(
        None, ge=1e-9, le=1e15, description="Seconds between rewrites from an intact copy. Default: never."
    )

    @field_validator("protection", mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        """Name the fields for a mapping with another key, which the choice among three forms would hide."""
        for own in given if isinstance(given, list | tuple) else [given]:
            for key in own if isinstance(own, dict) else ():
                if key not in FieldProtection.model_fields:
                    raise InputError(f"there is no field '{key}'; a network has weight, bias and scale")
        return given

    def check(self, size: int, bank_names: tuple[str, ...]) -> None:
        if isinstance(self.protection, tuple) and len(self.protection) != size:
            remedy = "give one each, or list them under `sweep` to try each on all nodes"
            raise InputError(f"has {len(self.protection)} entries for {size} nodes; {remedy}", "protection")
        listed = self.protection if isinstance(self.protection, tuple) else (self.protection,)
        if not bank_names and any(isinstance(own, FieldProtection) for own in listed):
            raise InputError("a code for each field is for networks; give one code, such as secded", "protection")
        if bank_names and self.categories != "auto":
            raise InputError("is for trees; remove this key", "categories")
        if not bank_names and self.bias_bits:
            raise InputError("is for networks; remove this key", "bias_bits")

    def protections_of(self, node: int, bank_names: tuple[str, ...]) -> tuple[Protection, ...]:
        """The code of each of a node's banks, given a program's `bank_names`."""
        own = self.protection[node] if isinstance(self.protection, tuple) else self.protection
        if isinstance(own, FieldProtection):
            return tuple(getattr(own, name) for name in bank_names)
        return (own,) * max(len(bank_names), 1)
