"""Confidence limits for the harm of all flips together, when they were tried on a sample of the rows.

A flip's harm is a concave function of the share of rows that it spoils, such as the chance that it spoils at least one
result before the next scrub. A sample misses flips that spoil few rows. Those count almost in full if an upset stays
for long, so the upper limit has to allow for them. If only a sample of the words was injected, every limit
allows for that too.

| Flips | Their part of the upper limit |
|---|---|
| Seen to do harm | Each counts one harmed row more than was seen. The spread between 20 random groups of rows gives the
  margin |
| Not seen to | Their shares add up to about those of the flips that were seen on one row only (Good-Turing). A kind of
  row with a share of 3.7/rows may also have been missed, and may harm every bit that it reads |
| Shown to be masked for every input | Nothing |

A flip is shown to be masked if the code corrects it, no input can reach its word, its field is unused, or it is always
flagged. So is one whose largest possible move is lost in the format, stays within `run.tolerance`, or cannot turn a
`majority` vote. With far more inferences between scrubs than rows, the limit comes to every bit that is not shown to be
masked.

`over: rows` judges the whole table, with the training rows of a random split, and is exact for single upsets on perfect
links. On noisy links the noise is drawn on at least 1,000 inferences, and is a sample as the rows are.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy

from noisyvote.analysis import intervals
from noisyvote.analysis.intervals import Estimate
from noisyvote.injection.memory.tallies import Harm, Sample
from noisyvote_hw.base import Floats

Curve = Callable[[Floats], Floats]  # concave and rising, from 0 at a share of 0


class HarmSum:
    """The sum, over the weighted flips, of `curve` at the share of columns that each flip harms."""

    def __init__(self, harm: Harm, sample: Sample, curve: Curve, effort: float = 1) -> None:
        """With an `effort` above 1, the limits are a forecast for a sample of so many times the words."""
        is_seen = harm.harmed.any(axis=1)
        self._harm = harm
        self._effort = effort
        self._sample = sample
        self._curve = curve
        self._is_seen = is_seen
        self._flips = harm.flips[is_seen]
        self._harmed = harm.harmed[is_seen]
        self._counts = np.minimum(self._harmed.sum(axis=1) / self._flips, sample.columns)
        self._chances = curve(self._counts / sample.columns)
        self.value = float(self._flips @ self._chances)

    def with_effort(self, effort: float) -> "HarmSum":
        return HarmSum(self._harm, self._sample, self._curve, effort)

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
        return self._for_all_words(self._interval(self._sample.independent_rows, float(self._harm.flips[0]), times))

    def on_rows(self, is_noisy: bool) -> Estimate:
        """The interval for these rows alone. It is exact unless the outcome depends on the links' noise."""
        draws = self._sample.independent_draws
        if is_noisy and draws < math.inf:
            return self._for_all_words(self._interval(draws, self._harm.moving, 1))
        return self.exact

    @property
    def exact(self) -> Estimate:
        """The interval if these rows and this noise were all that there are."""
        return self._for_all_words(Estimate.exact(self.value))

    def _for_all_words(self, found: Estimate) -> Estimate:
        """Widen an interval for the words that were not injected, from the replicates of the sample.

        The upper limit allows for one more stratum in which every flip does harm (Fay and Feuer, 1997).
        """
        if not self._harm.in_one_stratum:
            return found
        by_replicate = self.by_bin @ self._harm.sampled
        total = float(by_replicate.sum())
        margin = intervals.of_replicates(0, len(by_replicate) * by_replicate).high / math.sqrt(self._effort)
        worst = self._harm.in_one_stratum * float(self._curve(np.ones(()))) / self._effort
        mean, variance = total + worst, (margin / intervals.Z) ** 2 + worst**2
        above = (
            float(scipy.special.gammaincinv(mean**2 / variance, 1 - intervals.TAIL)) * variance / mean - total
            if worst
            else 0
        )
        below = total - intervals.gamma_interval(total, margin).low
        high = max(min(found.high + above, self.ceiling), found.high)
        return Estimate(found.value, max(found.low - below, 0), high)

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
