"""What differs between the scenarios and inputs of two stored runs, and which of their designs correspond."""

from collections.abc import Iterator
from typing import Any

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.scenario.loading.paths import label_of
from noisyvote.scenario.schema.names import name_of
from noisyvote.store.manifest import Manifest

ABSENT = "–"
_LONGEST = 60  # characters of a value


def differences(first: Manifest, second: Manifest) -> Iterator[tuple[str, str, str]]:
    """Each key, input and version that differs, with its two values. An item that one run lacks is one row."""
    yield from _differing("", _scenario(first), _scenario(second))
    if first.digests and second.digests:
        inputs = [_digests(manifest) for manifest in (first, second)]
        for subject in inputs[0] | inputs[1]:
            before, after = (digests.get(subject, ABSENT) for digests in inputs)
            if before != after:
                yield f"SHA-256 of the {subject}", before, after
    yield from _differing("version of ", first.versions, second.versions)


def matched(first: StoredRun, second: StoredRun) -> list[tuple[Finding, Finding]]:
    """The pairs of designs that agree in every swept value, also where one run holds a path that the other sweeps."""
    paths = list(dict.fromkeys([*first.swept_paths, *second.swept_paths]))

    def by_setting(run: StoredRun) -> dict[tuple[Any, ...], Finding]:
        held = {path: _held(run.manifest, path) for path in paths}
        return {tuple((held | point.plan.values).values()): point for point in run.findings}

    others = by_setting(second)
    return [(point, others[setting]) for setting, point in by_setting(first).items() if setting in others]


def _held(manifest: Manifest, path: str) -> Any:
    """The value at which a run holds a path, as a sweep would show it."""
    value: Any = _by_label(manifest.scenario)
    for step in path.split("."):
        if isinstance(value, dict):
            is_index = step.isdecimal() and int(step) < len(value)
            value = list(value.values())[int(step)] if is_index else value.get(step)
    if value is None:
        return "null"
    return value if isinstance(value, str | int | float) else str(value)


def _scenario(manifest: Manifest) -> dict[str, Any]:
    """The scenario with its lists by label, and each swept key's values in its place."""
    scenario = _by_label({key: value for key, value in manifest.scenario.items() if key != "sweep"})
    for path in manifest.points[0].values:
        *above, key = path.split(".")
        section = scenario
        for step in above:
            section = section.get(step) if isinstance(section, dict) else None
        if isinstance(section, dict):
            section[key] = "swept"
    return scenario | {"sweep": manifest.scenario["sweep"]}


def _by_label(value: Any) -> Any:
    """A copy in which every list of sections is a dict, by each section's label."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return {label_of(item) or str(at): _by_label(item) for at, item in enumerate(value)}
    return {key: _by_label(item) for key, item in value.items()} if isinstance(value, dict) else value


def _differing(above: str, first: Any, second: Any) -> Iterator[tuple[str, str, str]]:
    """The keys that differ between two dicts at any depth, each after the prefix `above`, with their values."""
    for key in first | second:
        before, after = first.get(key), second.get(key)
        is_listing = not above and key in ("sweep", "faults", "channels", "devices", "sites", "requirements")
        if is_listing:
            before, after = before or {}, after or {}
        if isinstance(before, dict) and isinstance(after, dict) and before.get("kind") == after.get("kind"):
            yield from _differing(f"{above}{key}.", before, after)
        elif before != after and ((key in first and key in second) or _is_set(before) or _is_set(after)):
            yield f"{above}{key}", _shown(key, before), _shown(key, after)


def _is_set(value: Any) -> bool:
    return value not in (None, False, [], {}, "")


def _shown(key: str, value: Any) -> str:
    if value is None or value == []:
        return ABSENT
    if isinstance(value, dict):
        value = "; ".join(f"{name} {_shown(name, item)}" for name, item in value.items() if _is_set(item))
    text = ", ".join(_shown(key, item) for item in value) if isinstance(value, list) else name_of(key).bare(value)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _digests(manifest: Manifest) -> dict[str, str]:
    """The start of each input file's digest. The scenario's own is left out, as its keys are compared."""
    found: dict[str, list[str]] = {}
    for digest in manifest.digests:
        if digest.subject != "scenario" and not digest.source.startswith("the settings"):
            found.setdefault(digest.subject, []).append(digest.sha256[:12])
    return {subject: ", ".join(digests) for subject, digests in found.items()}
