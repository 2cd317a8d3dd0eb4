"""Formatting numbers, durations, lists and names for the reader."""

import math
from collections.abc import Iterable

_SECONDS_IN = {"years": 3600 * 8766, "hours": 3600, "minutes": 60}


def significant(value: float, digits: int) -> float:
    """The value, rounded to this many significant digits."""
    return float(f"{value:.{digits}g}")


def number(value: float | None, digits: int = 3) -> str:
    """Format a number to this many significant digits, or as a dash if it is missing.

    >>> [number(value) for value in (0.12345, 12345.6, 1.2e-7, math.inf)]
    ['0.123', '12,300', '1.2e-7', '∞']
    """
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    rounded = significant(value, digits) + 0.0  # the sum turns -0 into 0
    if abs(rounded) < 1e7 and rounded.is_integer():
        return f"{rounded:,.0f}"
    return f"{rounded:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def rough_count(count: float, digits: int = 2) -> str:
    """Format an estimated count as a whole number with at most this many significant digits.

    >>> rough_count(1234.5), rough_count(57.3, 3), rough_count(2.5e9)
    ('1,200', '57', '2.5e9')
    """
    return number(round(significant(count, digits), 0), digits)


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit that suits this length of time, and the seconds in that unit."""
    for unit, unit_s in _SECONDS_IN.items():
        if seconds >= 2 * unit_s:
            return unit, unit_s
    return "s", 1


def duration(seconds: float, digits: int = 3) -> str:
    """Format a length of time in the unit that suits it."""
    unit, unit_s = time_unit(seconds)
    return f"{number(seconds / unit_s, digits)} {unit}"


def plural(noun: str, count: int) -> str:
    """The noun, with an s unless the count is 1."""
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as `1,200 rows`."""
    return f"{count:,} {plural(noun, count)}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items as in a sentence, counting those beyond the first `most`.

    >>> listed(range(5), most=3)
    '0, 1, 2 and 2 more'
    """
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capitalised(text: str) -> str:
    """The text with its first letter in upper case, and the rest unchanged."""
    return text[:1].upper() + text[1:]


def source_name(source: str) -> str:
    """Name an effect, or a term of the error budget.

    >>> source_name("faults.crash"), source_name("links")
    ("fault 'crash'", 'links')
    """
    family, dot, label = source.partition(".")
    return f"{family.removesuffix('s')} '{label}'" if dot else source.replace("_", " ")
