"""Finding that a table's rows follow one another, as in a log, and cutting it into nearly independent stretches.

Neighbours are also alike in a table of independent rows that was sorted. So what its order explains is taken out first.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from noisyvote.datasets.repeats import spread_columns
from noisyvote_hw.base import Flags, Floats, Ints

_LEAST_ROWS = 40
_MOST_COLUMNS = 32
_SAMPLE = 10_000  # rows that set a column's scale
_LEVELS = 256  # to which a column is ranked
_FEW_LEVELS = 8  # a column that the table is sorted by makes a block of each value, if it has no more
_PIECES = 8  # straight ones, of the trend along a column with more values

_SIGNIFICANT = 4.5  # standard errors of the correlation between neighbours
_STRONG = 0.35  # a correlation that counts however soon it fades
_INFLATION = 10  # a weaker one counts if it multiplies the variance of a mean by this much,
_WEAK = 0.25  # and is at least this in a feature,
_WEAK_IN_ERRORS = 0.1  # or this in what the features leave of the target
_STRONG_IF_SORTED = 0.5  # what straight pieces leave of a curved trend is correlated too
_LEAST_UNEXPLAINED = 0.02  # share of the variance, likewise
_FADED = 0.05  # of the correlation between neighbours

_LENGTHS_PER_STRETCH = 1.5
_LEAST_STRETCHES = 5


class Stretches(NamedTuple):
    """A table cut into stretches."""

    numbers: Ints  # each row's stretch, from 0
    feature: int | None  # that remembers longest; None for the target


class _Order(NamedTuple):
    """How a table is sorted."""

    blocks: Ints  # each row's block, from 0: a run of rows in which the columns that it is sorted by barely change
    has_trend: bool  # whether some such column still rises or falls within the blocks
    keys: list[int]  # the columns that it is sorted by


def stretches(features: Floats, targets: Floats, classes: Ints | None) -> Stretches | None:
    """Cut the rows into stretches; None if they do not depend on their neighbours. `classes` numbers each row's."""
    rows = len(targets)
    if rows < _LEAST_ROWS:
        return None
    chosen = spread_columns(features, _MOST_COLUMNS).tolist()
    columns = [*(np.ascontiguousarray(features[:, at]) for at in chosen), targets]
    order = _order(columns, classes)
    strata = order.blocks
    if classes is not None:
        strata = np.unique(order.blocks * (classes.max() + 1) + classes, return_inverse=True)[1]

    dependent = []
    for at, values, least in _series(columns, classes, order):
        if _is_sorted(values, order.blocks):
            continue
        residuals = _residuals(values, strata, order.has_trend)
        if residuals.var() <= (_LEAST_UNEXPLAINED if order.has_trend else 1e-9) * values.var():
            continue
        if length := _correlation_length(residuals, _STRONG_IF_SORTED if order.has_trend else least):
            dependent.append((length, [*chosen, None][at], (residuals / residuals.std()).astype(np.float32)))
    if not dependent:
        return None
    length, feature, _ = max(dependent, key=lambda found: found[0])
    width = min(math.ceil(_LENGTHS_PER_STRETCH * length), rows // _LEAST_STRETCHES)
    return Stretches(_cut([residuals for *_, residuals in dependent], width), feature)


def _order(columns: list[Floats], classes: Ints | None) -> _Order:
    """Find the columns that the table is sorted by, one within the other. The last column is the target."""
    rows = len(columns[0])
    starts = np.zeros(rows, bool)  # of blocks, other than the first
    keys: list[int] = []
    while True:
        blocks = starts.cumsum()
        if classes is not None and len(columns) - 1 not in keys and _are_together(classes, blocks):
            keys.append(len(columns) - 1)
            starts |= _changes(classes)
            continue
        found = [at for at, column in enumerate(columns) if at not in keys and _is_sorted(column, blocks)]
        found = [at for at in found if not _is_a_clock(columns[at])]
        if not found:
            return _Order(blocks, False, keys)
        key = min(found, key=lambda at: np.count_nonzero(_changes(columns[at])))
        changes = _changes(columns[key])
        if np.count_nonzero(changes & ~starts) >= _FEW_LEVELS * (blocks[-1] + 1):
            sizes = np.bincount(blocks)
            place = np.arange(rows) - (sizes.cumsum() - sizes)[blocks]
            pieces = place * _PIECES // sizes[blocks]
            return _Order((starts | _changes(pieces)).cumsum(), True, keys + found)
        keys.append(key)
        starts |= changes


def _changes(values: np.ndarray) -> Flags:
    """Which rows differ from the one before."""
    return np.append(False, np.abs(np.diff(values)) > 0)


def _are_together(classes: Ints, blocks: Ints) -> bool:
    """Whether within each block, the rows of each class form one run."""
    pairs = blocks * (classes.max() + 1) + classes
    runs = np.append(pairs[0], pairs[_changes(pairs)])
    return len(np.unique(runs)) == len(runs)


def _is_sorted(values: Floats, blocks: Ints) -> bool:
    """Whether the values never fall within a block, or never rise."""
    steps = np.diff(values)
    is_within = blocks[1:] == blocks[:-1]
    return not (np.any((steps > 0) & is_within) and np.any((steps < 0) & is_within))


def _is_a_clock(values: Floats) -> bool:
    """Whether a column mostly advances in equal steps. It then tells the time, and nobody sorted by it."""
    steps = np.abs(np.diff(values))
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) < 0.1 * usual) > 0.9)


