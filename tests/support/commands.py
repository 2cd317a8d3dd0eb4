"""Running the `noisyvote` command in this process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from noisyvote.cli.main import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments):
    """An exception that the user would see as a traceback passes through."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.TextIOWrapper(io.BytesIO(), "utf-8")
    argv = patch.object(sys, "argv", ["noisyvote", *map(str, arguments)])
    collector = patch("noisyvote.cli.main.collect_less_garbage")  # each call would add a callback to this process
    with argv, collector, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit_:
        main()
    return Ran(exit_.value.code, *(stream.detach().getvalue().decode() for stream in (out, err)))
