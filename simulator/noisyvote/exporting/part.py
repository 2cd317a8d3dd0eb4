"""What each part of an export adds to the folder."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Part(NamedTuple):
    files: Mapping[str, str | bytes]  # by their path in the folder
    page: str = ""  # a section of README.md
    make: str = ""  # rules for the Makefile
    checks: Sequence[str] = ()  # the targets among those that `make check` runs
    cleaning: str = ""  # lines for the recipe of `make clean`
