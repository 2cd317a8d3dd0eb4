"""The scenario's schema, for editors and for the reference page."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from noisyvote.allocation.base import Gains
from noisyvote.combiners import Combiner
from noisyvote.datasets.section import NAMES
from noisyvote.models.base import EnsembleKind
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.names import key_name
from noisyvote.scenario.schema.scenario import LISTS, Scenario
from noisyvote_hw.base import Kind
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.devices.base import Device
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.formats.base import Format
from noisyvote_hw.presets.preset import presets
from noisyvote_hw.sites.base import Site
from noisyvote_hw.timing.delays import Delay

FAMILIES: dict[str, type[Kind]] = {
    "ensemble": EnsembleKind,
    "format": Format,
    "faults": Fault,
    "gains": Gains,
    "channels": Channel,
    "timing.compute and timing.link": Delay,
    "devices": Device,
    "sites": Site,
    "combiners": Combiner,
}
SWEEP = "Maps paths to lists of values, or to mappings that name them. Every combination is run."

Schema = dict[str, Any]

_PLUG_IN = {"type": "string", "pattern": ":", "description": "Your own, as module:Class."}
_KIND_FROM_PRESET = (Format, Delay)


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[.?])\s", " ".join(text.split()), maxsplit=1)[0]


class _UntitledFields(GenerateJsonSchema):
    """A schema generator that leaves out pydantic's titles, so that the report's plain names can stand there."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> Schema:
    """Return the JSON Schema of a scenario file, with the keys and ranges of every kind.

    It cannot tell whether sections fit together, or what a sweep or a preset fills in. `noisyvote check` does that.
    """
    kinds = [kind for family in FAMILIES.values() for kind in family.kinds().values()]
    models = [(model, "validation") for model in (Scenario, *kinds, *FAMILIES.values())]
    found, whole = models_json_schema(models, schema_generator=_UntitledFields)  # type: ignore[arg-type]
    names = {model: str(reference["$ref"]).rpartition("/")[2] for (model, _), reference in found.items()}
    definitions = whole["$defs"]
    for family in FAMILIES.values():
        for name, kind in family.kinds().items():
            definitions[names[kind]]["properties"]["kind"] = {"const": name}
            definitions[names[kind]]["required"] = [] if family in _KIND_FROM_PRESET else ["kind"]
        built_in = [found[kind, "validation"] for kind in family.kinds().values()]
        own = {"type": "object", "properties": {"kind": _PLUG_IN}, "required": ["kind"]}
        definitions[names[family]] = {"anyOf": [{"enum": list(family.kinds())}, *built_in, _PLUG_IN, own]}
    for name, definition in definitions.items():
        keys = definition.get("properties", {})
        for key, schema in keys.items():
            schema["title"] = str(key_name(keys.get("kind", {}).get("const", name.lower()), key))
    root = definitions.pop(names[Scenario])
    _add_what_validators_know(root["properties"], definitions)
    del root["required"]
    return {"$schema": _UntitledFields.schema_dialect, **root, "$defs": definitions}


def _add_what_validators_know(top: Schema, definitions: Schema) -> None:
    """Add the choices and shorthands that validators handle in code, and that the field types do not show."""
    data = definitions["Data"]["properties"]
    requirement = definitions["Requirement"]["properties"]
    data["name"]["enum"] = [*NAMES, None]
    requirement["metric"]["enum"] = [name for name, metric in METRICS.items() if metric.can_be_required]
    top["preset"]["enum"] = [*presets(), None]
    top["sweep"] = {"type": "object", "description": SWEEP, "additionalProperties": {"type": ["array", "object"]}}
    for key in ("sweep", "requirements", *LISTS):
        top[key]["type"] = [top[key]["type"], "null"]
    for key in ("drop", "missing"):  # one value may stand for a list of it
        data[key] |= {"type": ["array", "string", "number"], "items": {"type": ["string", "number"]}}
    for keys in (definition.get("properties", {}) for definition in definitions.values()):
        for key in keys.keys() & {"label", "positive"}:  # a number is read as its text
            keys[key]["anyOf"].append({"type": "number"})
        if "fixed_point" in keys:  # true stands for the default widths
            keys["fixed_point"]["anyOf"].append({"type": "boolean"})
        if "eigenvectors" in keys:  # the paper's symbol is accepted too
            keys["M"] = keys["eigenvectors"]
