description: >-
  Every regression combiner against every kind of fault, at 0 dB with 8-bit words.

seed: 1
data: {name: sine, train_fraction: 0.2}
ensemble: {kind: bagging, size: 10, max_depth: 6}
memory: {bits: 16, scrub_every_s: 10}
format: {kind: fixed, bits: 8}
channels:
  - {kind: awgn, snr_db: 0}

combiners:
  - bem
  - robust_gem
  - robust_lr
  - {kind: robust_lr, calibrate: true, label: calibrated}
  - robust_mae
  - median
  - trimmed_mean
  - guarded
run: {trials: 20, inferences: 30000, paired_inferences: 0}

sweep:
  faults:
    none: []
    2 stuck: [{kind: stuck_at, nodes: [2, 7], value: 4}]
    6 stuck: [{kind: stuck_at, nodes: [0, 2, 4, 5, 7, 9], value: 1}]
    stuck bit: [{kind: stuck_bit, nodes: [2, 7], bit: 7, level: 1}]
    bit flips: [{kind: bit_flip, rate: 0.01}]
    2 drift: [{kind: drift, nodes: [2, 7], offset_per_s: 0.1}]
    all drift: [{kind: drift, offset_per_s: 0.02}]
    crashes: [{kind: crash, mean_up_s: 4, mean_down_s: 1}]
    upsets: [{kind: upset, rate_per_bit_s: 0.002}]
