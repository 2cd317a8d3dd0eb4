"""A result table, and its text as CSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import chain, groupby, islice
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np

from noisyvote.store.records.injection import CodedColumn

Row = tuple[Any, ...]  # None is an empty cell

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_ONCE = 1000
_CODED_ROWS_AT_ONCE = 2**15
_LINE_END = csv.excel.lineterminator


@dataclass(frozen=True)
class CodedRows:
    """Many rows with few distinct cells, given column by column. Each distinct cell is then formatted only once."""

    columns: list[CodedColumn]

    @property
    def size(self) -> int:
        return len(self.columns[0].codes)

    def between(self, before: Row, after: Row) -> "CodedRows":
        """The same rows, each with these cells in front and behind."""
        first, last = ([CodedColumn.constant(cell, self.size) for cell in cells] for cells in (before, after))
        return CodedRows(first + self.columns + last)

    def rows(self) -> Iterator[Row]:
        return zip(*(column.cells() for column in self.columns), strict=True)


class ResultTable(NamedTuple):
    """A table's header and its rows. The rows are made as they are read, and can be read once."""

    header: list[str]
    parts: Iterator[Row | CodedRows]

    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(part.rows() if isinstance(part, CodedRows) else [part] for part in self.parts)


def as_csv(parts: Iterable[Row | CodedRows]) -> Iterator[bytes]:
    """These rows as CSV in UTF-8, a batch at a time."""
    for kind, run in groupby(parts, type):
        if kind is CodedRows:
            yield from chain.from_iterable(map(_coded_lines, cast(Iterator[CodedRows], run)))
        else:
            yield from _lines(cast(Iterator[Row], run))


def _lines(rows: Iterator[Row]) -> Iterator[bytes]:
    """The lines of plain rows. `_cell` is applied only to a batch whose distinct cells need it."""
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        is_safe = all(_cell(value) is value for value in set(chain.from_iterable(batch)))
        text = StringIO()
        csv.writer(text).writerows(batch if is_safe else ([*map(_cell, row)] for row in batch))
        yield text.getvalue().encode()


def _coded_lines(coded: CodedRows) -> Iterator[bytes]:
    ends = [","] * (len(coded.columns) - 1) + [_LINE_END]
    texts = [_texts(column.values, end) for column, end in zip(coded.columns, ends, strict=True)]
    for first in range(0, coded.size, _CODED_ROWS_AT_ONCE):
        batch = slice(first, first + _CODED_ROWS_AT_ONCE)
        cells = [own[column.codes[batch]] for own, column in zip(texts, coded.columns, strict=True)]
        yield "".join(np.column_stack(cells).ravel().tolist()).encode()


def _texts(values: Sequence[Any], end: str) -> np.ndarray:
    """Each value as a cell of CSV, followed by `end`. The writer is given a second cell, as it quotes a lone None."""
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows((_cell(value), None) for value in values)
    return np.array([line.removesuffix("," + _LINE_END) + end for line in lines], object)


def _cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{value}" if type(value) is str and value.lstrip(" ").startswith(_FORMULA) else value
