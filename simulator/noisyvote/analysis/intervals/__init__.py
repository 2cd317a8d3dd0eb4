"""Confidence intervals: of rates, means and percentiles, under importance sampling, and for where a curve crosses.

An interval in `results.csv` is for the mean over splits, trainings and faults, on this data set. Under `run.freeze` it
is over the faults alone.

| Case | A rate | A mean |
|---|---|---|
| One model, and no fault that persists | Clopper-Pearson over all inferences | Over all inferences |
| Five or more trials saw both outcomes | Jeffreys's interval at Korn and Graubard's effective size | Student's, between
  trials |
| Fewer did | Clopper-Pearson at the effective sample size | From that size, or the spread between trials if that is
  wider |

A trial's *effective sample size* is its inferences over ten times the longest *persistence*, and at least 1.
Persistence is a crash's mean repair time, a scrub period, a burst, a fading block, a queue's relaxation or a guard's
memory. Where trials differ in their rows, each has at most one observation for each row. A lone trial is cut into up to
32 stretches, which stand in for trials.

- Intervals for means lean upward, as a gamma distribution does, with Hall's correction for skewness. Their coverage
  still falls a little short of 95% where trials differ wildly.
- Percentiles come from bins that are 1% wide for latency and 9% for errors.
- Differences, gains in dB and the budget's terms are paired over trials, or over slices or groups of rows of a lone
  trial.
- A crossing is read off a monotone cubic through a sweep's points, and a saving has a jackknife interval. Both are
  widened for the interpolation, so a finer sweep narrows them.
- Each interval is 95% by itself. `run.precision` decides only when the trials have doubled, which keeps the bias from
  stopping small. Start it with ten trials or more. A rate with no event runs to `max_trials`.
"""

from noisyvote.analysis.intervals.confidence import (
    ENOUGH_TRIALS,
    TAIL,
    Dependence,
    Estimate,
    Z,
    bounded_mean,
    clopper_pearson,
    equivalent_size,
    gamma_interval,
    jackknife,
    mean,
    mean_of_estimates,
    of_replicates,
    percentile,
    rate,
    t_quantile,
)
