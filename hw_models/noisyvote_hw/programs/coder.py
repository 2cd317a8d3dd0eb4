"""The input coder, which turns a row of features into the unsigned integer codes that programs read.

The coder takes features as float32, as the built code does, and has two steps. It derives inputs from the features,
so that a program that only compares numbers can follow gaps and sets of categories: a feature with gaps is given once
with a gap as -∞ and once with a gap as +∞, and a set of categories is an input of +∞ or -∞. Then it codes each input,
by rank or in equal steps. Trees that hold their sets in memory read a column of categories as one input instead, which
is a code already.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.programs.base import Inputs

_LARGEST = float(np.finfo(np.float32).max)
_FINEST_STEP = 2.0**-48  # as a share of the numbers, so that float64 holds each code's number exactly


def in_float32(values: Floats) -> Floats:
    """The float32 that is nearest to each value, held in a float64."""
    return values.astype(np.float32).astype(np.float64)


@dataclass(frozen=True)
class DerivedInput:
    """One input of a model, computed from one column of the features."""

    column: int
    gap: float | None = None  # what a missing value becomes, -∞ or +∞; None if the column has none
    categories: frozenset[int] | None = None  # the codes that become +∞, and all others -∞; None keeps the number
    blank: tuple[float, float] | None = None  # the lowest and highest number that count as missing
    blank_opposes_gap: bool = False  # whether those become the other infinity, as they can when gaps are imputed
    # In place of a set: each category's code, or 0 past the last. `gap` is then a code too.
    codes: tuple[int, ...] | None = None

    @classmethod
    def unread(cls, column: int) -> Self:
        """The constant input that holds the place of a column which the model does not read."""
        return cls(column, -np.inf, frozenset())

    @property
    def is_plain(self) -> bool:
        """Whether it is the column itself, and so always finite."""
        return self.gap is None and self.categories is None

    @property
    def is_of_numbers(self) -> bool:
        return self.categories is None and self.codes is None

    def values(self, features: Floats) -> Floats:
        """Its value on each row of `features`, (rows, features), in which NaN is a missing value."""
        column = values = features[:, self.column]
        if self.categories is not None:
            table = np.full(max(self.categories, default=-1) + 2, -np.inf)
            table[list(self.categories)] = np.inf
            values = _by_category(table, column)
        elif self.codes is not None:
            values = _by_category(np.array([*self.codes, 0], np.float64), column)
        if self.gap is None:
            return values
        if self.blank:
            is_blank = (self.blank[0] <= column) & (column <= self.blank[1])
            values = np.where(is_blank, -self.gap if self.blank_opposes_gap else self.gap, values)
        return np.where(np.isnan(column), self.gap, values)

    def in_float32(self) -> Self:
        """The same input for features that are rounded to float32, as its blank numbers then are."""
        if self.blank is None:
            return self
        lowest, highest = in_float32(np.clip(self.blank, -_LARGEST, _LARGEST)).tolist()
        return replace(self, blank=(lowest, highest))


def _by_category(table: Floats, column: Floats) -> Floats:
    """The table's entry for each row's category. The last serves all other numbers, and gaps."""
    return table[np.where((column >= 0) & (column < len(table)), column, -1).astype(np.int64)]


@dataclass(frozen=True)
class InputMap:
    """All inputs of a model. With none listed, the model reads the features as they are."""

    inputs: tuple[DerivedInput, ...] = ()

    def __call__(self, features: Floats) -> Floats:
        """The inputs, (rows, inputs), for features shaped (rows, features)."""
        return np.column_stack([derived.values(features) for derived in self.inputs]) if self.inputs else features

    def in_float32(self) -> "InputMap":
        return InputMap(tuple(derived.in_float32() for derived in self.inputs))

    def listed(self, features: int) -> tuple[DerivedInput, ...]:
        """Every input, for a table of so many features."""
        return self.inputs or tuple(map(DerivedInput, range(features)))

    def with_unread(self, features: int) -> tuple[DerivedInput, ...]:
        """Every input, and then a constant for each column that none reads. A built coder checks those columns too."""
        listed = self.listed(features)
        return *listed, *map(DerivedInput.unread, sorted(set(range(features)) - {derived.column for derived in listed}))

    def ranges(self, of_columns: Sequence[tuple[float, float] | None]) -> Floats:
        """The low and the high end of each input, (2, inputs), from those of the columns. NaN stands for none."""
        listed = self.listed(len(of_columns))
        ends = [of_columns[derived.column] if derived.is_of_numbers else None for derived in listed]
        return in_float32(np.array([own or (np.nan, np.nan) for own in ends]).T)

    @property
    def has_blanks(self) -> bool:
        return any(derived.blank for derived in self.inputs)

    @property
    def unbounded(self) -> Flags | bool:
        """Which inputs can be infinite."""
        return np.array([not derived.is_plain for derived in self.inputs]) if self.inputs else False


@dataclass(frozen=True, eq=False)
class RankCoding:
    """Codes an input as the number of its cuts that lie below it, so that no comparison with a cut changes."""

    cuts: list[Floats]  # sorted, for each input

    def inputs(self, features: Floats) -> Inputs:
        ranks = [np.searchsorted(cuts, column) for cuts, column in zip(self.cuts, features.T, strict=True)]
        return np.column_stack(ranks).astype(np.uint32)


@dataclass(frozen=True, eq=False)
class FixedCoding:
    """Codes an input in uniform power-of-two steps from the bottom of its range, saturating at both ends.

    An input that can be infinite keeps the lowest and the highest code for that.
    """

    origin: Floats
    step: Floats
    top: int  # the largest code
    reserved: Ints | int = 0  # the codes at either end that no number takes, 0 or 1 for each input

    @classmethod
    def fit(cls, training: Floats, bits: int, unbounded: Flags | bool = False) -> Self:
        """The finest steps that span the training rows. `unbounded` says which inputs can be infinite."""
        finite = np.ma.masked_invalid(training)
        low, high = finite.min(axis=0).filled(0), finite.max(axis=0).filled(0)
        top = 2**bits - 1
        reserved = np.zeros(len(low), np.int64) + unbounded
        steps = top - 2 * reserved
        needed = np.where(high > low, high - low, 1) / steps
        step = 2.0 ** np.ceil(np.log2(np.maximum(needed, _FINEST_STEP * np.maximum(high, -low))))
        step = np.where(np.rint(high / step) - np.floor(low / step) > steps, 2 * step, step)
        return cls((np.floor(low / step) - reserved) * step, step, top, reserved)

    def inputs(self, features: Floats) -> Inputs:
        spare = np.where(np.isinf(features), 0, self.reserved)
        # A half goes to the even code. Taking off the origin before rounding would cost a wide code its last bits.
        origin = self.origin / self.step
        odd = origin % 2
        codes = np.rint(features / self.step - odd) - (origin - odd)
        return np.ascontiguousarray(np.clip(codes, spare, self.top - spare), np.uint32)

    def of_input(self, at: int) -> "FixedCoding":
        """The coding of one input, which takes a plain array of that input's numbers."""
        return FixedCoding(self.origin[at], self.step[at], self.top, np.broadcast_to(self.reserved, len(self.step))[at])


Coding = RankCoding | FixedCoding


class InputCoder(NamedTuple):
    """Both steps. All nodes share one coder, so that a device that hosts several nodes is sent each row once."""

    derived: InputMap
    coding: Coding

    def __call__(self, features: Floats) -> Inputs:
        values = self.derived(in_float32(features))
        inputs = self.coding.inputs(values)
        are_codes = [at for at, derived in enumerate(self.derived.inputs) if derived.codes is not None]
        inputs[:, are_codes] = values[:, are_codes]
        return inputs
