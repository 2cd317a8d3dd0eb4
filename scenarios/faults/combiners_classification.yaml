description: >-
  Every classification combiner against every kind of fault, at 0 dB with 8-bit words.

seed: 1
data: {name: breast_cancer}
ensemble: {kind: real_adaboost, size: 60}
memory: {bits: 16, scrub_every_s: 10}
format: {kind: fixed, bits: 8}
channels:
  - {kind: awgn, snr_db: 0}

combiners:
  - unweighted
  - reweighted
  - {kind: reweighted, calibrate: true, label: calibrated}
  - majority
  - median
  - trimmed_mean
  - guarded
run: {trials: 20, inferences: 30000, paired_inferences: 0}

sweep:
  faults:
    none: []
    12 stuck: [{kind: stuck_at, nodes: [0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55], value: 4}]
    stuck bit: [{kind: stuck_bit, nodes: [0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55], bit: 7, level: 1}]
    bit flips: [{kind: bit_flip, rate: 0.01}]
    12 drift: [{kind: drift, nodes: [0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55], offset_per_s: 0.1}]
    all drift: [{kind: drift, offset_per_s: 0.02}]
    crashes: [{kind: crash, mean_up_s: 4, mean_down_s: 1}]
    upsets: [{kind: upset, rate_per_bit_s: 0.002}]
