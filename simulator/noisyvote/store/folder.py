"""The results folder: its files, and what becomes of an earlier run's.

| File | Content |
|---|---|
| `report.html` | The report, which is one file and needs no network |
| `figures/` | Each plot as SVG and PDF. The PDF files embed DejaVu Sans, and a label that it cannot draw gets a
  warning |
| `run.json` | `format_version`, the resolved `scenario`, the `date`, package `versions`, the inputs' `digests`, `data`
  (`rows`, `features`, `dropped_rows`), and each point's plan |
| `store.sqlite` | Each finished trial. With `run.json` it is all that `noisyvote report` needs |
| `earlier/N` | The files of a run that a changed scenario displaced. `noisyvote report` can rebuild them |

Every release opens the folders of all earlier ones. A folder can be handed on whole: it holds no absolute path, and no
row of the table unless `run.show_rows` is set. `noisyvote trace` needs the real paths, which are kept in the user's
state folder. On another machine, give `trace` from the folder that holds the input files.
"""

import json
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from noisyvote.scenario.loading.study import Study
from noisyvote.store.database import Store, opened
from noisyvote.store.manifest import Manifest
from noisyvote.store.origins import Origin
from noisyvote.store.owner import Content, Owner
from noisyvote.store.provenance import InputFiles
from noisyvote.store.result_files import ALWAYS_WRITTEN, may_be_a_result, named_like_results
from noisyvote.store.switch import Digests, digest_of
from noisyvote.store.upgrade import FORMAT_VERSION, upgraded_manifest
from noisyvote_hw.errors import InputError

_MANIFEST, _STORE, _EARLIER = "run.json", "store.sqlite", "earlier"
_FORMAT_1_ORIGIN = ".origin.json"

# The owner's groups of files. Inherited results were found without a ledger, so they are moved but never removed.
_RUN, _RESULTS, _INHERITED = _GROUPS = "run", "results", "inherited results"

_SQLITE, _FIRST_PAGE_BYTES = b"SQLite format 3\0", 4096


