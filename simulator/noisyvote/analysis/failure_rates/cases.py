"""Putting one site's rate together from its cases: over the mission, for the worst dead nodes, and over trainings.

A fault that has a rate is a row of the FMEDA. One that is simply present, such as a stuck word or a `crash` without
`mean_up_s`, is a condition under which the rows are measured. The injections are repeated in each *case*.

| Source | Cases | The figure |
|---|---|---|
| Age | Each stretch of the mission between the onsets and ends of present faults and channels | Each stretch counts for
  its share |
| `crash: {worst: K}` | Every set of nodes, up to `run.max_death_sets` | That of the worst set |
| Trainings, for a requirement on FIT | Those of the first 5 trials, or of a quarter of `run.trials` if that is more, up
  to 100 | Their mean, with a t interval that is skewed upwards |

With `run.freeze` or one trial, there is one training. A `drift`, `lying` or a plug-in fault has no rate and is not
simply present, so it leaves a verdict on FIT undecided. So do a channel that never settles, and a deadline that depends
on a device's clock. A guard judges each injected inference by itself.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.intervals import TAIL, Estimate
from noisyvote.store.records.plan import PointPlan
from noisyvote_hw.base import Floats, Ints

Window = tuple[float, float | None]  # the onset and the end of a fault, in seconds


class Margins(NamedTuple):
    above: float
    below: float


class Spread(NamedTuple):
    """A rate over all its cases, with the margins of each source of uncertainty. They add in full."""

    value: float
    own: Margins  # within each case: for the rows, the noise, the sample of faults, and faults that meet
    age: Margins
    worst_nodes: Margins
    trainings: Margins

    @property
    def interval(self) -> Estimate:
        above, below = np.sum([self.own, self.age, self.worst_nodes, self.trainings], axis=0).tolist()
        return Estimate(self.value, max(self.value - below, 0), self.value + above)


class Grid:
    """The cases of one site, whose faults strike in these windows and stay for `stay_s` at most, or on average."""

    def __init__(
        self, plan: PointPlan, on_all_rows: bool, trainings: int, windows: Sequence[Window], stay_s: float
    ) -> None:
        cases = plan.fit_cases
        self.cases = cases.grid(on_all_rows, trainings)
        self._shape = trainings, len(cases.deaths), len(cases.stretches)
        # For each stretch, the shares of the faults that strike in it, that last into it, and that end within it too
        self._striking = np.zeros(len(cases.stretches))
        self._reaching = np.ones(len(cases.stretches))
        self._confined = np.zeros(len(cases.stretches))
        if (mission_s := plan.mission_s) and len(cases.stretches) > 1:
            starts_s = np.array([stretch.start_s for stretch in cases.stretches])
            ends_s = np.append(starts_s[1:], mission_s)
            spans_s = [
                (onset_s, min(end_s or math.inf, mission_s)) for onset_s, end_s in windows if onset_s < mission_s
            ]
            spans_s = spans_s or [(0, mission_s)]
            self._striking = _shares(spans_s, starts_s, ends_s).mean(axis=0)
            self._reaching = _shares(spans_s, starts_s, ends_s, lead_s=stay_s).max(axis=0)
            self._confined = _shares(spans_s, starts_s, ends_s - stay_s).min(axis=0)

    def over_mission(self, rates: Sequence[float] | Floats) -> Floats:
        """The mean over the mission of a rate that is given for each case, (trainings, deaths).

        A fault that lasts counts in a later stretch too, so the mean is at least what reaches any one stretch.
        """
        by_stretch = np.reshape(rates, self._shape)
        return np.asarray(np.maximum(by_stretch @ self._striking, (by_stretch * self._reaching).max(axis=2)))

    def spread(self, estimates: Sequence[Estimate], for_new_rows: Sequence[float], worst: Ints | None = None) -> Spread:
        """The rate from each case's judged interval, and from its upper limit for new rows.

        `worst` picks each training's set of dead nodes; by default the one that is worst for this rate.
        """
        values, lows, highs = np.transpose(estimates)
        trainings = np.arange(self._shape[0])
        taken = trainings, self.over_mission(values).argmax(axis=1) if worst is None else worst[trainings]
        value, low, high = (float(self.over_mission(each)[taken].mean()) for each in (values, lows, highs))

        lows = lows.reshape(self._shape)
        least = np.maximum(lows @ self._confined, lows.min(axis=2))[taken]
        most = highs.reshape(self._shape) @ self._reaching  # a fault may do harm in each stretch that it reaches
        most_of_any = most.max(axis=1)
        most_for_new_rows = (np.reshape(for_new_rows, self._shape) @ self._reaching).max(axis=1)
        return Spread(
            value,
            own=Margins(high - value, value - low),
            age=Margins(max(float(most[taken].mean()) - high, 0), max(low - float(least.mean()), 0)),
            worst_nodes=Margins(float((most_of_any - most[taken]).mean()), 0),
            trainings=_over_trainings(least, most_of_any, most_for_new_rows),
        )


def _shares(spans_s: Sequence[tuple[float, float]], starts_s: Floats, ends_s: Floats, lead_s: float = 0) -> Floats:
    """The share of each span that lies in each stretch, or up to `lead_s` before it, (spans, stretches).

    The lead counts in full after a span has ended too, as a stay that is only a mean can be outlasted.
    """
    onsets_s, stops_s = np.transpose(spans_s)[:, :, None]
    within_s = np.maximum(np.minimum(stops_s, ends_s) - np.maximum(onsets_s, starts_s), 0)
    before_s = np.clip(np.minimum(stops_s, starts_s) - onsets_s, 0, lead_s)
    return np.asarray((within_s + before_s) / (stops_s - onsets_s))


def _over_trainings(lows: Floats, highs: Floats, for_new_rows: Floats) -> Margins:
    """The margins of a mean over trainings, from the spread of each training's own limits.

    On given rows a fault is often harmless in most trainings and harmful in a few. So a kind of training that was
    missed altogether is taken to reach the limit for new rows.
    """
    trainings = len(highs)
    if trainings == 1:
        return Margins(0, 0)
    high = float(highs.mean())
    above = intervals.gamma_interval(high, intervals.of_replicates(0, highs).high).high - high if high else 0
    missed = (1 - TAIL ** (1 / trainings)) * (float(for_new_rows.mean()) - high)
    below = min(intervals.of_replicates(0, lows).high, float(lows.mean()))
    return Margins(max(above, missed), below)
