"""The base of every scenario section: a frozen model whose fields are its YAML keys."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from noisyvote_hw.errors import InputError, suggest

MAX_NODES = 4096
YAML_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader  # the first is ten times as fast


def _existing(path: Path, info: ValidationInfo) -> Path:
    """Resolve a path relative to the scenario's folder, and check that it is a file."""
    try:
        found = Path((info.context or {}).get("folder", ""), path.expanduser()).resolve()
        is_file = found.is_file()
    except (OSError, RuntimeError, ValueError) as error:  # no permission, an unknown ~user, a null character
        raise InputError(f"cannot be opened ({getattr(error, 'strerror', error)}); check the path") from None
    if not is_file:
        raise InputError(f"there is no file {found}; a path is relative to the scenario's own file")
    return found


def _not_vanishing(value: float) -> float:
    if 0 < value < 1e-30:
        raise InputError(f"{value:g} is too near 0 to divide by; give 1e-30 or more")
    return value


InputFile = Annotated[Path, AfterValidator(_existing)]
Probability = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, le=1e30), AfterValidator(_not_vanishing)]
NonNegative = Annotated[float, Field(ge=0, le=1e30), AfterValidator(_not_vanishing)]
Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Decibels = Annotated[float, Field(ge=-200, le=200)]
Seconds = Annotated[float, Field(ge=0, le=1e15)]
T = TypeVar("T")
PerNode: TypeAlias = T | tuple[T, ...]  # one value for all of an effect's nodes, or one for each
NodeList = Annotated[tuple[Annotated[int, Field(ge=0, lt=MAX_NODES)], ...], Field(min_length=1)]


class Section(BaseModel):
    """One mapping of a scenario, as an immutable validated model. Unknown keys are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key, value in given.items():
            if key not in cls.model_fields:
                raise InputError(f"unknown key; {suggest(key, cls.model_fields)}", key)
            if _holds_bool(value) and not _takes_bool(cls.model_fields[key].annotation):  # pydantic would read 1 or 0
                raise InputError("cannot be true or false; give a value, in quotes if it is text", key)
        return given

    def load(self) -> None:
        """Read this section's files into cached properties.

        It is called before any work starts, so that a bad file is refused early, and so that what was read is
        pickled along with the section to workers that cannot see the file.
        """

    def fingerprint(self) -> str:
        """A digest of all that can change a result: the keys, and the content of files in place of their paths."""
        return hashlib.sha256(json.dumps(_content(self), sort_keys=True).encode()).hexdigest()

    def content(self) -> dict[str, Any]:
        """The values that `fingerprint` digests. Override it to add anything else that affects results."""
        return {name: getattr(self, name) for name in type(self).model_fields}


def _holds_bool(value: Any) -> bool:
    return any(map(_holds_bool, value)) if isinstance(value, list) else isinstance(value, bool)


def _takes_bool(annotation: Any) -> bool:
    """Whether a field with this type annotation accepts true or false."""
    return annotation in (bool, Any) or isinstance(annotation, bool) or any(map(_takes_bool, get_args(annotation)))


def _content(value: Any) -> Any:
    """Convert a value to JSON types, replacing each path by the digest of its file."""
    if isinstance(value, Section):
        return {name: _content(item) for name, item in value.content().items()}
    if isinstance(value, Path):
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if isinstance(value, dict):
        return {str(name): _content(item) for name, item in value.items()}
    return [_content(item) for item in value] if isinstance(value, tuple | list) else value
