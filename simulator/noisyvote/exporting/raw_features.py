"""Features as the exported code takes them: float32, in the table's order and as the table writes them.

The simulator holds a category as its index, and a gap as NaN. A raw category is its own number if all of its column's
are numbers, and else that index. A raw gap is NaN, or a number that `data.missing` lists.
"""

from dataclasses import dataclass

import numpy as np

from noisyvote.datasets.features import Feature
from noisyvote.datasets.tables.notation import to_number
from noisyvote.design import Specification
from noisyvote_hw.base import Flags, Floats, Singles
from noisyvote_hw.errors import InputError


@dataclass(frozen=True, eq=False)
class RawColumn:
    name: str
    has_gaps: bool
    categories: tuple[str, ...]  # none for a column of numbers
    numbers: Singles  # that stand for them
    is_text: bool  # whether those are only indices

    @classmethod
    def of(cls, name: str, feature: Feature) -> "RawColumn":
        categories = feature.categories or ()
        names = tuple(own if isinstance(own, str) else np.format_float_positional(own, trim="-") for own in categories)
        numbers = [to_number(own, ".") for own in names]
        is_text = None in numbers or len(set(numbers)) < len(numbers)
        with np.errstate(over="ignore"):
            singles = np.array(range(len(names)) if is_text else numbers, np.float32)
        if len(np.unique(singles[np.isfinite(singles)])) < len(names):
            cause = f"the categories of '{name}' are numbers that float32 cannot tell apart"
            raise InputError(f"{cause}; give them shorter numbers, or names", "data")
        return cls(name, feature.has_gaps, names, singles, is_text)


@dataclass(frozen=True, eq=False)
class RawFeatures:
    columns: list[RawColumn]
    markers: Singles  # of a gap, sorted

    @classmethod
    def of(cls, design: Specification) -> "RawFeatures":
        return cls(list(map(RawColumn.of, design.feature_names, design.features)), design.gap_markers)

    def written(self, rows: Floats) -> Singles:
        """The raw form of the simulator's rows, (rows, features)."""
        raw = rows.astype(np.float32)
        for at, column in enumerate(self.columns):
            if column.categories:
                present = ~np.isnan(rows[:, at])
                raw[present, at] = column.numbers[rows[present, at].astype(int)]
        return raw

    def read(self, raw: Singles) -> tuple[Floats, Flags]:
        """The simulator's rows for raw ones, and which of them hold nothing that their columns never had."""
        rows, is_known = raw.astype(float), np.ones(len(raw), bool)
        for at, column in enumerate(self.columns):
            is_gap = np.isnan(raw[:, at]) | (np.isin(raw[:, at], self.markers) & (not column.is_text))
            is_value = np.isin(raw[:, at], column.numbers) if column.categories else np.isfinite(raw[:, at])
            if column.categories:
                order = np.argsort(column.numbers)
                rows[:, at] = order.take(np.searchsorted(column.numbers[order], raw[:, at]), mode="clip")
            rows[is_gap, at] = np.nan
            is_known &= np.where(is_gap, column.has_gaps, is_value)
        return rows, is_known


def single_below(values: Floats) -> Singles:
    """The largest float32 that is at most each value. A float32 exceeds it just when it exceeds the value."""
    with np.errstate(over="ignore"):
        nearest = np.asarray(values).astype(np.float32)
        return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)
