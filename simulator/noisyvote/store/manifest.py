"""The manifest of a results folder, run.json."""

import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from noisyvote.scenario.loading.paths import follow
from noisyvote.scenario.loading.study import Point, Study
from noisyvote.store.keys import CacheKeys
from noisyvote.store.origins import Origin, origin_file
from noisyvote.store.provenance import Digest, InputFiles
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.trial import Record
from noisyvote.store.upgrade import FORMAT_VERSION
from noisyvote.tasks import TaskName
from noisyvote.wording import Message
from noisyvote_hw.presets.preset import presets

_PACKAGES = ("noisyvote", "numpy", "scipy", "scikit-learn", "numba", "simpy")


class Manifest(Record):
    """The content of run.json: the scenario, the versions, notes on the data, and each point's plan.

    It is handed on with the report, so it names files without their absolute paths.
    """

    format_version: int = FORMAT_VERSION
    name: str
    task: TaskName
    scenario: dict[str, Any]  # the first point with all defaults, and the sweep
    written: dict[str, Any] | None  # the scenario as given, with any --set; None if it held Python objects
    folder: str = "."  # what the paths in `written` are relative to, in a folder that has no Origin
    versions: dict[str, str]
    data: dict[str, int]
    notes: list[Message]
    sources: dict[str, str]  # the citation for each value that a preset gave
    points: list[PointPlan] = Field(min_length=1)
    date: str  # of the latest run into the folder, in UTC
    digests: list[Digest]
    overrides: list[str]  # the paths that --set changed

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """Refuse a manifest that lacks what its readers look up, or whose points are not of one sweep."""
        is_sweep = all(plan.values.keys() == self.points[0].values.keys() and plan.combiners for plan in self.points)
        has_keys = {"seed", "run", "sweep"} <= self.scenario.keys() and {"rows", "features", "dropped_rows"} <= {
            *self.data
        }
        if not (
            is_sweep and has_keys and "precision" in self.scenario["run"] and isinstance(self.scenario["sweep"], dict)
        ):
            raise ValueError("the manifest is incomplete")
        return self

    @classmethod
    def of(cls, study: Study, keys: CacheKeys) -> Self:
        scenarios = [point.scenario for point in study.points]
        files = InputFiles(study)
        readings = {(id(scenario.data), scenario.memory is None): scenario for scenario in scenarios}
        ensembles = {id(scenario.ensemble): scenario.ensemble for scenario in scenarios}
        notes = [note for scenario in readings.values() for note in scenario.data_notes]
        notes += [note for ensemble in ensembles.values() for note in ensemble.notes]
        return cls(
            name=study.name,
            task=scenarios[0].data.problem,
            scenario=files.without_paths(study.resolved()),
            written=files.without_paths(Origin.of(study).written),
            versions=_versions(),
            data=scenarios[0].data.facts._asdict(),
            notes=_without_paths(dict.fromkeys(notes), files),
            sources=_sources(study),
            points=[_plan(point, keys, files) for point in study.points],
            date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            digests=files.digests(),
            overrides=[origin.path for origin in reversed(study.source.origins)],
        )

    @property
    def origin_file(self) -> Path:
        return origin_file(self.model_dump_json(include={"written", "digests"}))

    def continues(self, earlier: "Manifest") -> bool:
        """Return whether this run has the earlier run's points and no less work, so that it may replace its files."""
        if len(self.points) != len(earlier.points):
            return False
        grows_alike = self._growth is not None and self._growth == earlier._growth
        return all(
            (mine.trials_key, mine.values, mine.requirements) == (theirs.trials_key, theirs.values, theirs.requirements)
            and (mine.sites, mine.logic_key) == (theirs.sites, theirs.logic_key)
            and mine.injects >= theirs.injects
            and mine.injects_nodes >= theirs.injects_nodes
            and mine.fit_cases.trainings >= theirs.fit_cases.trainings
            and (mine.trials >= theirs.trials or grows_alike)
            for mine, theirs in zip(self.points, earlier.points, strict=True)
        )

    @property
    def _growth(self) -> tuple[Any, Any] | None:
        """The settings that decide the number of trials under `run.precision`, or None if that number is fixed."""
        run, sweep = self.scenario["run"], self.scenario["sweep"]
        return (run, sweep) if run["precision"] or "run.precision" in sweep else None


def results_key(point: Point, keys: CacheKeys) -> str:
    """The key of a point's results. Whether they hold a scan of the power depends on the sweep, too."""
    key = keys.of_point(point.scenario)
    return f"{key}+scan" if point.scans_power else key


def _plan(point: Point, keys: CacheKeys, files: InputFiles) -> PointPlan:
    plan = PointPlan.of(point, results_key(point, keys))
    plan.sha256 = keys.of_scenario(point.scenario)
    plan.cautions = tuple(_without_paths(plan.cautions, files))
    plan.logic_key = keys.of_logic(point.scenario)
    for device in plan.devices:
        device.address = files.without_paths(device.address)
    return plan


def _without_paths(messages: Iterable[Message], files: InputFiles) -> list[Message]:
    return [Message(**files.without_paths(message.model_dump())) for message in messages]


@cache
def _versions() -> dict[str, str]:
    """Those of Python and the packages. Reading them takes as long as a small run."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def _sources(study: Study) -> dict[str, str]:
    """Return the citation for each preset value in use. Values that the scenario overrides or sweeps are left out."""
    sources = {}
    swept = study.points[0].values
    for name, point in {point.scenario.preset: point for point in study.points if point.scenario.preset}.items():
        preset = presets()[name]
        for path, source in preset.sources.items():
            key = tuple(path.split("."))
            value = follow(preset.values, key).value
            if path not in swept and follow(point.source.document, key).value == value:
                sources[f"{name}: {path} = {value}"] = source
    return sources
