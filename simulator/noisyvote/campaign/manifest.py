"""run.json: what was asked for, and with what it was run."""

import platform
from importlib.metadata import version
from typing import Any, Self

from noisyvote.campaign.keys import Keys
from noisyvote.datasets.split import Task
from noisyvote.engine.tally import Record
from noisyvote.reliability.plan import Plan
from noisyvote.scenario.paths import follow
from noisyvote.scenario.study import Study
from noisyvote_hw.presets.preset import presets

FORMAT_VERSION = 1
_PACKAGES = ("noisyvote", "numpy", "scipy", "scikit-learn", "numba", "simpy")


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    name: str
    task: Task
    scenario: dict[str, Any]  # the first point with all defaults, and the sweep
    written: dict[str, Any] | None  # as the user gave it, with any --set; None if it held Python objects
    folder: str  # what the paths in that are relative to
    versions: dict[str, str]
    data: dict[str, int]
    notes: list[str]
    sources: dict[str, str]  # for each value that a preset gave, where it comes from
    points: list[Plan]

    @classmethod
    def of(cls, study: Study) -> Self:
        keys, scenarios = Keys(), [point.scenario for point in study.points]
        sections = {id(section): section for one in scenarios for section in (one.data, one.ensemble)}
        return cls(
            name=study.name,
            task=scenarios[0].data.problem,
            scenario=study.resolved(),
            written=study.source.document if _is_text(study.source.document) else None,
            folder=str(study.source.folder),
            versions={"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
            data=scenarios[0].data.facts._asdict(),
            notes=list(dict.fromkeys(note for section in sections.values() for note in section.notes)),
            sources=_sources(study),
            points=[Plan.of(point, keys.of_point(point.scenario)) for point in study.points],
        )

    def covers(self, earlier: "Manifest") -> bool:
        """Whether this run's files will hold all that the earlier one's did."""
        plans = {plan.key: plan for plan in self.points}
        return all(
            (mine := plans.get(plan.key)) and mine.trials >= plan.trials and mine.injects >= plan.injects
            for plan in earlier.points
        )


def _is_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_text, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)


def _sources(study: Study) -> dict[str, str]:
    """A value that the scenario overrides or sweeps is the user's own, and is left out."""
    known, sources, swept = presets(), {}, study.points[0].values
    for name, point in {point.scenario.preset: point for point in study.points}.items():
        for path, source in known[name].sources.items() if name else ():
            value = _at(known[str(name)].values, path)
            if path not in swept and _at(point.source.document, path) == value:
                sources[f"{name}: {path} = {value}"] = source
    return sources


def _at(document: Any, path: str) -> Any:
    for step in follow(document, tuple(path.split(".")))[0]:
        document = (
            document.get(step)
            if isinstance(document, dict)
            else document[step]
            if isinstance(document, list) and isinstance(step, int)
            else None
        )
    return document
