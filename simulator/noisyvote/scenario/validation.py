"""From a document to a Scenario, with pydantic's complaints put as a cause and a mend."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from noisyvote.scenario.checks import check
from noisyvote.scenario.model import Scenario
from noisyvote_hw.errors import InputError, Key, suggest, under
from noisyvote_hw.schema import Section


class Validator:
    """Points of a sweep share the sections that they have in common, so that each file is read and held once."""

    def __init__(self, base: dict[str, Any], folder: Path) -> None:
        self._base, self._folder = base, folder
        self._known: dict[tuple[str, str | None], Any] = {}

    def __call__(self, document: dict[str, Any]) -> Scenario:
        given = {key: value for key, value in document.items() if key != "sweep"}
        if unknown := [key for key in given if key not in Scenario.model_fields]:
            raise InputError(f"unknown key; {suggest(unknown[0], [*Scenario.model_fields, 'sweep'])}", unknown[0])
        names = {key: (key, None if value is self._base.get(key, ...) else repr(value)) for key, value in given.items()}
        try:
            sections = {key: self._known.get(names[key], value) for key, value in given.items()}
            scenario = Scenario.model_validate(sections, context={"folder": self._folder})
        except ValidationError as error:
            raise _explained(error.errors(), given) from None
        for key, name in names.items():
            if name not in self._known:
                with under(key):
                    _load(getattr(scenario, key))
                self._known[name] = getattr(scenario, key)
        check(scenario)
        return scenario


def _load(section: Any) -> None:
    if isinstance(section, Section):
        section.load()
    for at, item in enumerate(section) if isinstance(section, tuple) else ():
        with under(at):
            _load(item)


def _explained(errors: list[ErrorDetails], document: dict[str, Any]) -> InputError:
    """The first complaint. A key that takes a number or a list draws one for each; the one that fits is meant."""
    first = _key(errors[0], document)
    rivals = [error for error in errors if _key(error, document)[: len(first)] == first]
    error = max(rivals, key=lambda one: (len(_key(one, document)), not one["type"].endswith("_type")))
    key, cause = _key(error, document), error.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(str(cause), *key, *cause.key)
    if error["type"] == "missing":
        return InputError("is required; add it", *key)
    if error["type"] in ("model_type", "dict_type"):
        wanted = "must be a mapping, such as {key: value}"
    else:
        wanted = error["msg"].partition(", unable")[0].replace("Input should", "must").replace("valid ", "")
        wanted = wanted.replace("Tuple should", "must").replace("String should", "must").replace("tuple", "list")
        wanted = wanted.replace(" after validation", "").replace("a integer", "an integer")
    shown = "empty" if error["input"] is None else repr(error["input"])
    return InputError(f"{wanted}; it is {shown[:60]}{'...' * (len(shown) > 60)}", *key)


def _key(error: ErrorDetails, document: Any) -> Key:
    """The error's location, without the names that pydantic gives to the members of a union."""
    key = []
    for step in error["loc"]:
        if (isinstance(document, dict) and step in document) or (isinstance(document, list) and isinstance(step, int)):
            document = document[step]
            key.append(step)
        elif error["type"] == "missing":
            key.append(step)
    return tuple(key)
