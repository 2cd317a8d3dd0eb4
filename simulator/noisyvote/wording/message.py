"""The record of a warning or a reason. `catalogue.yaml`, beside this file, holds the wording of every code."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, field_validator

from noisyvote_hw.base import YAML_LOADER

if TYPE_CHECKING:
    from jinja2 import Template


class Message(BaseModel):
    """Something to tell the user, held as a code and the values that its wording needs. `str` words it.

    It is stored as JSON. A value is a number, a string, None, another message, or a list of those.

    >>> assumption = Message.of("use.rate", rate_hz=1200)
    >>> assumption.model_dump_json()
    '{"code":"use.rate","values":{"rate_hz":1200}}'
    >>> str(assumption)
    'It makes at most 1,200 inferences a second.'
    """

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants", defer_build=True)

    code: str
    values: dict[str, Any] = {}

    @classmethod
    def of(cls, code: str, /, **values: Any) -> Self:
        return cls(code=code, values=values)

    @field_validator("values")
    @classmethod
    def _storable(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: _plain(value) for name, value in values.items()}

    def __hash__(self) -> int:
        return hash(self.code)

    def __str__(self) -> str:
        if self.code not in catalogue():  # as when a later release stored it
            return f"{self.code} {self.values}"
        return _template(self.code).render(self.values)


def worded(message: Message | None) -> str:
    """The text of a message; empty if there is none."""
    return "" if message is None else str(message)


@cache
def catalogue() -> dict[str, str]:
    """The Jinja template of each code."""
    return dict(yaml.load(Path(__file__).with_name("catalogue.yaml").read_bytes(), YAML_LOADER))


@cache
def _template(code: str) -> "Template":
    from noisyvote.wording.templates import environment  # a worker process words nothing, and need not import Jinja

    return environment().from_string(catalogue()[code])


def _plain(value: Any) -> Any:
    """The value in a form that JSON gives back unchanged. A dict is an inner message that was read from JSON."""
    if isinstance(value, dict):
        return Message.model_validate(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
