"""The kernels that compute many linear rules at once.

Each result is a tabulated one for the nominal words, plus the weighted deviations from those words. So a small error
on a large word is not lost in float32.
"""

from collections.abc import Mapping

import numpy as np

from noisyvote.combiners.linear_form import LinearForm
from noisyvote.tasks.binary import ROUNDING, tied_score
from noisyvote_hw.base import Flags, Floats, Ints, Singles, inlined, kernel, wide_vectors
from noisyvote_hw.base.vectors import Array, Emitter, Variable, Vector, vector_code

_NODES_AT_ONCE = 32  # few enough that their pages stay in the address cache
_RULES_AT_ONCE = 6  # their sums, two registers for each, fit into AVX2's sixteen
_LINE, _AHEAD = 16, 48  # the words in a cache line, and how far ahead in a row they are fetched
_ABREAST = 4  # nodes that are added in one pass, if words are lost
_LOSSY_COLUMNS = 256  # the inferences in such a pass: few enough that all the sums stay in the first-level cache
_ROUNDING_32 = 2e-7  # the relative rounding error of a deviation in float32
_NEAR = 4e-6  # the sign of a float32 sum is not trusted below this share of the largest possible nominal sum
_Sums = tuple[np.float32, np.float32, np.float32, np.float32, np.float32]


class LinearBank:
    """Linear rules over the same nodes, keyed by their row of the results. `centre` is the words' offset."""

    def __init__(self, forms: Mapping[int, LinearForm], nodes: Ints, centre: float) -> None:
        listed = list(forms.values())
        self._rows = np.array(list(forms))
        self._nodes = nodes
        self._takes_mean = np.array([form.stand_ins is None for form in listed])
        self._weights = np.array([form.weights for form in listed], float)
        self._by_node = np.ascontiguousarray(self._weights.T, np.float32)
        absent = np.full(len(nodes), centre)
        self._stand_ins = np.array([absent if form.stand_ins is None else form.stand_ins for form in listed]) - centre
        self._constants = np.array([(form.intercept, tied_score(form.tie)) for form in listed], float)
        # The last group of nodes is filled up with repeats that weigh nothing.
        self._padded = np.resize(nodes, len(nodes) + -len(nodes) % _ABREAST)
        # For each rule and node: the weight, the stand-in and the trust.
        self._factors = np.zeros((3, len(listed), len(self._padded)), np.float32)
        self._factors[:, :, : len(nodes)] = self._weights, self._stand_ins, [form.trust for form in listed]

    def weigh(
        self, deviation: Singles, first_row: int, table: Singles, centred: Singles | None, results: Singles, column: int
    ) -> None:
        """Write each rule's results for `deviation`, (nodes, inferences), into its row of `results` from `column` on.

        `table` holds each rule's results for the nominal words, and `centred` those words minus the centre; both are
        read from `first_row` on. `centred` is None if no word is lost.
        """
        out = results, self._rows, column
        if centred is None:
            _weigh(np.ascontiguousarray(deviation, np.float32), first_row, self._nodes, table, self._by_node, *out)
        else:
            _weigh_lossy(deviation, first_row, self._padded, table, self._factors, centred, self._takes_mean, *out)

    def close_call_limits(self, words: Floats) -> Singles:
        """For each rule, the score below which float32 may have the sign wrong, given all nodes' nominal words."""
        largest = np.abs(self._weights) @ np.maximum(words.max(axis=1), -words.min(axis=1))[self._nodes]
        return (_NEAR * largest * ~self._takes_mean).astype(np.float32)

    def settle_close_calls(
        self, deviation: Singles, first_row: int, words: Floats, limits: Singles, results: Singles, column: int
    ) -> None:
        """Compute again, in float64, the scores within these limits, so that a tie stays a tie."""
        rules = self._weights, self._stand_ins, self._constants
        _settle_close_calls(deviation, first_row, self._nodes, words, limits, *rules, results, self._rows, column)


