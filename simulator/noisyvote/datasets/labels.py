"""Reading the columns whose cells are names: the class labels, and the subjects that group the rows."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from noisyvote.datasets.tables.notation import Decimal, to_number
from noisyvote.datasets.tables.table import Column, Table, normalise_name
from noisyvote.wording import Message
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError, suggest

MAX_CLASSES = 256

LabelKey = float | str  # two labels name the same class if their keys are equal

_FEW_ROWS = 5
_MOST_LISTED = 6
_FULL_STOP = re.compile(r"(?<=[^\W\d])\.$")  # after a letter
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0*)?")  # the group is 1 for 1, +1 and 1.0


class Positive(NamedTuple):
    """The label that the user chose as class +1."""

    label: str
    is_number: bool = False  # if so, its spelling is lost: YAML reads 2.10 as 2.1


def label_value(label: str, mark: Decimal = ".") -> LabelKey:
    """Return a label's number if it is one, and else its text without regard to case, spacing or a last full stop."""
    numbers = (to_number(label.strip(), decimal) for decimal in (mark, ".", ","))
    return next((number for number in numbers if number is not None), _FULL_STOP.sub("", normalise_name(label)))


def label_order(label: str, mark: Decimal = ".") -> tuple[bool, LabelKey, str]:
    """Return the key that sorts labels: numbers by their value, and then text."""
    value = label_value(label, mark)
    return isinstance(value, str), value, label


def clashing_numbers(names: Iterable[str], mark: Decimal = ".") -> dict[float, list[str]]:
    """Return the names that are equal as numbers and yet differ as codes, by their value.

    Programs write one whole number as 1, +1 or 1.0, so those clash only if other names show that spelling counts.

    >>> clashing_numbers(["2.1", "2.10", "2.2"]), clashing_numbers(["1", "1.0"])
    ({2.1: ['2.1', '2.10']}, {})
    """
    by_value = defaultdict(list)
    for name in dict.fromkeys(map(normalise_name, names)):
        if isinstance(value := label_value(name, mark), float):
            by_value[value].append(name)
    shared = {value: spellings for value, spellings in by_value.items() if len(spellings) > 1}
    spelling_counts = any(len(set(map(_plain_spelling, spellings))) > 1 for spellings in shared.values())
    return shared if spelling_counts else {}


def _plain_spelling(number: str) -> str:
    number = number.replace("−", "-")
    whole = _WHOLE_NUMBER.fullmatch(number)
    return str(int(whole[1])) if whole and len(number) < 100 else number.removeprefix("+")


def key_function(*label_sets: Iterable[str], mark: Decimal = ".") -> Callable[[str], LabelKey]:
    """Return the function by which the labels of these sets are compared, such as a table's and a model's.

    It takes 1 for 1.0 and 'Yes ' for 'yes'. Labels that clash within one set, as 2.1 and 2.10, are compared as text.
    """
    clashing = {value for labels in label_sets for value in clashing_numbers(labels, mark)}

    def key(label: str) -> LabelKey:
        value = label_value(label, mark)
        return normalise_name(label) if value in clashing else _without_float32_noise(value)

    return key


def _without_float32_noise(value: LabelKey) -> LabelKey:
    """Return 0.1 for 0.10000000149011612, which is how a float32 holds it. Other values stay."""
    if not isinstance(value, float) or value.is_integer() or not 1e-30 < abs(value) < 1e30:
        return value
    single = np.float32(value)
    return float(str(single)) if math.isclose(single, value, rel_tol=1e-14) else value  # as it may have 16 digits only


def are_codes(labels: Sequence[str]) -> bool:
    """Whether these labels are 0, 1, 2, ... in that order, as a library numbers classes whose names it never saw."""
    return list(map(label_value, labels)) == list(range(len(labels)))


