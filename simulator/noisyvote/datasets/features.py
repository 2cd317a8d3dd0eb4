"""What is known of each feature beside its values, and the reading of a column of categories."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from noisyvote.datasets.labels import clashing_numbers, codes_by_row
from noisyvote.datasets.tables.notation import Decimal, to_number
from noisyvote.datasets.tables.table import Column, Table, normalise_name
from noisyvote.wording import Message
from noisyvote_hw.base import Flags, Floats

Category = float | str

# The numbers that loggers and data sets commonly write in place of a missing value.
_NINES = [10**digits - 1 + fraction for digits in range(2, 10) for fraction in (0, 0.9, 0.99)]
_COMMON_MARKERS = np.array([*_NINES, *(-number for number in _NINES), -999.25, -32768, 65535], np.float32)


class Feature(NamedTuple):
    """One feature of a data set. If it has categories, its values are their indices."""

    name: str = ""  # empty where the file gives none
    has_gaps: bool = False  # in the table, or as an imported model expects. The built code takes gaps only then
    categories: tuple[Category, ...] | None = None  # the table's, sorted, and then the `absent` ones
    range: tuple[float, float] | None = None  # the lowest and the highest number that the design takes
    stored_type: str = "float64"  # in a data frame or a typed file, if the model's arithmetic depends on it
    absent: int = 0  # how many of the categories only an imported model has. The built code takes those too

    @property
    def categories_in_table(self) -> tuple[Category, ...]:
        categories = self.categories or ()
        return categories[: len(categories) - self.absent]


class ModelCategories(NamedTuple):
    """The columns that an imported model takes as categories."""

    own: Mapping[int, Sequence[Any] | None] = {}  # by a column's index among the features, the model's categories
    cautions: tuple[Message, ...] = ()
    certain: Mapping[int, Collection[Any]] = {}  # the categories, or else the codes, that the column is known to have

    def absent_from(self, feature: int, in_table: Sequence[Category]) -> tuple[Category, ...]:
        """The model's categories of a feature that the table lacks in any spelling. They are of the table's type."""
        known = self.certain.get(feature, ())
        if not in_table:
            return ()
        if isinstance(in_table[0], str):
            spelt = {_plain(str(name), ".") for name in in_table}
            names = {name.strip() for name in known if isinstance(name, str) and name.strip().isprintable()}
            return tuple(sorted(name for name in names if name and _plain(name, ".") not in spelt))
        numbers = {float(own) for own in known if isinstance(own, int | float) and np.isfinite(own)}
        return tuple(sorted(numbers - set(in_table)))

    def names(self, feature: int) -> set[str]:
        """Those of a feature's categories that are text."""
        return {name.strip() for name in self.own[feature] or () if isinstance(name, str)}


@dataclass(frozen=True)
class ModelNeeds:
    """How an imported model wants its table read.

    `categories` is given the table, the features' columns, and those of them that the user lists as categorical.
    `gaps` is given the features' columns, and returns the indices of those in which the model expects gaps.
    `classes` has the model's own classes, if there are more than two.
    """

    keeps_gaps: bool = False
    categories: Callable[[Table, Sequence[Column], Collection[Column]], ModelCategories] | None = None
    gaps: Callable[[Sequence[Column]], Collection[int]] | None = None
    classes: tuple[str, ...] = ()
    keeps_types: bool = False  # whether it computes in the type in which the columns are stored


def outside_ranges(features: Sequence[Feature], rows: Floats, in_float32: bool) -> Flags:
    """Return which rows, (rows, features), have a number outside its feature's range. A gap is within any range.

    `in_float32` rounds the numbers and the ends first, as the built code has them.
    """
    precision = np.float32 if in_float32 else np.float64
    outside = np.zeros(len(rows), bool)
    for feature, column in zip(features, rows.T, strict=True):
        if feature.range:
            low, high = np.array(feature.range, precision)
            values = column.astype(precision)
            outside |= (values < low) | (values > high)
    return outside


def read_categories(
    table: Table, column: Column, mark: Decimal, known: Collection[str] = ()
) -> tuple[Floats, tuple[Category, ...]]:
    """Return each row's index among the column's categories, or NaN if it is missing, and those categories.

    They are numbers if every cell is one, so that 1 and 1.0 are the same. They are text if any cell is, if two clash
    as 2.1 and 2.10 do, or if an imported model has one among its `known` names.
    """
    cells = table.names_in(column, mark, known)
    keys: dict[str, Category] = {cell: number for cell in cells if (number := to_number(cell, mark)) is not None}
    if len(keys) < len(cells) or clashing_numbers(cells, mark) or any(cell in known for cell in cells):
        keys = {cell: cell for cell in cells}
    categories = tuple(sorted(set(keys.values())))
    indices = {category: at for at, category in enumerate(categories)}
    return codes_by_row(column, {cell: indices[key] for cell, key in keys.items()}), categories


def lookalikes(names: Iterable[Category], mark: Decimal) -> tuple[str, str] | None:
    """Return two names that are equal as numbers, or differ only in case, spacing, a last full stop or Unicode form."""
    seen: dict[Category, str] = {}
    for name in names:
        if isinstance(name, str):
            first = seen.setdefault(_plain(name, mark), name)
            if first != name:
                return first, name
    return None


def _plain(name: str, mark: Decimal) -> Category:
    """What a name has in common with its other spellings."""
    number = to_number(name, mark)
    return normalise_name(unicodedata.normalize("NFKC", name)).rstrip(".,;") if number is None else number


def likely_marker(values: Floats) -> float | None:
    """Return a common marker of a missing value, such as -999, if the values hold it and it stands out from them.

    It stands out if it lies far from all other values, is the only negative one, or is by far the most frequent.
    """
    values = values[~np.isnan(values)].astype(np.float32)
    for marker in _COMMON_MARKERS[np.isin(_COMMON_MARKERS, values)]:
        others, counts = np.unique(values[values != marker], return_counts=True)
        if len(others) == 0:
            return float(str(marker))
        is_far = max(others[0] - marker, marker - others[-1]) > others[-1] - others[0]
        is_only_negative = marker < 0 <= others[0]
        is_frequent = len(values) - counts.sum() > 4 * counts.max()
        if is_far or is_only_negative or is_frequent:
            return float(str(marker))  # -999.9, and not float32's -999.9000244
    return None
