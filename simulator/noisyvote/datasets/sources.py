"""Reading a data set once, however many points of a sweep ask for it."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from noisyvote.datasets.dataset import ColumnRoles, Dataset, from_table, with_test_rows
from noisyvote.datasets.features import Feature
from noisyvote.datasets.named import LABEL_NOISE_VARIANCE, NAMED, SYNTHETIC, SYNTHETIC_ROWS
from noisyvote.datasets.tables.files import MAX_BYTES
from noisyvote.datasets.tables.frames import Frame, from_frame
from noisyvote.datasets.tables.reader import read_table
from noisyvote.datasets.tables.table import ReadOptions, Table
from noisyvote.wording import Message
from noisyvote_hw.errors import under


def read_file(path: Path, test_path: Path | None, options: ReadOptions, roles: ColumnRoles) -> Dataset:
    """Read a user's table as a data set. It is cached, and read again if a file has changed."""
    return _read_file(path, test_path, (_version(path), test_path and _version(test_path)), options, roles)


def _version(path: Path) -> object:
    """Something that changes with the file."""
    with suppress(OSError), path.open("rb") as file:
        status = path.stat()
        if status.st_size <= MAX_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()
        # It is Parquet or a workbook, or will be refused, which should not wait for a digest.
        return status.st_size, status.st_mtime_ns
    return None  # the reader reports a file that is unreadable


@lru_cache(maxsize=4)
def _read_file(
    path: Path, test_path: Path | None, _versions: object, options: ReadOptions, roles: ColumnRoles
) -> Dataset:
    with under("file"):
        table = read_table(path, options)
    return _from_tables(table, test_path, options, roles)


def read_frame(given: Frame, test_path: Path | None, options: ReadOptions, roles: ColumnRoles) -> Dataset:
    """Read a user's data frame as a data set."""
    with under("table"):
        table = from_frame(given.frame, "the data frame", options)
    return _from_tables(table, test_path, options, roles)


def _from_tables(table: Table, test_path: Path | None, options: ReadOptions, roles: ColumnRoles) -> Dataset:
    if test_path:
        with under("target"):
            target = table.column(roles.target).name or roles.target  # the test file may have it in another place
        with under("test_file"):
            test = read_table(test_path, replace(options, target=target))
        table = with_test_rows(table, test, roles)
    return _read_only(from_table(table, roles))


@lru_cache(maxsize=8)
def read_named(name: str, roles: ColumnRoles) -> Dataset:
    """Read one of the named real data sets, with its credit as the first note."""
    named = NAMED[name]
    with under("name"):
        table = named.table()
    dataset = from_table(table, replace(roles, drop=named.roles.drop + roles.drop))
    credit = Message.of("data.credit", credit=named.credit)
    return _read_only(replace(dataset, description=(credit, *dataset.description)))


def synthetic_outline(name: str) -> Dataset:
    """Return zeros in the shape of a synthetic set, whose rows each trial draws for itself."""
    synthetic = SYNTHETIC[name]
    note = Message.of("data.synthetic", rows=SYNTHETIC_ROWS, formula=synthetic.formula, variance=LABEL_NOISE_VARIANCE)
    features = np.zeros((SYNTHETIC_ROWS, synthetic.features))
    return Dataset(features, np.zeros(SYNTHETIC_ROWS), (Feature(),) * synthetic.features, description=(note,))


def _read_only(dataset: Dataset) -> Dataset:
    """Make the arrays read-only, because all callers share the cached data set."""
    dataset.features.flags.writeable = dataset.targets.flags.writeable = False
    return dataset
