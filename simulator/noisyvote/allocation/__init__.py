"""Policies that share out gains, links and bits among the nodes.

For weights α, the best gains have g² ∝ |α|σ/√c, where c is 1 under `constraint: gain` and E[h²] under `power`. That
leaves a problem in α with an L1 term, so `joint` switches nodes off. Do not pair it with a plain sum. `optimal` gains
feed the noisy links, and so can harm a weighted sum.

Under `constraint: gain`, `joint` moves the gain to the nodes with the largest words, and so sends more power than equal
gains do. The report therefore compares policies, and gives `snr_saved_db`, at equal power sent. Converting power to SNR
assumes that the swept channel is the only noise on which the gains act.

| Choice | Search |
|---|---|
| `links: best` | Exhaustive up to six nodes. Above that, important nodes are matched to quiet links and up to 300 swaps
  are tried, which may miss the optimum. With `joint` gains on other than Gaussian links, the limits are four nodes and
  30 swaps |
| Shared bits | Dynamic programming, which minimises Σ weight² × the error of each word exactly |
| `survive: K` | Up to 200 nodes. Every set of deaths is tried up to 50,000 sets, or 5,000 where links fade or lose
  words, or 500 with heavy tails. Beyond that a warning says that the deaths are only the worst found |

A classifier's rare errors come from a few words that fade or flip at once, which Gaussian noise of the same variance
understates. Where a Chernoff estimate is over twice the Gaussian one, the tails are *heavy*, and the searches go by
that estimate. No reported error rate rests on it.

In the code:
`uniform`, `given`, `optimal` and `joint` are the kinds of gain policy, on the classes in `base`. `joint` plans for the
robust linear rule with `planning` and `appraisal`, or for `lmmse` with `surviving` and `tails`. `links` and `bits`
assign those two resources, and `reception` says what the links make of the training words.
"""
