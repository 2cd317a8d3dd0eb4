"""Deciding which records are a table's data rows, and which are its title, header, comments, totals and footer.

| In the file | What happens |
|---|---|
| Commas, semicolons, tabs, bars or spaces; a byte-order mark; blank lines; decimal commas; thousands marks | They are
  read |
| Text in UTF-8, UTF-16 or Windows-1252 | It is read. Other code pages give the right numbers, but may garble names |
| Title, unit and comment lines; a repeated header; a stray cell below the table | They are skipped, with a note |
| A header of several lines, or with merged cells | Each column takes its own name. Equal names get their group's in
  front, as in `Inlet temp` |
| A cell that is merged over several rows | Its value belongs to each row |
| Totals, subtotals and means | They are skipped, with a note, if the label or formula leaves no doubt or the numbers
  add up. One with neither a label nor a formula is read as a row |
| Empty columns without a name; an unnamed row index | They are ignored, and column indices do not count them |
| A first line of numbers | It is read as a row, with a note |
| Labels such as `2.1` and `2.10`, or `01` and `1` | They are kept apart, so quote such a `positive`. Only `1`, `+1` and
  `1.0` are one |
| Case, spacing and a last full stop | They do not tell labels apart. In categories, spelling and case count |
| A number under `missing` | It is a gap, also where float32 or float16 has rounded it. Where gaps are kept, 0 marks
  only features, as in a sparse matrix |
| In a `measured` recording, a line such as `,,`, or a blank line within one column | It is a row of lost words. It is
  refused where it may be double spacing or padding |
| A row without a target, or under `gaps: drop` without a feature | It is dropped and counted. Gaps are never filled |
| Among more than two classes, one with under five rows | It is kept, with a warning |
| A date or an identifier that is written as a plain number | It is read as a feature |
| Text or dates in a feature that is not `categorical`; formulas that were never calculated; a lone class; a row with
  too many cells | They are refused, with the place and the remedy |
| `1,234` where it may be either number; a first line that may be a header or a row | They are refused until `decimal`
  or `header` says which |

A workbook's table is on `sheet`, or else on the first visible sheet that has the target's name and rows of numbers.
Hidden rows and columns count, and formulas give their saved values. In a data frame or a Parquet file every row is
data, and `NA`, `null` and `missing` are names among labels and categories. In an `.npz` file, `target` names one array,
and the others are flattened into features in row-major order. Old `.xls` workbooks, zip archives, JSON, LIBSVM files
and pickled arrays are refused.

A table has at most 2,000,000 lines, 1,000,000 columns, 50,000,000 cells and 100 MB of text once unpacked, or 500 MB of
a workbook's XML. Its numbers lie within ±1e30. Classification has 2 to 256 classes, which are numbered in sorted order,
numbers before text, unless an imported model has an order of its own.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from noisyvote.datasets.tables.header import commented_header, find_header, holds_name, join_header
from noisyvote.datasets.tables.notation import UNCALCULATED, is_number
from noisyvote.datasets.tables.profile import MARGIN, RowProfile
from noisyvote.datasets.tables.records import Record
from noisyvote.datasets.tables.table import ReadOptions
from noisyvote.datasets.tables.totals import find_totals
from noisyvote_hw.errors import InputError

TITLE = "title"


@dataclass(frozen=True)
class Layout:
    """A file's records, sorted into the header, the data rows and those to skip."""

    header: Record | None
    rows: list[Record]
    width: int  # the usual number of cells in a row
    skipped: dict[str, list[Record]]  # by their role in the file, such as "comment"
    empty: list[Record]  # the lines without a value that lie under the header and over any footer


