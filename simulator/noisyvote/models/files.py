"""What the readers of all families' model files share: the size limit, and the wording of failures."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from noisyvote_hw.errors import InputError

Model = TypeVar("Model")


def read_model_file(path: Path, parse: Callable[[bytes, str], Model], what: str, max_bytes: int) -> Model:
    """Return what `parse` makes of a file's content and its lower-case suffix. Any failure is an InputError.

    `what` is the messages' word for the content, such as "network".
    """
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"it is past the limit of {max_bytes // 10**6} MB; use a smaller {what}")
        return parse(path.read_bytes(), path.suffix.lower())
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path and its permissions") from None
    except Exception as error:  # each format's parser has errors of its own
        cause = in_brief(error)
        remedy = "save it again, and update noisyvote or skops if the library that wrote it is newer"
        raise InputError(f"{path.name} cannot be read as a {what} ({cause}); it may be damaged, so {remedy}") from error


def in_brief(error: Exception) -> str:
    """Another library's error, by its class and the start of its first line."""
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"


def damaged(cause: str) -> InputError:
    return InputError(f"{cause}, so the file is damaged; export the model again")
