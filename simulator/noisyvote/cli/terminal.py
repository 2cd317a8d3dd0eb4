"""Printing to the terminal. Users' text is never read as markup, and its control characters are escaped."""

import io
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

_if_stopped: list[str] = []


class _BrokenPipeTolerant(io.FileIO):
    """Standard output or error, which drops what is written once its reader has gone."""

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def outlive_closed_pipes() -> None:
    """Let a command finish, with its own exit status, when nothing reads its output, as in `noisyvote run s | head`."""
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # it was closed from the start
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8"))
        elif stream is getattr(sys, f"__{name}__"):  # nothing has redirected it
            buffer = io.BufferedWriter(_BrokenPipeTolerant(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True))


def _safe(text: object) -> str:
    """Escape control characters, and any character that the terminal's encoding lacks."""
    shown = "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "") -> None:
    print(_safe(text), flush=True)


def print_error(text: str, status: int) -> int:
    """Print an error message to stderr, and return `status` for the caller to exit with."""
    print(f"error: {_safe(text)}", file=sys.stderr)
    return status


def note_if_stopped(text: str) -> None:
    """Set what `say_stopped` adds, if the command is stopped from now on."""
    _if_stopped[:] = [text]


def say_stopped() -> int:
    """Say that Ctrl-C has ended the command, and return the exit status for that."""
    say(" ".join(["Stopped.", *_if_stopped]))
    return 130


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. No cell is cut or wrapped, so that every number can be read and searched for."""
    from rich.cells import cell_len

    lines = [[_safe(cell).replace("\n", " ") for cell in row] for row in (header, *rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        print("  ".join(["", *padded]).rstrip())


def glossary(title: str, meanings: dict[str, str]) -> None:
    """Print a title and a list of names, each with its meaning wrapped to the terminal's width."""
    say(title)
    width, columns = max(map(len, meanings)) + 4, shutil.get_terminal_size((120, 24)).columns
    for name, meaning in meanings.items():
        first, *rest = textwrap.wrap(meaning, max(columns - width, 40)) or [""]
        say("\n".join([f"  {name}".ljust(width) + first, *(" " * width + line for line in rest)]))
    say()
