description: >-
  Twelve sensors at 10 to 40 m send their scores for ten digits over separate analog links with Rayleigh fading.
  Only the receiver knows the fades. A budget of 1 W is 1 µJ for each inference.

seed: 1
data: {name: digits}
ensemble: {kind: bagging, size: 12, max_depth: 8}
channels:
  - {kind: path_loss, distance_m: [10, 20, 30, 40, 10, 20, 30, 40, 10, 20, 30, 40], exponent: 3, loss_at_1m_db: 40}
  - fading
  - {kind: awgn, variance: 1e-13}
gains: {kind: uniform, constraint: power, centre: true}
energy: {symbol_s: 1e-6}
combiners: [lmmse, guarded]
run: {trials: 5, inferences: 3600, paired_inferences: 0}

sweep:
  faults:
    honest: []
    one liar: [{kind: lying, nodes: [0], mode: push, towards: 8}]
  gains.budget: [1e-4, 1e-3, 1e-2, 1e-1]
