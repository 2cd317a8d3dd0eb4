"""The names of the result files, and which of them a run may have written in a folder that has no ledger."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from noisyvote.scenario.schema.metrics import METRICS

REPORT = "report.html"
ALWAYS_WRITTEN = (REPORT, "results.csv")

_TABLES = {  # with the first columns after the swept paths, which no release has changed
    "results.csv": "combiner metric value",
    "weights.csv": "combiner trial node",
    "comparisons.csv": "combiner baseline metric",
    "budget.csv": "combiner metric source",
    "requirements.csv": "combiner metric at_most",
    "theory.csv": "combiner metric verdict",
    "bits.csv": "node word bit",
    "fit.csv": "protection bits combiner",
    "protection.csv": "node protection bits",
    "upsets.csv": "device trial time_s",
    "device_events.csv": "device trial time_s",
    "device_rates.csv": "device quantity count",
    "fmeda.csv": "site combiner fit",
    "logic.csv": "kind module bits",
}
_FIGURES = {"age", "bits", "budget", "budget_by_point", "confusion", "equal_power", "pareto", "policies"}
_FIGURES |= {"predictions", "timeline", "training_bounds", "verdicts", "weights", *METRICS}
_FIGURE_FORMATS = (".svg", ".pdf")
_LONGEST_HEADER = 2**16


def named_like_results(folder: Path) -> Iterator[str]:
    """The files in the folder that have a name which some run writes."""
    figures = (f"figures/{name}{suffix}" for name in sorted(_FIGURES) for suffix in _FIGURE_FORMATS)
    return (name for name in (REPORT, *_TABLES, *figures) if (folder / name).is_file())


def may_be_a_result(folder: Path, name: str, swept_paths: Sequence[str]) -> bool:
    """Whether such a file has the form that a run gives it: a table its header, and a figure both its formats."""
    if name in ALWAYS_WRITTEN:
        return True
    if name not in _TABLES:
        return all((folder / name).with_suffix(suffix).is_file() for suffix in _FIGURE_FORMATS)
    with (folder / name).open(encoding="utf-8", errors="replace") as file:
        header = next(csv.reader([file.readline(_LONGEST_HEADER)]))
    columns = [*swept_paths, *_TABLES[name].split()]
    return header[: len(columns)] == columns
