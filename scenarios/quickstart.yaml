description: >-
  Sixty boosted stumps classify breast cancer data, each on its own node with a noisy link.
  Weights that allow for the noise beat the plain sum, and both follow theory.

seed: 1
data: {name: breast_cancer, train_fraction: 0.8}
ensemble: {kind: real_adaboost, size: 60}
format: {kind: fixed, bits: 8}

channels:
  - {kind: awgn, snr_db: -10}

combiners: [unweighted, reweighted]

run: {trials: 20, inferences: 20000}

sweep:
  channels.awgn.snr_db: [-20, -15, -10, -5, 0, 5, 10]
