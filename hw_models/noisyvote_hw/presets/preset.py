"""Presets: parameters of a class of hardware, which a scenario can name and override. Each is a YAML file here."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from noisyvote_hw.base import YAML_LOADER


class Preset(NamedTuple):
    """A named set of scenario values, with the source of each number."""

    name: str
    description: str
    values: dict[str, Any]  # a fragment of a scenario, which the scenario's own keys override
    sources: dict[str, str]  # for each number's path, where it comes from, or a sentence that starts "Illustrative"


def presets() -> dict[str, Preset]:
    """The presets by name. They are read afresh, so the caller may merge into their values."""
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    return {file.stem: Preset(file.stem, **yaml.load(file.read_bytes(), YAML_LOADER)) for file in files}
