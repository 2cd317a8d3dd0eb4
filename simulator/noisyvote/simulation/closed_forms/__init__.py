"""Closed forms for a trial's own rows, weights and hardware: the `theory` column.

For weights α, noise covariance Σ and s² = αᵀΣα, these hold on a row with words h, and are averaged over the rows.

| Metric | Closed form |
|---|---|
| `mismatch`, `error` | Q(d·αᵀh / s), where d is the exact ensemble's decision, or the label. With many classes, a
  one-dimensional integral |
| `mse` | (αᵀh - y)² + s², which are `mse_generalisation` and `mse_noise` |
| `mae` | The mean of a folded normal |
| `unanswered` | The chance that every word is lost, or 1 on a row outside `data.ranges` |

Stuck words, bit flips, digital links, impulses, and lost or late words enter where they keep a form exact. `majority`
has a form on independent links, and `lmmse` on links that do not fade. With no noise, any rule without memory is tried
on every pattern of lost words. A combiner in fixed point keeps a form only if rounding and saturation can move it by at
most 1%. Elsewhere `theory` is empty, and `theory.csv` says why.

Rates are tested against the binomial distribution, and means against the normal. Bonferroni's correction holds the
chance of any false *disagrees* in a run to 1%. Where faults persist, the test detects only larger discrepancies.
"""
