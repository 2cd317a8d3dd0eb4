"""A results folder: who may write it, and what becomes of an earlier run's files."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from pydantic import ValidationError

from noisyvote.campaign.manifest import FORMAT_VERSION, Manifest
from noisyvote.campaign.store import Store, opened
from noisyvote_hw.errors import InputError

TABLES = ("results", "weights", "comparisons", "budget", "requirements", "theory", "bits", "fit")
_OUTPUTS = ("run.json", "report.html", "figures", *(f"{name}.csv" for name in TABLES))
_STORE = "store.sqlite"


@dataclass(frozen=True)
class Folder:
    path: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its holder dies."""
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"another run is writing {self.path}; wait for it, or choose another --out") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.path} ({error.strerror}); choose another --out") from None
        try:
            yield
        finally:
            lock.release()

    def store(self) -> AbstractContextManager[Store]:
        """An earlier run that was set aside shares the store of the folder above."""
        is_set_aside = self.path.resolve().parent.name == "earlier" and (self.path / "../.." / _STORE).exists()
        return opened(self.path / ("../.." if is_set_aside else "") / _STORE)

    def manifest(self) -> Manifest:
        file = self.path / "run.json"
        try:
            content = json.loads(file.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise InputError(f"{file} has format {content['format_version']}, from a later noisyvote; upgrade")
            return Manifest.model_validate(content)
        except OSError as error:
            raise InputError(f"cannot read {file} ({error.strerror}); name the folder that a run wrote") from None
        except (json.JSONDecodeError, UnicodeError, ValidationError, LookupError, TypeError):
            raise InputError(f"{file} is damaged, or not noisyvote's; run the scenario again") from None

    def earlier(self) -> Manifest | None:
        with suppress(InputError):
            return self.manifest()
        return None

    def write_manifest(self, manifest: Manifest) -> None:
        with self.writing("run.json") as file:
            file.write(manifest.model_dump_json(indent=1) + "\n")

    def set_aside(self) -> Path | None:
        """Move an earlier run's files to a new folder under earlier/, and return that."""
        if not (found := [name for name in _OUTPUTS if (self.path / name).exists()]):
            return None
        aside = next(path for number in count(1) if not (path := self.path / "earlier" / str(number)).exists())
        aside.mkdir(parents=True)
        for name in reversed(found):
            (self.path / name).rename(aside / name)
        return aside

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[str]]:
        """The file takes the place of any older one only once it is whole."""
        partial = self.path / f".{name}.part"
        try:
            with partial.open("w", encoding="utf-8", newline="") as file:
                yield file
            partial.replace(self.path / name)
        finally:
            partial.unlink(missing_ok=True)
