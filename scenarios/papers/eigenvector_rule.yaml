description: >-
  The regression paper's Theorems 2 and 3 as printed, beside the true minimisers.
  The least eigenvector is the best unit vector, and not the best whose entries add up to 1.

seed: 1
data: {name: diabetes, train_fraction: 0.2}
ensemble: {kind: bagging, size: 10, max_depth: 6}
channels:
  - {kind: awgn, snr_db: -20, profile: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
combiners:
  - bem
  - robust_bem
  - {kind: robust_bem, rule: eigenvector, label: printed_bem}
  - {kind: robust_bem, rule: eigenvector, M: 5, label: printed_bem_M5}
  - robust_gem
  - {kind: robust_gem, rule: eigenvector, label: printed_gem}
run: {trials: 40, inferences: 10000}

sweep:
  channels.awgn.snr_db: [-30, -20, -10, 0, 10]
