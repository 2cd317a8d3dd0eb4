"""Presets: the figures of a class of hardware, which a scenario names and overrides. Each is a YAML file here."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml


class Preset(NamedTuple):
    name: str
    description: str
    values: dict[str, Any]  # a fragment of a scenario, which lies under the scenario's own keys
    sources: dict[str, str]  # for each number's path, where it comes from, or a sentence that starts "Illustrative"


def presets() -> dict[str, Preset]:
    """The presets by name. They are read afresh, so the caller may merge into their values."""
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    return {file.stem: Preset(file.stem, **yaml.safe_load(file.read_bytes())) for file in files}
