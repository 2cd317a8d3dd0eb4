"""Checking an imported model against its library's own `predict`, so that an unknown setting cannot go unseen."""

from collections.abc import Callable, Sequence
from typing import Any
from warnings import catch_warnings

import numpy as np

from noisyvote.models.files import in_brief
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.model import ImportedModel
from noisyvote.models.trees.importers.routing import Source, routed
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

_ROWS = 512
_FLOAT32_ROUNDING = 2.0**-23


def verified(model: ImportedModel, predict: Callable[[Floats], Any]) -> ImportedModel:
    """Return the model if it agrees with `predict` on rows at its thresholds, with gaps and all its categories.

    `predict` takes categories as their codes. It returns the predictions, or the decided classes' indices.
    """
    counts = _category_counts(model)
    values = {at: np.arange(count, dtype=np.float64) for at, count in counts.items()}
    sources = [Source(at, model.takes_gaps(at), values.get(at)) for at in range(model.features)]
    forest = routed(model, sources, model.features)
    rows = _probes(forest, sources)
    inputs = forest.inputs(rows)
    outputs = np.array([tree.predict(inputs) for tree in forest.trees]) / (forest.rounds if forest.averaged else 1)
    if forest.task.words > 1:
        outputs = outputs.reshape(forest.rounds, forest.task.words, _ROWS)
    scores = forest.base + outputs.sum(axis=0)
    rounding = _FLOAT32_ROUNDING * (len(outputs) + 8) * (abs(forest.base) + np.abs(outputs).sum(axis=0))
    expected = _answers(model, predict, rows)
    if forest.task.words > 1:
        deficits = scores.max(axis=0) - scores[expected.astype(np.int64), np.arange(_ROWS)]
        differs = deficits > 2 * rounding.max(axis=0) + 4 * _FLOAT32_ROUNDING
    elif forest.task.has_classes:
        differs = (expected != (scores > 0)) & (np.abs(scores) > rounding + 4 * _FLOAT32_ROUNDING)
    elif forest.link:
        low, high = (forest.link.predictions(scores + side * (rounding + 8 * _FLOAT32_ROUNDING)) for side in (-1, 1))
        differs = ~((low * (1 - 1e-6) - 1e-29 <= expected) & (expected <= high * (1 + 1e-6) + 1e-29))
    else:
        differs = ~(np.abs(expected - scores) <= rounding)
    if differs.any():
        cause = f"this {model.source}'s own `predict` differs from its trees on {differs.sum()} of {_ROWS} test rows"
        raise InputError(f"{cause}, so it uses a setting that is not known here; train it with plainer settings")
    return model


def _answers(model: ImportedModel, predict: Callable[[Floats], Any], rows: Floats) -> Any:
    try:
        with catch_warnings(action="ignore"):
            return np.ravel(predict(rows))
    except (AttributeError, InputError):  # the first shows that another version of the library fitted it
        raise
    except Exception as error:  # each library has errors of its own
        cause = f"this {model.source}'s own `predict` fails on the rows that test its import ({in_brief(error)})"
        raise InputError(f"{cause}; train it with plainer settings") from error


def class_indices(answers: Any, classes: Any) -> Any:
    """The place among a classifier's `classes_` of each label that it answered."""
    return (np.ravel(answers)[:, None] == np.asarray(classes)).argmax(axis=1)


def _category_counts(model: ImportedModel) -> dict[int, int]:
    """How many codes to try for each categorical feature: the named ones, or one more than the splits mention.

    Where an encoder takes unseen categories, one more code stands for those.
    """
    counts = {}
    for at, names in model.rules.categories.items():
        if names is None:
            counts[at] = max(model.codes_in_sets.get(at, ()), default=-1) + 2
        else:
            has_unseen = bool(model.preprocessed) and model.takes_new_categories(at)
            counts[at] = len(names) + has_unseen if names else 1
    return counts


def _probes(forest: Forest, sources: Sequence[Source]) -> Floats:
    """Rows whose numbers lie on a threshold or just over it, shaped (rows, features)."""
    rng = np.random.default_rng(0)
    inputs = forest.inputs.listed(len(sources))
    columns = np.array([derived.column for derived in inputs])
    read = columns[np.concatenate([tree.feature[tree.left >= 0] for tree in forest.trees])]
    cuts = np.concatenate([tree.threshold[tree.left >= 0] for tree in forest.trees])
    blanks = {derived.column: np.mean(derived.blank) for derived in inputs if derived.blank}
    rows = np.empty((_ROWS, len(sources)))
    for at, source in enumerate(sources):
        own = np.append(cuts[read == at], [0, blanks.get(at, 0)])
        own = own[np.abs(own) <= 1e30]
        near = np.concatenate([own, np.nextafter(own, np.inf)])
        near = np.where(np.abs(near) < 1e-30, rng.choice([-1e-20, 0, 1e-20], len(near)), near)  # LightGBM's zero
        rows[:, at] = rng.choice(near if source.values is None else source.values, _ROWS)
    is_gap = (rng.random(rows[::2].shape) < 0.2) & [source.has_gaps for source in sources]
    rows[::2][is_gap] = np.nan
    return rows
