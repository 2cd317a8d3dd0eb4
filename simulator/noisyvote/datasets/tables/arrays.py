"""NumPy's .npz files: one array is the target, and the others are flattened into features.

The first axis of every array counts the rows. An array `x` of shape (rows, 2, 3) gives the columns `x[0,0]` to
`x[1,2]` in row-major order, and one of shape (rows,) gives a column of its own name.
"""

import math
from pathlib import Path
from tokenize import TokenError
from typing import IO, NamedTuple
from zipfile import ZipFile

import numpy as np

from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.frames import from_columns
from noisyvote.datasets.tables.table import ReadOptions, Table
from noisyvote_hw.errors import InputError

_SAVE = "save it with `numpy.savez(path, x=features, y=targets)`"
_MAX_ARRAYS = 10_000


class _Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def columns(self) -> int:
        return math.prod(self.shape[1:])


def read_npz(path: Path, options: ReadOptions) -> Table:
    """Return the arrays of an .npz file as a table. Nothing is unpacked until every header has been checked."""
    with files.explaining_failures("NumPy's .npz"), ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        if len(members) > _MAX_ARRAYS:
            raise InputError(f"it is past the limit of {_MAX_ARRAYS:,} arrays; stack the features into one")
        headers = {}
        for name, member in members.items():
            if not member.filename.endswith(".npy") or member.flag_bits & 1:  # the flag says that it is encrypted
                raise InputError(f"it holds '{name[:60]}', which is not a plain array; {_SAVE}")
            with archive.open(member) as file:
                headers[name] = _header(name, file)
        rows = _checked_rows(headers)
        _check_target(headers, options.target)
        columns: list[tuple[str, np.ndarray]] = []
        for name, member in members.items():
            with archive.open(member) as file:
                values = np.lib.format.read_array(file, allow_pickle=False).reshape(rows, -1)
            values = values.astype(str if values.dtype.kind == "S" else values.dtype.newbyteorder("="), copy=False)
            columns += zip(_names(name, headers[name]), values.T, strict=True)
    return from_columns(columns, path.name, options)


def _header(name: str, file: IO[bytes]) -> _Header:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    if not is_first_version:  # NumPy writes the later versions only for long lists of fields
        raise InputError(f"the array '{name[:60]}' is not a plain one; save it with `numpy.savez`, without fields")
    try:
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    except TokenError:
        raise ValueError("a header is damaged") from None
    what = f"the array '{name[:60]}'"
    if dtype.hasobject:
        raise InputError(f"{what} holds Python objects, whose pickles are not opened; save it as numbers or as text")
    if dtype.kind not in "biufUS":
        raise InputError(f"{what} holds {str(dtype)[:60]}; save it as real numbers or as text")
    if not shape:
        raise InputError(f"{what} is a single value, and not one for each row; save the file without it")
    if min(shape) < 1:
        raise InputError(f"{what} is empty; save the file without it")
    return _Header(shape, dtype)


def _checked_rows(headers: dict[str, _Header]) -> int:
    if not headers:
        raise InputError(f"it holds no arrays; {_SAVE}")
    by_length = {header.shape[0]: name for name, header in reversed(headers.items())}
    if len(by_length) > 1:
        lengths = " and ".join(f"'{name[:60]}' has {rows:,}" for rows, name in sorted(by_length.items())[:2])
        remedy = "give every array the rows as its first axis, and put test rows in a `test_file`"
        raise InputError(f"its arrays have different numbers of rows: {lengths}; {remedy}")
    (rows,) = by_length
    columns = sum(header.columns for header in headers.values())
    size = rows * sum(header.columns * header.dtype.itemsize for header in headers.values())
    files.check_size(size=size, lines=rows, columns=columns, cells=rows * columns)
    return rows


def _check_target(headers: dict[str, _Header], target: int | str | None) -> None:
    if target is None:
        return
    if not isinstance(target, str) or target not in headers:
        names = ", ".join(name[:60] for name in list(headers)[:10])
        raise InputError(f"it has no array named {target!r}; give as `target` one of: {names}")
    if (columns := headers[target].columns) > 1:
        remedy = "save one value for each row, such as `.argmax(axis=1)` of one-hot labels"
        raise InputError(f"the target '{target}' has {columns:,} columns; {remedy}")


def _names(name: str, header: _Header) -> list[str]:
    if header.columns == 1:
        return [name]
    return [f"{name[:60]}[{','.join(map(str, place))}]" for place in np.ndindex(header.shape[1:])]
