"""The owner of an output folder, through which every command writes its files.

Every command records the name and the SHA-256 of each file that it writes, in the folder's ledger, `.noisyvote.json`.
It replaces, moves or removes only a file that still has that digest and is no input of the scenario. All else is the
user's.

| In the folder | What happens |
|---|---|
| A file of the user's, or an edited result | It stays. If a new file needs its name, the command ends with status 2 and
  keeps its finished work |
| Results of release 1.0 or 1.1, which kept no ledger | They move to `earlier/N` when new ones are written |
| A link | Nothing is written or removed through it |
| Another command at work | The second is refused |

The new files replace the old ones as a whole, once all are made. If that switch is killed, the next command completes
it.
"""

import errno
import fcntl
import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from noisyvote.store.switch import Digests, Switch, blocked_parent, digest_of, uninterrupted
from noisyvote_hw.errors import InputError

LEDGER = ".noisyvote.json"

Content = bytes | Iterable[bytes]  # whole, or piece by piece

_STAGED = ".noisyvote-{}.part"  # a new file just before the switch, named by 32 random hexadecimal digits
_UNUSABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENOENT, errno.ENAMETOOLONG)
_PIECE_BYTES = 2**20


class Ledger(BaseModel):
    """The content of .noisyvote.json. A group is a set of files that are replaced together, such as an export."""

    groups: dict[str, Digests]
    switch: Switch | None = None  # that is under way, after which the groups are as listed


class _Draft(NamedTuple):
    """A new file's place in the spool, where it waits without a name."""

    start: int
    size: int
    digest: str


