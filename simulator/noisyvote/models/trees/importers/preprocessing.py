"""What a pipeline does to a table's columns before its trees see them, as plain data that needs no library.

Each feature of the trees comes from one column. A larger number in that column never gives a smaller feature, so a
threshold on the feature is exactly a threshold on the column. The nodes therefore read the raw columns, and do none of
this arithmetic.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from noisyvote_hw.base import Floats, Ints

Operation = Literal["add", "multiply", "divide", "at_least", "at_most", "fill_gaps", "mark_gaps"]

_ARITHMETIC: dict[Operation, Callable[[np.ndarray, Any], np.ndarray]] = {
    "add": np.add,
    "multiply": np.multiply,
    "divide": np.divide,
    "at_least": np.maximum,
    "at_most": np.minimum,
    "fill_gaps": lambda values, fill: np.where(np.isnan(values), fill, values),
    "mark_gaps": lambda values, _: np.isnan(values),
}
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True, eq=False)
class Precision:
    """The floating-point type in which a step computes: that of the array which holds all its inputs.

    An input is a column of the table by its index, a NumPy type by its name, or the output of an earlier step.
    """

    inputs: tuple["int | str | Precision", ...]


@lru_cache(maxsize=64)
def _float_type(precision: Precision, stored_types: tuple[str, ...]) -> np.dtype:
    """The type for a table whose columns are stored in these types."""
    columns = (stored_types[own] for own in precision.inputs if isinstance(own, int))
    earlier = (_float_type(own, stored_types) for own in precision.inputs if isinstance(own, Precision))
    named = (own for own in precision.inputs if isinstance(own, str))
    common = np.result_type(*{*map(np.dtype, columns), *map(np.dtype, named), *earlier})
    return common if common.kind == "f" else np.dtype(np.float64)


class Step(NamedTuple):
    """One operation on a feature. Its result is rounded to its `precision`. Factors and divisors are positive."""

    operation: Operation
    operand: Any  # a number; for the gaps in a column of categories, a category
    precision: Precision
    rounds_operand: bool = False  # whether the operand is rounded to that type too


class Encoding(NamedTuple):
    """The number that an encoder gives to each category of a column. None stands for an error in the library."""

    known: frozenset[Hashable]
    values: Mapping[Hashable, float]  # a known category that is not listed gives 0
    unseen: float | None
    gap: float | None

    @classmethod
    def as_codes(cls, categories: Sequence[Hashable], takes_unseen: bool) -> "Encoding":
        """That of trees which take categories themselves. An unseen one is then a gap."""
        codes = {category: float(code) for code, category in enumerate(categories)}
        return cls(frozenset(codes), codes, np.nan if takes_unseen else None, np.nan)

    @property
    def is_one_hot(self) -> bool:
        """Whether it gives 1 to one category, and 0 to all others."""
        return list(self.values.values()) == [1] and not self.unseen

    def of(self, category: Hashable) -> float | None:
        return self.values.get(category, 0.0) if category in self.known else self.unseen


class Preprocessed(NamedTuple):
    """One feature of the trees: a column of the table, encoded if it holds categories, and then put through steps."""

    column: int
    steps: tuple[Step, ...] = ()
    encoding: Encoding | None = None
    marker: Any = None  # what an imputer takes for a missing value in the column, if that is not NaN

    def of_numbers(self, numbers: Floats, stored_types: tuple[str, ...]) -> Floats:
        """The feature for these numbers, which are the column's or its encoding's. NaN is a gap."""
        values: np.ndarray = numbers
        with np.errstate(over="ignore"):
            for step in self.steps:
                float_type = _float_type(step.precision, stored_types)
                operand = float_type.type(step.operand) if step.rounds_operand else np.float64(step.operand)
                values = _ARITHMETIC[step.operation](values.astype(float_type), operand).astype(float_type)
        return values.astype(np.float64)

    def of_categories(self, categories: Sequence[Hashable], stored_types: tuple[str, ...]) -> Floats:
        """The feature for each of these categories, and last for an unseen one. It is NaN where the library fails."""
        assert self.encoding is not None
        numbers = [*map(self.encoding.of, categories), self.encoding.unseen]
        return self.of_numbers(np.array(numbers, np.float64), stored_types)

    def of_gap(self, stored_types: tuple[str, ...]) -> float:
        """The feature for a missing value. It is NaN if that reaches the trees."""
        gap = np.array([self.encoding.gap if self.encoding else np.nan], np.float64)
        return self.of_numbers(gap, stored_types).item()

    @property
    def fills_gaps(self) -> bool:
        """Whether an imputer or an encoder gives it a number where its column has NaN."""
        return self.marker is None and self.takes_gaps(trees_take_gaps=False)

    def takes_gaps(self, trees_take_gaps: bool) -> bool:
        return self._takes(self.encoding.gap if self.encoding else np.nan, trees_take_gaps)

    def takes_new_categories(self, trees_take_gaps: bool) -> bool:
        return self.encoding is None or self._takes(self.encoding.unseen, trees_take_gaps)

    def _takes(self, number: float | None, trees_take_gaps: bool) -> bool:
        """Whether the trees can be given what the steps make of this number."""
        is_filled = any(step.operation in ("fill_gaps", "mark_gaps") for step in self.steps)
        return number is not None and (trees_take_gaps or is_filled or not np.isnan(number))

    def column_thresholds(self, thresholds: Floats, stored_types: tuple[str, ...]) -> Floats:
        """For each threshold on the feature, the largest number of the column that does not take the feature above it.

        A bisection over all float64s finds it, so that the steps' rounding is kept. Undoing the steps would lose that.
        """
        highest_key = int(np.float64(_LARGEST).view(np.int64))
        low = np.full(len(thresholds), -highest_key)
        high = np.full(len(thresholds), highest_key + 1)
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            is_within = self.of_numbers(_numbers_of(middle), stored_types) <= thresholds
            low = np.where(is_within, middle, low)
            high = np.where(is_within, high, middle)
        return _numbers_of(low)

    def described(self) -> list[Any]:
        """All that can change its values, for a digest."""
        steps = [(step.operation, step.operand, step.rounds_operand) for step in self.steps]
        encoding = self.encoding and [list(self.encoding.values.items()), self.encoding.unseen, self.encoding.gap]
        return [self.column, steps, encoding, self.marker]


def columns_expecting_gaps(features: Sequence[Preprocessed], learnt: Collection[int]) -> frozenset[int]:
    """The columns of the features whose gaps are filled, and of those at the places for which trees `learnt` a way."""
    return frozenset(own.column for at, own in enumerate(features) if own.fills_gaps or at in learnt)


def _numbers_of(keys: Ints) -> Floats:
    """The float64s with these keys. A key counts the float64s from 0, upwards or downwards."""
    return np.copysign(np.abs(keys).view(np.float64), keys)
