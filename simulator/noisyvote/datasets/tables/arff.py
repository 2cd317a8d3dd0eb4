"""ARFF files, the format of Weka and OpenML: a header that declares each attribute, and then dense or sparse rows.

A file is read as ARFF if it starts with `@relation`. Nominal attributes are categories, even `{1,2,3}`, and a listed
value such as `NA` or a quoted `'?'` is a name and not a gap. Strings and dates are read as a CSV file's cells are, so
unless they look like numbers, list them under `drop` or `categorical`. Row weights, relational attributes and a value
that its attribute does not list are refused.

In the code:
liac-arff reads the rows. It gets the header in a plainer form, with every attribute that is not nominal as a string,
because it refuses dates, cuts the fraction off an `integer` attribute's numbers, and passes over a malformed number.
SciPy's reader takes neither strings nor sparse rows.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from noisyvote.datasets.tables import files
from noisyvote.datasets.tables.table import ReadOptions, Table, TextColumn
from noisyvote_hw.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = re.compile(rf"""{_QUOTED}|[^\s,'"{{}}]++""")
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%])*+""")
_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\b", re.IGNORECASE)
_ATTRIBUTE = re.compile(rf"@attribute\s++({_VALUE.pattern})\s*+(.+)", re.IGNORECASE)
_NOMINAL = re.compile(rf"\{{(?:[\s,]*+(?:{_VALUE.pattern}))++[\s,]*+\}}")
_WEIGHT = re.compile(r"[\s,]\{[^{}]*\}$")
_OTHER_TYPES = ("numeric", "real", "integer", "string", "date")


class _Line(NamedTuple):
    number: int
    text: str  # without its comment


class _Attribute(NamedTuple):
    """An attribute's name, and its values if it is nominal. Each is quoted, with ARFF's escapes."""

    name: str
    values: tuple[str, ...]


class _AttributeColumn(TextColumn):
    is_typed = True

    def __init__(self, name: str, index: int, cells: Sequence[str], declared: Sequence[str]) -> None:
        super().__init__(name, index, cells)
        self.is_categorical = bool(declared)
        self.declared = frozenset(filter(None, declared))


def is_arff(text: str) -> bool:
    """Return whether the text starts as an ARFF file does, after any comments."""
    return _START.match(text) is not None


def read_arff(text: str, source: str, options: ReadOptions) -> Table:
    """Return an ARFF file's text as a table. Its nominal attributes are columns of categories."""
    if not is_arff(text):
        raise InputError("it does not start with @relation, as ARFF does; correct it, or end its name with .csv")
    lines = _lines(text)
    next(lines)
    declarations = list(_declarations(lines))
    attributes = [_attribute(line) for line in declarations]
    rows = list(lines)
    if not rows or not attributes:
        raise InputError("it has no attributes, or no rows after @data; give a table with some")
    files.check_size(columns=len(attributes), cells=len(attributes) * len(rows))

    columns = []
    by_column = zip(*_decoded(attributes, rows), strict=True)
    for at, (line, attribute, cells) in enumerate(zip(declarations, attributes, by_column, strict=True)):
        name, *values = _unquoted(line.number, [attribute.name, *attribute.values])
        columns.append(_AttributeColumn(" ".join(name.split()), at, cells, values))
    return Table(source, tuple(columns), np.array([row.number for row in rows]), replace(options, decimal="."))


def _lines(text: str) -> Iterator[_Line]:
    """Yield the lines that hold more than a comment."""
    for number, line in enumerate(text.split("\n"), 1):
        if "%" in line and (start := _BEFORE_COMMENT.match(line)):
            line = start[0]
        if line := line.strip():
            yield _Line(number, line)


def _declarations(lines: Iterator[_Line]) -> Iterator[_Line]:
    """Yield the lines above @data, and leave those below it."""
    for line in lines:
        if line.text.lower() == "@data":
            return
        yield line
    raise InputError("it has no line @data; put one between the attributes and the rows")


def _attribute(line: _Line) -> _Attribute:
    found = _ATTRIBUTE.fullmatch(line.text)
    if not found:
        raise InputError(f"line {line.number} is not `@attribute name type`; correct it, or start a comment with %")
    name, kind = found.groups()
    if _NOMINAL.fullmatch(kind):
        return _Attribute(_quoted(name), tuple(map(_quoted, _VALUE.findall(kind))))
    if kind.startswith("{"):
        remedy = "keep it on one line, and put quotes around a value that holds a space, a comma, a quote or %"
        raise InputError(f"line {line.number} has a list of values that is not {{a,b,...}}; {remedy}")
    keyword = re.split(r"[\s\[]", kind)[0].lower()
    if keyword in _OTHER_TYPES:  # a date's format or a number's range may follow
        return _Attribute(_quoted(name), ())
    if keyword == "relational":
        raise InputError(f"line {line.number} has a relational attribute, whose cells are tables; flatten the file")
    remedy = f"give one of {', '.join(_OTHER_TYPES)} or {{a,b,...}}, and put quotes around a name that holds spaces"
    raise InputError(f"line {line.number} has the unknown type {kind[:40]!r}; {remedy}")


def _quoted(value: str) -> str:
    return value if value[0] in "'\"" else "'" + value.replace("\\", "\\\\") + "'"


def _unquoted(line: int, values: Sequence[str]) -> list[str]:
    """Return quoted values as plain text, by reading each as a row of one string."""
    return [cell for (cell,) in _decoded([_Attribute("", ())], [_Line(line, value) for value in values])]


def _decoded(attributes: Sequence[_Attribute], rows: Sequence[_Line]) -> Iterator[list[str]]:
    """Yield each row's cells, with an empty one for a missing value."""
    arff = files.import_extra("arff", package="liac-arff", extra="arff")
    types = (f"{{{','.join(each.values)}}}" if each.values else "string" for each in attributes)
    header = ["@relation table", *(f"@attribute a{at} {kind}" for at, kind in enumerate(types)), "@data"]
    done = 0
    try:
        texts = (_with_commas(row.text, len(attributes)) for row in rows)
        for cells in arff.load(chain(header, texts), return_type=arff.DENSE_GEN)["data"]:
            yield [cell.strip() if cell else "" for cell in cells]
            done += 1
    except arff.BadNominalValue:
        cause = "has a value that its nominal attribute does not list"
        raise InputError(f"line {rows[done].number} {cause}; correct it, or add it to the attribute") from None
    except (arff.ArffException, ValueError):
        raise _malformed(rows[done], len(attributes)) from None


def _with_commas(row: str, attributes: int) -> str:
    """Return a dense row with one comma between its values. Weka takes any run of commas, tabs and spaces for one."""
    if row.count(",") == attributes - 1 or row.startswith("{") or _VALUE.sub("", row).replace(",", "").strip():
        return row
    values = _VALUE.findall(row)
    return ",".join(values) if len(values) == attributes else row


def _malformed(row: _Line, attributes: int) -> InputError:
    if _WEIGHT.search(row.text):
        return InputError(f"line {row.number} ends with a weight, and all rows count alike here; remove the weights")
    remedy = "correct it, or put quotes around a value that holds a space, a comma, a quote or %"
    return InputError(f"line {row.number} is not a row of {attributes:,} values; {remedy}")
