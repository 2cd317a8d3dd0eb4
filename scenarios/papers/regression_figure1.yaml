description: >-
  The regression paper's Figure 1: BEM and robust BEM on the sine at -30 dB, with one or nine of ten links noisy.
  The profiles leave each quiet link a variance of about 0.1.

seed: 1
data: {name: sine, train_fraction: 0.2}
ensemble: {kind: bagging, size: 10, max_depth: 6}
channels:
  - {kind: awgn, snr_db: -30}
combiners: [bem, robust_bem]
run: {trials: 40, inferences: 20000}

sweep:
  channels.awgn.profile:
    10% noisy: [10860, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    90% noisy: [1208, 1208, 1208, 1208, 1208, 1208, 1208, 1208, 1208, 1]
