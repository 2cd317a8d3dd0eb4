"""Rewording pydantic's validation errors as a cause and a remedy."""

import reprlib
from typing import Any

from pydantic_core import ErrorDetails

from noisyvote_hw.errors import InputError, Key, suggest

_WANTED = {
    "greater_than": "must be above {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be below {lt}",
    "less_than_equal": "must be at most {le}",
    "multiple_of": "must be a multiple of {multiple_of}",
    "too_short": "must list at least {min_length}",
    "too_long": "must keep to the limit of {max_length} items",
    "string_too_short": "must not be empty",
    "string_too_long": "must keep to the limit of {max_length} characters",
    "literal_error": "must be {expected}",
    "finite_number": "must be a finite number",
    "int_parsing_size": "must be a smaller whole number",
}
_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "path": "a file's path",
    "tuple": "a list, in [square brackets]",
    "model": "a mapping, such as {key: value}",
    "dict": "a mapping, such as {key: value}",
}


def explain_errors(errors: list[ErrorDetails], document: dict[str, Any]) -> InputError:
    """Return an InputError for the first key that failed validation.

    A key that takes several types, such as a number or a list, has an error for each. The one for the type that the
    user gave is reported.
    """
    first = _key(errors[0], document)
    rivals = [error for error in errors if _key(error, document)[: len(first)] == first]
    error = max(rivals, key=lambda rival: (len(_key(rival, document)), not rival["type"].endswith("_type")))
    key = _key(error, document)
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(str(cause), *key, *cause.key)
    if error["type"] == "missing":
        return InputError("is required; add it", *key)
    return InputError(f"{_wanted(error)}, but is {_shown(error['input'])}{_hint(error)}", *key)


def _wanted(error: ErrorDetails) -> str:
    """Say what the value must be, as in "must be at least 1"."""
    if error["type"] in _WANTED:
        limits = {name: _limit(value) for name, value in error.get("ctx", {}).items()}
        return _WANTED[error["type"]].format_map(limits)
    if noun := _TYPES.get(error["type"].partition("_")[0]):
        return f"must be {noun}"
    return error["msg"].replace("Input should", "must")


def _limit(value: Any) -> str:
    """Format one of a field's limits for a message."""
    if isinstance(value, float):
        return f"{value:g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _shown(value: Any) -> str:
    """Format the offending value briefly, for a message."""
    if value is None or (isinstance(value, list) and not value):
        return "empty"
    if isinstance(value, dict | list):
        value = dict(value) if isinstance(value, dict) else list(value)  # reprlib shortens only the built-in types
    return str(value).lower() if isinstance(value, bool) else reprlib.repr(value)


def _hint(error: ErrorDetails) -> str:
    """Return advice to append for a common mistake, or an empty string."""
    error_type, value = error["type"], error["input"]
    if error_type in ("float_parsing", "int_parsing"):
        return "; write it plainly, as 0.5, -10 or 1e6, with no unit, comma or percent sign"
    if error_type == "literal_error" and isinstance(value, str):
        nearest = suggest(value, error["ctx"]["expected"].split("'")[1::2])
        return f"; {nearest}" if nearest.endswith("?") else ""
    if isinstance(value, list) and value and error_type in ("float_type", "int_type", "bool_type", "literal_error"):
        return "; to try several values, list them under `sweep`"
    return ""


def _key(error: ErrorDetails, document: Any) -> Key:
    """Return the error's location, without the names that pydantic gives to the members of a union."""
    key = []
    for step in error["loc"]:
        is_index = isinstance(document, list) and isinstance(step, int)
        is_key = isinstance(document, dict) and step in document
        if is_index or is_key:
            document = document[step]
            key.append(step)
        elif error["type"] == "missing":
            key.append(step)
    return tuple(key)
