"""The one-bit format, in which a node sends only the sign of its output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.formats.base import Format

_LEVEL_BITS = 16  # a level's significant bits: so few that float32 sums are exact, and a tied vote stays tied


class Sign(Format):
    """One bit, which stands for plus or minus a level. An output of 0 counts as positive.

    The level is the mean magnitude of the training outputs, which minimises the squared error.
    """

    kind: str = "sign"
    range: Literal["per_node", "shared"] = Field(
        "per_node", description="Whether each node has its own level, or all have one, so that their sum is a vote."
    )

    def codec(self, training: Floats, bits: Ints | None = None) -> "SignCodec":
        levels = np.array([np.abs(outputs).mean() for outputs in training])
        if self.range == "shared":
            levels = np.full(len(levels), levels.mean())
        mantissas, exponents = np.frexp(levels)
        rounded = np.ldexp(np.rint(np.ldexp(mantissas, _LEVEL_BITS)), exponents - _LEVEL_BITS)
        return SignCodec(np.ones(len(levels), np.int64), rounded)


@dataclass(frozen=True, eq=False)
class SignCodec:
    """The sign's codec, with a level for each node. The bit is 1 for a negative word."""

    bits: Ints
    levels: Floats
    weighs_bits = True

    @property
    def span(self) -> float:
        return float(2 * self.levels.max())

    def encode(self, values: Floats, nodes: Ints) -> tuple[Ints, Flags]:
        return (values < 0).astype(np.int64), np.zeros(len(values), bool)

    def decode(self, codes: Ints, nodes: Ints) -> Floats:
        return self.levels[nodes] * (1 - 2 * codes)
