"""Reading a file as a table. The ending of its name says whether it is text, a workbook, Parquet or NumPy arrays.

Left to detect the format, csv.Sniffer, pandas, CleverCSV and DuckDB each read at most 15 of the tests' 37 tables. None
detects decimal commas or skips totals and footers, and none refuses an ambiguous `1.234` or `1,5`.

A table's notes reach reports that are handed on, so they give the numbers of lines and never quote them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest
from pathlib import Path

import numpy as np

from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.arff import is_arff, read_arff
from noisyvote.datasets.tables.arrays import read_npz
from noisyvote.datasets.tables.frames import read_parquet
from noisyvote.datasets.tables.layout import TITLE, Layout, find_layout
from noisyvote.datasets.tables.notation import Decimal, is_number, to_number
from noisyvote.datasets.tables.records import WHITESPACE, Record, split_records
from noisyvote.datasets.tables.table import Column, ReadOptions, Table, TextColumn
from noisyvote.datasets.tables.workbook import read_sheet
from noisyvote.wording import Message
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError

_NO_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?")  # pandas writes the second form when it saves a row index again


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read a table's file, detecting what `options` leaves open. Raises InputError if it is malformed or ambiguous."""
    source = path.name
    try:
        if path.suffix.lower() in files.PARQUET:
            return read_parquet(path, options)
        if path.suffix.lower() == files.NPZ:
            return read_npz(path, options)
        if path.suffix.lower() not in files.WORKBOOKS:
            return _read_text_table(path, options)
        sheet = read_sheet(path, options)
        notes = []
        if options.sheet is None and sheet.sheet_count > 1:
            source += f" (sheet '{sheet.name}' of {sheet.sheet_count}; `sheet` names another)"
            notes.append(Message.of("table.sheet", position=sheet.position, sheets=sheet.sheet_count))
        table = _from_layout(find_layout(sheet.records, options, sheet.formula_totals), source, options, None)
        return replace(table, notes=(*notes, *table.notes), empty_lines=_lines_between(sheet.records, table))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def read_numbers(
    path: Path, separator: str | None = None, decimal: Decimal | None = None, header: bool | None = None
) -> Floats:
    """Read a table of numbers, such as a capture of noise, as an array (rows, columns) with NaN for a missing cell.

    A line of empty cells, such as `,,`, is a row of NaN. So is a blank line among the rows of a single column.
    """
    table = read_table(Path(path), ReadOptions(separator, decimal, header))
    table.refuse_uncalculated(table.columns)
    mark = table.decimal_mark(table.columns)
    remedy = "correct the cell, or remove the column"
    values = np.column_stack([table.numbers(column, mark, remedy) for column in table.columns])
    return np.insert(values, np.searchsorted(table.lines, _empty_rows(table)), np.nan, axis=0)


def _read_text_table(path: Path, options: ReadOptions) -> Table:
    text = files.read_text(path)
    if is_arff(text) or path.suffix.lower() == files.ARFF:
        return read_arff(text, path.name, options)
    records, separator = split_records(text, options.separator, options.decimal)
    layout = find_layout(records, options)
    if separator == "," and not (options.separator or options.decimal):
        _refuse_split_decimals(layout)
    if separator == "," and options.header is None:
        _refuse_short_header(layout)
    return _from_layout(layout, path.name, options, separator)


def _from_layout(layout: Layout, source: str, options: ReadOptions, separator: str | None) -> Table:
    notes = [
        Message.of("table.skipped", lines=_lines_of(records), role=role) for role, records in layout.skipped.items()
    ]
    if layout.header is None and options.header is None:
        notes.append(Message.of("table.no_header", line=layout.rows[0].line))
    columns = _columns(layout, separator, notes)
    lines = np.array([record.line for record in layout.rows])
    return Table(source, columns, lines, options, separator, tuple(notes), layout.empty)


def _lines_of(records: list[Record]) -> Message:
    """Name these records for a note, by the first one's line and the number of others."""
    return Message.of("table.lines", first=records[0].line, others=len(records) - 1)


def _refuse_split_decimals(layout: Layout) -> None:
    """Refuse a file of lines such as `1,5`, which may be two columns, or one with a decimal comma."""
    if layout.width > 2 or (layout.header and len(layout.header.cells) > 1):
        return
    pairs = [record for record in layout.rows if len(record.cells) > 1]
    if pairs and all(is_number(",".join(cells)) and "." not in cells[0] + cells[1] for _, cells in pairs):
        line, cells = pairs[0]
        remedy = 'say `decimal: ","` or `decimal: "."`'
        raise InputError(f"line {line} ({','.join(cells)}) may be one number or two; {remedy}")


def _refuse_short_header(layout: Layout) -> None:
    """Refuse rows such as `1,5,2,5` under `a,y`: they may be two numbers with decimal commas, or four under a title."""
    above = [title for title in layout.skipped.get(TITLE, ()) if title.line == layout.rows[0].line - 1]
    if not layout.header and above and all(above[0].cells) and 1 < len(above[0].cells) < layout.width:
        cause = f"line {above[0].line} names {len(above[0].cells)} columns, but the rows have {layout.width} cells"
        raise InputError(f"{cause}; put quotes around decimal commas, or say `header: false` if that line is a title")


