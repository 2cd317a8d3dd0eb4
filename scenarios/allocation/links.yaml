description: >-
  Ten links of known, unequal quality. Choosing which node gets which helps the weighted sum, and not the plain one.

seed: 1
data: {name: breast_cancer}
ensemble: {kind: real_adaboost, size: 10}
channels:
  - {kind: awgn, snr_db: -10, profile: [32, 32, 16, 16, 8, 8, 4, 4, 1, 1]}
combiners: [unweighted, reweighted]
run: {trials: 10, inferences: 20000}

sweep:
  allocation.links: [listed, best]
  channels.awgn.snr_db: [-20, -15, -10, -5]
