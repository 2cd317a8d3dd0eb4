"""Two's complement fixed point."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from noisyvote_hw.base import Flags, Floats, Ints, inlined, kernel
from noisyvote_hw.formats.base import Format

Rounding = Literal["nearest_even", "nearest_away", "nearest_up", "floor", "ceiling", "toward_zero"]
_NEAREST_EVEN, _NEAREST_AWAY, _NEAREST_UP, _FLOOR, _CEILING, _TOWARD_ZERO = range(6)


def finest_step(values: Floats, bits: int) -> float:
    """The smallest power-of-two step at which a two's complement word of `bits` bits spans all the values."""
    half = 2.0 ** (bits - 1)
    needed = max(values.max() / max(half - 1, 1), -values.min() / half)
    if not needed > 0:
        return 1 / half
    mantissa, exponent = math.frexp(needed)
    if mantissa == 0.5:  # the step that is needed is itself a power of two
        exponent -= 1
    return math.ldexp(1, max(exponent, -1022))


class Fixed(Format):
    """Two's complement fixed point: the value is the signed word times 2^-fraction_bits."""

    kind: str = "fixed"
    bits: int = Field(16, ge=1, le=32, description="Word length, sign included. 16 is a common sensor word.")
    fraction_bits: int | None = Field(
        None,
        ge=-64,
        le=64,
        description="Bits after the point. Default: the most at which all training outputs fit, or with `memory` "
        "every output that any input can give.",
    )
    rounding: Rounding = Field("nearest_even", description="The default adds no bias; `floor` is plain truncation.")
    overflow: Literal["saturate", "wrap"] = Field(
        "saturate", description="What a value out of range becomes. The default keeps its sign."
    )
    range: Literal["shared", "per_node"] = Field(
        "shared", description="Whether a chosen range is one for all nodes, as on a common bus, or each node's own."
    )

    def codec(self, training: Floats, bits: Ints | None = None) -> "FixedCodec":
        """Choose each node's quantisation step. A node allotted fewer bits keeps the range, with a coarser step."""
        bits = np.full(len(training), self.bits) if bits is None else bits
        if self.fraction_bits is not None:
            steps: Floats = np.ldexp(np.ones(len(bits)), self.bits - bits - self.fraction_bits)
        elif self.range == "per_node":
            steps = np.array([finest_step(own, width) for own, width in zip(training, bits, strict=True)])
        else:
            extremes = np.array([training.min(), training.max()])
            by_width = {width: finest_step(extremes, width) for width in set(bits.tolist())}
            steps = np.array([by_width[width] for width in bits.tolist()])
        return FixedCodec(bits, steps, get_args(Rounding).index(self.rounding), self.overflow == "wrap")

    def codec_within(self, extremes: Floats | None, training: Floats, bits: Ints | None = None) -> "FixedCodec":
        """The range ends on whole steps at or beyond the extremes, so no rounding takes an output out of it."""
        return self.codec(training if extremes is None else extremes, bits)


@dataclass(frozen=True, eq=False)
class FixedCodec:
    """The fixed-point codec, with a word length and a quantisation step for each node."""

    bits: Ints
    steps: Floats
    rounding: int
    wraps: bool
    weighs_bits = True

    @property
    def span(self) -> float:
        return float(np.max(np.ldexp(self.steps, self.bits)))

    def encode(self, values: Floats, nodes: Ints) -> tuple[Ints, Flags]:
        codes, overflowed = np.zeros(len(values), np.int64), np.zeros(len(values), bool)
        _encode(values, nodes, self.bits, 1 / self.steps, self.rounding, self.wraps, codes, overflowed)
        return codes, overflowed

    def decode(self, codes: Ints, nodes: Ints) -> Floats:
        return _decode(codes, nodes, self.bits, self.steps)


@kernel
def _encode(
    values: Floats,
    nodes: Ints,
    bits: Ints,
    per_step: Floats,
    rounding: int,
    wraps: bool,
    codes: Ints,
    overflowed: Flags,
) -> None:
    for i in range(len(values)):
        half = 1 << (bits[nodes[i]] - 1)
        steps = _round(values[i] * per_step[nodes[i]], rounding)
        if steps < -half or steps >= half:
            overflowed[i] = True
            steps = steps % (2.0 * half) if wraps else min(max(steps, -half), half - 1)
        if not np.isnan(steps):
            codes[i] = np.int64(steps) & (2 * half - 1)


@inlined
def _round(steps: float, rounding: int) -> float:
    if rounding == _NEAREST_EVEN:
        return np.rint(steps)
    if rounding == _NEAREST_AWAY:
        return np.trunc(steps) + np.sign(steps) * (abs(steps - np.trunc(steps)) >= 0.5)
    if rounding == _NEAREST_UP:
        return np.floor(steps) + (steps - np.floor(steps) >= 0.5)
    if rounding == _TOWARD_ZERO:
        return np.trunc(steps)
    return np.floor(steps) if rounding == _FLOOR else np.ceil(steps)


@kernel
def _decode(codes: Ints, nodes: Ints, bits: Ints, steps: Floats) -> Floats:
    values = np.empty(len(codes))
    for i in range(len(codes)):
        sign = 1 << (bits[nodes[i]] - 1)
        values[i] = ((codes[i] ^ sign) - sign) * steps[nodes[i]]
    return values
