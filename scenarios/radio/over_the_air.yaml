description: >-
  The sensors of radio/analog all send at once, and the receiver gets one sum for each digit. The sensors know their
  fades too. Each of the 120 words may take an equal share of the budgets of radio/analog.

seed: 1
data: {name: digits}
ensemble: {kind: bagging, size: 12, max_depth: 8}
channels:
  - {kind: path_loss, distance_m: [10, 20, 30, 40, 10, 20, 30, 40, 10, 20, 30, 40], exponent: 3, loss_at_1m_db: 40}
  - fading
  - {kind: over_the_air, variance: 1e-13}
energy: {symbol_s: 1e-6}
combiners: [native]
run: {trials: 5, inferences: 3600, paired_inferences: 0}

sweep:
  faults:
    honest: []
    one liar: [{kind: lying, nodes: [0], mode: push, towards: 8}]
  channels.over_the_air.power: [8.333e-7, 8.333e-6, 8.333e-5, 8.333e-4]
