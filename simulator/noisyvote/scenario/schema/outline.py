"""A summary of a scenario in a few phrases for each stage of the signal path, for the report's diagram."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from noisyvote.scenario.schema.names import key_name, kind_title
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.base import Kind, Labelled, Section
from noisyvote_hw.channels.base import medium_channel

Outline = dict[str, list[str]]

_MOST_ITEMS = 6
# The keys that are shown even at their defaults, and those that are never shown.
_ALWAYS = ("bits", "size", "max_depth", "protection", "scrub_every_s", "modulation", "rate_hz")
_NEVER = ("kind", "label", "model", "parameters")


def outline(scenario: Scenario) -> Outline:
    """The phrases of each stage. A stage that the scenario leaves out has none."""
    data, gains = scenario.data, scenario.gains
    rows, features, _ = data.facts
    task = f"{len(data.labels)} classes" if data.labels else data.problem
    source = data.name or (data.file.name if data.file else "a data frame")
    if data.test_file:
        source += f", tested on {data.test_file.name}"
    has_plain_gains = gains.kind == "uniform" and not _keys(gains, "gains")
    return {
        "data": [source, f"{rows:,} rows of {features:,} {'feature' if features == 1 else 'features'}", task],
        "model": [_phrase(scenario.ensemble, "ensemble", skip=("nodes",))],
        "memory": [_memory(scenario, scenario.memory)] if scenario.memory else [],
        "format": [_phrase(scenario.format, "format")] if scenario.format else [],
        "faults": _phrases([fault for fault in scenario.faults if not fault.is_inert]) + _recorded(scenario),
        "gains": [] if has_plain_gains else [f"{gains.kind} gains: {_keys(gains, 'gains')}".removesuffix(": ")],
        "medium": ["one channel, in which the words add up"] if medium_channel(scenario.channels) else [],
        "links": _phrases([channel for channel in scenario.channels if not channel.is_inert]),
        "timing": [_keys(scenario.timing, "timing")] if scenario.has_delays else [],
    }


def _recorded(scenario: Scenario) -> list[str]:
    """A phrase for each device whose own faults are recorded."""
    phrases = []
    for device in scenario.devices:
        if device.records:
            cause = "an emulated beam on" if getattr(device, "emulated_beam", None) else "whatever befell"
            phrases.append(f"{cause} device '{device.name}': its upsets, hangs and restarts were recorded")
    return phrases


def _memory(scenario: Scenario, memory: Section) -> str:
    """The phrase for the memory. It omits "never scrubbed" if all nodes are recorded, as read-backs repair those."""
    recorded = {node for device in scenario.devices if device.records for node in device.placed(scenario.size)}
    if len(recorded) == scenario.size and scenario.setting.scrub_every_s is None:
        return _keys(memory, "memory", skip=("scrub_every_s",))
    return _keys(memory, "memory")


def _phrases(items: Sequence[Labelled]) -> list[str]:
    rest = [f"and {len(items) - _MOST_ITEMS} more"] if len(items) > _MOST_ITEMS else []
    return [*(_phrase(item, item.kind) for item in items[:_MOST_ITEMS]), *rest]


def _phrase(section: Kind, owner: str, skip: tuple[str, ...] = ()) -> str:
    """A section's kind, its label and its settings. `owner` is the name under which its keys are titled."""
    title = kind_title(section.kind)
    label = getattr(section, "label", None)
    if label and label.lower() != title.lower():
        title += f" '{label}'"
    return f"{title}: {_keys(section, owner, skip)}".removesuffix(": ")


def _keys(section: Section, owner: str, skip: tuple[str, ...] = ()) -> str:
    return "; ".join(_settings(section, owner, (*_NEVER, *skip)))


def _settings(section: Section, owner: str, skip: tuple[str, ...]) -> Iterator[str]:
    """Each key that differs from its default, by its plain name."""
    for key, field in type(section).model_fields.items():
        value = getattr(section, key)
        name = key_name(owner, key)
        is_default = _equal(value, field.default)
        if key in skip or (is_default and key not in _ALWAYS) or (key == "mean_s" and not value):
            continue
        if isinstance(value, Section):
            yield from _settings(value, key, _NEVER)
        elif isinstance(value, Path):
            yield value.name
        elif isinstance(value, tuple) and value and isinstance(value[0], tuple):
            yield f"{name.title} as listed"
        elif value is None or isinstance(value, str | int | float | tuple):
            yield f"{name.title} {name.quantity(value)}"
        else:
            yield f"{name.title} {type(value).__name__}"


def _equal(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, str | int | float | tuple) and value == default)
