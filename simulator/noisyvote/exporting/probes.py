"""Rows of features that exercise a trained design. They follow from its programs and ranges, and from no table.

Each feature gets a short list of levels: the numbers on both sides of each of the programs' test codes, its categories,
and its gap. Each program's `path_search` then chooses among the levels, so that the rows take all its paths.
"""

from typing import NamedTuple

import numpy as np

from noisyvote.circuit.raw_features import single_below
from noisyvote.exporting.design import ExportedDesign
from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.programs.coder import RankCoding
from noisyvote_hw.programs.paths import OpenLevels, Test

_LARGEST = 1e38  # that a float32 holds, with room for its neighbours


class Reach(NamedTuple):
    """How many of the programs' paths some rows take, of those that any row can."""

    reached: int
    reachable: int


class Probes(NamedTuple):
    rows: Singles  # raw, as the exported code takes them
    reach: Reach


def probe(design: ExportedDesign, fewest: int, most: int, rng: np.random.Generator) -> Probes:
    """Between `fewest` and `most` rows: as many as it takes to take every path that any row can."""
    levels = _Levels(design)
    searches = [image.program.path_search(levels.sides) for images in design.node_images for image in images]
    reachable = sum(search.unreached for search in searches)
    rows: list[list[float]] = []
    while len(rows) < fewest or (len(rows) < most and any(search.unreached for search in searches)):
        still_open: OpenLevels = {}
        for at in rng.permutation(len(searches)):
            still_open = searches[at].narrowed(still_open)
        rows.append(levels.row(still_open, rng))
    unreached = sum(search.unreached for search in searches)
    return Probes(np.array(rows, np.float32), Reach(reachable - unreached, reachable))


def at_the_edges(design: ExportedDesign, rows: Singles, rng: np.random.Generator) -> Singles:
    """The rows with about half of their features replaced: by a gap, a category, or a number where its code turns."""
    changed, coding = rows.copy(), design.input_coder.coding
    turns: list[list[Floats]] = [[] for _ in design.raw.columns]
    for at, derived in enumerate(design.derived_inputs[: design.input_count]):
        if isinstance(coding, RankCoding):
            turns[derived.column].append(coding.cuts[at])
        else:
            codes = np.append(rng.integers(coding.top, size=14), [-2, coding.top + 1])
            turns[derived.column].append(_turns(design, at, codes))
        turns[derived.column].append(np.array(derived.blank or ()))
    for at, column in enumerate(design.raw.columns):
        values, gaps = _values(design, at, turns[at]), _gaps(design, at)
        chosen = rng.choice(values, len(rows)) if len(values) else rows[:, at]
        if column.has_gaps:
            chosen = np.where(rng.random(len(rows)) < 0.3, rng.choice(gaps, len(rows)), chosen)
        changed[:, at] = np.where(rng.random(len(rows)) < 0.5, chosen, rows[:, at])
    return np.where(design.raw.read(changed)[1][:, None], changed, rows)


def _turns(design: ExportedDesign, at: int, codes: Ints) -> Floats:
    """The numbers at which this input passes from each of these codes to the next."""
    if isinstance(coding := design.input_coder.coding, RankCoding):
        return coding.cuts[at][codes[codes < len(coding.cuts[at])]]
    return np.asarray(coding.origin[at] + coding.step[at] * (codes + 0.5))


def _gaps(design: ExportedDesign, column: int) -> Singles:
    markers = design.raw.markers[: 0 if design.raw.columns[column].is_text else None]
    return np.append(markers, np.float32(np.nan))


def _values(design: ExportedDesign, column: int, turns: list[Floats]) -> Singles:
    """A feature's categories, or else 0 and these numbers, each with the float32 on either side. None marks a gap."""
    if not len(values := design.raw.columns[column].numbers):
        middle = single_below(np.clip(np.concatenate([[0], *turns]), -_LARGEST, _LARGEST))
        values = np.concatenate([middle, *(np.nextafter(middle, np.float32(end)) for end in (-np.inf, np.inf))])
        if ends := design.raw.columns[column].range:
            values = np.clip(np.append(values, ends), *ends).astype(np.float32)
            values = values[np.isfinite(values)]
    return np.setdiff1d(values, _gaps(design, column))


class _Levels:
    """The raw values that each feature is given, and the side of any threshold on which each falls."""

    def __init__(self, design: ExportedDesign) -> None:
        self._derived = design.derived_inputs[: design.input_count]
        self._left: dict[tuple[int, Test], int] = {}
        inputs, codes = np.hstack([image.program.test_codes() for images in design.node_images for image in images])
        turns: list[list[Floats]] = [[] for _ in design.raw.columns]
        for at, derived in enumerate(self._derived):
            turns[derived.column] += [_turns(design, at, np.unique(codes[inputs == at])), np.array(derived.blank or ())]
        self._values = [
            np.append(_values(design, at, turns[at]), np.full(int(column.has_gaps), np.nan, np.float32))
            for at, column in enumerate(design.raw.columns)
        ]
        longest = max(map(len, self._values))
        side_by_side = np.column_stack([np.resize(values, longest) for values in self._values])
        self._codes = design.inputs(design.raw.read(side_by_side)[0])

    def sides(self, still_open: OpenLevels, at: int, test: Test) -> tuple[int, int, int]:
        """For this test of input `at`: the feature, and its open levels that go left and right."""
        column = self._derived[at].column
        count = len(self._values[column])
        if (at, test) not in self._left:
            codes = self._codes[:count, at]
            self._left[at, test] = _as_set(codes <= test if isinstance(test, int) else ~np.isin(codes, list(test)))
        levels, left = still_open.get(column, 2**count - 1), self._left[at, test]
        return column, levels & left, levels & ~left

    def row(self, still_open: OpenLevels, rng: np.random.Generator) -> list[float]:
        """One open level of each feature, at random."""
        shares, row = rng.random(len(self._values)), []
        for column, values in enumerate(self._values):
            allowed = values[_as_flags(still_open[column], len(values))] if column in still_open else values
            row.append(allowed[int(shares[column] * len(allowed))])
        return row


def _as_set(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _as_flags(levels: int, count: int) -> Flags:
    packed = np.frombuffer(levels.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").astype(bool)
