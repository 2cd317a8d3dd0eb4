"""Write docs/reference/ and docs/scenario.schema.json from the schema, the commands' help and the docstrings.

Run it after changing a key, a kind, a preset, a metric, a command, or the docstring of a module that is named below:
python scripts/write_reference.py
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from reference import interfaces, keys
from reference.markdown import module_text

from noisyvote.scenario.schema.json_schema import json_schema

DOCS = Path(__file__).resolve().parent.parent / "docs"
NOTICE = "<!-- Written by scripts/write_reference.py. Edit the source, and not this page. -->\n"

# A page has a title and sections. A section has a heading, or none, and then its parts: each is the name of a module
# whose docstring it shows, or a function that yields text.
Part = str | Callable[[], Iterator[str]]
PAGES: dict[str, tuple[str, dict[str, list[Part]]]] = {
    "keys": ("scenario keys", {"": [keys.sections], "Writing a scenario": ["noisyvote.scenario.loading"]}),
    "commands": (
        "commands",
        {
            "Exit statuses": ["noisyvote.cli"],
            "Each command": [interfaces.commands],
            "Resuming": ["noisyvote.campaign"],
            "Workers and Dask": ["noisyvote.campaign.executors"],
            "What a command may replace": ["noisyvote.store.owner"],
            "Comparing two runs": ["noisyvote.analysis.changes"],
        },
    ),
    "python": ("the Python interface", {"": [interfaces.public_names]}),
    "results": (
        "metrics and result files",
        {
            "Metrics": [keys.metrics],
            "Outcomes and the error budget": ["noisyvote.simulation.paired_runs"],
            "Tables": ["noisyvote.report.tables"],
            "Other files": ["noisyvote.store.folder"],
            "Digests": ["noisyvote.store.provenance"],
            "The cheapest design": ["noisyvote.report.focus"],
        },
    ),
    "data": (
        "data",
        {
            "Named sets": [keys.data_sets, "noisyvote.datasets.named"],
            "How a table is read": ["noisyvote.datasets.tables.layout"],
            "ARFF": ["noisyvote.datasets.tables.arff"],
            "Rows that belong together": ["noisyvote.datasets.units"],
            "A file of test rows": ["noisyvote.datasets.tables.stacked"],
            "Ranges": ["noisyvote.simulation.closed_forms.refusals"],
        },
    ),
    "models": (
        "models",
        {
            "Nodes, features and classes": ["noisyvote.models"],
            "Imported trees": ["noisyvote.models.trees"],
            "What a file does not record": ["noisyvote.models.trees.importers.omissions"],
            "Pipelines": ["noisyvote.models.trees.importers.pipelines"],
            "LightGBM's categories": ["noisyvote.models.trees.importers.category_lists"],
            "CatBoost": ["noisyvote.models.trees.importers.catboost_models"],
            "ONNX trees": ["noisyvote.models.trees.importers.onnx_models"],
            "What ONNX converters lose": ["noisyvote.models.trees.importers.onnx_converters"],
            "Link functions": ["noisyvote.tasks.link_functions"],
            "Networks": ["noisyvote.models.networks"],
        },
    ),
    "combining": (
        "combiners, gains and links",
        {
            "Missing words and many classes": ["noisyvote.combiners"],
            "Fixed point": ["noisyvote.combiners.fixed_point"],
            "The lmmse receiver": ["noisyvote.combiners.lmmse"],
            "The guard": ["noisyvote.combiners.guard"],
            "Choosing gains, links and bits": ["noisyvote.allocation"],
            "What the planners know of a link": ["noisyvote_hw.channels.model"],
            "Power": ["noisyvote.scenario.schema.power"],
            "Digital links": ["noisyvote_hw.channels.digital"],
            "Summation over the air": ["noisyvote_hw.channels.air"],
        },
    ),
    "verdicts": (
        "the methods behind a verdict",
        {
            "A trial": ["noisyvote.simulation"],
            "Closed forms": ["noisyvote.simulation.closed_forms"],
            "Intervals": ["noisyvote.analysis.intervals"],
            "The uncertainty budget": ["noisyvote.analysis.verdicts.entries"],
            "New rows": ["noisyvote.analysis.verdicts.rows"],
            "The reach of a fault": ["noisyvote.analysis.verdicts.reach"],
            "States that the trials did not meet": ["noisyvote.analysis.estimates.states"],
            "The worst deaths": ["noisyvote.analysis.verdicts.worst"],
            "Importance sampling": ["noisyvote.simulation.importance"],
        },
    ),
    "fit": (
        "the methods behind FIT",
        {
            "Upsets of memory": ["noisyvote.injection.rates.memory"],
            "Strikes across words": ["noisyvote.injection.memory.spans"],
            "The upper limit": ["noisyvote.injection.rates.limits"],
            "Sampling a large network": ["noisyvote.injection.memory.sampling"],
            "The cheapest mix of protections": ["noisyvote.injection.rates.mixes"],
            "Crashes and flips of sent words": ["noisyvote.injection.rates.nodes"],
            "Upsets of the logic": ["noisyvote.injection.logic", "noisyvote.injection.rates.logic"],
            "Guarded bits of hardened logic": ["noisyvote_hw.netlist.structure"],
            "Cases": ["noisyvote.analysis.failure_rates.cases"],
            "The FMEDA": ["noisyvote.analysis.failure_rates.fmeda"],
            "The metrics of ISO 26262-5": ["noisyvote.analysis.failure_rates.site_rates"],
        },
    ),
    "memory": (
        "memory, time and capacity",
        {
            "The input coder": ["noisyvote_hw.programs.coder"],
            "Trees in memory": ["noisyvote_hw.programs.trees"],
            "The walk": ["noisyvote_hw.programs.trees.walk"],
            "Networks in memory": ["noisyvote_hw.programs.networks"],
            "Protection": ["noisyvote_hw.memory"],
            "The cost in bits": ["noisyvote_hw.memory.footprint"],
            "Time and energy": ["noisyvote_hw.timing.processor"],
            "What fits": ["noisyvote.circuit.obstacles"],
        },
    ),
    "export": (
        "the export",
        {
            "The folder": ["noisyvote.exporting"],
            "The C": ["noisyvote.exporting.c_sources"],
            "The Verilog": ["noisyvote.circuit"],
        },
    ),
    "devices": (
        "devices",
        {
            "In the loop": ["noisyvote_hw.devices"],
            "Installing the tools": ["noisyvote_hw.devices.toolchain.tools"],
            "Porting": ["noisyvote_hw.devices.toolchain"],
            "Recording under a beam": ["noisyvote_hw.devices.beam"],
            "Rates and cross-sections": ["noisyvote.analysis.failure_rates.beam"],
            "When an exposure breaks off": ["noisyvote.campaign.exposures"],
        },
    ),
    "protocol": ("the node protocol", {"": ["noisyvote_hw.devices.protocol"]}),
}


def files() -> dict[str, str]:
    """The text of each generated file, by its path in docs/."""
    pages = {f"reference/{name}.md": "\n".join(_page(*page)) for name, page in PAGES.items()}
    return {**pages, "scenario.schema.json": json.dumps(json_schema(), indent=1) + "\n"}


def _page(title: str, sections: dict[str, list[Part]]) -> Iterator[str]:
    yield f"# Reference: {title}\n"
    yield NOTICE
    for heading, parts in sections.items():
        if heading:
            yield f"## {heading}\n"
        for part in parts:
            if isinstance(part, str):
                yield module_text(part)
            else:
                yield from part()


if __name__ == "__main__":
    for name, text in files().items():
        (DOCS / name).write_text(text, encoding="utf-8")
