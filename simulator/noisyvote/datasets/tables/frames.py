"""Tables whose columns have types: pandas data frames, Parquet files and NumPy arrays.

Every row of such a table is data, and its lines are its rows, counted from 1. Numbers never pass through text, and a
column of a Parquet file is read only if it is used.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.notation import Decimal, spell_value
from noisyvote.datasets.tables.table import Column, ReadOptions, Table
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError


class Frame:
    """A copy of a user's pandas data frame, so that later changes to that do not reach a scenario."""

    def __init__(self, given: Any) -> None:
        import pandas as pd

        if not isinstance(given, pd.DataFrame):
            raise InputError(f"takes a pandas data frame, not a {type(given).__name__}; a path goes under `file`")
        self.frame = given.copy()

    def __repr__(self) -> str:
        rows, columns = self.frame.shape
        return f"a data frame of {rows:,} rows and {columns:,} columns"


class _TypedColumn(Column):
    """A column whose values are a pandas Series, which `load` returns when it is first needed."""

    is_typed = True

    def __init__(self, name: str, index: int, load: Callable[[], Any], is_categorical: bool, mark: Decimal) -> None:
        super().__init__(name, index)
        self.is_categorical = is_categorical
        self._load = load
        self._mark = mark

    @cached_property
    def _series(self) -> Any:
        return self._load()

    @cached_property
    def cells(self) -> Sequence[str]:
        if self._series.dtype.name == "category":  # the rows of one category share one string
            spellings = [spell_value(value, self._mark) for value in self._series.cat.categories.tolist()]
            return tuple(spellings[code] if code >= 0 else "" for code in self._series.cat.codes.tolist())
        values = zip(self._series.tolist(), self._series.isna(), strict=True)
        return tuple("" if is_null else spell_value(value, self._mark) for value, is_null in values)

    @property
    def holds_numbers(self) -> bool:
        return self._series.dtype.kind in "biuf"

    def stored_numbers(self) -> Floats:
        return np.array(self._series.to_numpy(np.float64, na_value=np.nan))

    @property
    def stored_type(self) -> np.dtype:
        stored = np.asarray(self._series.iloc[:0]).dtype
        return stored if stored.kind in "biuf" else super().stored_type


def from_frame(frame: Any, source: str, options: ReadOptions) -> Table:
    """Return a pandas data frame as a table, without its index."""
    _check_shape(*frame.shape)
    columns = []
    for at, name in enumerate(_names(frame)):
        series = frame.iloc[:, at]
        is_categorical = series.dtype.name == "category"
        columns.append(_TypedColumn(name, at, partial(series.copy, deep=False), is_categorical, options.decimal or "."))
    return Table(source, tuple(columns), np.arange(len(frame)) + 1, options)


def from_columns(named: Sequence[tuple[str, np.ndarray]], source: str, options: ReadOptions) -> Table:
    """Return arrays of one length, each with its name, as a table."""
    import pandas as pd

    columns = (
        _TypedColumn(name, at, partial(pd.Series, values, copy=False), False, options.decimal or ".")
        for at, (name, values) in enumerate(named)
    )
    return Table(source, tuple(columns), np.arange(len(named[0][1])) + 1, options)


def read_parquet(path: Path, options: ReadOptions) -> Table:
    """Return a Parquet file as a table, without the index that pandas may have saved in it."""
    with files.explaining_failures("Parquet"):
        file = _ParquetFile(path)
        _check_shape(file.rows, len(file.fields))
        names = _names(file.schema.empty_table().to_pandas())
    columns = (
        _TypedColumn(name, at, partial(file.read_column, at), file.is_categorical(at), options.decimal or ".")
        for at, name in enumerate(names)
    )
    return Table(path.name, tuple(columns), np.arange(file.rows) + 1, options)


def _check_shape(rows: int, columns: int) -> None:
    files.check_size(lines=rows, columns=columns, cells=rows * columns)
    if rows == 0 or columns == 0:
        raise InputError("there are no rows or no columns; give a table with some")


