"""Validating a scenario's document into a Scenario, and loading the files that it names."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from noisyvote.datasets import Data
from noisyvote.datasets.tables.reader import read_numbers
from noisyvote.scenario.loading.error_messages import explain_errors
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.scenario.schema.weighting import with_default_length
from noisyvote_hw.base import Section
from noisyvote_hw.errors import InputError, suggest, under


class Validator:
    """Validates the points of a sweep. Sections and list items that points have in common are read and held once."""

    def __init__(self, folder: Path) -> None:
        self._context = {"folder": folder, "read_numbers": read_numbers}
        self._sections: dict[tuple[Any, ...], Any] = {}
        self._items: dict[tuple[str, int], tuple[Any, Section]] = {}  # holds the raw item to keep its id unique

    def __call__(self, document: dict[str, Any], versions: dict[str, list[Any]]) -> Scenario:
        """Validate one point. `versions` lists the swept values that affect each section, and keys its cache."""
        given = {key: value for key, value in document.items() if key != "sweep"}
        for key in given:
            if key not in Scenario.model_fields:
                raise InputError(f"unknown key; {_remedy(key)}", key)
        names = {key: (key, *versions[key]) for key in given}
        known = {key: self._sections[name] for key, name in names.items() if name in self._sections}
        new = {key: self._with_known_items(key, value) for key, value in given.items() if key not in known}
        try:
            scenario = Scenario.model_validate(known | new, context=self._context)
        except ValidationError as error:
            raise explain_errors(error.errors(), given) from None
        for key in new:
            self._sections[names[key]] = getattr(scenario, key)
            with under(key):
                if key != "data":
                    self._load(key, given[key], getattr(scenario, key))
        return with_default_length(scenario.model_copy(update={"data": self._data_for(scenario, names["data"])}))

    def _data_for(self, scenario: Scenario, name: tuple[Any, ...]) -> Data:
        """Load the data as the ensemble needs them: an imported model has its own categories, and keeps gaps."""
        needs = scenario.ensemble.needs
        key = (*name, needs)
        if key not in self._sections:
            self._sections[key] = scenario.data.read_for(needs)
            with under("data"):
                self._sections[key].load()
        return self._sections[key]

    def _with_known_items(self, key: str, given: Any) -> Any:
        """Replace the list items that were validated for an earlier point with their validated sections."""
        if not isinstance(given, list):
            return given
        return [self._items[key, id(item)][1] if (key, id(item)) in self._items else item for item in given]

    def _load(self, key: str, given: Any, section: Any) -> None:
        """Load the files of a new section or of its list items, and remember the items for later points."""
        if isinstance(section, Section):
            section.load()
        elif isinstance(given, list):
            for at, item in enumerate(section):
                with under(at):
                    item.load()
                self._items[key, id(given[at])] = given[at], item


def _remedy(key: str) -> str:
    """Return advice for an unknown top-level key, which may have lost its indentation."""
    for name, field in Scenario.model_fields.items():
        if key in getattr(field.annotation, "model_fields", {}) and key != "kind":
            return f"indent it under `{name}`"
    return suggest(key, [*Scenario.model_fields, "sweep"])
