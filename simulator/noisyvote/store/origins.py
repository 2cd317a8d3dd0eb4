"""The user's own paths of a run, which `noisyvote trace` needs to load its scenario again.

A results folder is handed on, so they are kept outside it, in the user's state folder.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from platformdirs import user_state_path
from pydantic import ValidationError

from noisyvote.scenario.loading.study import Study
from noisyvote.store.records.trial import Record


class Origin(Record):
    """The scenario as given, and the folder to which its paths are relative."""

    written: dict[str, Any] | None  # with any --set; None if it held Python objects
    folder: str

    @classmethod
    def of(cls, study: Study) -> Self:
        document = study.source.document
        return cls(written=document if _is_json(document) else None, folder=str(study.source.folder))

    @classmethod
    def read(cls, file: Path) -> Self | None:
        """The origin in this file, or None if there is no readable one."""
        with suppress(OSError, ValidationError):
            return cls.model_validate_json(file.read_bytes())
        return None

    def keep(self, file: Path) -> None:
        """Write it if that is possible. A run does not fail for a home folder that cannot be written."""
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self.model_dump_json(), encoding="utf-8")


def origin_file(identity: str) -> Path:
    """Where the origin of the run with this identity is kept, wherever its results folder is moved."""
    return user_state_path("noisyvote") / "origins" / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"


def _is_json(value: Any) -> bool:
    """Whether the value can be stored as JSON, which a Python object such as a fitted model cannot."""
    if isinstance(value, dict | list):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)
