"""A table as named columns, and the conversion of their cells to numbers."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisyvote.datasets.tables.notation import (
    MISSING,
    UNCALCULATED,
    Decimal,
    contains_mark,
    is_number,
    marker_values,
    proves_mark,
    to_number,
)
from noisyvote.datasets.tables.records import Record
from noisyvote.wording import Message
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError, suggest

MAX_MAGNITUDE = 1e30

_NOT_PLAIN = re.compile(r"[^-+.0-9eE\n]")
_SIGNS_OF_MARK = {".": re.compile(r"[.,]"), ",": re.compile(r",|\.\d{3}\.")}  # 1.234.567 implies a decimal comma
_SHORT_CELL = 32  # characters
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # from East Asian full-width letters to ASCII
_TRUTH = {"true": 1.0, "false": 0.0}

# Markers of a missing value that are names in a column of names, as in none/low/high, -/+ or the elements K/Na.
_ALSO_NAMES = frozenset({"none", "nil", "-"})
_ALSO_NAMES_AS_SPELT = frozenset({"Na", "Nan"})
_ALSO_NAMES_IF_TYPED = frozenset({"na", "null", "missing"})  # a data frame or Parquet file has true nulls for its gaps


@dataclass(frozen=True)
class ReadOptions:
    """What the user specified about a file. Whatever is None is detected from the file."""

    separator: str | None = None
    decimal: Decimal | None = None
    header: bool | None = None
    missing: tuple[str, ...] = ()  # markers of a missing value, beside the usual ones
    target: int | str | None = None  # the column to predict, which helps to find the sheet, the header and the totals
    sheet: str | None = None  # of a workbook

    @property
    def known_name(self) -> str | None:
        """A name that the header should contain."""
        return self.target if isinstance(self.target, str) else None

    @property
    def own_markers(self) -> frozenset[str]:
        """The user's markers of a missing value, in lower case."""
        return frozenset(marker.strip().lower() for marker in self.missing)

    @property
    def markers(self) -> frozenset[str]:
        """Every spelling of a missing value, in lower case."""
        return MISSING | self.own_markers


class Column(ABC):
    """One column of a table. Its `name` is empty if the file gives none."""

    is_typed = False  # whether it comes from a data frame, or a Parquet or ARFF file
    is_categorical = False  # whether its type there says that it holds categories
    declared: frozenset[str] = frozenset()  # the categories that its file lists

    def __init__(self, name: str, index: int) -> None:
        self.name = name
        self.index = index

    def __str__(self) -> str:
        return f"column '{self.name[:60]}'" if self.name else f"column {self.index}"

    @property
    @abstractmethod
    def cells(self) -> Sequence[str]:
        """Each row's cell as text."""

    @property
    def holds_numbers(self) -> bool:
        """Whether its values are stored as numbers, so that `stored_numbers` gives them without any text."""
        return False

    def stored_numbers(self) -> Floats:
        """Return a new array of the values, with NaN for a null."""
        raise NotImplementedError

    @property
    def stored_type(self) -> np.dtype:
        """The NumPy type of its numbers. Those that are written as text are read as float64."""
        return np.dtype(np.float64)

    @property
    def precision(self) -> type[np.floating]:
        """The floating-point type that its numbers were rounded to."""
        return self.stored_type.type if self.stored_type.kind == "f" else np.float64

    @cached_property
    def distinct(self) -> tuple[str, ...]:
        """The different cells, in the order of their first rows. A long text that fills a column is looked at once."""
        return tuple(dict.fromkeys(self.cells))

    @cached_property
    def text(self) -> str:
        """Every cell at least once, a line each, to be searched in one go."""
        are_short = sum(map(len, self.cells)) <= _SHORT_CELL * len(self.cells)
        return "\n".join(self.cells if are_short else self.distinct)


class TextColumn(Column):
    """A column of a text file or a sheet."""

    def __init__(self, name: str, index: int, cells: Sequence[str]) -> None:
        super().__init__(name, index)
        self._cells = cells

    @property
    def cells(self) -> Sequence[str]:
        return self._cells