def read_labels(
    table: Table, column: Column, mark: Decimal, positive: Positive | None, known: Sequence[str] = ()
) -> tuple[Floats, tuple[str, ...]]:
    """Return each row's class, or NaN if it is missing, shape (rows,), and the classes' labels.

    Two classes are -1 and +1, as are all the rest and `positive`. More classes are numbered from 0. `known` has the
    classes of an imported model, if it has more than two.
    """
    cells = table.names_in(column, mark, [label for label in known if isinstance(label_value(label), str)])
    key = key_function(cells, known, mark=mark)
    keys = {cell: key(cell) for cell in cells}
    spellings: dict[LabelKey, str] = {}
    for cell in cells:
        spellings.setdefault(keys[cell], cell)

    if positive is not None and len(spellings) >= 2:
        chosen = _positive_key(column, spellings, positive, key, mark)
        others = [label for each, label in spellings.items() if each != chosen]
        labels: tuple[str, ...] = (others[0] if len(others) == 1 else f"not {spellings[chosen]}", spellings[chosen])
        return codes_by_row(column, {cell: 1 if keys[cell] == chosen else -1 for cell in cells}), labels
    if len(spellings) > MAX_CLASSES:
        cause = f"{column} has {len(spellings):,} classes, past the limit of {MAX_CLASSES}"
        remedy = "if it holds a quantity, say `task: regression`; or name one class as `positive` against the rest"
        raise InputError(f"{cause}; {remedy}", "target")
    classes = _in_order(spellings, {key(label): label for label in known} if positive is None else {}, mark)
    if len(classes) < 2:
        found = f"only the class '{cells[0]}'" if classes else "no labels"
        raise InputError(f"{column} of {table.source} has {found}; classification needs rows of two classes", "target")
    codes = dict(zip(classes, (-1, 1) if len(classes) == 2 else range(len(classes)), strict=True))
    return codes_by_row(column, {cell: codes[keys[cell]] for cell in cells}), tuple(classes.values())


def _positive_key(
    column: Column,
    spellings: Mapping[LabelKey, str],
    positive: Positive,
    key: Callable[[str], LabelKey],
    mark: Decimal,
) -> LabelKey:
    """Return the key of the class that the user chose as positive."""
    value = label_value(positive.label, mark)
    equal = [label for label in spellings.values() if label_value(label, mark) == value]
    if positive.is_number and len(equal) > 1:
        cause = f"as a number it may be the label {' or '.join(map(repr, equal[:_MOST_LISTED]))} of {column}"
        raise InputError(f"{cause}; put the one that you mean in quotes", "positive")
    if key(positive.label) not in spellings:
        remedy = suggest(positive.label, spellings.values())
        raise InputError(f"{column} has no label '{positive.label}'; {remedy}", "positive")
    return key(positive.label)


def _in_order(spellings: Mapping[LabelKey, str], known: Mapping[LabelKey, str], mark: Decimal) -> dict[LabelKey, str]:
    """Return the classes' labels by key: sorted, or in the order of the model that knows them, which breaks ties."""
    if spellings and spellings.keys() <= known.keys():
        return {key: spellings.get(key, label) for key, label in known.items()}
    if known and are_codes(list(known.values())) and any(isinstance(key, str) for key in spellings):
        return dict(sorted(spellings.items(), key=lambda item: item[1]))  # as LabelEncoder sorts, with capitals first
    return dict(sorted(spellings.items(), key=lambda item: label_order(item[1], mark)))


def rare_classes(
    column: Column, targets: Floats, lines: Ints, labels: Sequence[str], known: Sequence[str]
) -> Iterator[Message]:
    """Yield cautions on those of more than two classes that have no rows, or so few that they may be slips."""
    counts = np.bincount(targets.astype(np.int64), minlength=len(labels))
    if absent := [repr(label[:30]) for label, count in zip(labels, counts, strict=True) if count == 0]:
        yield Message.of("data.absent_classes", labels=absent, classes=len(labels))
    key = key_function(labels, known)
    known_keys = set(map(key, known))
    rare = [at for at, label in enumerate(labels) if 0 < counts[at] < _FEW_ROWS and key(label) not in known_keys]
    if rare:
        first_lines = sorted(lines[np.argmax(targets == at)] for at in rare)
        yield Message.of("data.rare_classes", classes=len(labels), column=str(column), lines=first_lines)


def read_groups(table: Table, column: Column, mark: Decimal) -> Floats:
    """Return the index of each row's subject, shape (rows,), with NaN where it is missing."""
    cells = table.names_in(column, mark)
    key = key_function(cells, mark=mark)
    subjects: dict[LabelKey, int] = {}
    return codes_by_row(column, {cell: subjects.setdefault(key(cell), len(subjects)) for cell in cells})


def codes_by_row(column: Column, codes: Mapping[str, int]) -> Floats:
    """Return the code of each row's cell, or NaN if it has none."""
    return np.array([codes.get(cell, np.nan) for cell in column.cells], dtype=np.float64)
