"""Workbooks as people make them give the plain table's rows, or are refused with the cause."""

import tracemalloc
from zipfile import ZipFile

import numpy as np
import pytest

from noisyvote.datasets.section import Data
from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.reader import read_numbers
from noisyvote_hw.errors import InputError

openpyxl = pytest.importorskip("openpyxl")

HEADER = ["volts", "amps", "heat"]
ROWS = np.random.default_rng(0).uniform(1, 5, (12, 3)).round(2).tolist()


@pytest.fixture
def book():
    return openpyxl.Workbook()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def fill(sheet, rows):
    for row in rows:
        sheet.append(row)
    return sheet


def load(path, **keys):
    return Data(
        file=path, **{"target": "heat", "task": "regression", "train_fraction": 1, "evaluate_on": "train"} | keys
    )


def rows_of(data):
    rows = data.split(np.random.default_rng(0)).training
    return np.column_stack([rows.features, rows.targets]).tolist()


def rewrite(path, old, new):
    """Change a workbook's XML, to get what other programs than openpyxl write."""
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in parts.values())
    with ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new))


@pytest.mark.parametrize("target", ["heat", -1])
@pytest.mark.parametrize(
    ("first", "state"),
    [
        ([HEADER, *ROWS[:5]], "hidden"),
        ([HEADER, *ROWS[:5]], "veryHidden"),
        ([], "visible"),
        ([["Heat run"], ["Version", 3], ["Boards", 12]], "visible"),
        ([["Column", "Meaning"], ["volts", "Supply"], ["heat", "Loss"]], "visible"),
    ],
)
def test_the_table_is_found_behind_a_hidden_sheet_or_a_cover(first, state, target, book, path):
    fill(book.active, first).sheet_state = state
    book.active = fill(book.create_sheet("Plant 7"), [HEADER, *ROWS])
    book.save(path)
    data = load(path, target=target)
    assert rows_of(data) == ROWS
    assert tuple(map(str, data.cautions)) == ("Read sheet 2 of 2; `sheet` names another.",)


def test_a_short_table_before_a_longer_one_needs_the_key(book, path):
    fill(book.active, [HEADER, *ROWS[:2]]).title = "Means"
    fill(book.create_sheet("Log"), [HEADER, *ROWS])
    book.save(path)
    with pytest.raises(InputError, match="'Means' or the longer 'Log'; name one under `sheet`"):
        load(path).load()
    assert rows_of(load(path, sheet="Means")) == ROWS[:2]


def test_a_failure_among_several_sheets_names_the_key(book, path):
    fill(book.active, [HEADER, *ROWS])
    book.create_sheet("Notes")
    book.save(path)
    with pytest.raises(InputError, match=r"`sheet` names another\) has no column 'watts'"):
        load(path, target="watts").load()


@pytest.mark.parametrize("saved", [b"<v />", b"<v>0</v>"])
def test_formulas_without_values_are_refused_only_where_they_are_used(saved, book, path):
    fill(book.active, [[*HEADER, "watts"], *([*row, f"=A{at}*B{at}"] for at, row in enumerate(ROWS, 2))])
    book.save(path)
    rewrite(path, b"</f><v />", b"</f>" + saved)
    for read in (load(path).load, load(path, target="watts").load, lambda: read_numbers(path)):
        with pytest.raises(InputError, match="line 2: the formulas in column 'watts' were never calculated"):
            read()
    assert rows_of(load(path, drop="watts")) == ROWS


def test_formulas_that_were_calculated_may_be_zero(book, path):
    fill(book.active, [["alarm", *HEADER], *(["=IF(B2>9,1,0)", *row] for row in ROWS)])
    book.calculation.fullCalcOnLoad = False
    book.save(path)
    rewrite(path, b"</f><v />", b"</f><v>0</v>")
    assert rows_of(load(path)) == [[0, *row] for row in ROWS]


def test_a_row_of_formulas_over_the_rows_above_is_a_summary(book, path):
    fill(book.active, [HEADER, *ROWS, [f"=AVERAGE({column}2:{column}13)" for column in "ABC"]])
    book.save(path)
    data = load(path)
    assert (rows_of(data), data.facts.dropped_rows) == (ROWS, 0)


@pytest.mark.parametrize("target", ["heat", -1])
@pytest.mark.parametrize(
    ("header", "merged"),
    [
        ([["volts", "Load", None], [None, "amps", "heat"]], ["A1:A2", "B1:C1"]),
        ([["Supply", None, "heat"], ["volts", "amps", None]], ["A1:B1", "C1:C2"]),
        ([["volts", "amps", "heat"], [None, "A", "W"]], ["A1:A2"]),
        ([["Board 7"], [], HEADER], ["A1:C2"]),
    ],
)
def test_merged_headers(header, merged, target, book, path):
    sheet = fill(book.active, [*header, *ROWS])
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(path)
    data = load(path, target=target)
    assert (data.feature_names, rows_of(data)) == (("volts", "amps"), ROWS)


def test_a_cell_merged_over_rows_belongs_to_each(book, path):
    fill(book.active, [HEADER, *ROWS]).merge_cells("A2:A4")
    book.save(path)
    assert rows_of(load(path)) == [[ROWS[0][0], *row[1:]] for row in ROWS[:3]] + ROWS[3:]


def test_an_empty_row_of_a_capture_is_a_row_of_lost_words(book, path):
    fill(book.active, [HEADER, ROWS[0], [], ROWS[1]])
    book.save(path)
    assert np.array_equal(read_numbers(path), [ROWS[0], [np.nan] * 3, ROWS[1]], equal_nan=True)


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("stray", [" ", "x", 7])
def test_a_stray_cell_far_from_the_table_costs_no_memory(stray, book, path):
    fill(book.active, [HEADER, *ROWS])["XFD1048576"] = stray
    book.save(path)
    data = load(path)
    assert peak_bytes(data.load) < 50e6
    assert (rows_of(data), data.facts.dropped_rows) == (ROWS, 0)


def test_too_many_rows_are_refused_before_they_are_parsed(book, path, monkeypatch):
    fill(book.active, [HEADER, *ROWS])
    book.save(path)
    monkeypatch.setattr(files, "MAX_LINES", 10)
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(InputError, match="past the limit of 10 lines"):
        load(path).load()


def test_a_row_wider_than_any_sheet_is_refused(book, path):
    fill(book.active, [HEADER, *ROWS[:1]])
    book.save(path)
    rewrite(path, b"</sheetData>", b"<row>" + b"<c/>" * 100_000 + b"</row></sheetData>")
    with pytest.raises(InputError, match="a row has over 16,384 cells"):
        load(path).load()


def test_cells_scattered_over_a_huge_grid_are_refused(book, path):
    for at in range(1, 2001):
        book.active.cell(at, at, 1.5)
    book.save(path)
    with pytest.raises(InputError, match="scattered over 2,000 rows and 2,000 columns"):
        load(path).load()
