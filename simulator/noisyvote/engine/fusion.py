"""The combiners' work on one tile of received words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noisyvote.combiners.rule import LinearRule, Rule
from noisyvote.engine.truth import Truth
from noisyvote_hw.arrays import Floats, Ints, Singles
from noisyvote_hw.jit import kernel, wide_vectors
from noisyvote_hw.rig import Rig
from noisyvote_hw.tile import Tile, repeated

_BELOW_ZERO = np.float32(-1e-30)  # stands for a tie that decides -1
_COLUMNS = 1024


class Fitted(NamedTuple):
    rule: Rule
    is_told_faults: bool = False


class Fusion:
    """Linear rules go together: each result is a tabulated one for the nominal words, plus weighted deviations."""

    def __init__(self, rig: Rig, fitted: Sequence[Fitted], truth: Truth) -> None:
        self.rules = [one.rule.fresh() for one in fitted]
        self.needs_marks = any(one.is_told_faults for one in fitted)
        self._told, self._live, self._truth = [one.is_told_faults for one in fitted], rig.live, truth
        linear = {k: rule for k, rule in enumerate(self.rules) if isinstance(rule, LinearRule) and not self._told[k]}
        self._linear, words = np.array(list(linear), np.int64), rig.nominal.words[rig.live]
        nominal = [sums_of(rule.weights, rule.intercept, words, truth, rule.tie) for rule in linear.values()]
        self._nominal = repeated(np.reshape(nominal, (len(linear), words.shape[1])))
        self._weights = np.array([rule.weights for rule in linear.values()], np.float32).reshape(-1, len(words))

    def combine(self, tile: Tile, results: Singles, column: int) -> None:
        """Write each combiner's results into its row, from this column on."""
        _weigh(self._weights, self._nominal, tile.first_row, tile.deviation, self._live, self._linear, results, column)
        if len(self._linear) == len(self.rules) and not tile.lossy:
            return
        words, targets = tile.received(self._live), self._truth.tiled_targets[tile.first_row :][: tile.width]
        for k, rule in enumerate(self.rules):
            if (is_linear := k in self._linear) and not tile.lossy:
                continue
            given = (
                np.where(tile.altered[self._live], np.nan, words)
                if self._told[k] and tile.altered is not None
                else words
            )
            found = scores(rule, given, tile.start, self._truth)
            found = found - targets if self._truth.task == "regression" else found
            if is_linear:
                _fill_gaps(results[k, column : column + tile.width], found)
            else:
                results[k, column : column + tile.width] = found


def scores(rule: Rule, words: Singles, start: int, truth: Truth) -> Singles:
    """The rule's centred outputs, with a tie that decides -1 moved below 0."""
    found = rule.combine(words, start, truth.centres)
    return np.where(found == 0, _BELOW_ZERO, found) if rule.tie < 0 else found


def sums_of(weights: Floats, intercept: float | Floats, words: Floats, truth: Truth, tie: int) -> Floats:
    """A linear rule's results in float64. A classifier's sum within rounding error of 0 is a tie."""
    sums = weights @ words + intercept - truth.origins
    if truth.task == "regression":
        return sums
    return np.where(np.abs(sums) <= 1e-13 * (np.abs(weights) @ np.abs(words)), min(tie, 0) * -float(_BELOW_ZERO), sums)


@kernel
def _weigh(
    weights: Singles,
    nominal: Singles,
    first_row: int,
    deviation: Singles,
    nodes: Ints,
    rows: Ints,
    results: Singles,
    column: int,
) -> None:
    """Four nodes at a time, over stretches short enough that all the sums stay in the first-level cache."""
    wide_vectors()
    width, whole = deviation.shape[1], len(nodes) - len(nodes) % 4
    for first in range(0, width, _COLUMNS):
        count = min(_COLUMNS, width - first)
        for k in range(len(rows)):
            out, source = results[rows[k], column + first :], nominal[k, first_row + first :]
            for i in range(count):
                out[i] = source[i]
        for t in range(0, whole, 4):
            a, b = deviation[nodes[t], first:], deviation[nodes[t + 1], first:]
            c, d = deviation[nodes[t + 2], first:], deviation[nodes[t + 3], first:]
            for k in range(len(rows)):
                out = results[rows[k], column + first :]
                wa, wb, wc, wd = weights[k, t], weights[k, t + 1], weights[k, t + 2], weights[k, t + 3]
                for i in range(count):
                    out[i] = out[i] + wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
        for t in range(whole, len(nodes)):
            for k in range(len(rows)):
                out, a, wa = results[rows[k], column + first :], deviation[nodes[t], first:], weights[k, t]
                for i in range(count):
                    out[i] += wa * a[i]


@kernel
def _fill_gaps(results: Singles, others: Singles) -> None:
    for i in range(len(results)):
        mine, other = results[i], others[i]
        results[i] = mine if mine == mine else other