def find_layout(records: list[Record], options: ReadOptions, formula_totals: Collection[int] = ()) -> Layout:
    """Sort the records into the header, the data rows and those to skip.

    `formula_totals` has the lines of a workbook whose formulas sum up other rows.
    """
    markers = options.markers | {UNCALCULATED}
    empty = [record for record in records if not any(record.cells)]
    records, comments = _without_comments([record for record in records if any(record.cells)], markers)
    if not records:
        raise InputError("there are no rows; give a table with one row a line")
    profile = RowProfile(records, markers)

    header, header_lines, start = _header_and_first_row(records, comments, profile, options)
    body = records[start:]
    header_cells = [line.cells for line in header_lines if profile.words(line)]
    repeats = [record for record in body if record.cells in header_cells]
    rows = _without(body, repeats)
    totals = find_totals(rows, profile, _target_column(header, options, profile), formula_totals)
    rows = _without(rows, totals)
    end = _start_of_footer(rows, header, profile)
    if end == 0:
        raise InputError("there are no rows under the header; give a table with one row a line")

    skipped = {
        TITLE: _without(records[:start], header_lines),
        "comment": _without(comments, header_lines),
        "header": repeats,
        "total": totals,
        "footer": rows[end:],
    }
    above_rows = max((record.line for record in (*records[:start], *header_lines)), default=0)
    last_row = rows[end - 1]
    ends_the_file = last_row is body[-1] or body[-1] in repeats
    empty = [record for record in empty if record.line > above_rows and (ends_the_file or record.line < last_row.line)]
    return Layout(header, rows[:end], profile.width, {why: found for why, found in skipped.items() if found}, empty)


def _without(records: list[Record], unwanted: list[Record]) -> list[Record]:
    if not unwanted:
        return records
    lines = {record.line for record in unwanted}
    return [record for record in records if record.line not in lines]


def _without_comments(records: list[Record], markers: frozenset[str]) -> tuple[list[Record], list[Record]]:
    """Split the records into those to keep and the comments, which start with #."""
    hashed = [record for record in records if record.cells[0][:1] == "#" and record.cells[0].lower() not in markers]
    numbered = [record for record in hashed if re.match(r"#\w", record.cells[0]) and any(map(is_number, record.cells))]
    if 2 * len(numbered) >= len(records):  # a column of names such as #12
        return records, []
    return _without(records, hashed), hashed


def _header_and_first_row(
    records: list[Record], comments: list[Record], profile: RowProfile, options: ReadOptions
) -> tuple[Record | None, list[Record], int]:
    """Return the header if there is one, the lines that it is made of, and the index of the first data row."""
    main = None if options.header is False else find_header(records, profile, options.header, options.known_name)
    if main is not None:
        header, span = join_header(records, main, profile)
        below = (at for at in range(span.stop, len(records)) if not _is_units_or_rule(records[at], profile))
        return header, records[span.start : span.stop], next(below, len(records))
    start = next((at for at, record in enumerate(records) if not profile.is_remark(record)), len(records))
    if options.header is False or start == len(records):
        return None, [], start
    if commented := commented_header(comments, records[start].line, profile):
        return commented, [commented], start
    if options.header:
        return records[start], [records[start]], start + 1
    return None, [], start


def _is_units_or_rule(record: Record, profile: RowProfile) -> bool:
    """Return whether a record under the header gives the columns' units, or is only a line of dashes."""
    if len(profile.used) <= 1:
        return False
    is_rule = not "".join(record.cells).strip("-–—=:")
    is_mostly_words = 2 * len(profile.words(record)) >= len(profile.numeric)
    return is_rule or (is_mostly_words and profile.is_prose(record))


def _target_column(header: Record | None, options: ReadOptions, profile: RowProfile) -> int | None:
    """Return the index of the target among a record's cells, if it can be told."""
    if isinstance(options.target, int):
        return profile.used[options.target] if -len(profile.used) <= options.target < len(profile.used) else None
    if header is None or options.target is None:
        return None
    named = (at for at, cell in enumerate(header.cells) if holds_name(Record(header.line, (cell,)), options.target))
    return next(named, None)


def _start_of_footer(rows: list[Record], header: Record | None, profile: RowProfile) -> int:
    """Return the index at which the footer starts, or len(rows) if there is none."""
    end = len(rows)
    while end > max(0, len(rows) - MARGIN) and _is_footer(rows, end - 1, header, profile):
        end -= 1
    return end


def _is_footer(rows: list[Record], at: int, header: Record | None, profile: RowProfile) -> bool:
    """Return whether this record is a closing rule, a closing remark, or a stray cell outside the table."""
    record = rows[at]
    is_rule = len(record.cells) == 1 < profile.width and not any(map(str.isalnum, record.cells[0]))
    stands_apart = at > 0 and record.line > rows[at - 1].line + 1
    is_stray = stands_apart and header is not None and not any(map(all, zip(header.cells, record.cells, strict=False)))
    signs_of_text = [stands_apart, profile.is_remark(record), profile.is_prose(record)]
    return is_rule or is_stray or sum(signs_of_text) >= 2