class Owner:
    """Writes into one folder, and loses nothing that it did not write."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._is_locked = folder, False

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create and lock the folder, and complete a switch that was cut. A new folder that stays empty is removed."""
        if self._is_locked:
            yield
            return
        with ExitStack() as stack:
            with self._naming_failures():
                new = list(takewhile(lambda path: not os.path.lexists(path), (self.folder, *self.folder.parents)))
                self.folder.mkdir(parents=True, exist_ok=True)
                stack.callback(os.close, descriptor := os.open(self.folder, os.O_RDONLY))
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _Busy(f"another run is writing {self.folder}; wait for it, or choose another --out") from None
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            stack.callback(_remove_if_empty, new)
            stack.callback(setattr, self, "_is_locked", False)
            self._is_locked = True
            with self._naming_failures(), uninterrupted():
                self._complete()
            yield

    def settle(self) -> None:
        """Before reading: complete a switch that was cut, unless its command is still at work."""
        if self._ledger().switch:
            with suppress(_Busy), self.locked():
                pass

    def knows(self, group: str) -> bool:
        return group in self._ledger().groups

    def files(self, *groups: str) -> Digests:
        """The files of these groups that are still as they were written."""
        ledger = self._ledger()
        listed = (item for group in groups for item in ledger.groups.get(group, {}).items())
        return {name: digest for name, digest in listed if digest_of(self.folder, name) == digest}

    def adopt(self, groups: Mapping[str, Digests]) -> None:
        """Take over files that were written before the folder had a ledger."""
        with self.locked(), self._naming_failures(), uninterrupted():
            self._record(Ledger(groups=self._ledger().groups | dict(groups)))

    def disown(self, files: Collection[Path]) -> None:
        """Leave these files, given by their resolved paths, to the user from now on."""
        home, groups = self.folder.resolve(), self._ledger().groups
        kept = {
            group: {name: digest for name, digest in own.items() if home / name not in files}
            for group, own in groups.items()
        }
        if kept != groups:
            self.adopt(kept)

    def refuse_obstacles(self, names: Iterable[str], *groups: str) -> None:
        """Raise InputError if anything but an unchanged file of these groups is in the way of one of these names."""
        with self._naming_failures():
            self._refuse_obstacles(names, self.files(*groups))

    def replace(
        self, group: str, files: Iterable[tuple[str, Content]], keeping: Mapping[str, str] | None = None
    ) -> list[str]:
        """Put these files in place of the group's, as a whole. Returns those of the old that stay, as they were edited.

        `keeping` moves other groups out of the way in the same switch, each to the subfolder that it gives.
        Until the last file is made, nothing in the folder changes, and a new folder is not created.
        """
        with self._spool() as spool:
            drafts = {name: self._drafted(spool, name, content) for name, content in files}
            with self._naming_failures(), uninterrupted(), self.locked():
                before = self._ledger().groups.get(group, {})
                self._switch(group, drafts, spool, keeping or {})
        return [name for name in before if name not in drafts and os.path.lexists(self.folder / name)]

    def move(self, groups: Iterable[str], subfolder: str) -> None:
        """Move the unchanged files of these groups to a new subfolder, which gets a ledger of its own."""
        with self._naming_failures(), uninterrupted(), self.locked():
            moved = {group: self.files(group) for group in groups}
            renames = {name: f"{subfolder}/{name}" for own in moved.values() for name in own}
            self._refuse_obstacles(renames.values(), {})
            renames[self._staged([_text(Ledger(groups=moved))])] = f"{subfolder}/{LEDGER}"
            self._record(Ledger(groups=self._groups_with_empty(moved), switch=Switch(renames=renames)))
            self._complete()

    def _switch(self, group: str, drafts: dict[str, _Draft], spool: IO[bytes], keeping: Mapping[str, str]) -> None:
        """Stage the drafts, record the plan of the switch, and carry it out."""
        old = self.files(group)
        renames = {name: f"{place}/{name}" for other, place in keeping.items() for name in self.files(other)}

        # A file that already has the new content stays. If it was the user's, it remains the user's.
        staying = {name for name, draft in drafts.items() if digest_of(self.folder, name) == draft.digest}
        staying -= renames.keys()
        arriving = [name for name in drafts if name not in staying]
        self._refuse_obstacles([*arriving, *renames.values()], leaving={*old, *renames})

        own = {name: draft.digest for name, draft in drafts.items() if name in old or name not in staying}
        removals = {name: digest for name, digest in old.items() if name not in staying}
        try:
            renames |= {self._staged(_pieces(spool, drafts[name])): name for name in arriving}
            groups = self._groups_with_empty(keeping) | {group: own}
            self._record(Ledger(groups=groups, switch=Switch(removals=removals, renames=renames)))
        finally:
            self._complete()

    def _groups_with_empty(self, emptied: Iterable[str]) -> dict[str, Digests]:
        return self._ledger().groups | {group: {} for group in emptied}

    def _complete(self) -> None:
        """Carry out the recorded switch, if there is one, and remove the staged files that no switch took."""
        if (ledger := self._ledger()).switch:
            ledger.switch.carry_out(self.folder)
            self._record(Ledger(groups=ledger.groups))
        for file in self.folder.glob(_STAGED.format("[0-9a-f]" * 32)):
            file.unlink()

    def _refuse_obstacles(self, names: Iterable[str], leaving: Collection[str]) -> None:
        for name in names:
            obstacle = blocked_parent(self.folder, name) or self.folder / name
            if name not in leaving and os.path.lexists(obstacle):
                if obstacle.is_symlink():
                    cause = "is a link, which is never written through"
                elif any(name in own for own in self._ledger().groups.values()) and obstacle.is_file():
                    cause = "has been edited, and would be lost"
                else:
                    cause = "is yours or an input, and would be lost"
                remedy = "move it and give the same command again, or choose another folder"
                raise InputError(f"{obstacle} {cause}; {remedy}")

    def _ledger(self) -> Ledger:
        file = self.folder / LEDGER
        if not os.path.lexists(file):
            return Ledger(groups={})
        with suppress(ValidationError):
            if file.is_file() and not file.is_symlink():
                return Ledger.model_validate_json(file.read_bytes())
        raise InputError(f"{file} is damaged, or not noisyvote's; move it away, or choose another folder")

    def _record(self, ledger: Ledger) -> None:
        (self.folder / self._staged([_text(ledger)])).replace(self.folder / LEDGER)

    def _staged(self, pieces: Iterable[bytes]) -> str:
        name = _STAGED.format(uuid4().hex)
        with (self.folder / name).open("xb") as file:
            file.writelines(pieces)
        return name

    def _spool(self) -> IO[bytes]:
        """A file without a name, which no kill can leave behind, on the folder's own disk."""
        with self._naming_failures():
            nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
            return TemporaryFile(dir=nearest)

    def _drafted(self, spool: IO[bytes], name: str, content: Content) -> _Draft:
        start, digest = spool.tell(), hashlib.sha256()
        try:
            for piece in [content] if isinstance(content, bytes) else content:
                digest.update(piece)
                spool.write(piece)
            spool.flush()
        except OSError as error:
            error.filename = error.filename or str(self.folder / name)
            raise
        return _Draft(start, spool.tell() - start, digest.hexdigest())

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        """Turn a place that cannot be used into an InputError. A full disk stays an OSError, and names the folder."""
        try:
            yield
        except OSError as error:
            if error.errno in _UNUSABLE:
                raise InputError(f"cannot write to {self.folder} ({error.strerror}); choose another folder") from None
            error.filename = str(self.folder)
            raise


class _Busy(InputError):
    """Another command holds the folder's lock."""


def _text(ledger: Ledger) -> bytes:
    return ledger.model_dump_json(indent=1, exclude_none=True).encode() + b"\n"


def _pieces(spool: IO[bytes], draft: _Draft) -> Iterator[bytes]:
    spool.seek(draft.start)
    for done in range(0, draft.size, _PIECE_BYTES):
        yield spool.read(min(_PIECE_BYTES, draft.size - done))


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
