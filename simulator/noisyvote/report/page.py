"""report.html: one file that needs no network. Its figures are also saved, as SVG and PDF."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib.style
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from noisyvote.campaign.stored import Stored
from noisyvote.reliability.findings import Finding
from noisyvote.report import summary
from noisyvote.report.blocks import Block, Picture, Table
from noisyvote.report.plots.canvas import STYLE
from noisyvote.report.sections import failures, memory, record, results, theory, tradeoffs
from noisyvote.report.wording import effort

_SECTIONS: dict[str, Callable[[Stored, Finding], Iterator[Block]]] = {
    "Requirements": results.requirements,
    "Results": results.measured,
    "Trade-offs": tradeoffs.across_points,
    "Combiners compared": results.compared,
    "Error budget": failures.error_budget,
    "Outcomes and the worst case": failures.outcomes,
    "The guard": failures.guards,
    "One trial": failures.one_trial,
    "Bit injection and FIT": memory.injected,
    "Gains and weights": tradeoffs.loading,
    "Against theory": theory.verdicts,
    "What was injected": record.injected,
    "Nodes": record.nodes,
    "Assumptions": record.assumptions,
    "Scenario": record.scenario,
}
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def page(stored: Stored, point: int | None = None) -> str:
    finding, figures = summary.focus(stored, point), stored.folder.path / "figures"
    figures.mkdir(exist_ok=True)
    sections: dict[str, list[Block]] = {}
    images: dict[str, str] = {}
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of glyphs that only the browser has, and of crowded layouts
        for title, section in _SECTIONS.items():
            if blocks := [block for block in section(stored, finding) if not isinstance(block, Table) or block.rows]:
                sections[title] = blocks
                images |= {block.name: _saved(block, figures) for block in blocks if isinstance(block, Picture)}
    return _TEMPLATES.get_template("page.html").render(
        name=stored.manifest.name,
        description=stored.manifest.scenario.get("description", ""),
        effort=effort(stored.findings),
        status=summary.status(stored),
        sentences=summary.sentences(stored, finding),
        warnings=summary.warnings(stored),
        sections=sections,
        images=images,
    )


def _saved(picture: Picture, folder: Path) -> str:
    """Returns the SVG in base 64."""
    file = folder / f"{picture.name}.svg"
    picture.figure.savefig(file, dpi=200, metadata={"Date": None, "Creator": None, "Type": None, "Format": None})
    picture.figure.set_layout_engine("none")
    picture.figure.savefig(file.with_suffix(".pdf"), dpi=200, metadata={"CreationDate": None})
    return b64encode(file.read_bytes()).decode()
