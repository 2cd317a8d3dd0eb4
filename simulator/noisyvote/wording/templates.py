"""The Jinja set-up that the messages, the report and the export's pages share."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from noisyvote.wording import formats

_FILTERS = {
    "capitalised": formats.capitalised,
    "count": "{:,}".format,
    "counted": formats.counted,
    "duration": formats.duration,
    "listed": formats.listed,
    "number": formats.number,
    "rough_count": formats.rough_count,
    "significant": formats.significant,
    "source_name": formats.source_name,
    "spec": format,  # takes a Python format specification, such as ".2g"
}


def environment(*folders: Path) -> Environment:
    """A new environment for the templates in these folders. Values are escaped in `.html` templates only."""
    templates = Environment(
        loader=FileSystemLoader(folders),
        autoescape=select_autoescape(["html"], default_for_string=False),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= _FILTERS
    return templates