@kernel
def _weigh(
    deviation: Singles,
    first_row: int,
    nodes: Ints,
    nominal: Singles,
    weights: Singles,
    results: Singles,
    rows: Ints,
    column: int,
) -> None:
    """The kernel of `LinearBank.weigh` when no word is lost: each nominal result plus the weighted deviations."""
    wide_vectors()
    width, starts = deviation.shape[1], np.empty((2, len(rows)), np.int64)
    for first in range(0, len(nodes), _NODES_AT_ONCE):
        for k in range(len(rows)):
            starts[0, k] = rows[k] * results.shape[1] + column
            starts[1, k] = starts[0, k] if first else k * nominal.shape[1] + first_row
        some, before = nodes[first : first + _NODES_AT_ONCE], results if first else nominal
        _add_weighted(
            deviation, width, some, len(some), weights[first:], len(rows), before, starts[1], results, starts[0]
        )


@vector_code
def _add_weighted(
    code: Emitter,
    deviation: Array,
    width: Vector,
    nodes: Array,
    node_count: Vector,
    weights: Array,
    rules: Vector,
    before: Array,
    before_starts: Array,
    after: Array,
    after_starts: Array,
) -> None:
    """Write each rule's row of `before`, plus its weighted sum of the nodes' deviations, to its row of `after`.

    `weights` is (nodes, rules), and the starts are the flat indices of each rule's rows. Each sum is taken in the order
    of the nodes, so its bits do not depend on how rules and inferences are grouped.
    """

    def add_up(group: list[Vector], start: Vector, stop: Vector, lanes: int) -> None:
        sources, targets = ([starts.load(k) for k in group] for starts in (before_starts, after_starts))
        for column in code.range(start, stop, lanes):
            sums = [Variable(before.load(source + column, lanes)) for source in sources]
            for t in code.range(0, node_count):
                at = nodes.load(t) * width + column
                words = deviation.load(at, lanes)
                for line in range(lanes // _LINE):  # the processor does not follow so many rows by itself
                    deviation.prefetch(at + (_AHEAD + line * _LINE))
                for k, total in zip(group, sums, strict=True):
                    total.set(total.get() + words * weights.load(t * rules + k))
            for target, total in zip(targets, sums, strict=True):
                after.store(target + column, total.get())

    done = rules.like(0)
    for size in range(_RULES_AT_ONCE, 0, -1):
        lanes = code.register_lanes * (4 if 4 * (size + 1) < code.registers else 2)  # the sums and the words
        stop, whole = rules - (rules - done) % size, width - width % lanes
        for first in code.range(done, stop, size):
            group = [first + k for k in range(size)]
            add_up(group, width.like(0), whole, lanes)
            add_up(group, whole, width, 1)
        done = stop


@kernel
def _weigh_lossy(
    deviation: Singles,
    first_row: int,
    nodes: Ints,
    nominal: Singles,
    factors: Singles,
    centred: Singles,
    takes_mean: Flags,
    results: Singles,
    rows: Ints,
    column: int,
) -> None:
    """`_weigh` with lost words replaced as `LinearForm` says. Where they make no difference, it gives the same bits."""
    wide_vectors()
    n = _LOSSY_COLUMNS
    sums = np.empty((len(rows), 5 * n), np.float32)  # for each rule, the five that `_take` keeps
    for first in range(0, deviation.shape[1], n):
        count, row = min(n, deviation.shape[1] - first), first_row + first
        sums[:] = 0
        for k in range(len(rows)):
            own, source = sums[k], nominal[k, row:]
            for i in range(count):
                own[i] = source[i]
        for t in range(0, len(nodes), _ABREAST):
            a, b = deviation[nodes[t], first:], deviation[nodes[t + 1], first:]
            c, d = deviation[nodes[t + 2], first:], deviation[nodes[t + 3], first:]
            ha, hb = centred[nodes[t], row:], centred[nodes[t + 1], row:]
            hc, hd = centred[nodes[t + 2], row:], centred[nodes[t + 3], row:]
            for k in range(len(rows)):
                own, fa, fb = sums[k], _of(factors, k, t), _of(factors, k, t + 1)
                fc, fd = _of(factors, k, t + 2), _of(factors, k, t + 3)
                for i in range(count):
                    five = own[i], own[n + i], own[2 * n + i], own[3 * n + i], own[4 * n + i]
                    five = _take(_take(five, a[i], ha[i], fa), b[i], hb[i], fb)
                    five = _take(_take(five, c[i], hc[i], fc), d[i], hd[i], fd)
                    own[i], own[n + i], own[2 * n + i], own[3 * n + i], own[4 * n + i] = five
        for k in range(len(rows)):
            own, out, by_mean = sums[k], results[rows[k], column + first :], takes_mean[k]
            for i in range(count):
                out[i] = _close((own[i], own[n + i], own[2 * n + i], own[3 * n + i], own[4 * n + i]), by_mean)


@inlined
def _of(factors: Singles, k: int, t: int) -> tuple[np.float32, ...]:
    """The weight, the stand-in and the trust of rule k for node t."""
    return factors[0, k, t], factors[1, k, t], factors[2, k, t]


@inlined
def _take(sums: _Sums, deviation: np.float32, nominal: np.float32, factors: tuple[np.float32, ...]) -> _Sums:
    """Add one word to a rule's five running sums.

    They are the result if lost words were nominal, the change from using stand-ins for them, the weight of the lost
    words, and the numerator and the denominator of the trust-weighted mean of the words that arrived.
    """
    total, change, lost_weight, trusted, trust_in = sums
    weight, stand_in, trust = factors
    arrived, zero = deviation == deviation, np.float32(0)
    kept, lost = (trust, zero) if arrived else (zero, weight)
    deviation = deviation if arrived else zero
    total, change = total + weight * deviation, change + lost * (stand_in - nominal)
    return total, change, lost_weight + lost, trusted + kept * (nominal + deviation), trust_in + kept


@inlined
def _close(sums: _Sums, takes_mean: bool) -> np.float32:
    """The result from the five sums; NaN if no word arrived. A change that is only rounding error is left out."""
    total, change, lost_weight, trusted, trust_in = sums
    zero = np.float32(0)
    whole = change + (lost_weight * (trusted / trust_in) if takes_mean & (lost_weight != zero) else zero)
    whole = zero if abs(whole) <= np.float32(_NEAR) * abs(change) else whole
    return total + whole if trust_in > zero else np.float32(np.nan)


@kernel
def _settle_close_calls(
    deviation: Singles,
    first_row: int,
    nodes: Ints,
    nominal: Floats,
    near: Singles,
    weights: Floats,
    stand_ins: Floats,
    constants: Floats,
    results: Singles,
    rows: Ints,
    column: int,
) -> None:
    """Recompute in float64 the scores that lie near 0. `constants` holds each rule's intercept and tied score."""
    wide_vectors()
    for k in range(len(rows)):
        for first in range(0, deviation.shape[1], _LOSSY_COLUMNS):
            count = min(_LOSSY_COLUMNS, deviation.shape[1] - first)
            out, limit, any_near = results[rows[k], column + first :], near[k], np.int32(0)
            for i in range(count):
                any_near = np.int32(any_near + (abs(out[i]) < limit))
            for i in range(count if any_near else 0):
                if abs(out[i]) < limit:
                    row, total, rounding = (first_row + first + i) % nominal.shape[1], constants[k, 0], 0.0
                    for t, node in enumerate(nodes):
                        off: float = np.float64(deviation[node, first + i])
                        word, off = (nominal[node, row] + off, off) if off == off else (stand_ins[k, t], 0.0)
                        total += weights[k, t] * word
                        rounding += abs(weights[k, t]) * (ROUNDING * abs(word) + _ROUNDING_32 * abs(off))
                    out[i] = total if abs(total) > rounding else constants[k, 1]
