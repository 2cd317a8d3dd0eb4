"""Reading the records of an Excel workbook, from the sheet that holds the table.

Only the cells that hold something are kept, so that a stray cell far from the table costs nothing.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, ZipInfo

from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.header import holds_name
from noisyvote.datasets.tables.notation import UNCALCULATED, Decimal, is_number, spell_value
from noisyvote.datasets.tables.profile import MARGIN
from noisyvote.datasets.tables.records import Record
from noisyvote.datasets.tables.table import ReadOptions
from noisyvote_hw.errors import InputError, suggest

_XML_BYTES_PER_BYTE = 5  # a sheet's XML is about this much larger than the same cells as CSV
_PARSED_BYTES_PER_BYTE = 4  # the parts that openpyxl parses whole, such as the styles, are held to a lower limit
_PARSED_WHOLE = re.compile(r"(styles|workbook|Content_Types\])\.xml$|\.rels$")
_ROW_TAG = re.compile(rb"<(?:\w+:)?row[ >/]")
_SHEET_COLUMNS = 16_384
_LONG_SHEET = 10  # rows of numbers
_SPARSEST = 0.01  # the least share of filled cells in a grid of more than _SMALL_GRID cells
_SMALL_GRID = 2_000_000
_SUMMARY_FORMULA = re.compile(  # such as SUM(C2:C21); the groups are the column and the two rows
    r"\+?(?:SUM|SUBTOTAL|AVERAGE|MEDIAN|MIN|MAX|STDEV[.\w]*)\((?:\d+,)?\$?([A-Z]+)\$?(\d+):\$?\1\$?(\d+)\)"
)

_Rows = dict[int, dict[int, str]]  # the filled cells, by line and by column


@dataclass(frozen=True)
class Sheet:
    """The records of one sheet, without its empty lines and columns."""

    name: str
    position: int  # among the workbook's sheets, from 1
    sheet_count: int
    records: list[Record]
    formula_totals: set[int]  # the lines with a formula that sums up the cells above or below it


def read_sheet(path: Path, options: ReadOptions) -> Sheet:
    """Read the sheet that the user named, or else the first visible sheet that holds a table."""
    openpyxl = files.import_extra("openpyxl")
    with files.explaining_failures("an Excel workbook"), catch_warnings(action="ignore"):  # of unknown styles
        with path.open("rb") as file:
            start = file.read(8)
        if re.match(files.OLD_WORKBOOK, start):
            files.refuse_other_formats(start)
        with ZipFile(path) as archive:
            _check_archive(archive)
            is_uncalculated = _awaits_calculation(archive)
        with closing(openpyxl.load_workbook(path, read_only=True, keep_links=False)) as book:
            worksheet = _choose_sheet(book.worksheets, options)
            reader = _SheetReader(worksheet, options.decimal or ".")
            records = reader.records(is_uncalculated)
            position = book.worksheets.index(worksheet) + 1
            return Sheet(worksheet.title, position, len(book.worksheets), records, reader.formula_totals)


def _check_archive(archive: ZipFile) -> None:
    """Refuse a workbook that is past the limits, before any of it is parsed."""
    parts = archive.infolist()
    files.check_size(size=sum(part.file_size for part in parts) // _XML_BYTES_PER_BYTE)
    for part in parts:
        if _PARSED_WHOLE.search(part.filename):
            files.check_size(size=part.file_size * _PARSED_BYTES_PER_BYTE)
        elif part.filename.endswith("sharedStrings.xml"):
            files.check_size(size=part.file_size // 2)  # half of it is tags
        elif "worksheets/" in part.filename and part.filename.endswith(".xml"):
            _check_rows(archive, part)


def _check_rows(archive: ZipFile, sheet: ZipInfo) -> None:
    """Refuse a sheet with too many rows, or with rows wider than a sheet can be, by counting the tags in its XML."""
    rows = 0
    with archive.open(sheet) as xml:
        while piece := xml.read(2**22):
            new_rows = len(_ROW_TAG.findall(piece))
            if piece.count(b"<c ") + piece.count(b"<c>") + piece.count(b"<c/") > (new_rows + 1) * _SHEET_COLUMNS:
                raise InputError(f"it is damaged, as a row has over {_SHEET_COLUMNS:,} cells; save it again")
            rows += new_rows
            files.check_size(lines=rows)


def _awaits_calculation(archive: ZipFile) -> bool:
    """Return whether the program that wrote the workbook left its formulas for a spreadsheet to calculate."""
    for name in archive.namelist():
        if name.endswith("/workbook.xml"):
            settings = fromstring(archive.read(name)).find("{*}calcPr")
            if settings is not None:
                on_load = settings.get("fullCalcOnLoad") in ("1", "true")
                return on_load or settings.get("calcOnSave") in ("0", "false")
    return False


def _choose_sheet(worksheets: list[Any], options: ReadOptions) -> Any:
    """Return the named sheet, or else the likeliest visible one. Among equals that is the first."""
    if options.sheet is not None:
        by_name = {worksheet.title: worksheet for worksheet in worksheets}
        if options.sheet not in by_name:
            raise InputError(f"it has no sheet '{options.sheet}'; {suggest(options.sheet, by_name)}")
        return by_name[options.sheet]
    visible = [worksheet for worksheet in worksheets if worksheet.sheet_state == "visible"]
    if not visible:
        names = ", ".join(repr(worksheet.title) for worksheet in worksheets) or "none"
        raise InputError(f"it has no visible sheet of cells; name one under `sheet` (hidden: {names})")
    if len(visible) == 1:
        return visible[0]
    glimpses = [_glimpse(worksheet, options.known_name) for worksheet in visible]
    best = max(glimpses, key=lambda glimpse: glimpse.rank)
    longer = [glimpse for glimpse in glimpses if glimpse.rank == best.rank and glimpse.is_long]
    if longer and not best.is_long:
        cause = f"its table may be the short sheet '{best.worksheet.title}' or the longer '{longer[0].worksheet.title}'"
        raise InputError(f"{cause}; name one under `sheet`")
    return best.worksheet


class _Glimpse(NamedTuple):
    """What the first lines of a sheet show."""

    worksheet: Any
    rank: tuple[bool, bool, bool]  # whether its header names the target, it has rows of numbers, and it has any cell
    is_long: bool  # whether it has more rows of numbers than a cover or a summary would


def _glimpse(worksheet: Any, known_name: str | None) -> _Glimpse:
    """Look at a sheet's first lines. A cover sheet may mention the target too, and list numbers such as a version."""
    with closing(_SheetReader(worksheet, ".").rows()) as rows:
        top = [Record(line, tuple(cells.values())) for line, cells in islice(rows, MARGIN)]
    numbers = [sum(map(is_number, record.cells)) for record in top]
    widest = max(top, key=lambda record: len(record.cells), default=None)
    headers = [record for record, count in zip(top, numbers, strict=True) if count == 0 or record is widest]
    names_target = known_name is None or any(holds_name(record, known_name) for record in headers)
    is_long = sum(count >= 1 for count in numbers) >= _LONG_SHEET
    has_rows = is_long or sum(count >= 2 for count in numbers) >= 2
    return _Glimpse(worksheet, (names_target, has_rows, bool(top)), is_long)