def _series(columns: list[Floats], classes: Ints | None, order: _Order) -> Iterator[tuple[int, Floats, float]]:
    """All that should be independent from row to row, each with its column and the least correlation that counts."""
    *features, targets = columns
    last = len(features)
    is_free = not order.has_trend  # along a column that the table is sorted by, the target may take any course
    has_signs = is_free and classes is not None and last not in order.keys and targets.min() < 0
    for at, column in enumerate(features):
        if at not in order.keys:
            ranks = _ranks(column)
            yield at, ranks, _WEAK
            if has_signs:  # a feature may be right or wrong for long, while the class changes at random
                yield at, ranks * targets, _WEAK
    if is_free and classes is None and last not in order.keys:
        yield last, _ranks(targets), _WEAK
        if 0 < 10 * last < len(targets):
            errors = _linear_errors(features, targets)
            if errors.std() > 1e-6 * targets.std():
                yield last, _ranks(errors), _WEAK_IN_ERRORS
                yield last, _ranks(np.abs(errors)), _WEAK


def _ranks(values: Floats) -> Floats:
    """The values' ranks from -1/2 to 1/2, roughly, so that outliers do not count. A gap has 0."""
    sample = np.random.default_rng(0).choice(values, _SAMPLE) if len(values) > _SAMPLE else values
    sample = np.sort(sample[~np.isnan(sample)])
    if not len(sample):
        return np.zeros(len(values))
    levels = np.unique(sample[:: len(sample) // _LEVELS + 1])
    shares = (np.searchsorted(sample, levels) + np.searchsorted(sample, levels, "right")) / (2 * len(sample))
    return np.nan_to_num(np.interp(values, levels, shares - 0.5, left=-0.5, right=0.5))


def _linear_errors(features: list[Floats], targets: Floats) -> Floats:
    """What a straight-line fit to the features leaves of the targets."""
    centred = np.array([np.nan_to_num(column - np.nanmean(column)) for column in features])
    centred /= centred.std(axis=1, keepdims=True)
    deviations = targets - targets.mean()
    return deviations - np.linalg.lstsq(centred @ centred.T, centred @ deviations)[0] @ centred


def _residuals(values: Floats, strata: Ints, has_trend: bool) -> Floats:
    """The values less the mean of their stratum, and less its straight trend if there is one."""
    sizes = np.bincount(strata)

    def centred(series: Floats) -> Floats:
        return series - (np.bincount(strata, series) / sizes)[strata]

    residuals = centred(values)
    if not has_trend:
        return residuals
    place = centred(np.arange(len(values), dtype=float))
    slopes = np.bincount(strata, place * residuals) / np.maximum(np.bincount(strata, place**2), 1e-9)
    return residuals - slopes[strata] * place


def _correlation_length(residuals: Floats, least: float) -> float:
    """The rows over which the correlation between neighbours lasts; 0 if it is chance, or too weak to matter.

    It is the integrated autocorrelation time of the correlated part. For episodes of one length it is that length.
    """
    products = residuals[1:] * residuals[:-1]
    total = residuals @ residuals
    lags, correlations = [1], [products.sum() / total]
    if products.sum() <= _SIGNIFICANT * math.sqrt(products @ products) or correlations[0] < least:
        return 0
    while correlations[-1] > _FADED * correlations[0] and (lag := math.ceil(1.3 * lags[-1])) < len(residuals):
        lags.append(lag)
        correlations.append(max(residuals[lag:] @ residuals[:-lag] / total, 0))
    summed = correlations[0] / 2 + float(np.trapezoid(correlations, lags))
    if correlations[0] < _STRONG and 1 + 2 * summed < _INFLATION:
        return 0
    return 1 + 2 * summed / correlations[0]


def _cut(series: list[np.ndarray], width: int) -> Ints:
    """Number the stretches. In every `width` rows one ends, where the series jump most, so that episodes stay whole."""
    rows, span = len(series[0]), max(width // 16, 1)
    jumps = np.zeros(rows)
    for values in series:
        sums = np.append(0, values.cumsum(dtype=float))
        jumps[span : rows - span + 1] += np.square(sums[2 * span :] - 2 * sums[span:-span] + sums[: -2 * span])
    first, windows = width // 2, rows // width - 1
    by_window = jumps[first : first + windows * width].reshape(windows, width)
    starts = np.zeros(rows, bool)
    starts[first + width * np.arange(windows) + by_window.argmax(axis=1)] = True
    return starts.cumsum()
