"""A scenario's document together with the origin of each value, so that an error can point at its line."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from noisyvote.scenario.loading import bundled
from noisyvote.scenario.loading.document import MAX_BYTES, Mapping, TextError, parse, plain
from noisyvote.scenario.loading.merging import merged
from noisyvote.scenario.loading.paths import assigned, dotted, follow
from noisyvote_hw.errors import InputError, Key, suggest
from noisyvote_hw.presets.preset import presets

ScenarioInput = str | PathLike[str] | dict[str, Any]

known_presets = cache(presets)  # merging copies what it changes, so one reading serves all points


class ScenarioError(InputError):
    """An InputError whose message starts with the file, the line and the key."""


class Origin(NamedTuple):
    """The record of a value that `--set` or the sweep put into the document."""

    key: Key
    path: str
    is_swept: bool
    line: int | None


@dataclass(frozen=True, eq=False)
class Source:
    """A scenario's document before validation, with its file and the origins of the values put into it since."""

    document: Mapping
    file: Path | None = None
    folder: Path = field(default_factory=Path.cwd)  # the folder that file paths in the document are relative to
    origins: tuple[Origin, ...] = ()  # the latest first
    unmerged: Mapping | None = None  # the document before its preset was merged in
    point: str = ""  # such as `ensemble.size = 5`
    sha256: str = ""  # of the file, as it was read

    @classmethod
    def of(cls, given: ScenarioInput) -> Self:
        """Read a scenario from a file, a bundled name or a dict."""
        if isinstance(given, dict):
            return cls(Mapping(plain(given)))
        if not isinstance(given, str | PathLike):
            raise ScenarioError(f"a scenario is a file, a bundled name or a dict; this is a {type(given).__name__}")
        try:
            file = _find(Path(given))
            with file.open("rb") as stream:
                text = stream.read(MAX_BYTES + 1)
            return cls(_parsed(text), file, file.resolve().parent, sha256=hashlib.sha256(text).hexdigest())
        except TextError as error:
            raise ScenarioError(f"{file}, line {error.line}: {error}") from None
        except OSError as error:
            raise ScenarioError(f"cannot read {given} ({error.strerror}); check its name and permissions") from None

    def with_value(self, path: str, value: Any, is_swept: bool = False, line: int | None = None) -> Self:
        """Return a copy with this value at the dotted path, and with its origin recorded."""
        origin = Origin((), path, is_swept, line)
        preset = {} if path == "preset" else self._preset()
        try:
            if not all(path.split(".")):
                raise InputError("is not a path; join the keys with single dots, as in channels.awgn.snr_db")
            document, key = assigned(self.document, path, value, preset)
            lost = [earlier for earlier in self.origins if earlier.key[: len(key)] == key]
            if is_swept and lost:
                raise InputError(f"would undo {lost[0].path}, which is the same place; spell both paths alike")
        except InputError as error:
            raise ScenarioError(f"{self._place_of(origin)}: {error}") from None
        return replace(self, document=document, origins=(origin._replace(key=key), *self.origins))

    def with_preset(self) -> Self:
        """Return a copy merged with its preset. Call it once, after all overrides and swept values are in."""
        values = self._preset()
        return replace(self, document=merged(values, self.document), unmerged=self.document) if values else self

    def _preset(self) -> dict[str, Any]:
        """The values of the preset that the document names; empty if it names none."""
        name = self.document.get("preset")
        if name is None:
            return {}
        known = known_presets()
        if not isinstance(name, str) or name not in known:
            raise ScenarioError(f"{self.place(('preset',))}: there is no preset '{name}'; {suggest(name, known)}")
        return known[name].values

    def place(self, key: Key) -> str:
        """Say where a key's value came from, as in `links.yaml, line 7: channels.awgn.snr_db`."""
        steps, names, lines, _ = follow(self.document, key)
        if self.unmerged is not None and len(follow(self.unmerged, names).lines) < len(lines):
            line = self.document.lines.get("preset")
            return f"{self._where(line)}: {dotted(names)}, from the preset {self.document['preset']}"
        for origin in self.origins:
            depth = len(origin.key)
            if steps[:depth] == origin.key:
                own_line = _last(lines[depth:]) if origin.line else None
                return self._place_of(origin._replace(line=own_line or origin.line), names[depth:])
            if steps and origin.key[: len(steps)] == steps and not any(lines[len(steps) - 1 :]):
                return f"{self._place_of(origin)}: {dotted(names)}"  # it was made on the way to the value
        where = self._where(_last(lines) or min(self.document.lines.values(), default=None))
        return ": ".join(filter(None, [where, dotted(names)]))

    def _place_of(self, origin: Origin, below: Key = ()) -> str:
        """Say where an overridden or swept value was given. `below` leads on from it to a key inside it."""
        path = dotted((origin.path, *below))
        if not origin.is_swept:
            return f"--set {path}"
        if any(other.key in (("sweep",), ("sweep", origin.path)) for other in self.origins):
            return f"--set sweep.{path}"
        return f"{self._where(origin.line)}: sweep.{path}"

    def _where(self, line: int | None) -> str:
        if self.file is None:
            return "the scenario"
        return f"{self.file}, line {line}" if line else str(self.file)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Turn any InputError raised inside into a ScenarioError that starts with the file, the line and the key."""
        try:
            yield
        except ScenarioError:
            raise
        except InputError as error:
            at = f" (at {self.point})" if self.point else ""
            raise ScenarioError(f"{self.place(error.key)}: {error}{at}", *error.key) from error


def _last(lines: list[int | None]) -> int | None:
    """The last line number that is known."""
    return next(filter(None, reversed(lines)), None)


def _find(given: Path) -> Path:
    """Return the given file if it exists, or else the bundled scenario of that name."""
    if given.exists() and not given.is_dir():
        return given
    if file := bundled.named(given.as_posix()):
        return file
    if given.is_dir():
        raise ScenarioError(f"{given} is a folder; give a scenario's file, or a name from `noisyvote list`")
    nearby = [*map(str, given.parent.glob("*.y*ml")), *bundled.bundled()]
    raise ScenarioError(f"there is no scenario file or bundled scenario '{given}'; {suggest(given, nearby)}")


def _parsed(text: bytes) -> Mapping:
    if len(text) > MAX_BYTES:
        raise TextError(f"is past the limit of {MAX_BYTES // 2**20} MB; data belong in a file of their own")
    if not isinstance(document := parse(text), Mapping):
        raise TextError("is not a scenario, which has the keys data, ensemble and combiners; try `noisyvote new mine`")
    return document
