"""Parsing YAML into dicts and lists that record their line numbers, for error messages.

Scalars follow YAML 1.2: `1e-6` is a number, `010` is ten and `off` is text.

PyYAML parses, and the values are built here from its events. Its own composer and ruamel.yaml both accept `{rate:
0,5}`, `{rate:0.5}` and recursive aliases, and neither limits the expansion of aliases or the nesting to a stated size.
PyYAML's also accepts a repeated key, and gives an alias the line of its anchor.
"""

import re
from collections import abc
from collections.abc import Callable, Iterator
from os import PathLike
from typing import Any

import yaml

from noisyvote.datasets.tables.files import decode_text
from noisyvote_hw.base import YAML_LOADER
from noisyvote_hw.errors import InputError

MAX_BYTES = 32 * 2**20  # a covariance of 1,000 nodes takes about 20 MB
MAX_VALUES = 2_000_000  # with aliases expanded
MAX_DEPTH = 24

_CHARACTERS_PER_VALUE = 100  # long text counts as several values, so that aliases of it meet the limit
_TOO_DEEP = f"is nested past the limit of {MAX_DEPTH} levels; flatten it"
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,40}(_[0-9]{3}){0,9}")
_FLOAT = re.compile(r"[-+]?([0-9]+(_[0-9]{3})*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Mapping(dict[str, Any]):
    """A dict that knows the line of each key. A copy keeps the lines."""

    def __init__(self, items: Any = ()) -> None:
        super().__init__(items)
        self.lines: dict[str, int] = dict(getattr(items, "lines", {}))


class Sequence(list[Any]):
    """A list that knows the line of each item. A copy keeps the lines."""

    def __init__(self, items: Any = ()) -> None:
        super().__init__(items)
        self.lines: list[int] = list(getattr(items, "lines", []))


class TextError(InputError):
    """An InputError for text that is not an acceptable YAML document, with the line of the fault."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


def parse(text: bytes | str) -> Any:
    """Parse the single YAML document in this text. Raises TextError if it is invalid or past the limits.

    >>> parse("{rate: 1e-6, seed: 010, label: off}")
    {'rate': 1e-06, 'seed': 10, 'label': 'off'}
    """
    if isinstance(text, bytes):
        text = decode_text(text)
    try:
        return _DocumentBuilder(yaml.parse(text, YAML_LOADER)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may meet its own limit first
            raise TextError(_TOO_DEEP, line) from None
        begun = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise TextError(f"not valid YAML: {error.problem}{begun}; {_remedy(str(error.problem))}", line) from None
    except (yaml.reader.ReaderError, UnicodeError) as error:
        line = len(text.encode(errors="replace")[: getattr(error, "position", 0) + 1].splitlines())
        raise TextError("holds bytes that are not text; save it as UTF-8", line) from None


def _remedy(problem: str) -> str:
    """Return advice for one of PyYAML's syntax errors."""
    if "escape" in problem or "hex" in problem:
        return "put text with backslashes in 'single quotes'"
    if "mapping values" in problem:
        return "line the key up with its neighbours, put a plain space after each colon, and quote text that holds one"
    return "check the brackets and quotes, and indent evenly, with spaces and not tabs"


def plain(given: Any, other: Callable[[Any], Any] = lambda value: value) -> Any:
    """Convert Python input to what `parse` would give, under the same limits on size and depth.

    Arrays, tuples and ranges become lists, and paths become text. Any other object, such as a fitted model, is passed
    through `other`.
    """
    room = MAX_VALUES

    def convert(value: Any, depth: int) -> Any:
        nonlocal room
        if hasattr(value, "tolist") and not isinstance(value, type):
            value = value.tolist()
        if value is None or isinstance(value, str | int | float):
            return value
        if not isinstance(value, abc.Mapping | list | tuple | range):
            return str(value) if isinstance(value, PathLike) else other(value)
        if depth >= MAX_DEPTH:
            raise InputError(f"the scenario {_TOO_DEEP}")
        room -= len(value)
        if room < 0:
            raise InputError(f"the scenario expands past the limit of {MAX_VALUES:,} values; shorten it")
        if isinstance(value, abc.Mapping):
            return {str(key): convert(item, depth + 1) for key, item in value.items()}
        return [convert(item, depth + 1) for item in value]

    return convert(given, 0)


class _DocumentBuilder:
    """Builds a document from PyYAML's parser events, resolving aliases and merges and enforcing the limits."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # name: (value, count of values, levels of nesting)
        self._values = self._deepest = 0

    def document(self) -> Any:
        found = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent) and (root := self._value(next(self._events), 0)) is not None:
                found.append(root)
                if len(found) > 1:
                    raise TextError("a second document starts here; keep one scenario in a file", _line(event))
        return found[0] if found else None

    def _value(self, event: Any, depth: int) -> Any:
        """Build the value that starts with this event, `depth` levels below the top."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise TextError(f"*{event.anchor} names no finished anchor; define it earlier", _line(event))
            value, count, height = self._anchors[str(event.anchor)]
            self._count(count, depth + height, event)
            return value
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise TextError(f"the tag {event.tag} is not read; remove it", _line(event))
        before = self._values
        deepest = self._deepest
        self._deepest = 0  # to measure this value's own nesting
        if isinstance(event, yaml.ScalarEvent):
            self._count(1 + len(event.value) // _CHARACTERS_PER_VALUE, depth, event)
            value = event.value if event.style or event.tag else _scalar(event.value)
        else:
            self._count(1, depth, event)
            value = self._mapping(depth + 1) if isinstance(event, yaml.MappingStartEvent) else self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _count(self, values: int, depth: int, event: Any) -> None:
        """Add to the count of values, and refuse a document that is too large or too deep."""
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise TextError(_TOO_DEEP, _line(event))
        if self._values > MAX_VALUES:
            raise TextError(f"expands past the limit of {MAX_VALUES:,} values; shorten it", _line(event))

    def _sequence(self, depth: int) -> Sequence:
        items = Sequence()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
            items.lines.append(_line(event))
        return items

    def _mapping(self, depth: int) -> Mapping:
        own, merged = Mapping(), Mapping()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise TextError("a key must be plain text; check the brackets and colons", _line(event))
            key = event.value
            line = _line(event)
            value = self._value(next(self._events), depth)
            if key in own:
                raise TextError(f"{key}: is given twice, first on line {own.lines[key]}; keep one, or merge them", line)
            if value is None and not event.style:
                _refuse_typo(key, line)
            if key != "<<":
                own[key] = value
                own.lines[key] = line
                continue
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, Mapping):
                    raise TextError("<< merges mappings only; point it at one", line)
                merged.update(source)
                merged.lines.update(source.lines)
        merged.update(own)
        merged.lines.update(own.lines)
        return merged


def _refuse_typo(key: str, line: int) -> None:
    """Refuse `{rate: 0,5}` and `{rate:0.5}`, which are valid YAML but give a key that has no value."""
    if _FLOAT.fullmatch(key):
        raise TextError(f"a comma cuts a number before {key}; write numbers as 0.5, 1000000 or 1e6", line)
    if ":" in key or "=" in key:
        name, value = re.split(" *[:=] *", key, maxsplit=1)
        raise TextError(f"{key} is read as one word; write {name}: {value}, with a space after the colon", line)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(text: str) -> Any:
    """Convert an unquoted scalar to None, a bool or a number, or else keep it as text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text
