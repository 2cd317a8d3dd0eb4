"""Finding the rows of a table that are copies or near copies of one another, wherever they stand.

Independent draws repeat too, if they take few values. Such rows also have near misses, which copies lack.
"""

import numpy as np
import scipy

from noisyvote_hw.base import Flags, Floats, Ints

_PROBES = 128  # rows whose surroundings are looked at
_MOST_COLUMNS = 32  # that are searched for near misses
_MOST_COMPARISONS = 200_000_000
_CHUNK_CELLS = 1_000_000
_FEW_LEVELS = 4  # values of a column
_FEW_ROWS = 32  # different ones
_FEW_STEPS = 20  # of a grid of round numbers
_ROUND = 16_000  # a round number is a multiple of 1/this: it has three decimals, or seven binary places

_GAP = 4  # a cluster is a set of near copies if other rows are this many times further than its own
_LEAST_CLUSTERED = 0.3  # share of the rows. Of independent points on a line, 0.11 look so by chance
_LEAST_ROWS = 100
_LEAST_CLUSTERS = 6
_LARGEST_CLUSTER = 0.25  # share of the rows
_MOST_SEARCHED = 20_000  # rows
_DIMENSIONS = 8
_OCTAVES = 24  # by which the smallest radius that is tried lies below a column's spread


def spread_columns(values: Floats, most: int) -> Ints:
    """The indices of at most this many columns, evenly spread over those that vary."""
    varying = np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))
    if len(varying) <= most:
        return varying
    return varying[np.linspace(0, len(varying) - 1, most).astype(int)]


