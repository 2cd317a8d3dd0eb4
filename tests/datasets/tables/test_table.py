"""Tables as people publish and export them read as the clean file does, or are refused with the cause."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.notation import to_number
from noisyvote.datasets.tables.reader import read_numbers, read_table
from noisyvote.datasets.tables.table import ReadOptions, find_column
from noisyvote_hw.errors import InputError

BODY = "1.5,-2,1200\n2.25,3,15000\n-4.5,7,980\n"
CLEAN = "a,b,y\n" + BODY
VALUES = [[1.5, -2, 1200], [2.25, 3, 15000], [-4.5, 7, 980]]


@pytest.fixture
def read(tmp_path):
    def names_values_notes(text, **hints):
        (path := tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        table = read_table(path, ReadOptions(**hints))
        mark = table.decimal_mark(table.columns)
        values = np.column_stack([table.numbers(column, mark, "drop it") for column in table.columns])
        return [column.name for column in table.columns], values.tolist(), " ".join(map(str, table.notes))

    return names_values_notes


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,,\n", "\n  \n")),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " ", "   ", ", ", " ; ")),
        *(CLEAN.replace(",", separator).replace(".", ",") for separator in (";", "\t", " ")),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("-", "−"),
        '"a","b","y"\n"1,5",-2,1200\n"2,25",3,15000\n"-4,5",7,980\n',
        'a,b,y\n1.5,-2,"1,200"\n2.25,3,"15,000"\n-4.5,7,980\n',
        "a;b;y\n1,5;-2;1.200\n2,25;3;15 000\n-4,5;7;9,8E+02\n",
        "# a b y\n" + BODY.replace(",", " "),
    ],
)
def test_the_same_table_in_another_spelling(text, read):
    assert read(text) == (["a", "b", "y"], VALUES, "")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Board 7\n\n" + CLEAN, "line 1 as a title"),
        ("Rate,1000\nChannels,3\n\n" + CLEAN, "line 1 and 1 more"),
        ("a,b,y\nV,mA,Pa\n" + BODY, "line 2 as a title or units"),
        ("a,b,y\n-,-,-\n" + BODY, "line 2 as"),
        ("# logged at noon\n" + CLEAN, "a comment"),
        (CLEAN.replace("15000\n", "15000\na,b,y\n"), "a repeat of the header"),
        (CLEAN + "Total,8,17180\n", "line 5 as a total"),
        (CLEAN + "(3 rows)\n", "footer"),
        ("```csv\n" + CLEAN + "```\n", "footer"),
        (CLEAN.replace("\n", ",\n"), "empty columns"),
        ("".join(f"| {line.replace(',', ' | ')} |\n" for line in ("a,b,y\n---,---,---\n" + BODY).split()), "line 2"),
        (pd.DataFrame(VALUES, columns=list("aby")).to_csv(), "row index"),
        ('"a","b","y"\n' + "".join(f'"{at + 1}",{line}\n' for at, line in enumerate(BODY.split())), "row index"),
    ],
)
def test_what_is_passed_over_is_noted(text, note, read):
    names, values, notes = read(text)
    assert (names, values) == (["a", "b", "y"], VALUES)
    assert note in notes
    assert not re.search("Board|Rate|mA|noon|17180", notes)  # notes reach reports, which are handed on


def test_the_first_row_of_a_file_without_a_header_is_kept(read):
    assert read(BODY, header=False) == (["", "", ""], VALUES, "")
    assert read("Board 7, March\n" + BODY, header=False)[1] == VALUES
    assert np.array_equal(read("?,1,2\n" + BODY)[1], [[np.nan, 1, 2], *VALUES], equal_nan=True)


def test_a_first_line_of_numbers_is_noted(read):
    _, values, notes = read("400.5,410.5,0\n" + BODY)
    assert values == [[400.5, 410.5, 0], *VALUES]
    assert "No header was found, so line 1 is read as a row" in notes


@pytest.mark.parametrize(
    ("text", "first_column"),
    [
        ("a,b\n,\n1.5,2\n,\n\n3.5,4\n,\n\n", [None, 1.5, None, 3.5, None]),
        ("1.5\t2\n\t\n3.5\t4\n", [1.5, None, 3.5]),
        ("Link 4,,\n,,\na,b,c\n1.5,2,3\n3.5,4,5\n,,\nTotal,6,8\n", [1.5, 3.5]),
        ("a\n1.5\n\n\n2.5\n3.5\n\n", [1.5, None, None, 2.5, 3.5]),
        ("a\n1.5\n\n2.5\n", [1.5, None, 2.5]),
        (pd.DataFrame({"a": [None, 1.5, None, 2.5, None]}).to_csv(index=False), [None, 1.5, None, 2.5, None]),
    ],
)
def test_empty_rows_of_a_capture_are_missing_values(text, first_column, tmp_path):
    (path := tmp_path / "capture.csv").write_text(text)
    assert np.array_equal(read_numbers(path)[:, 0], np.array(first_column, float), equal_nan=True)


@pytest.mark.parametrize(
    ("text", "said"), [("a\n\n1.5\n\n2.5\n\n", "may be spacing"), ("a,b\n1.5,2\n,\n,\n", "from line 3 to the end")]
)
def test_empty_rows_that_may_be_padding_are_refused(text, said, tmp_path):
    (path := tmp_path / "capture.csv").write_text(text)
    with pytest.raises(InputError, match=said):
        read_numbers(path)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Supply,,heat\nvolts,amps,\n", ["volts", "amps", "heat"]),
        ("volts,Load,\n,amps,heat\n", ["volts", "amps", "heat"]),
        ("Supply,Supply,heat\nvolts,amps,\n", ["volts", "amps", "heat"]),
        ("Board 7,,\nSupply,,heat\nvolts,amps,\n", ["volts", "amps", "heat"]),
        ("Board 7,,\nvolts,amps,heat\nV,,W\n", ["volts", "amps", "heat"]),
        ("Supply,,heat\nvolts,amps,\nV,A,W\n", ["volts", "amps", "heat"]),
        ("Plant 7,,\nt,t,heat\n", ["t", "t", "heat"]),
        ("Sensor,,heat\n1,2,\n", ["1", "2", "heat"]),
    ],
)
@pytest.mark.parametrize("target", ["heat", -1])
def test_a_header_of_several_lines(header, names, target, read):
    assert read(header + BODY, target=target)[:2] == (names, VALUES)


def test_a_title_names_no_column(read):
    assert read("Plant 7,night shift,\nvolts,,heat\n" + BODY, target="heat")[0] == ["volts", "", "heat"]


def test_equal_names_take_the_name_of_their_group(read):
    names, values, _ = read("time,Inlet,,Outlet,\n,temp,flow,temp,head\n0.5,1,2,3,4\n1.5,5,6,7,9\n")
    assert names == ["time", "Inlet temp", "flow", "Outlet temp", "head"]
    assert values == [[0.5, 1, 2, 3, 4], [1.5, 5, 6, 7, 9]]


def test_an_unnamed_first_column_is_an_index_unless_it_holds_readings(read):
    assert read("Operator,Ann,,\n" + pd.DataFrame(VALUES, columns=list("aby")).to_csv())[:2] == (
        ["a", "b", "y"],
        VALUES,
    )
    assert read(",b,y\n" + BODY)[:2] == (["", "b", "y"], VALUES)


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("záťaž,prúd,teplo", "cp1250"),
        ("電圧,電流,ソース", "shift_jis"),
        ("Größe,Stück,à côté", "cp850"),
        ("Größe,Ångström,°C", "mac_roman"),
    ],
)
def test_any_code_page_gives_the_same_numbers(names, encoding, read):
    assert read(f"{names}\n{BODY}".encode(encoding))[1] == VALUES


@given(st.text(st.characters(codec="utf-8"), min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@settings(derandomize=True, deadline=None)
def test_unicode_is_never_misdecoded(text, encoding):
    assert files.decode_text(f"a,{text}".encode(encoding)) == f"a,{text}"


def test_headers_of_numbers(read):
    assert read("400,410,y\n" + BODY)[:2] == (["400", "410", "y"], VALUES)
    assert read("0,1,2\n" + BODY)[:2] == (["0", "1", "2"], VALUES)
    assert read("7,3,5\n" + BODY, header=True)[:2] == (["7", "3", "5"], VALUES)


@pytest.mark.parametrize("marker", ["", "?", "NA", "n/a", "NaN", "null", "#DIV/0!", "-", "-999.0", "OVLD"])
def test_missing_markers(marker, read):
    values = read(CLEAN.replace(",3,", f",{marker},"), missing=("-999", "ovld"))[1]
    assert np.argwhere(np.isnan(values)).tolist() == [[1, 1]]


@pytest.mark.parametrize(("decimal", "first"), [(".", 1234), (",", 1.234)])
def test_a_doubtful_mark_is_settled_by_the_user(decimal, first, read):
    assert read("x\ty\n1,234\t2\n2,345\t3\n", decimal=decimal)[1][0] == [first, 2]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no rows"),
        ("a,b,y\n", "no rows under the header"),
        (b"PK\x03\x04\0\0", "a zip archive"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "an old Excel workbook"),
        (b"\x01\x02\0\0", "not text"),
        ("+1 1:0.7 3:-1 4:2e-3\n-1 2:0.5\n", "LIBSVM"),
        ('[{"a": 1, "y": 2}]', "JSON"),
        (CLEAN.replace("2.25", "2.2S"), "line 3: '2.2S' in column 'a' is not a number"),
        (CLEAN.replace("980", "oops"), "line 4: 'oops'"),
        (CLEAN.replace("980", "1_000"), "line 4: '1_000'"),
        (CLEAN.replace("980", "inf"), "line 4: 'inf' in column 'y' is beyond"),
        (CLEAN.replace("15000", "15,000"), "line 3 has 4 cells"),
        (CLEAN.replace("2.25", '"2.25'), 'line 3 .* " without its pair'),
        (BODY.replace("-2", "oops"), "could be the header or a row"),
        ("1 2 3\n4 5 6\n7 8\n", "line 3 has 2 cells"),
        ("day;y\n01.02.2024;1\n02.02.2024;3\n", "'01.02.2024' in column 'day'"),
        ("x;y\n1.234;2\n2.345;3\n", "decimals or thousands"),
        ("x;y\n1.5;2\n2,5;3\n", "decimal point .* and a decimal comma"),
        ("1,5\n2,25\n", "one number or two"),
        ("a,y\n1,5,2,5\n2,5,3,5\n", "names 2 columns, but the rows have 4"),
    ],
)
def test_refusals(text, said, read):
    with pytest.raises(InputError, match=said):
        read(text)


@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_BYTES", 20), ("MAX_LINES", 3), ("MAX_COLUMNS", 2), ("MAX_CELLS", 11)]
)
def test_the_size_limits(limit, size, read, monkeypatch):
    monkeypatch.setattr(files, limit, size)
    with pytest.raises(InputError, match="past the limit"):
        read(CLEAN)


def test_finding_a_column():
    names = ["x", "X", "Température  A", "y", "y"]
    assert [find_column(names, which, "t") for which in ("X", "tempe\u0301rature a", -1, 0)] == [1, 2, 4, 0]
    for which, said in ("y", "2 columns named"), (5, "0 to 4"), ("Temperature", "did you mean"):
        with pytest.raises(InputError, match=said):
            find_column(names, which, "t")


@given(st.floats(-1e15, 1e15), st.sampled_from(["", ",.3f", ".6e"]))
@settings(derandomize=True, deadline=None)
def test_numbers_read_as_python_writes_them(value, form):
    text = format(value, form)
    swapped = text.translate(str.maketrans(".,", ",."))
    assert to_number(text, ".") == to_number(swapped, ",") == float(text.replace(",", ""))


@given(
    shape=st.tuples(st.integers(2, 8), st.integers(1, 5)),
    seed=st.integers(0, 1000),
    style=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", "."), ("|", ".")]),
    header=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@settings(derandomize=True, deadline=None, max_examples=200)
def test_what_pandas_writes_is_read_back(shape, seed, style, header, quoting, tmp_path_factory):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "written.csv"
    values = rng.normal(size=shape) * 10.0 ** rng.integers(-9, 9, shape[1])
    table = pd.DataFrame(values).add_prefix("v").map(lambda value: repr(value).replace(".", style[1]))
    table.to_csv(path, sep=style[0], header=header, index=False, quoting=quoting)
    assert read_numbers(path, decimal=style[1] if shape[1] == 1 else None).tolist() == values.tolist()
