"""Summation over the air: the channel, its medium, and the control of the nodes' power.

The receiver gets y = Σ hₖbₖsₖ + n, once for each class, and its result is a·y plus the mean. sₖ is node k's word, with
the mean 0 and the variance 1 on the training rows. hₖ is its path's amplitude times its fade, and bₖ² ≤ `power`. The
policy `optimal` chooses the bₖ and a exactly for each block of fades, for up to 64 nodes.

- The nodes know their fades and send in step, and neither is charged for. Under `estimation_error` they act on their
  estimates.
- A dead or late node sends nothing, and the others do not make up for it. A faulty word is sent as it is, even past
  `power`, and no guard can act on a sum.
- The receiver answers even if no node sends, so `availability` is not reported and `unanswered` cannot be required.
- `weights.csv` has each word's weight wₖ in the result, and no `gain`. With no fading bₖ = wₖσₖ / (a·hₖ), where σₖ is
  the word's standard deviation. Under `optimal`, a is the least that keeps every bₖ² within `power`.
- Under fading, the closed form of the MSE and the rows of `weights.csv` are means over 8,192 sampled blocks. Half
  of them have a deep fade, down to -120 dB, and count by its true chance.
- It refuses `gains`, `allocation`, combiners other than `native`, channels other than `path_loss` and `fading`,
  outages, `crash: {worst: K}`, importance sampling, fixed point, FIT and export.
"""
