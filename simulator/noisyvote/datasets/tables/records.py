"""Splitting a text file into records: the cells of each line.

The csv module splits the cells, but the separator is chosen here. csv.Sniffer fails on titles and comments, DuckDB's
sniffer missed 7 of the tests' 37 tables, and CleverCSV splits `1,5 2,5` and `U, V;I, mA` at the commas.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.notation import Decimal, is_number
from noisyvote_hw.errors import InputError

WHITESPACE = "whitespace"

_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)  # a tie goes to the earlier
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)  # Excel's first line
_SAMPLE_RECORDS = 300
_SAMPLE_CHARACTERS = 200_000


class Record(NamedTuple):
    """The cells of one line, with the line's number in the file (from 1)."""

    line: int
    cells: tuple[str, ...]

    def cell(self, column: int) -> str:
        """Return the cell in this column, which is empty if the record ends before it."""
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        """The number of cells that are not empty."""
        return sum(map(bool, self.cells))


def split_records(text: str, separator: str | None, decimal: Decimal | None) -> tuple[list[Record], str]:
    """Return the records and the separator: the given one, else the one the file declares, else the best fit."""
    if declared := _DECLARATION.match(text):
        text = text[declared.end() :]
        separator = separator or declared[1]
    separator = separator or _best_separator(text, decimal)
    separator = WHITESPACE if separator == " " else separator
    lines = _lines(text, separator)
    widths = [line.count(" " if separator == WHITESPACE else separator) + 1 for line in lines]
    files.check_size(columns=max(widths), cells=sum(widths))
    return list(_records(lines, separator)), separator


def usual_width(records: list[Record]) -> int:
    """Return the commonest number of cells among the records that hold a number; in a tie, the largest."""
    widths = Counter(len(cells) for _, cells in records if any(map(is_number, cells)))
    widths = widths or Counter(len(cells) for _, cells in records)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _lines(text: str, separator: str) -> list[str]:
    """Split the text into lines. Where whitespace separates the cells, each run of it becomes one space."""
    lines = text.removesuffix("\n").split("\n")
    if separator == WHITESPACE:
        return [" ".join(line.split(maxsplit=files.MAX_COLUMNS)) for line in lines]
    return lines


def _records(lines: list[str], separator: str) -> Iterator[Record]:
    if separator == WHITESPACE:
        separator = " "
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if reader.line_num > line:  # a cell may span lines, but a stray quote must not swallow rows
                spanned = lines[line - 1 : reader.line_num]
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            if not any(row):  # padding can be very wide, and two cells tell it from a blank line
                row = row[:2]
            yield Record(line, tuple(map(str.strip, row)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f'line {line} cannot be split into cells ({error}); look for a " without its pair') from None


def _best_separator(text: str, decimal: Decimal | None) -> str:
    """Return the separator that leaves the most digits in cells that are valid numbers."""
    head = text[:_SAMPLE_CHARACTERS]

    def score(separator: str) -> tuple[int, bool]:
        sample: list[Record] = []
        with suppress(InputError):  # the records before the error still count
            filled = (record for record in _records(_lines(head, separator), separator) if any(record.cells))
            sample.extend(islice(filled, _SAMPLE_RECORDS))
        width = usual_width(sample)
        numbers = (cell for _, cells in sample if len(cells) == width for cell in cells if is_number(cell))
        digits = sum(map(str.isdigit, "".join(numbers)))
        makes_columns = width > 1 and separator != decimal
        return digits, makes_columns

    return max(_SEPARATORS, key=score)
