"""A scenario with its overrides applied and its sweep laid out: every point that is to be run."""

import math
from collections.abc import Mapping as Overrides
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import yaml

from noisyvote.scenario.document import Mapping, TextError, parse
from noisyvote.scenario.model import Scenario
from noisyvote.scenario.paths import merged
from noisyvote.scenario.source import Given, ScenarioError, Source, plain
from noisyvote.scenario.validation import Validator
from noisyvote_hw.errors import InputError, suggest
from noisyvote_hw.presets.preset import presets

MAX_POINTS = 10_000

Shown = bool | int | float | str  # a swept value, as tables and plots show it


@dataclass(frozen=True, eq=False)
class Point:
    values: dict[str, Shown]
    scenario: Scenario
    source: Source


@dataclass(frozen=True, eq=False)
class Study:
    source: Source
    points: list[Point]

    @property
    def name(self) -> str:
        return self.source.file.stem if self.source.file else "scenario"

    def resolved(self) -> dict[str, Any]:
        """The first point with every default filled in, and the sweep."""
        return self.points[0].scenario.model_dump(mode="json") | {"sweep": self.source.document.get("sweep") or {}}


def load(given: Given | Source, overrides: Overrides[str, Any] | None = None) -> Study:
    """Read and check everything, so that no work starts on a scenario that would be refused later."""
    source = given if isinstance(given, Source) else Source.of(given)
    for path, value in (overrides or {}).items():
        source = _overridden(source, path, plain(value))
    with source.locating():
        axes = _axes(source.document.get("sweep"))
    inherited = source if "preset" in axes else _with_preset(source)
    validate = Validator(inherited.document, source.folder)
    points = []
    for choice in product(*(axis.items() for axis in axes.values())):
        chosen, own = dict(zip(axes, choice, strict=True)), inherited
        for path in sorted(axes, key=lambda path: (path != "preset", path.count("."), path.endswith(".kind"))):
            own = own.with_value(path, chosen[path][1], source.place(("sweep", path)))
            own = _with_preset(own) if path == "preset" else own
        with own.locating():
            points.append(Point({path: shown for path, (shown, _) in chosen.items()}, validate(own.document), own))
    if len({point.scenario.data.problem for point in points}) > 1:
        raise ScenarioError(f"{source.place(('sweep',))}: mixes classification and regression; run them apart")
    return Study(source, points)


def parse_override(text: str) -> tuple[str, Any]:
    """`PATH=VALUE`, with the value in YAML."""
    path, equals, value = text.partition("=")
    if not (equals and path.strip()):
        raise ScenarioError(f"--set {text}: needs the form PATH=VALUE, such as channels.awgn.snr_db=-10")
    try:
        return path.strip(), parse(value)
    except TextError as error:
        raise ScenarioError(f"--set {text}: {error}") from None


def _overridden(source: Source, path: str, value: Any) -> Source:
    """Setting a swept path holds it at that value."""
    origin = f"--set {path}"
    if isinstance(sweep := source.document.get("sweep"), dict) and path in sweep:
        rest = Mapping(sweep)
        del rest[path]
        source = replace(source, document=source.with_value("sweep", rest, origin).document)
    try:
        return source.with_value(path, value, origin)
    except ScenarioError:  # the path may lead to an item that only the preset has
        return _with_preset(source).with_value(path, value, origin)


def _with_preset(source: Source) -> Source:
    if (name := source.document.get("preset")) is None:
        return source
    if not isinstance(name, str) or name not in presets():
        raise ScenarioError(f"{source.place(('preset',))}: there is no preset '{name}'; {suggest(name, presets())}")
    return replace(source, document=merged(presets()[name].values, source.document))


def _axes(sweep: Any) -> dict[str, dict[Shown, Any]]:
    """For each swept path, its values by how they are shown. A mapping in place of a list names them."""
    if not isinstance(sweep := {} if sweep is None else sweep, dict):
        raise InputError("must map paths to lists, such as channels.awgn.snr_db: [-10, 0]", "sweep")
    for path, values in sweep.items():
        if not isinstance(values, list | dict) or not values:
            raise InputError("must be a list of values, such as [1, 2], or a mapping of names to values", "sweep", path)
        if path.partition(".")[0] == "sweep":
            raise InputError("a sweep cannot sweep itself; remove this", "sweep", path)
    if (count := math.prod(map(len, sweep.values()))) > MAX_POINTS:
        raise InputError(f"has {count:,} points, past the limit of {MAX_POINTS:,}; sweep fewer values", "sweep")
    axes = {}
    for path, values in sweep.items():
        axes[path] = dict(values) if isinstance(values, dict) else {_shown(value): value for value in values}
        if len(axes[path]) < len(values):
            raise InputError("lists a value twice; keep one", "sweep", path)
    return axes


def _shown(value: Any) -> Shown:
    if isinstance(value, bool | int | float | str):
        return value
    try:
        return "null" if value is None else yaml.safe_dump(plain(value), default_flow_style=True, width=10**9).strip()
    except yaml.YAMLError:
        raise InputError("holds objects that cannot be shown; name them, as {name: value}", "sweep") from None
