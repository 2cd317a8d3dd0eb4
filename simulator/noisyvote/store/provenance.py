"""What went into a run: each input's short name and SHA-256, which the report shows.

| Digest of | How to check it |
|---|---|
| The scenario, table and model files | `sha256sum FILE` |
| A named data set, a data frame or a built-in ensemble | It is of the rows as they were read, or of the ensemble's
  settings |
| The design | `noisyvote export` gives the same one. It covers every key and file but `description`, `run` and
  `requirements` |
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from noisyvote.scenario.loading.document import plain
from noisyvote.scenario.loading.file_names import renamed, short_names
from noisyvote.scenario.loading.study import Study
from noisyvote.store.records.trial import Record
from noisyvote_hw.base import Kind, Section

_SUBJECTS = {"data": "data", "ensemble": "model"}  # by the scenario's section
_NAMED_SET, _SETTINGS = "the named set", "the settings of"


class Digest(Record):
    """The SHA-256 of one input. That of a file is the one that `sha256sum` prints."""

    subject: str  # `scenario`, `data`, `model`, or the section that reads a further file
    source: str  # the file's name, or what stands in for a file
    sha256: str

    @property
    def is_of_users_input(self) -> bool:
        """Whether it digests a table, a model or a further file of the user's, which no upgrade changes."""
        return self.subject != "scenario" and not self.source.startswith((_NAMED_SET, _SETTINGS))


class InputFiles:
    """The files that a study reads, each known by its path from the scenario's folder, or else by its name."""

    def __init__(self, study: Study) -> None:
        self._study = study
        parts = {id(part): (key, part) for point in study.points for key, part in point.scenario}
        self._parts = list(parts.values())
        files = [file for _, part in self._parts for file in _files(part)]
        endings, home = short_names([str(file) for file in files]), study.source.folder
        self._names = {file: _from_home(file, home) or endings[str(file)] for file in files}

    @property
    def paths(self) -> set[Path]:
        """The scenario's own file, and all that it names."""
        own = self._study.source.file
        return {*self._names, *([own.resolve()] if own else [])}

    @property
    def depend_on_the_folder(self) -> bool:
        """Whether the scenario names a file, a port or a plug-in, and so may not load from run.json alone."""
        if any(device.address for point in self._study.points for device in point.scenario.devices):
            return True
        items = (item for _, part in self._parts for item in (part if isinstance(part, tuple) else [part]))
        return bool(self._names) or any(isinstance(item, Kind) and item.is_plug_in for item in items)

    def digests(self) -> list[Digest]:
        """The digests of the scenario, of each table and model, and of any further file."""
        source = self._study.source
        if source.file:
            found = {("scenario", source.sha256): source.file.name}
        else:
            text = json.dumps(plain(source.document, other=lambda value: type(value).__name__))
            found = {("scenario", hashlib.sha256(text.encode()).hexdigest()): "given from Python"}
        seen: set[Path] = set()
        for key, part in self._parts:
            files = set(_files(part))
            if key in _SUBJECTS and getattr(part, "file", None) is None:
                sha256 = part.digest() if key == "data" else part.fingerprint()
                found[_SUBJECTS[key], sha256] = _in_place_of_a_file(part)
            for file in sorted(files - seen):
                with file.open("rb") as stream:
                    sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
                found[_SUBJECTS.get(key, key), sha256] = self._names[file]
            seen |= files
        return [Digest(subject=subject, source=name, sha256=sha256) for (subject, sha256), name in found.items()]

    def without_paths(self, value: Any) -> Any:
        """A copy of some JSON values without absolute paths. An input gets its short name, and any other its ending."""
        names = short_names(value)
        for path in names:
            with suppress(OSError, ValueError):  # text that cannot be a path
                names[path] = self._names.get(Path(path).resolve(), names[path])
        return self._without_inputs(renamed(value, names))

    def _without_inputs(self, value: Any) -> Any:
        """Also shorten the paths of inputs that stand within a text, such as a note."""
        if isinstance(value, dict):
            return {key: self._without_inputs(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without_inputs(item) for item in value]
        if isinstance(value, str):
            for file, name in self._names.items():
                value = value.replace(str(file), name)
        return value


def _from_home(file: Path, home: Path) -> str | None:
    """The file's path from the scenario's folder, if it lies within that. From the root it would be absolute."""
    is_within = file.is_relative_to(home) and home != home.parent
    return file.relative_to(home).as_posix() if is_within else None


def _files(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Section):
        for _, item in value:
            yield from _files(item)
    elif isinstance(value, tuple) and value and isinstance(value[0], Section | Path):
        for item in value:
            yield from _files(item)


def _in_place_of_a_file(section: Any) -> str:
    if getattr(section, "name", None):
        return f"{_NAMED_SET} {section.name}"
    if getattr(section, "kind", "imported") == "imported":
        return "given from Python"
    return f"{_SETTINGS} {section.kind}"
