"""Loading a study: a scenario with its overrides applied and its sweep expanded into points."""

from collections.abc import Iterable
from collections.abc import Mapping as Overrides
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from noisyvote.scenario.loading.document import Mapping, TextError, parse, plain
from noisyvote.scenario.loading.source import ScenarioError, ScenarioInput, Source, known_presets
from noisyvote.scenario.loading.sweep import Choice, SweptValue, axes
from noisyvote.scenario.loading.validation import Validator
from noisyvote.scenario.schema.allocating import scans_power
from noisyvote.scenario.schema.checks import check
from noisyvote.scenario.schema.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Point:
    """One combination of the swept values, by path, with the validated scenario that it gives."""

    values: dict[str, SweptValue]
    scenario: Scenario
    source: Source  # with the point's values and the preset

    @property
    def scans_power(self) -> bool:
        return scans_power(self.scenario, self.values)

    def changed(self, overrides: Overrides[str, Any]) -> "Point":
        """Return this point without the sweep, and with some values overridden."""
        document = Mapping(self.source.unmerged or self.source.document)
        document.pop("sweep", None)
        return load(Source(document, self.source.file, self.source.folder), overrides).points[0]


@dataclass(frozen=True, eq=False)
class Study:
    """All points of a scenario's sweep. A scenario without a sweep has one point."""

    source: Source  # with the overrides only, so that loading its document gives the same points
    points: list[Point]

    @property
    def name(self) -> str:
        return self.source.file.stem if self.source.file else "scenario"

    def resolved(self) -> dict[str, Any]:
        """Return the first point as JSON values with every default filled in, and the sweep."""
        sweep = plain(self.source.document.get("sweep") or {}, other=repr)
        return self.points[0].scenario.model_dump(mode="json") | {"sweep": sweep}


def load(given: ScenarioInput | Source, overrides: Overrides[str, Any] | None = None) -> Study:
    """Read a scenario and validate every point, so that no work starts on one that would be refused later."""
    source = given if isinstance(given, Source) else Source.of(given)
    overrides = overrides or {}
    # The preset and the sweep are overridden first, because they decide where the other values go.
    for path in sorted(overrides, key=lambda path: path.partition(".")[0] not in ("preset", "sweep")):
        source = _overridden(source, path, plain(overrides[path]))
    with source.locating():
        swept = axes(source.document.get("sweep"))
    validate = Validator(source.folder)
    points = [_point(source, dict(zip(swept, chosen, strict=True)), validate) for chosen in product(*swept.values())]
    if len({point.scenario.data.problem for point in points}) > 1:
        raise ScenarioError(f"{source.place(('sweep',))}: mixes classification and regression; run them apart")
    return Study(source, points)


def _point(source: Source, chosen: dict[str, Choice], validate: Validator) -> Point:
    """Put one choice for each swept path into the scenario, merge its preset, and validate it."""
    values = {path: choice.shown for path, choice in chosen.items()}
    sweep_lines = getattr(source.document.get("sweep"), "lines", {})
    for path in sorted(chosen, key=_order):
        choice = chosen[path]
        line = (choice.line or sweep_lines[path]) if path in sweep_lines else None
        source = source.with_value(path, choice.value, is_swept=True, line=line)
    source = source.with_preset()
    versions = {key: [shown for path, shown in values.items() if _affects(path, key)] for key in source.document}
    with source.locating():
        scenario = validate(source.document, versions)
    source = replace(source, point=", ".join(f"{path} = {shown}" for path, shown in values.items()))
    with source.locating():
        check(scenario)
    return Point(values, scenario, source)


def _order(path: str) -> tuple[bool, int, bool]:
    """Sort key of swept paths: the preset first, a section before its keys, and last the keys that name an item."""
    return path != "preset", path.count("."), path.endswith((".kind", ".label"))


def _affects(path: str, section: str) -> bool:
    """Return whether sweeping this path can change this top-level section."""
    if path == "preset":
        return section == path or any(section in preset.values for preset in known_presets().values())
    return path.partition(".")[0] == section


def parse_overrides(texts: Iterable[str]) -> dict[str, Any]:
    """Parse `--set` arguments, each `PATH=VALUE` with the value in YAML, into values by path."""
    overrides = {}
    for text in texts:
        path, _, value = (part.strip() for part in text.partition("="))
        if not (path and value):
            raise ScenarioError(f"--set {text}: needs the form PATH=VALUE, such as run.trials=5 or memory=null")
        try:
            overrides[path] = parse(value)
        except TextError as error:
            raise ScenarioError(f"--set {text}: {error}") from None
    return overrides


def _overridden(source: Source, path: str, value: Any) -> Source:
    """Apply one override.

    If its path is swept, the path leaves the sweep and is fixed at this value, or at the swept value that has this
    name.
    """
    section, _, below = path.partition(".")
    if not isinstance(source.document.get("sweep"), dict) or path == "sweep":
        return source.with_value(path, value)
    sweep = Mapping(source.document["sweep"])
    sweep.lines.pop(below if section == "sweep" else path, None)
    named = sweep.pop(path, None)
    if isinstance(named, dict) and isinstance(value, str | int | float):
        value = named.get(str(value), value)
    source = replace(source, document=Mapping(source.document))
    source.document["sweep"] = sweep
    is_within_swept = any(path.startswith(f"{swept}.") for swept in sweep)
    if is_within_swept or (below and "preset" in sweep and _affects("preset", section)):
        return source.with_value(f"sweep.{path}", [value])  # so that it is put into each of the swept values
    return source.with_value(path, value)
