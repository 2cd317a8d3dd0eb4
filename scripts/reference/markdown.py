"""Markdown from tables and from the docstrings of modules.

A module's docstring is Markdown. The reference leaves out its summary line, and all from a paragraph that begins with
"In the code". A row of a table may go on in lines that are indented by two spaces.
"""

import importlib
import inspect
import re


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (header, ["---"] * len(header), *rows)]
    return "".join(f"| {line} |\n" for line in lines)


def module_text(name: str) -> str:
    docstring = inspect.getdoc(importlib.import_module(name)) or ""
    _summary, text = docstring.split("\n\n", 1)
    for_users, *_ = re.split(r"\n\nIn the code\b", text)
    return re.sub(r"^\|.*(\n  .*)+", lambda row: row[0].replace("\n  ", " "), for_users, flags=re.M) + "\n"
