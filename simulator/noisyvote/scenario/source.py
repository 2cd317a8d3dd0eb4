"""Where a scenario's text came from, so that an error can point into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from noisyvote.scenario import bundled
from noisyvote.scenario.document import MAX_BYTES, MAX_DEPTH, Mapping, TextError, parse
from noisyvote.scenario.paths import assigned, follow
from noisyvote_hw.errors import InputError, Key, suggest

Given = str | PathLike[str] | dict[str, Any]


class ScenarioError(InputError):
    """An InputError whose message starts with the file, the line and the key."""


@dataclass(frozen=True, eq=False)
class Source:
    document: Mapping
    file: Path | None = None
    folder: Path = field(default_factory=Path.cwd)  # what the paths in it are relative to
    origins: tuple[tuple[Key, str], ...] = ()  # where values came from, if not from their place in the file

    @classmethod
    def of(cls, given: Given) -> Self:
        """From a file, a bundled name or a mapping."""
        if isinstance(given, dict):
            return cls(Mapping(plain(given)))
        file = _find(Path(given).expanduser())
        try:
            with file.open("rb") as stream:
                text = stream.read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise TextError(f"is past the limit of {MAX_BYTES // 2**20} MB; data belong in a file of their own")
            if not isinstance(document := parse(text), Mapping):
                raise TextError("is not a scenario, which has the keys data, ensemble and combiners")
        except TextError as error:
            raise ScenarioError(f"{file}, line {error.line}: {error}") from None
        except OSError as error:
            raise ScenarioError(f"cannot read {file} ({error.strerror})") from None
        return cls(document, file, file.resolve().parent)

    def with_value(self, path: str, value: Any, origin: str) -> Self:
        try:
            document, key = assigned(self.document, path, value)
        except InputError as error:
            raise ScenarioError(f"{origin}: {error}") from None
        return replace(self, document=document, origins=((key, origin), *self.origins))

    def place(self, key: Key) -> str:
        """Such as `links.yaml, line 7: channels.awgn.snr_db`."""
        steps, path, line = follow(self.document, key)
        where = f"{self.file}, line {line or 1}" if self.file else "the scenario"
        for prefix, origin in self.origins:
            if steps[: len(prefix)] == prefix or (steps and prefix[: len(steps)] == steps and line is None):
                return origin if origin.endswith(path) or f" {path}=" in origin else f"{origin}: {path}"
        return f"{where}: {path}" if path else where

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Put the place on any InputError raised inside."""
        try:
            yield
        except ScenarioError:
            raise
        except InputError as error:
            raise ScenarioError(f"{self.place(error.key)}: {error}", *error.key) from error


def _find(given: Path) -> Path:
    if given.exists() and not given.is_dir():
        return given
    if file := bundled.named(given.as_posix()):
        return file
    nearby = [*bundled.bundled(), *map(str, given.parent.glob("*.y*ml"))]
    raise ScenarioError(f"there is no scenario file or bundled scenario '{given}'; {suggest(given, nearby)}")


def plain(value: Any, depth: int = 0) -> Any:
    """A value from Python, with arrays, tuples, ranges and paths as YAML would give them."""
    if depth > MAX_DEPTH:
        raise ScenarioError(f"the scenario is nested past the limit of {MAX_DEPTH} levels; flatten it")
    if isinstance(value, dict):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, depth + 1) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value) if isinstance(value, PathLike) else value
