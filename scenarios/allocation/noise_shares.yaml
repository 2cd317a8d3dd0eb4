description: >-
  The classification paper's Problem 1: however a fixed total of noise is shared out, the unweighted sum fares the same.
  Weights, by contrast, can make use of quiet links.

seed: 1
data: {name: breast_cancer}
ensemble: {kind: real_adaboost, size: 10}
channels:
  - {kind: awgn, snr_db: -5}
combiners: [unweighted, reweighted]
run: {trials: 20, inferences: 20000}

sweep:
  channels.awgn.profile:
    equal: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    rising: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    falling: [10, 9, 8, 7, 6, 5, 4, 3, 2, 1]
    all on the last: [0, 0, 0, 0, 0, 0, 0, 0, 0, 1]
