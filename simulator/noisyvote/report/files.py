"""Writing a stored run's tables, figures and page into its folder."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.csv_format import as_csv
from noisyvote.report.tables import tables
from noisyvote.store.owner import Content
from noisyvote.store.result_files import REPORT
from noisyvote_hw import progress


def publish(stored: StoredRun, point: int | None = None) -> Path:
    """Write the tables, figures and report in place of the earlier ones, and return the report's path."""
    stored.folder.write_results(_files(stored, point))
    return stored.folder.path / REPORT


def _files(stored: StoredRun, point: int | None) -> Iterator[tuple[str, Content]]:
    """Each file's name and content. A table without rows is left out, except for results.csv."""
    with progress.phase("Writing the tables"):
        for name, (header, parts) in progress.steps(tables(stored).items()):
            if (first := next(parts, None)) is not None or name == "results":
                yield f"{name}.csv", as_csv(chain([tuple(header)], filter(None, [first]), parts))
    with progress.phase("Writing the report"):
        from noisyvote.report.page import page  # Matplotlib takes half a second to import

        text, figures = page(stored, point)
    yield from ((f"figures/{name}", content) for name, content in figures.items())
    yield REPORT, text.encode()
