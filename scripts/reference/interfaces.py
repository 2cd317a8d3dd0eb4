"""The reference's pages on the commands and on the Python interface, from their help and their docstrings."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import typer
from reference.markdown import table

import noisyvote
from noisyvote.cli.commands import app


def commands(group: Any = None, prefix: str = "noisyvote") -> Iterator[str]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
            continue
        yield f"### {prefix} {name}\n"
        yield inspect.cleandoc(command.help) + "\n"
        yield table(["Argument", "Meaning"], [[f"`{_usage(given)}`", given.help or ""] for given in command.params])


def _usage(parameter: Any) -> str:
    if parameter.opts[0].startswith("--"):
        return f"{parameter.opts[0]} {parameter.metavar or ''}".strip()
    return parameter.metavar or parameter.opts[0].upper()


def public_names() -> Iterator[str]:
    for name in noisyvote.__all__:
        yield f"## noisyvote.{name}\n"
        yield from _numpy_docstring(getattr(noisyvote, name))
        if name == "Results":
            yield from _methods(noisyvote.Results)


def _methods(owner: type) -> Iterator[str]:
    for name, method in vars(owner).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            yield f"### {owner.__name__}.{name}\n"
            yield from _numpy_docstring(method)


def _numpy_docstring(subject: object) -> Iterator[str]:
    introduction, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(subject.__doc__ or ""), flags=re.M)
    yield introduction.strip() + "\n"
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title == "Examples":
            words, prompt, session = body.strip().partition(">>>")
            yield f"{words}```pycon\n{prompt}{session}\n```\n"
        else:
            entries = re.findall(r"^(\S.*)((?:\n .*)*)", body, re.M)
            yield table([title, "Meaning"], [_row(heading, meaning) for heading, meaning in entries])


def _row(heading: str, meaning: str) -> list[str]:
    name, _, kind = heading.partition(" : ")
    if not meaning:
        return [f"`{name}`", kind]
    return [f"`{name}`: {kind}" if kind else f"`{name}`", " ".join(meaning.split())]