class NotANumberError(InputError):
    """Raised when a column that should hold numbers holds other text."""


@dataclass(frozen=True, eq=False)
class Table:
    """The columns of a table, with the line numbers that messages need."""

    source: str  # what error messages call it, such as the file's name
    columns: tuple[Column, ...]
    lines: Ints  # each row's line in the file
    options: ReadOptions
    separator: str | None = None  # of a text file
    notes: tuple[Message, ...] = ()  # one for everything that was skipped or guessed; they quote no cell
    empty_lines: Sequence[Record] = ()  # the lines among the rows that hold no value

    def column(self, which: int | str) -> Column:
        """Return the column with this index or name."""
        return self.columns[find_column([column.name for column in self.columns], which, self.source)]

    def line_of(self, column: Column, cell: str) -> int:
        """Return the line on which this cell first occurs."""
        return int(self.lines[column.cells.index(cell)])

    def place(self, column: Column, cell: str) -> str:
        """Describe where a cell first occurs, by file, line and column, for an error message."""
        return f"{self.source}, line {self.line_of(column, cell)}: {cell[:40]!r} in {column}"

    def refuse_uncalculated(self, columns: Iterable[Column]) -> None:
        """Refuse the table if one of these columns holds a formula whose value was never saved."""
        stale = [column for column in columns if not column.is_typed and UNCALCULATED in column.text]
        if stale:
            where = f"{self.source}, line {self.line_of(stale[0], UNCALCULATED)}"
            cause = f"the formulas in {', '.join(map(str, stale[:10]))} were never calculated, and have no values"
            remedy = (
                "open the workbook in a spreadsheet program, recalculate it (Ctrl+Shift+F9 in LibreOffice) and save"
            )
            raise InputError(f"{where}: {cause}; {remedy}")

    def is_empty(self, column: Column) -> bool:
        """Return whether every cell of the column marks a missing value."""
        if column.holds_numbers:
            return bool(np.isnan(column.stored_numbers()).all())
        markers = self.options.markers
        return all(cell.lower() in markers for cell in column.cells)

    def decimal_mark(self, columns: Sequence[Column]) -> Decimal:
        """Return the decimal mark of these columns. Raises InputError if they mix marks, or if 1,234 is ambiguous."""
        if self.options.decimal:
            return self.options.decimal
        written = [column for column in columns if not column.holds_numbers]
        point = self._example(written, ".", must_prove=True)
        comma = self._example(written, ",", must_prove=True)
        if point and comma:
            raise InputError(f"{self.source} has a decimal point ({point}) and a decimal comma ({comma}); use one")
        if point or comma:
            return "." if point else ","
        doubt = self._example(written, ",", must_prove=False)
        if not doubt and self.separator == ";":
            doubt = self._example(written, ".", must_prove=False)
        if doubt:
            remedy = 'say `decimal: "."` or `decimal: ","`'
            raise InputError(f"{self.source}: the mark in {doubt} may set off decimals or thousands; {remedy}")
        return "."

    def _example(self, columns: Sequence[Column], mark: Decimal, *, must_prove: bool) -> str | None:
        """Describe the first number in which this mark may be the decimal mark, or with `must_prove`, has to be."""
        is_example = proves_mark if must_prove else contains_mark
        for column in columns:
            if _SIGNS_OF_MARK[mark].search(column.text):
                for cell in column.cells:
                    if is_example(cell, mark):
                        return f"'{cell}' on line {self.line_of(column, cell)}"
        return None

    def numbers(self, column: Column, mark: Decimal, remedy: str) -> Floats:
        """Return the column's values, shape (rows,), NaN where missing. `remedy` ends the error for a text cell."""
        values = column.stored_numbers() if column.holds_numbers else self._parsed(column, mark, remedy)
        values[np.isin(values, list(self._missing_numbers(column, mark)))] = np.nan
        beyond = np.flatnonzero(np.abs(values) > MAX_MAGNITUDE)
        if len(beyond):
            cause = f"is beyond ±{MAX_MAGNITUDE:g}; correct it, or mark it as missing"
            raise InputError(f"{self.place(column, column.cells[beyond[0]])} {cause}")
        return values

    def _parsed(self, column: Column, mark: Decimal, remedy: str) -> Floats:
        if mark == "." and not _NOT_PLAIN.search(column.text):
            with suppress(ValueError):
                return np.array(column.cells, dtype=np.float64)
        markers = self.options.markers
        spellings = [cell for cell in column.distinct if cell.lower() not in markers]
        if all(cell.lower() in _TRUTH for cell in spellings):
            values: dict[str, float | None] = {cell: _TRUTH[cell.lower()] for cell in spellings}
        else:
            values = {cell: to_number(cell, mark) for cell in spellings}
        if text := next((cell for cell, value in values.items() if value is None), None):
            if is_number(text):
                remedy = f"the decimal mark is taken to be '{mark}', so correct the cell or set `decimal`"
            raise NotANumberError(f"{self.place(column, text)} is not a number; {remedy}")
        return np.array([values.get(cell, np.nan) for cell in column.cells], dtype=np.float64)

    def _missing_numbers(self, column: Column, mark: Decimal) -> set[float]:
        """Return the numbers that the user's markers have become in this column.

        In float32, -999.9 is -999.9000244..., and it stays so when such a column is widened or printed in full.
        """
        numbers = marker_values(self.options.missing, mark)
        with np.errstate(over="ignore"):
            rounded = {float(column.precision(number)) for number in numbers}
            inexact = (number for number in numbers if not number.is_integer() or abs(number) > 2**53)
            widened = {float(np.float32(number)) for number in inexact}
        return numbers | (rounded | widened) - {0.0}

    def names_in(self, column: Column, mark: Decimal, known: Collection[str] = ()) -> list[str]:
        """Return the different cells of a column of classes, categories or subjects, without the missing values.

        A cell that the file declares, or that an imported model has among its `known` names, is a name even if it looks
        like a missing value.
        """
        known = column.declared.union(known)
        own_markers = self.options.own_markers
        missing_numbers = self._missing_numbers(column, mark)
        cells = [cell for cell in column.distinct if cell.lower() not in own_markers]
        if missing_numbers:
            cells = [cell for cell in cells if to_number(cell, mark) not in missing_numbers]
        unmarked = [cell for cell in cells if cell.lower() not in MISSING]
        are_names = column.is_categorical or not all(map(is_number, unmarked)) or any(cell in known for cell in cells)
        if not are_names:
            return unmarked
        markers = MISSING - _ALSO_NAMES
        if column.is_typed:
            markers -= _ALSO_NAMES_IF_TYPED
        return [cell for cell in cells if cell in known or cell in _ALSO_NAMES_AS_SPELT or cell.lower() not in markers]


def find_column(names: Sequence[str], which: int | str, source: str) -> int:
    """Return the index of a column given by index or by name. Letter case is ignored if no name matches exactly."""
    if isinstance(which, int):
        if not -len(names) <= which < len(names):
            remedy = f"its columns are 0 to {len(names) - 1}, or -1 for the last"
            raise InputError(f"{source} has no column {which}; {remedy}")
        return which % len(names)
    found = [at for at, name in enumerate(names) if name == which]
    found = found or [at for at, name in enumerate(names) if name and normalise_name(name) == normalise_name(which)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{source} has {len(found)} columns named '{which}'; give the index of one: {found[:10]}")
    if not any(names):
        raise InputError(f"{source} has no header, so no column '{which}'; give its index, from 0 (-1 is the last)")
    remedy = suggest(which, (name[:60] for name in names if name))
    if not which.isascii() and not "".join(names).isascii():
        remedy += " (if those names look garbled, save the file as 'CSV UTF-8', or give the column's index)"
    raise InputError(f"{source} has no column '{which}'; {remedy}")


def normalise_name(text: str) -> str:
    """Normalise a name or a label for comparison: its letters' case, width and accents' encoding, and its spacing."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_NARROW).casefold().split())
