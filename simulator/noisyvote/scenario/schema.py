"""The scenario's schema, for editors and for the reference page."""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from noisyvote.allocation.base import Gains
from noisyvote.combiners.base import Combiner
from noisyvote.datasets.section import NAMES
from noisyvote.ensembles.base import EnsembleKind
from noisyvote.scenario.metrics import METRICS
from noisyvote.scenario.model import Scenario
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.devices.base import Device
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.formats.base import Format
from noisyvote_hw.kinds import Kind
from noisyvote_hw.presets.preset import presets
from noisyvote_hw.timing.delays import Delay

FAMILIES: dict[str, type[Kind]] = {
    "ensemble": EnsembleKind,
    "format": Format,
    "faults": Fault,
    "gains": Gains,
    "channels": Channel,
    "timing.compute and timing.link": Delay,
    "devices": Device,
    "combiners": Combiner,
}
SWEEP = "Maps paths, such as `channels.awgn.snr_db`, to lists of values, or to mappings that name them. All combinations run."
_PLUG_IN = {"type": "string", "pattern": ":", "description": "Your own, as module:Class."}


def first_sentence(text: str) -> str:
    return re.split(r"(?<=\.)\s", " ".join(text.split()), maxsplit=1)[0]


class _Lean(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    """It knows keys and ranges. Only `check` knows what fits together, and what a sweep or a preset fills in."""
    kinds = [kind for family in FAMILIES.values() for kind in family.kinds().values()]
    models = [(model, "validation") for model in (Scenario, *kinds, *FAMILIES.values())]
    references, whole = models_json_schema(models, schema_generator=_Lean)  # type: ignore[arg-type]
    definitions = whole["$defs"]

    def name_of(model: type) -> str:
        return str(references[model, "validation"]["$ref"]).rpartition("/")[2]

    for family in FAMILIES.values():
        for name, kind in family.kinds().items():
            definitions[name_of(kind)]["properties"]["kind"] = {"const": name}
            definitions[name_of(kind)]["required"] = ["kind"]
        own = {"type": "object", "properties": {"kind": _PLUG_IN}, "required": ["kind"]}
        choices = [references[kind, "validation"] for kind in family.kinds().values()]
        definitions[name_of(family)] = {"anyOf": [{"enum": list(family.kinds())}, *choices, _PLUG_IN, own]}
    definitions["Data"]["properties"]["name"]["examples"] = list(NAMES)
    definitions["Requirement"]["properties"]["metric"]["enum"] = [
        name for name, one in METRICS.items() if one.can_be_required
    ]
    root = definitions.pop(name_of(Scenario))
    root["properties"]["preset"]["examples"] = list(presets())
    root["properties"]["sweep"] = {
        "type": "object",
        "description": SWEEP,
        "additionalProperties": {"type": ["array", "object"]},
    }
    return {"$schema": _Lean.schema_dialect, **root, "$defs": definitions}