def _columns(layout: Layout, separator: str | None, notes: list[Message]) -> tuple[Column, ...]:
    """Turn the rows into named columns, without empty columns or a row index. What is dropped is added to `notes`."""
    names = [" ".join(name.split()) for name in layout.header.cells] if layout.header else []
    width = max(layout.width, len(names))
    files.check_size(cells=width * len(layout.rows))
    named_width = max((at + 1 for at, name in enumerate(names) if name), default=0)
    _check_widths(layout.rows, width, max(layout.width, named_width), separator, notes)
    grid = list(zip_longest(*(cells[:width] for _, cells in layout.rows), fillvalue=""))
    if layout.header and any(map(any, grid[len(names) :])):
        if len(names) + 1 != len(grid) or not _are_row_names(grid[0]):
            cause = f"line {layout.header.line} names {len(names)} columns, but the rows have {len(grid)}"
            raise InputError(f"{cause}; name each column, or set `separator` and `decimal`")
        names.insert(0, "")  # R writes no name above its row names
    if layout.header and any(map(is_number, names)):
        notes.append(Message.of("table.numeric_header", line=layout.header.line))

    blank = ("",) * len(layout.rows)
    pairs = [(name or "", cells or blank) for name, cells in zip_longest(names, grid)]
    kept = [(name, cells) for name, cells in pairs if any(cells) or not _NO_NAME.fullmatch(name)]
    if len(kept) < len(pairs):
        notes.append(Message.of("table.empty_columns", count=len(pairs) - len(kept)))
    while layout.header and len(kept) > 1 and _NO_NAME.fullmatch(kept[0][0]):
        if _are_readings(kept[0][1]):
            notes.append(Message.of("table.unnamed_column_kept"))
            break
        notes.append(Message.of("table.row_index"))
        del kept[0]
    return tuple(TextColumn(name, at, cells) for at, (name, cells) in enumerate(kept))


def _check_widths(rows: list[Record], most: int, least: int, separator: str | None, notes: list[Message]) -> None:
    """Refuse rows of more than `most` cells. Note rows of fewer than `least`, or refuse them if space-separated."""
    short = [record for record in rows if len(record.cells) < least]
    malformed = [record for record in rows if any(record.cells[most:])]
    if separator == WHITESPACE:  # nothing shows which cell is the missing one
        malformed += short
    if malformed:
        line, cells = malformed[0]
        remedy = "correct the line, put quotes around a cell that holds the separator, or set `separator`"
        raise InputError(f"line {line} has {len(cells)} cells where the table has {least}; {remedy}")
    if short:
        notes.append(Message.of("table.short_rows", lines=_lines_of(short)))


def _are_row_names(cells: Sequence[str]) -> bool:
    """Return whether a column looks like R's row names: all distinct, and text or numbers that start at 0 or 1."""
    return len(set(cells)) == len(cells) and (not any(map(is_number, cells)) or cells[0] in ("0", "1"))


def _are_readings(cells: Sequence[str]) -> bool:
    """Return whether a column holds fractions in no order. A row index is text, whole numbers or times in order."""
    readings = (to_number(cell, "," if "," in cell else ".") for cell in cells[:1000])
    numbers = np.array([number for number in readings if number is not None and abs(number) < np.inf])
    steps = np.diff(numbers)
    return bool(np.any(numbers % 1) and np.any(steps < 0) and np.any(steps > 0))


def _lines_between(records: list[Record], table: Table) -> list[Record]:
    """Return the empty lines of a sheet between its header and its last row, which its file leaves out."""
    first, last = table.lines[[0, -1]]
    lines = [record.line for record in records if record.line <= last]
    cells = ("",) * len(table.columns)
    gaps = (range(above + 1, below) for above, below in pairwise(lines) if below >= first)
    return [Record(line, cells) for gap in gaps for line in gap]


def _empty_rows(table: Table) -> Ints:
    """Return the lines that are rows of missing values. Raises InputError if they may as well be spacing or padding."""
    remedy = "write NaN for each missing value, or remove the lines"
    first, last = table.lines[[0, -1]]
    is_single_column = len(table.columns) == 1
    lines = [line for line, cells in table.empty_lines if len(cells) > 1 or (cells and is_single_column)]
    if is_single_column:
        blank = [line for line, cells in table.empty_lines if not cells and first < line < last]
        is_spaced_above = any(line < first for line, _ in table.empty_lines)
        if blank and np.ptp(np.diff(table.lines)) == 0 and (is_spaced_above or not table.columns[0].name):
            cause = f"a blank line follows every row from line {first}, and may be spacing or a missing value"
            raise InputError(f"{table.source}: {cause}; {remedy}")
        lines += blank
    trailing = [line for line in lines if line > last]
    if 2 * len(trailing) > len(lines):
        cause = f"the empty rows from line {trailing[0]} to the end may be a spreadsheet's padding, or missing values"
        raise InputError(f"{table.source}: {cause}; {remedy}")
    return np.array(sorted(lines), np.int64)
