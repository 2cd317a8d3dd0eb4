"""What all families share in matching an imported model to the data: its features, and its classes."""

import re
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import scipy

from noisyvote.datasets.tables.table import normalise_name
from noisyvote.tasks import Task
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError, suggest

_PLACEHOLDERS = ("{}", "f{}", "x{}", "Column_{}")  # what libraries call features that came without names
TWO_CODES = ([0, 1], [-1, 1], ["false", "true"])
SAMPLE_ROWS = 2000
_CLEARLY = 3  # standard deviations of a difference of counts
NO_BETTER = 0.9  # of a constant's loss; a model that gains less is probably not being fed as it was trained


class HasFeatures(Protocol):
    @property
    def features(self) -> int: ...

    @property
    def names(self) -> tuple[str, ...]:
        """Those of its features; none if it does not know them."""


def spelt(names: tuple[str, ...]) -> tuple[str, ...]:
    """The columns' names, with a placeholder for each that has none."""
    return tuple(name or f"x{at}" for at, name in enumerate(names))


def feature_columns(model: HasFeatures, columns: tuple[str, ...], surely_named: bool = False) -> Ints:
    """The data's column for each of the model's features: by name where both have names, else in order."""
    if model.names and (surely_named or not _are_placeholders(columns)):
        found = [_named(name, columns) for name in model.names]
        if all(len(places) == 1 for places in found):
            return np.array(found, np.int64).ravel()
        if not _are_placeholders(model.names) or any(places not in ([], [at]) for at, places in enumerate(found)):
            name, places = next(pair for pair in zip(model.names, found, strict=True) if len(pair[1]) != 1)
            cause = f"the model reads the feature '{name}', and the data have {len(places) or 'no'} features so named"
            raise InputError(f"{cause}; {'rename or `drop` all but one' if places else suggest(name, columns)}")
    if model.features != len(columns):
        cause = f"the model takes {model.features} features in order, and the data have {len(columns)}"
        raise InputError(f"{cause}; give the columns that it was trained on, and list others under `data.drop`")
    return np.arange(model.features)


def _are_placeholders(names: tuple[str, ...]) -> bool:
    return any(names == tuple(map(form.format, range(len(names)))) for form in _PLACEHOLDERS)


def _named(name: str, columns: tuple[str, ...]) -> list[int]:
    """The columns of exactly this name, or failing that of nearly this name."""

    def loosely(text: str) -> str:
        return normalise_name(text.replace("_", " "))  # LightGBM writes _ for a space

    def as_identifier(text: str) -> str:
        return re.sub(r"[^\w+]|^(?=\d)", "_", text)  # as skl2onnx names an input

    exact = [at for at, column in enumerate(columns) if column == name]
    nearly = exact or [at for at, column in enumerate(columns) if loosely(column) == loosely(name)]
    return nearly or [at for at, column in enumerate(columns) if as_identifier(column) == name]


def check_class_order(decided: Floats, targets: Floats, labels: tuple[str, ...]) -> None:
    """Refuse to take a model's codes for the sorted labels if another pairing is clearly right on more rows."""
    counts = np.zeros((len(labels), len(labels)))
    np.add.at(counts, (decided.astype(np.int64), targets.astype(np.int64)), 1)
    codes, best = scipy.optimize.linear_sum_assignment(counts, maximize=True)
    gained = counts[codes, best][best != codes]
    lost = counts.diagonal()[best != codes]
    if gained.sum() - lost.sum() > _CLEARLY * np.sqrt(gained.sum() + lost.sum()):
        code = codes[best != codes][(gained - lost).argmax()]
        cause = (
            f"the model knows its classes only as 0 to {len(labels) - 1}, and they are not the sorted labels: its "
            f"class {code} fits '{labels[best[code]]}' better than '{labels[code]}'"
        )
        raise InputError(f"{cause}; put into the target's column the codes that it was trained on")


def listed_labels(labels: Sequence[str]) -> str:
    return ", ".join(repr(label[:30]) for label in labels[:10]) + (", ..." if len(labels) > 10 else "")


def losses_beside_constant(task: Task, results: Floats, targets: Floats) -> tuple[float, float]:
    """The error or the MSE of these results, and that of the best constant."""
    if task.has_classes:
        commonest = np.unique(targets, return_counts=True)[1].max()
        return float(np.mean(results != targets)), float(1 - commonest / len(targets))
    return float(np.mean(np.square(results - targets))), float(targets.var())