@dataclass(frozen=True)
class ResultsFolder:
    """The folder that holds a run's manifest (run.json), store (store.sqlite), tables, figures and report."""

    path: Path
    notices: list[str] = field(default_factory=list, compare=False)  # for the user, on files that moved or were left

    @cached_property
    def _owner(self) -> Owner:
        return Owner(self.path)

    def locked(self) -> AbstractContextManager[None]:
        """Create and lock the folder, until the returned context ends or this process dies."""
        return self._owner.locked()

    def claim(self, study: Study, injecting: bool) -> None:
        """Make the folder ready for this study. Raises InputError if a file of the user's is sure to be in the way."""
        self._adopt()
        self._owner.disown(InputFiles(study).paths)
        tables = ["bits.csv" if injecting else "weights.csv"]
        if any(point.scenario.requirements for point in study.points):
            tables.append("requirements.csv")
        self._owner.refuse_obstacles([_MANIFEST, *ALWAYS_WRITTEN, *tables, "figures/*"], *_GROUPS)
        if (store := self.path / _STORE).is_symlink() or (store.exists() and not _is_store(store)):
            raise InputError(f"{store} is damaged, a link or not noisyvote's; move it away, or choose another --out")
        if not self._store_file.exists():
            self._owner.replace(_STORE, [(_STORE, _new_store())])

    def store(self) -> AbstractContextManager[Store]:
        """Open the folder's store. Raises InputError if it is missing, or if another file has its name."""
        if not (file := self._store_file).exists():
            raise InputError(f"{self.path} holds no finished trial, as it lacks {_STORE}; run the scenario again")
        if not _is_store(file):
            raise InputError(f"{file} is damaged, or not noisyvote's; move it away, and run the scenario again")
        return opened(file)

    @property
    def _store_file(self) -> Path:
        """A run that was moved to earlier/N uses the store of the folder that it was in."""
        own, above = self.path / _STORE, self.path.resolve().parent
        is_set_aside = above.name == _EARLIER and (self.path / _MANIFEST).exists() and not own.exists()
        return shared if is_set_aside and (shared := above.parent / _STORE).exists() else own

    def manifest(self) -> Manifest:
        """Read run.json. Raises InputError if it is missing, damaged or in a later format."""
        file = self.path / _MANIFEST
        self._owner.settle()
        try:
            content = json.loads(file.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise InputError(f"{file} has format {content['format_version']}, from a later noisyvote; upgrade")
            return Manifest.model_validate(upgraded_manifest(content))
        except OSError as error:
            raise InputError(f"cannot read {file} ({error.strerror}); name the folder that a run wrote") from None
        except (json.JSONDecodeError, UnicodeError, ValidationError, LookupError, TypeError, AttributeError):
            raise InputError(f"{file} is damaged, or not noisyvote's; move it away, and run again") from None

    def earlier(self) -> Manifest | None:
        """Return the manifest of the run that the folder already holds, or None if there is no readable one."""
        with suppress(InputError):
            return self.manifest()
        return None

    def write_manifest(self, manifest: Manifest) -> None:
        self._owner.replace(_RUN, [(_MANIFEST, manifest.model_dump_json(indent=1).encode() + b"\n")])

    def origin(self) -> Origin:
        """The scenario with the user's own paths. On another machine, it is as run.json has it."""
        manifest = self.manifest()
        kept = Origin.read(manifest.origin_file) or Origin.read(self.path / _FORMAT_1_ORIGIN)
        return kept or Origin(written=manifest.written, folder=manifest.folder)

    @property
    def has_results(self) -> bool:
        return bool(self._owner.files(_RESULTS, _INHERITED))

    def set_aside(self) -> Path | None:
        """Move an earlier run's files to a new folder under earlier/, and return that."""
        if not self._owner.files(*_GROUPS):
            return None
        self._owner.move(_GROUPS, aside := self._next_aside())
        return self.path / aside

    def write_results(self, files: Iterable[tuple[str, Content]]) -> None:
        """Replace the tables, figures and report with these, which are made only once nothing is sure to be lost."""
        with self.locked():
            self._adopt()
            self._owner.refuse_obstacles([*ALWAYS_WRITTEN, "figures/*"], *_GROUPS)
            keeping = {_INHERITED: self._next_aside()} if self._owner.files(_INHERITED) else {}
            self._owner.replace(_RESULTS, files, keeping)
        for aside in keeping.values():
            cause = "Nothing shows that the folder's tables, figures and report were unedited"
            self.notices.append(f"{cause}, so they are kept in {self.path / aside}.")
        own = self._owner.files(_RESULTS)
        if others := [name for name in named_like_results(self.path) if name not in own]:
            self.notices.append(f"Named like results, but not this run's, and left as they are: {', '.join(others)}.")

    def _adopt(self) -> None:
        """Take over a run whose folder has no ledger, as that of release 1.0 or 1.1."""
        if self._owner.knows(_RUN) or (manifest := self.earlier()) is None:
            return
        swept = list(manifest.points[0].values)
        results = (name for name in named_like_results(self.path) if may_be_a_result(self.path, name, swept))
        self._owner.adopt({_RUN: self._digests([_MANIFEST, _FORMAT_1_ORIGIN]), _INHERITED: self._digests(results)})

    def _digests(self, names: Iterable[str]) -> Digests:
        return {name: digest for name in names if (digest := digest_of(self.path, name))}

    def _next_aside(self) -> str:
        names = (f"{_EARLIER}/{number}" for number in count(1))
        return next(name for name in names if not os.path.lexists(self.path / name))


def _new_store() -> bytes:
    with TemporaryDirectory() as scratch:
        with opened(file := Path(scratch, _STORE)):
            pass
        return file.read_bytes()


def _is_store(file: Path) -> bool:
    """A store changes with every trial, so it is known by its table and not by a digest."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        page = stream.read(_FIRST_PAGE_BYTES)
    return page.startswith(_SQLITE) and b"(key TEXT, trial INT, part INT, body BLOB" in page
