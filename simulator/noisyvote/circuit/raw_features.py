"""Features as the exported code takes them: float32, in the table's order and as the table writes them.

The simulator holds a category as its index, and a gap as NaN. A raw category is its own number if all of its column's
are numbers, and else its place among their sorted names. A raw gap is NaN, or a number that `data.missing` lists.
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
    range: tuple[float, float] | None  # the lowest and the highest number that it may be, each a float32

    @classmethod
    def of(cls, name: str, feature: Feature) -> "RawColumn":
        categories = feature.categories or ()
        names = tuple(own if isinstance(own, str) else np.format_float_positional(own, trim="-") for own in categories)
        numbers = [to_number(own, ".") for own in names]
        is_text = None in numbers or len(set(numbers)) < len(numbers)
        places = {own: at for at, own in enumerate(sorted(names))}  # those that the table lacks come last in `names`
        with np.errstate(over="ignore"):
            singles = np.array([places[own] for own in names] if is_text else numbers, np.float32)
            ends = None if feature.range is None else np.array(feature.range, np.float32).tolist()
        if len(np.unique(singles[np.isfinite(singles)])) < len(names):
            cause = f"the categories of '{name}' are numbers that float32 cannot tell apart"
            raise InputError(f"{cause}; give them shorter numbers, or names", "data")
        return cls(name, feature.has_gaps, names, singles, is_text, ends and (ends[0], ends[1]))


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
        """The simulator's rows for raw ones, and which of them the built code takes."""
        columns = [self.read_column(at, raw[:, at]) for at in range(len(self.columns))]
        return np.column_stack([values for values, _ in columns]), np.all([known for _, known in columns], axis=0)

    def read_column(self, at: int, raw: Singles) -> tuple[Floats, Flags]:
        """The simulator's values for raw ones of one column, and which of them that column may have."""
        column = self.columns[at]
        is_gap = np.isnan(raw) | (np.isin(raw, self.markers) & (not column.is_text))
        if column.categories:
            order = np.argsort(column.numbers)
            values = order.take(np.searchsorted(column.numbers[order], raw), mode="clip").astype(float)
            is_value = np.isin(raw, column.numbers)
        else:
            with np.errstate(invalid="ignore"):  # a signalling NaN
                values = raw.astype(float)
            low, high = column.range or (-np.inf, np.inf)
            is_value = np.isfinite(values) & (low <= values) & (values <= high)
        return np.where(is_gap, np.nan, values), np.where(is_gap, column.has_gaps, is_value)


def single_below(values: Floats) -> Singles:
    """The largest float32 that is at most each value. A float32 exceeds it just when it exceeds the value."""
    with np.errstate(over="ignore"):
        nearest = np.asarray(values).astype(np.float32)
        return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)
