"""A cache of builds, keyed by their sources, their recipe and the platform."""

import hashlib
import inspect
import platform
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple, Self

from filelock import FileLock
from platformdirs import user_cache_path

Recipe = Callable[..., Path]  # builds in a folder that holds a copy of the sources, and returns the product


class Sources(NamedTuple):
    """The files of a build, which may lie in several folders. The name is that of the first folder."""

    name: str
    files: tuple[Path, ...]  # in the order of their names

    @classmethod
    def of(cls, folder: Path, *more: Path) -> Self:
        """The files in this folder, and some more."""
        files = [file for file in folder.iterdir() if file.is_file()]
        return cls(folder.name, tuple(sorted([*files, *more], key=lambda file: file.name)))


def built(sources: Sources | Path, recipe: Recipe, *options: str | int) -> Path:
    """The path of what `recipe` builds from `sources` with these options, built on first use and cached.

    Of several processes that ask at once, one builds and the others wait.
    """
    sources = _listed(sources)
    digest = hashlib.sha256(f"{platform.platform()} {inspect.getsource(recipe)} {options}".encode())
    for file in sources.files:
        digest.update(file.name.encode() + file.read_bytes())
    product = _folder() / f"{sources.name}-{digest.hexdigest()[:16]}"
    if not product.exists():
        with FileLock(product.with_suffix(".lock")), TemporaryDirectory() as scratch:
            if not product.exists():
                copy_sources(sources, Path(scratch))
                Path(shutil.copy(recipe(Path(scratch), *options), product.with_suffix(".part"))).replace(product)
    return product


def copy_sources(sources: Sources | Path, folder: Path) -> None:
    """Copy the files without their modes, which in an installed package may be read-only."""
    for file in _listed(sources).files:
        shutil.copyfile(file, folder / file.name)


def _listed(sources: Sources | Path) -> Sources:
    return Sources.of(sources) if isinstance(sources, Path) else sources


def _folder() -> Path:
    """The user's cache folder, or a temporary folder if that is not writable."""
    folder = user_cache_path("noisyvote") / "devices"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError:
        return Path(_temporary_cache().name)
    return folder


@cache
def _temporary_cache() -> TemporaryDirectory[str]:
    """A temporary folder that lasts as long as this process."""
    return TemporaryDirectory(prefix="noisyvote-")
