"""Addressing a place in a scenario document: `channels.awgn.snr_db`. A list item goes by its label, or its index."""

from typing import Any

from noisyvote.scenario.document import MAX_DEPTH, Mapping, Sequence
from noisyvote_hw.errors import InputError, Key, suggest

_ASSUMED_KINDS = {"gains": "uniform", "format": "fixed"}  # for a path into a section that the scenario leaves out
_ALTERNATIVES = ({"rate_per_bit_s", "fit_per_mbit"}, {"snr_db", "variance", "covariance"})  # ways to say one thing


def label_of(item: Any) -> str | None:
    label = item.get("label") or item.get("kind") if isinstance(item, dict) else item
    return None if label is None or isinstance(item, int | float | list) else str(label)


def assigned(document: Any, path: str, value: Any, above: Key = ()) -> tuple[Any, Key]:
    """A copy with this value at the path, and the key at which it landed. What is not on the path is shared."""
    if len(above) > MAX_DEPTH:
        raise InputError(f"is nested past the limit of {MAX_DEPTH} levels; shorten it")
    copy: Any
    step: str | int
    if isinstance(document, list):
        copy, (step, rest) = Sequence(document), _item(document, path, above)
        inner = copy[step]
    else:
        copy = _as_mapping(document, above)
        step, _, rest = (path, "", "") if above == ("sweep",) else path.partition(".")
        inner = copy.get(step)
    copy[step], key = assigned(inner, rest, value, (*above, step)) if rest else (value, (*above, step))
    return copy, key


def _as_mapping(document: Any, key: Key) -> Mapping:
    if isinstance(document, dict):
        return Mapping(document)
    if isinstance(document, str):
        return Mapping({"kind": document})
    if document is not None:
        raise InputError(f"{'.'.join(map(str, key))} is a single value, with no keys below it; shorten the path")
    if key in (("faults",), ("channels",), ("devices",), ("combiners",), ("requirements",)):
        raise InputError(f"the scenario has no {key[0]} to address; add the item to it first")
    return Mapping({"kind": _ASSUMED_KINDS[str(key[0])]} if len(key) == 1 and key[0] in _ASSUMED_KINDS else {})


def _item(items: list[Any], path: str, key: Key) -> tuple[int, str]:
    """The item that the path starts with, and the rest of the path. A label may itself hold dots."""
    labels = {label: at for at, item in enumerate(items) if (label := label_of(item))}
    if matches := [label for label in labels if f"{path}.".startswith(f"{label}.")]:
        label = max(matches, key=len)
        return labels[label], path[len(label) + 1 :]
    first, _, rest = path.partition(".")
    if first.isdecimal() and len(first) < 9 and int(first) < len(items):
        return int(first), rest
    mend = suggest(first, labels) if labels else f"it has {len(items)} items, counted from 0"
    raise InputError(f"{'.'.join(map(str, key))} has no item '{first}'; {mend}")


def follow(document: Any, key: Key) -> tuple[Key, str, int | None]:
    """A key with indices for labels, the path that a user would write for it, and the last line found on the way."""
    steps: list[str | int] = []
    names, line = [], None
    for step in key:
        name = step
        if isinstance(document, list):
            labels = [label_of(item) for item in document]
            step = labels.index(step) if isinstance(step, str) and step in labels else step
            if not isinstance(step, int) or step >= len(document):
                continue
            name = labels[step] if labels[step] and labels.count(labels[step]) == 1 else step  # type: ignore[assignment]
            lines = getattr(document, "lines", [])
            line, document = lines[step] if step < len(lines) else line, document[step]
        elif isinstance(document, dict):
            line, document = getattr(document, "lines", {}).get(step, line), document.get(step)
        steps.append(step)
        names.append(str(name))
    return tuple(steps), ".".join(names), line


def merged(base: Any, own: Any) -> Any:
    """`own` laid over `base`. List items meet by label; an empty list, null or another kind replaces the base."""
    if isinstance(base, dict) and isinstance(own, dict) and own.get("kind", base.get("kind")) == base.get("kind"):
        both = Mapping(own)
        replaced = {key for keys in _ALTERNATIVES if keys & own.keys() for key in keys}
        both.update({key: value for key, value in base.items() if key not in own and key not in replaced})
        both.update({key: merged(base[key], own[key]) for key in own if key in base})
        return both
    if isinstance(base, list) and isinstance(own, list) and own and all(map(label_of, base)):
        inherited = {label_of(item): item for item in base}
        items = Sequence(own)
        items[:] = [merged(inherited.pop(label_of(item), None), item) for item in own]
        items.extend(inherited.values())
        return items
    return base if isinstance(base, dict) and own == base.get("kind", ...) else own