class _SheetReader:
    """Reads a sheet's cells as text, and notes what their formulas reveal."""

    def __init__(self, worksheet: Any, mark: Decimal) -> None:
        self._worksheet = worksheet
        self._mark = mark
        self._merged: list[Any] = []
        self._zero_formulas: dict[int, list[int]] = defaultdict(list)  # the lines of those whose value is 0, by column
        self._calculated_columns: set[int] = set()  # with a formula of any other value
        self.formula_totals: set[int] = set()

    def records(self, is_uncalculated: bool) -> list[Record]:
        """Return the whole sheet. In a workbook that `is_uncalculated`, formulas that are all 0 are placeholders."""
        rows: _Rows = {}
        filled = 0
        for line, cells in self.rows():
            rows[line] = cells
            filled += len(cells)
            files.check_size(lines=line, cells=filled)
        if is_uncalculated:
            for column in self._zero_formulas.keys() - self._calculated_columns:
                for line in self._zero_formulas[column]:
                    rows[line][column] = UNCALCULATED
        columns = sorted({column for cells in rows.values() for column in cells})
        grid = len(rows) * len(columns)
        files.check_size(cells=grid)
        if grid > _SMALL_GRID and filled < _SPARSEST * grid:
            cause = f"its {filled:,} cells are scattered over {len(rows):,} rows and {len(columns):,} columns"
            raise InputError(f"{cause}; delete those that lie outside the table")
        self._fill_merged(rows)
        records = []
        for line in sorted(rows):
            cells = rows.pop(line)
            records.append(Record(line, tuple(cells.get(column, "") for column in columns)))
        return records

    def rows(self) -> Generator[tuple[int, dict[int, str]], None, None]:
        """Yield the number and the filled cells of each line that has any.

        This uses the parser behind openpyxl's sheets. Its public rows have a cell for every empty place, and either a
        formula or its value.
        """
        from openpyxl.worksheet._reader import WorkSheetParser

        book = self._worksheet.parent
        strings = [text.strip() for text in self._worksheet._shared_strings]
        with self._worksheet._get_source() as xml:
            parser = WorkSheetParser(xml, strings, True, book.epoch, book._date_formats, book._timedelta_formats)
            parse_value = parser.parse_cell
            parser.parse_cell = lambda element: self._column_and_text(element, parse_value(element))
            for line, cells in parser.parse():
                parser.row_dimensions.clear()
                if filled := {column: text for column, text in cells if text}:
                    yield line, filled
        if parser.merged_cells:
            self._merged = parser.merged_cells.mergeCell

    def _column_and_text(self, element: Any, cell: dict[str, Any]) -> tuple[int, str]:
        """Return a cell's column and text, given its XML element and what openpyxl read from that."""
        line, column, value = cell["row"], cell["column"], cell["value"]
        formula = next((child for child in element if child.tag.endswith("}f")), None)
        if formula is not None:
            if _sums_own_column(formula.text or "", line, column):
                self.formula_totals.add(line)
            gave_empty_text = element.get("t") == "str" and element.find("{*}v") is not None
            if value is None and not gave_empty_text:
                return column, UNCALCULATED
            if value == 0:
                self._zero_formulas[column].append(line)
            elif value is not None:
                self._calculated_columns.add(column)
        return column, "" if value is None else spell_value(value, self._mark)

    def _fill_merged(self, rows: _Rows) -> None:
        """Give the value of a cell that is merged downwards to each of the rows that it spans."""
        lines = sorted(rows)
        for merged in self._merged:
            if text := rows.get(merged.min_row, {}).get(merged.min_col):
                for line in lines[bisect_left(lines, merged.min_row) : bisect_right(lines, merged.max_row)]:
                    rows[line][merged.min_col] = text


def _sums_own_column(formula: str, line: int, column: int) -> bool:
    """Return whether a formula is just a sum, mean or the like of other rows in its own column."""
    from openpyxl.utils import column_index_from_string

    found = _SUMMARY_FORMULA.fullmatch(formula)
    if found is None:
        return False
    return column_index_from_string(found[1]) == column and not int(found[2]) <= line <= int(found[3])
