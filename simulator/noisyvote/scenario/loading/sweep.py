"""The `sweep` section: for each path, the values to try."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from noisyvote.scenario.loading.file_names import renamed, short_names
from noisyvote_hw.errors import InputError, under

MAX_POINTS = 10_000

SweptValue = bool | int | float | str  # a swept value, as tables and plots show it

_LONGEST_SHOWN = 100
_RANGE_WORDS = {"start", "stop", "end", "from", "to", "step", "steps", "by", "num", "count"}


class Choice(NamedTuple):
    """One value of a swept path: as tables show it, as the scenario takes it, and its line in the file."""

    shown: SweptValue
    value: Any
    line: int | None


def axes(sweep: Any) -> dict[str, list[Choice]]:
    """Validate the `sweep` section, and return each path's choices. A mapping in place of a list names the values."""
    if sweep is None:
        return {}
    if not isinstance(sweep, dict):
        raise InputError("must map paths to lists, such as channels.awgn.snr_db: [-10, 0]", "sweep")
    for path, values in sweep.items():
        with under("sweep", path):
            _check(path, values)
    if (count := math.prod(map(len, sweep.values()))) > MAX_POINTS:
        many = f"{count:,}" if count < 10**15 else "too many"
        raise InputError(f"has {many} points, past the limit of {MAX_POINTS:,}; sweep fewer values", "sweep")
    return {path: _choices(path, values) for path, values in sweep.items()}


def _check(path: str, values: Any) -> None:
    if path.partition(".")[0] == "sweep":
        raise InputError("a sweep cannot sweep itself; remove this")
    if not isinstance(values, list | dict) or not values:
        raise InputError("must be a list of values, such as [1, 2], or a mapping of names to values")
    if isinstance(values, dict) and len(values.keys() & _RANGE_WORDS) > 1:
        raise InputError("ranges are not expanded; list the values, such as [-10, -5, 0]")
    if isinstance(values, dict) and "." not in path and all(map(_is_plain_list, values.values())):
        raise InputError(f"a path is written on one line, with dots: {path}.{next(iter(values))}")


def _is_plain_list(value: Any) -> bool:
    """Return whether this is a list with numbers. No section is one, so it must be meant for a key of the section."""
    return isinstance(value, list) and any(isinstance(item, int | float) for item in value)


def _choices(path: str, values: list[Any] | dict[str, Any]) -> list[Choice]:
    """Return a path's choices, and refuse two that the result tables could not tell apart."""
    if isinstance(values, dict):
        return [Choice(name, value, getattr(values, "lines", {}).get(name)) for name, value in values.items()]
    lines = getattr(values, "lines", [])
    without_paths = renamed(values, short_names(values))
    choices = [
        Choice(_shown(without_paths[at], at), value, lines[at] if lines else None) for at, value in enumerate(values)
    ]
    seen: set[SweptValue] = set()
    for choice in choices:
        spellings = {choice.shown, str(choice.shown)}  # 1, 1.0, true and "1" are one value in a table
        if spellings & seen:
            remedy = "keep one, or tell them apart by names, as in {first: ..., second: ...}"
            raise InputError(f"lists the value {''.join(_flow(choice.shown))} twice; {remedy}", "sweep", path)
        seen |= spellings
    return choices


def _shown(value: Any, at: int) -> SweptValue:
    """Return a swept value as tables show it: a scalar as it is, and anything else as YAML, cut if it is long."""
    if isinstance(value, bool | int | float | str):
        return value
    text = "".join(islice(filter(None, _flow(value)), _LONGEST_SHOWN + 1))
    return text if len(text) <= _LONGEST_SHOWN else f"#{at}: {text[: _LONGEST_SHOWN // 2]}..."


def _scalar_text(value: Any) -> str:
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _flow(value: Any) -> Iterator[str]:
    """Yield the value in YAML's flow style piece by piece, so that a large matrix is not written out only to be cut."""
    if isinstance(value, dict):
        yield "{"
        for at, (key, item) in enumerate(value.items()):
            yield f", {key}: " if at else f"{key}: "
            yield from _flow(item)
        yield "}"
    elif isinstance(value, list):
        yield "["
        for at, item in enumerate(value):
            if at:
                yield ", "
            yield from _flow(item)
        yield "]"
    else:
        yield _scalar_text(value)
