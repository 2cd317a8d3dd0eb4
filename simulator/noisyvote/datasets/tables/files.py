"""What the readers of users' files share: size limits, decoding text, optional packages and the wording of failures."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from noisyvote_hw.errors import InputError

MAX_BYTES = 100_000_000
MAX_LINES = 2_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS = 50_000_000

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
NPZ = ".npz"
ARFF = ".arff"

# The last of these has a character for every byte, so any file is decoded. All of them agree on the digits.
_ENCODINGS = ["utf-8", "windows-1252", "cp932", "mac-roman"]

# What a file is that is not a text table, by the pattern of its first bytes.
OLD_WORKBOOK = rb"\xd0\xcf\x11\xe0"
_OTHER_FORMATS = {
    OLD_WORKBOOK: "an old Excel workbook (.xls), or one with a password; save it as .xlsx without a password",
    rb"PK\x03\x04": "a zip archive or a workbook, not text; unpack an archive, or save a workbook as .xlsx",
    rb"\x1f\x8b": "packed with gzip, not text; unpack it, or end a packed text file's name with .gz",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "packed in another way than gzip; unpack it",
    rb"PAR1\x15": "a Parquet file, not text; end its name with .parquet",
    rb"\x93NUMPY|\x89HDF|MATLAB \d|ARROW1": "a NumPy, HDF5, MATLAB or Arrow file; save the table as CSV or Parquet",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "XML or HTML; save the table as CSV or .xlsx",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "JSON; save the table as CSV or Parquet",
    rb"(#.*\n)*[-+.,\d]+( qid:\d+)?([ \t]+\d+:[-+.\deE]+)+[ \t]*([#\r\n]|[\d:]*\Z)": (
        "in LIBSVM's sparse format of index:value pairs; load it with scikit-learn's `load_svmlight_file`, and save "
        "it as CSV or Parquet"
    ),
}
_START_BYTES = 4096


def decode_text(content: bytes) -> str:
    """Decode a text file by its byte-order mark, or else by the first of `_ENCODINGS` in which it is valid."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        from bs4 import UnicodeDammit

        return UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""


def read_text(path: Path) -> str:
    """Return a table's text with plain line ends. It is unpacked if the file's name ends in .gz."""
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    with explaining_failures("gzip"), open_file(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    refuse_other_formats(content[:_START_BYTES])
    check_size(size=len(content))
    text = decode_text(content)
    if "\0" in text:
        raise InputError("it is not text, as it holds null characters; save it as 'CSV UTF-8'")
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")  # DOS marks the end with Ctrl-Z
    check_size(lines=text.count("\n"))
    return text


def refuse_other_formats(start: bytes) -> None:
    """Refuse a file whose first bytes show that it is not a text table, and say what it is."""
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise InputError(f"it is {what}")


def check_size(size: int = 0, lines: int = 0, columns: int = 0, cells: int = 0) -> None:
    """Refuse a table whose unpacked bytes, lines, columns or cells are past their limit."""
    limits = (
        (size, MAX_BYTES, f"{MAX_BYTES // 10**6} MB unpacked"),
        (lines, MAX_LINES, f"{MAX_LINES:,} lines"),
        (columns, MAX_COLUMNS, f"{MAX_COLUMNS:,} columns"),
        (cells, MAX_CELLS, f"{MAX_CELLS:,} cells"),
    )
    for amount, limit, in_words in limits:
        if amount > limit:
            raise InputError(f"it is past the limit of {in_words}; use a sample of it")


def import_extra(module: str, package: str = "", extra: str = "") -> Any:
    """Import an optional package, or say how to install it. By default it and its extra are named as the module."""
    try:
        return import_module(module)
    except ImportError:
        package = package or module.partition(".")[0]
        remedy = f'run `pip install {package}`, or `pip install ".[{extra or package}]"` in a clone of noisyvote'
        raise InputError(f"reading it needs the package {package}; {remedy}") from None


@contextmanager
def explaining_failures(file_format: str) -> Iterator[None]:
    """Turn the errors that the system or a library raises on an unreadable file into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        LookupError,
        TypeError,
        SyntaxError,
        NotImplementedError,
        BadZipFile,
        zlib.error,
    ) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"cannot read it ({cause}); check the path and its permissions") from None
        raise InputError(f"it cannot be read as {file_format} ({str(error)[:120]}); save it again") from None
