"""Writing a stored run's tables, figures and page into its folder."""

import csv
from collections.abc import Iterator, Sequence
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.tables import tables
from noisyvote.store.owner import Content
from noisyvote.store.result_files import REPORT
from noisyvote_hw import progress

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def publish(stored: StoredRun, point: int | None = None) -> Path:
    """Write the tables, figures and report in place of the earlier ones, and return the report's path."""
    stored.folder.write_results(_files(stored, point))
    return stored.folder.path / REPORT


def _files(stored: StoredRun, point: int | None) -> Iterator[tuple[str, Content]]:
    """Each file's name and content. A table without rows is left out, except for results.csv."""
    with progress.phase("Writing the tables"):
        for name, (header, rows) in progress.steps(tables(stored).items()):
            if (first := next(rows, None)) is not None or name == "results":
                yield f"{name}.csv", _csv(chain([header], filter(None, [first]), rows))
    with progress.phase("Writing the report"):
        from noisyvote.report.page import page  # Matplotlib takes half a second to import

        text, figures = page(stored, point)
    yield from ((f"figures/{name}", content) for name, content in figures.items())
    yield REPORT, text.encode()


def _csv(rows: Iterator[Sequence[Any]]) -> Iterator[bytes]:
    """The rows as CSV, a batch at a time. `_cell` is applied only to a batch whose distinct cells need it."""
    while batch := list(islice(rows, 1000)):
        is_safe = all(_cell(value) is value for value in set(chain.from_iterable(batch)))
        text = StringIO()
        csv.writer(text).writerows(batch if is_safe else ([*map(_cell, row)] for row in batch))
        yield text.getvalue().encode()


def _cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{value}" if type(value) is str and value.lstrip(" ").startswith(_FORMULA) else value
