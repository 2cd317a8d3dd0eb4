"""Dotted paths into a scenario document, such as `channels.awgn.snr_db`. A list item is named by label or index."""

from typing import Any, NamedTuple

from noisyvote.scenario.loading.document import MAX_DEPTH, Mapping, Sequence
from noisyvote_hw.errors import InputError, Key, suggest

_LISTS = ("faults", "channels", "devices", "sites", "combiners", "requirements")
_ASSUMED_KINDS: dict[Key, str] = {("gains",): "uniform", ("format",): "fixed"}  # for a section that is left out


def dotted(key: Key) -> str:
    return ".".join(map(str, key))


def label_of(item: Any) -> str | None:
    """Return the name of a list item in a path: its label, or else its kind; None if it has neither."""
    if not isinstance(item, dict):
        return item if isinstance(item, str) else None
    label = item.get("kind") if item.get("label") is None else item["label"]
    return str(label) if isinstance(label, str | int | float) else None


def assigned(document: Any, path: str, value: Any, preset: Any = None, above: Key = ()) -> tuple[Any, Key]:
    """Return a copy of the document with this value at the path, and the value's key. Other branches are shared.

    The path may lead through an item that only the preset has. The copy then names that item, as a user would to
    override it, and takes none of the preset's values. `above` is the key of `document` itself, in recursive calls.

    >>> assigned({}, "faults.upset.nodes", [0], preset={"faults": [{"kind": "upset", "fit_per_mbit": 500}]})
    ({'faults': [{'kind': 'upset', 'nodes': [0]}]}, ('faults', 0, 'nodes'))
    """
    if len(above) > MAX_DEPTH:
        raise InputError(f"is nested past the limit of {MAX_DEPTH} levels; shorten it")
    if not path:
        return value, above
    if isinstance(document, list) or (document is None and len(above) == 1 and above[0] in _LISTS):
        return _assigned_in_list(document, path, value, preset, above)
    preset = preset if isinstance(preset, dict) else {}
    copy = _as_mapping(document, preset, above)
    if above == ("sweep",):  # the keys of the sweep are themselves dotted paths
        step, rest = path, ""
    else:
        step, _, rest = path.partition(".")
    is_cleared = step in copy and copy[step] is None
    copy[step], key = assigned(copy.get(step), rest, value, None if is_cleared else preset.get(step), (*above, step))
    return copy, key


def _as_mapping(document: Any, preset: dict[str, Any], key: Key) -> Mapping:
    """Return a copy of a section as a mapping, also if it was left out or given as the bare name of a kind."""
    if isinstance(document, dict):
        return Mapping(document)
    if document is None or (isinstance(document, bool) and key[-1:] == ("fixed_point",)):
        kind = preset.get("kind", _ASSUMED_KINDS.get(key))
        return Mapping({"kind": kind} if kind else {})
    if isinstance(document, str):
        return Mapping({"kind": document})
    raise InputError(f"{dotted(key)} is a single value, with no keys below it; shorten the path")


def _assigned_in_list(own: list[Any] | None, path: str, value: Any, preset: Any, above: Key) -> tuple[Any, Key]:
    """Do what `assigned` does, for a path that starts at a list."""
    items = Sequence(own or [])
    inherited = {label_of(item): item for item in preset} if isinstance(preset, list) and own != [] else {}
    named = set(map(label_of, items))
    for label, item in inherited.items():
        if label not in named:
            items.append({key: item[key] for key in ("kind", "label") if key in item})
    at, rest = _item(items, path, above)
    label = label_of(items[at])
    items[at], key = assigned(items[at], rest, value, inherited.get(label), (*above, at))
    if label in inherited and label_of(items[at]) != label:
        raise InputError(f"the preset's '{label}' would come back beside the renamed item; keep `label: {label}`")
    return items, key


def _item(items: list[Any], path: str, key: Key) -> tuple[int, str]:
    """Return the index of the item that the path starts with, and the rest of the path. A label may hold dots."""
    if not items:
        raise InputError(f"the scenario has no {dotted(key)} to address; add the item to it first")
    labels = {label: at for at, item in enumerate(items) if (label := label_of(item))}
    if matches := [label for label in labels if f"{path}.".startswith(f"{label}.")]:
        label = max(matches, key=len)
        return labels[label], path[len(label) + 1 :]
    first, _, rest = path.partition(".")
    if first.isdecimal() and len(first) < 9 and int(first) < len(items):
        return int(first), rest
    remedy = suggest(first, labels) if labels else f"give an index from 0 to {len(items) - 1}"
    raise InputError(f"{dotted(key)} has no item '{first}'; {remedy}")


class KeyPath(NamedTuple):
    """A key as found in a document: its steps in two spellings, their lines, and the value that it leads to."""

    steps: Key  # with list items by index
    names: Key  # as a user would write it, with list items by label
    lines: list[int | None]  # the line of each step that the document has; None if not read from text
    value: Any  # None if the document lacks the key


def follow(document: Any, key: Key) -> KeyPath:
    """Look a key up in a document, as far as the document has it."""
    steps = list(key)
    names = list(key)
    lines = []
    for depth, step in enumerate(key):
        if isinstance(document, list):
            labels = [label_of(item) for item in document]
            at = labels.index(step) if isinstance(step, str) and step in labels else step
            if not isinstance(at, int) or at >= len(document):
                break
            label = labels[at]
            steps[depth] = at
            names[depth] = label if label and labels.count(label) == 1 else at
            known = getattr(document, "lines", [])
            lines.append(known[at] if at < len(known) else None)
            document = document[at]
        elif isinstance(document, dict) and step in document:
            lines.append(getattr(document, "lines", {}).get(step))
            document = document[step]
        else:
            break
    return KeyPath(tuple(steps), tuple(names), lines, document if len(lines) == len(key) else None)
