"""Parsing numbers written with a decimal point or a decimal comma, and the spellings of a missing value."""

import re
from collections.abc import Iterable
from typing import Literal

Decimal = Literal[".", ","]

MISSING = frozenset(
    {"", "?", "-", "--", "---", "–", "—", ".", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "nil", "\\n"}
    | {"missing", "#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
UNCALCULATED = "#uncalculated!"  # stands in for a workbook's formula whose value was never saved

_SPACERS = " '’\u00a0\u2009\u202f"
_OTHER: dict[Decimal, Decimal] = {".": ",", ",": "."}


def _pattern(mark: Decimal) -> re.Pattern[str]:
    """Compile the pattern of a number with this decimal mark, and optional thousands separators."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACERS}]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+−]?(?:(?:{digits})(?:e[-+−]?\d+)?|inf|infinity|∞)", re.ASCII | re.IGNORECASE)


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", "∞": "inf"} | dict.fromkeys(_SPACERS + _OTHER[mark])) for mark in _OTHER
}


def to_number(cell: str, mark: Decimal) -> float | None:
    """Return the cell's value under this decimal mark, or None if it is not a number.

    >>> to_number("1.234,5", ","), to_number("1,23", ".")
    (1234.5, None)
    """
    return float(cell.translate(_PLAIN[mark])) if _PATTERNS[mark].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Return whether the cell is a number under either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _PATTERNS.values())


def is_word(cell: str, markers: frozenset[str]) -> bool:
    """Return whether the cell is neither a number nor one of these lower-case markers of a missing value."""
    return cell.lower() not in markers and not is_number(cell)


def proves_mark(cell: str, mark: Decimal) -> bool:
    """Return whether the cell is a number only if this is the decimal mark, as 1,5 is and 1,500 is not."""
    return bool(_PATTERNS[mark].fullmatch(cell)) and not _PATTERNS[_OTHER[mark]].fullmatch(cell)


def contains_mark(cell: str, mark: Decimal) -> bool:
    """Return whether the cell is a number in which this mark may be the decimal mark."""
    return mark in cell and bool(_PATTERNS[mark].fullmatch(cell))


def marker_values(markers: Iterable[str], mark: Decimal) -> set[float]:
    """Return the numbers that the user's markers of a missing value stand for, in a table with this decimal mark.

    A scenario writes its numbers with a point, whatever the table does.

    >>> marker_values(["-999.9", "OVLD"], ",")
    {-999.9}
    """
    values = set()
    for marker in map(str.strip, markers):
        readings = {to_number(marker, mark), to_number(marker, ".")}
        if readings == {None}:
            readings = {to_number(marker, ",")}
        values |= {reading for reading in readings if reading is not None}
    return values


def spell_value(value: object, mark: Decimal) -> str:
    """Return a value of a workbook or data frame as a text cell. A number reads back as the same float64."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0").replace(".", mark)
    return str(value).strip()
