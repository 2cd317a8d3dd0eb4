"""The switch from a folder's old files to its new ones: a plan that can be carried out again if it was cut short."""

import hashlib
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel

_STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def _within_the_folder(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or not name.isprintable():
        raise ValueError("the name leads out of the folder")
    return name


Name = Annotated[str, AfterValidator(_within_the_folder)]  # a file's path from the folder, such as `figures/mse.svg`
Digests = dict[Name, str]  # the SHA-256 of each file


class Switch(BaseModel):
    """Old files go before any new one comes, so that the two never lie side by side. No step overwrites a file."""

    removals: Digests = {}  # each is removed only while it has this content
    renames: dict[Name, Name] = {}  # in order: old files to where they are kept, and then new files into place

    def carry_out(self, folder: Path) -> None:
        """Take the steps that are still to be taken."""
        removals = [name for name, digest in self.removals.items() if digest_of(folder, name) == digest]
        renames = [pair for pair in self.renames.items() if not any(blocked_parent(folder, name) for name in pair)]
        for _, target in renames:
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
        for name in removals:
            (folder / name).unlink()
        for source, target in renames:
            if os.path.lexists(folder / source) and not os.path.lexists(folder / target):
                (folder / source).rename(folder / target)


def digest_of(folder: Path, name: str) -> str | None:
    """The SHA-256 of a plain file in the folder. None for anything else, such as a link or what lies behind one."""
    file = folder / name
    if not blocked_parent(folder, name) and not file.is_symlink() and file.is_file():
        with suppress(PermissionError), file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def blocked_parent(folder: Path, name: str) -> Path | None:
    """The link or file that stands where this name needs a subfolder, if there is one."""
    parents = (folder / parent for parent in reversed(PurePosixPath(name).parents[:-1]))
    return next((path for path in parents if path.is_symlink() or (path.exists() and not path.is_dir())), None)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C, `kill` and a closed terminal until the end. Only the main thread can do that."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    known = [number for number in _STOPPING_SIGNALS if signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in known}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in received:
            signal.raise_signal(caught)
