"""The two ways a run can fail without it being a bug."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

Key = tuple[str | int, ...]


class InputError(ValueError):
    """Bad input. The message names the cause and the mend; `key` is where in the scenario it lies."""

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message)
        self.key: Key = key


class DeviceError(RuntimeError):
    """A device or a worker failed. The message names it."""


@contextmanager
def under(*key: str | int) -> Iterator[None]:
    """Place any InputError raised inside below `key`."""
    try:
        yield
    except InputError as error:
        error.key = key + error.key
        raise


def suggest(word: object, known: Iterable[str]) -> str:
    """The mend for a word that is not known: its nearest neighbour, or else the choices."""
    choices = {choice.lower(): choice for choice in known}
    if close := get_close_matches(str(word).lower(), choices, n=1):
        return f"did you mean '{choices[close[0]]}'?"
    more = ", ..." if len(choices) > 30 else ""
    return f"choose from: {', '.join(list(choices.values())[:30])}{more}" if choices else "remove it"
