"""The two errors that are not bugs: invalid input, and a failed device or worker."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

Key = tuple[str | int, ...]

_MOST_GUESSES = 2
_MOST_CHOICES = 30


class InputError(ValueError):
    """Raised when a scenario, a data file or an argument is invalid. It is a ValueError.

    Parameters
    ----------
    message : str
        The cause of the error and how to correct it.
    *key : str or int
        The path of the offending value in the scenario, from the outermost key inwards.

    Attributes
    ----------
    key : tuple of str or int
        That path. It is empty if no path was given.

    Examples
    --------
    >>> from noisyvote import InputError
    >>> error = InputError("must be below 1; lower it", "channels", "erasure", "rate")
    >>> print(error)
    must be below 1; lower it
    >>> error.key
    ('channels', 'erasure', 'rate')
    """

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message)
        self.key: Key = key


class DeviceError(RuntimeError):
    """Raised when a device, a tool that builds one, or a worker fails. It is a RuntimeError.

    Parameters
    ----------
    *args : str
        The message, which names what failed.

    Examples
    --------
    A serial port that echoes its input has no node behind it.

    >>> import noisyvote
    >>> scenario = {
    ...     "data": {"name": "diabetes"},
    ...     "ensemble": {"kind": "bagging", "size": 4, "max_depth": 3},
    ...     "memory": {"bits": 16},
    ...     "devices": [{"kind": "serial", "url": "loop://"}],
    ...     "combiners": ["bem"],
    ... }
    >>> try:
    ...     noisyvote.run(scenario, workers=1)
    ... except noisyvote.DeviceError as error:
    ...     print(str(error).splitlines()[0])
    device 'serial' at loop://: it echoes what it is sent, so there is no node behind it; check the port
    """


@contextmanager
def under(*key: str | int) -> Iterator[None]:
    """Prefix `key` to the scenario path of any InputError raised inside the block.

    A path that starts with `faults` or `channels` is already complete and is left as it is. Such errors can arise while
    gains or combiners are fitted, because fitting calls on the faults and channels.
    """
    try:
        yield
    except InputError as error:
        if error.key[:1] not in (("faults",), ("channels",)):
            error.key = key + error.key
        raise


def suggest(word: object, known: Iterable[str]) -> str:
    """Advice for the error message about an unknown word: the closest known word, or else the list of choices."""
    choices = {choice.lower(): choice for choice in known}
    typed = str(word).lower()
    begun = [choice for choice in choices if len(typed) > 2 and choice.startswith(typed)]
    reordered = [choice for choice in choices if sorted(choice.split("_")) == sorted(typed.split("_"))]
    close = reordered or get_close_matches(typed, choices, n=1)
    if not close and len(begun) <= _MOST_GUESSES:
        close = begun
    if close:
        guesses = " or ".join(f"'{choices[choice]}'" for choice in close)
        return f"did you mean {guesses}?"
    if not choices:
        return "remove it"
    shown = [*choices.values()][:_MOST_CHOICES]
    if len(choices) > _MOST_CHOICES:
        shown.append("...")
    return f"choose from: {', '.join(shown)}"
