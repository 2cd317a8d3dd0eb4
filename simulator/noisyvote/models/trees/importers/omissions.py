"""Refusing a table which shows that a model's file has left out something that its predictions depend on.

| What is left out | The sign, on a sample of 2,000 rows | What to do |
|---|---|---|
| XGBoost's `missing` from version 2 on | A feature holds a likely marker such as -999 | Say `data.missing`: `[-999]` or
  `[]` |
| That zeros were gaps, as in a sparse matrix | The loss is clearly lower when they count as missing | Say
  `data.missing`: `[0]` or `[]` |
| The categories that codes stand for | The loss is clearly lower when a column's values are numbered from 0. Or that
  gives codes which the splits need and the column lacks, and the loss is not clearly higher | Put the codes into the
  column. Where it is a close call, listing the column under `data.categorical` says that it holds them |
| An ONNX regressor's last step | The outputs miss the targets, and that step mends it | Import the library's own
  format |

A small table may show none of this. Nothing shows XGBoost's `base_margin` or LightGBM's `init_score`.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from noisyvote.models.trees.importers.category_lists import number_of
from noisyvote.models.trees.importers.matching import Match
from noisyvote.models.trees.importers.trees import BEYOND_NUMBERS
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError

_WORTH_TELLING = 0.01  # of a constant's loss
# By how many standard errors of the loss one reading of a table must lead another.
_PROVES = 4  # against the table as it is written, whatever the splits suggest
_TIPS = 2  # where the splits leave it open, or point the other way


@lru_cache(maxsize=4)  # for the points of a sweep
def check_omissions(match: Match) -> None:
    _ = match.forest  # which refuses a table that does not suit the model at all
    _check_markers(match)
    _check_codes(match)
    _check_last_step(match)


def _row_losses(match: Match, results: Floats) -> Floats:
    """The error or the squared error of each of these results for the sample."""
    targets = match.sample.targets
    return (results != targets).astype(np.float64) if match.data.task_type.has_classes else np.square(results - targets)


def _lead(match: Match, results: Floats) -> float:
    """By how many standard errors these results would lower the loss."""
    gains = _row_losses(match, match.results) - _row_losses(match, results)
    return float(gains.sum() / np.linalg.norm(gains)) if gains.any() else 0.0


def _fall(match: Match, results: Floats) -> str:
    """Says how far these results would lower the loss."""
    lower = _row_losses(match, results).mean()
    return f"its {match.data.task_type.headline} falls from {match.losses[0]:.3g} to {lower:.3g}"


def _check_markers(match: Match) -> None:
    """Refuse a table whose zeros, or whose numbers such as -999, may be gaps that the model's file does not record."""
    data, omissions, rows = match.data, match.model.omissions, match.sample.features
    if data.states_its_markers:
        return
    for column in match.columns if omissions.marker else ():
        if (marker := data.likely_marker(column)) is not None:
            raise _marker_in_doubt(match, f"'{data.feature_names[column]}' holds {marker:.10g}", marker)
    takes_gaps = np.zeros(len(data.features), bool)
    takes_gaps[match.columns] = [match.model.takes_gaps(at) for at in range(match.model.features)]
    zeros = (rows == 0) & takes_gaps & [feature.categories is None for feature in data.features]
    if omissions.zeros_as_gaps and zeros.any():
        pairs = zip(data.features, zeros.any(axis=0).tolist(), strict=True)
        features = tuple(feature._replace(has_gaps=feature.has_gaps or has_zeros) for feature, has_zeros in pairs)
        sparse = match.results_if(features, np.where(zeros, np.nan, rows))
        loss, constant = match.losses
        lower = _row_losses(match, sparse).mean()
        if lower < loss - _WORTH_TELLING * constant and (lower < loss / 2 or _lead(match, sparse) > _PROVES):
            raise _marker_in_doubt(match, f"{_fall(match, sparse)} if zeros are missing, as in a sparse matrix", 0)


def _marker_in_doubt(match: Match, sign: str, marker: float) -> InputError:
    cause = f"this {match.model.source} does not record which number marked a missing value in training, and {sign}"
    return InputError(f"{cause}; say `data.missing: [{marker:.10g}]` if that did, or `data.missing: []` if none did")


def _check_codes(match: Match) -> None:
    """Refuse a column that holds the categories themselves, where the model knows only their codes."""
    model, data = match.model, match.data
    listed = set(map(data.feature_index, data.categorical))
    for at in sorted(model.read_features):
        column = match.columns[at]
        if at in model.codes_in_sets and model.rules.categories[at] is None:
            rivals = _rivals_by_sets(_values(match, column), model.codes_in_sets[at])
        elif model.omissions.ordered_categories and not model.preprocessed:
            rivals = _rivals_by_thresholds(_values(match, column), model.thresholds[at])
        else:
            continue
        for rival in rivals:
            results = _results_with_codes(match, column, rival.codes)
            lead = _lead(match, results)
            if lead > (_PROVES if column in listed else rival.needs):
                sign = f"{_fall(match, results)} if that column's values are numbered from 0"
                if lead <= _TIPS:
                    sign = f"it splits on the code {rival.absent_code}, which the table lacks"
                raise _not_codes(match, column, sign, is_proved=lead > _PROVES)


