"""Short names for absolute paths, which say who the user is and so stay out of the results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from os.path import commonpath, relpath
from pathlib import PurePath
from typing import Any

_URL = re.compile(r"\w+://.*")
_FOLDERS_IN_A_URL = re.compile(r"(?:(?<=://)|(?<==))/(?:[^?&]*/)?")


def short_names(value: Any) -> dict[str, str]:
    """For each absolute path among some JSON values, the shortest ending that no other of them has.

    >>> sorted(short_names(["/home/ann/old/model.json", "/home/ann/new/model.json", "/data/rows.csv"]).values())
    ['new/model.json', 'old/model.json', 'rows.csv']

    A serial port's URL can hold paths too.

    >>> list(short_names("spy:///dev/ttyUSB0?file=/home/ann/wire.txt").values())
    ['spy://ttyUSB0?file=wire.txt']
    """
    texts = set(_texts(value))
    namesakes = defaultdict(list)
    for text in filter(_is_absolute_path, texts):
        namesakes[PurePath(text).name].append(text)
    endings = {path: ending for paths in namesakes.values() for path, ending in _distinct_endings(paths).items()}
    names = {path: f".../{ending}" if ending in texts else ending for path, ending in endings.items()}
    urls = (text for text in texts if _URL.fullmatch(text) and _FOLDERS_IN_A_URL.search(text))
    return names | {url: _FOLDERS_IN_A_URL.sub("", url) for url in urls}


def _distinct_endings(paths: list[str]) -> dict[str, str]:
    """The last parts of each path, as few as tell the paths apart. The folder that they all lie in is never one."""
    shared = commonpath([PurePath(path).parent for path in paths])
    parts = {path: PurePath(relpath(path, shared)).parts for path in paths}
    distinct = set(parts.values())
    length = next(length for length in count(1) if len({own[-length:] for own in distinct}) == len(distinct))
    return {path: "/".join(own[-length:]) for path, own in parts.items()}


def renamed(value: Any, names: Mapping[str, str]) -> Any:
    """A copy of some JSON values, in which each text that is a key of `names` is replaced."""
    if isinstance(value, dict):
        return {renamed(key, names): renamed(item, names) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts(item)


def _is_absolute_path(text: str) -> bool:
    return text.startswith("/") and bool(PurePath(text).name)
