description: >-
  Sixty boosted stumps classify breast cancer data, each on its own node with a noisy link.
  With weights that allow for the noise, at most one answer in ten may be wrong.

seed: 1
data: {name: breast_cancer, train_fraction: 0.8}
ensemble: {kind: real_adaboost, size: 60}
format: {kind: fixed, bits: 8}

channels:
  - {kind: awgn, snr_db: 0}

combiners: [unweighted, reweighted]

requirements:
  - {combiner: reweighted, metric: error, at_most: 0.1}

run: {trials: 10, inferences: 20000}

sweep:
  channels.awgn.snr_db: [-2, 2, 6]
