"""The inputs on which built-in ensembles are trained, where the table has gaps or categories."""

from collections.abc import Iterator, Sequence

import numpy as np

from noisyvote.datasets.features import Feature
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.coder import DerivedInput, InputMap

MAX_CATEGORIES = 1000


def training_inputs(features: Sequence[Feature]) -> InputMap:
    """An input for each category, and two for a feature with gaps, so that each split learns a way for a gap."""
    inputs = tuple(derived for at, feature in enumerate(features) for derived in _inputs_of(at, feature))
    return InputMap(() if all(derived.is_plain for derived in inputs) else inputs)


def _inputs_of(column: int, feature: Feature) -> Iterator[DerivedInput]:
    gap = -np.inf if feature.has_gaps else None
    if feature.categories is None:
        yield DerivedInput(column, gap)
    elif len(feature.categories) > MAX_CATEGORIES:
        count = len(feature.categories)
        cause = f"'{feature.name or column}' has {count:,} categories, past the limit of {MAX_CATEGORIES:,}"
        raise InputError(f"{cause}; if it names the rows, list it under `data.drop`")
    else:
        yield from (DerivedInput(column, gap, frozenset({code})) for code in range(len(feature.categories)))
    if feature.has_gaps:
        yield DerivedInput(column, np.inf, None if feature.categories is None else frozenset())


def made_finite(inputs: Floats) -> Floats:
    """These inputs, (rows, inputs), with each infinity as a number beyond its column's range.

    A threshold that is learnt between two of the numbers sends the infinity the way of its substitute.
    """
    finite = np.isfinite(inputs)
    if finite.all():
        return inputs
    values = np.where(finite | ~finite.any(axis=0), np.where(finite, inputs, 0), np.nan)
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    room = np.where(high > low, high - low, np.abs(high) + 1)
    return np.clip(inputs, low - room, high + room)
