"""A table reads the same in every form in which it can be saved."""

import gzip
import sys

import numpy as np
import pandas as pd
import pytest

from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.reader import read_table
from noisyvote.datasets.tables.table import ReadOptions
from noisyvote_hw.errors import InputError

pytest.importorskip("openpyxl")
pytest.importorskip("pyarrow")

FRAME = pd.DataFrame({"inlet (°C)": [1.234, -2.5e-7, None], "µs": [1200, 3, 4], "on": [True, False, True]})
SAVERS = {
    "utf8.csv": lambda frame, path: frame.to_csv(path, index=False),
    "windows.csv": lambda frame, path: frame.to_csv(path, index=False, encoding="cp1252", lineterminator="\r\n"),
    "unicode.txt": lambda frame, path: frame.to_csv(path, index=False, encoding="utf-16", sep="\t"),
    "packed.CSV.GZ": lambda frame, path: frame.to_csv(path, index=False, compression="gzip"),
    "book.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "log.parquet": lambda frame, path: frame.to_parquet(path),
}


def read(path, **hints):
    table = read_table(path, ReadOptions(**hints))
    mark = table.decimal_mark(table.columns)
    return pd.DataFrame({column.name: table.numbers(column, mark, "") for column in table.columns})


@pytest.mark.parametrize("name", SAVERS)
def test_every_form_gives_the_same_names_and_numbers(name, tmp_path):
    SAVERS[name](FRAME, tmp_path / name)
    assert read(tmp_path / name).equals(FRAME.astype(float))


@pytest.mark.parametrize("name", ["book.xlsx", "log.parquet"])
def test_stored_numbers_do_not_depend_on_the_decimal_mark(name, tmp_path):
    SAVERS[name](FRAME, tmp_path / name)
    assert read(tmp_path / name, decimal=",").equals(FRAME.astype(float))


def test_float32_keeps_its_exact_value(tmp_path):
    pd.DataFrame({"a": np.float32([0.1, 1 / 3])}).to_parquet(path := tmp_path / "t.parquet")
    assert read(path)["a"].tolist() == np.float32([0.1, 1 / 3]).tolist()


def test_sheets_and_a_table_away_from_the_corner(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        FRAME.to_excel(book, sheet_name="March", index=False, startrow=3, startcol=1)
        book.sheets["March"]["A1"] = "Board 7"
        FRAME[::-1].to_excel(book, sheet_name="April", index=False)
    table = read_table(path, ReadOptions())
    assert table.lines.tolist() == [5, 6, 7]
    assert "sheet 1 of 2" in str(table.notes[0])
    assert read(path).equals(FRAME.astype(float))
    assert read(path, sheet="April")["µs"].tolist() == [4, 3, 1200]
    with pytest.raises(InputError, match="did you mean 'April'"):
        read(path, sheet="Apri")


@pytest.mark.parametrize("name", ["packed.CSV.GZ", "book.xlsx", "log.parquet"])
def test_a_file_cut_short_is_refused(name, tmp_path):
    SAVERS[name](FRAME, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="save it again"):
        read(path)


def test_the_limit_is_on_the_unpacked_table(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 20_000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1.5,2\n" * 5000))
    long = pd.DataFrame({"a": [1.5] * 3000})
    long.to_excel(tmp_path / "t.xlsx", index=False)
    words = pd.DataFrame({"a": ["1.5" + "0" * 1000] * 100})
    words.to_parquet(tmp_path / "plain.parquet", use_dictionary=False)
    words.to_parquet(tmp_path / "delta.parquet", use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 2 * files.MAX_BYTES
        with pytest.raises(InputError, match="past the limit"):
            read(path)


@pytest.mark.parametrize(("name", "module"), [("book.xlsx", "openpyxl"), ("log.parquet", "pyarrow.parquet")])
def test_a_missing_extra_gives_the_install_command(name, module, tmp_path, monkeypatch):
    SAVERS[name](FRAME, tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"pip install {module.partition('.')[0]}`"):
        read(tmp_path / name)


def test_a_long_text_that_fills_a_parquet_column_is_held_once(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet

    rows = 2000
    long = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * 200_000])
    columns = {"note": long, "lists": [[1]] * rows, "a": np.arange(rows) / 4}
    pyarrow.parquet.write_table(pa.table(columns), path := tmp_path / "t.parquet", store_schema=False)
    table = read_table(path, ReadOptions())
    assert table.numbers(table.column("a"), ".", "").tolist() == columns["a"].tolist()
    assert len(set(map(id, table.column("note").cells))) == 1
    with pytest.raises(InputError, match="column 'lists': it holds lists"):
        table.is_empty(table.column("lists"))
