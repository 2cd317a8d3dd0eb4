"""Merging a scenario with its preset. The scenario's own values take precedence."""

from typing import Any

from noisyvote.scenario.loading.document import Mapping, Sequence
from noisyvote.scenario.loading.paths import label_of

# Each set holds keys that give the same quantity, so a scenario that gives one of them overrides them all.
_ALTERNATIVES = ({"rate_per_bit_s", "fit_per_mbit"}, {"snr_db", "variance", "covariance"})


def merged(preset: Any, own: Any) -> Any:
    """Merge mappings by key and lists by label. An empty list, null or another kind replaces the preset's value.

    >>> merged({"memory": {"bits": 16, "inputs": "fixed"}}, {"memory": {"bits": 8}})
    {'memory': {'bits': 8, 'inputs': 'fixed'}}
    """
    if isinstance(preset, dict) and isinstance(own, str) and own == preset.get("kind"):
        return preset
    if isinstance(preset, dict) and isinstance(own, dict) and own.get("kind", preset.get("kind")) == preset.get("kind"):
        return _merged_keys(preset, own)
    if isinstance(preset, list) and isinstance(own, list) and own and all(map(label_of, preset)):
        return _merged_items(preset, own)
    return own


def _merged_keys(preset: dict[str, Any], own: dict[str, Any]) -> Mapping:
    """Merge two mappings by key, without the preset's keys for quantities that the scenario gives in another way."""
    both = Mapping(own)
    superseded = {key for keys in _ALTERNATIVES if any(own.get(name) is not None for name in keys) for key in keys}
    if _gives_compute_time(own):
        superseded.add("clock_hz")
    if "compute_j" in own:
        superseded.add("cycle_j")
    for key, value in preset.items():
        if key in own:
            both[key] = merged(value, own[key])
        elif key not in superseded:
            both[key] = value
    return both


def _gives_compute_time(timing: dict[str, Any]) -> bool:
    """Whether a `timing` section gives a compute time, which then replaces the one from the preset's clock."""
    return "compute" in timing and (not isinstance(timing["compute"], dict) or "mean_s" in timing["compute"])


def _merged_items(preset: list[Any], own: list[Any]) -> Sequence:
    """Merge two lists by label. The scenario's own items come first, so that they keep their indices."""
    inherited = {label_of(item): item for item in preset}
    items = Sequence(own)
    items[:] = [merged(inherited.pop(label_of(item), None), item) for item in own]
    items.extend(inherited.values())
    return items
