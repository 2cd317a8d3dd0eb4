"""Reading a data set once, however many points of a sweep ask for it."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from noisyvote.datasets.dataset import ColumnRoles, Dataset, from_table
from noisyvote.datasets.features import Feature
from noisyvote.datasets.named import LABEL_NOISE_VARIANCE, NAMED, SYNTHETIC, SYNTHETIC_ROWS
from noisyvote.datasets.tables.files import MAX_BYTES
from noisyvote.datasets.tables.frames import Frame, from_frame
from noisyvote.datasets.tables.reader import read_table
from noisyvote.datasets.tables.table import ReadOptions
from noisyvote.wording import Message
from noisyvote_hw.errors import under


def read_file(path: Path, options: ReadOptions, roles: ColumnRoles) -> Dataset:
    """Read a user's table as a data set. It is cached, and read again if the file has changed."""
    version: object = None
    with suppress(OSError), path.open("rb") as file:  # the reader reports a file that is unreadable
        status = path.stat()
        if status.st_size <= MAX_BYTES:
            version = hashlib.file_digest(file, "sha256").hexdigest()
        else:  # it is Parquet or a workbook, or will be refused, which should not wait for a digest
            version = status.st_size, status.st_mtime_ns
    return _read_file(path, version, options, roles)


@lru_cache(maxsize=4)
def _read_file(path: Path, _version: object, options: ReadOptions, roles: ColumnRoles) -> Dataset:
    with under("file"):
        table = read_table(path, options)
    return _read_only(from_table(table, roles))


def read_frame(given: Frame, options: ReadOptions, roles: ColumnRoles) -> Dataset:
    """Read a user's data frame as a data set."""
    with under("table"):
        table = from_frame(given.frame, "the data frame", options)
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
