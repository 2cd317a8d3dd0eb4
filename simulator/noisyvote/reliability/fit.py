"""From the harm that each bit does to failures in time. docs/methods.md derives the formulas.

Quantities that depend on the rows are kept as a vector: on all rows, and then with each group of rows left out.
"""

import math
from collections import defaultdict

import numpy as np

from noisyvote.reliability import intervals
from noisyvote.reliability.flips import Harm
from noisyvote.reliability.vulnerability import Rates, Triple
from noisyvote_hw.arrays import Floats, Ints
from noisyvote_hw.faults.upset import FIT_S
from noisyvote_hw.memory.image import Image


def exposure(shares: Floats, inferences: float) -> Floats:
    """The chance that an upset which spoils this share of the rows spoils at least one result before it is scrubbed.

    It is the mean of 1 - (1 - s)^m, over the number m of inferences left when it strikes at a random time.

    >>> exposure(np.array([0, 0.01, 1]), 1000).round(3).tolist()
    [0.0, 0.901, 1.0]
    """
    if math.isinf(inferences):
        return 1.0 * (shares > 0)
    whole, rest = divmod(inferences, 1)
    spared = (1 - shares) ** whole
    clean = (1 - spared) / np.maximum(shares, 1e-300) * (1 - shares / 2) + spared * (rest - shares * rest**2 / 2)
    return np.where(shares > 0, np.maximum(1 - clean / inferences, 0), 0)


class Ledger:
    """Adds up one protection's failures a second, node by node. Rows of its arrays: each combiner, then detected."""

    def __init__(self, combiners: int, group_columns: Ints, rows: int, scrub_s: float | None, rate_hz: float) -> None:
        self._columns, self._rows, self._scrub_s = group_columns, rows, scrub_s
        self._inferences = math.inf if scrub_s is None else scrub_s * rate_hz
        shape = combiners + 1, len(group_columns) + 1
        self._single, self._per_read = np.zeros(shape), np.zeros(shape)
        self._exposed = 0.0  # strikes a second that could do harm on rows not seen
        self._multiple: dict[int, Floats] = defaultdict(lambda: np.zeros((2, combiners + 1)))  # estimate, bound

    def add_strikes(self, harm: Harm, per_bit_s: float) -> None:
        for row, counts in enumerate((*harm.silent, harm.detected)):
            shares = self._shares(counts[counts.any(axis=1)])
            self._single[row] += per_bit_s * exposure(shares, self._inferences).sum(axis=0)
            self._per_read[row] += per_bit_s * shares.sum(axis=0)
        self._exposed += per_bit_s * np.count_nonzero(harm.altered)

    def add_coincidences(self, image: Image, bare: Harm, per_bit_s: float) -> None:
        """Two or three strikes on one word between scrubs, which defeat its code. `bare` is without protection."""
        width, total = len(image.stored_bits), self._columns.sum()
        read = exposure(bare.read.sum(axis=1) / total, self._inferences)
        counts = np.vstack([bare.silent.sum(axis=2), bare.detected.sum(axis=1)])
        one_flip = exposure(counts / total, self._inferences).reshape(len(counts), len(read), -1).mean(axis=2)
        order, patterns = {
            "parity": (2, math.comb(width, 2)),
            "secded": (3, math.comb(width, 3)),
            "tmr": (2, 3 * width),
        }[image.protection]
        harm = np.minimum(one_flip * (1 if image.protection == "tmr" else order), read).sum(axis=1)
        self._multiple[order] += patterns * per_bit_s**order * np.array([harm, np.full(len(harm), read.sum())])
        if image.protection == "secded":
            self._multiple[2][:, -1] += math.comb(width, 2) * per_bit_s**2 * read.sum()

    def rates(self) -> Rates:
        estimate, bound = sum(
            (self._per_s(order, sums) for order, sums in self._multiple.items()), np.zeros((2, len(self._single)))
        )
        unseen = intervals.clopper_pearson(0, self._rows).high
        floor = self._exposed * float(exposure(np.array(unseen), self._inferences))
        singles = [_interval(estimates, floor) for estimates in self._single]
        fits = [
            _scaled(FIT_S, (value + extra, low, high + most))
            for (value, low, high), extra, most in zip(singles, estimate, bound, strict=True)
        ]
        per_read = [_interval(estimates, self._exposed * unseen) for estimates in self._per_read[:-1]]
        share = None
        if self._scrub_s is not None:
            spoilt = [(value, low, high + most) for (value, low, high), most in zip(per_read, bound, strict=False)]
            share = [_scaled(self._scrub_s / 2, one, 1) for one in spoilt]
        return Rates(
            fit_silent=fits[:-1],
            fit_detected=fits[-1],
            fit_per_read=[_scaled(FIT_S, one) for one in per_read],
            silent_share=share,
        )

    def _shares(self, counts: Ints) -> Floats:
        whole = counts.sum(axis=1, keepdims=True)
        return np.hstack(
            [whole / self._columns.sum(), (whole - counts) / np.maximum(self._columns.sum() - self._columns, 1)]
        )

    def _per_s(self, order: int, sums: Floats) -> Floats:
        """Unscrubbed, the time to such a failure is Weibull's, and its rate is taken as one over its mean."""
        unscrubbed = sums ** (1 / order) / math.gamma(1 + 1 / order)
        return unscrubbed if self._scrub_s is None else np.minimum(sums * self._scrub_s ** (order - 1), unscrubbed)


def _interval(estimates: Floats, if_none_seen: float) -> Triple:
    """More rows would show more harmful bits; the jackknife's estimate of that bias widens the upper limit."""
    value, left_out = float(estimates[0]), estimates[1:]
    if value == 0 or len(left_out) < 2:
        return value, 0, max(value, float(if_none_seen))
    _, low, high = intervals.jackknife(value, left_out)
    return value, max(low, 0), high + max((len(left_out) - 1) * (value - float(left_out.mean())), 0)


def _scaled(factor: float, triple: Triple, most: float = math.inf) -> Triple:
    value, low, high = (min(factor * float(one), most) for one in triple)
    return value, low, high
