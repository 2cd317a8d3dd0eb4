description: >-
  Equal gains against gains and weights chosen together, under a limit on the gains and under one on the power sent.

seed: 1
data: {name: breast_cancer}
ensemble: {kind: real_adaboost, size: 60}
channels:
  - {kind: awgn, snr_db: -10}
combiners: [unweighted, reweighted]
run: {trials: 10, inferences: 10000}

sweep:
  gains:
    uniform: uniform
    joint by gain: {kind: joint, constraint: gain}
    joint by power: {kind: joint, constraint: power}
  channels.awgn.snr_db: [-20, -15, -10, -5, 0, 5]
