"""The results folder: its lock, its files, and what becomes of an earlier run's files."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from pydantic import ValidationError

from noisyvote.campaign.storage.manifest import Manifest
from noisyvote.campaign.storage.provenance import Origin
from noisyvote.campaign.storage.store import Store, opened
from noisyvote.campaign.storage.upgrade import FORMAT_VERSION, upgraded_manifest
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote_hw.errors import InputError

TABLES = (
    "results",
    "weights",
    "comparisons",
    "budget",
    "requirements",
    "theory",
    "bits",
    "fit",
    "protection",
    "upsets",
    "device_events",
    "device_rates",
    "fmeda",
    "logic",
)
_RESULTS = ("report.html", *(f"{name}.csv" for name in TABLES))
_FIGURES = {
    "budget",
    "budget_by_point",
    "timeline",
    "predictions",
    "bits",
    "pareto",
    "policies",
    "equal_power",
    "weights",
    *METRICS,
}
_FIGURES |= {"age", "confusion", "training_bounds", "verdicts"}
_MANIFEST, _STORE, _ORIGIN = "run.json", "store.sqlite", ".origin.json"


@dataclass(frozen=True)
class ResultsFolder:
    """The folder that holds a run's manifest (run.json), store (store.sqlite), tables, figures and report."""

    path: Path

    def locked(self) -> AbstractContextManager[object]:
        """Create and lock the folder, until the returned context ends or this process dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise InputError(f"another run is writing {self.path}; wait for it, or choose another --out") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.path} ({error.strerror}); choose another --out") from None

    def store(self) -> AbstractContextManager[Store]:
        """Open the folder's store. A run that was moved to earlier/N uses the store of the folder that it was in."""
        above = self.path.resolve().parent
        is_set_aside = above.name == "earlier" and (above.parent / _STORE).exists()
        return opened((above.parent if is_set_aside else self.path) / _STORE)

    def manifest(self) -> Manifest:
        """Read run.json. Raises InputError if it is missing, damaged or in a later format."""
        file = self.path / _MANIFEST
        try:
            content = json.loads(file.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise InputError(f"{file} has format {content['format_version']}, from a later noisyvote; upgrade")
            return Manifest.model_validate(upgraded_manifest(content))
        except OSError as error:
            raise InputError(f"cannot read {file} ({error.strerror}); name the folder that a run wrote") from None
        except (json.JSONDecodeError, UnicodeError, ValidationError, LookupError, TypeError, AttributeError):
            raise InputError(f"{file} is damaged, or not noisyvote's; run the scenario again") from None

    def earlier(self) -> Manifest | None:
        """Return the manifest of the run that the folder already holds, or None if there is no readable one."""
        with suppress(InputError):
            return self.manifest()
        return None

    def write_manifest(self, manifest: Manifest) -> None:
        with self.writing(_MANIFEST) as file:
            file.write(manifest.model_dump_json(indent=1) + "\n")

    def write_origin(self, origin: Origin) -> None:
        with self.writing(_ORIGIN) as file:
            file.write(origin.model_dump_json())

    def origin(self) -> Origin:
        """The scenario with the user's own paths, or else as run.json has it."""
        with suppress(OSError, ValidationError):
            return Origin.model_validate_json((self.path / _ORIGIN).read_bytes())
        manifest = self.manifest()
        return Origin(written=manifest.written, folder=manifest.folder)

    @property
    def has_results(self) -> bool:
        return any((self.path / name).exists() for name in _RESULTS)

    def refuse_foreign_files(self) -> None:
        """Raise InputError if no run has written this folder, yet it has files that a run would overwrite."""
        if not (self.path / _STORE).exists() and (files := self._files()) and self.earlier() is None:
            raise InputError(f"{files[0]} is not a run's, and a run would replace it; choose another --out")

    def set_aside(self) -> Path | None:
        """Move an earlier run's files to a new folder under earlier/, and return that."""
        if not (files := self._files()):
            return None
        aside = next(path for number in count(1) if not (path := self.path / "earlier" / str(number)).exists())
        for file in files:
            moved = aside / file.relative_to(self.path)
            moved.parent.mkdir(parents=True, exist_ok=True)
            file.rename(moved)
        return aside

    def _files(self) -> list[Path]:
        """List the files that a run writes. The manifest is last, so that an interrupted move is resumed."""
        files = (self.path / name for name in (*_RESULTS, _ORIGIN, _MANIFEST))
        return [*self._figures(), *filter(Path.exists, files)]

    def _figures(self) -> list[Path]:
        found = sorted(self.path.glob("figures/*"))
        return [file for file in found if file.stem in _FIGURES and file.suffix in (".svg", ".pdf")]

    def write_figures(self, files: dict[str, bytes]) -> None:
        """Replace the folder's figures with these, which are given as contents by file name."""
        assert all(Path(name).stem in _FIGURES for name in files)
        for file in self._figures():
            file.unlink()
        (self.path / "figures").mkdir(exist_ok=True)
        for name, content in files.items():
            (self.path / "figures" / name).write_bytes(content)

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[str]]:
        """Open a text file for an atomic write: it replaces any older file only once it is complete."""
        partial = self.path / f".{name}.part"
        try:
            with partial.open("w", encoding="utf-8", newline="") as file:
                yield file
            partial.replace(self.path / name)
        except OSError as error:
            error.filename = error.filename or str(self.path / name)
            raise
        finally:
            partial.unlink(missing_ok=True)