def _names(frame: Any) -> list[str]:
    """Return the names of a frame's columns. They are empty if pandas has only numbered the columns."""
    if list(frame.columns) == list(range(len(frame.columns))):
        return [""] * len(frame.columns)
    return [" ".join(str(name).split()) for name in frame.columns]


class _ParquetFile:
    """A Parquet file that is read column by column. The text in the columns read so far counts towards the limit."""

    def __init__(self, path: Path) -> None:
        self._parquet = files.import_extra("pyarrow.parquet")
        self._path = path
        with self._parquet.ParquetFile(path) as file:
            self._metadata = file.metadata
            self.schema = file.schema_arrow
        self.rows: int = self._metadata.num_rows
        from_pandas = self.schema.pandas_metadata or {}
        self.fields = [field for field in self.schema if field.name not in from_pandas.get("index_columns", ())]
        described = from_pandas.get("columns", ())
        self._categorical = {each.get("field_name") for each in described if each.get("pandas_type") == "categorical"}
        self._leaves = {self._metadata.schema.column(at).path: at for at in range(self._metadata.num_columns)}
        self._text_bytes = 0

    def is_categorical(self, at: int) -> bool:
        import pyarrow as pa

        return pa.types.is_dictionary(self.fields[at].type) or self.fields[at].name in self._categorical

    def read_column(self, at: int) -> Any:
        """Return one column as a pandas Series."""
        import pandas as pd
        import pyarrow as pa

        def exact_type(stored: Any) -> Any:  # NumPy's types would turn whole numbers with nulls into floats
            return pd.ArrowDtype(stored) if pa.types.is_integer(stored) or pa.types.is_boolean(stored) else None

        field = self.fields[at]
        try:
            with files.explaining_failures("Parquet"):
                return self._values(field).to_pandas(types_mapper=exact_type)
        except InputError as error:
            raise InputError(f"{self._path.name}, column '{field.name[:60]}': {error}", "file") from None

    def _values(self, field: Any) -> Any:
        """Return a column as an Arrow array. A text that is repeated on many rows is held once."""
        if field.name not in self._leaves:
            raise InputError("it holds lists or records, not single values; `drop` it, or give each value a column")
        if self.schema.names.count(field.name) > 1:
            raise InputError("another column has the same name; rename one of them")
        leaf = self._leaves[field.name]
        stored = self._metadata.schema.column(leaf)
        if stored.physical_type == "FIXED_LEN_BYTE_ARRAY" and stored.length > 16:  # wider than any number
            self._count_text(stored.length * self.rows)
        if stored.physical_type != "BYTE_ARRAY":
            with self._parquet.ParquetFile(self._path, metadata=self._metadata) as file:
                return file.read([field.name]).column(field.name)
        chunks = [self._metadata.row_group(group).column(leaf) for group in range(self._metadata.num_row_groups)]
        self._count_text(sum(chunk.total_uncompressed_size for chunk in chunks))
        if any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings):
            return self._text_in_batches(field, max(chunk.total_uncompressed_size for chunk in chunks))
        with self._parquet.ParquetFile(self._path, metadata=self._metadata, read_dictionary=[field.name]) as file:
            return file.read([field.name]).column(field.name)

    def _text_in_batches(self, field: Any, longest_text: int) -> Any:
        """Read text that is stored as differences from the row above, whose size shows only as it is unpacked."""
        import pyarrow as pa

        batches = []
        with self._parquet.ParquetFile(self._path, metadata=self._metadata) as file:
            for batch in file.iter_batches(max(1, files.MAX_BYTES // longest_text), columns=[field.name]):
                self._count_text(batch.nbytes)
                batches.append(batch.column(field.name))
        return pa.chunked_array(batches)

    def _count_text(self, size: int) -> None:
        self._text_bytes += size
        files.check_size(size=self._text_bytes)