def row_keys(values: Floats) -> np.ndarray:
    """A 64-bit hash of each row."""
    weights = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64) * 2 + 1
    keys = []
    for chunk in np.array_split(values, values.size // _CHUNK_CELLS + 1):
        bits = np.where(np.isnan(chunk), np.inf, chunk + 0.0).view(np.uint64)  # the sum turns -0 into 0
        bits = (bits ^ (bits >> 32)) * weights
        keys.append((bits ^ (bits >> 29)) @ weights)
    return np.concatenate(keys)


def first_alike(keys: np.ndarray) -> Ints:
    """For each row, the first row that has the same key."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


# Exact copies


def originals(features: Floats, targets: Floats, classes: int) -> Ints:
    """For each row, the first of which it is a copy, or else itself. `classes` is 0 for regression.

    Equal features make a copy, whatever the target. Where they are equal by chance, a number as target may still tell.
    """
    found = _copies(features, targets, classes)
    if found is None and not classes:
        found = _copies(np.column_stack([features, targets]), targets, classes)
    return np.arange(len(targets)) if found is None else found


def _copies(values: Floats, targets: Floats, classes: int) -> Ints | None:
    """For each row the first that equals it; None if chance explains the repeats."""
    own = np.arange(len(values))
    first = first_alike(row_keys(values))
    kept = np.flatnonzero(first == own)
    if len(kept) == len(own):
        return own
    columns = spread_columns(values, _MOST_COLUMNS)
    distinct = np.nan_to_num(values[np.ix_(kept, columns)])
    if len(kept) <= max(classes, 2) or not len(columns) or (len(kept) <= _FEW_ROWS and _is_coarse(distinct)):
        return None

    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in distinct.T], np.int32)
    repeats = np.bincount(first)[kept] - 1
    if ranks.max() >= _FEW_LEVELS:
        repeats[_at_rest(distinct, ranks) & (repeats > 2 * np.median(repeats))] = 0
    elif np.count_nonzero(repeats) < _LEAST_CLUSTERS:
        return None
    if not repeats.any():
        return None

    telling = _without_equivalents(ranks)
    if len(telling) == 1:
        are_copies = bool(np.all(targets == targets[first])) and _is_irregular(distinct[:, telling[0]])
    else:
        are_copies = _share_with_near_misses(ranks[telling], repeats) < 0.5
    return np.where(np.isin(first, kept[repeats > 0]), first, own) if are_copies else None


def _is_coarse(distinct: Floats) -> bool:
    """Whether every column holds round numbers that lie within a few steps of one another."""
    scaled = (distinct - distinct.min(axis=0)) * _ROUND
    if scaled.max() > 2**53 or not np.allclose(scaled, scaled.round(), rtol=0, atol=0.01):
        return False
    whole = scaled.round().astype(np.int64)
    return bool(np.all(whole.max(axis=0) <= _FEW_STEPS * np.gcd.reduce(whole)))


def _at_rest(distinct: Floats, ranks: np.ndarray) -> Flags:
    """The rows in which every reading is zero, missing or saturated, as independent rows often are."""
    highest = ranks.max(axis=1, keepdims=True)
    return np.all((distinct.T == 0) | (ranks == 0) | (ranks == highest) | (highest < _FEW_LEVELS), axis=0)


def _without_equivalents(ranks: np.ndarray) -> list[int]:
    """One of each set of columns that put the rows in the same order, or in its reverse."""
    found: dict[bytes, int] = {}
    for at, column in enumerate(ranks):
        found.setdefault(min(column.tobytes(), (column.max() - column).tobytes()), at)
    return list(found.values())


def _is_irregular(values: Floats) -> bool:
    """Whether the values are spaced as draws from a continuum are, and not as the levels of a scale."""
    gaps = np.diff(np.unique(values))
    return len(gaps) >= 2 * _FEW_LEVELS and bool(np.median(np.abs(np.diff(np.log(gaps)))) > 0.4)


def _share_with_near_misses(ranks: np.ndarray, repeats: Ints) -> float:
    """The share of the repeats for which another row is almost the same. `ranks` is (columns, different rows)."""
    columns = len(ranks)
    few = max(columns // 5, 1) if columns > 2 else 0
    count = min(max(_MOST_COMPARISONS // ranks.size, 8), _PROBES)
    evenly = np.searchsorted(repeats.cumsum(), (np.arange(count) + 0.5) / count * repeats.sum())
    found = 0
    for row, weight in zip(*np.unique(evenly, return_counts=True), strict=True):
        differing = (ranks != ranks[:, [row]]).sum(axis=0, dtype=np.int8)
        close = np.flatnonzero((differing > 0) & (differing <= min(max(few, 3), columns - 1)))
        steps = np.abs(ranks[:, close] - ranks[:, [row]]).sum(axis=0)
        if np.any((steps <= 3) | (differing[close] <= few)):
            found += weight
    return found / count


# Near copies


def near_originals(features: Floats, classes: int, probed_from: int = 0) -> Ints:
    """For each of these different rows, the first of its tight cluster, or else itself.

    Clusters count if a good share of the rows from `probed_from` on lie in one. A few clusters for each class, or
    clusters on a grid, are the shape of the source and no copies.
    """
    own = np.arange(len(features))
    if len(features) < _LEAST_ROWS or probed_from == len(features):
        return own
    scaled = _scaled(features[:, spread_columns(features, _MOST_COLUMNS)])
    if not scaled.size:
        return own
    points = scaled
    if scaled.shape[1] > _DIMENSIONS:
        axes, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(scaled.shape[1], _DIMENSIONS)))
        points = scaled @ axes
    share, radius = max(_best_radius(points[rows], rows >= probed_from) for rows in _searched(points))
    if share < _LEAST_CLUSTERED:
        return own

    first = _clusters(points, radius)
    sizes = np.bincount(first, minlength=len(own))
    is_wide = np.bincount(first, np.linalg.norm(points - points[first], axis=1) > _GAP * radius, len(own)) > 0
    is_tight = (sizes > 1) & (sizes <= _LARGEST_CLUSTER * len(own)) & ~is_wide
    if is_tight.sum() < max(_LEAST_CLUSTERS, 2 * classes + 1) or _is_on_a_grid(scaled[is_tight], radius):
        return own
    return np.where(is_tight[first], first, own)


def _scaled(values: Floats) -> Floats:
    """The columns in units of their spread, which outliers do not set. A gap lies at the median."""
    sample = values[:: len(values) // _MOST_SEARCHED + 1]
    sample = np.where(np.isnan(sample).all(axis=0), 0, sample)
    low, middle, high = np.nanquantile(sample, [0.1, 0.5, 0.9], axis=0).reshape(3, -1)
    spread = np.where(high > low, high - low, np.fmax.reduce(values) - np.fmin.reduce(values))
    return np.clip(np.nan_to_num((values - middle) / spread), -1e9, 1e9)


def _searched(points: Floats) -> list[Ints]:
    """The sets of rows to search. Of a long table, a sample shows large clusters, and a thin slice small ones."""
    if len(points) <= _MOST_SEARCHED:
        return [np.arange(len(points))]
    rng = np.random.default_rng(0)
    height = points @ rng.normal(size=points.shape[1])
    in_slice = np.argpartition(np.abs(height - np.median(height)), _MOST_SEARCHED)[:_MOST_SEARCHED]
    return [rng.choice(len(points), _MOST_SEARCHED, replace=False), in_slice]


def _best_radius(points: Floats, may_probe: Flags) -> tuple[float, float]:
    """The greatest share of the rows that have others within some radius and then none for long, and that radius."""
    probes = np.random.default_rng(0).permutation(np.flatnonzero(may_probe))[:_PROBES]
    if len(probes) < _LEAST_ROWS // 4:
        return 0, 0
    radii = 2.0 ** np.arange(-_OCTAVES, 0.5, 0.5)
    gap = round(2 * np.log2(_GAP))  # in steps of the radii
    columns = np.ascontiguousarray(points.T)
    within = np.empty((len(probes), len(radii)))
    for at, probe in enumerate(probes):
        squares = np.square(columns - columns[:, [probe]]).sum(axis=0)
        steps = np.maximum(np.frexp(squares + radii[0] ** 2 / 2)[1] + 2 * _OCTAVES, 0)  # the first radius beyond
        within[at] = np.bincount(steps, minlength=len(radii))[: len(radii)].cumsum()
    near, far = within[:, :-gap], within[:, gap:]
    shares = np.mean((near > 1) & (near == far) & (near <= _LARGEST_CLUSTER * len(points)), axis=0)
    return float(shares.max()), float(radii[shares.argmax()])


def _clusters(points: Floats, radius: float) -> Ints:
    """For each point, the first to which a chain of steps no longer than about the radius leads."""
    _, firsts, cells = np.unique(row_keys(np.floor(points / radius)), return_index=True, return_inverse=True)
    tree = scipy.spatial.KDTree(points[firsts], balanced_tree=False)
    order = tree.indices  # in which neighbours follow one another, which is faster
    distances, others = tree.query(tree.data[order], k=8, distance_upper_bound=1.5 * radius)
    is_near = np.isfinite(distances)
    ends = order[np.nonzero(is_near)[0]], others[is_near]
    links = scipy.sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(firsts), len(firsts)))
    return first_alike(scipy.sparse.csgraph.connected_components(links, directed=False)[1][cells])


def _is_on_a_grid(centres: Floats, radius: float) -> bool:
    """Whether in each column the clusters share a few levels, as discrete values with a little noise do."""
    for column in np.sort(centres.T):
        levels = np.split(column, np.flatnonzero(np.diff(column) > radius) + 1)
        if len(levels) > len(column) / 2 or max(map(np.ptp, levels)) > 2 * radius:
            return False
    return True
