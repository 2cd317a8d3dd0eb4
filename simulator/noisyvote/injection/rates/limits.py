"""Confidence limits for the harm of all flips together, when they were tried on a sample of the rows.

A flip's harm is a concave function of the share of rows that it spoils, such as the chance that it spoils at least one
result before the next scrub. A sample misses flips that spoil few rows. Those count almost in full if an upset stays
for long, so the upper limit has to allow for them.
"""

import math
from collections.abc import Callable

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.intervals import Estimate
from noisyvote.injection.memory.tallies import Harm, Sample
from noisyvote_hw.base import Floats

Curve = Callable[[Floats], Floats]  # concave and rising, from 0 at a share of 0


class HarmSum:
    """The sum, over the weighted flips, of `curve` at the share of columns that each flip harms."""

    def __init__(self, harm: Harm, sample: Sample, curve: Curve) -> None:
        is_seen = harm.harmed.any(axis=1)
        self._harm = harm
        self._sample = sample
        self._curve = curve
        self._is_seen = is_seen
        self._flips = harm.flips[is_seen]
        self._harmed = harm.harmed[is_seen]
        self._counts = np.minimum(self._harmed.sum(axis=1) / self._flips, sample.columns)
        self._chances = curve(self._counts / sample.columns)
        self.value = float(self._flips @ self._chances)

    @property
    def by_bin(self) -> Floats:
        """What one flip in each bin adds to the value."""
        chances = np.zeros(len(self._harm.flips))
        chances[self._is_seen] = self._chances
        return chances

    @property
    def ceiling(self) -> float:
        """The sum if every flip that is not shown to be masked harmed every row."""
        return float(self._harm.flips.sum() * self._curve(np.ones(())))

    def in_field(self, times: float = 1) -> Estimate:
        """The interval for new rows. With `times` above 1, a forecast of it for a sample so many times as large."""
        return self._interval(self._sample.independent_rows, float(self._harm.flips[0]), times)

    def on_rows(self, is_noisy: bool) -> Estimate:
        """The interval for these rows alone. It is exact unless the outcome depends on the links' noise."""
        draws = self._sample.independent_draws
        return self._interval(draws, self._harm.moving, 1) if is_noisy and draws < math.inf else self.exact

    @property
    def exact(self) -> Estimate:
        return Estimate.exact(self.value)

    def _interval(self, observations: float, unseen: float, times: float) -> Estimate:
        """The interval for the flips that were seen to do harm, with its upper limit raised for the `unseen` ones."""
        curve = self._curve
        counts = self._counts
        columns = self._sample.columns
        step = columns / observations  # the columns of one independent observation
        inflation = max(self._sample.rows / observations, 1)
        # What the sum would lose without one harmed column of each flip, from which the groups' spread follows
        loss = (self._chances - curve(np.maximum(counts - step, 0) / columns)) / np.minimum(counts, step)
        spread = self._spread(self.value, loss @ self._harmed, inflation / times)
        # Adding one observation of harm to each flip undoes the bias that a concave curve gives to an estimated share.
        unbiased = self._flips @ curve((counts + step / times) / (columns + step / times))
        seen = min(unbiased + spread.high - self.value, self._flips.sum() * curve(np.ones(())))
        if not unseen:
            return Estimate(self.value, spread.low, max(float(seen), self.value))
        # The unseen flips' shares add up to about those of the flips seen just once (Good, 1953). A kind of row that
        # the sample missed altogether may harm all that it reads. By concavity, equal shares are the worst case.
        once = self._harmed[counts < step + 0.5].sum(axis=0) / columns
        missed = intervals.clopper_pearson(0, observations).high
        shares = self._spread(once.sum(), once, inflation).high + missed * self._harm.on_one_row
        share = min(shares / unseen, missed)
        # A larger sample would show some of the unseen flips, whose harm then counts towards the value.
        newly_seen = min(once.sum() * observations * math.log(times), unseen)
        found = newly_seen * curve(np.array(1 / observations / times**0.5))
        high = seen + found + (unseen - found) * curve(np.array(share / times))
        return Estimate(self.value, spread.low, max(float(min(high, self.ceiling)), self.value))

    def _spread(self, value: float, by_group: Floats, inflation: float) -> Estimate:
        """The interval about `value`, from what the rows of each group add to it."""
        sizes = self._sample.group_columns
        if not value or len(sizes) < 2:
            return Estimate(value, 0, math.inf if value else 0)
        residuals = len(sizes) * (by_group - by_group.sum() * sizes / sizes.sum())
        return intervals.gamma_interval(value, intervals.of_replicates(0, residuals).high * math.sqrt(inflation))
