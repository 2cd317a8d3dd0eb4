"""Rendering report.html, a single file that needs no network, and the first page alone for a notebook."""

import re
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.style
from fontTools import subset
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report import summary
from noisyvote.report.blocks import Block, Picture
from noisyvote.report.contents import SECTIONS, Section
from noisyvote.report.first_page import FirstPage
from noisyvote.report.focus import detailed_point
from noisyvote.report.plots.canvas import STYLE
from noisyvote.report.plots.labels import part_labels
from noisyvote.report.topics.designs import sweep_table
from noisyvote.wording.templates import environment
from noisyvote_hw.progress import steps

_NOTEBOOK_ROWS = 24
# Metadata that is left out, so that a rebuilt file is the same.
_UNDATED = {"svg": ("Date", "Creator", "Type", "Format"), "pdf": ("CreationDate",)}
_TYPESETTING_TABLES = {"GDEF", "GPOS", "GSUB", "MATH", "kern"}  # of a TrueType font
_TEMPLATES = environment(Path(__file__).parent / "templates")


def _with_code(text: str) -> Markup:
    """Escape a text for HTML, and set what stands between backquotes as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_TEMPLATES.filters["with_code"] = _with_code


def page(stored: StoredRun, point: int | None = None) -> tuple[str, dict[str, bytes]]:
    """Render the report. Returns its HTML, and the contents of its figures' files by name."""
    files: dict[str, bytes] = {}
    sections: dict[Section, list[Block]] = {}
    with _drawing():
        for section, block in _blocks(stored, point):
            sections.setdefault(section, []).append(block)
            if isinstance(block, Picture):
                files.update(_figure_files(block))
    text = _TEMPLATES.get_template("page.html").render(
        first=FirstPage.of(stored, detailed_point(stored, point)),
        sections=sections,
        embedded=lambda picture: b64encode(files[f"{picture.name}.svg"]).decode(),
    )
    return text, files


def notebook_summary(stored: StoredRun) -> str:
    """The first page, the designs and the findings, as HTML whose style stays within it."""
    finding = detailed_point(stored)
    return _TEMPLATES.get_template("notebook.html").render(
        first=FirstPage.of(stored, finding),
        designs=sweep_table(stored, finding, _NOTEBOOK_ROWS) if stored.swept_paths else None,
        findings=summary.findings(stored, finding),
    )


def figures(stored: StoredRun, point: int | None) -> dict[str, Figure]:
    """The report's figures, by name."""
    with _drawing():
        return {block.name: block.figure for _, block in _blocks(stored, point) if isinstance(block, Picture)}


def _blocks(stored: StoredRun, point: int | None) -> Iterator[tuple[Section, Block]]:
    """Every block of the report with its section. Pictures come laid out."""
    finding = detailed_point(stored, point)
    for section in steps(SECTIONS):
        for block in section.blocks(stored, finding):
            if isinstance(block, Picture):
                part_labels(block.figure)
            yield section, block


@contextmanager
def _drawing() -> Iterator[None]:
    """Draw in the report's style, whatever the user's own Matplotlib settings."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # Matplotlib warns of crowded layouts, and of missing glyphs, which the report names.
        warnings.simplefilter("ignore", UserWarning)
        yield


def _figure_files(picture: Picture) -> Iterator[tuple[str, bytes]]:
    """Draw a picture as SVG and as PDF, yielding each file's name and contents."""
    for suffix, left_out in _UNDATED.items():
        content = BytesIO()
        with _fonts_without_typesetting():
            picture.figure.savefig(content, format=suffix, dpi=200, metadata=dict.fromkeys(left_out))
        yield f"{picture.name}.{suffix}", content.getvalue()


@contextmanager
def _fonts_without_typesetting() -> Iterator[None]:
    """Embed fonts without their rules for typesetting, which take a third of a figure's time to cut down to its text.

    A PDF gives each glyph and its place, so no viewer reads them. Matplotlib has no setting for this.
    """
    usual = subset.load_font

    def load_font(*arguments: Any, **keywords: Any) -> Any:
        font = usual(*arguments, **keywords)
        for table in _TYPESETTING_TABLES.intersection(font.keys()):
            del font[table]
        return font

    subset.load_font = load_font
    try:
        yield
    finally:
        subset.load_font = usual
