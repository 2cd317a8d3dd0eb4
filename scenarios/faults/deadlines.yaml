description: >-
  Requests arrive at random at ten sensor nodes with slow, jittery links. A shorter deadline answers sooner, from fewer words.

seed: 1
data: {name: diabetes}
ensemble: {kind: bagging, size: 10, max_depth: 4}
format: {kind: float, exponent_bits: 5, mantissa_bits: 10}

timing:
  rate_hz: 100
  arrivals: poisson
  compute: {kind: exponential, mean_s: 0.004}
  link: {kind: lognormal, mean_s: 0.003, sigma: 0.8}
energy: {compute_j: 4e-5, link_j_per_bit: 2e-7, idle_w: 1e-4}  # illustrative

combiners: [bem, median]
run: {trials: 20, inferences: 20000}

sweep:
  timing.deadline_s: [0.005, 0.01, 0.02, 0.04, 0.08]