class _Rival(NamedTuple):
    """Another reading of a column, which suits the model's splits at least as well as the table's own."""

    codes: Floats  # for each of the column's values
    needs: int  # the lead with which it wins. It is negative if the splits speak strongly for it
    absent_code: int = 0  # one that the splits then need, and that the column lacks


def _rivals_by_sets(values: Floats, named: set[int]) -> Iterator[_Rival]:
    """The rivals for a column whose sets name these codes. A table may well lack some rare ones."""

    def lacking(numbers: Floats) -> set[int]:
        return named - set(np.trunc(numbers).tolist())

    absent = lacking(values)
    for codes in _numberings(values):
        left = lacking(codes)
        if len(left) < len(absent):
            is_strong = not left or absent == named or 0 in absent
            yield _Rival(codes, -_TIPS if is_strong else _TIPS, min(absent))
        elif len(left) == len(absent) and 0 not in values:
            yield _Rival(codes, _TIPS)


def _rivals_by_thresholds(values: Floats, thresholds: Floats) -> Iterator[_Rival]:
    """The rivals for a column whose thresholds may lie between codes: just above 0, or half-way between two."""
    cuts = thresholds[np.abs(thresholds) < BEYOND_NUMBERS]

    def fills_every_interval(numbers: Floats) -> bool:
        return bool(np.bincount(np.searchsorted(cuts, numbers), minlength=len(cuts) + 1).all())

    halves = np.round(2 * cuts)
    if not np.allclose(2 * cuts, halves, rtol=0, atol=1e-3):
        return
    for codes in filter(fills_every_interval, _numberings(values)):
        if fills_every_interval(values):
            yield _Rival(codes, _PROVES)
        else:
            yield _Rival(codes, -_TIPS if halves[0] == 0 and values.min() > 0 else _TIPS)


def _values(match: Match, column: int) -> Floats:
    """The different numbers in a column. Those of categories are in the order of their indices."""
    feature = match.data.features[column]
    if feature.categories is not None:
        return np.array([number_of(category) for category in feature.categories_in_table], np.float64)
    numbers = np.append(match.data.judged_features[:, column], match.sample.features[:, column])
    return np.unique(numbers[~np.isnan(numbers)])


def _numberings(values: Floats) -> Iterator[Floats]:
    """The other codes that these values may stand for.

    pandas numbers the sorted categories from 0. In case the table lacks some, whole numbers are also taken to count in
    equal steps, as 1, 2, 3 and 10, 20, 30 do.
    """
    ranks = np.unique(values, return_inverse=True)[1].astype(np.float64)
    if not np.array_equal(ranks, values):
        yield ranks
    if len(values) and np.all((values >= 1) & (values < 2**53) & (values == np.trunc(values))):
        counted = values / np.gcd.reduce(values.astype(np.int64)) - 1
        if not np.array_equal(counted, ranks):
            yield counted


def _results_with_codes(match: Match, column: int, codes: Floats) -> Floats:
    """What the model would predict for the sample, with these codes in place of a column's `_values`."""
    features, rows = list(match.data.features), match.sample.features.copy()
    if features[column].categories is None:
        indices = np.searchsorted(_values(match, column), rows[:, column])
        rows[:, column] = np.where(np.isnan(rows[:, column]), np.nan, indices)
    features[column] = features[column]._replace(categories=tuple(codes.tolist()), absent=0)
    return match.results_if(tuple(features), rows)


def _not_codes(match: Match, column: int, sign: str, is_proved: bool) -> InputError:
    name = match.data.feature_names[column]
    cause = f"this {match.model.source} seems to know '{name}' only by the codes of its categories, as {sign}"
    remedy = "put into that column the codes that it was trained on, such as pandas' `cat.codes`"
    way_out = "" if is_proved else ", or if it is as in training, list it under `data.categorical`"
    return InputError(f"{cause}; {remedy}{way_out}")


def _check_last_step(match: Match) -> None:
    """Refuse a regressor whose outputs are mended by a step that its converter is known to lose."""
    if step := match.model.omissions.last_step:
        mended = step.apply(match.results)
        if step.is_lost(match.results, mended, match.sample.targets):
            cause = f"this {match.model.source} seems to lack its last step, as {_fall(match, mended)}"
            raise InputError(f"{cause} with the {step.name} of its output. {step.advice}")
