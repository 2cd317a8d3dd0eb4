"""The words that nodes send, as tables of every code's value."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_ROUNDINGS = {
    "nearest_even": np.rint,
    "nearest_away": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "nearest_up": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceiling": np.ceil,
    "toward_zero": np.trunc,
}


class Codec(NamedTuple):
    levels: np.ndarray  # (nodes, codes); NaN for a code that the receiver treats as lost
    encode: Callable  # from finite values and their nodes to codes

    @property
    def bits(self):
        return self.levels.shape[1].bit_length() - 1

    def rounded(self, values, nodes):
        return np.where(np.isnan(values), np.nan, self.levels[nodes, self.encode(np.nan_to_num(values), nodes)])

    def altered(self, values, nodes, change):
        """The values once `change` is applied to their codes. One that is off the grid moves by as much as its code."""
        codes = self.encode(np.nan_to_num(values), nodes)
        return values + (self.levels[nodes, change(codes)] - self.levels[nodes, codes])


def twos_complement(bits):
    """The signed number that each code stands for."""
    codes = np.arange(2**bits)
    return np.where(codes < 2 ** (bits - 1), codes, codes - 2**bits)


def least_step(values, bits):
    """The smallest power of two at which all the values fit in so many bits."""
    half = 2 ** (bits - 1)
    needed = max(values.max() / (half - 1), -values.min() / half)
    return 2.0 ** np.ceil(np.log2(needed)) if needed > 0 else 1 / half


def fixed(section, outputs, training):
    bits = section["bits"]
    half = 2 ** (bits - 1)
    seen = outputs[training > 0]
    if "fraction_bits" in section:
        steps = np.full(seen.shape[1], 2.0 ** -section["fraction_bits"])
    elif section.get("range") == "per_node":
        steps = np.array([least_step(own, bits) for own in seen.swapaxes(0, 1)])
    else:
        steps = np.full(seen.shape[1], least_step(seen, bits))

    def encode(values, nodes):
        counts = _ROUNDINGS[section.get("rounding", "nearest_even")](values / steps[nodes])
        if section.get("overflow") != "wrap":
            counts = np.clip(counts, -half, half - 1)
        return counts.astype(int) % (2 * half)

    return Codec(np.outer(steps, twos_complement(bits)), encode)


def floating(section, outputs, training):
    fractions = 2 ** section["mantissa_bits"]
    exponents = 2 ** section["exponent_bits"]
    exponent, mantissa = np.divmod(np.arange(exponents * fractions), fractions)
    sizes = (np.minimum(exponent, 1) + mantissa / fractions) * 2.0 ** (np.maximum(exponent, 1) - exponents // 2 + 1)
    infinity = (exponents - 1) * fractions
    largest = infinity - 1 if section.get("overflow") == "saturate" else infinity

    def encode(values, nodes):
        codes = np.rint(np.interp(np.abs(values), sizes, np.arange(len(sizes)))).astype(int)
        return np.minimum(codes, largest) + np.where(values < 0, len(sizes), 0)

    finite = np.where(exponent == exponents - 1, np.nan, sizes)
    return Codec(np.tile(np.concatenate([finite, -finite]), (outputs.shape[1], 1)), encode)


def sign(section, outputs, training):
    levels = np.average(np.abs(outputs).mean(axis=2), axis=0, weights=training)
    if section.get("range") == "shared":
        levels = np.full(len(levels), levels.mean())
    return Codec(np.outer(levels, [1, -1]), lambda values, nodes: (values < 0).astype(int))


FORMATS = {"fixed": fixed, "float": floating, "sign": sign}
