"""The reference's tables of keys, presets, metrics and data sets, from the scenario's schema."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel
from reference.markdown import table

from noisyvote.allocation.section import Allocation
from noisyvote.combiners.fixed_point.section import FixedPoint
from noisyvote.datasets import Data
from noisyvote.datasets.named import NAMED
from noisyvote.scenario.schema.json_schema import FAMILIES, SWEEP, Schema
from noisyvote.scenario.schema.metrics import BOUNDS, METRICS
from noisyvote.scenario.schema.names import unit_of
from noisyvote.scenario.schema.prices import Prices
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.run import RunSettings
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.base import Kind
from noisyvote_hw.devices.beam.emulated_beam import EmulatedBeam
from noisyvote_hw.memory import Memory
from noisyvote_hw.presets.preset import presets
from noisyvote_hw.system.energy import Energy
from noisyvote_hw.timing.delays import Delay
from noisyvote_hw.timing.processor import Processor
from noisyvote_hw.timing.section import Timing

SECTIONS: dict[str, type[BaseModel]] = {
    "data": Data,
    "memory": Memory,
    "allocation": Allocation,
    "processor": Processor,
    "timing": Timing,
    "energy": Energy,
    "run": RunSettings,
    "requirements": Requirement,
    "prices": Prices,
}
NEEDS = {
    "classification": "classification",
    "regression": "regression",
    "faults": "paired runs",
    "guard": "a guarded combiner",
    "delays": "delays",
    "energy": "`energy`",
    "upsets": "a fault with a rate, or `sites`",
    "twin": "a robust combiner and its twin",
}
NOUNS = {"integer": "integer", "number": "number", "string": "text", "boolean": "true or false", "null": "null"}
NESTED = {
    "Delay": "a [delay](#delays)",
    "EmulatedBeam": "a [beam](#emulated-beam)",
    "FieldProtection": "a mapping from `weight`, `bias` and `scale` to those",
    "FixedPoint": "`true`, or the [widths](#fixed-point)",
}
NO_REAL_LIMIT = 1e15

INTRODUCTION = """\
The unit "output" is that of a node's output, which for regression is the target's. A default of – means that the key
may be left out. Limits of 1e15 and beyond are not shown. Numbers in brackets, such as (20), are equations of
[the papers](../papers.md).
"""


def sections() -> Iterator[str]:
    yield INTRODUCTION
    yield from _overview()
    for key in Scenario.model_fields:
        if key in SECTIONS:
            yield from (f"## {key}\n", _about(SECTIONS[key]), *_keys(SECTIONS[key]))
        if key in FAMILIES:
            yield from _family(key, key, FAMILIES[key])
        if key == "timing":
            yield from _family("Delays", "delay", Delay)
        if key == "devices":
            yield from ("## Emulated beam\n", _about(EmulatedBeam), *_keys(EmulatedBeam))
        if key == "combiners":
            yield from ("## Fixed point\n", _about(FixedPoint), *_keys(FixedPoint))
    yield from _presets()


def _overview() -> Iterator[str]:
    yield from ("## The top level\n", _about(Scenario))
    rows = [
        [f"[`{key}`](#{key})" if key in SECTIONS | FAMILIES else f"`{key}`", _need(field), field.description or ""]
        for key, field in Scenario.model_fields.items()
    ]
    yield table(["Key", "Default", "Meaning"], [*rows, ["[`sweep`](../scenarios.md#sweeps)", "–", SWEEP]])


def _need(field: Any) -> str:
    if field.is_required():
        return "required"
    return f"`{field.default}`" if isinstance(field.default, int) else "–"


def _family(title: str, prefix: str, family: type[Kind]) -> Iterator[str]:
    """Keys that all its kinds have alike are shown once."""
    kinds = family.kinds()
    first, *others = (kind.model_json_schema()["properties"] for kind in kinds.values())
    common = {key for key in first if all(other.get(key) == first[key] for other in others)}
    yield f"## {title}\n"
    yield f"The kinds are {', '.join(f'`{name}`' for name in kinds)}.{' Each has these keys:' if common else ''}\n"
    yield from _keys(next(iter(kinds.values())), skip=first.keys() - common)
    for name, kind in kinds.items():
        yield from (f"### {prefix}: {name}\n", _about(kind), *_keys(kind, skip=common))


def _about(model: type) -> str:
    return inspect.cleandoc(model.__doc__ or "") + "\n"


def _keys(model: type[BaseModel], skip: Iterable[str] = ()) -> Iterator[str]:
    rows = [
        [f"`{key}`", _values(schema), _default(schema), _unit(key, schema), schema["description"]]
        for key, schema in model.model_json_schema()["properties"].items()
        if key not in ("kind", *skip)
    ]
    if rows:
        yield table(["Key", "Values", "Default", "Unit", "Meaning"], rows)


def _values(schema: Schema) -> str:
    if "anyOf" in schema:
        return "; or ".join(_values(choice) for choice in schema["anyOf"] if choice.get("type") != "null")
    if "$ref" in schema:
        return NESTED[schema["$ref"].rpartition("/")[2]]
    if schema.get("const") is False:
        return "`false`"
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "prefixItems" in schema:
        return f"[{', '.join(map(_values, schema['prefixItems']))}]"
    if schema.get("type") == "array":
        return f"list of [{_values(schema['items'])}]"
    if isinstance(entries := schema.get("additionalProperties"), dict):
        return f"mapping to {_values(entries)}"
    if schema.get("format") == "path":
        return "path"
    return " ".join([NOUNS.get(schema.get("type", ""), "object"), _range(schema)]).strip()


def _range(schema: Schema) -> str:
    signs = {
        "minimum": "≥",
        "exclusiveMinimum": ">",
        "maximum": "≤",
        "exclusiveMaximum": "<",
        "multipleOf": "in steps of",
    }
    limits = {word: schema[word] for word in signs if word in schema and abs(schema[word]) < NO_REAL_LIMIT}
    return ", ".join(f"{signs[word]} {_number(limit)}" for word, limit in limits.items())


def _number(value: float) -> str:
    if value == int(value) and abs(value) < 1e7:
        return str(int(value))
    return f"{value:g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def _default(schema: Schema) -> str:
    if "default" not in schema:
        return "required"
    if (value := schema["default"]) is None or value == []:
        return "–"
    return f"`{_number(value) if isinstance(value, float) else str(value).lower()}`"


def _unit(key: str, schema: Schema) -> str:
    return "" if "enum" in schema else unit_of(key)


def _presets() -> Iterator[str]:
    yield "## Presets\n"
    for name, preset in presets().items():
        yield from (f"### {name}\n", preset.description + "\n")
        rows = [[f"`{path}`", f"`{value}`", preset.sources.get(path, "")] for path, value in _leaves(preset.values)]
        yield table(["Key", "Value", "Source"], rows)


def _leaves(values: Any, above: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(values, list):
        values = {item["kind"]: {key: value for key, value in item.items() if key != "kind"} for item in values}
    for key, value in values.items():
        if isinstance(value, dict | list):
            yield from _leaves(value, f"{above}{key}.")
        else:
            yield above + key, value if isinstance(value, str) else _number(value)


def metrics() -> Iterator[str]:
    rows = [
        [f"`{name}`", metric.meaning, NEEDS.get(metric.needs, metric.needs), "yes" if metric.can_be_required else "no"]
        for name, metric in METRICS.items()
    ]
    yield table(["Metric", "Meaning", "Needs", "Can be required"], rows)
    bounds = "; ".join(f"`{name}`, {meaning}" for name, meaning in BOUNDS.items())
    yield f"The classification paper's bounds stand in the column `theory`: {bounds}."
    yield "With a combiner they are on the simulated rows, and without one on the training rows.\n"


def data_sets() -> Iterator[str]:
    rows = [[f"`{name}`", named.roles.task, named.credit] for name, named in NAMED.items()]
    yield table(["`name`", "Task", "Source"], rows)
